"""GaneSH: a stochastic search for clusters of genes, each with its own groups of observations (Joshi et al. 2008)."""

import math
import time
from typing import TYPE_CHECKING

import numpy as np

from gpubn.arrays import Bits, Ints, Lists, offsets
from gpubn.backends.module_types import Coclustering
from gpubn.modules.settings import GANESH_STREAMS, GaneshSettings
from gpubn.parallel.job import Job
from gpubn.parallel.partition import Load
from gpubn.parallel.ranks import Ranks
from gpubn.parallel.streams import keys_for, uniforms
from gpubn.progress import duration

if TYPE_CHECKING:
    from gpubn.backends.cpu.modules import CpuModules

OBSERVATION_SWEEPS = 50  # per step
_START, _GENES, _OBSERVATIONS = range(3)


def random_groups(keys: Bits, n_observations: int) -> Ints:
    """For each key, the observations dealt at random to the root of their number of groups."""
    groups = np.empty((len(keys), n_observations), np.int32)
    for first in range(0, len(keys), 32):  # in pieces that stay in the cache
        groups[first : first + 32] = uniforms(keys[first : first + 32], n_observations) * math.isqrt(n_observations)
    return groups


def cocluster(backend: "CpuModules", job: Job, settings: GaneshSettings, seed: int) -> Ints:
    """Each run's last clusters, shape (runs, genes). The runs advance together, and all ranks hold all their states."""
    run_keys = keys_for(seed, GANESH_STREAMS, np.arange(settings.runs))
    saved = job.checkpoint.recall("clusters, steps")
    first_step = int(saved["n_done"]) if saved else 0
    states = _unpack(saved["cluster_of"], saved["group_of"]) if saved else []
    for step in range(first_step, settings.steps + 1):
        began = time.perf_counter()
        with job.phase("gene sweeps"):
            states = _sweep_genes(backend, job, settings, states, run_keys, step)
        with job.phase("observation sweeps"):
            cluster_of, group_of = _sweep_observations(backend, job, states, keys_for(run_keys, _OBSERVATIONS, step))
        states = _unpack(cluster_of, group_of)
        job.checkpoint.keep("clusters, steps", {"n_done": step + 1, "cluster_of": cluster_of, "group_of": group_of})
        activity = f"clustering, step {step + 1} of {settings.steps + 1}: {len(group_of) / settings.runs:,.0f} clusters"
        time_left = duration((time.perf_counter() - began) * (settings.steps - step))
        job.progress.update(activity, (step + 1) / (settings.steps + 1), f"about {time_left} left in this phase")
    return np.stack([state.cluster_of for state in states])


def _unpack(cluster_of: Ints, group_of: Ints) -> list[Coclustering]:
    return [*map(Coclustering, cluster_of, np.split(group_of, offsets(cluster_of.max(1) + 1)[1:-1]))]


def _random_start(shape: tuple[int, ...], n_clusters: int | None, key: Bits) -> Coclustering:
    n, m = shape
    used, cluster_of = np.unique(
        (uniforms(key, n)[0] * (n_clusters or max(n // 2, 1))).astype(np.int64), return_inverse=True
    )
    return Coclustering(cluster_of.astype(np.int32), random_groups(keys_for(key, used), m))


def _sweep_genes(
    backend: "CpuModules", job: Job, settings: GaneshSettings, states: list[Coclustering], run_keys: Bits, step: int
) -> list[Coclustering]:
    """Ranks take whole runs. If there are too few of those, all ranks sweep every run, and share its clusters."""
    (n, m), jointly = backend.values.shape, settings.runs < job.ranks.size
    sizes = np.array([len(state.group_of) for state in states] or [1] * settings.runs, np.float64)
    runs = np.arange(settings.runs) if jointly else job.share(Load.of(sizes)).item
    keys, team = keys_for(run_keys[runs], _GENES, step), job.ranks if jointly else Ranks()
    with job.computing():
        starts = keys_for(run_keys[runs], _START)[:, None]
        mine = (
            [states[run] for run in runs]
            if states
            else [_random_start((n, m), settings.initial_clusters, key) for key in starts]
        )
        sweeps, picks = backend.begin_gene_sweeps(mine, keys), (uniforms(keys, n) * n).astype(np.int64)
    for first in range(0, n, backend.picks_per_batch):
        with job.computing():
            genes = picks[:, first : first + backend.picks_per_batch]
            batches = [backend.gene_batch(sweep, first, row) for sweep, row in zip(sweeps, genes, strict=True)]
            shares = [team.part_of(batch.n_clusters) for batch in batches]
            backend.weigh_genes(batches, shares)
        for batch, share in zip(batches, shares, strict=True):
            joined = team.concatenate(batch.gains[share.start : share.stop].ravel())
            batch.gains[: batch.n_clusters] = joined.reshape(batch.n_clusters, -1)
        with job.computing():
            backend.place_genes(batches)
        if not step:  # the only long sweep, since it starts with a cluster for every two genes
            job.progress.update(f"clustering, step 1: {first:,} of {n:,} genes", first / n, "later steps are quicker")
    with job.computing():
        mine = backend.end_gene_sweeps(sweeps)
    if jointly:
        return mine
    cluster_of = job.ranks.concatenate(np.concatenate([np.zeros(0, np.int32), *(state.cluster_of for state in mine)]))
    group_of = job.ranks.concatenate(
        np.concatenate([np.zeros(0, np.int32), *(state.group_of.ravel() for state in mine)])
    )
    gathered = _unpack(cluster_of.reshape(-1, n), group_of.reshape(-1, m))
    return [gathered[at] for at in np.argsort(job.ranks.concatenate(runs))]


def _sweep_observations(backend: "CpuModules", job: Job, states: list[Coclustering], keys: Bits) -> tuple[Ints, Ints]:
    """The clusters of all runs are independent here. Returns their genes' labels, and their new groups."""
    cluster_of, group_of = (
        np.stack([state.cluster_of for state in states]),
        np.concatenate([state.group_of for state in states]),
    )
    first_cluster, n = offsets(cluster_of.max(1) + 1), cluster_of.shape[1]
    clusters = Lists.from_pairs(
        len(group_of), (cluster_of + first_cluster[:-1, None]).ravel(), np.tile(np.arange(n), len(states))
    )
    mine = job.share(Load.of(backend.sweep_seconds(group_of, OBSERVATION_SWEEPS))).item
    run = np.searchsorted(first_cluster, mine, side="right") - 1
    with job.computing():
        sums, streams = backend.observation_sums(clusters.take(mine)), keys_for(keys[run], mine - first_cluster[run])
        swept = backend.sweep_observations(sums, group_of[mine], streams, OBSERVATION_SWEEPS)
    return cluster_of, job.gather(mine, swept)
