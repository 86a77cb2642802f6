"""Studies: long experiments whose tables are stored as CSV, while their code stays in the notebook."""

import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from lonlab._base.files import PathLike, as_path, write_atomically
from lonlab._base.progress import create_progress_bar
from lonlab._base.resources import DATA
from lonlab._base.threads import map_in_threads, override_variable
from lonlab.errors import LonlabError, require_choice, require_int

MAX_JOBS = 1_000_000
Job = Mapping[str, object]
Measure = Callable[..., Mapping[str, object] | Sequence[Mapping[str, object]] | pd.DataFrame]


@dataclass(frozen=True)
class StudyPolicy:
    """Which bundled studies a command recomputes while it runs the book's cells. The others are not rechecked."""

    recompute: frozenset[str] = frozenset()
    out: Path = DATA
    workers: int | None = None


# The book's cells call `study` as a reader does, so a command cannot pass this as an argument.
_policy: ContextVar[StudyPolicy | None] = ContextVar("study policy", default=None)


def use_study_policy(policy: StudyPolicy) -> AbstractContextManager[None]:
    """Apply `policy` to the bundled studies within the context."""
    return override_variable(_policy, policy)


def grid(**axes: object) -> list[dict[str, object]]:
    """Return every combination of the values in `axes`, as the jobs of a `study`. Concatenate grids with `+`.

    Parameters
    ----------
    **axes
        For each name a list, tuple, range or array of values, or a single value. The last name varies fastest.

    Returns
    -------
    list of dict

    Examples
    --------
    >>> import lonlab
    >>> lonlab.grid(config="13_8_2", instance=range(2))
    [{'config': '13_8_2', 'instance': 0}, {'config': '13_8_2', 'instance': 1}]
    """
    sequence_types = (list, tuple, range, np.ndarray, pd.Series, pd.Index)
    value_lists = [values if isinstance(values, sequence_types) else [values] for values in axes.values()]
    require_int("the number of jobs", prod(map(len, value_lists)), 0, MAX_JOBS)
    return [dict(zip(axes, values, strict=True)) for values in product(*value_lists)]


def study(
    name: str,
    measure: Measure,
    jobs: Iterable[Job],
    *,
    folder: PathLike | None = None,
    recheck: int = 2,
    recompute: bool = False,
    workers: int | None = None,
) -> pd.DataFrame:
    """Return the table of `measure(**job)` for all `jobs`, which is computed once and stored as NAME.csv.

    LonlabError is raised if the stored table has other jobs, or if a sample of them now gives other values.

    Parameters
    ----------
    name
        Lower-case letters, digits, hyphens and underscores.
    measure
        Takes a job's values as keyword arguments, and returns a dict of numbers and strings. For
        several rows, it returns a list of dicts or a DataFrame. It must be thread-safe and deterministic.
    jobs
        Distinct dicts of numbers and strings, as from `grid`.
    folder
        The directory of your own study. The default is the directory of lonlab's bundled studies.
    recheck
        The number of jobs that are run again to verify a stored table.
    recompute
        Whether to run all jobs again and replace the table in `folder`.
    workers
        The number of threads; by default one per core.

    Returns
    -------
    DataFrame
        The columns of the jobs, followed by the measured ones. Floats are stored with six significant digits.

    Examples
    --------
    >>> import lonlab, tempfile
    >>> def count_optima(config, instance):
    ...     return {"local_optima": lonlab.count_local_optima(lonlab.generate(config, "trap", instance=instance))}
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     lonlab.study("optima", count_optima, lonlab.grid(config="3_4_0", instance=range(2)), folder=directory)
      config  instance  local_optima
    0  3_4_0         0             8
    1  3_4_0         1             8
    """
    path, job_list = _get_study_path(name, folder), _validate_jobs(jobs)
    if not callable(measure):
        raise LonlabError(f"measure must be a function, not {type(measure).__name__}")
    recheck, policy = require_int("recheck", recheck, 0), _policy.get()
    if policy and folder is None:
        recheck, recompute = 0, name in policy.recompute
        if recompute:
            folder, path, workers = policy.out, _get_study_path(name, policy.out), policy.workers
    if path.exists() and not recompute:
        _verify_table(stored := _read_csv(path), measure, job_list, recheck, workers, path)
        return stored
    if folder is None:
        raise LonlabError(f"folder= is required to compute the study {name!r}; bundled studies are read-only")
    write_atomically(path, _format_csv(_run_jobs(measure, job_list, workers, name if policy else None)))
    return _read_csv(path)


