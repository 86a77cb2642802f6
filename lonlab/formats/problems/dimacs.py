"""Read MAX-SAT from DIMACS files (.cnf and .wcnf) as an Mk landscape."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from lonlab._base.files import PathLike, add_error_location, as_path, make_line_error, quote_text
from lonlab._values.fitness import MAX_EXACT_INTEGER
from lonlab.errors import LonlabError, require_int, require_memory
from lonlab.formats.problems.line_reader import INTEGER, LineReader
from lonlab.formats.sources import get_data_suffix
from lonlab.landscape.config import BYTES_PER_ENTRY, MAX_CLIQUE_SIZE
from lonlab.landscape.mk_landscape import MAX_BITS, Landscape

_HEADER = rf"p\s+(w?)cnf\s+({INTEGER})\s+({INTEGER})(?:\s+([0-9]{{1,30}}))?"
_HARD_WEIGHT = math.inf

Weight = int | Fraction | float
Clause = tuple[Weight, list[int]]


def read_dimacs(path: PathLike) -> Landscape:
    """Read a MAX-SAT instance.

    Parameters
    ----------
    path
        A `p cnf` or `p wcnf` file, or a `.wcnf` file without a `p` line, in which `h` marks a hard clause. Under a
        `p` line, the last clause may lack its 0 or be followed by another 0.

    Returns
    -------
    Landscape
        Variable 1 is bit 0, and fitness is the weight of the satisfied clauses. A hard clause has the file's top
        weight. If that is missing, too small, or too large to sum exactly, it has the sum of the soft weights plus 1.

    Raises
    ------
    LonlabError
        If the weights sum to more than 2^53, or if an empty clause or the exact optimum shows that the hard clauses
        are unsatisfiable.

    Examples
    --------
    >>> import lonlab, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "small.cnf")
    >>> _ = path.write_text("p cnf 2 3\\n1 2 0\\n-1 0\\n-2 0\\n")
    >>> lonlab.read_dimacs(path).optimum.fitness
    2.0
    """
    reader = LineReader(path, first_line=r"p\s", comment_marks="#cC")
    n_bits, clause_count, top_weight, is_weighted = None, None, _HARD_WEIGHT, True
    if get_data_suffix(as_path(path)) != ".wcnf" or any(re.match(r"[pP]\s", line) for _, line in reader.lines):
        header = reader.read_line("'p cnf VARIABLES CLAUSES' or 'p wcnf …'", _HEADER)
        with reader.locate_errors():
            n_bits = require_int("the number of variables", int(header[2]), 1, MAX_BITS)
        is_weighted, clause_count = bool(header[1]), int(header[3])
        top_weight = int(header[4]) if header[4] else _HARD_WEIGHT
    for line_number, line in reader.titles:
        if re.fullmatch(r"[-0-9\s]+", line):
            raise make_line_error(path, line_number, "a clause precedes the 'p' line")
    line_number = reader.line_number
    clauses = list(_parse_clauses(reader, is_weighted, n_bits or MAX_BITS, clause_count))
    if clause_count not in (None, len(clauses)):
        raise make_line_error(
            path, line_number, f"{clause_count} clauses are declared, but the file has {len(clauses)}"
        )
    if not any(literals for _, literals in clauses):
        raise LonlabError(f"{path} has no clauses")
    with add_error_location(path):
        return _build_landscape(clauses, top_weight, n_bits)


def _parse_clauses(reader: LineReader, is_weighted: bool, n_bits: int, clause_count: int | None) -> Iterator[Clause]:
    weight: Weight | None = None
    literals: list[int] = []
    parsed_count = 0
    for line in reader:
        if line.startswith("%"):  # SATLIB's end marker
            break
        if line == "0" and parsed_count == clause_count:
            continue
        for token in line.lower().split():
            if is_weighted and weight is None:
                if not re.fullmatch(r"h|[0-9]{1,30}(\.[0-9]+)?", token):
                    raise reader.make_error(f"expected a weight, not {quote_text(token)}")
                weight = _HARD_WEIGHT if token == "h" else Fraction(token) if "." in token else int(token)
            elif not re.fullmatch(r"-?[0-9]{1,18}", token) or abs(int(token)) > n_bits:
                raise reader.make_error(f"expected a literal from -{n_bits} to {n_bits}, not {quote_text(token)}")
            elif int(token):
                literals.append(int(token))
            else:
                yield _make_clause(reader, weight, literals)
                weight, literals, parsed_count = None, [], parsed_count + 1
    if literals and parsed_count + 1 == clause_count:
        yield _make_clause(reader, weight, literals)
    elif literals or weight:
        raise reader.make_error("the last clause does not end in 0; the file may be truncated")


def _make_clause(reader: LineReader, weight: Weight | None, literals: list[int]) -> Clause:
    if (variable_count := len(set(map(abs, literals)))) > MAX_CLIQUE_SIZE:
        raise reader.make_error(f"a clause may have at most {MAX_CLIQUE_SIZE} variables, not {variable_count}")
    return 1 if weight is None else weight, literals


def _build_landscape(clauses: list[Clause], top_weight: Weight, n_bits: int | None) -> Landscape:
    soft_total = sum(weight for weight, _ in clauses if weight < top_weight)
    # A huge top weight would make the soft weights vanish in a float sum.
    hard_weight = top_weight if soft_total + 1 <= top_weight <= MAX_EXACT_INTEGER / len(clauses) else soft_total + 1
    hard_total = hard_weight * sum(weight >= top_weight for weight, _ in clauses)
    if soft_total + hard_total > MAX_EXACT_INTEGER:
        raise LonlabError("the weights sum to over 2^53, where sums are no longer exact; scale the soft weights down")
    if any(weight >= top_weight and not literals for weight, literals in clauses):
        raise LonlabError("the hard clauses are unsatisfiable, because one is empty")
    clauses = [(hard_weight if weight >= top_weight else weight, literals) for weight, literals in clauses if literals]
    cliques = [list(dict.fromkeys(abs(literal) - 1 for literal in literals)) for _, literals in clauses]
    require_memory("the tables of these clauses", BYTES_PER_ENTRY * sum(2 ** len(clique) for clique in cliques))
    tables = []
    for (weight, literals), clique in zip(clauses, cliques, strict=True):
        table = np.full(2 ** len(clique), float(weight))
        if len(set(literals)) == len(clique):  # otherwise the clause contains a variable and its negation
            table[sum(1 << bit for bit, variable in enumerate(reversed(clique)) if -variable - 1 in literals)] = 0
        tables.append(table)
    landscape = Landscape(cliques, tables, n_bits=n_bits or max(map(max, cliques)) + 1, codomain="max-sat")
    if hard_total and (optimum := landscape.optimum) and optimum.fitness < hard_total - 0.5:
        raise LonlabError("the hard clauses are unsatisfiable")
    return landscape
