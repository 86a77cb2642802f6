"""Build a trace from the cells of a log of moves or of steps."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from lonlab._values.ties import get_sign
from lonlab.formats.tables.cells import Cells, merge_duplicate_texts
from lonlab.formats.tables.layouts import COLUMNS_HINT, NUMBER, Columns, Layout, normalize_header, parse_columns
from lonlab.formats.tables.optuna_trials import convert_trials, find_incomplete_trials, is_trial_table
from lonlab.formats.tables.runs import GROUP_COLUMNS, assign_runs, find_decreases, require_unambiguous_rows
from lonlab.formats.tables.spellings import unify_spellings
from lonlab.formats.tables.visits import convert_moves, convert_steps
from lonlab.trace.improvements import find_improvements
from lonlab.trace.run_records import UNKNOWN, RunRecords
from lonlab.trace.solutions import Solutions
from lonlab.trace.trace import Trace, compute_best_values

_ALIASES = {
    "run": ("runid", "trial", "repetition", "replicate", "seed"),
    "fit1": ("fitness1", "fitness", "fit"),
    "node1": ("solution1", "solution", "node"),
    "fit2": ("fitness2", "nextfitness", "nextfit"),
    "node2": ("solution2", "nextsolution", "nextnode"),
    "fitness": ("fit",),
    "solution": ("node",),
    "generation": ("gen",),
    "iteration": ("iter", "step", "epoch"),
    "evaluations": ("evaluation", "evals", "nfev"),
}
_MOVE_COLUMNS = ("fit1", "node1", "fit2", "node2")
_OPTIONAL_COLUMNS = (*GROUP_COLUMNS, "generation", "iteration")
_MOVES = Layout(("run", *_MOVE_COLUMNS), ("run", "fit1", "fit2"), _ALIASES, _OPTIONAL_COLUMNS)
_ATTEMPTS = Layout(_MOVE_COLUMNS, ("fit1", "fit2"), _ALIASES, _OPTIONAL_COLUMNS)
_STEPS = Layout(("run", "fitness", "solution"), ("run", "fitness"), _ALIASES, (*_OPTIONAL_COLUMNS, "evaluations"))
_VISITS = Layout((*_STEPS.columns, "layer"), (), _ALIASES, (*GROUP_COLUMNS, "evaluations", "path"), needs_header=True)
_OPTUNA_TRIALS = Layout(("number", "state"), ("number",), optional=("run", *GROUP_COLUMNS), needs_header=True)


def get_trace_layouts(columns: Columns | None) -> list[Layout]:
    """Return the layouts to try, in order of priority."""
    if columns is None:
        return [_MOVES, _ATTEMPTS, _VISITS, _STEPS, _OPTUNA_TRIALS]
    return [parse_columns(columns, [_MOVES, replace(_STEPS, optional=(*_STEPS.optional, "layer", "path"))])]


def build_trace(
    cells: Cells,
    minimize: bool,
    optimum: float | None,
    is_explicit: bool,
    drop_rejected: bool,
    total_evaluations: int | None,
) -> Trace:
    """Return the trace in `cells`. Unless the layout `is_explicit`, reject data that contradicts the detected one."""
    cells = convert_trials(cells) if "state" in cells else cells
    run, labels = assign_runs(cells)
    totals = _compute_totals(cells, run, total_evaluations)
    dropped_rows = {}
    if is_trial_table(cells):
        is_incomplete = find_incomplete_trials(cells)
        if (is_empty := np.bincount(run, ~is_incomplete)[run] == 0).any():
            raise cells.make_error(int(is_empty.argmax()), "this run has no trial whose state is COMPLETE")
        cells, run = cells.select_rows(~is_incomplete), run[~is_incomplete]
        dropped_rows["incomplete trials dropped"] = int(is_incomplete.sum())

    has_steps, sign = "solution" in cells, get_sign(minimize)
    node, solutions = cells.encode_solutions(*(["solution"] if has_steps else ["node1", "node2"]))
    if len(cells.file_names) > 1 and solutions.n_bits is None:
        node, names = merge_duplicate_texts(node, unify_spellings([solutions])[0].to_names())
        solutions = Solutions(names.array)
    values = cells.parse_fitness(*(["fitness"] if has_steps else ["fit1", "fit2"]), minimize=minimize)
    fitness, varied = compute_best_values(node.ravel(), values.ravel(), len(solutions), minimize, cells.precision)
    if not is_explicit and (cause := _find_layout_conflict(cells, solutions, node, values, fitness, run)):
        raise cells.make_error(0, f"{cause}; {COLUMNS_HINT}, as in columns={_STEPS}")
    time, evaluations = _parse_time(cells, run)
    if (cells.extra_columns or cells.header_count.any()) and _may_have_hidden_runs(cells, run, time, node):
        require_unambiguous_rows(cells, run, time, check_columns=not is_explicit)

    if has_steps:
        visits = convert_steps(cells, run, time, node[0], sign * values[0])
    else:
        visits = convert_moves(cells, run, time, node, sign * values, drop_rejected)
    visit_node, visited = pd.factorize(visits.node)
    visit_fitness = sign * visits.score
    improvements = None
    if evaluations is not None and len(visit_node) < len(run) and evaluations.min() > 0:
        improvements = find_improvements(run, evaluations, values[0], minimize)  # a dropped row may be one
    return Trace(
        solutions.take(visited),
        fitness[visited],
        visits.run,
        visits.layer,
        visit_node,
        RunRecords.from_steps(visits.step_counts, labels)._replace(evaluations=totals),
        optimum,
        minimize,
        evaluations=None if evaluations is None else evaluations[visits.rows],
        path=visits.path,
        precision=cells.precision,
        varied=None if varied is None else varied[visited],
        visit_fitness=None if np.array_equal(visit_fitness, fitness[visits.node]) else visit_fitness,
        improvements=improvements,
        dropped_rows=dropped_rows | visits.dropped_rows,
    )


def _compute_totals(cells: Cells, run: np.ndarray, total_evaluations: int | None) -> np.ndarray:
    """Return the evaluations of each run. `Trace.visits`, which has a `layer` column, does not determine them."""
    totals = np.full(run.max() + 1, total_evaluations or UNKNOWN)
    if "evaluations" in cells:
        evaluations = cells.parse_counts("evaluations", UNKNOWN)
        cells.reject_rows(evaluations < UNKNOWN, "evaluations", "which is negative")
        if total_evaluations:
            cause = f"which exceeds total_evaluations={total_evaluations}"
            cells.reject_rows(evaluations > total_evaluations, "evaluations", cause)
        elif "layer" not in cells:
            np.maximum.at(totals, run, evaluations)
    return totals


def _parse_time(cells: Cells, run: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the column that orders the rows of a run and the `evaluations` column, or None for an absent one."""
    column = next((column for column in ("layer", "generation", "iteration") if column in cells), None)
    time = cells.parse_counts(column) if column else None
    evaluations = cells.parse_counts("evaluations", UNKNOWN) if "evaluations" in cells else None
    has_repeats = time is not None and pd.MultiIndex.from_arrays([run, time]).has_duplicates
    if time is not None and column == "iteration" and has_repeats and "solution" in cells:
        cause = "which restarts within a run; give each run its own label, or rename the column to 'generation'"
        cells.reject_rows(find_decreases(time, run), column, f"{cause} if rows with equal values form a population")
    if evaluations is not None and time is None:
        cause = "less than in the run's previous row; sort the rows, or add a column 'iteration' with their order"
        known_evaluations = np.where(evaluations == UNKNOWN, np.nan, evaluations)
        cells.reject_rows(find_decreases(known_evaluations, run), "evaluations", cause)
    return None if has_repeats and "solution" not in cells else time, evaluations


