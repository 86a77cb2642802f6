from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go
import pytest

import lonlab
from lonlab.explorers.view import View
from lonlab.figures.digest import compute_figure_digest
from lonlab.figures.display import collect_outputs


@dataclass(frozen=True)
class SwapSearch(lonlab.Search):
    """A user-defined search on permutations."""

    attempts: int = 30
    rate: float = 0.5
    greedy: bool = True

    def one_run(self, run):
        tour = run.rng.permutation(6)
        length = run.evaluate(tour)
        run.add(tour, length)
        for _ in range(self.attempts):
            candidate, indices = tour.copy(), run.rng.choice(6, 2, replace=False)
            candidate[indices] = candidate[indices[::-1]]
            if (candidate_length := run.evaluate(candidate)) < length or not self.greedy:
                tour, length = candidate, candidate_length
                run.add(tour, length)


@pytest.fixture
def swap_search():
    return SwapSearch()


@pytest.fixture
def tour_problem():
    return lonlab.BlackBox(lambda tour: float(np.abs(tour - np.roll(tour, 1)).sum()), minimize=True)


@pytest.fixture(scope="session")
def trace():
    return lonlab.ILS(flips=2, patience=10).run(lonlab.generate("7_4_1"), runs=12, workers=1)


@pytest.fixture
def open_view():
    """Return a function that creates an explorer's widgets without a browser."""
    views = []

    def create_view(explorer):
        views.append(View(explorer._session, "hint"))
        return views[-1]

    yield create_view
    for view in views:
        view.close()


@pytest.fixture
def assert_code_reproduces_figure():
    """Return a function that executes an explorer's code with `variables` and compares the figures."""

    def assert_equal_figures(explorer, **variables):
        with collect_outputs(outputs := []):
            exec(explorer.code, variables)
        assert [compute_figure_digest(output.content) for output in outputs] == [
            compute_figure_digest(explorer.figure)
        ], explorer.code
        assert go.Figure(outputs[0].content).layout == explorer.figure.layout

    return assert_equal_figures
