"""LT-GOMEA (thesis, chapters 5 to 7), with the options that later work has added to it.

    population = `population` random solutions
    until `patience` consecutive generations have had no new best solution:
        parents = a copy of the population
        sets = the linkage tree of the population
        for each set, for each member:
            trial = the member with the bits of a random parent in the set
            if trial differs from the member and is not worse:
                member = trial
        optionally, apply forced improvement

`evolve_population` is this loop. `Evolution`, below it, creates the populations and interleaves them.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lonlab._jit.compilation import call_address, kernel, subroutine
from lonlab._values.bits import count_words, pack_bits, parse_bits, unpack_bits
from lonlab._values.ties import FLOAT64_PRECISION, is_tied
from lonlab.errors import LonlabError, require_choice, require_int, require_memory, require_type
from lonlab.landscape.blackbox import Problem
from lonlab.landscape.mk_landscape import Landscape
from lonlab.search.base import CompiledSearch
from lonlab.search.kernels.climber import create_climber
from lonlab.search.kernels.climbing import climb_members
from lonlab.search.kernels.counters import (
    UNLIMITED,
    Limits,
    RunCounters,
    StopReason,
    end_path,
    get_stop_reason,
    is_solved,
)
from lonlab.search.kernels.island import (
    ELITE_BEST,
    FROM_ELITE,
    Island,
    IslandState,
    is_set_converged,
    log_step,
    mix_trials_by_rule,
    promote_best_trial,
    record_best_members,
    record_elite,
    replace_forced_members,
    select_forced_members,
    update_varying_bits,
)
from lonlab.search.kernels.linkage_sets import LinkageSets, SetsLike, pack_sets, split_variables, validate_sets
from lonlab.search.kernels.linkage_tree import (
    TreeLearner,
    create_sample,
    create_tree_learner,
    learn_tree,
    learn_tree_from_python,
)
from lonlab.search.kernels.mixing import create_mixer, draw_donors, filter_trials, find_trials, mix_trials, select_set
from lonlab.search.kernels.objective import MIN_INT64, Objective, is_halted
from lonlab.search.kernels.population import Population, copy_donors, create_population, evaluate_members
from lonlab.search.kernels.random_streams import draw_population, skip_words
from lonlab.search.kernels.records import create_record
from lonlab.search.kernels.rules import Rules
from lonlab.search.kernels.visits import VisitBuffer, ensure_capacity, has_capacity
from lonlab.search.rules import ORDER_BY_NAME, RuleCaller, validate_rule
from lonlab.search.runtime.kernel_job import Batch, BatchFunction
from lonlab.search.runtime.merged_tables import get_merged_tables
from lonlab.trace.history import Generation, LinkageTree

_MIN_POPULATION = 2
_INTERLEAVING_FACTOR = 4  # the generations of one population for each generation of the next larger one


@dataclass(frozen=True)
class LTGOMEA(CompiledSearch):
    """In each generation, learn a linkage tree from the population and mix every member along it.

    The defaults are the thesis's. The visits are the best solutions of each generation.

    Parameters
    ----------
    population
        The population size. None interleaves populations of 2, 4, 8, … members, which requires `max_evaluations` or
        `stop_at_optimum`. A generation is then recorded unless another population has found a better solution, and
        `patience` is not used.
    patience
        A run ends after this many consecutive generations without a new best solution.
    max_generations
        A population ends after this many generations in any case.
    hill_climb
        Whether the initial population is hill-climbed.
    new_since
        With "start", a solution is new once per path. "previous-generation" is the literal rule of the thesis's
        chapter 7, under which a run can cycle on a plateau.
    record
        Whether to keep every population and tree in `trace.history[run][generation]`.
    fos
        The linkage sets: "tree", "univariate", a landscape's "cliques", a list of lists of variables, or a function
        from a population (one solution per row) to such a list. Sets may overlap.
    forced_improvement
        Whether to mix a member with the best solution until one step is a strict improvement, and otherwise to
        replace it by that solution. This applies to the members that a pass has left unchanged, and to all members
        if the best fitness has not improved for more than 1 + ⌊log₁₀ population⌋ generations.
    start
        A function that receives the random initial population and returns the one to start from.
    accept
        A function `accept(old_fitness, new_fitness, rng)` that returns a bool for each trial of a set. The default
        accepts the trials that are not worse. Fitness is the problem's own, in its own direction, and values that tie
        within rounding are passed as equal. If no member is as good as the best solution that the path has
        evaluated, that solution is the generation's visit.
    select_donors
        A function `select_donors(population, fitness, variables, rng)` that returns for each member a row of
        `population`, or -1 to skip the member for the set `variables`. `population` and `fitness` are the parents,
        and are read-only. A fifth parameter named `members` receives the members as they are now. The default is
        `rng.integers(len(fitness), size=len(fitness))`. Forced improvement calls neither this function nor `accept`.
    fos_order
        The order of the sets, which is chosen once per generation for all members: "fixed", "random",
        "smallest-first" with random ties, or a function `fos_order(sets, rng)` that returns indices of `sets`. It may
        omit or repeat sets. Each `rng` is a `numpy.random.Generator` that the seed determines; it cannot be copied.
    max_evaluations, stop_at_optimum, restart
        As for `Search`.

    Raises
    ------
    LonlabError
        If a setting is invalid, or `max_evaluations` is less than `population`. `run` raises it if the population,
        the tree or the recorded history would need more than 4 GiB, or if a rule returns a wrong shape, dtype or index.

    References
    ----------
    van den Hoogen's thesis (2023), section 5.1 and chapter 7.

    Examples
    --------
    >>> import lonlab
    >>> landscape = lonlab.generate("6_4_0", "deceptive-trap")
    >>> search = lonlab.LTGOMEA(population=None, forced_improvement=True, stop_at_optimum=True)
    >>> search.run(landscape, runs=3).runs.success.tolist()
    [True, True, True]
    """

    population: int | None = field(default=600, metadata={"none_means": "interleaved"})
    patience: int = 3
    max_generations: int = 200
    hill_climb: bool = False
    new_since: Literal["start", "previous-generation"] = "start"
    record: bool = False
    fos: Literal["tree", "univariate", "cliques"] | SetsLike | Callable[[np.ndarray], SetsLike] = "tree"
    forced_improvement: bool = False
    start: Callable[[np.ndarray], ArrayLike] | None = None
    accept: Callable[[np.ndarray, np.ndarray, np.random.Generator], ArrayLike] | None = None
    select_donors: Callable[..., ArrayLike] | None = None
    fos_order: Literal["fixed", "random", "smallest-first"] | Callable[..., ArrayLike] = "fixed"

    name = "lt-gomea"
    default_runs = 20
    _max_steps_name = "max_generations"

    def __post_init__(self) -> None:
        super().__post_init__()
        size = require_int("population", _MIN_POPULATION if self.population is None else self.population, 2, 2**31)
        require_int("patience", self.patience, 1)
        require_int("max_generations", self.max_generations, 0)
        require_choice("new_since", self.new_since, ("start", "previous-generation"))
        for name in ("hill_climb", "record", "forced_improvement"):
            require_type(name, getattr(self, name), bool | np.bool_, "True or False")
        if not (self.start is None or callable(self.start)):
            raise LonlabError(f"start must be a function of a population or None, not {type(self.start).__name__}")
        for name in ("accept", "select_donors"):
            if getattr(self, name) is not None:
                validate_rule(name, getattr(self, name))
        if isinstance(self.fos_order, str):
            require_choice("fos_order", self.fos_order, ORDER_BY_NAME)
        else:
            validate_rule("fos_order", self.fos_order)
        if isinstance(self.fos, str):
            require_choice("fos", self.fos, ("tree", "univariate", "cliques"))
        elif not callable(self.fos):
            object.__setattr__(self, "fos", validate_sets("fos", self.fos))
        if (self.max_evaluations or UNLIMITED) < size:
            raise LonlabError(
                f"max_evaluations must be at least the population size {size}, not {self.max_evaluations}"
            )

    def validate_problem(self, problem: Problem) -> None:
        super().validate_problem(problem)
        if self.population is None:
            self._require_termination(problem, "population=None")
        if self.fos != "tree":
            self._get_fixed_sets(problem)

    def _get_fixed_sets(self, problem: Problem) -> LinkageSets:
        """Return the sets that `fos` names or lists. If it is a function, return the single variables."""
        if isinstance(self.fos, tuple):
            return pack_sets("fos", self.fos, problem.n_bits)
        if self.fos != "cliques":
            return split_variables(np.arange(problem.n_bits), np.arange(problem.n_bits + 1))
        if not isinstance(problem, Landscape):
            raise LonlabError("fos='cliques' requires a Landscape; for a BlackBox or run.problem, pass a list of sets")
        return split_variables(problem.flat.members, problem.flat.member_starts)

    def _prepare_runs(self, problem: Problem, runs: int, seed: int, workers: int) -> BatchFunction:
        if self.record and self.population:
            generation_bytes = count_generation_bytes(self.population, problem.n_bits)
            require_memory("record=True", runs * (self.max_generations + 1) * generation_bytes)
        history_bytes = np.zeros(1, np.int64)
        return lambda batch, ranges: self._create_evolution(problem, batch, history_bytes).execute_runs(ranges)

    def _create_evolution(self, problem: Problem, batch: Batch, history_bytes: np.ndarray) -> "Evolution":
        return Evolution(self, problem, batch, history_bytes)


class Options(NamedTuple):
    limits: Limits
    learns_tree: bool  # whether the kernel fills `TreeLearner.sets`, which must then be the sets that it is given
    new_since_previous: bool
    is_interleaved: bool


@kernel
def evolve_population(
    objective: Objective,
    island: Island,
    elite: Population,
    learner: TreeLearner,
    sets: LinkageSets,
    options: Options,
    visits: VisitBuffer,
    counters: RunCounters,
    generation_count: int,
    is_forced: np.ndarray | None,
    rules: Rules | None,
    log: np.ndarray | None,
) -> StopReason:
    """Execute up to `generation_count` generations, of which a new population's first is its evaluation.

    Return why the population has ended, or RUNNING; also when `visits` is full or `state.is_converged`. `is_forced`
    is a buffer with a flag per member that enables forced improvement. If it, `rules` or `log` is None, the code that
    uses it is not compiled.
    """
    population, state, limits, size = island.population, island.state, options.limits, len(island.population.scores)
    reason = StopReason.RUNNING
    for _ in range(generation_count):
        if not has_capacity(visits, size):
            break
        previous_evaluations, state.log_length = counters.evaluations, 0
        if state.generation < 0:
            evaluate_members(objective, population, state.climbed_count, counters)
        else:
            copy_donors(island.parents, population)
            if options.learns_tree:
                stream = island.streams[size:]
                learn_tree(learner, island.sample, population.words, stream, objective.stop_flag)
            _mix_all_sets(objective, island, island.parents, elite, sets, counters, limits, None, rules, log)
            if rules is not None:
                promote_best_trial(objective, population, elite)
            if is_forced is not None:
                if select_forced_members(objective, island, elite, previous_evaluations, is_forced):
                    _mix_all_sets(objective, island, elite, elite, sets, counters, limits, is_forced, None, log)
                replace_forced_members(island, elite, is_forced, log)
            counters.steps += 1
        if is_halted(objective):
            break
        is_recorded = record_best_members(objective, population, elite, visits, counters, options.new_since_previous)
        if rules is not None and not is_recorded:
            record_elite(elite, visits, counters, previous_evaluations if options.is_interleaved else 0)
        state.generation += 1
        if state.generation == 0:
            state.stagnant_generations, state.previous_best_score = 0, elite.scores[ELITE_BEST]
        reason = get_stop_reason(objective, counters, limits, state.generation, np.bool_(False))
        is_any_varying = update_varying_bits(island)
        state.is_converged = options.is_interleaved and state.generation > 0 and not is_any_varying
        if reason != StopReason.RUNNING or state.is_converged:
            break
    return reason


@subroutine
def _mix_all_sets(
    objective: Objective,
    island: Island,
    donors: Population,
    elite: Population,
    sets: LinkageSets,
    counters: RunCounters,
    limits: Limits,
    is_forced: np.ndarray | None,
    rules: Rules | None,
    log: np.ndarray | None,
) -> None:
    """Make one pass over the sets, mixing each for all members.

    With `is_forced`, only the flagged members are mixed, with `mixer.donor_indices`, each until it strictly improves.
    """
    population, mixer, size = island.population, island.mixer, len(island.population.scores)
    for set_index in range(len(sets.starts)):
        if is_halted(objective) or is_solved(objective, counters, limits):
            return
        select_set(sets, set_index, mixer)
        if rules is not None and rules.select_donors:
            call_address(rules.select_donors, set_index, set_index, set_index)
            if is_halted(objective):
                return
        elif is_forced is None:
            if is_set_converged(island):
                skip_words(island.streams[:size])
                continue
            draw_donors(size, size, island.streams, mixer)
        count = find_trials(population, size, donors, mixer)
        if is_forced is not None:
            count = filter_trials(mixer, count, is_forced)
        if rules is not None and rules.select_donors:
            count = filter_trials(mixer, count, rules.has_donor)
        count, strict = min(count, limits.max_evaluations - counters.evaluations), np.bool_(is_forced is not None)
        if rules is not None and rules.accept and count:
            count = mix_trials_by_rule(objective, island, elite, sets, set_index, count, counters, rules, log)
        else:
            count = mix_trials(objective, population, donors, sets, set_index, mixer, count, strict, counters)
        for trial in range(count):
            member = np.int64(mixer.trial_members[trial])
            if is_forced is not None:
                is_forced[member] = False
            if log is not None:
                donor = np.int64(mixer.trial_donors[trial] if is_forced is None else FROM_ELITE)
                log_step(log, island.state, set_index, member, donor, population, member)


class _HaltedError(Exception):
    """A kernel was halted. `open_objective` raises the cause."""


class Evolution:
    """Executes a batch of runs. With the thesis's settings, a whole run is one call of `evolve_population`."""

    def __init__(self, search: LTGOMEA, problem: Problem, batch: Batch, history_bytes: np.ndarray) -> None:
        self.search, self.problem, self.batch, tables = search, problem, batch, get_merged_tables(problem)
        self.objective, self.elite = batch.objective._replace(tables=tables), create_population(problem, 3, tables)
        self._learner = create_tree_learner(problem.n_bits if search.fos == "tree" else 1)
        self._sets = self._learner.sets if search.fos == "tree" else search._get_fixed_sets(problem)
        self._has_rules = (search.accept, search.select_donors, search.fos_order) != (None, None, "fixed")
        # Python then runs between the generations.
        self._is_stepwise = callable(search.fos) or bool(search.record) or self._has_rules
        limits = search._get_limits(search.patience if search.population else UNLIMITED, search.max_generations)
        learns_tree = search.fos == "tree" and not self._is_stepwise
        self._options = Options(limits, learns_tree, search.new_since != "start", search.population is None)
        self._caller_by_size: dict[int, RuleCaller] = {}
        self._island_by_size: dict[int, Island] = {}  # reused from run to run
        self._history_bytes = history_bytes  # one total, shared by all batches

    def execute_runs(self, ranges: Iterator[range]) -> None:
        with suppress(_HaltedError):
            for run in chain.from_iterable(ranges):
                self.counters = self.batch.counters[run]
                self.execute_run()

    def execute_run(self) -> None:
        size, is_running = self.search.population, True
        while is_running:
            self.elite.scores[:] = MIN_INT64
            reason = self._run_single_population(int(size)) if size else self._run_interleaved_populations()
            is_running = end_path(self.counters, self._options.limits, reason)

    def _run_single_population(self, size: int) -> StopReason:
        if not (island := self._initialize_island(size)):
            return StopReason.MAX_EVALUATIONS
        reason = StopReason.RUNNING
        while reason == StopReason.RUNNING:
            reason = self._advance_island(island, 1 if self._is_stepwise else UNLIMITED)
        self._record_generation(island, None)
        return reason

    def _run_interleaved_populations(self) -> StopReason:
        active: list[tuple[Island, float]] = []  # by increasing size, each with its signed mean fitness
        size, index = _MIN_POPULATION, 0
        while True:
            if index >= len(active):
                if not (island := self._initialize_island(size)):
                    return StopReason.MAX_EVALUATIONS
                active.append((island, -math.inf))
                size, index = 2 * size, len(active) - 1
            island = active[index][0]
            reason = self._advance_island(island, self._count_consecutive_generations(island, index == 0))
            if reason not in (StopReason.RUNNING, StopReason.MAX_STEPS):
                self._record_generation(island, None)
                return reason
            if (generation := int(island.state.generation)) == 0 and reason == StopReason.RUNNING:
                continue  # the initial evaluation does not count as a generation
            mean, larger = self._compute_mean(island), active[index + 1 :]
            is_dominated = any(self._is_higher(other_mean, mean) for _, other_mean in larger)
            survivors = [entry for entry in active[:index] if not self._is_higher(mean, entry[1])]
            if reason == StopReason.RUNNING and not island.state.is_converged and not is_dominated:
                survivors.append((island, mean))
            active, index = survivors + larger, len(survivors) if generation % _INTERLEAVING_FACTOR == 0 else 0

    def _count_consecutive_generations(self, island: Island, is_smallest: bool) -> int:
        """Return how many generations one call of the kernel may execute, including an initial evaluation.

        With tables a mean never decreases, so a population that is not dominated stays so until another one's turn.
        """
        if self._is_stepwise or self.objective.function:
            return 1
        generation = int(island.state.generation)
        return (generation < 0) + (
            _INTERLEAVING_FACTOR - max(generation, 0) % _INTERLEAVING_FACTOR if is_smallest else 1
        )

    def _compute_mean(self, island: Island) -> float:
        fitness = self.problem.decode_scores(island.population.scores)
        return self.objective.sign * math.fsum((fitness / len(fitness)).tolist())

    def _is_higher(self, mean: float, other: float) -> bool:
        return mean > other and not is_tied(mean, other, max(FLOAT64_PRECISION, self.objective.state.precision))

    def _initialize_island(self, size: int) -> Island | None:
        """Return a new random population, or None if the remaining budget cannot evaluate it."""
        problem, search, objective, counters = self.problem, self.search, self.objective, self.counters
        climbing_budget = self._options.limits.max_evaluations - int(counters.evaluations) - size
        if climbing_budget < 0:
            return None
        island = self._island_by_size[size] = self._island_by_size.get(size) or self._create_island(size)
        population, streams, state = island.population, island.streams, island.state
        draw_population(self.batch.streams, counters.run, streams, population.words, problem.n_bits)
        if search.start:
            bits = parse_bits(search.start(self._unpack_members(island)), problem.n_bits)
            if bits.shape != (size, problem.n_bits):
                raise LonlabError(f"start must return a population of shape {size, problem.n_bits}, not {bits.shape}")
            population.words[:] = pack_bits(bits).T
        state.generation, state.climbed_count = -1, 0
        if search.hill_climb:
            climber = create_climber(objective)
            state.climbed_count = climb_members(
                objective, population, 0, size, streams, climber, counters, climbing_budget
            )
        return island

    def _create_island(self, size: int) -> Island:
        population, parents = (create_population(self.problem, size, self.objective.tables) for _ in range(2))
        sample, mixer = create_sample(size, len(self._learner.similarity)), create_mixer(self.objective, population)
        varying_bits, streams = np.zeros(len(population.words), np.uint64), np.zeros(size + 1, np.uint64)
        if self._has_rules:
            rules = self.search.accept, self.search.select_donors, self.search.fos_order
            self._caller_by_size[size] = RuleCaller(*rules, self.problem, self.objective, population, streams, mixer)
        return Island(population, parents, varying_bits, streams, sample, mixer, create_record(IslandState))

    def _unpack_members(self, island: Island) -> np.ndarray:
        return unpack_bits(island.population.words.T, self.problem.n_bits)

    def _advance_island(self, island: Island, generation_count: int) -> StopReason:
        sets, tree = self._sets, None
        if self._is_stepwise and island.state.generation >= 0:
            if callable(self.search.fos):
                sets = pack_sets(
                    "the result of fos", self.search.fos(self._unpack_members(island)), self.problem.n_bits
                )
            elif self.search.fos == "tree":
                learn_tree_from_python(self._learner, island.sample, island.population.words, island.streams[-1:])
                tree = self._learner.copy_tree()
            self._record_generation(island, tree)
            if self._has_rules:
                sets = self._caller_by_size[len(island.population.scores)].begin_generation(sets)
        return self.call_kernel(island, sets, generation_count)

    def call_kernel(
        self, island: Island, sets: LinkageSets, generation_count: int, log: np.ndarray | None = None
    ) -> StopReason:
        size, batch = len(island.population.scores), self.batch
        batch.visits = ensure_capacity(batch.visits, size)
        is_forced = np.empty(size, bool) if self.search.forced_improvement else None
        arguments = self.elite, self._learner, sets, self._options, batch.visits, self.counters, generation_count
        caller = self._caller_by_size.get(size)
        reason = evolve_population(self.objective, island, *arguments, is_forced, caller and caller.rules, log)
        if caller:
            caller.raise_if_failed()
        if self.objective.is_halted():
            raise _HaltedError
        return reason

    def _record_generation(self, island: Island, tree: LinkageTree | None) -> None:
        if self.search.record:
            words, fitness = island.population.words.T.copy(), self.problem.decode_scores(island.population.scores)
            # The sizes of interleaved populations are not known in advance, so the limit is checked here too.
            self._history_bytes[0] += count_generation_bytes(len(fitness), self.problem.n_bits)
            require_memory("record=True", int(self._history_bytes[0]))
            generations = self.batch.history.setdefault(int(self.counters.run), [])
            generations.append(Generation(words, self.problem.n_bits, fitness, tree))


def count_generation_bytes(size: int, n_bits: int) -> int:
    """Return the memory of one recorded generation: its members, their fitness and its tree."""
    return 8 * size * (count_words(n_bits) + 1) + 24 * n_bits
