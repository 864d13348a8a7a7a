"""The module learners' inner loops: against formulas, against Lemon-Tree's own numbers, and between the devices."""

import json
import math

import numpy as np
import pytest
from helpers import SHARED
from scipy import optimize, special, stats

from gpubn.arrays import Lists
from gpubn.backends.cpu import arithmetic
from gpubn.backends.cpu.jit import kernel
from gpubn.backends.cpu.modules import CpuModules
from gpubn.backends.cuda.modules import CudaModules
from gpubn.backends.module_types import Coclustering, Nodes, Prior
from gpubn.modules.consensus import consensus
from gpubn.modules.ganesh import random_groups
from gpubn.modules.sampler import Sampler
from gpubn.modules.settings import ConsensusSettings, SplitSettings
from gpubn.modules.trees import build_tree, pruned
from gpubn.parallel.streams import keys_for, uniforms

BACKENDS = {"cpu": CpuModules, "cuda": CudaModules}
ZERO = np.zeros(1, np.int64)


def backend_for(device, values, prior=None):
    values = np.ascontiguousarray(values, np.float64)
    return BACKENDS[device](values, values, prior or Prior(), 2)


def cases(section):
    return json.loads((SHARED / "expected" / "lemon_tree.json").read_text())[section]


def block_formula(cells, lambda_=0.1, alpha=0.1, beta=0.1):
    cells = cells[~np.isnan(cells)]
    c, s = len(cells), cells.sum()
    if not c:
        return 0.0
    beta1 = beta + ((cells**2).sum() - s * s / c) / 2 + lambda_ * s * s / (2 * (lambda_ + c) * c)
    gammas = special.gammaln(alpha + c / 2) - special.gammaln(alpha)
    logs = math.log(lambda_ / (lambda_ + c)) / 2 + alpha * math.log(beta) - (alpha + c / 2) * math.log(beta1)
    return gammas + logs - c / 2 * math.log(2 * math.pi)


def gappy(seed, shape, share=0.1):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(shape) < share, np.nan, rng.normal(size=shape) + rng.normal(size=shape[1]))


def node_of(side):
    side = np.asarray(side)
    return Nodes(np.argsort(side, kind="stable").astype(np.int32), ZERO, ZERO + (side == 0).sum(), ZERO + len(side))


def all_candidates(backend, nodes, keep_perfect):
    """Full enumeration: each regulator's bounds and candidates at one node."""
    regulators = np.arange(len(backend.regulators))
    counts, coarse = backend.bound_coarsely(nodes, ZERO, ZERO + len(regulators), keep_perfect)
    listed = backend.list_values(nodes, regulators * 0, regulators, counts, keep_perfect)
    scores, betas = backend.score_values(nodes, regulators * 0, regulators, listed)
    return counts, coarse, listed, scores, betas


@kernel
def _elementary(x, key, out):
    for i in range(len(x)):
        out[0, i], out[1, i], out[2, i] = arithmetic.log(x[i]), arithmetic.exp(-x[i]), arithmetic.uniform(key, i)


def test_elementary_functions():
    x, key = np.geomspace(1e-12, 699, 5000), keys_for(7, 1)
    _elementary(x, int(key.view(np.int64)[0]), out := np.empty((3, 5000)))
    assert out[0] == pytest.approx(np.log(x), rel=1e-15, abs=1e-16)
    assert out[1] == pytest.approx(np.exp(-x), rel=2e-14, abs=0)
    assert (out[2] == uniforms(key, 5000)[0]).all()


def test_streams_are_uniform_and_unrelated():
    numbers = uniforms(keys_for(np.arange(40, dtype=np.uint64)[:, None], 0, np.arange(25)).ravel(), 200)
    assert len(np.unique(numbers)) == numbers.size
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(numbers[:, :50].T) - np.eye(50)).max() < 0.15


@pytest.mark.parametrize("count", [0, 1, 4, 31, 32, 63, 500, 3_000_000])
def test_block_scores(count):
    cells, prior = np.random.default_rng(0).normal(1, 2, count), Prior(2.0, 0.3, 1.5)
    found = backend_for("cpu", np.zeros((2, 9)), prior).block_score(float(count), cells.sum(), (cells**2).sum())
    assert found == pytest.approx(block_formula(cells, *prior), rel=1e-13, abs=1e-13)


