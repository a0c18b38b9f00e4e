"""The compiled correlation search (section 3.2.2), and the alignment and the cascade that repeat it.

Kernels that call each other share this file, because Numba's disk cache misses edits to any other.

A *field* is an int16 array (height, width, 2) of horizontal and vertical derivatives. The paper's two
diagonal channels are sums of these, so its four-channel correlation equals the two-channel one.
Inner kernels see a field as flat *pixels*: one int32 for each pair of derivatives.
A *warp* is a 2x3 affine map between crops, in fractions of their sides.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

from resight.appearance.cascade.compiling import compiled, inner
from resight.common.arrays import Floats, Integers

FIELD_LIMIT = 127
MAX_PIXELS = (2**31 - 1) // (2 * FIELD_LIMIT**2)  # above this, a sum of products could overflow int32
HALF_CONTRAST = 6.0  # the gradient, in grey levels per pixel, that is encoded at half strength
RADIUS = 5  # how far from its aligned place a patch is sought, in pixels of its level
SHEAR = 0.13
LEADS = 64  # the coarse search's best places, around which it looks closely; fewer lose hard pairs
RATIO_RANGE = (-2.0, 3.0)  # so that one hidden patch, or one lucky one, cannot decide a pair

# Vectors. The loops here are too short for the compiler to vectorize well, so they say how.

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# LANES offsets lie side by side in one vector, and the sums and pixels of ROWS such fit in the registers.
if "+avx512bw" in _FEATURES:
    LANES, ROWS, _DOT_INSTRUCTION = 16, 10, "llvm.x86.avx512.pmaddw.d.512"
else:
    LANES, ROWS, _DOT_INSTRUCTION = 8, 5, "llvm.x86.avx2.pmadd.wd" if "+avx2" in _FEATURES else ""

_I32 = ir.IntType(32)
_PIXELS = ir.VectorType(_I32, LANES)
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


class _Vector(types.Type):  # type: ignore[misc]
    """LANES numbers. Operators work lane by lane, and a plain number on the right stands in every lane."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)  # type: ignore[untyped-decorator]
