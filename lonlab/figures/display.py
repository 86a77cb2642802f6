"""Display figures, tables and text in a notebook."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from html import escape
from numbers import Integral
from typing import Protocol

import pandas as pd
import plotly.graph_objects as go
from plotly.basedatatypes import BaseFigure

from lonlab.errors import LonlabError, require_choice, require_type
from lonlab.figures.assembly import copy_figure
from lonlab.figures.digest import compute_figure_digest
from lonlab.figures.export.files import PLOTLY_CONFIG, render_figure
from lonlab.figures.network import plot
from lonlab.figures.provenance import add_notebook_parameters
from lonlab.figures.tables import build_table_output
from lonlab.lon.network import LON

_FIGURE_NUMBER, _TABLE_NAME = r"[0-9]+\.[a-z0-9-]+", r"[a-z][a-z0-9_]*"
_TITLE_HEIGHT = 32


@dataclass(frozen=True)
class DisplayItem:
    """The validated arguments of one call of `show`."""

    content: go.Figure | pd.DataFrame | str
    name: str | None = None
    caption: str = ""
    folded: bool = False


class _MimeBundle(dict[str, str]):
    """A notebook output by MIME type. Outside a notebook, IPython prints its plain text."""

    def __str__(self) -> str:
        return self["text/plain"]


class Collector(Protocol):
    def append(self, shown: DisplayItem, /) -> None: ...


# `Thesis` runs notebook cells unchanged, so it cannot pass the collector to `show` as an argument.
_collector: ContextVar[Collector | None] = ContextVar("collector", default=None)


@contextmanager
def collect_outputs(collector: Collector) -> Iterator[None]:
    """Make `show` append to `collector`, and display nothing, inside the block."""
    token = _collector.set(collector)
    try:
        yield
    finally:
        _collector.reset(token)


def get_figure_mode() -> str:
    """Return LONLAB_FIGURES: "live" for users, "png" to store images in a notebook, or "text" under test."""
    mode = os.environ.get("LONLAB_FIGURES", "live")
    require_choice("LONLAB_FIGURES", mode, ("live", "png", "text"))
    return mode


def show(
    content: go.Figure | LON | pd.DataFrame | pd.Series | str,
    name: str | None = None,
    caption: str = "",
    *,
    folded: bool = False,
) -> None:
    """Display a figure, a table or Markdown text in a notebook.

    Parameters
    ----------
    content
        A plotly figure; a LON, which is plotted; a DataFrame or Series; or Markdown. A table of more than 60 rows
        shows its first five.
    name
        A figure's number, such as "7.6a", which goes before its title; or a table's name, such as "lt_gomea". In the
        book's notebooks it is the name under which `Thesis` and `reproduce` return the figure or table. A numbered
        figure records the notebook's `seed` and `instances` parameters in `layout.meta`.
    caption
        A line above a table, or above folded text. A figure has its title instead.
    folded
        Show only the caption of a table or text until the reader clicks on it.

    Examples
    --------
    >>> import lonlab
    >>> lonlab.show(f"The thesis has **{len(lonlab.published('7.11'))}** instances.")
    The thesis has **150** instances.
    """
    shown = _parse_arguments(content, name, caption, folded)
    if (collector := _collector.get()) is not None:
        collector.append(shown)
        return
    from IPython.display import display

    content = shown.content
    if isinstance(content, str):
        output = {"text/markdown": content, "text/plain": content}
    elif isinstance(content, pd.DataFrame):
        output = build_table_output(content, caption, folded)
    else:
        if name is not None:
            content.layout.meta = add_notebook_parameters(content.layout.meta, _get_notebook_parameters())
        if get_figure_mode() == "live":  # a responsive figure would collapse in a hidden tab
            return content.show(config=PLOTLY_CONFIG | {"responsive": False})
        output = build_static_output(content)
    display(_MimeBundle(output), raw=True)


def build_static_output(figure: go.Figure) -> dict[str, str]:
    """Return a MIME bundle with the title and data digest of `figure`, and in png mode its image."""
    output = {"text/plain": f"{figure.layout.title.text or 'Figure'}. Data {compute_figure_digest(figure)}"}
    if get_figure_mode() == "png":
        output["image/png"] = base64.b64encode(render_figure(figure, "png", scale=1)).decode()
    return output


def _parse_arguments(content: object, name: str | None, caption: str, folded: bool) -> DisplayItem:
    if isinstance(content, LON):
        content = plot(content)
    if isinstance(content, pd.Series):
        content = content.to_frame()
    require_type("caption", caption, str, "a string")
    if isinstance(content, pd.DataFrame):
        _require_name(name, _TABLE_NAME, 'a table must be a lower-case identifier such as "lt_gomea"')
        return DisplayItem(content, name, caption, folded)
    if isinstance(content, BaseFigure):
        if caption or folded:
            raise LonlabError("caption and folded apply to tables and text; set the title of a figure instead")
        _require_name(name, _FIGURE_NUMBER, 'a figure must be a number such as "7.6a"')
        return DisplayItem(_copy_with_number(content, name), name)
    if not isinstance(content, str):
        hint = "; lonlab.mine(trace) returns a LON" if type(content).__name__ == "Trace" else ""
        raise LonlabError(f"content must be a figure, a LON, a table or text, not {type(content).__name__}{hint}")
    if name is not None or (caption and not folded):
        raise LonlabError(f"text takes no name, and a caption only with folded=True; got {name=} and {caption=}")
    summary = f"<summary>{escape(caption or 'Text')}</summary>"
    return DisplayItem(f"<details>{summary}\n\n{content}\n\n</details>" if folded else content)


def _require_name(name: object, pattern: str, requirement: str) -> None:
    if name is not None and not (isinstance(name, str) and re.fullmatch(pattern, name)):
        raise LonlabError(f"the name of {requirement}, not {name!r}")


def _copy_with_number(figure: BaseFigure, number: str | None) -> go.Figure:
    """Return a copy of `figure` whose title starts with `number`, if there is one."""
    copy, title = copy_figure(figure), figure.layout.title.text
    if number is not None:
        if not title and figure.layout.margin.t is not None:  # the margin has no space for a title
            copy.layout.margin.t += _TITLE_HEIGHT
        copy.layout.title.text = f"Figure {number}  {title or ''}".strip()
    return copy


def _get_notebook_parameters() -> dict[str, int]:
    """Return the `seed` and `instances` that the running notebook's parameter cell defines."""
    from IPython.core.getipython import get_ipython

    variables = getattr(get_ipython(), "user_ns", {})
    return {name: int(variables[name]) for name in ("seed", "instances") if isinstance(variables.get(name), Integral)}
