"""`gpubn.learn`: from data to a network."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpubn import options
from gpubn.backends.devices import choose_place
from gpubn.constraint.priors import Priors
from gpubn.errors import InputError
from gpubn.files import PathLike
from gpubn.knowledge import read_priors
from gpubn.outcome import confidence_of, named, score_of
from gpubn.parallel.job import Job
from gpubn.problem import Coding, Problem, pose
from gpubn.recipe import Learner, Recipe
from gpubn.resampling import Resampling, consensus, resample
from gpubn.results.network import Network
from gpubn.selection.shortlist import read_selection
from gpubn.summary import plain, summarize, where
from gpubn.tables.load import load_table


def learn(
    data: Any,
    *,
    algorithm: options.Algorithm = "pc-stable",
    test: options.Test = "auto",
    alpha: float = 0.05,
    max_conditioning: int | None = None,
    score: options.Score = "bic",
    prior_weight: float = 1.0,
    max_parents: int | None = None,
    tabu_steps: int = 100,
    resamples: int | None = None,
    seed: int = 0,
    sample_fraction: float | None = None,
    with_replacement: bool = False,
    threshold: float | None = None,
    discretize: options.Discretization | None = None,
    bins: int = 3,
    keep_copies: bool = False,
    require: Any = None,
    forbid: Any = None,
    tiers: Any = None,
    regulators: Any = None,
    target: str | Sequence[str] | None = None,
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
) -> Network:
    """Learn the structure of a Bayesian network. The result is the same on any device, thread count and rank count.

    Args:
        data: A DataFrame, array or sparse matrix of observations x variables, an AnnData object, or a file's path.
        algorithm: The learner. "hc", "tabu" and "mmhc" search for the DAG with the best score; the others test.
        test: The test of independence. "auto" is "g2" for labels and a few whole numbers, and "cor" for other numbers.
        alpha: A pair is dependent if p <= alpha.
        max_conditioning: The largest subset that any search may try. It does not bound a Markov blanket. By
            default there is none, except 3 for a local learner with a Gaussian test.
        score: What a search maximises. "bdeu" needs discrete data.
        prior_weight: The observations that BDeu's prior is worth: its equivalent sample size.
        max_parents: The most parents that a search gives a variable. By default there is no limit, except 5 for "hc"
            and "tabu" on Gaussian data with so many variables that chance alone would supply parents.
        tabu_steps: Tabu search ends after this many moves without a better graph.
        resamples: Learn this many replicates, and return their consensus with each edge's strength and direction.
        seed: Of the replicates.
        sample_fraction: The share of the rows in a replicate: by default 0.8, or 1 with replacement.
        with_replacement: The classic bootstrap, whose repeated rows inflate the tests.
        threshold: The least strength of an edge in the consensus. By default it is estimated.
        discretize: How to cut the numeric variables into levels.
        bins: The number of levels for "quantile".
        keep_copies: Learn variables that repeat another like the rest, which costs both their edges.
        require: Arcs that must be in the result: (source, target) pairs, a DataFrame of them, or a file.
        forbid: Arcs that must not, in the same forms.
        tiers: No arc leads to an earlier tier: lists of names from the earliest, a mapping to numbers, or a file.
        regulators: The only variables that may be parents, as names or a file of them.
        target: Learn only the neighbours of these variables, or with a blanket learner their Markov blankets.
        variables: Which way round the table lies. Needed for .npy files, and for files whose rows carry labels.
        header: Whether a text file's first row names the columns. Needed only if that row looks like values.
        missing: The cells of a text file that mark a missing value, in place of the usual ones.
        layer: The matrix of an AnnData object to use in place of X; "raw" is its `raw`.
        select: Keep only these variables: names, a `RankProduct`, a `RandomForest`, or the file of any of those.
        top: With `select`, keep this many: the first of a list, or the best of a result.
        top_variable: Keep only this many numeric variables, those with the most variance.
        device: "auto" takes a GPU if there is one; "cuda" never falls back.
        threads: CPU threads per rank. By default, the rank's share of the node's cores.
        comm: An mpi4py communicator. All its ranks call `learn` and get the result; only rank 0's `data` is read.
        balance: How work is shared between ranks. "block" and "none" exist for comparison.
        checkpoint: A folder to save progress in, and to resume from.
        checkpoint_interval: Seconds between saves.
        quiet: Print neither the device nor progress.

    Raises:
        InputError: The data or an option cannot be used. It is a `ValueError`.
        SetupError: The device cannot be used. It is a `RuntimeError`.
    """
    with Job.start(comm, balance, checkpoint, checkpoint_interval, quiet) as job:
        targets = [target] if isinstance(target, str) else [*map(str, () if target is None else target)]
        algorithm = "si-hiton-pc" if targets and algorithm == "pc-stable" else algorithm  # which has no local form
        recipe = Recipe(algorithm, alpha, max_conditioning, score, prior_weight, max_parents, tabu_steps)
        resampling = Resampling(resamples, seed, sample_fraction, bool(with_replacement), threshold)
        coding = Coding("g2" if test == "auto" and score == "bdeu" else test, discretize, bins, bool(keep_copies))
        if targets and recipe.climbs:
            raise InputError(f"{algorithm} learns whole networks. For --target, use mmpc or another local learner.")
        with job.phase("start device"):
            place = choose_place(device, threads, job.ranks)

        def read() -> Problem:
            table = load_table(data, variables, header, missing, place.threads, layer)
            priors = read_priors(table.names, require, forbid, tiers, regulators)
            selected = read_selection(select, top, table.names)
            with job.phase("encode"):
                return pose(table, priors, targets, selected, top_variable, coding, algorithm == "gs", place)

        with job.phase("read"):
            problem = job.ranks.from_first(read)
        recipe = recipe.for_problem(problem)
        settings = plain(recipe.settings(problem.test) | coding.settings() | resampling.settings())
        job.progress.say(f"{_introduction(problem, recipe, resampling, test == 'auto')}\n{where(job, place)}")
        job.resume(lambda: {"data": problem.digest(), **settings})
        if resamples:
            votes = resample(problem, recipe, resampling, place, job)
            priors = Priors.none(len(problem.table.names)) if recipe.lists_blankets(problem) else problem.priors
            graph = consensus(votes, resampling.least_strength, priors)
            measures, confidence = confidence_of(problem, graph, votes)
            facts = {"threshold": float(resampling.least_strength), "conflicting_directions": graph.n_conflicts}
        else:
            with Learner.start(problem, recipe, place, job) as learner:
                graph = learner.graph()
                measures, confidence = {"log_p": learner.log_p(graph) + [np.nan] * len(problem.copy_edges)}, ()
            facts = {"conflicting_colliders": graph.n_conflicts}
            if recipe.climbs:
                with job.phase("score"):
                    facts = {"score": job.ranks.from_first(lambda: score_of(problem, recipe, graph))}
        nodes, edges, counts = named(problem, graph, recipe.lists_blankets(problem), job.ranks.rank == 0)
        reading = {"target": targets, "layer": layer, "top_variable": top_variable}
        summary = summarize(job, place, settings | plain(reading))
    return Network(nodes, edges, summary | counts | facts, measures, confidence)


def _introduction(problem: Problem, recipe: Recipe, resampling: Resampling, chosen: bool) -> str:
    table, kind = problem.table, "continuous" if problem.gaussian else "discrete"
    means = [f"the {problem.test} test"] * recipe.tests
    means += [f"the {'Gaussian ' * problem.gaussian}{recipe.score} score"] * recipe.climbs
    how = " and ".join([recipe.algorithm, *means]) + f" (chosen since the data are {kind})" * chosen
    shape = f"{len(table.names):,} variables x {table.codes.shape[1]:,} observations"
    notes = f" ({table.n_missing:,} values missing, dropped per test)" * bool(table.n_missing)
    notes += f", with at most {recipe.max_parents} parents each" * (recipe.max_parents is not None)
    if resampling.resamples:
        notes += f", in {resampling.resamples:,} replicates of {resampling.n_drawn(table.codes.shape[1]):,}"
    return f"Learning with {how} from {shape}{notes}."
