"""Each family's parameters, from the observations in which all its members are present."""

import math
from collections.abc import Sequence

import numpy as np

from gpubn.arrays import MISSING, Codes, Floats, Ints
from gpubn.errors import InputError, some, warn
from gpubn.memory import check_memory
from gpubn.simulation.model import LARGEST_TABLE, MOST_PARENTS, GaussianNode, Node
from gpubn.tables.continuous import COPY_TOLERANCE

Parents = Sequence[tuple[int, ...]]

_SPARSER = "Learn a sparser network (a lower --alpha, or --max-parents), or use fewer levels."


def table_cells(family: Codes, shape: tuple[int, ...]) -> Ints:
    """The cell of each complete observation. `family` has a row per parent, and then the child's."""
    return np.ravel_multi_index(tuple(family[:, (family != MISSING).all(0)]), shape)


def estimate_tables(
    names: list[str], parents: Parents, codes: Codes, levels: list[tuple[str, ...]], prior_weight: float
) -> list[Node]:
    """The posterior mean under a BDeu prior, which for a weight of 0 is the maximum likelihood."""
    shapes = [tuple(len(levels[member]) for member in (*family, child)) for child, family in enumerate(parents)]
    _check_sizes(names, shapes)
    nodes, guessed = [], []
    for child, (name, family, shape) in enumerate(zip(names, parents, shapes, strict=True)):
        size = math.prod(shape)
        counts = np.bincount(table_cells(codes[[*family, child]], shape), minlength=size).reshape(shape)
        unseen = counts.sum(-1, keepdims=True) == 0
        weights = counts + prior_weight / size + unseen
        guessed += [name] * bool(unseen.any())
        nodes.append(Node(name, levels[child], family, weights / weights.sum(-1, keepdims=True)))
    if guessed:
        warn(f"Some combinations of parents' levels never occur, and get equal probabilities, for {some(guessed)}.")
    return nodes


def _check_sizes(names: list[str], shapes: list[tuple[int, ...]]) -> None:
    for name, shape in zip(names, shapes, strict=True):
        if math.prod(shape) > LARGEST_TABLE or len(shape) - 1 > MOST_PARENTS:
            raise InputError(
                f"The table of {name!r} would have {len(shape) - 1:,} parents and {math.prod(shape):,} cells; the "
                f"limits are {MOST_PARENTS} and {LARGEST_TABLE:,}. {_SPARSER}"
            )
    sizes = [*map(math.prod, shapes)]
    check_memory(8 * sum(sizes), f"A model whose largest table is that of {names[np.argmax(sizes)]!r}", _SPARSER)


def estimate_gaussians(names: list[str], parents: Parents, values: Floats) -> list[GaussianNode]:
    """Least squares, with the unbiased variance of the residuals."""
    return [
        _regress(name, family, values[[*family, child]])
        for child, (name, family) in enumerate(zip(names, parents, strict=True))
    ]


def _regress(name: str, parents: tuple[int, ...], family: Floats) -> GaussianNode:
    family = family[:, ~np.isnan(family).any(0)]
    if (n_rows := family.shape[1]) < len(parents) + 2:
        raise InputError(
            f"{name!r} and its {len(parents):,} parent(s) are present together in {n_rows:,} observation(s), and a "
            f"regression needs {len(parents) + 2:,}. Give more data, or a sparser network."
        )
    means, ranges = family.mean(1), np.ptp(family, axis=1)
    units = np.where(ranges > 0, ranges, np.inf)  # so that the solver's rank does not depend on them
    scaled = (family - means[:, None]) / units[:, None]
    slopes, _, rank, _ = np.linalg.lstsq(scaled[:-1].T, scaled[-1])
    unexplained = float(np.square(scaled[-1] - slopes @ scaled[:-1]).sum())
    exact = unexplained <= COPY_TOLERANCE * np.square(scaled[-1]).sum()
    sd = 0.0 if exact else float(ranges[-1]) * math.sqrt(unexplained / (n_rows - rank - 1))
    coefficients = slopes * ranges[-1] / units[:-1]
    return GaussianNode(name, parents, float(means[-1] - coefficients @ means[:-1]), coefficients, sd)
