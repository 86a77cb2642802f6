"""Read problems that are weighted graphs: MAX-CUT, Ising spin glasses and QUBOs."""

import math
import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from lonlab._base.files import PathLike, as_path, make_line_error, strip_compression_suffix
from lonlab._values.fitness import require_optimum
from lonlab.errors import LonlabError, require_int
from lonlab.formats.problems.line_reader import INTEGER, SEPARATOR, LineReader
from lonlab.formats.tables.layouts import AMBIGUOUS_COMMA
from lonlab.landscape.mk_landscape import MAX_BITS, Landscape


def read_max_cut(path: PathLike, optimum: float | None = None) -> Landscape:
    """Read a MAX-CUT instance in the G-set's layout: `nodes edges`, then `i j weight`, counted from 1.

    Parameters
    ----------
    path
        The file.
    optimum
        The cut that counts as a success. By default it is the exact optimum; if that is too expensive to compute,
        it is the best known cut in a `.bkv` file of the same name, if there is one.

    Returns
    -------
    Landscape
        Bit i is the side of node i + 1, and fitness is the weight of the cut.

    Examples
    --------
    >>> import lonlab, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "triangle.txt")
    >>> _ = path.write_text("3 3\\n1 2 5\\n2 3 1\\n1 3 2\\n")
    >>> lonlab.read_max_cut(path).optimum.fitness
    7.0
    """
    reader = LineReader(path)
    node_count, edge_count = reader.read_integers("the numbers of nodes and edges", 2)
    pairs, weights = zip(*_read_edges(reader, node_count, edge_count, first_index=1), strict=True)
    make_landscape = partial(Landscape, pairs, np.outer(weights, [0, 1, 1, 0]), n_bits=node_count, codomain="max-cut")
    best_known_path = strip_compression_suffix(as_path(path)).with_suffix(".bkv")
    if optimum is not None or not best_known_path.is_file():
        return make_landscape(optimum=optimum)
    best_known, landscape = LineReader(best_known_path).read_float("the best known cut"), make_landscape()
    if landscape.optimum is None:
        return make_landscape(optimum=best_known)
    if best_known > (maximum := landscape.optimum.fitness) and not math.isclose(best_known, maximum):
        raise LonlabError(f"{best_known_path} states a cut of {best_known:.15g}, but the maximum is {maximum:.15g}")
    return landscape


def read_spin_glass(path: PathLike) -> Landscape:
    """Read an Ising spin glass in the layout of Goldman and Punch's P3 code.

    Parameters
    ----------
    path
        A file with the lowest energy and a ground state; the number of bonds; then `i j J`, counted from 0.

    Returns
    -------
    Landscape
        Fitness is the sum of J·sᵢ·sⱼ, which is minus the energy. The file gives the optimum.

    Examples
    --------
    >>> import lonlab, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "chain.txt")
    >>> _ = path.write_text("-2 001\\n2\\n0 1 1\\n1 2 -1\\n")
    >>> lonlab.read_spin_glass(path).evaluate("110")
    2.0
    """
    reader = LineReader(path)
    energy_text, state = reader.read_line("the lowest energy and a ground state", rf"(\S+?){SEPARATOR}([01]+)").groups()
    energy, line_number = reader.parse_float("the lowest energy", energy_text), reader.line_number
    (bond_count,) = reader.read_integers("the number of bonds", 1)
    pairs, couplings = zip(*_read_edges(reader, len(state), bond_count, first_index=0), strict=True)
    tables = np.outer(couplings, [1, -1, -1, 1])
    make_landscape = partial(Landscape, pairs, tables, n_bits=len(state), codomain="spin-glass")
    landscape = make_landscape()
    fitness = float(landscape.evaluate(state))
    if not math.isclose(fitness, -energy, rel_tol=1e-5):  # the energy may be printed to six digits
        cause = f"the stated energy is {energy_text}, but this ground state has {-fitness:.15g}"
        raise make_line_error(path, line_number, cause)
    if landscape.optimum and landscape.optimum.fitness > fitness:
        cause = f"this is not a ground state; the lowest energy is {-landscape.optimum.fitness:.15g}"
        raise make_line_error(path, line_number, cause)
    return landscape if landscape.optimum else make_landscape(optimum=fitness)


def read_qubo(path: PathLike, optimum: float | None = None) -> Landscape:
    """Read a QUBO in the Biq Mac library's `.sparse` layout: `variables entries`, then `i j q`, counted from 1.

    The entries are one triangle of a symmetric matrix Q, so an off-diagonal entry counts twice in the energy xᵀQx.

    Parameters
    ----------
    path
        The file.
    optimum
        The fitness that counts as a success, which is minus the lowest energy. By default it is the exact optimum,
        or unknown if that is too expensive to compute.

    Returns
    -------
    Landscape
        Bit i is variable i + 1, and fitness is minus the energy.

    Examples
    --------
    >>> import lonlab, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "small.sparse")
    >>> _ = path.write_text("2 3\\n1 1 -3\\n1 2 2\\n2 2 -4\\n")
    >>> lonlab.read_qubo(path).evaluate(["01", "11"]).tolist()
    [4.0, 3.0]
    """
    if (optimum := require_optimum(optimum)) is not None and optimum < 0:  # the all-zero solution has fitness 0
        raise LonlabError(f"optimum is a fitness, which is minus the energy; pass {-optimum:.15g}, not {optimum:.15g}")
    reader = LineReader(path)
    variable_count, entry_count = reader.read_integers("the numbers of variables and entries", 2)
    tables: dict[tuple[int, ...], list[float]] = {}
    for (i, j), value in _read_edges(reader, variable_count, entry_count, first_index=1, allow_loops=True):
        if (clique := tuple(sorted({i, j}))) in tables:
            raise reader.make_error(f"the entry {i + 1} {j + 1} is a duplicate; list only one triangle of Q")
        tables[clique] = [0, -value] if i == j else [0, 0, 0, -2 * value]
    return Landscape(list(tables), list(tables.values()), n_bits=variable_count, codomain="qubo", optimum=optimum)


def _read_edges(
    reader: LineReader, node_count: int, edge_count: int, first_index: int, allow_loops: bool = False
) -> Iterator[tuple[tuple[int, int], float]]:
    """Yield the zero-based node pair and the weight of each remaining line."""
    with reader.locate_errors():
        require_int("the number of variables", node_count, 1, MAX_BITS)
        require_int("the number of entries", edge_count, 1)
    for _ in range(edge_count):
        match = reader.read_line("an entry 'i j weight'", rf"({INTEGER}){SEPARATOR}({INTEGER}){SEPARATOR}(\S+)")
        i, j, weight = int(match[1]) - first_index, int(match[2]) - first_index, match[3]
        if (i == j and not allow_loops) or not (0 <= i < node_count and 0 <= j < node_count):
            allowed = f"{'' if allow_loops else 'different and '}from {first_index} to {node_count - 1 + first_index}"
            raise reader.make_error(f"i and j must be {allowed}, not {match[1]} and {match[2]}")
        if re.fullmatch(AMBIGUOUS_COMMA, weight):
            raise reader.make_error(f"the comma in {weight} may mark decimals or thousands; use a decimal point")
        yield (i, j), reader.parse_float("the weight", weight)
    reader.require_end(f"{edge_count:,} entries")
