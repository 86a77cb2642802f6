"""Networks small enough to calculate manually, and random ones against networkx."""

import copy
import pickle
from itertools import pairwise
from string import ascii_lowercase
from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
from cases import get_named_edges, mine_paths
from hypothesis import given, settings
from hypothesis import strategies as st

import lonlab


def join_solutions(lon, nodes):
    return "".join(sorted(lon.nodes.solution[nodes]))


def get_basins_by_sink(lon):
    return {join_solutions(lon, sink): join_solutions(lon, lon.basin(number)) for number, sink in enumerate(lon.sinks)}


def test_plateau_is_one_sink():
    lon = mine_paths(["apq", "bqp", "c"], {"a": 1, "b": 2, "c": 5, "p": 5, "q": 5}, optimum=5)
    assert get_basins_by_sink(lon) == {"pq": "abpq", "c": "c"}
    metrics = lon.metrics()
    assert (metrics["funnels"], metrics["global_funnels"], metrics["edges"]) == (2, 2, 4)
    assert metrics["neutrality"] == pytest.approx(1 / 5)
    assert sorted(lon.attractor_network().size) == [1, 2]


def test_overlap_is_intersection_of_basins():
    lon = mine_paths(["asx", "bsy", "cy"], {"a": 0, "b": 0, "c": 0, "s": 1, "x": 2, "y": 3}, optimum=3)
    assert get_basins_by_sink(lon) == {"y": "abcsy", "x": "absx"}
    assert join_solutions(lon, lon.overlap) == "abs"
    assert lon.nodes.set_index("solution").funnel.dropna().to_dict() == {"x": 1, "y": 0, "c": 0}
    assert (lon.metrics()["sink_strength"], lon.metrics()["global_funnel_share"]) == pytest.approx((2 / 3, 5 / 6))


def test_lon_without_edges_has_one_sink_per_node():
    lon = mine_paths(["a", "b", "a"], {"a": 1, "b": 2}, optimum=3)
    assert get_basins_by_sink(lon) == {"b": "b", "a": "a"}
    assert lon.edges.empty
    assert list(lon.strength) == [2, 1]
    assert {"edges": 0, "funnels": 2, "successes": 0, "global_funnels": 0}.items() <= lon.metrics().items()


def test_sink_may_have_edge_to_non_attractor():
    lon = mine_paths(["as", "smg"], {"a": 0, "s": 1, "m": 2, "g": 3})
    assert get_basins_by_sink(lon) == {"g": "gm", "s": "as"}
    assert lon.metrics()["funnels"] == 1


def test_attractor_with_edge_to_better_attractor_is_no_sink():
    assert get_basins_by_sink(mine_paths(["as", "sg"], {"a": 0, "s": -1, "g": -3}, minimize=True)) == {"g": "ags"}


def test_consecutive_generations_are_fully_connected():
    lon = mine_paths([["ab", "cd", "cd"]], {"a": 1, "b": 1, "c": 2, "d": 2})
    assert get_named_edges(lon) == {(source, target): 1 for source in "abcd" for target in "cd"}
    assert (lon.metrics()["edges"], list(lon.strength)) == (6, [1, 1, 2, 2])


@pytest.mark.parametrize("width", [2, 10, 20])
def test_edges_between_large_generations_are_counted_once(width):
    letters, rng = list(ascii_lowercase), np.random.default_rng(width)
    run = ["".join(rng.choice(letters, width, replace=False)) for _ in range(5)]
    edges = {(a, b) for before, after in pairwise(run) for a in before for b in after if a != b}
    assert mine_paths([run], dict.fromkeys(letters, 1)).metrics()["edges"] == len(edges)


def test_pruning_keeps_every_sink():
    pruned = mine_paths(["ab", "cde"], {"a": 0, "b": 1, "c": 2, "d": 5, "e": 6}).prune(4)
    assert get_basins_by_sink(pruned) == {"e": "de", "b": "b"}


def test_best_observed_value_does_not_replace_optimum():
    assert mine_paths(["ab"], {"a": 0, "b": 1}, optimum=2).metrics()["successes"] == 0
    unknown = mine_paths(["ab"], {"a": 0, "b": 1}).metrics()
    assert (unknown["successes"], unknown["optimum"], unknown["relative_to"]) == (None, None, "best seen")


def test_optimal_plateau_cycle_is_one_funnel():
    metrics = mine_paths(["apqrp"], {"a": 0, "p": 0.3, "q": 0.1 + 0.2, "r": 0.3}, optimum=0.3).metrics()
    assert (metrics["funnels"], metrics["global_funnels"], metrics["successes"]) == (1, 1, 1)


@pytest.mark.parametrize(("end", "successes"), [(0.1 + 0.2 - 0.3, 1), (0.3 - 0.1 - 0.2, 1), (1e-10, 0)])
def test_zero_optimum_allows_rounding_error(end, successes):
    assert mine_paths(["az"], {"a": 2, "z": end}, optimum=0, minimize=True).successes == successes


