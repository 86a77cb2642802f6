"""The trace type that all searches, recorders and file readers return."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from lonlab._base.caching import cached_property
from lonlab._base.frozen import Frozen, make_read_only
from lonlab._base.summary import SummaryMixin
from lonlab._values.fitness import require_optimum
from lonlab._values.ties import FLOAT64_PRECISION, are_tied, get_sign, matches_optimum, merge_ties
from lonlab.errors import require_int
from lonlab.trace.history import History
from lonlab.trace.improvements import Improvements
from lonlab.trace.run_records import UNKNOWN, RunRecords, to_nullable_array
from lonlab.trace.solutions import Solutions, factorize_names

if TYPE_CHECKING:  # importing it loads numba, which a recorded or stored trace does not need
    from lonlab.landscape.mk_landscape import Landscape

_NODE_ARRAYS = ("fitness", "varied", "locations")
_VISIT_ARRAYS = ("run", "layer", "node", "evaluations", "path", "visit_fitness")


class BestSolution(NamedTuple):
    """The best solution of a trace, with its fitness."""

    solution: str
    fitness: float


@dataclass(frozen=True, eq=False, repr=False)
class Trace(SummaryMixin, Frozen):
    """An immutable record of what a search visited in each run. Searches, `Recorder` and `read_trace` return one.

    A run is a sequence of layers. A layer is one accepted solution, or all best solutions of a generation.
    `runs` and `visits` show the trace as tables. A run's success depends only on the values that it observed itself.

    Attributes
    ----------
    solutions, fitness
        The distinct solutions (the nodes), and the best value that any visit observed for each.
    run, layer, node
        One element per visit, sorted by run and layer. `node` indexes `solutions` and `fitness`.
    by_run
        The labels of the runs, and the columns of `effort` as arrays, with -1 where a count is unknown.
    optimum, minimize
        The best possible fitness, or None if it is unknown, and whether lower is better.
    exact
        Whether the values and the optimum were computed without rounding errors.
    history
        By run and generation, the populations that were recorded.
    evaluations
        By visit, the run's evaluation count when it first evaluated the solution; -1 where that is unknown.
    path
        By visit, the number of restarts in its run so far. No edge joins two paths.
    precision
        The relative difference within which two values are tied.
    varied
        By node, whether it was observed with several values. None if no node was.
    details
        Further columns of `visits`.
    landscape
        The Mk landscape that was searched, if it was one. Files store only its checksum, `landscape_digest`.
    seed
        The seed of the search, or None if a lonlab search did not produce the trace.
    visit_fitness
        By visit, the value that the run observed. None if each equals the `fitness` of its node.
    improvements
        The arrays `run`, `evaluation` and `fitness`: every strict improvement of each run's best fitness over all of
        its evaluations, whether or not the solution was visited. None if only the visits are known.
    rounded_optimum
        Whether the optimum was stated by a user, who may have rounded it, as in 6.666667. A computed one is exact.
    dropped_rows
        By reason, the number of rows of an imported file that are not visits of the trace.
    tolerance
        The problem's `tolerance`: the absolute difference from `optimum` within which a value counts as the optimum.
    locations
        By node, the name that the problem's `location` gave its solution, or None. `mine` makes a vertex of each name.

    Examples
    --------
    >>> import lonlab
    >>> trace = lonlab.ILS(2).run(lonlab.BlackBox(sum, 4, optimum=4), runs=2)
    >>> trace.runs[["best_fitness", "success", "best_solution"]].values.tolist()
    [[4.0, True, '1111'], [4.0, True, '1111']]
    """

    solutions: Solutions
    fitness: np.ndarray
    run: np.ndarray
    layer: np.ndarray
    node: np.ndarray
    by_run: RunRecords
    optimum: float | None = None
    minimize: bool = False
    exact: bool = False
    history: History = field(default_factory=list)
    evaluations: np.ndarray | None = None
    path: np.ndarray | None = None
    precision: float = FLOAT64_PRECISION
    varied: np.ndarray | None = None
    details: pd.DataFrame | None = None
    landscape: "Landscape | None" = None
    seed: int | None = None
    visit_fitness: np.ndarray | None = None
    improvements: Improvements | None = None
    rounded_optimum: bool = True
    dropped_rows: dict[str, int] = field(default_factory=dict)
    landscape_digest: str | None = None
    tolerance: float = 0.0
    locations: np.ndarray | None = None

    def __post_init__(self) -> None:
        self._set_attributes(optimum=require_optimum(self.optimum), **self._slice_arrays(*_NODE_ARRAYS, *_VISIT_ARRAYS))
        if self.landscape is not None:
            self._set_attributes(landscape_digest=self.landscape.digest)
        to_best = self.by_run.evaluations_to_best
        if UNKNOWN in to_best:
            to_best = np.where(to_best == UNKNOWN, self._compute_evaluations_to_best(), to_best)
        self._set_attributes(by_run=self.by_run._replace(evaluations_to_best=to_best))

    def _slice_arrays(self, *names: str, rows: slice | np.ndarray = slice(None)) -> dict[str, Any]:
        return {name: array[rows] for name in names if (array := getattr(self, name)) is not None}

    @classmethod
    def from_visits(
        cls,
        solutions: Solutions,
        node: np.ndarray,
        observed_fitness: np.ndarray,
        run: np.ndarray,
        layer: np.ndarray,
        by_run: RunRecords,
        *,
        minimize: bool,
        precision: float = FLOAT64_PRECISION,
        **attributes: Any,
    ) -> "Trace":
        """Build a trace from the `observed_fitness` of each visit. The other arguments set the same attributes."""
        fitness_arrays = _compute_fitness_arrays(node, observed_fitness, len(solutions), minimize, precision)
        attributes |= {"run": run, "layer": layer, "node": node, "by_run": by_run}
        return cls(solutions, minimize=minimize, precision=precision, **fitness_arrays, **attributes)

    def with_optimum(self, optimum: float | None) -> "Trace":
        """Return the same runs with another optimum, which determines their successes.

        Parameters
        ----------
        optimum
            The best possible fitness, or None if it is unknown.
        """
        if require_optimum(optimum) == self.optimum:
            return self
        precision = 0.0 if self.exact else self.precision
        return replace(self, optimum=optimum, exact=False, precision=precision, rounded_optimum=True)

    def head(self, runs: int) -> "Trace":
        """Return a trace of the first runs.

        Parameters
        ----------
        runs
            The number of runs to keep.
        """
        return self.select_runs(np.arange(self.n_runs) < require_int("runs", runs, 1))

    def select_runs(self, run_mask: np.ndarray) -> "Trace":
        """Return a trace of the runs where the boolean array `run_mask` is true."""
        rows = run_mask[self.run]
        node, kept_nodes = pd.factorize(self.node[rows])
        arrays = self._slice_arrays(*_NODE_ARRAYS, rows=kept_nodes) | self._slice_arrays(*_VISIT_ARRAYS, rows=rows)
        arrays |= {"node": node, "run": (np.cumsum(run_mask) - 1)[arrays["run"]]}
        if self.visit_fitness is not None:
            arrays |= _compute_fitness_arrays(
                node, self.visit_fitness[rows], len(kept_nodes), self.minimize, self.precision
            )
        return replace(
            self,
            solutions=self.solutions.take(kept_nodes),
            by_run=self.by_run.take(np.flatnonzero(run_mask)),
            history=list(compress(self.history, run_mask)),
            improvements=self.improvements and self.improvements.select_runs(run_mask),
            details=None if self.details is None else self.details[rows],
            **arrays,
        )

    def merge_locations(self) -> "Trace":
        """Return the same runs with the `locations` as their solutions, or this trace if it has no `locations`."""
        if self.locations is None:
            return self
        group, solutions = factorize_names(pd.Series(self.locations, dtype="str"))
        node = group[self.node]
        arrays = _compute_fitness_arrays(node, self.observed_fitness, len(solutions), self.minimize, self.precision)
        # Different values of different solutions in one location are not noise.
        arrays["varied"] = None if self.varied is None else np.bincount(group, self.varied) > 0
        return replace(self, solutions=solutions, node=node, locations=None, **arrays)

    @cached_property
    def level(self) -> np.ndarray:
        """`fitness`, with values that differ only by rounding made equal."""
        if self.exact:
            return self.fitness
        return make_read_only(
            merge_ties(
                self.fitness, self.optimum, self.precision, rounded=self.rounded_optimum, tolerance=self.tolerance
            )
        )

    @property
    def observed_fitness(self) -> np.ndarray:
        """By visit, the value that the run observed."""
        return self.fitness[self.node] if self.visit_fitness is None else self.visit_fitness

    @property
    def lacks_visit_fitness(self) -> bool:
        """Whether solutions had several values of which only the best is known, as in stored format 2."""
        return self.several_values > 0 and self.visit_fitness is None

    def is_at_optimum(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the fitness `values` that equal the optimum, allowing for rounding and `tolerance`."""
        if self.optimum is None:
            return np.zeros(len(values), bool)
        if self.exact:
            return values == self.optimum
        return matches_optimum(
            values, self.optimum, self.precision, rounded=self.rounded_optimum, tolerance=self.tolerance
        )

    def reaches_optimum(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the fitness `values` that are at the optimum or better."""
        if self.optimum is None:
            return np.zeros(len(values), bool)
        return (values < self.optimum if self.minimize else values > self.optimum) | self.is_at_optimum(values)

    def _is_run_best(self, run: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return a mask of the `values` that are tied with the best fitness of their `run`."""
        best = self.best_fitness[run]
        if self.exact:
            return values == best
        return are_tied(values, best, self.precision) | (self.is_at_optimum(values) & self.is_at_optimum(best))

    def _compute_evaluations_to_best(self) -> np.ndarray:
        minimum = np.full(self.n_runs, UNKNOWN)
        if self.improvements is not None:
            run, values = self.improvements.run, self.improvements.fitness
            counts = np.maximum(self.improvements.evaluation - self.by_run.shared_evaluations[run], 0)
        elif self.evaluations is not None:
            run, values, counts = self.run, self.observed_fitness, self.evaluations
        else:
            return minimum
        rows = self._is_run_best(run, values)
        # As an unsigned integer, UNKNOWN is the largest number.
        np.minimum.at(minimum.view(np.uint64), run[rows], counts[rows].astype(np.uint64))
        return minimum

    @property
    def n_runs(self) -> int:
        """The number of runs."""
        return len(self.by_run.steps)

    @cached_property
    def best_fitness(self) -> np.ndarray:
        """By run, the best value that it observed."""
        best = self._reduce_by_run(self.run, self.observed_fitness)
        if self.improvements is not None:
            best_improvement = self._reduce_by_run(self.improvements.run, self.improvements.fitness)
            best = (np.minimum if self.minimize else np.maximum)(best, best_improvement)
        return make_read_only(best)

    def _reduce_by_run(self, run: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the best of each run's `values`. `run` is sorted, and contains every run."""
        return (np.minimum if self.minimize else np.maximum).reduceat(
            values, np.searchsorted(run, np.arange(self.n_runs))
        )

    @property
    def visited_optimum(self) -> np.ndarray:
        """By run, whether one of its visits had a value at the optimum or better. `LON.successes` counts these."""
        return self.reaches_optimum(self._reduce_by_run(self.run, self.observed_fitness))

    @property
    def succeeded(self) -> np.ndarray:
        """By run, whether any of its evaluations, visited or not, had a value at the optimum or better."""
        return self.reaches_optimum(self.best_fitness)

    @property
    def _best_run(self) -> int:
        return int(np.argmax(get_sign(self.minimize) * self.best_fitness))

    def get_best_solution(self) -> BestSolution:
        """Return the best `solution` of all runs, and its `fitness`."""
        return BestSolution(self._best_solutions.iloc[self._best_run], float(self.best_fitness[self._best_run]))

    @property
    def beaten(self) -> BestSolution | None:
        """The best `solution` and its `fitness` if they are better than the stated optimum, and otherwise None."""
        is_better = self.succeeded & ~self.is_at_optimum(self.best_fitness)
        return self.get_best_solution() if is_better[self._best_run] else None

    @property
    def several_values(self) -> int:
        """The number of solutions that were visited with more than one fitness, as happens with noise."""
        return 0 if self.varied is None else int(self.varied.sum())

    @cached_property
    def _best_solutions(self) -> pd.Series:
        """By run, its first visit at its best fitness, or else the solution of its last improvement, or else NA."""
        visits = np.flatnonzero(self._is_run_best(self.run, self.observed_fitness))
        visits = visits[np.diff(self.run[visits], prepend=-1) != 0]
        names = self.solutions.take(self.node[visits]).to_names().set_axis(self.run[visits]).reindex(range(self.n_runs))
        if self.improvements is None or self.improvements.best_solutions is None:
            return names
        return names.fillna(self.improvements.best_solutions.to_names())

    @property
    def effort(self) -> pd.DataFrame:
        """A row per run: `steps`, `evaluations`, `stop_reason`, `evaluations_to_best` and `shared_evaluations`.

        `steps` counts generations after the initial population, passes, perturbations or random starts.
        `evaluations` is all that are charged to the run, and `evaluations_to_best` is the number of the first that
        gave its best fitness. `stop_reason` is "patience", "optimum", the name of the limit that was reached, or
        "finished" if `one_run` returned. `shared_evaluations` counts those of a set-up that the run used but that
        another run made.
        """
        return pd.DataFrame(self.by_run.to_columns(), self.by_run.labels.copy())

    @property
    def runs(self) -> pd.DataFrame:
        """A row per run: `best_fitness`, `success` (NA if the optimum is unknown), `effort` and `best_solution`."""
        success = pd.array([None] * self.n_runs, "boolean") if self.optimum is None else self.succeeded
        columns = {"best_fitness": self.best_fitness, "success": success, **self.by_run.to_columns()}
        return pd.DataFrame(columns | {"best_solution": self._best_solutions.array}, self.by_run.labels.rename("run"))

    @property
    def visits(self) -> pd.DataFrame:
        """A row per visit: `run`, `layer`, `solution`, `fitness`, `evaluations`, `path` after restarts, `details`."""
        evaluations = np.full(len(self.run), UNKNOWN) if self.evaluations is None else self.evaluations
        columns = {
            "run": self.by_run.labels[self.run],
            "layer": self.layer,
            "solution": self.solutions.to_names().array.take(self.node),
            "fitness": self.observed_fitness,
            "evaluations": to_nullable_array(evaluations),
        }
        if self.path is not None and self.path.any():
            columns["path"] = self.path
        if self.details is not None:
            columns |= {str(name): column.array for name, column in self.details.items()}
        return pd.DataFrame(columns)

    def summary(self) -> dict[str, object]:
        """Return the fields that the trace's text and HTML representations show."""
        return {
            "runs": self.n_runs,
            "successes": "unknown" if self.optimum is None else int(self.succeeded.sum()),
            "solutions": len(self.solutions),
            "best fitness": float(self.best_fitness[self._best_run]),
            "optimum": "unknown" if self.optimum is None else self.optimum,
            **self.remarks(),
        }

    def remarks(self) -> dict[str, object]:
        """Return the warnings that apply: a wrong stated optimum, solutions with several values, and dropped rows."""
        remarks: dict[str, object] = {}
        if beaten := self.beaten:
            remarks["stated optimum beaten by"] = beaten.solution
        if self.several_values:
            remarks["solutions with several values"] = self.several_values
        if self.lacks_visit_fitness:
            remarks["values of each run"] = "not stored, so successes may be too high"
        return remarks | self.dropped_rows


def compute_best_values(
    node: np.ndarray, values: np.ndarray, node_count: int, minimize: bool, precision: float
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the best of each node's `values`, and a mask of the nodes with several values (None if there is none)."""
    lowest, highest = np.full(node_count, np.inf), np.full(node_count, -np.inf)
    np.minimum.at(lowest, node, values)
    np.maximum.at(highest, node, values)
    varied = ~are_tied(lowest, highest, precision)
    return lowest if minimize else highest, varied if varied.any() else None


def _compute_fitness_arrays(
    node: np.ndarray, values: np.ndarray, node_count: int, minimize: bool, precision: float
) -> dict[str, Any]:
    """Return the attributes `fitness`, `varied` and `visit_fitness` for the observed `values`."""
    fitness, varied = compute_best_values(node, values, node_count, minimize, precision)
    visit_fitness = None if np.array_equal(values, fitness[node]) else values
    return {"fitness": fitness, "varied": varied, "visit_fitness": visit_fitness}
