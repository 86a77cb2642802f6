"""Build the traces of a LON in two dimensions: edges, self-loops and nodes."""

from collections.abc import Iterator

import numpy as np

from lonlab.figures.network.descriptions import get_path_noun, get_plateau_sizes
from lonlab.figures.network.fitness_axis import FitnessAxis
from lonlab.figures.network.geometry import Geometry
from lonlab.figures.network.lanes import get_group_names
from lonlab.figures.panels import build_legend_entry
from lonlab.figures.theme import BLUE, GREY, INK, ORANGE, SLATE, VERMILION, Spec, apply_opacity, escape_text
from lonlab.figures.ticks import format_numbers
from lonlab.lon.network import LON

_WORSENING_COLOUR = "#A03CB4"
_MAX_ARROWHEADS = 150


def build_traces_2d(geometry: Geometry, axis: FitnessAxis, panel: int, weights_in_legend: bool) -> Iterator[Spec]:
    """Yield the traces of one panel, from back to front."""
    nodes, lon = geometry.nodes, geometry.lon
    x, y, diameters = nodes.x, axis.get_position(nodes.fitness), nodes.diameter
    if lon.optimum is not None and not lon.optimal.any():
        line = {"color": INK if lon.names else BLUE, "dash": "dash", "width": 1.5}
        name = f"optimum {format_numbers([lon.optimum], 6)[0]}, not found"
        heights = axis.get_position([lon.optimum] * 2)
        yield _build_decoration([0, 1], heights, "lines", line=line, name=name, legendrank=1400)
    if nodes.is_copy.any():
        yield _build_copy_links(nodes, y)
    for name, edges, line in group_edges(geometry):
        worsens = "dash" in line
        name = name if weights_in_legend or worsens else ""
        segments = build_segments(edges, x), build_segments(edges, y)
        yield _build_decoration(*segments, "lines", line=line, name=name, legendrank=2000)
        if worsens and len(edges) <= _MAX_ARROWHEADS:
            # Each edge has an invisible marker at its source, which orients the arrowhead at 60% of its length.
            points = (np.outer(v[edges.source], [1, 0.4]) + np.outer(v[edges.target], [0, 0.6]) for v in (x, y))
            arrow: Spec = {"symbol": "arrow", "angleref": "previous", "size": np.tile([0, 9], len(edges))}
            arrow |= {"color": line["color"], "opacity": 1, "line": {"width": 0}}
            arrow_x, arrow_y = map(np.ravel, points)
            yield _build_decoration(arrow_x, arrow_y, "markers", marker=arrow, legendgroup=name)
    if (has_loop := nodes.loop > 0).any() and not lon.names:
        loop = {"symbol": "circle-open", "size": 7, "color": SLATE, "opacity": 0.7}
        offset = {"size": (diameters[has_loop] * 0.5).clip(4), "angle": -135, "standoff": diameters[has_loop] * 0.6}
        yield _build_decoration(x[has_loop], y[has_loop], "markers", marker=loop | offset, legendgroup="self-loop")
        yield build_legend_entry("self-loop", mode="markers", marker=loop, legendrank=1500)
    markers = dict(_get_role_styles(lon).values())
    for rows, trace in build_node_traces(geometry, panel):
        yield trace | {"type": "scatter", "x": x[rows], "y": y[rows], "showlegend": False}
        if name := trace["name"]:
            rank = 100 - list(markers).index(name)
            yield build_legend_entry(name, mode="markers", marker=markers[name], legendrank=rank)
    if ((get_plateau_sizes(lon)[nodes.node] > 1) & np.isin(nodes.role, ["node", "shared"])).any():
        marker = {"symbol": "hexagon" if lon.names else "square", "size": 9, "color": SLATE}
        yield build_legend_entry("plateau", mode="markers", marker=marker, legendrank=1200)
    yield from build_search_legend(geometry)


def _build_copy_links(nodes: np.recarray, y: np.ndarray) -> Spec:
    """Return the horizontal lines that join each shared node to its copies."""
    rows = [np.flatnonzero(nodes.node == node) for node in np.unique(nodes.node[nodes.is_copy])]
    x = np.ravel([(nodes.x[each].min(), nodes.x[each].max(), np.nan) for each in rows])
    y = np.ravel([(y[each[0]], y[each[0]], np.nan) for each in rows])
    line = {"color": apply_opacity(GREY, float(np.clip(2.5 / np.sqrt(len(rows)), 0.25, 0.8))), "width": 1}
    return _build_decoration(x, y, "lines", line=line, name="same node")


