"""The stored format: a trace as one Parquet file with a JSON record in its metadata. See docs/stored-format.md."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lonlab._base.files import PathLike, as_path, strip_compression_suffix, write_files
from lonlab.errors import LonlabError, require_type
from lonlab.formats.sources import TEXT_SUFFIXES
from lonlab.trace.improvements import Improvements
from lonlab.trace.run_records import UNKNOWN, RunRecords
from lonlab.trace.solutions import Solutions
from lonlab.trace.trace import Trace

FORMAT = 3
_RUN_PREFIX, _DETAIL_PREFIX = "runs.", "details."
_OPTIONAL_VISIT_COLUMNS = ("evaluations", "path", "visit_fitness")
_RECORD_ATTRIBUTES = (
    "optimum",
    "minimize",
    "exact",
    "precision",
    "seed",
    "rounded_optimum",
    "dropped_rows",
    "landscape_digest",
    "tolerance",
)
_RECORD_KEY = b"lonlab"
_CHECKSUM_PLACEHOLDER = b"lonlab-sha256-of-this-file".ljust(64, b"-")


def save_trace(trace: Trace, path: PathLike) -> None:
    """Store a trace, without its recorded populations and its landscape. An existing file is never replaced.

    Parameters
    ----------
    trace
        Any trace.
    path
        The file. `mine` recognises it by the suffix `.parquet`.

    Examples
    --------
    >>> import lonlab, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     lonlab.save_trace(lonlab.ILS(2).run(lonlab.generate("2_3_1"), runs=3), f"{directory}/runs.parquet")
    ...     lonlab.mine(f"{directory}/runs.parquet").runs
    3
    """
    require_type("trace", trace, Trace, "a trace")
    path = as_path(path)
    if path.suffix.lower() in (*TEXT_SUFFIXES, ".zip") or strip_compression_suffix(path) != path:
        raise LonlabError(f"save_trace writes Parquet, so path must end in .parquet; write_trace writes {path.suffix}")
    if path.exists():
        raise LonlabError(f"{path} exists; choose another path, or delete the file first")
    write_files({path: encode_trace(trace, {})})


def load_trace(path: PathLike) -> Trace:
    """Load a trace that `save_trace` or a sweep has stored, in this version or an earlier one.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    Trace

    Examples
    --------
    >>> import lonlab, tempfile
    >>> trace = lonlab.ILS(2).run(lonlab.generate("2_3_1"), runs=3)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     lonlab.save_trace(trace, f"{directory}/runs.parquet")
    ...     lonlab.load_trace(f"{directory}/runs.parquet").visits.equals(trace.visits)
    True
    """
    with _open_file(path, check_rows=True) as (file, record):
        table = file.read(use_threads=False)
    run, node = table["run"].to_numpy(), table["node"].to_numpy()
    run_table = table.take(np.flatnonzero(np.diff(run, prepend=-1)))
    if record["format"] == 1:
        node_table = table.filter(table["fitness"].is_valid())
        by_run = _decode_run_records(pa.table(record["runs"]).rename_columns({"run": "label"}))
    else:
        node_table = table.take(_find_first_visits(node))
        by_run = _decode_run_records(_select_prefixed_columns(run_table, _RUN_PREFIX))
    return Trace(
        _decode_solutions(node_table["solution"], record),
        node_table["fitness"].to_numpy(),
        run,
        table["layer"].to_numpy(),
        node,
        by_run,
        varied=node_table["varied"].to_numpy() if "varied" in table.column_names else None,
        locations=node_table["location"].to_numpy() if "location" in table.column_names else None,
        details=_decode_details(_select_prefixed_columns(table, _DETAIL_PREFIX), record),
        improvements=_decode_improvements(_select_prefixed_columns(run_table, "improvements."), record),
        **{name: table[name].to_numpy() for name in _OPTIONAL_VISIT_COLUMNS if name in table.column_names},
        **{name: record[name] for name in _RECORD_ATTRIBUTES if name in record},
    )


def encode_trace(trace: Trace, extra_record: dict[str, Any]) -> bytes:
    """Return the content of the file of `trace`. `extra_record` is added to its JSON record."""
    node_columns = {"solution": _encode_solutions(trace.solutions), "fitness": pa.array(trace.fitness)}
    if trace.varied is not None:
        node_columns["varied"] = pa.array(trace.varied)
    if trace.locations is not None:
        node_columns["location"] = pa.array(trace.locations, pa.large_string())
    records = {"label": trace.by_run.labels, **trace.by_run.to_columns()}
    run_series = {_RUN_PREFIX + name: column for name, column in records.items()}
    detail_columns = () if trace.details is None else trace.details.items()
    details = {f"{_DETAIL_PREFIX}{name}": column for name, column in detail_columns}
    run_columns = {name: _encode_column(name, column) for name, column in run_series.items()}
    run_columns |= _encode_improvements(trace)

    # The values of a node or a run are stored at its first visit, and are null elsewhere.
    is_repeat_visit = np.ones(len(trace.node), bool)
    is_repeat_visit[_find_first_visits(trace.node)] = False
    node_indices = pa.array(trace.node, mask=is_repeat_visit)
    run_indices = pa.array(trace.run, mask=np.diff(trace.run, prepend=-1) == 0)
    columns = {"run": trace.run, "layer": trace.layer, "node": trace.node}
    columns |= {name: column.take(node_indices) for name, column in node_columns.items()}
    columns |= {name: array for name in _OPTIONAL_VISIT_COLUMNS if (array := getattr(trace, name)) is not None}
    columns |= {name: column.take(run_indices) for name, column in run_columns.items()}
    columns |= {name: _encode_column(name, column) for name, column in details.items()}
    record = {
        "format": FORMAT,
        "n_bits": trace.solutions.n_bits,
        "alleles": trace.solutions.alleles,
        **{name: getattr(trace, name) for name in _RECORD_ATTRIBUTES},
        "types": {name: str(column.dtype) for name, column in (run_series | details).items()},
    }
    return _serialize_table(pa.table(columns), json.dumps(record | extra_record, default=np.generic.item).encode())


def read_record(path: PathLike, check_rows: bool = False) -> dict[str, Any]:
    """Return a file's JSON record. From format 2 it has its own checksum, so only `check_rows` reads the rows."""
    with _open_file(path, check_rows) as (_, record):
        return record


