"""The style of every figure, in Okabe and Ito's colour-blind-safe palette."""

from collections.abc import Iterable, Mapping
from html import escape
from textwrap import wrap
from typing import Any

import plotly.graph_objects as go
from plotly.basedatatypes import BaseFigure
from plotly.colors import hex_to_rgb, qualitative

from lonlab.errors import LonlabError
from lonlab.figures.assembly import Spec as Spec
from lonlab.figures.assembly import assemble_figure

BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, YELLOW = PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#D9C700",
)  # fmt: skip
INK, SLATE, GREY, LIGHT_GREY = "#22272E", "#57606A", "#A9AFB7", "#ECEEF1"
_SEQUENTIAL_SCALE = [[0, "#FFFFFF"], [0.5, SKY], [1, "#003A5C"]]
WIDTH, FONT_SIZE = 900, 13  # pixels on screen

# These names have the same colour in every figure.
_DEFAULT_COLOURS = {
    "deceptive-trap-non-neutral": BLUE, "deceptive-trap": ORANGE, "random": GREEN,
    "lt-gomea": BLUE, "block-search": ORANGE, "ils": GREEN, "p3": PINK,
}  # fmt: skip
_AXIS = {
    "gridcolor": LIGHT_GREY,
    "linecolor": GREY,
    "zeroline": False,
    "automargin": True,
    "exponentformat": "none",
    "minorloglabels": "complete",
    "ticklabelstandoff": 3,
    "ticks": "",
    "title": {"standoff": 8, "font": {"size": FONT_SIZE}},
}
_TEMPLATE: Spec = {
    "layout": {
        "colorway": list(PALETTE),
        "colorscale": {"sequential": _SEQUENTIAL_SCALE},
        "font": {"family": "Helvetica, Arial, sans-serif", "size": FONT_SIZE, "color": INK},
        "title": {"x": 0.01, "xanchor": "left", "y": 1, "yanchor": "top", "pad": {"t": 16}, "font": {"size": 16}},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS | {"showline": True},
        "yaxis": _AXIS,
        "legend": {
            "orientation": "h",
            "x": 0,
            "xref": "container",
            "y": 0.008,
            "yref": "container",
            "yanchor": "bottom",
            "title": {"font": {"size": FONT_SIZE}},
            "tracegroupgap": 0,
            "traceorder": "normal",
            "bgcolor": "rgba(0,0,0,0)",
        },
        "margin": {"l": 70, "r": 25, "t": 70, "b": 55},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}, "align": "left"},
        "modebar": {"remove": ["sendChartToCloud", "select2d", "lasso2d"]},
    }
}


def escape_text(text: object) -> str:
    """Return `text` with HTML tags escaped, because plotly interprets them."""
    return escape(str(text), quote=False)


def apply_opacity(colour: str, opacity: float) -> str:
    """Return the hexadecimal `colour` as an rgba() string."""
    return "rgba({},{},{},{:.2f})".format(*hex_to_rgb(colour), opacity)


def assign_colours(names: Iterable[object], overrides: Mapping[Any, str] | None = None) -> dict[object, str]:
    """Return a colour for each name: its override, its default colour, or else the next unused one."""
    names, assigned = list(names), dict(overrides or {})
    for name in names:
        default = _DEFAULT_COLOURS.get(str(name).lower().replace(" ", "-"))
        if default and default not in assigned.values():
            assigned.setdefault(name, default)
    unused = [colour for colour in PALETTE if colour not in assigned.values()] or PALETTE
    remaining = [name for name in names if name not in assigned]
    return assigned | {name: unused[index % len(unused)] for index, name in enumerate(remaining)}


def build_colour_axis(title: str) -> Spec:
    """Return a `layout.coloraxis` with a titled colour bar."""
    bar_title = {"text": title, "side": "right", "font": {"size": FONT_SIZE}}
    bar = {"title": bar_title, "thickness": 12, "outlinewidth": 0, "ypad": 0}
    return {"colorscale": _SEQUENTIAL_SCALE, "colorbar": bar}


def require_figure(name: str, figure: object) -> None:
    """Raise unless the parameter `name` is a plotly figure."""
    if not isinstance(figure, BaseFigure):  # naming go.FigureWidget would import the widget libraries
        type_name = type(figure).__name__
        hints = {"LON": "; lonlab.plot(lon) returns one", "Trace": "; lonlab.plot(lonlab.mine(trace)) returns one"}
        raise LonlabError(f"{name} must be a plotly figure, not {type_name}{hints.get(type_name, '')}")


def create_figure(traces: list[Spec], layout: Spec, title: str = "", note: str = "") -> go.Figure:
    """Return a themed figure whose legend lists each trace name once. Its height grows by that of the heading."""
    listed_names = {""}
    for trace in traces:
        name = trace.get("name", "")
        if trace.setdefault("showlegend", name not in listed_names):
            listed_names.add(name)
        if name:
            trace.setdefault("legendgroup", name)
    heading, heading_height = _build_heading(title, note)
    margin = layout.get("margin", {})
    layout = layout | {
        "template": _TEMPLATE,
        "title": heading,
        "height": round(layout["height"] + heading_height),
        "margin": margin | {"t": margin.get("t", 0) + heading_height},
    }
    return assemble_figure(traces, layout)


def themed(figure: go.Figure, title: str | None = None, note: str = "") -> go.Figure:
    """Return a copy of any plotly figure with lonlab's fonts, axes, legend and colours.

    Parameters
    ----------
    figure
        Colours that it sets itself are kept, except plotly's default ones.
    title, note
        The heading and the smaller lines below it. By default the figure keeps its own.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import lonlab, plotly.graph_objects as go
    >>> lonlab.figures.themed(go.Figure(go.Histogram(x=[1, 2, 2])), "Sinks").layout.title.text
    'Sinks'
    """
    require_figure("figure", figure)
    figure = go.Figure(figure)
    replacements = {colour.lower(): PALETTE[index % len(PALETTE)] for index, colour in enumerate(qualitative.Plotly)}
    for trace in figure.data:
        for path in ("marker.color", "line.color"):
            if path in trace and isinstance(trace[path], str):
                trace[path] = replacements.get(trace[path].lower(), trace[path])
    figure.layout.template = _TEMPLATE
    heading, heading_height = _build_heading(title or figure.layout.title.text or "", note)
    if title is None:
        del heading["text"]
    if not note:
        del heading["subtitle"]
    height = figure.layout.height or 400 + heading_height
    return figure.update_layout(title=heading, margin_t=heading_height + 20, height=height)


def _build_heading(title: str, note: str) -> tuple[Spec, int]:
    """Return `layout.title`, with `note` as its subtitle, and its height in pixels."""
    lines = [escape_text(line) for paragraph in str(note).splitlines() for line in wrap(paragraph, 112)]
    subtitle = {"text": "<br>".join(lines), "font": {"size": 12, "color": SLATE}}
    text = escape_text(title) or " " * bool(lines)  # plotly hides the subtitle of an empty title
    return {"text": text, "subtitle": subtitle}, (52 if text else 16) + 16 * len(lines)
