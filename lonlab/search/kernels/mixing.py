"""Gene-pool optimal mixing (thesis, section 5.1.2), one linkage set at a time for a whole population.

Donors do not change during a pass, so the sets can be the outer loop and the members the inner loop. Mixing a set is
`select_set`, `draw_donors`, `find_trials` and `mix_trials`. A trial is a member with its donor's bits in the set; only
the cliques that intersect the set are evaluated for it.
"""

from typing import NamedTuple

import numpy as np

from lonlab._jit.compilation import black_box_subroutine, inline_subroutine, popcount
from lonlab.search.kernels.counters import RunCounters, record_evaluation
from lonlab.search.kernels.linkage_sets import LinkageSets
from lonlab.search.kernels.objective import Objective, call_function, is_better
from lonlab.search.kernels.population import LANE_WIDTH, Population, copy_member, locate_clique
from lonlab.search.kernels.random_streams import draw_integer

_MaskedWord = tuple[np.ndarray, np.ndarray, np.uint64]  # one word of the members and of the donors, and the set's bits


class SparseMask(NamedTuple):
    """The bits of the selected set in the rows of `Population.words` or `Population.substrings`."""

    masks: np.ndarray  # by row
    rows: np.ndarray  # the rows whose mask is not zero
    length: np.ndarray  # of `rows`


class Mixer(NamedTuple):
    """The buffers for mixing one set."""

    word_mask: SparseMask
    substring_mask: SparseMask
    donor_indices: np.ndarray  # by member
    differences: np.ndarray  # by member
    trial_members: np.ndarray
    trial_donors: np.ndarray
    gains: np.ndarray  # by trial, the change in score
    group_gains: np.ndarray  # the same, for each of `substring_mask.rows`
    accepted_trials: np.ndarray
    trial_words: np.ndarray  # for a function, a column per trial


def create_mixer(objective: Objective, population: Population) -> Mixer:
    (word_count, size), group_count = population.words.shape, len(population.substrings)
    return Mixer(
        _create_mask(word_count),
        _create_mask(group_count),
        np.zeros(size, np.uint32),
        np.zeros(size, np.uint64),
        np.zeros(size, np.uint32),
        np.zeros(size, np.uint32),
        np.zeros(size, np.int64),
        np.zeros((group_count, size), np.int64),
        np.zeros(size, np.uint32),
        np.zeros((word_count if objective.function else 0, size), np.uint64),
    )


def _create_mask(row_count: int) -> SparseMask:
    return SparseMask(np.zeros(row_count, np.uint64), np.zeros(row_count + 1, np.uint32), np.zeros(1, np.int64))


@inline_subroutine
def _clear_mask(mask: SparseMask) -> None:
    for row in mask.rows[: mask.length[0]]:
        mask.masks[row] = 0


@inline_subroutine
def _set_mask_bits(mask: SparseMask, length: int, row: int, bits: np.uint64) -> int:
    """Set `bits` in `row`, and return the new length of `mask.rows`."""
    previous = mask.masks[row]
    mask.rows[np.uint64(length)], mask.masks[row] = row, previous | bits
    return length + (previous == 0)


@inline_subroutine
def select_set(sets: LinkageSets, set_index: int, mixer: Mixer) -> None:
    """Fill `mixer.word_mask` with the variables of a set."""
    _clear_mask(mixer.word_mask)
    length = np.int64(0)
    for variable in sets.variables[sets.starts[set_index] : sets.stops[set_index]]:
        bit = np.uint64(1) << np.uint64(variable & 63)
        length = _set_mask_bits(mixer.word_mask, length, np.uint32(variable >> 6), bit)
    mixer.word_mask.length[0] = length


@inline_subroutine
def draw_donors(size: int, donor_count: int, streams: np.ndarray, mixer: Mixer) -> None:
    """Draw a donor for each of the first `size` members, from the member's own stream."""
    for member in range(size):
        mixer.donor_indices[member] = draw_integer(streams, member, donor_count)


