"""Confidence intervals for the metrics of a sampled LON.

A bootstrap repeats runs, which adds no node, so its counts are far below the observed ones. The jackknife omits runs
instead, and only its variance is used: each interval is centred on the observed value.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy

from lonlab._base.threads import raise_if_stopped
from lonlab.errors import LonlabError, require_type
from lonlab.lon.locations import Location, assign_locations
from lonlab.lon.mining import mine_trace
from lonlab.statistics import Estimate, compute_clopper_pearson_interval, share_interval
from lonlab.trace.trace import Trace

_COUNT_MINIMA = {"vertices": 1, "edges": 0, "sinks": 1, "funnels": 1, "global_funnels": 0}
_PROPORTIONS = ("neutrality", "sink_strength", "global_funnel_share", "optimum_pagerank")
_MIN_RUNS = 5
_MAX_JACKKNIFE_GROUPS = 20
_MAX_SAMPLE_SIZES = 8


def metric_intervals(trace: Trace, *, location: Location | None = None) -> pd.DataFrame:
    """Return the metrics of a trace's LON, with 95% intervals from resampling its runs.

    An interval is for the metric's mean over all samples of *this many runs*. Counts such as `vertices` grow with
    the runs, so it says nothing of a larger sample or of the complete LON; `plot_settling` shows that growth.

    Parameters
    ----------
    trace : Trace
        At least five independent runs.
    location : int or callable, optional
        As for `mine`.

    Returns
    -------
    DataFrame
        A row for each metric: `value`, `low` and `high`. `success_rate` is left out if the optimum is unknown.
        Until a run has found the optimum, `sink_strength` and `global_funnel_share` may be anything from 0 to 1.

    Examples
    --------
    >>> import lonlab
    >>> trace = lonlab.ILS(flips=2, patience=10).run(lonlab.generate("6_4_1"), runs=40)
    >>> value, low, high = lonlab.metric_intervals(trace).loc["vertices"]
    >>> low < len(lonlab.mine(trace)) == value < high
    True
    """
    run_count = _require_enough_runs(trace)
    group_count = min(run_count, _MAX_JACKKNIFE_GROUPS)
    group = np.random.default_rng(0).permutation(run_count) % group_count
    located = _merge_locations(trace, location)
    observed = _compute_metrics(located)
    replicates = pd.DataFrame([_compute_metrics(located.select_runs(group != index)) for index in range(group_count)])
    margin = scipy.special.stdtrit(group_count - 1, 0.975) * np.sqrt((group_count - 1) * replicates.var(ddof=0))
    rows = (
        {} if trace.optimum is None else {"success_rate": share_interval(int(trace.visited_optimum.sum()), run_count)}
    )
    rows |= {name: _estimate_count(observed[name], margin[name], minimum) for name, minimum in _COUNT_MINIMA.items()}
    rows |= {name: _estimate_proportion(observed[name], margin[name], run_count) for name in _PROPORTIONS}
    if not observed["global_funnels"]:  # a single run to the optimum could make the largest funnel a global one
        rows |= dict.fromkeys(("sink_strength", "global_funnel_share"), Estimate(0.0, 0.0, 1.0))
    return pd.DataFrame(rows.values(), pd.Index(rows, name="metric"))


def settling(trace: Trace, *, location: Location | None = None) -> pd.DataFrame:
    """Return the metrics of the LON of a trace's first runs, for increasing numbers of runs. See `plot_settling`.

    Parameters
    ----------
    trace, location
        As for `metric_intervals`.

    Returns
    -------
    DataFrame
        For up to eight numbers of `runs`, a row for each `metric`: `value`, `low` and `high`.

    Examples
    --------
    >>> import lonlab
    >>> trace = lonlab.ILS(flips=2, patience=10).run(lonlab.generate("6_4_1"), runs=7)
    >>> lonlab.settling(trace).runs.unique().tolist()
    [5, 6, 7]
    """
    sizes = np.unique(np.geomspace(_MIN_RUNS, _require_enough_runs(trace), _MAX_SAMPLE_SIZES).round().astype(int))
    tables = {size: metric_intervals(trace.head(size), location=location) for size in sizes.tolist()}
    return pd.concat(tables, names=["runs"]).reset_index()


def _require_enough_runs(trace: Trace) -> int:
    require_type("trace", trace, Trace, "the trace of one search, since a LON cannot be split into runs")
    if trace.n_runs < _MIN_RUNS:
        raise LonlabError(f"intervals need at least {_MIN_RUNS} runs, but trace has {trace.n_runs}")
    return trace.n_runs


def _merge_locations(trace: Trace, location: Location | None) -> Trace:
    """Return a trace whose nodes are locations, so that `location` is called only once per solution."""
    if location is not None:
        group, locations = assign_locations(trace.solutions, location)
        trace = replace(trace, locations=locations.values[group])
    return trace.merge_locations()


def _compute_metrics(trace: Trace) -> dict[str, float]:
    raise_if_stopped()
    metrics = mine_trace(trace).metrics()
    return {name: float(metrics[name]) for name in (*_COUNT_MINIMA, *_PROPORTIONS)}  # type: ignore[arg-type]


def _estimate_count(count: float, margin: float, minimum: int) -> Estimate:
    """Return the interval on a square-root scale. `margin` is raised to 2, since another run may change any count."""
    if not count:
        return Estimate(0.0, 0.0, -np.log(0.025))  # the Poisson bound
    root, root_margin = np.sqrt(count), max(margin, 2) / (2 * np.sqrt(count))
    return Estimate(count, max(minimum, max(root - root_margin, 0) ** 2), (root + root_margin) ** 2)


def _estimate_proportion(value: float, margin: float, run_count: int) -> Estimate:
    """Return the binomial interval for the number of trials that gives `margin`, or for `run_count` if that is 0."""
    value = 1.0 if value > 1 - 1e-9 else value
    trials = value * (1 - value) * (1.96 / margin) ** 2 if margin > 1e-9 and 0 < value < 1 else run_count
    return Estimate(value, *compute_clopper_pearson_interval(trials * value, trials * (1 - value), 0.95))
