"""`gpubn.rank_product`: from an expression matrix to the genes that are up or down."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpubn import options
from gpubn.backends.devices import choose_place, open_ranking
from gpubn.files import PathLike
from gpubn.memory import check_memory
from gpubn.options import check_choice, check_whole
from gpubn.parallel.job import Job
from gpubn.results.rank_product import RankProduct
from gpubn.selection.contrast import Contrast, contrast
from gpubn.selection.rank_product import Significance, compare, find_significance
from gpubn.summary import summarize, where
from gpubn.tables.load import load_table
from gpubn.tables.samples import Samples, label_samples, sample_names
from gpubn.tables.selection import select_variables


def rank_product(
    data: Any,
    classes: Any = None,
    *,
    origins: Any = None,
    statistic: options.RankStatistic = "product",
    logged: bool = True,
    impute: bool = False,
    permutations: int = 100,
    seed: int = 0,
    variables: options.Variables | None = None,
    header: options.Header | None = None,
    missing: Sequence[str] | None = None,
    layer: str | None = None,
    device: options.Device = "auto",
    threads: int | None = None,
    comm: Any = None,
    balance: options.Balance = "weighted",
    checkpoint: PathLike | None = None,
    checkpoint_interval: float = 300.0,
    quiet: bool = False,
) -> RankProduct:
    """Rank genes by how consistently they are up or down. A seed gives the same result on any device and rank count.

    The options from `variables` on are those of `learn`.

    Args:
        data: A DataFrame or array of samples x genes, or the path of a file with a gene in each row.
        classes: One or two: a file or DataFrame of sample and class, a mapping or Series, or a label per sample.
            They sort by name, and "up" means higher in the second. With one or none, every sample is a ratio.
        origins: Studies or batches, in the same forms. Only samples of one origin are compared.
        statistic: The geometric mean of a gene's ranks, or their mean.
        logged: Compare by differences. Otherwise by ratios, which needs positive values.
        impute: Fill gaps with the gene's mean within the origin. Otherwise their comparisons are skipped.
        permutations: The number of shuffled matrices behind the p-values.
    """
    with Job.start(comm, balance, checkpoint, checkpoint_interval, quiet) as job:
        check_choice("statistic", statistic, options.RankStatistic)
        check_whole("permutations", permutations, 1)
        options.check_seed(seed)
        settings: dict[str, Any] = {"method": "rank-product", "statistic": statistic, "logged": bool(logged)}
        settings |= {"impute": bool(impute), "permutations": int(permutations), "seed": int(seed)}
        with job.phase("start device"):
            place = choose_place(device, threads, job.ranks)

        def read() -> tuple[Samples, Contrast]:
            table = load_table(data, variables, header, missing, place.threads, layer, files_have="rows")
            table = select_variables(table, None)[0]
            what = f"Ranking {len(table.names):,} genes"
            check_memory(32.0 * table.values.size * place.node_ranks, what, "Use fewer samples, or a larger machine.")
            samples = label_samples(table, sample_names(table, data), classes, origins, "Rank products")
            return samples, contrast(samples, logged, impute)

        with job.phase("read"):
            samples, pairs = job.ranks.from_first(read)
        job.progress.say(f"{_introduction(samples, pairs)}\n{where(job, place)}")
        job.resume(lambda: {"data": samples.digest(), **settings})
        comparisons = compare(pairs.first, pairs.second, pairs.divided, pairs.values.shape[1], statistic)
        with job.phase("start device"), open_ranking(place, pairs.values, comparisons) as backend:
            found = find_significance(backend, job, statistic, permutations, seed)
        summary = summarize(job, place, settings)
    summary["data"] = samples.facts() | {"origins": samples.origins.sizes, "comparisons": len(pairs.first)}
    return _result(samples, pairs, found, statistic, summary)


def _introduction(samples: Samples, pairs: Contrast) -> str:
    classes = [f"{name!r} ({size:,} samples)" for name, size in samples.classes.sizes.items()]
    meaning = f"One class of {len(samples.names):,} ratios: up means most positive."
    if len(classes) == 2:
        meaning = f"The first class is {classes[0]}, and the second {classes[1]}: up means higher in the second."
    return f"Ranking {len(samples.genes):,} genes in {len(pairs.first):,} comparisons. {meaning}"


def _result(
    samples: Samples, pairs: Contrast, found: Significance, statistic: str, summary: dict[str, Any]
) -> RankProduct:
    table = np.full((2, len(found), len(samples.genes)), np.nan)
    table[:, :, pairs.ranked] = np.stack(found, axis=1)
    names = [f"{name}_{way}" for way in ("up", "down") for name in (f"rank_{statistic}", "rank", "p_value", "pfp")]
    measures = {
        "fold_change": pairs.fold_changes.mean(0),
        **dict(zip(names, table.reshape(len(names), -1), strict=True)),
    }
    if len(samples.origins.names) > 1:
        measures |= dict(zip(map("fold_change_{}".format, samples.origins.names), pairs.fold_changes, strict=True))
    measures = {name: column[samples.gene_rows] for name, column in measures.items()}
    return RankProduct(samples.genes, measures, tuple(samples.classes.names), summary)
