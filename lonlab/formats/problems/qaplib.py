"""Read quadratic assignment problems in the layout of QAPLIB (Burkard, Karisch and Rendl, 1997)."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lonlab._base.files import PathLike, as_path, strip_compression_suffix
from lonlab._base.frozen import make_read_only
from lonlab._values.fitness import MAX_EXACT_INTEGER
from lonlab.errors import LonlabError
from lonlab.formats.problems.line_reader import INTEGER, SEPARATOR, LineReader
from lonlab.landscape.blackbox import BlackBox

MAX_FACILITIES = 1000
_INTEGERS = rf"-?{INTEGER}({SEPARATOR}-?{INTEGER})*"


@dataclass(frozen=True, eq=False)
class QuadraticAssignment:
    """The cost of a permutation p: the sum of flow[i, j] * distance[p[i], p[j]] over all i and j."""

    flow: np.ndarray
    distance: np.ndarray

    def __call__(self, permutation: ArrayLike) -> int:
        order = np.asarray(permutation)
        if order.dtype.kind not in "iu" or not _is_permutation(order, len(self.flow)):
            raise LonlabError(f"a solution must be a permutation of 0 to {len(self.flow) - 1}, not {permutation!r:.80}")
        return int(np.vdot(self.flow, self.distance.take(order, 0).take(order, 1)))


def read_qaplib(path: PathLike, optimum: float | None = None) -> BlackBox:
    """Read a quadratic assignment problem in QAPLIB's layout: the size n, then two n-by-n matrices of integers.

    Parameters
    ----------
    path
        The file, with at most 1,000 facilities. Further numbers on the line of n, such as bounds, are ignored.
    optimum
        The cost that counts as a success. By default it is that of the permutation in a `.sln` file of the same
        name, if there is one. That permutation may count from 0 or 1, and may be inverted. It is an error if it
        costs more than the file states. For an unsolved instance, this is only the best known cost.

    Returns
    -------
    BlackBox
        It minimises the sum of `flow[i, j] * distance[p[i], p[j]]` over the permutations p of 0 to n - 1.
        `problem.function.flow` is the file's first matrix and `problem.function.distance` its second.

    Examples
    --------
    >>> import lonlab, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "pair.dat")
    >>> _ = path.write_text("2\\n0 3\\n1 0\\n0 5\\n2 0\\n")
    >>> _ = path.with_suffix(".sln").write_text("2 11\\n2 1\\n")
    >>> problem = lonlab.read_qaplib(path)
    >>> problem.evaluate([0, 1]), problem.optimum.fitness
    (17.0, 11.0)
    """
    reader = LineReader(path)
    size = int(reader.read_line("the number of facilities", rf"({INTEGER})({SEPARATOR}-?{INTEGER}){{0,2}}")[1])
    if not 1 <= size <= MAX_FACILITIES:
        raise reader.make_error(f"the number of facilities must be from 1 to {MAX_FACILITIES:,}, not {size:,}")
    entries = _read_remaining_integers(reader, f"two {size}-by-{size} matrices of integers", 2 * size**2)
    flow, distance = make_read_only(entries).reshape(2, size, size)
    if np.abs(flow).sum(dtype=float) * np.abs(distance).max() >= MAX_EXACT_INTEGER:
        raise LonlabError(f"the costs of {path} may exceed 2^53, which a float would round")
    function = QuadraticAssignment(flow, distance)
    solution_path = strip_compression_suffix(as_path(path)).with_suffix(".sln")
    if optimum is None and solution_path.is_file():
        optimum = _read_best_cost(solution_path, function)
    return BlackBox(function, minimize=True, optimum=optimum)


def _read_best_cost(path: PathLike, function: QuadraticAssignment) -> int:
    reader, size = LineReader(path), len(function.flow)
    numbers = _read_remaining_integers(reader, f"the size {size}, a cost and a permutation", size + 2)
    stated_cost, permutation = numbers[1], numbers[2:] - numbers[2:].min()
    if numbers[0] != size or not _is_permutation(permutation, size):
        raise LonlabError(f"{path} does not contain a permutation of size {size}; correct it, or pass optimum")
    cost = min(function(permutation), function(np.argsort(permutation)))
    if cost > stated_cost:  # a lower cost is valid: kra32.sln states 88900 for a permutation that costs 88700
        raise LonlabError(
            f"{path} states a cost of {stated_cost}, but its permutation costs {cost}; correct it, or pass optimum"
        )
    return cost


def _read_remaining_integers(reader: LineReader, description: str, count: int) -> np.ndarray:
    """Read the last `count` integers of a file. QAPLIB wraps long rows, so line breaks have no meaning."""
    tokens: list[str] = []
    while len(tokens) < count:
        tokens += re.split(SEPARATOR, reader.read_line(description, _INTEGERS)[0])
    if len(tokens) > count:
        raise reader.make_error(f"expected {count:,} numbers for {description}, but found {len(tokens):,}")
    reader.require_end(description)
    return np.array(tokens, np.int64)


def _is_permutation(values: np.ndarray, size: int) -> bool:
    return values.shape == (size,) and sorted(values.tolist()) == list(range(size))
