import json
from collections import Counter

import numpy as np
import plotly.graph_objects as go
import pytest

import lonlab
from lonlab import LonlabError, explore
from lonlab.explorers import Control, cache


def run_search(overlap, search, runs=4):
    return search.run(lonlab.generate(f"4_4_{overlap}"), runs=runs, workers=1)


def test_figure_equals_that_of_plot(trace):
    lon = lonlab.mine(trace)
    for explorer, figure in [
        (explore(trace), lonlab.plot(lon)),
        (explore(lon), lonlab.plot(lon)),
        (explore({"a": trace, "b": lon}), lonlab.plot_side_by_side({"a": lon, "b": lon})),
        (explore(lon, view="cmlon", stretch=True, title="Mine"), lonlab.plot(lon, "cmlon", stretch=True, title="Mine")),
    ]:
        assert json.loads(explorer.figure.to_json()) == json.loads(go.Figure(figure).to_json())
    assert explore(lon).trace is trace
    assert explore(lon).landscape.digest == lonlab.generate("7_4_1").digest


@pytest.mark.parametrize("minimize", [False, True])
def test_pruning_drops_worst_percentage_with_infinite_fitness(minimize):
    sign = -1 if minimize else 1
    recorder = lonlab.Recorder(minimize=minimize)
    for step, fitness in enumerate([-float("inf"), *range(1, 11)]):
        recorder.add(f"s{step}", sign * fitness)
    explorer = explore(recorder.trace(), prune=50)
    assert sorted(sign * explorer.lon.fitness) == [5, 6, 7, 8, 9, 10]
    explorer.set(prune=5)
    assert len(explorer.lon) == 10


def test_each_control_type_is_passed_to_step(trace):
    received, sentinel = {}, object()

    def run_step(
        numbers, names, interval, named, flag, count, fraction, text, fixed, objects, selected, preset=4, other=9
    ):
        received.update(locals())
        return trace

    explorer = explore(
        run_step, numbers=[0, 2], names=("a", "b"), interval=range(0, 10, 5), named={"x": [1], "y": [2]},
        flag=False, count=3, fraction=0.5, text="t", fixed=sentinel, objects=[[1, 2], [3]],
        selected=Control([1, 2, 3], 2), preset=[2, 4],
    )  # fmt: skip
    explorer.set(numbers=2, names="b", interval=5, named="y", flag=True, count=7, fraction=1, text="u", objects=[3])
    explorer.wait()
    expected = {"numbers": 2, "names": "b", "interval": 5, "named": [2], "flag": True, "count": 7, "fraction": 1.0}
    expected |= {"text": "u", "fixed": sentinel, "objects": [3], "selected": 2, "preset": 4, "other": 9}
    assert {name: received[name] for name in expected} == expected
    assert type(received["fraction"]) is float


def test_user_search_settings_become_controls(swap_search, tour_problem):
    received = []
    explorer = explore(lambda search: received.append(search) or search.run(tour_problem, runs=3), search=swap_search)
    explorer.set(attempts=50, rate=0.25, greedy=False, max_evaluations=20)
    assert explorer.trace.runs.evaluations.tolist() == [20] * 3
    assert received == [type(swap_search)(50, 0.25, False, max_evaluations=20)]
    explorer.set(max_evaluations=None)
    assert explorer.trace.runs.evaluations.tolist() == [51] * 3
    assert explorer.landscape is None


def test_conflicting_setting_names_are_prefixed(trace):
    received = []
    explorer = explore(
        lambda a, b, patience: received.append((a, b, patience)) or trace, a=lonlab.ILS(), b=lonlab.ILS(), patience=1
    )
    explorer.set(a_patience=2, b_flips=3, patience=4)
    explorer.wait()
    assert received == [(lonlab.ILS(patience=2), lonlab.ILS(flips=3), 4)]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"overlap": 3}, "overlap must be one of 0, 2, not 3"),
        ({"overlap": [0]}, "overlap must be one of"),
        ({"runs": 2.5}, "runs must be an integer"),
        ({"runs": True}, "runs must be an integer"),
        ({"runs": None}, "runs must be an integer"),
        ({"prune": 101}, "from 0 to 100"),
        ({"view": "flat"}, "view must be one of 'lon'"),
        ({"flips": 0}, "flips must be at least 1"),
        ({"max_evaluations": 0}, "at least 1"),
        ({"max_evaluations": "many"}, "max_evaluations"),
        ({"flps": 2}, "Did you mean 'flips'"),
    ],
)
def test_invalid_value_raises_and_changes_no_control(choice, message):
    explorer = explore(run_search, overlap=[0, 2], search=lonlab.ILS(), runs=4)
    previous_choices = explorer.choices
    with pytest.raises(LonlabError, match=message):
        explorer.set(patience=7, **choice)
    assert explorer.choices == previous_choices


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda trace: explore([trace]), "not list"),
        (lambda trace: explore({}), "not dict"),
        (lambda trace: explore({"a": 3}), "not dict"),
        (lambda trace: explore("runs.csv"), "lonlab.mine reads files"),
        (lambda trace: explore(lonlab.generate("3_3_1")), "search.run"),
        (lambda trace: explore(trace, "cmlon"), "step must be a function"),
        (lambda trace: explore(trace, lambda: 1), "needs a first parameter"),
        (lambda trace: explore(trace, overlap=[1]), "no function has a parameter 'overlap'"),
        (lambda trace: explore(trace, view="flat"), "view must be one of"),
        (lambda trace: explore(trace, title=lambda size: ""), "'size' of <lambda> needs a control"),
        (lambda trace: explore(trace, title=["a", "b"]), "a string or a function"),
        (lambda trace: explore(lambda size: trace), "'size' of <lambda> needs a control"),
        (lambda trace: explore(lambda size: trace, size=[]), "no options"),
        (lambda trace: explore(lambda size: trace, size=list(range(20_000))), "use a range"),
        (lambda trace: explore(lambda size: trace, size=Control([1], 2)), "size must be one of 1, not 2"),
        (lambda trace: explore(lambda size: trace, size=lambda: 3).wait(), r"size=\[function\]"),
        (lambda trace: explore(lambda size: trace, size=Control(1, minimum=2)), "size must be at least 2, not 1"),
        (
            lambda trace: explore(lambda size: trace, size=Control([1], pass_all=True)),
            "each item of size must be a Search",
        ),
        (lambda trace: explore(lambda: None).wait(), "not NoneType"),
        (lambda trace: explore({"a": trace}, view="3d").wait(), "single network"),
        (lambda trace: explore(trace).click(10**6), "node must be at most"),
        (lambda trace: explore(trace).click(0, panel=1), "panel must be at most 0"),
        (lambda trace: explore(lambda: go.Figure()).click(0), "no nodes"),
    ],
)
def test_invalid_arguments_raise_with_cause(call, message, trace):
    with pytest.raises(LonlabError, match=message):
        call(trace)


