"""List and read the data files in a file, a directory or a zip archive."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path, PurePath

from lonlab._base.files import (
    READ_ERRORS,
    PathLike,
    as_path,
    read_content,
    read_stream,
    require_input_size,
    strip_compression_suffix,
)
from lonlab.errors import LonlabError

MAX_FILES = 100_000
LON_SUFFIXES = (".nodes", ".edges")
TEXT_SUFFIXES = (".dat", ".txt", ".csv", ".tsv", ".out", ".stn", *LON_SUFFIXES)
_EXCLUDED_NAME = re.compile(r"(^|/)(\.(?!/)|__MACOSX|(readme|licen[cs]e)(\.[^/]*)?$)", re.IGNORECASE)


def _make_natural_sort_key(name: str) -> list[str]:
    """Return a sort key that puts run2 before run10."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def get_data_suffix(name: str | PurePath) -> str:
    """Return the lowercase suffix of `name`, ignoring a compression suffix."""
    return strip_compression_suffix(PurePath(name)).suffix.lower()


def is_single_file(path: Path) -> bool:
    """Return whether `path` is neither a directory nor a zip."""
    return not path.is_dir() and path.suffix.lower() != ".zip"


@contextmanager
def open_source(path: Path) -> Iterator[tuple[list[str], Callable[[str], bytes]]]:
    """Yield the result of `list_files`, and a function that returns the decompressed content of a relative name."""
    if path.is_dir():
        names = _filter_names(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        yield names, lambda name: read_content(path / name)
    elif is_single_file(path):
        yield [path.name], lambda name: read_content(path.parent / name)
    else:
        try:
            with zipfile.ZipFile(path) as archive:
                names = _filter_names(member.filename for member in archive.infolist() if not member.is_dir())
                sizes = [archive.getinfo(name).file_size for name in names if get_data_suffix(name) in TEXT_SUFFIXES]
                require_input_size(path, sum(sizes))
                yield names, lambda name: read_stream(path / name, archive.open(name))
        except (zipfile.BadZipFile, RuntimeError, UnicodeError, *READ_ERRORS) as error:
            raise LonlabError(f"cannot read {path} as a zip: {error}") from None


def _filter_names(names: Iterable[str]) -> list[str]:
    return sorted((name for name in names if not _EXCLUDED_NAME.search(name)), key=_make_natural_sort_key)


def list_files(source: PathLike) -> list[str]:
    """Return the relative names of the files in a directory or a zip, or else the name of `source` itself.

    Hidden files, READMEs and licences are excluded.
    """
    with open_source(as_path(source)) as (names, _):
        return names


def read_data_files(source: PathLike) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the decompressed content of each data file in `source`."""
    path = as_path(source)
    if is_single_file(path):
        yield str(path), read_content(path)
        return
    with open_source(path) as (names, read_file):
        names = [name for name in names if get_data_suffix(name) in TEXT_SUFFIXES]
        if not names:
            raise LonlabError(f"{path} contains no file that ends in {', '.join(TEXT_SUFFIXES)}")
        if len(names) > MAX_FILES:
            raise LonlabError(f"{path} contains {len(names):,} files; the limit is {MAX_FILES:,}")
        byte_count = 0
        for _, (name, *copies) in groupby(names, lambda name: strip_compression_suffix(PurePath(name))):
            content = read_file(name)
            require_input_size(path, byte_count := byte_count + len(content))
            for copy in copies:  # an identical compressed copy is skipped
                if read_file(copy) != content:
                    raise LonlabError(f"{path} contains {name} and {copy}, which differ; rename or remove one")
            yield f"{path}/{name}", content
