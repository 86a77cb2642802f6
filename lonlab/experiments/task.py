"""The unit of work of a sweep: all runs of one search on one problem."""

import json
import re
from dataclasses import dataclass, fields
from functools import cache
from importlib import metadata
from threading import Lock
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

from lonlab._base.caching import cached_property
from lonlab.api.generation import generate
from lonlab.experiments.cache.checksums import compute_checksum, compute_difficulty_checksum, compute_engine_checksum
from lonlab.experiments.cache.fingerprint import compute_fingerprint
from lonlab.experiments.cache.verification import TraceSample, verify_sample
from lonlab.experiments.row_metrics import Row, compute_metrics_checksum, compute_standard_metrics
from lonlab.formats.parquet import encode_trace
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.search.base import Search
from lonlab.search.runtime.merged_tables import MAX_MERGED_VARIABLES
from lonlab.search.settings import get_settings
from lonlab.trace.trace import Trace

MAX_SEED, MAX_REPEATS, MAX_INSTANCES = 2**32 - 1, 1000, 10**6
SETTING_PREFIX = "setting_"  # for a setting that has the name of another column
_OPTIONAL_COLUMNS = {
    *("problem", "difficulty", "search_key", "problem_key", "file"),
    *("version", "engine", "sweep_version", "revision"),
}
_MAX_CACHED_ENTRIES = 1 << 23
Value = TypeVar("Value")
_get_package_version = cache(metadata.version)


def _count_entries(landscape: Landscape) -> int:
    """Return a bound on the table entries that `landscape` keeps allocated. Searches add merged tables to it."""
    config = landscape.config
    return config.M << max(config.k, MAX_MERGED_VARIABLES) if config else _MAX_CACHED_ENTRIES


# The searches of a sweep share each instance, with its optimum, its digest and its merged tables.
_generate_cached = cached(LRUCache(_MAX_CACHED_ENTRIES, _count_entries), lock=Lock())(generate)


def compute_search_seed(seed: int, instance: int, repeat: int = 0) -> int:
    """Return the seed of the search, which is different for every `instance` and `repeat`."""
    return (seed * MAX_REPEATS + repeat) * MAX_INSTANCES + instance


@dataclass(frozen=True)
class Keyed(Generic[Value]):
    """A search or a problem, with its name in the rows and its key in the store."""

    name: str
    value: Value
    key: str
    needs_verification: bool
    package_checksum: str | None  # set if `value` uses parts of lonlab that the engine checksum omits

    @cached_property
    def settings(self: "Keyed[Search]") -> Row:
        return format_settings(self.value)


@dataclass(frozen=True)
class Instance:
    """A problem that is generated on demand, or one that the user supplied."""

    config: str
    codomain: str
    index: int
    difficulty: str | None = None
    user_problem: Keyed[Problem] | None = None

    def get_problem(self, seed: int) -> Problem:
        if self.user_problem:
            return self.user_problem.value
        return _generate_cached(self.config, self.codomain, seed, self.index, difficulty=self.difficulty)


