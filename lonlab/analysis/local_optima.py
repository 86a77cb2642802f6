"""Count, sample and estimate local optima: the allowed solutions that no single flip strictly improves."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lonlab._base.threads import run_in_thread
from lonlab._values.ties import are_tied
from lonlab.analysis.gain_bounds import compute_gain_bounds
from lonlab.analysis.gain_states import CountingLimitError, States
from lonlab.analysis.sequential_monte_carlo import estimate_by_monte_carlo
from lonlab.analysis.state_counting import count_and_sample, count_states
from lonlab.errors import require_int, require_memory
from lonlab.landscape.blackbox import Problem, require_problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.lon.exact import evaluate_all_solutions
from lonlab.statistics import Estimate, mean_interval

MAX_ESTIMATE_BITS = 1000  # 2^N must fit in a float
_MAX_ENUMERATION_BITS = 20
_REPLICATE_COUNT = 20


class Census(NamedTuple):
    """The `total` number of local optima, and a uniform `sample` of them, one per row."""

    total: int
    sample: np.ndarray


def count_local_optima(landscape: Landscape) -> int:
    """Return the exact number of local optima, without listing them.

    Parameters
    ----------
    landscape
        A landscape of small treewidth. If it needs too many states, the error refers to `estimate_local_optima`.
        That happens when one variable lies in very many cliques with unrelated values. With branching, it is usual
        for random tables of 80 bits at high overlap; chapter 12 reports how rare it is in the thesis's configurations.

    Returns
    -------
    int
        The number of solutions that no single flip strictly improves. Every solution on a plateau counts, and
        forbidden solutions do not.

    Examples
    --------
    >>> import lonlab
    >>> lonlab.count_local_optima(lonlab.generate("10_8_0", "deceptive-trap"))
    1024
    """
    return run_in_thread(lambda: int(count_states(compute_gain_bounds(landscape)).optimum_counts.sum()))


def sample_local_optima(landscape: Landscape, count: int, seed: int = 0) -> np.ndarray:
    """Sample local optima uniformly and independently.

    Parameters
    ----------
    landscape
        A landscape that `count_local_optima` accepts.
    count
        The size of the sample.
    seed
        The random seed.

    Returns
    -------
    ndarray
        Bits, with one local optimum per row.

    Examples
    --------
    >>> import lonlab
    >>> lonlab.sample_local_optima(lonlab.generate("10_8_0", "deceptive-trap"), 5).shape
    (5, 80)
    """
    return local_optima_census(landscape, count, seed).sample


def local_optima_census(landscape: Landscape, count: int, seed: int = 0) -> Census:
    """Return the results of `count_local_optima` and `sample_local_optima`, at the cost of one of them.

    Parameters
    ----------
    landscape, count, seed
        As for `sample_local_optima`.

    Returns
    -------
    Census
        The pair of `total` and `sample`.

    Examples
    --------
    >>> import lonlab
    >>> total, sample = lonlab.local_optima_census(lonlab.generate("10_8_0", "deceptive-trap"), 5)
    >>> total, sample.shape
    (1024, (5, 80))
    """
    require_problem(landscape)
    count, rng = require_int("count", count, 1), np.random.default_rng(require_int("seed", seed, 0))
    require_memory(f"count={count:,} solutions", 16 * count * landscape.n_bits)
    return run_in_thread(
        lambda: Census(*count_and_sample(compute_gain_bounds(landscape), count, landscape.n_bits, rng))
    )


def estimate_local_optima(problem: Problem, samples: int = 5000, seed: int = 0) -> Estimate:
    """Estimate the number of local optima of a problem that `count_local_optima` does not accept.

    For a small treewidth, the exact method runs 20 times on a random subset of `samples` states. Other problems are
    enumerated up to 20 bits, and longer ones are estimated by sequential Monte Carlo, which anneals random solutions
    until they have no improving flip. Its 10 replicates disagree on long problems and on isolated optima, and `high`
    is then the much wider bound that random solutions give.

    Parameters
    ----------
    problem
        A Landscape or a BlackBox, of up to 1,000 bits.
    samples
        More samples give a narrower interval. Monte Carlo evaluates a black box about 4,000 times per sample,
        so lower this for a slow function.
    seed
        The random seed.

    Returns
    -------
    Estimate
        An unbiased `value`, and a 95% interval from `low` to `high`. Monte Carlo raises all three to the number of
        distinct local optima that hill climbing finds from its initial solutions.

    Examples
    --------
    >>> import lonlab
    >>> round(lonlab.estimate_local_optima(lonlab.generate("10_8_0", "deceptive-trap")).value)
    1024
    """
    require_problem(problem)
    require_int("n_bits", problem.n_bits, 1, MAX_ESTIMATE_BITS)
    require_int("samples", samples, 10, 10**6)
    rng = np.random.default_rng(require_int("seed", seed, 0))
    return run_in_thread(lambda: _estimate_count(problem, samples, rng))


def _estimate_count(problem: Problem, samples: int, rng: np.random.Generator) -> Estimate:
    def subsample_states(states: States, counts: np.ndarray) -> tuple[States, np.ndarray]:
        if len(counts) <= samples:
            return states, counts
        probabilities = np.minimum(1, np.sqrt(counts) * (samples / np.sqrt(counts).sum()))
        mask = rng.random(len(counts)) < probabilities
        return States(states.assignments[mask], states.gains[mask]), (counts / probabilities)[mask]

    with suppress(CountingLimitError):
        bounds = compute_gain_bounds(problem)
        totals = np.array(
            [count_states(bounds, subsample_states).optimum_counts.sum() for _ in range(_REPLICATE_COUNT)]
        )
        if totals.any():
            interval = np.array(mean_interval(totals / totals.max())) * totals.max()
            return Estimate(*interval.clip(1, 2.0**problem.n_bits).tolist())
    if problem.n_bits <= _MAX_ENUMERATION_BITS:
        count = float(_count_by_enumeration(problem))
        return Estimate(count, count, count)
    return estimate_by_monte_carlo(problem, samples, rng)


def _count_by_enumeration(problem: Problem) -> int:
    quality, precision = evaluate_all_solutions(problem)
    indices = np.arange(len(quality))
    is_optimum = quality > (problem.forbidden_score if isinstance(problem, Landscape) else -np.inf)
    for variable in range(problem.n_bits):
        flipped = quality[indices ^ (1 << variable)]
        is_optimum &= (flipped <= quality) | are_tied(flipped, quality, precision)
    return int(is_optimum.sum())
