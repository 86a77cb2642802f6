"""Label the best node of a LON and the nodes where runs ended, and position the labels without overlap.

Positions and sizes are complex numbers, in pixels from the panel's lower left corner.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lonlab._base.summary import count_distinguishing_digits
from lonlab.errors import LonlabError, require_int
from lonlab.figures.network.descriptions import get_path_noun, get_plateau_sizes
from lonlab.figures.network.fitness_axis import FitnessAxis
from lonlab.figures.network.geometry import LABELLED_ROLES, Geometry, count_path_ends
from lonlab.figures.panels import get_axes, get_axis_suffix
from lonlab.figures.text import measure_height, measure_width
from lonlab.figures.theme import SLATE, Spec, escape_text
from lonlab.figures.ticks import format_numbers
from lonlab.lon.network import LON

_MAX_LABELS = 12
# The candidate positions of a label: eight directions, of which below is preferred, at three distances.
_DIRECTIONS = np.tile([-1j, 1, -1, 1 - 1j, -1 - 1j, 1j, 1 + 1j, -1 + 1j], 3)
_DISTANCE_STEPS = np.repeat([0, 1, 2], 8)
_UNLABELLED_SYMBOLS = ("circle", "square", "hexagon")
_MAX_COST = 100  # of covering another label, or of leaving the panel


def set_custom_labels(geometry: Geometry, lon: LON, labels: Mapping[int, str] | pd.Series) -> None:
    """Set the column `label` from `labels`, whose keys are nodes of `lon`, and extend the hover labels."""
    if not isinstance(labels, Mapping | pd.Series):
        raise LonlabError(f"labels must be a dict from node indices to text, not {type(labels).__name__}")
    texts = {require_int("a key of labels", node, 0, len(lon) - 1): escape_text(text) for node, text in labels.items()}
    names = lon.solutions.take(np.array(list(texts), int)).to_names()  # a compressed view has other node indices
    text_by_name, nodes = dict(zip(names, texts.values(), strict=True)), geometry.nodes
    nodes.label = [text_by_name.get(name, "") for name in nodes.name]
    nodes.hover = np.where(nodes.label == "", nodes.hover, nodes.hover + "<br>" + nodes.label)


def build_labels(geometry: Geometry, axis: FitnessAxis) -> Iterator[Spec]:
    """Yield one annotation per plateau with its fitness and the runs that ended on it, most important first."""
    lon, nodes = geometry.lon, geometry.nodes
    nodes = nodes[(np.isin(nodes.role, LABELLED_ROLES) | (nodes.label != "")) & ~nodes.is_copy]
    plateaus, indices = np.unique(lon.plateau[nodes.node], return_inverse=True)
    end_counts = count_path_ends(lon, lon.plateau, plateaus)[indices]
    ends, quality = end_counts.sum(axis=1), lon.quality[nodes.node]
    is_end, is_worse = nodes.role == "end", quality < quality.max(initial=-np.inf)
    order = np.lexsort([-nodes.diameter, -lon.ends[nodes.node], is_end, -ends, nodes.label == "", is_worse])
    order = order[np.sort(np.unique(indices[order], return_index=True)[1])]  # the first node of each plateau
    order = order[(~is_end | (ends > 1) | (nodes.label != "") | (len(order) <= 6))[order]][:_MAX_LABELS]
    values, noun, plateau_sizes = nodes.fitness[order].tolist(), get_path_noun(lon), get_plateau_sizes(lon)
    texts = format_numbers(values, count_distinguishing_digits(values, 5))
    for row, counts, text, y in zip(nodes[order], end_counts[order], texts, axis.get_position(values), strict=True):
        if plateau_sizes[row.node] > 1 and not (lon.names and counts.any()):
            text += f"<br>{lon.size[row.node]:,} solutions"
        elif counts.sum() > (0 if row.role == "best" or lon.names else 1):
            text += f"<br>{_format_end_counts(geometry, counts)} {noun}{'s' if counts.sum() > 1 else ''}"
        if row.label:
            text += f"<br>{row.label}"
        style = {"font": {"size": 11}, "bgcolor": "rgba(255,255,255,0.75)", "borderpad": 0}
        yield {"name": "node", "x": row.x, "y": float(y), "text": text, **style}


def _format_end_counts(geometry: Geometry, counts: np.ndarray) -> str:
    """Return the total of `counts`; in a merged network, as a sum with each term in its search's colour."""
    if not geometry.lon.names:
        return f"{counts.sum():,}"
    terms = zip(counts @ geometry.membership, geometry.colours, strict=True)
    return " + ".join(f"<b><span style='color:{colour}'>{count:,}</span></b>" for count, colour in terms if count)


