"""Checksums of lonlab's own source code, excluding comments, docstrings and formatting."""

import ast
import hashlib
import inspect
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np

import lonlab
from lonlab._base.files import write_atomically
from lonlab._base.resources import DATA
from lonlab._jit.cache import get_cache_directory

PACKAGE_DIRECTORY = Path(lonlab.__file__).parent
# The code that determines a trace, as glob patterns within the package.
ENGINE_PATHS = ("landscape", "trace", "search", "lon", "_base", "_values", "_jit", "errors.py")
ENGINE_MODULES = tuple(f"lonlab.{path.removesuffix('.py')}" for path in ENGINE_PATHS)
_parser_lock = Lock()  # ast.parse is not thread-safe in Python 3.11


def compute_checksum(*parts: str | bytes) -> str:
    """Return 20 hexadecimal digits of the SHA-256 hash of `parts`. Stored keys depend on this encoding."""
    digest = hashlib.sha256()
    for part in parts:
        content = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(content).to_bytes(8, "little"))
        digest.update(content)
    return digest.hexdigest()[:20]


def normalize_source(source: str) -> str:
    """Return `source` in standard formatting, without comments and docstrings."""
    with _parser_lock:
        tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


def find_source_files(*patterns: str) -> list[Path]:
    """Return the Python files in the files and directories of the package that match the glob `patterns`."""
    files: list[Path] = []
    for pattern in patterns:
        paths = sorted(PACKAGE_DIRECTORY.glob(pattern))
        matches = [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
        if not matches:
            raise FileNotFoundError(f"no source file in {PACKAGE_DIRECTORY} matches {pattern!r}")
        files += matches
    return files


def compute_source_checksum(*files: str | Path) -> str:
    """Return a checksum of the normalized code in `files`. Parsing is slow, so the result is cached on disk."""
    sources = [Path(file).read_text("utf-8") for file in files]
    directory = get_cache_directory()
    path = directory and directory / "checksums" / compute_checksum(sys.version, Path(__file__).read_bytes(), *sources)
    if path and path.is_file() and len(cached := path.read_text("latin-1")) == 20:
        return cached
    checksum = compute_checksum(*map(normalize_source, sources))
    if path:
        with suppress(OSError):  # the cache is optional, so a full disk is no error
            write_atomically(path, checksum)
    return checksum


@cache
def compute_engine_checksum() -> str:
    """Return a checksum of the code that produces a trace, and of NumPy's minor version, which generates instances."""
    numpy_version = np.__version__.rpartition(".")[0]
    return compute_checksum(compute_source_checksum(*find_source_files(*ENGINE_PATHS)), numpy_version)


@cache
def compute_package_checksum() -> str:
    """Return a checksum of all of lonlab's code."""
    return compute_source_checksum(*find_source_files("**/*.py"))


@cache
def compute_difficulty_checksum() -> str:
    """Return a checksum of the code and the fitted weights that select an instance by its difficulty."""
    code_checksum = compute_source_checksum(inspect.getfile(lonlab.generate), *find_source_files("analysis"))
    return compute_checksum(code_checksum, (DATA / "difficulty-model.csv").read_bytes())