@inline_subroutine
def find_trials(population: Population, size: int, donors: Population, mixer: Mixer) -> int:
    """List the members among the first `size` that differ from their donor in the set, and return their number."""
    words = mixer.word_mask.rows[: mixer.word_mask.length[0]]
    first, last = _select_word(population, donors, mixer, words[0]), _select_word(population, donors, mixer, words[-1])
    # Each call is compiled to its own loop, without the terms that are zero or repeated.
    if len(words) == 1:
        return _list_trials(size, mixer, first, first, np.uint64(0))
    if len(words) == 2:
        return _list_trials(size, mixer, first, last, np.uint64(0))
    for member in range(size):
        mixer.differences[member] = 0
    for word in words[1:-1]:
        middle = _select_word(population, donors, mixer, word)
        for member in range(size):
            mixer.differences[member] |= _get_difference(middle, member, mixer.donor_indices[member])
    return _list_trials(size, mixer, first, last, ~np.uint64(0))


@inline_subroutine
def _select_word(population: Population, donors: Population, mixer: Mixer, word: int) -> _MaskedWord:
    return population.words[word], donors.words[word], mixer.word_mask.masks[word]


@inline_subroutine
def _get_difference(word: _MaskedWord, member: int, donor: int) -> np.uint64:
    target_words, donor_words, mask = word
    return (target_words[member] ^ donor_words[donor]) & mask


@inline_subroutine
def _list_trials(size: int, mixer: Mixer, first: _MaskedWord, last: _MaskedWord, difference_mask: np.uint64) -> int:
    """List the members that differ from their donor in `first`, `last` or `mixer.differences & difference_mask`."""
    count = np.uint64(0)
    for member in range(size):
        donor = mixer.donor_indices[member]
        difference = _get_difference(first, member, donor) | _get_difference(last, member, donor)
        difference |= mixer.differences[member] & difference_mask
        mixer.trial_members[count], mixer.trial_donors[count] = member, donor
        count += np.uint64(difference != 0)
    return np.int64(count)  # type: ignore[return-value]


@inline_subroutine
def move_trial(mixer: Mixer, trial: int, index: int) -> None:
    """Copy a trial to an earlier `index`, to filter the list in place."""
    mixer.trial_members[index], mixer.trial_donors[index] = mixer.trial_members[trial], mixer.trial_donors[trial]


@inline_subroutine
def filter_trials(mixer: Mixer, count: int, is_included: np.ndarray) -> int:
    """Keep the trials of the members for which `is_included` is set, and return their number."""
    kept_count = np.uint64(0)
    for trial in range(count):
        move_trial(mixer, trial, kept_count)
        kept_count += np.uint64(is_included[mixer.trial_members[trial]])
    return np.int64(kept_count)  # type: ignore[return-value]


@inline_subroutine
def mix_trials(
    objective: Objective,
    population: Population,
    donors: Population,
    sets: LinkageSets,
    set_index: int,
    mixer: Mixer,
    count: int,
    strict: bool,
    counters: RunCounters,
) -> int:
    """Evaluate the first `count` trials, and apply those that are not worse, or if `strict` those that are better.

    Return the number of accepted trials, which are moved to the start of `mixer.trial_members` and `trial_donors`.
    """
    if count == 0:
        return 0
    evaluate_trials(objective, population, donors, sets, set_index, mixer, count)
    accepted_count = _accept_trials(objective, population, mixer, count, strict)
    apply_trials(objective, population, donors, mixer, accepted_count, counters)
    counters.evaluations += count
    return accepted_count


@inline_subroutine
def evaluate_trials(
    objective: Objective,
    population: Population,
    donors: Population,
    sets: LinkageSets,
    set_index: int,
    mixer: Mixer,
    count: int,
) -> None:
    """Fill `mixer.gains` for the first `count` trials."""
    if objective.function:
        _compute_function_gains(objective, population, donors, mixer, count)
    else:
        _select_cliques(objective, sets.variables[sets.starts[set_index] : sets.stops[set_index]], mixer)
        _compute_table_gains(objective, population, donors, mixer, count)


@inline_subroutine
def get_trial_score(population: Population, mixer: Mixer, trial: int) -> int:
    return _add_wrapping(population.scores[mixer.trial_members[trial]], mixer.gains[trial])