def _may_have_hidden_runs(cells: Cells, run: np.ndarray, time: np.ndarray | None, node: np.ndarray) -> bool:
    """Return False if sorted layers or connected moves show that each run is one sequence."""
    if "solution" in cells:
        return time is None or "layer" not in cells or bool(find_decreases(time, run).any())
    order = np.argsort(run, kind="stable") if (run[1:] < run[:-1]).any() else slice(None)
    source, target = node[:, order]
    return bool(((np.diff(run[order]) == 0) & (source[1:] != target[:-1]) & (source[1:] != source[:-1])).any())


def _find_layout_conflict(
    cells: Cells, solutions: Solutions, node: np.ndarray, values: np.ndarray, fitness: np.ndarray, run: np.ndarray
) -> str | None:
    """Return the reason why the detected layout may be wrong, or None."""
    if cells.header is not None:
        is_step_log = "solution" in cells and "layer" not in cells and "state" not in cells
        return _find_second_solution(cells.header) if is_step_log else None
    sample = pd.Series(solutions.values[:1000] if solutions.n_bits is None else ["0"], dtype="str")
    if (solutions.n_bits or 0) > 1 or not sample.str.fullmatch(NUMBER).all():
        return None
    prefix = "there is no header and every cell is a number, but in the default column order"
    fitness_texts = cells.table["fitness" if "solution" in cells else "fit1"].slice(0, 1000).to_pandas().str.strip()
    if fitness_texts.str.fullmatch("0[01]+").any():
        return f"{prefix} the fitness looks like a bit string"
    if (values == np.rint(values)).all() and not sample.str.fullmatch("[0-9]+").all():
        return f"{prefix} the solutions look like fitness values"
    if not np.isclose(values, fitness[node], rtol=1e-6).all():
        return f"{prefix} a solution has several fitness values"
    if len(node) == 2 and len(solutions) == node.size and np.bincount(run).max() > 1:
        return f"{prefix} no move starts where another ends"
    return None


def _find_second_solution(header: list[str]) -> str | None:
    """Detect a log of moves whose target columns have unknown names, and which would be misread as steps."""
    names = normalize_header(header)
    fitness_affixes = [re.sub("fitness|fit", "", name) for name in names if "fit" in name]
    for title, name in zip(header, names, strict=True):
        affix = re.sub("solution|node", "", name)
        if affix not in (name, "") and "best" not in affix and affix in (*fitness_affixes, "next", "2"):
            return f"the column {title} may contain a second solution"
    return None
