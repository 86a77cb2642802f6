"""The smallest move that improves a solution, and the best fitness at every Hamming distance from it."""

import math
from dataclasses import dataclass
from itertools import accumulate, takewhile

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lonlab._base.frozen import make_read_only
from lonlab._base.threads import raise_if_stopped
from lonlab._values.bits import decode_table_index, flip_bits, pack_bits
from lonlab._values.ties import get_sign, matches_optimum
from lonlab.analysis.escape_dynamic_programming import MAX_STATES, minimize_loss_by_distance
from lonlab.analysis.escape_enumeration import compute_improvements, enumerate_moves, generate_neighbours
from lonlab.analysis.solution_comparison import group_variables, parse_solution
from lonlab.errors import LonlabError, require_int
from lonlab.landscape.blackbox import Problem, require_problem
from lonlab.landscape.decomposition import Decomposition, find_decomposition
from lonlab.landscape.dynamic_programming import Messages, compute_messages
from lonlab.landscape.mk_landscape import Landscape
from lonlab.landscape.tables import Tables, build_tables

_LARGE_BUDGET, _SMALL_BUDGET = 1_000_000, 100_000
_MAX_SUBPROBLEM_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class Escape:
    """The smallest improving move that `find_escape` found. The escape distance is from `lower_bound` to `distance`.

    Attributes
    ----------
    distance, solution, fitness
        The number of bits that the move flips, the solution that it gives, and that solution's fitness. They are
        None if no improving move was found.
    variables
        The variables that the move flips, in ascending order.
    lower_bound
        No move of fewer bits improves the solution. It is infinite for a global optimum.
    evaluations
        The number of moves that were enumerated, which is 0 where dynamic programming gives the answer.
    exact
        Whether `distance` is the escape distance, or the solution is known to be a global optimum.

    Examples
    --------
    >>> import lonlab
    >>> escape = lonlab.find_escape(lonlab.Landscape([[0, 1]], [[9, 4, 4, 10]]), "11")
    >>> escape.distance, escape.lower_bound, escape.exact
    (None, inf, True)
    """

    distance: int | None
    solution: np.ndarray | None
    fitness: float | None
    variables: np.ndarray
    lower_bound: float
    evaluations: int

    @property
    def exact(self) -> bool:
        return self.lower_bound in (self.distance, math.inf)


def find_escape(
    problem: Problem,
    solution: ArrayLike,
    max_distance: int | None = None,
    *,
    reference: ArrayLike | None = None,
    budget: int | None = None,
) -> Escape:
    """Find the smallest move that strictly improves a solution. Its number of bits is the escape distance.

    On a landscape whose optimum can be computed the result is exact at any distance, and the move is the best of its
    size. That takes time linear in the length for a given distance, and at most 2^28 states of 8 bytes. On other
    problems, and past that limit, moves are enumerated by size until `budget` is spent, which may leave only bounds.

    Parameters
    ----------
    problem
        A Landscape, or a BlackBox over bits. A tie is not an improvement.
    solution
        A bit string, or a row of bits.
    max_distance
        The largest size of move to search for. By default there is no limit.
    reference
        A better solution, such as the best known. If the search finds no move, the result is the smallest improving
        part found of the difference to it, which may exceed `max_distance`. One that is not better is ignored.
    budget
        The number of moves to enumerate. By default it is 1,000,000 on a landscape, where only connected moves are
        scored, and 100,000 on a black box or from a forbidden solution. Reducing the difference to `reference` takes
        about one more evaluation per differing bit.

    Returns
    -------
    Escape

    Examples
    --------
    >>> import lonlab
    >>> traps = lonlab.Landscape([[0, 1], [1, 2], [3, 4]], [[9, 4, 4, 10]] * 3)
    >>> escape = lonlab.find_escape(traps, "00011")
    >>> escape.distance, escape.variables.tolist(), escape.fitness, escape.exact
    (3, [0, 1, 2], 30.0, True)
    """
    bits, max_distance = _validate_arguments(problem, solution, max_distance)
    reference_bits = None if reference is None else parse_solution("reference", reference, problem)
    budget = None if budget is None else require_int("budget", budget, 0)
    move, lower_bound, evaluations = np.zeros(0, np.int64), 1.0, 0
    if isinstance(problem, Landscape) and problem.decomposition and problem.optimum:
        tree, messages, score = problem.decomposition, problem.optimum.messages, _score_solution(problem, bits)
        move, lower_bound = _find_exact_move(problem.flat, tree, messages, bits, score, max_distance)
    if not len(move) and lower_bound < math.inf:
        fitness = problem.evaluate(bits)
        if _is_known_optimum(problem, fitness, reference_bits):
            lower_bound = math.inf
        if budget is None:
            budget = _LARGE_BUDGET if isinstance(problem, Landscape) and fitness > -math.inf else _SMALL_BUDGET
        while not len(move) and lower_bound <= max_distance and evaluations < budget:
            raise_if_stopped()
            move, count, is_complete = enumerate_moves(problem, bits, fitness, int(lower_bound), budget - evaluations)
            evaluations, lower_bound = evaluations + count, lower_bound + (is_complete and not len(move))
        if not len(move) and reference_bits is not None and lower_bound <= len(bits):
            move = _reduce_difference(problem, bits, fitness, reference_bits)
    lower_bound = math.inf if lower_bound > len(bits) else int(lower_bound)
    improved = make_read_only(flip_bits(bits, move)) if len(move) else None
    new_fitness = None if improved is None else problem.evaluate(improved)
    problem.end_run()
    return Escape(len(move) or None, improved, new_fitness, make_read_only(np.sort(move)), lower_bound, evaluations)


