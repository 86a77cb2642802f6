"""The exact probability that a run of ILS reaches the global optimum."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lonlab._base.threads import raise_if_stopped, run_in_thread
from lonlab._values.bits import unpack_bits
from lonlab._values.ties import matches_optimum
from lonlab.errors import LonlabError, require_int
from lonlab.landscape.blackbox import Problem, get_tolerance
from lonlab.landscape.mk_landscape import Landscape
from lonlab.lon.exact import ExactBasins, compute_exact_basins

MAX_TRACKED_PLATEAU = 12
MAX_PLATEAU = 2000


def ils_success_probability(problem: Problem, flips: int = 5, patience: int = 100) -> float:
    """Return the exact probability that a run of `ILS(flips, patience)` succeeds, without a budget or a step limit.

    The `patience` counter resets at each new optimum of a plateau, so the visited set is tracked on plateaus of up to
    12 local optima. Larger ones give bounds, and an error reports them if they differ by more than 1e-9.

    Parameters
    ----------
    problem
        A Landscape or a BlackBox, of up to 24 bits.
    flips, patience
        As for `ILS`.

    Returns
    -------
    float
        The probability of reaching the problem's optimum, or its best solution if it states none.

    Examples
    --------
    >>> import lonlab
    >>> trap = lonlab.Landscape([[0, 1, 2]], [[3, 2, 2, 0, 2, 0, 0, 4]])
    >>> lonlab.ils_success_probability(trap, flips=1), lonlab.ils_success_probability(trap, flips=3)
    (0.5, 1.0)
    """
    low, high = ils_success_bounds(problem, flips, patience)
    if high - low > 1e-9:
        raise LonlabError(
            f"a plateau has more than {MAX_TRACKED_PLATEAU} local optima, so the probability is only known to "
            f"lie between {low:.6g} and {high:.6g}; ils_success_bounds returns these"
        )
    return (low + high) / 2


def ils_success_bounds(problem: Problem, flips: int = 5, patience: int = 100) -> tuple[float, float]:
    """Return bounds on `ils_success_probability`. They are equal unless a plateau has more than 12 local optima.

    Parameters
    ----------
    problem, flips, patience
        As for `ils_success_probability`.

    Returns
    -------
    low, high : float

    Examples
    --------
    >>> import lonlab
    >>> low, high = lonlab.ils_success_bounds(lonlab.BlackBox([0] * 63 + [1]), flips=2, patience=2)
    >>> 0 < low < high < 1
    True
    """
    require_int("flips", flips, 1)
    require_int("patience", patience, 1, 10**12)
    return run_in_thread(lambda: _compute_bounds(problem, flips, patience))


def _compute_bounds(problem: Problem, flips: int, patience: int) -> tuple[float, float]:
    basins = compute_exact_basins(problem)
    quality, is_optimal = _rank_optima(problem, basins)
    escapes = basins.compute_escape_matrix(flips).tocoo()
    rank_change = quality[escapes.col] - quality[escapes.row]
    improving, neutral = (
        sparse.csr_array((escapes.data[mask], (escapes.row[mask], escapes.col[mask])), escapes.shape)
        for mask in (rank_change > 0, (rank_change == 0) & (escapes.row != escapes.col))
    )
    stay_probability = 1 - improving.sum(axis=1) - neutral.sum(axis=1)
    plateau_labels = csgraph.connected_components(neutral, directed=False)[1]
    order = np.lexsort([plateau_labels, -quality])
    success = np.zeros((len(quality), 2))  # on arrival at each optimum: the lower and the upper bound
    success[is_optimal] = 1
    order = order[~is_optimal[order]]
    for nodes in np.split(order, np.flatnonzero(np.diff(plateau_labels[order])) + 1) if len(order) else []:
        raise_if_stopped()
        exits = [slice(improving.indptr[node], improving.indptr[node + 1]) for node in nodes]
        exit_success = np.array([improving.data[edges] @ success[improving.indices[edges]] for edges in exits])
        if len(nodes) > MAX_PLATEAU:
            raise LonlabError(f"a plateau has {len(nodes):,} local optima; the limit is {MAX_PLATEAU:,}")
        if exit_success.any():
            neutral_moves = neutral[nodes][:, nodes].toarray() if len(nodes) > 1 else 0
            transitions = np.diag(stay_probability[nodes]) + neutral_moves
            success[nodes] = _compute_plateau_success(transitions, exit_success, patience)
    low, high = basins.sizes @ success / 2**problem.n_bits
    return float(low), float(high)


def _rank_optima(problem: Problem, basins: ExactBasins) -> tuple[np.ndarray, np.ndarray]:
    """Return an integer for each local optimum that increases with its quality, and whether it is a success."""
    words = basins.optima.astype(np.uint64)[:, None]
    if isinstance(problem, Landscape):  # with a large penalty, scores distinguish sums that round to one float
        scores = problem.score_packed_solutions(words)
        return scores, (scores == scores.max()) & (scores > problem.forbidden_score)
    quality = problem.sign * basins.fitness
    target = problem.sign * problem.optimum.fitness if problem.optimum else quality.max()
    precision = problem.evaluate_batch(unpack_bits(words[:1], basins.n_bits))[1]
    tolerance = get_tolerance(problem)
    is_match = matches_optimum(quality, target, precision, rounded=problem.rounded_optimum, tolerance=tolerance)
    return np.unique(quality, return_inverse=True)[1], ((quality >= target) | is_match) & np.isfinite(quality)


def _sum_geometric_series(transitions: np.ndarray, exit_success: np.ndarray, term_count: int) -> np.ndarray:
    """Return (I + T + ... + T^(term_count - 1)) @ exit_success for T = `transitions`, by repeated squaring."""
    total = np.zeros_like(exit_success)
    while term_count:
        if term_count & 1:
            total = exit_success + transitions @ total
        exit_success = exit_success + transitions @ exit_success
        transitions, term_count = transitions @ transitions, term_count >> 1
    return total


def _compute_plateau_success(transitions: np.ndarray, exit_success: np.ndarray, patience: int) -> np.ndarray:
    """Return the bounds on success for a run that enters a plateau at each of its nodes."""
    size = len(transitions)
    if size > MAX_TRACKED_PLATEAU:  # the counter resets never (lower bound) or at every optimum (upper bound)
        low = _sum_geometric_series(transitions, exit_success[:, 0], patience)
        high = _sum_geometric_series(transitions, exit_success[:, 1], patience * size)
        return np.column_stack([low, high])

    @cache
    def compute_success_after_reset(visited: frozenset[int]) -> dict[int, np.ndarray]:
        nodes = sorted(visited)
        step_success = exit_success[nodes]
        for new_node in set(np.flatnonzero(transitions[nodes].any(axis=0)).tolist()) - visited:
            new_success = compute_success_after_reset(visited | {new_node})[new_node]
            step_success += transitions[nodes, new_node, None] * new_success
        success = _sum_geometric_series(transitions[np.ix_(nodes, nodes)], step_success, patience)
        return dict(zip(nodes, success, strict=True))

    return np.array([compute_success_after_reset(frozenset([node]))[node] for node in range(size)])
