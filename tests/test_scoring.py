"""The score-based learners, against scores from their definitions and a search that tries every move."""

import functools
import itertools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import GPUBN, arcs, every_saved_state, learn, linear, related_codes, run, skeleton
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import gpubn
from gpubn.backends.cuda.g2 import CudaG2
from gpubn.backends.cuda.plan import Method
from gpubn.options import SCORE_BASED
from gpubn.scoring import climb, families

pytestmark = pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")
KINDS = {"bic": {"test": "g2"}, "bdeu": {"score": "bdeu", "prior_weight": 7.5}, "gaussian": {}}


def table(kind, n, n_rows, seed, missing=0.0):
    if kind == "gaussian":
        values = linear(n, n_rows, seed, missing) * np.geomspace(1e-3, 1e3, n)[:, None]
    else:
        codes = related_codes(([3, 2, 4, 2] * n)[:n], n_rows, seed, missing)
        values = np.where(codes == 255, np.nan, codes)
    return pd.DataFrame(values.T, columns=[f"v{i:02}" for i in range(n)])


def family_scorer(frame, kind):
    """Of a child and its parents, on the rows that have the variables in `present`."""
    penalty, levels = math.log(len(frame)) / 2, frame.nunique()

    @functools.cache
    def score(child, parents, present=frozenset()):
        rows = frame[[*parents, child]][frame[[child, *parents, *present]].notna().all(axis=1)].to_numpy()
        if kind == "gaussian":
            design = np.column_stack([np.ones(len(rows)), rows[:, :-1] / rows[:, :-1].std(0)])
            residuals = rows[:, -1] - design @ np.linalg.lstsq(design, rows[:, -1])[0]
            sd = math.sqrt(residuals @ residuals / (len(rows) - len(parents) - 1))
            return stats.norm.logpdf(residuals, 0, sd).sum() - penalty * (len(parents) + 2)
        cells, strata = Counter(map(tuple, rows)), Counter(map(tuple, rows[:, :-1]))
        q, r = math.prod(levels[parent] for parent in parents), levels[child]
        if kind == "bic":
            return sum(n * math.log(n / strata[cell[:-1]]) for cell, n in cells.items()) - penalty * q * (r - 1)
        rising = [
            [math.lgamma(n + a) - math.lgamma(a) for n in c.values()]
            for c, a in ((cells, 7.5 / q / r), (strata, 7.5 / q))
        ]
        return sum(rising[0]) - sum(rising[1])

    return score


def best_move(graph, score, allowed, required, max_parents, tolerance):
    def toggle(parent, child):
        now = frozenset(graph.pred[child])
        return score(child, now ^ {parent}, now | {parent}) - score(child, now, now | {parent})

    def may_add(parent, child):
        if not allowed(parent, child) or len(graph.pred[child]) >= max_parents:
            return False
        return not nx.has_path(nx.restricted_view(graph, [], [(child, parent)]), child, parent)

    moves = {}
    for a, b in itertools.permutations(sorted(graph), 2):
        if not graph.has_edge(a, b) and not graph.has_edge(b, a) and may_add(a, b):
            moves[a, b, "add"] = toggle(a, b)
        elif graph.has_edge(a, b) and (a, b) not in required:
            moves[a, b, "remove"] = toggle(a, b)
            moves |= {(a, b, "reverse"): toggle(a, b) + toggle(b, a)} if may_add(b, a) else {}
    top = max(moves.values(), default=0)
    return min(move for move, gain in moves.items() if gain >= top - tolerance) if top > tolerance else None


def plain_climb(frame, kind, allowed=lambda a, b: True, required=(), max_parents=99):
    graph, score = nx.empty_graph(frame.columns, nx.DiGraph), family_scorer(frame, kind)
    graph.add_edges_from(required)
    while move := best_move(graph, score, allowed, required, max_parents, 1e-9 * len(frame)):
        graph.remove_edges_from([move[:2]])
        graph.add_edges_from({"add": [move[:2]], "remove": [], "reverse": [move[1::-1]]}[move[2]])
    return set(graph.edges)


