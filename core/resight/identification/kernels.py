"""The compiled correlation search (section 3.2.2).

Kernels that call each other share this file, because Numba's disk cache misses edits to any other.

A *field* is an int16 array (height, width, 2) of horizontal and vertical derivatives. The paper's two
diagonal channels are sums of these, so its four-channel correlation equals the two-channel one.
A *warp* is a 2x3 affine map between crops, in fractions of their sides.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, register_model

from resight.arrays import Floats, Integers

FIELD_LIMIT = 127
MAX_PIXELS = (2**31 - 1) // (2 * FIELD_LIMIT**2)  # above this, a sum of products could overflow int32
HALF_CONTRAST = 6.0  # the gradient, in grey levels per pixel, that is encoded at half strength
RADIUS = 5  # how far from its aligned place a patch is sought, in pixels of its level
SHEAR = 0.13
LANES = 8  # offsets side by side in one vector
ROWS = 5  # vectors in flight, to hide the latency of the additions

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled(function: Function) -> Function:
    # No "nnan" or "ninf", and no "reassoc": NaN is still handled, and sums keep their order.
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}
    return cast(Function, njit(**options)(function))


_I32 = ir.IntType(32)
_SUMS = ir.VectorType(_I32, LANES)
_PAIRS = ir.VectorType(ir.IntType(16), 2 * LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    """A vector register: LANES sums, or LANES pixels of a field."""


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _SUMS))


def _pointer(context: Any, builder: Any, kind: Any, place: Any, pointee: Any) -> Any:
    array, index = place
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _pick(builder: Any, vector: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(positions)), positions))


@intrinsic  # type: ignore[untyped-decorator]
def _zeros(typing: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_SUMS, [0] * LANES)


@intrinsic  # type: ignore[untyped-decorator]
def _load(typing: Any, field: Any, at: Any) -> Any:
    """LANES neighbouring pixels."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, field, arguments, _SUMS), align=2)

    return _LANES(field, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _repeat(typing: Any, patch: Any, at: Any) -> Any:
    """One pixel in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pixel = builder.load(_pointer(context, builder, patch, arguments, _I32), align=2)
        return _pick(builder, builder.insert_element(ir.Constant(_SUMS, None), pixel, _I32(0)), [0] * LANES)

    return _LANES(patch, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(typing: Any, sums: Any, first: Any, second: Any) -> Any:
    """Add the dot product of two pixels to each lane. LLVM makes this one vpmaddwd on x86."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(_I32, 2 * LANES)
        products = builder.mul(*(builder.sext(builder.bitcast(run, _PAIRS), wide) for run in arguments[1:]))
        across, down = (_pick(builder, products, list(range(start, 2 * LANES, 2))) for start in (0, 1))
        return builder.add(arguments[0], builder.add(across, down))

    return _LANES(sums, first, second), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing: Any, sums: Any, out: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[0], _pointer(context, builder, out, arguments[1:], _SUMS), align=4)
        return context.get_dummy_value()

    return types.none(sums, out, types.intp), generate