def _vector_model(manager: Any, kind: Any) -> Any:
    lane = manager.lookup(kind.dtype).get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(lane, LANES))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _read(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def _write(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def _call(builder: Any, name: str, result: Any, values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _pick(builder: Any, vector: Any, positions: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_I32, len(positions)), list(positions))
    return builder.shuffle_vector(vector, vector, mask)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    return _pick(builder, builder.insert_element(empty, value, _I32(0)), [0] * LANES)


def _in_lanes(context: Any, builder: Any, value: Any, kind: Any, vector: Any) -> Any:
    return value if kind == vector else _repeat(builder, context.cast(builder, value, kind, vector.dtype))


def _define_operator(symbol: Any, instruction: Any, result: Any = None) -> None:
    """`instruction` takes the builder, whether the lanes are floats, and both operands."""

    @intrinsic  # type: ignore[untyped-decorator]
    def apply(typing: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            right = _in_lanes(context, builder, values[1], second, first)
            return instruction(builder, first.dtype in types.real_domain, values[0], right)

        return (result or first)(first, second), generate

    def choose(first: Any, second: Any) -> Any:
        def run(first: Any, second: Any) -> Any:
            return apply(first, second)

        return run if isinstance(first, _Vector) else None

    overload(symbol)(choose)


def _arithmetic(name: str) -> Any:
    return lambda builder, floats, *operands: getattr(builder, "f" + name if floats else name)(*operands)


def _comparison(sign: str) -> Any:
    return lambda builder, floats, *pair: (builder.fcmp_ordered if floats else builder.icmp_signed)(
        sign, *pair
    )


for _symbol, _name in (
    (operator.add, "add"),
    (operator.sub, "sub"),
    (operator.mul, "mul"),
    (operator.truediv, "div"),
    (operator.and_, "and_"),
    (operator.lshift, "shl"),
    (operator.rshift, "ashr"),
):
    _define_operator(_symbol, _arithmetic(_name))
for _symbol, _sign in ((operator.gt, ">"), (operator.ge, ">="), (operator.le, "<=")):
    _define_operator(_symbol, _comparison(_sign), _Vector(types.boolean))


def _float_function(name: str) -> Any:
    def define(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _call(builder, f"llvm.{name}.v{LANES}f{vector.dtype.bitwidth}", values[0].type, values)

        return vector(vector), generate

    return intrinsic(define)


_sqrt, _rint = _float_function("sqrt"), _float_function("rint")


@intrinsic  # type: ignore[untyped-decorator]
def _full(typing: Any, value: Any, dtype: Any) -> Any:
    vector = _Vector(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _in_lanes(context, builder, values[0], value, vector)

    return vector(value, dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def _convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """From integers to floats, or back towards zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert = builder.fptosi if vector.dtype in types.real_domain else builder.sitofp
        return convert(values[0], context.get_value_type(signature.return_type))

    return _Vector(dtype.instance_type)(vector, dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def _where(typing: Any, condition: Any, vector: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values[:2], _in_lanes(context, builder, values[2], otherwise, vector))

    return vector(condition, vector, otherwise), generate


@intrinsic  # type: ignore[untyped-decorator]
def _lane(typing: Any, vector: Any, number: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic  # type: ignore[untyped-decorator]
def _load(typing: Any, array: Any, at: Any) -> Any:
    """From a flat position in a contiguous array. Like `_store`, it checks no bounds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, *values)
        return _read(builder, pointer, context.get_value_type(signature.return_type))

    return _Vector(array.dtype)(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _write(builder, _pointer(context, builder, array, *values[:2]), values[2])
        return context.get_dummy_value()

    return types.none(array, types.intp, _Vector(array.dtype)), generate


@intrinsic  # type: ignore[untyped-decorator]
def _neighbours(typing: Any, level: Any, shift: Any, places: Any, at: Any) -> Any:
    """The float32 at `shift + places[at + lane]` for each lane, and the one after it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        origin = _pointer(context, builder, level, *values[:2])
        first_place = _pointer(context, builder, places, *values[2:])
        pairs = ir.Constant(ir.VectorType(ir.DoubleType(), LANES), None)  # one load fetches both
        for lane in map(_I32, range(LANES)):
            pointer = builder.gep(origin, [builder.load(builder.gep(first_place, [lane]))])
            pairs = builder.insert_element(pairs, _read(builder, pointer, ir.DoubleType()), lane)
        floats = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
        halves = [_pick(builder, floats, range(start, 2 * LANES, 2)) for start in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    if (level.dtype, level.layout) != (types.float32, "C"):
        return None  # so that Numba refuses the call
    return types.UniTuple(_Vector(types.float32), 2)(level, types.intp, places, types.intp), generate


def _dot(builder: Any, first: Any, second: Any) -> Any:
    """Of two pixels, in each lane."""
    halves, wide = ir.VectorType(ir.IntType(16), 2 * LANES), ir.VectorType(_I32, 2 * LANES)
    runs = [builder.bitcast(run, halves) for run in (first, second)]
    if _DOT_INSTRUCTION:
        return _call(builder, _DOT_INSTRUCTION, _PIXELS, runs)
    products = builder.mul(*(builder.sext(run, wide) for run in runs))
    return builder.add(*(_pick(builder, products, range(start, 2 * LANES, 2)) for start in (0, 1)))


@intrinsic  # type: ignore[untyped-decorator]
def _dots(typing: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda _, builder, __, values: _dot(builder, *values)


@intrinsic  # type: ignore[untyped-decorator]
def _total(typing: Any, integers: Any) -> Any:
    name = f"llvm.vector.reduce.add.v{LANES}i32"
    return types.int32(integers), lambda _, builder, __, values: _call(builder, name, _I32, values)


def _block_multiplier(rows: int) -> Any:
    """A kernel for a patch's dot products at `rows` x LANES offsets, which stay in registers throughout.

    Going down a column of the patch, each row of the field that is loaded serves every row of offsets.
    `source` is the first offset, the stride and the depth; `target` is its place in `out` and that pitch.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (field, patch, out), (at, stride, depth), (height, width), (to, pitch) = (
            values[:3],
            *(cgutils.unpack_tuple(builder, numbers) for numbers in values[3:]),
        )
        kinds, number = signature.args, at.type

        def place(start: Any, count: Any, step: Any) -> Any:
            return builder.add(start, builder.mul(count, step))

        def field_row(column: Any, y: Any) -> Any:
            return _read(
                builder, _pointer(context, builder, kinds[0], field, place(column, y, stride)), _PIXELS
            )

        sums = [cgutils.alloca_once_value(builder, _PIXELS(None)) for _ in range(rows)]
        held = [cgutils.alloca_once(builder, _PIXELS) for _ in range(rows - 1)]
        counter = cgutils.alloca_once(builder, number)
        with cgutils.for_range(builder, width) as x:
            column = place(at, x.index, depth)
            for row, register in enumerate(held):
                builder.store(field_row(column, number(row)), register)
            builder.store(number(0), counter)
            # Unrolled, the rows need not move between registers. LLVM spoils that for the portable `_dot`.
            turns = [builder.append_basic_block() for _ in range(rows if _DOT_INSTRUCTION else 1)]
            done = builder.append_basic_block()
            builder.branch(turns[0])
            for turn, following in zip(turns, turns[1:] + turns[:1], strict=True):
                builder.position_at_end(turn)
                y = builder.load(counter)
                pointer = _pointer(context, builder, kinds[1], patch, place(x.index, y, width))
                pixel = _repeat(builder, builder.load(pointer))
                window = [*map(builder.load, held), field_row(column, builder.add(y, number(rows - 1)))]
                for total, run in zip(sums, window, strict=True):
                    builder.store(builder.add(builder.load(total), _dot(builder, run, pixel)), total)
                for register, run in zip(held, window[1:], strict=True):
                    builder.store(run, register)
                builder.store(builder.add(y, number(1)), counter)
                builder.cbranch(builder.icmp_signed("<", builder.load(counter), height), following, done)
            builder.position_at_end(done)
        for row, total in enumerate(sums):
            pointer = _pointer(context, builder, kinds[2], out, place(to, number(row), pitch))
            _write(builder, pointer, builder.load(total))
        return context.get_dummy_value()

    def define(typing: Any, field: Any, patch: Any, out: Any, source: Any, shape: Any, target: Any) -> Any:
        triple, pair = types.UniTuple(types.intp, 3), types.UniTuple(types.intp, 2)
        return types.none(field, patch, out, triple, pair, pair), generate

    return intrinsic(define)


_multiply_block, _multiply_tall_block = _block_multiplier(ROWS), _block_multiplier(ROWS + 1)

# The search. It takes a *stack*: `depth` fields of one size, laid out (y, x, field), so that a row of
# offsets in all of them is one run that fills its vectors. `stride` is the length of a row of the stack.


@inner
def _padded(height: int, stride: int) -> Integers:
    """Room for pixels, and for the whole blocks that are read past their end and then ignored."""
    return np.empty((height + ROWS) * stride + LANES, np.int32)


@inner
def _channels(pixel: int) -> tuple[int, int]:
    return ((pixel & 0xFFFF) ^ 0x8000) - 0x8000, pixel >> 16


@inner
def _moments(patch: Integers, pixels: int) -> tuple[int, int, float]:
    """Both channels' sums and 1 / norm, which is 0 if the patch is flat."""
    across = down = squares = _full(0, np.int32)
    whole = pixels - pixels % LANES
    for at in range(0, whole, LANES):
        run = _load(patch, at)
        across, down, squares = across + (run << 16 >> 16), down + (run >> 16), squares + _dots(run, run)
    sum_across, sum_down, sum_squares = _total(across), _total(down), _total(squares)
    for at in range(whole, pixels):
        first, second = _channels(patch[at])
        sum_across, sum_down = sum_across + first, sum_down + second
        sum_squares += first * first + second * second
    spread = sum_squares * pixels - sum_across * sum_across - sum_down * sum_down
    return sum_across, sum_down, 1 / math.sqrt(spread) if spread > 0 else 0.0


@inner
def _windows(stack: Integers, stride: int, depth: int, shape: tuple[int, int], rows: int) -> Floats:
    """For the window at each offset: both channels' sums and 1 / norm, which is 0 where it is flat.

    Rows are filled up to whole vectors, with NaN for 1 / norm.
    """
    height, width = shape
    columns, wide = stride - (width - 1) * depth, stride + 2 * LANES
    strips = np.empty((rows, 3, wide), np.int32)  # the sums down each column of a window
    for x in range(0, stride, LANES):
        across = down = squares = _full(0, np.int32)
        for y in range(rows + height - 1):
            pixels = _load(stack, y * stride + x)
            first, second = pixels << 16 >> 16, pixels >> 16
            across, down, squares = across + first, down + second, squares + _dots(pixels, pixels)
            top = y - height + 1
            if top >= 0:
                _store(strips, 3 * top * wide + x, across)
                _store(strips, (3 * top + 1) * wide + x, down)
                _store(strips, (3 * top + 2) * wide + x, squares)
                pixels = _load(stack, top * stride + x)
                first, second = pixels << 16 >> 16, pixels >> 16
                across, down = across - first, down - second
                squares = squares - _dots(pixels, pixels)
    pitch = -(-columns // LANES) * LANES
    out = np.empty((3, rows, pitch))
    for y in range(rows):
        for x in range(0, columns, LANES):
            across = down = squares = _full(0, np.int32)
            for step in range(width):
                at = 3 * y * wide + x + step * depth
                across, down = across + _load(strips, at), down + _load(strips, at + wide)
                squares = squares + _load(strips, at + 2 * wide)
            sum_across, sum_down = _convert(across, np.float64), _convert(down, np.float64)
            spread = _convert(squares, np.float64) * (height * width)
            spread = spread - sum_across * sum_across - sum_down * sum_down  # exact, as all are integers
            scale = _where(spread > 0, _full(1, np.float64) / _sqrt(spread), 0)
            _store(out, y * pitch + x, sum_across)
            _store(out, (rows + y) * pitch + x, sum_down)
            scale = _where(_load(_LANE_NUMBERS, 0) <= columns - 1 - x, scale, np.nan)
            _store(out, (2 * rows + y) * pitch + x, scale)
    return out


@inner
def _correlations(
    stack: Integers, stride: int, depth: int, windows: Floats, patch: Integers, shape: tuple[int, int]
) -> Floats:
    """At every offset, row after row, with NaN where a row was filled up."""
    _, rows, pitch = windows.shape
    products = np.empty((rows + ROWS, pitch), np.int32)
    tall = -rows % (ROWS + 1) < -rows % ROWS  # whichever blocks overhang less
    for y in range(0, rows, ROWS + 1 if tall else ROWS):
        for x in range(0, pitch, LANES):
            source, target = (y * stride + x, stride, depth), (y * pitch + x, pitch)
            if tall:
                _multiply_tall_block(stack, patch, products, source, shape, target)
            else:
                _multiply_block(stack, patch, products, source, shape, target)

    pixels, count = shape[0] * shape[1], rows * pitch
    across, down, scale = _moments(patch, pixels)
    out = np.empty(count)
    for at in range(0, count, LANES):
        value = _convert(_load(products, at), np.float64) * pixels
        value = value - _load(windows, at) * across - _load(windows, count + at) * down
        _store(out, at, value * _load(windows, 2 * count + at) * scale)
    return out


@inner
def _search(
    field: Integers, size: tuple[int, int], patch: Integers, shape: tuple[int, int]
) -> tuple[float, int, int]:
    """The highest correlation, and its row and column. Of equals, the first."""
    depth: Any = np.intp(1)  # a literal would have the kernels compiled once more
    windows = _windows(field, size[1], depth, shape, size[0] - shape[0] + 1)
    correlations = _correlations(field, size[1], depth, windows, patch, shape)
    highest, places = _full(-np.inf, np.float64), _full(0, np.int32)
    for at in range(0, len(correlations), LANES):
        values = _load(correlations, at)
        higher = values > highest
        highest, places = _where(higher, values, highest), _where(higher, _full(at, np.int32), places)
    best, place = -np.inf, 0
    for lane in range(LANES):
        value, at = _lane(highest, lane), _lane(places, lane) + lane
        if value > best or (value == best and at < place):
            best, place = value, at
    return best, place // windows.shape[2], place % windows.shape[2]


@inner
def _as_pixels(field: Integers) -> Integers:
    return field.reshape(field.size).view(np.int32)


@compiled
def within_limit(values: Integers) -> bool:
    lowest = highest = values.dtype.type(0)  # of the array's own type, so that many fit in a vector
    flat = values.ravel()
    for at in range(flat.size):
        lowest, highest = min(lowest, flat[at]), max(highest, flat[at])
    return bool(lowest >= -FIELD_LIMIT and highest <= FIELD_LIMIT)


@compiled
def search(field: Integers, patch: Integers) -> tuple[float, int, int]:
    """The highest normalized correlation and its row and column. Unchecked: see `correlation.best_match`."""
    size, pixels = (field.shape[0], field.shape[1]), _as_pixels(field)
    padded = _padded(*size)
    for at in range(len(pixels)):
        padded[at] = pixels[at]
    return _search(padded, size, _as_pixels(patch), (patch.shape[0], patch.shape[1]))


# Fields, as seen through a warp.


@inner
def _sample(level: Floats, warp: Floats, corner: tuple[int, int], size: tuple[int, int]) -> Integers:
    (top, left), (height, width), side = corner, size, len(level)
    stride = width + 2
    count = (height + 2) * stride
    # Each row's last vector spills into the next row, which is written after it.
    places, work = np.empty(count + 2 * LANES, np.int32), np.empty((3, count + 2 * LANES), np.float32)
    rightwards, downwards, grey = work[0], work[1], work[2]
    _store(places, count, _full(0, np.int32))
    for y in range(height + 2):
        first_column = warp[0, 0] * (left - 0.5) + warp[0, 1] * (top + y - 0.5) + warp[0, 2] * side - 0.5
        first_row = warp[1, 0] * (left - 0.5) + warp[1, 1] * (top + y - 0.5) + warp[1, 2] * side - 0.5
        for x in range(0, stride, LANES):
            steps = _convert(_load(_LANE_NUMBERS, 0) + x, np.float32)
            column, row = steps * warp[0, 0] + first_column, steps * warp[1, 0] + first_row
            inside = (column >= 0) & (column <= side - 1) & (row >= 0) & (row <= side - 1)
            j = _convert(_where(inside, _where(column <= side - 2, column, side - 2), 0), np.int32)
            i = _convert(_where(inside, _where(row <= side - 2, row, side - 2), 0), np.int32)
            _store(places, y * stride + x, i * side + j)
            _store(rightwards, y * stride + x, _where(inside, column - _convert(j, np.float32), np.nan))
            _store(downwards, y * stride + x, row - _convert(i, np.float32))
    for at in range(0, count, LANES):
        upper, upper_right = _neighbours(level, 0, places, at)
        lower, lower_right = _neighbours(level, side, places, at)
        upper = upper + _load(rightwards, at) * (upper_right - upper)
        lower = lower + _load(rightwards, at) * (lower_right - lower)
        _store(grey, at, upper + _load(downwards, at) * (lower - upper))
    field = _padded(height, width)
    for y in range(height):
        for x in range(0, width, LANES):
            at = (y + 1) * stride + x + 1
            across = _load(grey, at + 1) - _load(grey, at - 1)
            down = _load(grey, at + stride) - _load(grey, at - stride)
            gain = _full(FIELD_LIMIT, np.float32) / (_sqrt(across * across + down * down) + 2 * HALF_CONTRAST)
            first, second = _convert(_rint(across * gain), np.int32), _convert(_rint(down * gain), np.int32)
            _store(field, y * width + x, _where(gain > 0, (first & 0xFFFF) + (second << 16), 0))  # 0 for NaN
    return field


@compiled
def sample_field(level: Floats, warp: Floats, top: int, left: int, height: int, width: int) -> Integers:
    """The field of a box of a pyramid level, as seen through a warp. It is zero outside the crop.

    Contrast is compressed, so that faint markings count beside the outline and exposure matters little.
    """
    pixels = _sample(level, warp, (top, left), (height, width))
    return pixels[: height * width].view(np.int16).reshape(height, width, 2)


@inner
def _search_near(
    level: Floats, warp: Floats, patch: Integers, corner: tuple[int, int], shape: tuple[int, int]
) -> tuple[float, int, int]:
    size = shape[0] + 2 * RADIUS, shape[1] + 2 * RADIUS
    field = _sample(level, warp, (corner[0] - RADIUS, corner[1] - RADIUS), size)
    correlation, y, x = _search(field, size, patch, shape)
    return correlation, y - RADIUS, x - RADIUS


@compiled
def search_near(level: Floats, warp: Floats, patch: Integers, top: int, left: int) -> tuple[float, int, int]:
    """`search` within RADIUS of where a warp puts a patch. Returns the correlation and the shift."""
    return _search_near(level, warp, _as_pixels(patch), (top, left), (patch.shape[0], patch.shape[1]))


# The alignment. All views are searched at half resolution, and then in full around the best places.


@inner
def _halve(field: Integers, side: int, out: Integers, first: int, depth: int) -> None:
    """Write the sums of a square field's 2x2 blocks into a stack."""
    half = side // 2
    for y in range(half):
        for x in range(half):
            at = 2 * (y * side + x)  # unsigned below, to spare the tests for negative indices
            a, b = _channels(field[np.uintp(at)]), _channels(field[np.uintp(at + 1)])
            c, d = _channels(field[np.uintp(at + side)]), _channels(field[np.uintp(at + side + 1)])
            across, down = a[0] + b[0] + c[0] + d[0], a[1] + b[1] + c[1] + d[1]
            out[np.uintp((y * half + x) * depth + first)] = (across & 0xFFFF) + (down << 16)


@compiled
def sample_views(
    level: Floats, warps: Floats, margin: int, reach: int
) -> tuple[Integers, Floats, Integers, Floats]:
    """To seek a level's middle within `reach`: each warp's field and windows, whole and halved."""
    depth, length, start = len(warps), len(level) - 2 * margin, margin - reach
    side = length + 2 * reach
    fields, stack = np.empty((depth, side * side + LANES), np.int32), _padded(side // 2, side // 2 * depth)
    offsets = 2 * reach + 1
    fine = np.empty((depth, 3, offsets, -(-offsets // LANES) * LANES))
    for view in range(depth):
        field = _sample(level, warps[view], (start, start), (side, side))
        for at in range(0, side * side, LANES):
            _store(fields, view * fields.shape[1] + at, _load(field, at))
        own = _windows(field, side, np.intp(1), (length, length), offsets)  # type: ignore[arg-type]
        for at in range(0, own.size, LANES):
            _store(fine, view * own.size + at, _load(own, at))
        _halve(field, side, stack, view, depth)
    return (
        fields,
        fine,
        stack,
        _windows(stack, side // 2 * depth, depth, (length // 2, length // 2), reach + 1),
    )


@inner
def _below_leads(correlations: Floats) -> float:
    """A value that LEADS exceed and few more, so that sorting passes over all the rest."""
    low, high = -1.01, 1.0
    for _ in range(7):
        centre_patch, counts = (low + high) / 2, _full(0, np.int32)
        for start in range(0, len(correlations), LANES):
            counts = counts + _where(_load(correlations, start) > centre_patch, _full(1, np.int32), 0)
        low, high = (centre_patch, high) if _total(counts) >= LEADS else (low, centre_patch)
    return low


@inner
def _leads(correlations: Floats) -> Integers:
    """The places of the LEADS highest, best first."""
    values, places = np.empty(LEADS), np.empty(LEADS, np.intp)
    floor = _below_leads(correlations)
    for rank in range(LEADS):
        values[rank], places[rank] = floor, 0
    for start in range(0, len(correlations), LANES):
        if _total(_where(_load(correlations, start) > values[-1], _full(1, np.int32), 0)):
            for at in range(start, start + LANES):
                if correlations[at] > values[-1]:
                    rank = LEADS - 1
                    while rank and correlations[at] > values[rank - 1]:
                        values[rank], places[rank] = values[rank - 1], places[rank - 1]
                        rank -= 1
                    values[rank], places[rank] = correlations[at], at
    return places


@inner
def _three_products(
    fields: Integers, start: int, side: int, centre_patch: Integers, length: int
) -> tuple[int, int, int]:
    """Of a middle, with the windows at a flat position and the next two. Both are read past their ends."""
    first = second = third = _full(0, np.int32)
    for x in range(0, length, LANES):
        inside = _where(_load(_LANE_NUMBERS, 0) <= length - 1 - x, _full(-1, np.int32), 0)
        for y in range(length):
            at, patch = start + y * side + x, _load(centre_patch, y * length + x) & inside
            first = first + _dots(_load(fields, at), patch)
            second = second + _dots(_load(fields, at + 1), patch)
            third = third + _dots(_load(fields, at + 2), patch)
    return _total(first), _total(second), _total(third)


@inner
def _best_view(
    centre_patch: Integers, length: int, fields: Integers, fine: Floats, stack: Integers, windows: Floats
) -> tuple[float, int, int, int]:
    """The highest correlation, its view, and its shift down and across."""
    depth, reach, pitch = len(fields), windows.shape[1] - 1, windows.shape[2]
    side, half, padded = length + 2 * reach, length // 2, _padded(length, length)
    for at in range(length * length):
        padded[at] = centre_patch[at]
    halved, (across, down, scale) = np.empty(half * half, np.int32), _moments(centre_patch, length * length)
    _halve(centre_patch, length, halved, np.intp(0), np.intp(1))  # type: ignore[arg-type]
    best = (-np.inf, 0, 0, 0)
    for lead in _leads(_correlations(stack, side // 2 * depth, depth, windows, halved, (half, half))):
        row, (column, view) = lead // pitch, divmod(lead % pitch, depth)
        left = min(max(2 * column - 1, 0), 2 * reach - 2)
        for y in range(max(2 * row - 1, 0), min(2 * row + 1, 2 * reach) + 1):
            products = _three_products(fields, view * fields.shape[1] + y * side + left, side, padded, length)
            for x in range(left, left + 3):
                means = fine[view, 0, y, x] * across + fine[view, 1, y, x] * down
                correlation = (products[x - left] * length * length - means) * fine[view, 2, y, x] * scale
                if correlation > best[0]:
                    best = correlation, view, y - reach, x - reach
    return best


@inner
def _move(warp: Floats, down: float, across: float) -> None:
    for axis in range(2):
        warp[axis, 2] += warp[axis, 0] * across + warp[axis, 1] * down


@inner
def _copy_warp(source: Floats, target: Floats) -> None:
    for axis in range(2):
        for term in range(3):
            target[axis, term] = source[axis, term]


@inner
def _shear_to_fit(
    level: Floats, warp: Floats, centre_patch: Integers, length: int, correlation: float
) -> float:
    """Shear a warp along each axis, for as long as the middle correlates better."""
    trial, margin = np.empty((2, 3)), (len(level) - length) // 2
    for axis in range(2):
        for step in (SHEAR, -SHEAR):
            before = correlation
            for _ in range(2):
                _copy_warp(warp, trial)
                trial[axis, 1 - axis] += step
                trial[axis, 2] -= step / 2  # about the centre
                found, down, across = _search_near(
                    level, trial, centre_patch, (margin, margin), (length, length)
                )
                if found <= correlation:
                    break
                _move(trial, down / len(level), across / len(level))
                _copy_warp(trial, warp)
                correlation = found
            if correlation > before:
                break
    return correlation


@compiled
def align_centre_patches(
    centre_patches: Integers,
    level: Floats,
    warps: Floats,
    fields: Integers,
    fine: Floats,
    stack: Integers,
    windows: Floats,
) -> tuple[Floats, Floats]:
    """For each middle, its best correlation in the result of `sample_views`, then sheared, and the warp."""
    count, length = centre_patches.shape[:2]
    correlations, found = np.empty(count), np.empty((count, 2, 3))
    for index in range(count):
        centre_patch, warp = _as_pixels(centre_patches[index]), found[index]
        correlation, view, down, across = _best_view(centre_patch, length, fields, fine, stack, windows)
        _copy_warp(warps[view], warp)
        _move(warp, down / len(level), across / len(level))
        correlations[index] = _shear_to_fit(level, warp, centre_patch, length, correlation)
    return correlations, found


# The cascade.


@compiled
def run_cascades(
    pyramid: tuple[Floats, ...],
    warps: Floats,
    boxes: Integers,
    patches: Integers,
    curves: Floats,
    scores: Floats,
    patch_weights: Floats,
    thresholds: Floats,
) -> tuple[Integers, Floats]:
    """Seek each candidate's patches in turn, until its score leaves that depth's thresholds.

    `scores` has the whole-crop cues' part, by candidate and depth, and the patches' part is added to it.
    Returns the depths reached, and for each step the shift down and across, the distance and the log ratio.
    """
    count, most = boxes.shape[:2]
    depths, steps = np.empty(count, np.intp), np.empty((count, most, 4))
    for index in range(count):
        depth, total = 0, 0.0
        while depth < most:
            box, curve, step = boxes[index, depth], curves[index, depth], steps[index, depth]
            correlation, down, across = _search_near(
                pyramid[box[0]], warps[index], patches[index, depth], (box[1], box[2]), (box[3], box[4])
            )
            held = min(max(1 - correlation, curve[3]), curve[4])
            ratio = curve[0] + curve[1] * math.log(held) + curve[2] * held
            ratio = min(max(ratio, RATIO_RANGE[0]), RATIO_RANGE[1]) if correlation != 0 else 0.0
            step[0], step[1], step[2], step[3] = down, across, 1 - correlation, ratio
            depth, total = depth + 1, total + ratio
            scores[index, depth] += patch_weights[depth] * total
            if not thresholds[depth, 0] <= scores[index, depth] <= thresholds[depth, 1]:
                break
        depths[index] = depth
    return depths, steps
