"""Estimates with confidence intervals, and tables of them."""

import re
from collections.abc import Callable, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, expit, ndtri, stdtrit  # scipy.stats is slow to import

from lonlab.errors import LonlabError, require_columns, require_int

__all__ = [
    "Estimate",
    "difference_interval",
    "estimate_table",
    "mean_interval",
    "mean_table",
    "rank_correlation",
    "ratio_interval",
    "share_interval",
]

Bound = float | str | None  # a number, the name of a column that holds it, or no bound


class Estimate(NamedTuple):
    """A `value`, and its confidence interval from `low` to `high`.

    A format applies to all three numbers.

    >>> import lonlab
    >>> f"{lonlab.statistics.share_interval(3, 20):.0%}"
    '15% [3%, 38%]'
    """

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = re.sub(r"^((?:.?[<>=^])?[-+ ]?)z?", r"\1z", spec or ".3g")  # the option z prints -0 as 0
        value, low, high = (format(float(number), spec) for number in self)
        return f"{value} [{low}, {high}]"

    def __str__(self) -> str:
        return format(self)


def mean_interval(
    values: ArrayLike, *, least: float | None = None, most: float | None = None, level: float = 0.95
) -> Estimate:
    """Return a mean with Student's interval, which stays within the range of the quantity.

    With one limit the interval is made on a logarithmic scale, and with two on a logit scale.

    Parameters
    ----------
    values : array_like
        Independent measurements.
    least, most : float, optional
        The limits of the quantity, such as 0 and 20 for the successes of 20 runs.
    level : float
        The confidence level.

    Returns
    -------
    Estimate
        One value gives no interval (NaN). If all values lie at one of two limits, the interval allows for as
        many values at the other limit as the sample could have missed.

    Examples
    --------
    >>> import lonlab
    >>> print(lonlab.statistics.mean_interval([0, 0, 1, 0, 9], least=0, most=20))
    2 [0.146, 12.5]
    """
    sample, level = _parse_sample("values", values), _parse_level(level)
    low, high = _parse_bound("least", least, -np.inf), _parse_bound("most", most, np.inf)
    if sample.min() < low or sample.max() > high:
        raise LonlabError(
            f"values range from {sample.min():g} to {sample.max():g}, outside {low:g} to {high:g} (least, most)"
        )
    mean, size = float(sample.mean()), len(sample)
    if size == 1:
        return Estimate(mean, np.nan, np.nan)
    lower_gap, upper_gap = mean - low, high - mean
    if np.ptp(sample) == 0 or min(lower_gap, upper_gap) <= 0:
        if min(lower_gap, upper_gap) > 0 or np.isinf(high - low):
            return Estimate(mean, mean, mean)
        share = share_interval(size if upper_gap < lower_gap else 0, size, level=level)
        return Estimate(mean, low + (high - low) * share.low, low + (high - low) * share.high)
    margin = _get_t_quantile(level, size - 1) * sample.std(ddof=1) / size**0.5 * np.array([-1, 1])
    if np.isfinite(high - low):
        ends = low + (high - low) * expit(np.log(lower_gap / upper_gap) + margin * (1 / lower_gap + 1 / upper_gap))
    elif np.isfinite(low):
        ends = low + lower_gap * np.exp(margin / lower_gap)
    elif np.isfinite(high):
        ends = high - upper_gap * np.exp(-margin / upper_gap)
    else:
        ends = mean + margin
    return Estimate(mean, *ends.tolist())


def share_interval(hits: int, trials: int, *, level: float = 0.95) -> Estimate:
    """Return a probability with the exact (Clopper-Pearson) interval.

    Parameters
    ----------
    hits, trials : int
        How many of how many independent trials succeeded.
    level : float
        The confidence level.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> import lonlab
    >>> print(lonlab.statistics.share_interval(0, 20))
    0 [0, 0.168]
    """
    trials = require_int("trials", trials, 1)
    hits = require_int("hits", hits, 0, trials)
    return Estimate(hits / trials, *compute_clopper_pearson_interval(hits, trials - hits, _parse_level(level)))


