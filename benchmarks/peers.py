"""lonlab beside gomea and lonkit, on one core, through the public interfaces."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gomea
import lonkit
import numpy as np
from lonkit.discrete.problems.bitstring import BitstringProblem

import lonlab
from benchmarks.timing import format_duration, measure_alternately, measure_seconds

GENERATIONS = 5  # later generations are cheap, because the population has converged
RUNS = 5


def time_gomea_generation(fitness: Any, repeats: int = 3) -> float:
    linkage = gomea.linkage.LinkageTree()  # gomea crashes unless the linkage model stays referenced
    generation_counts = []

    def run_gomea() -> None:
        search = gomea.DiscreteGOMEA(
            fitness=fitness,
            linkage_model=linkage,
            max_number_of_populations=1,
            base_population_size=600,
            max_number_of_generations=GENERATIONS,
            random_seed=1,
        )
        generation_counts.append(search.run()["generation"][-1])

    return measure_seconds(run_gomea, repeats) / generation_counts[-1]


def time_lonlab_generation(problem: Any, runs: int = RUNS) -> float:
    search = partial(lonlab.LTGOMEA(patience=GENERATIONS, max_generations=GENERATIONS).run, problem, runs, workers=1)
    return measure_seconds(search, 15 if runs > 1 else 3) / search().runs.steps.sum()


def evaluate_traps(bits: Any) -> float:
    ones = np.asarray(bits).reshape(-1, 8).sum(axis=1)
    return float(np.where(ones == 8, 8, 7 - ones).sum())


def evaluate_trap_batch(batch: np.ndarray) -> np.ndarray:
    ones = batch.reshape(len(batch), -1, 8).sum(axis=2)
    return np.where(ones == 8, 8, 7 - ones).sum(axis=1)


def create_trap_landscape(n_bits: int, k: int) -> lonlab.Landscape:
    table = [k if index == 2**k - 1 else k - 1 - index.bit_count() for index in range(2**k)]
    return lonlab.Landscape(np.arange(n_bits).reshape(-1, k), [table] * (n_bits // k))


class GomeaTraps(gomea.fitness.BBOFitnessFunctionDiscrete):
    def objective_function(self, objective_index: int, variables: Any) -> float:
        return evaluate_traps(variables)


class LonkitTables(BitstringProblem):
    """An Mk landscape in plain Python, with the partial evaluation that lonkit offers."""

    minimize = False

    def __init__(self, landscape: lonlab.Landscape) -> None:
        super().__init__(landscape.n_bits, n_perturbation_flips=5, first_improvement=False)
        self.terms = list(zip(landscape.cliques.tolist(), landscape.tables.tolist(), strict=True))
        self.terms_by_variable = [
            [(clique, table, 1 << clique[::-1].index(variable)) for clique, table in self.terms if variable in clique]
            for variable in range(self.n)
        ]

    @staticmethod
    def get_table_index(solution: list[int], clique: list[int]) -> int:
        index = 0
        for variable in clique:
            index = 2 * index + solution[variable]
        return index

    def evaluate(self, solution: list[int]) -> float:
        return sum(table[self.get_table_index(solution, clique)] for clique, table in self.terms)

    def delta_evaluate(self, solution: list[int], index: int) -> float:
        delta = 0.0
        for clique, table, mask in self.terms_by_variable[index]:
            old_index = self.get_table_index(solution, clique)
            delta += table[old_index ^ mask] - table[old_index]
        return delta


class LonkitBlackBox(LonkitTables):
    def delta_evaluate(self, solution: list[int], index: int) -> None:  # lonkit's default
        return None


def format_row(description: str, peer: str, peer_seconds: float, lonlab_seconds: float) -> dict[str, str]:
    return {
        "Work": description,
        "Peer": f"{peer}, {format_duration(peer_seconds)}",
        "lonlab": format_duration(lonlab_seconds),
        "Ratio": f"{peer_seconds / lonlab_seconds:,.{int(peer_seconds < 10 * lonlab_seconds)}f}×",
    }


def measure_rows() -> Iterator[dict[str, str]]:
    for n_bits in (80, 40, 160, 400):
        landscapes = {
            "DeceptiveTrapFunction": ("traps", create_trap_landscape(n_bits, 8)),
            "NKLandscapes": ("adjacent NK", lonlab.nk_landscape(n_bits, 7)),
        }
        for name, (label, landscape) in landscapes.items():
            modes = [getattr(gomea.fitness, name + mode)(n_bits, 8) for mode in ("", "BBO")]
            *mode_seconds, lonlab_seconds = measure_alternately(
                *(partial(time_gomea_generation, mode, 3 if n_bits < 100 else 1) for mode in modes),
                partial(time_lonlab_generation, landscape),
            )
            description = f"LT-GOMEA generation, {label}, {n_bits} bits, k = 8"
            yield format_row(description, "gomea", min(mode_seconds), lonlab_seconds)
    peer_seconds = time_gomea_generation(GomeaTraps(80))
    black_boxes = {
        "one": lonlab.BlackBox(evaluate_traps, 80),
        "a vectorized": lonlab.BlackBox(evaluate_trap_batch, 80, vectorized=True),
    }
    for label, black_box in black_boxes.items():
        yield format_row(
            f"LT-GOMEA generation, traps as {label} Python function",
            "gomea",
            peer_seconds,
            time_lonlab_generation(black_box, 1),
        )

    landscape = lonlab.generate("9_6_3")
    lonlab_seconds = measure_seconds(lambda: lonlab.mine(lonlab.ILS().run(landscape, workers=1)).metrics(), 9)
    sampler = lonkit.ILSSampler(lonkit.ILSSamplerConfig(n_runs=1000, n_iter_no_change=100, seed=0))
    for peer, problem_class in {"lonkit": LonkitBlackBox, "lonkit with partial evaluation": LonkitTables}.items():
        peer_seconds = measure_seconds(
            lambda problem_class=problem_class: sampler.sample_to_lon(
                sampler.sample(problem_class(landscape))
            ).compute_metrics(),
            1,
        )
        yield format_row("ILS LON of random 9_6_3, 1,000 runs, sampled and mined", peer, peer_seconds, lonlab_seconds)
