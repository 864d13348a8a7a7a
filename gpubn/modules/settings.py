"""The settings that shape a module network, stage by stage. `learn_modules` documents them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gpubn.errors import InputError
from gpubn.options import MergeScore, check_between, check_choice, check_whole

GANESH_STREAMS, TREE_STREAMS, SPLIT_STREAMS, START_STREAMS = range(4)  # below the seed
MOST_MODULES = 4000  # the first assignment holds a distance for each pair of three times as many clusters


@dataclass(frozen=True)
class GaneshSettings:
    runs: int
    steps: int
    initial_clusters: int | None

    def __post_init__(self) -> None:
        check_whole("runs", self.runs, 1, 10_000)
        check_whole("steps", self.steps, 0)
        check_whole("initial_clusters", self.initial_clusters, 1, optional=True)


@dataclass(frozen=True)
class ConsensusSettings:
    min_weight: float = 0.25
    min_size: int = 10
    min_density: float = 2.0
    overlapping: bool = False
    tolerance: float = 1e-5
    max_iterations: int = 1000

    def __post_init__(self) -> None:
        check_between("min_weight", self.min_weight, 0, 1, or_low=True)
        check_whole("min_size", self.min_size, 1)
        check_between("min_density", self.min_density, 0, math.inf, or_low=True)
        check_between("tolerance", self.tolerance, 0, 1)
        check_whole("max_iterations", self.max_iterations, 1)


@dataclass(frozen=True)
class TreeSettings:
    tree_runs: int
    tree_steps: int
    burn_in: int
    sample_steps: int
    score_gain: float
    merge_score: MergeScore

    def __post_init__(self) -> None:
        check_whole("tree_runs", self.tree_runs, 1)
        check_whole("tree_steps", self.tree_steps, 1)
        check_whole("burn_in", self.burn_in, 0)
        check_whole("sample_steps", self.sample_steps, 1)
        check_between("score_gain", self.score_gain, -math.inf, math.inf)
        check_choice("merge_score", self.merge_score, MergeScore)
        if self.burn_in >= self.tree_steps:
            raise InputError(
                f"No tree is sampled unless burn_in ({self.burn_in}) is below tree_steps ({self.tree_steps})."
            )

    @property
    def sampled_steps(self) -> range:
        return range(self.tree_steps, self.burn_in, -self.sample_steps)[::-1]


@dataclass(frozen=True)
class SplitSettings:
    splits: int = 10
    max_beta: float = 20.0 * 2**20
    discard_perfect_splits: bool = False

    def __post_init__(self) -> None:
        check_whole("splits", self.splits, 1)
        check_between("max_beta", self.max_beta, 0, math.inf)


class LemonTreeSettings(NamedTuple):
    ganesh: GaneshSettings
    consensus: ConsensusSettings
    trees: TreeSettings
    splits: SplitSettings


@dataclass(frozen=True)
class SegalSettings:
    n_modules: int | None
    max_splits: int = 10
    min_leaf: int = 5
    max_rounds: int = 50
    cache: bool = True

    def __post_init__(self) -> None:
        check_whole("n_modules", self.n_modules, 1, MOST_MODULES, optional=True)
        check_whole("max_splits", self.max_splits, 1)
        check_whole("min_leaf", self.min_leaf, 1)
        check_whole("max_rounds", self.max_rounds, 1)
