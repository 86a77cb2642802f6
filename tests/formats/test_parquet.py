from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import lonlab
from lonlab import LonlabError
from lonlab.formats import parquet
from lonlab.trace.improvements import Improvements
from lonlab.trace.solutions import Solutions

STORED = Path(__file__).parents[1] / "stored"


def build_format_2_trace():
    """Return a trace with restarts, counts, a forbidden value, single precision, a wrong optimum, noise and details."""
    recorder = lonlab.Recorder(minimize=False, optimum=3)
    recorder.add("a", -np.inf, evaluations=1)
    recorder.add_population(["b", "c"], np.float32([2, 2]), [4, 5])
    recorder.restart()
    recorder.add("b", 2.5)
    recorder.end_run(20, "budget")
    recorder.add("d", 4, evaluations=7)
    trace = recorder.trace()
    by_run = trace.by_run._replace(shared_evaluations=np.array([0, 6]), labels=pd.Index(["first", "second"]))
    details = pd.DataFrame(
        {"how": ["start", "mix", "mix", None, "start"], "donor": pd.array([None, 2**60 + 1, 2, 3, 4])}
    )
    return replace(
        trace,
        by_run=by_run._replace(evaluations_to_best=np.array([4, 7])),
        details=details.assign(gain=[0.5, np.nan, 1, 2, 3], kept=True, set=[[], [1, 2], [3], [], []]),
        seed=2**70,
        visit_fitness=None,
    )


def build_format_3_trace():
    """Return that trace with the fields that format 3 adds."""
    best_solutions = Solutions(np.array(["unvisited", "d"], object))
    run, evaluation, fitness = [0, 0, 0, 1, 1], [1, 4, 9, 1, 13], [-np.inf, 2, 2.75, 1, 4]
    trace = build_format_2_trace()
    return replace(
        trace,
        by_run=trace.by_run._replace(evaluations_to_best=np.array([9, 7])),
        visit_fitness=np.array([-np.inf, 2, 2, 2.5, 4]),
        improvements=Improvements(np.array(run), np.array(evaluation), np.array(fitness), best_solutions),
        rounded_optimum=False,
        dropped_rows={"rejected moves dropped": 3},
        landscape_digest="0123abcd",
    )


def run_on_generated_landscape():
    return lonlab.ILS(3).run(lonlab.generate("20_5_1"), 4, workers=1)


def run_on_letter_table():
    return lonlab.ILS(1, 2).run(lonlab.BlackBox(np.array([3.0, 0, 1, 2]), alleles=("AG", "KR")), 4)


def assert_traces_equal(actual, expected):
    pd.testing.assert_frame_equal(actual.visits, expected.visits, check_exact=True)
    pd.testing.assert_frame_equal(actual.runs, expected.runs, check_exact=True)
    compared_separately = {"solutions", "by_run", "details", "history", "landscape", "improvements"}
    for name in {field.name for field in fields(expected)} - compared_separately:
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name)
    for name in ("run", "evaluation", "fitness"):
        arrays = (getattr(trace.improvements, name, None) for trace in (actual, expected))
        np.testing.assert_array_equal(*arrays, name, strict=True)


@pytest.mark.parametrize("build_trace", [build_format_3_trace, run_on_generated_landscape, run_on_letter_table])
def test_round_trip_keeps_every_field(tmp_path, build_trace):
    lonlab.save_trace(trace := build_trace(), tmp_path / "trace.parquet")
    assert_traces_equal(lonlab.load_trace(tmp_path / "trace.parquet"), trace)


def test_format_3_fixture_loads_completely():
    trace = lonlab.load_trace(STORED / "format-3/trace.parquet")
    assert_traces_equal(trace, build_format_3_trace())
    assert trace.runs.best_solution.tolist() == ["unvisited", "d"]
    assert lonlab.hitting_times({"a": trace}, 2.6).evaluations.tolist() == [9, 13]


def test_format_2_fixture_loads_completely():
    trace = lonlab.load_trace(STORED / "format-2/trace.parquet")
    assert_traces_equal(trace, build_format_2_trace())
    assert (trace.beaten, trace.several_values, trace.fitness.tolist()) == (("d", 4), 1, [-np.inf, 2.5, 2, 4])


def test_format_1_fixture_loads_completely(tmp_path):
    (path,) = (STORED / "format-1/instances").iterdir()
    trace, row = lonlab.load_trace(path), pd.read_csv(STORED / "format-1/results.csv").iloc[0]
    visits = pd.read_csv(STORED / "format-1/visits.csv", dtype={"solution": str})
    pd.testing.assert_frame_equal(trace.visits[list(visits)], visits, check_dtype=False)
    assert (len(trace.runs), len(trace.solutions), trace.runs.success.sum()) == (row.runs, row.vertices, row.successes)
    assert parquet.read_record(path)["row"]["vertices"] == row.vertices
    lonlab.save_trace(trace, tmp_path / "copy.parquet")
    assert_traces_equal(lonlab.load_trace(tmp_path / "copy.parquet"), trace)


def test_record_size_is_independent_of_run_count(tmp_path):
    run_count = 10**5
    labels = "an experiment with a very long name, " * 3 + pd.Series(np.arange(run_count)).astype("str")
    trace = lonlab.read_trace(pd.DataFrame({"run": [0], "fitness": 1.0, "solution": "a"}), minimize=True)
    zeros = np.zeros(run_count, int)
    by_run = trace.by_run.take(zeros)._replace(labels=pd.Index(labels))
    trace = replace(trace, run=np.arange(run_count), layer=zeros, node=zeros, by_run=by_run)
    lonlab.save_trace(trace, tmp_path / "trace.parquet")
    assert lonlab.load_trace(tmp_path / "trace.parquet").effort.equals(trace.effort)
    assert len(pq.read_metadata(tmp_path / "trace.parquet").metadata[b"lonlab"]) < 1000


def test_flipped_bit_at_any_offset_is_detected(tmp_path):
    content, path = parquet.encode_trace(build_format_3_trace(), {"row": {"sinks": 17}}), tmp_path / "trace.parquet"
    for offset in range(0, len(content), 97):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :])
        with pytest.raises(LonlabError, match=r"corrupt|upgrade"):
            lonlab.load_trace(path)
    path.write_bytes(content)
    assert parquet.read_record(path)["row"] == {"sinks": 17}
    path.write_bytes(content.replace(b'"sinks": 17', b'"sinks": 18'))
    with pytest.raises(LonlabError, match="corrupt"):
        parquet.read_record(path)


def test_newer_format_raises_with_upgrade_hint(tmp_path):
    (tmp_path / "new.parquet").write_bytes(parquet.encode_trace(build_format_3_trace(), {"format": 4}))
    with pytest.raises(LonlabError, match="format 4; upgrade"):
        lonlab.load_trace(tmp_path / "new.parquet")
