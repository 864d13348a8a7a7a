"""Where a picture puts each node: igraph lays out the connected parts, and those are set in rows."""

import random

import igraph
import numpy as np

from gpubn.arrays import Floats, Ints

ASPECT = 1.3  # the width of the whole over its height
MOST_FOR_STRESS = 400  # nodes; Kamada and Kawai's method is the tidiest, but takes cubic time
_N_PIVOTS = 40
_FORCE_STEPS = 1_000_000  # times nodes, which bounds the time
_GAP = 0.8  # between parts, in edge lengths


def place(n_nodes: int, ends: Ints) -> Floats:
    """Shape (nodes, 2), from (0, 0), in units of a typical edge. The same graph always gets the same places."""
    graph = igraph.Graph(n_nodes, ends.tolist())
    graph.vs["number"] = range(n_nodes)
    parts = sorted(graph.decompose(), key=lambda part: -part.vcount())
    igraph.set_random_number_generator(random.Random(0))
    try:
        layouts = [_lay_out(part, n_nodes) for part in parts]
    finally:
        igraph.set_random_number_generator(random)
    places = np.zeros((n_nodes, 2))
    for part, layout, corner in zip(parts, layouts, _in_rows([each.max(0) + _GAP for each in layouts]), strict=True):
        places[part.vs["number"]] = layout + corner
    return places


def _lay_out(part: igraph.Graph, n_in_all: int) -> Floats:
    n_nodes = part.vcount()
    if n_nodes == 2:
        return np.array([[0, 0], [0, 0.7]])
    start = _by_distances(part).tolist()
    if n_nodes <= MOST_FOR_STRESS:
        places = np.array(part.layout_kamada_kawai(seed=start).coords)
    else:
        n_steps = min(max(_FORCE_STEPS // n_in_all, 20), 500)
        places = np.array(part.layout_fruchterman_reingold(seed=start, niter=n_steps, start_temp=1.0).coords)
    places -= places.mean(0)
    places = places @ np.linalg.eigh(places.T @ places)[1][:, ::-1]  # lay the longest side flat
    ends = places[np.array(part.get_edgelist())]
    length = np.median(np.hypot(*(ends[:, 0] - ends[:, 1]).T))
    # A dense part has long edges, and would shrink to a blot.
    return (places - places.min(0)) / min(length, 2.5 * np.ptp(places[:, 0]) / np.sqrt(n_nodes))


def _by_distances(part: igraph.Graph) -> Floats:
    """A start without folds: the principal components of the distances from a few nodes."""
    n_nodes, rng = part.vcount(), np.random.default_rng(0)
    squares = np.square(np.array(part.distances(rng.permutation(n_nodes)[:_N_PIVOTS].tolist()), np.float64))
    squares -= squares.mean(0)
    squares -= squares.mean(1, keepdims=True)
    places = squares.T @ np.linalg.eigh(squares @ squares.T)[1][:, -2:]
    return places / places.std() * 0.6 * np.sqrt(n_nodes) + rng.normal(0, 0.3, places.shape)


def _in_rows(sizes: list[Floats]) -> list[tuple[float, float]]:
    """The corner of each box. The first is the largest, and the others fill the room beside it before that below."""
    if not sizes:
        return []
    widths, heights = np.array(sizes).T
    width = max(widths.max(), np.sqrt(1.15 * ASPECT * widths @ heights))
    corners, left, x, y, bottom = [(0.0, 0.0)], widths[0], widths[0], 0.0, 0.0
    for box_width, box_height in zip(widths[1:].tolist(), heights[1:].tolist(), strict=True):
        if x + box_width > width:
            x, y = left, bottom
        if left and (x + box_width > width or y >= heights[0]):
            left, x, y = 0.0, 0.0, max(bottom, heights[0])
        corners.append((x, y))
        x, bottom = x + box_width, max(bottom, y + box_height)
    return corners
