import numpy as np
import pytest

import lonlab


def test_sink_distances_equal_brute_force_and_label_the_figure():
    landscape = lonlab.generate("5_4_2", "random", seed=3)
    lon = lonlab.mine(lonlab.ILS(1, 1).run(landscape, 20))
    solutions = (np.arange(4096)[:, None] >> np.arange(12)) & 1
    table, fitness = lonlab.find_sink_escapes(lon, landscape), landscape(solutions)
    assert len(table) == sum(not lon.optimal[sink[0]] for sink in lon.sinks) > 2
    for row in table.itertuples():
        bits = np.array(list(lon.nodes.solution[row.Index]), int)
        assert row.distance == (solutions[fitness > landscape(bits)] != bits).sum(axis=1).min()
    assert f"escape {table.distance.iloc[0]:.0f}" in lonlab.plot(lon, labels=table.label).to_json()


def test_escape_distance_is_a_metric_of_new_and_stored_sweeps(tmp_path):
    problems = {"traps": lonlab.generate("4_5_0", "deceptive-trap")}
    metrics = {"escape": lambda trace: lonlab.find_sink_escapes(trace).distance.max()}
    for _ in range(2):
        assert lonlab.sweep(lonlab.ILS(1, 2), problems, runs=5, metrics=metrics, out=tmp_path).escape.tolist() == [5]
    assert lonlab.open_results(tmp_path, metrics=metrics).escape.tolist() == [5]


def test_black_box_must_be_passed_and_optimal_sinks_have_no_row():
    problem = lonlab.BlackBox(sum, 6, optimum=6)
    trace = lonlab.ILS(2).run(problem, runs=2)
    with pytest.raises(lonlab.LonlabError, match="pass problem"):
        lonlab.find_sink_escapes(trace)
    assert np.isnan(lonlab.find_sink_escapes(trace, problem).distance.max())


def test_location_is_measured_at_its_best_solution():
    def evaluate_trap(bits):
        return 5 if bits.all() else 3 - bits.sum()

    # The name of each location is the complement of its solution, so the trap's name is the optimum.
    problem = lonlab.BlackBox(evaluate_trap, 4, optimum=5, location=lambda bits: 1 - bits)
    trace = lonlab.ILS(1, 1).run(problem, runs=10)
    for source in (trace, lonlab.mine(trace).cmlon(), lonlab.mine(trace, location=sum)):
        assert lonlab.find_sink_escapes(source, problem)[["fitness", "distance"]].values.tolist() == [[3, 4]]
