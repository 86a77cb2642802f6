"""Lay a figure out again for the width at which it will be printed.

The browser renders it at 180 pixels per inch, where plotly's fixed paddings are small, and the result is scaled down.
"""

import base64
from collections.abc import Iterator
from numbers import Real

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale, unlabel_rgb

from lonlab.errors import LonlabError, require_choice
from lonlab.figures import panels
from lonlab.figures.network.labels import position_labels
from lonlab.figures.text import measure_height, measure_width, wrap_text
from lonlab.figures.theme import FONT_SIZE, INK, Spec
from lonlab.figures.ticks import build_log_ticks

PIXELS_PER_INCH = 180
_PRINT_FONT_SIZE = 18.5  # 7.4 points
_WIDTHS_IN_INCHES = {"column": 3.3, "page": 6.5}
_SCALED_PROPERTIES = ("marker.size", "marker.standoff", "line.width", "error_x.thickness", "error_y.thickness")


def parse_size(size: object) -> float:
    """Return the width in inches for the `size` argument of `save_figure`."""
    if isinstance(size, Real) and not isinstance(size, bool):
        if not 2 <= float(size) <= 30:
            raise LonlabError(f"size must be between 2 and 30 inches, not {size}")
        return float(size)
    require_choice("size", size, _WIDTHS_IN_INCHES)
    return _WIDTHS_IN_INCHES[str(size)]


def build_print_figure(figure: go.Figure, inches: float) -> Spec:
    """Return `figure` without its heading and controls, with larger text, and in as many columns as fit."""
    traces = [_copy_with_print_fonts(trace.to_plotly_json()) for trace in figure.data if trace.visible is not False]
    layout, width = _copy_with_print_fonts(figure.layout.to_plotly_json()), round(inches * PIXELS_PER_INCH)
    for control in ("sliders", "updatemenus"):
        layout.pop(control, None)
    margin = layout.get("margin", {})
    plot_height = layout.get("height", 450) - margin.get("t", 100) - margin.get("b", 55)
    plot_height = max(plot_height - panels.measure_legend_height(traces), 150)
    for key in {"xaxis", "yaxis", *(key for key in layout if key.startswith(("xaxis", "yaxis")))}:
        axis = layout.setdefault(key, {})
        axis["automargin"] = True
        if axis.get("type") == "log" and axis.get("ticktext") is None:
            axis |= build_log_ticks(*_get_log_range(key, layout, traces))
    layout |= {"title": {"text": ""}, "width": width, "font": layout.get("font", {}) | {"size": _PRINT_FONT_SIZE}}
    if layout.get("grid", {}).get("pattern") == "independent":
        _rearrange_grid(traces, layout, plot_height, width)
    else:
        _resize_layout(layout, plot_height, width)
        _scale_markers(traces, 1.15)
    if eye := layout.get("scene", {}).get("camera", {}).get("eye"):  # a 3D axis has no automatic margin
        eye |= {letter: distance * 1.3 for letter, distance in eye.items()}
        font = {"size": 0.65 * _PRINT_FONT_SIZE}  # 3D text is rendered larger than its nominal size
        z_axis = layout["scene"].setdefault("zaxis", {})
        z_axis |= {"tickfont": font, "title": z_axis.get("title", {}) | {"font": font}}
    layout["margin"] = {"l": 8, "r": 16} | layout["margin"]
    for trace in traces:
        if trace.get("name"):
            trace["name"] = wrap_text(trace["name"], width - 70, _PRINT_FONT_SIZE)
    if layout.get("showlegend", True):
        layout["height"] += panels.measure_legend_height(traces, width, _PRINT_FONT_SIZE)
    layout["height"] = round(layout["height"])
    return {"data": [part for trace in traces for part in _vectorize_heatmap(trace, layout)], "layout": layout}


