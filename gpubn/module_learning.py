"""`gpubn.learn_modules`: from an expression matrix to modules and their regulators."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpubn import options
from gpubn.arrays import Ints, Lists, offsets
from gpubn.backends.devices import choose_place, open_modules
from gpubn.backends.module_types import Prior
from gpubn.errors import InputError
from gpubn.files import PathLike
from gpubn.memory import check_memory
from gpubn.modules.consensus import consensus
from gpubn.modules.ganesh import cocluster
from gpubn.modules.settings import ConsensusSettings, GaneshSettings, SplitSettings, TreeSettings
from gpubn.modules.splits import assign_splits
from gpubn.modules.trees import grow_forest
from gpubn.options import check_between, check_choice, check_whole
from gpubn.parallel.job import Job
from gpubn.results.module_network import ModuleNetwork, Regulation
from gpubn.summary import summarize, where
from gpubn.tables.expression import Expression, prepare_expression
from gpubn.tables.gene_lists import label_genes, read_clusterings, select_genes
from gpubn.tables.load import load_table
from gpubn.tables.selection import FEWER, select_variables

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules


class _Inputs(NamedTuple):
    expression: Expression
    genes: Ints  # that may be in modules; the next two number them from 0
    modules: dict[str, Ints] | None
    clusterings: Ints | None
    regulators: Ints

    def digest(self) -> str:
        lists = self.genes, self.regulators, self.clusterings, *(self.modules or {}).values()
        digest = hashlib.sha256(
            json.dumps([self.expression.genes, *(np.asarray(part).tolist() for part in lists)]).encode()
        )
        digest.update(np.nan_to_num(self.expression.values, nan=np.inf).data)
        return digest.hexdigest()


def learn_modules(
    data: Any,
    *,
    method: options.Method = "lemon-tree",
    regulators: Any = None,
    genes: Any = None,
    modules: Any = None,
    clusterings: Any = None,
    stop_after: options.Stage = "regulators",
    seed: int = 0,
    standardize: bool = True,
    runs: int = 10,
    steps: int = 100,
    initial_clusters: int | None = None,
    min_weight: float = 0.25,
    min_size: int = 10,
    min_density: float = 2.0,
    overlapping: bool = False,
    tolerance: float = 1e-5,
    max_iterations: int = 1000,
    tree_runs: int = 1,
    tree_steps: int = 1100,
    burn_in: int = 100,
    sample_steps: int = 100,
    score_gain: float = 0.0,
    merge_score: options.MergeScore = "evidence",
    splits: int = 10,
    max_beta: float = 20.0 * 2**20,
    discard_perfect_splits: bool = False,
    prior_mu: float = 0.0,
    prior_lambda: float = 0.1,
    prior_alpha: float = 0.1,
    prior_beta: float = 0.1,
    acyclic: bool = False,
    max_edges: int = 1_000_000,
    variables: options.Variables | None = None,
    header: options.Header | None = None,
    missing: Sequence[str] | None = None,
    layer: str | None = None,
    top_variable: int | None = None,
    device: options.Device = "auto",
    threads: int | None = None,
    comm: Any = None,
    balance: options.Balance = "weighted",
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 300.0,
    quiet: bool = False,
) -> ModuleNetwork:
    """Find modules of co-expressed genes, and score candidate regulators for each, by the Lemon-Tree method.

    A seed gives the same result on any device, thread count and rank count. The options from `variables` on are those
    of `learn`; `gpubn modules --help` and docs/modules.md explain the others.

    Args:
        data: A DataFrame or array of observations x genes, or the path of a file with a gene in each row.
        regulators: The candidates, as names or a file of them. By default, all genes.
        genes: The genes to cluster, in the same forms. By default, all.
        modules: Skip clustering, and take these: a file, a DataFrame of gene and module, or a mapping.
        clusterings: Skip GaneSH, and take the consensus of these: a list of such things, or a file that lists files.
    """
    with Job.start(comm, balance, checkpoint, checkpoint_interval, quiet) as job:
        check_choice("method", method, options.Method)
        check_choice("stop_after", stop_after, options.Stage)
        options.check_seed(seed)
        check_whole("max_edges", max_edges, 0)
        check_between("prior_mu", prior_mu, -math.inf, math.inf)
        for name, value in (("prior_lambda", prior_lambda), ("prior_alpha", prior_alpha), ("prior_beta", prior_beta)):
            check_between(name, value, 1e-100, 1e100)
        if modules is not None and (clusterings is not None or genes is not None or stop_after == "clustering"):
            raise InputError("modules replaces the clustering, so it cannot go with genes, clusterings or stop_after.")
        prior = Prior(float(prior_lambda), float(prior_alpha), float(prior_beta))
        ganesh = GaneshSettings(runs, steps, initial_clusters)
        tight = ConsensusSettings(min_weight, min_size, min_density, overlapping, tolerance, max_iterations)
        trees = TreeSettings(tree_runs, tree_steps, burn_in, sample_steps, score_gain, merge_score)
        splitting = SplitSettings(splits, max_beta, discard_perfect_splits)
        settings = {"method": method, "seed": seed, "standardize": standardize, "prior": [prior_mu, *prior]}
        settings |= {
            name: value
            for part in (ganesh, tight, trees, splitting)
            for name, value in dataclasses.asdict(part).items()
        }
        settings = json.loads(json.dumps(settings, default=lambda number: number.item()))
        with job.phase("start device"):
            place = choose_place(device, threads, job.ranks)

        def read() -> _Inputs:
            table = load_table(data, variables, header, missing, place.threads, layer, files_have="rows")
            listed = None if regulators is None else select_genes(regulators, table.names, "regulators")
            wanted = None if listed is None else [table.names[gene] for gene in listed]
            table = select_variables(table, top_variable, listed)[0]
            check_memory(28.0 * table.values.size * place.node_ranks, f"Clustering {len(table.names):,} genes", FEWER)
            expression = prepare_expression(table, standardize)
            chosen = select_genes(genes, expression.genes, "genes to cluster")
            names = [expression.genes[gene] for gene in chosen]
            given = None if modules is None else label_genes(modules, names, "modules' genes")
            earlier = None if clusterings is None else read_clusterings(clusterings, names)
            return _Inputs(expression, chosen, given, earlier, select_genes(wanted, expression.genes, "regulators"))

        with job.phase("read"):
            inputs = job.ranks.from_first(read)
        values = inputs.expression.values
        job.progress.say(
            f"Learning modules from {len(inputs.genes):,} genes x {values.shape[1]:,} observations, with "
            f"{len(inputs.regulators):,} candidate regulators.\n{where(job, place)}"
        )
        job.resume(lambda: {"data": inputs.digest(), **settings})
        clustered, candidates = (
            values if len(rows) == len(values) else values[rows] for rows in (inputs.genes, inputs.regulators)
        )
        clustered = clustered - prior_mu if prior_mu else clustered
        with (
            job.phase("start device"),
            open_modules(place, clustered, candidates, prior) as backend,
            job.phase("other"),
        ):
            found, labels = (
                (inputs.modules, None) if inputs.modules else _cluster(backend, job, inputs, ganesh, tight, seed)
            )
            members = Lists(
                offsets(np.array([*map(len, found.values())])), np.concatenate([*found.values()]).astype(np.int32)
            )
            regulation = None
            if stop_after == "regulators":
                with job.phase("trees"):
                    forest = grow_forest(backend, job, members, trees, seed, len(values))
                with job.phase("splits"):
                    regulation = Regulation(inputs.regulators, *assign_splits(backend, job, forest, splitting, seed))
        summary = summarize(job, place, settings | {"stop_after": stop_after, "acyclic": bool(acyclic)})

    summary["data"] = {
        "variables": len(values),
        "observations": values.shape[1],
        "constants": inputs.expression.constants,
    }
    summary |= {"modules": members.n_rows, "genes_in_modules": len(np.unique(members.members))}
    members = members._replace(members=inputs.genes[members.members])
    runs_ = None if labels is None or clusterings is not None else (inputs.genes, labels)
    return ModuleNetwork(inputs.expression, tuple(found), members, runs_, regulation, acyclic, max_edges, summary)


def _cluster(
    backend: "CpuModules", job: Job, inputs: _Inputs, ganesh: GaneshSettings, tight: ConsensusSettings, seed: int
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
