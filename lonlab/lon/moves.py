"""The edges of a LON, stored as moves from one set of nodes to another.

On a plateau, a generation can have hundreds of best solutions, so one move represents very many edges.
Graph algorithms treat the moves as extra vertices and never list those edges.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from lonlab._base.caching import cached_property
from lonlab._base.frozen import Frozen
from lonlab._base.threads import raise_if_stopped
from lonlab.errors import LonlabError
from lonlab.trace.solutions import find_first_occurrences

MAX_EDGES = 50_000_000
_PAIRS_PER_BLOCK = 20_000_000
_GROUPING_THRESHOLD = 2  # source-target pairs per node of a move, above which equal columns are grouped


def build_incidence_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a sparse matrix with a 1 at each pair of `rows` and `columns`."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def take_rows(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """Return `matrix[rows]`. If every row has one element, as in most networks, this is several times faster."""
    if matrix.nnz != matrix.shape[0] or (matrix.indptr[1:] == matrix.indptr[:-1]).any():
        return matrix[rows]
    columns = matrix.indices[rows]
    offsets = np.arange(len(columns) + 1, dtype=columns.dtype)
    return sparse.csr_array((matrix.data[rows], columns, offsets), (len(columns), matrix.shape[1]))


def merge_columns(matrix: sparse.csr_array, node: np.ndarray, group: np.ndarray, group_count: int) -> sparse.csr_array:
    """Return a matrix whose column `group[i]` sums the columns `node[i]` of `matrix`. Other columns are dropped."""
    group_of_column = np.full(matrix.shape[1], -1, matrix.indices.dtype)
    group_of_column[node] = group
    columns = group_of_column.take(matrix.indices)
    if len(node) == len(group_of_column):
        arrays = matrix.data.copy(), columns, matrix.indptr.copy()
    else:
        is_kept, kept_before = columns >= 0, np.zeros(len(columns) + 1, columns.dtype)
        np.cumsum(is_kept, out=kept_before[1:])
        arrays = matrix.data[is_kept], columns[is_kept], kept_before.take(matrix.indptr)
    merged = sparse.csr_array(arrays, (matrix.shape[0], group_count))
    merged.sum_duplicates()
    return merged


@dataclass(frozen=True, eq=False)
class Moves(Frozen):
    """Move m joins every node in `sources[m]` to every node in `targets[m]`, with weight `weight[m]`.

    The sources of a move have equal fitness, and so have its targets.
    """

    sources: sparse.csr_array
    targets: sparse.csr_array
    weight: np.ndarray
    search: np.ndarray  # by move, the index of the search that made it in a merged network

    def __post_init__(self) -> None:
        self._set_attributes(weight=self.weight[:], search=self.search[:])

    @classmethod
    def from_edges(
        cls,
        source: np.ndarray,
        target: np.ndarray,
        weight: np.ndarray,
        node_count: int,
        search: np.ndarray | None = None,
    ) -> "Moves":
        """Return one move for each edge from `source` to `target`."""
        ones, offsets = np.ones(len(source)), np.arange(len(source) + 1, dtype=source.dtype)
        shape = len(source), node_count
        sources, targets = (sparse.csr_array((ones, side, offsets), shape) for side in (source, target))
        return cls(sources, targets, weight, np.zeros(len(source), np.int8) if search is None else search)

    @classmethod
    def from_layers(
        cls, layers: sparse.csr_array, source_layers: np.ndarray, search: np.ndarray, fitness: np.ndarray
    ) -> "Moves":
        """Return a move from each of `source_layers` to the next layer. Layers are split by unequal `fitness`."""
        weight, target_layers = np.ones(len(source_layers), np.int64), source_layers + 1
        if layers.nnz == layers.shape[0]:
            source, target = layers.indices[source_layers], layers.indices[target_layers]
            return cls.from_edges(source, target, weight, len(fitness), search)
        sizes, values = np.diff(layers.indptr), fitness[layers.indices]
        if (values == np.repeat(values[layers.indptr[:-1]], sizes)).all():
            return cls(layers[source_layers], layers[target_layers], weight, search)
        layer = np.repeat(np.arange(len(sizes)), sizes)
        group = pd.Series(layer).groupby([layer, values], sort=False).ngroup().to_numpy()
        layer_of_group = layer[find_first_occurrences(group)]
        group_count, groups_per_layer = len(layer_of_group), np.bincount(layer_of_group)
        if groups_per_layer[source_layers] @ groups_per_layer[target_layers] > MAX_EDGES:
            raise LonlabError(f"the layers have so many nodes of unequal fitness that they exceed {MAX_EDGES:,} edges")
        group_nodes = build_incidence_matrix(group, layers.indices, (group_count, len(fitness)))
        layer_groups = build_incidence_matrix(layer_of_group, np.arange(group_count), (len(sizes), group_count))
        source, target = (layer_groups[source_layers].T @ layer_groups[target_layers]).tocoo().coords
        search = search[np.searchsorted(source_layers, layer_of_group[source])]
        return cls(group_nodes[source], group_nodes[target], np.ones(len(source), np.int64), search)

    @property
    def node_count(self) -> int:
        """The number of nodes in the network."""
        return self.sources.shape[1]

    def select(self, mask: np.ndarray) -> "Moves":
        """Return the moves where `mask` is true."""
        if mask.all():
            return self
        rows = np.flatnonzero(mask)
        return Moves(take_rows(self.sources, rows), take_rows(self.targets, rows), self.weight[rows], self.search[rows])

    def merge(self, node: np.ndarray, group: np.ndarray, group_count: int) -> "Moves":
        """Return the moves with each of `node` merged into its `group`, and without the other nodes."""
        sources, targets = (merge_columns(side, node, group, group_count) for side in (self.sources, self.targets))
        moves = Moves(sources, targets, self.weight, self.search)
        return moves.select((np.diff(sources.indptr) > 0) & (np.diff(targets.indptr) > 0))

    def compare_quality(self, quality: np.ndarray) -> np.ndarray:
        """Return, by move, 1 if its targets are better than its sources, 0 if they are equal, and -1 if worse."""
        source, target = (quality.take(side.indices.take(side.indptr[:-1])) for side in (self.sources, self.targets))
        return (target > source).astype(np.int8) - (target < source)

    def build_reversed_graph(self, terminal_mask: np.ndarray | None = None) -> sparse.csr_array:
        """Return the graph of nodes and then moves, with arcs reversed. Nodes in `terminal_mask` start no move."""
        incoming, sources = self.targets.tocsc(), self.sources
        if terminal_mask is not None:
            sources = sources @ sparse.diags_array((~terminal_mask).astype(float))
        indices = np.concatenate([incoming.indices + self.node_count, sources.indices]).astype(np.int32)
        offsets = np.concatenate([incoming.indptr, sources.indptr[1:] + incoming.nnz]).astype(np.int32)
        return sparse.csr_array((np.ones(len(indices)), indices, offsets), (len(offsets) - 1,) * 2)

    def find_reachable_without_worsening(self, quality: np.ndarray, start_nodes: np.ndarray) -> np.ndarray:
        """Return a mask of the plateaus of `start_nodes`, and of the plateaus that improving moves reach from them."""
        change = self.compare_quality(quality)
        neutral, monotonic = self.select(change == 0), self.select(change >= 0)
        reversed_moves = Moves(
            sparse.vstack([monotonic.targets, neutral.sources], format="csr"),
            sparse.vstack([monotonic.sources, neutral.targets], format="csr"),
            np.append(monotonic.weight, neutral.weight),
            np.append(monotonic.search, neutral.search),
        )
        return find_reachable(reversed_moves.build_reversed_graph(), start_nodes)[: self.node_count]

    def label_components(self) -> np.ndarray:
        """Return, by node, the label of its weakly connected component."""
        if not len(self.weight):
            return np.arange(self.node_count)
        return csgraph.connected_components(self.build_reversed_graph(), directed=False)[1][: self.node_count]

    @property
    def pair_count(self) -> int:
        """The number of source-target pairs. An edge counts once for each move that contains it."""
        return int(np.diff(self.sources.indptr).astype(np.int64) @ np.diff(self.targets.indptr))

    @cached_property
    def edge_count(self) -> int:
        """The number of distinct edges, without self-loops."""
        is_dense = self.pair_count > _GROUPING_THRESHOLD * (self.sources.nnz + self.targets.nnz)
        (sources, source_sizes), (targets, target_sizes) = (
            _group_equal_columns(side) if is_dense else (side, np.ones(self.node_count, np.int64))
            for side in (self.sources, self.targets)
        )
        pair_count = 0
        for rows, block in multiply_in_blocks(sources.T.tocsr(), targets):
            # A product of floats would start the BLAS threads, which busy-wait on the other workers' cores.
            block.data = np.ones(block.nnz, np.int64)
            pair_count += int(source_sizes[rows] @ (block @ target_sizes))
        return pair_count - int(np.count_nonzero(np.bincount(self.sources.multiply(self.targets).indices)))

    def to_adjacency_matrix(self) -> sparse.csr_array:
        """Return the adjacency matrix of edge weights, with self-loops."""
        weighted_sources = sparse.diags_array(self.weight.astype(float)) @ self.sources
        blocks = []
        for _, block in multiply_in_blocks(weighted_sources.T.tocsr(), self.targets):
            blocks.append(block)
            if sum(block.nnz for block in blocks) > MAX_EDGES:
                raise LonlabError(f"this LON has more than {MAX_EDGES:,} edges to list; use its cmlon() instead")
        matrix = sparse.vstack(blocks, format="csr")
        matrix.sort_indices()
        return matrix


def _group_equal_columns(matrix: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the distinct columns of `matrix`, identified by a 64-bit hash, and the count of each."""
    keys = np.random.default_rng(0).integers(2**64, size=matrix.shape[0], dtype=np.uint64)
    group = pd.factorize(matrix.astype(np.uint64).T @ keys)[0]
    return matrix[:, find_first_occurrences(group)], np.bincount(group)