def _rearrange_grid(traces: list[Spec], layout: Spec, plot_height: float, width: int) -> None:
    """Choose the number of columns and the panel height for `width`, and arrange the panels again."""

    def get_panel_width(column_count: int) -> float:
        return panels.compute_panel_width(layout, column_count, width, _PRINT_FONT_SIZE)[0]

    grid, x_axes, y_axes = layout["grid"], panels.get_axes(layout, "x"), panels.get_axes(layout, "y")
    screen_width = panels.compute_panel_width(layout, grid["columns"])[0]
    screen_height = plot_height * (1 - grid.get("ygap", 0)) / (grid["rows"] - grid.get("ygap", 0))
    for axis in (*x_axes, *y_axes):
        axis.pop("domain", None)  # it would override the new grid
    has_y_categories = y_axes[0].get("showgrid") is False and "ticktext" in y_axes[0]
    for axis in y_axes if has_y_categories else []:
        axis["ticktext"] = [wrap_text(text, 0.25 * width, _PRINT_FONT_SIZE) for text in axis["ticktext"]]
    is_network = x_axes[0].get("visible") is False
    min_width = 300 if is_network else 120 if layout.get("yaxis2", {}).get("matches") else 190
    max_columns = next((count for count in range(grid["columns"], 1, -1) if get_panel_width(count) >= min_width), 1)
    row_count = -(-len(x_axes) // max_columns)
    column_count = -(-len(x_axes) // row_count)  # the fewest that need no more rows
    panel_width = get_panel_width(column_count)
    if is_network:
        panel_height: float = {1: 440 if width < 800 else 520, 2: 400}.get(row_count, 330)
        _scale_markers(traces, float(np.clip(panel_width / min(screen_width, 470), 1, 1.25)))
    else:
        panel_height = float(np.clip(0.68 * panel_width, 190, 420 if row_count == 1 else 230))
        _scale_markers(traces, 1.3 if panel_width > 240 else 1.1)
    if has_y_categories:
        heights = [measure_height(text, _PRINT_FONT_SIZE) for text in y_axes[0]["ticktext"]]
        panel_height = max(1.25 * screen_height, len(heights) * (max(heights) + 4))
    for heatmap in (trace for trace in traces if trace.get("type") == "heatmap"):
        panel_height = panel_height if has_y_categories else panel_width
        cell_width = panel_width / np.shape(heatmap["z"])[1]
        if any(measure_width(text, _PRINT_FONT_SIZE) > cell_width for text in np.ravel(heatmap.get("text", []))):
            del heatmap["text"]
    panels.arrange_panels(layout, column_count, panel_height, width, _PRINT_FONT_SIZE)
    position_labels(traces, layout, complex(panel_width, panel_height))


def _resize_layout(layout: Spec, plot_height: float, width: int) -> None:
    """Set the height and the margins of a figure that is not a grid of equal panels."""
    plot_height *= 1 if width < 800 else 1.25
    for key, axis in layout.items():
        if key.startswith("xaxis") and axis.get("ticktext") is not None:
            panels.fit_tick_labels(axis, width - 5 * _PRINT_FONT_SIZE, _PRINT_FONT_SIZE)
    if boxes := [annotation for annotation in layout.get("annotations", []) if annotation.get("name") == "clique"]:
        box_width = (width - 4 * _PRINT_FONT_SIZE) / layout["xaxis"]["range"][1]
        for box in boxes:
            box |= {"text": wrap_text(box["text"], box_width - 6, _PRINT_FONT_SIZE), "borderpad": 2}
        box_height = max(measure_height(box["text"], _PRINT_FONT_SIZE) for box in boxes)
        plot_height = (box_height + 38) * abs(np.subtract(*layout["yaxis"]["range"]))
    top_margin = 32 if layout.get("annotations") and not boxes else 12
    layout |= {"margin": {"t": top_margin, "b": 8}, "height": plot_height + top_margin + (0 if boxes else 60)}


def _copy_with_print_fonts(spec: Spec) -> Spec:
    """Return a copy of `spec` in which no font is smaller than the print font, and arrays are decoded."""
    copy = {}
    for key, value in spec.items():
        if key in ("annotations", "shapes"):
            value = [_copy_with_print_fonts(item) for item in value]
        elif isinstance(value, dict) and "bdata" in value:  # a figure that was pickled or read from JSON
            shape = [int(length) for length in value.get("shape", "-1").split(",")]
            value = np.frombuffer(base64.b64decode(value["bdata"]), value["dtype"]).reshape(shape)
        elif isinstance(value, dict):
            value = _copy_with_print_fonts(value)
            if key.endswith("font") and isinstance(value.get("size"), int | float):
                value["size"] = _PRINT_FONT_SIZE * max(1, min(value["size"] / FONT_SIZE, 1.15))
        copy[key] = value
    return copy


def _scale_markers(traces: list[Spec], factor: float) -> None:
    for trace in traces:
        for parent, key in (path.split(".") for path in _SCALED_PROPERTIES):
            if isinstance(value := trace.get(parent, {}).get(key), int | float | list | tuple | np.ndarray):
                trace[parent][key] = np.multiply(value, factor).tolist()


def _get_log_range(key: str, layout: Spec, traces: list[Spec]) -> list[float]:
    """Return the range of the logarithmic axis `layout[key]`: its own, or that of the data on all matching axes."""

    def get_matched_id(axis_id: str) -> str:
        return layout.get(f"{letter}axis{axis_id[1:]}", {}).get("matches") or axis_id

    letter, limits = key[0], layout[key].get("range")
    if limits is not None and None not in limits:
        return sorted(limits)
    matched_id = get_matched_id(key.replace("axis", ""))
    traces = [trace for trace in traces if get_matched_id(trace.get(f"{letter}axis", letter)) == matched_id]
    values = pd.to_numeric(np.concatenate([[], *(np.ravel(trace.get(letter, [])) for trace in traces)]), "coerce")
    exponents = np.log10(values[np.isfinite(values) & (values > 0)])
    return [exponents.min() - 0.03, exponents.max() + 0.03] if len(exponents) else [0, 1]


def _vectorize_heatmap(trace: Spec, layout: Spec) -> Iterator[Spec]:
    """Yield one of lonlab's heat maps as filled squares, since plotly renders a bitmap. Yield other traces as is."""
    axis = layout.get("coloraxis", {})
    if trace.get("type") != "heatmap" or {"x", "y"} & set(trace) or not {"cmin", "cmax", "colorscale"} <= set(axis):
        yield trace
        return
    base = {"type": "scatter", "showlegend": False, "xaxis": trace.get("xaxis"), "yaxis": trace.get("yaxis")}
    cells = np.asarray(trace["z"], float)
    rows, columns = np.nonzero(~np.isnan(cells))
    fractions = ((cells[rows, columns] - axis["cmin"]) / (axis["cmax"] - axis["cmin"])).clip(0, 1).round(2)
    levels, level_indices = np.unique(fractions, return_inverse=True)
    colours = sample_colorscale([list(stop) for stop in axis["colorscale"]], levels.tolist())
    for index, colour in enumerate(colours):
        if colour != "rgb(255, 255, 255)":
            x = np.add.outer(columns[level_indices == index], [-0.5, 0.5, 0.5, -0.5, -0.5, np.nan]).ravel()
            y = np.add.outer(rows[level_indices == index], [-0.5, -0.5, 0.5, 0.5, -0.5, np.nan]).ravel()
            line = {"color": "white", "width": 2} if trace.get("xgap") else {"color": colour, "width": 0.3}
            yield base | {"x": x, "y": y, "mode": "lines", "line": line, "fill": "toself", "fillcolor": colour}
    yield base | {"x": [None], "y": [None], "marker": {"color": [0], "coloraxis": "coloraxis"}}  # keeps the colour bar
    if "text" in trace:
        is_dark = np.array([sum(unlabel_rgb(colour)) < 400 for colour in colours])[level_indices]
        text = {
            "text": np.asarray(trace["text"])[rows, columns],
            "textfont": {"color": np.where(is_dark, "white", INK)},
        }
        yield base | {"x": columns, "y": rows, "mode": "text", **text}
