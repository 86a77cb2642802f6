"""Select the nodes and edges to draw of a large LON, and describe what is omitted."""

import numpy as np
import pandas as pd

from lonlab.figures.text import format_quantity
from lonlab.lon.moves import Moves
from lonlab.lon.network import LON

SHARED = -1  # the search index of a node that several searches visited
_MAX_PLATEAU_NODES = 8


def select_nodes(lon: LON, max_nodes: int, max_edges: int) -> tuple[np.ndarray, Moves, list[str]]:
    """Fold large plateaus, then drop nodes. Return the rest, the moves between their indices, and what is omitted."""
    all_nodes, omissions = np.arange(len(lon)), []
    is_large = len(lon) > max_nodes or lon.moves.pair_count > 2 * max_edges
    representatives = _fold_plateaus(lon) if is_large else all_nodes
    nodes = all_nodes[representatives == all_nodes]
    if len(nodes) < len(lon):
        omissions.append(f"{format_quantity(len(lon) - len(nodes), 'node')} folded into plateaus")
    if len(nodes) > max_nodes:
        omission = format_quantity(len(nodes) - max_nodes, "less fit node")
        nodes = np.sort(_rank_nodes(lon, nodes, max_nodes)[:max_nodes])
        sink_count = len(lon.sinks) - len(np.unique(lon.basins.sink[nodes[lon.in_sink[nodes]]]))
        omissions.append(f"{omission} ({format_quantity(sink_count, 'sink')})" if sink_count else omission)
    represented = all_nodes[np.isin(representatives, nodes)]
    moves = lon.moves.merge(represented, np.searchsorted(nodes, representatives[represented]), len(nodes))
    return nodes, moves, omissions


def find_node_searches(lon: LON, nodes: np.ndarray) -> np.ndarray:
    """Return for each of `nodes` the index of the only search that visited it, or SHARED."""
    if not lon.names:
        return np.full(len(nodes), SHARED)
    visited = lon.visited_by[nodes]
    return np.where(visited.sum(axis=1) == 1, visited.argmax(axis=1), SHARED)


def _fold_plateaus(lon: LON) -> np.ndarray:
    """Return each node's representative: itself if it is among its plateau's strongest, or else the strongest."""
    ranked = pd.Series(np.lexsort([-lon.strength, ~lon.in_sink]))
    plateaus = ranked.groupby(lon.plateau[ranked])
    representatives = ranked.where(plateaus.cumcount() < _MAX_PLATEAU_NODES, plateaus.transform("first"))
    return representatives.to_numpy()[np.argsort(ranked)]


def _rank_nodes(lon: LON, nodes: np.ndarray, max_nodes: int) -> np.ndarray:
    """Order `nodes`: the best one, the best sinks, the most frequent ends, the strongest, and the rest by fitness."""
    fittest = nodes[np.argsort(-lon.quality[nodes], kind="stable")]
    if lon.names:  # round robin over the searches and the shared nodes
        rank_in_search = pd.Series(fittest).groupby(find_node_searches(lon, fittest)).cumcount()
        fittest = fittest[np.argsort(rank_in_search.to_numpy(), kind="stable")]
    strongest, ends = (fittest[np.argsort(-counts[fittest], kind="stable")] for counts in (lon.strength, lon.ends))
    sinks, ends = fittest[lon.in_sink[fittest]], ends[lon.ends[ends] > 0]
    preferred = [fittest[:1], sinks[: max_nodes // 3], ends[: max_nodes // 4], strongest[: max_nodes // 10]]
    return pd.unique(np.concatenate([*preferred, fittest]))


def rank_edges(edges: np.recarray, quality: np.ndarray) -> np.recarray:
    """Order `edges`: each node's heaviest improving edge, and then the rest by weight, improving ones first."""
    order = np.lexsort([-edges.weight, quality[edges.target] <= quality[edges.source]])
    return edges[order[np.argsort(pd.Index(edges.source[order]).duplicated(), kind="stable")]].view(np.recarray)
