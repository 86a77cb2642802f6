"""Restore the search, the problem, the trace and the LON of a sweep's row."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from lonlab.errors import LonlabError, require_choice, require_int
from lonlab.experiments.cache import memory
from lonlab.experiments.cache.fingerprint import compute_fingerprint
from lonlab.experiments.cache.store import read_landscape
from lonlab.experiments.task import MAX_INSTANCES, MAX_REPEATS, MAX_SEED, SETTING_PREFIX, Instance, compute_search_seed
from lonlab.formats.parquet import load_trace
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.lon.mining import mine_trace
from lonlab.lon.network import LON
from lonlab.search.base import Search
from lonlab.search.settings import convert_settings, describe_settings, get_builtin_searches
from lonlab.trace.trace import Trace

RowLike: TypeAlias = pd.Series | pd.DataFrame | Mapping[str, object] | tuple
RowValues = dict[str, Any]
_SEED_COLUMN_LIMITS = {"seed": MAX_SEED, "instance": MAX_INSTANCES - 1, "repeat": MAX_REPEATS - 1}
_OPTIONAL_COLUMNS = ("problem", "difficulty", "file", "search_key", "problem_key", "runs", *_SEED_COLUMN_LIMITS)
_RERUN_HINT = "run its sweep again in this process; with the same out=, stored results are reused"


def search_of(row: RowLike, /, **changes: object) -> Search:
    """Return the search that produced a row of a sweep.

    Parameters
    ----------
    row : Series
        A row from `sweep`, `open_results` or a stored study.
    **changes
        New values for its settings.

    Returns
    -------
    Search
        In a new process, your own class must be defined again with the same code. To restore a function-valued
        setting, resume the sweep.

    Examples
    --------
    >>> import lonlab
    >>> row = lonlab.sweep(lonlab.ILS(flips=3), "4_4_1", instances=1, runs=5).iloc[0]
    >>> lonlab.search_of(row, patience=9) == lonlab.ILS(flips=3, patience=9)
    True
    """
    values = _parse_row(row)
    cached = memory.get_cached_object(values.get("search_key"))
    search = cached if isinstance(cached, Search) else _restore_search(values)
    settings = describe_settings(type(search))
    changes = {name if name in settings else name.removeprefix(SETTING_PREFIX): changes[name] for name in changes}
    for name in changes:
        require_choice(f"setting of {search.name}", name, settings)
    return replace(search, **changes) if changes else search  # type: ignore[arg-type]


def problem_of(row: RowLike) -> Problem:
    """Return the problem that was searched for a row of a sweep.

    Parameters
    ----------
    row : Series
        A row from `sweep`, `open_results` or a stored study.

    Returns
    -------
    Landscape or BlackBox
        A black box is available only in a process that has run or resumed the sweep.

    Examples
    --------
    >>> import lonlab
    >>> row = lonlab.sweep(lonlab.ILS(), "4_4_1", instances=1, runs=5).iloc[0]
    >>> lonlab.problem_of(row).n_bits
    13
    """
    values = _parse_row(row, required=("config", "codomain", "instance"))
    key = values.get("problem_key")
    if "problem" in values:
        problem = memory.get_cached_object(key)
        if problem is None and key and "file" in values:
            problem = read_landscape(Path(values["file"]).parent.parent, key)
        if not isinstance(problem, Problem):
            raise LonlabError(f"the row's problem {values['problem']!r} is not defined; {_RERUN_HINT}")
        return problem
    instance = Instance(values["config"], values["codomain"], _get_int(values, "instance"), values.get("difficulty"))
    problem = instance.get_problem(_get_int(values, "seed"))
    # The bundled studies store a prefix of Landscape.digest as their key.
    if key not in (None, compute_fingerprint(problem).checksum, getattr(problem, "digest", "")[:12]):
        raise LonlabError(
            f"the row's config, codomain, seed and instance do not generate problem_key={key!r}: "
            "they were edited, or another version of lonlab or NumPy produced the row"
        )
    return problem


def trace_of(row: RowLike, /, **changes: object) -> Trace:
    """Return the trace of a sweep's row. If it is not stored, the search is run again.

    A process keeps the latest 1 GiB of searches and problems, and 256 MiB of unstored traces of Python code. An older
    row is searched again, or needs its sweep to be run again.

    Parameters
    ----------
    row : Series
        A row from `sweep`, `open_results` or a stored study.
    **changes
        Run the search again with other settings, or another `runs`, `seed`, `instance` or `repeat`.

    Returns
    -------
    Trace

    Examples
    --------
    >>> import lonlab
    >>> row = lonlab.sweep(lonlab.ILS(), "4_4_1", instances=1, runs=5).iloc[0]
    >>> len(lonlab.trace_of(row).runs), len(lonlab.trace_of(row, runs=50, flips=2).runs)
    (5, 50)
    """
    values = _parse_row(row)
    labels = {name: changes.pop(name) for name in ("runs", *_SEED_COLUMN_LIMITS) if name in changes}
    labels = {name: value for name, value in labels.items() if value != values.get(name)}
    is_unchanged = not labels and not changes
    if is_unchanged and (existing := _find_existing_trace(values)) is not None:
        return existing
    search, keys = search_of(values, **changes), {values.get("search_key", ""), values.get("problem_key", "")}
    if "problem" not in values and {"seed", "instance"} & set(labels):
        values.pop("problem_key", None)
    values |= labels
    seed = compute_search_seed(*(_get_int(values, name) for name in _SEED_COLUMN_LIMITS))
    problem = problem_of(values)
    with memory.allow_mutation(keys):
        trace = search.run(problem, _get_int(values, "runs") if "runs" in values else None, seed)
    if is_unchanged and "search_key" in values:
        _require_reproduced(trace, values)
    return trace


def lon_of(row: RowLike, /, **changes: object) -> LON:
    """Return the LON of a sweep's row.

    Parameters
    ----------
    row : Series
        A row from `sweep`, `open_results` or a stored study.
    **changes
        As in `trace_of`.

    Returns
    -------
    LON

    Examples
    --------
    >>> import lonlab
    >>> row = lonlab.sweep(lonlab.ILS(), "4_4_1", instances=1, runs=5).iloc[0]
    >>> len(lonlab.lon_of(row).nodes) == int(row.vertices)
    True
    """
    values = _parse_row(row)
    return mine_trace(_load_row_trace(values) if _has_file(values) and not changes else trace_of(values, **changes))


def _parse_row(row: Any, required: tuple[str, ...] = ("algorithm",)) -> RowValues:
    """Return `row` as a dict. Missing values become None, or are dropped in the optional columns."""
    if isinstance(row, pd.DataFrame):
        if len(row) != 1:
            raise LonlabError(f"row must be one row, such as results.iloc[0], not a DataFrame of {len(row):,} rows")
        row = row.iloc[0]
    values = row._asdict() if hasattr(row, "_asdict") else row
    if not isinstance(values, pd.Series | Mapping):
        raise LonlabError(f"row must be a row of a sweep, such as results.iloc[0], not {type(row).__name__}")
    values = {name: None if pd.isna(value) is True else value for name, value in values.items()}
    for name in required:
        if values.get(name) is None:
            raise LonlabError(f"row must be a row of a sweep, but it has no value for {name!r}")
    return {name: value for name, value in values.items() if value is not None or name not in _OPTIONAL_COLUMNS}


def _get_int(values: RowValues, name: str) -> int:
    value = values.get(name, 0)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return require_int(name, value, 0, _SEED_COLUMN_LIMITS.get(name, 2**62))


def _find_existing_trace(values: RowValues) -> Trace | None:
    needs_history = values["algorithm"] == "lt-gomea" and values.get("record")  # files do not contain populations
    return _load_row_trace(values) if _has_file(values) and not needs_history else memory.get_cached_trace(values)


def _load_row_trace(values: RowValues) -> Trace:
    trace = load_trace(values["file"])
    with suppress(LonlabError):  # the trace is usable without its landscape
        if isinstance(problem := problem_of(values), Landscape):
            return replace(trace, landscape=problem)
    return trace


def _has_file(values: RowValues) -> bool:
    return "file" in values and Path(values["file"]).is_file()


def _restore_search(values: RowValues) -> Search:
    """Return an instance, with the row's settings, of the defined class that gives the row's `search_key`."""
    builtin_classes = get_builtin_searches()  # this imports them, so that they are among the subclasses
    if "search_key" not in values:
        require_choice("algorithm", values["algorithm"], builtin_classes)
        return _create_search(builtin_classes[values["algorithm"]], values)
    for search_class in _find_subclasses(Search):
        if search_class.name == values["algorithm"]:
            with suppress(LonlabError, TypeError):
                search = _create_search(search_class, values)
                keys = (compute_fingerprint(search, format_2=format_2).checksum for format_2 in (False, True))
                if values["search_key"] in keys:
                    return search
    raise LonlabError(f"the row's search {values.get('search')!r} is not defined; {_RERUN_HINT}")


def _find_subclasses(base: type[Search]) -> Iterator[type[Search]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _find_subclasses(subclass)


def _create_search(search_class: type[Search], values: RowValues) -> Search:
    arguments = {}
    for name, setting in describe_settings(search_class).items():
        column = SETTING_PREFIX + name if SETTING_PREFIX + name in values else name
        if column in values and (values[column] is not None or setting.optional):
            arguments[name] = values[column]
    return search_class(**convert_settings(search_class, arguments))


def _require_reproduced(trace: Trace, values: RowValues) -> None:
    for column in ("evaluations", "best_fitness"):
        expected, actual = values.get(f"mean_{column}"), trace.runs[column].mean()
        if expected is not None and not isclose(actual, expected, rel_tol=1e-5):
            raise LonlabError(
                f"running the search again gives mean_{column}={actual:g}, but the row has {expected:g}: the search or "
                "the problem is not deterministic, or another version of lonlab produced the row. "
                "Pass out= to sweep to store the traces"
            )
