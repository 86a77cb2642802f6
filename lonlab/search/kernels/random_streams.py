"""Random streams: SplitMix64 (Steele, Lea and Flood, 2014), whose state is one 64-bit counter."""

import numpy as np

from lonlab._jit.compilation import inline_subroutine, kernel
from lonlab.errors import require_int

GAMMA = np.uint64(0x9E3779B97F4A7C15)


def seed_streams(seed: int, count: int, spawn_key: int = 0) -> np.ndarray:
    """Return the states of `count` independent streams. The first states do not depend on `count`."""
    sequence = np.random.SeedSequence(require_int("seed", seed, 0, 2**128), spawn_key=(spawn_key,))
    return sequence.generate_state(count, np.uint64)


@inline_subroutine
def hash_word(word: np.uint64) -> np.uint64:
    """Apply SplitMix64's output function."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline_subroutine
def draw_word(streams: np.ndarray, stream: int) -> np.uint64:
    streams[stream] += GAMMA
    return hash_word(streams[stream])


@inline_subroutine
def skip_words(streams: np.ndarray) -> None:
    """Advance each stream as `draw_word` does."""
    for stream in range(len(streams)):
        streams[stream] += GAMMA


@inline_subroutine
def draw_integer(streams: np.ndarray, stream: int, bound: int) -> int:
    """Return a random integer from 0 to `bound` - 1. `bound` must be less than 2^32."""
    return np.int64(((draw_word(streams, stream) >> np.uint64(32)) * np.uint64(np.uint32(bound))) >> np.uint64(32))  # type: ignore[return-value]


@inline_subroutine
def draw_item(streams: np.ndarray, stream: int, items: np.ndarray, index: int) -> int:
    """Swap a random element of `items[index:]` to `index` and return it: one step of a Fisher-Yates shuffle."""
    other = np.uint64(index + draw_integer(streams, stream, len(items) - index))
    item = items[other]
    items[other], items[np.uint64(index)] = items[np.uint64(index)], item
    return item


@inline_subroutine
def draw_solution(streams: np.ndarray, stream: int, words: np.ndarray, n_bits: int) -> None:
    for word in range(len(words)):
        words[word] = draw_word(streams, stream)
    words[-1] >>= np.uint64(64 * len(words) - n_bits)


@kernel
def draw_population(source: np.ndarray, stream: int, streams: np.ndarray, words: np.ndarray, n_bits: int) -> None:
    """Seed `streams` from `source[stream]`, then draw each column of `words` from the stream with its index."""
    for member in range(len(streams)):
        streams[member] = draw_word(source, stream)
    for member in range(words.shape[1]):
        draw_solution(streams, member, words[:, member], n_bits)
