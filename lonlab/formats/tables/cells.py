"""Convert the cells of a table to numbers and solutions, and report the file and line of an invalid cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lonlab._base.caching import cached_property
from lonlab._base.files import make_line_error, quote_text
from lonlab._values.bits import count_words, pack_bits
from lonlab._values.ties import get_precision
from lonlab.errors import LonlabError
from lonlab.formats.tables.layouts import AMBIGUOUS_COMMA, GROUPED_NUMBER, IGNORED, NUMBER
from lonlab.trace.solutions import Solutions, factorize_rows, find_first_occurrences

FORMULA_PREFIX = "[' \t\r\n]*[=+@-]"  # a spreadsheet evaluates a cell that starts like this
_MISSING_VALUE = r"(?i)|n/?a|nan|#n/a|null"
_INVALID_SOLUTIONS = {
    r"^(?:[0-9](?:[.,][0-9]+)?E|1(?:[.,][01]+)?e)\+[0-9]+$": (
        "a solution that a spreadsheet has rounded; import that column as text"
    ),
    r"^(?:array\()?\[.* \.\.\.,? .*\]": "an array that NumPy has truncated; write all its elements",
    r"[\x00-\x08\x0a-\x1f]": "which contains a control character",
}


@dataclass(frozen=True)
class Cells:
    """The rows of one or more files, or of a DataFrame, for which `file_names` is empty."""

    table: pa.Table  # the columns of the layout by role, and the others by IGNORED followed by their name
    header: list[str] | None  # None if a file has none
    roles: list[str]  # by column of the first file, as in the `columns` argument
    file_names: list[str]
    has_semicolons: np.ndarray  # by file: whether they are the separator, so that a comma is a decimal mark
    file_index: np.ndarray  # by row
    line_number: np.ndarray  # by row; for a DataFrame, the row's position
    header_count: np.ndarray  # by row, how often its file has repeated the header before it

    def __contains__(self, column: str) -> bool:
        return column in self.table.column_names

    @cached_property
    def extra_columns(self) -> dict[str, pa.ChunkedArray]:
        """The columns that have no role, by their names in the header."""
        return {name[1:]: self.table[name] for name in self.table.column_names if name.startswith(IGNORED)}

    @property
    def precision(self) -> float:
        """The precision of the coarsest fitness column."""
        columns = [self.table[column] for column in ("fitness", "fit1", "fit2") if column in self]
        return max(get_precision(column.slice(0, 0).to_numpy()) for column in columns)

    def select_rows(self, mask: np.ndarray) -> "Cells":
        by_row = {name: getattr(self, name)[mask] for name in ("file_index", "line_number", "header_count")}
        return replace(self, table=self.table.filter(mask), **by_row)

    def make_error(self, row: int, cause: object) -> LonlabError:
        if self.file_names:
            return make_line_error(self.file_names[self.file_index[row]], self.line_number[row], cause)
        return LonlabError(f"row {self.line_number[row]}: {cause}")

    def reject_rows(self, is_invalid: np.ndarray, column: str, cause: str) -> None:
        """Raise an error with the value of `column` in the first row where `is_invalid` is true."""
        if is_invalid.any():
            row = int(is_invalid.argmax())
            raise self.make_error(row, f"{column} is {quote_text(str(self.table[column][row]))}, {cause}")

    def find_missing(self, column: str) -> np.ndarray:
        """Return a mask of the rows where `column` is empty, NA or NaN."""
        codes, texts = _encode_texts(self.table[column].chunks)
        return texts.fillna("").str.strip(' \t"\xa0').str.fullmatch(_MISSING_VALUE).to_numpy()[codes]

    def parse_counts(self, column: str, default: int | None = None) -> np.ndarray:
        """Return `column` as integers, with `default` for missing values if it is given."""
        values = self._parse_floats(column, default)
        self.reject_rows(~(np.abs(values) < 2**53) | (values != np.rint(values)), column, "which is not an integer")
        return values.astype(np.int64)

    def parse_weights(self, column: str) -> np.ndarray:
        values = self._parse_floats(column)
        self.reject_rows(~np.isfinite(values) | (values <= 0), column, "which is not a positive finite number")
        return values

    def parse_fitness(self, *columns: str, minimize: bool) -> np.ndarray:
        """Return one row of floats per column. The only allowed infinity is that of a forbidden solution."""
        values = np.array([self._parse_floats(column) for column in columns])
        forbidden = np.inf if minimize else -np.inf
        if not max(-values.min(), values.max()) < 2**53:
            for column, column_values in zip(columns, values, strict=True):
                is_invalid = ~np.isfinite(column_values) & (column_values != forbidden)
                self.reject_rows(is_invalid, column, f"which is not a finite number or {forbidden}")
            chunks = [self.table[column].cast(pa.large_string()).combine_chunks() for column in columns]
            codes, texts = _encode_texts(chunks)
            integers = texts[texts.str.fullmatch(r" *-?[0-9]{16,300} *", na=False)].map(int).drop_duplicates()
            collides = texts.index.isin(integers.index[integers.map(float).duplicated()])
            cause = "which as a float equals another row's different value; subtract a constant from all values"
            self._reject_texts(codes.reshape(values.shape), pd.Series(collides), columns, cause)
        return values

    def _parse_floats(self, column: str, default: int | None = None) -> np.ndarray:
        try:
            values = self.table[column].cast(pa.float64(), safe=False)
        except pa.ArrowInvalid:
            return self._parse_localized_floats(column, default)
        return (values if default is None else values.fill_null(default)).to_numpy()

    def _parse_localized_floats(self, column: str, default: int | None) -> np.ndarray:
        """Parse numbers that have padding, decimal commas or a Unicode minus sign."""
        codes, texts = _encode_texts(self.table[column].chunks)
        texts = texts.fillna("").str.strip(' \t"\xa0').str.replace("−", "-")
        texts = texts if default is None else texts.mask(texts.str.fullmatch(_MISSING_VALUE), str(default))
        is_number, has_comma = texts.str.fullmatch(NUMBER).to_numpy(), texts.str.contains(",").to_numpy()
        is_grouped = ~is_number & texts.str.fullmatch(GROUPED_NUMBER).to_numpy()
        self.reject_rows(is_grouped[codes], column, "which has a thousands separator; save the numbers without one")
        self.reject_rows(~is_number[codes], column, "which is not a finite number")
        if has_comma.any():
            has_point = texts.str.contains(".", regex=False).to_numpy()
            self.reject_rows(has_point[codes], column, "but other rows have a decimal comma or a thousands separator")
            if texts[has_comma].str.fullmatch(AMBIGUOUS_COMMA).all():
                cause = "where the comma may mark decimals or thousands; use a decimal point"
                self.reject_rows(has_comma[codes] & ~self.has_semicolons[self.file_index], column, cause)
        return pa.array(texts.str.replace(",", ".").str.removeprefix("+")).cast(pa.float64()).to_numpy()[codes]

    def encode_labels(self, *columns: str) -> tuple[np.ndarray, pd.Series]:
        """Return one row of codes per column, and the distinct non-empty texts that the codes index."""
        codes, texts = _encode_texts([chunk for column in columns for chunk in self.table[column].chunks])
        codes = codes.reshape(len(columns), -1)
        # Arrow keeps quotes that follow a space, and NumPy wraps a long array over several lines.
        labels = texts.str.replace(r'^\s+"(.*)"\s*$', r"\1", regex=True).str.strip()
        labels = labels.str.replace(r"\s*[\r\n]\s*", " ", regex=True).fillna("")
        self._reject_texts(codes, labels == "", columns, "which is empty")
        return merge_duplicate_texts(codes, labels)

    def encode_names(self, *columns: str) -> tuple[np.ndarray, pd.Series]:
        """Return `encode_labels` of solution columns, validated and without a writer's formula escape."""
        codes, names = self.encode_labels(*columns)
        for pattern, cause in _INVALID_SOLUTIONS.items():
            self._reject_texts(codes, names.str.contains(pattern), columns, cause)
        if not self.file_names:
            return codes, names
        return merge_duplicate_texts(codes, names.str.replace(f"^'({FORMULA_PREFIX})", r"\1", regex=True))

    def encode_solutions(self, *columns: str) -> tuple[np.ndarray, Solutions]:
        """Return `encode_names` as Solutions. Bit strings of one length are packed first, which is faster."""
        n_bits = len(self.table[columns[0]][0].as_py() or "")
        words = _pack_bit_strings([self.table[column] for column in columns], n_bits)
        if words is None:
            codes, names = self.encode_names(*columns)
            return codes, Solutions(names.array)
        differs_from_previous = np.append(True, reduce(np.logical_or, (word[1:] != word[:-1] for word in words.T)))
        words = words[differs_from_previous]  # most moves start where the previous one ended
        codes = factorize_rows(words)
        solutions = Solutions(words[find_first_occurrences(codes)], n_bits)
        return codes[np.cumsum(differs_from_previous) - 1].reshape(-1, len(columns)).T, solutions

    def _reject_texts(self, codes: np.ndarray, is_invalid: pd.Series, columns: Sequence[str], cause: str) -> None:
        for column, column_codes in zip(columns, codes, strict=True):
            self.reject_rows(is_invalid.to_numpy()[column_codes], column, cause)


