"""The six learners by name, each followed by the same orientation."""

from collections.abc import Callable

from gpubn.arrays import Lists
from gpubn.constraint import local
from gpubn.constraint.colliders import find_colliders
from gpubn.constraint.orientation import PartialDag
from gpubn.constraint.pc_stable import pc_stable
from gpubn.constraint.tester import Tester
from gpubn.options import Algorithm

SKELETON_LEARNERS: dict[Algorithm, Callable[[Tester], Lists]] = {
    "pc-stable": pc_stable,
    "gs": local.gs,
    "iamb": local.iamb,
    "inter-iamb": local.inter_iamb,
    "mmpc": local.mmpc,
    "si-hiton-pc": local.si_hiton_pc,
}


def learn_graph(tester: Tester, algorithm: Algorithm) -> tuple[list[tuple[int, int, bool]], int]:
    """Returns the edges as (source, target, directed), and the number of colliders skipped for conflicts."""
    if tester.n_variables < 2:
        return [], 0
    skeleton = Lists(**tester.job.stage("skeleton", lambda: SKELETON_LEARNERS[algorithm](tester)._asdict()))
    with tester.job.phase("orientation"):
        colliders = find_colliders(tester, skeleton)
        graph = PartialDag(skeleton)
        n_conflicts = graph.add_colliders(colliders.tolist())
        graph.propagate()
        return graph.edges(), n_conflicts
