"""Exact marginals of a Boltzmann distribution over all solutions, by sum-product passes over the tree decomposition."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from lonlab._base.threads import raise_if_stopped
from lonlab._jit.compilation import allocating_kernel, inline_subroutine
from lonlab.errors import LonlabError
from lonlab.landscape.decomposition import Decomposition
from lonlab.landscape.dynamic_programming import Workspace, create_workspace, project_to_child, project_to_clique
from lonlab.landscape.mk_landscape import Landscape, require_exact_optimum
from lonlab.landscape.tables import Tables, compute_starts

MAX_ENTRIES = 2**24
MAX_BETA = 20
_PENALTY_GAP = 10  # a ratio between consecutive losses that indicates a penalty
_IGNORED_LOSS_COUNT = 7  # this many losses can lie below such a gap by chance


class _Layout(NamedTuple):
    """The offsets of each bag's entries, and of its rows, in flat arrays."""

    entry_starts: np.ndarray
    row_starts: np.ndarray
    workspace: Workspace


class StandardizedTables:
    """A landscape's tables, centred and divided by their mean standard deviation.

    An array by entry has one number for each entry of the concatenated tables.
    """

    def __init__(self, landscape: Landscape) -> None:
        self.tree, self.optimum = require_exact_optimum(landscape)
        self.flat, sizes = landscape.flat, self.tree.bag_sizes
        self.starts = self.flat.score_starts.astype(np.int64)
        self.lengths = np.diff(self.starts)
        if (1 << sizes).sum() > MAX_ENTRIES:
            raise LonlabError(
                f"the tree decomposition of landscape has {(1 << sizes).sum():,} entries; the limit is {MAX_ENTRIES:,}"
            )
        self._layout = _Layout(
            compute_starts(1 << sizes),
            compute_starts(1 << (sizes - self.tree.residual_sizes)),
            create_workspace(self.tree),
        )
        self.is_maximum = self.flat.scores == self.broadcast_to_entries(self.find_table_maxima(self.flat.scores))
        losses = self._compute_losses(np.concatenate(landscape.tables))
        centred = self.broadcast_to_entries(self.sum_tables(losses) / self.lengths) - losses
        deviations = np.sqrt(self.sum_tables(centred**2) / self.lengths)
        self.values, self.deviations = centred / (deviations.mean() or 1), deviations / (deviations.mean() or 1)

    def _compute_losses(self, values: np.ndarray) -> np.ndarray:
        """Return how far each entry is below its table's maximum, as a fraction of the largest such loss."""
        losses = np.where(self.is_maximum, 0, self.broadcast_to_entries(self.find_table_maxima(values)) - values)
        ascending = np.sort(losses[losses > 0])[_IGNORED_LOSS_COUNT:]
        if np.isinf(values.min()) or (ascending[1:] > _PENALTY_GAP * ascending[:-1]).any():
            raise LonlabError(
                f"landscape has -inf, a penalty or another step of over {_PENALTY_GAP} times the ordinary differences, "
                "so its fitness cannot be measured in standard deviations of a table"
            )
        return losses / (losses.max() or 1)

    def sum_tables(self, entry_values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(entry_values, self.starts[:-1], dtype=float)

    def find_table_maxima(self, entry_values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(entry_values, self.starts[:-1])

    def broadcast_to_entries(self, clique_values: np.ndarray) -> np.ndarray:
        return np.repeat(clique_values, self.lengths)

    def blur_values(self, flip_probability: float) -> np.ndarray:
        """Return each entry's mean value after flipping each bit with `flip_probability`."""
        return _blur_tables(self.values.copy(), self.starts, float(flip_probability))

    def compute_marginals(self, log_weights: np.ndarray) -> np.ndarray:
        """Return each entry's probability when a solution's weight is the product of its entries' weights."""
        raise_if_stopped()
        weights = np.exp(log_weights - self.broadcast_to_entries(self.find_table_maxima(log_weights)))
        beliefs = np.ones(self._layout.entry_starts[-1])
        _propagate_beliefs(self.flat, self.tree, self._layout, weights, beliefs)
        probabilities = _sum_by_clique(self.flat, self.tree, self._layout, beliefs)
        if not (np.abs(self.sum_tables(probabilities) - 1) < 1e-6).all():
            raise LonlabError("the weights of this landscape's solutions differ by more than a float can represent")
        return probabilities

    def find_optimal_mask(self) -> np.ndarray:
        """Return, for each entry, whether it occurs in a global optimum."""
        optimal = np.zeros(self._layout.entry_starts[-1])
        for bag, start in enumerate(self._layout.entry_starts[:-1]):
            optimal[start + self.optimum.get_entries(bag).astype(int)] = 1
        return _sum_by_clique(self.flat, self.tree, self._layout, optimal) > 0


@allocating_kernel
def _blur_tables(values: np.ndarray, starts: np.ndarray, flip_probability: float) -> np.ndarray:
    for clique in range(len(starts) - 1):
        table, bit = values[starts[clique] : starts[clique + 1]], 1
        while bit < len(table):
            for block in range(0, len(table), 2 * bit):
                for entry in range(block, block + bit):
                    transfer = flip_probability * (table[entry + bit] - table[entry])
                    table[entry] += transfer
                    table[entry + bit] -= transfer
            bit *= 2
    return values


@inline_subroutine
def _multiply_factor(belief: np.ndarray, factor: np.ndarray, projection: np.ndarray) -> None:
    """Multiply `belief` by a projected `factor`, and normalize it so that a long product does not underflow."""
    norm = 0.0
    for entry in range(len(belief)):
        belief[entry] *= factor[projection[entry]]
        norm += belief[entry]
    scale = 1 / norm
    for entry in range(len(belief)):
        belief[entry] *= scale


@inline_subroutine
def _accumulate_projection(sums: np.ndarray, belief: np.ndarray, projection: np.ndarray) -> None:
    for entry in range(len(belief)):
        sums[projection[entry]] += belief[entry]


@allocating_kernel
def _propagate_beliefs(
    tables: Tables, tree: Decomposition, layout: _Layout, weights: np.ndarray, beliefs: np.ndarray
) -> None:
    """Run both sum-product passes. `beliefs` starts as ones, and ends as the marginals of the bags."""
    entry_starts, row_starts, workspace = layout
    upward, downward = np.zeros(row_starts[-1]), np.zeros(row_starts[-1])
    for bag in range(len(tree.parents) - 1, -1, -1):
        belief = beliefs[entry_starts[bag] : entry_starts[bag + 1]]
        for clique in tree.cliques[tree.clique_starts[bag] : tree.clique_starts[bag + 1]]:
            project_to_clique(tables, tree, bag, clique, workspace)
            _multiply_factor(belief, weights[tables.score_starts[clique] :], workspace.projection)
        for child in tree.children[tree.child_starts[bag] : tree.child_starts[bag + 1]]:
            project_to_child(tree, child, workspace)
            _multiply_factor(belief, upward[row_starts[child] :], workspace.projection)
        for entry in range(len(belief)):
            upward[np.uint64(row_starts[bag] + (entry >> tree.residual_sizes[bag]))] += belief[entry]
    downward[0] = 1
    for bag in range(len(tree.parents)):
        belief = beliefs[entry_starts[bag] : entry_starts[bag + 1]]
        for row in range(row_starts[bag], row_starts[bag + 1]):
            downward[row] /= max(upward[row], 1e-300)
        for entry in range(len(belief)):
            belief[entry] *= downward[np.uint64(row_starts[bag] + (entry >> tree.residual_sizes[bag]))]
        for child in tree.children[tree.child_starts[bag] : tree.child_starts[bag + 1]]:
            project_to_child(tree, child, workspace)
            _accumulate_projection(downward[row_starts[child] :], belief, workspace.projection)


@allocating_kernel
def _sum_by_clique(tables: Tables, tree: Decomposition, layout: _Layout, beliefs: np.ndarray) -> np.ndarray:
    """Sum `beliefs`, which are by entry of a bag, into the entries of each clique's table."""
    entry_starts, _, workspace = layout
    sums = np.zeros(len(tables.scores))
    for bag in range(len(tree.parents)):
        belief = beliefs[entry_starts[bag] : entry_starts[bag + 1]]
        for clique in tree.cliques[tree.clique_starts[bag] : tree.clique_starts[bag + 1]]:
            project_to_clique(tables, tree, bag, clique, workspace)
            _accumulate_projection(sums[tables.score_starts[clique] :], belief, workspace.projection)
    return sums


def marginals(landscape: Landscape, beta: float, flip_probability: float = 0) -> list[np.ndarray]:
    """Return the probability of each substring, when a solution has the weight exp(beta × blurred fitness).

    Parameters
    ----------
    landscape
        A landscape of small treewidth, without penalties. Fitness is in units of the tables' mean standard deviation.
        Adjacent NK landscapes are accepted at every length up to K = 7, and those with random neighbours only if they
        are short. The decomposition is heuristic, so near the limit the order of the variables can decide whether a
        landscape is rejected.
    beta
        The selection pressure, from 0 (all solutions are equally likely) to 20.
    flip_probability
        The blurred fitness is the mean fitness after flipping each bit with this probability, from 0 to 0.5.

    Returns
    -------
    list of ndarray
        For each clique the exact probabilities, indexed like its table.

    Examples
    --------
    >>> import lonlab
    >>> lonlab.marginals(lonlab.Landscape([[0, 1]], [[0, 0, 1, 1]]), beta=1)[0].round(2).tolist()
    [0.06, 0.06, 0.44, 0.44]
    """
    for name, value, maximum in (("beta", beta, MAX_BETA), ("flip_probability", flip_probability, 0.5)):
        if not isinstance(value, Real) or not 0 <= value <= maximum:
            raise LonlabError(f"{name} must be a number from 0 to {maximum}, not {value!r}")
    tables = StandardizedTables(landscape)
    return np.split(tables.compute_marginals(float(beta) * tables.blur_values(flip_probability)), tables.starts[1:-1])


def deceptiveness(landscape: Landscape) -> float:
    """Measure how rare the optimum's substrings are among good solutions.

    It is log2 of the mean number of draws until a clique has a substring of a global optimum, when solutions are drawn
    from `marginals(landscape, 3, 0.05)`. Nothing in it is fitted, and it needs no attractors, so it suits any codomain.

    Parameters
    ----------
    landscape
        A landscape of small treewidth, without penalties.

    Returns
    -------
    float
        In bits; 0 if all good solutions contain the optimum's substrings.

    Examples
    --------
    >>> import lonlab
    >>> round(lonlab.deceptiveness(lonlab.generate("10_8_0", "deceptive-trap")), 1)
    5.6
    """
    tables = StandardizedTables(landscape)
    optimal_probability = tables.sum_tables(
        tables.compute_marginals(3 * tables.blur_values(0.05)) * tables.find_optimal_mask()
    )
    return float(np.log2(np.mean(1 / optimal_probability.clip(1e-30, 1))))
