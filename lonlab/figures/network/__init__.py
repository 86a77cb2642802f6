"""The LON figure of the thesis's section 7.2.1, in two or three dimensions, alone or beside others."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from lonlab._values.ties import get_sign
from lonlab.errors import LonlabError, require_choice, require_int
from lonlab.figures import panels
from lonlab.figures.network.descriptions import get_path_noun
from lonlab.figures.network.fitness_axis import FitnessAxis, fit_fitness_axis
from lonlab.figures.network.geometry import Geometry, build_geometry, set_colours, set_positions
from lonlab.figures.network.labels import build_labels, position_labels, set_custom_labels
from lonlab.figures.network.lanes import build_lane_shapes, split_into_lanes
from lonlab.figures.network.network_2d import build_traces_2d
from lonlab.figures.network.network_3d import draw_3d
from lonlab.figures.provenance import get_network_provenance
from lonlab.figures.text import format_quantity
from lonlab.figures.theme import PALETTE, WIDTH, Spec, create_figure, escape_text
from lonlab.lon.network import LON

VIEWS = ("lon", "attractors", "cmlon", "3d")
MAX_SIDE_BY_SIDE = 12
_TITLES = {"attractors": "Attractor network", "cmlon": "Compressed monotonic LON"}
_PANEL_HEIGHT = 450


def plot(
    lon: LON,
    view: str = "lon",
    *,
    title: str | None = None,
    note: str = "",
    labels: Mapping[int, str] | pd.Series | None = None,
    best_at_bottom: bool = True,
    stretch: bool | None = None,
    layout_with: LON | Sequence[LON] = (),
    max_nodes: int = 600,
    max_edges: int = 900,
) -> go.Figure:
    """Draw a LON. Height is fitness, colour is the funnel, and size grows with strength.

    The optimum is a star, and its funnel is blue. A run that ended elsewhere ended at a red cross, or at a sink,
    which is a diamond. In a merged network each search has a colour, and a lane with all of its paths. A node that
    several searches visited is grey, and a horizontal line joins it to its copy in the lane of each. Beyond seven
    searches, colours and lanes are reused. With `layout_with` and in three dimensions there are no lanes or copies.

    A label gives the fitness of a plateau and the number of runs that ended anywhere on it. If runs were restarted,
    it counts paths instead: a run is one path, and one more for each restart.

    Parameters
    ----------
    lon
        The network, from `mine` or `exact_lon`.
    view
        "lon", "attractors", "cmlon" or "3d".
    title, note
        The heading, and a smaller line below it.
    labels
        Text by index in `lon.nodes`. It is added to a drawn node's hover label, and to its label if there is room.
    best_at_bottom
        Whether funnels run down the page, as in the thesis.
    stretch
        Whether values near the best get more of the axis. By default they do if the runs end close to the best.
    layout_with
        Other LONs of the same problem. Figures that name each other's LONs get the same axis and colours, and show
        a solution at the same position.
    max_nodes, max_edges
        The most that are drawn, not counting copies. The subtitle says what is omitted.

    Returns
    -------
    plotly.graph_objects.Figure
        Each node's marker has ``[panel, node]`` as its `customdata`.

    Examples
    --------
    >>> import lonlab
    >>> lon = lonlab.exact_lon(lonlab.generate("2_4_0", "deceptive-trap"))
    >>> lonlab.plot(lon).layout.title.subtitle.text
    '4 nodes · 4 sinks · size shows strength'
    """
    require_choice("view", view, VIEWS)
    lons = [lon, *(layout_with if isinstance(layout_with, list | tuple) else [layout_with])]
    geometries = _build_geometries(lons, view, max_nodes, max_edges)
    axis = _fit_axis(geometries, stretch)
    if len(lons) == 1 and view != "3d":
        geometries = [split_into_lanes(geometries[0])]
    set_positions(geometries, axis, WIDTH)
    geometry = geometries[0]
    if labels is not None:
        set_custom_labels(geometry, lon, labels)
    if view == "3d":
        traces, layout = draw_3d(geometry, axis, best_at_bottom)
    else:
        traces, layout = _draw_2d([geometry], [""], axis, best_at_bottom)
    lines = [str(note), _describe_network(geometry)]
    if geometry.omissions:
        lines.append("Not drawn: " + "; ".join(geometry.omissions))
    title = title or _TITLES.get(view, "Search trajectory network" if lon.names else "Local Optima Network")
    layout["meta"] = get_network_provenance([lon])
    figure = create_figure(traces, layout, title, "\n".join(filter(None, lines)))
    figure._lons = {"": geometry.lon}  # explorers look up the clicked node here
    return figure


def plot_side_by_side(
    lons: Mapping[str, LON],
    title: str = "One landscape, several searches",
    stretch: bool | None = None,
    *,
    note: str = "",
    same_layout: bool = False,
    max_nodes: int = 200,
    max_edges: int = 260,
) -> go.Figure:
    """Draw several LONs of one problem on a common fitness axis. A funnel has the same colour in each.

    Parameters
    ----------
    lons
        Up to 12 networks by their names.
    title, stretch, note, max_nodes, max_edges
        As for `plot`; the limits hold for each panel.
    same_layout
        Show a solution at the same position in every panel, so that the panels differ only where the LONs do.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import lonlab
    >>> problem = lonlab.generate("3_4_0", "deceptive-trap")
    >>> lons = {f"{flips} flips": lonlab.mine(lonlab.ILS(flips).run(problem, runs=5)) for flips in (2, 4)}
    >>> lonlab.plot_side_by_side(lons, same_layout=True).layout.grid.columns
    2
    """
    if not isinstance(lons, Mapping):
        raise LonlabError(f'lons must be a dict such as {{"a": lon_a, "b": lon_b}}, not {type(lons).__name__}')
    count = require_int("len(lons)", len(lons), 1, MAX_SIDE_BY_SIDE)
    scale = 0.8 if count > 1 else 1
    geometries = _build_geometries(list(lons.values()), "lon", max_nodes, max_edges, scale)
    axis, panel_width = _fit_axis(geometries, stretch), 0.88 * WIDTH / panels.choose_column_count(count)
    if same_layout:
        set_positions(geometries, axis, panel_width)
    else:
        geometries = [split_into_lanes(geometry, scale) for geometry in geometries]
        for geometry in geometries:
            set_positions([geometry], axis, panel_width)
    titles = [
        escape_text(name) + (f": {lon.successes:,} of {lon.runs:,} succeed" if lon.successes is not None else "")
        for name, lon in lons.items()
    ]
    traces, layout = _draw_2d(geometries, titles, axis, best_at_bottom=True)
    lines = [str(note)]
    for name, geometry in zip(lons, geometries, strict=True):
        if geometry.omissions:
            lines.append(f"Not drawn of {name}: {'; '.join(geometry.omissions)}")
    layout["meta"] = get_network_provenance(list(lons.values()))
    figure = create_figure(traces, layout, title, "\n".join(filter(None, lines)))
    figure._lons = dict(lons)
    return figure


def _build_geometries(lons: list[LON], view: str, max_nodes: int, max_edges: int, scale: float = 1) -> list[Geometry]:
    """Validate the arguments, and return the coloured geometry of the `view` of each LON."""
    for lon in lons:
        if not isinstance(lon, LON):
            raise LonlabError(f"expected a LON, not {type(lon).__name__}; lonlab.mine(trace) returns one")
    if len({lon.minimize for lon in lons}) > 1:
        raise LonlabError("LONs with minimize=True and minimize=False cannot share a fitness axis")
    limits = require_int("max_nodes", max_nodes, 3, 20_000), require_int("max_edges", max_edges, 0)
    quality = max(lon.quality.max() for lon in lons)
    best_fitness = float(get_sign(lons[0].minimize) * quality) if np.isfinite(quality) else None
    if view in _TITLES:
        lons = [lon.attractor_network() if view == "attractors" else lon.cmlon() for lon in lons]
    geometries = [build_geometry(lon, *limits, best_fitness, scale) for lon in lons]
    set_colours(geometries)
    return geometries


def _fit_axis(geometries: list[Geometry], stretch: bool | None) -> FitnessAxis:
    optima = [geometry.lon.optimum for geometry in geometries if geometry.lon.optimum is not None]
    fitness = np.concatenate([*(geometry.nodes.fitness for geometry in geometries), optima])
    end_fitness = np.concatenate([_get_end_fitness(geometry) for geometry in geometries])
    return fit_fitness_axis(fitness, end_fitness, geometries[0].lon.minimize, stretch)


def _get_end_fitness(geometry: Geometry) -> np.ndarray:
    """Return the fitness of the non-best attractors, or if there are none, of the best nodes' predecessors."""
    nodes, edges = geometry.nodes, geometry.edges
    is_best, fitness = nodes.role == "best", nodes.fitness
    is_failure = geometry.lon.attractor[nodes.node] & ~is_best
    return fitness[is_failure] if is_failure.any() else fitness[edges.source[is_best[edges.target]]]


