"""Split delimited text into rows of cells with Arrow's CSV parser."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lonlab._base.files import make_line_error, quote_text
from lonlab.errors import LonlabError

# A dialect is a set of separators. If it starts with a space, consecutive separators count as one.
DIALECTS = (";", "\t", ",", " \t", " \t,;")
BLANK_CHARACTERS = ' \t\r\n,;"\x1a\ufeff'
_BLOCK_BYTES = 4 << 20  # also the maximum size of a row


def split_line(line: str, dialect: str) -> list[str]:
    """Return the cells of `line`, or an empty list if it cannot be parsed."""
    with suppress(pa.ArrowInvalid):
        text = _normalize_separators([line], dialect)
        table, _ = _parse_csv(text, dialect[0], text.count(dialect[0].encode()) + 1, infer_width=True)
        return [column[0].as_py().strip() for column in table.columns]
    return []


def count_cells(cells: list[str]) -> int:
    """Return the number of cells without the trailing empty ones."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def split_rows(
    file_name: str, content: bytes, offset: int, dialect: str, first_row: list[str]
) -> tuple[pa.Table, np.ndarray]:
    """Return the rows from byte `offset` on as text, and the line number of each.

    `first_row` is the header or the first data row, and determines the number of columns.
    """
    width, first_line_number = count_cells(first_row), len(content[:offset].splitlines()) + 1
    if dialect[0] == " " and b"\t" in content:
        content = content.replace(b"\t", b" ")
    try:
        table, invalid_rows = _parse_csv(content, dialect[0], len(first_row), offset)
        row_indices = _list_valid_rows(invalid_rows, len(table))
        table = table.select(range(width))
        invalid_rows = {row: text for row, text in invalid_rows.items() if text.strip(BLANK_CHARACTERS)[:1] not in "#"}
        for fallback in _list_fallback_dialects(table, dialect) if invalid_rows else ():
            if invalid_rows:
                table, row_indices, invalid_rows = _reparse_invalid_rows(table, row_indices, invalid_rows, fallback)
    except pa.ArrowInvalid as error:
        raise LonlabError(f"cannot read {file_name} as a table with rows of at most 4 MiB: {error}") from None
    if dialect[0] == " " and (b"," in content or b";" in content):
        # A spreadsheet pads space-separated rows with its own separator.
        table = table.set_column(width - 1, "last", pc.utf8_rtrim(table.column(width - 1), ",;"))
    newline_counts = np.zeros(len(row_indices), np.int64)
    if b'"' in content:
        for column in table.columns:
            newline_counts += pc.count_substring(column, "\n").to_numpy()
    line_numbers = first_line_number + row_indices + np.cumsum(newline_counts) - newline_counts
    if invalid_rows:
        row, text = next(iter(invalid_rows.items()))
        line_number = first_line_number + row + newline_counts[row_indices < row].sum()
        raise make_line_error(file_name, line_number, f"expected {width} values, not {quote_text(text)}")
    if newline_counts.any() and content.count(b'"', offset) % 2:
        line_number = line_numbers[np.flatnonzero(newline_counts)[-1]]
        raise make_line_error(file_name, line_number, "a quote is opened and never closed")
    return table, line_numbers


def find_blank_or_header_rows(table: pa.Table, header: list[str]) -> np.ndarray:
    """Return a mask of the rows in which each cell is blank or equals its title in `header`."""
    matches = np.ones(len(table), bool)
    for column, title in zip(table.columns, header, strict=False):
        if matches.any():
            cells = pc.utf8_trim(column if matches.all() else column.filter(matches), BLANK_CHARACTERS + "#")
            matches[matches] = pc.is_in(cells, pa.array(["", title])).to_numpy()
    return matches


def _parse_csv(
    content: bytes, separator: str, width: int, offset: int = 0, infer_width: bool = False
) -> tuple[pa.Table, dict[int, str]]:
    """Return the rows that have `width` cells, and the text of the other rows by row index."""
    column_names, invalid_rows = [f"f{index}" for index in range(width)], {}

    def record_invalid_row(row: csv.InvalidRow) -> str:
        invalid_rows[row.number - 1] = row.text
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(pa.py_buffer(content).slice(offset)),
        csv.ReadOptions(
            use_threads=False,  # the threaded parser does not report row numbers
            block_size=_BLOCK_BYTES,
            column_names=None if infer_width else column_names,
            autogenerate_column_names=infer_width,
        ),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in content,
            ignore_empty_lines=False,
            invalid_row_handler=record_invalid_row,
        ),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(column_names, pa.string())),
    )
    return table, invalid_rows


def _normalize_separators(rows: list[str], dialect: str) -> bytes:
    """Put exactly one separator between cells, because Arrow supports neither repeated separators nor padding."""
    separator_pattern = f"[{dialect}]+" if dialect[0] == " " else f" *{dialect} *"
    text = pc.utf8_trim(pa.array(rows), dialect if dialect[0] == " " else " ")
    # The trailing separator lets the pattern skip quoted text in the last cell too.
    text = pc.binary_join_element_wise(text, "", dialect[0])
    text = pc.replace_substring_regex(text, f'((?:"[^"]*")*){separator_pattern}', "\\1" + dialect[0])
    return "".join(row[:-1] + "\n" for row in text.to_pylist()).encode()


def _list_valid_rows(invalid_rows: dict[int, str], valid_count: int) -> np.ndarray:
    row_indices = np.arange(valid_count + len(invalid_rows))
    return np.delete(row_indices, list(invalid_rows)) if invalid_rows else row_indices


def _list_fallback_dialects(table: pa.Table, dialect: str) -> list[str]:
    """Return the dialects to try on invalid rows. A character that occurs inside valid cells is not a separator."""
    if dialect == ";":  # commas are decimal commas
        return [dialect]
    characters = set("".join(cell.strip() for column in table.slice(0, 1000).columns for cell in column.to_pylist()))
    return [dialect, *(other for other in DIALECTS if other != dialect and not characters & set(other))]


def _reparse_invalid_rows(
    table: pa.Table, row_indices: np.ndarray, invalid_rows: dict[int, str], dialect: str
) -> tuple[pa.Table, np.ndarray, dict[int, str]]:
    """Move the invalid rows that have the right number of cells in `dialect` into `table`."""
    text = _normalize_separators([row.rstrip(" \t,;") for row in invalid_rows.values()], dialect)
    parsed, unparsed = _parse_csv(text, dialect[0], table.num_columns)
    invalid_indices = np.array(list(invalid_rows))
    if len(parsed) + len(unparsed) != len(invalid_indices):  # quotes pair differently in this dialect
        return table, row_indices, invalid_rows
    row_indices = np.append(row_indices, invalid_indices[_list_valid_rows(unparsed, len(parsed))])
    order = np.argsort(row_indices, kind="stable")
    remaining_rows = {row: invalid_rows[row] for row in invalid_indices[list(unparsed)].tolist()}
    return pa.concat_tables([table, parsed]).take(order), row_indices[order], remaining_rows
