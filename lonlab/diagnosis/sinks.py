"""The escape distances of a LON's sinks, as labels for its figure or as a metric of a sweep."""

from math import inf, isnan

import pandas as pd

from lonlab.diagnosis.measurements import measure_escape
from lonlab.errors import LonlabError, require_type
from lonlab.landscape.blackbox import Problem, require_problem
from lonlab.lon.mining import mine_trace
from lonlab.lon.network import LON
from lonlab.trace.trace import Trace


def find_sink_escapes(source: LON | Trace, problem: Problem | None = None) -> pd.DataFrame:
    """Return the escape distance of each sink of a LON that is not at the optimum.

    Parameters
    ----------
    source
        A LON, or a trace, which is mined. A node that is a location stands for its best solution.
    problem
        The landscape or black box over bits. The default is the landscape that was searched.

    Returns
    -------
    DataFrame
        A row per sink, indexed by its strongest node: the `fitness`, the `distance` and `variables` of the smallest
        improving move that was found (NaN if none was), the `lower_bound` of that distance, and a `label` for
        ``plot(lon, labels=table.label)``. The best node of the LON serves as the reference of `find_escape`.

    Examples
    --------
    >>> import lonlab
    >>> lon = lonlab.exact_lon(lonlab.generate("2_4_0", "deceptive-trap"))
    >>> lonlab.find_sink_escapes(lon).label.tolist()
    ['escape 4', 'escape 4', 'escape 4']
    """
    require_type("source", source, LON | Trace, "a LON or a Trace")
    lon = mine_trace(source) if isinstance(source, Trace) else source
    problem = lon.landscape if problem is None else problem
    if problem is None:
        raise LonlabError("source has no landscape, as for a black box or a file; pass problem")
    require_problem(problem)
    nodes = [int(sink[lon.strength[sink].argmax()]) for sink in lon.sinks]
    nodes = [node for node in nodes if lon.optimum is None or not lon.optimal[node]]
    node_solutions = lon.representatives or lon.solutions
    best_solution, *solutions = node_solutions.take([int(lon.quality.argmax()), *nodes]).to_names()
    rows = [measure_escape(problem, solution, best_solution) for solution in solutions]
    table = pd.DataFrame(rows, pd.Index(nodes, int, name="node"), ["distance", "lower_bound", "variables"])
    table.insert(0, "fitness", lon.fitness[nodes])
    labels = [f"escape {format_bounds(row.lower_bound, row.distance)}" for row in table.itertuples()]
    return table.astype({"distance": float, "lower_bound": float}).assign(label=labels)


def format_bounds(lower_bound: float, distance: float) -> str:
    """Return an escape distance as text: "8", "4 to 12", "≥ 4", or "none" for a global optimum."""
    if lower_bound == inf:
        return "none"
    if isnan(distance):
        return f"≥ {lower_bound:.0f}"
    return f"{distance:.0f}" if distance == lower_bound else f"{lower_bound:.0f} to {distance:.0f}"
