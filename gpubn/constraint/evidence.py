"""How near each edge came to being removed, by which edges can be ranked."""

import numpy as np

from gpubn.arrays import Floats, Ints, Lists
from gpubn.constraint.eliminate import subsets_of
from gpubn.constraint.tester import Tester
from gpubn.parallel.checkpoint import Record

LARGEST_SET = 2
MOST_FOR_PAIRS = 50  # a hub with more neighbours offers them only singly


def edge_log_p(tester: Tester, ends: Ints) -> Floats:
    """For edges of shape (edges, 2): the largest log p over the small subsets of either end's other neighbours."""
    n, (rows, members) = tester.n_variables, np.vstack([ends, ends[:, ::-1]]).T
    order, neighbours = np.lexsort((members, rows)), Lists.both_ways(n, *ends.T)
    pools, largest = tester.priors.pools(neighbours), tester.largest_set(LARGEST_SET)
    wide, narrow = (subsets_of(pools, 0, size) for size in (largest, min(largest, 1)))
    search = wide._replace(end=np.where(pools.sizes > MOST_FOR_PAIRS, narrow.end, wide.end))

    def weigh(block: range) -> Record:
        items = slice(block.start, block.stop)
        return {"log_p": tester.weakest(search.take(items), neighbours.within(items))}

    log_p = np.empty(len(order))
    seconds_each = tester.marginal_seconds(1) * float((search.end * neighbours.sizes).mean() + 1)
    log_p[order] = tester.job.in_blocks("edge p-values, variables done", n, seconds_each, weigh)["log_p"]
    return log_p.reshape(2, -1).max(0)
