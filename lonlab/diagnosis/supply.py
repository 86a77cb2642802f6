"""Follow substrings of the reference through the recorded populations of one LT-GOMEA run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from lonlab._values.bits import pack_bits
from lonlab.errors import MAX_BYTES
from lonlab.landscape.blackbox import Problem
from lonlab.search.ltgomea import LTGOMEA, count_generation_bytes
from lonlab.trace.history import Generation


class Supply(NamedTuple):
    status: str  # "acquired" by the run's best solution; else "absent", "extinct" or "present" in the populations
    initial_copies: int
    extinct_in: int | None
    covered: bool | None  # None if it was acquired
    copies: list[int]  # by generation


def enable_recording(search: LTGOMEA, problem: Problem, runs: int) -> LTGOMEA:
    """Return `search` with `record=True`, unless its history might exceed the memory limit."""
    generation_bytes = count_generation_bytes(search.population or 0, problem.n_bits)
    return replace(search, record=runs * (search.max_generations + 1) * generation_bytes <= MAX_BYTES)


def measure_supply(
    search: LTGOMEA,
    problem: Problem,
    history: list[Generation],
    bits: np.ndarray,
    reference: np.ndarray,
    variable_sets: Sequence[Sequence[int]],
) -> list[Supply]:
    """Return the supply of the substring of `reference` on each of `variable_sets`. `bits` is the run's best."""
    differences = (np.concatenate([generation.words for generation in history]) ^ pack_bits(reference)).T.copy()
    starts = np.cumsum([0, *(len(generation.words) for generation in history[:-1])])

    @cache
    def get_linkage_sets(index: int) -> list[set[int]]:
        return list(map(set, _list_linkage_sets(search, problem, history[index])))

    def measure_substring(variables: Sequence[int]) -> Supply:
        mask = np.zeros(problem.n_bits, np.int8)
        mask[variables] = 1
        words = pack_bits(mask)
        has_substring = ~(differences[words != 0] & words[words != 0, None]).any(axis=0)
        copies = np.add.reduceat(has_substring, starts, dtype=np.int64).tolist()
        missing, generations = set(np.flatnonzero(mask & (bits != reference)).tolist()), np.flatnonzero(copies).tolist()
        if not missing:
            return Supply("acquired", copies[0], None, None, copies)
        status = "present" if copies[-1] else "extinct" if generations else "absent"
        mixed = [index for index in generations if index < len(history) - 1]
        is_covered = any(missing <= linkage_set for index in mixed for linkage_set in get_linkage_sets(index))
        return Supply(status, copies[0], generations[-1] + 1 if status == "extinct" else None, is_covered, copies)

    return list(map(measure_substring, variable_sets))


def _list_linkage_sets(search: LTGOMEA, problem: Problem, generation: Generation) -> list[list[int]]:
    if callable(search.fos):
        return list(map(list, search.fos(generation.population)))
    if search.fos == "tree":
        return generation.tree.sets if generation.tree else []
    sets = search._get_fixed_sets(problem)
    return [sets.variables[start:stop].tolist() for start, stop in zip(sets.starts, sets.stops, strict=True)]
