"""The reruns of a diagnosis. Each changes one setting, and is compared with a control that has the same seed."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lonlab._values.bits import parse_bits
from lonlab.errors import require_int
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.search.base import Search
from lonlab.search.ltgomea import LTGOMEA
from lonlab.search.settings import get_settings
from lonlab.statistics import share_interval

Substring = tuple[tuple[int, ...], tuple[int, ...]]  # variables and their values
RESERVED_NAMES = ("baseline", "budget", "restarts", "population", "linkage", "supply", "needle")
_MAX_FACTOR, _DEFAULT_BUDGET = 32, 100_000
_POPULATION_SETTINGS = ("population", "population_size", "donors")
_PLANTED_COPIES = 4
_MIN_REMOVED_SHARE = 2 / 3


class Ablation(NamedTuple):
    description: str
    settings: Mapping[str, Any]


def choose_budget(problem: Problem, evaluations: pd.Series, budget: int | None) -> int:
    """Return the evaluations of each rerun, from those of the baseline's runs."""
    if budget is not None:
        return require_int("budget", budget, 2 * int(evaluations.max()))
    mean = max(evaluations.mean(), 1)
    min_factor = 4 if problem.optimum else 3  # without an optimum to stop at, every rerun spends its whole budget
    return int(max(np.clip(_DEFAULT_BUDGET, min_factor * mean, _MAX_FACTOR * mean), 2 * evaluations.max()))


def increase_limits(search: Search, stop_reasons: pd.Series, factor: float) -> Ablation | None:
    """Return the ablation that multiplies the limits that ended runs by `factor`, or None if none did."""
    limits = {name: value for name, value in get_settings(search).items() if name.startswith("max_")}
    settings = {name: int(factor * max(value, 1)) for name, value in limits.items() if (stop_reasons == name).any()}
    if not settings:
        return None
    settings.pop("max_evaluations", None)  # every rerun has the same
    return Ablation(", ".join(["larger budget", *(f"{name}={value:,}" for name, value in settings.items())]), settings)


def enlarge_population(search: Search, factor: float) -> Ablation | None:
    """Return the ablation with a population that suits `factor` times the evaluations, if the search has one."""
    for name, size in get_settings(search).items():
        if name in _POPULATION_SETTINGS and type(size) is int:
            new_size = size * max(int(factor / 2), 3 if factor > 3 else 2)  # small enough to converge within the budget
            return Ablation(f"{name}={new_size:,}", {name: new_size})
    return None


def supply_linkage_sets(problem: Problem, blocks: pd.DataFrame) -> Ablation:
    """Return the ablation whose sets are the most frequent `blocks`, the cliques, and the single variables."""
    sets = [variables for variables, _ in Counter(map(tuple, blocks.variables)).most_common(problem.n_bits)]
    sets += map(tuple, problem.cliques) if isinstance(problem, Landscape) else []
    sets += [(variable,) for variable in range(problem.n_bits)]
    return Ablation("blocks as linkage sets", {"fos": list(dict.fromkeys(tuple(sorted(item)) for item in sets))})


def plant_substrings(search: LTGOMEA, substrings: list[Substring]) -> Ablation:
    """Return the ablation that writes each of `substrings` into a few members of every initial population."""

    def plant_copies(population: np.ndarray) -> np.ndarray:
        population = parse_bits(search.start(population)).copy() if search.start else population
        for index, (variables, values) in enumerate(substrings):
            members = (index * _PLANTED_COPIES + np.arange(_PLANTED_COPIES)) % len(population)
            population[members[:, None], variables] = values
        return population

    return Ablation("planted blocks", {"start": plant_copies})


def compare_successes(success: np.ndarray, control_success: np.ndarray) -> dict[str, Any]:
    """Return the columns of `Diagnosis.ablations` that follow from the paired successes of the runs."""
    fixed, broken = int((success & ~control_success).sum()), int((~success & control_success).sum())
    # The second condition is the exact sign test, at the level of the intervals.
    is_effective = fixed - broken >= max(_MIN_REMOVED_SHARE * (~control_success).sum(), 1) and (
        share_interval(fixed, fixed + broken).low > 0.5
    )
    rate = share_interval(int(success.sum()), len(success))
    columns = {"successes": int(success.sum()), "rate": rate.value, "low": rate.low, "high": rate.high}
    return columns | {"fixed": fixed, "broken": broken, "effective": bool(is_effective)}