def test_plot_does_not_remove_low_weight_edges_from_lon():
    lon = mine_paths(["sg"] + ["as"] * 5000, {"a": 0, "s": 1, "g": 2})
    lonlab.plot(lon, max_edges=1)
    assert (len(lon.sinks), get_named_edges(lon)) == (1, {("s", "g"): 1, ("a", "s"): 5000})


FITNESS = dict(zip("abcdefghij", [0, 0, 1, 1, 1, 2, 2, 3, 3, 3], strict=True))
LAYERS = st.sampled_from(["a", "b", "ab", "c", "d", "e", "cd", "de", "f", "g", "fg", "h", "i", "j", "hi"])


@given(st.lists(st.lists(LAYERS, min_size=1, max_size=4), min_size=1, max_size=6))
def test_mining_equals_networkx(runs):
    lon, graph = mine_paths(runs, FITNESS), nx.DiGraph()
    for run in runs:
        graph.add_nodes_from("".join(run))
        for source, target in [(a, b) for step in range(len(run) - 1) for a in run[step] for b in run[step + 1]]:
            graph.add_edge(source, target, weight=graph.get_edge_data(source, target, {"weight": 0})["weight"] + 1)

    def find_sink_plateaus(subgraph):
        neutral_graph = nx.subgraph_view(subgraph, filter_edge=lambda a, b: FITNESS[a] == FITNESS[b])
        plateaus = nx.weakly_connected_components(neutral_graph)
        return [nodes for nodes in plateaus if all(FITNESS[b] <= FITNESS[a] for a, b in subgraph.out_edges(nodes))]

    sinks = find_sink_plateaus(graph.subgraph("".join(run[-1] for run in runs)))
    graph_without_sink_edges = nx.subgraph_view(graph, filter_edge=lambda a, b: a not in set().union(*sinks))
    basins = [sink.union(*(nx.ancestors(graph_without_sink_edges, node) for node in sink)) for sink in sinks]
    assert get_basins_by_sink(lon) == {
        "".join(sorted(a)): "".join(sorted(b)) for a, b in zip(sinks, basins, strict=True)
    }
    assert set(join_solutions(lon, lon.overlap)) == {
        node for node in graph if sum(node in basin for basin in basins) > 1
    }
    assert get_named_edges(lon) == nx.get_edge_attributes(graph, "weight")
    metrics, ranks = lon.metrics(), nx.pagerank(graph, tol=1e-12, max_iter=999)
    assert metrics["edges"] == graph.number_of_edges() - nx.number_of_selfloops(graph)
    assert metrics["funnels"] == len(find_sink_plateaus(graph)) == len(lon.cmlon().sinks)
    best = max(FITNESS[node] for node in graph)
    assert metrics["optimum_pagerank"] == pytest.approx(sum(ranks[node] for node in graph if FITNESS[node] == best))
    with patch("lonlab.lon.metrics._MAX_SOLVED_NODES", 0):  # the power method of large networks
        assert lon.metrics() == pytest.approx(metrics)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("codomain", ["random", "nk-q 3", "deceptive-trap"])
@pytest.mark.parametrize("search", [lonlab.ILS(2, 8), lonlab.BlockSearch(50, 3), lonlab.LTGOMEA(12)], ids=repr)
def test_metrics_equal_lonkit(codomain, search):
    lonkit = pytest.importorskip("lonkit")
    trace = search.run(lonlab.generate("7_4_1", codomain), 40)
    lonkit_lon = lonkit.LON.from_trace_data(lonlab.to_lonkit(trace), lonkit.LONConfig(minimize=False))
    expected, actual = lonkit_lon.to_cmlon().compute_network_metrics(trace.optimum), lonlab.mine(trace).metrics()
    assert (actual["vertices"], actual["edges"]) == (lonkit_lon.n_vertices, lonkit_lon.n_edges)
    assert actual["successes"] / 40 == lonkit_lon.compute_performance_metrics(trace.optimum)["success"]
    pairs = {
        "funnels": "n_funnels",
        "global_funnels": "n_global_funnels",
        "neutrality": "neutral",
        "sink_strength": "sink_strength",
        "global_funnel_share": "global_funnel_proportion",
    }
    assert [actual[name] for name in pairs] == pytest.approx([expected[name] for name in pairs.values()], abs=1e-4)


def test_head_equals_search_with_fewer_runs():
    landscape, search = lonlab.generate("6_4_1"), lonlab.ILS(2, 5)
    head, short = lonlab.mine(search.run(landscape, 30).head(4)), lonlab.mine(search.run(landscape, 4))
    assert head.nodes.equals(short.nodes)
    assert np.array_equal(head.edges, short.edges)


def test_pruning_keeps_improving_path_from_sink():
    lon = mine_paths(["as", "smg"], {"a": 0, "s": 1, "m": 2, "g": 3})
    assert (join_solutions(pruned := lon.prune(3), range(len(pruned))), len(pruned.cmlon().sinks)) == ("gms", 1)


