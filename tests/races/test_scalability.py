from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest

import lonlab
from lonlab import LonlabError

LENGTHS = [40, 80, 160, 320]


def create_traps(size, instance):
    return lonlab.generate(f"{size}_3_0", "deceptive-trap", instance=instance)


def create_rows(ert_by_length, search="exact"):
    """Return rows with two instances per length, whose runs all take the given number of evaluations."""
    return pd.DataFrame(
        {"search": search, "n_bits": length, "problem_key": f"{length} {instance}", "runs": 4}
        | ({"hits": 4, "total_runtime": 4 * ert} if ert else {"hits": 0, "total_runtime": 4e6})
        for length, ert in ert_by_length.items()
        for instance in range(2)
    )


def sample_rows(rng, exponent, budget, spread, instances=10, runs=3):
    """Return exponential hitting times whose ERT over all instances is proportional to length**exponent.

    `budget` is relative to the mean time at each length, and `spread` is the deviation of the instances' log means.
    """
    rows = []
    for length in LENGTHS:
        for instance in range(instances):
            times = rng.exponential(rng.lognormal(0, spread), runs)
            rows.append(
                {"search": "synthetic", "n_bits": length, "problem_key": f"{length} {instance}", "runs": runs}
                | {"hits": (times <= budget(length)).sum()}
                | {"total_runtime": length**exponent * np.minimum(times, budget(length)).sum()}
            )
    return pd.DataFrame(rows)


@pytest.mark.parametrize(
    ("exponent", "budget", "spread"),
    [
        pytest.param(1.0, lambda length: np.inf, 0.0, id="no failures"),
        pytest.param(2.5, lambda length: 1.0, 0.7, id="unequal instances with failures"),
        pytest.param(1.5, lambda length: 0.2 * (320 / length) ** 1.5, 0.0, id="one budget, 82% failures at 320 bits"),
    ],
)
def test_interval_covers_known_exponent(exponent, budget, spread):
    rng = np.random.default_rng(0)
    fits = pd.concat(lonlab.fit_scaling(sample_rows(rng, exponent, budget, spread)) for _ in range(150))
    assert 0.9 <= ((fits.low <= exponent) & (exponent <= fits.high)).mean() < 1
    assert fits.exponent.median() == pytest.approx(exponent, abs=0.05)


def test_exact_power_law_is_recovered_without_unsolved_length():
    fit = lonlab.fit_scaling(create_rows({10: 300, 20: 1200, 40: 4800, 80: None})).loc["exact"]
    assert (fit.exponent, fit.coefficient) == pytest.approx((2, 3))
    assert (fit.lengths, fit.unsolved) == (3, [80])


def test_single_solved_length_gives_no_fit():
    rows = create_rows({10: 300, 20: None})
    assert lonlab.fit_scaling(rows)[["exponent", "low", "high", "coefficient"]].isna().all(axis=None)
    assert lonlab.plot_scalability(rows).data[0].name == "exact: no fit"


def test_codomains_get_separate_fits_and_panels():
    rows = pd.concat(
        [create_rows({10: 10, 20: 20}).assign(codomain="a"), create_rows({10: 10, 20: 80}).assign(codomain="b")]
    )
    assert lonlab.fit_scaling(rows).exponent.to_dict() == pytest.approx({("a", "exact"): 1, ("b", "exact"): 3})
    figure = lonlab.plot_scalability(rows)
    assert {trace.xaxis for trace in figure.data} == {"x", "x2"}
    assert figure.data[0].name == "exact: 1.00; 3.00"


def test_plot_shows_estimates_fit_and_lower_bound():
    rows = create_rows({10: 300, 20: 1200, 40: None})
    points, line, bounds = lonlab.plot_scalability(rows).data
    assert points.y.tolist() == pytest.approx(line.y.tolist()) == [300, 1200]
    assert bounds.x.tolist() == [40]
    assert bounds.y.tolist() == [lonlab.runtimes(rows, by="n_bits").low[40, "exact"]]


