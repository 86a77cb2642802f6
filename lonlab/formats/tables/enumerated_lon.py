"""Read Ochoa's enumerated LONs, which consist of a .nodes file and an .edges file."""

from pathlib import Path

import numpy as np
import pandas as pd

from lonlab._base.files import strip_compression_suffix
from lonlab.errors import LonlabError
from lonlab.formats.sources import LON_SUFFIXES, get_data_suffix, is_single_file, read_data_files
from lonlab.formats.tables.layouts import Layout
from lonlab.formats.tables.loading import load_files
from lonlab.lon.moves import Moves
from lonlab.lon.network import LON, build_complete_lon
from lonlab.trace.solutions import Solutions

_NODES = Layout(("id", "fitness", "basinsize"), ("fitness", "basinsize"), {"basinsize": ("basin",)})
_EDGES = Layout(("start", "end", "weight"), ("weight",), {"start": ("source",), "end": ("target",)})


def read_enumerated_lon(source: Path, minimize: bool, optimum: float | None) -> LON:
    """Return the LON in a directory, a zip, or the pair of files of which `source` is one."""
    files = [file for path in _find_pair(source) for file in read_data_files(path)]
    node_files = [file for file in files if get_data_suffix(file[0]) == ".nodes"]
    edge_files = [file for file in files if get_data_suffix(file[0]) == ".edges"]
    if len(node_files) != 1 or len(edge_files) != 1:
        raise LonlabError(
            f"{source} needs one .nodes and one .edges file, but has {len(node_files)} and {len(edge_files)}"
        )
    nodes, edges = load_files(node_files, [_NODES]), load_files(edge_files, [_EDGES])
    (node_codes,), names = nodes.encode_names("id")
    nodes.reject_rows(node_codes != np.arange(len(node_codes)), "id", "which duplicates an earlier line")
    end_codes, end_names = edges.encode_names("start", "end")
    start, end = pd.Index(names).get_indexer(end_names)[end_codes]
    edges.reject_rows(start < 0, "start", "which is not in the .nodes file")
    edges.reject_rows(end < 0, "end", "which is not in the .nodes file")
    moves = Moves.from_edges(start, end, edges.parse_weights("weight"), len(names))
    fitness, basin_size = nodes.parse_fitness("fitness", minimize=minimize)[0], nodes.parse_weights("basinsize")
    return build_complete_lon(Solutions(names.to_numpy(object)), fitness, basin_size, moves, minimize, optimum)


def _find_pair(source: Path) -> list[Path]:
    """Return a directory or a zip itself, or else the two files that have the stem and the compression of `source`."""
    plain = strip_compression_suffix(source)
    paths = [source.with_name(plain.stem + suffix + source.name.removeprefix(plain.name)) for suffix in LON_SUFFIXES]
    return paths if is_single_file(source) else [source]
