"""LONs of real vectors and permutations, beside lonkit. The swap search is the one in chapter 19."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import FunctionType
from typing import Any

import lonkit
import nbformat
import numpy as np
from lonkit.discrete.problems.problem import DiscreteProblem

import lonlab
from benchmarks.timing import format_duration, measure_seconds

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
BOUNDS, CONTINUOUS_RUNS, QAP_RUNS, ITERATIONS, MOVED_FACILITIES = [(-5.12, 5.12)] * 5, 4, 30, 100, 6


def rastrigin(x: np.ndarray) -> float:
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x))


def load_swap_search() -> dict[str, Any]:
    """Return the variables of the chapter's imports, and of the cells that define `qap` and its swap search."""
    variables, markers = {"seed": 0}, ("import lonlab", "read_qaplib(", "def descend_by_swaps")
    for cell in nbformat.read(next(NOTEBOOKS.glob("19_*.ipynb")), 4).cells:
        if cell.cell_type == "code" and any(marker in cell.source for marker in markers):
            exec(cell.source, variables)
    return variables


def convert_to_plain_python(variables: dict[str, Any]) -> Any:
    """Return the chapter's `descend_by_swaps` without numba, on lists, which Python indexes faster than arrays."""
    replacements = {"append_transpose": lambda matrix: variables["append_transpose"](matrix).tolist()}
    return FunctionType(variables["descend_by_swaps"].py_func.__code__, variables | replacements)


class LonkitQAP(DiscreteProblem):
    """The chapter's operators in lonkit, which has no QAP of its own."""

    def __init__(self, function: Any, descend: Any) -> None:
        self.function, self.descend = function, descend
        self.rotation = np.roll(np.arange(MOVED_FACILITIES), 1)

    def random_solution(self, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(self.function.flow))

    def evaluate(self, solution: np.ndarray) -> float:
        return self.function(solution)

    def local_search(self, solution: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        costs = self.descend(self.function.flow, self.function.distance, solution, 2**62)
        return solution, costs[costs.argmin()]

    def perturb(self, solution: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chosen, perturbed = rng.permutation(len(solution))[:MOVED_FACILITIES], solution.copy()
        perturbed[chosen] = solution[chosen[self.rotation]]
        return perturbed

    def solution_id(self, solution: np.ndarray) -> str:
        return "_".join(map(str, solution.tolist()))


def compute_lonkit_metrics(sampler: Any, *problem: Any) -> object:
    return sampler.sample_to_lon(sampler.sample(*problem), lonkit.LONConfig(warn_on_duplicates=False)).compute_metrics()


def format_row(description: str, peer: str, peer_seconds: float, lonlab_seconds: float) -> dict[str, str]:
    times = {"Peer": f"{peer}, {format_duration(peer_seconds)}", "lonlab": format_duration(lonlab_seconds)}
    return {"Work": description, **times, "Ratio": f"{peer_seconds / lonlab_seconds:,.1f}×"}


def measure_continuous_rows() -> Iterator[dict[str, str]]:
    def measure_lonkit(job_count: int) -> float:
        config = lonkit.BasinHoppingSamplerConfig(
            CONTINUOUS_RUNS, None, ITERATIONS, coordinate_precision=2, seed=0, n_jobs=job_count
        )
        sampler = lonkit.BasinHoppingSampler(config)
        return measure_seconds(partial(compute_lonkit_metrics, sampler, rastrigin, BOUNDS), 2)

    problem = lonlab.BlackBox(rastrigin, minimize=True, optimum=0, tolerance=1e-6, location=2)
    search = lonlab.BasinHopping(BOUNDS, max_stall_iterations=ITERATIONS, max_perturbations=ITERATIONS)
    work = f"Basin hopping LON of Rastrigin's function, 5 variables, {CONTINUOUS_RUNS} runs of {ITERATIONS} steps"
    seconds = measure_seconds(lambda: lonlab.mine(search.run(problem, CONTINUOUS_RUNS)).metrics(), 2)
    yield format_row(work, "lonkit", measure_lonkit(1), seconds)

    def sample_in_processes() -> object:
        rows = lonlab.sweep(search, {"rastrigin": problem}, runs=CONTINUOUS_RUNS // 2, repeats=2, executor=executor)
        return lonlab.mine({row.repeat: lonlab.trace_of(row) for row in rows.itertuples()}).metrics()

    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        seconds = measure_seconds(sample_in_processes, 2)
    yield format_row("The same in two processes that have already started", "lonkit", measure_lonkit(2), seconds)


def measure_qap_rows() -> Iterator[dict[str, str]]:
    variables = load_swap_search()
    problem = variables["qap"]
    search = variables["create_swap_search"](problem, MOVED_FACILITIES, max_perturbations=ITERATIONS)
    seconds = measure_seconds(lambda: lonlab.mine(search.run(problem, QAP_RUNS)).metrics(), 9)
    sampler = lonkit.ILSSampler(lonkit.ILSSamplerConfig(QAP_RUNS, None, ITERATIONS, seed=0))
    for peer, descend, repeats in [
        ("lonkit with the swap search in Python", convert_to_plain_python(variables), 1),
        ("lonkit with the same numba function", variables["descend_by_swaps"], 9),
    ]:
        compute_metrics = partial(compute_lonkit_metrics, sampler, LonkitQAP(problem.function, descend))
        work = f"ILS LON of a QAP of 20 facilities, {QAP_RUNS} runs of {ITERATIONS} steps"
        yield format_row(work, peer, measure_seconds(compute_metrics, repeats), seconds)


def measure_rows() -> Iterator[dict[str, str]]:
    yield from measure_continuous_rows()
    yield from measure_qap_rows()
