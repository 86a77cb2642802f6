"""The expected running time of a search, and its confidence interval."""

import numpy as np
import pandas as pd

from lonlab.races.entries import Entry, Grouping, Results, group_by_instance, parse_race
from lonlab.statistics import Estimate
from lonlab.trace.hitting_times import Target

_DRAW_COUNT = 10_000
_MAX_UNITS = 500  # more units are pooled at random, which keeps them independent


def runtimes(results: Results, target: Target = None, *, by: Grouping = None) -> pd.DataFrame:
    """Return the expected running time (ERT) of each search, with a 95% interval.

    The ERT is the sum of the runs' evaluations, each counted up to its first hit, divided by the number of successes.
    It is the cost of a search that is restarted after each failure. A shared set-up is charged to each run in full.
    A hit is the first evaluation that reached the target, whether or not the search moved to that solution. In a trace
    without `improvements`, such as an imported one, it is the first visit that did.

    Parameters
    ----------
    results : dict or DataFrame
        By name, a trace, or a list or dict of traces with one for each instance. Or the rows of a sweep.
    target : float or callable, optional
        The fitness that counts as a success, or a function from an instance's optimum to that fitness. By default,
        the optimum.
    by : str or list of str, optional
        The columns of a sweep whose values each get rows of their own. By default, those of `codomain`, `config`
        and `difficulty` that vary. Instances are pooled, and so are given problems unless this is "problem".

    Returns
    -------
    DataFrame
        A row for each search: `instances`, `runs`, `successes`, `expected_evaluations`, and its interval from `low`
        to `high`. Without a success the ERT is infinite, and `low` is finite. With several instances the interval
        allows for the choice of instances too. With a shared set-up, such as the donors of block search, the interval
        on one instance holds for that set-up only.

    Raises
    ------
    LonlabError
        If a run has no evaluation count. Also for a trace of stored format 2 whose solutions had several values, or
        in which a run did better than the target: it lacks the data for a true hitting time.

    Examples
    --------
    >>> import lonlab
    >>> recorder = lonlab.Recorder(minimize=False, optimum=1)
    >>> for solution, fitness, evaluations in [("best", 1, 100), ("best", 1, 300), ("trap", 0, 50)]:
    ...     recorder.add(solution, fitness, evaluations=evaluations)
    ...     recorder.end_run(evaluations=1000)
    >>> lonlab.runtimes({"mine": recorder.trace()}).expected_evaluations.to_dict()  # (100 + 300 + 1000) / 2
    {'mine': 700.0}
    """
    race, rows = parse_race(results, target, by), []
    for group, searches in race.groups.items():
        for search, entries in searches.items():
            runs, successes, evaluations = collect_units(entries)
            value, low, high = estimate_expected_runtime(runs, successes, evaluations)
            rows.append(
                race.get_labels(group, search)
                | {"instances": len(group_by_instance(entries)), "runs": int(runs.sum())}
                | {"successes": int(successes.sum()), "expected_evaluations": value, "low": low, "high": high}
            )
    return race.build_table(rows)


def hitting_times(results: Results, target: Target = None, *, by: Grouping = None) -> pd.DataFrame:
    """Return the evaluations that each run needed to reach the target, from which `runtimes` is computed.

    Parameters
    ----------
    results, target, by
        As for `runtimes`.

    Returns
    -------
    DataFrame
        A row for each run: the columns of `by`, `search`, `instance` (numbered from 0 within a group), `success`, and
        `evaluations`, up to the hit or else to the run's end.

    Examples
    --------
    >>> import lonlab
    >>> trace = lonlab.ILS(flips=2).run(lonlab.BlackBox(sum, 4, optimum=4), runs=3)
    >>> lonlab.hitting_times({"ils": trace}).success.tolist()
    [True, True, True]
    """
    race, tables = parse_race(results, target, by), []
    for group, searches in race.groups.items():
        instances = group_by_instance([entry for entries in searches.values() for entry in entries])
        instance_indices = {instance: index for index, instance in enumerate(instances)}
        for search, entries in searches.items():
            for entry in entries:
                labels = race.get_labels(group, search)
                labels.setdefault("instance", instance_indices[entry.instance])
                tables.append(pd.DataFrame(labels | entry.hitting_times._asdict()))
    return pd.concat(tables, ignore_index=True)


def collect_units(entries: list[Entry]) -> np.ndarray:
    """Return the runs, successes and evaluations of each independent unit: an instance, or a run if there is one."""
    instances = group_by_instance(entries)
    if len(instances) > 1:
        return np.array([np.sum([entry.totals for entry in repeats], axis=0) for repeats in instances.values()]).T
    success, evaluations = np.concatenate([entry.hitting_times for entry in entries], axis=1)
    return np.array([np.ones(len(success)), success, evaluations])


def estimate_expected_runtime(runs: np.ndarray, successes: np.ndarray, evaluations: np.ndarray) -> Estimate:
    """Return the ERT of independent units of runs, with the interval of `sample_expected_runtime`."""
    draws = sample_expected_runtime(np.array([runs, successes, evaluations]), np.random.default_rng(0))
    if not successes.any():  # the pessimistic half of the draws is infinite
        return Estimate(np.inf, float(np.quantile(draws[0], 0.05)), np.inf)
    value, (low, high) = float(evaluations.sum() / successes.sum()), np.quantile(draws, [0.025, 0.975])
    return Estimate(value, min(float(low), value), max(float(high), value))


def sample_expected_runtime(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return Bayesian bootstrap draws of the ERT of `units`: a row of optimistic and a row of pessimistic draws.

    A plain bootstrap draws only observed outcomes, so it fails with few successes or few failures. Each draw therefore
    gets one extra unit: a fast success in the first row, and in the second a failure with the highest observed cost.
    If all runs have the same cost, this gives the mid-p interval for the probability of success.
    """
    runs, successes, evaluations = units
    unit_count = len(runs)
    order = np.lexsort([successes, evaluations])  # makes the result independent of the order of the runs
    pool = rng.permutation(unit_count) % _MAX_UNITS
    pooled = np.array([np.bincount(pool, values[order]) for values in (evaluations, successes)])
    weights = rng.standard_exponential((pooled.shape[1] + 1, _DRAW_COUNT))
    (cost, hits), extra_weight = np.einsum("au,ud->ad", pooled, weights[1:]), weights[0]
    fastest = int(np.argmin(evaluations / runs))
    extra_cost = extra_weight * evaluations[fastest] * (1 - 1 / unit_count)
    optimistic = (cost + extra_cost) / (hits + extra_weight * runs[fastest])
    pessimistic = (cost + extra_weight * evaluations.max()) / hits if successes.any() else np.full(len(hits), np.inf)
    return np.array([optimistic, pessimistic])
