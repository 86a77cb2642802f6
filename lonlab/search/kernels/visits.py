"""The buffer in which kernels record visits, with a hash table that tells whether a path has visited a solution."""

from typing import NamedTuple

import numpy as np

from lonlab._jit.compilation import inline_subroutine, jitable, kernel
from lonlab.search.kernels.counters import RunCounters
from lonlab.search.kernels.random_streams import GAMMA, hash_word

LAYER, SCORE, EVALUATION, RUN, PATH, HASH, WORDS = range(7)
NOT_VISITED = -2  # less than every layer and its predecessor
MAX_VISIT_BYTES = 1 << 30


class VisitBuffer(NamedTuple):
    rows: np.ndarray  # the columns above, with the packed solution from WORDS on
    table: np.ndarray  # a hash table from (run, path, solution) to 1 + the index of its last row
    length: np.ndarray


class VisitLimitError(Exception):
    """The visits need more than MAX_VISIT_BYTES."""


def get_initial_capacity(n_bits: int) -> int:
    """Return the rows to allocate. Growing is slowest for long solutions, but the longest must not take gigabytes."""
    return 1024 if n_bits < 4096 else 8192 if n_bits < 1 << 17 else 64


@jitable
def create_visit_buffer(word_count: int, capacity: int) -> VisitBuffer:
    """Return an empty buffer. `capacity` must be a power of two."""
    rows = np.empty((capacity, WORDS + word_count), np.uint64)
    return VisitBuffer(rows, np.zeros(2 * capacity, np.uint32), np.zeros(1, np.int64))


@jitable
def has_capacity(visits: VisitBuffer, row_count: int) -> bool:
    return visits.length[0] + row_count <= len(visits.rows)


@jitable
def ensure_capacity(visits: VisitBuffer, row_count: int) -> VisitBuffer:
    """Return `visits` if it can take `row_count` more rows, or else a larger copy."""
    if has_capacity(visits, row_count):
        return visits
    capacity, column_count = 2 * len(visits.rows), visits.rows.shape[1]
    while capacity < visits.length[0] + row_count:
        capacity *= 2
    if capacity * column_count * 8 > MAX_VISIT_BYTES:
        raise VisitLimitError
    larger = create_visit_buffer(column_count - WORDS, capacity)
    _copy_visits(larger, visits)
    return larger


@kernel
def _copy_visits(target: VisitBuffer, source: VisitBuffer) -> None:
    rows, table, length = target
    length[0] = source.length[0]
    for row in range(length[0]):
        for column in range(rows.shape[1]):
            rows[row, column] = source.rows[row, column]
        table[_find_slot(table, rows, rows[row], np.int64(RUN))] = row + 1


@inline_subroutine
def _find_slot(table: np.ndarray, rows: np.ndarray, row: np.ndarray, first_column: int) -> int:
    """Return the slot of the row that equals `row` from `first_column` on, or else the free slot for `row`."""
    key, slot_mask = np.uint64(0), np.uint64(len(table) - 1)
    for column in range(first_column, WORDS):
        key = key * GAMMA + row[column]
    slot = hash_word(key) & slot_mask
    while table[slot]:
        other = rows[table[slot] - 1]
        if other[HASH] == row[HASH]:
            difference = np.uint64(0)
            for column in range(first_column, len(row)):
                difference |= other[np.uint64(column)] ^ row[np.uint64(column)]
            if not difference:
                break
        slot = (slot + np.uint64(1)) & slot_mask
    return slot


@inline_subroutine
def record_visit(visits: VisitBuffer, counters: RunCounters, score: int, evaluation: int, words: np.ndarray) -> int:
    """Add a solution to the current layer, once. Return the layer of the path's previous visit, or NOT_VISITED."""
    row, checksum = visits.rows[visits.length[0]], np.uint64(0)
    row_words = row[WORDS:]
    for word in range(len(words)):
        row_words[word] = words[word]
        checksum += hash_word(words[word] + GAMMA * np.uint64(word))
    row[LAYER], row[SCORE], row[EVALUATION] = counters.layer, score, evaluation
    row[RUN], row[PATH], row[HASH] = counters.run, counters.path, checksum
    slot, previous_layer = _find_slot(visits.table, visits.rows, row, np.int64(RUN)), NOT_VISITED
    if visits.table[slot]:
        previous = visits.rows[visits.table[slot] - 1]
        previous_layer = np.int64(previous[LAYER])  # type: ignore[assignment]
        previous[EVALUATION] = row[EVALUATION] = min(previous[EVALUATION], row[EVALUATION])
    if previous_layer != counters.layer:
        visits.length[0] += 1
        visits.table[slot] = visits.length[0]
    return previous_layer


@inline_subroutine
def record_move(visits: VisitBuffer, counters: RunCounters, score: int, evaluation: int, words: np.ndarray) -> None:
    """Record a layer of one solution, and reset `counters.idle_steps` if it is new to the path."""
    if record_visit(visits, counters, score, evaluation, words) == NOT_VISITED:
        counters.idle_steps = 0
    counters.layer += 1


def factorize_solutions(rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return a node index for each of `rows[order]`, numbering the distinct solutions by first appearance."""
    nodes = np.empty(len(rows), np.int64)
    _number_solutions(rows, order, np.zeros(2 << len(order).bit_length(), np.uint32), nodes)
    return nodes[order]


@kernel
def _number_solutions(rows: np.ndarray, order: np.ndarray, table: np.ndarray, nodes: np.ndarray) -> None:
    node_count = 0
    for row in order:
        slot = _find_slot(table, rows, rows[row], np.int64(HASH))
        if table[slot]:
            nodes[row] = nodes[table[slot] - 1]
        else:
            table[slot], nodes[row] = row + 1, node_count
            node_count += 1
