"""`gpubn.learn`: from data to a network."""

from collections.abc import Sequence
from typing import Any

from gpubn import options
from gpubn.backends.devices import choose_place, open_g2
from gpubn.constraint.learners import learn_graph
from gpubn.constraint.tester import Tester
from gpubn.files import PathLike
from gpubn.options import check_between, check_choice, check_whole
from gpubn.parallel.job import Job
from gpubn.results.network import Edge, Network
from gpubn.summary import summarize, where
from gpubn.tables.levels import MAX_LEVELS, encode
from gpubn.tables.load import load_table
from gpubn.tables.prepare import Prepared, prepare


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
    variables: options.Variables | None = None,
    header: options.Header | None = None,
    missing: Sequence[str] | None = None,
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
        data: A DataFrame or array of observations x variables, or the path of a CSV, TSV or .npy file.
        algorithm: The constraint-based learner.
        test: The test of independence. "auto" is G², but takes numbers for levels only if they are few and whole.
        alpha: A pair is dependent if p <= alpha.
        max_conditioning: The largest subset that any search may try. It does not bound a Markov blanket.
        discretize: How to cut the numeric variables into levels.
        bins: The number of levels for "quantile".
        keep_copies: Learn variables that repeat another like the rest, which costs both their edges.
        variables: Which way round the table lies. Needed for .npy files, and for files whose rows carry labels.
        header: Whether a text file's first row names the columns. Needed only if that row looks like values.
        missing: The cells of a text file that mark a missing value, in place of the usual ones.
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
        settings = {
            "algorithm": algorithm,
            "test": "g2",
            "alpha": float(alpha),
            "max_conditioning": None if max_conditioning is None else int(max_conditioning),
            "discretize": discretize,
            "bins": int(bins) if discretize == "quantile" else None,
            "keep_copies": bool(keep_copies),
        }
        with job.phase("start device"):
            place = choose_place(device, threads, ranks)

        def read() -> Prepared:
            table = load_table(data, variables, header, missing, place.threads)
            with job.phase("encode"):
                coded = encode(table, test, discretize, bins, place.threads)
                return prepare(table.names, coded, keep_copies, keep_order=algorithm == "gs")

        with job.phase("read"):
            table = ranks.from_first(read)
        gaps = f" ({table.n_missing:,} values missing, dropped per test)" if table.n_missing else ""
        shape = f"{len(table.names):,} variables x {table.codes.shape[1]:,} observations{gaps}"
        job.progress.say(f"Learning with {algorithm} and the g2 test from {shape}.\n{where(job, place)}")
        job.resume(lambda: {"data": table.digest(), **settings})
        with job.phase("start device"), open_g2(place, table.codes, table.levels, alpha) as backend, job.phase("other"):
            found, n_conflicts = learn_graph(Tester(backend, job, max_conditioning), algorithm)
        summary = summarize(job, place, settings)

    edges = [Edge(table.names[a], table.names[b], directed) for a, b, directed in found]
    edges += [Edge(original, copy, False, "copy") for copy, original in table.copies.items()]
    nodes = (*table.names, *table.constants, *table.copies)
    summary |= {
        "data": {
            "variables": len(nodes),
            "observations": table.codes.shape[1],
            "missing_values": table.n_missing,
            "constants": table.constants,
            "copies": table.copies,
        },
        "edges": len(edges),
        "directed_edges": sum(edge.directed for edge in edges),
        "conflicting_colliders": n_conflicts,
    }
    return Network(nodes, tuple(edges), summary)
