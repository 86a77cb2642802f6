"""The memory layout of a population, and its evaluation."""

from typing import NamedTuple

import numpy as np

from lonlab._jit.compilation import inline_subroutine, jitable, subroutine
from lonlab._values.bits import count_words
from lonlab.errors import require_memory
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.tables import Tables
from lonlab.search.kernels.counters import RunCounters, record_evaluation
from lonlab.search.kernels.objective import Objective, call_function, is_halted

LANE_WIDTH = 16


class Population(NamedTuple):
    """Each array has a column per member, because mixing processes one word or clique of all members at a time."""

    words: np.ndarray
    # Each clique's table index, for partial evaluation. A group of consecutive cliques shares a row, with one lane
    # of the word each, because a linkage set that intersects one clique usually intersects the next.
    substrings: np.ndarray
    subtotals: np.ndarray  # by group, the sum of its cliques' scores; not needed for donors
    scores: np.ndarray
    evaluations: np.ndarray  # the number of the evaluation that produced the member


def get_lane_bits(problem: Problem) -> int:
    """Return log2 of the number of cliques in a group: 2 if every index into four tables fits in a lane, else 0."""
    starts = problem.flat.member_starts
    return 2 if (starts[1:] - starts[:-1]).max(initial=0) <= LANE_WIDTH - 2 else 0


def create_population(problem: Problem, size: int, tables: Tables | None = None) -> Population:
    """Return `size` members that are all zero, for `tables` or else for the problem's own."""
    words, clique_count = count_words(problem.n_bits), len((tables or problem.flat).member_starts) - 1
    group_count = -(-clique_count >> get_lane_bits(problem))
    # A search has about three such populations at a time.
    require_memory(f"{size:,} solutions of {problem.n_bits:,} bits", 3 * size * (8 * words + 16 * group_count + 40))
    return allocate_population(words, group_count, size)


@jitable
def allocate_population(word_count: int, group_count: int, size: int) -> Population:
    return Population(
        np.zeros((word_count, size), np.uint64),
        np.zeros((group_count, size), np.uint64),
        np.zeros((group_count, size), np.int64),
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
    )


@inline_subroutine
def locate_clique(objective: Objective, clique: int) -> tuple[int, int]:
    """Return the row of `Population.substrings` that contains `clique`'s table index, and the shift of its lane."""
    group = np.uint64(clique) >> np.uint64(objective.lane_bits)
    return group, (np.uint64(clique) - (group << np.uint64(objective.lane_bits))) * np.uint64(LANE_WIDTH)  # type: ignore[return-value]


@inline_subroutine
def copy_array(target: np.ndarray, source: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@inline_subroutine
def copy_member(target: Population, member: int, source: Population, source_member: int) -> None:
    copy_array(target.words[:, member], source.words[:, source_member])
    copy_array(target.substrings[:, member], source.substrings[:, source_member])
    copy_array(target.subtotals[:, member], source.subtotals[:, source_member])
    target.scores[member], target.evaluations[member] = source.scores[source_member], source.evaluations[source_member]


@inline_subroutine
def copy_donors(target: Population, source: Population) -> None:
    """Copy only `words` and `substrings`, which are all that donors need. `target` may be larger than `source`."""
    for word in range(len(source.words)):
        copy_array(target.words[word], source.words[word])
    for group in range(len(source.substrings)):
        copy_array(target.substrings[group], source.substrings[group])


@subroutine
def evaluate_members(objective: Objective, population: Population, first: int, counters: RunCounters) -> None:
    """Evaluate the members from index `first` on."""
    tables, scores = objective.tables, population.scores[first:]
    for member in range(len(scores)):
        scores[member] = 0
    if objective.function:
        call_function(objective, population.words, first, scores)
    for clique in range(len(tables.member_starts) - 1):
        if is_halted(objective):
            return
        group, lane_shift = locate_clique(objective, clique)
        variables = tables.members[tables.member_starts[clique] : tables.member_starts[clique + 1]]
        indices, table = population.substrings[group, first:], tables.scores[tables.score_starts[clique] :]
        subtotals = population.subtotals[group, first:]
        for member in range(0 if lane_shift else len(scores)):
            indices[member], subtotals[member] = 0, 0
        for position in range(len(variables)):
            words, source_shift = (
                population.words[variables[position] >> 6, first:],
                np.uint64(variables[position] & 63),
            )
            target_shift = lane_shift + np.uint64(len(variables) - 1 - position)
            for member in range(len(scores)):
                indices[member] |= ((words[member] >> source_shift) & np.uint64(1)) << target_shift
        for member in range(len(scores)):
            score = table[indices[member] >> lane_shift]  # the higher lanes are still zero
            scores[member] += score
            subtotals[member] += score
    for member in range(len(scores)):
        counters.evaluations += 1
        population.evaluations[first + member] = counters.evaluations
        record_evaluation(objective, counters, scores[member], counters.evaluations)
