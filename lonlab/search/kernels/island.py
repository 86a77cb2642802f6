"""One population of LT-GOMEA, and the bookkeeping of a generation: the elite, the visits and the step log."""

from typing import NamedTuple

import numpy as np

from lonlab._jit.compilation import inline_subroutine
from lonlab.search.kernels.counters import RunCounters
from lonlab.search.kernels.linkage_sets import LinkageSets
from lonlab.search.kernels.linkage_tree import Sample
from lonlab.search.kernels.mixing import Mixer, apply_trials, evaluate_trials, get_trial_score, store_trial
from lonlab.search.kernels.objective import MIN_INT64, Objective, is_better, is_halted
from lonlab.search.kernels.population import Population, copy_member
from lonlab.search.kernels.rules import Rules, call_accept, record_trials
from lonlab.search.kernels.visits import NOT_VISITED, VisitBuffer, record_move, record_visit

# The members of the elite: the path's best solution, its copy that is the donor of forced improvement, and the best
# trial, which a user's `accept` may have rejected or replaced.
ELITE_BEST, ELITE_DONOR, ELITE_TRIAL = range(3)
# The columns of the step log, which `ancestry` reads, and its special values for a set and a donor.
# The row of a new ELITE_TRIAL has the bitwise complement of its member.
LOG_SET, LOG_MEMBER, LOG_DONOR, LOG_SCORE, LOG_EVALUATION, LOG_COLUMN_COUNT = range(6)
ALL_VARIABLES = FROM_ELITE = -1


class IslandState:
    generation: int  # -1 until the population has been evaluated
    climbed_count: int  # the members that hill climbing has already evaluated
    stagnant_generations: int  # since the path's best score last increased
    previous_best_score: int
    log_length: int
    is_converged: bool  # whether all members of an interleaved population are equal after mixing


class Island(NamedTuple):
    """One population and its buffers. A run has one at a time, or several that are interleaved."""

    population: Population
    parents: Population
    varying_bits: np.ndarray  # by word, the variables in which the members differed after the last generation
    streams: np.ndarray  # one for each member, then one for the tree
    sample: Sample
    mixer: Mixer
    state: IslandState


@inline_subroutine
def update_varying_bits(island: Island) -> bool:
    """Fill `island.varying_bits`, and return whether there are any."""
    words, is_any_varying = island.population.words, False
    for row in range(len(words)):
        difference = np.uint64(0)
        for word in words[row]:
            difference |= word ^ words[row, 0]
        island.varying_bits[row] = difference
        is_any_varying |= difference != 0
    return is_any_varying


@inline_subroutine
def is_set_converged(island: Island) -> bool:
    """Return whether all parents are equal in the selected set."""
    mask, difference = island.mixer.word_mask, np.uint64(0)
    for row in mask.rows[: mask.length[0]]:
        difference |= island.varying_bits[row] & mask.masks[row]
    return difference == 0


@inline_subroutine
def mix_trials_by_rule(
    objective: Objective,
    island: Island,
    elite: Population,
    sets: LinkageSets,
    set_index: int,
    count: int,
    counters: RunCounters,
    rules: Rules,
    log: np.ndarray | None,
) -> int:
    """Do the work of `mix_trials` with a user's `accept`, and keep the path's best trial in `elite`."""
    population, parents, mixer = island.population, island.parents, island.mixer
    evaluate_trials(objective, population, parents, sets, set_index, mixer, count)
    if is_halted(objective):
        return 0
    trial = record_trials(objective, population, mixer, count, counters)
    if get_trial_score(population, mixer, trial) > elite.scores[ELITE_TRIAL]:
        store_trial(elite, np.int64(ELITE_TRIAL), population, parents, mixer, trial)
        elite.evaluations[ELITE_TRIAL] = counters.evaluations + 1 + trial
        if log is not None:
            member, donor = np.int64(mixer.trial_members[trial]), np.int64(mixer.trial_donors[trial])
            log_step(log, island.state, set_index, ~member, donor, elite, np.int64(ELITE_TRIAL))
    accepted_count = call_accept(objective, population, mixer, count, rules)
    apply_trials(objective, population, parents, mixer, accepted_count, counters)
    counters.evaluations += count
    return accepted_count


