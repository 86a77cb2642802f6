"""Conversions between the three forms of a solution: a string, an array of bits, and packed 64-bit words."""

import reprlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lonlab.errors import LonlabError

INTEGER_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQ"))


def parse_bits(solutions: ArrayLike, n_bits: int | None = None, alleles: Sequence[str] | None = None) -> np.ndarray:
    """Validate one solution or a batch, given as numbers or as strings of bits or `alleles`. Return it as int8."""
    try:
        array = np.asarray(solutions)
        if array.dtype.kind in "UO" and all(isinstance(text, str) for text in array.flat):
            texts = [_decode_alleles(text, alleles) for text in array.flat] if alleles else array.flat
            digits = np.array([np.frombuffer(text.encode(), np.uint8) for text in texts])
            array = digits.reshape(*array.shape, -1) - ord("0")
    except ValueError:
        raise LonlabError("the solutions of a batch must all have the same number of bits") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufO":
        raise LonlabError(f"expected one solution or a batch with one solution per row, not {reprlib.repr(solutions)}")
    if n_bits is not None and array.shape[-1] != n_bits:
        raise LonlabError(f"a solution must have {n_bits} bits, not {array.shape[-1]}")
    try:
        is_integer = array.dtype in INTEGER_DTYPES
        is_binary = (
            array.view(f"u{array.itemsize}").max(initial=0) <= 1 if is_integer else ((array == 0) | (array == 1)).all()
        )
    except (TypeError, ValueError):  # pandas' NA, or an array within the array
        is_binary = False
    if not is_binary:
        letters = f", or one letter of each of {', '.join(alleles)}" if alleles else ""
        raise LonlabError(f"a solution may contain only 0 and 1{letters}, but got {reprlib.repr(solutions)}")
    return np.ascontiguousarray(array, np.int8)


def _decode_alleles(text: str, alleles: Sequence[str]) -> str:
    """Return the bit string that `text` encodes in `alleles`, or `text` itself if it has other letters."""
    if len(text) != len(alleles) or not all(map(str.__contains__, alleles, text)):
        return text
    return "".join(str(letters.index(letter)) for letters, letter in zip(alleles, text, strict=True))


def is_bit_array(value: object, n_bits: int) -> bool:
    """Return whether `value` is an integer array of `n_bits` bits. This is the fast path before `parse_bits`."""
    if type(value) is not np.ndarray or value.shape != (n_bits,) or value.dtype not in INTEGER_DTYPES:
        return False
    raw = value.tobytes()
    return raw[:: value.itemsize].count(1) + raw.count(0) == len(raw)


def flip_bits(bits: np.ndarray, variables: np.ndarray | list[int]) -> np.ndarray:
    """Return a copy of `bits` with `variables` flipped."""
    flipped = bits.copy()
    flipped[variables] ^= 1
    return flipped


def format_bits(bits: np.ndarray) -> str:
    """Return one array of bits as a string of 0s and 1s."""
    return (bits.astype(np.uint8) + ord("0")).tobytes().decode()


def count_words(n_bits: int) -> int:
    """Return the number of 64-bit words that hold `n_bits` bits."""
    return (n_bits + 63) // 64


def pack_bits(bits: np.ndarray) -> np.ndarray:
    """Return `bits` as 64-bit words. Variable v is bit v % 64 of word v // 64."""
    packed = np.packbits(bits, axis=-1, bitorder="little")
    padded = np.zeros((*bits.shape[:-1], 8 * count_words(bits.shape[-1])), np.uint8)
    padded[..., : packed.shape[-1]] = packed
    return padded.view("<u8")


def unpack_bits(words: np.ndarray, n_bits: int) -> np.ndarray:
    """Return the first `n_bits` bits of packed `words` as int8."""
    as_bytes = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, count=n_bits, bitorder="little").view(np.int8)


def decode_table_index(index: ArrayLike, n_bits: int) -> np.ndarray:
    """Return the `n_bits` bits of a table index, most significant first."""
    return ((np.asarray(index)[..., None] >> np.arange(n_bits - 1, -1, -1)) & 1).astype(np.int8)


def encode_table_index(bits: np.ndarray) -> np.ndarray:
    """Return the table index of `bits`, whose first bit is the most significant."""
    return bits @ (1 << np.arange(bits.shape[-1] - 1, -1, -1))