def compute_clopper_pearson_interval(hits: float, misses: float, level: float) -> tuple[float, float]:
    """Return the exact interval of a probability, from the numbers of successes and failures."""
    low = betaincinv(hits, misses + 1, (1 - level) / 2) if hits else 0.0
    high = betaincinv(hits + 1, misses, (1 + level) / 2) if misses else 1.0
    return float(low), float(high)


def difference_interval(first: ArrayLike, second: ArrayLike, *, paired: bool = False, level: float = 0.95) -> Estimate:
    """Return the first mean minus the second, with Welch's interval, or Student's for pairs.

    Parameters
    ----------
    first, second : array_like
        Two samples.
    paired : bool
        Whether the samples come in pairs, by position, such as two searches on the same instances.
    level : float
        The confidence level.

    Returns
    -------
    Estimate
        A sample of one value gives no interval (NaN).

    Examples
    --------
    >>> import lonlab
    >>> print(lonlab.statistics.difference_interval([12, 7, 19, 4], [10, 6, 16, 2], paired=True))
    2 [0.701, 3.3]
    """
    first_sample, second_sample = _parse_samples(first, second, paired)
    difference = float(first_sample.mean() - second_sample.mean())
    margin = _compute_margin(first_sample, second_sample, paired, _parse_level(level))
    return Estimate(difference, difference - margin, difference + margin)


def ratio_interval(first: ArrayLike, second: ArrayLike, *, paired: bool = False, level: float = 0.95) -> Estimate:
    """Return the first mean divided by the second, with an interval made on a logarithmic scale.

    Parameters
    ----------
    first, second : array_like
        Two samples of a quantity that is never negative.
    paired : bool
        Whether the samples come in pairs, by position.
    level : float
        The confidence level.

    Returns
    -------
    Estimate
        If either sample is all zeros, the interval runs from 0 to infinity.

    Examples
    --------
    >>> import lonlab
    >>> print(lonlab.statistics.ratio_interval([12, 7, 19, 4], [10, 6, 16, 2], paired=True))
    1.24 [1.06, 1.45]
    """
    (first_sample, second_sample), level = _parse_samples(first, second, paired), _parse_level(level)
    if min(first_sample.min(), second_sample.min()) < 0:
        raise LonlabError("first and second must not be negative for a ratio of means; use difference_interval")
    numerator, denominator = float(first_sample.mean()), float(second_sample.mean())
    if not denominator:
        return Estimate(np.inf if numerator else np.nan, 0.0, np.inf)
    if not numerator:
        return Estimate(0.0, 0.0, np.inf)
    # The error of a mean's logarithm is the relative error of that mean.
    margin = _compute_margin(first_sample / numerator, second_sample / denominator, paired, level)
    ratio, factor = numerator / denominator, float(np.exp(margin))
    return Estimate(ratio, ratio / factor, ratio * factor)


def rank_correlation(first: ArrayLike, second: ArrayLike, *, level: float = 0.95) -> Estimate:
    """Return Spearman's correlation r, with an interval on Fisher's scale, with variance (1 + r²/2) / (n − 3).

    Parameters
    ----------
    first, second : array_like
        Paired by position. Infinite values are ranked like any others.
    level : float
        The confidence level.

    Returns
    -------
    Estimate
        NaN if either sample is constant.

    Examples
    --------
    >>> import lonlab
    >>> print(lonlab.statistics.rank_correlation([1, 2, 3, 4, 5, 6, 7, 8], [2, 1, 4, 3, 6, 5, 8, 7]))
    0.905 [0.428, 0.988]
    """
    (first_sample, second_sample), level = _parse_samples(first, second, paired=True, finite=False), _parse_level(level)
    if (first_sample == first_sample[0]).all() or (second_sample == second_sample[0]).all():
        return Estimate(np.nan, np.nan, np.nan)
    rho = float(np.corrcoef(pd.Series(first_sample).rank(), pd.Series(second_sample).rank())[0, 1])
    size = len(first_sample)
    if size <= 3:
        return Estimate(rho, -1.0, 1.0)
    margin = ndtri((1 + level) / 2) * np.sqrt((1 + rho**2 / 2) / (size - 3))
    max_correlation = 1 - 6 / (size**3 - size)  # half a swap of neighbours, since Fisher's scale is infinite at 1
    low, high = np.tanh(np.arctanh(np.clip(rho, -max_correlation, max_correlation)) + np.array([-margin, margin]))
    return Estimate(rho, min(float(low), rho), max(float(high), rho))


