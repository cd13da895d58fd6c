"""Numba typing and LLVM lowering for `primitives`, SIMD arithmetic and unsigned array indexing."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ngram2vec.jit import primitives
from ngram2vec.jit.primitives import SIMD_WIDTH

BYTE, INT32, WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class SimdType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"SimdType({dtype})")


@register_model(SimdType)
class SimdModel(models.PrimitiveModel):
    def __init__(self, manager: Any, simd_type: SimdType) -> None:
        super().__init__(
            manager, simd_type, ir.VectorType(manager.lookup(simd_type.dtype).get_value_type(), SIMD_WIDTH)
        )


class UnsignedIndexArray(types.Array):
    """An array type without negative-index wraparound. The wraparound check doubles the cost of a tight loop."""

    def __init__(self, dtype: types.Type, ndim: int) -> None:
        super().__init__(dtype, ndim, "C", name=f"UnsignedIndexArray({dtype}, {ndim})")


register_model(UnsignedIndexArray)(models.ArrayModel)


class PrimitiveCall:
    """A call site of a primitive: its arguments, with integers widened to 64 bits, and the IR builder."""

    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> None:
        self.context, self.builder, self.types = context, builder, signature.args
        self.values = [
            context.cast(builder, value, value_type, types.int64) if isinstance(value_type, types.Integer) else value
            for value, value_type in zip(values, self.types, strict=True)
        ]

    def get_pointer(self, argument: int, pointee_type: ir.Type, count: int) -> ir.Value:
        """Return a pointer to `count` elements of array `values[argument]` at index `values[argument + 1]`."""
        array = self.context.make_array(self.types[argument])(self.context, self.builder, self.values[argument])
        index = self.values[argument + 1]
        if count and self.context.enable_boundscheck:
            for bound in (index, self.builder.add(index, WORD(count - 1))):
                cgutils.do_boundscheck(self.context, self.builder, bound, array.nitems)
        return self.builder.bitcast(self.builder.gep(array.data, [index]), pointee_type.as_pointer())

    def emit_load(self, argument: int, value_type: ir.Type, count: int) -> ir.Value:
        return self.builder.load(self.get_pointer(argument, value_type, count), align=1)

    def emit_splat(self, value: ir.Value, count: int) -> ir.Value:
        vector = self.builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, INT32(0))
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(INT32, count)(None))

    def call_intrinsic(self, name: str, return_type: ir.Type, *values: ir.Value, **flags: Any) -> ir.Value:
        function_type = ir.FunctionType(return_type, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, function_type, f"llvm.{name}")
        return self.builder.call(function, values, **flags)


def register_lowering(
    primitive: Callable[..., Any], return_type: Any
) -> Callable[[Callable[[PrimitiveCall], Any]], None]:
    """Return a decorator that registers an IR emitter for `primitive`.

    `return_type` is a Numba type, or a function that derives one from the type of the last array or SIMD argument.
    """

    def infer_return_type(*arguments: types.Type | None) -> types.Type:
        if isinstance(return_type, types.Type):
            return return_type
        containers = [value_type for value_type in arguments if isinstance(value_type, (types.Array, SimdType))]
        return return_type(containers[-1]) if containers else types.float64

    def register_emitter(emit: Callable[[PrimitiveCall], Any]) -> None:
        type_callable(primitive)(lambda _: lambda a, b=None, c=None, d=None: infer_return_type(a, b, c, d))

        @lower_builtin(primitive, types.VarArg(types.Any))
        def lower_call(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
            value = emit(PrimitiveCall(context, builder, signature, values))
            return context.get_dummy_value() if return_type is types.none else value

    return register_emitter


def _get_simd_type(value_type: Any) -> SimdType:
    return SimdType(value_type.dtype)


def _get_intrinsic_suffix(value_type: ir.Type) -> str:
    return (
        f"v{value_type.count}{value_type.element.intrinsic_name}"
        if isinstance(value_type, ir.VectorType)
        else value_type.intrinsic_name
    )


@register_lowering(primitives.load_int64, types.int64)
def _emit_load_int64(call: PrimitiveCall) -> ir.Value:
    return call.emit_load(0, WORD, 8)


@register_lowering(primitives.copy_16_bytes, types.none)
def _emit_copy_16_bytes(call: PrimitiveCall) -> None:
    vector_type = ir.VectorType(BYTE, 16)
    call.builder.store(call.emit_load(2, vector_type, 16), call.get_pointer(0, vector_type, 16), align=1)


@register_lowering(primitives.match_range, types.int64)
def _emit_match_range(call: PrimitiveCall) -> ir.Value:
    builder = call.builder
    low, high = (call.emit_splat(builder.trunc(bound, BYTE), 64) for bound in call.values[2:])
    offsets = builder.sub(call.emit_load(0, ir.VectorType(BYTE, 64), 64), low)
    return builder.bitcast(builder.icmp_unsigned("<=", offsets, builder.sub(high, low)), WORD)


@register_lowering(primitives.find_lowest_bit, types.int64)
def _emit_find_lowest_bit(call: PrimitiveCall) -> ir.Value:
    return call.builder.cttz(call.values[0], ir.IntType(1)(0))


@register_lowering(primitives.get_bit_length, types.int64)
def _emit_get_bit_length(call: PrimitiveCall) -> ir.Value:
    return call.builder.sub(WORD(64), call.builder.ctlz(call.values[0], ir.IntType(1)(0)))


@register_lowering(primitives.count_bits, types.int64)
def _emit_count_bits(call: PrimitiveCall) -> ir.Value:
    return call.builder.ctpop(call.values[0])


@register_lowering(primitives.shift_right, types.int64)
def _emit_shift_right(call: PrimitiveCall) -> ir.Value:
    return call.builder.lshr(*call.values)


@register_lowering(primitives.mix_bits, types.int64)
def _emit_mix_bits(call: PrimitiveCall) -> ir.Value:
    builder, int128 = call.builder, ir.IntType(128)
    product = builder.mul(*(builder.zext(value, int128) for value in call.values))
    return builder.trunc(builder.xor(product, builder.lshr(product, int128(64))), WORD)


@register_lowering(primitives.prefetch, types.none)
def _emit_prefetch(call: PrimitiveCall) -> None:
    call.call_intrinsic("prefetch.p0", ir.VoidType(), call.get_pointer(0, BYTE, 0), INT32(0), INT32(3), INT32(1))


@register_lowering(primitives.multiply_add, _get_simd_type)
def _emit_multiply_add(call: PrimitiveCall) -> ir.Value:
    value_type = call.values[0].type
    name = "fmuladd" if isinstance(value_type, ir.VectorType) else "fma"
    return call.call_intrinsic(f"{name}.{_get_intrinsic_suffix(value_type)}", value_type, *call.values)


@register_lowering(primitives.load_simd, _get_simd_type)
def _emit_load_simd(call: PrimitiveCall) -> ir.Value:
    return call.emit_load(0, call.context.get_value_type(_get_simd_type(call.types[0])), SIMD_WIDTH)


@register_lowering(primitives.load_int8_simd, SimdType(types.float32))
def _emit_load_int8_simd(call: PrimitiveCall) -> ir.Value:
    return call.builder.sitofp(
        call.emit_load(0, ir.VectorType(BYTE, SIMD_WIDTH), SIMD_WIDTH), ir.VectorType(ir.FloatType(), SIMD_WIDTH)
    )


@register_lowering(primitives.add_byte_products, SimdType(types.int32))
def _emit_add_byte_products(call: PrimitiveCall) -> ir.Value:
    """Emit the pattern that LLVM selects as one multiply-add instruction (pmaddwd on x86) where the CPU has one."""
    builder, wide_type = call.builder, ir.VectorType(INT32, 2 * SIMD_WIDTH)
    int8_values = builder.sext(call.emit_load(1, ir.VectorType(BYTE, 2 * SIMD_WIDTH), 2 * SIMD_WIDTH), wide_type)
    int16_values = builder.sext(
        builder.bitcast(call.values[3], ir.VectorType(ir.IntType(16), 2 * SIMD_WIDTH)), wide_type
    )
    products = builder.mul(int8_values, int16_values)
    even, odd = (
        builder.shuffle_vector(
            products, products, ir.VectorType(INT32, SIMD_WIDTH)(list(range(first, 2 * SIMD_WIDTH, 2)))
        )
        for first in (0, 1)
    )
    return builder.add(call.values[0], builder.add(even, odd))


@register_lowering(primitives.store_simd, types.none)
def _emit_store_simd(call: PrimitiveCall) -> None:
    call.builder.store(call.values[2], call.get_pointer(0, call.values[2].type, SIMD_WIDTH), align=1)


@register_lowering(primitives.splat_simd, _get_simd_type)
def _emit_splat_simd(call: PrimitiveCall) -> ir.Value:
    return call.emit_splat(
        call.context.cast(call.builder, call.values[0], call.types[0], call.types[1].dtype), SIMD_WIDTH
    )


@register_lowering(primitives.sum_simd, lambda simd_type: simd_type.dtype)
def _emit_sum_simd(call: PrimitiveCall) -> ir.Value:
    value_type = call.values[0].type
    if value_type.element == INT32:
        return call.call_intrinsic(f"vector.reduce.add.{_get_intrinsic_suffix(value_type)}", INT32, call.values[0])
    name = f"vector.reduce.fadd.{_get_intrinsic_suffix(value_type)}"
    return call.call_intrinsic(name, value_type.element, value_type.element(0), call.values[0], fastmath=("reassoc",))


@register_lowering(primitives.sqrt_simd, _get_simd_type)
def _emit_sqrt_simd(call: PrimitiveCall) -> ir.Value:
    value_type = call.values[0].type
    return call.call_intrinsic(f"sqrt.{_get_intrinsic_suffix(value_type)}", value_type, *call.values)


@register_lowering(primitives.compare_greater, types.int64)
def _emit_compare_greater(call: PrimitiveCall) -> ir.Value:
    builder = call.builder
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">", *call.values), ir.IntType(SIMD_WIDTH)), WORD)


@register_lowering(primitives.extract_element, lambda simd_type: simd_type.dtype)
def _emit_extract_element(call: PrimitiveCall) -> ir.Value:
    return call.builder.extract_element(*call.values)


def _define_indexing(function: Callable[..., Any], index_type: Any, *value_types: Any) -> None:
    """Lower `function` to Numba's own array indexing, with the indices cast to unsigned."""

    @lower_builtin(function, UnsignedIndexArray, index_type, *value_types)
    def lower_call(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        array, index, *other_types = signature.args
        unsigned = types.UniTuple(types.uint64, len(index)) if isinstance(index, types.BaseTuple) else types.uint64
        base_signature = signature.return_type(types.Array(array.dtype, array.ndim, "C"), unsigned, *other_types)
        arguments = [values[0], context.cast(builder, values[1], index, unsigned), *values[2:]]
        return context.get_function(function, base_signature)(builder, arguments)


for _index_type in (types.Integer, types.BaseTuple):
    _define_indexing(operator.getitem, _index_type)
    _define_indexing(operator.setitem, _index_type, types.Any)


def _define_operator(function: Callable[[Any, Any], Any], instruction: str) -> None:
    type_callable(function)(
        lambda _: lambda left, right: left if isinstance(left, SimdType) and left == right else None
    )
    lower_builtin(function, SimdType, SimdType)(lambda _, builder, __, values: getattr(builder, instruction)(*values))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
