"""`gpubn.learn`: from data to a network."""

from collections.abc import Sequence
from typing import Any, Literal

from gpubn import options
from gpubn.backends.devices import choose_place, open_test
from gpubn.constraint.learners import Graph, learn_graph, learn_neighbourhoods
from gpubn.constraint.local import BLANKET_FINDERS
from gpubn.constraint.tester import Tester
from gpubn.errors import some, warn
from gpubn.files import PathLike
from gpubn.knowledge import read_priors
from gpubn.options import check_between, check_choice, check_whole
from gpubn.parallel.job import Job
from gpubn.problem import Problem, check_pc_memory, pose
from gpubn.results.network import Edge, Network
from gpubn.selection.shortlist import read_selection
from gpubn.summary import summarize, where
from gpubn.tables.levels import MAX_LEVELS
from gpubn.tables.load import load_table

GAUSSIAN_LOCAL_CONDITIONING = 3  # a Gaussian test never loses power, so nothing else ends these learners' searches


def learn(
    data: Any,
    *,
    algorithm: options.Algorithm = "pc-stable",
    test: options.Test = "auto",
    alpha: float = 0.05,
    max_conditioning: int | None = None,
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
        algorithm: The constraint-based learner.
        test: The test of independence. "auto" is "g2" for labels and a few whole numbers, and "cor" for other numbers.
        alpha: A pair is dependent if p <= alpha.
        max_conditioning: The largest subset that any search may try. It does not bound a Markov blanket. By
            default there is none, except 3 for a local learner with a Gaussian test.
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
        ranks = job.ranks
        check_choice("algorithm", algorithm, options.Algorithm)
        check_choice("test", test, options.Test)
        check_choice("discretize", discretize, options.Discretization, optional=True)
        check_between("alpha", alpha, 0, 1)
        check_whole("max_conditioning", max_conditioning, 0, optional=True)
        check_whole("bins", bins, 2, MAX_LEVELS)
        targets = [target] if isinstance(target, str) else [*map(str, () if target is None else target)]
        algorithm = "si-hiton-pc" if targets and algorithm == "pc-stable" else algorithm  # which has no local form
        with job.phase("start device"):
            place = choose_place(device, threads, ranks)

        def read() -> Problem:
            table = load_table(data, variables, header, missing, place.threads, layer)
            priors = read_priors(table.names, require, forbid, tiers, regulators)
            selected = read_selection(select, top, table.names)
            with job.phase("encode"):
                return pose(
                    table,
                    priors,
                    targets,
                    selected,
                    top_variable,
                    test,
                    discretize,
                    bins,
                    keep_copies,
                    algorithm == "gs",
                    place,
                )

        with job.phase("read"):
            problem = ranks.from_first(read)
        table = problem.table
        if max_conditioning is None and problem.test in options.GAUSSIAN_TESTS and algorithm != "pc-stable":
            max_conditioning = GAUSSIAN_LOCAL_CONDITIONING
        settings = {
            "algorithm": algorithm,
            "test": problem.test,
            "alpha": float(alpha),
            "max_conditioning": None if max_conditioning is None else int(max_conditioning),
            "discretize": discretize,
            "bins": int(bins) if discretize == "quantile" else None,
            "keep_copies": bool(keep_copies),
        }
        job.progress.say(f"{_introduction(problem, algorithm, chosen=test == 'auto')}\n{where(job, place)}")
        job.resume(lambda: {"data": problem.digest(), **settings})
        opened = open_test(place, problem.test, table.codes, table.levels, alpha)
        with job.phase("start device"), opened as backend, job.phase("other"):
            if algorithm == "pc-stable":
                ranks.from_first(lambda: check_pc_memory(backend, problem.priors, place))
            tester = Tester(backend, job, max_conditioning, problem.priors)
            graph = (
                learn_neighbourhoods(tester, algorithm, problem.targets) if targets else learn_graph(tester, algorithm)
            )
        summary = summarize(
            job,
            place,
            settings | {"target": targets, "layer": layer, "top_variable": top_variable and int(top_variable)},
        )
    return _network(
        problem, graph, "blanket" if targets and algorithm in BLANKET_FINDERS else "edge", summary, ranks.rank == 0
    )


def _introduction(problem: Problem, algorithm: str, chosen: bool) -> str:
    table, kind = problem.table, "continuous" if problem.test in options.GAUSSIAN_TESTS else "discrete"
    gaps = f" ({table.n_missing:,} values missing, dropped per test)" if table.n_missing else ""
    test = f"the {problem.test} test" + f" (chosen since the data are {kind})" * chosen
    shape = f"{len(table.names):,} variables x {table.codes.shape[1]:,} observations"
    return f"Learning with {algorithm} and {test} from {shape}{gaps}."


def _network(
    problem: Problem, graph: Graph, kind: Literal["edge", "blanket"], summary: dict[str, Any], speaks: bool
) -> Network:
    table, names = problem.table, problem.table.names
    edges = [Edge(names[a], names[b], directed, kind) for a, b, directed in graph.edges] + problem.copy_edges
    dropped = [[names[a], names[b]] for a, b in graph.dropped]
    if dropped and speaks:
        warn(f"Edges are left out, as their one allowed direction closes a cycle: {some(map(' -> '.join, dropped))}.")
    everyone = [*names, *table.constants, *table.copies]
    around = {names[target] for target in problem.targets}.union(*(edge[:2] for edge in edges))
    summary |= {
        "data": {
            "variables": len(everyone),
            "observations": table.codes.shape[1],
            "missing_values": table.n_missing,
            "constants": table.constants,
            "copies": table.copies,
        },
        "edges": len(edges),
        "directed_edges": sum(edge.directed for edge in edges),
        "conflicting_colliders": graph.n_conflicts,
        "dropped_for_priors": dropped,
    }
    return Network(tuple(around if len(problem.targets) else everyone), tuple(edges), summary)