def load_study(name: str, folder: PathLike | None = None) -> pd.DataFrame:
    """Return the table of a stored study without verifying it.

    Parameters
    ----------
    name
        A bundled study that data/README.md lists, or your own.
    folder
        The directory of your own study.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import lonlab
    >>> len(lonlab.load_study("outcomes"))
    5200
    """
    path = _get_study_path(name, folder)
    if not path.exists():
        require_choice("study", name, sorted(file.stem for file in path.parent.glob("*.csv")))
    return _read_csv(path)


def _get_study_path(name: str, directory: PathLike | None) -> Path:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", name):
        raise LonlabError(f"name must consist of 1 to 100 lower-case letters, digits, - and _, not {name!r}")
    return (DATA if directory is None else as_path(directory)) / f"{name}.csv"


def _validate_jobs(jobs: Iterable[Job]) -> list[Job]:
    job_list = list(jobs) if isinstance(jobs, Iterable) else []
    if not job_list or not all(isinstance(job, Mapping) and job for job in job_list):
        raise LonlabError("jobs must be a list of dicts, such as lonlab.grid(config=..., instance=range(10))")
    require_int("the number of jobs", len(job_list), 1, MAX_JOBS)
    for value in (value for job in job_list for value in job.values()):
        if not isinstance(value, str | int | float | np.generic | None):
            raise LonlabError(f"jobs must contain only numbers and strings, not {type(value).__name__}")
    if _round_trip_csv(pd.DataFrame(job_list)).duplicated().any():
        raise LonlabError("jobs contains a duplicate")
    return job_list


def _format_csv(table: pd.DataFrame) -> str:
    """Write integers with all digits, including those that became floats because of a missing value."""
    return table.to_csv(
        index=False,
        lineterminator="\n",
        float_format=lambda value: f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}",
    )


def _read_csv(source: Path | io.StringIO) -> pd.DataFrame:
    try:
        return pd.read_csv(source, dtype={"config": str}, keep_default_na=False, na_values=[""], skip_blank_lines=False)
    except ValueError as error:
        raise LonlabError(f"{source} is not a valid CSV table: {error}") from None


def _round_trip_csv(table: pd.DataFrame) -> pd.DataFrame:
    return _read_csv(io.StringIO(_format_csv(table)))


def _run_jobs(measure: Measure, jobs: list[Job], workers: int | None, label: str | None = None) -> pd.DataFrame:
    def run_job(job: Job) -> list[dict[str, object]]:
        result = measure(**job)
        rows = result.to_dict("records") if isinstance(result, pd.DataFrame) else result
        rows = [rows] if isinstance(rows, Mapping) else rows
        if not isinstance(rows, Sequence) or not rows or not all(isinstance(row, Mapping) for row in rows):
            raise LonlabError(f"measure must return a dict, or at least one row; for {job} it returned {result!r:.80}")
        progress_bar.update()
        return [{**job, **row, **job} for row in rows]

    with create_progress_bar(label or "", len(jobs), "job", bool(label)) as progress_bar:
        return pd.DataFrame([row for rows in map_in_threads(run_job, jobs, workers) for row in rows])


def _verify_table(
    stored: pd.DataFrame, measure: Measure, jobs: list[Job], recheck: int, workers: int | None, path: Path
) -> None:
    hint = "Pass recompute=True, with a folder= of your own, or give the study another name"
    job_table = pd.DataFrame(jobs)
    labels = stored.reindex(columns=job_table.columns)
    if _format_csv(labels.drop_duplicates()) != _format_csv(_round_trip_csv(job_table)):
        raise LonlabError(f"{path} was computed for other jobs. {hint}")
    if not recheck:
        return
    sample = np.sort(np.random.default_rng(0).permutation(len(jobs))[:recheck])
    expected = stored[np.isin((~labels.duplicated()).cumsum() - 1, sample)].reset_index(drop=True)
    actual = _run_jobs(measure, [jobs[index] for index in sample], workers)
    actual = _round_trip_csv(actual.reindex(columns=stored.columns.union(actual.columns, sort=False)))
    try:
        pd.testing.assert_frame_equal(actual, _round_trip_csv(expected), check_dtype=False, rtol=2e-5, atol=1e-12)
    except AssertionError as error:
        raise LonlabError(f"{path} differs from what measure returns now. {hint}.\n{error}") from None
