"""The complete LON of a small problem, computed by enumerating every solution.

Hill climbing takes one of the best flips, or with pivot="first" one of the improving flips, with equal probabilities.
It stops where no flip is strictly better. A solution can therefore lie in several basins, and every solution of a
plateau that no flip improves is a node.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lonlab._base.threads import get_stop_flag, map_in_threads, raise_if_stopped, run_in_thread
from lonlab._jit.compilation import inline_subroutine, is_flag_set, kernel
from lonlab._jit.ties import is_tied_compiled
from lonlab._values.bits import unpack_bits
from lonlab._values.ties import matches_optimum, merge_ties_to_best
from lonlab.errors import LonlabError, require_choice, require_int
from lonlab.landscape.blackbox import Problem, get_tolerance, require_problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.landscape.optimum import validate_optimum
from lonlab.lon.moves import MAX_EDGES, Moves
from lonlab.lon.network import LON
from lonlab.trace.solutions import Solutions

MAX_BITS = 24
MAX_MEMBERSHIPS = 120_000_000
MAX_PERTURBATIONS = 4_000_000_000
_CHUNK_SIZE = 1 << 21
_DENSE_MEMBERSHIPS = 8  # basins per solution, above which dense products are used


@dataclass(frozen=True, eq=False)
class ExactBasins:
    """The local optima of a problem, and their basins. The index of a solution has variable v as bit v."""

    n_bits: int
    optima: np.ndarray
    fitness: np.ndarray  # by local optimum; tied values are equal
    membership: sparse.csr_array  # by solution and local optimum, the probability that hill climbing ends there

    @property
    def sizes(self) -> np.ndarray:
        """By local optimum, the expected number of solutions in its basin."""
        return self.membership.sum(axis=0)

    def compute_escape_matrix(self, flips: int | Sequence[int]) -> sparse.csr_array:
        """Return the transition matrix of a perturbation, uniform over all masks of `flips` bits, and a climb."""
        distances = {require_int("flips", count, 1, self.n_bits) for count in np.ravel(np.array(flips, object))}
        if not 0 < len(self.optima) * sum(comb(self.n_bits, count) for count in distances) <= MAX_PERTURBATIONS:
            raise LonlabError(f"flips={flips!r} must give between 1 and {MAX_PERTURBATIONS:,} perturbations in total")
        masks = np.flatnonzero(np.isin(np.bitwise_count(np.arange(1 << self.n_bits)), list(distances)))
        nodes = np.arange(len(self.optima))
        return self._compute_transition_matrix(nodes, self.optima, np.ones(len(nodes)), masks)

    def compute_basin_transitions(self) -> sparse.csr_array:
        """Return the probability that one flip takes a random member of one basin into another."""
        if self.membership.nnz > _DENSE_MEMBERSHIPS << self.n_bits and len(self.optima) ** 2 <= MAX_EDGES:
            return self._compute_dense_basin_transitions()
        members = self.membership.T.tocsr().tocoo()
        weight = members.data / self.sizes[members.row]
        return self._compute_transition_matrix(members.row, members.col, weight, 1 << np.arange(self.n_bits))

    def _compute_dense_basin_transitions(self) -> sparse.csr_array:
        """Return the same matrix by dense products, which are much faster if basins overlap widely."""
        size, node_count = self.membership.shape
        counts = np.zeros((node_count, node_count))
        for solutions in np.array_split(np.arange(size), 1 + size * node_count // _CHUNK_SIZE):
            raise_if_stopped()
            neighbors = sum(self.membership[solutions ^ (1 << bit)].toarray() for bit in range(self.n_bits))
            counts += self.membership[solutions].toarray().T @ neighbors
        return sparse.csr_array(counts / (self.n_bits * self.sizes[:, None]))

    def _compute_transition_matrix(
        self, node: np.ndarray, start: np.ndarray, weight: np.ndarray, masks: np.ndarray
    ) -> sparse.csr_array:
        """Add to row `node[i]` (sorted) the endpoints of climbs from `start[i] ^ masks`, with `weight[i]` in total."""
        chunk_length, edge_counts = max(1, _CHUNK_SIZE // len(masks)), []

        def compute_chunk(first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            raise_if_stopped()
            rows, chunk = node[first : first + chunk_length], slice(first, first + chunk_length)
            perturbed = (start[chunk, None].astype(np.int32) ^ masks.astype(np.int32)).ravel()
            offsets = (np.searchsorted(rows, np.arange(rows[0], rows[-1] + 2)) * len(masks)).astype(np.int32)
            probability = np.repeat(weight[chunk] / len(masks), len(masks))
            perturbations = sparse.csr_array((probability, perturbed, offsets), (len(offsets) - 1, 1 << self.n_bits))
            part = (perturbations @ self.membership).tocoo()
            edge_counts.append(part.nnz)
            if sum(edge_counts) > MAX_EDGES:
                raise LonlabError(f"this exact LON has more than {MAX_EDGES:,} edges")
            return part.data, part.row + rows[0], part.col

        parts = map_in_threads(compute_chunk, range(0, len(node), chunk_length))
        data, row, column = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array((data, (row, column)), (len(self.optima),) * 2)


def compute_exact_basins(problem: Problem, pivot: str = "best") -> ExactBasins:
    """Return the basins of all local optima of `problem`."""
    require_problem(problem)
    if problem.n_bits > MAX_BITS:
        raise LonlabError(f"an exact LON visits all 2^N solutions; the limit is {MAX_BITS} bits, not {problem.n_bits}")
    size = 1 << problem.n_bits
    quality, precision = evaluate_all_solutions(problem)
    first, count, endpoints, probabilities = _climb_from_all_solutions(quality, precision, pivot)[:4]
    starts = np.append(0, np.cumsum(count)).astype(np.int32)
    entries = np.repeat(first - starts[:-1], count) + np.arange(starts[-1], dtype=np.int32)
    is_optimum = endpoints[first] == np.arange(size)
    node = np.cumsum(is_optimum, dtype=np.int32) - 1
    membership = sparse.csr_array(
        (probabilities[entries], node[endpoints[entries]], starts), (size, int(is_optimum.sum()))
    )
    if isinstance(problem, Landscape):
        fitness = problem.decode_scores(quality[is_optimum])
    else:
        fitness = merge_ties_to_best(problem.sign * quality[is_optimum], problem.minimize, precision)
    return ExactBasins(problem.n_bits, np.flatnonzero(is_optimum), fitness, membership)


def evaluate_all_solutions(problem: Problem) -> tuple[np.ndarray, float]:
    """Return the quality of every solution (higher is better), and the precision of those values."""
    size, precision = 1 << problem.n_bits, problem.precision
    quality = np.empty(size, np.int64 if isinstance(problem, Landscape) else float)
    for words in np.array_split(np.arange(size, dtype=np.uint64), max(1, size >> 14)):
        raise_if_stopped()
        if isinstance(problem, Landscape):
            quality[words] = problem.score_packed_solutions(words[:, None])
        else:
            values, batch_precision = problem.evaluate_batch(unpack_bits(words[:, None], problem.n_bits))
            if problem.optimum and problem.optimum.fitness == 0 and problem.table is None:
                values[matches_optimum(values, 0, batch_precision)] = 0
            quality[words], precision = problem.sign * values, max(precision, batch_precision)
    return quality, precision


def exact_lon(problem: Problem, edges: str = "escape", flips: int | Sequence[int] = (1, 2), pivot: str = "best") -> LON:
    """Return the network of all local optima of a problem.

    Parameters
    ----------
    problem
        A landscape or a black box of up to 24 bits. Every local optimum is a node, whatever the box's `location`.
    edges
        "escape" (a perturbation, then a climb) or "basin-transition" (one flip from a random member of the basin).
    flips
        The number of bits that a perturbation flips, or several such numbers.
    pivot
        "best" climbs by the largest improvement, with ties split evenly. "first" takes the first improvement in a new
        random order at each step. Its basins overlap widely, so rugged problems reach the limit of 120,000,000 pairs
        of a solution and a basin at about 18 bits. An NK landscape with K = 8 has about 2.6 million pairs at 14 bits
        and 26 million at 16.

    Returns
    -------
    LON
        A node's strength is the size of its basin, and edge weights are probabilities.

    Examples
    --------
    >>> import lonlab
    >>> lon = lonlab.exact_lon(lonlab.Landscape([[0, 1]], [[2, 0, 1, 3]]))
    >>> lon.nodes[["solution", "fitness", "strength"]].values.tolist()
    [['00', 2.0, 1.0], ['11', 3.0, 3.0]]
    """
    require_choice("edges", edges, ("escape", "basin-transition"))
    require_choice("pivot", pivot, ("best", "first"))
    require_problem(problem, bits=False)
    if problem.n_bits is None:
        raise LonlabError(
            "exact_lon enumerates bit strings, but the problem has n_bits=None. For bit strings, pass n_bits to the "
            "BlackBox. Otherwise mine the runs of IteratedLocalSearch, or of BasinHopping for real vectors"
        )
    return run_in_thread(lambda: _build_exact_lon(problem, edges, flips, pivot))


def _build_exact_lon(problem: Problem, edges: str, flips: int | Sequence[int], pivot: str) -> LON:
    basins = compute_exact_basins(problem, pivot)
    matrix = (basins.compute_escape_matrix(flips) if edges == "escape" else basins.compute_basin_transitions()).tocoo()
    moves = Moves.from_edges(matrix.row, matrix.col, matrix.data, len(basins.optima))
    solutions = Solutions(basins.optima.astype(np.uint64)[:, None], problem.n_bits, problem.alleles)
    fitness = basins.fitness
    best = validate_optimum(None, float(fitness.min() if problem.minimize else fitness.max()), 0)
    if (tolerance := get_tolerance(problem)) and problem.optimum:
        fitness = np.where(np.abs(fitness - problem.optimum.fitness) <= tolerance, best, fitness)
    size, landscape = np.ones(len(solutions), np.int64), problem if isinstance(problem, Landscape) else None
    is_attractor = np.ones(len(solutions), bool)  # there are no runs whose ends would select some
    return LON(solutions, fitness, basins.sizes, is_attractor, moves, size, best, problem.minimize, landscape=landscape)


class _Climbs(NamedTuple):
    """A climb from solution s ends at `endpoints[starts[s] : starts[s] + counts[s]]`, with those `probabilities`."""

    starts: np.ndarray
    counts: np.ndarray
    endpoints: np.ndarray
    probabilities: np.ndarray
    stack: np.ndarray  # the path of the depth-first search
    accumulator: np.ndarray  # by endpoint; zero between solutions


def _climb_from_all_solutions(quality: np.ndarray, precision: float, pivot: str) -> _Climbs:
    size, n_bits = len(quality), len(quality).bit_length() - 1
    first, count, stack = (np.zeros(size, np.int32) for _ in range(3))
    climbs = _Climbs(first, count, np.empty(1 << 16, np.int32), np.empty(1 << 16), stack, np.zeros(size))
    done_count = used_count = 0
    while True:
        done_count, used_count = _resume_climbing(
            quality, precision, n_bits, pivot == "first", climbs, done_count, used_count, get_stop_flag()
        )
        raise_if_stopped()
        if used_count > MAX_MEMBERSHIPS or (done_count == size and count.sum() > MAX_MEMBERSHIPS):
            raise LonlabError(f"{pivot=} gives more than {MAX_MEMBERSHIPS:,} pairs of a solution and a basin")
        if done_count == size:
            return climbs
        climbs = climbs._replace(endpoints=np.tile(climbs.endpoints, 2), probabilities=np.tile(climbs.probabilities, 2))


@inline_subroutine
def _find_flips(quality: np.ndarray, precision: float, n_bits: int, first_improvement: bool, solution: int) -> int:
    """Return a mask of the bits whose flip gives the largest improvement, or with `first_improvement` any."""
    current = best = quality[solution]
    flips = 0
    for bit in range(n_bits):
        best = max(best, quality[solution ^ (1 << bit)])
    for bit in range(n_bits):
        neighbor = quality[solution ^ (1 << bit)]
        if not precision:  # exact ties need no branch, which would be mispredicted
            flips |= int((first_improvement | (neighbor == best)) & (neighbor > current)) << bit
        elif first_improvement or is_tied_compiled(neighbor, best, precision):
            flips |= int(neighbor > current and not is_tied_compiled(neighbor, current, precision)) << bit
    return flips


@kernel
def _resume_climbing(
    quality: np.ndarray,
    precision: float,
    n_bits: int,
    first_improvement: bool,
    climbs: _Climbs,
    done_count: int,
    used_count: int,
    stop_flag: np.ndarray,
) -> tuple[int, int]:
    """Climb from solution `done_count` onwards until `endpoints` is full. Return `done_count` and `used_count`.

    With only one flip to choose from, a solution shares its successor's slice.
    """
    first, count, endpoints, probabilities, stack, accumulator = climbs
    for start in range(done_count, len(quality)):
        stack[0], depth = start, int(count[start] == 0)
        while depth:
            solution = np.int64(stack[depth - 1])
            flips = _find_flips(quality, precision, n_bits, first_improvement, solution)
            flip_count, successor = 0, solution
            for bit in range(n_bits):
                if flips >> bit & 1:
                    flip_count, successor = flip_count + 1, solution ^ (1 << bit)
                    if count[successor] == 0:
                        break
            if flips and count[successor] == 0:
                stack[depth] = successor
                depth += 1
                continue
            depth -= 1
            if flip_count == 1:
                first[solution], count[solution] = first[successor], count[successor]
                continue
            required_count = used_count + 1
            for bit in range(n_bits):
                required_count += count[solution ^ (1 << bit)] * (flips >> bit & 1)
            if required_count > len(endpoints) or used_count > MAX_MEMBERSHIPS or is_flag_set(stop_flag):
                return start, used_count
            first[solution] = used_count
            if flip_count == 0:
                endpoints[used_count], accumulator[solution] = solution, 1.0
                used_count += 1
            for bit in range(n_bits):
                if flips >> bit & 1:
                    successor = solution ^ (1 << bit)
                    for entry in range(first[successor], first[successor] + count[successor]):
                        if accumulator[endpoints[entry]] == 0:
                            endpoints[used_count] = endpoints[entry]
                            used_count += 1
                        accumulator[endpoints[entry]] += probabilities[entry] / flip_count
            count[solution] = used_count - first[solution]
            for entry in range(first[solution], used_count):
                probabilities[entry], accumulator[endpoints[entry]] = accumulator[endpoints[entry]], 0.0
    return len(quality), used_count
