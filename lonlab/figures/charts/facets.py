"""Split a chart into panels and series, and build its axes and legend."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from lonlab.figures import panels
from lonlab.figures.charts.data import Chart, get_distinct_values
from lonlab.figures.theme import FONT_SIZE, LIGHT_GREY, PALETTE, SLATE, Spec, assign_colours, create_figure, escape_text
from lonlab.figures.ticks import build_log_ticks
from lonlab.statistics import resolve_bounds

MAX_PANELS, MAX_SERIES = 48, 200
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon")
_DASHES = ("solid", "dot", "dash", "dashdot")


@dataclass(frozen=True, eq=False)
class Series:
    """The rows of one panel that have the same colour and line style."""

    rows: pd.DataFrame
    y: str
    y_range: list[float]  # of the panel's axis; in logarithms on a logarithmic axis
    style: Spec  # name, line and marker of a scatter trace
    index: int
    count: int  # of the series in the panel
    panel_row_count: int

    @property
    def offset(self) -> float:
        """The centre of the series' slot, when the range from -0.5 to 0.5 is divided among the panel's series."""
        return (self.index + 0.5) / self.count - 0.5

    def build_scatter(self, x: np.ndarray, y: np.ndarray, mode: str) -> Spec:
        """Return a scatter trace in the series' style."""
        return {"type": "scatter", "x": x, "y": y, "mode": mode, **self.style}


