"""An Mk landscape: a sum of tables, each over a few variables."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lonlab._base.caching import cached_property
from lonlab._base.frozen import Frozen, make_read_only
from lonlab._base.summary import SummaryMixin
from lonlab._values.bits import INTEGER_DTYPES, pack_bits, parse_bits
from lonlab._values.fitness import require_optimum, validate_fitness_values
from lonlab._values.ties import FLOAT64_PRECISION, get_precision
from lonlab.errors import LonlabError, require_int, require_memory, require_type
from lonlab.landscape.config import BYTES_PER_ENTRY, MAX_CLIQUE_SIZE, Config
from lonlab.landscape.decomposition import Decomposition, find_decomposition
from lonlab.landscape.fraction_detection import restore_fractions
from lonlab.landscape.optimum import Optimum, format_count, validate_optimum
from lonlab.landscape.quantization import Grid, quantize_tables
from lonlab.landscape.tables import (
    INVALID_SCORE,
    Tables,
    build_tables,
    compute_starts,
    score_batch,
    score_solution,
    serialize_cliques,
)

MAX_BITS = 10_000_000
Rows = Sequence[ArrayLike] | np.ndarray


class Landscape(SummaryMixin, Frozen):
    """An Mk landscape. Fitness is the sum of `tables[c][index]` over the cliques, and is maximised.

    Mathematically equal sums are exactly equal, and tables that cannot be summed accurately are rejected.
    A landscape is immutable; to change one, build a new one from `cliques` and a copy of `tables`.

    Parameters
    ----------
    cliques
        The variables of each subfunction, numbered from 0. Cliques may differ in size.
    tables
        For a clique of k variables, 2^k values. The index is the clique's bits, first variable most significant.
        A solution that selects an entry of -inf is forbidden, and has fitness -inf.
    n_bits
        The number of variables, if some are in no clique.
    optimum
        The best fitness, for a landscape whose treewidth is too large to compute it. Where it can be computed,
        the two must agree.
    config, codomain
        Labels for how the landscape was generated. `config` states that the cliques form that tree, which lets
        figures draw it.

    Attributes
    ----------
    n_bits, cliques, tables, config, codomain
        As above. `minimize` is always False.
    optimum
        None if it is unknown. Otherwise it has `fitness`, and if it was computed also `count`, `solution`, the
        iterator `solutions()` and `optimal_substrings`.

    Examples
    --------
    >>> import lonlab
    >>> landscape = lonlab.Landscape([[0, 1], [1, 2]], [[0.1, 0, 0, 0.3], [0.2, 0, 0, float("-inf")]])
    >>> landscape.evaluate("000"), landscape.evaluate("111"), landscape.optimum.count
    (0.3, -inf, 2)
    """

    n_bits: int
    flat: Tables
    grid: Grid
    stated_optimum: float | None
    config: Config | None
    codomain: str | None
    _members: np.ndarray
    _sizes: np.ndarray
    _values: np.ndarray
    minimize, precision, alleles = False, 0.0, None

    def __init__(
        self,
        cliques: Rows,
        tables: Rows,
        *,
        n_bits: int | None = None,
        optimum: float | None = None,
        config: Config | None = None,
        codomain: str | None = None,
    ) -> None:
        require_type("config", config, Config | None, "a Config")
        require_type("codomain", codomain, str | None, "a string")
        members, sizes, _ = _flatten_rows(cliques, "clique", "iu")
        n_bits = _validate_cliques(members, sizes, n_bits)
        raw_values, table_lengths, precisions = _flatten_rows(tables, "table", "biufO")
        if len(table_lengths) != len(sizes):
            raise LonlabError(f"there are {len(sizes)} cliques but {len(table_lengths)} tables")
        if (mismatched := np.flatnonzero(table_lengths != 1 << sizes)).size:
            index = mismatched[0]
            raise LonlabError(
                f"table {index} has {table_lengths[index]} values, but its clique of {sizes[index]} variables "
                f"needs {1 << sizes[index]}"
            )
        members, values = members.astype(np.int64), _validate_values(raw_values, table_lengths, precisions)
        scores, grid = quantize_tables(values, compute_starts(table_lengths))
        self._set_attributes(
            _members=members, _sizes=sizes, _values=values, n_bits=n_bits, config=config, codomain=codomain
        )
        self._set_attributes(
            flat=build_tables(members, sizes, scores, n_bits), grid=grid, stated_optimum=require_optimum(optimum)
        )
        if optimum is not None and self.optimum:
            self._set_attributes(
                stated_optimum=validate_optimum(self.stated_optimum, self.optimum.fitness, precisions.max())
            )

    @cached_property
    def cliques(self) -> Any:
        """One row of variables per clique: an array, or a tuple of arrays where sizes differ."""
        return _split_rows(self._members, self._sizes)

    @cached_property
    def tables(self) -> Any:
        """One row of values per clique: an array, or a tuple of arrays where sizes differ."""
        return _split_rows(self._values, 1 << self._sizes)

    @cached_property
    def decomposition(self) -> Decomposition | None:
        """The tree decomposition, or None. With a stated optimum, a large graph is not searched for one."""
        return make_read_only(find_decomposition(self.flat, quick=self.stated_optimum is not None))

    @cached_property
    def optimum(self) -> Optimum | None:
        """The exact optimum. If the treewidth is too large it is the stated one, or else None."""
        if self.decomposition is None and self.stated_optimum is None:
            return None
        return Optimum(self.flat, self.grid, self.decomposition, self.stated_optimum)

    @property
    def exact(self) -> bool:
        """False if the optimum is only stated."""
        return self.stated_optimum is None or self.decomposition is not None

    @property
    def rounded_optimum(self) -> bool:
        """Whether the optimum is only stated, and so may be rounded to a few digits."""
        return not self.exact

    @cached_property
    def digest(self) -> str:
        """A checksum of the cliques, the tables and the stated optimum."""
        stated = np.array([] if self.stated_optimum is None else [self.stated_optimum])
        arrays = (np.array([self.n_bits]), self._sizes, self._members, self._values, stated)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    @property
    def forbidden_score(self) -> int:
        return self.grid.forbidden_score

    def decode_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the fitness of the integer `scores` that kernels maximize."""
        return self.grid.decode_scores(scores)

    def encode_fitness(self, fitness: float) -> int:
        """Return the lowest score whose fitness is at least `fitness`."""
        return self.grid.encode_fitness(fitness)

    def end_run(self) -> None:
        """Do nothing: only a black box can have a logger to notify."""

    def score_packed_solutions(self, words: np.ndarray) -> np.ndarray:
        """Return the score of each packed solution. All forbidden solutions get `forbidden_score`."""
        return np.maximum(self._score_words(words, 1)[0], self.forbidden_score)

    @cached_property
    def _serialized_cliques(self) -> np.ndarray:
        return serialize_cliques(self.flat)

    def evaluate(self, solutions: ArrayLike) -> Any:
        """Return the fitness of one solution (a float) or of each row of a batch (an array). A call does the same."""
        if type(solutions) is np.ndarray and solutions.shape == (self.n_bits,) and solutions.dtype in INTEGER_DTYPES:
            score = score_solution(self._serialized_cliques, self.flat.scores, solutions)
            if score != INVALID_SCORE:
                return self.grid.decode_scores(score)
        bits = parse_bits(solutions, self.n_bits)
        fitness = self.evaluate_batch(np.atleast_2d(bits))[0]
        return fitness if bits.ndim == 2 else float(fitness[0])

    __call__ = evaluate

    def evaluate_batch(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the fitness of each of `rows`, and the precision of those values. Bits are not validated."""
        return self.decode_scores(self.score_packed_solutions(pack_bits(rows))), self.precision

    def substrings(self, solutions: ArrayLike) -> np.ndarray:
        """Return each clique's table index in one solution, or in each row of a batch."""
        bits = parse_bits(solutions, self.n_bits)
        rows = np.atleast_2d(bits)
        indices = self._score_words(pack_bits(rows), len(rows))[1]
        return indices.T.astype(np.int64).reshape(*bits.shape[:-1], len(self._sizes))

    def _score_words(self, words: np.ndarray, column_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores of packed solutions, and `column_count` columns of table indices."""
        scores, substrings = np.empty(len(words), np.int64), np.empty((len(self._sizes), column_count), np.uint32)
        score_batch(self.flat, words, scores, substrings)
        return scores, substrings

    def interactions(self) -> np.ndarray:
        """Return a matrix with, for each pair of variables, the number of cliques that contain both."""
        require_memory("the interaction matrix", 8 * self.n_bits**2)
        matrix = np.zeros((self.n_bits, self.n_bits), np.int64)
        for clique in self.cliques:
            matrix[np.ix_(clique, clique)] += 1
        return matrix

    def summary(self) -> dict[str, object]:
        labels = {"configuration": self.config, "codomain": self.codomain}
        summary: dict[str, object] = {name: value for name, value in labels.items() if value}
        summary |= {"variables": self.n_bits, "cliques": len(self._sizes), "optimum": "unknown"}
        with suppress(LonlabError):  # every solution may be forbidden
            if self.optimum:
                summary |= {"optimum": self.optimum.fitness, "global optima": format_count(self.optimum.count)}
        return summary


def require_exact_optimum(landscape: Landscape) -> tuple[Decomposition, Optimum]:
    """Return the decomposition and the global optima of `landscape`, or raise if they cannot be computed."""
    require_type("landscape", landscape, Landscape, "a Landscape, whose cliques are known")
    if landscape.decomposition is None or landscape.optimum is None:
        hint = "" if landscape.exact else "; a stated optimum gives only their fitness"
        raise LonlabError(f"the treewidth of landscape is too large to compute its global optima{hint}")
    return landscape.decomposition, landscape.optimum


def _flatten_rows(rows: Rows, name: str, dtype_kinds: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the concatenated `rows`, and the length and the precision of each."""
    element_type = "numbers" if "f" in dtype_kinds else "integers"
    shape_error = LonlabError(f"{name}s must be a non-empty list of non-empty lists of {element_type}")
    try:
        if getattr(rows, "ndim", None) == 2:
            table = np.asarray(rows)
            flat, sizes = table.ravel(), np.full(len(table), table.shape[1])
            precisions = np.full(len(table), get_precision(table))
        else:
            arrays = [np.asarray(row) for row in rows]
            flat, sizes = np.concatenate(arrays), np.array([len(row) for row in arrays])
            precisions = np.array([FLOAT64_PRECISION if row.itemsize == 8 else get_precision(row) for row in arrays])
    except (TypeError, ValueError):
        raise shape_error from None
    if flat.ndim != 1 or flat.dtype.kind not in dtype_kinds or not flat.size or not sizes.all():
        raise shape_error
    return flat, sizes, precisions


def _validate_values(raw_values: np.ndarray, table_lengths: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """Return validated floats. Low-precision values are replaced by the fractions that they approximate."""
    starts = compute_starts(table_lengths)
    if raw_values.dtype.kind == "f" and np.isnan(raw_values.max()):
        raise LonlabError(f"table {np.searchsorted(starts, np.argmax(np.isnan(raw_values)), 'right') - 1} contains NaN")

    def describe_entry(entry: int) -> str:
        table = np.searchsorted(starts, entry, "right") - 1
        return f"entry {entry - starts[table]} of table {table}"

    values = validate_fitness_values(raw_values, len(raw_values), False, describe_entry)[0]
    if precisions.max() > FLOAT64_PRECISION:
        precision, magnitudes = np.repeat(precisions, table_lengths), np.abs(values)
        is_rounded = (
            (precision > FLOAT64_PRECISION) & ((values != np.rint(values)) | (magnitudes > 2**24)) & np.isfinite(values)
        )
        rounded = values[is_rounded]
        values[is_rounded] = restore_fractions(rounded, precision[is_rounded] / 2 * np.abs(rounded), rounded)
    return values


def _validate_cliques(members: np.ndarray, sizes: np.ndarray, n_bits: int | None) -> int:
    """Validate the concatenated cliques, and return the number of variables."""
    require_int("the size of a clique", int(sizes.max()), 1, MAX_CLIQUE_SIZE)
    require_memory("the tables", BYTES_PER_ENTRY * int((1 << sizes).sum()))
    require_int("a variable index", int(members.min()), 0)
    min_bits = require_int("a variable index", int(members.max()), 0, MAX_BITS - 1) + 1
    keys = np.sort(np.repeat(np.arange(len(sizes)), sizes) * min_bits + members.astype(np.int64))
    if (duplicates := keys[1:][keys[1:] == keys[:-1]]).size:
        raise LonlabError(f"clique {duplicates[0] // min_bits} contains variable {duplicates[0] % min_bits} twice")
    if n_bits is None and (unused := np.flatnonzero(np.bincount(keys % min_bits) == 0)).size:
        raise LonlabError(
            f"variable {unused[0]} is in no clique; number the variables from 0, or pass n_bits to allow that"
        )
    return min_bits if n_bits is None else require_int("n_bits", n_bits, min_bits, MAX_BITS)


def _split_rows(flat: np.ndarray, sizes: np.ndarray) -> Any:
    """Return segments of `flat` as a matrix if `sizes` are all equal, and as a tuple otherwise."""
    return flat.reshape(len(sizes), -1) if (sizes == sizes[0]).all() else tuple(np.split(flat, np.cumsum(sizes)[:-1]))
