from dataclasses import dataclass

import numpy as np
import pytest

import lonlab


@dataclass(frozen=True)
class Replay(lonlab.Search):
    """Visits a list of points for each run."""

    points_by_run: tuple = (([2.0], [0.0004], [0.0001]), ([2.001], [-0.0009]), ([2.002], [0.04]))

    def one_run(self, run):
        for point in self.points_by_run[run.number]:
            run.add(point, run.evaluate(point))


def run_replay(search=None, **options):
    options = {"tolerance": 1e-3, "location": 2} | options
    problem = lonlab.BlackBox(lambda point: abs(point[0]), minimize=True, optimum=0, **options)
    return (search or Replay()).run(problem, runs=3)


def test_tolerance_determines_successes_and_hitting_times_of_the_optimum_only():
    trace = run_replay()
    assert trace.runs.success.tolist() == [True, True, False]
    assert trace.remarks() == {}
    assert lonlab.hitting_times({"a": trace}).evaluations.tolist() == [2, 2, 2]
    assert lonlab.hitting_times({"a": trace}, 2e-4).success.tolist() == [True, False, False]
    assert lonlab.hitting_times({"a": trace}, 2e-4).evaluations.tolist() == [3, 2, 2]


def test_stop_at_optimum_uses_tolerance():
    assert run_replay(Replay(stop_at_optimum=True)).runs.evaluations.tolist() == [2, 2, 2]


def test_compiled_search_uses_tolerance_and_location():
    problem = lonlab.BlackBox(sum, 12, optimum=12.5, tolerance=0.6, location=lambda bits: bits[:6].sum())
    trace = lonlab.ILS(2, stop_at_optimum=True).run(problem, runs=3)
    assert trace.runs[["success", "stop_reason"]].values.tolist() == [[True, "optimum"]] * 3
    assert lonlab.mine(trace).nodes[["solution", "optimal"]].values.tolist() == [["6", True]]


def test_mine_uses_locations_unless_overridden():
    trace = run_replay()
    lon = lonlab.mine(trace)
    assert lon.nodes[["solution", "fitness", "strength"]].values.tolist() == [
        ["2.00", 2, 3],
        ["0.00", 0, 3],
        ["0.04", 0.04, 1],
    ]
    assert (lon.successes, lon.remarks(), len(trace.solutions)) == (2, {}, 7)
    assert lonlab.mine(trace, location=0).nodes.solution.tolist() == ["2", "0"]
    assert lonlab.mine(trace.select_runs(np.array([False, False, True]))).nodes.solution.tolist() == ["2.00", "0.04"]


def test_size_counts_the_solutions_of_a_location_however_it_is_given():
    trace, plain = run_replay(), run_replay(location=None)
    assert lonlab.mine(trace).size.tolist() == [3, 3, 1]
    assert lonlab.mine(trace).nodes.equals(lonlab.mine(plain, location=2).nodes)
    assert lonlab.mine({"a": trace, "b": trace.head(1)}).size.tolist() == [3, 3, 1]
    assert lonlab.mine(trace).traces[""].visits.solution.tolist()[:3] == ["2.00", "0.00", "0.00"]


def test_stored_trace_keeps_tolerance_and_results_of_location_function(tmp_path):
    trace = run_replay(location=lambda point: "far" if point[0] > 1 else "near")
    lonlab.save_trace(trace, tmp_path / "trace.parquet")
    assert lonlab.load_trace(tmp_path / "trace.parquet").runs.equals(trace.runs)
    assert lonlab.mine(tmp_path / "trace.parquet").nodes.solution.tolist() == ["far", "near"]


def test_merged_network_uses_locations_and_rejects_conflicts():
    trace = run_replay()
    lon = lonlab.mine({"a": trace.head(1), "b": trace.select_runs(np.array([False, True, True]))})
    assert (lon.nodes.visited_by.tolist(), lon.successes, lon.remarks()) == (["a, b", "a, b", "b"], 2, {})
    plain = run_replay(tolerance=None, location=None)
    assert lonlab.mine({"a": trace, "b": plain}, location=2).successes == 4
    with pytest.raises(lonlab.LonlabError, match="'b' has no locations"):
        lonlab.mine({"a": trace, "b": plain})
    with pytest.raises(lonlab.LonlabError, match="tolerances"):
        lonlab.mine({"a": trace, "b": run_replay(tolerance=0.1)})


def test_population_visits_have_locations():
    class Generation(lonlab.Search):
        def one_run(self, run):
            points = [[3.0], [1.001], [-1.001]]
            run.add_population(points, run.evaluate_all(points))

    assert lonlab.mine(run_replay(Generation())).nodes.solution.tolist() == ["1.00", "-1.00"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 0.1}, "requires optimum"),
        ({"tolerance": -1, "optimum": 0}, "tolerance must be"),
        ({"location": 0.01}, "location must be a number of decimal places"),
        ({"location": 2, "n_bits": 4}, "location must be a function"),
    ],
)
def test_invalid_argument_raises(options, message):
    with pytest.raises(lonlab.LonlabError, match=message):
        lonlab.BlackBox(sum, **options)