@given(st.lists(st.lists(LAYERS, min_size=1, max_size=4), min_size=1, max_size=6), st.integers(0, 4), st.booleans())
def test_pruning_creates_no_sink(runs, threshold, minimize):
    def get_sink_names(lon):
        return {join_solutions(lon, sink) for sink in lon.sinks}

    lon = mine_paths(runs, FITNESS, minimize=minimize)
    assert get_sink_names(lon.prune(threshold)) == get_sink_names(lon)
    assert get_sink_names(lon.prune(threshold).cmlon()) <= get_sink_names(lon.cmlon())


@pytest.mark.parametrize("threshold", ["3", None, np.nan, 10**400, [1]], ids=lambda value: str(value)[:9])
def test_invalid_threshold_raises_with_parameter_name(threshold):
    with pytest.raises(lonlab.LonlabError, match="threshold"):
        mine_paths(["ab"], FITNESS).prune(threshold)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sign", [1, -1])
@settings(max_examples=15)
@given(st.lists(st.lists(LAYERS, min_size=1, max_size=4), min_size=1, max_size=4))
def test_forbidden_value_behaves_as_worst_finite_value(sign, runs):
    finite, forbidden = (
        mine_paths(runs, {name: sign * (value or worst) for name, value in FITNESS.items()}, 3 * sign, sign < 0)
        for worst in (-9, -np.inf)
    )
    for view in (lambda lon: lon, lonlab.LON.cmlon, lonlab.LON.attractor_network, lambda lon: lon.prune(sign)):
        assert view(forbidden).metrics() | {"best_fitness": 0} == view(finite).metrics() | {"best_fitness": 0}
        assert view(forbidden).nodes.drop(columns="fitness").equals(view(finite).nodes.drop(columns="fitness"))


def test_nodes_better_than_stated_optimum_are_optimal():
    assert mine_paths(["acf"], FITNESS, optimum=1).optimal.tolist() == [False, True, True]


def test_restart_ends_one_path_and_starts_another():
    recorder = lonlab.Recorder(minimize=False)
    for path in ("ac", "bfh"):
        for name in path:
            recorder.add(name, FITNESS[name])
        recorder.restart()
    lon = lonlab.mine(recorder.trace())
    assert (lon.runs, lon.starts.tolist(), lon.ends.tolist()) == (1, [1, 0, 1, 0, 0], [0, 1, 0, 0, 1])
    assert get_basins_by_sink(lon) == {"h": "bfh", "c": "ac"}


def test_generation_with_unequal_noisy_nodes_is_split():
    recorder = lonlab.Recorder(minimize=False)
    recorder.add_population(["a", "b"], [1, 1])
    recorder.add("c", 2)
    recorder.new_run()
    recorder.add("a", 3)
    assert get_named_edges(lonlab.mine(recorder.trace()).cmlon()) == {("b", "c"): 1}


@pytest.mark.parametrize(
    "clone", [lambda lon: lon, copy.copy, copy.deepcopy, lambda lon: pickle.loads(pickle.dumps(lon))]
)
@pytest.mark.parametrize("is_cached", [False, True])
def test_lon_and_its_copies_are_immutable(clone, is_cached):
    def list_arrays(lon):
        attribute_names = "fitness strength attractor size quality optimal plateau in_sink starts ends visited_by"
        return [*(getattr(lon, name) for name in attribute_names.split()), *lon.sinks, *lon.basins, lon.moves.weight]

    landscape = lonlab.generate("4_3_1")
    sampled = lonlab.mine(lonlab.ILS(2, 3).run(landscape, 9))
    for original in (sampled, sampled.cmlon(), sampled.prune(0), lonlab.exact_lon(landscape)):
        if is_cached:
            list_arrays(original)
        lon = clone(original)
        assert not any(array.flags.writeable for array in list_arrays(lon))
        with pytest.raises(AttributeError):
            lon.fitness = lon.strength
        nodes, edges = lon.nodes, lon.edges
        nodes.loc[0, ["fitness", "funnel"]] = edges.loc[0, "weight"] = 99
        assert (lon.metrics(), lon.nodes.funnel.tolist()) == (original.metrics(), original.nodes.funnel.tolist())
        assert lon.fitness.max() < 99


def test_cmlon_of_ils_keeps_sink_count_under_pruning():
    lon = lonlab.mine(lonlab.ILS(flips=2, patience=5).run(lonlab.generate("7_4_1"), runs=60))
    thresholds = lon.nodes.fitness.quantile([0, 0.5, 0.65, 0.8])
    assert [len(lon.prune(threshold).cmlon().sinks) for threshold in thresholds] == [13] * 4


def test_edge_table_columns_are_int64():
    edges = lonlab.mine(lonlab.ILS(2).run(lonlab.generate("5_4_1"), 9)).edges
    assert edges.dtypes.tolist() == [np.int64] * 3
