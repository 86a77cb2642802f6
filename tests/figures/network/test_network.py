import re

import numpy as np
import pytest
from cases import mine_paths

import lonlab
from lonlab.figures.export.print_layout import build_print_figure
from lonlab.figures.network import VIEWS
from lonlab.figures.theme import BLUE, GREEN, GREY, ORANGE, VERMILION

FITNESS = {"a": 0, "b": 0.5, "c": 0.2, "s": 1, "x": 2, "y": 3}
PATHS = ["asxx", "bsy", "cy", "cy"]


def get_markers(figure, panel=0):
    """Return the position, colour, size, symbol and hover text of each solution."""
    lon = list(figure._lons.values())[panel]
    keys = ("x", "y", "marker.color", "marker.size", "marker.symbol", "hovertext")
    return {
        lon.nodes.solution[node]: dict(zip(("x", "y", "colour", "size", "symbol", "hover"), values, strict=True))
        for trace in figure.data
        if trace.customdata is not None
        for (value, node), *values in zip(trace.customdata, *(trace[key] for key in keys), strict=True)
        if value == panel
    }


def test_figure_follows_thesis_section_7_2_1():
    lon = mine_paths(PATHS, FITNESS, optimum=3)
    figure = lonlab.plot(lon)
    nodes = get_markers(figure)
    assert {name: node["y"] for name, node in nodes.items()} == FITNESS
    assert [nodes[name]["colour"] for name in "abscy"] == [GREY] * 3 + [BLUE] * 2
    assert nodes["x"]["colour"] not in (GREY, BLUE)
    assert nodes["a"]["size"] < nodes["c"]["size"] < 2 * nodes["a"]["size"]
    assert sorted(label.text for label in figure.layout.annotations) == ["2", "3<br>3 runs"]
    assert {"self-loop", "global optimum", "edge weight 1", "edge weight 2"} <= {trace.name for trace in figure.data}
    bottom, top = figure.layout.yaxis.range
    assert bottom > 3 > 0 > top
    assert lonlab.plot(lon, best_at_bottom=False).layout.yaxis.range == (top, bottom)
    assert figure.to_json() == lonlab.plot(mine_paths(PATHS, FITNESS, optimum=3)).to_json()


def test_unreached_optimum_is_drawn_as_a_line():
    figure = lonlab.plot(mine_paths(PATHS, FITNESS, optimum=4))
    assert [list(trace.y) for trace in figure.data if "not found" in (trace.name or "")] == [[4, 4]]


def test_funnels_occupy_disjoint_bands():
    lon = lonlab.mine(lonlab.LTGOMEA().run(lonlab.generate("19_8_4")))
    nodes = get_markers(lonlab.plot(lon))
    bands = (
        lon.nodes.assign(x=[nodes[name]["x"] for name in lon.nodes.solution]).groupby("funnel").x.agg(["min", "max"])
    )
    assert len(bands) > 2
    assert (np.diff(bands.sort_values("min").to_numpy().ravel()) >= -0.03).all()  # tolerance for separated markers


@pytest.mark.parametrize("view", ["lon", "attractors", "cmlon", "3d"])
@pytest.mark.parametrize("stretch", [False, True])
def test_every_view_draws_degenerate_networks(view, stretch):
    degenerate_lons = [
        mine_paths(["a"], {"a": 0}),
        mine_paths(["aba"], {"a": 1, "b": 2}, minimize=True),
        mine_paths([["ab", "ab"]], {"a": 1, "b": 1}),
    ]
    for lon in [*degenerate_lons, lonlab.exact_lon(lonlab.generate("3_4_1", "nk-q 2"))]:
        node_traces = [trace for trace in lonlab.plot(lon, view, stretch=stretch).data if trace.customdata is not None]
        assert np.isfinite(np.concatenate([[*trace.x, *trace.y] for trace in node_traces])).all()


def test_large_lon_is_thinned_with_a_note_and_not_modified():
    lon = lonlab.mine(lonlab.BlockSearch(patience=30).run(lonlab.generate("19_8_4"), 2000))
    before, figure = lon.metrics(), lonlab.plot(lon)
    assert len(lon) > 20_000
    assert f"Not drawn: {len(lon) - 600:,} less fit nodes" in figure.layout.title.subtitle.text
    assert sum(len(trace.x) for trace in figure.data if trace.customdata is not None) == 600
    assert lon.metrics() == before