def compute_escape_profile(landscape: Problem, solution: ArrayLike, max_distance: int | None = None) -> pd.DataFrame:
    """Compute the exact best fitness at every Hamming distance from a solution.

    Parameters
    ----------
    landscape
        A Landscape, or a BlackBox over bits. Unless its optimum can be computed from its cliques, every solution
        within `max_distance` is evaluated, and there may be at most 1,000,000.
    solution
        A bit string, or a row of bits.
    max_distance
        The largest distance. By default it is the length, or the largest that 100,000 evaluations cover. Dynamic
        programming takes time and memory in proportion to the length times this distance, up to 2^28 states.

    Returns
    -------
    DataFrame
        A row per `distance` from 0, with the `best_fitness` at exactly that distance. It is -inf (inf when minimising)
        where every solution is forbidden.

    Examples
    --------
    >>> import lonlab
    >>> traps = lonlab.Landscape([[0, 1], [1, 2]], [[9, 4, 4, 10]] * 2)
    >>> lonlab.compute_escape_profile(traps, "000").best_fitness.tolist()
    [18.0, 13.0, 14.0, 20.0]
    """
    bits, radius = _validate_arguments(landscape, solution, max_distance)
    if isinstance(landscape, Landscape) and landscape.decomposition and landscape.optimum:
        tree, messages = landscape.decomposition, landscape.optimum.messages
        max_loss = int(messages.scores[0]) - landscape.forbidden_score
        losses = minimize_loss_by_distance(landscape.flat, tree, messages, bits, max_loss, radius)[0]
        if not len(losses):
            raise LonlabError(f"max_distance={radius:,} needs more than {MAX_STATES:,} states; pass a smaller one")
        fitness = landscape.decode_scores(messages.scores[0] - losses)
    else:
        budget = _SMALL_BUDGET if max_distance is None else _LARGE_BUDGET
        counts = accumulate(math.comb(len(bits), distance) for distance in range(1, radius + 1))
        max_radius = len(list(takewhile(lambda count: count <= budget, counts)))
        if max_distance is not None and radius > max_radius:
            raise LonlabError(
                f"max_distance={max_distance:,} needs more than {budget:,} evaluations; the limit is {max_radius} here"
            )
        fitness = np.array([_find_best_fitness(landscape, bits, distance) for distance in range(max_radius + 1)])
        landscape.end_run()
    return pd.DataFrame({"distance": np.arange(len(fitness)), "best_fitness": fitness})


def _find_best_fitness(problem: Problem, bits: np.ndarray, distance: int) -> float:
    sign, batches = get_sign(problem.minimize), generate_neighbours(bits, distance, _LARGE_BUDGET)
    return sign * max((sign * problem.evaluate_batch(rows)[0]).max() for rows in batches)


