"""Known layouts are read by their header; other layouts need `columns=`."""

import gzip
import io
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import get_named_edges
from hypothesis import given, settings
from hypothesis import strategies as st

import lonlab
from lonlab import LonlabError
from lonlab.formats.tables import delimited

FILES = Path(__file__).parents[2] / "files"


@pytest.mark.parametrize(
    ("name", "minimize", "node_count", "run_count", "best", "varied_count"),
    [
        ("arrays_over_two_lines.csv", True, 4, 2, 1.25, 0),
        ("next_columns.txt", True, 3, 1, 100, 0),
        ("repeated_header_name.txt", True, 3, 1, 100, 0),
        ("location_with_two_values.csv", False, 3, 1, 35, 1),
        ("rounded_coordinates.csv", True, 2, 1, 1e-8, 1),
    ],
)
def test_stn_layouts_give_expected_counts(name, minimize, node_count, run_count, best, varied_count):
    trace = lonlab.read_trace(FILES / name, minimize=minimize)
    lon = lonlab.mine(FILES / name, minimize=minimize)
    assert (len(lon), lon.runs, lon.metrics()["best_fitness"], trace.several_values) == (
        node_count,
        run_count,
        best,
        varied_count,
    )


def test_location_has_its_best_value():
    assert lonlab.mine(FILES / "location_with_two_values.csv", minimize=False).fitness.tolist() == [20, 31, 35]


def test_generations_are_layers():
    edges = get_named_edges(lonlab.mine(FILES / "generations.csv", minimize=False))
    middle = ("0011", "0110")
    assert set(edges) == {(a, b) for a in ("0001", "0010") for b in middle} | {(a, "0111") for a in middle}


def test_unsorted_population_log_gives_best_of_each_generation(write_file):
    path = write_file("run gen solution fitness\n1 10 d 3\n1 0 a 1\n1 0 x 0\n1 10 d 3\n1 10 y 2\n1 0 b 1\n")
    assert get_named_edges(lonlab.mine(path, minimize=False)) == {("a", "d"): 1, ("b", "d"): 1}
    assert lonlab.read_trace(path, minimize=False).runs.steps.tolist() == [1]


POPULATIONS = st.lists(st.integers(0, 9), min_size=1, max_size=4)


@settings(max_examples=20)
@given(
    st.lists(st.lists(st.lists(POPULATIONS, min_size=1, max_size=3), min_size=1, max_size=2), min_size=1, max_size=3)
)
def test_visits_table_round_trip_keeps_trace_and_lon(tmp_path_factory, runs):
    recorder = lonlab.Recorder(minimize=False, optimum=2)
    for paths in runs:
        recorder.new_run()
        for evaluations, path in enumerate(paths):
            recorder.restart()
            for members in path:
                fitness = [member // 3 - 1 if member else -np.inf for member in members]
                recorder.add_population([f"{member:04b}" for member in members], fitness, evaluations or None)
    trace, file = recorder.trace(), tmp_path_factory.mktemp("visits") / "visits.csv"
    trace.visits.to_csv(file)
    for source in (trace.visits, file):
        loaded = lonlab.read_trace(source, minimize=False, optimum=2)
        pd.testing.assert_frame_equal(loaded.visits, trace.visits)
        pd.testing.assert_frame_equal(loaded.runs, trace.runs)
        lon = lonlab.mine(source, minimize=False, optimum=2)
        assert lon.nodes.equals(lonlab.mine(trace).nodes)
        assert lon.edges.equals(lonlab.mine(trace).edges)


def test_visits_of_ltgomea_give_the_same_metrics():
    trace = lonlab.LTGOMEA(population=30).run(lonlab.generate("4_4_1", "nk-q 2"), 5, workers=1)
    assert lonlab.mine(trace.visits, minimize=False, optimum=trace.optimum).metrics() == lonlab.mine(trace).metrics()


@pytest.mark.parametrize(
    "content",
    [
        (FILES / "coordinates_in_columns.txt").read_text(),
        (FILES / "node_before_fitness.txt").read_text(),
        "1,9,3,5,7\n1,8,4,6,2\n",
        "12 940.5 3 910.25\n3 910.25 7 900.5\n",
        "1 0011 5\n1 0111 6\n",
        "run cost tour\n1 5 a\n",
        "run fitness solution new_fitness new_solution\n1 5 a 4 b\n",
        "run fitness solution next_solution\n1 5 a b\n",
        "run run fitness solution\n1 2 5 a\n",
    ],
)
def test_ambiguous_layout_raises_with_columns_hint(write_file, content):
    with pytest.raises(LonlabError, match=r"log.txt, line \d: .*columns= \(--columns"):
        lonlab.mine(write_file(content), minimize=True)


def test_columns_argument_overrides_header(write_file):
    lon = lonlab.mine(FILES / "node_before_fitness.txt", minimize=True, columns="node1 fit1 node2 fit2")
    assert (len(lon), lon.fitness.min()) == (5, 880)
    points = lonlab.mine(FILES / "coordinates_in_columns.txt", minimize=True, columns="run,fitness,solution*3")
    assert (len(points), points.runs, points.nodes.solution[points.fitness.argmin()]) == (5, 2, "0.37_0.38_0.79")
    content = "My runs\ntour,seconds,cost\na,0.1,5\nb,0.2,4\n"
    for source in (write_file(content), pd.read_csv(io.StringIO(content), skiprows=1)):
        lon = lonlab.mine(source, minimize=True, columns=["solution", "-", "fitness"])
        assert (get_named_edges(lon), lon.fitness.tolist()) == ({("a", "b"): 1}, [5, 4])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("run fitnes solution", "Did you mean 'fitness'"),
        ("run fitness", "columns must name"),
        ("fitness fitness solution", "twice"),
        ("run fitness solution -", "line 1: expected the columns 'run fitness solution -'"),
        ("run fitness solution", "line 1: expected the columns"),
        (3, "must be text"),
    ],
)
def test_invalid_columns_argument_raises(write_file, columns, message):
    with pytest.raises(LonlabError, match=message):
        lonlab.read_trace(write_file("1 oops a\n1 2 b\n"), minimize=True, columns=columns)


