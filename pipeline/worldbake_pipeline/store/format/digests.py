"""The hashes of many chunks in one call. They equal `digest`'s, whose library holds the GIL for inputs this small.

This is XXH3's 64-bit hash with its default secret, for inputs of whole blocks of 1,024 bytes.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core.cgutils import alloca_once_value, for_range, ir
from numba.extending import intrinsic

from worldbake_pipeline.base.jit import Array, kernel

SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671fcb79e64eccc0e578825ad07dccff7221"
    "b8084674f743248ee03590e6813a264c3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364eac5ac8334d3ebc3c581a0fffa1363eb"
    "170ddd51b7f0da49d316552629d4689e2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e"
)
PRIME_32, PRIME_64, AVALANCHE = 0x9E3779B1, 0x9E3779B185EBCA87, 0x165667919E3779F9
FIRST_SUMS = (
    *(0xC2B2AE3D, PRIME_64, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9),
    *(0x85EBCA77C2B2AE63, 0x85EBCA77, 0x27D4EB2F165667C5, PRIME_32),
)
STRIPES, BLOCK = 16, 1024  # a block's stripes of 8 words, and its bytes
SCRAMBLE_KEY, LAST_STRIPE_KEY, MERGE_KEY = 128, 121, 11  # places in the secret
WORD, WIDE, STRIPE = ir.IntType(64), ir.IntType(128), ir.VectorType(ir.IntType(64), 8)


def _key(place: int) -> Any:
    return STRIPE(np.frombuffer(SECRET, "<u8", 8, place).tolist())


@intrinsic  # type: ignore[untyped-decorator]
def xxh3(_: Any, data: Any) -> Any:
    """Written in vectors, which numba would not find."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, values[0])
        stripes = builder.bitcast(array.data, STRIPE.as_pointer())
        neighbours = ir.VectorType(ir.IntType(32), 8)([lane ^ 1 for lane in range(8)])

        def add_block(sums: Any, block: Any, last_key: int) -> Any:
            first = builder.gep(stripes, [builder.mul(block, WORD(STRIPES))])
            for number, key in enumerate([*range(0, 8 * (STRIPES - 1), 8), last_key]):
                keyed = builder.xor(words := builder.load(builder.gep(first, [WORD(number)]), align=1), _key(key))
                product = builder.mul(builder.and_(keyed, STRIPE(0xFFFFFFFF)), builder.lshr(keyed, STRIPE(32)))
                sums = builder.add(builder.add(sums, builder.shuffle_vector(words, words, neighbours)), product)
            return sums

        def folded(value: Any, bits: int) -> Any:
            return builder.xor(value, builder.lshr(value, value.type(bits)))

        kept = alloca_once_value(builder, STRIPE(list(FIRST_SUMS)))
        last = builder.sub(builder.udiv(array.nitems, WORD(BLOCK)), WORD(1))
        with for_range(builder, last) as loop:
            sums = folded(add_block(builder.load(kept), loop.index, 8 * (STRIPES - 1)), 47)
            builder.store(builder.mul(builder.xor(sums, _key(SCRAMBLE_KEY)), STRIPE(PRIME_32)), kept)
        sums = builder.xor(add_block(builder.load(kept), last, LAST_STRIPE_KEY), _key(MERGE_KEY))
        lanes = [builder.zext(builder.extract_element(sums, WORD(lane)), WIDE) for lane in range(8)]
        total = builder.mul(array.nitems, WORD(PRIME_64))
        for even, odd in zip(lanes[::2], lanes[1::2], strict=True):
            total = builder.add(total, builder.trunc(folded(builder.mul(even, odd), 64), WORD))
        return folded(builder.mul(folded(total, 37), WORD(AVALANCHE)), 32)

    return types.uint64(data), generate


@kernel
def _digest_rows(rows: Array, out: Array) -> None:
    for number in range(len(rows)):
        out[number] = xxh3(rows[number])


def digest_rows(rows: Array) -> Array:
    """Uint64 [n]: the `digest` of each row of uint8 [n, bytes], where `bytes` is a multiple of `BLOCK`."""
    assert rows.dtype == np.uint8 and rows.shape[1] and not rows.shape[1] % BLOCK
    _digest_rows(np.ascontiguousarray(rows), out := np.empty(len(rows), np.uint64))
    return out