def position_labels(traces: list[Spec], layout: Spec, size: complex, shrinkage: float = 0) -> None:
    """Set the offset of each annotation named "node", and hide those that do not fit. Earlier ones have priority.

    `size` is that of a panel. The labels stay apart if a narrow window reduces its width by the fraction `shrinkage`.
    """
    for panel, (x_axis, y_axis) in enumerate(zip(get_axes(layout, "x"), get_axes(layout, "y"), strict=True)):
        x_id = f"x{get_axis_suffix(panel)}"
        annotations = layout.get("annotations", [])
        labels = [label for label in annotations if (label.get("name"), label.get("xref")) == ("node", x_id)]
        node_traces = [trace for trace in traces if "customdata" in trace and trace.get("xaxis") == x_id]
        if labels and node_traces:
            _position_panel_labels(labels, node_traces, x_axis["range"], y_axis["range"], size, shrinkage)


def _position_panel_labels(
    labels: list[Spec], traces: list[Spec], x_range: list[float], y_range: list[float], size: complex, shrinkage: float
) -> None:
    def convert_to_pixels(x: ArrayLike, y: ArrayLike) -> np.ndarray:
        x_fraction = np.subtract(x, x_range[0]) / (x_range[1] - x_range[0])
        y_fraction = np.subtract(y, y_range[0]) / (y_range[1] - y_range[0])
        return size.real * x_fraction + 1j * size.imag * y_fraction

    nodes = np.concatenate([convert_to_pixels(trace["x"], trace["y"]) for trace in traces])
    radii = np.concatenate([trace["marker"]["size"] for trace in traces]) / 2
    is_unlabelled = np.isin(np.concatenate([trace["marker"]["symbol"] for trace in traces]), _UNLABELLED_SYMBOLS)
    anchors = convert_to_pixels([label["x"] for label in labels], [label["y"] for label in labels])
    # Each obstacle is a box with a centre, a half size, and the cost of covering it.
    centres, half_sizes, obstacle_costs = nodes, radii * (1 + 1j), np.where(is_unlabelled, 1.0, 5.0)
    anchor_x = nodes.real  # of the node to which each obstacle is attached
    for rank, (label, anchor) in enumerate(zip(labels, anchors, strict=True)):
        text, font_size = label["text"], label["font"]["size"]
        half_size = complex(measure_width(text, font_size) + 5, measure_height(text, font_size)) / 2
        standoff = 1.15 * radii[np.abs(nodes - anchor).argmin()]
        gaps = standoff + 2 + font_size * (0.5 * (_DIRECTIONS != -1j) + 1.3 * _DISTANCE_STEPS)
        gaps = gaps / np.abs(_DIRECTIONS)
        x = anchor.real + _DIRECTIONS.real * (half_size.real + gaps)
        y = anchor.imag + _DIRECTIONS.imag * (half_size.imag + gaps)
        candidates = x.clip(half_size.real, size.real - half_size.real + font_size / 2) + 1j * y
        line_midpoints = anchor + _DIRECTIONS * (gaps + standoff / np.abs(_DIRECTIONS)) / 2
        # Another label's box is extended over the distance that it moves, relative to `anchor`, as the panel shrinks.
        is_label = obstacle_costs == _MAX_COST
        shifts = (anchor.real - anchor_x) * shrinkage / 2 * is_label
        covers = _are_inside(candidates, centres + shifts, half_size + half_sizes + abs(shifts))
        crosses = _are_inside(line_midpoints, centres[is_label], half_sizes[is_label])
        costs = covers @ obstacle_costs + _MAX_COST * crosses.sum(axis=1)
        costs += _MAX_COST * ((y < half_size.imag - 1.2 * font_size) | (y > size.imag - half_size.imag))
        # A label that is nearer to another labelled node would be read as that node's.
        anchor_distances = _measure_distances(candidates, anchors, half_size)
        costs += 2.5 * (anchor_distances.min(axis=1) < anchor_distances[:, rank]) + 0.4 * _DISTANCE_STEPS
        best = costs.argmin()
        offset = candidates[best] - anchor
        # A line connects the label to its node, unless it is directly below it.
        line = {"arrowhead": 0, "arrowwidth": 1, "arrowcolor": SLATE if best else "rgba(0,0,0,0)", "standoff": standoff}
        label |= {"showarrow": True, "ax": round(offset.real), "ay": round(-offset.imag), **line}
        label["visible"] = bool(rank == 0 or costs[best] < (3 if rank < 3 else 1))
        if label["visible"]:
            centres = np.append(centres, [candidates[best], line_midpoints[best]])
            half_sizes = np.append(half_sizes, [half_size, 0])
            obstacle_costs = np.append(obstacle_costs, [_MAX_COST, 5])
            anchor_x = np.append(anchor_x, [anchor.real] * 2)


def _are_inside(points: np.ndarray, centres: np.ndarray, half_sizes: np.ndarray) -> np.ndarray:
    """Return a matrix of `points` by boxes: whether the point is inside the box."""
    offsets = points[:, None] - centres
    return (abs(offsets.real) <= half_sizes.real) & (abs(offsets.imag) <= half_sizes.imag)


def _measure_distances(points: np.ndarray, centres: np.ndarray, half_size: complex) -> np.ndarray:
    """Return a matrix of `points` by boxes: the distance from the point to the box, which is 0 inside it."""
    offsets = points[:, None] - centres
    return np.hypot((abs(offsets.real) - half_size.real).clip(0), (abs(offsets.imag) - half_size.imag).clip(0))
