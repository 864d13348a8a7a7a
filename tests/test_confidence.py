"""Each edge's log p; and its strength and direction over replicates."""

import functools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import plain
import pytest
from helpers import ALGORITHMS, GPUBN, assert_clear_error, every_saved_state, learn, linear, related_codes, run
from hypothesis import given
from hypothesis import strategies as st

import gpubn
from gpubn.backends.g2 import fixed_point_scale, xlogx_table
from gpubn.constraint import evidence
from gpubn.constraint.priors import Priors
from gpubn.options import SCORE_BASED
from gpubn.resampling import Resampling, Votes, consensus
from gpubn.results.compare import equivalence_class

pytestmark = pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")
LEVELS = np.array([3, 2, 3, 3, 4] * 3)
CODES = related_codes(LEVELS, 900, 0, 0.02)
FRAME = pd.DataFrame(np.where(CODES == 255, np.nan, CODES).T, columns=[f"v{i:02}" for i in range(15)])


@pytest.mark.parametrize(("algorithm", "hub"), [("pc-stable", 50), ("iamb", 50), ("hc", 50), ("mmpc", 2)])
def test_log_p_is_the_largest_over_small_subsets_of_neighbours(algorithm, hub, device, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_FOR_PAIRS", hub)
    network, scale = learn(FRAME, algorithm=algorithm, device=device), fixed_point_scale(900)
    log_p = plain.g2_log_p(CODES, LEVELS, xlogx_table(900, scale), scale)
    graph = nx.Graph((int(a[1:]), int(b[1:])) for a, b, *_ in network.edge_list)
    assert max(len(graph[node]) for node in graph) > 3
    for edge, found in zip(network.edge_list, network.measures["log_p"], strict=True):
        x, y = int(edge.source[1:]), int(edge.target[1:])
        pools = ([*graph[a].keys() - {b}] for a, b in ((x, y), (y, x)))
        assert found == max(log_p(x, y, z) for pool in pools for z in plain.subsets(pool, 2 - (len(pool) >= hub)))
        assert found <= math.log(0.05) or algorithm != "pc-stable"


def test_copies_and_blankets_have_no_log_p():
    edges = learn(FRAME.assign(w=FRAME.v03)).edges
    assert (edges.log_p.isna() == (edges.kind == "copy")).all() and edges.log_p.isna().sum() == 1
    assert learn(FRAME, algorithm="iamb", target="v03").edges.log_p.isna().all()


def counted_by_hand(frame, resampling, **options):
    """Each ordered pair's replicates, and twice those in which the edge leads that way."""
    joined, halves = Counter(), Counter()
    for replicate in range(resampling.resamples):
        part, climbs = frame.iloc[resampling.rows(replicate, len(frame))], options["algorithm"] in SCORE_BASED
        order = np.array(sorted(frame))[resampling.order(replicate, frame.shape[1])] if climbs else sorted(frame)
        network = learn(
            part.rename(columns={v: f"{i:02}{v}" for i, v in enumerate(order)}), keep_copies=True, **options
        )
        for source, target, directed, _ in (equivalence_class(network) if climbs else network).edge_list:
            a, b = source[2:], target[2:]
            joined.update([(a, b), (b, a)])
            halves.update([(a, b), (a, b) if directed else (b, a)])
    return joined, halves


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, *SCORE_BASED])
@pytest.mark.parametrize("gaussian", [False, True])
def test_replicates_are_runs_on_their_rows(algorithm, gaussian):
    frame = pd.DataFrame(linear(12, 60, 0, 0.02).T).add_prefix("v") if gaussian else FRAME[:300]
    frame = frame.assign(rare=np.arange(len(frame)) == 0, odd=frame.iloc[:, 1].mask(frame.index == 1, 7)).astype(float)
    resampling, options = (
        Resampling(6, 4, 0.6, gaussian, None),
        {"algorithm": algorithm, "test": "cor" if gaussian else "g2"},
    )
    network = learn(frame, resamples=6, seed=4, sample_fraction=0.6, with_replacement=gaussian, **options)
    joined, halves = counted_by_hand(frame, resampling, **options)
    assert len(network.confidence) == len(joined) // 2 > 0
    for a, b, strength, direction in [*network.confidence, *network.edges.iloc[:, [0, 1, 4, 5]].to_numpy()]:
        assert (strength, direction) == pytest.approx((joined[a, b] / 6, halves[a, b] / 2 / joined[a, b]))
    assert {frozenset(edge[:2]) for edge in network.edge_list} == {frozenset(p) for p, n in joined.items() if n > 3}
    assert network.strengths.strength.is_monotonic_decreasing and network.strengths.direction.min() >= 0.5
    assert list(network.measures) == ["strength", "direction"] and network.summary["threshold"] == 4 / 6


