"""Capture the figures, tables and text that a notebook cell displays."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace

import pandas as pd
import plotly.graph_objects as go
import plotly.io

from lonlab.experiments.cache.store import format_results_csv
from lonlab.figures.display import DisplayItem, collect_outputs, show
from lonlab.figures.provenance import Provenance
from lonlab.formats.export.latex import has_row_labels

MimeBundle = dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Result(DisplayItem):
    """A displayed figure or table, with the tags of its cell and its seed and number of instances."""

    content: go.Figure | pd.DataFrame
    tags: tuple[str, ...]
    provenance: Provenance

    @property
    def is_table(self) -> bool:
        return isinstance(self.content, pd.DataFrame)

    def to_flat_table(self) -> pd.DataFrame:
        """Return the table with a single header row, and with `provenance` as additional columns."""
        headers = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in self.content.columns]
        table = self.content.set_axis(headers, axis="columns")
        table = table.reset_index(drop=not has_row_labels(table), allow_duplicates=True)
        table = table.loc[:, ~table.columns.duplicated()]
        return table.assign(**{name: value for name, value in self.provenance.items() if name not in table})

    def to_csv(self) -> str:
        """Return `to_flat_table()` as CSV text."""
        return format_results_csv(self.to_flat_table())


class OutputCollector(io.TextIOBase):
    """Receives a cell's output in order: from `show`, `print` and `display`."""

    def __init__(self) -> None:
        self.outputs: list[DisplayItem | MimeBundle] = []

    def append(self, shown: DisplayItem) -> None:
        """Record the arguments of a `show` call."""
        if isinstance(shown.content, str):
            self.outputs.append({"text/markdown": shown.content})
        elif isinstance(shown.content, pd.DataFrame):  # later code may modify it; `show` copies figures itself
            self.outputs.append(replace(shown, content=shown.content.copy()))
        else:
            self.outputs.append(shown)

    def write(self, text: str) -> int:
        """Record printed `text`."""
        if self.outputs and isinstance(previous := self.outputs[-1], dict) and "text/plain" in previous:
            previous["text/plain"] += text
        else:
            self.outputs.append({"text/plain": text})
        return len(text)

    def display(self, *values: object) -> None:
        """Record `values`, as IPython's `display` would show them."""
        for value in values:
            if isinstance(value, go.Figure | pd.DataFrame):
                show(value)
            elif hasattr(value, "_repr_html_"):
                self.outputs.append({"text/html": value._repr_html_()})
            elif value is not None:
                self.write(repr(value))


@contextmanager
def capture_outputs() -> Iterator[OutputCollector]:
    """Redirect all output of the `with` block to a new collector."""
    # `Figure.show` calls `plotly.io.show`, which would open a browser and wait for it. A custom renderer would also
    # prevent that, but `plotly.io.renderers` imports nbformat, which takes longer than all figures of a chapter.
    collector, previous = OutputCollector(), vars(plotly.io).get("show")
    plotly.io.show = lambda fig, *args, **options: show(go.Figure(fig))
    try:
        with collect_outputs(collector), redirect_stdout(collector):
            yield collector
    finally:
        if previous:
            plotly.io.show = previous
        else:  # the module imports it on first use
            vars(plotly.io).pop("show", None)