@pytest.mark.parametrize("m", [4, 33, 70])
def test_gains_of_genes(m):
    values, keys = gappy(m, (45, m)), keys_for(0, np.arange(6))
    state = Coclustering(np.arange(45, dtype=np.int32) % 6, random_groups(keys, m))
    found = []
    for device in BACKENDS:
        backend = backend_for(device, values)
        batch = backend.gene_batch(backend.begin_gene_sweeps([state], keys)[0], 0, np.arange(37))
        backend.weigh_genes([batch, batch], [range(2), range(2, 6)])
        found.append(batch.gains[:6])

    def score(genes, cluster):
        return sum(block_formula(values[genes][:, state.group_of[cluster] == group].ravel()) for group in range(m))

    members = [list(range(cluster, 45, 6)) for cluster in range(6)]
    expected = [[score([*members[k], gene], k) - score(members[k], k) for gene in range(37)] for k in range(6)]
    assert found[0] == pytest.approx(np.array(expected), abs=1e-9)
    assert (found[0] == found[1]).all()


def plain_observation_sweep(values, groups, rng):
    def choose(item, special_weight):
        logs = [block_formula(values[:, g + item].ravel()) - block_formula(values[:, g].ravel()) for g in groups]
        weights = special.softmax([*(np.array(logs) - block_formula(values[:, item].ravel())), special_weight])
        return rng.choice(len(weights), p=weights)

    for observation in rng.integers(values.shape[1], size=values.shape[1]).tolist():
        groups = [rest for group in groups if (rest := [o for o in group if o != observation])]
        target = choose([observation], 1.0)
        groups = [*groups, []] if target == len(groups) else groups
        groups[target].append(observation)
    for group in list(groups):
        position = groups.index(group)
        groups.remove(group)
        target = choose(group, 0.0)
        groups.insert(position, group) if target == len(groups) else groups[target].extend(group)
    return groups


def test_an_observation_sweep_follows_the_plain_one_in_distribution():
    values, rng, n = gappy(3, (3, 6)) * 1.5, np.random.default_rng(0), 20_000
    backend, start = backend_for("cpu", values), np.array([0, 0, 0, 2, 2, 2])
    sums = backend.observation_sums(Lists(np.array([0, 3]), np.arange(3, dtype=np.int32)))
    swept = backend.sweep_observations(sums.repeat(n, 0), np.tile(start, (n, 1)), keys_for(1, np.arange(n)), 1)
    plain = np.zeros((700, 6), int)
    for row in plain:
        for number, group in enumerate(plain_observation_sweep(values, [[0, 1, 2], [3, 4, 5]], rng)):
            row[group] = number
    ours, theirs = ((labels[:, :, None] == labels[:, None]).mean(0) for labels in (swept, plain))
    assert 0.1 < ours[0, 1:].mean() < 0.9
    assert (np.abs(ours - theirs) <= 3.5 * np.sqrt(ours * (1 - ours) / 700)).all()


def plain_gene_sweep(values, clusters, rng):
    """A cluster is [genes, group of each observation]."""

    def score(genes, groups):
        return sum(block_formula(values[genes][:, groups == group].ravel()) for group in set(groups))

    def pick(log_weights):
        return rng.choice(len(log_weights), p=special.softmax(log_weights))

    for gene in rng.integers(len(values), size=len(values)).tolist():
        home = next(cluster for cluster in clusters if gene in cluster[0])
        home[0].remove(gene)
        clusters, alone = [cluster for cluster in clusters if cluster[0]], score([gene], home[1])
        target = pick(
            [*(score([*genes, gene], groups) - score(genes, groups) - alone for genes, groups in clusters), 1]
        )
        clusters += [[[], rng.integers(2, size=values.shape[1])]] * (target == len(clusters))
        clusters[target][0].append(gene)
    for own in list(clusters):
        others = [cluster for cluster in clusters if cluster is not own]
        target = pick(
            [*(block_formula(values[own[0] + other[0]].ravel()) - score(*own) - score(*other) for other in others), 0]
        )
        if target < len(others):
            others[target][0] += own[0]
            clusters = others
    return clusters


def test_a_gene_sweep_follows_the_plain_one_in_distribution():
    rng, n, groups = np.random.default_rng(0), 5000, np.array([[0, 0, 1, 1], [0, 1, 0, 1]], np.int32)
    values = np.array([[2, 2.2, -2, -2], [2, 1.5, -1, np.nan], [3, 0, 3, 0], [1, 0.2, 2, -1], [9, 9, 9.5, 8]])
    backend, keys = backend_for("cpu", values), keys_for(2, np.arange(n))
    sweeps = backend.begin_gene_sweeps([Coclustering(np.array([0, 0, 1, 1, 1], np.int32), groups)] * n, keys)
    batches = [
        backend.gene_batch(sweep, 0, (5 * row).astype(int))
        for sweep, row in zip(sweeps, uniforms(keys, 5), strict=True)
    ]
    backend.weigh_genes(batches, [range(2)] * n)
    backend.place_genes(batches)
    swept, plain = np.array([state.cluster_of for state in backend.end_gene_sweeps(sweeps)]), np.zeros((600, 5), int)
    for row in plain:
        for number, (genes, _) in enumerate(
            plain_gene_sweep(values, [[[0, 1], groups[0]], [[2, 3, 4], groups[1]]], rng)
        ):
            row[genes] = number
    ours, theirs = ((labels[:, :, None] == labels[:, None]).mean(0) for labels in (swept, plain))
    assert ((ours > 0.1) & (ours < 0.9)).sum() >= 6
    assert (np.abs(ours - theirs) <= 3.5 * np.sqrt(ours * (1 - ours) / 600)).all()


