"""Read and write the files of van Driessel and Thierens' TD Mk generator."""

import math
import re
from contextlib import suppress
from dataclasses import astuple
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from lonlab._base.files import (
    PathLike,
    add_error_location,
    as_path,
    make_line_error,
    read_lines,
    strip_compression_suffix,
    write_files,
)
from lonlab._values.bits import format_bits
from lonlab.errors import LonlabError, require_int, require_type
from lonlab.formats.problems.line_reader import SEPARATOR, LineReader
from lonlab.formats.sources import TEXT_SUFFIXES, get_data_suffix, list_files
from lonlab.landscape.codomains import Codomain
from lonlab.landscape.config import Config
from lonlab.landscape.mk_landscape import Landscape
from lonlab.landscape.optimum import format_count

MAX_LISTED_OPTIMA = 100_000
MAX_CONFIGURATIONS = 10_000


def _read_config(reader: LineReader) -> Config:
    M, k, o, b = reader.read_integers("the four numbers M k o b", 4)
    with reader.locate_errors():
        return _make_config(M, k, o, b)


def _make_config(M: int, k: int, o: int, b: int) -> Config:
    """Return the Config. The original generator ignores b if o is 0, so its files may have b = 0 there."""
    return Config(M, k, o, 1 if o == b == 0 else b)


def _read_codomain(path: PathLike) -> tuple[Config, str | None, np.ndarray]:
    reader, name = LineReader(path), None
    for _, title in reader.titles:
        with suppress(LonlabError):  # the name is only a label, and may be a custom one
            name = str(Codomain.parse(title))
    config = _read_config(reader)
    count = config.M << config.k
    values = [reader.read_float("the next table value") for _ in range(count)]
    reader.require_end(f"the {count:,} table values of {config}")
    return config, name, np.reshape(values, (config.M, -1))


def read_landscape(problem_file: PathLike, codomain_file: PathLike) -> Landscape:
    """Read a problem of the TD Mk generator. The stated optima are verified by recomputing them.

    Parameters
    ----------
    problem_file
        The cliques and the global optima.
    codomain_file
        The tables.

    Returns
    -------
    Landscape

    Examples
    --------
    >>> import lonlab, tempfile
    >>> files = lonlab.write_to_folder(lonlab.generate("3_4_1"), tempfile.mkdtemp())
    >>> lonlab.read_landscape(*files).n_bits
    10
    """
    reader = LineReader(problem_file)
    config = _read_config(reader)
    stated_optimum, stated_line = reader.read_float("the optimum's fitness"), reader.line_number
    (count,), count_line = reader.read_integers("the number of global optima", 1), reader.line_number
    bit_string = f"[01]{{{config.n_bits}}}"
    line_by_optimum = {
        reader.read_line(f"a global optimum of {config.n_bits} bits", bit_string)[0]: reader.line_number
        for _ in range(count)
    }
    cliques = []
    for _ in range(config.M):
        cliques.append(reader.read_integers(f"a clique of {config.k} variables", config.k))
        if max(cliques[-1]) >= config.n_bits or len(set(cliques[-1])) < config.k:
            raise reader.make_error(f"a clique needs {config.k} different variables below {config.n_bits}")
    reader.require_end(f"the {config.M} cliques of {config}")
    codomain_config, codomain, tables = _read_codomain(codomain_file)
    if codomain_config != config:
        raise LonlabError(f"{problem_file} is for {config}, but {codomain_file} is for {codomain_config}")
    landscape = Landscape(cliques, tables, n_bits=config.n_bits, config=config, codomain=codomain)
    optimum = landscape.optimum
    if optimum is None or any(len(set(child) & set(previous)) > config.o for previous, child in pairwise(cliques)):
        raise LonlabError(f"the cliques in {problem_file} do not form a clique tree with overlap {config.o}")
    if abs(optimum.fitness - stated_optimum) > 1e-9 * np.abs(tables).max(axis=1).sum():
        cause = f"the stated optimum is {stated_optimum}, but with {codomain_file} it is {optimum.fitness}"
        raise make_line_error(problem_file, stated_line, cause)
    for solution, line in line_by_optimum.items():
        if landscape.evaluate(solution) != optimum.fitness:
            raise make_line_error(problem_file, line, f"this solution is not a global optimum with {codomain_file}")
    if len(line_by_optimum) != optimum.count:
        cause = f"{len(line_by_optimum)} distinct global optima are listed, but there are {format_count(optimum.count)}"
        raise make_line_error(problem_file, count_line, cause)
    return landscape


