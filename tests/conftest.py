import os
import threading
from pathlib import Path

import plotly.graph_objects as go
import pytest
from hypothesis import settings

from lonlab.figures import assembly, theme

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def reference():
    """Other people's data files, which are not part of this repository."""
    if "LONLAB_REFERENCE" not in os.environ:
        pytest.skip("LONLAB_REFERENCE is not set")
    return Path(os.environ["LONLAB_REFERENCE"])


@pytest.fixture(autouse=True)
def join_background_threads():
    """Wait for stopped threads. Each finishes its current step, which would see the next test's patches."""
    yield
    for prefix in ("lonlab explorer", "lonlab worker"):  # an explorer's job may still start workers
        for thread in threading.enumerate():
            if thread.name.startswith(prefix) and thread.is_alive():
                thread.join(timeout=180)
                assert not thread.is_alive()


@pytest.fixture(autouse=True)
def validate_figures(monkeypatch):
    """Pass every figure through plotly's constructor, which validates the values that `assemble_figure` does not."""

    def assemble_and_validate(traces, layout):
        go.Figure(traces, layout)
        return assembly.assemble_figure(traces, layout)

    monkeypatch.setattr(theme, "assemble_figure", assemble_and_validate)
