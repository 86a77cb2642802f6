"""Mutual information and the UPGMA linkage tree (thesis, section 5.1.1)."""

from typing import NamedTuple

import numpy as np

from lonlab._base.threads import get_stop_flag, raise_if_stopped, run_in_thread
from lonlab._jit.compilation import inline_subroutine, is_flag_set, jitable, kernel, popcount, subroutine
from lonlab.errors import require_memory
from lonlab.search.kernels.linkage_sets import LinkageSets
from lonlab.search.kernels.random_streams import draw_word, hash_word
from lonlab.trace.history import LinkageTree

JITTER = 1e-10 / 2**64  # breaks ties at random: much larger than rounding error, much smaller than a real difference
_MAX_ROUNDING_ERROR = 1e-14  # of a difference between two similarities
MAX_NORMALISED_SIMILARITY = 2.0  # of two variables that determine each other
_VECTOR_LENGTH = 8  # the 64-bit entries in a cache line, and in the widest vector register


class Sample(NamedTuple):
    """The buffers that depend on the size of the population."""

    entropy_terms: np.ndarray  # by count, −p·log(p) for p = count / size
    complement_terms: np.ndarray  # by count, the entropy term of size − count
    columns: np.ndarray  # the transposed population: a word contains one variable of 64 members


class TreeLearner(NamedTuple):
    """The buffers that depend on the number of variables, and the learned tree."""

    similarity: np.ndarray
    similarity_bits: np.ndarray  # a view: positive floats sort like their bit patterns, and integer maxima vectorise
    counts: np.ndarray
    float_scratch: np.ndarray
    integer_scratch: np.ndarray
    merges: np.ndarray
    heights: np.ndarray
    sets: LinkageSets

    def copy_tree(self) -> LinkageTree:
        return LinkageTree(self.merges.copy(), self.heights.copy())


@jitable
def _pad_length(length: int) -> int:
    """Round `length` up to whole vector registers, because a loop's scalar remainder is slower than the padding."""
    return (length + _VECTOR_LENGTH - 1) & -_VECTOR_LENGTH


def create_tree_learner(n_bits: int) -> TreeLearner:
    require_memory(f"a linkage tree over {n_bits:,} variables", 9 * n_bits**2)
    # With an odd number of cache lines per row, the entries of a column do not compete for the same cache sets.
    row_length = (_pad_length(n_bits) + _VECTOR_LENGTH) | _VECTOR_LENGTH
    similarity, set_count = np.zeros((n_bits, row_length)), max(2 * n_bits - 2, 1)
    return TreeLearner(
        similarity,
        similarity.view(np.int64),
        np.zeros((2, _pad_length(n_bits)), np.uint64),
        np.zeros((2, _pad_length(n_bits))),
        np.zeros((8, 2 * n_bits), np.int64),
        np.zeros((n_bits - 1, 2), np.int64),
        np.zeros(n_bits - 1),
        LinkageSets(np.zeros(n_bits, np.int64), np.zeros(set_count, np.int64), np.ones(set_count, np.int64)),
    )


