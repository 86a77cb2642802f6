"""Describe the nodes of a LON in words, for hover labels and explorers."""

import numpy as np

from lonlab.figures.text import format_quantity
from lonlab.figures.theme import escape_text
from lonlab.lon.network import LON

_MAX_NAME_LENGTH, _MAX_LISTED_SEARCHES = 100, 10


def get_path_noun(lon: LON) -> str:
    """Return what `lon.ends` counts: "run", or "path" if restarts have split some runs into several paths."""
    has_restarts = lon.trajectories is not None and lon.trajectories.ends_path.sum() > lon.runs
    return "path" if has_restarts else "run"


def get_plateau_sizes(lon: LON) -> np.ndarray:
    """Return by node the solutions of a plateau that it stands for. The solutions of a location count as one."""
    return lon.size if lon.representatives is None else np.ones_like(lon.size)


def describe_funnel(lon: LON, node: int) -> str:
    """Return a phrase that says which funnel `node` belongs to."""
    if lon.basins.shared[node]:
        return "in several funnels"
    if not lon.basins.reaches[node]:
        return "in no funnel"
    return f"{'sink of' if lon.in_sink[node] else 'in'} funnel {lon.basins.sink[node]}"


def build_hover_text(lon: LON, node: int, name: str, loop_weight: float, end_counts: np.ndarray, noun: str) -> str:
    """Return the hover label of `node`. `end_counts` has one element per search, and counts `noun`s."""
    lines = [
        f"<b>{escape_text(name[:_MAX_NAME_LENGTH])}{'…' * (len(name) > _MAX_NAME_LENGTH)}</b>",
        f"node {node}, {describe_funnel(lon, node)}",
        f"fitness {lon.fitness[node]:.8g}, strength {lon.strength[node]:g}",
    ]
    if lon.size[node] > 1:
        lines.append(f"{'plateau of ' * (lon.representatives is None)}{lon.size[node]:,} solutions")
    if loop_weight:
        lines.append(f"self-loop weight {loop_weight:.4g}")
    if lon.names:
        searches = np.flatnonzero(lon.visited_by[node])
        for search in searches[:_MAX_LISTED_SEARCHES]:
            ending = f", {format_quantity(end_counts[search], noun)} ended here" if end_counts[search] else ""
            lines.append(f"visited by {escape_text(lon.names[search])}{ending}")
        if len(searches) > _MAX_LISTED_SEARCHES:
            lines.append(f"and by {len(searches) - _MAX_LISTED_SEARCHES:,} more")
    elif lon.ends[node]:
        lines.append(f"{format_quantity(lon.ends[node], noun)} ended here")
    return "<br>".join(lines)
