"""Merge consecutive cliques of a landscape into larger tables, so that mixing needs fewer look-ups.

Scores are integers, so every solution has exactly the same score in the merged tables.
"""

from itertools import chain, pairwise
from weakref import WeakKeyDictionary

import numpy as np

from lonlab.landscape.blackbox import Problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.landscape.tables import Tables, build_tables

# With larger tables, cache misses cost more than the look-ups that are saved.
MAX_MERGED_VARIABLES, _MAX_MERGED_ENTRIES = 11, 1 << 18
_MAX_CLIQUES = 1024  # bounds the time of the Python loops below
_tables_by_landscape: WeakKeyDictionary[Landscape, Tables] = WeakKeyDictionary()


def get_merged_tables(problem: Problem) -> Tables:
    """Return tables with the scores of `problem.flat`, and with fewer cliques if possible."""
    if not isinstance(problem, Landscape) or len(problem.flat.member_starts) > _MAX_CLIQUES + 1:
        return problem.flat
    if problem not in _tables_by_landscape:
        _tables_by_landscape[problem] = _merge_cliques(problem.flat, problem.n_bits)
    return _tables_by_landscape[problem]


def _merge_cliques(tables: Tables, n_bits: int) -> Tables:
    cliques = [tables.members[start:stop].tolist() for start, stop in pairwise(tables.member_starts.tolist())]
    unions: list[list[int]] = []
    union_indices = []  # by clique
    for clique in cliques:
        if unions and len(union := sorted({*unions[-1], *clique})) <= MAX_MERGED_VARIABLES:
            unions[-1] = union
        else:
            unions.append(sorted(clique))
        union_indices.append(len(unions) - 1)
    sizes = np.array(list(map(len, unions)))
    if len(unions) == len(cliques) or (1 << sizes).sum() > _MAX_MERGED_ENTRIES:
        return tables
    sums = [np.zeros([2] * len(union), np.int64) for union in unions]  # an axis per variable
    for clique, index, (start, stop) in zip(cliques, union_indices, pairwise(tables.score_starts), strict=True):
        table = tables.scores[start:stop].reshape([2] * len(clique)).transpose(np.argsort(clique))
        sums[index] += table.reshape([2 if variable in clique else 1 for variable in unions[index]])
    return build_tables(np.fromiter(chain(*unions), np.int64), sizes, np.concatenate(sums, axis=None), n_bits)
