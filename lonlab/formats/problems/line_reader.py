"""Parse a problem file line by line."""

import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress

from lonlab._base.files import PathLike, add_error_location, make_line_error, quote_text, read_lines
from lonlab.errors import LonlabError

SEPARATOR = r"[\s,;]+"
INTEGER = r"[0-9]{1,18}"


class LineReader:
    """A cursor over the non-blank lines of a file. `description` parameters name the expected content in errors."""

    def __init__(self, path: PathLike, first_line: str = "[-0-9]", comment_marks: str = "#") -> None:
        """Skip the titles: the lines before the first one that starts with the pattern `first_line`, if any does."""
        lines = (line.replace('"', "").strip(" \t,;\x1a") for line in read_lines(path))
        self.lines = [(number, line) for number, line in enumerate(lines, 1) if line[:1] not in comment_marks]
        matches = (index for index, (_, line) in enumerate(self.lines) if re.match(first_line, line, re.IGNORECASE))
        self.path, self.position = path, next(matches, 0)
        self.titles = self.lines[: self.position]

    def __iter__(self) -> Iterator[str]:
        while self.position < len(self.lines):
            self.position += 1
            yield self.lines[self.position - 1][1]

    @property
    def line_number(self) -> int:
        """The number of the line that was read last."""
        return self.lines[self.position - 1][0] if self.position else 1

    def make_error(self, cause: object) -> LonlabError:
        return make_line_error(self.path, self.line_number, cause)

    def locate_errors(self) -> AbstractContextManager[None]:
        """Add the file name and the current line number to the LonlabErrors of a `with` block."""
        return add_error_location(f"{self.path}, line {self.line_number}")

    def read_line(self, description: str, pattern: str = ".*") -> re.Match[str]:
        """Match the next line against `pattern`."""
        if (line := next(iter(self), None)) is None:
            raise self.make_error(f"the file ends before {description}; it may be truncated")
        if not (match := re.fullmatch(pattern, line, re.IGNORECASE)):
            raise self.make_error(f"expected {description}, not {quote_text(line)}")
        return match

    def read_integers(self, description: str, count: int, prefix: str = "") -> list[int]:
        line = self.read_line(description, rf"{prefix}{INTEGER}({SEPARATOR}{INTEGER}){{{count - 1}}}")[0]
        return [int(digits) for digits in re.findall(INTEGER, line)]

    def read_float(self, description: str) -> float:
        return self.parse_float(description, self.read_line(description)[0])

    def parse_float(self, description: str, text: str) -> float:
        with suppress(ValueError):
            if math.isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
                return value
        raise self.make_error(
            f"expected {description}, a finite number without a thousands separator, not {quote_text(text)}"
        )

    def require_end(self, description: str) -> None:
        if line := next(iter(self), None):
            raise self.make_error(f"expected the end of the file after {description}, not {quote_text(line)}")