def test_step_reruns_only_when_its_controls_change(trace, monkeypatch):
    calls = Counter()

    def run_step(seed):
        calls["run_step"] += 1
        return trace

    def truncate(trace, runs):
        calls["truncate"] += 1
        return trace.head(runs)

    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 1)  # the latest result of each step is retained regardless
    explorer = explore(run_step, truncate, seed=0, runs=range(1, 9))
    for choice in ({}, {"view": "cmlon"}, {"prune": 30}, {"stretch": True}, {"runs": 5}, {"view": "3d"}):
        explorer.set(**choice)
        explorer.wait()
    assert calls == {"run_step": 1, "truncate": 2}
    assert explorer.lon.runs == 5


def test_dependent_control_moves_to_nearest_option(trace):
    explorer = explore(
        lambda runs: trace.head(runs),
        lambda trace, run: go.Figure(layout_title_text=f"run {run}"),
        runs=8,
        run=lambda trace: range(len(trace.runs)),
    )
    explorer.set(run=7)
    assert explorer.figure.layout.title.text == "run 7"
    with pytest.raises(LonlabError, match="run must be an integer from 0 to 2, not 5"):
        explorer.set(runs=3, run=5)
    assert (explorer.choices["runs"], explorer.choices["run"]) == (8, 7)
    explorer.set(runs=3)
    assert explorer.figure.layout.title.text == "run 2"
    assert explorer.choices["run"] == 2


def test_user_steps_can_plot_an_ancestry(assert_code_reproduces_figure):
    def compute_ancestry(overlap):
        return lonlab.ancestry(lonlab.LTGOMEA(20), lonlab.generate(f"5_4_{overlap}"), runs=1)

    def plot_fitness(trace, step):
        return lonlab.figures.lines(trace.visits.head(step + 1), "layer", "fitness")

    explorer = explore(compute_ancestry, plot_fitness, overlap=[2], step=lambda trace: range(len(trace.visits)))
    explorer.set(step=len(explorer.trace.visits) - 1)
    assert list(explorer.figure.data[0].y) == explorer.trace.visits.fitness.tolist()
    assert_code_reproduces_figure(explorer)


def test_figure_from_plot_exposes_its_network(trace):
    explorer = explore(trace, lambda trace, runs: lonlab.plot(lonlab.mine(trace.head(runs)), "cmlon"), runs=2)
    assert explorer.lon.fitness.tolist() == lonlab.mine(trace.head(2)).cmlon().fitness.tolist()
    assert " of 2 visited it" in explorer.click(0)


def test_view_control_raises_when_step_returns_figure():
    explorer = explore(lambda: go.Figure())
    explorer.wait()
    with pytest.raises(LonlabError, match="prune has no effect"):
        explorer.set(prune=50)


def test_figure_property_returns_a_copy(trace):
    explorer = explore(trace)
    explorer.figure.update_layout(title_text="changed")
    assert explorer.figure.layout.title.text != "changed"


def test_text_mode_displays_hint_and_static_figure(trace, monkeypatch):
    from lonlab.figures.display import build_static_output

    outputs = []
    monkeypatch.setattr("IPython.display.display", lambda output, raw: outputs.append(output))
    explore(trace, prune=20)._ipython_display_()
    hint, static_output = outputs
    assert "view, prune, stretch" in hint["text/markdown"]
    assert (
        static_output
        == build_static_output(explore(trace, prune=20).figure)
        != build_static_output(explore(trace).figure)
    )


def test_cache_evicts_least_recently_used_results_beyond_byte_limit(monkeypatch):
    computed_seeds = []

    def allocate_array(seed):
        computed_seeds.append(seed)
        return np.zeros(1 << 20, np.uint8)[:1]  # the view references the whole array

    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 7 << 19)  # 3.5 arrays
    explorer = explore(allocate_array, lambda array: go.Figure(), seed=0)
    for seed in [0, 1, 2, 3, 2, 1, 0]:
        explorer.set(seed=seed)
        explorer.wait()
    assert computed_seeds == [0, 1, 2, 3, 0]


def test_steps_run_only_when_a_result_is_read(trace):
    sizes = []
    explorer = explore(lambda size: sizes.append(size) or trace, size=[1, 2, 3])
    explorer.set(size=2)
    explorer.set(size=3)
    explorer.wait()
    assert sizes == [3]
