"""The compiled correlation search (section 3.2.2), and the alignment and the cascade that repeat it.

Kernels that call each other share this file, because Numba's disk cache misses edits to any other.
Its parts, each of which builds on those before it:

1. Vectors: a SIMD type for Numba, written in LLVM's intermediate representation.
2. The search: normalized correlation of a patch at every offset of a field.
3. Sampling: the field of a crop, as seen through a warp.
4. The alignment: the warp that best fits one crop to another.
5. The cascade: the patches of an identifier, searched for in turn.

A *field* is an int16 array (height, width, 2) of the gradients along x and y. The paper's two diagonal
channels are sums of these, so its four-channel correlation equals the two-channel one.
Inner kernels see a field as flat *pixels*: one int32 for each, with x in its low half and y in its high half.
A *warp* is a 2x3 affine map between crops, in fractions of their sides.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

from resight.appearance.cascade.compiling import compiled, inlined, inner
from resight.common.arrays import Floats, Integers

FIELD_LIMIT = 127  # the largest magnitude of a gradient in a field
MAX_PIXELS = (2**31 - 1) // (2 * FIELD_LIMIT**2)  # above this, a sum of products could overflow int32
HALF_CONTRAST = 6.0  # the gradient, in grey levels per pixel, that is encoded at half strength
SEARCH_RADIUS = 5  # how far from its aligned place a patch is sought, in pixels of its level
SHEAR_STEP = 0.13
MAX_SHEAR_STEPS = 2  # along each axis
SHEAR_RADIUS = 1  # how far the centre patch is sought after a step of shear, which leaves its centre in place
SHORTLIST_SIZE = 64  # the coarse search's best offsets, which the fine search visits; fewer lose hard pairs
# A patch's log likelihood ratio is bounded, so that one hidden patch, or one lucky one, cannot decide a pair.
MIN_LOG_RATIO = -2.0
MAX_LOG_RATIO = 3.0

# The columns of a step of the cascade, which is the search for one patch.
STEP_SHIFT_Y = 0
STEP_SHIFT_X = 1
STEP_DISTANCE = 2
STEP_LOG_RATIO = 3
STEP_COLUMNS = 4

# 1. Vectors. The loops here are too short for the compiler to vectorize well, so they use vectors explicitly.
#
# Numba calls an `@intrinsic` function with the types of its arguments. The function returns its signature
# and a `generate` function, which emits LLVM instructions for the arguments' values.

_CPU_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# A vector holds LANES numbers. The sums and pixels for BLOCK_ROWS vectors of offsets fit in the registers.
if "+avx512bw" in _CPU_FEATURES:
    LANES = 16
    BLOCK_ROWS = 10
    _DOT_INSTRUCTION = "llvm.x86.avx512.pmaddw.d.512"
else:
    LANES = 8
    BLOCK_ROWS = 5
    _DOT_INSTRUCTION = "llvm.x86.avx2.pmadd.wd" if "+avx2" in _CPU_FEATURES else ""
TALL_BLOCK_ROWS = BLOCK_ROWS + 1

_INT32 = ir.IntType(32)
_PIXEL_VECTOR = ir.VectorType(_INT32, LANES)
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


class _Vector(types.Type):  # type: ignore[misc]
    """The Numba type of LANES numbers.

    Operators work lane by lane. A plain number on an operator's right is repeated in every lane.
    """

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)  # type: ignore[untyped-decorator]
def _vector_model(manager: Any, vector_type: Any) -> Any:
    lane_type = manager.lookup(vector_type.dtype).get_value_type()
    return models.PrimitiveModel(manager, vector_type, ir.VectorType(lane_type, LANES))


def _emit_pointer(context: Any, builder: Any, array_type: Any, array: Any, position: Any) -> Any:
    """Emit the address of a flat position in a contiguous array."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data, [position])


def _emit_unaligned_load(builder: Any, pointer: Any, value_type: Any) -> Any:
    return builder.load(builder.bitcast(pointer, value_type.as_pointer()), align=1)


