"""Build the LON of one or more traces (thesis, chapters 4 and 6)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from lonlab._values.locations import Location
from lonlab.lon.locations import assign_locations
from lonlab.lon.moves import Moves
from lonlab.lon.network import LON
from lonlab.lon.trajectories import Trajectories
from lonlab.trace.solutions import Solutions, factorize_names
from lonlab.trace.trace import Trace


def mine_trace(trace: Trace, location: Location | None = None) -> LON:
    """Return the LON that joins each layer to the next of its path. The nodes of a path's last layer are attractors."""
    return build_lon({"": trace}, trace.solutions, trace.level, trace.node, location)


def build_lon(
    named_traces: Mapping[str, Trace],
    solutions: Solutions,
    fitness: np.ndarray,
    visit_node: np.ndarray,
    location: Location | None,
) -> LON:
    """Return the network of traces with one direction and one optimum.

    `visit_node` indexes `solutions` and `fitness` for the concatenated visits. Tied values in `fitness` must be equal.
    Without a `location`, the traces' own `locations` apply, which all of them or none must have.
    """
    traces = tuple(named_traces.values())
    optimum, minimize, size = traces[0].optimum, traces[0].minimize, np.ones(len(solutions), np.int64)
    representatives = None
    if location is not None or traces[0].locations is not None:
        if location is None:
            names = np.empty(len(solutions), object)
            names[visit_node] = np.concatenate([np.asarray(trace.locations)[trace.node] for trace in traces])
            group, locations = factorize_names(pd.Series(names, dtype="str"))
        else:
            group, locations = assign_locations(solutions, location)
        best = np.flatnonzero(fitness == compute_group_best(fitness, group, len(locations), minimize)[group])
        best = best[np.unique(group[best], return_index=True)[1]]  # the first in each group
        solutions, representatives, fitness = locations, solutions.take(best), fitness[best]
        size, visit_node = np.bincount(group), group[visit_node]
    trace_masks = [_find_layers(trace) for trace in traces]
    ends_layer, has_successor, ends_path = (np.concatenate(masks) for masks in zip(*trace_masks, strict=True))
    search = np.repeat(np.arange(len(traces), dtype=np.int32), [len(masks.ends_path) for masks in trace_masks])
    layers = _build_layer_matrix(visit_node, ends_layer, len(solutions))
    attractor = np.zeros(len(solutions), bool)
    attractor[layers.indices[ends_path if ends_layer.all() else np.repeat(ends_path, np.diff(layers.indptr))]] = True
    runs = tuple(trace.n_runs for trace in traces)
    successes = tuple(None if optimum is None else int(trace.visited_optimum.sum()) for trace in traces)
    source_traces = traces if location is None else ()
    return LON(
        solutions,
        fitness,
        np.bincount(layers.indices, minlength=len(solutions)),
        attractor,
        Moves.from_layers(layers, np.flatnonzero(has_successor), search[has_successor], fitness),
        size,
        optimum,
        minimize,
        sum(runs),
        None if optimum is None else sum(filter(None, successes)),
        Trajectories(runs, successes, layers, search, ends_path),
        mined_from=source_traces,
        landscape=next((trace.landscape for trace in source_traces if trace.landscape is not None), None),
        representatives=representatives,
        trace_remarks={
            f"{label} in {name}" if name else label: value
            for name, trace in named_traces.items()
            for label, value in trace.remarks().items()
        },
    )


def compute_group_best(fitness: np.ndarray, group: np.ndarray, group_count: int, minimize: bool) -> np.ndarray:
    """Return the best `fitness` of each group."""
    best = np.full(group_count, np.inf if minimize else -np.inf)
    (np.minimum if minimize else np.maximum).at(best, group, fitness)
    return best


class _LayerMasks(NamedTuple):
    ends_layer: np.ndarray  # by visit
    has_successor: np.ndarray  # by layer, whether edges join it to the next
    ends_path: np.ndarray  # by layer


def _find_layers(trace: Trace) -> _LayerMasks:
    same_path = trace.run[1:] == trace.run[:-1]
    if trace.path is not None:
        same_path &= trace.path[1:] == trace.path[:-1]
    layer_step = trace.layer[1:] - trace.layer[:-1]
    # These masks are by visit. The last visit ends its layer and its path.
    ends_path, has_successor = np.append(~same_path, True), np.append(same_path & (layer_step == 1), False)
    ends_layer = ends_path | np.append(layer_step != 0, True)
    return _LayerMasks(ends_layer, has_successor[ends_layer], ends_path[ends_layer])


def _build_layer_matrix(visit_node: np.ndarray, ends_layer: np.ndarray, node_count: int) -> sparse.csr_array:
    """Return the matrix of layers by nodes, with a 1 where the layer contains the node."""
    columns = visit_node.astype(np.int32)  # a copy, which SciPy may sort in place
    offsets = np.flatnonzero(np.append(True, ends_layer)).astype(np.int32)
    layers = sparse.csr_array((np.ones(len(columns)), columns, offsets), (len(offsets) - 1, node_count))
    if not ends_layer.all():
        layers.sum_duplicates()  # solutions of one layer may share a location
        layers.data[:] = 1
    return layers
