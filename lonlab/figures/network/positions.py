"""Horizontal positions for a LON whose vertical positions are fitness.

A node's parent is the next node on its most frequently taken path to a sink. That makes one tree for each funnel, drawn
in a band of its own, so that its edges cannot cross another tree's. The remaining edges decide the order of the bands
and of the subtrees (the barycentre method of layered graph drawing).
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

_ITERATIONS = 4


def compute_horizontal_positions(
    edges: np.recarray, quality: np.ndarray, in_sink: np.ndarray, funnels: np.ndarray
) -> np.ndarray:
    """Return a position from 0 to 1 for each node. `funnels` holds, for each node, a sink that it reaches."""
    size = len(quality)
    source, target, weight = edges.source, edges.target, edges.weight
    parent, order = _build_forest(source, target, weight, quality, in_sink)
    root = np.arange(size)
    for node in order:
        root[node] = root[parent[node]]
    band = np.unique(funnels[root], return_inverse=True)[1]
    link_weights = (parent[source] != target) * weight + 1e-6 * weight  # tree edges get a negligible weight
    endpoints = np.append(source, target), np.append(target, source)
    links = sparse.csr_array((np.tile(link_weights, 2), endpoints), (size, size)) + sparse.eye_array(size) * 1e-12
    is_leaf = np.bincount(parent[order], minlength=size) == 0
    leaf_counts = _sum_subtrees(is_leaf.astype(float), parent, order)
    band_leaf_counts = np.bincount(band, is_leaf)
    width = band_leaf_counts**0.7 + 1
    rank = _order_bands(band[source], band[target], weight, band_leaf_counts)
    left = (np.cumsum(width[rank]) - width[rank])[np.argsort(rank)]
    barycentre, total_weight = np.zeros(size), _sum_subtrees(links.sum(axis=1), parent, order)
    for _ in range(_ITERATIONS):
        band_fractions = _position_subtrees(parent, order, band, barycentre, leaf_counts) / band_leaf_counts[band]
        x = (left[band] + 0.5 + band_fractions * (width[band] - 1)) / width.sum()
        barycentre = np.round(_sum_subtrees(links @ x, parent, order) / total_weight, 12)
    return _distribute_ties(x, quality, band, left / width.sum(), width / width.sum())


def _distribute_ties(
    x: np.ndarray, quality: np.ndarray, band: np.ndarray, left: np.ndarray, width: np.ndarray
) -> np.ndarray:
    """Distribute each row of more than three equally fit nodes over its band, keeping their order."""
    _, rows, counts = np.unique(band + 1j * quality, return_inverse=True, return_counts=True)
    rank, count = np.argsort(np.lexsort([x, rows])) - (counts.cumsum() - counts)[rows], counts[rows]
    uniform_x = left[band] + width[band] * ((rank + 1) / (count + 1))
    return np.where(count > 3, (x + uniform_x) / 2, x)


def _build_forest(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray, quality: np.ndarray, in_sink: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """Return each node's parent (itself for a root), and the nodes that have one, parents first."""
    size = len(quality)
    gain = quality[target] - quality[source]
    usable = ~in_sink[source] & (gain > 0)
    # Squared gains favour small steps, which keep a node next to its direct successors.
    cost = (0.02 + (gain[usable] / (np.ptp(quality) or 1)) ** 2) / weight[usable]
    reverse_graph = sparse.csr_array((cost, (target[usable], source[usable])), (size, size))
    improvable = np.bincount(source[usable], minlength=size) > 0
    roots = np.flatnonzero(~improvable)
    distance, parent, _ = csgraph.dijkstra(reverse_graph, indices=roots, min_only=True, return_predecessors=True)
    has_parent = parent >= 0
    order = np.lexsort([-quality, distance])
    return np.where(has_parent, parent, np.arange(size)), order[has_parent[order]].tolist()


def _sum_subtrees(values: np.ndarray, parent: np.ndarray, order: list[int]) -> np.ndarray:
    """Return for each node the sum of `values` over its subtree."""
    sums, parents = values.tolist(), parent.tolist()
    for node in reversed(order):
        sums[parents[node]] += sums[node]
    return np.array(sums)


def _order_bands(source: np.ndarray, target: np.ndarray, weight: np.ndarray, size: np.ndarray) -> list[int]:
    """Order the bands greedily: from the largest, add the most connected one on the side of most of its edges."""
    connections = np.zeros((len(size), len(size)))
    np.add.at(connections, (source, target), weight)
    connections += connections.T
    band_order, is_unplaced = [int(size.argmax())], np.arange(len(size)) != size.argmax()
    attachment = connections[band_order[0]].copy()
    while is_unplaced.any():
        band = int(np.flatnonzero(is_unplaced)[attachment[is_unplaced].argmax()])
        centre = (np.cumsum(size[band_order]) - size[band_order] / 2) / size[band_order].sum() - 0.5
        side = connections[band, band_order] @ centre
        band_order.insert(len(band_order) if side > 1e-12 or (side > -1e-12 and len(band_order) % 2) else 0, band)
        is_unplaced[band] = False
        attachment += connections[band]
    return band_order


def _position_subtrees(
    parent: np.ndarray, order: list[int], band: np.ndarray, barycentre: np.ndarray, leaf_counts: np.ndarray
) -> np.ndarray:
    """Return positions with sibling subtrees ordered by barycentre, and each node centred on its subtree."""
    size = len(parent)
    sibling_group = np.where(parent == np.arange(size), size + band, parent)
    ranked = np.lexsort([barycentre, sibling_group])
    preceding_leaves = np.cumsum(leaf_counts[ranked]) - leaf_counts[ranked]
    offset = np.empty(size)
    offset[ranked] = preceding_leaves - preceding_leaves[np.searchsorted(sibling_group[ranked], sibling_group[ranked])]
    for node in order:
        offset[node] += offset[parent[node]]
    return offset + leaf_counts / 2


def separate_markers(x: np.ndarray, y: np.ndarray, radius: np.ndarray, order: np.ndarray, width: float) -> np.ndarray:
    """Return `x` shifted to minimise the overlap with markers that come earlier in `order`. The unit is pixels."""
    x, y, radius = x[order], y[order], radius[order]
    shifts = np.outer(np.arange(16), [2.5, -2.5]).ravel()[1:]
    shift_costs = 0.05 * np.abs(shifts)
    for node in range(1, len(x)):
        heights, clearances = y[node] - y[:node], radius[:node] + radius[node]
        if (np.hypot(x[node] - x[:node], heights) < clearances).any():
            neighbours = np.flatnonzero(np.abs(heights) < clearances)
            candidates = np.minimum(np.maximum(x[node] + shifts, 0), width)  # `clip` has more overhead
            overlap = clearances[neighbours] - np.hypot(candidates[:, None] - x[neighbours], heights[neighbours])
            x[node] = candidates[((np.maximum(overlap, 0) ** 2).sum(axis=1) + shift_costs).argmin()]
    return x[np.argsort(order)]