def _serialize_table(table: pa.Table, record_json: bytes) -> bytes:
    # For integers, delta encoding is both smaller and faster than compression.
    integer_columns = [column.name for column in table.schema if column.type == pa.int64()]
    integer_columns.append("improvements.evaluation.list.element")
    column_paths = [*table.column_names, "improvements.fitness.list.element"]
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(
        buffer,
        table.schema,
        column_encoding=dict.fromkeys(integer_columns, "DELTA_BINARY_PACKED"),
        compression={name: "none" if name in integer_columns else "zstd" for name in column_paths},
        use_dictionary=False,
        write_statistics=False,
    ) as writer:
        writer.write_table(table)
        checksums = {"lonlab_record_sha256": _compute_checksum(record_json), "lonlab_sha256": _CHECKSUM_PLACEHOLDER}
        writer.add_key_value_metadata({_RECORD_KEY: record_json} | checksums)
    content = buffer.getvalue().to_pybytes()
    return _compute_checksum(content).join(content.rsplit(_CHECKSUM_PLACEHOLDER, 1))


@contextmanager
def _open_file(path: PathLike, check_rows: bool) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
    """Yield the verified Parquet file and its JSON record. Errors in the `with` block report a corrupt file."""
    path = as_path(path)
    if not path.is_file():
        raise LonlabError(f"cannot read {path}: no such file")
    try:
        content = path.read_bytes() if check_rows else b""
        source = pa.BufferReader(content) if check_rows else path
        # Format 1 lists the runs in the record, which may then exceed Arrow's default limit of 100 MB.
        with pq.ParquetFile(source, thrift_string_size_limit=2**31 - 1) as file:
            metadata = file.metadata.metadata
            record, checksum = json.loads(metadata[_RECORD_KEY]), metadata[b"lonlab_sha256"]
            if record["format"] > FORMAT:
                raise LonlabError(f"{path} has format {record['format']}; upgrade lonlab to open it")
            if record["format"] == 1:
                content = metadata[_RECORD_KEY] + _serialize_format_1_columns(file.read(use_threads=False), record)
            elif check_rows:
                content = _CHECKSUM_PLACEHOLDER.join(content.rsplit(checksum, 1))
            else:
                content, checksum = metadata[_RECORD_KEY], metadata[b"lonlab_record_sha256"]
            if _compute_checksum(content) != checksum:
                raise ValueError("checksum mismatch")
            yield file, record
    except LonlabError:
        raise
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        raise LonlabError(f"{path} is corrupt or not a lonlab trace; in a sweep, delete it and run again") from None