@inline_subroutine
def promote_best_trial(objective: Objective, population: Population, elite: Population) -> None:
    """Make the best trial the path's best solution, if it is better than that and than all members."""
    _update_elite(objective, population, elite)
    if is_better(objective, elite.scores[ELITE_TRIAL], elite.scores[ELITE_BEST]):
        copy_member(elite, np.int64(ELITE_BEST), elite, np.int64(ELITE_TRIAL))


@inline_subroutine
def select_forced_members(
    objective: Objective, island: Island, elite: Population, previous_evaluations: int, is_forced: np.ndarray
) -> bool:
    """Flag the unchanged members, or all after long stagnation, with the elite as donor. Return whether any is."""
    population, state, is_any_forced = island.population, island.state, False
    _update_elite(objective, population, elite)
    copy_member(elite, np.int64(ELITE_DONOR), elite, np.int64(ELITE_BEST))
    best_score = elite.scores[ELITE_BEST]
    state.stagnant_generations = 0 if best_score > state.previous_best_score else state.stagnant_generations + 1
    state.previous_best_score = best_score
    is_stagnant = state.stagnant_generations > 1 + int(np.log10(len(is_forced)))
    for member in range(len(is_forced)):
        is_forced[member] = is_stagnant or population.evaluations[member] <= previous_evaluations
        island.mixer.donor_indices[member] = ELITE_DONOR
        is_any_forced |= is_forced[member]
    return is_any_forced


@inline_subroutine
def replace_forced_members(island: Island, elite: Population, is_forced: np.ndarray, log: np.ndarray | None) -> None:
    """Replace the members that are still flagged by the elite."""
    population, state = island.population, island.state
    for member in range(len(is_forced)):
        if is_forced[member]:
            copy_member(population, member, elite, np.int64(ELITE_DONOR))
            if log is not None:
                log_step(log, state, np.int64(ALL_VARIABLES), member, np.int64(FROM_ELITE), population, member)


@inline_subroutine
def record_best_members(
    objective: Objective,
    population: Population,
    elite: Population,
    visits: VisitBuffer,
    counters: RunCounters,
    new_since_previous: bool,
) -> bool:
    """Record the best members as a layer and return True, unless the path has found a better solution."""
    best_score, is_any_new = _update_elite(objective, population, elite), False
    if is_better(objective, elite.scores[ELITE_BEST], best_score):
        return False
    for member, score in enumerate(population.scores):
        if not is_better(objective, best_score, score):
            layer = record_visit(visits, counters, score, population.evaluations[member], population.words[:, member])
            is_any_new |= layer < counters.layer - 1 if new_since_previous else layer == NOT_VISITED
    counters.idle_steps = 0 if is_any_new else counters.idle_steps + 1
    counters.layer += 1
    return True


@inline_subroutine
def record_elite(elite: Population, visits: VisitBuffer, counters: RunCounters, previous_evaluations: int) -> None:
    """Record the path's best solution as a layer, if it was found after `previous_evaluations`."""
    score, evaluation = elite.scores[ELITE_BEST], elite.evaluations[ELITE_BEST]
    if evaluation > previous_evaluations:
        counters.idle_steps += 1
        record_move(visits, counters, score, evaluation, elite.words[:, ELITE_BEST])


@inline_subroutine
def _update_elite(objective: Objective, population: Population, elite: Population) -> int:
    """Return the population's best score. If it exceeds the elite's, copy the first member that ties with it."""
    best_score, member = MIN_INT64, 0
    for score in population.scores:
        best_score = max(best_score, score)
    if elite.scores[ELITE_BEST] == MIN_INT64 or is_better(objective, best_score, elite.scores[ELITE_BEST]):
        while is_better(objective, best_score, population.scores[member]):
            member += 1
        copy_member(elite, np.int64(ELITE_BEST), population, member)
    return best_score


@inline_subroutine
def log_step(
    log: np.ndarray, state: IslandState, set_index: int, member: int, donor: int, results: Population, index: int
) -> None:
    """Append a step whose result is member `index` of `results`."""
    row = log[state.log_length]
    row[LOG_SET], row[LOG_MEMBER], row[LOG_DONOR] = set_index, member, donor
    row[LOG_SCORE], row[LOG_EVALUATION] = results.scores[index], results.evaluations[index]
    state.log_length += 1
