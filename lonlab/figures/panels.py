"""Arrange the panels of a figure in a grid, for a given width and font size. All sizes are in pixels."""

from lonlab.figures.text import measure_height, measure_width, wrap_text
from lonlab.figures.theme import FONT_SIZE, WIDTH, Spec


def get_axis_suffix(panel: int) -> str:
    """Return the suffix of the panel's axis names, which plotly numbers x, x2, x3 and so on."""
    return str(panel + 1) if panel else ""


def get_axes(layout: Spec, letter: str) -> list[Spec]:
    """Return the "x" or "y" axis of each panel."""
    panel_count = sum(key.startswith("xaxis") for key in layout)
    return [layout[f"{letter}axis{get_axis_suffix(panel)}"] for panel in range(panel_count)]


def choose_column_count(panel_count: int) -> int:
    """Return the default number of panels in a row."""
    return 2 if panel_count == 4 else min(panel_count, 3)


def add_panel(layout: Spec, traces: list[Spec], x_axis: Spec, y_axis: Spec, title: str = "") -> tuple[str, str]:
    """Add a pair of axes and a title to `layout`, and assign `traces` to them. Return the axes' ids."""
    suffix = get_axis_suffix(sum(key.startswith("xaxis") for key in layout))
    x_id, y_id = f"x{suffix}", f"y{suffix}"
    layout |= {f"xaxis{suffix}": x_axis | {"anchor": y_id}, f"yaxis{suffix}": y_axis | {"anchor": x_id}}
    for trace in traces:
        trace |= {"xaxis": x_id, "yaxis": y_id}
    annotations = layout.setdefault("annotations", [])
    if title:
        position = {"xref": f"{x_id} domain", "yref": f"{y_id} domain", "x": 0.5, "y": 1, "yanchor": "bottom"}
        annotations.append({"name": "panel", "text": title, "showarrow": False, "xanchor": "center", **position})
    return x_id, y_id


