"""The nodes that each search visited, where its paths start and end, and the metrics of those trajectories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from lonlab._base.caching import cached_property
from lonlab._base.frozen import make_read_only
from lonlab.lon.moves import Moves, build_incidence_matrix, merge_columns


@dataclass(frozen=True, eq=False)
class Trajectories:
    """The runs behind a sampled LON. A path is a run, or the part of a run between restarts."""

    runs: tuple[int, ...]  # by search
    successes: tuple[int | None, ...]  # by search
    layers: sparse.csr_array  # layers by nodes: how many of the layer's original nodes are merged into the node
    search: np.ndarray  # by layer
    ends_path: np.ndarray  # by layer

    @cached_property
    def sparse_strength(self) -> sparse.csr_array:
        """Searches by nodes: the number of layers that contain the node."""
        return self._sum_by_search(self.layers, np.ones(len(self.search), bool))

    @cached_property
    def sparse_starts(self) -> sparse.csr_array:
        """Searches by nodes: the number of paths that start at the node."""
        return self._sum_by_search(self.layers.astype(bool), np.roll(self.ends_path, 1))

    @cached_property
    def sparse_ends(self) -> sparse.csr_array:
        """Searches by nodes: the number of paths that end at the node."""
        return self._sum_by_search(self.layers.astype(bool), self.ends_path)

    @cached_property
    def strength(self) -> np.ndarray:
        """`sparse_strength` as a dense array of nodes by searches."""
        return make_read_only(self.sparse_strength.T.toarray())

    @cached_property
    def starts(self) -> np.ndarray:
        """`sparse_starts` as a dense array of nodes by searches."""
        return make_read_only(self.sparse_starts.T.toarray())

    @cached_property
    def ends(self) -> np.ndarray:
        """`sparse_ends` as a dense array of nodes by searches."""
        return make_read_only(self.sparse_ends.T.toarray())

    def _sum_by_search(self, layers: sparse.csr_array, layer_mask: np.ndarray) -> sparse.csr_array:
        shape = len(self.runs), len(layer_mask)
        layers_of_search = build_incidence_matrix(self.search[layer_mask], np.flatnonzero(layer_mask), shape)
        return (layers_of_search @ layers).astype(np.int64).sorted_indices()

    def merge(self, node: np.ndarray, group: np.ndarray, group_count: int) -> "Trajectories":
        """Return the trajectories with each of `node` merged into its `group`, and without the other nodes."""
        return replace(self, layers=merge_columns(self.layers, node, group, group_count))

    def split_moves(self, moves: Moves) -> Iterator[tuple[np.ndarray, Moves]]:
        """Yield each search's sorted nodes and its moves, in which a node is numbered by its index in that array.

        The cost of a search depends on its own size only, so the total is linear in the number of searches.
        """
        order = np.argsort(moves.search, kind="stable")
        offsets = np.searchsorted(moves.search[order], np.arange(len(self.runs) + 1))
        for search, (start, stop) in enumerate(pairwise(offsets)):
            nodes, rows = get_row_indices(self.sparse_strength, search), order[start:stop]
            sources, targets = (
                sparse.csr_array(
                    (side.data, np.searchsorted(nodes, side.indices), side.indptr), (len(rows), len(nodes))
                )
                for side in (moves.sources[rows], moves.targets[rows])
            )
            yield nodes, Moves(sources, targets, moves.weight[rows], moves.search[rows])


def get_row_indices(matrix: sparse.csr_array, row: int) -> np.ndarray:
    """Return the column indices of the stored elements in `row`."""
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def compute_trajectory_metrics(
    moves: Moves, is_end: np.ndarray, is_shared: np.ndarray, is_best: np.ndarray, run_count: int
) -> dict[str, float]:
    """Return the metrics of Ochoa, Malan and Blum (2021) for `moves`. The arrays are masks of its nodes."""
    edges_into_best = moves.sources.sum(axis=1) * (moves.targets @ is_best)
    self_loops = moves.sources.multiply(moves.targets) @ is_best
    return {
        "shared_nodes": int(is_shared.sum()),
        "best_nodes": int(is_best.sum()),
        "other_end_nodes": int((is_end & ~is_best).sum()),
        "components": len(np.unique(moves.label_components())),
        "best_strength": float((moves.weight * (edges_into_best - self_loops)).sum() / run_count),
    }


def join_names(names: tuple[str, ...], mask: np.ndarray) -> np.ndarray:
    """Return, for each row of `mask`, the `names` of its true columns as one comma-separated string."""
    packed = np.ascontiguousarray(np.packbits(mask, axis=1))
    row_keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first_indices, inverse = np.unique(row_keys, return_index=True, return_inverse=True)
    name_array = np.array(names, object)
    return np.array([", ".join(name_array[row]) for row in mask[first_indices]], object)[inverse]
