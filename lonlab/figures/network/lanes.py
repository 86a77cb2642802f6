"""Give each search of a merged network a vertical lane that contains all of its paths.

A node that several searches visited is drawn in a central lane, and copied into the lane of each of them. Edges
therefore stay within a lane. Copies have the same fitness, so one horizontal line joins them.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from textwrap import shorten

import numpy as np

from lonlab.figures.network.geometry import Geometry, compute_diameters
from lonlab.figures.network.thinning import SHARED
from lonlab.figures.theme import SLATE, Spec, apply_opacity, escape_text

_SHARED_WIDTH = 0.2  # of the panel
_MAX_TITLE_LENGTH = 60  # characters in the width of the panel


def split_into_lanes(geometry: Geometry, scale: float = 1) -> Geometry:
    """Return a merged network's `geometry` with lanes and copies, and any other one unchanged."""
    lon, nodes, edges = geometry.lon, geometry.nodes, geometry.edges
    if lon.searches is None:
        return geometry
    visits = lon.searches.merge(nodes.node, np.arange(len(nodes)), len(nodes))
    strength, starts, ends = (counts @ geometry.membership for counts in (visits.strength, visits.starts, visits.ends))
    rows, groups = np.nonzero((strength > 0) & (nodes.group == SHARED)[:, None])
    copies, edges = nodes[rows].view(np.recarray), edges.copy()
    masks = {"best": copies.role == "best", "end": ends[rows, groups] > 0, "start": starts[rows, groups] > 0}
    copies.role = np.select(list(masks.values()), list(masks), "node")
    copies.group, copies.colour, copies.is_copy = groups, np.array(geometry.colours)[groups], True
    row_in_lane = np.tile(np.arange(len(nodes))[:, None], len(geometry.colours))
    row_in_lane[rows, groups] = len(nodes) + np.arange(len(rows))
    edges.source, edges.target = row_in_lane[edges.source, edges.group], row_in_lane[edges.target, edges.group]
    strength = np.append(lon.strength[nodes.node], strength[rows, groups])
    nodes = np.concatenate([nodes, copies]).view(np.recarray)
    nodes.diameter = scale * compute_diameters(lon.plateau[nodes.node], strength, nodes.role)
    return replace(geometry, nodes=nodes, edges=edges, lanes=_compute_lanes(nodes.group))


def _compute_lanes(node_groups: np.ndarray) -> dict[int, tuple[float, float]]:
    """Return the left and right border of each group's lane. The lane of SHARED is in the middle."""
    groups, counts = np.unique(node_groups[node_groups != SHARED], return_counts=True)
    widths, middle = (1 - _SHARED_WIDTH) * counts**0.25 / (counts**0.25).sum(), (len(groups) + 1) // 2
    if SHARED in node_groups:
        groups, widths = np.insert(groups, middle, SHARED), np.insert(widths, middle, _SHARED_WIDTH)
    return dict(zip(groups.tolist(), pairwise(np.append(0, widths.cumsum() / widths.sum()).tolist()), strict=True))


def get_group_names(geometry: Geometry) -> list[str]:
    """Return a name for each group of searches."""
    groups = [np.array(geometry.lon.names)[is_member] for is_member in geometry.membership.T]
    return [", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more" for names in groups]


def build_lane_shapes(geometry: Geometry) -> Iterator[Spec]:
    """Yield the titled background of each lane. A title is shortened to the lane's width; the legend has all of it."""
    for group, (left, right) in geometry.lanes.items():
        name, colour = [*get_group_names(geometry), "shared"][group], [*geometry.colours, SLATE][group]
        text = escape_text(shorten(name, max(1, int(_MAX_TITLE_LENGTH * (right - left))), placeholder="…"))
        label = {"text": text, "font": {"color": colour}, "textposition": "top center", "yanchor": "bottom"}
        fill = apply_opacity(colour, 0 if group == SHARED else 0.06)
        style = {"fillcolor": fill, "line": {"width": 0}, "layer": "below", "label": label | {"padding": 0}}
        yield {"type": "rect", "x0": left + 0.004, "x1": right - 0.004, "y0": 0, "y1": 1, **style}