def fit_tick_labels(axis: Spec, width: float, font_size: float) -> float:
    """Wrap, rotate or skip the tick labels of a horizontal axis until they fit. Return their height."""
    if axis.get("ticktext") is None:
        axis |= {"tickangle": 0, "nticks": int(min(max(width / (3.2 * font_size), 3), 9))}
        return 1.5 * font_size
    spacing, longest = width / max(len(axis["ticktext"]), 1), _measure_tick_width(axis, font_size)
    labels = [wrap_text(str(text), spacing - 0.4 * font_size, font_size) for text in axis["ticktext"]]
    if all(measure_width(label, font_size) <= spacing - 0.2 * font_size for label in labels):
        axis |= {"tickangle": 0, "ticktext": labels}
        return 0.2 * font_size + max((measure_height(label, font_size) for label in labels), default=0)
    is_short = longest < 2 * font_size
    step = int((longest + 0.4 * font_size if is_short else 1.05 * font_size) // spacing) + 1
    angle = 0 if is_short else -45 if spacing > 1.7 * font_size else -90
    axis |= {"tickvals": axis["tickvals"][::step], "ticktext": axis["ticktext"][::step], "tickangle": angle}
    return 1.5 * font_size if is_short else longest * (0.75 if angle == -45 else 1) + 0.8 * font_size


def compute_panel_width(
    layout: Spec, column_count: int, width: float = WIDTH, font_size: float = FONT_SIZE
) -> tuple[float, float]:
    """Return the width of a panel, and of the gap between two panels."""
    y_axes = get_axes(layout, "y")
    label_width = 2.4 * font_size + max(_measure_tick_width(axis, font_size) for axis in y_axes)
    inner_panels = (panel for panel in range(len(y_axes)) if panel % column_count)
    all_shared = all(_shares_previous_y_axis(layout, panel) for panel in inner_panels)
    gap = 1.5 * font_size if all_shared else label_width + font_size
    colour_bar_width = 5 * font_size * ("coloraxis" in layout)
    return (width - label_width - colour_bar_width - font_size - gap * (column_count - 1)) / column_count, gap


def arrange_panels(
    layout: Spec, column_count: int, panel_height: float, width: float = WIDTH, font_size: float = FONT_SIZE
) -> None:
    """Set the grid, margins and height of `layout`, and label shared axes only on the outer panels.

    The height excludes the heading and the legend.
    """
    x_axes, y_axes = get_axes(layout, "x"), get_axes(layout, "y")
    row_count = -(-len(x_axes) // column_count)
    panel_width, x_gap = compute_panel_width(layout, column_count, width, font_size)
    x_title = wrap_text(max(map(_get_title, x_axes)), panel_width + min(x_gap, 3 * font_size), font_size)
    bottom_margin = title_height = 0.0
    for panel, (x_axis, y_axis) in enumerate(zip(x_axes, y_axes, strict=True)):
        y_title = wrap_text(_get_title(_get_matched_y_axis(layout, panel)), panel_height + 2 * font_size, font_size)
        _set_labels(y_axis, y_title, panel % column_count == 0 or not _shares_previous_y_axis(layout, panel))
        _set_labels(x_axis, x_title, panel + column_count >= len(x_axes))
        tick_height = fit_tick_labels(x_axis, panel_width, font_size) if x_axis.get("visible", True) else 0
        bottom_margin = max(bottom_margin, tick_height + measure_height(x_title, font_size) + font_size)
    for annotation in layout.get("annotations", []):
        if annotation.get("name") == "panel":
            max_width = panel_width + min(x_gap, 2 * font_size) - 0.5 * font_size
            annotation["text"] = wrap_text(annotation["text"], max_width, font_size)
            title_height = max(title_height, measure_height(annotation["text"], font_size) + 0.3 * font_size)
    if any("label" in shape for shape in layout.get("shapes", [])):
        title_height += font_size
    y_gap = title_height + 1.2 * font_size
    gaps = {"xgap": x_gap / (panel_width + x_gap), "ygap": y_gap / (panel_height + y_gap)}
    margin = {"t": round(title_height + 0.6 * font_size), "b": round(bottom_margin)}
    if y_axes[0].get("ticktext") is not None:  # plotly's automatic margin would put the title against the edge
        margin["l"] = round(_measure_tick_width(y_axes[0], font_size) + 1.9 * font_size)
    layout["grid"] = {"rows": row_count, "columns": column_count, "pattern": "independent", **gaps}
    layout["margin"] = margin
    layout["height"] = row_count * panel_height + (row_count - 1) * y_gap + margin["t"] + margin["b"]


def build_legend_entry(name: str, **style: object) -> Spec:
    """Return a trace that appears in the legend and draws nothing."""
    return {"type": "scatter", "x": [None], "y": [None], "name": name, "hoverinfo": "skip", **style}


def measure_legend_height(traces: list[Spec], width: float = WIDTH, font_size: float = FONT_SIZE) -> float:
    """Return the legend's height. Plotly uses one row if it fits, and otherwise columns of equal width."""
    names = {trace["name"] for trace in traces if trace.get("name") and trace.get("showlegend", True)}
    widths = [measure_width(name, font_size) + 45 for name in names]
    if not widths:
        return 0
    row_count = 1 if sum(widths) < width - 20 else -(-len(widths) // max((width - 20) // max(widths), 1))
    return (row_count + sum(name.count("<br>") for name in names)) * (1.3 * font_size + 3) + 18


def _measure_tick_width(axis: Spec, font_size: float) -> float:
    if axis.get("ticktext") is None:
        return 2.8 * font_size
    return max((measure_width(text, font_size) for text in axis["ticktext"]), default=0)


def _get_matched_y_axis(layout: Spec, panel: int) -> Spec:
    """Return the axis that the panel's y axis `matches`, or else that axis itself."""
    axis = layout[f"yaxis{get_axis_suffix(panel)}"]
    return layout[f"yaxis{axis['matches'][1:]}"] if axis.get("matches") else axis


def _shares_previous_y_axis(layout: Spec, panel: int) -> bool:
    return _get_matched_y_axis(layout, panel) is _get_matched_y_axis(layout, panel - 1)


def _get_title(axis: Spec) -> str:
    return axis.get("title", {}).get("text") or ""


def _set_labels(axis: Spec, title: str, visible: bool) -> None:
    axis |= {"title": axis.get("title", {}) | {"text": title if visible else ""}, "showticklabels": visible}
