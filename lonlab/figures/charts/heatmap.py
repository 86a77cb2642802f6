"""Plot a table as a heat map."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from lonlab.errors import LonlabError
from lonlab.figures.charts.data import Options, get_distinct_values, is_finite_number, prepare_chart
from lonlab.figures.charts.facets import MAX_PANELS, build_category_axis, group_rows
from lonlab.figures.panels import add_panel, arrange_panels
from lonlab.figures.theme import BLUE, VERMILION, Spec, build_colour_axis, create_figure

MAX_CELLS_PER_AXIS = 400


def heatmap(
    table: pd.DataFrame,
    x: str,
    y: str,
    value: str,
    *,
    split: str | None = None,
    centre: float | None = None,
    title: str = "",
    note: str = "",
    labels: Mapping[str, str] | None = None,
) -> go.Figure:
    """Plot a cell for each pair of `x` and `y`, coloured by the mean of `value`. Small grids also show the numbers.

    Parameters
    ----------
    table
        One or more rows for each cell.
    x, y, value
        The columns for the horizontal axis, the vertical axis and the colour.
    split, title, note, labels
        As for `means`.
    centre
        A value that is white, with lower ones red and higher ones blue.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import lonlab, pandas as pd
    >>> table = pd.DataFrame({"o": [0, 2, 2], "k": 8, "successes": [20, 3, 5]})
    >>> lonlab.figures.heatmap(table, "o", "k", "successes").data[0].z.tolist()
    [[20.0, 4.0]]
    """
    if centre is not None and not is_finite_number(centre):
        raise LonlabError(f"centre must be a number, not {centre!r}")
    options: Options = {"split": split, "labels": {} if labels is None else labels}
    chart = prepare_chart(table, x, value, y, options, categorical=True)
    if chart.horizontal:
        raise LonlabError(f"column {value!r} must hold numbers")
    x_values, y_values = (_get_axis_values(chart.table, column) for column in (x, y))
    facets = list(group_rows(chart, chart.table, split, MAX_PANELS))
    column_count = min(len(facets), 3)
    traces: list[Spec] = []
    layout: Spec = {"meta": chart.provenance}
    for panel, (_, facet_value, rows) in enumerate(facets):
        cells = np.full((len(y_values), len(x_values)), np.nan)
        means = rows.groupby([y, x], as_index=False)[value].mean()
        cells[y_values.get_indexer(means[y]), x_values.get_indexer(means[x])] = means[value]
        trace = {"type": "heatmap", "z": cells, "coloraxis": "coloraxis", "hoverongaps": False, "hoverinfo": "x+y+z"}
        if len(x_values) * column_count <= 18 and len(y_values) <= 20:
            texts = [[_format_cell(cell) for cell in row] for row in cells]
            trace |= {"text": texts, "texttemplate": "%{text}", "xgap": 2, "ygap": 2}
        x_axis = build_category_axis(x_values) | {"title": {"text": chart.get_label(x)}, "showline": False}
        y_axis: Spec = build_category_axis(y_values) | {"title": {"text": chart.get_label(y)}}
        y_axis["range"].reverse()
        y_axis |= {key: y_axis[key][:: 1 + len(y_values) // 25] for key in ("tickvals", "ticktext")}
        if panel:
            x_axis["matches"], y_axis["matches"] = "x", "y"
        add_panel(layout, [trace], x_axis, y_axis, chart.format_value(split, facet_value))
        traces.append(trace)
    layout["coloraxis"] = _fit_colour_axis(np.array([trace["z"] for trace in traces]), chart.get_label(value), centre)
    if chart.table.duplicated(chart.key_columns).any():
        note = f"Means. {note}"
    arrange_panels(layout, column_count, float(np.clip(36 * len(y_values), 160, 480)))
    return create_figure(traces, layout, title, note)


def _fit_colour_axis(cells: np.ndarray, title: str, centre: float | None) -> Spec:
    """Return a colour axis that covers the finite `cells`. With `centre`, it is diverging and symmetric."""
    values = cells[np.isfinite(cells)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 1)
    if centre is not None or low == high:
        middle = low if centre is None else centre
        radius = max(high - middle, middle - low) or 1
        low, high = middle - radius, middle + radius
    axis = build_colour_axis(title) | {"cmin": low, "cmax": high}
    return axis if centre is None else axis | {"colorscale": [[0, VERMILION], [0.5, "#FFFFFF"], [1, BLUE]]}


def _get_axis_values(table: pd.DataFrame, column: str) -> pd.Index:
    values = get_distinct_values(table, column, MAX_CELLS_PER_AXIS)
    return values.sort_values() if pd.api.types.is_numeric_dtype(values) else values


def _format_cell(value: float) -> str:
    if np.isnan(value):
        return ""
    return format(value, ",.0f" if 100 <= abs(value) < 1e6 else ".2g" if abs(value) < 1 else ".3g")