def test_failed_run_in_the_optimum_funnel_is_a_red_cross():
    figure = lonlab.plot(mine_paths(["as", "bs", "csy"], FITNESS, optimum=3))
    nodes = get_markers(figure)
    assert (nodes["s"]["symbol"], nodes["s"]["colour"]) == ("x", VERMILION)
    assert (nodes["c"]["symbol"], nodes["c"]["colour"]) == ("circle", BLUE)
    assert [label.text for label in figure.layout.annotations] == ["3<br>1 run", "1<br>2 runs"]


@pytest.mark.parametrize("view", ["lon", "attractors"])
def test_best_node_outside_any_sink_has_a_star_and_no_blue_funnel(view):
    figure = lonlab.plot(mine_paths(["abc"], {"a": 5, "b": 0, "c": 2}, minimize=True), view)
    symbols = {name: node["symbol"] for name, node in get_markers(figure).items()}
    assert symbols == ({"a": "circle", "b": "star", "c": "diamond"} if view == "lon" else {"c": "diamond"})
    assert "blue" not in figure.layout.title.subtitle.text
    assert "blue" in lonlab.plot(mine_paths(["ab"], {"a": 5, "b": 0}, minimize=True)).layout.title.subtitle.text


def test_worsening_edge_is_opaque_and_has_an_arrowhead():
    figure = lonlab.plot(mine_paths(["ayx"], FITNESS))
    line, arrow = (trace for trace in figure.data if trace.legendgroup == "worsening edge")
    assert list(line.y[:2]) == [3, 2]
    assert line.line.width > 1 and line.line.color.endswith("0.90)")
    assert list(arrow.y) == pytest.approx([3, 2.4])


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("minimize", [False, True])
def test_forbidden_solutions_are_drawn_beyond_the_worst_value(view, minimize):
    sign = -1 if minimize else 1
    fitness = {"f": -sign * np.inf, "g": -sign * np.inf, "a": sign, "b": 2 * sign}
    figure = lonlab.plot(mine_paths(["fab", "gf"], fitness, minimize=minimize), view)
    axis = figure.layout.scene.zaxis if view == "3d" else figure.layout.yaxis
    heights = np.concatenate([t.z if view == "3d" else t.y for t in figure.data if t.customdata is not None])
    assert min(axis.range) < heights.min() < heights.max() < max(axis.range)
    assert axis.ticktext[-1] == "forbidden"
    assert (sign * heights).min() == sign * axis.tickvals[-1]


def test_lon_figure_records_the_search_seed():
    lon = lonlab.mine(lonlab.ILS(2).run(lonlab.generate("3_4_1"), runs=3, seed=11))
    assert lonlab.plot(lon).layout.meta == {"seed": 11, "runs": 3}


def test_no_node_is_best_if_all_are_forbidden():
    assert get_markers(lonlab.plot(mine_paths(["f"], {"f": -np.inf})))["f"]["symbol"] == "diamond"


def test_shared_layout_gives_a_solution_one_position():
    problem = lonlab.generate("7_4_1")
    a, b = (lonlab.mine(lonlab.ILS(3, 20).run(problem, 30, seed)) for seed in (0, 1))
    figures = lonlab.plot(a, layout_with=b), lonlab.plot(b, layout_with=[a])
    side_by_side = lonlab.plot_side_by_side({"a": a, "b": b}, same_layout=True)
    assert figures[0].layout.yaxis == figures[1].layout.yaxis
    for first, second in (map(get_markers, figures), (get_markers(side_by_side, 0), get_markers(side_by_side, 1))):
        common = first.keys() & second.keys()
        assert 5 < len(common) < len(first)
        assert all((first[name]["x"], first[name]["y"]) == (second[name]["x"], second[name]["y"]) for name in common)


def test_markers_of_similar_fitness_do_not_overlap():
    fitness = {"a": 0, "z": 9} | {name: 8 + index / 1000 for index, name in enumerate("bcdef")}
    nodes = list(get_markers(lonlab.plot(mine_paths(["abcdefz"], fitness), stretch=False)).values())
    positions = np.sort([node["x"] for node in nodes if 7 < node["y"] < 9])
    assert np.diff(positions).min() * 470 > 7


def record_trace(paths, fitness):
    recorder = lonlab.Recorder(minimize=True)
    for path in paths:
        recorder.new_run()
        for solution in path:
            recorder.add(solution, fitness[solution])
    return recorder.trace()