@jitable
def create_sample(size: int, n_bits: int) -> Sample:
    columns = np.zeros(((size + 63) // 64, _pad_length(n_bits)), np.uint64)
    sample = Sample(np.zeros(size + 1), np.zeros(size + 1), columns)
    _fill_entropy_terms(sample.entropy_terms, sample.complement_terms)
    return sample


@kernel
def _fill_entropy_terms(terms: np.ndarray, complement_terms: np.ndarray) -> None:
    size = len(terms) - 1
    for count in range(1, size + 1):
        probability = count / size
        terms[count] = complement_terms[size - count] = -(probability * np.log(probability))


@subroutine
def learn_tree(
    learner: TreeLearner, sample: Sample, words: np.ndarray, stream: np.ndarray, stop_flag: np.ndarray
) -> None:
    """Fill `learner.merges`, `heights` and `sets` from as many columns of `words` as `sample` was created for."""
    scratch, n_bits = learner.integer_scratch, len(learner.similarity)
    parents, nodes, order = scratch[2], scratch[3], scratch[4]
    lefts, rights, heights, sizes = scratch[5], scratch[6], scratch[7], scratch[2, :n_bits]
    transpose_bits(words, sample)
    compute_similarity(learner, sample, n_bits, np.bool_(False), stop_flag)
    add_jitter(learner, draw_word(stream, np.int64(0)), stop_flag)
    for variable in range(n_bits):
        sizes[variable] = 1
    merge_clusters(learner, sizes, lefts, rights, heights, stop_flag)
    if is_flag_set(stop_flag):
        return
    argsort_descending(heights[: n_bits - 1], order)  # the order in which greedy UPGMA makes the merges
    for variable in range(n_bits):
        parents[variable] = nodes[variable] = variable
    for merge in range(n_bits - 1):  # union-find gives the tree node of each side
        left, right = lefts[order[merge]], rights[order[merge]]
        while parents[left] != left:
            left = parents[left]
        while parents[right] != right:
            right = parents[right]
        learner.merges[merge, 0], learner.merges[merge, 1] = nodes[left], nodes[right]
        learner.heights[merge] = np.int64(heights[order[merge]]).view(np.float64)
        parents[right], nodes[left] = left, n_bits + merge
    _list_sets(learner)


def learn_tree_from_python(learner: TreeLearner, sample: Sample, words: np.ndarray, stream: np.ndarray) -> None:
    """Call `learn_tree` so that Ctrl-C can interrupt it."""
    run_in_thread(lambda: _learn_tree_kernel(learner, sample, words, stream, get_stop_flag()))
    raise_if_stopped()


@kernel
def _learn_tree_kernel(
    learner: TreeLearner, sample: Sample, words: np.ndarray, stream: np.ndarray, stop_flag: np.ndarray
) -> None:
    learn_tree(learner, sample, words, stream, stop_flag)


@kernel
def compute_mutual_information(learner: TreeLearner, sample: Sample, words: np.ndarray, stop_flag: np.ndarray) -> None:
    """Fill the lower triangle of `learner.similarity` with the mutual information, without jitter."""
    transpose_bits(words, sample)
    compute_similarity(learner, sample, len(learner.similarity), np.bool_(False), stop_flag)


@subroutine
def transpose_bits(words: np.ndarray, sample: Sample) -> None:
    """Fill `sample.columns` from the first columns of `words`."""
    size = len(sample.entropy_terms) - 1
    for group in range(len(sample.columns)):
        for word in range(len(words)):
            targets = sample.columns[group, 64 * word : 64 * word + 64]
            for bit in range(len(targets)):
                targets[bit] = 0
            for member, bits in enumerate(words[word, 64 * group : min(size, 64 * group + 64)]):
                for bit in range(len(targets)):
                    targets[bit] |= ((bits >> np.uint64(bit)) & np.uint64(1)) << np.uint64(member)


@subroutine
def compute_similarity(
    learner: TreeLearner, sample: Sample, count: int, normalise: bool, stop_flag: np.ndarray
) -> None:
    """Fill the lower triangle of `learner.similarity` for the first `count` variables of `sample.columns`.

    The similarity is H(i) + H(j) − H(i, j), or if `normalise` it is (H(i) + H(j)) / H(i, j).
    """
    terms, complement_terms, columns = sample
    size = np.uint64(len(terms) - 1)
    one_counts, later_counts = learner.counts[0], learner.counts[1]  # `later_counts` omits the first 64 members
    one_terms, zero_terms = learner.float_scratch[0], learner.float_scratch[1]
    for second in range(count):
        later_counts[second] = 0
    for first in range(count):
        if is_flag_set(stop_flag):
            return
        row, column, length = learner.similarity[first], columns[0, first], _pad_length(first + 1)
        for group in range(1, len(columns)):
            later_column = columns[group, first]
            for second in range(length):
                previous = later_counts[second] if group > 1 else np.uint64(0)
                later_counts[second] = previous + popcount(later_column & columns[group, second])
        a = one_counts[first] = popcount(column) + later_counts[first]
        one_terms[first], zero_terms[first] = terms[a], complement_terms[a]
        only_first_terms, neither_terms = complement_terms[size - a :], complement_terms[a:]
        for second in range(first + 1):
            both = popcount(column & columns[0, second]) + later_counts[second]
            only_second = one_counts[second] - both
            row[second] = terms[both] + only_first_terms[both] + terms[only_second] + neither_terms[only_second]
        entropy = one_terms[first] + zero_terms[first]
        for second in range(length):
            marginal, joint = entropy + one_terms[second] + zero_terms[second], row[second]
            if normalise:
                row[second] = marginal / joint if joint else MAX_NORMALISED_SIMILARITY
            else:
                row[second] = max(marginal - joint, 0.0)


@inline_subroutine
def hash_pair(key: np.uint64, high: int, low: int, n_bits: int) -> np.uint64:
    """Return the random word of the variables `high` > `low`. It has 53 significant bits, so it is exact as a float."""
    index = np.uint64(np.uint32(high)) * np.uint64(np.uint32(n_bits)) + np.uint64(low)  # 32-bit products vectorise
    return hash_word(key + index) & ~np.uint64(2**11 - 1)


@inline_subroutine
def add_jitter(learner: TreeLearner, key: np.uint64, stop_flag: np.ndarray) -> None:
    """Add each pair's jitter to the lower triangle of `learner.similarity`."""
    n_bits = len(learner.similarity)
    for first in range(n_bits):
        if is_flag_set(stop_flag):
            return
        row = learner.similarity[first]
        for second in range(_pad_length(first)):
            row[second] += JITTER * np.float64(hash_pair(key, first, second, n_bits))


@inline_subroutine
def _mirror_triangle(matrix: np.ndarray, count: int, stop_flag: np.ndarray) -> None:
    """Copy the lower triangle of the first `count` rows to the upper one."""
    for first in range(count):
        if is_flag_set(stop_flag):
            return
        row, column = matrix[first, first:], matrix[first:, first]
        for offset in range(count - first):
            row[offset] = column[offset]


@inline_subroutine
def _pad_row(row: np.ndarray, length: int) -> None:
    """Write -1 after the first `length` entries, so that a scan can read whole vector registers."""
    for offset in range(_VECTOR_LENGTH):
        row[np.uint64(length + offset)] = -1.0


@inline_subroutine
def _find_maximum(row: np.ndarray, length: int, preferred: int) -> int:
    """Return `preferred` if it is an index of the maximum of `row[:length]`, or else the first such index."""
    maximum, first = row[preferred], np.uint64(0)
    for index in range(_pad_length(length)):
        maximum = max(maximum, row[index])
    if maximum == row[preferred]:
        return preferred
    while row[first] != maximum:
        first += np.uint64(1)
    return np.int64(first)  # type: ignore[return-value]


@subroutine
def merge_clusters(
    learner: TreeLearner,
    sizes: np.ndarray,
    lefts: np.ndarray,
    rights: np.ndarray,
    heights: np.ndarray,
    stop_flag: np.ndarray,
) -> bool:
    """Run the nearest-neighbour chain algorithm on clusters of `sizes` variables, from the lower triangle.

    Store an initial cluster of each side of each merge, and its height's bits. The left one represents the result.
    Return whether each merge's similarity exceeded that of every alternative by more than rounding error.

    The remaining clusters occupy the first rows and columns of `learner.similarity`, so that every scan is
    contiguous. The diagonal contains -1.
    """
    similarity, count, chain_length, rival_count = learner.similarity, len(sizes), 0, 0
    representatives, chain = learner.integer_scratch[0], learner.integer_scratch[1]
    _mirror_triangle(similarity, count, stop_flag)
    for cluster in range(count):
        similarity[cluster, cluster], representatives[cluster] = -1.0, cluster
    for merge in range(count - 1):
        if is_flag_set(stop_flag):
            break
        end = count - merge - 1
        if chain_length == 0:
            chain[0], chain_length = 0, 1
        while True:
            last, previous = chain[chain_length - 1], chain[max(chain_length - 2, 0)]
            _pad_row(similarity[last], end + 1)
            nearest = _find_maximum(learner.similarity_bits[last], end + 1, previous)
            if nearest == previous:
                break
            chain[chain_length] = nearest
            chain_length += 1
        chain_length -= 2
        lefts[merge], rights[merge] = representatives[nearest], representatives[last]
        heights[merge] = learner.similarity_bits[last, nearest]
        # Cluster `last` merges into `nearest`, and cluster `end` moves to the freed row.
        merged_row, freed_row, end_row = similarity[nearest], similarity[last], similarity[end]
        _pad_row(merged_row, end + 1)
        weight = sizes[last] / (sizes[last] + sizes[nearest])
        threshold = freed_row[nearest] - _MAX_ROUNDING_ERROR
        merged_row[last] = freed_row[nearest] = -1.0
        for other in range(_pad_length(end + 1)):
            rival_count += max(merged_row[other], freed_row[other]) > threshold
            merged_row[other] += weight * (freed_row[other] - merged_row[other])
            freed_row[other] = end_row[other]
        freed_row[nearest], freed_row[last] = merged_row[end], -1.0
        merged_row[last] = freed_row[nearest]
        sizes[nearest] += sizes[last]
        sizes[last], representatives[last] = sizes[end], representatives[end]
        merged_column, freed_column = similarity[:, nearest], similarity[:, last]
        for other in range(end):  # restore the symmetry
            merged_column[other], freed_column[other] = merged_row[other], freed_row[other]
        for index in range(chain_length):
            chain[index] = last if chain[index] == end else chain[index]
    return rival_count == 0


@inline_subroutine
def argsort_descending(keys: np.ndarray, order: np.ndarray) -> None:
    """Fill `order` by a stable rank sort. It is quadratic like learning the tree, but it vectorises."""
    for index in range(len(keys)):
        order[index] = -1
    for index in range(len(keys)):
        rank = 0
        for other in range(len(keys)):
            rank += keys[other] > keys[index]
        while order[rank] >= 0:  # taken by an equal key
            rank += 1
        order[rank] = index


@inline_subroutine
def _list_sets(learner: TreeLearner) -> None:
    """Fill `learner.sets` with the tree's nodes, last merged first, without the root unless it is the only node."""
    merges, sets, n_bits = learner.merges, learner.sets, len(learner.similarity)
    sizes, offsets = learner.integer_scratch[0], learner.integer_scratch[1]
    for node in range(2 * n_bits - 1):
        sizes[node] = 1 if node < n_bits else sizes[merges[node - n_bits, 0]] + sizes[merges[node - n_bits, 1]]
    offsets[2 * n_bits - 2] = 0
    for node in range(2 * n_bits - 2, n_bits - 1, -1):
        left, right = merges[node - n_bits, 0], merges[node - n_bits, 1]
        offsets[left], offsets[right] = offsets[node], offsets[node] + sizes[left]
    for node in range(len(sets.starts)):
        set_index = len(sets.starts) - 1 - node
        sets.starts[set_index], sets.stops[set_index] = offsets[node], offsets[node] + sizes[node]
        if node < n_bits:
            sets.variables[offsets[node]] = node
