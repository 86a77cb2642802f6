"""Combine several figures into one, with a slider that needs no Python."""

from collections.abc import Mapping

import plotly.graph_objects as go

from lonlab.errors import LonlabError
from lonlab.figures.assembly import assemble_figure
from lonlab.figures.theme import GREY, LIGHT_GREY, escape_text, require_figure

MAX_FIGURES = 100
_SLIDER_HEIGHT = 72  # pixels
_FIXED_LAYOUT_KEYS = {"template", "height", "width", "margin", "meta", "sliders", "title"}


def with_slider(figures: Mapping[object, go.Figure], label: str = "", *, title: str | None = None) -> go.Figure:
    """Return one figure whose slider selects among several. It holds all their data, so it works in a saved page.

    Parameters
    ----------
    figures
        At most 100, each under the value that the slider shows for it. The first gives the size.
    label
        What the values are.
    title
        The title at every position; by default the first figure's. Each figure keeps its own subtitle.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import lonlab
    >>> lons = {o: lonlab.exact_lon(lonlab.generate(f"2_4_{o}")) for o in (0, 1, 2)}
    >>> figure = lonlab.with_slider({o: lonlab.plot(lon) for o, lon in lons.items()}, "overlap")
    >>> [step.label for step in figure.layout.sliders[0].steps]
    ['0', '1', '2']
    """
    if not isinstance(figures, Mapping) or not 1 <= len(figures) <= MAX_FIGURES:
        received = f"{len(figures)} figures" if isinstance(figures, Mapping) else type(figures).__name__
        raise LonlabError(f"figures must be a dict of 1 to {MAX_FIGURES} figures by slider value, not {received}")
    for value, figure in figures.items():
        require_figure(f"figures[{value!r}]", figure)
    layouts = [figure.layout.to_plotly_json() for figure in figures.values()]
    traces = [(index, trace.to_plotly_json()) for index, figure in enumerate(figures.values()) for trace in figure.data]
    step_keys = sorted({key for layout in layouts for key in layout} - _FIXED_LAYOUT_KEYS)
    steps = []
    for step, (value, layout) in enumerate(zip(figures, layouts, strict=True)):
        visible = [index == step and trace.get("visible", True) for index, trace in traces]
        update = {key: layout.get(key) for key in step_keys}
        update["title.subtitle.text"] = layout.get("title", {}).get("subtitle", {}).get("text", "")
        steps.append({"label": escape_text(value), "method": "update", "args": [{"visible": visible}, update]})
    slider = {
        "steps": steps,
        "currentvalue": {"prefix": f"{escape_text(label)} " if label else "", "offset": 8},
        "len": min(1, 0.1 + 0.08 * len(steps)),
        "y": 1,
        "yanchor": "bottom",
        "pad": {"b": 6, "t": 0},
        "bgcolor": LIGHT_GREY,
        "bordercolor": GREY,
    }
    data = [trace | {"visible": index == 0 and trace.get("visible", True)} for index, trace in traces]
    result = assemble_figure(data, layouts[0] | {"sliders": [slider]})
    result.layout.height = (result.layout.height or 450) + _SLIDER_HEIGHT
    result.layout.margin.t = max(figure.layout.margin.t or 70 for figure in figures.values()) + _SLIDER_HEIGHT
    if title is not None:
        result.layout.title.text = escape_text(title)
    return result