def write_landscape(landscape: Landscape, problem_file: PathLike, codomain_file: PathLike) -> None:
    """Write a landscape as the TD Mk generator does. A file with different content is never replaced.

    Parameters
    ----------
    landscape
        A landscape with a configuration, such as one from `generate`.
    problem_file, codomain_file
        The output file for the cliques and optima, and the one for the tables.

    Examples
    --------
    >>> import lonlab, pathlib, tempfile
    >>> directory = pathlib.Path(tempfile.mkdtemp())
    >>> lonlab.write_landscape(lonlab.generate("3_4_1"), directory / "problem.txt", directory / "codomain.txt")
    >>> (directory / "problem.txt").read_text().splitlines()[0]
    '3 4 1 1'
    """
    require_type("landscape", landscape, Landscape, "a Landscape")
    config, optimum = landscape.config, landscape.optimum
    if config is None or optimum is None or optimum.count is None:
        raise LonlabError("landscape must have a configuration M_k_o_b and a known number of optima for this format")
    if optimum.count > MAX_LISTED_OPTIMA or optimum.count * config.n_bits > 1000 * MAX_LISTED_OPTIMA:
        raise LonlabError(
            f"a problem file lists every global optimum, and this landscape has {format_count(optimum.count)}; "
            f"the limit is {MAX_LISTED_OPTIMA:,} optima or 100 MB"
        )
    dimensions = f"{config.M} {config.k} {config.o} {config.b}"
    cliques = [" ".join(map(str, clique)) for clique in landscape.cliques.tolist()]
    problem = [dimensions, repr(optimum.fitness), str(optimum.count), *map(format_bits, optimum.solutions()), *cliques]
    codomain = [landscape.codomain or "unknown", dimensions, *map(repr, landscape.tables.ravel().tolist())]
    # The codomain is written first, so that an interrupt never leaves a problem file without it.
    files = {as_path(codomain_file): codomain, as_path(problem_file): problem}
    if len({path.resolve() for path in files}) < 2:
        raise LonlabError(f"problem_file and codomain_file must differ, but both are {problem_file}")
    for path, lines in files.items():
        if path.exists() and read_lines(path) != lines:
            raise LonlabError(f"{path} exists and contains another landscape; choose another path, or delete it")
    write_files({path: "\n".join(lines) + "\n" for path, lines in files.items() if not path.exists()})


def write_to_folder(landscape: Landscape, folder: PathLike, instance: int = 0) -> tuple[Path, Path]:
    """Write a landscape into `problems` and `codomain_files`, under the TD Mk generator's file name.

    Parameters
    ----------
    landscape
        A landscape with a configuration, such as one from `generate`.
    folder
        The parent directory of those two.
    instance
        The number at the end of the name.

    Returns
    -------
    tuple of Path
        The problem file and the codomain file.

    Examples
    --------
    >>> import lonlab, tempfile
    >>> problem_file, _ = lonlab.write_to_folder(lonlab.generate("3_4_1"), tempfile.mkdtemp())
    >>> problem_file.name
    'random_3_4_1_1_0.txt'
    """
    require_type("landscape", landscape, Landscape, "a Landscape")
    codomain = re.sub(r"[^\w.]+", "-", landscape.codomain or "unknown")
    dimensions = astuple(landscape.config) if landscape.config else ()
    name = "_".join(map(str, [codomain, *dimensions, require_int("instance", instance, 0)])) + ".txt"
    paths = as_path(folder) / "problems" / name, as_path(folder) / "codomain_files" / name
    write_landscape(landscape, *paths)
    return paths


