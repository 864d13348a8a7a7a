"""`gpubn modules`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import gpubn
from gpubn import options
from gpubn.cli import shared
from gpubn.files import check_writable, make_folder

_clustering, _consensus, _trees, _splits, _segal, _prior, _output = map(
    shared.panel, ("GaneSH clustering", "Consensus", "Trees", "Splits", "Segal's method", "Prior of a block", "Output")
)


@shared.also_takes(shared.reading, shared.selecting, shared.running)
def modules(
    data: shared.Matrix,
    output: shared.Folder,
    method: Annotated[options.Method, Option(help="The method.")] = "lemon-tree",
    regulators: Annotated[Path | None, Option(help="The candidates, one per line. By default, all genes.")] = None,
    genes: Annotated[Path | None, Option(help="The genes to cluster, one per line. By default, all.")] = None,
    modules: Annotated[Path | None, Option(help="Skip clustering, and take these lines of gene and module.")] = None,
    clusterings: Annotated[
        list[Path] | None, Option(help="Skip GaneSH: a cluster file, or a list of them. Repeatable.", metavar="FILE")
    ] = None,
    stop_after: Annotated[options.Stage, Option(help="The last stage to run.")] = "regulators",
    seed: shared.Seed = 0,
    standardize: Annotated[bool, Option(help="Give each gene mean 0 and variance 1.")] = True,
    runs: Annotated[int, _clustering("Independent runs.")] = 10,
    steps: Annotated[int, _clustering("Steps per run, after the first.")] = 100,
    initial_clusters: Annotated[int | None, _clustering("By default, half the genes.")] = None,
    min_weight: Annotated[float, _consensus("Link genes that share a cluster in more than this share of runs.")] = 0.25,
    min_size: Annotated[int, _consensus("The fewest genes of a module.")] = 10,
    min_density: Annotated[float, _consensus("The least weight of links per gene in a module.")] = 2.0,
    overlapping: Annotated[bool, _consensus("Let a gene be in several modules.", "--overlapping")] = False,
    tolerance: Annotated[float, _consensus("Of the power iteration.")] = 1e-5,
    max_iterations: Annotated[int, _consensus("Of the power iteration.")] = 1000,
    tree_runs: Annotated[int, _trees("Independent chains per module.")] = 1,
    tree_steps: Annotated[int, _trees("Sweeps per chain.")] = 1100,
    burn_in: Annotated[int, _trees("Sweeps before any tree is taken.")] = 100,
    sample_steps: Annotated[int, _trees("Sweeps between trees.")] = 100,
    score_gain: Annotated[float, _trees("Prune a node unless it gains more than this per gene of the matrix.")] = 0.0,
    merge_score: Annotated[
        options.MergeScore, _trees("Judge subtrees by all their prunings, or as one block.")
    ] = "evidence",
    splits: Annotated[int, _splits("Weighted draws per node, and as many uniform ones.")] = 10,
    max_beta: Annotated[float, _splits("Discard an imperfect split that is steeper than this.")] = 20.0 * 2**20,
    discard_perfect_splits: Annotated[bool, _splits("As Lemon-Tree does.", "--discard-perfect-splits")] = False,
    n_modules: Annotated[int | None, _segal("The number of modules, unless --modules gives a start.")] = None,
    max_splits: Annotated[int, _segal("The most splits of a tree.")] = 10,
    min_leaf: Annotated[int, _segal("The fewest observations of a leaf.")] = 5,
    max_rounds: Annotated[int, _segal("The most rounds of structure search and reassignment.")] = 50,
    cache: Annotated[bool, _segal("Keep the gains of unchanged modules. --no-cache exists for comparison.")] = True,
    prior_mu: Annotated[float, _prior("The mean.")] = 0.0,
    prior_lambda: Annotated[float, _prior("The weight of that mean, in cells.")] = 0.1,
    prior_alpha: Annotated[float, _prior("The shape of the precision.")] = 0.1,
    prior_beta: Annotated[float, _prior("The rate of the precision.")] = 0.1,
    acyclic: Annotated[bool, _output("Drop the weakest parents that close cycles of modules.", "--acyclic")] = False,
    max_edges: Annotated[int, _output("The most lines of edges.tsv.")] = 1_000_000,
    figures: Annotated[bool, _output("Draw each module.")] = True,
    names: Annotated[Path | None, _output("Lines of gene and the name to show for it in figures.")] = None,
    colors: Annotated[Path | None, _output("Lines of observation (its name, or number from 0) and colour.")] = None,
    cut_level: Annotated[int | None, _output("Draw only this many levels of a tree.")] = None,
    global_mean: Annotated[bool, _output("Centre colours on the matrix, not the module.", "--global-mean")] = False,
    regulator_mean: Annotated[bool, _output("Centre each regulator's colours on itself.", "--regulator-mean")] = False,
    observation_names: Annotated[bool, _output("Write them under the figures.")] = True,
    **flags: Any,
) -> None:
    """Learn modules of co-expressed genes, and their regulators."""
    flags |= locals()
    from gpubn.results.module_figure import FigureOptions
    from gpubn.results.module_folder import TABLES
    from gpubn.tables.gene_lists import read_pairs

    looks = shared.keywords(FigureOptions, flags)

    def check() -> None:
        looks.update({name: dict(read_pairs(flags[name], ())) if flags[name] else {} for name in ("names", "colors")})
        FigureOptions(**looks)
        make_folder(output)
        inputs = data, regulators, genes, flags["select"]
        check_writable(*(output / name for name in TABLES), flags["summary"], inputs=inputs)

    def write(network: "gpubn.ModuleNetwork") -> str:
        network.save(output, figures=figures, **looks)
        return f"{network.summary['modules']:,} modules of {network.summary['genes_in_modules']:,} genes to {output}"

    shared.run(gpubn.learn_modules, flags, check, write)