def test_frame_column_types_are_validated():
    with pytest.raises(LonlabError, match="leading zeros; read it with dtype=str"):
        lonlab.mine(pd.read_csv(FILES / "generations.csv"), minimize=False)
    frame = pd.DataFrame({"run": "a", "fitness": [1, 2], "solution": [17, 4]}, index=[9, 3])
    assert get_named_edges(lonlab.mine(frame, minimize=False)) == {("17", "4"): 1}
    long_solutions = np.zeros((2, 2000), int)
    long_solutions[1, 1000] = 1
    assert len(lonlab.mine(frame.assign(solution=list(long_solutions)), minimize=False)) == 2
    adjacent_floats = np.array([0.7, np.nextafter(np.float32(0.7), 1)], np.float32)
    assert lonlab.mine(frame.assign(fitness=adjacent_floats), minimize=False).metrics()["neutrality"] == 0.5
    for column in frame:
        with pytest.raises(LonlabError, match=f"row 1: {column}"):
            lonlab.mine(frame.assign(**{column: ["1", None]}), minimize=False)


@pytest.mark.parametrize("n_bits", [1, 7, 64, 130])
@pytest.mark.parametrize("last_suffix", [None, "2", "01"])
def test_packed_bit_strings_match_text_across_blocks(write_file, monkeypatch, n_bits, last_suffix):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 600)
    rng = np.random.default_rng(n_bits)
    names = [("0" * n_bits + f"{number:b}")[-n_bits:] for number in rng.integers(16, size=100)]
    names[-1] = names[-1][:-1] + last_suffix if last_suffix else names[-1]
    rows = [f"{index // 9},{int(a, 3) % 99},{a},{int(b, 3) % 99},{b}" for index, (a, b) in enumerate(pairwise(names))]
    lon = lonlab.mine(write_file("\n".join(["run,fit1,node1,fit2,node2", *rows])), minimize=False)
    assert get_named_edges(lon) == Counter(pairwise(names))
    assert lon.nodes.solution.tolist() == list(dict.fromkeys(names))
    assert lon.fitness.tolist() == [int(name, 3) % 99 for name in dict.fromkeys(names)]


def test_infinite_fitness_marks_forbidden_solution(write_file):
    lon = lonlab.mine(write_file("1 Inf a Inf b\n1 Inf b 3 c\n1 3 c Inf a\n1 3 c 2 d\n"), minimize=True)
    assert (lon.fitness.tolist(), len(lon.edges)) == ([np.inf, np.inf, 3, 2], 3)


def test_compressed_files_and_home_directory_are_supported(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/a.csv.gz").write_bytes(gzip.compress((FILES / "generations.csv").read_bytes()))
    trace = lonlab.read_trace("~/runs", minimize=False)
    lonlab.save_trace(trace, "~/runs.parquet")
    lonlab.write_trace(trace, "~/runs.csv.xz")
    assert {path.name for path in tmp_path.iterdir()} == {"runs", "runs.parquet", "runs.csv.xz"}
    assert [len(lonlab.mine(path, minimize=False).edges) for path in ("~/runs.parquet", "~/runs.csv.xz")] == [6, 6]


def test_trace_file_and_frame_merge_into_one_lon(tmp_path, write_file):
    frame = pd.DataFrame({"run": 1, "fitness": [5, 1], "solution": ["2.0_2.0", "0.01_0.0"]})
    sources = {"trace": lonlab.read_trace(frame, minimize=True), "file": write_file("1 4 1_1\n1 2 0_0.02\n")}
    lon = lonlab.mine(sources | {"frame": frame}, location=1)
    assert lon.nodes.visited_by.tolist() == ["trace, frame", "trace, file, frame", "file"]
    with pytest.raises(LonlabError, match="absent: cannot read"):
        lonlab.mine(sources | {"absent": tmp_path / "absent.csv"})
