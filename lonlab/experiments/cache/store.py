"""The result store: a Parquet file per trace, the user's landscapes, and results.csv with the last sweep's rows."""

import hashlib
import io
import logging
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from lonlab._base.files import PathLike, as_path, write_atomically
from lonlab.errors import LonlabError
from lonlab.experiments.cache.fingerprint import compute_fingerprint
from lonlab.formats.export.writers import format_csv
from lonlab.landscape.config import Config
from lonlab.landscape.mk_landscape import Landscape

TRACE_DIRECTORY, LANDSCAPE_DIRECTORY = "instances", "landscapes"


def _get_trace_path(directory: Path, stem: str, revision: int) -> Path:
    return directory.joinpath(TRACE_DIRECTORY, f"{stem}.parquet" if revision == 1 else f"{stem}.r{revision}.parquet")


def get_revision(path: Path) -> int:
    """Return the revision number in the name of a trace file."""
    suffix = path.stem.rpartition(".r")[2]
    return int(suffix) if suffix.isdecimal() else 1


def find_latest_revision(directory: Path, stem: str) -> Path | None:
    """Return the last trace file with this `stem`, or None if there is none."""
    paths = (_get_trace_path(directory, stem, revision) for revision in count(1))
    return [None, *takewhile(Path.exists, paths)][-1]


def write_revision(directory: Path, stem: str, content: bytes) -> Path:
    """Write a trace file as the next revision, unless the latest has the same `content`, and return its path."""
    latest = find_latest_revision(directory, stem)
    if latest and latest.read_bytes() == content:
        latest.touch()  # verification compares this time with that of the user's files
        return latest
    path = _get_trace_path(directory, stem, get_revision(latest) + 1 if latest else 1)
    write_atomically(path, content)
    return path


def write_landscape(directory: Path, key: str, landscape: Landscape) -> None:
    path = directory / LANDSCAPE_DIRECTORY / f"{key}.npz"
    if not path.exists():
        buffer = io.BytesIO()
        np.savez(
            buffer,
            sizes=[len(clique) for clique in landscape.cliques],
            cliques=np.concatenate(landscape.cliques),
            tables=np.concatenate(landscape.tables),
            n_bits=landscape.n_bits,
            optimum=[] if landscape.stated_optimum is None else [landscape.stated_optimum],
            labels=[str(landscape.config or ""), landscape.codomain or ""],
        )
        write_atomically(path, buffer.getvalue())


def read_landscape(directory: Path, key: str) -> Landscape | None:
    """Return the stored landscape whose `problem_key` is `key`, or None if there is none."""
    path = directory / LANDSCAPE_DIRECTORY / f"{key}.npz"
    if not path.exists():
        return None
    with suppress(BadZipFile, EOFError, KeyError, ValueError), np.load(path) as arrays:
        sizes, (config, codomain) = arrays["sizes"], arrays["labels"].tolist()
        landscape = Landscape(
            np.split(arrays["cliques"], np.cumsum(sizes)[:-1]),
            np.split(arrays["tables"], np.cumsum(1 << sizes)[:-1]),
            n_bits=int(arrays["n_bits"]),
            optimum=next(iter(arrays["optimum"].tolist()), None),
            config=Config.parse(config) if config else None,
            codomain=codomain or None,
        )
        if compute_fingerprint(landscape).checksum == key:
            return landscape
    raise LonlabError(f"{path} is corrupt; delete it and run the sweep again")


def format_results_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, with `file` relative to the output directory so that the directory can be moved."""
    if "file" in table:
        table = table.assign(file=[f"{TRACE_DIRECTORY}/{Path(path).name}" for path in table.file])
    return format_csv(table)


def _get_archive_path(path: Path, content: bytes) -> Path:
    return path.with_stem(f"results-{hashlib.sha256(content).hexdigest()[:8]}")


def archive_results(directory: PathLike) -> None:
    """Rename results.csv to results-CHECKSUM.csv, so that it is not mistaken for the output of an unfinished sweep."""
    path = as_path(directory) / "results.csv"
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return
    write_atomically(archive_path := _get_archive_path(path, content), content)
    path.unlink(missing_ok=True)
    logging.getLogger("lonlab").info("The earlier %s is kept as %s", path, archive_path.name)


def write_results(directory: PathLike, results: pd.DataFrame) -> None:
    """Write `results` to results.csv, after archiving an existing file with different content."""
    path, content = as_path(directory) / "results.csv", format_results_csv(results).encode()
    if path.exists():
        if path.read_bytes() == content:
            return
        archive_results(directory)
    write_atomically(path, content)
    _get_archive_path(path, content).unlink(missing_ok=True)
