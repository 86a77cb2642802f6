"""Compare a solution with the nearest global optimum or another reference, in terms of the cliques."""

from math import fsum

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from lonlab._values.bits import format_bits, is_bit_array, parse_bits
from lonlab.analysis.nearest_optimum import find_nearest_optimum
from lonlab.errors import LonlabError, require_type
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.mk_landscape import Landscape, require_exact_optimum


def parse_solution(name: str, solution: ArrayLike, problem: Problem) -> np.ndarray:
    """Return the parameter `name` as one row of bits of `problem`."""
    if is_bit_array(solution, problem.n_bits):
        return np.array(solution, np.int8)
    try:
        rows = np.atleast_2d(parse_bits(solution, problem.n_bits, problem.alleles))
    except LonlabError as error:
        raise LonlabError(f"invalid {name}: {error}") from None
    if len(rows) != 1:
        raise LonlabError(f"{name} must be one solution, not a batch of {len(rows):,}")
    return rows[0].copy()  # writeable, or kernels would be compiled for a second type


def group_variables(landscape: Landscape, variables: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Partition `variables` so that no two groups share a clique. Return each group with its cliques."""
    flat = landscape.flat
    membership = sparse.csr_array((np.ones(len(flat.link_cliques)), flat.link_cliques, flat.link_starts))[variables]
    labels = csgraph.connected_components(membership @ membership.T)[1]
    groups = pd.Series(labels).groupby(labels).indices.values()
    return [(variables[rows], np.unique(membership[rows].indices)) for rows in groups]


def _pair_with_reference(
    landscape: Landscape, solution: ArrayLike, reference: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    require_type("landscape", landscape, Landscape, "a Landscape, whose cliques are known")
    bits = parse_solution("solution", solution, landscape)
    if reference is not None:
        return bits, parse_solution("reference", reference, landscape)
    try:
        require_exact_optimum(landscape)
    except LonlabError as error:
        raise LonlabError(f"{error}; pass a best known solution as reference") from None
    return bits, find_nearest_optimum(landscape, bits)


def _get_clique_values(landscape: Landscape, bits: np.ndarray) -> np.ndarray:
    return np.array([table[index] for table, index in zip(landscape.tables, landscape.substrings(bits), strict=True)])


def compare_by_clique(landscape: Landscape, solution: ArrayLike, reference: ArrayLike | None = None) -> pd.DataFrame:
    """Compare a solution with the nearest global optimum, clique by clique.

    Parameters
    ----------
    landscape
        A landscape. Without `reference`, its optima must be computable.
    solution
        A bit string, or a row of bits.
    reference
        A solution to use instead of the nearest global optimum, such as the best known one.

    Returns
    -------
    DataFrame
        A row per clique, with the solution's `substring`, `value` and `kind`, and the same for the optimum, prefixed
        `optimum_`. `kind` is "optimal" at a table's maximum, and "deceptive" at its complement if that is second best.

    Examples
    --------
    >>> import lonlab
    >>> traps = lonlab.Landscape([[0, 1], [2, 3]], [[0.9, 0.4, 0.4, 1]] * 2)
    >>> lonlab.compare_by_clique(traps, "0011")[["substring", "kind", "optimum_substring"]].values.tolist()
    [['00', 'deceptive', '11'], ['11', 'optimal', '11']]
    """
    bits, optimum = _pair_with_reference(landscape, solution, reference)
    tables = np.split(landscape.flat.scores, landscape.flat.score_starts[1:-1])  # scores have exact ties
    columns: dict[str, object] = {}
    for prefix, compared in (("", bits), ("optimum_", optimum)):
        columns[f"{prefix}substring"] = [format_bits(compared[clique]) for clique in landscape.cliques]
        columns[f"{prefix}value"] = _get_clique_values(landscape, compared)
        columns[f"{prefix}kind"] = list(map(_classify_substring, tables, landscape.substrings(compared)))
    return pd.DataFrame(columns).rename_axis("clique")


def _classify_substring(table: np.ndarray, index: int) -> str:
    if table[index] == table.max():
        return "optimal"
    return "deceptive" if table[-1 - index] == table.max() and (table > table[index]).sum() == 1 else ""


def differing_groups(landscape: Landscape, solution: ArrayLike, reference: ArrayLike | None = None) -> pd.DataFrame:
    """Group the bits that differ from the nearest global optimum, so that no two groups share a clique.

    Parameters
    ----------
    landscape
        A landscape. Without `reference`, its optima must be computable.
    solution
        A bit string, or a row of bits.
    reference
        A solution to use instead of the nearest global optimum, such as the best known one.

    Returns
    -------
    DataFrame
        A row per group, largest first: its number of `bits` and `cliques`, its `variables`, and the `gain` of
        correcting it alone. That gain is infinite if the group selects a forbidden entry.

    Examples
    --------
    >>> import lonlab
    >>> traps = lonlab.Landscape([[0, 1], [1, 2], [3, 4]], [[9, 4, 4, 10]] * 3)
    >>> lonlab.differing_groups(traps, "00010").values.tolist()
    [[3, 2, 2.0, [0, 1, 2]], [1, 1, 6.0, [4]]]
    """
    bits, optimum = _pair_with_reference(landscape, solution, reference)
    solution_values, optimum_values = _get_clique_values(landscape, bits), _get_clique_values(landscape, optimum)
    rows = []
    for variables, cliques in group_variables(landscape, np.flatnonzero(bits != optimum)):
        # In a difference of totals, a penalty in another clique would round the gain.
        gain = fsum([*optimum_values[cliques], *-solution_values[cliques]])
        rows.append((len(variables), len(cliques), gain, variables.tolist()))
    table = pd.DataFrame(rows, columns=["bits", "cliques", "gain", "variables"])
    return table.sort_values(["bits", "cliques", "gain"], ascending=False, ignore_index=True).rename_axis("group")
