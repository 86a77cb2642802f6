"""Test intervals against SciPy, against closed-form values, and by their coverage."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lonlab import LonlabError, statistics

FIRST, SECOND = np.random.default_rng(0).gamma(4, size=(2, 12))


def measure_coverage(true_value, estimate, trials=400):
    rng = np.random.default_rng(1)
    return np.mean([low <= true_value <= high for _, low, high in (estimate(rng) for _ in range(trials))])


def test_unbounded_intervals_equal_scipy():
    assert statistics.mean_interval(FIRST)[1:] == pytest.approx(stats.ttest_1samp(FIRST, 0).confidence_interval())
    welch = stats.ttest_ind(FIRST, SECOND[:7], equal_var=False).confidence_interval(0.99)
    assert statistics.difference_interval(FIRST, SECOND[:7], level=0.99)[1:] == pytest.approx(welch)
    paired = statistics.difference_interval(FIRST, SECOND, paired=True)
    assert paired == pytest.approx(statistics.mean_interval(FIRST - SECOND))


def test_intervals_equal_closed_form_values():
    factor = np.exp(4.302653 * 1 / 3**0.5 / 2)  # mean 2, deviation 1, and Student's t for 2 degrees of freedom
    assert statistics.mean_interval([1, 2, 3], least=0) == pytest.approx((2, 2 / factor, 2 * factor))
    assert statistics.mean_interval([-1, -2, -3], most=0) == pytest.approx((-2, -2 * factor, -2 / factor))
    assert statistics.ratio_interval([1, 2, 3], [4, 4]) == pytest.approx((0.5, 0.5 / factor, 0.5 * factor))
    assert statistics.share_interval(0, 20) == pytest.approx((0, 0, 1 - 0.025 ** (1 / 20)))
    assert statistics.mean_interval([5] * 20, least=1, most=5) == pytest.approx((5, 1 + 4 * 0.025 ** (1 / 20), 5))


@pytest.mark.parametrize("shape", [(0.3, 3), (2, 2), (3, 0.3)])
def test_bounded_mean_stays_in_range_and_has_nominal_coverage(shape):
    def estimate(rng):
        result = statistics.mean_interval(rng.binomial(20, rng.beta(*shape, 10)), least=0, most=20)
        assert 0 <= result.low <= result.value <= result.high <= 20
        return result

    assert 0.9 < measure_coverage(20 * shape[0] / sum(shape), estimate) < 0.99


def test_ratio_interval_has_nominal_coverage():
    assert (
        measure_coverage(1.5, lambda rng: statistics.ratio_interval(rng.gamma(3, size=40), rng.gamma(2, size=10)))
        > 0.92
    )


@pytest.mark.parametrize("steps", [1000, 0.5])
def test_rank_correlation_has_nominal_coverage_with_ties(steps):
    def sample_pairs(rng, size):
        x, noise = rng.normal(size=(2, size))
        return x, np.round(steps * (x + noise))

    true_value = stats.spearmanr(*sample_pairs(np.random.default_rng(0), 100_000)).statistic
    assert 0.92 < measure_coverage(true_value, lambda rng: statistics.rank_correlation(*sample_pairs(rng, 25))) < 0.995


def test_degenerate_samples_give_degenerate_intervals():
    assert np.isnan(statistics.mean_interval([3]).low)
    assert statistics.mean_interval([0.1] * 3, least=0) == pytest.approx((0.1, 0.1, 0.1))
    assert statistics.difference_interval([2, 2], [1, 1]) == (1, 1, 1)
    assert statistics.ratio_interval([0, 0], [1, 2]) == (0, 0, np.inf)
    assert statistics.ratio_interval([1, 2], [0, 0]) == (np.inf, 0, np.inf)
    assert np.isnan(statistics.rank_correlation([1, 1, 1], [1, 2, 3])).all()
    assert statistics.rank_correlation([1, 2, 3, np.inf], [1, 2, 3, 4]).low < 0


def test_table_keeps_order_of_appearance_and_leaves_missing_cells_empty():
    rows = pd.DataFrame({"kind": list("bbaabb"), "config": list("zzzzyy"), "x": [1, 1, 2, 2, 3, 3]})
    table = statistics.mean_table(rows, "x", "kind", digits=0)
    assert (list(table.index), list(table.columns)) == (["b", "a"], ["z", "y"])
    assert table.to_numpy().tolist() == [["1 [1, 1]", "3 [3, 3]"], ["2 [2, 2]", ""]]
    marked = statistics.estimate_table(
        rows, lambda group: statistics.mean_interval(group.x), ["kind", "config"], against=2
    )
    assert [cell[0] for cell in marked.estimate] == ["▼", "2", "▲"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: statistics.mean_interval([]), "at least one"),
        (lambda: statistics.mean_interval(["a"]), "numbers"),
        (lambda: statistics.mean_interval([1, np.nan]), "missing"),
        (lambda: statistics.mean_interval([1, 30], most=20), "outside"),
        (lambda: statistics.mean_interval([1, 2], level=95), "between 0 and 1"),
        (lambda: statistics.share_interval(5, 4), "at most 4"),
        (lambda: statistics.ratio_interval([-1, 2], [1, 2]), "negative"),
        (lambda: statistics.difference_interval([1, 2], [1], paired=True), "equally long"),
        (lambda: statistics.mean_table([1], "x", "y"), "DataFrame"),
        (lambda: statistics.mean_table(pd.DataFrame({"x": [1]}), "x", "y"), "no column 'y'"),
        (lambda: statistics.estimate_table(pd.DataFrame({"x": [1]}), len, "x"), "Estimate"),
    ],
)
def test_invalid_input_raises_with_cause(call, cause):
    with pytest.raises(LonlabError, match=cause):
        call()


@pytest.mark.parametrize("seed", range(10))
def test_shares_and_rank_correlations_equal_scipy(seed):
    rng = np.random.default_rng(seed)
    hits, (first, second) = int(rng.integers(13)), rng.integers(6, size=(2, 30))
    assert statistics.share_interval(hits, 12, level=0.9)[1:] == pytest.approx(
        stats.binomtest(hits, 12).proportion_ci(0.9)
    )
    assert statistics.rank_correlation(first, second).value == pytest.approx(stats.spearmanr(first, second).statistic)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [(".0%", "6% [0%, 12%]"), ("z.0%", "6% [0%, 12%]"), ("+.0%", "+6% [+0%, +12%]"), (">3.0%", " 6% [ 0%, 12%]")],
)
def test_estimate_prints_no_negative_zero(spec, expected):
    assert format(statistics.Estimate(0.06, -0.001, 0.12), spec) == expected
