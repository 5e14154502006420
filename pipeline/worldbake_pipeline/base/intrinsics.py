"""Operations on arrays, mostly of bytes, that numba lacks. Only kernels can call them, and they check no bounds."""

from typing import Any

from numba import types
from numba.core.cgutils import get_or_insert_function, ir
from numba.extending import intrinsic

STEP = 32  # bytes that `copy_or_fill` writes
WORD, VECTOR, PIECE = ir.IntType(64), ir.VectorType(ir.IntType(8), 64), ir.VectorType(ir.IntType(8), STEP)


def _pointer(context: Any, builder: Any, signature: Any, array: Any, place: Any, kind: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, array).data
    return builder.bitcast(builder.gep(start, [place]), kind.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def word_at(_: Any, data: Any, place: Any) -> Any:
    """The uint64 that starts at any byte."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values[0], values[1], WORD), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def put_word(_: Any, data: Any, place: Any, word: Any) -> Any:
    """Write a uint64 from any byte on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, signature, values[0], values[1], WORD), align=1)
        return context.get_dummy_value()

    return types.none(data, types.int64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def unequal_bits(_: Any, data: Any, here: Any, there: Any) -> Any:
    """A uint64 with a bit for each of the 64 bytes from `here`, which is set if the one from `there` differs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = [_pointer(context, builder, signature, values[0], place, VECTOR) for place in values[1:]]
        return builder.bitcast(builder.icmp_unsigned("!=", *(builder.load(at, align=1) for at in pointers)), WORD)

    return types.uint64(data, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, data: Any, place: Any) -> Any:
    """Start to load an item of a contiguous array of any type into the cache. `place` is its flat index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at, flag = _pointer(context, builder, signature, values[0], values[1], PIECE.element), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [at.type, flag, flag, flag])
        builder.call(get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [at, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.none(data, types.int64), generate


def _repeated(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(PIECE(None), byte, WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), STEP)(None))


@intrinsic  # type: ignore[untyped-decorator]
def copy_or_fill(_: Any, data: Any, place: Any, source: Any, copies: Any, byte: Any) -> Any:
    """Write `STEP` bytes from `place` on: those from `source` if it `copies`, or else `byte`. It reads in any case."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target, origin = (_pointer(context, builder, signature, values[0], at, PIECE) for at in values[1:3])
        filling = _repeated(builder, builder.trunc(values[4], PIECE.element))
        masks = _repeated(builder, builder.sext(values[3], PIECE.element))  # a select would become a branch
        old = builder.load(origin, align=1)
        builder.store(builder.xor(filling, builder.and_(masks, builder.xor(old, filling))), target, align=1)
        return context.get_dummy_value()

    return types.none(data, types.int64, types.int64, types.boolean, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def fill_where(_: Any, data: Any, place: Any, bits: Any, byte: Any) -> Any:
    """Of the `STEP` bytes from `place` on, set to `byte` those that have their bit in `bits`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = _pointer(context, builder, signature, values[0], values[1], PIECE)
        chosen = builder.bitcast(builder.trunc(values[2], ir.IntType(STEP)), ir.VectorType(ir.IntType(1), STEP))
        filling = _repeated(builder, builder.trunc(values[3], PIECE.element))
        builder.store(builder.select(chosen, filling, builder.load(target, align=1)), target, align=1)
        return context.get_dummy_value()

    return types.none(data, types.int64, types.int64, types.int64), generate