@pytest.mark.parametrize(("n", "m", "spread", "fewest_groups"), [(1, 4, 1, 1), (6, 33, 1, 2), (40, 90, 60, 33)])
def test_observation_sweeps_are_equal_on_both_devices(n, m, spread, fewest_groups, monkeypatch):
    monkeypatch.setattr("gpubn.backends.cpu.modules.MOST_COUNT_TERMS", 64)
    values, keys = gappy(n, (n, m)) + spread * np.random.default_rng(0).normal(size=m), keys_for(0, np.arange(3))
    clusters = Lists(np.arange(4) * n, np.tile(np.arange(n, dtype=np.int32), 3))
    on_cpu, on_gpu = (
        backend.sweep_observations(backend.observation_sums(clusters), random_groups(keys, m), keys, 4)
        for backend in (backend_for(device, values) for device in BACKENDS)
    )
    assert (on_cpu == on_gpu).all()
    assert all(set(row) == set(range(row.max() + 1)) for row in on_cpu)
    assert on_cpu.max() + 1 >= fewest_groups


def plain_split(x, side, z, keep_perfect):
    """The score, or None for no candidate."""
    y, present = (2 * side - 1)[~np.isnan(x)], x[~np.isnan(x)]
    a, b = present[y < 0].sum() < z * (y < 0).sum(), present[y > 0].sum() > z * (y > 0).sum()
    margins, missing = (1 if a else -1) * y * (present - z), np.isnan(x).sum() * math.log(2)
    if a != b or not margins.sum() or (margins.min() >= 0 and not keep_perfect):
        return None
    if margins.min() >= 0:
        return -math.log(2) * (margins == 0).sum() - missing
    beta = optimize.brentq(lambda beta: (margins * special.expit(-beta * margins)).sum(), 0, 1e7, maxiter=500)
    return special.log_expit(beta * margins).sum() - missing


