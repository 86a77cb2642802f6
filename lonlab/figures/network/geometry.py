"""The position, size, role and colour of each drawn node of a LON."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from lonlab.figures.network.descriptions import build_hover_text, get_path_noun
from lonlab.figures.network.fitness_axis import FitnessAxis
from lonlab.figures.network.positions import compute_horizontal_positions, separate_markers
from lonlab.figures.network.thinning import SHARED, find_node_searches, rank_edges, select_nodes
from lonlab.figures.text import format_quantity
from lonlab.figures.theme import BLUE, GREEN, GREY, ORANGE, PINK, VERMILION, YELLOW, assign_colours
from lonlab.lon.moves import Moves
from lonlab.lon.network import LON

LABELLED_ROLES = ["best", "sink", "end"]
# Blue is reserved for the optimum's funnel, and red for failed runs.
_FUNNEL_COLOURS = np.array([ORANGE, GREEN, PINK, YELLOW, "#8C6D46", "#7E6BC4"])
_MIN_PANEL_WIDTH, _MIN_PANEL_HEIGHT = 470, 380  # as in a column of a paper; markers are separated at this size
_MAX_SEPARATED_NODES = 2000
_MIN_DIAMETERS = {"best": 19, "sink": 11, "end": 10, "start": 7}


@dataclass(frozen=True, eq=False)
class Geometry:
    """The drawn part of a LON.

    In a merged network, searches that have the same colour form a group. There are more searches than groups only
    if the palette is exhausted. `group` is an index into `colours`, or SHARED. An edge has one row for each group
    that took it. `nodes` and `edges` are record arrays, as pandas' overhead per operation would dominate a plot.
    """

    lon: LON
    nodes: np.recarray  # `build_geometry` lists the columns
    edges: np.recarray  # source, target (rows of `nodes`), weight, group, worsens
    omissions: list[str]
    colours: list[str]  # by group
    membership: np.ndarray  # searches by groups: whether the search is in the group
    lanes: dict[int, tuple[float, float]] = field(default_factory=dict)  # by group, the left and right border


def build_geometry(lon: LON, max_nodes: int, max_edges: int, best_fitness: float | None, scale: float = 1) -> Geometry:
    """Return the geometry, with `x` and `colour` still unset. `scale` multiplies the markers' diameters."""
    nodes, moves, omissions = select_nodes(lon, max_nodes, max_edges)
    is_best = lon.fitness == best_fitness if lon.optimum is None else lon.optimal
    roles = _assign_roles(lon, nodes, is_best)
    search_colours = assign_colours(lon.names)
    colours = list(dict.fromkeys(search_colours[name] for name in lon.names))
    groups = np.array([*(colours.index(search_colours[name]) for name in lon.names), SHARED])  # SHARED indexes itself

    adjacency = moves.to_adjacency_matrix()
    loop_weights, edges = adjacency.diagonal(), _list_edges(adjacency.tocoo(), lon.quality[nodes])
    if len(edges) > max_edges:
        omissions.append(f"{format_quantity(len(edges) - max_edges, 'edge')} between the drawn nodes")
        edges = rank_edges(edges, lon.quality[nodes])[:max_edges].view(np.recarray)
    if lon.names and len(edges):
        edges = _split_edges_by_group(edges, moves, groups[moves.search], len(colours))

    end_counts = count_path_ends(lon, np.arange(len(lon)), nodes) if lon.names else np.zeros((len(nodes), 0), int)
    names, noun = lon.solutions.take(nodes).to_names().tolist(), get_path_noun(lon)
    funnels, funnel_indices = np.unique(lon.basins.sink[nodes], return_inverse=True)
    sinks = [lon.sinks[funnel][0] for funnel in funnels]
    sink_names = lon.solutions.take(sinks).to_names().tolist()
    hover_rows = zip(nodes.tolist(), names, loop_weights.tolist(), end_counts, strict=True)
    records = _create_records(
        node=nodes,
        name=np.array(names, object),
        fitness=lon.fitness[nodes],
        diameter=scale * compute_diameters(lon.plateau[nodes], lon.strength[nodes], roles),
        role=roles.astype("U6"),
        group=groups[find_node_searches(lon, nodes)],
        funnel=np.array(sink_names, object)[funnel_indices],  # by name, to match other LONs
        in_sink=lon.in_sink[nodes],
        in_best_funnel=is_best[sinks][funnel_indices],
        loop=loop_weights,
        label=np.array("", object),
        hover=np.array([build_hover_text(lon, *row, noun) for row in hover_rows], object),
        is_copy=False,
        x=0.0,
        colour=GREY,
    )
    return Geometry(lon, records, edges, omissions, colours, groups[:-1, None] == np.arange(len(colours)))


