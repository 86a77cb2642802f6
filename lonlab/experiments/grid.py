"""Expand the arguments of a sweep into tasks, and validate all of them before any is run."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from lonlab._base.files import add_error_location
from lonlab.api.generation import DIFFICULTY_RANKS
from lonlab.errors import LonlabError, require_choice, require_int, require_type
from lonlab.experiments.cache.checksums import compute_checksum, compute_package_checksum
from lonlab.experiments.cache.fingerprint import Fingerprint, compute_fingerprint, is_builtin_search
from lonlab.experiments.cache.memory import cache_object
from lonlab.experiments.task import (
    MAX_INSTANCES,
    MAX_REPEATS,
    MAX_SEED,
    Instance,
    Keyed,
    Task,
    Value,
    format_search_name,
    format_settings,
)
from lonlab.landscape.blackbox import BlackBox, Problem, require_problem
from lonlab.landscape.codomains import Codomain
from lonlab.landscape.config import Config
from lonlab.landscape.ioh_problems import is_ioh_problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.search.base import MAX_RUNS, Search
from lonlab.search.settings import get_settings

MAX_TASKS = 1_000_000
_TASK_COUNT_NAME = "searches × problems × repeats"
Searches = Search | Iterable[Search] | Mapping[str, Search]
Problems = str | Config | Problem | Iterable[str | Config | Problem] | Mapping[str, Problem]


class Grid:
    """The tasks of a sweep. `version` is the parameter of `sweep`."""

    def __init__(self, version: str | None = None) -> None:
        self.version = None if version is None else str(version)
        self.tasks: list[Task] = []
        self.fingerprints: list[Fingerprint] = []
        self.unhashable_by_name: dict[str, str] = {}  # the searches and problems whose results cannot be reused
        self._keyed_by_id: dict[int, Keyed] = {}

    def add_tasks(
        self,
        searches: Searches,
        configs: Problems,
        codomains: str | Iterable[str],
        instances: int | Iterable[int],
        *,
        difficulty: str | Iterable[str] | None = None,
        runs: int | None = None,
        seed: int = 0,
        repeats: int = 1,
    ) -> None:
        """Add a task for each search, problem and repeat. The parameters are those of `sweep`."""
        seed, repeats = require_int("seed", seed, 0, MAX_SEED), require_int("repeats", repeats, 1, MAX_REPEATS)
        runs = None if runs is None else require_int("runs", runs, 1, MAX_RUNS)
        keyed_searches = self.expand_searches(searches)
        problems = self._expand_problems(configs, codomains, instances, difficulty, len(keyed_searches) * repeats)
        calls_python = {}
        for group, instance in {_get_validation_group(instance): instance for instance in problems}.items():
            problem = replace(instance, difficulty=None).get_problem(seed)
            for search in keyed_searches:
                search.value.validate_problem(problem)
                calls_python[search.key, group] = search.value.calls_python(problem)
        for search, instance, repeat in product(keyed_searches, problems, range(repeats)):
            run_count = runs or search.value.default_runs
            is_python = calls_python[search.key, _get_validation_group(instance)]
            self.tasks.append(Task(search, instance, run_count, seed, repeat, is_python, self.version))

    def _assign_key(self, name: str, value: Value) -> Keyed[Value]:
        if id(value) not in self._keyed_by_id:
            fingerprint = compute_fingerprint(value)
            key, has_own_version = fingerprint.checksum, isinstance(value, BlackBox) and value.version is not None
            if self.version is not None:
                # Other values keep their key, by which search_of and problem_of restore them in a new process.
                if fingerprint.unhashable or (isinstance(value, BlackBox) and value.table is None):
                    key = compute_checksum(key, self.version)
            elif fingerprint.unhashable and not has_own_version:
                key = compute_checksum(key, uuid.uuid4().hex)
                self.unhashable_by_name[name] = fingerprint.unhashable[0]
            needs_verification = _contains_user_code(value) and not has_own_version
            package_checksum = compute_package_checksum() if fingerprint.uses_non_engine_code else None
            self._keyed_by_id[id(value)] = Keyed(name, value, key, needs_verification, package_checksum)
            self.fingerprints.append(fingerprint)
            cache_object(key, value, fingerprint.checksum)
        return replace(self._keyed_by_id[id(value)], name=name)

    def expand_searches(self, searches: Searches) -> list[Keyed[Search]]:
        """Return `searches` with their names and keys. Equal searches in a list become one."""
        values = list(searches.values()) if isinstance(searches, Mapping) else _to_list(searches)
        for search in values:
            if isinstance(search, type):
                raise LonlabError(
                    f"searches must contain instances such as lonlab.ILS(), not the class {search.__name__}"
                )
            require_type("each of searches", search, Search, "a Search such as lonlab.ILS()")
        if isinstance(searches, Mapping):
            return list(map(self._assign_key, _get_names("searches", searches), values))
        names = [format_search_name(search.name, type(search), format_settings(search)) for search in values]
        unique = {search.key: search for search in map(self._assign_key, names, values)}
        names = disambiguate_names([search.name for search in unique.values()], list(unique))
        return [replace(search, name=name) for search, name in zip(unique.values(), names, strict=True)]

    def _expand_problems(
        self, configs: Any, codomains: Any, instances: Any, difficulty: Any, tasks_per_problem: int
    ) -> list[Instance]:
        if not isinstance(configs, Mapping):
            configs = _to_list(configs)
            if all(isinstance(config, str | Config) for config in configs):
                return _expand_configs(configs, codomains, instances, difficulty, tasks_per_problem)
            configs = {f"problem_{index}": problem for index, problem in enumerate(configs)}
        if difficulty is not None:
            raise LonlabError(f"difficulty={difficulty!r} applies only to generated instances, not to given problems")
        require_int(_TASK_COUNT_NAME, tasks_per_problem * len(configs), 1, MAX_TASKS)
        return list(map(self._create_instance, _get_names("configs", configs), configs.values()))

    def _create_instance(self, name: str, problem: Problem) -> Instance:
        with add_error_location(name):
            require_problem(problem, bits=False)
        suffix = re.search(r"_([0-9]{1,6})$", name)  # the original generator appends the index to its file names
        config, codomain = getattr(problem, "config", None) or name, getattr(problem, "codomain", None) or "unknown"
        index = int(suffix[1]) if suffix else 0
        return Instance(str(config), codomain, index, user_problem=self._assign_key(name, problem))


def _contains_user_code(value: object) -> bool:
    if isinstance(value, Search):
        return not is_builtin_search(value) or any(map(callable, get_settings(value).values()))
    if type(value) is BlackBox:
        return value.table is None and not is_ioh_problem(value.function)
    return type(value) is not Landscape


def _get_validation_group(instance: Instance) -> str:
    """Return a key that is equal for instances of one configuration, since validating one of them is sufficient."""
    return instance.user_problem.key if instance.user_problem else instance.config


def _to_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _get_names(parameter: str, mapping: Mapping[Any, object]) -> list[str]:
    names = list(map(str, mapping))
    if len(set(names)) < len(names):
        raise LonlabError(f"the keys of {parameter} must be distinct as strings, not {list(mapping)}")
    return names


def _expand_configs(
    configs: list[Any], codomains: Any, instances: Any, difficulty: Any, tasks_per_problem: int
) -> list[Instance]:
    if not isinstance(instances, Iterable):
        instances = range(require_int("instances", instances, 1, MAX_INSTANCES))
    for level in (levels := _to_list(difficulty)):
        if level is not None:
            require_choice("difficulty", level, DIFFICULTY_RANKS)
    axes: list[dict[Any, None]] = [
        dict.fromkeys(str(Codomain.parse(name)) for name in _to_list(codomains)),
        dict.fromkeys(str(Config.parse(config)) for config in configs),
        dict.fromkeys(levels),
        dict.fromkeys(require_int("each of instances", index, 0, MAX_INSTANCES - 1) for index in instances),
    ]
    require_int(_TASK_COUNT_NAME, tasks_per_problem * prod(map(len, axes)), 1, MAX_TASKS)
    return [Instance(config, codomain, index, level) for codomain, config, level, index in product(*axes)]


def disambiguate_names(names: list[str], keys: list[str]) -> list[str]:
    """Append a key prefix to each name that different searches share, such as two versions of a class."""
    keys_by_name = defaultdict(set)
    pairs = list(zip(names, keys, strict=True))
    for name, key in pairs:
        keys_by_name[name].add(key)
    return [name if len(keys_by_name[name]) == 1 else f"{name} [{key[:6]}]" for name, key in pairs]