@pytest.mark.parametrize("missing", [0, 0.03])
@pytest.mark.parametrize("kind", KINDS)
def test_hill_climbing_makes_the_best_move_every_time(kind, missing, device):
    frame = table(kind, 11, 600, 1, missing)
    network = learn(frame, algorithm="hc", device=device, **KINDS[kind])
    assert arcs(network) == plain_climb(frame, kind) != set()
    score, graph = family_scorer(frame, kind), network.to_networkx()
    total = sum(score(child, frozenset(graph.pred[child])) for child in graph)
    assert network.summary["score"] == pytest.approx(total, rel=1e-10)
    options = {name: value for name, value in KINDS[kind].items() if name != "test"}
    assert network.score(frame, **options) == pytest.approx(total, rel=1e-10)


@pytest.mark.parametrize("method", Method)
def test_every_gpu_kernel_scores_families(method, monkeypatch):
    frame = table("bic", 9, 600, 1, 0.03)
    monkeypatch.setattr(CudaG2, "__init__", functools.partialmethod(CudaG2.__init__, method=method))
    on_gpu, on_cpu = (learn(frame, algorithm="hc", test="g2", device=device) for device in ("cuda", "cpu"))
    assert (on_gpu, on_gpu.measures) == (on_cpu, on_cpu.measures)


@pytest.mark.parametrize("kind", ["bic", "bdeu"])
def test_variables_with_too_many_levels_for_planes(kind, device):
    frame = pd.DataFrame(related_codes([3, 40, 2, 3, 2], 3000, 2).T, columns=list("abcde"))
    assert arcs(learn(frame, algorithm="hc", device=device, **KINDS[kind])) == plain_climb(frame, kind) != set()


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(list(KINDS)), st.sampled_from([1, 2, None]), st.booleans())
def test_priors_and_the_limit_hold(seed, kind, max_parents, few_regulators):
    frame, rng = table(kind, 7, 300, seed), np.random.default_rng(seed)
    a, b, c, *_ = names = rng.permutation(frame.columns).tolist()
    forbid, regulators = [(b, c), (c, a), *itertools.pairwise(names[3:])], names[: 4 if few_regulators else 7]
    options = {"require": [(a, b)], "forbid": forbid, "tiers": [[a], [names[3]]], "regulators": regulators}
    options |= {"max_parents": max_parents, **KINDS[kind]}

    def allowed(source, target):
        return source in regulators and (source, target) not in [*forbid, (names[3], a)]

    assert arcs(learn(frame, algorithm="hc", **options)) == plain_climb(
        frame, kind, allowed, [(a, b)], max_parents or 9
    )
    for algorithm in ("tabu", "mmhc"):
        graph = learn(frame, algorithm=algorithm, **options).to_networkx()
        assert nx.is_directed_acyclic_graph(graph) and graph.has_edge(a, b)
        assert all(allowed(*arc) for arc in graph.edges)
        assert max(len(graph.pred[node]) for node in graph) <= (max_parents or 9)


@pytest.mark.parametrize(("kind", "test"), [("bic", "g2"), ("bic", "x2"), ("bdeu", "g2"), ("gaussian", "fisher-z")])
def test_mmhc_climbs_within_the_skeleton_of_mmpc(kind, test, device):
    frame = table(kind, 12, 400, 3)
    pairs = skeleton(learn(frame, algorithm="mmpc", test=test).edge_list)
    expected = plain_climb(frame, kind, lambda *arc: frozenset(arc) in pairs)
    assert arcs(learn(frame, algorithm="mmhc", device=device, **KINDS[kind] | {"test": test})) == expected != set()


@pytest.mark.parametrize("kind", KINDS)
def test_tabu_search_ends_on_a_summit_at_least_as_high(kind):
    leads = []
    for seed in range(5):
        frame = table(kind, 10, 1500, seed)
        hc, tabu = (learn(frame, algorithm=name, **KINDS[kind]) for name in ("hc", "tabu"))
        assert not best_move(tabu.to_networkx(), family_scorer(frame, kind), lambda *_: True, (), 99, 1.5e-6)
        leads.append(tabu.summary["score"] - hc.summary["score"])
    assert min(leads) > -1e-6 and max(leads) > 1


