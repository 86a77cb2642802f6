"""Figures of a landscape's structure, and of the structure that a search learns."""

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from lonlab.errors import LonlabError, require_int, require_type
from lonlab.figures.panels import add_panel, arrange_panels, compute_panel_width, fit_tick_labels
from lonlab.figures.theme import BLUE, FONT_SIZE, GREY, INK, VERMILION, WIDTH, Spec, build_colour_axis, create_figure
from lonlab.landscape.mk_landscape import Landscape
from lonlab.trace.history import LinkageTree

_MAX_ITEMS = 400  # cliques or variables
_MAX_LABELLED_DEPTH = 16
_DECIMALS = 8  # further digits are rounding error, or the noise with which the linkage tree breaks ties


def _require_landscape(landscape: Landscape, noun: str = "variables") -> None:
    """Raise unless `landscape` is a Landscape with few enough "variables" or "cliques"."""
    require_type("landscape", landscape, Landscape, "a Landscape, whose cliques are known")
    if (count := landscape.n_bits if noun == "variables" else len(landscape.cliques)) > _MAX_ITEMS:
        raise LonlabError(f"landscape has {count:,} {noun}; this figure shows at most {_MAX_ITEMS}")


def clique_tree(landscape: Landscape, title: str = "Clique tree", first_variable: int = 0) -> go.Figure:
    """Draw the tree of a landscape's cliques. A small tree shows its variables as labels, a larger one on hover.

    Parameters
    ----------
    landscape
        One with a configuration, and at most 400 cliques.
    title
        The heading.
    first_variable
        The number that the first variable is given; the thesis counts from 1.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import lonlab
    >>> len(lonlab.figures.clique_tree(lonlab.generate("7_3_2_2")).layout.annotations)
    7
    """
    _require_landscape(landscape, "cliques")
    first_variable = require_int("first_variable", first_variable, 0)
    config = landscape.config
    if config is None:
        raise LonlabError("landscape.config is None; clique_tree requires a configuration M_k_o_b")
    parent = np.maximum(np.arange(config.M) - 1, 0) // config.b
    depth, positions = np.zeros(config.M), np.zeros(config.M)
    leaf_counts = np.ones(config.M)
    for clique in range(config.M - 1, -1, -1):
        leaf_counts[clique] = leaf_counts[1:][parent[1:] == clique].sum() or 1
    for clique in range(1, config.M):
        depth[clique] = depth[parent[clique]] + 1
        positions[clique] = positions[parent[clique]] + leaf_counts[1:clique][parent[1:clique] == parent[clique]].sum()
    positions += leaf_counts / 2
    texts = []
    for index, clique in enumerate(landscape.cliques + first_variable):
        separator, others = np.split(clique, [config.o if index else 0])
        highlighted = [f"<b><span style='color:{VERMILION}'>{variable}</span></b>" for variable in separator]
        texts.append(" ".join([f"C{index}:", *highlighted, *map(str, others)]))
    has_labels = depth.max() < _MAX_LABELLED_DEPTH and leaf_counts[0] * (config.k + 2) <= 40
    note = "Variables in red are the separator, shared with the parent." if has_labels else "Hover for the variables."
    x, y = (np.column_stack([axis[parent], axis, np.full(config.M, np.nan)]).ravel() for axis in (positions, depth))
    markers = {"marker": {"size": 9, "color": BLUE}, "hovertext": texts, "hoverinfo": "text"}
    traces = [
        {"type": "scatter", "x": x, "y": y, "mode": "lines", "line": {"color": GREY}, "hoverinfo": "skip"},
        {"type": "scatter", "x": positions, "y": depth, "mode": "markers", **markers},
    ]
    box = {"name": "clique", "showarrow": False, "bgcolor": "white", "bordercolor": BLUE, "borderpad": 4}
    labels = [box | {"x": x, "y": y, "text": text} for x, y, text in zip(positions, depth, texts, strict=True)]
    depth_axis = {"range": [depth.max() + 0.5, -0.5], "dtick": 1 + depth.max() // 15, "showgrid": False}
    layout = {
        "annotations": labels if has_labels else [],
        "xaxis": {"visible": False, "range": [0, leaf_counts[0]]},
        "yaxis": {"title": {"text": "depth"}, **depth_axis},
        "margin": {"b": 20},
        "height": int(np.clip(110 + 45 * depth.max(), 240, 600)),
    }
    return create_figure(traces, layout, title, f"Configuration {config}. {note}")


def _order_by_clique(landscape: Landscape) -> np.ndarray:
    """Return the variables in the order in which the cliques introduce them."""
    return np.array(list(dict.fromkeys([*landscape.flat.members.tolist(), *range(landscape.n_bits)])))


def pair_matrix(landscape: Landscape, values: ArrayLike | None = None, title: str = "") -> go.Figure:
    """Draw a value for each pair of variables, twice: in index order, and sorted by clique.

    Parameters
    ----------
    landscape
        One of at most 400 variables.
    values
        The matrix from `mutual_information`. By default, the number of cliques that each pair shares.
    title
        The heading.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import lonlab
    >>> lonlab.figures.pair_matrix(lonlab.generate("2_3_1")).data[1].z[0].tolist()
    [nan, 1.0, 1.0, 0.0, 0.0]
    """
    _require_landscape(landscape)
    n_bits = landscape.n_bits
    try:
        matrix = np.array(landscape.interactions() if values is None else values, float).round(_DECIMALS)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (n_bits, n_bits):
        raise LonlabError(f"values must be a matrix of {n_bits} by {n_bits} numbers, one for each pair of variables")
    np.fill_diagonal(matrix, np.nan)
    largest = float(matrix[np.isfinite(matrix)].max(initial=0))
    colour_axis = build_colour_axis("shared cliques" if values is None else "mutual information")
    colour_axis["colorbar"] |= {"dtick": 1 + largest // 6} if values is None else {}
    layout: Spec = {"coloraxis": colour_axis | {"cmin": 0, "cmax": largest or 1}}
    axis = {"showgrid": False, "showline": True, "mirror": True, "title": {"text": "position"}}
    traces: list[Spec] = []
    for name, order in {"as numbered": np.arange(n_bits), "by clique": _order_by_clique(landscape)}.items():
        trace = {"type": "heatmap", "z": matrix[np.ix_(order, order)], "coloraxis": "coloraxis", "hoverinfo": "x+y+z"}
        y_axis = axis | {"range": [n_bits - 0.5, -0.5]} | ({"matches": "y"} if traces else {})
        add_panel(layout, [trace], axis | {"range": [-0.5, n_bits - 0.5]}, y_axis, name)
        traces.append(trace)
    arrange_panels(layout, 2, compute_panel_width(layout, 2)[0])
    note = "" if largest else "Every pair has the value 0."
    return create_figure(traces, layout, title or "Which variables interact", note)


def dendrogram(
    tree: LinkageTree, landscape: Landscape, title: str = "The linkage tree above the true cliques"
) -> go.Figure:
    """Draw a linkage tree above the true cliques. Where the tree has found a clique, its cells lie side by side.

    Parameters
    ----------
    tree
        From `learn_linkage_tree`, or of a recorded generation.
    landscape
        The one that the tree was learned on, of at most 400 variables.
    title
        The heading.

    Returns
    -------
    plotly.graph_objects.Figure

    Examples
    --------
    >>> import lonlab
    >>> pairs = lonlab.Landscape([[0, 1], [2, 3]], [[1, 0, 0, 2]] * 2)
    >>> tree = lonlab.learn_linkage_tree([[0, 0, 0, 0], [0, 0, 1, 1], [1, 1, 0, 0], [1, 1, 1, 1]])
    >>> lonlab.figures.dendrogram(tree, pairs).layout.title.subtitle.text
    '2 of 2 cliques are sets of the tree.'
    """
    _require_landscape(landscape)
    require_type("tree", tree, LinkageTree, "a LinkageTree from learn_linkage_tree")
    n_bits, nodes, similarity = landscape.n_bits, tree.nodes(), tree.similarity.round(_DECIMALS)
    if len(nodes[-1]) != n_bits:
        raise LonlabError(f"tree has {len(nodes[-1]):,} variables and landscape has {n_bits:,}; they must be equal")
    leaf_positions, max_y = np.argsort(nodes[-1]), float(similarity.max(initial=0)) * 1.08 or 1
    x, y = np.append(leaf_positions, np.zeros(n_bits - 1)), np.append(np.full(n_bits, max_y), similarity)
    true_cliques = {frozenset(clique.tolist()) for clique in landscape.cliques}
    branch_x, branch_y, clique_nodes = [], [], []
    for node, (left, right) in enumerate(tree.merges, n_bits):
        x[node] = (x[left] + x[right]) / 2
        branch_x += [x[left], x[left], x[right], x[right], np.nan]
        branch_y += [y[left], y[node], y[node], y[right], np.nan]
        clique_nodes += [node] if frozenset(nodes[node]) in true_cliques else []
    summary = f"{len(clique_nodes)} of {len(true_cliques)} cliques are sets of the tree."
    summary += "" if similarity.any() else " No two variables share information, so every merge is a tie."
    members = landscape.flat.members
    cliques = np.repeat(np.arange(len(landscape.cliques)), np.diff(landscape.flat.member_starts))
    hover = [f"variable {variable}, clique {clique}" for variable, clique in zip(members, cliques, strict=True)]
    cells = {"x": leaf_positions[members], "base": cliques - 0.42, "y": np.full(len(members), 0.84), "width": 0.84}
    cells |= {"marker": {"color": BLUE, "line": {"width": 0}}, "hovertext": hover, "hoverinfo": "text", "yaxis": "y2"}
    markers = {"mode": "markers", "marker": {"color": VERMILION, "size": 9}}
    branches = {"x": np.array(branch_x), "y": np.array(branch_y), "mode": "lines", "line": {"color": INK, "width": 1}}
    traces: list[Spec] = [
        {"type": "scatter", "hoverinfo": "y", **branches},
        {"type": "scatter", "name": "set that is a clique", "x": x[clique_nodes], "y": y[clique_nodes], **markers},
        {"type": "bar", "name": "variable of a clique", **cells},
    ]
    variable_axis: Spec = {"tickvals": list(range(n_bits)), "ticktext": list(map(str, nodes[-1]))}
    variable_axis = variable_axis if n_bits <= 40 else {"showticklabels": False}
    variable_axis |= {"title": {"text": "variable, in the tree's order"}, "range": [-1, n_bits], "showgrid": False}
    fit_tick_labels(variable_axis, WIDTH - 100, FONT_SIZE)
    similarity_axis = {"title": {"text": "mean mutual<br>information"}, "range": [max_y, -0.05 * max_y]}
    clique_axis = {"range": [-0.7, cliques.max() + 0.7], "dtick": 1 + cliques.max() // 4}
    layout = {
        "xaxis": variable_axis | {"anchor": "y2"},
        "yaxis": similarity_axis | {"domain": [0.4, 1]},
        "yaxis2": {"title": {"text": "clique"}, "domain": [0, 0.37], **clique_axis},
        "barmode": "overlay",
        "height": 490,
    }
    return create_figure(traces, layout, title, summary)