def group_edges(geometry: Geometry) -> Iterator[tuple[str, np.recarray, Spec]]:
    """Yield the legend name, the edges and the line style of each class of edges.

    Improving edges have one of three widths, by the logarithm of their weight. At most 80 are wider than the first.
    """
    is_merged, colours = bool(geometry.lon.names), [*geometry.colours, SLATE]
    worsening, edges = geometry.edges[geometry.edges.worsens], geometry.edges[~geometry.edges.worsens]
    if len(edges):
        weights, max_counts = np.sort(edges.weight)[::-1], np.array([80, 20])
        thresholds = weights[-1] * (weights[0] / weights[-1]) ** np.array([0.2, 0.6])
        thresholds = np.maximum(thresholds, np.append(weights, 0)[max_counts.clip(max=len(weights))])
        levels = np.searchsorted(thresholds * (1 + 1e-9), edges.weight)
        opacity = float(np.clip((9 if is_merged else 5) / np.sqrt(len(edges)), 0.14, 0.55))
        for level, group in sorted(set(zip(levels.tolist(), edges.group.tolist(), strict=True))):
            rows = edges[(levels == level) & (edges.group == group)]
            limits = (format(weight, ".3g" if weight < 1 else ".0f") for weight in (min(rows.weight), max(rows.weight)))
            name = "" if is_merged else "edge weight " + "–".join(dict.fromkeys(limits))
            colour = apply_opacity(colours[group], [opacity, max(opacity, 0.4), 0.65][level])
            yield name, rows, {"width": [0.9, 1.7, 3][level], "color": colour}
    for group in np.unique(worsening.group):
        opacity = float(np.clip(6 / np.sqrt(len(worsening)), 0.35, 0.9))
        colour = apply_opacity(colours[group] if is_merged else _WORSENING_COLOUR, opacity)
        yield "worsening edge", worsening[worsening.group == group], {"width": 1.3, "color": colour, "dash": "dot"}


def build_segments(edges: np.recarray, coordinates: np.ndarray) -> np.ndarray:
    """Return the source and target coordinate of each edge, followed by a NaN that breaks the line."""
    return np.column_stack([coordinates[edges.source], coordinates[edges.target], np.full(len(edges), np.nan)]).ravel()


def build_node_traces(geometry: Geometry, panel: int) -> Iterator[tuple[np.ndarray, Spec]]:
    """Yield for each role its rows in `geometry.nodes`, largest first, and its trace without coordinates."""
    lon, order = geometry.lon, np.argsort(-geometry.nodes.diameter, kind="stable")
    for role, (name, style) in _get_role_styles(lon).items():
        rows = order[geometry.nodes.role[order] == role]
        if not len(rows):
            continue
        nodes = geometry.nodes[rows]
        is_plateau = (get_plateau_sizes(lon)[nodes.node] > 1) & (style["symbol"] == "circle")
        marker = style | {
            "symbol": np.where(is_plateau, "hexagon" if lon.names else "square", style["symbol"]).tolist(),
            "size": nodes.diameter.round(1),
            "color": nodes.colour.tolist(),
            "opacity": 1,
        }
        hover = {"hovertext": nodes.hover.tolist(), "hoverinfo": "text"}
        custom_data = [[panel, node] for node in nodes.node.tolist()]
        yield rows, {"mode": "markers", "marker": marker, "name": name, "customdata": custom_data, **hover}


def build_search_legend(geometry: Geometry) -> Iterator[Spec]:
    """Yield a legend entry for each colour of a merged network."""
    if not geometry.lon.names:
        return
    for label, colour in zip([*get_group_names(geometry), "several searches"], [*geometry.colours, GREY], strict=True):
        yield build_legend_entry(escape_text(label), mode="markers", marker={"color": colour, "size": 10}, legendrank=1)


def _get_role_styles(lon: LON) -> dict[str, tuple[str, Spec]]:
    """Return the legend name and the marker of each role, from back to front."""

    def build_marker(symbol: str, colour: str, size: int, outline: str = "white", width: float = 0.5) -> Spec:
        return {"symbol": symbol, "color": colour, "size": size, "line": {"color": outline, "width": width}}

    noun = get_path_noun(lon)
    best_name, failure = ("best seen", "not best") if lon.optimum is None else ("global optimum", "not optimal")
    if lon.names:
        return {
            "node": ("", build_marker("circle", GREY, 8)),
            "start": (f"start of a {noun}", build_marker("square", "white", 8, INK, 0.7)),
            "end": (f"end of a {noun}", build_marker("triangle-down", "white", 11, INK, 1)),
            "best": (best_name, build_marker("star", "white", 15, INK, 1)),
        }
    sink_name, sink_outline = (f"sink, where {noun}s ended", (VERMILION, 1.6)) if lon.runs else ("sink", (INK, 0.8))
    return {
        "shared": ("in several funnels", build_marker("circle", GREY, 9)),
        "node": ("in one funnel (colour)", build_marker("circle", BLUE, 9)),
        "end": (f"{noun} ended, {failure}", build_marker("x", VERMILION, 11)),
        "sink": (sink_name, build_marker("diamond", ORANGE, 11, *sink_outline)),
        "best": (best_name, build_marker("star", BLUE, 15, INK, 0.8)),
    }


def _build_decoration(x: object, y: object, mode: str, **style: object) -> Spec:
    """Return a scatter trace without hover labels."""
    return {"type": "scatter", "x": x, "y": y, "mode": mode, "hoverinfo": "skip", **style}
