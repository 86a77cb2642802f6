"""The examples of the manual run, its links resolve, and the API reference matches the docstrings."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lonlab.cli import app

ROOT = Path(__file__).parents[1]
API_PAGE = ROOT / "docs" / "api.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def get_examples(page, language="python"):
    return [code for label, code in CODE_BLOCK.findall(page.read_text("utf-8")) if label == language]


def get_commands(page):
    """Return the arguments of each `lonlab` command in the shell examples of `page`."""
    lines = "".join(get_examples(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lonlab ")]


def get_prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def get_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", get_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def get_page_id(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", list(filter(get_examples, PAGES)), ids=get_page_id)
def test_examples_run_as_one_script(page, tmp_path):
    script = tmp_path / "example.py"
    script.write_text("\n".join(get_examples(page)), "utf-8")
    environment = os.environ | {"PLOTLY_RENDERER": "json"}  # `figure.show()` would open a browser
    result = subprocess.run([sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_first_command_line_example_runs(tmp_path):
    command = [sys.executable, "-m", "lonlab", *get_commands(ROOT / "docs" / "commands.md")[0]]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "results" / "results.csv").is_file()


@pytest.mark.parametrize("page", list(filter(get_commands, PAGES)), ids=get_page_id)
def test_command_line_examples_use_existing_options(page):
    for name, *arguments in get_commands(page):
        result = CliRunner().invoke(app, [name, "--help"])
        assert result.exit_code == 0, result.output
        if name != "lab":  # it passes unknown options to JupyterLab
            options = {argument for argument in arguments if argument.startswith("--")}
            assert options <= set(re.findall(r"--[\w-]+", result.output))


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_relative_links_resolve(page):
    broken_links = []
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", get_prose(page)):
        file_name, _, anchor = target.partition("#")
        path = page.parent / file_name if file_name else page
        if not path.exists() or (anchor and path.suffix == ".md" and anchor not in get_anchors(path)):
            broken_links.append(target)
    assert broken_links == []


def test_api_reference_matches_the_docstrings():
    render_reference = runpy.run_path(ROOT / ".ci" / "generate_api.py")["render_reference"]
    assert API_PAGE.read_text("utf-8") == render_reference(), "run `make api`"
