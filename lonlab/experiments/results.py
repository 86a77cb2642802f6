"""Read all results in a sweep's output directory as one table."""

import re
from pathlib import Path

import pandas as pd

from lonlab._base.files import PathLike, as_path
from lonlab.errors import LonlabError
from lonlab.experiments.cache.store import TRACE_DIRECTORY, get_revision
from lonlab.experiments.grid import disambiguate_names
from lonlab.experiments.row_metrics import Metrics, Row, add_user_metrics, load_standard_metrics, validate_metrics
from lonlab.experiments.rows import trace_of
from lonlab.experiments.task import format_search_name
from lonlab.formats.parquet import read_record
from lonlab.search.settings import get_builtin_searches


def open_results(folder: PathLike, *, metrics: Metrics | None = None) -> pd.DataFrame:
    """Return every result in a sweep's output directory, including those of earlier sweeps and versions.

    Parameters
    ----------
    folder : path
        The `out` directory of a sweep.
    metrics : dict, optional
        Additional columns, as in `sweep`.

    Returns
    -------
    DataFrame
        The rows of `sweep`, with the `version` of lonlab and the checksum of the `engine` that produced each.
        `sweep_version` is added if a sweep specified a version. `revision` is added if a result failed verification
        and was recomputed; it numbers the results of one task from 1, and the highest is the latest. `n_bits` is
        omitted for results that were stored without it.

    Examples
    --------
    >>> import tempfile, lonlab
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     for flips in (2, 3):
    ...         _ = lonlab.sweep(lonlab.ILS(flips=flips), "4_4_1", instances=1, runs=5, out=directory)
    ...     sorted(lonlab.open_results(directory).search)
    ['ils(flips=2)', 'ils(flips=3)']
    """
    metrics, directory = validate_metrics(metrics), as_path(folder) / TRACE_DIRECTORY
    rows = [_read_stored_row(path) for path in sorted(directory.glob("*.parquet"))]
    if not rows:
        raise LonlabError(f"found no results in {directory}")
    rows.sort(key=_get_sort_key)
    if metrics:
        rows = [add_user_metrics(row, trace_of(row), metrics) for row in rows]
    keys = [str(row.get("search_key", row["engine"])) for row in rows]
    table = pd.DataFrame(rows).assign(search=disambiguate_names([str(row["search"]) for row in rows], keys))
    return table if table.revision.max() > 1 else table.drop(columns="revision")


def _read_stored_row(path: Path) -> Row:
    record = read_record(path)
    if "row" not in record:
        raise LonlabError(f"{path} contains a trace that was not stored by a sweep")
    row, recipe = record["row"] | load_standard_metrics(path, record), record["recipe"]
    if "search" not in row:  # format 1
        search_class = get_builtin_searches()[row["algorithm"]]
        row["search"] = format_search_name(row["algorithm"], search_class, recipe["settings"])
    if "sweep_version" in recipe:
        row["sweep_version"] = recipe["sweep_version"]
    row |= {"version": record["version"], "engine": recipe["engine"]}
    return row | {"revision": get_revision(path), "file": str(path)}


def _get_sort_key(row: Row) -> tuple:
    """Order by the labels of a row, with the numbers within them compared numerically."""
    label = "_".join(str(row.get(name)) for name in ("algorithm", "codomain", "config", "instance", "seed", "repeat"))
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), label), row["revision"]
