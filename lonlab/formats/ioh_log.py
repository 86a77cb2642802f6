"""Read and write the log format of IOHprofiler, which IOHexperimenter, IOHanalyzer and iohinspector use."""

import json
import math
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lonlab._base.files import PathLike, add_error_location, as_path, make_line_error, write_files
from lonlab._values.solution_keys import format_solution_key
from lonlab._values.ties import get_sign
from lonlab.errors import LonlabError, require_int, require_type
from lonlab.formats.sources import is_single_file, open_source
from lonlab.trace.hitting_times import compute_improvements
from lonlab.trace.recorder import Recorder
from lonlab.trace.run_records import UNKNOWN
from lonlab.trace.trace import Trace

_IOH_VERSION = "0.4.2"  # the release of IOHexperimenter whose layout is written
_MAX_ID = 65535  # iohinspector stores function_id, instance and dimension in 16 bits
_NO_VALUE = "None"  # IOHexperimenter's token for a missing value
_DECIMAL_ERROR = 1e-10  # a data file has 10 decimals; the JSON file has all digits
METADATA_NAME = re.compile(r"(^|/)IOHprofiler[^/]*\.json$")


def write_ioh_log(
    traces: Mapping[str, Trace],
    folder: PathLike,
    problem: str = "problem",
    *,
    function_id: int = 1,
    instance: int = 1,
    dimension: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write the runs of several searches on one problem in the layout of IOHexperimenter 0.4.2.

    The log lists each improvement of a run's best fitness with its evaluation number, so its hitting times are those
    of `runtimes`. The numbers include `shared_evaluations`, as if each run had been made alone. For a trace without
    `improvements`, the improvements among its visits are listed. `iohinspector` finds the start of a run by
    evaluation 1; if that value is unknown or infinite, its row holds "None". Its ERT charges every failed run one
    budget, `eval_max`, whereas `runtimes` charges each run its own evaluations.

    Parameters
    ----------
    traces
        The traces by search name. They must have evaluation counts.
    folder
        The output directory. It gets a subdirectory for each search, and may hold the logs of other problems.
    problem, function_id, instance
        The name and numbers of the problem. Readers distinguish problems by `function_id` and `dimension`.
    dimension
        The number of variables. It is required unless the solutions are the bit strings of a search.
    overwrite
        Whether files with other content may be replaced.

    Examples
    --------
    >>> import lonlab, os, tempfile
    >>> trace = lonlab.ILS(2).run(lonlab.generate("2_3_1"), runs=3)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     lonlab.write_ioh_log({"ils": trace}, directory, "tiny")
    ...     sorted(os.listdir(f"{directory}/ils"))
    ['IOHprofiler_f1_DIM5_i1.json', 'data_f1']
    """
    require_type("traces", traces, Mapping, "a dict of traces by name")
    require_type("problem", problem, str, "a name")
    function_id = require_int("function_id", function_id, 0, _MAX_ID)
    instance = require_int("instance", instance, 0, _MAX_ID)
    if not traces:
        raise LonlabError("traces is empty; pass at least one trace, as in {'ils': trace}")
    files: dict[Path, str] = {}
    subdirectories: set[str] = set()
    for name, trace in traces.items():
        require_type(f"traces[{name!r}]", trace, Trace, "a trace")
        if (variable_count := trace.solutions.n_bits if dimension is None else dimension) is None:
            raise LonlabError(f"the number of variables of {name!r} is unknown; pass dimension=")
        variable_count = require_int("dimension", variable_count, 1, _MAX_ID)
        subdirectory = re.sub(r"[^\w-]+", "_", str(name)) or "_"
        if subdirectory.lower() in subdirectories:
            raise LonlabError(f"{name!r} and another name both map to the directory {subdirectory}; rename one")
        subdirectories.add(subdirectory.lower())
        stem = f"IOHprofiler_f{function_id}_DIM{variable_count}_i{instance}"
        data_path = f"data_f{function_id}/{stem}.dat"
        with add_error_location(name):
            data_text, runs = _format_runs(trace, instance)
        metadata = {
            "version": _IOH_VERSION,
            "suite": "lonlab",
            "function_id": function_id,
            "function_name": problem,
            "maximization": not trace.minimize,
            "algorithm": {"name": str(name), "info": "lonlab"},
            "attributes": ["evaluations", "raw_y"],
            "scenarios": [{"dimension": variable_count, "path": data_path, "runs": runs}],
        }
        files[as_path(folder) / subdirectory / data_path] = data_text
        files[as_path(folder) / subdirectory / f"{stem}.json"] = json.dumps(metadata)
    write_files(files, overwrite)


def _format_runs(trace: Trace, instance: int) -> tuple[str, list[dict[str, object]]]:
    """Return the text of the data file, and the entry of each run in the JSON file."""
    improvements, by_run = compute_improvements(trace), trace.by_run
    if UNKNOWN in by_run.evaluations or not np.isfinite(trace.best_fitness).all():
        raise LonlabError("every run needs a finite best fitness and a total count, as in end_run(evaluations=)")
    totals = (by_run.evaluations + by_run.shared_evaluations).tolist()
    offsets = np.searchsorted(improvements.run, np.arange(trace.n_runs + 1))
    has_bits = trace.solutions.n_bits is not None and trace.solutions.alleles is None
    lines, runs = [], []
    for run, best_solution in enumerate(trace.runs.best_solution.fillna("")):
        rows = slice(offsets[run], offsets[run + 1])
        pairs = zip(improvements.evaluation[rows].tolist(), improvements.fitness[rows].tolist(), strict=True)
        values: dict[int, Any] = {1: _NO_VALUE} | {count: value for count, value in pairs if math.isfinite(value)}
        lines += ["evaluations raw_y", *(f"{count} {value}" for count, value in values.items())]
        best_count = max(values)
        best = {"evals": best_count, "y": values[best_count], "x": list(map(int, best_solution)) if has_bits else []}
        runs.append({"instance": instance, "evals": max(totals[run], best_count), "best": best})
    return "\n".join(lines) + "\n", runs


class _Row(NamedTuple):
    evaluation: int
    fitness: float
    position: list[float]  # empty if the log has no positions


# The runs with equal keys form one trace: the algorithm, "f1", "d16", "i1" and the path of the JSON file.
_GroupKey = tuple[str, str, str, str, str]


class _LoggedRun(NamedTuple):
    minimize: bool
    evaluations: int
    rows: list[_Row]  # the improvements of its best fitness


def read_ioh_log(path: PathLike, *, optimum: float | None = None) -> dict[str, Trace]:
    """Read the logs that IOHexperimenter's `Analyzer` or `write_ioh_log` wrote.

    The direction and each run's total evaluations come from the JSON files. A run's improvements are its visits if
    the logger had `store_positions=True`. Otherwise only its best solution is known, and is its only visit; its
    hitting times are still complete. Rows that improve nothing, such as a run's final evaluation, are not visits.
    Hitting times are exact if the logger's triggers included every improvement, as they do by default.

    The values are those of the column `raw_y`, which IOHexperimenter logs before an instance shifts or scales them,
    so the optimum of a BBOB function is 0. The older layout with `.info` files is not supported.

    Parameters
    ----------
    path
        A directory or zip file with `IOHprofiler*.json` files at any depth, or one such file.
    optimum
        The best possible `raw_y`, which a log does not contain.

    Returns
    -------
    dict
        A trace for each algorithm, function, dimension and instance. Its key is the algorithm's name, followed by
        whichever of the other three vary, as in "GA f2 d16 i1", and by the JSON file's path if it is still ambiguous.

    Examples
    --------
    >>> import lonlab, tempfile
    >>> trace = lonlab.ILS(2).run(lonlab.BlackBox(sum, 4), runs=3)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     lonlab.write_ioh_log({"ils": trace}, directory)
    ...     traces = lonlab.read_ioh_log(directory, optimum=4)
    >>> lonlab.runtimes(traces).successes.to_dict()
    {'ils': 3}
    """
    groups: dict[_GroupKey, list[_LoggedRun]] = {}
    path = as_path(path)
    root = path.parent if is_single_file(path) else path
    with open_source(path) as (file_names, read_file):
        for metadata_path in file_names if is_single_file(path) else filter(METADATA_NAME.search, file_names):
            try:
                for key, run in _read_runs(root, metadata_path, read_file):
                    groups.setdefault(key, []).append(run)
            except LonlabError:
                raise
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                raise LonlabError(f"{root / metadata_path} is not valid IOHprofiler metadata: {error!r}") from None
    if not groups:
        raise LonlabError(f"{path} has no IOHprofiler*.json file with runs; the older .info layout is not supported")
    names = _name_groups(list(groups))
    return {name: _build_trace(name, runs, optimum) for name, runs in zip(names, groups.values(), strict=True)}


def _read_runs(
    root: Path, metadata_path: str, read_file: Callable[[str], bytes]
) -> Iterator[tuple[_GroupKey, _LoggedRun]]:
    """Yield the runs that one JSON file lists."""
    metadata = json.loads(read_file(metadata_path))
    if not isinstance(metadata["maximization"], bool):
        raise ValueError("maximization must be true or false")
    minimize = not metadata["maximization"]
    entries_by_path: dict[str, list[tuple[int, Any]]] = {}
    for scenario in metadata["scenarios"]:
        relative_path = posixpath.normpath(scenario["path"].replace("\\", "/"))
        if re.match(r"/|\.\./|.:", relative_path):
            raise ValueError(f"path {relative_path} is outside the directory of the log")
        data_path = posixpath.join(posixpath.dirname(metadata_path), relative_path)
        entries_by_path.setdefault(data_path, []).extend((scenario["dimension"], entry) for entry in scenario["runs"])
    for data_path, entries in entries_by_path.items():
        file = root / data_path
        runs = _parse_data_file(file, read_file(data_path), minimize)
        if len(runs) != len(entries):
            raise LonlabError(f"{file} has {len(runs)} runs, but {metadata_path} lists {len(entries)}")
        for index, ((dimension, entry), rows) in enumerate(zip(entries, runs, strict=True)):
            best = _Row(int(entry["best"]["evals"]), float(entry["best"]["y"]), list(map(float, entry["best"]["x"])))
            if not rows or rows[-1].evaluation > entry["evals"] or not _includes_best(rows, best, minimize):
                raise LonlabError(f"run {index} of {file} does not match its best value or total in {metadata_path}")
            if (column_count := len(rows[0].position)) not in (0, dimension):
                raise LonlabError(f"run {index} of {file} has {column_count} x columns for dimension {dimension}")
            problem = f"f{int(metadata['function_id'])}", f"d{int(dimension)}", f"i{int(entry['instance'])}"
            key = str(metadata["algorithm"]["name"]), *problem, metadata_path
            yield key, _LoggedRun(minimize, int(entry["evals"]), _refine_best_row(rows, best, minimize))


def _parse_data_file(file: Path, content: bytes, minimize: bool) -> list[list[_Row]]:
    """Return the improvements of each run. A header line starts a run."""
    runs: list[list[_Row]] = []
    sign, header, previous_count = get_sign(minimize), [], 0
    for line_number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if not (cells := line.split()):
            continue
        if cells[0] == "evaluations" and "raw_y" in cells:
            header, previous_count, fitness_column = cells, 0, cells.index("raw_y")
            position_columns = [index for index, name in enumerate(header) if re.fullmatch(r"x\d+", name)]
            runs.append([])
            continue
        try:
            if not header:
                raise ValueError("expected a header that starts with 'evaluations raw_y'")
            if len(cells) != len(header):
                raise ValueError(f"expected {len(header)} space-separated values, found {len(cells)}")
            count = int(cells[0])
            if count <= previous_count:
                raise ValueError(f"evaluations must be above {previous_count}, not {count}")
            fitness = math.nan if cells[fitness_column] == _NO_VALUE else float(cells[fitness_column])
            previous_count, rows = count, runs[-1]
            if sign * fitness > (sign * rows[-1].fitness if rows else -math.inf):
                rows.append(_Row(count, fitness, [float(cells[index]) for index in position_columns]))
        except ValueError as error:
            raise make_line_error(file, line_number, error) from None
    return runs


def _equals_best(row: _Row, best: _Row) -> bool:
    return math.isclose(row.fitness, best.fitness, rel_tol=_DECIMAL_ERROR, abs_tol=_DECIMAL_ERROR)


def _includes_best(rows: list[_Row], best: _Row, minimize: bool) -> bool:
    """Return whether the last of `rows` is at least as good as `best`, which is false for a truncated file."""
    return _equals_best(rows[-1], best) or 0 < get_sign(minimize) * (rows[-1].fitness - best.fitness) < math.inf


def _refine_best_row(rows: list[_Row], best: _Row, minimize: bool) -> list[_Row]:
    """Return `rows` with the unrounded `best` of the JSON file last, so that 1e-12 is not taken for an optimum of 0."""
    if not _equals_best(rows[-1], best):
        return rows
    sign = get_sign(minimize)
    earlier = [row for row in rows if row.evaluation < best.evaluation and sign * row.fitness < sign * best.fitness]
    return [*earlier, best._replace(position=rows[-1].position or best.position)]


def _name_groups(keys: list[_GroupKey]) -> list[str]:
    varying = [index for index in (1, 2, 3) if len({key[index] for key in keys}) > 1]
    names = [" ".join(key[index] for index in (0, *varying)) for key in keys]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({key[-1]})" for name, key in zip(names, keys, strict=True)]


def _build_trace(name: str, runs: list[_LoggedRun], optimum: float | None) -> Trace:
    recorder, dropped_count = Recorder(minimize=runs[0].minimize, optimum=optimum), 0
    for index, run in enumerate(runs):
        for row in run.rows:
            solution = format_solution_key(row.position) if row.position else f"best of {name}, run {index}"
            recorder.add_evaluation(solution, row.fitness, row.evaluation)
            if row.position or row is run.rows[-1]:
                recorder.add(solution, row.fitness, row.evaluation)
            else:
                dropped_count += 1
        recorder.end_run(run.evaluations)
    dropped_rows = {"improvements without a logged solution": dropped_count} if dropped_count else {}
    return replace(recorder.trace(), dropped_rows=dropped_rows)
