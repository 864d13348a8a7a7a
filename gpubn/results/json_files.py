"""The JSON files, which hold a network or a model whole."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from gpubn.arrays import MISSING
from gpubn.errors import InputError, some
from gpubn.files import PathLike, replacing
from gpubn.results.model import Model
from gpubn.results.network import Confidence, Edge, Kind, Network
from gpubn.simulation.model import GaussianNode, Node, sums_to_one
from gpubn.tables.cells import read_bytes

FORMAT_VERSION = 1
NETWORK, MODEL = "gpubn network", "gpubn model"

Number = float | Literal["inf", "-inf"] | None  # JSON has neither infinity nor NaN


class _Family(Struct):
    name: str
    parents: list[str]


class _Table(_Family):
    levels: Annotated[tuple[str, ...], Meta(min_length=1, max_length=MISSING)]
    probabilities: list[Annotated[float, Meta(ge=0, le=1)]]  # the variable's own level changes fastest
    cuts: list[float] | None


class _Gaussian(_Family):
    intercept: float
    coefficients: list[float]
    sd: Annotated[float, Meta(ge=0)]


class _Parameters(Struct):
    summary: dict[str, Any]
    tables: list[_Table]
    gaussians: list[_Gaussian]


class _Head(Struct):
    format: str
    format_version: int


class _Document(_Head, omit_defaults=True):
    nodes: tuple[str, ...]
    edges: list[tuple[str, str, bool, Kind]]
    measures: dict[str, list[Number]]
    confidence: list[tuple[str, str, float, float]]
    summary: dict[str, Any]
    model: _Parameters | None = None


class _Phase(Struct):
    seconds: float


class _Device(Struct):
    by_rank: list[str] = []


class _Summary(Struct):
    """The entries that fitting and the report rely on."""

    settings: dict[str, Any] = {}
    versions: dict[str, Any] = {}
    data: dict[str, Any] = {}
    device: _Device = msgspec.field(default_factory=_Device)
    seconds: float = 0.0
    phases: dict[str, _Phase] = {}
    warnings: list[str] = []


def json_number(number: float) -> Any:
    return float(number) if math.isfinite(number) else None if math.isnan(number) else str(number)


def write_json(result: Network | Model, path: PathLike) -> None:
    network, parameters = (result.network, _parameters(result)) if isinstance(result, Model) else (result, None)
    measures = {name: [*map(json_number, column)] for name, column in network.measures.items()}
    graph = network.nodes, list(network.edge_list), measures, list(network.confidence), network.summary
    document = _Document(MODEL if parameters else NETWORK, FORMAT_VERSION, *graph, parameters)  # type: ignore[arg-type]
    with replacing(path) as partial:
        partial.write_bytes(msgspec.json.encode(document, enc_hook=lambda numpy: numpy.tolist()) + b"\n")


def _parameters(model: Model) -> _Parameters:
    cuts = {name: borders.tolist() for name, borders in model.cuts.items()}
    tables = [
        _Table(node.name, model.parents(node), node.levels, node.probabilities.ravel().tolist(), cuts.get(node.name))
        for node in model.tables
    ]
    gaussians = [
        _Gaussian(node.name, model.parents(node), node.intercept, node.coefficients.tolist(), node.sd)
        for node in model.gaussians
    ]
    return _Parameters(model.summary, tables, gaussians)


def read_json(path: Path) -> Network | Model:
    data = read_bytes(path)
    try:
        head = msgspec.json.decode(data, type=_Head)
        _require(head.format in (NETWORK, MODEL), f"its format is {head.format!r}")
        if head.format_version <= FORMAT_VERSION:
            document = msgspec.json.decode(data, type=_Document)
            network = _network(document)
            return _model(network, document.model) if document.model else network
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(
            f"{path} is not a network or model as gpubn writes them: {error}. Give a whole file that -o wrote."
        ) from None
    raise InputError(
        f"{path} has format {head.format_version}, and this gpubn reads up to {FORMAT_VERSION}. Upgrade it."
    )


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _network(document: _Document) -> Network:
    names, edges = set(document.nodes), tuple(Edge(*edge) for edge in document.edges)
    strangers = sorted({name for edge in edges for name in edge[:2]} - names)
    _require(not strangers, f"{some(strangers)} has edges, but is no node")
    _require(len(names) == len(document.nodes), "a node is listed twice")
    pairs = {frozenset(edge[:2]) for edge in edges if edge.source != edge.target}
    _require(len(pairs) == len(edges), "an edge is a loop, or is listed twice")
    _require(
        all(len(column) == len(edges) for column in document.measures.values()), "a measure needs a value per edge"
    )
    _require(document.measures.keys().isdisjoint(Edge._fields), "a measure has the name of another column")
    msgspec.convert(document.summary, _Summary)
    measures = {
        name: [math.nan if number is None else float(number) for number in column]
        for name, column in document.measures.items()
    }
    return Network(
        document.nodes, edges, document.summary, measures, tuple(Confidence(*c) for c in document.confidence)
    )


def _model(network: Network, parameters: _Parameters) -> Model:
    tables, gaussians = parameters.tables, parameters.gaussians
    _require(bool(tables) != bool(gaussians), "a model needs either tables or gaussians")
    msgspec.convert(parameters.summary, _Summary)
    families = tables or gaussians
    arcs = tuple(Edge(parent, node.name, True) for node in families for parent in node.parents)
    graph = Network(tuple(node.name for node in families), arcs)
    same_arcs = [edge[:3] for edge in graph.edge_list] == [edge[:3] for edge in network.edge_list]
    _require(graph.nodes == network.nodes and same_arcs, "the parameters belong to another graph")
    number = {node.name: i for i, node in enumerate(families)}
    parents = [tuple(number[parent] for parent in node.parents) for node in families]
    if tables:
        nodes = [_table(node, family, tables) for node, family in zip(tables, parents, strict=True)]
        cuts = {node.name: np.array(node.cuts) for node in tables if node.cuts is not None}
        model = Model(network, nodes, cuts, parameters.summary)
    else:
        model = Model(network, [*map(_gaussian, gaussians, parents)], {}, parameters.summary)
    model.order("it")
    return model


def _table(node: _Table, parents: tuple[int, ...], tables: list[_Table]) -> Node:
    shape = *(len(tables[parent].levels) for parent in parents), len(node.levels)
    _require(len(set(node.levels)) == len(node.levels), f"{node.name!r} repeats a level")
    _require(len(node.probabilities) == math.prod(shape), f"{node.name!r} needs {math.prod(shape):,} probabilities")
    table = np.reshape(node.probabilities, shape)
    _require(sums_to_one(table), f"the probabilities of {node.name!r} do not sum to 1")
    if node.cuts is not None:
        in_order = len(node.cuts) == shape[-1] - 1 and node.cuts == sorted(node.cuts)
        _require(in_order, f"{node.name!r} needs a rising cut between each two levels")
    return Node(node.name, node.levels, parents, table)


def _gaussian(node: _Gaussian, parents: tuple[int, ...]) -> GaussianNode:
    _require(len(node.coefficients) == len(parents), f"{node.name!r} needs a coefficient per parent")
    return GaussianNode(node.name, parents, node.intercept, np.array(node.coefficients, np.float64), node.sd)