@inline_subroutine
def store_trial(
    target: Population, index: int, population: Population, donors: Population, mixer: Mixer, trial: int
) -> None:
    """Write an evaluated trial to member `index` of `target`, except for its evaluation number."""
    donor = mixer.trial_donors[trial]
    copy_member(target, index, population, np.int64(mixer.trial_members[trial]))
    target.scores[index] = get_trial_score(population, mixer, trial)
    for word, mask in enumerate(mixer.word_mask.masks):
        target.words[word, index] ^= (target.words[word, index] ^ donors.words[word, donor]) & mask
    for position in range(mixer.substring_mask.length[0]):
        group = mixer.substring_mask.rows[position]
        difference = target.substrings[group, index] ^ donors.substrings[group, donor]
        target.substrings[group, index] ^= difference & mixer.substring_mask.masks[group]
        target.subtotals[group, index] += mixer.group_gains[position, trial]


@inline_subroutine
def _select_cliques(objective: Objective, variables: np.ndarray, mixer: Mixer) -> None:
    """Fill `mixer.substring_mask` with the bits of `variables` in the table indices."""
    tables, length = objective.tables, np.int64(0)
    _clear_mask(mixer.substring_mask)
    for variable in variables:
        for link in range(tables.link_starts[np.uint64(variable)], tables.link_starts[np.uint64(variable + 1)]):
            group, lane_shift = locate_clique(objective, np.int64(tables.link_cliques[link]))
            bits = np.uint64(tables.link_masks[link]) << lane_shift
            length = _set_mask_bits(mixer.substring_mask, length, np.uint32(group), bits)
    mixer.substring_mask.length[0] = length


@inline_subroutine
def _get_table_offset(objective: Objective, clique: int) -> int:
    """Return the offset of `clique`'s table in `objective.tables.scores`."""
    return np.uint64(objective.tables.score_starts[np.uint64(clique)])  # type: ignore[return-value]


@inline_subroutine
def _compute_table_gains(
    objective: Objective, population: Population, donors: Population, mixer: Mixer, count: int
) -> None:
    members, trial_donors, gains, scores = mixer.trial_members, mixer.trial_donors, mixer.gains, objective.tables.scores
    lane_mask = np.uint64(0xFFFF if objective.lane_bits else 0xFFFFFFFF)
    clique_count = len(objective.tables.score_starts) - 1
    for position in range(mixer.substring_mask.length[0]):
        group, group_gains = mixer.substring_mask.rows[position], mixer.group_gains[position]
        target_indices, donor_indices = population.substrings[group], donors.substrings[group]
        mask, first = mixer.substring_mask.masks[group], np.int64(group) << objective.lane_bits
        lane = np.int64(popcount(~mask & (mask - np.uint64(1)))) // LANE_WIDTH if objective.lane_bits else 0
        shift = np.uint64(LANE_WIDTH * lane)
        if mask >> shift <= lane_mask:  # the set intersects one clique of the group
            table, clique_mask = scores[_get_table_offset(objective, first + lane) :], mask >> shift
            for trial in range(count):
                old = (target_indices[members[trial]] >> shift) & lane_mask
                new = old ^ ((old ^ (donor_indices[trial_donors[trial]] >> shift)) & clique_mask)
                group_gains[trial] = table[new] - table[old]
        else:
            # Adding `offsets` makes every lane an index into `table`, which needs fewer registers than four tables.
            table, subtotals = scores[_get_table_offset(objective, first) :], population.subtotals[group]
            offsets, lane_count = np.uint64(0), min(4, clique_count - int(first))
            for lane in range(1, lane_count):
                offset = _get_table_offset(objective, first + lane) - _get_table_offset(objective, first)
                offsets |= offset << np.uint64(LANE_WIDTH * lane)
            for trial in range(count):
                member = members[trial]
                new = target_indices[member] ^ ((target_indices[member] ^ donor_indices[trial_donors[trial]]) & mask)
                new += offsets
                low = table[np.uint16(new)] + table[np.uint16(new >> np.uint64(LANE_WIDTH))]
                high = table[np.uint16(new >> np.uint64(2 * LANE_WIDTH))] + table[new >> np.uint64(3 * LANE_WIDTH)]
                group_gains[trial] = low + high - subtotals[member]
            for trial in range(count if lane_count < 4 else 0):  # a lane beyond the last clique has read `table[0]`
                group_gains[trial] -= (4 - lane_count) * table[0]
        for trial in range(count):
            gains[trial] = group_gains[trial] + (gains[trial] if position else 0)
    for trial in range(0 if mixer.substring_mask.length[0] else count):  # the set intersects no clique
        gains[trial] = 0


