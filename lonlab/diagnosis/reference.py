"""The solution that the runs of a diagnosis are compared with, and the fitness that counts as success."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lonlab._values.bits import parse_bits
from lonlab._values.ties import are_tied, get_sign, is_tied
from lonlab.analysis.nearest_optimum import find_nearest_optimum
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.trace.trace import BestSolution, Trace

GIVEN, EXACT, BEST_FOUND = "given solution", "nearest exact optimum", "best solution found"


class Reference(NamedTuple):
    problem: Problem
    source: str
    bits: np.ndarray
    fitness: float

    @property
    def target(self) -> float:
        """The fitness that counts as success. A stated optimum is the target even if no solution has reached it."""
        return self.problem.optimum.fitness if self.source != GIVEN and self.problem.optimum else self.fitness

    def get_successes(self, trace: Trace) -> np.ndarray:
        """Return, by run, whether it reached `target`."""
        if self.target == trace.optimum:
            return trace.succeeded
        is_better = get_sign(trace.minimize) * trace.best_fitness > get_sign(trace.minimize) * self.target
        return is_better | are_tied(trace.best_fitness, self.target, trace.precision)

    def find_nearest(self, bits: np.ndarray, precision: float) -> np.ndarray:
        """Return the solution to compare `bits` with."""
        if self.source == EXACT and isinstance(self.problem, Landscape):
            return find_nearest_optimum(self.problem, bits)
        # MAX-CUT, spin glasses and partitioning do not distinguish a solution from its complement.
        complement = 1 - self.bits
        is_nearer = (bits != self.bits).mean() > 0.5
        if is_nearer and is_tied(self.problem.evaluate(complement), self.fitness, precision):
            return complement
        return self.bits


def choose_reference(problem: Problem, given_bits: np.ndarray | None, traces: Iterable[Trace]) -> Reference:
    """Return `given_bits`, or else an exact optimum, or else the best solution of `traces`."""
    if given_bits is not None:
        return Reference(problem, GIVEN, given_bits, problem.evaluate(given_bits))
    if isinstance(problem, Landscape) and problem.optimum and problem.exact:
        return Reference(problem, EXACT, problem.optimum.solution, problem.optimum.fitness)
    solution, fitness = find_best_solution(traces)
    return Reference(problem, BEST_FOUND, parse_bits(solution, problem.n_bits, problem.alleles), fitness)


def find_best_solution(traces: Iterable[Trace]) -> BestSolution:
    """Return the best solution of all runs of `traces`."""
    return max(traces, key=lambda trace: (get_sign(trace.minimize) * trace.best_fitness).max()).get_best_solution()