@pytest.mark.parametrize("view", VIEWS)
def test_merged_network_shows_visits_and_ends_by_search(view):
    long_name = "<b>" + "tour " * 50
    fitness = {"p": 9, "q": 8, "r": 7, "meet": 5, "stuck": 4, long_name: 3, "best": 1}
    paths = {
        "one": [["p", "meet", "stuck"]],
        "two": [["q", "meet", "stuck"], ["q", "meet", "best"]],
        "<i>three": [["r", long_name]],
    }
    figure = lonlab.plot(lonlab.mine({name: record_trace(value, fitness) for name, value in paths.items()}), view)
    nodes = get_markers(figure)
    assert [nodes[name]["colour"] for name in ("best", long_name)] == [ORANGE, GREEN]
    assert nodes[long_name]["hover"].startswith("<b>&lt;b&gt;tour")
    assert "visited by &lt;i&gt;three" in nodes[long_name]["hover"]
    if view == "lon":
        assert [shape.label.text for shape in figure.layout.shapes] == ["one", "two", "shared", "&lt;i&gt;three"]


def test_each_lane_contains_the_whole_paths_of_its_search():
    fitness = {"p": 9, "q": 8, "meet": 5, "stuck": 4, "best": 1}
    paths = {"one": [["p", "meet", "stuck"]], "two": [["q", "meet", "stuck", "best"]]}
    figure = lonlab.plot(lonlab.mine({name: record_trace(value, fitness) for name, value in paths.items()}))

    def get_lane(x):
        return next(shape.label.text for shape in figure.layout.shapes if shape.x0 < x < shape.x1)

    markers = {
        (get_lane(x), y): (colour, symbol)
        for trace in figure.data
        if trace.customdata is not None
        for x, y, colour, symbol in zip(trace.x, trace.y, trace.marker.color, trace.marker.symbol, strict=True)
    }
    assert markers == {
        ("one", 9): (BLUE, "square"),
        ("one", 5): (BLUE, "circle"),
        ("one", 4): (BLUE, "triangle-down"),
        ("shared", 5): (GREY, "circle"),
        ("shared", 4): (GREY, "triangle-down"),
        ("two", 8): (ORANGE, "square"),
        ("two", 5): (ORANGE, "circle"),
        ("two", 4): (ORANGE, "circle"),
        ("two", 1): (ORANGE, "star"),
    }
    lines = {
        (*map(get_lane, trace.x[index : index + 2]), *trace.y[index : index + 2])
        for trace in figure.data
        if trace.mode == "lines"
        for index in range(0, len(trace.y), 3)
    }
    links = {("one", "two", 5, 5), ("one", "two", 4, 4)}
    first_path = {("one", "one", 9, 5), ("one", "one", 5, 4)}
    assert lines == links | first_path | {("two", "two", 8, 5), ("two", "two", 5, 4), ("two", "two", 4, 1)}


def test_thinning_a_merged_network_keeps_nodes_of_every_search():
    fitness = dict(zip(map(str, range(200)), range(200), strict=True))
    names = list(fitness)[::-1]
    lon = lonlab.mine({"poor": record_trace([names[:100]], fitness), "good": record_trace([names[100:]], fitness)})
    colours = [node["colour"] for node in get_markers(lonlab.plot(lon, max_nodes=40)).values()]
    assert (colours.count(BLUE), colours.count(ORANGE)) == (20, 20)


def test_plateau_label_counts_each_run_that_ended_on_it_once():
    plateau = "bcdefghijklmnopqrstuvwxyz"
    paths = [["a", plateau[index], plateau[index + 1]] for index in range(24)] + [["a", "bcd"]]
    lon = mine_paths(paths, {"a": 0} | dict.fromkeys(plateau, 1), optimum=1)
    for figure in (lonlab.plot(lon), lonlab.plot(lon, max_nodes=12)):
        assert "25 of 25 runs" in figure.layout.title.subtitle.text
        assert [label.text for label in figure.layout.annotations] == ["1<br>25 runs"]
    assert "17 nodes folded" in figure.layout.title.subtitle.text


def test_ends_after_restarts_are_labelled_as_paths():
    recorder = lonlab.Recorder(minimize=False)
    recorder.new_run()
    for start in "abc":
        recorder.add(start, 0)
        recorder.add("top", 1)
        recorder.restart()
    figure = lonlab.plot(lonlab.mine({"one": recorder.trace(), "two": recorder.trace()}))
    assert re.sub("</?(b|span)\\b[^>]*>", "", figure.layout.annotations[0].text) == "1<br>3 + 3 paths"
    assert "restarts split 2 runs into 6 paths" in figure.layout.title.subtitle.text
    assert "start of a path" in {trace.name for trace in figure.data}


