"""Render the description of a clicked node as HTML, styled by canvas.css."""

from collections.abc import Iterator
from html import escape

import numpy as np
import pandas as pd
from scipy import sparse

from lonlab.analysis.solution_comparison import compare_by_clique
from lonlab.errors import LonlabError
from lonlab.explorers.escape_panel import render_escape
from lonlab.figures.network.descriptions import describe_funnel, get_path_noun, get_plateau_sizes
from lonlab.figures.network.geometry import count_path_ends
from lonlab.figures.text import format_quantity
from lonlab.landscape.mk_landscape import Landscape
from lonlab.lon.network import LON
from lonlab.trace.trace import Trace

_MAX_CHARACTERS, _MAX_RUNS, _MAX_NEIGHBOURS, _MAX_CLIQUES = 4000, 20, 9, 200
_SYMBOLS = {"optimal": "<i class='optimal'>★</i>", "deceptive": "<i class='deceptive'>▼</i>", "": "<i></i>"}


def render_node_panel(lon: LON, node: int, network_name: str, landscape: Landscape | None) -> str:
    """Return the panel's sections in order. A section that does not apply to `node` is an empty string."""
    solution, best_solution = map(str, lon.solutions.take([node, int(lon.quality.argmax())]).to_names())
    is_terminal = (lon.in_sink[node] or lon.ends[node]) and not (lon.optimum is not None and lon.optimal[node])
    sections = [
        _render_paragraphs(_describe_node(lon, node, network_name)),
        render_escape(landscape, solution, best_solution) if landscape is not None and is_terminal else "",
        _render_runs(lon, solution),
        _render_neighbours("Comes from", lon, node, lon.moves.targets, lon.moves.sources),
        _render_neighbours("Leads to", lon, node, lon.moves.sources, lon.moves.targets),
        _render_solution(solution),
        "" if landscape is None else _render_cliques(landscape, solution, best_solution),
    ]
    return "".join(sections)