def read_folder(folder: PathLike) -> dict[str, Landscape]:
    """Read all problems in an output directory of the TD Mk generator.

    Parameters
    ----------
    folder
        The directory that contains `problems` and `codomain_files`.

    Returns
    -------
    dict
        The landscapes by file name, ready for `sweep`.

    Examples
    --------
    >>> import lonlab, tempfile
    >>> directory = tempfile.mkdtemp()
    >>> _ = lonlab.write_to_folder(lonlab.generate("3_4_1"), directory)
    >>> list(lonlab.read_folder(directory))
    ['random_3_4_1_1_0']
    """
    problem_directory, codomain_directory = as_path(folder) / "problems", as_path(folder) / "codomain_files"
    landscapes: dict[str, Landscape] = {}
    for name in list_files(problem_directory):
        if get_data_suffix(name) in TEXT_SUFFIXES:
            key = strip_compression_suffix(Path(name)).with_suffix("").as_posix()
            landscape = read_landscape(problem_directory / name, codomain_directory / name)
            if landscapes.setdefault(key, landscape).digest != landscape.digest:
                raise LonlabError(f"{problem_directory} contains two different problems named {key}; rename one")
    if not landscapes:
        raise LonlabError(f"found no problem files in {problem_directory}")
    return landscapes


def read_configuration(path: PathLike) -> tuple[list[Config], str]:
    """Read a configuration file of the TD Mk generator.

    Parameters
    ----------
    path
        A file with the ranges of M (or N), k, o and b, and then the codomain. As in the generator, b = 0 means 1 if
        o = 0, and o = k puts all cliques on the same k variables.

    Returns
    -------
    configs : list of Config
        Every configuration in the ranges, in the generator's order.
    codomain : str

    Examples
    --------
    >>> import lonlab, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "configuration.txt")
    >>> _ = path.write_text("M 2 4\\nk 5 6\\no 1 2\\nb 1 2\\nnk-q 4\\n")
    >>> configs, codomain = lonlab.read_configuration(path)
    >>> [str(config) for config in configs], codomain
    (['2_5_1', '3_5_1'], 'nk-q 4')
    """
    reader = LineReader(path, first_line=rf"[MN]{SEPARATOR}[0-9]")
    ranges = []
    for label in ("[MN]", "k", "o", "b"):
        ranges.append(range(*reader.read_integers(f"'{label.strip('[N]')} FROM TO'", 2, label + SEPARATOR)))
        if not ranges[-1]:
            raise reader.make_error(f"{ranges[-1]} is empty; its end is exclusive")
    is_length_range = reader.lines[len(reader.titles)][1][0] in "Nn"
    name = reader.read_line("the codomain")[0]
    with reader.locate_errors():
        codomain = str(Codomain.parse(re.sub(r"[\s;]+|,(?=\s)", " ", name)))
    reader.require_end("the codomain")
    with add_error_location(path):
        if is_length_range:
            ranges[0] = _compute_clique_counts(*ranges[:3])
        if math.prod(map(len, ranges)) > MAX_CONFIGURATIONS:
            raise LonlabError(f"the ranges contain more than {MAX_CONFIGURATIONS:,} configurations")
        return list(dict.fromkeys(_make_config(*numbers) for numbers in product(*ranges))), codomain


def _compute_clique_counts(lengths: range, clique_sizes: range, overlaps: range) -> range:
    """Convert a range of problem sizes N to the range of M that the original generator uses."""
    k, o = clique_sizes[0], overlaps[0]
    if len(clique_sizes) > 1 or len(overlaps) > 1 or o >= k:
        raise LonlabError("a range of problem sizes N needs one k and one o, with o < k")
    start, stop = (max(math.ceil((length - o) / (k - o)), 1) for length in (lengths.start, lengths.stop))
    return range(start, max(stop, start + 1))  # the original generator always yields at least one
