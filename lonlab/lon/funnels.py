"""Plateaus, sinks and basins (thesis, section 4.1 and Algorithm 3)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from lonlab._base.frozen import make_read_only
from lonlab.lon.moves import Moves, find_reachable


class Plateaus(NamedTuple):
    """A subset of the nodes, grouped into plateaus."""

    nodes: np.ndarray
    plateau: np.ndarray  # by element of `nodes`
    first_node: np.ndarray  # by plateau
    is_sink: np.ndarray  # by plateau, whether no move leads to a better plateau


class Basins(NamedTuple):
    """The sinks that each node reaches."""

    sink: np.ndarray  # by node, the index of its nearest sink; valid where `reaches` is true
    reaches: np.ndarray  # by node, whether it reaches any sink
    shared: np.ndarray  # by node, whether it reaches several sinks


def find_plateaus(moves: Moves, quality: np.ndarray, nodes: np.ndarray) -> Plateaus:
    """Group `nodes` into plateaus: components that moves of equal `quality` among those nodes connect."""
    induced = moves if len(nodes) == moves.node_count else moves.merge(nodes, np.arange(len(nodes)), len(nodes))
    change = induced.compare_quality(quality[nodes])
    components = induced.select(change == 0).label_components()
    _, first_indices, plateau = np.unique(components, return_index=True, return_inverse=True)
    is_sink = np.ones(len(first_indices), bool)
    is_sink[plateau[induced.sources.indices[np.repeat(change > 0, np.diff(induced.sources.indptr))]]] = False
    return Plateaus(nodes, plateau, nodes[first_indices], is_sink)


def compress_moves(moves: Moves, quality: np.ndarray, plateaus: Plateaus) -> Moves:
    """Return the improving moves between `plateaus`."""
    improving = moves.select(moves.compare_quality(quality) > 0)
    return improving.merge(plateaus.nodes, plateaus.plateau, len(plateaus.first_node))


def find_sinks(attractors: Plateaus, quality: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the nodes of each sink, with the best sink first."""
    members = make_read_only(attractors.nodes[np.argsort(attractors.plateau, kind="stable")])
    offsets = np.append(0, np.cumsum(np.bincount(attractors.plateau)))
    sinks = np.flatnonzero(attractors.is_sink)
    sorted_sinks = sinks[np.argsort(-quality[attractors.first_node[sinks]], kind="stable")]
    return tuple(members[offsets[sink] : offsets[sink + 1]] for sink in sorted_sinks)


def find_basins(moves: Moves, sinks: tuple[np.ndarray, ...], in_sink: np.ndarray) -> Basins:
    """Label every node with its nearest sink. A node is shared if it reaches an arc between two different labels."""
    graph = moves.build_reversed_graph(terminal_mask=in_sink)
    members = np.concatenate(sinks)
    nearest = csgraph.dijkstra(graph, indices=members, min_only=True, return_predecessors=True)[2]
    sink_of_vertex = np.zeros(graph.shape[0], np.int64)
    sink_of_vertex[members] = np.repeat(np.arange(len(sinks)), [len(sink) for sink in sinks])
    reaches = nearest >= 0
    label = sink_of_vertex[np.where(reaches, nearest, 0)]
    target, source = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr)), graph.indices
    shared = find_reachable(graph, source[reaches[target] & (label[target] != label[source])])
    return Basins(*(array[: moves.node_count] for array in (label, reaches, shared)))
