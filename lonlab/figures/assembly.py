"""Turn plain dicts into a plotly figure.

The constructor of `go.Figure` validates every value and copies each dict once per level of nesting, which costs more
than the rest of a plot. `plotly_restyle` and `plotly_relayout` check only the keys, so the figure starts empty and is
filled through them. tests/conftest.py validates the values, and plotly validates later edits.
"""

from functools import cache
from typing import Any

import numpy as np
import plotly.graph_objects as go

from lonlab._base.frozen import make_read_only

Spec = dict[str, Any]  # part of a figure, in plotly's JSON schema

_EMPTY_LAYOUT = {"template": {"layout": {"hovermode": "closest"}}}  # any template prevents a copy of the default one
_ARRAY_KEYS = {"annotations", "images", "selections", "shapes", "sliders", "updatemenus"}


def assemble_figure(traces: list[Spec], layout: Spec) -> go.Figure:
    """Return a figure with copies of `traces` and `layout`. If it has a grid, its methods accept `row=` and `col=`."""
    layout = {key: value for key, value in layout.items() if key not in _ARRAY_KEYS or value}  # as the constructor does
    grid, panel_count = layout.get("grid", {}), sum(key.startswith("xaxis") for key in layout)
    figure = go.Figure(_create_grid(grid.get("rows", 1), grid.get("columns", 1), max(panel_count, 1)))
    # Plotly must know the numbered axes and the lengths of the arrays before `plotly_relayout` sets their content.
    axes: Spec = {key: {} for key in layout if key[-1].isdigit()}
    arrays: Spec = {key: [{}] * len(layout[key]) for key in _ARRAY_KEYS & layout.keys()}
    figure.layout = _EMPTY_LAYOUT | axes | arrays
    figure.add_traces([{"type": trace["type"]} for trace in traces])
    for index, trace in enumerate(traces):
        figure.plotly_restyle({key: [value] for key, value in _copy_spec(trace).items() if key != "type"}, index)
    figure.plotly_relayout(_copy_spec(layout))
    return figure


def copy_figure(figure: go.Figure) -> go.Figure:
    """Return a copy of `figure`. Only plotly's constructor can copy frames, or the subplots of `make_subplots`."""
    if figure.frames or figure.layout.grid.pattern != "independent":
        return go.Figure(figure)
    return assemble_figure([trace.to_plotly_json() for trace in figure.data], figure.layout.to_plotly_json())


@cache
def _create_grid(row_count: int, column_count: int, panel_count: int) -> go.Figure:
    """Return an empty figure that maps each row and column to its axes. `layout.grid` sets their positions."""
    specs: list[list[Spec | None]] = [
        [{} if row * column_count + column < panel_count else None for column in range(column_count)]
        for row in range(row_count)
    ]
    figure = go.Figure(layout=_EMPTY_LAYOUT).set_subplots(row_count, column_count, specs=specs)
    figure.layout = _EMPTY_LAYOUT
    return figure


def _copy_spec(spec: Spec) -> Spec:
    """Return a copy that shares no dict or array with `spec`, and has Python's numbers in place of NumPy's."""
    copy = {}
    for key, value in spec.items():
        match value:
            case dict():
                value = _copy_spec(value)
            case [dict(), *_]:
                value = list(map(_copy_spec, value))
            case np.ndarray():
                value = make_read_only(value.copy())
            case np.generic():
                value = value.item()
        copy[key] = value
    return copy