def estimate_table(
    table: pd.DataFrame,
    estimate: Callable[[pd.DataFrame], Estimate],
    rows: str | Sequence[str],
    columns: str | None = None,
    digits: int = 1,
    *,
    against: float | None = None,
) -> pd.DataFrame:
    """Return an estimate for each group of a table's rows, formatted as text.

    Parameters
    ----------
    table : DataFrame
        Such as the results of a sweep.
    estimate : callable
        From the rows of one group to an `Estimate`.
    rows : str or list of str
        The columns whose values label the rows of the result, in order of appearance.
    columns : str, optional
        The column whose values label its columns.
    digits : int
        Decimal places.
    against : float, optional
        Mark with ▲ or ▼ the intervals that lie wholly above or below this value.

    Returns
    -------
    DataFrame
        Cells such as "2.0 [0.7, 3.3]".

    Examples
    --------
    >>> import lonlab, pandas as pd
    >>> results = pd.DataFrame({"o": 2, "new": [12, 7, 19, 4], "old": [10, 6, 16, 2]})
    >>> def gain(group):
    ...     return lonlab.statistics.difference_interval(group.new, group.old, paired=True)
    >>> lonlab.statistics.estimate_table(results, gain, "o", against=0).loc[2, "estimate"]
    '▲ 2.0 [0.7, 3.3]'
    """
    labels = list(rows) if isinstance(rows, list | tuple) else [rows]
    keys, digits = labels + ([] if columns is None else [columns]), require_int("digits", digits, 0, 17)
    require_columns("table", table, keys)
    if not callable(estimate) or not labels or table.empty:
        raise LonlabError("table must have rows, estimate must be a function, and rows must name at least one column")
    if len(set(keys)) < len(keys):
        raise LonlabError(f"rows and columns must name different columns, not {keys}")
    threshold = _parse_bound("against", against, np.nan)

    def format_estimate(result: Estimate) -> str:
        if not isinstance(result, Estimate):
            raise LonlabError(f"estimate must return an Estimate, not {type(result).__name__}")
        mark = "▲ " if result.low > threshold else "▼ " if result.high < threshold else ""
        return f"{mark}{result:.{digits}f}"

    groups = table.groupby(keys, sort=False, dropna=False)
    records = [(*key, format_estimate(estimate(group))) for key, group in groups]
    cells = pd.DataFrame(records, columns=[*keys, "estimate"])
    if columns is None:
        return cells.set_index(labels)
    order = cells.set_index(labels).index.unique()
    wide = cells.pivot(index=labels, columns=columns, values="estimate")
    return wide.reindex(index=order, columns=pd.Index(cells[columns].unique(), name=columns)).fillna("")


