"""Read the search logs of other tools as traces."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import pandas as pd
import pyarrow as pa

from lonlab._base.files import PathLike, as_path
from lonlab._values.fitness import require_direction
from lonlab.errors import LonlabError, require_choice, require_int
from lonlab.formats.ioh_log import METADATA_NAME, read_ioh_log
from lonlab.formats.sources import TEXT_SUFFIXES, get_data_suffix, list_files, read_data_files
from lonlab.formats.tables.layouts import Columns
from lonlab.formats.tables.loading import load_files, load_frame
from lonlab.formats.tables.trace_builder import build_trace, get_trace_layouts
from lonlab.trace.trace import Trace

Rejected = Literal["drop", "keep"]
_IOH_DATA_HEADER = re.compile(rb'\W*(evaluations\W+raw_y|function evaluation")', re.IGNORECASE)


def read_trace(
    source: PathLike | pd.DataFrame,
    *,
    minimize: bool | None = None,
    optimum: float | None = None,
    columns: Columns | None = None,
    rejected: Rejected = "drop",
    total_evaluations: int | None = None,
) -> Trace:
    """Read another tool's log of a search. docs/formats.md lists the layouts.

    Parameters
    ----------
    source
        A file, a directory, a zip or a DataFrame. An IOHprofiler log must contain one search.
    minimize
        Whether lower fitness is better. It is required, except for an IOHprofiler log, which stores it.
    optimum
        The best possible fitness, if it is known.
    columns
        The role of each column in order, which overrides the header: "run fit1 node1 fit2 node2" for moves, or
        "run fitness solution" for steps. `-` skips a column, and `solution*3` is a solution in three columns. Without
        `run`, each file is one run. The optional roles are `generation`, `iteration`, `algorithm`, `method`,
        `search`, `problem`, `instance` and `seed`, and for steps `evaluations`, `layer` and `path`.
    rejected
        With "keep", rejected moves become edges too, as in some published scripts.
    total_evaluations
        The evaluations that each run spent. By default this is the run's largest value in an `evaluations` column.

    Returns
    -------
    Trace
        Its summary counts the rows that were dropped and the files that were skipped.

    Raises
    ------
    LonlabError
        If a cell is invalid, or if the layout, the runs or the order of the rows are ambiguous.

    Notes
    -----
    A directory or a zip is searched for .dat, .txt, .csv, .tsv, .out, .stn, .nodes and .edges files. Other files are
    counted as skipped, except for hidden files, `__MACOSX`, READMEs and licences.

    A header may say `fit` for `fitness` and `node` for `solution`, and its second `Fitness` is the next fitness. An
    unknown column is ignored, unless it may divide a run (it takes a few values within the run) or order it (it is a
    counter that is out of order). Then the error says how to use or ignore it.

    A file logs attempts if it has no run column, or if a run returns to the source of a worsening move. In such a
    file, a worsening move is rejected unless the run continues from its target, and a neutral move is rejected if the
    run continues from its source.

    Optuna's trials form one path, and every started trial is one evaluation. A solution lists the parameters in
    alphabetical order, with `None` for an unused one. Only trials in the state `COMPLETE` are visits, because the
    value of a pruned trial is an intermediate result.

    Separators are commas, semicolons, tabs or spaces, also mixed. A quoted cell may contain separators and line
    breaks. Decimal commas work where a comma is not the separator. Thousands separators are rejected, and so is a
    column whose commas all look like `1,234`, unless the separator is a semicolon.

    A fitness of -inf (inf when minimising) marks a forbidden solution. Integers so large that floats would merge
    them are rejected. A `float32` column ties at single precision.

    Solutions are text and keep their leading zeros. Solutions that have lost digits are rejected: `1.1E+79` from a
    spreadsheet, `[0 1 ... 1]` from NumPy, and floats or bits as integers in a DataFrame. Arrays and lists in a
    DataFrame are named as in a `Recorder`.

    Examples
    --------
    >>> import lonlab, pandas
    >>> log = pandas.DataFrame({"x": [0.5, 0.1], "y": [2.0, 1.0], "cost": [4.25, 1.01]})
    >>> trace = lonlab.read_trace(log, minimize=True, columns="solution*2 fitness")
    >>> trace.runs.best_solution.tolist()
    ['0.1_1.0']
    """
    require_choice("rejected", rejected, ("drop", "keep"))
    if total_evaluations is not None:
        total_evaluations = require_int("total_evaluations", total_evaluations, 1)
    layouts, skipped_file_count = get_trace_layouts(columns), 0
    if isinstance(source, pd.DataFrame):
        minimize, cells = require_direction(minimize), load_frame(source, layouts)
    else:
        names = list_files(source)
        if as_path(source).suffix.lower() == ".json" or any(map(METADATA_NAME.search, names)):
            if columns is not None or total_evaluations is not None:
                raise LonlabError(f"columns and total_evaluations must be None for the IOHprofiler log {source}")
            if len(traces := read_ioh_log(source, optimum=optimum)) != 1:
                raise LonlabError(f"{source} contains the searches {list(traces)}; read it with lonlab.read_ioh_log")
            return require_same_direction(traces.popitem()[1], minimize)
        minimize, cells = require_direction(minimize), load_files(_read_log_files(source), layouts)
        skipped_file_count = sum(get_data_suffix(name) not in TEXT_SUFFIXES for name in names) if names[1:] else 0
    trace = build_trace(cells, minimize, optimum, columns is not None, rejected == "drop", total_evaluations)
    del cells
    pa.default_memory_pool().release_unused()  # mining allocates through NumPy, which cannot reuse Arrow's pool
    dropped_rows = trace.dropped_rows | {"files with an unknown suffix skipped": skipped_file_count}
    return replace(trace, dropped_rows={reason: count for reason, count in dropped_rows.items() if count})


def require_same_direction(trace: Trace, minimize: bool | None) -> Trace:
    """Return `trace`, or raise if `minimize` is given and differs from `trace.minimize`."""
    if minimize is not None and require_direction(minimize) != trace.minimize:
        raise LonlabError(f"minimize={minimize} conflicts with the trace, which has minimize={trace.minimize}")
    return trace


def _read_log_files(source: PathLike) -> Iterator[tuple[str, bytes]]:
    for name, content in read_data_files(source):
        if _IOH_DATA_HEADER.match(content[:100]):
            raise LonlabError(
                f"{name} is a data file of IOHprofiler, which lacks the direction and the totals; "
                "pass the IOHprofiler .json file of its log, or the directory that contains that file"
            )
        yield name, content