@dataclass(frozen=True, eq=False)
class Task:
    search: Keyed[Search]
    instance: Instance
    runs: int
    seed: int
    repeat: int
    calls_python: bool  # Python code gains nothing from threads, and may not be thread-safe
    version: str | None

    @property
    def inputs(self) -> list[Keyed]:
        """The search, and the problem if the user supplied it."""
        return [keyed for keyed in (self.search, self.instance.user_problem) if keyed]

    @property
    def needs_verification(self) -> bool:
        """Whether a stored result depends on user code for which no version is specified."""
        return self.version is None and any(keyed.needs_verification for keyed in self.inputs)

    @property
    def search_seed(self) -> int:
        return compute_search_seed(self.seed, self.instance.index, self.repeat)

    def run_search(self, problem: Problem, workers: int) -> Trace:
        return self.search.value.run(problem, self.runs, self.search_seed, workers, progress=False)

    def _get_labels(self) -> Row:
        instance = self.instance
        return (
            {"codomain": instance.codomain, "config": instance.config}
            | ({"difficulty": instance.difficulty} if instance.difficulty else {})
            | ({"problem": instance.user_problem.name} if instance.user_problem else {})
            | {"instance": instance.index, "repeat": self.repeat, "seed": self.seed, "runs": self.runs}
        )

    def build_row(self, metrics: Row, n_bits: int | None, problem_key: str) -> Row:
        row = {"algorithm": self.search.value.name, "search": self.search.name, **self._get_labels(), "n_bits": n_bits}
        row |= metrics
        for name, value in self.search.settings.items():
            row[SETTING_PREFIX + name if name in row or name in _OPTIONAL_COLUMNS else name] = value
        return row | {"search_key": self.search.key, "problem_key": problem_key}

    def build_recipe(self) -> Row:
        """Return everything that determines the trace."""
        optional = {
            "difficulty_model": self.instance.difficulty and compute_difficulty_checksum(),
            "package": max(keyed.package_checksum or "" for keyed in self.inputs) or None,
            "sweep_version": self.version,
        }
        return {
            "algorithm": self.search.value.name,
            **self._get_labels(),
            **{name: value for name, value in optional.items() if value is not None},
            "settings": self.search.settings,
            "search_key": self.search.key,
            "search_seed": self.search_seed,
            "problem_key": self.instance.user_problem.key if self.instance.user_problem else None,
            "engine": compute_engine_checksum(),
        }

    @cached_property
    def file_stem(self) -> str:
        """The name of the task's trace file: at most 61 characters, because Windows limits a path to 260."""
        label = f"{self.search.value.name[:12]}_{self.instance.config[:20]}_{self.instance.index}"
        checksum = compute_checksum(json.dumps(self.build_recipe(), sort_keys=True))
        return re.sub(r"[^\w-]", "-", f"{label}_{checksum}", flags=re.ASCII)


def execute_task(task: Task, encode_file: bool, return_trace: bool, workers: int) -> tuple[Row, bytes, Trace | None]:
    """Run the search, and return the row, its file's content and the trace. Workers thus need no shared disk."""
    problem = task.instance.get_problem(task.seed)
    trace = task.run_search(problem, workers)
    metrics = compute_standard_metrics(trace)
    user_problem = task.instance.user_problem
    problem_key = user_problem.key if user_problem else compute_fingerprint(problem).checksum
    row, file_content = task.build_row(metrics, problem.n_bits, problem_key), b""
    if encode_file:
        record = {"version": _get_package_version("lonlab"), "recipe": task.build_recipe(), "row": row}
        record["metrics"] = {"checksum": compute_metrics_checksum(), "names": list(metrics)}
        file_content = encode_trace(trace, record)
    return row, file_content, trace if return_trace else None


def verify_task(task: Task, sample: TraceSample) -> bool:
    return verify_sample(sample, task.search.value, task.instance.get_problem(task.seed))


def format_settings(search: Search) -> Row:
    return {name: _format_setting(value) for name, value in get_settings(search).items()}


def _format_setting(value: object) -> object:
    """Return a number or string unchanged, and any other `value` as a description that is equal in every process."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    text = getattr(value, "__name__", None) or re.sub(r"( object)? at 0x\w+", "", " ".join(repr(value).split()))
    return text if len(text) <= 60 else text[:59] + "…"


def format_search_name(algorithm: str, search_class: type[Search], settings: Row) -> str:
    """Return `algorithm` with its non-default `settings`, such as "ils(flips=3)"."""
    defaults = {field.name: _format_setting(field.default) for field in fields(search_class)}
    changed = [f"{name}={value}" for name, value in settings.items() if value != defaults.get(name, ...)]
    return f"{algorithm}({', '.join(changed)})" if changed else algorithm