@pytest.mark.parametrize("algorithm", SCORE_BASED)
@pytest.mark.parametrize("kind", KINDS)
def test_the_graph_ignores_order_threads_and_batches(kind, algorithm, monkeypatch):
    frame = table(kind, 40, 400, 5)
    network = learn(frame, algorithm=algorithm, threads=1, **KINDS[kind])
    monkeypatch.setattr(families, "MOST_PER_RANK", 1)
    monkeypatch.setattr(families, "CACHED_GAINS", 0)
    shuffled = frame.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    assert learn(shuffled, algorithm=algorithm, threads=3, **KINDS[kind]) == network


def test_only_changed_families_are_scored_again():
    summary = learn(table("bic", 120, 500, 0), algorithm="hc").summary
    assert summary["phases"]["search"]["tests"] < 120 * (120 + 4 * summary["edges"])


@pytest.mark.parametrize("algorithm", SCORE_BASED)
def test_every_saved_state_resumes(algorithm, tmp_path):
    call = functools.partial(learn, table("bic", 14, 900, 2, 0.01), algorithm=algorithm, tabu_steps=20)
    expected = call()
    for _ in every_saved_state(call, tmp_path, 12):
        assert call(checkpoint=tmp_path) == expected


def test_gains_that_lead_in_a_circle_end(monkeypatch):
    """Every change gains here, as can happen to a few when each is judged on other rows."""
    monkeypatch.setattr(families.Families, "_gains", lambda _, children, parents: np.ones(4 * len(children)))
    made, make = [], climb.Moves.make
    monkeypatch.setattr(climb.Moves, "make", lambda self, move: made.append(move) or make(self, move))
    learn(table("bic", 4, 100, 0, 0.1), algorithm="hc")
    assert max(Counter(move.pair for move in made).values()) == climb.MOST_GAINS


def test_chance_gives_no_gaussian_variable_many_parents():
    network = learn(np.random.default_rng(0).normal(size=(30, 150)), algorithm="hc")
    assert network.summary["settings"]["max_parents"] == network.edges.target.value_counts().max() == 5
    assert learn(table("gaussian", 8, 500, 0), algorithm="hc").summary["settings"]["max_parents"] is None


@pytest.mark.parametrize("algorithm", SCORE_BASED)
def test_exact_relations(algorithm, device):
    a, b, noise = np.random.default_rng(1).normal(size=(3, 300))
    frame = pd.DataFrame({"a": a, "b": b, "copy": 2 * a, "flat": 1.0, "sum": a + b, "z": a + b + noise})
    for keep_copies in (False, True):
        network = learn(frame, algorithm=algorithm, device=device, keep_copies=keep_copies)
        assert network == learn(frame[::-1], algorithm=algorithm, keep_copies=keep_copies)
        assert math.isfinite(network.summary["score"]) and not any("flat" in edge for edge in network.edge_list)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_parents": 2}, "are for hc, tabu, mmhc, not for pc-stable"),
        ({"algorithm": "hc", "score": "aic"}, "score must be one of bic, bdeu"),
        ({"algorithm": "hc", "score": "bdeu"}, "look continuous.*--discretize"),
        ({"algorithm": "hc", "score": "bdeu", "test": "cor"}, "BDeu scores discrete data"),
        ({"algorithm": "hc", "prior_weight": 0}, "prior_weight must be"),
        ({"algorithm": "tabu", "target": "v01"}, "learns whole networks"),
        ({"algorithm": "hc", "max_parents": 0, "require": [("v00", "v02")]}, "'v02' has 1 required parents"),
    ],
)
def test_clear_errors(options, message):
    with pytest.raises(gpubn.InputError, match=message):
        learn(table("gaussian", 4, 100, 0), **options)


def test_the_command(sample_file, tmp_path):
    flags = "--algorithm", "tabu", "--score", "bdeu", "--max-parents", 2, "-o", "n.json", "-o", "n.bif", "-o", "n.tsv"
    done = run(*GPUBN, "learn", sample_file, *flags, "--device", "cpu", cwd=tmp_path)
    assert "bdeu score" in done.stderr, done.stderr
    network = learn(sample_file, algorithm="tabu", score="bdeu", max_parents=2)
    assert gpubn.load(tmp_path / "n.json") == gpubn.load(tmp_path / "n.bif").network == network
    assert gpubn.score(tmp_path / "n.tsv", sample_file, score="bdeu") == pytest.approx(network.summary["score"])
