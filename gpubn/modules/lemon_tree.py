"""The stages of the Lemon-Tree method, in order."""

import dataclasses
from typing import TYPE_CHECKING

from gpubn.arrays import Ints, Lists
from gpubn.errors import InputError
from gpubn.modules.consensus import consensus
from gpubn.modules.ganesh import cocluster
from gpubn.modules.inputs import Found, Inputs
from gpubn.modules.settings import ConsensusSettings, GaneshSettings, LemonTreeSettings
from gpubn.modules.splits import assign_splits
from gpubn.modules.trees import grow_forest
from gpubn.parallel.job import Job
from gpubn.results.module_network import Regulation

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules


def learn_lemon_tree(
    backend: "CpuModules", job: Job, inputs: Inputs, settings: LemonTreeSettings, seed: int, with_regulators: bool
) -> Found:
    ganesh, tight, trees, splitting = settings
    modules, labels = (inputs.modules, None) if inputs.modules else _cluster(backend, job, inputs, ganesh, tight, seed)
    members, regulation = Lists.of([*modules.values()]), None
    if with_regulators:
        with job.phase("trees"):
            forest = grow_forest(backend, job, members, trees, seed, len(inputs.expression.genes))
        with job.phase("splits"):
            regulation = Regulation(inputs.regulators, *assign_splits(backend, job, forest, splitting, seed))
    return Found(tuple(modules), members, regulation, labels if inputs.clusterings is None else None, {})


def _cluster(
    backend: "CpuModules", job: Job, inputs: Inputs, ganesh: GaneshSettings, tight: ConsensusSettings, seed: int
) -> tuple[dict[str, Ints], Ints]:
    """The modules by name, and the runs' clusters."""
    if len(inputs.genes) < tight.min_size:
        raise InputError(
            f"No module can have {tight.min_size} of {len(inputs.genes)} genes. Lower --min-size, or check --variables."
        )
    labels = inputs.clusterings
    if labels is None:
        labels = job.stage("clusters", lambda: {"labels": cocluster(backend, job, ganesh, seed)})["labels"]
    with job.phase("consensus"):
        found = job.ranks.from_first(lambda: consensus(labels, tight))
    if not found:
        lax = consensus(labels, dataclasses.replace(tight, min_size=1, min_density=0))
        largest = max(map(len, lax), default=0)
        if largest >= tight.min_size:
            remedy = f"the groups that are large enough are too loose. Lower --min-density from {tight.min_density:g}"
        elif largest:
            remedy = f"the largest group has {largest} genes. Lower --min-size from {tight.min_size}, or --min-weight"
        else:
            remedy = f"no genes share a cluster often enough. Lower --min-weight from {tight.min_weight:g}"
        raise InputError(f"No module was found: {remedy}.")
    return {str(number): members for number, members in enumerate(found)}, labels
