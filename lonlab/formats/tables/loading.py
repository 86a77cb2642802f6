"""Load the cells of text files or of a DataFrame."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lonlab._base.files import make_line_error
from lonlab._values.solution_keys import format_solution_key
from lonlab.errors import LonlabError
from lonlab.formats.tables.cells import Cells
from lonlab.formats.tables.delimited import find_blank_or_header_rows, split_rows
from lonlab.formats.tables.header import find_table_start
from lonlab.formats.tables.layouts import IGNORED, SOLUTION_COLUMNS, ColumnIndices, Layout, describe_mismatch


def load_files(files: Iterable[tuple[str, bytes]], layouts: Sequence[Layout]) -> Cells:
    """Concatenate the rows of `files`, given as (name, content), which must all have the same known columns."""
    file_names, tables, starts, line_numbers, header_counts = [], [], [], [], []
    for name, raw_content in files:
        content = _require_utf8(name, raw_content)
        start = find_table_start(name, content, layouts)
        rows, line_number = split_rows(name, content, start.offset, start.dialect, start.first_row)
        header, blank_row = start.first_row[: rows.num_columns] if start.has_header else [], [""] * rows.num_columns
        is_skipped, is_header = find_blank_or_header_rows(rows, header or blank_row), np.zeros(len(rows), bool)
        is_header[is_skipped] = ~find_blank_or_header_rows(rows.filter(is_skipped), blank_row)
        if b"#" in content:  # "#1" and "#N/A" are values, not comments
            is_skipped |= pc.match_substring_regex(rows.column(0), r"^\s*#+(\s|$)").to_numpy()
        if is_skipped.all():
            raise LonlabError(f"{name} has a header but no rows")
        rows = rows.filter(~is_skipped) if is_skipped.any() else rows
        file_names.append(name)
        tables.append(_assign_roles(rows.column, header, start.column_indices))
        starts.append(start)
        line_numbers.append(line_number[~is_skipped])
        header_counts.append(np.cumsum(is_header, dtype=np.int32)[~is_skipped])
        roles, expected_roles = list(start.column_indices), list(starts[0].column_indices)
        if set(roles) != set(expected_roles):
            raise LonlabError(
                f"{name} has the columns {roles}, but {file_names[0]} has {expected_roles}; read them separately"
            )
    return Cells(
        table=pa.concat_tables(tables, promote_options="default"),  # a column that a file lacks is null
        header=starts[0].first_row if all(start.has_header for start in starts) else None,
        roles=_list_roles(starts[0].column_indices, len(starts[0].first_row)),
        file_names=file_names,
        has_semicolons=np.array([start.dialect == ";" for start in starts]),
        file_index=np.repeat(np.arange(len(tables)), [len(table) for table in tables]),
        line_number=np.concatenate(line_numbers),
        header_count=np.concatenate(header_counts),
    )


def load_frame(frame: pd.DataFrame, layouts: Sequence[Layout]) -> Cells:
    """Return the rows of `frame`. Named index levels count as columns unless the layout is explicit."""
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis(["_".join(filter(None, map(str, levels))) for levels in frame.columns], axis=1)
    index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(index_names) if index_names and not layouts[0].explicit else frame
    header = [str(name) for name in frame.columns]
    indices = next(filter(None, (layout.match_header(header) for layout in layouts)), None)
    if layouts[0].explicit and len(layouts[0].columns) == len(header):
        indices = layouts[0].positional_indices
    if indices is None:
        raise LonlabError(describe_mismatch(layouts, " ".join(header)))
    if frame.empty:
        raise LonlabError("the DataFrame has no rows")
    roles = _list_roles(indices, len(header))
    for role in SOLUTION_COLUMNS:
        if roles.count(role) == 1:
            _require_lossless_type(role, frame.iloc[:, roles.index(role)])
    table = _assign_roles(lambda index: _convert_to_arrow(frame.iloc[:, index], roles[index]), header, indices)
    zeros = np.zeros(len(frame), int)
    return Cells(table, header, roles, [], np.zeros(1, bool), zeros, np.arange(len(frame)), zeros)


def _require_utf8(file_name: str, content: bytes) -> bytes:
    """Return `content` without a byte-order mark."""
    try:
        return content if content.isascii() else content.decode("utf-8-sig").encode()
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise make_line_error(file_name, line_number, "not UTF-8 text; save it as UTF-8") from None


def _list_roles(indices: ColumnIndices, width: int) -> list[str]:
    role_by_index = {index: role for role, role_indices in reversed(indices.items()) for index in role_indices}
    return [role_by_index.get(index, IGNORED) for index in range(width)]


def _assign_roles(get_column: Callable[[int], pa.ChunkedArray], header: list[str], indices: ColumnIndices) -> pa.Table:
    """Return the table for `Cells.table`. A solution's coordinates are joined by `_`."""
    columns = {}
    for role, role_indices in indices.items():
        parts = [get_column(index) for index in role_indices]
        if len(parts) > 1:
            parts = [pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, parts), pa.scalar("_", parts[0].type))]
        columns[role] = parts[0]
    for index, role in enumerate(_list_roles(indices, len(header))):
        if role == IGNORED:
            is_unique = header[index] and header.count(header[index]) == 1
            columns[IGNORED + (header[index] if is_unique else f"#{index + 1}")] = get_column(index)
    return pa.table(columns)


def _require_lossless_type(role: str, column: pd.Series) -> None:
    kind = pd.api.types.infer_dtype(column.astype(object) if column.dtype == "category" else column)
    if kind in ("floating", "mixed-integer-float"):
        raise LonlabError(f"the column {role} contains floats, which lose digits; read it with dtype=str")
    if kind == "integer" and (text := column.astype("str")).str.fullmatch("[01]+").all() and text.str.len().max() > 1:
        raise LonlabError(f"the column {role} has bits as integers, which lose leading zeros; read it with dtype=str")


def _convert_to_arrow(column: pd.Series, role: str) -> pa.ChunkedArray:
    if column.dtype == object and role in SOLUTION_COLUMNS:
        column = column.map(format_solution_key, na_action="ignore")  # arrays and lists are named as in a Recorder
    if role in SOLUTION_COLUMNS or column.dtype.kind not in "iuf":
        column = column.astype("str")
    return pa.table({"cells": column.array})["cells"]