def _draw_2d(
    geometries: list[Geometry], titles: list[str], axis: FitnessAxis, best_at_bottom: bool
) -> tuple[list[Spec], Spec]:
    """Return the traces and the layout of a figure with one panel per geometry."""
    traces: list[Spec] = []
    layout: Spec = {"shapes": []}
    for panel, (title, geometry) in enumerate(zip(titles, geometries, strict=True)):
        panel_traces = list(build_traces_2d(geometry, axis, panel, weights_in_legend=len(geometries) == 1))
        y_axis = axis.build_layout(best_at_bottom) | ({"matches": "y"} if panel else {})
        x_id, y_id = panels.add_panel(layout, panel_traces, {"range": [-0.04, 1.04], "visible": False}, y_axis, title)
        layout["annotations"] += [label | {"xref": x_id, "yref": y_id} for label in build_labels(geometry, axis)]
        layout["shapes"] += [shape | {"xref": x_id, "yref": f"{y_id} domain"} for shape in build_lane_shapes(geometry)]
        traces += panel_traces
    column_count = panels.choose_column_count(len(geometries))
    height = _PANEL_HEIGHT if column_count == len(geometries) else 0.75 * _PANEL_HEIGHT
    panels.arrange_panels(layout, column_count, height)
    layout["height"] += panels.measure_legend_height(traces)
    shrinkage = 0.5 if geometries[0].nodes.label.any() else 0  # custom labels are wide enough to collide
    position_labels(traces, layout, complex(panels.compute_panel_width(layout, column_count)[0], height), shrinkage)
    return traces, layout