def multiply_in_blocks(left: sparse.csr_array, right: sparse.csr_array) -> Iterator[tuple[slice, sparse.csr_array]]:
    """Yield `left @ right` in blocks of rows, which bounds the memory and allows an interrupt between blocks."""
    pair_counts = np.append(0, np.cumsum(np.diff(right.indptr).take(left.indices), dtype=np.int64))
    boundaries = np.flatnonzero(np.diff(pair_counts[left.indptr[1:]] // _PAIRS_PER_BLOCK)) + 1
    for start, stop in pairwise([0, *boundaries, left.shape[0]]):
        raise_if_stopped()
        yield slice(start, stop), (left[start:stop] if len(boundaries) else left) @ right


def find_reachable(graph: sparse.csr_array, start_vertices: np.ndarray) -> np.ndarray:
    """Return a mask of the vertices that are reachable from `start_vertices`, including those."""
    root = graph.shape[0]  # an extra vertex with an arc to each start
    indices = np.append(graph.indices, start_vertices).astype(np.int32)
    offsets = np.append(graph.indptr, len(indices)).astype(np.int32)
    rooted_graph = sparse.csr_array((np.ones(len(indices)), indices, offsets), (root + 1, root + 1))
    is_reachable = np.zeros(root + 1, bool)
    is_reachable[csgraph.breadth_first_order(rooted_graph, root, return_predecessors=False)] = True
    return is_reachable[:root]
