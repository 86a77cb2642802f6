"""Find the header, the dialect and the first data row of a text table."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from lonlab._base.files import make_line_error
from lonlab.errors import LonlabError
from lonlab.formats.tables.delimited import BLANK_CHARACTERS, DIALECTS, count_cells, split_line
from lonlab.formats.tables.layouts import NUMBER, ColumnIndices, Layout, describe_mismatch

_LINE = re.compile(rb'((?:(?<![^,;\s])"[^"]*"(?![^,;\s])|[^\r\n"]+|")*+)(?:\r\n?|\n|$)')
_MAX_TITLE_LINES = 50


class TableStart(NamedTuple):
    offset: int  # of the first data row, in bytes
    dialect: str
    column_indices: ColumnIndices
    first_row: list[str]  # the header if there is one
    has_header: bool


class _Line(NamedTuple):
    number: int
    text: str
    start: int
    end: int


def find_table_start(file_name: str, content: bytes, layouts: Sequence[Layout]) -> TableStart:
    """Skip title lines up to a header of one of `layouts`, or else up to the first row that matches one."""
    lines = []
    keywords = "|".join(name for layout in layouts for name in (*layout.numeric, "fit"))
    for line in islice(_iterate_lines(content), _MAX_TITLE_LINES):
        lines.append(line)
        is_candidate = re.search(keywords, line.text, re.IGNORECASE)
        for dialect, cells in _split_by_each_dialect(line.text.lstrip("# ")) if is_candidate else ():
            for layout in layouts:
                if indices := layout.match_header(cells):
                    row_dialect = _detect_row_dialect(file_name, content, line.end, dialect, indices, len(cells))
                    return TableStart(line.end, row_dialect, indices, cells, True)
    if not lines:
        raise LonlabError(f"{file_name} is empty")
    for index, line in enumerate(lines):
        for dialect, cells in _split_by_each_dialect(line.text) if not line.text.startswith("#") else ():
            if layout_of_row := next((layout for layout in layouts if layout.matches_row(cells)), None):
                header = _find_unknown_header(file_name, lines[:index], dialect, cells, layouts)
                return TableStart(line.start, dialect, layout_of_row.positional_indices, header or cells, bool(header))
    raise make_line_error(file_name, lines[0].number, describe_mismatch(layouts, lines[0].text))


def _detect_row_dialect(
    file_name: str, content: bytes, offset: int, header_dialect: str, indices: ColumnIndices, width: int
) -> str:
    """Return the dialect of the first row after `offset`."""
    if (line := next(_iterate_lines(content, offset), None)) is None:
        raise LonlabError(f"{file_name} has a header but no rows")
    for dialect in (header_dialect, *DIALECTS) if header_dialect != ";" and not line.text.startswith("#") else ():
        cells = split_line(line.text, dialect)
        # Consecutive tabs are padding if they would leave a known column empty. A fitness table may have gaps.
        required = [index for role, (index,) in indices.items() if role != "fitness" or "run" in indices]
        if len(cells) == width and (dialect != "\t" or all(cells[index] for index in required)):
            return dialect
        if dialect == header_dialect == "," and len(cells) > 1:  # the row is invalid, not the dialect
            break
    return header_dialect


def _find_unknown_header(
    file_name: str, title_lines: list[_Line], dialect: str, first_row: list[str], layouts: Sequence[Layout]
) -> list[str] | None:
    """Return the header that an explicit layout overrides. Raise if a title line looks like a header or a row."""
    header, width = None, count_cells(first_row)
    for line in title_lines:
        splits = [cells for _, cells in _split_by_each_dialect(line.text.lstrip("# ")) if count_cells(cells) == width]
        if layouts[0].explicit and splits and not any(re.fullmatch(NUMBER, cell) for cell in splits[0]):
            header = splits[0][:width]
        elif not line.text.startswith("#") and (
            width <= count_cells(split_line(line.text, dialect)) <= len(first_row)
            or re.match(r'[\s"+.-]*[0-9]', line.text)
        ):
            raise make_line_error(file_name, line.number, describe_mismatch(layouts, line.text))
    return header


def _iterate_lines(content: bytes, offset: int = 0) -> Iterator[_Line]:
    """Yield the non-blank lines from `offset` on. A line break inside quotes does not end a line."""
    line_number = 1
    for match in _LINE.finditer(content, offset):
        if (text := match[1].decode()).strip(BLANK_CHARACTERS):
            yield _Line(line_number, text, match.start(), match.end())
        line_number += len(match[0].splitlines())


def _split_by_each_dialect(line: str) -> Iterator[tuple[str, list[str]]]:
    for dialect in DIALECTS:
        if any(separator in line for separator in dialect):
            yield dialect, split_line(line, dialect)