def _assign_roles(lon: LON, nodes: np.ndarray, is_best: np.ndarray) -> np.ndarray:
    """Return the first role that applies to each of `nodes`."""
    if lon.names:
        masks = {"best": is_best, "end": lon.ends > 0, "start": lon.starts > 0}
    else:
        is_shared = lon.basins.shared | ~lon.basins.reaches
        masks = {"best": is_best, "sink": lon.in_sink, "end": lon.ends > 0, "shared": is_shared}
    return np.select([mask[nodes] for mask in masks.values()], list(masks), "node")


def _list_edges(matrix: sparse.coo_array, quality: np.ndarray) -> np.recarray:
    """Return the edges of the adjacency `matrix`, without self-loops."""
    worsens = quality[matrix.col] < quality[matrix.row]
    edges = _create_records(source=matrix.row, target=matrix.col, weight=matrix.data, group=SHARED, worsens=worsens)
    return edges[edges.source != edges.target]


def _split_edges_by_group(edges: np.recarray, moves: Moves, move_groups: np.ndarray, group_count: int) -> np.recarray:
    """Return a row for each of `edges` and each group that took it, with that group's weight."""
    matrices = [moves.select(move_groups == group).to_adjacency_matrix() for group in range(group_count)]
    weights = np.array([matrix[edges.source, edges.target] for matrix in matrices])
    groups, rows = np.nonzero(weights)
    edges = edges[rows].view(np.recarray)
    edges.group, edges.weight = groups, weights[groups, rows]
    return edges


def _create_records(**columns: ArrayLike) -> np.recarray:
    arrays = np.broadcast_arrays(*columns.values())
    return np.rec.fromarrays(arrays, [(name, array.dtype) for name, array in zip(columns, arrays, strict=True)])