@_compiled
def _products(field: Integers, patch: Integers) -> Integers:
    """The patch's dot product with the field at every offset, of which there are LANES x ROWS or more."""
    height, width = patch.shape[:2]
    rows, columns = field.shape[0] - height + 1, field.shape[1] - width + 1
    stride = 2 * field.shape[1]
    out = np.empty((rows, columns), np.int32)
    for block_row in range(0, rows, ROWS):
        top = min(block_row, rows - ROWS)  # the last block overlaps its neighbour, to stay in bounds
        for block_column in range(0, columns, LANES):
            left = min(block_column, columns - LANES)
            sums_0 = sums_1 = sums_2 = sums_3 = sums_4 = _zeros()
            for x in range(width):
                # Going down a column, each row that is loaded serves all five rows of offsets.
                at = top * stride + 2 * (left + x)
                row_0, row_1 = _load(field, at), _load(field, at + stride)
                row_2, row_3 = _load(field, at + 2 * stride), _load(field, at + 3 * stride)
                for y in range(height):
                    row_4, pixel = _load(field, at + (y + 4) * stride), _repeat(patch, 2 * (y * width + x))
                    sums_0 = _multiply_add(sums_0, row_0, pixel)
                    sums_1 = _multiply_add(sums_1, row_1, pixel)
                    sums_2 = _multiply_add(sums_2, row_2, pixel)
                    sums_3 = _multiply_add(sums_3, row_3, pixel)
                    sums_4 = _multiply_add(sums_4, row_4, pixel)
                    row_0, row_1, row_2, row_3 = row_1, row_2, row_3, row_4
            _store(sums_0, out, top * columns + left)
            _store(sums_1, out, (top + 1) * columns + left)
            _store(sums_2, out, (top + 2) * columns + left)
            _store(sums_3, out, (top + 3) * columns + left)
            _store(sums_4, out, (top + 4) * columns + left)
    return out


@_compiled
def window_statistics(field: Integers, height: int, width: int) -> Floats:
    """For each window of a size: both channels' means and 1 / norm, which is 0 where it is flat."""
    integral = np.zeros((3, field.shape[0] + 1, field.shape[1] + 1), np.int32)
    for y in range(field.shape[0]):
        across = down = squares = 0
        for x in range(field.shape[1]):
            across += field[y, x, 0]
            down += field[y, x, 1]
            squares += field[y, x, 0] * field[y, x, 0] + field[y, x, 1] * field[y, x, 1]
            integral[0, y + 1, x + 1] = integral[0, y, x + 1] + across
            integral[1, y + 1, x + 1] = integral[1, y, x + 1] + down
            integral[2, y + 1, x + 1] = integral[2, y, x + 1] + squares
    rows, columns, pixels = field.shape[0] - height + 1, field.shape[1] - width + 1, height * width
    out = np.empty((3, rows, columns))
    for plane in range(3):
        for y in range(rows):
            for x in range(columns):
                right = np.uintp(x + width)  # unsigned, or the test for a negative index stops vectorizing
                below = integral[plane, y + height, right] - integral[plane, y + height, x]
                out[plane, y, x] = below - integral[plane, y, right] + integral[plane, y, x]
    planes = out.reshape(3, -1)
    for at in range(rows * columns):
        spread = planes[2, at] * pixels - planes[0, at] ** 2 - planes[1, at] ** 2  # exact, in integers
        planes[0, at] *= 1 / pixels
        planes[1, at] *= 1 / pixels
        planes[2, at] = np.sqrt(pixels / spread) if spread > 0 else 0.0
    return out


@_compiled
def _patch_statistics(patch: Integers) -> tuple[int, int, float]:
    """Both channels' sums and 1 / norm, which is 0 if the patch is flat."""
    values, pixels = patch.ravel(), patch.size // 2
    across = down = squares = 0
    for pixel in range(pixels):
        across += values[2 * pixel]
        down += values[2 * pixel + 1]
        squares += values[2 * pixel] * values[2 * pixel] + values[2 * pixel + 1] * values[2 * pixel + 1]
    spread = squares * pixels - across * across - down * down
    return across, down, np.sqrt(pixels / spread) if spread > 0 else 0.0


@_compiled
def _best_offset(
    products: Integers, windows: Floats, patch: tuple[int, int, float]
) -> tuple[float, int, int]:
    across, down, scale = patch
    best, best_y, best_x = -np.inf, 0, 0
    for y in range(products.shape[0]):
        for x in range(products.shape[1]):
            value = (products[y, x] - across * windows[0, y, x] - down * windows[1, y, x]) * windows[2, y, x]
            if value > best:
                best, best_y, best_x = value, y, x
    return best * scale, best_y, best_x