def _render_paragraphs(texts: Iterator[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def _describe_node(lon: LON, node: int, network_name: str) -> Iterator[str]:
    if network_name:
        yield f"In the network of {network_name}"
    fitness = lon.fitness[node]
    best_fitness = lon.fitness[lon.quality.argmax()] if lon.optimum is None else lon.optimum
    best_label = "best seen" if lon.optimum is None else "global optimum"
    if np.isinf(fitness):
        yield f"Fitness {fitness}, forbidden"
    elif lon.optimal[node]:
        yield f"Fitness {fitness:.8g}, the {best_label}"
    else:
        yield f"Fitness {fitness:.8g}, {abs(fitness - best_fitness):.4g} from the {best_label}"
    yield f"Strength {lon.strength[node]:,g}, {describe_funnel(lon, node)}"
    if (solution_count := get_plateau_sizes(lon)[lon.plateau == lon.plateau[node]].sum()) > 1:
        yield f"On a plateau of {solution_count:,} solutions"
        if end_count := count_path_ends(lon, lon.plateau, lon.plateau[[node]]).sum():
            yield f"{format_quantity(end_count, get_path_noun(lon))} ended on this plateau"


def _render_runs(lon: LON, solution: str) -> str:
    texts = (" ".join(_describe_runs(trace, solution, str(name))) for name, trace in lon.traces.items())
    return f"<h4>Runs through this solution</h4>{_render_paragraphs(texts)}" if lon.traces else ""


def _describe_runs(trace: Trace, solution: str, search_name: str) -> Iterator[str]:
    visits = np.flatnonzero((trace.solutions.to_names() == solution).to_numpy()[trace.node])
    runs, labels = trace.run[visits], trace.by_run.labels
    last_layers = trace.layer[np.searchsorted(trace.run, runs, side="right") - 1]
    visiting_runs, ending_runs = np.unique(runs), np.unique(runs[trace.layer[visits] == last_layers])
    text = f"{search_name}: " if search_name else ""
    text += f"{len(visiting_runs):,} of {len(labels):,} visited it{_format_run_labels(labels[visiting_runs])}"
    if not len(ending_runs):
        yield f"{text}."
    elif len(ending_runs) == len(visiting_runs):
        yield f"{text} and ended here."
    else:
        yield f"{text}; {len(ending_runs):,} ended here{_format_run_labels(labels[ending_runs])}."
    if trace.evaluations is not None and len(counts := trace.evaluations[visits][trace.evaluations[visits] >= 0]):
        subject = "The fastest" if len(visiting_runs) > 1 else "It"
        yield f"{subject} took {format_quantity(counts.min(), 'evaluation')}."
    if trace.details is not None and len(visits):  # for example, the mixing step of an ancestry
        details = trace.details.iloc[visits[0]].dropna()
        yield f"In run {labels[runs[0]]}: {'; '.join(f'{name} {str(value)[:100]}' for name, value in details.items())}."


def _format_run_labels(labels: pd.Index) -> str:
    text = ", ".join(str(label)[:40] for label in labels[:_MAX_RUNS]) + ", …" * (len(labels) > _MAX_RUNS)
    return f" (run{'s' * (len(labels) > 1)} {text})" if len(labels) else ""


def _render_neighbours(
    heading: str, lon: LON, node: int, node_incidence: sparse.csr_array, neighbour_incidence: sparse.csr_array
) -> str:
    """Return a button per neighbour, by descending weight. `lon.edges` is avoided: it is quadratic in plateau size."""
    weights = (node_incidence[:, [node]].toarray().ravel() * lon.moves.weight) @ neighbour_incidence
    weights[node] = 0
    neighbours = np.flatnonzero(weights)
    if not len(neighbours):
        return ""
    buttons = "".join(
        f"<button data-node='{neighbour}' title='node {neighbour}, edge weight {weights[neighbour]:.4g}'>"
        f"{lon.fitness[neighbour]:.6g} <small>×{weights[neighbour]:.3g}</small></button>"
        for neighbour in neighbours[np.lexsort([-lon.quality[neighbours], -weights[neighbours]])][:_MAX_NEIGHBOURS]
    )
    title = f"{heading} {format_quantity(len(neighbours), 'node')} <small>fitness × weight</small>"
    return f"<h4>{title}</h4><div class='neighbours'>{buttons}</div>"


def _render_solution(solution: str) -> str:
    return (
        f"<h4>Solution</h4><code>{escape(solution[:_MAX_CHARACTERS])}{'…' * (len(solution) > _MAX_CHARACTERS)}</code>"
    )


def _render_cliques(landscape: Landscape, solution: str, best_solution: str) -> str:
    reference = None if landscape.decomposition else best_solution
    try:
        table = compare_by_clique(landscape, solution, reference)
    except LonlabError as error:
        return f"<h4>Cliques</h4><p>{escape(str(error))}</p>"
    differs = table.substring != table.optimum_substring
    rows = table.loc[differs.sort_values(ascending=False, kind="stable").index[:_MAX_CLIQUES].sort_values()]
    cells = []
    for row in rows.itertuples():
        pairs = zip(row.substring, row.optimum_substring, strict=True)
        bits = "".join(bit if bit == optimum_bit else f"<mark>{bit}</mark>" for bit, optimum_bit in pairs)
        cells.append(
            f"<div title='value {row.value:.6g}; in the reference {row.optimum_value:.6g}'>"
            f"<small>clique {row.Index}</small><span>{bits}{_SYMBOLS[row.kind]}</span>"
            f"<span class='best'>{row.optimum_substring}{_SYMBOLS[row.optimum_kind]}</span></div>"
        )
    reference_name = "nearest global optimum" if reference is None else "best solution of this network"
    legend = (
        f"{differs.sum():,} of {len(table):,} differ from the {reference_name} (below each) in the "
        f"<mark>shaded</mark> bits. {_SYMBOLS['optimal']} optimal substring, {_SYMBOLS['deceptive']} deceptive."
    )
    legend += f" Only {len(cells)} are shown." * (len(cells) < len(table))
    return f"<h4>Cliques</h4><p>{legend}</p><div class='cliques'>{''.join(cells)}</div>"
