"""Render the book as one HTML page that needs neither a network nor Python. The markup is in page.html.jinja."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from lonlab._base.resources import DOCS
from lonlab.book.chapter import ChapterRunner
from lonlab.book.markup import CODE_STYLE, MarkdownRenderer, highlight_code
from lonlab.book.notebooks import Cell
from lonlab.book.outputs import Result
from lonlab.figures.export.files import PLOTLY_CONFIG
from lonlab.figures.export.print_layout import build_print_figure, parse_size
from lonlab.figures.tables import format_table_html
from lonlab.figures.text import convert_to_plain_text

_PLOTLY_MIME_TYPE = "application/vnd.plotly.v1+json"
Context = dict[str, Any]


@dataclass
class _Chapter:
    """The template's view of a chapter. `figures` collects the entries for the list of figures."""

    runner: ChapterRunner
    was_run: bool
    figures: list[Context] = field(default_factory=list)

    def __post_init__(self) -> None:
        notebook = self.runner.notebook
        self.number, self.title = notebook.number, notebook.title
        self.renderer = MarkdownRenderer(f"chapter-{self.number}")
        sources = [(self.runner.apply_overrides(cell) if self.was_run else cell).source for cell in notebook.cells]
        self.is_stored_output_valid = sources == [cell.source for cell in notebook.cells]
        self.cells = list(map(self._build_cell_context, notebook.cells, sources))

    def _build_cell_context(self, cell: Cell, source: str) -> Context:
        if cell.cell_type != "code":
            return {"tags": cell.tags, "html": self.renderer.render_markdown(source) * (cell.cell_type == "markdown")}
        context: Context = {"tags": cell.tags, "html": highlight_code(source)}
        outputs: list[Any]
        if self.was_run and cell.is_executed:
            outputs = self.runner.outputs[cell]
        elif self.is_stored_output_valid:
            outputs = [output.get("data") or {"text/plain": output.get("text", "")} for output in cell.stored_outputs]
        else:
            return context | {"is_stale": True}
        return context | {"outputs": list(map(self._build_output_context, outputs))}

    def _build_output_context(self, output: Result | dict[str, Any]) -> Context:
        if isinstance(output, Result) and output.is_table:
            html = format_table_html(output.content, output.caption, output.folded)
            name = output.name or f"table-chapter-{self.number}"
            return {"table": html, "name": name, "csv": output.to_csv(), "provenance": output.provenance}
        if isinstance(output, Result):
            context = {"plot": output.content.to_dict(), "provenance": output.provenance}
            if output.name:
                context["column_plot"] = build_print_figure(output.content, parse_size("column"))
            return context | self._register_figure(output.content.layout.title.text)
        if plot := output.get(_PLOTLY_MIME_TYPE):
            return {"plot": plot} | self._register_figure(plot["layout"].get("title", {}).get("text"))
        bundle = {mime_type: "".join(lines) for mime_type, lines in output.items()}
        text = bundle.get("text/plain", "")
        if "image/png" in bundle:
            return {"png": bundle["image/png"].strip()} | self._register_figure(text.rpartition(". Data ")[0])
        if "text/markdown" in bundle:
            return {"html": self.renderer.render_markdown(bundle["text/markdown"])}
        return {"html": bundle["text/html"]} if "text/html" in bundle else {"text": text}

    def _register_figure(self, title_markup: str | None) -> Context:
        """Return a figure's plain title. If it starts with a number, add the figure to `figures`."""
        context = {"title": convert_to_plain_text(title_markup)}
        if number := re.match(r"Figure ([0-9]+\.[a-z0-9-]+)", context["title"]):
            context["name"] = f"figure-{number[1]}"
            self.figures.append(context)
        return context


def render_report(runners: Iterable[ChapterRunner], run_numbers: Collection[int], image_formats: Sequence[str]) -> str:
    """Return the report. Chapters in `run_numbers` were run, and have their figures in figures/ in `image_formats`."""
    chapters = [_Chapter(runner, runner.notebook.number in run_numbers) for runner in runners]
    linked_pages = {name for chapter in chapters for name in chapter.renderer.linked_pages}
    manual_pages = {
        path.stem: MarkdownRenderer(f"manual-{path.stem}").render_markdown(path.read_text("utf-8"))
        for path in sorted(DOCS.glob("*.md"))
        if path.stem in linked_pages
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["plotly_json"] = to_json_plotly  # it escapes "<", so no text can close a <script>
    return environment.get_template("page.html.jinja").render(
        chapters=chapters,
        manual_pages=manual_pages,
        image_formats=image_formats,
        code_style=CODE_STYLE,
        plotly_js=get_plotlyjs(),
        plotly_config=PLOTLY_CONFIG,
        column_inches=parse_size("column"),
    )