def test_the_rows_of_a_replicate():
    subsampling, bootstrap = Resampling(9, 0, None, False, None), Resampling(9, 0, None, True, None)
    drawn = np.array([subsampling.rows(replicate, 50) for replicate in range(400)])
    assert drawn.shape == (400, 40) and (np.diff(drawn) > 0).all()
    assert np.abs(np.bincount(drawn.ravel()) / 400 - 0.8).max() < 0.08
    assert len(bootstrap.rows(0, 5000)) == 5000 and len(set(bootstrap.rows(0, 5000))) == pytest.approx(3160, abs=80)


def test_seeds_devices_and_thresholds():
    call = functools.partial(learn, FRAME[:200], resamples=4, algorithm="mmhc")
    assert call(device="cuda").confidence == call().confidence != call(seed=1).confidence
    for threshold in (0, 0.5, 1):
        network = call(threshold=threshold)
        assert len(network.edge_list) == (network.strengths.strength >= threshold).sum() > 0


@given(st.integers(0, 10**6))
def test_the_consensus_has_no_cycle(seed):
    ends, counts = (
        np.column_stack(np.triu_indices(7, 1)),
        np.random.default_rng(seed).multinomial(9, [0.3, 0.3, 0.1, 0.3], 21),
    )
    graph = consensus(Votes(ends, counts[:, :3], 9), 0.6, Priors.none(7))
    votes = {tuple(pair): row for pair, row in zip(ends.tolist(), counts.tolist(), strict=True) if sum(row[:3]) >= 6}
    assert {tuple(sorted(edge[:2])) for edge in graph.edges} == votes.keys()
    arrows = nx.DiGraph(edge[:2] for edge in graph.edges if edge[2])
    assert nx.is_directed_acyclic_graph(arrows)
    for (a, b), (forward, backward, undirected, _) in votes.items():
        for arc, wins in (((a, b), forward > max(backward, undirected)), ((b, a), backward > max(forward, undirected))):
            assert arrows.has_edge(*arc) == (wins and not ({a, b} <= set(arrows) and nx.has_path(arrows, *arc[::-1])))


@pytest.mark.parametrize("algorithm", ["pc-stable", "hc"])
def test_priors_and_copies_stand_in_every_replicate(algorithm):
    frame = FRAME.assign(rare=np.arange(900) == 0, w=FRAME.v03)
    options = {"require": [("rare", "v05")], "forbid": [("v00", "v01")], "sample_fraction": 0.3, "threshold": 0}
    edges = learn(frame, algorithm=algorithm, resamples=8, **options).edges.set_index(["source", "target"])
    assert edges.loc["rare", "v05"].tolist() == [True, "edge", 1, 1]
    assert edges.loc["v03", "w"].tolist() == [False, "copy", 1, 0.5]
    assert edges.loc["v01", "v00"].directed and edges.loc["v01", "v00"].direction == 1


def test_a_target_that_is_sometimes_constant():
    frame = FRAME.assign(rare=np.arange(900) == 0)
    assert learn(frame, target="rare", resamples=4, sample_fraction=0.2).edge_list == ()
    assert set(learn(frame, target=["rare", "v01"], algorithm="iamb", resamples=4).edges.kind) == {"blanket"}


def test_every_saved_state_resumes(tmp_path):
    call = functools.partial(learn, FRAME, resamples=7)
    expected = call().confidence
    for _ in every_saved_state(call, tmp_path, 3):
        assert call(checkpoint=tmp_path).confidence == expected
    assert call(checkpoint=tmp_path, threshold=0.1).summary["tests"] == 0
    for other in ({"seed": 1}, {"resamples": None}):
        with pytest.raises(gpubn.InputError, match="belongs to a run with other"):
            call(checkpoint=tmp_path, **other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resamples": 0}, "resamples must be"),
        ({"threshold": 0.5}, "Add --resamples"),
        ({"resamples": 5, "threshold": 1.5}, "at most 1"),
        ({"resamples": 5, "sample_fraction": 1}, "below 1"),
        ({"resamples": 5, "sample_fraction": 0.001}, "would have 1 of the 900"),
    ],
)
def test_clear_errors(options, message):
    with pytest.raises(gpubn.InputError, match=message):
        learn(FRAME, **options)


def test_the_command(sample_file, tmp_path):
    command = *GPUBN, "learn", sample_file, "-o", "n.json", "--strengths", "all.csv", "--device", "cpu"
    assert_clear_error(run(*command, cwd=tmp_path), "Add --resamples")
    assert "of strength 0.6 or more" in run(*command, "--resamples", 5, "--seed", 3, cwd=tmp_path).stderr
    network = learn(sample_file, resamples=5, seed=3)
    assert gpubn.load(tmp_path / "n.json").confidence == network.confidence
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "all.csv"), network.strengths)
