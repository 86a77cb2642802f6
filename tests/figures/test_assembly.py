import json

import numpy as np
import plotly.graph_objects as go
import pytest
from plotly.subplots import make_subplots

import lonlab
from lonlab.figures.assembly import assemble_figure, copy_figure

MARKER = {"size": np.float64(3), "color": np.array(["red", "blue"])}
TRACES = [{"type": "scatter", "x": np.arange(2.0), "y": [1, 2], "marker": MARKER, "xaxis": x} for x in ("x", "x2")]
LAYOUT = {
    "template": {"layout": {"font": {"size": 9}}},
    "grid": {"rows": 1, "columns": 2, "pattern": "independent"},
    "xaxis": {"anchor": "y"},
    "xaxis2": {"range": [0, 1]},
    "annotations": [{"text": "a"}, {"text": "b"}],
    "colorway": ["red"],
}


def test_assembled_figure_equals_constructed_figure():
    figure, expected = assemble_figure(TRACES, LAYOUT), go.Figure(TRACES, LAYOUT)
    assert json.loads(figure.to_json()) == json.loads(expected.to_json())
    assert [annotation.text for annotation in figure.layout.annotations] == ["a", "b"]
    assert figure.layout.xaxis2.range == (0, 1) and figure.layout.template.layout.font.size == 9


def test_edit_is_validated_and_affects_only_its_target():
    figure = assemble_figure(TRACES, LAYOUT)
    copy = copy_figure(figure)
    figure.data[0].marker.size = figure.layout.template.layout.font.size = 20
    figure.add_annotation(text="c", row=1, col=2)
    assert [annotation.text for annotation in figure.layout.annotations] == ["a", "b", "c"]
    assert figure.data[1].marker.size == MARKER["size"] == 3
    assert copy.to_json() == assemble_figure(TRACES, LAYOUT).to_json()
    with pytest.raises(ValueError):
        figure.data[0].marker.size = "large"


def test_copy_keeps_subplots_and_frames():
    for figure in (make_subplots(1, 2), assemble_figure(TRACES, LAYOUT)):
        assert copy_figure(figure).add_scatter(y=[1], row=1, col=2).data[-1].xaxis == "x2"
        assert len(copy_figure(figure.update(frames=[{"name": "first"}])).frames) == 1
    figure = lonlab.plot(lonlab.exact_lon(lonlab.generate("2_4_0")))
    assert json.loads(copy_figure(figure).to_json()) == json.loads(figure.to_json())


def test_figure_equals_its_copies():
    figure = lonlab.plot(lonlab.exact_lon(lonlab.generate("3_3_1")))
    assert figure == go.Figure(figure) == copy_figure(figure)
