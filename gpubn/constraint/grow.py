"""The grow phase: give each target one more member. Each choice returns the targets that grew, and by what."""

import numpy as np

from gpubn.arrays import Ints, Lists
from gpubn.backends.candidates import Candidates, words_for
from gpubn.backends.interface import Search
from gpubn.backends.subsets import count_subsets
from gpubn.constraint.tester import Tester


def _outsiders(blankets: Lists, targets: Ints, first_word: int = 0, end_word: int | None = None) -> Candidates:
    everyone = Candidates.everyone(blankets.n_rows, targets, first_word, end_word)
    return everyone.without(blankets.rows, blankets.members)


def strongest_given_blanket(tester: Tester, blankets: Lists, targets: Ints) -> tuple[Ints, Ints]:
    """IAMB's choice: the outsider with the smallest log p given the blanket, if it is dependent."""
    return tester.strongest(Search.given_all(blankets, targets), _outsiders(blankets, targets))[1:]


def first_given_blanket(tester: Tester, blankets: Lists, targets: Ints) -> tuple[Ints, Ints]:
    """GS's choice: the first outsider that is dependent given the blanket. It is usually early, so windows widen."""
    grown, added = [targets[:0]], [targets[:0]]
    first_word, end_word = 0, 2
    while len(targets) and first_word < words_for(tester.n_variables):
        window = _outsiders(blankets, targets, first_word, end_word)
        found, members = tester.eliminate(Search.given_all(blankets, targets), window).firsts()
        grown.append(found)
        added.append(members)
        targets = np.setdiff1d(targets, found, assume_unique=True)
        first_word, end_word = end_word, 5 * end_word
    order = np.argsort(np.concatenate(grown))
    return np.concatenate(grown)[order], np.concatenate(added)[order]


def _thin_out(tester: Tester, members: Lists, targets: Ints, live: Candidates) -> Candidates:
    """Try all members together first: that one set separates most of what their many subsets would."""
    sizes, limit = members.sizes[targets], tester.max_conditioning
    worthwhile = targets[(sizes >= 2) & (limit is None or sizes <= limit)]
    return tester.eliminate(Search.given_all(members, worthwhile), live) if len(worthwhile) else live


def max_min(tester: Tester, members: Lists, targets: Ints, live: Candidates) -> tuple[Candidates, Ints, Ints]:
    """MMPC's choice: the inseparable candidate whose largest log p over the members' subsets is smallest.

    Old subsets are tested again. That costs a third more, and spares a score per pair that ranks would exchange.
    """
    live = _thin_out(tester, members, targets, live)
    end = count_subsets(members.sizes[targets], tester.max_conditioning)
    return tester.strongest(Search(members, targets, targets, np.zeros_like(end), np.zeros_like(end), end), live)


def strongest_marginal(
    tester: Tester, members: Lists, targets: Ints, live: Candidates
) -> tuple[Candidates, Ints, Ints]:
    """SI-HITON-PC's choice: the inseparable candidate with the smallest marginal log p.

    A candidate that the members separate now stays separable, so dropping it early changes nothing.
    """
    limit = tester.max_conditioning
    live, begun = _thin_out(tester, members, targets, live), targets[members.sizes[targets] > 0]
    if len(begun) and limit != 0:
        others = members.sizes[begun] - 1
        end = count_subsets(others, None if limit is None else limit - 1)
        end -= (others > 0) & (limit is None or others < limit)  # the last subset has just been tried
        live = tester.eliminate(Search(members, begun, begun, np.ones_like(end), np.zeros_like(end), end), live)
    return tester.strongest(Search.given_all(Lists.empty(tester.n_variables), targets), live)
