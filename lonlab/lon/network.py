"""The Local Optima Network."""

import sys
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lonlab._base.caching import cached_property
from lonlab._base.frozen import Frozen, make_read_only
from lonlab._base.summary import SummaryMixin
from lonlab._values.ties import get_sign, merge_ties
from lonlab.errors import LonlabError, require_int
from lonlab.lon.funnels import Basins, Plateaus, compress_moves, find_basins, find_plateaus, find_sinks
from lonlab.lon.metrics import compute_funnel_metrics, compute_pagerank
from lonlab.lon.moves import Moves, find_reachable
from lonlab.lon.trajectories import Trajectories, compute_trajectory_metrics, get_row_indices, join_names
from lonlab.trace.solutions import Solutions
from lonlab.trace.trace import Trace

if TYPE_CHECKING:
    import networkx as nx

    from lonlab.landscape.mk_landscape import Landscape


@dataclass(frozen=True, eq=False, repr=False)
class LON(SummaryMixin, Frozen):
    """An immutable Local Optima Network, as `mine` and `exact_lon` return it.

    Nodes are numbered from 0, and the arrays have one element per node. `nodes` and `edges` show it as tables.

    Attributes
    ----------
    fitness : ndarray
        Values that differ only by rounding have been made equal.
    strength : ndarray
        The number of layers that contain the node; in an exact LON, its basin size.
    attractor : ndarray
        Whether a path ended at the node.
    size : ndarray
        The number of solutions that the node represents.
    optimum : float or None
        The best possible fitness, if known.
    runs, successes : int or None
        The numbers of runs, and of runs that visited the optimum. Both are None in a LON without runs, and
        `successes` is also None if the optimum is unknown.
    names : tuple of str
        The searches of a merged network; otherwise empty.

    Examples
    --------
    >>> import lonlab
    >>> recorder = lonlab.Recorder(minimize=False, optimum=3)
    >>> for run in [{"a": 0, "b": 1, "top": 3}, {"a": 0, "trap": 2}]:
    ...     recorder.new_run()
    ...     for solution, fitness in run.items():
    ...         recorder.add(solution, fitness)
    >>> lon = lonlab.mine(recorder.trace())
    >>> len(lon), len(lon.sinks), lon.successes
    (4, 2, 1)
    >>> lon.starts, lon.ends
    (array([2, 0, 0, 0]), array([0, 0, 1, 1]))
    >>> lon.nodes.solution[lon.basin(0)].tolist()
    ['a', 'b', 'top']
    >>> len(lon.prune(1)), len(lon.attractor_network()), len(lon.cmlon()), lon.to_networkx().number_of_edges()
    (3, 2, 4, 3)
    >>> lon.metrics()["sink_strength"]
    0.5
    """

    solutions: Solutions
    fitness: np.ndarray
    strength: np.ndarray
    attractor: np.ndarray
    moves: Moves
    size: np.ndarray
    optimum: float | None = None
    minimize: bool = False
    runs: int | None = None
    successes: int | None = None
    trajectories: Trajectories | None = None
    names: tuple[str, ...] = ()
    mined_from: tuple[Trace, ...] = ()  # empty if `mine` was given a location, which the traces do not have
    landscape: "Landscape | None" = None
    trace_remarks: dict[str, object] = field(default_factory=dict)
    representatives: Solutions | None = None  # where the nodes are locations, the best solution of each

    def __post_init__(self) -> None:
        self._set_attributes(**{name: getattr(self, name)[:] for name in ("fitness", "strength", "attractor", "size")})

    def __len__(self) -> int:
        return len(self.fitness)

    @cached_property
    def quality(self) -> np.ndarray:
        """Fitness, with higher always better."""
        return make_read_only(get_sign(self.minimize) * self.fitness)

    @cached_property
    def optimal(self) -> np.ndarray:
        """By node, whether it is a global optimum; if the optimum is unknown, whether it has the best value."""
        best = self.quality.max() if self.optimum is None else get_sign(self.minimize) * self.optimum
        return make_read_only(self.quality >= best)

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """The traces whose solutions are the nodes, by name. The name is empty unless the network is merged."""
        return dict(zip(self.names or [""], map(Trace.merge_locations, self.mined_from), strict=False))

    @property
    def searches(self) -> Trajectories | None:
        """In a merged network: `runs` and `successes` by name, and `strength`, `starts` and `ends`, nodes by names."""
        return self.trajectories if self.names else None

    @cached_property
    def starts(self) -> np.ndarray:
        """By node, the number of paths that start there. A run is one path, and one more for each restart."""
        if self.trajectories is None:
            return make_read_only(np.zeros(len(self), np.int64))
        return make_read_only(self.trajectories.sparse_starts.sum(axis=0))

    @cached_property
    def ends(self) -> np.ndarray:
        """By node, the number of paths that end there. A path whose last layer has several nodes counts at each."""
        if self.trajectories is None:
            return make_read_only(np.zeros(len(self), np.int64))
        return make_read_only(self.trajectories.sparse_ends.sum(axis=0))

    @cached_property
    def visited_by(self) -> np.ndarray:
        """Nodes by `names`: whether that search visited the node."""
        if self.searches is None:
            return make_read_only(np.zeros((len(self), 0), bool))
        return make_read_only(self.searches.sparse_strength.astype(bool).T.tocsr().toarray())

    @cached_property
    def _attractor_plateaus(self) -> Plateaus:
        if self.attractor.all():
            return self._all_plateaus
        return make_read_only(find_plateaus(self.moves, self.quality, np.flatnonzero(self.attractor)))

    @cached_property
    def _all_plateaus(self) -> Plateaus:
        return make_read_only(find_plateaus(self.moves, self.quality, np.arange(len(self))))

    @property
    def plateau(self) -> np.ndarray:
        """By node, the index of its plateau, which is its node in the CMLON."""
        return self._all_plateaus.plateau

    @property
    def largest_plateau(self) -> int:
        """The number of nodes in the largest plateau below the optimum."""
        return int(np.bincount(self.plateau[~self.optimal]).max(initial=0))

    @cached_property
    def sinks(self) -> tuple[np.ndarray, ...]:
        """The nodes of each sink, best sink first. A funnel has the index of its sink."""
        return find_sinks(self._attractor_plateaus, self.quality)

    @cached_property
    def in_sink(self) -> np.ndarray:
        """By node, whether it belongs to a sink."""
        mask = np.zeros(len(self), bool)
        mask[np.concatenate(self.sinks)] = True
        return make_read_only(mask)

    @cached_property
    def basins(self) -> Basins:
        """By node: a `sink` that it reaches, whether it `reaches` any, and whether it is `shared` by several."""
        return make_read_only(find_basins(self.moves, self.sinks, self.in_sink))

    def basin(self, sink: int) -> np.ndarray:
        """Return the nodes that reach a sink without passing through another.

        Parameters
        ----------
        sink : int
            The index in `sinks`; the best is 0.

        Returns
        -------
        ndarray
            Node indices.
        """
        members = self.sinks[require_int("sink", sink, 0, len(self.sinks) - 1)]
        return np.flatnonzero(find_reachable(self.moves.build_reversed_graph(self.in_sink), members)[: len(self)])

    @property
    def overlap(self) -> np.ndarray:
        """The nodes that lie in more than one basin."""
        return np.flatnonzero(self.basins.shared)

    @property
    def nodes(self) -> pd.DataFrame:
        """A row per node. `funnel` is NA unless the node lies in exactly one basin.

        `shared` marks nodes in several basins. A merged network adds `visited_by`, `starts` and `ends`.
        """
        basins = self.basins
        columns = {
            "solution": self.solutions.to_names(),
            "fitness": self.fitness,
            "strength": self.strength,
            "size": self.size,
            "attractor": self.attractor,
            "sink": self.in_sink,
            "funnel": pd.arrays.IntegerArray(basins.sink, basins.shared | ~basins.reaches),
            "shared": basins.shared,
            "best_seen" if self.optimum is None else "optimal": self.optimal,
        }
        if self.names:
            columns |= {"visited_by": join_names(self.names, self.visited_by), "starts": self.starts, "ends": self.ends}
        return pd.DataFrame(columns).rename_axis("node")

    @property
    def edges(self) -> pd.DataFrame:
        """A row per distinct edge, self-loops included: `source`, `target`, `weight`, and if merged `visited_by`."""
        matrix = self.moves.to_adjacency_matrix().tocoo()
        weight = matrix.data.astype(self.moves.weight.dtype)
        source, target = np.array(matrix.coords, np.int64)  # products of node numbers must not overflow
        table = pd.DataFrame({"source": source, "target": target, "weight": weight})
        if self.searches is None:
            return table
        keys = np.ravel_multi_index(matrix.coords, matrix.shape)
        visited_by = np.zeros((len(table), len(self.names)), bool)
        for search, (nodes, moves) in enumerate(self.searches.split_moves(self.moves)):
            search_edges = tuple(nodes[side] for side in moves.to_adjacency_matrix().tocoo().coords)
            visited_by[np.searchsorted(keys, np.ravel_multi_index(search_edges, matrix.shape)), search] = True
        return table.assign(visited_by=pd.array(join_names(self.names, visited_by), "str"))

    def to_networkx(self) -> "nx.DiGraph":
        """Return the network as a `networkx.DiGraph`, with the columns of `nodes` and `edges` as attributes."""
        import networkx as nx

        graph = nx.DiGraph(minimize=self.minimize)
        for node, row in enumerate(self.nodes.to_dict("records")):
            graph.add_node(node, **{str(name): value for name, value in row.items() if value is not None})
        graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in self.edges.to_dict("records"))
        return graph

    def metrics(self) -> dict[str, int | float | str | None]:
        """Return the network's metrics, which docs/glossary.md defines.

        Returns
        -------
        dict
            `relative_to` says whether "global" means the true optimum or the best value seen. A merged network
            adds the metrics of `trajectory_metrics`.
        """
        cmlon_moves = compress_moves(self.moves, self.quality, self._all_plateaus)
        return {
            "vertices": len(self),
            "edges": self.moves.edge_count,
            "runs": self.runs,
            "successes": self.successes,
            "sinks": len(self.sinks),
            **compute_funnel_metrics(self._all_plateaus, cmlon_moves, self.optimal),
            "optimum_pagerank": float(compute_pagerank(self.moves)[self.optimal].sum()) if self.optimal.any() else 0.0,
            **(self._compute_total_trajectory_metrics() if self.names else {}),
            "best_fitness": self._best_fitness,
            "optimum": self.optimum,
            "relative_to": "best seen" if self.optimum is None else "optimum",
        }

    def trajectory_metrics(self) -> pd.DataFrame:
        """Return the metrics of a search trajectory network (Ochoa, Malan and Blum, 2021), by search and in total.

        Returns
        -------
        DataFrame
            A row for each of `names`, and a last row "all". Beside `runs`, `successes`, `vertices` and `edges`:
            `shared_nodes`, which several searches visited; `best_nodes`, at the optimum or else at the best value
            that any search saw; `other_end_nodes`, where a path ended short of that; the weak `components`; and
            `best_strength`, the weight of the edges into best nodes, without self-loops, over the number of runs.

        Examples
        --------
        >>> import lonlab
        >>> landscape = lonlab.generate("4_3_1")
        >>> traces = {"near": lonlab.ILS(flips=2).run(landscape, 5), "far": lonlab.ILS(flips=5).run(landscape, 3)}
        >>> lonlab.mine(traces).trajectory_metrics().runs.to_dict()
        {'near': 5, 'far': 3, 'all': 8}
        """
        if (trajectories := self.trajectories) is None:
            raise LonlabError("this LON has no runs, so it has no trajectories; use metrics()")
        rows = []
        for search, (nodes, moves) in enumerate(trajectories.split_moves(self.moves) if self.names else ()):
            runs, successes = trajectories.runs[search], trajectories.successes[search]
            is_end = np.isin(nodes, get_row_indices(trajectories.sparse_ends, search))
            metrics = compute_trajectory_metrics(moves, is_end, self._is_shared[nodes], self.optimal[nodes], runs)
            rows.append(
                {"runs": runs, "successes": successes, "vertices": len(nodes), "edges": moves.edge_count} | metrics
            )
        totals = {"runs": self.runs, "successes": self.successes, "vertices": len(self), "edges": self.moves.edge_count}
        table = pd.DataFrame([*rows, totals | self._compute_total_trajectory_metrics()], [*self.names, "all"])
        return table.rename_axis("search").astype({"successes": "Int64"})

    @cached_property
    def _is_shared(self) -> np.ndarray:
        """By node, whether several searches visited it."""
        assert self.trajectories is not None
        return np.bincount(self.trajectories.sparse_strength.indices, minlength=len(self)) > 1

    def _compute_total_trajectory_metrics(self) -> dict[str, float]:
        assert self.runs is not None
        return compute_trajectory_metrics(self.moves, self.ends > 0, self._is_shared, self.optimal, self.runs)

    def attractor_network(self) -> "LON":
        """Return the LON of the attractors alone, with each plateau as one node and with improving edges only."""
        return self._compress(self._attractor_plateaus)

    def cmlon(self) -> "LON":
        """Return the compressed monotonic LON: plateaus as nodes, improving edges only. Its sinks are the funnels."""
        return self._compress(self._all_plateaus)

    def _compress(self, plateaus: Plateaus) -> "LON":
        moves, attractor = compress_moves(self.moves, self.quality, plateaus), np.ones(len(plateaus.first_node), bool)
        return self._merge_nodes(plateaus.nodes, plateaus.plateau, plateaus.first_node, moves, attractor)

    def _merge_nodes(
        self, nodes: np.ndarray, group: np.ndarray, first_node: np.ndarray, moves: Moves, attractor: np.ndarray
    ) -> "LON":
        """Return the LON with a node for each `group` of `nodes`, which has the solution of its `first_node`."""
        return replace(
            self,
            solutions=self.solutions.take(first_node),
            representatives=self.representatives and self.representatives.take(first_node),
            fitness=self.fitness[first_node],
            strength=np.bincount(group, self.strength[nodes]).astype(self.strength.dtype),
            size=np.bincount(group, self.size[nodes]).astype(self.size.dtype),
            attractor=attractor,
            moves=moves,
            trajectories=self.trajectories and self.trajectories.merge(nodes, group, len(first_node)),
        )

    def prune(self, threshold: float) -> "LON":
        """Return the LON without the nodes that are worse than a threshold.

        Every sink stays, with its plateau and with the better nodes that it leads to. Pruning therefore creates no
        new sink, in this network or in its CMLON.

        Parameters
        ----------
        threshold : float
            The worst fitness to keep.

        Returns
        -------
        LON
            Its nodes are renumbered.
        """
        if not isinstance(threshold, Real) or not (abs(threshold) <= sys.float_info.max or abs(threshold) == np.inf):
            raise LonlabError(f"threshold must be a fitness value, not {threshold!r}")
        is_kept = self.quality >= get_sign(self.minimize) * float(threshold)
        is_kept |= self.moves.find_reachable_without_worsening(self.quality, np.flatnonzero(self.in_sink))
        nodes = np.flatnonzero(is_kept)
        group = np.arange(len(nodes))
        return self._merge_nodes(nodes, group, nodes, self.moves.merge(nodes, group, len(nodes)), self.attractor[nodes])

    @property
    def _best_fitness(self) -> float:
        return float(self.fitness[self.quality.argmax()])

    def summary(self) -> dict[str, object]:
        """Return the fields that the network's text and HTML representations show."""
        fields: dict[str, object] = {"vertices": len(self), "edges": self.moves.edge_count, "sinks": len(self.sinks)}
        if self.names:
            fields["searches"] = ", ".join(self.names)
        if self.runs is not None:
            fields |= {"runs": self.runs, "successes": "unknown" if self.successes is None else self.successes}
        fields |= {"best fitness": self._best_fitness, "optimum": "unknown" if self.optimum is None else self.optimum}
        return fields | self.remarks()

    def remarks(self) -> dict[str, object]:
        """Return the `remarks` of the traces that this network was mined from."""
        return dict(self.trace_remarks)


def build_complete_lon(
    solutions: Solutions,
    fitness: np.ndarray,
    basin_size: np.ndarray,
    moves: Moves,
    minimize: bool,
    optimum: float | None = None,
) -> LON:
    """Return a LON of all local optima. Every node is an attractor, and `optimum` defaults to the best `fitness`."""
    is_stated = optimum is not None
    if optimum is None:
        optimum = float(fitness.min() if minimize else fitness.max())
    fitness, size = merge_ties(fitness, optimum, rounded=is_stated), np.ones(len(fitness), np.int64)
    return LON(solutions, fitness, basin_size, size.astype(bool), moves, size, optimum, minimize)
