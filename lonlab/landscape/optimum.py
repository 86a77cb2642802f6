"""The global optima of an Mk landscape: their fitness, their exact number, and an iterator over them."""

from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from lonlab._base.caching import cached_property
from lonlab._base.frozen import Frozen, make_read_only
from lonlab._values.bits import pack_bits
from lonlab._values.ties import matches_optimum
from lonlab.errors import LonlabError
from lonlab.landscape.decomposition import Decomposition
from lonlab.landscape.dynamic_programming import Messages, OptimalEntries, compute_messages, find_optimal_entries
from lonlab.landscape.quantization import Grid
from lonlab.landscape.tables import Tables, score_batch


def validate_optimum(stated: float | None, computed: float, precision: float) -> float:
    """Return the `computed` optimum. Raise if it is infinite, or if it does not match the `stated` one."""
    if np.isinf(computed):
        raise LonlabError("every solution of this problem is forbidden")
    if stated is not None and not matches_optimum(np.array([computed]), stated, precision)[0]:
        raise LonlabError(f"optimum={stated} conflicts with the problem, whose optimum is {computed}")
    return computed


class Optimum(Frozen):
    """The global optima of a landscape. If the optimum is only stated, only its `fitness` is known.

    Examples
    --------
    >>> import lonlab
    >>> optimum = lonlab.Landscape([[0, 1]], [[1, 3, 3, 2]]).optimum
    >>> optimum.fitness, optimum.count, [bits.tolist() for bits in optimum.solutions()]
    (3.0, 2, [[0, 1], [1, 0]])
    """

    fitness: float
    messages: Messages
    _tables: Tables
    _decomposition: Decomposition | None

    def __init__(self, tables: Tables, grid: Grid, tree: Decomposition | None, stated: float | None) -> None:
        self._set_attributes(_tables=tables, _decomposition=tree, fitness=stated)
        if tree is not None:
            messages = compute_messages(tables, tree)
            fitness = validate_optimum(None, grid.decode_scores(int(messages.scores[0])), 0)
            grid.require_resolution(fitness)
            self._set_attributes(messages=messages, fitness=fitness)

    @property
    def _tree(self) -> Decomposition:
        if self._decomposition is None:
            raise LonlabError("only the fitness of this optimum is known; the treewidth is too large to compute it")
        return self._decomposition

    @cached_property
    def _optimal_entries(self) -> OptimalEntries:
        return find_optimal_entries(self._tables, self._tree, self.messages)

    @cached_property
    def count(self) -> int | None:
        """The exact number of global optima, computed without listing them; None if the optimum is only stated."""
        if self._decomposition is None:
            return None
        entries, starts, rows, row_starts = self._optimal_entries
        parents, residual_sizes = self._tree.parents.tolist(), self._tree.residual_sizes.tolist()
        subtree_counts: dict[int, list[int]] = {}  # by bag and optimal entry, the optimal assignments below it
        for bag in range(len(parents) - 1, 0, -1):
            entry_counts = subtree_counts.pop(bag, None)
            if entry_counts is None and starts[bag + 1] - starts[bag] == 1:
                continue  # a factor of 1
            row_counts: dict[int, int] = {}
            for index, entry in enumerate(entries[starts[bag] : starts[bag + 1]]):
                row = entry >> residual_sizes[bag]
                row_counts[row] = row_counts.get(row, 0) + (entry_counts[index] if entry_counts else 1)
            counts = [row_counts[row] for row in rows[row_starts[bag] : row_starts[bag + 1]]]
            if sibling_counts := subtree_counts.get(parents[bag]):
                counts = [count * sibling_count for count, sibling_count in zip(counts, sibling_counts, strict=True)]
            subtree_counts[parents[bag]] = counts
        return subtree_counts.get(0, [1])[0]

    def get_entries(self, bag: int) -> np.ndarray:
        """Return the assignments that `bag` of the decomposition has in the global optima."""
        entries, starts, *_ = self._optimal_entries
        return np.array(entries[starts[bag] : starts[bag + 1]])

    def solutions(self) -> Iterator[np.ndarray]:
        """Yield every global optimum, one at a time, in a fixed order."""
        entries, starts, rows, row_starts = self._optimal_entries
        tree = self._tree
        parents, residual_sizes = tree.parents.tolist(), tree.residual_sizes.tolist()
        bags = range(len(parents))
        member_bags = np.repeat(bags, tree.bag_sizes)
        shifts = tree.variable_starts[member_bags + 1] - 1 - np.arange(len(member_bags))
        indices, stops, advanced_bag = [0] * len(bags), [0] * len(bags), 0
        while True:  # advance the last bag that has another optimal entry, and reset the bags after it
            for bag in bags[advanced_bag + 1 :]:
                row = rows[row_starts[bag] + indices[parents[bag]] - starts[parents[bag]]]
                indices[bag] = bisect_left(entries, row << residual_sizes[bag], starts[bag], starts[bag + 1])
                stops[bag] = bisect_left(entries, (row + 1) << residual_sizes[bag], starts[bag], starts[bag + 1])
            bits = np.zeros(tree.residual_sizes.sum(), np.int8)
            bits[tree.variables] = (np.array([entries[index] for index in indices])[member_bags] >> shifts) & 1
            yield bits
            advanced_bag = next((bag for bag in reversed(bags) if indices[bag] + 1 < stops[bag]), 0)
            if not advanced_bag:
                return
            indices[advanced_bag] += 1

    @cached_property
    def solution(self) -> np.ndarray:
        """The first global optimum."""
        return make_read_only(next(self.solutions()))

    @cached_property
    def optimal_substrings(self) -> int:
        """The number of subfunctions that are at their own maximum in the first global optimum (figure 8.9)."""
        tables, starts = self._tables, self._tables.score_starts[:-1]
        substrings = np.zeros((len(starts), 1), np.uint32)
        score_batch(tables, pack_bits(self.solution[None]), np.zeros(1, np.int64), substrings)
        return int((tables.scores[starts + substrings[:, 0]] == np.maximum.reduceat(tables.scores, starts)).sum())

    def __repr__(self) -> str:
        return f"Optimum(fitness={self.fitness:.10g}, count={format_count(self.count)})"


def format_count(count: int | None) -> str:
    """Format a count that may have too many digits for a float, and even for `str`."""
    if count is None:
        return "unknown"
    return f"{count:,}" if count < 10**15 else f"{Decimal(count):.3e}"
