"""`mine`: build the LON of traces from any source."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import pandas as pd

from lonlab._base.files import PathLike, add_error_location, as_path
from lonlab._values.fitness import require_direction
from lonlab.errors import LonlabError, require_choice, require_type
from lonlab.formats.parquet import load_trace
from lonlab.formats.sources import LON_SUFFIXES, get_data_suffix, list_files
from lonlab.formats.tables.layouts import Columns
from lonlab.formats.tables.spellings import unify_spellings
from lonlab.formats.tables.trace_reader import Rejected, read_trace, require_same_direction
from lonlab.lon.merging import merge_traces
from lonlab.lon.mining import mine_trace
from lonlab.lon.network import LON
from lonlab.trace.trace import Trace

Source: TypeAlias = Trace | pd.DataFrame | PathLike


def mine(
    source: Source | Mapping[str, Source],
    *,
    minimize: bool | None = None,
    optimum: float | None = None,
    columns: Columns | None = None,
    location: int | Callable[[Any], object] | None = None,
    rejected: Rejected = "drop",
) -> LON:
    """Mine the Local Optima Network of one search, or one merged network of several searches.

    Parameters
    ----------
    source
        A trace, a stored trace, or another tool's file, directory, zip or DataFrame. A dict of these by name gives
        one network, with `names`, `visited_by` and `trajectory_metrics()`. There, different spellings of one
        sequence of numbers, such as `[0, 1, 1]` and `011`, are one node. Traces that differ in direction, optimum,
        number of bits or landscape are rejected. The functions of black boxes cannot be compared, so the summary
        counts the solutions that have different values in different searches.
    minimize
        Whether lower fitness is better. Traces and IOHprofiler logs store it; for other data it is required.
    optimum
        The best possible fitness, which overrides the trace's own. For an enumerated LON, the default is its best node.
    columns
        The role of each column of another tool's data, as for `read_trace`.
    location
        A number of decimals to round coordinates to, or a function from a solution to its location. Solutions
        in one location are one node, with the best fitness among them. It overrides the `location` of the
        `BlackBox` that was searched. The function receives an array of bits or numbers, or else the solution's name.
        `size` counts the solutions of a location. A run that reached only the optimum's location is not a success.
    rejected
        With "keep", the rejected moves in another tool's log become edges too.

    Returns
    -------
    LON

    Examples
    --------
    >>> import lonlab, pandas
    >>> a = pandas.DataFrame({"run": 1, "fitness": [9, 2], "solution": ["3.0_0.0", "1.01_1.0"]})
    >>> b = pandas.DataFrame({"run": 1, "fitness": [4, 1], "solution": ["0.0_2.0", "0.98_1.0"]})
    >>> lonlab.mine({"a": a, "b": b}, minimize=True, location=1).nodes.visited_by.tolist()
    ['a', 'a, b', 'b']
    """
    require_choice("rejected", rejected, ("drop", "keep"))
    if _is_enumerated_lon(source):
        if location is not None or columns is not None:
            raise LonlabError(f"location and columns must be None for the enumerated LON {source}")
        from lonlab.formats.tables.enumerated_lon import read_enumerated_lon  # deferred, because it imports numba

        return read_enumerated_lon(as_path(source), require_direction(minimize), optimum)
    if not isinstance(source, Mapping):
        return mine_trace(_load_source(source, minimize, optimum, columns, rejected), location)
    if minimize is None:
        minimize = next((part.minimize for part in source.values() if isinstance(part, Trace)), None)
    traces = {}
    for name, part in source.items():
        with add_error_location(name):
            if _is_enumerated_lon(part):
                raise LonlabError("an enumerated LON has no runs, so it cannot be merged")
            traces[name] = _load_source(part, minimize, optimum, columns, rejected)
    for name, solutions in zip(traces, unify_spellings([trace.solutions for trace in traces.values()]), strict=True):
        if solutions is not traces[name].solutions:
            traces[name] = replace(traces[name], solutions=solutions)
    return merge_traces(traces, location)


def _is_enumerated_lon(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and any(
        get_data_suffix(name) in LON_SUFFIXES for name in list_files(source)
    )


def _load_source(
    source: Source, minimize: bool | None, optimum: float | None, columns: Columns | None, rejected: Rejected
) -> Trace:
    require_type("source", source, Trace | pd.DataFrame | str | os.PathLike, "a Trace, a DataFrame, a path or a dict")
    if not isinstance(source, Trace):
        if isinstance(source, pd.DataFrame) or as_path(source).suffix.lower() != ".parquet":
            return read_trace(source, minimize=minimize, optimum=optimum, columns=columns, rejected=rejected)
        source = load_trace(source)
    return require_same_direction(source if optimum is None else source.with_optimum(optimum), minimize)
