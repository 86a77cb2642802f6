"""Find improving moves by enumeration, on problems that are out of reach of the dynamic programme."""

from collections.abc import Iterator
from itertools import combinations, islice
from math import comb

import numpy as np

from lonlab._base.threads import raise_if_stopped
from lonlab._jit.compilation import allocating_kernel, inline_subroutine
from lonlab._values.ties import are_tied, get_sign
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.landscape.tables import Tables

_BATCH_BITS = 2**18


def compute_improvements(problem: Problem, rows: np.ndarray, fitness: float) -> np.ndarray:
    """Return the signed fitness of each of `rows` that is strictly better than `fitness`, and -inf for the others."""
    values, precision = problem.evaluate_batch(rows)
    sign = get_sign(problem.minimize)
    return np.where((sign * values > sign * fitness) & ~are_tied(values, fitness, precision), sign * values, -np.inf)


def generate_neighbours(bits: np.ndarray, distance: int, max_count: int) -> Iterator[np.ndarray]:
    """Yield batches of the solutions at `distance` from `bits`, up to `max_count` in total."""
    moves = islice(combinations(range(len(bits)), distance), max_count)
    while batch := list(islice(moves, 1 + _BATCH_BITS // len(bits))):
        raise_if_stopped()
        rows = np.tile(bits, (len(batch), 1))
        rows[np.arange(len(batch))[:, None], np.array(batch, np.int64)] ^= 1
        yield rows


def enumerate_moves(
    problem: Problem, bits: np.ndarray, fitness: float, size: int, budget: int
) -> tuple[np.ndarray, int, bool]:
    """Score at most `budget` moves, looking for one of `size` bits. No smaller move may improve `bits`.

    Return the variables of the best improving move (none if there is none), the number of moves scored, and whether
    those were all. The gains of moves that share no clique add up, so the smallest improving move is connected. That
    does not hold for a forbidden solution, which improves only when all its forbidden entries are left at once.
    """
    if isinstance(problem, Landscape) and np.isfinite(fitness):
        return _enumerate_connected_moves(problem.flat, problem.substrings(bits), size, budget)
    best_quality, move, move_count = -np.inf, np.zeros(0, np.int64), comb(len(bits), size)
    for rows in generate_neighbours(bits, size, budget):
        quality = compute_improvements(problem, rows, fitness)
        if quality.max() > best_quality:
            best_quality, move = quality.max(), np.flatnonzero(rows[quality.argmax()] != bits)
    return move, min(move_count, budget), move_count <= budget


@inline_subroutine
def _flip_variable(tables: Tables, substrings: np.ndarray, variable: int) -> int:
    """Flip `variable` in `substrings`, and return the gain."""
    gain = 0
    for link in range(tables.link_starts[variable], tables.link_starts[variable + 1]):
        clique = tables.link_cliques[link]
        gain -= tables.scores[tables.score_starts[clique] + substrings[clique]]
        substrings[clique] ^= tables.link_masks[link]
        gain += tables.scores[tables.score_starts[clique] + substrings[clique]]
    return gain


@allocating_kernel
def _enumerate_connected_moves(
    tables: Tables, substrings: np.ndarray, size: int, budget: int
) -> tuple[np.ndarray, int, bool]:
    """Visit each connected set of up to `size` variables once, by depth-first search from its lowest variable.

    At each depth the search takes `queue[cursors[depth]]`, and queues those of its neighbours that are not yet queued.
    """
    n_bits = len(tables.link_starts) - 1
    queue, is_queued = np.zeros(n_bits, np.int64), np.zeros(n_bits, np.bool_)
    cursors, stops, best_move = np.zeros(size, np.int64), np.ones(size, np.int64), np.zeros(size, np.int64)
    gain, best_gain, evaluations = 0, 0, 0
    for root in range(n_bits):
        queue[0], cursors[0], depth = root, 0, 0
        while cursors[0] == 0:
            if cursors[depth] == stops[depth]:
                depth -= 1
                for index in range(stops[depth], stops[depth + 1]):
                    is_queued[queue[index]] = False
            elif evaluations == budget:
                return best_move[: size if best_gain else 0], evaluations, False
            else:
                variable = queue[cursors[depth]]
                gain, evaluations = gain + _flip_variable(tables, substrings, variable), evaluations + 1
                if depth + 1 < size:
                    stop = stops[depth]
                    for clique in tables.link_cliques[tables.link_starts[variable] : tables.link_starts[variable + 1]]:
                        for member in range(tables.member_starts[clique], tables.member_starts[clique + 1]):
                            neighbour = tables.members[member]
                            if neighbour > root and not is_queued[neighbour]:
                                queue[stop], is_queued[neighbour], stop = neighbour, True, stop + 1
                    cursors[depth + 1], stops[depth + 1], depth = cursors[depth] + 1, stop, depth + 1
                    continue
                if gain > best_gain:
                    best_gain = gain
                    for index in range(size):
                        best_move[index] = queue[cursors[index]]
            gain += _flip_variable(tables, substrings, queue[cursors[depth]])
            cursors[depth] += 1
    return best_move[: size if best_gain else 0], evaluations, True
