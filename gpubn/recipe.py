"""How to learn one graph from one table: the settings, and the learner that they name."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpubn import options
from gpubn.arrays import Lists
from gpubn.backends.devices import Place, open_test
from gpubn.backends.interface import Search
from gpubn.constraint.evidence import edge_log_p
from gpubn.constraint.learners import Graph, learn_graph, learn_neighbourhoods, learn_skeleton
from gpubn.constraint.local import BLANKET_FINDERS
from gpubn.constraint.tester import Tester
from gpubn.errors import InputError
from gpubn.memory import check_memory
from gpubn.options import check_between, check_choice, check_whole
from gpubn.parallel.checkpoint import Record
from gpubn.parallel.job import Job
from gpubn.problem import Problem, check_pc_memory
from gpubn.scoring.climb import Climb
from gpubn.scoring.gains import Score

GAUSSIAN_LOCAL_CONDITIONING = 3  # a Gaussian test never loses power, so nothing else ends these learners' searches
GAUSSIAN_MAX_PARENTS = 5
MOST_PRIOR_WEIGHT = 1e6


@dataclass(frozen=True)
class Recipe:
    """`learn` documents the fields."""

    algorithm: options.Algorithm
    alpha: float
    max_conditioning: int | None
    score: options.Score
    prior_weight: float
    max_parents: int | None
    tabu_steps: int

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, options.Algorithm)
        check_between("alpha", self.alpha, 0, 1)
        check_whole("max_conditioning", self.max_conditioning, 0, optional=True)
        check_choice("score", self.score, options.Score)
        check_between("prior_weight", self.prior_weight, 1 / MOST_PRIOR_WEIGHT, MOST_PRIOR_WEIGHT, or_low=True)
        check_whole("max_parents", self.max_parents, 0, optional=True)
        check_whole("tabu_steps", self.tabu_steps, 1)
        if not self.climbs and (self.max_parents is not None or self.score != "bic"):
            raise InputError(
                f"--score and --max-parents are for {', '.join(options.SCORE_BASED)}, not for {self.algorithm}. "
                "Choose one of those, or bound its search with --max-conditioning."
            )

    @property
    def climbs(self) -> bool:
        return self.algorithm in options.SCORE_BASED

    @property
    def tests(self) -> bool:
        """Whether tests of independence shape the graph."""
        return self.algorithm not in ("hc", "tabu")

    def lists_blankets(self, problem: Problem) -> bool:
        return bool(len(problem.targets)) and self.algorithm in BLANKET_FINDERS

    def for_problem(self, problem: Problem) -> Self:
        """With the defaults that depend on the data."""
        (n_variables, n_rows), recipe = problem.table.codes.shape, self
        n_required = np.bincount(problem.priors.required.members, minlength=1)
        if self.max_parents is not None and n_required.max() > self.max_parents:
            raise InputError(
                f"{problem.table.names[n_required.argmax()]!r} has {n_required.max()} required parents, and "
                f"--max-parents is {self.max_parents}. Raise it, or require fewer arcs."
            )
        if not problem.gaussian:
            return self
        if self.score == "bdeu":
            raise InputError("BDeu scores discrete data. Add --discretize quantile, or use --score bic.")
        if self.max_conditioning is None and self.tests and self.algorithm != "pc-stable":
            recipe = dataclasses.replace(recipe, max_conditioning=GAUSSIAN_LOCAL_CONDITIONING)
        by_chance = n_variables * math.erfc(math.sqrt(math.log(n_rows) / 2))  # candidates that pay BIC's penalty
        if self.max_parents is None and not self.tests and by_chance > 1:
            recipe = dataclasses.replace(recipe, max_parents=max(GAUSSIAN_MAX_PARENTS, int(n_required.max())))
        return recipe

    def settings(self, test: options.Test) -> dict[str, Any]:
        """Those that apply."""
        settings: dict[str, Any] = {"algorithm": self.algorithm, "test": test, "alpha": self.alpha}
        settings |= {"max_conditioning": self.max_conditioning}
        if self.climbs:
            settings |= {"score": self.score, "max_parents": self.max_parents}
            settings |= {"prior_weight": self.prior_weight} if self.score == "bdeu" else {}
            settings |= {"tabu_steps": self.tabu_steps} if self.algorithm == "tabu" else {}
        return settings


class Learner:
    """Opens the back ends that it needs, and holds them until `stack` closes."""

    def __init__(self, problem: Problem, recipe: Recipe, place: Place, job: Job, stack: contextlib.ExitStack) -> None:
        self._problem, self._recipe, self._place, self._job, self._stack = problem, recipe, place, job, stack
        self._testers: dict[tuple[options.Test, float], Tester] = {}

    @classmethod
    @contextlib.contextmanager
    def start(cls, problem: Problem, recipe: Recipe, place: Place, job: Job) -> Iterator["Learner"]:
        with contextlib.ExitStack() as stack, job.phase("other"):
            yield cls(problem, recipe, place, job, stack)

    def _tester(self, test: options.Test | None = None, prior_weight: float = 0.0) -> Tester:
        table, test = self._problem.table, test or self._problem.test
        if (test, prior_weight) not in self._testers:
            with self._job.phase("start device"):
                opened = open_test(self._place, test, table.codes, table.levels, self._recipe.alpha, prior_weight)
                backend = self._stack.enter_context(opened)
                # One test loads or compiles the kernels, which would otherwise count as the first phase.
                backend.lowest(Search.given_each(Lists.empty(1), np.array([0])), Lists.singles(np.array([1])))
            self._testers[test, prior_weight] = Tester(
                backend, self._job, self._recipe.max_conditioning, self._problem.priors
            )
        return self._testers[test, prior_weight]

    def graph(self) -> Graph:
        problem, algorithm = self._problem, self._recipe.algorithm
        if len(problem.table.names) < 2:
            return Graph([], 0, [])
        if self._recipe.climbs:
            return Graph([(a, b, True) for a, b in self._job.stage("search", self._climb)["arcs"].tolist()], 0, [])
        tester = self._tester()
        if algorithm == "pc-stable":
            self._job.ranks.from_first(lambda: check_pc_memory(tester.backend, problem.priors, self._place))
        if len(problem.targets):
            return learn_neighbourhoods(tester, algorithm, problem.targets)
        return learn_graph(tester, algorithm)

    def log_p(self, graph: Graph) -> list[float]:
        """A blanket's members need not depend on the target given small sets, so they get none."""
        if not graph.edges or self._recipe.lists_blankets(self._problem):
            return [math.nan] * len(graph.edges)
        with self._job.phase("edge p-values"):
            return edge_log_p(self._tester(), graph.edge_array()[:, :2]).tolist()

    def _climb(self) -> Record:
        problem, recipe, (n_variables, n_rows) = self._problem, self._recipe, self._problem.table.codes.shape
        if not recipe.tests:
            n_bytes = 8.0 * n_variables * problem.priors.regulator.sum() * self._place.node_ranks
            what, remedy = f"{recipe.algorithm} on {n_variables:,} variables", "Use --algorithm mmhc, or --regulators."
            self._job.ranks.from_first(lambda: check_memory(float(n_bytes), what, remedy))
        skeleton = learn_skeleton(self._tester(), "mmpc") if recipe.tests else None
        if problem.gaussian:
            tester, score = self._tester(), Score("gaussian", n_rows, 2 + (problem.test == "fisher-z"))
        else:
            tester = self._tester("g2", recipe.prior_weight if recipe.score == "bdeu" else 0.0)
            score = Score(recipe.score, n_rows)
        with self._job.phase("search"):
            climb = Climb(tester, score, recipe.max_parents, skeleton)
            return {"arcs": climb.run(recipe.tabu_steps if recipe.algorithm == "tabu" else 0)}