@_compiled
def within_limit(values: Integers) -> bool:
    flat, beyond = values.ravel(), False
    for at in range(flat.size):
        beyond |= (flat[at] > FIELD_LIMIT) | (flat[at] < -FIELD_LIMIT)
    return not beyond


@_compiled
def search(field: Integers, patch: Integers) -> tuple[float, int, int]:
    """The highest normalized correlation and its row and column. Unchecked: see `correlation.best_match`."""
    windows = window_statistics(field, patch.shape[0], patch.shape[1])
    return _best_offset(_products(field, patch), windows, _patch_statistics(patch))


@_compiled
def search_fields(fields: Integers, windows: Floats, patch: Integers) -> Floats:
    """`search` in each of a stack of fields, whose window statistics are known."""
    statistics = _patch_statistics(patch)
    out = np.empty((len(fields), 3))
    for index in range(len(fields)):
        out[index, 0], out[index, 1], out[index, 2] = _best_offset(
            _products(fields[index], patch), windows[index], statistics
        )
    return out


@_compiled
def sample_field(level: Floats, warp: Floats, top: int, left: int, height: int, width: int) -> Integers:
    """The field of a box of a pyramid level, as seen through a warp. It is zero outside the crop.

    Contrast is compressed, so that faint markings count beside the outline and exposure matters little.
    """
    size = level.shape[0]
    grey = np.empty((height + 2, width + 2), np.float32)
    for y in range(height + 2):
        for x in range(width + 2):
            across, down = left + x - 0.5, top + y - 0.5
            column = warp[0, 0] * across + warp[0, 1] * down + warp[0, 2] * size - 0.5
            row = warp[1, 0] * across + warp[1, 1] * down + warp[1, 2] * size - 0.5
            if 0 <= column <= size - 1 and 0 <= row <= size - 1:
                i, j = min(int(row), size - 2), min(int(column), size - 2)
                upper = level[i, j] + (column - j) * (level[i, j + 1] - level[i, j])
                lower = level[i + 1, j] + (column - j) * (level[i + 1, j + 1] - level[i + 1, j])
                grey[y, x] = upper + (row - i) * (lower - upper)
            else:
                grey[y, x] = np.nan
    field = np.empty((height, width, 2), np.int16)
    for y in range(height):
        for x in range(width):
            across, down = grey[y + 1, x + 2] - grey[y + 1, x], grey[y + 2, x + 1] - grey[y, x + 1]
            gain = FIELD_LIMIT / (np.sqrt(across * across + down * down) + 2 * HALF_CONTRAST)
            inside = gain > 0  # false for NaN
            field[y, x, 0] = np.rint(across * gain) if inside else 0
            field[y, x, 1] = np.rint(down * gain) if inside else 0
    return field


@_compiled
def search_near(level: Floats, warp: Floats, patch: Integers, top: int, left: int) -> tuple[float, int, int]:
    """`search` within RADIUS of where a warp puts a patch. Returns the correlation and the shift."""
    height, width = patch.shape[0] + 2 * RADIUS, patch.shape[1] + 2 * RADIUS
    correlation, y, x = search(sample_field(level, warp, top - RADIUS, left - RADIUS, height, width), patch)
    return correlation, y - RADIUS, x - RADIUS


@_compiled
def shear_to_fit(
    level: Floats, warp: Floats, patch: Integers, margin: int, correlation: float
) -> tuple[float, Floats]:
    """Shear a warp along each axis, for as long as a central patch correlates better. Returns both."""
    for axis in range(2):
        for step in (SHEAR, -SHEAR):
            before = correlation
            for _ in range(2):
                trial = warp.copy()
                trial[axis, 1 - axis] += step
                trial[axis, 2] -= step / 2  # about the centre
                found, down, across = search_near(level, trial, patch, margin, margin)
                if found <= correlation:
                    break
                trial[:, 2] += (trial[:, 0] * across + trial[:, 1] * down) / len(level)
                correlation, warp = found, trial
            if correlation > before:
                break
    return correlation, warp
