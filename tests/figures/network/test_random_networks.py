"""For random traces, every view draws each node, inside the axes, in the order of fitness."""

import numpy as np
import pandas as pd
import pytest

import lonlab
from lonlab.figures.export.print_layout import build_print_figure
from lonlab.figures.network import VIEWS
from lonlab.figures.network.geometry import build_geometry

VALUES = [0, 0, 1, 1, -2.5, 1e-9, 3.25, 3.2500001, 7, -1e18, -np.inf]


def generate_trace(rng, fitness, minimize, optimum):
    recorder = lonlab.Recorder(minimize=minimize, optimum=optimum)
    for _ in range(rng.integers(1, 4)):
        recorder.new_run()
        for _ in range(rng.integers(1, 6)):
            layer = rng.integers(len(fitness), size=rng.integers(1, 3))
            recorder.add_population([f"s{each}" for each in layer], fitness[layer])
    return recorder.trace()


@pytest.mark.parametrize("seed", range(24))
def test_random_network_is_drawn_completely_in_fitness_order(seed):
    rng, sign = np.random.default_rng(seed), (-1) ** seed
    fitness = sign * rng.choice(VALUES, rng.integers(1, 12))
    optimum = [None, sign * 7, sign * 3.25][seed % 3]
    traces = {name: generate_trace(rng, fitness, sign < 0, optimum) for name in "abc"}
    lon = lonlab.mine(traces if rng.random() < 0.4 else traces["a"])
    lon = lon.prune(0) if rng.random() < 0.2 else lon
    options = {"stretch": rng.choice([None, True, False]), "max_edges": int(rng.choice([0, 900]))}
    others = [lonlab.mine(traces["b"])] * (rng.random() < 0.3)
    view = VIEWS[rng.integers(4)]
    figure = lonlab.plot(lon, view, layout_with=others, **options)
    node_traces, drawn_lon = [trace for trace in figure.data if trace.customdata is not None], figure._lons[""]
    node = np.concatenate([trace.customdata for trace in node_traces])[:, 1]
    height = sign * np.concatenate([trace.z if view == "3d" else trace.y for trace in node_traces])
    low, high = sorted(sign * np.array((figure.layout.scene.zaxis if view == "3d" else figure.layout.yaxis).range))
    search_counts = drawn_lon.visited_by.sum(axis=1)
    copy_counts = search_counts * (search_counts > 1) * (view != "3d" and not others)
    assert np.bincount(node).tolist() == (1 + copy_counts).tolist()
    assert (np.diff(height[np.argsort(drawn_lon.quality[node])]) >= 0).all()
    assert low < height.min() <= height.max() < high
    assert np.isfinite(np.concatenate([trace.x for trace in node_traces])).all()
    assert build_print_figure(figure, 3.3)["layout"]["width"] == 594


@pytest.mark.parametrize("seed", range(10))
def test_edge_searches_equal_visited_by_of_the_edge_table(seed):
    rng = np.random.default_rng(seed)
    lon = lonlab.mine({str(search): generate_trace(rng, np.arange(4.0), False, None) for search in range(5)})
    edges = pd.DataFrame(build_geometry(lon, 600, 900, None).edges).groupby(["source", "target"])
    actual = edges.agg(weight=("weight", "sum"), visited_by=("group", lambda groups: ", ".join(map(str, groups))))
    assert actual.reset_index().to_numpy().tolist() == lon.edges.query("source != target").to_numpy().tolist()
