"""A problem that exposes only the fitness of a solution."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from lonlab._base.caching import cached_property
from lonlab._base.frozen import Frozen, make_read_only
from lonlab._base.summary import SummaryMixin
from lonlab._values.bits import encode_table_index, is_bit_array, parse_bits, unpack_bits
from lonlab._values.fitness import (
    require_direction,
    require_nonnegative,
    require_optimum,
    validate_fitness,
    validate_fitness_values,
)
from lonlab._values.locations import Location, format_location, require_location
from lonlab._values.solution_keys import format_solution_key
from lonlab._values.ties import (
    FLOAT32_PRECISION,
    FLOAT64_PRECISION,
    are_tied,
    get_sign,
    matches_optimum,
    merge_ties_to_best,
)
from lonlab.errors import LonlabError, require_int, require_type
from lonlab.landscape.config import MAX_CLIQUE_SIZE
from lonlab.landscape.ioh_problems import get_ioh_properties, is_ioh_problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.landscape.optimum import validate_optimum
from lonlab.landscape.tables import Tables, build_tables

MAX_BITS = 100_000


@dataclass(frozen=True)
class KnownOptimum:
    """A black box's optimal fitness, and the number of solutions that have it if that is known."""

    fitness: float
    count: int | None = None


class BlackBox(SummaryMixin, Frozen):
    """A problem given as a Python function, a numba function, a table of all 2^N values, or an `ioh` problem.

    Parameters
    ----------
    function
        A function of one int64 array of 0s and 1s. It may return -inf (inf when minimising) for a forbidden
        solution. A table is indexed with variable 0 as the most significant bit, and gives its own length and
        optimum. An `ioh` problem gives its length, direction and optimum.
    n_bits
        The length of a solution. Without it, the function takes any type of solution, such as a tour or a real
        vector, for `IteratedLocalSearch`, `BasinHopping` or a search of your own.
    optimum
        The best possible fitness, if it is known. One such as 6.666667 is treated as rounded. "unknown" ignores the
        optimum that an `ioh` problem reports. That is also the default where ioh 0.4.2 reports a wrong one: W-model,
        inverted and constrained problems, MIS beyond instance 1, ConcatenatedTrap at lengths that are not a multiple
        of 5, and NQueens at 4 and 9 bits.
    minimize
        Whether lower is better. By default, higher is.
    vectorized
        Whether the function takes a batch, with one solution per row, and returns a value for each.
    version
        A label for the current behaviour of the function. A sweep does not reuse results of another version.
    alleles
        For each variable, the letter of bit 0 followed by the letter of bit 1, as in `("AG", "KR")`. `evaluate` then
        accepts "AK" as well as "00".
    tolerance
        The absolute difference from `optimum` within which a fitness counts as the optimum, such as 1e-6 for a
        continuous function. It does not tie other values.
    location
        Which solutions are the same node of a mined LON: those whose coordinates agree when rounded to this number
        of decimals, or those for which this function returns the same value, such as a tour's canonical form. The
        function must not modify its argument. A trace keeps both the solutions and their locations.

    Examples
    --------
    >>> import lonlab
    >>> ones = lonlab.BlackBox(lambda batch: batch.sum(axis=1), 4, optimum=4, vectorized=True)
    >>> ones.evaluate("0111"), ones.evaluate(["0000", "1100"]).tolist()
    (3.0, [0.0, 2.0])
    """

    function: Any
    table: np.ndarray | None
    n_bits: Any  # an int, or None for other types of solution
    minimize: bool
    optimum: KnownOptimum | None
    vectorized: bool
    version: str | None
    alleles: tuple[str, ...] | None
    tolerance: float | None
    location: Location | None
    rounded_optimum: bool  # whether the user stated the optimum, perhaps to a few digits
    _precision: float
    exact = False

    def __init__(
        self,
        function: Callable[..., Any] | ArrayLike,
        n_bits: int | None = None,
        *,
        optimum: float | Literal["unknown"] | None = None,
        minimize: bool | None = None,
        vectorized: bool = False,
        version: str | int | None = None,
        alleles: Sequence[str] | None = None,
        tolerance: float | None = None,
        location: Location | None = None,
    ) -> None:
        require_type("vectorized", vectorized, bool | np.bool_, "True or False")
        require_type("version", version, str | int | None, "a string or an integer")
        is_unknown = isinstance(optimum, str) and optimum == "unknown"
        best_fitness = None if is_unknown else require_optimum(optimum)
        optimum_count, table, precision = None, None, FLOAT64_PRECISION
        n_bits = None if n_bits is None else require_int("n_bits", n_bits, 1, MAX_BITS)
        minimize = None if minimize is None else require_direction(minimize)
        if not callable(function):
            table, precision = _validate_table(function, bool(minimize))
            n_bits = _require_equal("n_bits", n_bits, len(table).bit_length() - 1)
            if best_fitness == 0:
                table[matches_optimum(table, 0, precision)] = 0
            best_fitness = validate_optimum(best_fitness, float(table.min() if minimize else table.max()), precision)
            function, optimum_count = table, int(are_tied(table, best_fitness, precision).sum())
        elif is_ioh_problem(function):
            ioh_bits, ioh_minimize, ioh_optimum = get_ioh_properties(function)
            n_bits = _require_equal("n_bits", n_bits, ioh_bits)
            minimize = _require_equal("minimize", minimize, ioh_minimize)
            best_fitness = ioh_optimum if best_fitness is None else best_fitness
        if tolerance is not None and (is_unknown or best_fitness is None):
            raise LonlabError(f"tolerance={tolerance!r} is a difference from the optimum, so it requires optimum")
        if n_bits and location is not None and not callable(location):
            raise LonlabError(f"location must be a function for a problem with n_bits, not {location!r}")
        self._set_attributes(
            function=function,
            table=table,
            n_bits=n_bits,
            minimize=bool(minimize),
            optimum=None if is_unknown or best_fitness is None else KnownOptimum(best_fitness, optimum_count),
            vectorized=bool(vectorized) and table is None,
            version=None if version is None else str(version),
            rounded_optimum=optimum is not None and not is_unknown and table is None,
            alleles=None if alleles is None else _validate_alleles(alleles, n_bits),
            tolerance=None if tolerance is None else require_nonnegative("tolerance", tolerance),
            location=None if location is None else require_location(location),
            _precision=precision,
        )

    @cached_property
    def precision(self) -> float:
        """The precision that is known before any evaluation. A Python function's shows in the dtype that it returns."""
        if is_jitted(self.function) and self.n_bits and not self.vectorized:
            try:
                template: Any = self.function.get_call_template((numba.int64[::1],), {})[0]
            except numba.TypingError:
                return FLOAT64_PRECISION  # calling the function reports this error
            if any(signature.return_type == numba.float32 for signature in template.cases):
                return FLOAT32_PRECISION
        return self._precision

    def evaluate(self, solutions: Any) -> Any:
        """Return the fitness of one solution (a float) or of each row of a batch (an array). A call does the same.

        Without `n_bits` the argument is one solution, whatever its shape.
        """
        if self.n_bits is None:
            solution = solutions
        elif is_bit_array(solutions, self.n_bits):
            solution = solutions.astype(np.int64)
        else:
            bits = parse_bits(solutions, self.n_bits, self.alleles)
            if bits.ndim == 2:
                return self.evaluate_batch(bits)[0]
            solution = bits.astype(np.int64)
        if self.vectorized or self.table is not None:
            return float(self.evaluate_batch([solution] if self.n_bits is None else solution[None])[0][0])
        value = self.function(solution)
        if isinstance(value, (tuple, list, np.ndarray)):  # DEAP and others return a sequence of one value
            return float(
                validate_fitness_values(value, 1, self.minimize, lambda _: format_solution_key(solutions))[0][0]
            )
        return validate_fitness(value, self.minimize, lambda: format_solution_key(solutions))

    __call__ = evaluate

    def evaluate_batch(self, rows: Any) -> tuple[np.ndarray, float]:
        """Return the fitness of each of `rows`, and the precision of those values. Bits are not validated."""
        if self.table is not None:
            return self.table[encode_table_index(rows)], self.precision
        batch = rows if self.n_bits is None else rows.astype(np.int64)  # the function may keep or modify this copy
        if self.vectorized and len(rows):
            values = self.function(_stack_arrays(batch))
        else:
            values = [self.function(row) for row in batch]
        fitness, precision = validate_fitness_values(
            values, len(rows), self.minimize, lambda row: format_solution_key(rows[row])
        )
        return fitness, max(precision, self.precision)

    def end_run(self) -> None:
        """Reset an `ioh` problem, so that an attached logger starts a new run."""
        if is_ioh_problem(self.function):
            self.function.reset()

    @cached_property
    def _ranking(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct qualities of a table, worst first, and each entry's rank. Tied entries share a rank."""
        assert self.table is not None
        quality = self.sign * merge_ties_to_best(self.table, self.minimize, self.precision)
        return make_read_only(np.unique(quality, return_inverse=True))

    @cached_property
    def flat(self) -> Tables:
        """The tables that kernels read: one clique of ranks for a table, and no cliques for a function."""
        sizes = np.array([] if self.table is None else [self.n_bits], np.int64)
        scores = np.zeros(0, np.int64) if self.table is None else self._ranking[1]
        return build_tables(np.arange(sizes.sum()), sizes, scores, self.n_bits)

    @property
    def sign(self) -> float:
        return float(get_sign(self.minimize))

    def encode_fitness(self, fitness: float) -> int:
        """Return the lowest score whose fitness is at least as good as `fitness`."""
        value = np.array(self.sign * fitness + 0.0)
        if self.table is not None:
            return int(np.searchsorted(self._ranking[0], value))
        return int(_invert_negative_patterns(value.view(np.int64)))

    def decode_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the fitness of the integer `scores` that kernels maximize."""
        values = _invert_negative_patterns(scores).view(float) if self.table is None else self._ranking[0][scores]
        return self.sign * values + 0.0

    def summary(self) -> dict[str, object]:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return {
            "source": name if self.table is None else "table",
            "variables": self.n_bits or "any",
            "goal": "minimise" if self.minimize else "maximise",
            "optimum": self.optimum.fitness if self.optimum else "unknown",
        }


Problem = Landscape | BlackBox


def require_problem(problem: object, *, bits: bool = True) -> None:
    """Raise unless `problem` is a Landscape or a BlackBox, over bit strings if `bits` is true."""
    if not isinstance(problem, Problem):
        raise LonlabError(
            f"expected a Landscape or a BlackBox, not {type(problem).__name__}; "
            "wrap a function as lonlab.BlackBox(function, n_bits)"
        )
    if bits and problem.n_bits is None:
        raise LonlabError("this needs a problem over bit strings, but n_bits is None; pass n_bits to the BlackBox")


def get_tolerance(problem: Problem) -> float:
    """Return the absolute difference from the optimum within which a fitness counts as the optimum."""
    return (problem.tolerance or 0.0) if isinstance(problem, BlackBox) else 0.0


def locate_packed_solutions(problem: Problem, words: np.ndarray) -> np.ndarray | None:
    """Return the name of the location of each row of `words`, or None if `problem` has no `location`."""
    if not isinstance(problem, BlackBox) or problem.location is None:
        return None
    solutions = (unpack_bits(row, problem.n_bits).astype(np.int64) for row in words)
    return np.array([format_location(solution, problem.location) for solution in solutions], object)


def _stack_arrays(solutions: Any) -> Any:
    """Stack a list of arrays of equal shape. Return anything else unchanged."""
    if isinstance(solutions, list) and all(isinstance(solution, np.ndarray) for solution in solutions):
        return np.stack(solutions) if len({solution.shape for solution in solutions}) == 1 else solutions
    return solutions


def _invert_negative_patterns(pattern: np.ndarray) -> np.ndarray:
    """Map the bit patterns of floats to integers in the same order. The mapping is its own inverse."""
    return pattern ^ ((pattern >> 63) & (2**63 - 1))


def _require_equal(name: str, argument: Any, actual: Any) -> Any:
    """Return the problem's `actual` value of the parameter `name`. Raise if `argument` differs from it."""
    if argument is not None and argument != actual:
        raise LonlabError(f"{name}={argument} conflicts with the problem, which has {name}={actual}")
    return actual


def _validate_alleles(alleles: Sequence[str], n_bits: int | None) -> tuple[str, ...]:
    require_type("alleles", alleles, list | tuple, "a list of two-letter strings")
    if len(alleles) != n_bits:
        raise LonlabError(f"alleles has {len(alleles)} entries, but n_bits is {n_bits}")
    for index, letters in enumerate(alleles):
        if not isinstance(letters, str) or len(letters) != 2 or letters[0] == letters[1]:
            raise LonlabError(f"alleles[{index}] must be a string of two different letters, not {letters!r}")
    return tuple(alleles)


def _validate_table(values: Any, minimize: bool) -> tuple[np.ndarray, float]:
    """Return a table of 2^N fitness values as floats, and its precision."""
    try:
        shape = np.shape(values)
    except ValueError:
        shape = ()
    if not shape:
        raise LonlabError(
            f"function must be a callable, an ioh problem or a table of numbers, not {reprlib.repr(values)}"
        )
    n_bits = shape[0].bit_length() - 1
    if not 1 <= n_bits <= MAX_CLIQUE_SIZE or shape != (2**n_bits,):
        raise LonlabError(f"a table must have 2^N values for N from 1 to {MAX_CLIQUE_SIZE}; its shape is {shape}")
    return validate_fitness_values(values, shape[0], minimize, lambda index: f"{index:0{n_bits}b}")
