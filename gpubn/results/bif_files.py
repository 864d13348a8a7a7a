"""Models as BIF files that bnlearn and pgmpy both read, and back again under their own names."""

import functools
import itertools
import re
from pathlib import Path

import msgspec

from gpubn.errors import InputError
from gpubn.files import PathLike
from gpubn.results.model import Model
from gpubn.results.network import Network
from gpubn.results.renaming import Renamed, mapping_path, read_mapping, stand_ins, write_with_mapping
from gpubn.simulation.bif import read_bif

FORMAT_VERSION = 1
_NOT_IN_NAMES = re.compile(r"\W", re.ASCII)  # bnlearn stops at a parent with even a hyphen or a full stop
_NOT_IN_LEVELS = re.compile(r"[^\w.+<>=-]", re.ASCII)
_KEYWORD_AND_NUMBER = re.compile(r"(table|default)(?=[-+.eE\d])")  # where pgmpy would look for probabilities


def _mend(name: str, forbidden: re.Pattern[str] = _NOT_IN_NAMES) -> str:
    return _KEYWORD_AND_NUMBER.sub(r"\1_", forbidden.sub("_", name)) or "_"


def write_bif(model: Network | Model, path: PathLike) -> None:
    if isinstance(model, Network):
        raise InputError(f"{path} needs probabilities, and a network has none. Save network.fit(data) instead.")
    if model.gaussians:
        raise InputError(
            f"{path} can hold only tables, and this model is Gaussian. Use .json, or --discretize quantile."
        )
    names = stand_ins(model.names, _mend, str.lower)  # pgmpy ignores their case
    mend_levels = functools.cache(lambda levels: stand_ins(levels, lambda level: _mend(level, _NOT_IN_LEVELS)))
    levels = [mend_levels(node.levels) for node in model.tables]
    renamed = [*map(Renamed, names, model.names)]
    lines = [f"// gpubn model, format {FORMAT_VERSION}", "network unknown {", "}"]
    for node, name, own in zip(model.tables, names, levels, strict=True):
        renamed += [Renamed(written, original, name) for written, original in zip(own, node.levels, strict=True)]
        lines += [f"variable {name} {{", f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};", "}"]
    for node, name in zip(model.tables, names, strict=True):
        # The JSON encoder finds each number's shortest exact digits ten times as fast as `repr`.
        digits = msgspec.json.encode(node.probabilities.reshape(-1, len(node.levels)).tolist()).decode()
        rows = digits[2:-2].replace(",", ", ").split("], [")
        if node.parents:
            given = map(", ".join, itertools.product(*(levels[parent] for parent in node.parents)))
            lines.append(f"probability ( {name} | {', '.join(names[parent] for parent in node.parents)} ) {{")
            lines += [f"  ({labels}) {row};" for labels, row in zip(given, rows, strict=True)]
        else:
            lines += [f"probability ( {name} ) {{", f"  table {rows[0]};"]
        lines.append("}")
    write_with_mapping(path, "\n".join(lines) + "\n", renamed)


def read_model(path: Path) -> Model:
    originals = read_mapping(path)
    nodes = [
        node._replace(
            name=originals.get(("", node.name), node.name),
            levels=tuple(originals.get((node.name, level), level) for level in node.levels),
        )
        for node in read_bif(path)
    ]
    if any(len(set(names)) < len(names) for names in ([node.name for node in nodes], *(node.levels for node in nodes))):
        raise InputError(f"{mapping_path(path)} gives two names the same original. Correct it, or remove it.")
    model = Model.of(nodes)
    model.order(path)
    return model
