"""The building blocks of the searches as public functions: hill climbing, linkage learning and mixing."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lonlab._base.threads import (
    get_stop_flag,
    get_worker_count,
    map_in_threads,
    raise_if_stopped,
    run_in_thread,
    split_range,
)
from lonlab._jit.compilation import kernel
from lonlab._values.bits import format_bits, pack_bits, parse_bits, unpack_bits
from lonlab.errors import LonlabError
from lonlab.landscape.blackbox import Problem
from lonlab.search.kernels.climber import create_climber
from lonlab.search.kernels.climbing import climb_members
from lonlab.search.kernels.counters import UNLIMITED, RunCounters, create_scratch_counters
from lonlab.search.kernels.linkage_sets import LinkageSets, SetsLike, pack_sets
from lonlab.search.kernels.linkage_tree import (
    Sample,
    TreeLearner,
    compute_mutual_information,
    create_sample,
    create_tree_learner,
    learn_tree_from_python,
)
from lonlab.search.kernels.mixing import Mixer, create_mixer, draw_donors, find_trials, mix_trials, select_set
from lonlab.search.kernels.objective import Objective
from lonlab.search.kernels.population import Population, create_population, evaluate_members
from lonlab.search.kernels.random_streams import seed_streams
from lonlab.search.runtime.callbacks import has_function, open_objective
from lonlab.search.runtime.counted_problem import to_kernel_problem
from lonlab.trace.history import LinkageTree

_STARTS_PER_THREAD = 1000


def hill_climb(problem: Problem, starts: ArrayLike, seed: int = 0) -> np.ndarray:
    """Take the best single flip until none is strictly better.

    Parameters
    ----------
    problem
        A landscape, or a black box over bits. On `run.problem`, the start and every neighbour of every step count
        as evaluations of the run, and are made one at a time as for a black box.
    starts
        One solution, or a batch with one per row.
    seed
        Breaks ties between flips.

    Returns
    -------
    numpy.ndarray
        The local optima, in the shape of `starts`.

    Raises
    ------
    LonlabError
        If `starts` are not solutions of `problem`.

    References
    ----------
    van den Hoogen's thesis (2023), Algorithm 1.

    Examples
    --------
    >>> import lonlab
    >>> lonlab.hill_climb(lonlab.BlackBox(sum, 4), "0100").tolist()
    [1, 1, 1, 1]
    """
    problem = to_kernel_problem(problem)
    bits = parse_bits(starts, problem.n_bits, problem.alleles)
    population = _pack_population(problem, bits)
    size = len(population.scores)
    streams = seed_streams(seed, size)

    def climb_range(members: range) -> None:
        with open_objective(problem) as objective:
            climber, counters = create_climber(objective), create_scratch_counters()
            climb_members(objective, population, members.start, members.stop, streams, climber, counters, UNLIMITED)

    workers = 1 if has_function(problem) else min(get_worker_count(None), 1 + size // _STARTS_PER_THREAD)
    map_in_threads(climb_range, split_range(size, workers), workers)
    return unpack_bits(population.words.T, problem.n_bits).reshape(bits.shape)


def _pack_population(problem: Problem, bits: np.ndarray) -> Population:
    population = create_population(problem, len(rows := np.atleast_2d(bits)))
    population.words[:] = pack_bits(rows).T
    return population


def mutual_information(population: ArrayLike) -> np.ndarray:
    """Return the mutual information between each pair of variables in a population.

    Parameters
    ----------
    population
        Bit strings, or an array with one solution per row.

    Returns
    -------
    numpy.ndarray
        A symmetric matrix, in nats. The diagonal contains the entropies.

    Raises
    ------
    LonlabError
        If `population` is empty or is not a batch of bits.

    Examples
    --------
    >>> import lonlab
    >>> lonlab.mutual_information(["000", "001", "110", "111"])[0].round(3).tolist()
    [0.693, 0.693, 0.0]
    """
    learner, sample, words = _prepare_learning(population)
    run_in_thread(lambda: compute_mutual_information(learner, sample, words, get_stop_flag()))
    raise_if_stopped()
    triangle = np.tril(learner.similarity[:, : len(learner.similarity)])
    return np.maximum(triangle, triangle.T)


def learn_linkage_tree(population: ArrayLike, seed: int = 0) -> LinkageTree:
    """Cluster the variables by their mutual information, as LT-GOMEA does in each generation.

    Parameters
    ----------
    population
        Bit strings, or an array with one solution per row.
    seed
        Breaks ties between merges.

    Returns
    -------
    LinkageTree
        It has `sets`, in the order of mixing, and the `merges` with the `similarity` of each.

    Raises
    ------
    LonlabError
        If `population` is empty or is not a batch of bits.

    References
    ----------
    van den Hoogen's thesis (2023), section 5.1.1.

    Examples
    --------
    >>> import lonlab
    >>> lonlab.learn_linkage_tree(["000", "001", "110", "111"]).sets
    [[0, 1], [2], [1], [0]]
    """
    learner, sample, words = _prepare_learning(population)
    learn_tree_from_python(learner, sample, words, seed_streams(seed, 1))
    return learner.copy_tree()


def _prepare_learning(population: ArrayLike) -> tuple[TreeLearner, Sample, np.ndarray]:
    bits = parse_bits(population)
    if bits.ndim != 2 or not bits.size:
        raise LonlabError(f"population must have one solution per row and must not be empty; its shape is {bits.shape}")
    return create_tree_learner(bits.shape[1]), create_sample(*bits.shape), pack_bits(bits).T.copy()


def mixing_pass(
    problem: Problem, solution: ArrayLike, donors: ArrayLike, sets: SetsLike, seed: int = 0
) -> pd.DataFrame:
    """Mix one solution with each set in turn and report every step, using the same kernels as the searches.

    Parameters
    ----------
    problem
        A landscape, or a black box over bits. `solution` and each candidate that differs from the current solution
        are evaluated; the donors are not. On `run.problem`, these count as evaluations of the run.
    solution
        The bits to start from.
    donors
        The solutions to copy from, one per row. One is drawn at random for each set.
    sets
        Lists of variables, in the order of mixing.
    seed
        Determines the choice of donors.

    Returns
    -------
    pandas.DataFrame
        A row per set: `set`, `donor`, `outcome` ("kept", "worse" or "no change"), `solution` and `fitness`.

    Raises
    ------
    LonlabError
        If `solution` is not one solution, `donors` is empty, or `sets` contains an unknown variable.

    References
    ----------
    van den Hoogen's thesis (2023), section 5.1.2.

    Examples
    --------
    >>> import lonlab
    >>> ones = lonlab.BlackBox(sum, 3)
    >>> lonlab.mixing_pass(ones, "010", ["100"], [[0], [1], [2]]).outcome.tolist()
    ['kept', 'worse', 'no change']
    """
    problem = to_kernel_problem(problem)
    n_bits, alleles = problem.n_bits, problem.alleles
    bits, donor_bits = parse_bits(solution, n_bits, alleles), np.atleast_2d(parse_bits(donors, n_bits, alleles))
    if bits.ndim != 1:
        raise LonlabError(f"solution must be one solution, not a batch of shape {bits.shape}")
    if not len(donor_bits):
        raise LonlabError("donors must contain at least one solution")
    linkage, streams, counters = pack_sets("sets", sets, n_bits), seed_streams(seed, 1), create_scratch_counters()
    current, donor_pool, steps = _pack_population(problem, bits), _pack_population(problem, donor_bits), []
    with open_objective(problem) as objective:
        mixer = create_mixer(objective, current)
        for index, (start, stop) in enumerate(zip(linkage.starts, linkage.stops, strict=True)):
            is_tried, is_kept = _mix_set(objective, current, donor_pool, linkage, index, streams, mixer, counters)
            if objective.is_halted():
                break
            steps.append(
                {
                    "set": linkage.variables[start:stop].tolist(),
                    "donor": format_bits(donor_bits[mixer.donor_indices[0]]),
                    "outcome": "kept" if is_kept else "worse" if is_tried else "no change",
                    "solution": format_bits(unpack_bits(current.words[:, 0], n_bits)),
                    "fitness": problem.decode_scores(current.scores)[0],
                }
            )
    return pd.DataFrame(steps)


@kernel
def _mix_set(
    objective: Objective,
    population: Population,
    donors: Population,
    sets: LinkageSets,
    set_index: int,
    streams: np.ndarray,
    mixer: Mixer,
    counters: RunCounters,
) -> tuple[int, int]:
    """Mix one set, and return the numbers of evaluated and accepted trials."""
    size = len(population.scores)
    if set_index == 0:
        evaluate_members(objective, population, set_index, counters)
        if not objective.function:  # this computes the donors' table indices; their fitness is not used
            evaluate_members(objective, donors, set_index, counters)
    select_set(sets, set_index, mixer)
    draw_donors(size, len(donors.scores), streams, mixer)
    count = find_trials(population, size, donors, mixer)
    return count, mix_trials(objective, population, donors, sets, set_index, mixer, count, np.bool_(False), counters)
