"""The funnel metrics and the PageRank of a LON. docs/glossary.md defines them."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from lonlab.lon.funnels import Plateaus
from lonlab.lon.moves import Moves, find_reachable

DAMPING = 0.85
_MAX_SOLVED_NODES = 300  # beyond this, a factorization may cost more than the 142 steps of the power method


def compute_funnel_metrics(cmlon: Plateaus, moves: Moves, is_optimal: np.ndarray) -> dict[str, float]:
    """Return the metrics of the compressed monotonic LON with `moves`. `is_optimal` is by uncompressed node."""
    is_sink = cmlon.is_sink
    is_global_sink = is_sink & is_optimal[cmlon.first_node]
    incoming_weight = moves.targets.T @ (moves.weight * (moves.sources @ np.ones(moves.node_count)))
    sink_weight = incoming_weight[is_sink].sum()
    in_global_funnel = find_reachable(moves.build_reversed_graph(), np.flatnonzero(is_global_sink))[: moves.node_count]
    return {
        "funnels": int(is_sink.sum()),
        "global_funnels": int(is_global_sink.sum()),
        "neutrality": 1 - len(cmlon.first_node) / len(cmlon.nodes),
        "sink_strength": float(incoming_weight[is_global_sink].sum() / sink_weight) if sink_weight else 0.0,
        "global_funnel_share": float(in_global_funnel.mean()),
    }


def compute_pagerank(moves: Moves) -> np.ndarray:
    """Return the weighted PageRank, with self-loops. From a node without edges, the walk restarts at any node."""
    sources, incoming, node_count = moves.sources, moves.targets.T, moves.node_count
    outgoing_weight = sources.T @ (moves.weight * (moves.targets @ np.ones(node_count)))
    scale = np.divide(DAMPING, outgoing_weight, out=np.zeros(node_count), where=outgoing_weight > 0)
    shares = sources.data * scale[sources.indices] * np.repeat(moves.weight, np.diff(sources.indptr))
    outgoing = sparse.csr_array((shares, sources.indices, sources.indptr), sources.shape)
    # Restarts are uniform, so the ranks are proportional to the visits of one walk from each node.
    mass, visits = np.ones(node_count), np.ones(node_count)
    if node_count <= _MAX_SOLVED_NODES:
        visits = spsolve(sparse.eye_array(node_count, format="csc") - incoming @ outgoing, mass)
        return visits / visits.sum()
    # The transition matrix saves a product per step, but on plateaus it is much larger than its two factors.
    factors = [outgoing, incoming] if moves.pair_count > outgoing.nnz + incoming.nnz else [incoming @ outgoing]
    while mass.sum() > 1e-10 * node_count:
        for factor in factors:
            mass = factor @ mass
        visits += mass
    return visits / visits.sum()