def draw_chart(
    chart: Chart, build_traces: Callable[[Series], list[Spec]], intervals: Mapping[str, list[str]] | None = None
) -> go.Figure:
    """Return the figure with the traces of every series. `intervals` has the low and high columns of each y column."""
    traces: list[Spec] = []
    layout: Spec = {"shapes": [], "meta": chart.provenance, "barmode": "overlay"}
    x_letter, y_letter = "yx" if chart.horizontal else "xy"
    facets = list(group_rows(chart, chart.table, chart.split, MAX_PANELS // len(chart.y_columns)))
    x_axis, share_y = _build_x_axis(chart), chart.options.get("share_y", True)
    for y_index, y in enumerate(chart.y_columns):
        for facet, (_, value, rows) in enumerate(facets):
            axis_rows = chart.table if share_y else rows
            y_axis = _build_y_axis(chart, y, axis_rows[[y, *(intervals or {}).get(y, [])]].to_numpy(float))
            y_range = y_axis["range"] if intervals or chart.get_bounds(y) else y_axis.pop("range")
            if share_y and facet:
                y_axis["matches"] = y_letter + panels.get_axis_suffix(y_index * len(facets))
            axes = {x_letter: x_axis | ({"matches": x_letter} if y_index or facet else {}), y_letter: y_axis}
            groups = list(_group_series(chart, rows.dropna(subset=[y])))
            panel_traces = [
                _transpose_trace(trace) if chart.horizontal else trace
                for index, (series_rows, style) in enumerate(groups)
                for trace in build_traces(Series(series_rows, y, y_range, style, index, len(groups), len(rows)))
            ]
            ids = panels.add_panel(layout, panel_traces, axes["x"], axes["y"], chart.format_value(chart.split, value))
            layout["shapes"] += _build_reference_lines(chart, *(ids[::-1] if chart.horizontal else ids))
            traces += panel_traces
    traces += _build_legend_entries(chart)
    panel_count = len(facets) * len(chart.y_columns)
    row_per_y = len(chart.y_columns) > 1 and 1 < len(facets) <= 4
    column_count = len(facets) if row_per_y else panels.choose_column_count(panel_count)
    height: float = 310 if panel_count == 1 else 250 if panel_count == column_count else 185
    if chart.horizontal:
        height = max(150, len(x_axis["tickvals"]) * FONT_SIZE * (1.3 + 0.6 * min(len(groups), 4)))
    panels.arrange_panels(layout, column_count, height)
    layout["height"] += panels.measure_legend_height(traces)
    note = " ".join(filter(None, [*dict.fromkeys(chart.notes), chart.options.get("note", "")]))
    return create_figure(traces, layout, chart.options.get("title", ""), note)


def group_rows(
    chart: Chart, rows: pd.DataFrame, column: str | None, limit: int
) -> Iterator[tuple[int, Any, pd.DataFrame]]:
    """Yield each value of `column` in `rows`: its index in the whole chart, the value, and its rows."""
    if column is None:
        yield 0, None, rows
        return
    values = get_distinct_values(chart.table, column, limit)
    for index, group in rows.groupby(values.get_indexer(rows[column])):
        yield index, values[index], group


def build_category_axis(categories: pd.Index) -> Spec:
    """Return a numeric axis with one labelled tick for each category, so that series can be offset."""
    ticks = {"tickvals": list(range(len(categories))), "ticktext": list(map(escape_text, categories))}
    return ticks | {"range": [-0.5, len(categories) - 0.5], "showgrid": False}


def _group_series(chart: Chart, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, Spec]]:
    """Yield the rows and the trace style of each series of one panel."""
    values = [None] if chart.by is None else get_distinct_values(chart.table, chart.by, MAX_SERIES)
    colours = assign_colours(values, chart.options.get("colours"))
    for colour_index, value, group in group_rows(chart, rows, chart.by, MAX_SERIES):
        for style_index, style_value, series_rows in group_rows(chart, group, chart.style, len(_DASHES)):
            style = _build_style(colours[value], _SYMBOLS[colour_index % len(_SYMBOLS)], style_index)
            if chart.by is None:
                style["name"] = chart.format_value(chart.style, style_value)
            else:
                style["name"] = chart.format_value(chart.by, value)
                style |= {"showlegend": False} if style_index or chart.by == chart.split else {}
            yield series_rows, style


def _build_style(colour: str, symbol: str, style_index: int) -> Spec:
    """Return a solid line and a filled marker for `style_index` 0, and otherwise dashed and open ones."""
    line = {"color": colour, "dash": _DASHES[style_index], "width": 1.4 if style_index else 1.8}
    marker = {"color": colour, "symbol": symbol + "-open" * bool(style_index), "size": 9 if "tri" in symbol else 7}
    return {"line": line, "marker": marker}


def _build_numeric_axis(chart: Chart, column: str, values: np.ndarray) -> Spec:
    """Return an axis whose range includes the on-scale `values`, with a margin."""
    is_log = column in chart.log_columns
    values = values[chart.is_on_scale(column, values)]
    positions = np.log10(values) if is_log else values
    low, high = (float(positions.min()), float(positions.max())) if len(values) else (0, 1)
    margin = 0.06 * ((high - low) or abs(high) or 1)
    axis: Spec = {"title": {"text": chart.get_label(column)}, "range": [low - margin, high + margin]}
    if is_log:
        return axis | {"type": "log", **build_log_ticks(*axis["range"])}
    return axis | ({"exponentformat": "SI"} if max(-low, high) >= 1e5 else {})


def _build_y_axis(chart: Chart, y: str, values: np.ndarray) -> Spec:
    bounds = [bound for bound in resolve_bounds(chart.table, *chart.get_bounds(y) or (None, None)) if bound is not None]
    return _build_numeric_axis(chart, y, np.append(values, [*chart.references.values(), *bounds]))


def _build_x_axis(chart: Chart) -> Spec:
    if chart.categories is not None:
        axis: Spec = build_category_axis(chart.categories) | {"title": {"text": chart.get_label(chart.x)}}
        if chart.horizontal:
            borders = [tick + 0.5 for tick in axis["tickvals"]]
            axis["minor"] = {"tickvals": borders, "showgrid": True, "gridcolor": LIGHT_GREY}
            axis["range"].reverse()
        return axis
    positions = chart.get_distinct_positions()
    axis = _build_numeric_axis(chart, chart.x, positions)
    del axis["range"]
    gaps = np.diff(np.log(positions) if chart.x in chart.log_columns else positions)
    # A few short, well separated values each get a tick.
    if 0 < len(gaps) < 10 and gaps.min() > 0.07 * gaps.sum() and (positions == positions.round(2)).all():
        axis |= {"tickvals": positions.tolist(), "ticktext": [f"{tick:,.10g}" for tick in positions]}
    return axis


def _build_reference_lines(chart: Chart, x_id: str, y_id: str) -> Iterator[Spec]:
    """Yield a shape for each reference value. In a horizontal chart, `x_id` is a y axis and `y_id` an x axis."""
    x, y = x_id[0], y_id[0]
    for index, value in enumerate(chart.references.values()):
        position = {f"{x}ref": f"{x_id} domain", f"{x}0": 0, f"{x}1": 1}
        position |= {f"{y}ref": y_id, f"{y}0": float(value), f"{y}1": float(value)}
        yield {"type": "line", "layer": "above", "line": _get_reference_style(index), **position}


def _build_legend_entries(chart: Chart) -> Iterator[Spec]:
    """Yield the entries for the line styles and for the named reference lines."""
    styles = get_distinct_values(chart.table, chart.style, len(_DASHES)) if chart.style and chart.by else []
    for index, value in enumerate(styles if len(styles) > 1 else []):
        name = chart.format_value(chart.style, value)
        yield panels.build_legend_entry(name, mode="lines+markers", **_build_style(SLATE, "circle", index))
    for index, name in enumerate(chart.references):
        if name:
            yield panels.build_legend_entry(escape_text(name), mode="lines", line=_get_reference_style(index))


def _get_reference_style(index: int) -> Spec:
    return {"color": (SLATE, *PALETTE[3:])[index % 5], "width": 1.3, "dash": "dash"}


def _transpose_trace(trace: Spec) -> Spec:
    swapped_keys = {"x": "y", "y": "x", "error_y": "error_x"}
    transposed = {swapped_keys.get(key, key): value for key, value in trace.items()}
    return transposed | ({"orientation": "h"} if trace["type"] == "bar" else {})
