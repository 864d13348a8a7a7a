"""Runs one job of the matrix with a Python peer, under gpubn's settings, and writes peer.tsv.

Each function imports and reads, and returns the learning as a call. That gives pairs: edges, or gene and importance.
"""

import csv
import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

Learning = Callable[[], Iterable[tuple[object, object]]]


def with_andrey(job: SimpleNamespace) -> Learning:
    import andrey

    data = pd.read_csv(job.data)
    if job.algorithm == "pc-stable":
        options = {"indep_test": "gsq" if job.test == "g2" else "student_t", "alpha": job.alpha}
    else:
        options = {"score_func": "local_score_BIC_categorical" if job.test == "g2" else "local_score_BIC_from_cov"}
    options |= {} if job.algorithm == "tabu" else {"max_categories": 255}
    learner = getattr(andrey, job.algorithm.removesuffix("-stable"))
    return lambda: learner(data, **options).structure.to_networkx().edges


def with_causal_learn(job: SimpleNamespace) -> Learning:
    from causallearn.search.ConstraintBased.PC import pc

    data, test = pd.read_csv(job.data), "gsq" if job.test == "g2" else "fisherz"

    def learn() -> Iterable[tuple[object, object]]:
        ends = pc(data.to_numpy(), job.alpha, test, show_progress=False).G.graph.nonzero()
        return zip(*(data.columns[each] for each in ends), strict=True)

    return learn


def with_pgmpy(job: SimpleNamespace) -> Learning:
    from pgmpy.causal_discovery import PC, HillClimbSearch

    discrete = job.test == "g2"
    data = pd.read_csv(job.data, dtype="category" if discrete else float)
    if job.algorithm == "pc-stable":
        options = {"significance_level": job.alpha, "max_cond_vars": data.shape[1], "n_jobs": job.cores}
        learner = PC("stable", "g_sq" if discrete else "pearsonr", show_progress=False, **options)
    else:
        options = {"tabu_length": 0, "max_indegree": job.max_parents, "return_type": "dag"}
        learner = HillClimbSearch("bic-d" if discrete else "bic-g", show_progress=False, **options)
    return lambda: learner.fit(data).causal_graph_.edges()


def with_pyagrum(job: SimpleNamespace) -> Learning:
    import pyagrum

    learner = pyagrum.BNLearner(job.data)
    learner.setNumberOfThreads(job.cores)
    if job.algorithm == "pc-stable":
        learner.usePC().useG2Test().setPCAlpha(job.alpha).setPCStable(True)
    else:
        learner.useScoreBIC().useNoPrior()
        learner.useGreedyHillClimbing() if job.algorithm == "hc" else learner.useLocalSearchWithTabuList()

    def learn() -> Iterable[tuple[object, object]]:
        graph, names = learner.learnPDAG() if job.algorithm == "pc-stable" else learner.learnDAG(), learner.names()
        return [(names[a], names[b]) for a, b in [*graph.arcs(), *(graph.edges() if hasattr(graph, "edges") else ())]]

    return learn


def with_scikit_learn(job: SimpleNamespace) -> Learning:
    """It has no importance by permutation out of the bag, so it does less than the others."""
    from sklearn.ensemble import RandomForestClassifier

    data = pd.read_csv(job.data, sep="\t", index_col=0, converters={0: str}).T
    classes = pd.read_csv(job.classes, sep="\t", dtype=str).set_index("observation")["class"][data.index]
    forest = RandomForestClassifier(job.trees, oob_score=True, n_jobs=job.cores)
    return lambda: zip(data.columns, forest.fit(data, classes).feature_importances_, strict=True)


if __name__ == "__main__":
    request = SimpleNamespace(**json.loads(sys.argv[1]))
    learning = globals()[f"with_{request.peer.replace('-', '_')}"](request)
    print("loaded", flush=True)
    began = time.perf_counter()
    pairs = list(learning())
    print(json.dumps({"learning": time.perf_counter() - began}))
    with Path("peer.tsv").open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([("a", "b"), *pairs])