def regulators_for(side, seed, n=24):
    """From useless to perfect, rising and falling, some with ties and some with gaps."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, len(side))) + np.linspace(-4, 4, n)[:, None] * side
    values[::3] = values[::3].round()
    values[::4][rng.random(values[::4].shape) < 0.2] = np.nan
    return values


@pytest.mark.parametrize("keep_perfect", [True, False])
@pytest.mark.parametrize("size", [2, 5, 33, 600])
def test_split_scores_and_their_bounds(size, keep_perfect):
    side = np.arange(size) % 3 % 2
    values, nodes, found = regulators_for(side, size, 24 if size < 100 else 4), node_of(side), []
    for device in BACKENDS:
        backend = backend_for(device, values)
        counts, coarse, listed, scores, betas = all_candidates(backend, nodes, keep_perfect)
        fine = backend.bound_finely(nodes, np.zeros(len(values), int), np.arange(len(values)))
        found.append(np.concatenate([counts, coarse, fine, scores, betas]))
    assert (found[0] == found[1]).all()
    for regulator, x in enumerate(values):
        expected = [(z, plain_split(x, side, z, keep_perfect)) for z in x[~np.isnan(x)]]
        expected = sorted(pair for pair in expected if pair[1] is not None)
        mine = slice(*listed.start[regulator : regulator + 2])
        got = sorted(
            zip(*(np.repeat(field[mine], listed.repeats[mine]) for field in (listed.value, scores)), strict=True)
        )
        assert len(got) == counts[regulator]
        assert np.array(got) == pytest.approx(np.array(expected), abs=1e-8)
        assert (scores[mine] <= min(coarse[regulator], fine[regulator]) + 1e-12).all()
        if size == 600:
            assert fine[regulator] < scores[mine].max() + 1.5
            assert coarse[regulator] < 0.75 * fine[regulator] or fine[regulator] > -100


@pytest.mark.parametrize(("size", "discard"), [(5, False), (5, True), (12, False), (30, True), (60, False)])
def test_the_sampler_matches_full_enumeration(size, discard):
    side = np.arange(size) % 2
    values = regulators_for(side * 10 / (size + 5), size, 40)
    backend, nodes, n = backend_for("cpu", values), node_of(side), 2000
    counts, coarse, listed, scores, _ = all_candidates(backend, nodes, not discard)
    copies, settings = nodes.take(np.zeros(n, int)), SplitSettings(discard_perfect_splits=discard)
    sampler = Sampler(
        backend, copies, keys_for(size, np.arange(n)), np.tile(counts, (n, 1)), np.tile(coarse, (n, 1)), settings
    )
    regulator_of = np.repeat(np.arange(40), np.diff(listed.start))
    number = {pair: i for i, pair in enumerate(zip(regulator_of, listed.value, strict=True))}
    for draws, weights in (
        (sampler.weighted(), listed.repeats * np.exp(scores)),
        (sampler.uniform(np.arange(n)), listed.repeats),
    ):
        drawn = np.array([number[pair] for pair in zip(draws.regulator.flat, draws.value.flat, strict=True)])
        assert (draws.score.ravel() == scores[drawn]).all()
        observed, expected = np.bincount(drawn, minlength=len(scores)), weights / weights.sum() * drawn.size
        pooled = np.where(expected >= 8, np.arange(len(scores)), expected.argmax())
        observed, expected = (np.bincount(pooled, each)[np.unique(pooled)] for each in (observed, expected))
        assert len(observed) > 5
        assert stats.chisquare(observed, expected).pvalue > 0.002


def test_the_sampler_scores_few_candidates_and_ends_without_any(device):
    side = np.arange(200) % 2
    values = regulators_for(side / 2, 0, 300)
    backend, nodes = backend_for(device, values), node_of(side)
    counts, bounds = backend.bound_coarsely(nodes, ZERO, ZERO + 300, True)
    sampler = Sampler(backend, nodes, keys_for(0, 0), counts[None], bounds[None], SplitSettings())
    assert (sampler.weighted().regulator >= 0).all()
    assert sampler.n_scored < 0.1 * counts.sum()
    steep = Sampler(
        backend, nodes, keys_for(0, 0), counts[None] * (np.arange(300) < 3), bounds[None], SplitSettings(max_beta=1e-9)
    )
    assert (steep.weighted().regulator == -1).all()


def test_blocks_equal_lemon_tree(shared, device):
    assert len(cases("blocks")) == 13
    for case in cases("blocks"):
        prior = case["prior"]
        cells = np.array(case["data"], float).reshape(1, -1) - prior["mu0"]
        values = np.vstack([cells * np.nan, cells])  # the gain of a gene in a cluster with no cells is its score
        backend = backend_for(device, values, Prior(prior["lambda0"], prior["alpha0"], prior["beta0"]))
        state = Coclustering(np.arange(2, dtype=np.int32), np.zeros(values.shape, np.int32))
        batch = backend.gene_batch(backend.begin_gene_sweeps([state], keys_for(0))[0], 0, np.array([1]))
        backend.weigh_genes([batch], [range(1)])
        assert batch.gains[0, 0] == pytest.approx(case["lemon_tree"], rel=1e-9)


def test_consensus_equals_lemon_tree(shared):
    assert len(cases("consensus")) == 11
    for case in cases("consensus"):
        settings = ConsensusSettings(
            case["min_weight"], case["min_clust_size"], case["min_clust_score"], not case["node_clustering"]
        )
        found = [module.tolist() for module in consensus(np.array(case["clusterings"]), settings)]
        arrange = list if case["node_clustering"] else sorted
        assert arrange(found) == arrange(case["lemon_tree"])


def test_trees_equal_both_peers(shared, device):
    def flattened(node):
        return [(node["observations"], pytest.approx(node["score"]))] + (
            flattened(node["left"]) + flattened(node["right"]) if "left" in node else []
        )

    assert len(cases("trees")) == 10
    for case in cases("trees"):
        n, backend = len(case["data"]), backend_for(device, np.array(case["data"], float))
        sums = backend.observation_sums(Lists(np.array([0, n]), np.arange(n, dtype=np.int32)))[0]
        order, root = build_tree(backend.block_score, sums, np.array(case["leaf"]))
        for peer, least_gain in (("lemon_tree", case["score_gain"] * n), ("parsimone", case["score_gain"])):
            found = [(sorted(order[first:end]), score) for first, _, end, score in pruned(root, least_gain)]
            assert found == flattened(case[peer])


def test_splits_equal_lemon_tree(shared, device):
    assert len(cases("splits")) == 60
    for case in cases("splits"):
        expected, backend = case["lemon_tree"], backend_for(device, np.array([case["x"]], float))
        _, _, listed, scores, betas = all_candidates(backend, node_of(case["side"]), keep_perfect=False)
        at = np.flatnonzero((listed.value == case["split_value"]) & (betas <= SplitSettings().max_beta))
        assert len(at) == expected["kept"], case["kind"]
        if expected["kept"]:
            assert listed.sign[at[0]] == expected["sign"]
            assert betas[at[0]] == pytest.approx(abs(expected["beta"]), abs=1e-5)
            if case["kind"].startswith("large scale"):  # the peers stop short of the maximum
                assert 0 <= scores[at[0]] - expected["score"] < 1e-3
            else:
                assert scores[at[0]] == pytest.approx(expected["score"], abs=1e-6)
