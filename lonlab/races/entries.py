"""Parse the results of a race, given as traces or as the rows of a sweep, into entries by group and search."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from lonlab._base.caching import cached_property
from lonlab.errors import LonlabError, require_columns
from lonlab.experiments.rows import trace_of
from lonlab.trace.hitting_times import HittingTimes, Target, compute_hitting_times
from lonlab.trace.trace import Trace

Results: TypeAlias = pd.DataFrame | Mapping[str, Trace | Sequence[Trace] | Mapping[Hashable, Trace] | pd.DataFrame]
Grouping = str | Sequence[str] | None
_PROBLEM_COLUMNS = ("codomain", "config", "difficulty")


@dataclass(frozen=True, eq=False)
class Entry:
    """The runs of one search on one instance."""

    search: str
    instance: Hashable  # equal for entries on the same problem
    target: Target
    row: Mapping[str, object]  # the row of a sweep, or empty
    trace: Trace | None = None

    @cached_property
    def hitting_times(self) -> HittingTimes:
        """The hitting time of each run."""
        trace = self.trace or trace_of(self.row)
        try:
            return compute_hitting_times(trace, self.target)
        except LonlabError as error:
            raise LonlabError(f"{self.search}: {error}") from None

    @property
    def totals(self) -> tuple[float, float, float]:
        """The numbers of runs, successes and evaluations. For the optimum, a sweep's row already has them."""
        runs, successes, evaluations = (self.row.get(name) for name in ("runs", "hits", "total_runtime"))
        if pd.isna(successes):  # a row of stored format 2
            successes = self.row.get("successes")
        if self.target is None and pd.notna([runs, successes, evaluations]).all():
            return float(runs), float(successes), float(evaluations)  # type: ignore[arg-type]
        times = self.hitting_times
        return len(times.success), float(times.success.sum()), float(times.evaluations.sum())


@dataclass(frozen=True)
class Race:
    """The entries to compare, by their values in the columns `by` and then by search."""

    by: list[str]
    groups: dict[tuple, dict[str, list[Entry]]]

    def build_table(self, rows: list[dict[str, object]]) -> pd.DataFrame:
        """Return `rows` as a table that is indexed by group and search."""
        return pd.DataFrame(rows).set_index([*self.by, "search"])

    def get_labels(self, group: tuple, search: str) -> dict[str, object]:
        """Return the index columns of the row for `group` and `search`."""
        return dict(zip(self.by, group, strict=True)) | {"search": search}


def parse_race(results: Results, target: Target, by: Grouping) -> Race:
    """Return the grouped entries of `results`. By default, a sweep is grouped by the problem columns that vary."""
    if isinstance(results, pd.DataFrame):
        require_columns("results", results, ["search"])
        results = {name: rows for name, rows in results.groupby("search", sort=False, observed=True)}
    if not isinstance(results, Mapping) or not results:
        raise LonlabError("results must be the rows of a sweep, or traces by name, such as {'ils': trace}")
    if len(set(map(str, results))) < len(results):
        raise LonlabError(f"two searches have the same name among {list(results)}")
    entries = [entry for name, value in results.items() for entry in _parse_entries(str(name), value, target)]
    if by is None:
        by = find_varying_problem_columns([entry.row for entry in entries])
    columns = list(by) if isinstance(by, Sequence) and not isinstance(by, str) else [by]
    for name in columns:
        if not isinstance(name, str) or name == "search" or any(name not in entry.row for entry in entries):
            raise LonlabError(f"by must name columns of a sweep other than 'search', not {name!r}")
    groups: dict[tuple, dict[str, list[Entry]]] = {}
    for entry in entries:
        key = tuple(None if pd.isna(entry.row[name]) else entry.row[name] for name in columns)
        groups.setdefault(key, {}).setdefault(entry.search, []).append(entry)
    return Race(columns, groups)


def group_by_instance(entries: list[Entry]) -> dict[Hashable, list[Entry]]:
    """Return the entries of each instance. A sweep with repeats has several per instance."""
    instances: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        instances.setdefault(entry.instance, []).append(entry)
    return instances


def find_varying_problem_columns(rows: list[Mapping[str, object]]) -> list[str]:
    """Return those of `codomain`, `config` and `difficulty` that vary among the rows of generated problems."""
    generated = [row for row in rows if pd.isna(row.get("problem"))]
    return [name for name in _PROBLEM_COLUMNS if len({row[name] for row in generated if pd.notna(row.get(name))}) > 1]


def _parse_entries(name: str, value: object, target: Target) -> list[Entry]:
    if isinstance(value, pd.DataFrame) and len(value):
        require_columns("results", value, ["search", "problem_key"])
        if value.search.nunique() > 1:
            raise LonlabError(f"results[{name!r}] has rows of several searches; pass the table itself as results")
        return [Entry(name, row["problem_key"], target, row) for row in value.to_dict("records")]
    traces = [value] if isinstance(value, Trace) else value
    traces = dict(enumerate(traces)) if isinstance(traces, list | tuple) else traces
    if not isinstance(traces, Mapping) or not traces or not all(isinstance(trace, Trace) for trace in traces.values()):
        raise LonlabError(
            f"results[{name!r}] must be a trace, a list of traces with one for each instance, or rows of a sweep, "
            f"not {type(value).__name__}; load_trace and read_trace open files"
        )
    return [Entry(name, instance, target, {}, trace) for instance, trace in traces.items()]