def mean_table(
    table: pd.DataFrame,
    value: str,
    rows: str | Sequence[str],
    columns: str | None = "config",
    digits: int = 1,
    *,
    least: Bound = None,
    most: Bound = None,
) -> pd.DataFrame:
    """Return the mean of one column for each group of a table's rows, with 95% intervals, formatted as text.

    Parameters
    ----------
    table : DataFrame
        Such as the results of a sweep.
    value : str
        The column to average. Missing values are left out.
    rows, columns, digits
        As for `estimate_table`.
    least, most : float or str, optional
        As for `mean_interval`, or the name of a column that holds the bound, such as ``most="runs"``. If no value
        is negative, `least` is 0 by default; pass ``least=-math.inf`` for a difference that could be negative.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import lonlab, pandas as pd
    >>> results = pd.DataFrame({"codomain": "random", "config": "5_6_0", "runs": 20, "successes": [20, 20, 19, 11]})
    >>> lonlab.statistics.mean_table(results, "successes", "codomain", most="runs").loc["random", "5_6_0"]
    '17.5 [4.5, 19.9]'
    """
    require_columns("table", table, [value])
    valid_rows = table.dropna(subset=value)
    least = get_default_lower_bound(valid_rows[value]) if least is None else least

    def estimate_mean(group: pd.DataFrame) -> Estimate:
        lower_bound, upper_bound = resolve_bounds(group, least, most)
        return mean_interval(group[value], least=lower_bound, most=upper_bound)

    return estimate_table(valid_rows, estimate_mean, rows, columns, digits)


def get_default_lower_bound(values: pd.Series) -> float | None:
    """Return 0 if `values` are numbers and none is negative, and otherwise None."""
    return None if (pd.to_numeric(values, errors="coerce") < 0).any() else 0


def resolve_bounds(table: pd.DataFrame, least: Bound, most: Bound) -> tuple[float | None, float | None]:
    """Replace a bound that names a column by that column's minimum or maximum, or by None if it has missing values."""

    def resolve_bound(bound: Bound, reduce: Callable[[np.ndarray], float]) -> float | None:
        if not isinstance(bound, str):
            return bound
        require_columns("table", table, [bound])
        return None if table[bound].isna().any() else float(reduce(_parse_sample(f"column {bound!r}", table[bound])))

    return resolve_bound(least, np.min), resolve_bound(most, np.max)


def _get_t_quantile(level: float, degrees_of_freedom: float) -> float:
    return float(stdtrit(degrees_of_freedom, (1 + level) / 2))


def _compute_margin(first_sample: np.ndarray, second_sample: np.ndarray, paired: bool, level: float) -> float:
    """Return half the width of the interval for a difference of means."""
    if min(len(first_sample), len(second_sample)) == 1:
        return np.nan
    samples = [first_sample - second_sample] if paired else [first_sample, second_sample]
    if not any(map(np.ptp, samples)):
        return 0.0
    sizes = np.array([len(sample) for sample in samples])
    return compute_welch_margin(np.array([sample.var(ddof=1) for sample in samples]) / sizes, sizes, level)


def compute_welch_margin(errors: np.ndarray, sizes: np.ndarray, level: float) -> float:
    """Return half the width of the interval for a sum of means, from their squared standard errors and sizes."""
    weights = errors / errors.sum()
    return _get_t_quantile(level, 1 / (weights**2 / (sizes - 1)).sum()) * float(np.sqrt(errors.sum()))


def _parse_sample(name: str, values: ArrayLike, finite: bool = True) -> np.ndarray:
    try:
        sample = np.asarray(values, float)
    except (TypeError, ValueError, OverflowError):
        raise LonlabError(f"{name} must be numbers, with none missing") from None
    if sample.ndim != 1 or not len(sample):
        raise LonlabError(f"{name} must be a flat list of at least one number")
    if np.isnan(sample).any() or (finite and np.isinf(sample).any()):
        raise LonlabError(f"{name} must hold no missing {'or infinite ' * finite}value")
    return sample


def _parse_samples(
    first: ArrayLike, second: ArrayLike, paired: bool, finite: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    first_sample, second_sample = _parse_sample("first", first, finite), _parse_sample("second", second, finite)
    if paired and len(first_sample) != len(second_sample):
        raise LonlabError(f"paired samples must be equally long, not {len(first_sample)} and {len(second_sample)}")
    return first_sample, second_sample


def _parse_bound(name: str, bound: object, default: float) -> float:
    if bound is None:
        return default
    if not isinstance(bound, Real) or np.isnan(float(bound)):
        raise LonlabError(f"{name} must be a number, not {bound!r}")
    return float(bound)


def _parse_level(level: object) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise LonlabError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    return float(level)
