"""Alternating the two steps, and the best network that they reach."""

import math
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from gpubn.arrays import Ints, Lists
from gpubn.backends.devices import Place
from gpubn.errors import InputError, some
from gpubn.memory import check_memory
from gpubn.modules.inputs import Found, Inputs
from gpubn.modules.segal.network import NONE, GrowingNetwork
from gpubn.modules.segal.reassign import Reassignment
from gpubn.modules.segal.start import first_assignment
from gpubn.modules.segal.structure import Structure
from gpubn.modules.settings import SegalSettings
from gpubn.parallel.checkpoint import Record
from gpubn.parallel.job import Job
from gpubn.results.module_network import Regulation
from gpubn.results.trees import Forest, Splits

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules

LEAST_GAIN_PER_GENE = 1e-3  # of a round


def learn_segal(
    backend: "CpuModules", job: Job, inputs: Inputs, settings: SegalSettings, seed: int, place: Place
) -> Found:
    n_genes, n_observations = backend.values.shape
    if n_observations < 2 * settings.min_leaf:
        raise InputError(
            f"{n_observations} observations cannot fill two leaves of {settings.min_leaf}. Lower --min-leaf."
        )
    if (n_modules := settings.n_modules or 1) > n_genes:
        raise InputError(
            f"{n_genes:,} genes cannot fill {n_modules:,} modules. Lower --n-modules, or check --variables."
        )

    n_nodes = 3.0 * len(inputs.modules or range(n_modules)) * min(settings.max_splits, n_observations)
    what, remedy = f"Trying {len(inputs.regulators):,} regulators", "List the candidates in --regulators."
    check_memory(12 * n_nodes * len(inputs.regulators) * place.node_ranks, what, remedy)

    def start() -> Record:
        with job.phase("start"), threadpool_limits(place.threads):
            return {"module_of": job.ranks.from_first(lambda: first_assignment(backend, n_modules, seed))}

    module_of = _given_assignment(inputs) if inputs.modules else job.stage("start", start)["module_of"]
    places = np.where(np.isin(inputs.regulators, inputs.genes), np.searchsorted(inputs.genes, inputs.regulators), NONE)
    network, scores = _alternate(backend, job, module_of, places, settings)
    regulation = Regulation(inputs.regulators, *_as_forest(backend, network))
    names = tuple(inputs.modules or map(str, range(n_modules)))
    return Found(names, network.members(), regulation, None, {"score": scores[-1], "score_by_round": scores})


def _given_assignment(inputs: Inputs) -> Ints:
    members = Lists.of([*(inputs.modules or {}).values()])
    if len(shared := inputs.genes[np.bincount(members.members) > 1]):
        raise InputError(
            "Segal's method needs each gene in one module, but these are in several: "
            f"{some(inputs.expression.genes[gene] for gene in shared)}. Keep one line for each."
        )
    return members.rows[np.argsort(members.members)]


def _alternate(
    backend: "CpuModules", job: Job, module_of: Ints, genes: Ints, settings: SegalSettings
) -> tuple[GrowingNetwork, list[float]]:
    """The best network, and the score of the one that was kept after each round."""
    saved = job.checkpoint.recall("rounds") or {"module_of": module_of, "scores": np.zeros(0), "done": np.array(False)}
    network = GrowingNetwork(saved["module_of"], backend.filled_regulators, genes, saved.get("splits"))
    structure = Structure(backend, job, network, settings)
    reassignment = Reassignment(backend, job, network, settings.cache)
    changed, by_module = np.ones(network.n_modules, np.bool_), saved.get("by_module", np.zeros(network.n_modules))
    while not saved["done"]:
        with job.phase("structure"):
            structure.step(changed, by_module)
        with job.phase("reassignment"):
            changed, by_module = reassignment.step()
        score, best = math.fsum(by_module), saved["scores"].max(initial=-np.inf)
        if score > best:  # cutting trees back can lose more than they regain
            saved = saved | {"module_of": network.module_of.copy(), "splits": network.splits(), "by_module": by_module}
        scores = np.append(saved["scores"], max(score, best))
        done = score - best <= LEAST_GAIN_PER_GENE * len(module_of) or len(scores) >= settings.max_rounds
        job.checkpoint.keep("rounds", saved := saved | {"scores": scores, "done": np.array(done)})
        activity = f"round {len(scores)}: score {scores[-1]:,.0f}"
        job.progress.update(activity, len(scores) / settings.max_rounds, f"of at most {settings.max_rounds} rounds")
    network = GrowingNetwork(saved["module_of"], backend.filled_regulators, genes, saved["splits"])
    return network, saved["scores"].tolist()


def _as_forest(backend: "CpuModules", network: GrowingNetwork) -> tuple[Forest, Splits]:
    """A split's score is its gain."""
    sums, rows, splits = backend.observation_sums(network.members()), [], []
    scores = {node: backend.block_score(*sums[node.module][:, node.holds].sum(1)) for node in network.nodes()}
    for root in network.roots:
        first = 0
        for node in root.walk():
            end = first + int(node.holds.sum())
            rows.append((root.module, first, first + node.children[0].holds.sum() if node.split else end, end))
            if node.split:
                gain = sum(scores[child] for child in node.children) - scores[node]
                splits.append((node.split.regulator, network.regulators[node.split], gain))
            else:
                first = end
    order = np.argsort(network.as_coclustering().group_of, axis=1, kind="stable").astype(np.int32)
    tree, starts, middles, ends = np.array(rows).T
    regulator, value, gains = np.reshape(splits, (-1, 1, 1, 3)).transpose(3, 0, 1, 2)
    forest = Forest(np.arange(network.n_modules), order, tree, starts, middles, ends, np.array([*scores.values()]))
    return forest, Splits(regulator.astype(np.int64), value, gains)
