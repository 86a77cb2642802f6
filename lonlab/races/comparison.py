"""Effect sizes, with confidence intervals, between searches on the same instances."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy

from lonlab.errors import LonlabError, require_choice
from lonlab.lon.merging import require_same_problem
from lonlab.races.entries import Entry, Grouping, Results, group_by_instance, parse_race
from lonlab.races.runtimes import collect_units, sample_expected_runtime
from lonlab.statistics import Estimate, mean_interval
from lonlab.trace.hitting_times import Target


def compare_runtimes(
    results: Results, baseline: str | None = None, target: Target = None, *, by: Grouping = None
) -> pd.DataFrame:
    """Compare each search with a baseline, instance by instance, with effect sizes and 95% intervals.

    Parameters
    ----------
    results, target, by
        As for `runtimes`. Lists of traces are paired by position, dicts by key, and the
        rows of a sweep by their problem.
    baseline : str, optional
        The search to compare with; by default the first.

    Returns
    -------
    DataFrame
        A row for each other search. Of the `instances` that both ran on, it has the lower expected running time (ERT)
        on `wins`, and the higher on `losses`. `speedup` is the median of the baseline's ERT over its own, leaving
        out instances that neither solved; the interval from `speedup_low` to `speedup_high` needs six instances to
        be bounded. `chance_faster`, from `chance_low` to `chance_high`, is Vargha and Delaney's A: how often one of
        its runs hits sooner than one of the baseline's on the same instance. Ties, and two failures, count half.
        The intervals are over instances. If there is only one instance, they are over its runs.

    Notes
    -----
    Over instances, the interval of `speedup` is that of the sign test, and that of `chance_faster` is a Student
    interval on a logit scale. Over the runs of one instance, they are the ratio of bootstrap draws of both ERTs, and a
    score interval with the variance for exponential times.

    Examples
    --------
    >>> import lonlab
    >>> searches = {"near": lonlab.ILS(flips=2), "far": lonlab.ILS(flips=5)}
    >>> results = lonlab.sweep(searches, "4_4_1", "deceptive-trap", instances=6, runs=10, progress=False)
    >>> lonlab.compare_runtimes(results, baseline="near").instances.to_dict()
    {'far': 6}
    """
    race, rows = parse_race(results, target, by), []
    if isinstance(results, Mapping):
        lengths = {len(value) for value in results.values() if isinstance(value, list | tuple)}
        if len(lengths) > 1:
            raise LonlabError(
                f"lists of traces are paired by position, so they must be equally long, not {sorted(lengths)}"
            )
    names = list(dict.fromkeys(search for searches in race.groups.values() for search in searches))
    baseline = names[0] if baseline is None else baseline
    require_choice("baseline", baseline, names)
    for group, searches in race.groups.items():
        baseline_entries = group_by_instance(searches.get(baseline, []))
        for search, entries in searches.items():
            instances = group_by_instance(entries).items()
            pairs = [(repeats, baseline_entries[key]) for key, repeats in instances if key in baseline_entries]
            if search != baseline and pairs:
                rows.append(race.get_labels(group, search) | _compare_pairs(pairs))
    if not rows:
        raise LonlabError(f"a comparison needs two searches, but no other search shares an instance with {baseline!r}")
    return race.build_table(rows)


def _compare_pairs(pairs: list[tuple[list[Entry], list[Entry]]]) -> dict[str, object]:
    """Return the result columns. Each pair has the entries of the search and of the baseline on one instance."""
    for pair in pairs:
        if traces := {entry.search: entry.trace for entries in pair for entry in entries if entry.trace}:
            require_same_problem(traces)
    search_ert, baseline_ert = np.array([[_compute_ert(entries) for entries in pair] for pair in pairs]).T
    is_solved = np.minimum(search_ert, baseline_ert) < np.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        speedup = _estimate_median_ratio(np.where(search_ert == baseline_ert, 1, baseline_ert / search_ert)[is_solved])
    times = [[_concatenate_hitting_times(entries) for entries in pair] for pair in pairs]
    if len(pairs) == 1:
        speedup = _estimate_ratio_over_runs(speedup.value, *pairs[0])
        chance = estimate_chance_over_runs(*times[0])
    else:
        chance = mean_interval([_compute_chance_faster(*pair) for pair in times], least=0, most=1)
    return {
        "instances": len(pairs),
        "wins": int((search_ert < baseline_ert).sum()),
        "losses": int((search_ert > baseline_ert).sum()),
        **dict(zip(("speedup", "speedup_low", "speedup_high"), speedup, strict=True)),
        **dict(zip(("chance_faster", "chance_low", "chance_high"), chance, strict=True)),
    }


def _compute_ert(entries: list[Entry]) -> float:
    _, successes, evaluations = np.sum([entry.totals for entry in entries], axis=0)
    return evaluations / successes if successes else np.inf


def _concatenate_hitting_times(entries: list[Entry]) -> np.ndarray:
    """Return the hitting time of every run, with infinity for a failure."""
    success, evaluations = np.concatenate([entry.hitting_times for entry in entries], axis=1)
    return np.where(success, evaluations, np.inf)


def _estimate_median_ratio(ratios: np.ndarray) -> Estimate:
    """Return the median of `ratios` with the sign test's interval, which uses only ranks and so allows infinity."""
    if not len(ratios):
        return Estimate(np.nan, 0.0, np.inf)
    ranked, count = np.concatenate([[0], np.sort(ratios), [np.inf]]), len(ratios)
    tail_count = int(scipy.stats.binom.ppf(0.025, count, 0.5))
    # With the geometric mean of the middle two, swapping the searches gives the reciprocal.
    median = np.sqrt(ranked[(count + 1) // 2] * ranked[count // 2 + 1])
    return Estimate(float(median), float(ranked[tail_count]), float(ranked[count + 1 - tail_count]))


def _estimate_ratio_over_runs(ratio: float, entries: list[Entry], baseline_entries: list[Entry]) -> Estimate:
    """Return the ERT `ratio` on one instance, with the interval of independent bootstrap draws of both ERTs."""
    if np.isnan(ratio):
        return Estimate(ratio, 0.0, np.inf)
    rng = np.random.default_rng(0)
    search_draws, baseline_draws = (
        sample_expected_runtime(collect_units(side), rng) for side in (entries, baseline_entries)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = baseline_draws[:, None] / search_draws  # all combinations of optimistic and pessimistic draws
    low, high = np.nanquantile(ratios, [0.025, 0.975], method="inverted_cdf")
    return Estimate(ratio, min(float(low), ratio), max(float(high), ratio))


def _compute_chance_faster(times: np.ndarray, baseline_times: np.ndarray) -> float:
    """Return Vargha and Delaney's A: the probability that one of `times` is below one of `baseline_times`."""
    baseline_ranks = scipy.stats.rankdata(np.concatenate([baseline_times, times]))[: len(baseline_times)]
    return float(baseline_ranks.mean() - (len(baseline_times) + 1) / 2) / len(times)


def estimate_chance_over_runs(times: np.ndarray, baseline_times: np.ndarray) -> Estimate:
    """Return A with a score interval, which has a positive width also if A is 0 or 1.

    The variance is that of A for exponentially distributed times, averaged over both orders of the samples.
    """
    value, candidates = _compute_chance_faster(times, baseline_times), np.linspace(0, 1, 10_001)
    mean_size = (len(times) + len(baseline_times)) / 2
    dependence = (mean_size - 1) * ((1 - candidates) / (2 - candidates) + candidates / (1 + candidates))
    variance = candidates * (1 - candidates) * (1 + dependence) / (len(times) * len(baseline_times))
    accepted = np.append(candidates[(candidates - value) ** 2 <= 1.96**2 * variance], value)
    return Estimate(value, float(accepted.min()), float(accepted.max()))