def test_equal_lower_bounds_get_nested_triangles():
    rows = pd.concat([create_rows({10: 300, 20: 1200, 40: None}, search) for search in "abc"])
    bounds = lonlab.plot_scalability(rows).data[2::3]
    assert len({(trace.x[0], trace.y[0]) for trace in bounds}) == 1
    assert len({trace.marker.size[0] for trace in bounds}) == 3


def test_process_executor_gives_equal_rows_with_population_sizing(tmp_path):
    def create_problem(size, instance):  # a local function, which the standard pickle rejects
        return create_traps(size, instance)

    arguments = lonlab.LTGOMEA(), create_problem, [2, 3], 2, 3
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        rows = lonlab.measure_scalability(*arguments, success=0.8, out=tmp_path, executor=executor)
    expected = lonlab.measure_scalability(*arguments, success=0.8)
    pd.testing.assert_frame_equal(rows[expected.columns], expected)
    assert len(lonlab.open_results(tmp_path / "sizing")) > len(rows) == 4


def test_rows_equal_those_of_sweep():
    rows = lonlab.measure_scalability(lonlab.P3(), create_traps, [2, 4], 2, 3, seed=5)
    problems = {f"{size}_{instance}": create_traps(size, instance) for size in (2, 4) for instance in range(2)}
    pd.testing.assert_frame_equal(rows, lonlab.sweep(lonlab.P3(), problems, runs=3, seed=5))
    assert rows.n_bits.tolist() == [6, 6, 12, 12]


def test_population_is_sized_on_other_seed_and_resumed(tmp_path):
    searches = {"fixed": lonlab.LTGOMEA(), "interleaved": lonlab.LTGOMEA(population=None, stop_at_optimum=True)}

    def measure():
        rows = lonlab.measure_scalability(searches, create_traps, [2, 8], 2, 5, success=0.9, out=tmp_path)
        return rows, {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.parquet")}

    rows, files = measure()
    assert rows.query("search == 'interleaved'").population.isna().all()
    trials = lonlab.open_results(tmp_path / "sizing")
    assert (set(trials.seed), set(rows.seed)) == ({1}, {0})
    populations = rows.query("search == 'fixed'").groupby("n_bits").population.first()
    assert populations[6] < populations[24]
    for n_bits, population in populations.items():
        hits = trials[trials.n_bits == n_bits].groupby("population").hits.sum()
        assert population == hits[hits >= 9].index.min()
    resumed_rows, resumed_files = measure()
    pd.testing.assert_frame_equal(resumed_rows, rows)
    assert resumed_files == files


def test_unreachable_success_rate_warns_and_keeps_rows(caplog):
    search = lonlab.LTGOMEA(population=2, max_evaluations=20)
    rows = lonlab.measure_scalability(search, create_traps, [12], 1, 2, success=0.9)
    assert rows.hits.tolist() == [0]
    assert "no population reached success=0.9" in caplog.text


def test_problem_without_bits_uses_size_as_length():
    class Counter(lonlab.Search):
        def one_run(self, run):
            for value in range(100):
                run.evaluate(value)

    def create_problem(size, instance):
        return lonlab.BlackBox(lambda value: -abs(value + 1 - size**2), optimum=0)

    rows = lonlab.measure_scalability(Counter(), create_problem, [2, 4, 8], instances=1, runs=2)
    assert lonlab.fit_scaling(rows).exponent.item() == pytest.approx(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, [4]), "make_problem"),
        ((create_traps, 4), "sizes"),
        ((create_traps, []), "sizes"),
        ((create_traps, [4], 0), "instances"),
        ((lambda size, instance: None, [4]), "4_0"),
    ],
)
def test_invalid_argument_raises_with_its_name(arguments, message):
    with pytest.raises(LonlabError, match=message):
        lonlab.measure_scalability(lonlab.P3(), *arguments)


def test_missing_length_raises():
    with pytest.raises(LonlabError, match="n_bits"):
        lonlab.fit_scaling(create_rows({10: 1, 20: 2}).assign(n_bits=[10, 10, None, None]))