def _serialize_format_1_columns(table: pa.Table, record: dict[str, Any]) -> bytes:
    """Return the bytes of the columns that the checksum of format 1 covers."""
    solutions = _decode_solutions(table["solution"], record).values
    numbers = [table[name].drop_null().to_numpy().tobytes() for name in ("run", "layer", "node", "fitness")]
    return b"".join([*numbers, "\n".join(solutions).encode() if solutions.ndim == 1 else solutions.tobytes()])


def _compute_checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _find_first_visits(node: np.ndarray) -> np.ndarray:
    """Return the index of each node's first visit."""
    first_visits = np.full(node.max() + 1, len(node))
    np.minimum.at(first_visits, node, np.arange(len(node)))
    return first_visits


def _select_prefixed_columns(table: pa.Table, prefix: str) -> pa.Table:
    """Return the columns whose names start with `prefix`, without that prefix."""
    names = {name: name.removeprefix(prefix) for name in table.column_names if name.startswith(prefix)}
    return table.select(list(names)).rename_columns(names)


def _encode_column(name: str, values: Any) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        raise LonlabError(f"cannot store {name}: its values must be all numbers, all text or all lists") from None


def _encode_solutions(solutions: Solutions) -> pa.Array:
    if solutions.n_bits is None:
        return pa.array(solutions.values, pa.large_string())
    buffers = [None, pa.py_buffer(np.ascontiguousarray(solutions.values))]
    return pa.FixedSizeBinaryArray.from_buffers(pa.binary(8 * solutions.values.shape[1]), len(solutions), buffers)


def _decode_solutions(column: pa.ChunkedArray, record: dict[str, Any]) -> Solutions:
    values = column.drop_null().combine_chunks()
    if not pa.types.is_fixed_size_binary(values.type):
        return Solutions(values.to_numpy(zero_copy_only=False))
    word_count = values.type.byte_width // 8
    words = np.frombuffer(values.buffers()[1], "<u8", len(values) * word_count).reshape(-1, word_count)
    return Solutions(words, record["n_bits"], tuple(record.get("alleles") or ()) or None)


def _encode_improvements(trace: Trace) -> dict[str, pa.Array]:
    """Return the `improvements.` columns, with one row per run."""
    if (improvements := trace.improvements) is None:
        return {}
    offsets = np.searchsorted(improvements.run, np.arange(trace.n_runs + 1))
    columns = {
        "improvements.evaluation": pa.LargeListArray.from_arrays(offsets, improvements.evaluation),
        "improvements.fitness": pa.LargeListArray.from_arrays(offsets, improvements.fitness),
    }
    if improvements.best_solutions is not None:
        columns["improvements.best_solution"] = _encode_solutions(improvements.best_solutions)
    return columns


def _decode_improvements(table: pa.Table, record: dict[str, Any]) -> Improvements | None:
    if not table.num_columns:
        return None
    evaluation, fitness = table["evaluation"].combine_chunks(), table["fitness"].combine_chunks()
    return Improvements(
        evaluation.value_parent_indices().to_numpy(),
        evaluation.flatten().to_numpy(),
        fitness.flatten().to_numpy(),
        _decode_solutions(table["best_solution"], record) if "best_solution" in table.column_names else None,
    )


def _decode_run_records(table: pa.Table) -> RunRecords:
    counts = {
        name: table[name].cast(pa.int64()).fill_null(UNKNOWN).to_numpy()
        for name in table.column_names
        if name not in ("label", "stop_reason")
    }
    records = RunRecords.from_steps(counts.pop("steps"), pd.Index(table["label"].to_numpy()))
    return records._replace(stop_reason=table["stop_reason"].to_numpy(), **counts)


def _decode_details(table: pa.Table, record: dict[str, Any]) -> pd.DataFrame | None:
    if not (names := table.column_names):
        return None
    frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    frame = frame.assign(**{name: table[name].to_pylist() for name in names if pa.types.is_list(table[name].type)})
    return frame.astype({name: record["types"][_DETAIL_PREFIX + name] for name in names})
