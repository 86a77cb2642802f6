"""The time to the optimum on one core, beside gomea and beside the C++ P3 of its authors.

P3_PROGRAM names that program, in its own directory. The spin glasses and the graph come from LONLAB_REFERENCE.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import gomea

import lonlab
from benchmarks.peers import create_trap_landscape, format_row
from benchmarks.timing import measure_alternately, measure_seconds

MODERN_GOMEA = lonlab.LTGOMEA(population=None, forced_improvement=True, stop_at_optimum=True)
GOMEA_RUNS = 9


def time_lonlab(search: lonlab.Search, problems: list[lonlab.Landscape], runs: int) -> tuple[float, float]:
    """Return the mean seconds of a run, and the median evaluations."""
    search.run(problems[0], 1)  # compiles
    traces = []
    duration = measure_seconds(
        lambda: traces.extend(search.run(problem, runs, 100 + index, 1) for index, problem in enumerate(problems)), 1
    )
    assert all(trace.runs.success.all() for trace in traces)
    return duration / len(problems) / runs, median(hit for trace in traces for hit in trace.runs.evaluations_to_best)


def time_cpp_p3(program: Path, runs: int, **options: object) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as directory:
        options = {
            "runs": runs,
            "seed": 1,
            "dat_file": f"{directory}/runs",
            "cfg_file": f"{directory}/settings",
        } | options
        arguments = [argument for name, value in options.items() for argument in (f"-{name}", str(value))]
        command, outputs = [program, program.parent / "config" / "default.cfg", *arguments], []
        duration = measure_seconds(lambda: outputs.append(subprocess.check_output(command, text=True)), 1)
    return duration / runs, float(outputs[0].splitlines()[-1].split()[0])


def time_gomea(partial_evaluation: Any, black_box: Any) -> tuple[float, float]:
    """Return the seconds of the faster mode of gomea, and the evaluations of its black-box mode."""
    linkage, evaluations = gomea.linkage.LinkageTree(), []  # gomea crashes unless the linkage model stays referenced

    def run_all_seeds(create_fitness: Any) -> None:
        evaluations.clear()
        for seed in range(1, GOMEA_RUNS + 1):
            fitness = create_fitness()
            search = gomea.DiscreteGOMEA(fitness=fitness, linkage_model=linkage, random_seed=seed)
            evaluations.append(search.run()["evaluations"][-1])

    durations = [
        measure_seconds(partial(run_all_seeds, create_fitness), 1) for create_fitness in (partial_evaluation, black_box)
    ]
    return min(durations) / GOMEA_RUNS, median(evaluations)


def time_cpp_spin_glasses(program: Path, directory: Path, spins: int, runs: int) -> tuple[float, float]:
    options = {"problem": "IsingSpinGlass", "length": spins, "problem_folder": f"{directory}/"}
    # Run i of the program reads file i, so ten runs use each file once.
    repeats = [time_cpp_p3(program, 10, **options, seed=seed) for seed in range(1, runs + 1)]
    return sum(duration for duration, _ in repeats) / runs, median(hits for _, hits in repeats)


def compare_with_peer(
    description: str,
    peer: str,
    time_peer: Callable[[], tuple[float, float]],
    search: lonlab.Search,
    problems: list[lonlab.Landscape],
    runs: int,
) -> dict[str, str]:
    peer_result, lonlab_result = measure_alternately(time_peer, partial(time_lonlab, search, problems, runs))
    return format_row(description, peer, peer_result[0], lonlab_result[0]) | {
        "Evaluations, peer and lonlab": f"{peer_result[1]:,.0f}; {lonlab_result[1]:,.0f}"
    }


def measure_p3_rows(program: Path, reference: Path) -> Iterator[dict[str, str]]:
    p3, directory = lonlab.P3(max_evaluations=None), reference / "spin-glass"
    for n_bits, k, runs in [(100, 5, 200), (210, 7, 40), (60, 6, 200), (320, 4, 40)]:  # not tuned to the last two
        time_peer = partial(time_cpp_p3, program, runs, problem="DeceptiveTrap", length=n_bits, trap_size=k)
        traps = [create_trap_landscape(n_bits, k)]
        yield compare_with_peer(f"P3, traps, {n_bits} bits, k = {k}", "C++", time_peer, p3, traps, runs)
    for spins, runs in [(100, 10), (400, 1)]:
        time_peer = partial(time_cpp_spin_glasses, program, directory, spins, runs)
        glasses = [lonlab.read_spin_glass(directory / f"IsingSpinGlass_pm_{spins}_{index}.txt") for index in range(10)]
        yield compare_with_peer(f"P3, ten spin glasses, {spins} bits", "C++", time_peer, p3, glasses, runs)


def compare_with_gomea(
    description: str, landscape: lonlab.Landscape, problem_name: str, *arguments: object
) -> dict[str, str]:
    modes = (partial(getattr(gomea.fitness, problem_name + mode), *arguments) for mode in ("", "BBO"))
    time_peer = partial(time_gomea, *modes)
    return compare_with_peer(
        f"Interleaved GOMEA, {description}", "gomea", time_peer, MODERN_GOMEA, [landscape], GOMEA_RUNS
    )


def measure_rows() -> Iterator[dict[str, str]]:
    reference = os.environ.get("LONLAB_REFERENCE")
    for n_bits, k in [(100, 5), (210, 7), (400, 4)]:
        traps = create_trap_landscape(n_bits, k)
        yield compare_with_gomea(f"traps, {n_bits} bits, k = {k}", traps, "DeceptiveTrapFunction", n_bits, k)
    if reference:
        graph = Path(reference, "max-cut", "sparse-n0000100i00.txt")
        paths = str(graph), str(graph.with_suffix(".bkv"))
        yield compare_with_gomea("sparse MAX-CUT, 100 bits", lonlab.read_max_cut(graph), "MaxCut", *paths)
    if reference and "P3_PROGRAM" in os.environ:
        yield from measure_p3_rows(Path(os.environ["P3_PROGRAM"]), Path(reference))
    else:
        print("P3 is left out: set P3_PROGRAM and LONLAB_REFERENCE", file=sys.stderr)