@black_box_subroutine
def _compute_function_gains(
    objective: Objective, population: Population, donors: Population, mixer: Mixer, count: int
) -> None:
    for word in range(len(population.words)):
        target_words, donor_words, mask = population.words[word], donors.words[word], mixer.word_mask.masks[word]
        for trial in range(count):
            old = target_words[mixer.trial_members[trial]]
            mixer.trial_words[word, trial] = old ^ ((old ^ donor_words[mixer.trial_donors[trial]]) & mask)
    call_function(objective, mixer.trial_words, np.int64(0), mixer.gains[:count])
    for trial in range(count):
        mixer.gains[trial] = _add_wrapping(mixer.gains[trial], -population.scores[mixer.trial_members[trial]])


@inline_subroutine
def _add_wrapping(score: int, gain: int) -> int:
    """Add modulo 2^64. The difference of a function's scores may overflow, and adding it back reverses that."""
    return np.int64(np.uint64(score) + np.uint64(gain))  # type: ignore[return-value]


@inline_subroutine
def _accept_trials(objective: Objective, population: Population, mixer: Mixer, count: int, strict: bool) -> int:
    """Fill `mixer.accepted_trials` from `mixer.gains`, and return their number."""
    accepted_count = np.uint64(0)
    if objective.has_exact_ties:
        for trial in range(count):
            mixer.accepted_trials[accepted_count] = trial
            accepted_count += np.uint64(mixer.gains[trial] >= strict)
    else:
        for trial in range(count):
            mixer.accepted_trials[accepted_count] = trial
            old = population.scores[mixer.trial_members[trial]]
            new = _add_wrapping(old, mixer.gains[trial])
            accepted_count += np.uint64(
                is_better(objective, new, old) if strict else not is_better(objective, old, new)
            )
    return np.int64(accepted_count)  # type: ignore[return-value]


@inline_subroutine
def apply_trials(
    objective: Objective, population: Population, donors: Population, mixer: Mixer, count: int, counters: RunCounters
) -> None:
    """Replace members by the `count` accepted trials. A rejected trial cannot be an improvement of the run's best."""
    first_evaluation, best_score = counters.evaluations + 1, counters.best_score
    for index in range(count):
        trial = mixer.accepted_trials[index]
        member, donor = mixer.trial_members[trial], mixer.trial_donors[trial]
        score = _add_wrapping(population.scores[member], mixer.gains[trial])
        mixer.trial_members[index], mixer.trial_donors[index] = member, donor
        population.scores[member], population.evaluations[member] = score, first_evaluation + trial
        if score > best_score:
            best_score = score
            record_evaluation(objective, counters, score, first_evaluation + trial)
    if count:
        _copy_donor_bits(population.words, donors.words, mixer.word_mask, mixer, count)
        _copy_donor_bits(population.substrings, donors.substrings, mixer.substring_mask, mixer, count)
        for position in range(mixer.substring_mask.length[0]):
            subtotals, gains = population.subtotals[mixer.substring_mask.rows[position]], mixer.group_gains[position]
            for index in range(count):
                subtotals[mixer.trial_members[index]] += gains[mixer.accepted_trials[index]]


@inline_subroutine
def _copy_donor_bits(target: np.ndarray, source: np.ndarray, mask: SparseMask, mixer: Mixer, count: int) -> None:
    for row in mask.rows[: mask.length[0]]:
        target_words, donor_words, row_mask = target[row], source[row], mask.masks[row]
        for trial in range(count):
            member = mixer.trial_members[trial]
            target_words[member] ^= (target_words[member] ^ donor_words[mixer.trial_donors[trial]]) & row_mask