def merge_duplicate_texts(codes: np.ndarray, texts: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return `codes` and `texts` with one code for each distinct text."""
    new_codes, distinct_texts = pd.factorize(texts)
    return codes if len(distinct_texts) == len(texts) else new_codes[codes], pd.Series(distinct_texts)


def _pack_bit_strings(columns: list[pa.ChunkedArray], n_bits: int) -> np.ndarray | None:
    """Return the cells as packed words in row-major order, or None unless each is a string of `n_bits` bits."""
    if not n_bits or not all(
        pc.all(pc.equal(pc.binary_length(column), n_bits), skip_nulls=False).as_py() for column in columns
    ):
        return None
    words = np.empty((len(columns[0]), len(columns), count_words(n_bits)), np.uint64)
    for column_index, column in enumerate(columns):
        row = 0
        for chunk in (chunk.cast(pa.binary(n_bits)) for chunk in column.chunks if len(chunk)):
            digits = np.frombuffer(chunk.buffers()[1], np.uint8, len(chunk) * n_bits, chunk.offset * n_bits)
            if digits.min() < ord("0") or digits.max() > ord("1"):
                return None
            words[row : row + len(chunk), column_index] = pack_bits(digits.reshape(-1, n_bits) == ord("1"))
            row += len(chunk)
    return words.reshape(-1, words.shape[2])


def _encode_texts(chunks: list[pa.Array]) -> tuple[np.ndarray, pd.Series]:
    """Dictionary-encode the cells, so that validation reads each distinct text once."""
    encoded = pc.dictionary_encode(pa.chunked_array(chunks), null_encoding="encode").chunks
    texts = pd.Series(encoded[-1].dictionary.cast(pa.large_string()), dtype="str")
    return np.concatenate([chunk.indices.to_numpy() for chunk in encoded]), texts