def _describe_network(geometry: Geometry) -> str:
    """Return the subtitle with the numbers of nodes, sinks and successes."""
    lon, trajectories = geometry.lon, geometry.lon.trajectories
    parts = [format_quantity(len(lon), "node")]
    if lon.names:
        parts.append(f"{(lon.visited_by.sum(axis=1) > 1).sum():,} shared")
    else:
        parts.append(format_quantity(len(lon.sinks), "sink"))
    if trajectories is not None and lon.successes is not None:
        if 0 < len(lon.names) <= len(PALETTE):
            outcomes = zip(lon.names, trajectories.successes, trajectories.runs, strict=True)
            counts = ", ".join(f"{name} {successes:,} of {runs:,}" for name, successes, runs in outcomes)
            parts.append(f"runs that reach the optimum: {counts}")
        else:
            parts.append(f"{lon.successes:,} of {lon.runs:,} runs reach the global optimum")
    if trajectories is not None and get_path_noun(lon) == "path":
        runs = format_quantity(sum(trajectories.runs), "run")
        parts.append(f"restarts split {runs} into {trajectories.ends_path.sum():,} paths")
    if lon.optimum is None:
        has_blue = not lon.names and geometry.nodes.in_best_funnel.any()
        parts.append("optimum unknown" + (", so blue is the funnel of the best value seen" if has_blue else ""))
    return " · ".join([*parts, "size shows strength"])