def count_path_ends(lon: LON, node_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return a matrix of `keys` by searches: how many paths ended at a node with that key, each counted once."""
    if lon.trajectories is None:
        return np.zeros((len(keys), 1), int)
    indices = pd.Index(keys).get_indexer(node_keys)
    nodes = np.flatnonzero(indices >= 0)
    return lon.trajectories.merge(nodes, indices[nodes], len(keys)).ends


def set_positions(geometries: list[Geometry], axis: FitnessAxis, panel_width: float) -> None:
    """Set the column `x`, from 0 to 1. A solution has the same position in all `geometries`."""
    first, nodes = geometries[0], np.concatenate([each.nodes for each in geometries]).view(np.recarray)
    indices, edges, is_labelled = [np.arange(len(nodes))], first.edges, np.isin(nodes.role, LABELLED_ROLES)
    if len(geometries) > 1:
        codes = pd.factorize(nodes.name, sort=True)[0]  # sorted, so that the order of the LONs does not matter
        indices = np.split(codes, np.cumsum([len(each.nodes) for each in geometries])[:-1])
        aggregations = {"fitness": "max", "diameter": "max", "in_sink": "all", "funnel": "min"}
        nodes, is_labelled = pd.DataFrame(nodes).groupby(codes).agg(aggregations), np.bincount(codes, is_labelled) > 0
        table = pd.DataFrame(np.concatenate(list(map(_renumber_edges, (each.edges for each in geometries), indices))))
        nodes, edges = nodes.to_records(), table.groupby(["source", "target"])[["weight"]].sum().to_records()
    depths = axis.get_depth(nodes.fitness)
    if first.lanes:
        x = _compute_lane_positions(first, depths)
    else:
        x = compute_horizontal_positions(edges, -depths, nodes.in_sink, pd.factorize(nodes.funnel, sort=True)[0])
    if len(x) <= _MAX_SEPARATED_NODES:
        width, order = min(panel_width, _MIN_PANEL_WIDTH), np.lexsort([-nodes.diameter, ~is_labelled])
        x = separate_markers(x * width, depths * _MIN_PANEL_HEIGHT, nodes.diameter / 2 + 0.5, order, width) / width
    if first.lanes:
        x = x.clip(*(np.array([first.lanes[group] for group in nodes.group]) + np.array([0.01, -0.01])).T)
    for geometry, index in zip(geometries, indices, strict=True):
        geometry.nodes.x = x[index]


def set_colours(geometries: list[Geometry]) -> None:
    """Set the column `colour`: by search in a merged network, and otherwise by funnel, equally in all `geometries`."""
    nodes = np.concatenate([geometry.nodes for geometry in geometries]).view(np.recarray)
    sizes = Counter(sorted(nodes.funnel[~nodes.in_best_funnel & (nodes.role != "shared")]))
    ranks = {funnel: rank for rank, (funnel, _) in enumerate(sizes.most_common())}
    for geometry in geometries:
        nodes = geometry.nodes
        if geometry.lon.names:
            nodes.colour = np.array([*geometry.colours, GREY])[nodes.group]
        else:
            funnel_colours = _FUNNEL_COLOURS.take([ranks.get(funnel, 0) for funnel in nodes.funnel], mode="wrap")
            masks = [nodes.role == "best", nodes.role == "end", nodes.role == "shared", nodes.in_best_funnel]
            nodes.colour = np.select(masks, [BLUE, VERMILION, GREY, BLUE], funnel_colours)


def compute_diameters(plateaus: np.ndarray, strength: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """Return diameters in pixels that grow with strength, and have a minimum for each role."""
    smallest = float(np.clip(100 / np.sqrt(len(roles)), 4, 8))
    largest = 16 if np.bincount(plateaus).max() > 3 else 24  # a plateau puts many large nodes in one row
    strength = np.maximum(strength, 1) / max(strength.min(), 1)
    diameters = smallest * strength ** min(1 / 3, np.log(largest / smallest) / np.log(strength.max() + 1))
    for role, minimum in _MIN_DIAMETERS.items():
        mask = roles == role
        diameters[mask] = diameters[mask].clip(minimum * np.clip((30 / max(mask.sum(), 1)) ** 0.3, 0.55, 1))
    return diameters


def _compute_lane_positions(geometry: Geometry, depths: np.ndarray) -> np.ndarray:
    edges, x = geometry.edges, np.zeros(len(depths))
    for group, (left, right) in geometry.lanes.items():
        in_lane = geometry.nodes.group == group
        lane_edges = _renumber_edges(edges[in_lane[edges.source] & in_lane[edges.target]], in_lane.cumsum() - 1)
        zeros = np.zeros(in_lane.sum(), int)
        positions = compute_horizontal_positions(lane_edges, -depths[in_lane], in_sink=zeros > 0, funnels=zeros)
        fractions = (positions - positions.min()) / np.ptp(positions) if np.ptp(positions) and group != SHARED else 0.5
        x[in_lane] = left + (0.1 + 0.8 * fractions) * (right - left)
    return x


def _renumber_edges(edges: np.recarray, new_indices: np.ndarray) -> np.recarray:
    return _create_records(source=new_indices[edges.source], target=new_indices[edges.target], weight=edges.weight)