def _emit_unaligned_store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def _emit_call(builder: Any, name: str, result_type: Any, arguments: Any) -> Any:
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def _emit_shuffle(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    """Emit a vector of the given lanes of another."""
    mask = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


def _emit_deinterleave(builder: Any, double_vector: Any) -> tuple[Any, Any]:
    """Emit the even lanes and the odd lanes of a vector of 2 * LANES numbers."""
    even = _emit_shuffle(builder, double_vector, range(0, 2 * LANES, 2))
    odd = _emit_shuffle(builder, double_vector, range(1, 2 * LANES, 2))
    return even, odd


def _emit_broadcast(builder: Any, value: Any) -> Any:
    """Emit a vector that has one value in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    in_first_lane = builder.insert_element(empty, value, _INT32(0))
    return _emit_shuffle(builder, in_first_lane, [0] * LANES)


def _emit_as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector_type: Any) -> Any:
    """Emit a vector as it is, or a plain number in every lane."""
    if value_type == vector_type:
        return value
    return _emit_broadcast(builder, context.cast(builder, value, value_type, vector_type.dtype))


def _emit_dot(builder: Any, first: Any, second: Any) -> Any:
    """Emit the dot product of two pixels in each lane: x times x, plus y times y."""
    channels_type = ir.VectorType(ir.IntType(16), 2 * LANES)
    first_channels = builder.bitcast(first, channels_type)
    second_channels = builder.bitcast(second, channels_type)
    if _DOT_INSTRUCTION:
        return _emit_call(builder, _DOT_INSTRUCTION, _PIXEL_VECTOR, [first_channels, second_channels])
    wide_type = ir.VectorType(_INT32, 2 * LANES)
    products = builder.mul(builder.sext(first_channels, wide_type), builder.sext(second_channels, wide_type))
    products_x, products_y = _emit_deinterleave(builder, products)
    return builder.add(products_x, products_y)


def _holds_floats(vector_type: Any) -> bool:
    return vector_type.dtype in types.real_domain


def _define_operator(python_operator: Any, emit: Callable[..., Any], result_type: Any = None) -> None:
    """Make an operator work on vectors. `emit` takes the builder, the vectors' type and both operands."""

    @intrinsic  # type: ignore[untyped-decorator]
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            left_value, right_value = arguments
            right_vector = _emit_as_vector(context, builder, right_value, right, left)
            return emit(builder, left, left_value, right_vector)

        return (result_type or left)(left, right), generate

    def choose_implementation(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, _Vector) else None

    overload(python_operator)(choose_implementation)


def _define_arithmetic(python_operator: Any, instruction: str) -> None:
    def emit(builder: Any, vector_type: Any, left: Any, right: Any) -> Any:
        name = f"f{instruction}" if _holds_floats(vector_type) else instruction
        return getattr(builder, name)(left, right)

    _define_operator(python_operator, emit)


def _define_comparison(python_operator: Any, sign: str) -> None:
    def emit(builder: Any, vector_type: Any, left: Any, right: Any) -> Any:
        if _holds_floats(vector_type):
            return builder.fcmp_ordered(sign, left, right)  # false if either is NaN
        return builder.icmp_signed(sign, left, right)

    _define_operator(python_operator, emit, _Vector(types.boolean))


def _define_float_function(name: str) -> Any:
    """Return an intrinsic that applies LLVM's function of this name to each lane."""

    def apply(typing_context: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            full_name = f"llvm.{name}.v{LANES}f{vector.dtype.bitwidth}"
            return _emit_call(builder, full_name, arguments[0].type, arguments)

        return vector(vector), generate

    return intrinsic(apply)


_define_arithmetic(operator.add, "add")
_define_arithmetic(operator.sub, "sub")
_define_arithmetic(operator.mul, "mul")
_define_arithmetic(operator.truediv, "div")
_define_arithmetic(operator.and_, "and_")
_define_arithmetic(operator.lshift, "shl")
_define_arithmetic(operator.rshift, "ashr")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.le, "<=")
_sqrt = _define_float_function("sqrt")
_rint = _define_float_function("rint")


@intrinsic  # type: ignore[untyped-decorator]
def _full(typing_context: Any, value: Any, dtype: Any) -> Any:
    """Return a vector that has one value in every lane."""
    vector_type = _Vector(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_as_vector(context, builder, arguments[0], value, vector_type)

    return vector_type(value, dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def _convert(typing_context: Any, vector: Any, dtype: Any) -> Any:
    """Convert integers to floats, or floats to integers by rounding towards zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convert = builder.fptosi if _holds_floats(vector) else builder.sitofp
        return convert(arguments[0], context.get_value_type(signature.return_type))

    return _Vector(dtype.instance_type)(vector, dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def _where(typing_context: Any, condition: Any, vector: Any, otherwise: Any) -> Any:
    """Choose lane by lane, as `np.where` does. `otherwise` may be a plain number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask, if_true, if_false = arguments
        return builder.select(mask, if_true, _emit_as_vector(context, builder, if_false, otherwise, vector))

    return vector(condition, vector, otherwise), generate


@intrinsic  # type: ignore[untyped-decorator]
def _lane(typing_context: Any, vector: Any, lane: Any) -> Any:
    """Return the number in one lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _sum_lanes(typing_context: Any, integers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_call(builder, f"llvm.vector.reduce.add.v{LANES}i32", _INT32, arguments)

    return types.int32(integers), generate


@intrinsic  # type: ignore[untyped-decorator]
def _dot(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the dot product of two pixels in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_dot(builder, *arguments)

    return first(first, second), generate


@intrinsic  # type: ignore[untyped-decorator]
def _load(typing_context: Any, array: Any, position: Any) -> Any:
    """Read a vector from a flat position in a contiguous array. No bounds are checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array_value, position_value = arguments
        pointer = _emit_pointer(context, builder, array, array_value, position_value)
        return _emit_unaligned_load(builder, pointer, context.get_value_type(signature.return_type))

    return _Vector(array.dtype)(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing_context: Any, array: Any, position: Any, vector: Any) -> Any:
    """Write a vector to a flat position in a contiguous array. No bounds are checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array_value, position_value, vector_value = arguments
        pointer = _emit_pointer(context, builder, array, array_value, position_value)
        _emit_unaligned_store(builder, pointer, vector_value)
        return context.get_dummy_value()

    return types.none(array, types.intp, _Vector(array.dtype)), generate


@intrinsic  # type: ignore[untyped-decorator]
def _gather_pairs(typing_context: Any, level: Any, shift: Any, positions: Any, start: Any) -> Any:
    """Return two vectors: the float32 at `shift + positions[start + lane]` in a level, and the next one."""
    if level.dtype != types.float32 or level.layout != "C":
        return None  # so that Numba refuses the call

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        level_value, shift_value, positions_value, start_value = arguments
        origin = _emit_pointer(context, builder, level, level_value, shift_value)
        first_position = _emit_pointer(context, builder, positions, positions_value, start_value)
        # One load of a double fetches both floats of a pair.
        pairs = ir.Constant(ir.VectorType(ir.DoubleType(), LANES), None)
        for lane in range(LANES):
            position = builder.load(builder.gep(first_position, [_INT32(lane)]))
            pair = _emit_unaligned_load(builder, builder.gep(origin, [position]), ir.DoubleType())
            pairs = builder.insert_element(pairs, pair, _INT32(lane))
        floats = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
        return context.make_tuple(builder, signature.return_type, _emit_deinterleave(builder, floats))

    return types.UniTuple(_Vector(types.float32), 2)(level, types.intp, positions, types.intp), generate


class _BlockEmitter:
    """The code generator for a patch's dot products with a stack, at a block of `rows` x LANES offsets.

    The block's sums stay in registers throughout. The code goes down each column of the patch, so that
    every row of the stack that it loads serves all the rows of offsets.
    """

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, rows: int) -> None:
        self._context = context
        self._builder = builder
        self._rows = rows
        self._stack_type, self._patch_type, self._products_type = signature.args[:3]
        self._stack, self._patch, self._products, source, patch_shape, target = arguments
        self._source_start, self._stride, self._layers = cgutils.unpack_tuple(builder, source)
        self._patch_height, self._patch_width = cgutils.unpack_tuple(builder, patch_shape)
        self._target_start, self._pitch = cgutils.unpack_tuple(builder, target)
        self._index_type = self._source_start.type

        # The variables of the generated code, which LLVM keeps in registers.
        self._sums = [cgutils.alloca_once_value(builder, _PIXEL_VECTOR(None)) for _ in range(rows)]
        self._loaded_rows = [cgutils.alloca_once(builder, _PIXEL_VECTOR) for _ in range(rows - 1)]
        self._patch_y = cgutils.alloca_once(builder, self._index_type)

    def emit(self) -> None:
        builder = self._builder
        with cgutils.for_range(builder, self._patch_width) as loop:
            self._emit_patch_column(loop.index)
        for row, row_sums in enumerate(self._sums):
            position = self._emit_position(self._target_start, self._index_type(row), self._pitch)
            pointer = _emit_pointer(self._context, builder, self._products_type, self._products, position)
            _emit_unaligned_store(builder, pointer, builder.load(row_sums))

    def _emit_patch_column(self, patch_x: Any) -> None:
        builder = self._builder
        column_start = self._emit_position(self._source_start, patch_x, self._layers)
        for row, variable in enumerate(self._loaded_rows):
            builder.store(self._emit_stack_row(column_start, self._index_type(row)), variable)
        builder.store(self._index_type(0), self._patch_y)

        # The loop down the column is unrolled, so that the loaded rows need not move between registers.
        # LLVM spoils that for the portable dot product, which therefore gets one copy of the loop's body.
        copies = self._rows if _DOT_INSTRUCTION else 1
        bodies = [builder.append_basic_block() for _ in range(copies)]
        after_loop = builder.append_basic_block()
        builder.branch(bodies[0])
        for index, body in enumerate(bodies):
            builder.position_at_end(body)
            self._emit_patch_pixel(patch_x, column_start)
            has_more = builder.icmp_signed("<", builder.load(self._patch_y), self._patch_height)
            builder.cbranch(has_more, bodies[(index + 1) % copies], after_loop)
        builder.position_at_end(after_loop)

    def _emit_patch_pixel(self, patch_x: Any, column_start: Any) -> None:
        """Emit the code that adds one patch pixel's products to every sum, and then moves down a row."""
        builder = self._builder
        patch_y = builder.load(self._patch_y)
        position = self._emit_position(patch_x, patch_y, self._patch_width)
        pointer = _emit_pointer(self._context, builder, self._patch_type, self._patch, position)
        patch_pixel = _emit_broadcast(builder, builder.load(pointer))

        stack_rows = [builder.load(variable) for variable in self._loaded_rows]
        last_y = builder.add(patch_y, self._index_type(self._rows - 1))
        stack_rows.append(self._emit_stack_row(column_start, last_y))
        for row_sums, stack_row in zip(self._sums, stack_rows, strict=True):
            updated = builder.add(builder.load(row_sums), _emit_dot(builder, stack_row, patch_pixel))
            builder.store(updated, row_sums)

        for variable, stack_row in zip(self._loaded_rows, stack_rows[1:], strict=True):
            builder.store(stack_row, variable)
        builder.store(builder.add(patch_y, self._index_type(1)), self._patch_y)

    def _emit_stack_row(self, column_start: Any, y: Any) -> Any:
        position = self._emit_position(column_start, y, self._stride)
        pointer = _emit_pointer(self._context, self._builder, self._stack_type, self._stack, position)
        return _emit_unaligned_load(self._builder, pointer, _PIXEL_VECTOR)

    def _emit_position(self, start: Any, count: Any, step: Any) -> Any:
        return self._builder.add(start, self._builder.mul(count, step))


def _define_block_products(rows: int) -> Any:
    """Return an intrinsic that writes a patch's dot products at `rows` x LANES offsets to `products`.

    Its `source` is the flat position of the block's first offset, the stack's stride and its layers.
    Its `target` is the flat position of that offset in `products`, and the length of a row there.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _BlockEmitter(context, builder, signature, arguments, rows).emit()
        return context.get_dummy_value()

    def block_products(
        typing_context: Any, stack: Any, patch: Any, products: Any, source: Any, patch_shape: Any, target: Any
    ) -> Any:
        triple = types.UniTuple(types.intp, 3)
        pair = types.UniTuple(types.intp, 2)
        return types.none(stack, patch, products, triple, pair, pair), generate

    return intrinsic(block_products)


_block_products = _define_block_products(BLOCK_ROWS)
_tall_block_products = _define_block_products(TALL_BLOCK_ROWS)


@inner
def _round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


@inner
def _first_lanes(count: int) -> Any:
    """Return a vector that is true in its first `count` lanes."""
    return _load(_LANE_NUMBERS, 0) <= count - 1


@inner
def _count_true(condition: Any) -> Any:
    return _sum_lanes(_where(condition, _full(1, np.int32), 0))


# 2. The search.
#
# It runs over a *stack*: `layers` fields of one size, laid out as (y, x, layer). A row of offsets in all the
# layers is then one contiguous run, which fills its vectors. `stride` is the length of a row of the stack.
# A *window* is the part of a field that the patch covers at one offset.

# The planes of an array of window statistics.
_SUM_X = 0
_SUM_Y = 1
_INVERSE_NORM = 2


@inner
def _empty_pixels(height: int, stride: int) -> Integers:
    """Allocate pixels, with room for the whole blocks that are read past their end and then ignored."""
    return np.empty((height + BLOCK_ROWS) * stride + LANES, np.int32)


@inner
def _as_pixels(field: Integers) -> Integers:
    return field.reshape(field.size).view(np.int32)


@inner
def _pack(gradient_x: Any, gradient_y: Any) -> Any:
    """Return the pixel, or the vector of pixels, that holds these gradients."""
    return (gradient_x & 0xFFFF) + (gradient_y << 16)


@inner
def _unpack(pixel: int) -> tuple[int, int]:
    """Return a pixel's gradients along x and y."""
    signed_low_half = ((pixel & 0xFFFF) ^ 0x8000) - 0x8000
    return signed_low_half, pixel >> 16


@inner
def _unpack_vector(pixels: Any) -> tuple[Any, Any]:
    """Return the gradients along x and y of a vector of pixels."""
    signed_low_halves = (pixels << 16) >> 16
    return signed_low_halves, pixels >> 16


@inner
def _patch_statistics(patch: Integers, pixel_count: int) -> tuple[int, int, float]:
    """Return the sums of a patch's two channels, and its inverse norm, which is 0 if the patch is flat."""
    lane_sums_x = _full(0, np.int32)
    lane_sums_y = _full(0, np.int32)
    lane_squares = _full(0, np.int32)
    in_whole_vectors = pixel_count - pixel_count % LANES
    for position in range(0, in_whole_vectors, LANES):
        pixels = _load(patch, position)
        gradients_x, gradients_y = _unpack_vector(pixels)
        lane_sums_x = lane_sums_x + gradients_x
        lane_sums_y = lane_sums_y + gradients_y
        lane_squares = lane_squares + _dot(pixels, pixels)

    sum_x = _sum_lanes(lane_sums_x)
    sum_y = _sum_lanes(lane_sums_y)
    squares = _sum_lanes(lane_squares)
    for position in range(in_whole_vectors, pixel_count):
        gradient_x, gradient_y = _unpack(patch[position])
        sum_x += gradient_x
        sum_y += gradient_y
        squares += gradient_x * gradient_x + gradient_y * gradient_y

    squared_norm = squares * pixel_count - sum_x * sum_x - sum_y * sum_y
    inverse_norm = 1 / math.sqrt(squared_norm) if squared_norm > 0 else 0.0
    return sum_x, sum_y, inverse_norm


@inlined
def _column_sums(stack: Integers, stride: int, height: int, offset_rows: int) -> Integers:
    """Sum each column of a stack over `height` pixels, from each row of offsets downwards.

    The result is indexed by row of offsets, quantity (gradient x, gradient y, squares) and column.
    """
    pitch = stride + 2 * LANES
    sums = np.empty((offset_rows, 3, pitch), np.int32)
    for x in range(0, stride, LANES):
        sums_x = _full(0, np.int32)
        sums_y = _full(0, np.int32)
        squares = _full(0, np.int32)
        for bottom in range(offset_rows + height - 1):
            entering = _load(stack, bottom * stride + x)
            gradients_x, gradients_y = _unpack_vector(entering)
            sums_x = sums_x + gradients_x
            sums_y = sums_y + gradients_y
            squares = squares + _dot(entering, entering)

            top = bottom - height + 1
            if top >= 0:
                position = 3 * top * pitch + x
                _store(sums, position, sums_x)
                _store(sums, position + pitch, sums_y)
                _store(sums, position + 2 * pitch, squares)

                leaving = _load(stack, top * stride + x)
                gradients_x, gradients_y = _unpack_vector(leaving)
                sums_x = sums_x - gradients_x
                sums_y = sums_y - gradients_y
                squares = squares - _dot(leaving, leaving)
    return sums


@inner
def _window_statistics(
    stack: Integers, stride: int, layers: int, patch_shape: tuple[int, int], offset_rows: int
) -> Floats:
    """Return what `_patch_statistics` does for the window at every offset, as three planes.

    Each row is padded to whole vectors, and the padding's inverse norm is NaN.
    """
    height, width = patch_shape
    column_sums = _column_sums(stack, stride, height, offset_rows)
    sums_pitch = column_sums.shape[2]

    offset_columns = stride - (width - 1) * layers
    pitch = _round_up(offset_columns, LANES)
    plane_size = offset_rows * pitch
    statistics = np.empty((3, offset_rows, pitch))
    for y in range(offset_rows):
        for x in range(0, offset_columns, LANES):
            integer_sums_x = _full(0, np.int32)
            integer_sums_y = _full(0, np.int32)
            squares = _full(0, np.int32)
            for column in range(width):
                source = 3 * y * sums_pitch + x + column * layers
                integer_sums_x = integer_sums_x + _load(column_sums, source)
                integer_sums_y = integer_sums_y + _load(column_sums, source + sums_pitch)
                squares = squares + _load(column_sums, source + 2 * sums_pitch)

            sums_x = _convert(integer_sums_x, np.float64)
            sums_y = _convert(integer_sums_y, np.float64)
            scaled_squares = _convert(squares, np.float64) * (height * width)
            squared_norms = scaled_squares - sums_x * sums_x - sums_y * sums_y  # exact, as all are integers
            inverse_norms = _where(squared_norms > 0, _full(1, np.float64) / _sqrt(squared_norms), 0)
            inverse_norms = _where(_first_lanes(offset_columns - x), inverse_norms, np.nan)

            target = y * pitch + x
            _store(statistics, _SUM_X * plane_size + target, sums_x)
            _store(statistics, _SUM_Y * plane_size + target, sums_y)
            _store(statistics, _INVERSE_NORM * plane_size + target, inverse_norms)
    return statistics


@inner
def _correlations(
    stack: Integers, stride: int, layers: int, windows: Floats, patch: Integers, patch_shape: tuple[int, int]
) -> Floats:
    """Return the normalized correlation (equation 1) at every offset, row after row.

    `windows` comes from `_window_statistics`. The rows are padded as they are there, with NaN.
    """
    _, offset_rows, pitch = windows.shape
    products = np.empty((offset_rows + BLOCK_ROWS, pitch), np.int32)
    # Use whichever height of block computes fewer rows that are not needed.
    use_tall_blocks = _round_up(offset_rows, TALL_BLOCK_ROWS) < _round_up(offset_rows, BLOCK_ROWS)
    block_rows = TALL_BLOCK_ROWS if use_tall_blocks else BLOCK_ROWS
    for y in range(0, offset_rows, block_rows):
        for x in range(0, pitch, LANES):
            source = (y * stride + x, stride, layers)
            target = (y * pitch + x, pitch)
            if use_tall_blocks:
                _tall_block_products(stack, patch, products, source, patch_shape, target)
            else:
                _block_products(stack, patch, products, source, patch_shape, target)

    height, width = patch_shape
    pixel_count = height * width
    patch_sum_x, patch_sum_y, patch_inverse_norm = _patch_statistics(patch, pixel_count)
    plane_size = offset_rows * pitch
    correlations = np.empty(plane_size)
    for position in range(0, plane_size, LANES):
        sums_x = _load(windows, _SUM_X * plane_size + position)
        sums_y = _load(windows, _SUM_Y * plane_size + position)
        inverse_norms = _load(windows, _INVERSE_NORM * plane_size + position)
        scaled_products = _convert(_load(products, position), np.float64) * pixel_count
        covariances = scaled_products - sums_x * patch_sum_x - sums_y * patch_sum_y
        _store(correlations, position, covariances * inverse_norms * patch_inverse_norm)
    return correlations


@inlined
def _first_maximum(values: Floats) -> tuple[float, int]:
    """Return the highest of some whole vectors of values, and its first position. NaN is ignored."""
    lane_maxima = _full(-np.inf, np.float64)
    lane_starts = _full(0, np.int32)
    for start in range(0, len(values), LANES):
        vector = _load(values, start)
        is_higher = vector > lane_maxima
        lane_maxima = _where(is_higher, vector, lane_maxima)
        lane_starts = _where(is_higher, _full(start, np.int32), lane_starts)

    maximum = -np.inf
    first_position = 0
    for lane in range(LANES):
        value = _lane(lane_maxima, lane)
        position = _lane(lane_starts, lane) + lane
        if value > maximum or (value == maximum and position < first_position):
            maximum = value
            first_position = position
    return maximum, first_position


@inner
def _search(
    field: Integers, field_shape: tuple[int, int], patch: Integers, patch_shape: tuple[int, int]
) -> tuple[float, int, int]:
    """Return the highest correlation in one field, and the row and column of its first offset."""
    field_height, stride = field_shape
    offset_rows = field_height - patch_shape[0] + 1
    layers: Any = np.intp(1)  # a literal would have the kernels compiled once more
    windows = _window_statistics(field, stride, layers, patch_shape, offset_rows)
    correlation, position = _first_maximum(_correlations(field, stride, layers, windows, patch, patch_shape))
    pitch = windows.shape[2]
    return correlation, position // pitch, position % pitch


@compiled
def within_limit(values: Integers) -> bool:
    """Return whether no value's magnitude exceeds FIELD_LIMIT."""
    # These have the array's own type, so that many fit in a vector.
    lowest = values.dtype.type(0)
    highest = values.dtype.type(0)
    flat = values.ravel()
    for position in range(flat.size):
        lowest = min(lowest, flat[position])
        highest = max(highest, flat[position])
    return bool(lowest >= -FIELD_LIMIT and highest <= FIELD_LIMIT)


@compiled
def search(field: Integers, patch: Integers) -> tuple[float, int, int]:
    """Return a patch's highest normalized correlation with a field, and the row and column where it is.

    The arrays are not checked. `correlation.best_match` checks them first.
    """
    height, width = field.shape[:2]
    pixels = _as_pixels(field)
    padded = _empty_pixels(height, width)
    for position in range(len(pixels)):
        padded[position] = pixels[position]
    return _search(padded, (height, width), _as_pixels(patch), patch.shape[:2])


# 3. Sampling.


@inlined
def _warp_grey(level: Floats, warp: Floats, corner: tuple[int, int], shape: tuple[int, int]) -> Floats:
    """Return the grey values of a box and a rim of one pixel, as seen through a warp, row after row.

    The interpolation is bilinear, and points outside the level are NaN.
    """
    top, left = corner
    height, width = shape
    side = len(level)
    stride = width + 2
    count = (height + 2) * stride

    # For each point: the position of the pixel at its upper left, and how far beyond that pixel it lies.
    # Each row's last vector spills into the next row, which is written after it.
    positions = np.empty(count + 2 * LANES, np.int32)
    buffers = np.empty((3, count + 2 * LANES), np.float32)
    fractions_x = buffers[0]
    fractions_y = buffers[1]
    grey = buffers[2]
    _store(positions, count, _full(0, np.int32))  # the last gather reads past `count`
    for y in range(height + 2):
        first_column = warp[0, 0] * (left - 0.5) + warp[0, 1] * (top + y - 0.5) + warp[0, 2] * side - 0.5
        first_row = warp[1, 0] * (left - 0.5) + warp[1, 1] * (top + y - 0.5) + warp[1, 2] * side - 0.5
        for x in range(0, stride, LANES):
            steps = _convert(_load(_LANE_NUMBERS, 0) + x, np.float32)
            columns = steps * warp[0, 0] + first_column
            rows = steps * warp[1, 0] + first_row
            inside = (columns >= 0) & (columns <= side - 1) & (rows >= 0) & (rows <= side - 1)
            clamped_columns = _where(columns <= side - 2, columns, side - 2)
            clamped_rows = _where(rows <= side - 2, rows, side - 2)
            left_columns = _convert(_where(inside, clamped_columns, 0), np.int32)
            upper_rows = _convert(_where(inside, clamped_rows, 0), np.int32)

            target = y * stride + x
            _store(positions, target, upper_rows * side + left_columns)
            _store(fractions_x, target, _where(inside, columns - _convert(left_columns, np.float32), np.nan))
            _store(fractions_y, target, rows - _convert(upper_rows, np.float32))

    for start in range(0, count, LANES):
        upper_left, upper_right = _gather_pairs(level, 0, positions, start)
        lower_left, lower_right = _gather_pairs(level, side, positions, start)
        upper = upper_left + _load(fractions_x, start) * (upper_right - upper_left)
        lower = lower_left + _load(fractions_x, start) * (lower_right - lower_left)
        _store(grey, start, upper + _load(fractions_y, start) * (lower - upper))
    return grey  # type: ignore[no-any-return]


@inner
def _sample_pixels(level: Floats, warp: Floats, corner: tuple[int, int], shape: tuple[int, int]) -> Integers:
    """Return what `sample_field` does, as padded pixels."""
    height, width = shape
    grey = _warp_grey(level, warp, corner, shape)
    stride = width + 2
    field = _empty_pixels(height, width)
    for y in range(height):
        for x in range(0, width, LANES):
            centre = (y + 1) * stride + x + 1
            # These span two pixels, so they are twice the gradients.
            differences_x = _load(grey, centre + 1) - _load(grey, centre - 1)
            differences_y = _load(grey, centre + stride) - _load(grey, centre - stride)
            magnitudes = _sqrt(differences_x * differences_x + differences_y * differences_y)
            gains = _full(FIELD_LIMIT, np.float32) / (magnitudes + 2 * HALF_CONTRAST)
            gradients_x = _convert(_rint(differences_x * gains), np.int32)
            gradients_y = _convert(_rint(differences_y * gains), np.int32)
            inside = gains > 0  # false for NaN
            _store(field, y * width + x, _where(inside, _pack(gradients_x, gradients_y), 0))
    return field


@compiled
def sample_field(level: Floats, warp: Floats, top: int, left: int, height: int, width: int) -> Integers:
    """Return the field of a box of a pyramid level, as seen through a warp. It is zero outside the crop.

    Contrast is compressed, so that faint markings count beside the outline and exposure matters little.
    """
    pixels = _sample_pixels(level, warp, (top, left), (height, width))
    return pixels[: height * width].view(np.int16).reshape(height, width, 2)


@inner
def _search_near(
    level: Floats,
    warp: Floats,
    patch: Integers,
    corner: tuple[int, int],
    patch_shape: tuple[int, int],
    radius: Any,
) -> tuple[float, int, int]:
    top, left = corner
    height, width = patch_shape
    field_corner = (top - radius, left - radius)
    field_shape = (height + 2 * radius, width + 2 * radius)
    field = _sample_pixels(level, warp, field_corner, field_shape)
    correlation, row, column = _search(field, field_shape, patch, patch_shape)
    return correlation, row - radius, column - radius


@compiled
def search_near(level: Floats, warp: Floats, patch: Integers, top: int, left: int) -> tuple[float, int, int]:
    """Search for a patch within SEARCH_RADIUS of where a warp puts it.

    Returns the highest correlation, and its shift along y and along x.
    """
    return _search_near(level, warp, _as_pixels(patch), (top, left), patch.shape[:2], np.intp(SEARCH_RADIUS))


# 4. The alignment.
#
# The later crop is sampled through several warps, one for each layer of a stack. A coarse search covers all
# the layers at half resolution, and a fine search then visits its best offsets at full resolution.


@inner
def _halve(field: Integers, side: int, stack: Integers, layer: int, layers: int) -> None:
    """Write the sums of a square field's 2x2 blocks to one layer of a stack."""
    half_side = side // 2
    for y in range(half_side):
        for x in range(half_side):
            source = 2 * (y * side + x)
            # Unsigned indices spare Numba's tests for negative ones.
            upper_left_x, upper_left_y = _unpack(field[np.uintp(source)])
            upper_right_x, upper_right_y = _unpack(field[np.uintp(source + 1)])
            lower_left_x, lower_left_y = _unpack(field[np.uintp(source + side)])
            lower_right_x, lower_right_y = _unpack(field[np.uintp(source + side + 1)])
            sum_x = upper_left_x + upper_right_x + lower_left_x + lower_right_x
            sum_y = upper_left_y + upper_right_y + lower_left_y + lower_right_y
            target = (y * half_side + x) * layers + layer
            stack[np.uintp(target)] = _pack(sum_x, sum_y)


@compiled
def sample_warp_stack(
    level: Floats, warps: Floats, margin: int, reach: int
) -> tuple[Integers, Floats, Integers, Floats]:
    """Prepare a level for seeking centre patches, up to `reach` pixels from its centre, under each warp.

    A centre patch leaves out `margin` pixels on every side. Returns each warp's field and its window
    statistics, and then the stack of the halved fields and its window statistics.
    """
    layers = len(warps)
    patch_side = len(level) - 2 * margin
    start = margin - reach
    side = patch_side + 2 * reach
    offsets = 2 * reach + 1
    one_layer: Any = np.intp(1)  # a literal would have the kernels compiled once more

    fine_fields = np.empty((layers, side * side + LANES), np.int32)
    fine_windows = np.empty((layers, 3, offsets, _round_up(offsets, LANES)))
    coarse_stride = side // 2 * layers
    coarse_stack = _empty_pixels(side // 2, coarse_stride)
    for layer in range(layers):
        field = _sample_pixels(level, warps[layer], (start, start), (side, side))
        for position in range(0, side * side, LANES):
            _store(fine_fields, layer * fine_fields.shape[1] + position, _load(field, position))
        windows = _window_statistics(field, side, one_layer, (patch_side, patch_side), offsets)
        for position in range(0, windows.size, LANES):
            _store(fine_windows, layer * windows.size + position, _load(windows, position))
        _halve(field, side, coarse_stack, layer, layers)

    coarse_shape = (patch_side // 2, patch_side // 2)
    coarse_windows = _window_statistics(coarse_stack, coarse_stride, layers, coarse_shape, reach + 1)
    return fine_fields, fine_windows, coarse_stack, coarse_windows


_BISECTIONS = 7


@inner
def _shortlist_floor(correlations: Floats) -> float:
    """Return a value that SHORTLIST_SIZE correlations exceed, and few more, so that few need sorting."""
    low = -1.01  # below every correlation
    high = 1.0
    for _ in range(_BISECTIONS):
        midpoint = (low + high) / 2
        counts = _full(0, np.int32)
        for start in range(0, len(correlations), LANES):
            counts = counts + _where(_load(correlations, start) > midpoint, _full(1, np.int32), 0)
        if _sum_lanes(counts) >= SHORTLIST_SIZE:
            low = midpoint
        else:
            high = midpoint
    return low


@inner
def _shortlist(correlations: Floats) -> Integers:
    """Return the positions of the SHORTLIST_SIZE highest correlations, best first, by insertion sort."""
    values = np.empty(SHORTLIST_SIZE)
    positions = np.empty(SHORTLIST_SIZE, np.intp)
    floor = _shortlist_floor(correlations)
    for rank in range(SHORTLIST_SIZE):
        values[rank] = floor
        positions[rank] = 0

    for start in range(0, len(correlations), LANES):
        if _count_true(_load(correlations, start) > values[-1]) == 0:
            continue
        for position in range(start, start + LANES):
            if correlations[position] > values[-1]:
                rank = SHORTLIST_SIZE - 1
                while rank != 0 and correlations[position] > values[rank - 1]:
                    values[rank] = values[rank - 1]
                    positions[rank] = positions[rank - 1]
                    rank -= 1
                values[rank] = correlations[position]
                positions[rank] = position
    return positions


@inlined
def _add_three_dots(sums: Any, pixels: Any, patch_pixels: Any) -> tuple[Any, Any, Any]:
    """Add the dot products of a patch's pixels with three vectors of pixels to three vectors of sums."""
    return (
        sums[0] + _dot(pixels[0], patch_pixels),
        sums[1] + _dot(pixels[1], patch_pixels),
        sums[2] + _dot(pixels[2], patch_pixels),
    )


@inlined
def _nine_products(
    fields: Integers, start: int, side: int, centre_patch: Integers, patch_side: int, products: Integers
) -> None:
    """Write a centre patch's dot products with 3x3 windows, of which the first is at a flat position.

    Each row of the field is loaded once, and serves all three rows of windows. Both arrays are read past
    their ends, so they must be padded.
    """
    zero = _full(0, np.int32)
    upper_sums = (zero, zero, zero)
    middle_sums = (zero, zero, zero)
    lower_sums = (zero, zero, zero)
    for x in range(0, patch_side, LANES):
        in_patch_mask = _where(_first_lanes(patch_side - x), _full(-1, np.int32), 0)
        previous_row = zero
        row_before_that = zero
        for y in range(patch_side + 2):
            patch_row = _load(centre_patch, y * patch_side + x) & in_patch_mask if y < patch_side else zero
            position = start + y * side + x
            pixels = (_load(fields, position), _load(fields, position + 1), _load(fields, position + 2))
            upper_sums = _add_three_dots(upper_sums, pixels, patch_row)
            middle_sums = _add_three_dots(middle_sums, pixels, previous_row)
            lower_sums = _add_three_dots(lower_sums, pixels, row_before_that)
            row_before_that = previous_row
            previous_row = patch_row
    for column in range(3):
        products[0, column] = _sum_lanes(upper_sums[column])
        products[1, column] = _sum_lanes(middle_sums[column])
        products[2, column] = _sum_lanes(lower_sums[column])


@inlined
def _coarse_search(
    centre_patch: Integers, patch_side: int, stack: Integers, layers: int, windows: Floats
) -> Integers:
    """Return the shortlist of a centre patch's best offsets in the coarse stack, as flat positions."""
    half_side = patch_side // 2
    halved = np.empty(half_side * half_side, np.int32)
    _halve(centre_patch, patch_side, halved, np.intp(0), np.intp(1))  # type: ignore[arg-type]
    reach = windows.shape[1] - 1
    stride = (half_side + reach) * layers
    return _shortlist(_correlations(stack, stride, layers, windows, halved, (half_side, half_side)))


@inner
def _search_warp_stack(
    centre_patch: Integers,
    patch_side: int,
    fine_fields: Integers,
    fine_windows: Floats,
    coarse_stack: Integers,
    coarse_windows: Floats,
) -> tuple[float, int, int, int]:
    """Return a centre patch's highest correlation, its layer, and its shift along y and along x."""
    layers, layer_size = fine_fields.shape
    reach = coarse_windows.shape[1] - 1
    coarse_pitch = coarse_windows.shape[2]
    side = patch_side + 2 * reach
    last_offset = 2 * reach

    pixel_count = patch_side * patch_side
    padded_patch = _empty_pixels(patch_side, patch_side)
    for position in range(pixel_count):
        padded_patch[position] = centre_patch[position]
    patch_sum_x, patch_sum_y, patch_inverse_norm = _patch_statistics(centre_patch, pixel_count)

    products = np.empty((3, 3), np.int32)
    best = (-np.inf, 0, 0, 0)
    best_correlation = -np.inf
    for position in _coarse_search(centre_patch, patch_side, coarse_stack, layers, coarse_windows):
        coarse_y = position // coarse_pitch
        coarse_x, layer = divmod(position % coarse_pitch, layers)
        # Visit the 3x3 fine offsets around the coarse one.
        top = max(2 * coarse_y - 1, 0)
        bottom = min(2 * coarse_y + 1, last_offset)
        left = min(max(2 * coarse_x - 1, 0), last_offset - 2)
        first_row = min(top, last_offset - 2)
        start = layer * layer_size + first_row * side + left
        _nine_products(fine_fields, start, side, padded_patch, patch_side, products)
        for y in range(top, bottom + 1):
            for x in range(left, left + 3):
                sum_x = fine_windows[layer, _SUM_X, y, x]
                sum_y = fine_windows[layer, _SUM_Y, y, x]
                inverse_norm = fine_windows[layer, _INVERSE_NORM, y, x]
                product = products[y - first_row, x - left]
                covariance = product * pixel_count - (sum_x * patch_sum_x + sum_y * patch_sum_y)
                correlation = covariance * inverse_norm * patch_inverse_norm
                if correlation > best_correlation:
                    best_correlation = correlation
                    best = (correlation, layer, y - reach, x - reach)
    return best


@inner
def _shift_warp(warp: Floats, shift_y: float, shift_x: float) -> None:
    """Change a warp so that it first shifts each point, by fractions of the crop."""
    for axis in range(2):
        warp[axis, 2] += warp[axis, 0] * shift_x + warp[axis, 1] * shift_y


@inner
def _copy_warp(source: Floats, target: Floats) -> None:
    for axis in range(2):
        for term in range(3):
            target[axis, term] = source[axis, term]


@inner
def _shear_to_fit(
    level: Floats, warp: Floats, centre_patch: Integers, patch_side: int, correlation: float
) -> float:
    """Shear a warp along each axis while the centre patch correlates better, and return that correlation."""
    side = len(level)
    margin = (side - patch_side) // 2
    trial = np.empty((2, 3))
    for axis in range(2):
        for shear in (SHEAR_STEP, -SHEAR_STEP):
            correlation_before = correlation
            for _ in range(MAX_SHEAR_STEPS):
                _copy_warp(warp, trial)
                trial[axis, 1 - axis] += shear
                trial[axis, 2] -= shear / 2  # so that the centre stays where it is
                trial_correlation, shift_y, shift_x = _search_near(
                    level,
                    trial,
                    centre_patch,
                    (margin, margin),
                    (patch_side, patch_side),
                    np.intp(SHEAR_RADIUS),
                )
                if trial_correlation <= correlation:
                    break
                _shift_warp(trial, shift_y / side, shift_x / side)
                _copy_warp(trial, warp)
                correlation = trial_correlation
            if correlation > correlation_before:
                break  # this direction helped, so the opposite one need not be tried
    return correlation


@compiled
def align_centre_patches(
    centre_patches: Integers,
    level: Floats,
    stack_warps: Floats,
    fine_fields: Integers,
    fine_windows: Floats,
    coarse_stack: Integers,
    coarse_windows: Floats,
) -> tuple[Floats, Floats]:
    """Return each centre patch's highest correlation with a level, and the warp that gave it.

    The last four arguments come from `sample_warp_stack`. The best of its warps is shifted, then sheared.
    """
    count, patch_side = centre_patches.shape[:2]
    correlations = np.empty(count)
    warps = np.empty((count, 2, 3))
    for index in range(count):
        centre_patch = _as_pixels(centre_patches[index])
        correlation, layer, shift_y, shift_x = _search_warp_stack(
            centre_patch, patch_side, fine_fields, fine_windows, coarse_stack, coarse_windows
        )
        warp = warps[index]
        _copy_warp(stack_warps[layer], warp)
        _shift_warp(warp, shift_y / len(level), shift_x / len(level))
        correlations[index] = _shear_to_fit(level, warp, centre_patch, patch_side, correlation)
    return correlations, warps


# 5. The cascade.


@inlined
def _log_ratio(curve: Floats, correlation: float) -> float:
    """Return a patch's log likelihood ratio (section 3.2.3), by its row of `gamma.ratio_curves`."""
    if correlation == 0:
        return 0.0  # a flat patch or window is no evidence
    constant = curve[0]
    log_weight = curve[1]
    linear_weight = curve[2]
    min_distance = curve[3]
    max_distance = curve[4]
    distance = min(max(1 - correlation, min_distance), max_distance)
    log_ratio: float = constant + log_weight * math.log(distance) + linear_weight * distance
    return min(max(log_ratio, MIN_LOG_RATIO), MAX_LOG_RATIO)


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
    """Search for each candidate's patches in turn, until its score leaves that depth's thresholds.

    `scores` holds the whole-crop features' part of the score, by candidate and depth. The patches' part is
    added to it in place. Returns the depth that each candidate reached, and its steps, whose columns are
    the STEP_ constants. Steps past that depth are not initialized.
    """
    count, max_depth = boxes.shape[:2]
    depths = np.empty(count, np.intp)
    steps = np.empty((count, max_depth, STEP_COLUMNS))
    for candidate in range(count):
        depth = 0
        log_ratio_sum = 0.0
        while depth < max_depth:
            box = boxes[candidate, depth]
            level = pyramid[box[0]]
            corner = (box[1], box[2])
            patch_shape = (box[3], box[4])
            correlation, shift_y, shift_x = _search_near(
                level,
                warps[candidate],
                patches[candidate, depth],
                corner,
                patch_shape,
                np.intp(SEARCH_RADIUS),
            )
            log_ratio = _log_ratio(curves[candidate, depth], correlation)
            steps[candidate, depth, STEP_SHIFT_Y] = shift_y
            steps[candidate, depth, STEP_SHIFT_X] = shift_x
            steps[candidate, depth, STEP_DISTANCE] = 1 - correlation
            steps[candidate, depth, STEP_LOG_RATIO] = log_ratio

            depth += 1
            log_ratio_sum += log_ratio
            scores[candidate, depth] += patch_weights[depth] * log_ratio_sum
            reject_below = thresholds[depth, 0]
            accept_above = thresholds[depth, 1]
            if not reject_below <= scores[candidate, depth] <= accept_above:
                break
        depths[candidate] = depth
    return depths, steps
