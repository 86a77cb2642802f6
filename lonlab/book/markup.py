"""Convert Markdown, LaTeX formulas and Python code to HTML that needs no JavaScript."""

import re
from html import escape, unescape

import mistune
from latex2mathml.converter import convert
from mistune.util import striptags
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

_FORMULA = r"\$\$(?P<block_formula>[\s\S]+?)\$\$|\$(?P<inline_formula>[^$]+?)\$"
_FORMATTER = HtmlFormatter(cssclass="code")
CODE_STYLE = "\n".join(_FORMATTER.get_token_style_defs(".code"))


class MarkdownRenderer(mistune.HTMLRenderer):
    """Renders one section of the report, whose element ids start with `section_id`.

    It collects `headings`, as (level, id, text), and `linked_pages`, the names of the manual's pages that it links to.
    """

    def __init__(self, section_id: str) -> None:
        super().__init__(escape=False)
        self.section_id = section_id
        self.headings: list[tuple[int, str, str]] = []
        self.linked_pages: set[str] = set()
        self._parser = mistune.create_markdown(renderer=self, plugins=["table", "strikethrough"])
        self._parser.inline.register("formula", _FORMULA, _parse_formula, before="emphasis")

    def render_markdown(self, markdown: str) -> str:
        """Return `markdown` as HTML."""
        return str(self._parser(markdown))

    # mistune calls the following methods by the name of the token type.

    def heading(self, text: str, level: int, **attributes: object) -> str:
        plain_text = unescape(striptags(text))
        element_id = f"{self.section_id}-{make_anchor(plain_text)}"
        self.headings.append((level, element_id, plain_text))
        return f'<h{level} id="{element_id}">{text}</h{level}>\n'

    def link(self, text: str, url: str, title: str | None = None) -> str:
        if url.startswith(("http://", "https://")):
            return super().link(text, url, title)
        path, _, anchor = url.partition("#")
        if not path:
            section_id = self.section_id
        elif chapter := re.search(r"(?:^|/)([0-9]{2})_\w+\.ipynb$", path):
            section_id = f"chapter-{int(chapter[1])}"
        elif page := re.search(r"(?:^|/)docs/([\w-]+)\.md$", path):
            section_id = f"manual-{page[1]}"
            self.linked_pages.add(page[1])
        else:  # a file that is not part of the report
            return f"{text} (<code>{escape(path.removeprefix('../'))}</code>)"
        return super().link(text, f"#{section_id}-{anchor.lower()}" if anchor else f"#{section_id}", title)

    def formula(self, latex: str, display: str) -> str:
        # latex2mathml supports the environment align*, but not its equivalent, aligned.
        return convert(latex.strip().replace("{aligned}", "{align*}"), display=display)


def _parse_formula(parser: mistune.InlineParser, match: re.Match[str], state: mistune.InlineState) -> int:
    display = "block" if match["block_formula"] else "inline"
    state.append_token({"type": "formula", "raw": match[f"{display}_formula"], "attrs": {"display": display}})
    return match.end()


def make_anchor(heading: str) -> str:
    """Return the URL fragment that GitHub generates for the plain text `heading`."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def highlight_code(source: str) -> str:
    """Return the Python code `source` as HTML, which `CODE_STYLE` colours."""
    return highlight(source, PythonLexer(), _FORMATTER)
