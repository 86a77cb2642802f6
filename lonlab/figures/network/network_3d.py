"""Build the traces and the layout of a LON in three dimensions."""

import numpy as np
import pandas as pd

from lonlab.figures.network.fitness_axis import FitnessAxis
from lonlab.figures.network.geometry import Geometry
from lonlab.figures.network.network_2d import build_node_traces, build_search_legend, build_segments, group_edges
from lonlab.figures.theme import GREY, Spec

# Replacements for the symbols that scatter3d lacks or draws badly.
_SYMBOLS_3D = {"star": "cross", "x": "square", "triangle-down": "diamond", "hexagon": "circle"}


def draw_3d(geometry: Geometry, axis: FitnessAxis, best_at_bottom: bool) -> tuple[list[Spec], Spec]:
    """Return the traces and the layout. Each funnel is a cone around its sink, and the cones lie on a circle."""
    nodes, traces = geometry.nodes, []
    cones = nodes.colour if geometry.lon.names else nodes.funnel
    left, right, centre = pd.Series(nodes.x).groupby(cones).agg(["min", "max", "mean"]).loc[cones].to_numpy().T
    widths = right - left + 0.02
    angles = 2 * np.pi * (nodes.x - left) / widths
    if geometry.lon.names:  # one cone per colour, evenly spaced
        centre, widths = pd.factorize(nodes.group, sort=True)[0] / len(set(cones)), widths / len(set(cones))
    depths = pd.Series(axis.get_depth(nodes.fitness))
    depths -= depths.groupby(cones).transform("min")
    apexes = np.exp(2j * np.pi * (centre + 1 / 8)) * (len(set(cones)) > 1)  # 1/8: perpendicular to the camera
    points = apexes + np.sqrt(depths.to_numpy() * widths) * np.exp(1j * angles)
    coordinates = {"x": points.real, "y": points.imag, "z": axis.get_position(nodes.fitness)}
    for name, edges, line in group_edges(geometry):
        segments = {letter: build_segments(edges, values) for letter, values in coordinates.items()}
        line = {"width": 2 * line["width"], "color": line["color"]}
        traces.append({"mode": "lines", "line": line, "name": name, "hoverinfo": "skip", "legendrank": 2000} | segments)
    for rows, trace in build_node_traces(geometry, 0):
        marker = trace["marker"]
        symbols = [_SYMBOLS_3D.get(symbol, symbol) for symbol in marker["symbol"]]
        marker |= {"symbol": symbols, "size": marker["size"] * 1.2, "line": {"width": 0}}
        traces.append(trace | {letter: values[rows] for letter, values in coordinates.items()})
    traces += [entry | {"z": [None]} for entry in build_search_legend(geometry)]
    xy_axis = {"title": {"text": ""}, "showticklabels": False, "gridcolor": GREY}
    z_axis = axis.build_layout(best_at_bottom) | {"title": {"text": "fitness"}, "gridcolor": GREY}
    camera = {"eye": {"x": 1.35, "y": 1.35, "z": 0.45}, "center": {"z": -0.12}}
    scene = {"xaxis": xy_axis, "yaxis": xy_axis, "zaxis": z_axis, "camera": camera, "aspectmode": "cube"}
    return [trace | {"type": "scatter3d"} for trace in traces], {"scene": scene, "margin": {"b": 0}, "height": 540}
