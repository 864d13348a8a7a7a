"""`gpubn.learn_modules`: from an expression matrix to modules and their regulators."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpubn import options
from gpubn.backends.devices import choose_place, open_modules
from gpubn.backends.module_types import Prior
from gpubn.errors import InputError
from gpubn.files import PathLike
from gpubn.memory import check_memory
from gpubn.modules import settings as stages
from gpubn.modules.inputs import Inputs
from gpubn.modules.lemon_tree import learn_lemon_tree
from gpubn.modules.segal.rounds import learn_segal
from gpubn.options import check_between, check_choice, check_whole
from gpubn.parallel.job import Job
from gpubn.results.module_network import ModuleNetwork
from gpubn.selection.shortlist import read_selection
from gpubn.summary import plain, summarize, where
from gpubn.tables.expression import prepare_expression
from gpubn.tables.gene_lists import label_genes, read_clusterings, select_genes
from gpubn.tables.load import load_table
from gpubn.tables.selection import FEWER, select_variables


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
    n_modules: int | None = None,
    max_splits: int = 10,
    min_leaf: int = 5,
    max_rounds: int = 50,
    cache: bool = True,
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
    select: Any = None,
    top: int | None = None,
    top_variable: int | None = None,
    device: options.Device = "auto",
    threads: int | None = None,
    comm: Any = None,
    balance: options.Balance = "weighted",
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 300.0,
    quiet: bool = False,
) -> ModuleNetwork:
    """Find modules of co-expressed genes, and their regulators, by the Lemon-Tree method or by Segal's.

    A seed gives the same result on any device, thread count and rank count. The options from `variables` on are those
    of `learn`; `gpubn modules --help` and docs/modules.md explain the others.

    Args:
        data: A DataFrame or array of observations x genes, or the path of a file with a gene in each row.
        regulators: The candidates, as names or a file of them. By default, all genes.
        genes: The genes to cluster, in the same forms. By default, all.
        modules: Skip clustering, and take these: a file, a DataFrame of gene and module, or a mapping. Segal's
            method starts from them.
        n_modules: How many modules Segal's method is to find.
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
        _check_stages(method, n_modules, genes, modules, clusterings, stop_after)
        prior = Prior(float(prior_lambda), float(prior_alpha), float(prior_beta))
        segal = stages.SegalSettings(n_modules, max_splits, min_leaf, max_rounds, cache)
        lemon_tree = stages.LemonTreeSettings(
            stages.GaneshSettings(runs, steps, initial_clusters),
            stages.ConsensusSettings(min_weight, min_size, min_density, overlapping, tolerance, max_iterations),
            stages.TreeSettings(tree_runs, tree_steps, burn_in, sample_steps, score_gain, merge_score),
            stages.SplitSettings(splits, max_beta, discard_perfect_splits),
        )
        settings = {"method": method, "seed": seed, "standardize": standardize, "prior": [prior_mu, *prior]}
        for part in [segal] if method == "segal" else lemon_tree:
            settings |= dataclasses.asdict(part)
        settings = plain(settings)
        with job.phase("start device"):
            place = choose_place(device, threads, job.ranks)

        def read() -> Inputs:
            table = load_table(data, variables, header, missing, place.threads, layer, files_have="rows")
            listed = None if regulators is None else select_genes(regulators, table.names, "regulators")
            wanted = None if listed is None else [table.names[gene] for gene in listed]
            selected = read_selection(select, top, table.names)
            kept = None if selected is None else {table.names[gene] for gene in selected}
            table = select_variables(table, top_variable, listed, selected)[0]
            check_memory(28.0 * table.values.size * place.node_ranks, f"Clustering {len(table.names):,} genes", FEWER)
            expression = prepare_expression(table, standardize)
            chosen = select_genes(genes, expression.genes, "genes to cluster")
            if kept is not None:  # regulators that were not selected stay candidates, but join no module
                chosen = chosen[[expression.genes[gene] in kept for gene in chosen]]
            names = [expression.genes[gene] for gene in chosen]
            given = None if modules is None else label_genes(modules, names, "modules' genes")
            if given and method == "segal":  # only the genes that it starts with take part
                used = np.unique(np.concatenate([*given.values()]))
                chosen, given = chosen[used], {name: np.searchsorted(used, each) for name, each in given.items()}
            earlier = None if clusterings is None else read_clusterings(clusterings, names)
            return Inputs(expression, chosen, given, earlier, select_genes(wanted, expression.genes, "regulators"))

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
            if method == "segal":
                found = learn_segal(backend, job, inputs, segal, seed, place)
            else:
                found = learn_lemon_tree(backend, job, inputs, lemon_tree, seed, stop_after == "regulators")
        summary = summarize(job, place, settings | {"stop_after": stop_after, "acyclic": bool(acyclic)})

    summary["data"] = {
        "variables": len(values),
        "observations": values.shape[1],
        "constants": inputs.expression.constants,
    }
    members = found.members._replace(members=inputs.genes[found.members.members])
    summary |= {"modules": members.n_rows, "genes_in_modules": len(np.unique(members.members)), **found.facts}
    runs_ = None if found.runs is None else (inputs.genes, found.runs)
    return ModuleNetwork(inputs.expression, found.names, members, runs_, found.regulation, acyclic, max_edges, summary)


def _check_stages(
    method: str, n_modules: int | None, genes: Any, modules: Any, clusterings: Any, stop_after: str
) -> None:
    if modules is not None and (clusterings is not None or genes is not None or stop_after == "clustering"):
        raise InputError("modules replaces the clustering, so it cannot go with genes, clusterings or stop_after.")
    if method != "segal" and n_modules is not None:
        raise InputError("The Lemon-Tree method finds the number of modules. Add --method segal, or drop --n-modules.")
    if method == "segal" and (clusterings is not None or stop_after == "clustering"):
        raise InputError("Segal's method has no clustering stage. Leave out --clusterings and --stop-after.")
    if method == "segal" and (n_modules is None) == (modules is None):
        raise InputError("Segal's method needs either --n-modules, or --modules to start from.")
