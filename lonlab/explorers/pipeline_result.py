"""The values that an explorer's steps computed for one set of choices."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

import plotly.graph_objects as go

import lonlab
from lonlab.explorers.inputs import Choices, Options
from lonlab.landscape.mk_landscape import Landscape
from lonlab.lon.network import LON
from lonlab.trace.trace import Trace

Value = TypeVar("Value")


@dataclass
class PipelineResult:
    choices: Choices  # after each dependent control has moved to its nearest option
    values: list[Any]  # the source unless it is a function, then the value of each step
    statements: list[tuple[object, object]] = field(default_factory=list)  # by step: its call and its value
    options: dict[str, Options] = field(default_factory=dict)  # of the controls that depend on a step's value
    uses_view_inputs: bool = False  # false if the last step returned a figure
    caption: str = ""
    figure_json: str = ""
    landscape_argument: object = None  # the value of the control named "landscape"

    @property
    def figure(self) -> go.Figure:
        return self.values[-1]

    @property
    def lons(self) -> dict[str, LON]:
        """The networks in the figure, by panel name."""
        return dict(getattr(self.figure, "_lons", {}))

    @property
    def trace(self) -> Trace | None:
        traces = [trace for lon in self.lons.values() for trace in lon.traces.values()]
        return traces[0] if traces else self.find_latest(Trace)

    @property
    def lon(self) -> LON | None:
        for lon in (*self.lons.values(), self.find_latest(LON)):
            if lon is not None:
                return lon
        return None if self.trace is None else lonlab.mine(self.trace)

    @property
    def landscape(self) -> Landscape | None:
        return self.find_landscape(next(iter(self.lons.values()), None) or self.trace)

    def find_latest(self, value_type: type[Value]) -> Value | None:
        """Return the last of `values` that is a `value_type`, or None."""
        return next((value for value in reversed(self.values) if isinstance(value, value_type)), None)

    def find_landscape(self, source: LON | Trace | None) -> Landscape | None:
        """Return the landscape of `source`, or else of a step, or else of the `landscape` control."""
        candidates = (source and source.landscape, self.find_latest(Landscape), self.landscape_argument)
        return next((candidate for candidate in candidates if isinstance(candidate, Landscape)), None)
