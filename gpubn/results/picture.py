"""A network as a PNG or SVG picture. Lengths are in points."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline

from gpubn.arrays import Bools, Floats, Ints
from gpubn.files import PathLike, replacing
from gpubn.results.network import Network
from gpubn.results.placement import place
from gpubn.results.renaming import fit_for_xml
from gpubn.results.widths import edge_widths

EDGE_LENGTH, LONGEST_SIDE, MARGIN, CAPTION = 64, 1100, 44, 34
MOST_LABELS = 200
LONGEST_LABEL = 30  # characters
INK, ARC, UNDIRECTED, NODE = "#1c2733", "#66758a", "#d98324", "#2f6fb0"
_FONT_SIZE = 9
_STROKES_PER_OUTLINE = 500  # the renderer refuses an outline that crosses too many pixels
_SIDES = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (0.75, -0.75), (-0.75, -0.75), (0.75, 0.75), (-0.75, 0.75)])
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "gpubn", "text.parse_math": False, "text.usetex": False}


def write_picture(network: Network, path: PathLike) -> None:
    with matplotlib.rc_context(_STYLE), replacing(path) as partial:  # type: ignore[arg-type]
        _draw(network).savefig(partial, dpi=144, metadata={"Date": None})


def _draw(network: Network) -> Figure:
    """Variables without edges are only counted."""
    names = sorted({name for edge in network.edge_list for name in edge[:2]})
    number = {name: i for i, name in enumerate(names)}
    ends = np.array([(number[edge.source], number[edge.target]) for edge in network.edge_list], np.int64).reshape(-1, 2)
    places = place(len(names), ends)
    length = min(EDGE_LENGTH, LONGEST_SIDE / float(places.max(initial=1)))
    places = places * length + MARGIN
    width, height = np.maximum(places.max(0, initial=0) + MARGIN, (620, 0))
    figure = Figure(figsize=(width / 72, (height + CAPTION) / 72), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height + CAPTION, 0))
    axes.set_axis_off()

    degrees = np.bincount(ends.ravel(), minlength=len(names))
    zoom = max(min(length / EDGE_LENGTH, 12 / np.sqrt(len(names) + 1) + 0.02), 0.1) ** 0.7
    radii = zoom * np.minimum(2.5 + 1.5 * np.sqrt(degrees), 16)
    widths, meaning = edge_widths(network)
    _draw_edges(axes, network, places[ends], radii[ends[:, 1]], widths * zoom, zoom)
    axes.scatter(places[:, 0], places[:, 1], s=(2 * radii) ** 2, color=NODE, linewidths=0, zorder=3)
    n_labelled = _draw_labels(axes, names, places, radii, ends, degrees)

    n_alone = len(network.nodes) - len(names)
    notes = {
        "Orange edges are undirected.": not all(edge.directed for edge in network.edge_list),
        "Dashed ones join copies or blankets.": any(edge.kind != "edge" for edge in network.edge_list),
        meaning: bool(meaning),
        f"{n_labelled:,} of the best connected nodes are named.": n_labelled < len(names),
        f"Not drawn: {n_alone:,} without edges.": n_alone > 0,
    }
    axes.text(14, height + 8, str(network), size=11, weight="bold", color=INK)
    axes.text(14, height + 23, " ".join(note for note, holds in notes.items() if holds), size=8, color=ARC)
    return figure


def _draw_edges(axes: Axes, network: Network, ends: Floats, radii: Floats, widths: Floats, zoom: float) -> None:
    """Edges that look alike share an outline, since an artist for each would take minutes."""
    directed = np.array([edge.directed for edge in network.edge_list], np.bool_)
    dashed = np.array([edge.kind != "edge" for edge in network.edge_list], np.bool_)
    along = _unit(ends[:, 1] - ends[:, 0])
    tips, heads = ends[:, 1] - along * radii[:, None], along * (5 * zoom + 1.6 * widths)[:, None]
    lines = np.stack([ends[:, 0], tips - 0.9 * heads * directed[:, None]], axis=1)
    alpha = min(1.0, 0.25 + 2000 / (len(ends) + 1))
    for width, arc, dashes in sorted(set(zip(widths.tolist(), directed.tolist(), dashed.tolist(), strict=True))):
        alike = lines[(widths == width) & (directed == arc) & (dashed == dashes)]
        color, style = ARC if arc else UNDIRECTED, "--" if dashes else "-"
        _add_strokes(axes, alike, fill=False, color=color, lw=width, ls=style, alpha=alpha)
    across = 0.4 * heads[:, ::-1] * (1, -1)
    arrowheads = np.stack([tips, tips - heads + across, tips - heads - across], axis=1)
    _add_strokes(axes, arrowheads[directed], color=ARC, lw=0, alpha=alpha)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.hypot(*vectors.T), 1e-9)[:, None]


def _add_strokes(axes: Axes, strokes: Floats, **looks: Any) -> None:
    """From an array of shape (strokes, points, 2)."""
    for first in range(0, len(strokes), _STROKES_PER_OUTLINE):
        points = strokes[first : first + _STROKES_PER_OUTLINE]
        codes = np.full(points.shape[:2], Outline.LINETO)
        codes[:, 0] = Outline.MOVETO
        axes.add_artist(PathPatch(Outline(points.reshape(-1, 2), codes.ravel()), **looks))


def _draw_labels(axes: Axes, names: list[str], places: Floats, radii: Floats, ends: Ints, degrees: Ints) -> int:
    """The best connected first, each on the side of its node with the most room between the edges. Returns how many."""
    most = MOST_LABELS if len(names) <= MOST_LABELS else MOST_LABELS // 4
    chosen = np.argsort(-degrees, kind="stable")[:most]
    taken = np.column_stack([places[chosen], radii[chosen], radii[chosen]])  # centres and half sizes
    background = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.75}
    for rank, node in enumerate(chosen.tolist()):
        label = fit_for_xml(" ".join(names[node].split()))
        label = label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"
        half = np.array([0.32 * len(label), 0.6]) * _FONT_SIZE
        spokes = places[ends[:, ::-1][ends == node]] - places[node]
        nearest_edge = (_SIDES @ _unit(spokes).T).max(1)  # the cosine of the angle to it
        sides = _SIDES[np.argsort(np.maximum(nearest_edge, 0.3), kind="stable")]
        centres = places[node] + sides * (radii[node] + 1.5) + np.sign(sides) * half
        if (free := _are_free(centres, half, np.delete(taken, rank, 0))).any() or len(names) <= MOST_LABELS:
            x, y = centres[free.argmax()]
            axes.text(x, y, label, size=_FONT_SIZE, color=INK, ha="center", va="center", bbox=background, zorder=4)
            taken = np.vstack([taken, [x, y, *half]])
    return len(taken) - len(chosen)


def _are_free(centres: Floats, half: Floats, taken: Floats) -> Bools:
    return (np.abs(centres[:, None] - taken[:, :2]) - half - taken[:, 2:]).max(2).min(1) >= 0