def _validate_arguments(problem: Problem, solution: ArrayLike, max_distance: int | None) -> tuple[np.ndarray, int]:
    """Return the bits of `solution`, and `max_distance` capped at the length."""
    require_problem(problem)
    bits = parse_solution("solution", solution, problem)
    return bits, len(bits) if max_distance is None else min(require_int("max_distance", max_distance, 0), len(bits))


def _score_solution(landscape: Landscape, bits: np.ndarray) -> int:
    return int(landscape.score_packed_solutions(pack_bits(bits[None]))[0])


def _is_known_optimum(problem: Problem, fitness: float, reference: np.ndarray | None) -> bool:
    """Return whether `fitness` is the problem's optimum. A better `reference` disproves a stated optimum."""
    optimum, rounded = problem.optimum, problem.rounded_optimum
    if not optimum or not matches_optimum(np.array([fitness]), optimum.fitness, problem.precision, rounded=rounded)[0]:
        return False
    return reference is None or compute_improvements(problem, reference[None], fitness)[0] == -math.inf


def _find_exact_move(
    tables: Tables, tree: Decomposition, messages: Messages, bits: np.ndarray, score: int, max_distance: int
) -> tuple[np.ndarray, float]:
    """Return the smallest move to a score above `score`, or an empty one, and a lower bound on its size."""
    max_loss, radius, move = int(messages.scores[0]) - score, 0, np.zeros(0, np.int64)
    if max_loss <= 0:
        return move, math.inf
    while radius < max_distance and not len(move):  # geometric growth keeps the cost proportional to the distance
        next_radius = min(max(2, 8 * radius), max_distance)
        losses, nearest = minimize_loss_by_distance(tables, tree, messages, bits, max_loss, next_radius)
        if len(losses):
            radius, move = next_radius, (nearest != bits).nonzero()[0]
        else:  # too many states
            max_distance = (radius + next_radius) // 2
    return move, len(move) or radius + 1


def _reduce_difference(problem: Problem, bits: np.ndarray, fitness: float, reference: np.ndarray) -> np.ndarray:
    """Return a small improving subset of the variables in which `reference` differs, or none if it is not better."""

    def is_improving(variables: np.ndarray) -> bool:
        return compute_improvements(problem, flip_bits(bits, variables)[None], fitness)[0] > -math.inf

    move = np.flatnonzero(bits != reference)
    if not len(move) or not is_improving(move):
        return move[:0]
    if isinstance(problem, Landscape):
        tables, constant = _restrict_tables(problem, bits, move)
        tree = make_read_only(find_decomposition(tables))  # writeable arrays would compile the kernels again
        if tree and (1 << tree.bag_sizes).sum() <= _MAX_SUBPROBLEM_ENTRIES:
            origin, score = np.zeros(len(move), np.int8), _score_solution(problem, bits) - constant
            messages = make_read_only(compute_messages(tables, tree))
            subset = _find_exact_move(tables, tree, messages, origin, score, len(move))[0]
            if len(subset):
                return move[subset]
        groups = sorted((variables for variables, _ in group_variables(problem, move)), key=len)
        move = next(filter(is_improving, groups), move)
    for variable in move:
        if len(move) > 1 and is_improving(smaller_move := move[move != variable]):
            move = smaller_move
    return move


def _restrict_tables(landscape: Landscape, bits: np.ndarray, variables: np.ndarray) -> tuple[Tables, int]:
    """Return tables over the flips of the ascending `variables` alone, and the score of the cliques without them."""
    flat, is_free = landscape.flat, np.isin(np.arange(len(bits)), variables)
    members, scores, constant = [], [], 0
    for clique, start, index in zip(landscape.cliques, flat.score_starts, landscape.substrings(bits), strict=False):
        columns = np.flatnonzero(is_free[clique])
        if len(columns):
            masks = decode_table_index(np.arange(1 << len(columns)), len(columns)) @ (1 << (len(clique) - 1 - columns))
            members.append(np.searchsorted(variables, clique[columns]))
            scores.append(flat.scores[start + (index ^ masks)])
        else:
            constant += int(flat.scores[start + index])
    sizes = np.array([len(clique) for clique in members])
    return build_tables(np.concatenate(members), sizes, np.concatenate(scores), len(variables)), constant
