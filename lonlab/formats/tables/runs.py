"""Assign the rows of a log to runs, and reject logs whose runs or row order are ambiguous."""

import re

import numpy as np
import pandas as pd

from lonlab.errors import LonlabError
from lonlab.formats.tables.cells import Cells, merge_duplicate_texts
from lonlab.formats.tables.layouts import COLUMNS_HINT, IGNORED, normalize_header

GROUP_COLUMNS = ("algorithm", "method", "search", "problem", "instance", "seed")
_MEMBER_COLUMNS = re.compile(r"(ind|individual|member|particle|agent|rank|index|idx|id)(id|index|idx)?")


def assign_runs(cells: Cells) -> tuple[np.ndarray, pd.Index | None]:
    """Return each row's run index, and the run labels if they are unique. Files and GROUP_COLUMNS separate runs."""
    run, labels = cells.file_index, None
    for column in ("run", *GROUP_COLUMNS):
        if column in cells and (column == "run" or len(cells.table[column].unique()) > 1):
            (codes,), texts = cells.encode_labels(column)
            codes, texts = merge_duplicate_texts(codes, texts.str.replace(r"^([0-9]+)\.0+$", r"\1", regex=True))
            if (is_marked := texts.str.startswith("#").to_numpy()).any() and not is_marked.all():
                cells.reject_rows(is_marked[codes], column, "unlike other labels; a comment must start with '# '")
            run = pd.factorize(run * len(texts) + codes)[0] if run.any() else codes.astype(np.int64)
            labels = texts if column == "run" else labels
    if labels is None or len(cells.file_names) > 1 or len(labels) <= run.max():
        return run, None
    are_integers = labels.str.fullmatch(r"0|[1-9][0-9]{0,17}").all()
    return run, pd.Index(labels.astype(int) if are_integers else labels)


def require_unambiguous_rows(cells: Cells, run: np.ndarray, time: np.ndarray | None, check_columns: bool) -> None:
    """Raise if a repeated header or, with `check_columns`, an unknown column may divide or order the rows of a run.

    Rows that differ in `time` are known to be in sequence, so only rows with equal `time` are compared.
    """
    column_names = list(cells.extra_columns) if check_columns else []
    group = run if time is None else run * len(run) + pd.factorize(time)[0]
    if (differs := _differs_within_group(cells.header_count, group)).any():
        cause = "a run continues after a repeated header; delete that header, or give each run its own label or file"
        raise cells.make_error(int(differs.argmax()), cause)
    for name, normalized_name in zip(column_names, normalize_header(column_names), strict=True):
        values = cells.extra_columns[name].to_pandas()
        codes = pd.factorize(values.str.strip() if values.dtype == "str" else values, use_na_sentinel=False)[0]
        differs = _differs_within_group(codes, group)
        is_exempt = "best" in normalized_name or (time is not None and _MEMBER_COLUMNS.fullmatch(normalized_name))
        if is_exempt or not differs.any():
            continue
        if len(pd.unique(run * len(run) + codes)) <= 2 / 3 * len(run):  # few values, like a label
            raise _make_column_error(cells, int(differs.argmax()), name, "divide a run into several", "instance")
        if time is None and (row := _find_counter_decrease(values, run)) is not None:
            raise _make_column_error(cells, row, name, "give the order of the rows", "iteration")


def find_decreases(values: np.ndarray, run: np.ndarray) -> np.ndarray:
    """Return a mask of the rows whose value is below that of the previous row of the same run."""
    return (pd.Series(values).groupby(run).diff() < 0).to_numpy()


def _differs_within_group(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return values != pd.Series(values).groupby(group).transform("first").to_numpy()


def _find_counter_decrease(column: pd.Series, run: np.ndarray) -> int | None:
    """Return the first row that is out of order, if `column` sorts to evenly spaced integers in every run."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    order = np.lexsort((values, run))
    increments = np.diff(values[order])[np.diff(run[order]) == 0]
    increment = increments[0]
    is_counter = (increments == increment).all() and (increment == 1 or (increment % 1 == 0 and len(increments) > 1))
    decreases = find_decreases(values, run)
    return int(decreases.argmax()) if is_counter and decreases.any() else None


def _make_column_error(cells: Cells, row: int, name: str, effect: str, role: str) -> LonlabError:
    return cells.make_error(
        row,
        f"the unknown column {name!r} may {effect}; rename it to {role!r} if it does, or else {COLUMNS_HINT}, "
        f"where {IGNORED!r} ignores a column: columns={' '.join(cells.roles)!r}",
    )
