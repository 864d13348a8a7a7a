"""Confidence in edges, from learning again on parts of the rows (Friedman et al. 1999), and the consensus network."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpubn import options
from gpubn.arrays import Floats, Ints, Lists
from gpubn.backends.devices import Place
from gpubn.constraint.learners import Graph, equivalence_class, with_priors
from gpubn.constraint.priors import Priors
from gpubn.errors import InputError
from gpubn.options import check_between, check_whole
from gpubn.parallel.checkpoint import Record
from gpubn.parallel.job import STEP_SECONDS, Job
from gpubn.parallel.streams import keys_for, uniforms
from gpubn.problem import Problem
from gpubn.recipe import Learner, Recipe
from gpubn.tables.continuous import FEWEST_OBSERVATIONS

SUBSAMPLE = 0.8
FORWARD, BACKWARD, UNDIRECTED = range(3)


@dataclass(frozen=True)
class Resampling:
    """`learn` documents the fields."""

    resamples: int | None
    seed: int
    sample_fraction: float | None
    with_replacement: bool
    threshold: float | None

    def __post_init__(self) -> None:
        check_whole("resamples", self.resamples, 1, 1_000_000, optional=True)
        options.check_seed(self.seed)
        if self.sample_fraction is not None:
            check_between("sample_fraction", self.sample_fraction, 0, 1, or_high=self.with_replacement)
        if self.threshold is not None:
            check_between("threshold", self.threshold, 0, 1, or_low=True, or_high=True)
        if not self.resamples and (self.sample_fraction or self.with_replacement or self.threshold is not None):
            raise InputError(
                "--sample-fraction, --with-replacement and --threshold need replicates. Add --resamples 100."
            )

    @property
    def fraction(self) -> float:
        return self.sample_fraction or (1.0 if self.with_replacement else SUBSAMPLE)

    @property
    def least_strength(self) -> float:
        """Scutari and Nagarajan's (2013) estimate keeps the strengths above the largest that is at most one half."""
        n = self.resamples or 1
        return (n // 2 + 1) / n if self.threshold is None else self.threshold

    def settings(self) -> dict[str, Any]:
        """Those that shape the replicates."""
        settings = {"resamples": self.resamples, "seed": self.seed, "sample_fraction": self.fraction}
        return settings | {"with_replacement": self.with_replacement} if self.resamples else {}

    def n_drawn(self, n_rows: int) -> int:
        count = min(round(self.fraction * n_rows), n_rows - (not self.with_replacement))
        if count < FEWEST_OBSERVATIONS:
            raise InputError(
                f"A replicate would have {count} of the {n_rows:,} observations, and needs {FEWEST_OBSERVATIONS}. "
                "Raise --sample-fraction, or check --variables."
            )
        return count

    def rows(self, replicate: int, n_rows: int) -> Ints:
        chances, count = uniforms(keys_for(self.seed, replicate), n_rows)[0], self.n_drawn(n_rows)
        if self.with_replacement:
            return np.sort((chances[:count] * n_rows).astype(np.int64))
        return np.flatnonzero(chances <= np.partition(chances, count - 1)[count - 1])

    def order(self, replicate: int, n_variables: int) -> Ints:
        """For a search's ties. In name order, all replicates would make the same arbitrary choices, and seem sure."""
        return np.argsort(uniforms(keys_for(self.seed, replicate, 0), n_variables)[0], kind="stable")


class Votes(NamedTuple):
    """Each pair that a replicate joined, ascending."""

    ends: Ints  # [pair, the lower number and the higher]
    counts: Ints  # [pair, FORWARD or BACKWARD or UNDIRECTED]
    n_replicates: int

    @property
    def strength(self) -> Floats:
        return self.counts.sum(1) / self.n_replicates

    @property
    def direction(self) -> Floats:
        """From the lower number. An undirected edge counts half."""
        return (self.counts[:, FORWARD] + self.counts[:, UNDIRECTED] / 2) / self.counts.sum(1)


def resample(problem: Problem, recipe: Recipe, resampling: Resampling, place: Place, job: Job) -> Votes:
    """A replicate runs whole on one rank."""
    n_replicates, (n_variables, n_rows) = resampling.resamples or 0, problem.table.codes.shape

    def run(block: range) -> Record:
        cast, alone = [np.zeros(0, np.int64)], Job()
        alone.progress = job.progress
        with job.computing():
            for replicate in job.deal(len(block)):
                job.progress.context = f"replicate {block[replicate] + 1:,} of {n_replicates:,}, "
                order = resampling.order(block[replicate], n_variables) if recipe.climbs else np.arange(n_variables)
                part, kept = problem.take(resampling.rows(block[replicate], n_rows), order, place.threads)
                cast.append(_cast_votes(problem, kept, _learn(part, recipe, place, alone)))
        job.progress.context = ""
        job.book(tests=sum(phase["tests"] for phase in alone.report().values()))
        ballots, counts = np.unique(job.ranks.concatenate(np.concatenate(cast)), return_counts=True)
        return {"ballots": ballots, "counts": counts}

    with job.phase("replicates"):
        found = job.in_blocks("replicates", n_replicates, STEP_SECONDS, run)
    pairs, at = np.unique(found["ballots"] >> 2, return_inverse=True)
    counts = np.zeros((len(pairs), 3), np.int64)
    np.add.at(counts, (at, found["ballots"] & 3), found["counts"])
    return Votes(np.column_stack(np.divmod(pairs, 2**30)), counts, n_replicates)


def _learn(part: Problem | None, recipe: Recipe, place: Place, job: Job) -> Graph:
    """A search picks among equivalent DAGs by chance, so only their class may vote on directions."""
    if part is None:
        return Graph([], 0, [])
    with Learner.start(part, recipe, place, job) as learner:
        graph = learner.graph()
    return equivalence_class(graph.edge_array()[:, :2], part.priors) if recipe.climbs else graph


def _cast_votes(problem: Problem, kept: Ints, graph: Graph) -> Ints:
    """A ballot is a pair and its way, in one number. A required arc stands even where an end was constant."""
    source, target, directed = graph.edge_array().T
    edges, required = np.stack([kept[source], kept[target], directed]), problem.priors.required
    lost = ~(np.isin(required.rows, kept) & np.isin(required.members, kept)) & (not len(problem.targets))
    source, target, directed = np.hstack([edges, np.stack([required.rows, required.members, lost])[:, lost]])
    way = np.where(directed, np.where(source < target, FORWARD, BACKWARD), UNDIRECTED)
    return (np.minimum(source, target) << 30 | np.maximum(source, target)) << 2 | way


def consensus(votes: Votes, least_strength: float, priors: Priors) -> Graph:
    """The pairs that are strong enough, each the way that most replicates have it.

    The priors' arcs come first, and then the strongest. An arc that would close a cycle stays undirected.
    """
    strong = np.flatnonzero(votes.strength >= least_strength - 1e-12)
    ends, counts = votes.ends[strong], votes.counts[strong]
    graph, dropped = with_priors(Lists.both_ways(len(priors.tier), *ends.T), priors)
    lead = counts[:, FORWARD] - counts[:, BACKWARD]
    directed = (lead != 0) & (counts[:, :UNDIRECTED].max(1, initial=0) > counts[:, UNDIRECTED])
    order = np.lexsort((-abs(lead), -counts.sum(1)))
    n_conflicts = 0
    for source, target in np.where(lead[:, None] > 0, ends, ends[:, ::-1])[order[directed[order]]].tolist():
        if target in graph.undirected[source]:
            if graph.has_path(target, source):
                n_conflicts += 1
            else:
                graph.direct(source, target)
    return Graph(graph.edges(), n_conflicts, dropped)
