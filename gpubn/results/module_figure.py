"""A module as an SVG figure: its tree, then heat maps of its top regulators and of its genes."""

import base64
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from gpubn.arrays import Floats, Ints
from gpubn.options import check_whole
from gpubn.results.module_network import ModuleNetwork, Regulation
from gpubn.results.trees import WEIGHTED

MOST_REGULATORS = 10
SATURATION = 0.75  # standard deviations
_LEFT, _TOP, _LABELS, _ROW, _LEVEL, _TALLEST_MAP = 20, 66, 210, 12, 20, 720  # pixels
_RAMP = np.linspace(-1, 1, 255)[:, None]
_PALETTE = np.vstack([np.where(_RAMP < 0, -_RAMP * [30, 110, 255], _RAMP * [255, 225, 0]), [150, 150, 150]]).astype(
    np.uint8
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class FigureOptions:
    """
    Attributes:
        names: What to show in place of some genes' names.
        colors: A CSS colour for some observations, by name or by number from 0, for a strip under the map.
        cut_level: Draw only this many levels of the tree.
        global_mean: Centre the colours on the whole matrix, not on the module.
        regulator_mean: Centre each regulator's colours on itself.
        observation_names: Write them under the map, where they fit.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    colors: Mapping[Any, str] = field(default_factory=dict)
    cut_level: int | None = None
    global_mean: bool = False
    regulator_mean: bool = False
    observation_names: bool = True

    def __post_init__(self) -> None:
        check_whole("cut_level", self.cut_level, 1, optional=True)


class _Canvas:
    def __init__(self, n_columns: int) -> None:
        self.root = ElementTree.Element(
            "svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif", "font-size": "10"}
        )
        self.add("rect", width="100%", height="100%", fill="white")
        self.width = min(max(10 * n_columns, 560), 1200)
        self.column = self.width / n_columns

    def add(self, tag: str, text: str | None = None, **attributes: object) -> None:
        shown = {
            name.replace("_", "-"): f"{v:.1f}" if isinstance(v, float) else str(v) for name, v in attributes.items()
        }
        ElementTree.SubElement(self.root, tag, shown).text = text and _NOT_XML.sub("\ufffd", text)

    def x(self, position: float) -> float:
        return float(_LEFT + self.column * position)

    def heat_map(self, scaled: Floats, x: float, y: float, width: float, height: float) -> None:
        """-1 is blue, +1 is yellow, and missing is grey."""
        image = Image.fromarray(np.nan_to_num(np.clip(scaled, -1, 1) * 127 + 127.5, nan=255).astype(np.uint8))
        # Viewers would blur the cells if they had to enlarge them.
        image = image.resize(
            (max(image.width, 2 * round(width)), max(image.height, round(height))), Image.Resampling.NEAREST
        )
        image.putpalette(_PALETTE.tobytes())
        image.save(png := io.BytesIO(), "PNG", compress_level=1)
        source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
        self.add("image", x=x, y=y, width=width, height=height, preserveAspectRatio="none", href=source)

    def band(self, scaled: Floats, y: float, labels: list[str], bold: Ints | None = None) -> float:
        """A heat map with a label per row, if they fit. Returns its lower edge."""
        height = float(min(_ROW * len(scaled), _TALLEST_MAP))
        self.heat_map(scaled, _LEFT, y, self.width, height)
        row, x = height / len(scaled), _LEFT + self.width + 6
        for i, label in enumerate(labels if row >= 6 else [f"{len(labels):,} genes"]):
            weight = "bold" if bold is not None and bold[i] else "normal"
            size, middle = (min(row, 10.0), (i + 0.5) * row) if row >= 6 else (10.0, height / 2)
            self.add("text", label, x=x, y=y + middle + 0.35 * size, font_size=size, font_weight=weight)
        return y + height


def draw_modules(network: ModuleNetwork, regulation: Regulation, options: FigureOptions) -> list[str]:
    values = network.expression.values
    shown = [options.names.get(name, name) for name in network.expression.genes]
    overall = (float(np.nanmean(values)), float(np.nanstd(values))) if options.global_mean else None
    return [_draw(network, regulation, module, shown, overall, options) for module in range(network.members.n_rows)]


def _draw(
    network: ModuleNetwork,
    regulation: Regulation,
    module: int,
    shown: list[str],
    overall: tuple[float, float] | None,
    options: FigureOptions,
) -> str:
    forest, values, genes = regulation.forest, network.expression.values, network.members.row(module)
    trees = np.flatnonzero(forest.module == module)
    roots = np.searchsorted(forest.tree, trees)
    tree = int(trees[np.argmax(forest.middle[roots] < forest.end[roots])])  # the first that has a split
    order = forest.order[tree]
    canvas, cells = _Canvas(len(order)), values[genes][:, order]
    centre, spread = overall or (float(np.nanmean(cells)), float(np.nanstd(cells)))

    canvas.add(
        "text",
        f"Module {network.module_names[module]}: {len(genes):,} genes",
        x=_LEFT,
        y=26,
        font_size=16,
        font_weight="bold",
    )
    note = "Nodes name their most drawn regulator. Regulators in bold beat every random score."
    note = note if regulation.sampled else "A node sends the lower values of its regulator to the left."
    canvas.add("text", note, x=_LEFT, y=42, fill="#555")
    canvas.heat_map(_RAMP.T, _LEFT + canvas.width + 6, 16, 120, 10)
    for at, anchor, value in ((6, "start", centre - SATURATION * spread), (126, "end", centre + SATURATION * spread)):
        canvas.add("text", f"{value:.2f}", x=_LEFT + canvas.width + at, y=38, text_anchor=anchor, fill="#555")

    top, cuts = _draw_tree(canvas, regulation, tree, shown, options.cut_level)
    y, scores = top, network.scores()
    best = np.flatnonzero(scores.module == module)[:MOST_REGULATORS]
    if len(best):
        rows = values[scores.gene[best]][:, order]
        own = np.nanmean(rows, axis=1, keepdims=True), np.nanstd(rows, axis=1, keepdims=True)
        middle, scale = own if options.regulator_mean else (centre, spread)
        labels = [
            f"{shown[gene]} ({score:.1f})" for gene, score in zip(scores.gene[best], scores.score[best], strict=True)
        ]
        y = canvas.band((rows - middle) / (SATURATION * scale), y, labels, network.n_random_above[best] == 0) + 8
    y = canvas.band((cells - centre) / (SATURATION * spread), y, [shown[gene] for gene in genes])
    for position in cuts:
        canvas.add(
            "path",
            d=f"M{canvas.x(position):.1f} {top:.1f}V{y:.1f}",
            stroke="white",
            stroke_width=min(canvas.column / 4, 1.5),
        )

    y = _draw_observations(canvas, [(int(o), network.expression.observations[o]) for o in order], y + 3, options)
    width, height = _LEFT + canvas.width + _LABELS, round(y + 14)
    canvas.root.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    return ElementTree.tostring(canvas.root, encoding="unicode") + "\n"


def _draw_tree(
    canvas: _Canvas, regulation: Regulation, tree: int, shown: list[str], cut_level: int | None
) -> tuple[float, list[int]]:
    """A node stands above the border between its children. Returns the lower edge, and those borders."""
    candidates, forest, splits = regulation
    inner = forest.middle < forest.end
    nodes = [(node, depth) for node, depth in forest.walk(tree) if depth <= (cut_level or depth)]
    drawn = {node for node, depth in nodes if inner[node] and depth != cut_level}
    level = min(_LEVEL, 280 / max(depth + 1 for _, depth in nodes))
    bottom, parents, path = _TOP + level * max(depth for _, depth in nodes), {}, ""
    split_of = np.cumsum(inner) - 1
    for node, depth in nodes:
        x = canvas.x(forest.middle[node] if node in drawn else (forest.first[node] + forest.end[node]) / 2)
        y, parents[depth] = _TOP + level * depth if node in drawn else bottom, x
        if depth:
            path += f"M{parents[depth - 1]:.1f} {_TOP + level * (depth - 1):.1f}H{x:.1f}V{y:.1f}"
        if node in drawn:
            label = shown[candidates[np.bincount(splits.regulator[split_of[node], WEIGHTED]).argmax()]]
            on_left = depth > 0 and x < parents[depth - 1]  # write away from the parent, where no line runs
            room = x - canvas.x(forest.first[node]) if on_left else canvas.x(forest.end[node]) - x
            if room > 6.2 * len(label) and level >= 12:
                canvas.add(
                    "text",
                    label,
                    x=x + (-3 if on_left else 3),
                    y=y - 3.0,
                    text_anchor="end" if on_left else "start",
                    font_size=9,
                )
    canvas.add("path", d=path, stroke="#333", fill="none")
    return float(bottom), [int(forest.middle[node]) for node in sorted(drawn)]


def _draw_observations(canvas: _Canvas, observations: list[tuple[int, str]], y: float, options: FigureOptions) -> float:
    colors = {str(key): color for key, color in options.colors.items()}
    by_name = any(not key.isdecimal() for key in colors) or (
        "0" not in colors and all(name in colors for _, name in observations)
    )
    for position, (number, name) in enumerate(observations):
        if color := colors.get(name if by_name else str(number)):
            canvas.add(
                "rect",
                x=canvas.x(position),
                y=y,
                width=canvas.column + 0.1,
                height=8,
                fill=re.sub(r"[^\w#]", "", color),
            )
    y += 11 * bool(colors)
    size = min(canvas.column, 9.0)
    if not options.observation_names or size < 4:
        return y
    for position, (_, name) in enumerate(observations):
        turned = f"translate({canvas.x(position + 0.5) + 0.35 * size:.1f} {y:.1f}) rotate(-90)"
        canvas.add("text", name, transform=turned, text_anchor="end", font_size=size)
    return y + 0.65 * size * max(len(name) for _, name in observations)
