"""PC-stable (Colombo and Maathuis 2014)."""

import numpy as np

from gpubn.arrays import Lists, offsets
from gpubn.backends.candidates import Candidates
from gpubn.constraint.eliminate import eliminate, subsets_of
from gpubn.constraint.tester import Tester
from gpubn.parallel.checkpoint import Record


def pc_stable(tester: Tester) -> Lists:
    """Level k removes each edge that k neighbours of either end separate, as they stood when the level began."""
    job, n = tester.job, tester.n_variables
    saved = job.checkpoint.recall("skeleton, levels")
    level, edges = (int(saved["next"]), Candidates(n, saved["word"], saved["bits"])) if saved else (1, None)
    while True:
        name = f"skeleton, level {level}"
        if edges is not None and (_largest_pool(tester, edges) < level or level > _deepest(tester)):
            return edges.to_lists().append(tester.required.rows, tester.required.members)
        with job.phase("level 0" if edges is None else "order pools"):
            edges, pools = _associates(tester, name, edges)
        if level <= _deepest(tester):
            with job.phase(f"level {level}"):
                edges = eliminate(tester, name, subsets_of(_pools(tester, pools), level, level), edges, mutual=True)
        level += 1
        job.checkpoint.keep("skeleton, levels", {"next": level, "word": edges.word, "bits": edges.bits}, replaces=name)


def _largest_pool(tester: Tester, edges: Candidates) -> int:
    """The most neighbours that a variable could condition on to test one of its edges."""
    counts, required = edges.counts(), tester.priors.pools(tester.required).sizes
    others = counts - 1 if tester.priors.regulator.all() else tester.priors.pools(edges.to_lists()).sizes
    return int((others + required)[counts > 0].max(initial=0))


def _pools(tester: Tester, associates: Lists) -> Lists:
    pools = tester.priors.pools(associates)
    required = tester.priors.pools(tester.required)
    return required.append(pools.rows, pools.members) if len(required.members) else pools


def _deepest(tester: Tester) -> int:
    return tester.n_variables if tester.max_conditioning is None else tester.max_conditioning


def _associates(tester: Tester, name: str, edges: Candidates | None) -> tuple[Candidates, Lists]:
    """The marginally dependent pairs among `edges` (default: all), and each variable's partners, strongest first.

    Strong associates separate the most pairs, so trying them first saves most of the tests.
    """
    n = tester.n_variables

    def order(block: range) -> Record:
        targets = np.arange(block.start, block.stop)
        kept, pools = tester.order(targets, tester.priors.open_pairs(targets) if edges is None else edges.within(block))
        return {"word": kept.word, "bits": kept.bits, "sizes": pools.sizes, "members": pools.members}

    seconds_each = tester.marginal_seconds(n if edges is None else edges.counts().mean())
    found = tester.job.in_blocks(f"{name}, marginal tests", n, seconds_each, order)
    return Candidates(n, found["word"], found["bits"]), Lists(offsets(found["sizes"]), found["members"])