def test_trace_count_and_marker_size_do_not_grow_with_the_number_of_searches():
    def plot_searches(count):
        fitness = dict.fromkeys(map(str, range(count)), 1) | {"best": 0}
        return lonlab.plot(lonlab.mine({name: record_trace([[name, "best"]], fitness) for name in list(fitness)[:-1]}))

    small, large = plot_searches(30), plot_searches(300)
    assert len(large.data) == len(small.data)
    assert max(np.max(trace.marker.size) for trace in large.data if trace.mode == "markers") < 100
    assert "0 and 42 more" in {trace.name for trace in large.data}


def test_printed_labels_of_adjacent_markers_keep_their_order():
    landscape = lonlab.generate("19_8_4", "deceptive-trap-non-neutral")
    searches = (lonlab.LTGOMEA(), lonlab.BlockSearch(), lonlab.ILS())
    figure = lonlab.plot_side_by_side({search.name: lonlab.mine(search.run(landscape, 20)) for search in searches})
    labels = [label for label in build_print_figure(figure, 3.3)["layout"]["annotations"] if label["xref"] == "x2"]
    optimum, rival = labels[:2]
    assert optimum["visible"] and rival["visible"]
    assert optimum["ay"] > rival["ay"]  # the optimum's marker is the lower one, and so is its label


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda lon: lonlab.plot_side_by_side([lon, lon]), "must be a dict"),
        (lambda lon: lonlab.plot_side_by_side({}), "at least 1"),
        (lambda lon: lonlab.plot_side_by_side({"a": lon, "b": "c"}), "expected a LON, not str"),
        (lambda lon: lonlab.plot(lon, layout_with=mine_paths(["a"], FITNESS, minimize=True)), "minimize=True"),
        (lambda lon: lonlab.plot(lon, "2d"), "unknown view"),
    ],
)
def test_invalid_input_raises_with_cause(call, cause):
    with pytest.raises(lonlab.LonlabError, match=cause):
        call(mine_paths(PATHS, FITNESS))


@pytest.mark.parametrize("view", ["lon", "attractors"])
def test_custom_label_is_escaped_and_shown_at_its_node(view):
    lon = lonlab.mine(record_trace([["a", "best"], ["a", "trap"]], {"a": 0, "trap": 1, "best": 2}))
    trap = lon.nodes.index[lon.nodes.solution == "trap"][0]
    figure = lonlab.plot(lon, view, labels={trap: "escape <b>8"})
    assert [label.text for label in figure.layout.annotations if "escape" in label.text] == ["1<br>escape &lt;b&gt;8"]
    (hover,) = (text for trace in figure.data for text in trace.hovertext or () if "escape" in text)
    assert hover.startswith("<b>trap</b>")
    assert lonlab.plot(lon, view, labels={}) == lonlab.plot(lon, view)
    with pytest.raises(lonlab.LonlabError, match="labels"):
        lonlab.plot(lon, view, labels={3: "unknown node"})


@pytest.mark.parametrize("panel_width", [400, 600, 800])
def test_custom_labels_do_not_overlap_in_a_narrow_window(panel_width):
    for seed in range(10):
        landscape = lonlab.generate("5_4_1", "random", seed=seed)
        lon = lonlab.mine({str(flips): lonlab.ILS(flips, patience=3).run(landscape, runs=4) for flips in (1, 2, 3)})
        layout = lonlab.plot(lon, labels=dict.fromkeys(lon.nodes.index, "a distance of 8 bits")).layout
        labels = [label for label in layout.annotations if label.visible]
        x = np.array([panel_width * label.x / 1.08 + label.ax for label in labels])
        y = np.array([-450 * label.y / np.diff(layout.yaxis.range)[0] + label.ay for label in labels])
        overlaps = (abs(x - x[:, None]) < 90) & (abs(y - y[:, None]) < 26)  # the size of two lines of this text
        assert overlaps.sum() == len(labels) > 1


def test_solutions_of_one_location_are_not_drawn_as_a_plateau():
    recorder = lonlab.Recorder(minimize=True)
    for start, end in [(2.001, 0.001), (2.002, 0.002), (2.003, 0.002)]:
        recorder.add([start], 4)
        recorder.add([end], 0)
        recorder.end_run()
    figure = lonlab.plot(lonlab.mine(recorder.trace(), location=1))
    assert [label.text for label in figure.layout.annotations if label.name == "node"] == ["0<br>3 runs"]
    assert "plateau" not in figure.to_json()
    assert any("<br>3 solutions" in text for trace in figure.data for text in trace.hovertext or ())
