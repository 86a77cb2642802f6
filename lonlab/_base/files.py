"""Read input files within a size limit, and write output files without losing data."""

import bz2
import gzip
import lzma
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import IO, SupportsIndex

from lonlab.errors import LonlabError

PathLike = str | os.PathLike[str]
MAX_INPUT_BYTES = 1 << 30
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)
_CODECS = {".gz": gzip, ".xz": lzma, ".bz2": bz2}
_RETRY_DELAYS_SECONDS = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)


def as_path(path: object) -> Path:
    """Validate a path that the user gave, and expand `~` to the home directory."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str):
        raise LonlabError(f"path must be a str or a Path, not {type(path).__name__}")
    if not text or "\0" in text:
        raise LonlabError(f"path must be non-empty and contain no NUL character, not {quote_text(text)}")
    return Path(os.path.expanduser(text))


def strip_compression_suffix(path: PurePath) -> Path:
    """Return `path` without a final .gz, .xz or .bz2."""
    return Path(path.with_suffix("") if path.suffix.lower() in _CODECS else path)


def require_input_size(name: object, byte_count: int) -> None:
    """Raise if the input called `name` exceeds MAX_INPUT_BYTES."""
    if byte_count > MAX_INPUT_BYTES:
        raise LonlabError(
            f"{name} contains at least {byte_count >> 20:,} MiB; the limit is {MAX_INPUT_BYTES >> 20:,} MiB"
        )


def read_stream(path: PurePath, stream: IO[bytes]) -> bytes:
    """Return the bytes of `stream`, decompressed if `path` ends in .gz, .xz or .bz2."""
    codec = _CODECS.get(path.suffix.lower())
    content = (codec.open(stream) if codec else stream).read(MAX_INPUT_BYTES + 1)
    require_input_size(path, len(content))
    return content


def read_content(path: PathLike) -> bytes:
    """Return a file's decompressed content."""
    path = as_path(path)
    try:
        require_input_size(path, path.stat().st_size)
        with path.open("rb") as file:
            return read_stream(path, file) if path.suffix.lower() in _CODECS else file.read()
    except READ_ERRORS as error:
        raise LonlabError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def read_lines(path: PathLike) -> list[str]:
    """Return the lines of a file. Invalid UTF-8 is replaced, because comments and titles may have any encoding."""
    return [line.decode("utf-8-sig", "replace") for line in read_content(path).splitlines()]


def make_line_error(name: object, line_number: SupportsIndex, cause: object) -> LonlabError:
    """Return an error whose message starts with the file name and the line number."""
    return LonlabError(f"{name}, line {line_number}: {cause}")


def quote_text(text: str) -> str:
    """Quote `text` for an error message, truncated to 100 characters."""
    return repr(text if len(text) <= 100 else text[:100] + "…")


@contextmanager
def add_error_location(name: object) -> Iterator[None]:
    """Prefix the message of a LonlabError raised in the block with `name`."""
    try:
        yield
    except LonlabError as error:
        raise LonlabError(f"{name}: {error}") from None


def write_atomically(path: PathLike, content: bytes | str) -> None:
    """Write a file through a temporary file, so that readers see either the old or the complete new content."""
    target = as_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.parent / f".{os.urandom(16).hex()}.partial"
    try:
        with temporary.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        _replace_file(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        temporary.unlink(missing_ok=True)


def _replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`, with retries: Windows denies this while another process has `target` open."""
    for delay in _RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            return os.replace(source, target)
        with suppress(OSError):
            if target.read_bytes() == source.read_bytes():
                return None
        time.sleep(delay)
    return os.replace(source, target)


def write_files(
    files: Mapping[Path, bytes | str], overwrite: bool = False, is_own_output: Callable[[bytes], bool] | None = None
) -> None:
    """Write related files, compressed according to their suffixes. All writers share this overwrite rule.

    Nothing is written if a file exists with different content, unless `overwrite` is true or `is_own_output`
    accepts that content. After an interrupt some files may be missing, but old and new files are never mixed.
    """
    contents = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    existing_paths = [path for path in contents if path.exists()]
    for path in () if overwrite else existing_paths:
        old_content = read_content(path)
        if old_content != contents[path] and not (is_own_output and is_own_output(old_content)):
            raise LonlabError(f"{path} exists; choose another path, delete it, or pass overwrite=True (--overwrite)")
    try:
        for path in existing_paths if overwrite and len(contents) > 1 else ():
            path.unlink()
        for path, content in contents.items():
            codec = _CODECS.get(path.suffix.lower())
            write_atomically(path, codec.compress(content) if codec else content)
    except OSError as error:
        raise LonlabError(f"cannot write {error.filename}: {error.strerror}") from None
