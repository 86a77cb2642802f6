"""The runs of several searches in one network: the search trajectory network of Ochoa, Malan and Blum (2021)."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from lonlab._values.bits import unpack_bits
from lonlab._values.locations import Location
from lonlab._values.ties import FLOAT64_PRECISION, are_tied, matches_optimum, merge_ties
from lonlab.errors import LonlabError
from lonlab.lon.mining import build_lon, compute_group_best
from lonlab.lon.network import LON
from lonlab.trace.solutions import Solutions, factorize_names, factorize_rows, find_first_occurrences
from lonlab.trace.trace import Trace


def merge_traces(named_traces: Mapping[str, Trace], location: Location | None = None) -> LON:
    """Return one network, in which equal solutions are one node with the best value that any search observed."""
    named_traces = require_same_problem(named_traces)
    unlocated = [name for name, trace in named_traces.items() if trace.locations is None]
    if location is None and 0 < len(unlocated) < len(named_traces):
        raise LonlabError(f"the trace {unlocated[0]!r} has no locations, but another has; pass location= for all")
    traces = list(named_traces.values())
    node, solutions = _merge_solutions([trace.solutions for trace in traces])
    values = np.concatenate([trace.level for trace in traces])
    all_exact = all(trace.exact for trace in traces)
    if not all_exact:
        optimum, rounded, tolerance = traces[0].optimum, traces[0].rounded_optimum, traces[0].tolerance
        values = merge_ties(values, optimum, _get_coarsest_precision(traces), rounded=rounded, tolerance=tolerance)
    fitness = compute_group_best(values, node, len(solutions), traces[0].minimize)
    conflicts = np.flatnonzero(values != fitness[node])
    if all_exact and len(conflicts):
        index = conflicts[0]
        raise LonlabError(
            f"the traces are of different problems: the solution {solutions.take([node[index]]).to_names()[0][:100]} "
            f"has the fitness {values[index]:.15g} in one and {fitness[node[index]]:.15g} in another"
        )
    node_maps = np.split(node, np.cumsum([len(trace.solutions) for trace in traces])[:-1])
    visit_node = np.concatenate([node_map[trace.node] for trace, node_map in zip(traces, node_maps, strict=True)])
    lon = build_lon(named_traces, solutions, fitness, visit_node, location)
    remarks = {"solutions whose value differs between searches": len(set(node[conflicts]))} if len(conflicts) else {}
    return replace(lon, names=tuple(named_traces), trace_remarks=lon.trace_remarks | remarks)


def require_same_problem(named_traces: Mapping[str, Trace]) -> dict[str, Trace]:
    """Raise if the traces differ in direction, optimum or landscape; otherwise return them with one optimum."""
    if not named_traces:
        raise LonlabError("expected a dict of at least one trace, such as {'ils': trace}")
    traces = {str(name): trace for name, trace in named_traces.items()}
    if len(traces) < len(named_traces):
        raise LonlabError(f"two traces have the same name among {list(named_traces)}")
    name_by_direction = {trace.minimize: name for name, trace in traces.items()}
    if len(name_by_direction) > 1:
        raise LonlabError(
            f"{name_by_direction[True]!r} has minimize=True, but {name_by_direction[False]!r} has minimize=False"
        )
    bit_counts = sorted({trace.solutions.n_bits for trace in traces.values() if trace.solutions.n_bits})
    if len(bit_counts) > 1:
        raise LonlabError(
            f"the traces are of different problems: solutions have {bit_counts[0]} and {bit_counts[1]} bits"
        )
    _require_same_landscape(traces)
    return _unify_tolerance(_unify_optimum(traces))


def _unify_tolerance(traces: dict[str, Trace]) -> dict[str, Trace]:
    """Give the traces that state no tolerance, such as imported ones, that of the others."""
    stated = {name: trace.tolerance for name, trace in traces.items() if trace.tolerance}
    if not stated:
        return traces
    if (tolerance := max(stated.values())) != min(stated.values()):
        raise LonlabError(f"the traces are of different problems: their tolerances are {stated}")
    return {name: replace(trace, tolerance=tolerance, exact=False) for name, trace in traces.items()}


def _require_same_landscape(traces: dict[str, Trace]) -> None:
    """Compare the landscapes by checksum. If one is available, other checksums pass where the values agree with it."""
    digests = {name: trace.landscape_digest for name, trace in traces.items() if trace.landscape_digest}
    if len(set(digests.values())) < 2:
        return
    reference = max(digests, key=lambda name: traces[name].landscape is not None)
    landscape = traces[reference].landscape
    for name, digest in digests.items():
        if digest == digests[reference]:
            continue
        if landscape is not None:
            values = landscape.evaluate(unpack_bits(traces[name].solutions.values, landscape.n_bits))
            if are_tied(values, traces[name].fitness, FLOAT64_PRECISION).all():
                continue
        raise LonlabError(f"the traces are of different problems: the landscapes of {reference!r} and {name!r} differ")


def _unify_optimum(traces: dict[str, Trace]) -> dict[str, Trace]:
    known = {name: trace for name, trace in traces.items() if trace.optimum is not None}
    if not known:
        return traces
    # A stated optimum may be rounded, so prefer a computed one, and then the one with the most digits.
    reference = max(known.values(), key=lambda trace: (not trace.rounded_optimum, len(repr(trace.optimum))))
    optimum, precision = reference.optimum, _get_coarsest_precision(traces.values())
    for trace in known.values():
        assert trace.optimum is not None
        if not matches_optimum(np.array([optimum]), trace.optimum, precision, rounded=trace.rounded_optimum)[0]:
            listing = ", ".join(f"{other.optimum:.15g} in {name!r}" for name, other in known.items())
            raise LonlabError(f"the traces are of different problems: the optimum is {listing}")
    updated = {name: trace.with_optimum(optimum) for name, trace in traces.items()}
    if reference.rounded_optimum:
        return updated
    return {
        name: replace(trace, rounded_optimum=False) if trace.rounded_optimum else trace
        for name, trace in updated.items()
    }


def _get_coarsest_precision(traces: Iterable[Trace]) -> float:
    return max(0.0 if trace.exact else trace.precision for trace in traces)


def _merge_solutions(parts: list[Solutions]) -> tuple[np.ndarray, Solutions]:
    """Return the node index of each solution in `parts`, and the distinct solutions. Mixed types compare as text."""
    if parts[0].n_bits is None or len({(part.n_bits, part.alleles) for part in parts}) > 1:
        return factorize_names(pd.concat([part.to_names() for part in parts], ignore_index=True))
    words = np.concatenate([part.values for part in parts])
    node = factorize_rows(words)
    return node, replace(parts[0], values=words[find_first_occurrences(node)])
