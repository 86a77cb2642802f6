"""The blocks that a solution lacks: groups of interacting variables in which it differs from a reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lonlab._values.bits import flip_bits
from lonlab._values.ties import get_sign, is_tied
from lonlab.analysis.solution_comparison import differing_groups
from lonlab.landscape.blackbox import BlackBox, Problem

_MAX_PARTIAL_MOVES = 16


class Block(NamedTuple):
    variables: list[int]
    gain: float  # of copying this block alone from the reference; positive is better, also when minimising
    flat: bool  # whether every partial move that was tried leaves the fitness unchanged


def find_missing_blocks(problem: Problem, bits: np.ndarray, reference: np.ndarray, precision: float) -> Iterator[Block]:
    """Yield the blocks that improve `bits` when they are copied from `reference`, largest first."""
    if isinstance(problem, BlackBox):
        groups = _probe_groups(problem, reference, np.flatnonzero(bits != reference).tolist(), precision)
    else:
        groups = differing_groups(problem, bits, reference).variables.tolist()
    fitness = problem.evaluate(bits)
    for variables in sorted(groups, key=len, reverse=True):
        new_fitness = _evaluate_flip(problem, bits, variables)
        gain = get_sign(problem.minimize) * (new_fitness - fitness)  # NaN if both solutions are forbidden
        if np.isnan(gain) or (gain > 0 and not is_tied(new_fitness, fitness, precision)):
            lengths = np.unique(np.linspace(1, len(variables) - 1, _MAX_PARTIAL_MOVES).astype(int))
            moves = [part for length in lengths for part in (variables[:length], variables[length:])]
            is_flat = len(variables) > 1 and all(
                is_tied(_evaluate_flip(problem, bits, move), fitness, precision) for move in moves
            )
            yield Block(variables, gain, is_flat)


def _evaluate_flip(problem: Problem, bits: np.ndarray, variables: list[int]) -> float:
    return problem.evaluate(flip_bits(bits, variables))


def _probe_groups(problem: BlackBox, reference: np.ndarray, variables: list[int], precision: float) -> list[list[int]]:
    """Partition `variables` so that the effects of flipping different groups in `reference` add up."""
    reference_fitness = problem.evaluate(reference)

    def find_interacting(group: list[int], group_fitness: float, candidates: list[int]) -> list[int]:
        together = reference_fitness + _evaluate_flip(problem, reference, group + candidates)
        if is_tied(together, group_fitness + _evaluate_flip(problem, reference, candidates), precision):
            return []
        if len(candidates) == 1:
            return candidates
        halves = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        # An interaction that neither half shows needs variables of both.
        return [variable for half in halves for variable in find_interacting(group, group_fitness, half)] or candidates

    groups = []
    while variables:
        group: list[int] = []
        added = variables[:1]
        while added:
            group, variables = group + added, sorted(set(variables) - set(added))
            added = variables and find_interacting(group, _evaluate_flip(problem, reference, group), variables)
        groups.append(sorted(group))
    return groups
