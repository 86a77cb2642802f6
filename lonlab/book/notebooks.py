"""Read the book's notebooks, and find the cells that show a figure or table or that define a study."""

import ast
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lonlab._base.files import PathLike, as_path
from lonlab._base.resources import NOTEBOOKS
from lonlab.errors import LonlabError

# Cell tags; docs/book.md describes them.
PARAMETERS, SOLUTION, EXPLORER, RESULTS, COMPARISON = "parameters", "solution", "explorer", "results", "comparison"
STUDY_TAG_PREFIX = "study:"
_NAME_ARGUMENT_INDEX = {"show": 1, "study": 0}


@dataclass(frozen=True, eq=False)
class Cell:
    """A notebook cell. `location` identifies it in error messages."""

    cell_type: str
    source: str
    tags: tuple[str, ...]
    stored_outputs: list[dict[str, Any]]
    location: str

    @property
    def is_executed(self) -> bool:
        """Whether the cell runs outside Jupyter."""
        return self.cell_type == "code" and not {SOLUTION, EXPLORER} & set(self.tags)

    def parse_source(self) -> ast.Module:
        """Return the syntax tree of `source`."""
        try:
            return ast.parse(self.source, self.location)
        except SyntaxError as error:
            raise LonlabError(
                f"{self.location}: {error.msg} in {(error.text or '').strip()!r}; "
                "cells must be plain Python, without IPython's % and ! commands"
            ) from None

    def find_names(self, function_name: str) -> list[str]:
        """Return the literal `name` arguments of the calls to `function_name`, which is "show" or "study"."""
        if not self.is_executed or f"{function_name}(" not in self.source:
            return []
        names, index = [], _NAME_ARGUMENT_INDEX[function_name]
        for node in ast.walk(self.parse_source()):
            match node:
                case ast.Call(ast.Name(called) | ast.Attribute(ast.Name("lonlab"), called)) if called == function_name:
                    keywords = {keyword.arg: keyword.value for keyword in node.keywords}
                    name = node.args[index] if index < len(node.args) else keywords.get("name")
                    # A study with `folder` is the user's own, not one of the book's.
                    if isinstance(name, ast.Constant) and isinstance(name.value, str) and "folder" not in keywords:
                        names.append(name.value)
        return names


@dataclass(frozen=True, eq=False)
class Notebook:
    """A chapter of the book, in a file named NN_name.ipynb."""

    path: Path
    cells: list[Cell]

    @property
    def number(self) -> int:
        return int(self.path.name[:2])

    @property
    def title(self) -> str:
        headings = (cell.source for cell in self.cells if cell.cell_type == "markdown" and cell.source[:2] == "# ")
        return next(headings, self.path.stem).partition("\n")[0].removeprefix("# ")


def read_notebook(path: Path) -> Notebook:
    """Read the notebook file at `path`."""
    try:
        cells = [
            Cell(
                cell["cell_type"],
                "".join(cell["source"]),
                tuple(cell["metadata"].get("tags", ())),
                cell.get("outputs", []),
                f"{path.name}, cell {number}",
            )
            for number, cell in enumerate(json.loads(path.read_bytes())["cells"], 1)
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise LonlabError(f"{path} is not a valid notebook: {error}") from None
    return Notebook(path, cells)


def read_book(directory: PathLike | None = None) -> list[Notebook]:
    """Read the chapters in `directory`, or the bundled ones if it is None."""
    directory = NOTEBOOKS if directory is None else as_path(directory).absolute()
    notebooks: dict[int, Notebook] = {}
    for notebook in map(read_notebook, sorted(directory.glob("[0-9][0-9]_*.ipynb"))):
        if (other := notebooks.setdefault(notebook.number, notebook)) is not notebook:
            raise LonlabError(f"{other.path} and {notebook.path.name} are both chapter {other.number}; rename one")
    if not notebooks:
        raise LonlabError(f"notebooks must be a directory with files named NN_name.ipynb, not {directory}")
    return list(notebooks.values())


def index_cells(notebooks: Iterable[Notebook], function_name: str) -> dict[str, tuple[Notebook, Cell]]:
    """Map each name passed to `function_name` ("show" or "study") to the notebook and cell of that call."""
    index: dict[str, tuple[Notebook, Cell]] = {}
    for notebook in notebooks:
        for cell in notebook.cells:
            for name in cell.find_names(function_name):
                if (other := index.setdefault(name, (notebook, cell))[1]) is not cell:
                    raise LonlabError(f"the name {name!r} is used in {other.location} and {cell.location}; rename one")
    return index
