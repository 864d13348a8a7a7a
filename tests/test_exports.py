"""Our files, as other programs and `gpubn.load` read them."""

import contextlib
import dataclasses
import gzip
import json
import shutil
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from helpers import ROOT, arcs, run
from hypothesis import given, settings
from hypothesis import strategies as st
from odd_names import AWKWARD, NAMES
from PIL import Image

import gpubn
from gpubn import Edge, Network
from gpubn.results.formats import WRITERS, writer_for

pytestmark = pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")

STORED = ROOT / "tests" / "stored"
READ_BIF_IN_R = """
fit <- bnlearn::read.bif(commandArgs(TRUE)[1])
for (node in fit) cat(node$node, paste(node$parents, collapse = " "), paste(dimnames(node$prob)[[1]], collapse = " "),
                      paste0(paste(sprintf("%.17g", node$prob), collapse = " "), "\\n"), sep = "|")
"""


def read_table(path, **options):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False, **options)


def assert_same_nodes(found, expected):
    for node, other in zip(found.nodes, expected.nodes, strict=True):
        np.testing.assert_equal(tuple(node), tuple(other))


@pytest.fixture(scope="module")
def model():
    """The awkward names are levels too, and one variable has two parents of unequal sizes."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.choice(np.roll(NAMES, -i)[: 2 + i % 3], 300) for i, name in enumerate(NAMES)})
    return Network(NAMES, (*AWKWARD.edge_list, Edge("NA", "node", True))).fit(data, prior_weight=0.001)


@pytest.fixture(scope="module")
def bif(model, tmp_path_factory):
    """The file, and the original of each (variable or "", written name)."""
    path = tmp_path_factory.mktemp("bif") / "m.bif"
    with pytest.warns(gpubn.GpubnWarning, match="m.bif.names.tsv lists them all"):
        model.save(path)
    mapping = {(row.level_of, row.written): row.original for row in read_table(f"{path}.names.tsv").itertuples()}
    return path, lambda written, level_of="": mapping.get((level_of, written), written)


def test_pgmpy_reads_our_bif(model, bif):
    from pgmpy.readwrite import BIFReader

    path, original = bif
    tables = {original(table.variable): table for table in BIFReader(str(path)).get_model().cpds}
    assert set(tables) == set(NAMES)
    for node in model.nodes:
        table = tables[node.name]
        assert [*map(original, table.variables[1:])] == model.parents(node)
        assert tuple(original(level, table.variable) for level in table.state_names[table.variable]) == node.levels
        np.testing.assert_array_equal(np.moveaxis(table.values, 0, -1), node.probabilities)


def test_bnlearn_reads_our_bif(model, bif, tmp_path):
    if not shutil.which("Rscript") or run("Rscript", "-e", "library(bnlearn)").returncode:
        pytest.skip("R with bnlearn is not on the PATH")
    path, original = bif
    (tmp_path / "read.R").write_text(READ_BIF_IN_R)
    lines = run("Rscript", tmp_path / "read.R", path, check=True).stdout.splitlines()
    for line, node in zip(lines, model.nodes, strict=True):
        name, parents, levels, numbers = line.split("|")
        assert (original(name), [*map(original, parents.split())]) == (node.name, model.parents(node))
        assert tuple(original(level, name) for level in levels.split()) == node.levels
        expected = np.moveaxis(node.probabilities, -1, 0).ravel("F")
        np.testing.assert_allclose(np.array(numbers.split(), float), expected, rtol=1e-12)


def test_a_bif_file_loads_under_its_own_names(model, bif):
    assert_same_nodes(gpubn.load(bif[0]), model)


def test_a_mapping_goes_with_its_file(model, tmp_path):
    model.save(tmp_path / "m.bif")
    (tmp_path / "m.bif.names.tsv").write_text("written\toriginal\tlevel_of\n_b_\n")
    with pytest.raises(gpubn.InputError, match="names.tsv, line 2"):
        gpubn.load(tmp_path / "m.bif")
    gpubn.simulate(observations=1).model.save(tmp_path / "m.bif")
    assert [path.name for path in tmp_path.iterdir()] == ["m.bif"]


def test_networkx_reads_our_graphml(tmp_path):
    AWKWARD.save(tmp_path / "n.graphml")
    graph, expected = nx.read_graphml(tmp_path / "n.graphml"), AWKWARD.to_networkx()
    assert dict(graph.nodes(data="label")) == {name: name for name in NAMES}
    assert dict(graph.edges) == {edge[:2]: expected.edges[edge[:2]] for edge in AWKWARD.edge_list}
    assert [path.name for path in tmp_path.iterdir()] == ["n.graphml"]


def test_names_that_xml_cannot_hold_are_mapped(tmp_path):
    with pytest.warns(gpubn.GpubnWarning, match="cannot hold 2 name"):
        Network(("a\x01", "a\x02", "b\r\n"), ()).save(tmp_path / "n.graphml")
    mapping = read_table(tmp_path / "n.graphml.names.tsv")
    assert mapping.original.tolist() == ["a\x01", "a\x02"]
    assert list(nx.read_graphml(tmp_path / "n.graphml")) == [*mapping.written, "b\r\n"]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_reads_the_measures(tmp_path):
    AWKWARD.save(tmp_path / "n.dot")
    drawn = json.loads(run("dot", "-Tjson", tmp_path / "n.dot", check=True).stdout)["edges"]
    found = sorted((float(edge["strength"]), float(edge["penwidth"])) for edge in drawn if "strength" in edge)
    strengths, widths = zip(*found, strict=True)
    assert list(strengths) == sorted(AWKWARD.edges.strength.dropna())
    assert list(widths) == sorted(widths) and widths[0] < widths[-1]


def test_adjacency_matrices(tmp_path):
    expected = nx.to_numpy_array(AWKWARD.to_networkx(), AWKWARD.nodes, dtype=int)
    for name in ("n.mtx", "n.adjacency.tsv"):
        AWKWARD.save(tmp_path / name)
    np.testing.assert_array_equal(scipy.io.mmread(tmp_path / "n.mtx", spmatrix=False).toarray(), expected)
    assert tuple(read_table(tmp_path / "n.mtx.names.tsv").original) == AWKWARD.nodes
    dense = read_table(tmp_path / "n.adjacency.tsv", index_col=0)
    assert tuple(dense.index) == tuple(dense.columns) == AWKWARD.nodes
    np.testing.assert_array_equal(dense.astype(int), expected)


def test_a_spreadsheet_gets_text_or_the_user_a_warning(tmp_path):
    AWKWARD.save(tmp_path / "n.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "n.xlsx").active["A2:B21"] for cell in row]
    assert {(cell.value, cell.data_type) for cell in cells} == {(name, "s") for name in NAMES}
    with pytest.warns(gpubn.GpubnWarning, match=r"would take '=1\+1' in .*n.csv for a formula"):
        AWKWARD.save(tmp_path / "n.csv")


@pytest.mark.parametrize("suffix", ["tsv", "csv", "xlsx", "json"])
def test_edges_load_with_their_kinds_and_measures(tmp_path, suffix):
    AWKWARD.save(tmp_path / f"n.{suffix}")
    pd.testing.assert_frame_equal(gpubn.load(tmp_path / f"n.{suffix}").edges, AWKWARD.edges)


@settings(max_examples=60)
@given(st.lists(st.text(min_size=1, max_size=4), min_size=2, max_size=4, unique=True))
def test_any_names_survive_json_and_bif(tmp_path_factory, names):
    network = Network(tuple(names), (Edge(*names[:2], True),))
    fitted = network.fit(pd.DataFrame(dict.fromkeys(names, names), dtype=object))
    for name in ("any.json", "any.bif"):
        fitted.save(path := tmp_path_factory.getbasetemp() / name)
        assert_same_nodes(gpubn.load(path), fitted)


def test_json_holds_everything(tmp_path):
    network = dataclasses.replace(AWKWARD, nodes=(*NAMES, "alone"))
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(30, len(network.nodes))), columns=network.nodes)
    network.save(tmp_path / "n.json")
    (tmp_path / "n.json.gz").write_bytes(gzip.compress((tmp_path / "n.json").read_bytes()))
    json.loads((tmp_path / "n.json").read_bytes(), parse_constant=pytest.fail)
    np.testing.assert_equal(vars(gpubn.load(tmp_path / "n.json.gz")), vars(network))
    for fitted in (network.fit(data), network.fit(data, discretize="quantile")):
        fitted.save(tmp_path / "m.json")
        again = gpubn.load(tmp_path / "m.json")
        assert_same_nodes(again, fitted)
        np.testing.assert_equal(*((vars(each.network), each.cuts, each.summary) for each in (again, fitted)))


def test_files_of_format_1_open():
    network = gpubn.load(STORED / "network-1.json")
    assert network.nodes == ("HLA-A", "alone", "b", "c") and network.strengths.strength.tolist() == [1, 0.75, 0.25]
    assert network.edges.to_numpy().tolist() == [
        ["HLA-A", "b", True, "edge", 1, 0.875],
        ["b", "c", False, "edge", 0.75, 0.5],
    ]
    for name in ("model-1.json", "model-1.bif"):
        tables = gpubn.load(STORED / name)
        assert arcs(tables.network) == {("HLA-A", "b"), ("b", "c")}
        assert tables.parameters("b").loc["bin1"].to_numpy().ravel().tolist() == [0.75, 0.25]
    assert gpubn.load(STORED / "model-1.json").cuts["HLA-A"].tolist() == [4.5]
    assert gpubn.load(STORED / "model-1-gaussian.json").parameters("HLA-A").iloc[:, 0].tolist() == pytest.approx(
        [4.5, 6**0.5]
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version":1', '"format_version":2', "has format 2.*Upgrade"),
        ('"format":"gpubn model",', "", "missing required field `format`"),
        ('"nodes":["HLA-A",', '"nodes":[', "'HLA-A' has edges, but is no node"),
        ('"parents":["HLA-A"]', '"parents":["c"]', "belong to another graph"),
        ('"probabilities":[0.75,', '"probabilities":[0.5,', "do not sum to 1"),
        ('"cuts":[4.5]', '"cuts":[]', "needs a rising cut"),
    ],
)
def test_wrong_json(tmp_path, old, new, message):
    (tmp_path / "m.json").write_text((STORED / "model-1.json").read_text().replace(old, new))
    with pytest.raises(gpubn.InputError, match=message):
        gpubn.load(tmp_path / "m.json")


def places_in(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places_in(value[key])


@settings(max_examples=400)
@given(
    st.sampled_from(["model-1.json", "model-1-gaussian.json"]),
    st.randoms(use_true_random=True),
    st.sampled_from([None, -1, 0.5, True, "b", "", [], {}, ["b"], ["b", "b"], [[]], {"b": 1}]),
)
def test_fuzzed_json_gives_a_usable_model_or_a_clear_error(tmp_path_factory, name, rng, value):
    document, path = json.loads((STORED / name).read_bytes()), tmp_path_factory.getbasetemp() / "fuzzed.json"
    holder, key = rng.choice(list(places_in(document)))
    holder[key] = value
    path.write_text(json.dumps(document))
    with contextlib.suppress(gpubn.InputError):
        assert gpubn.fit(path, gpubn.simulate(path, observations=30).data).names == ["HLA-A", "alone", "b", "c"]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 5), st.sampled_from([*'",;\t\n\r#0x', ""])), max_size=3))
def test_fuzzed_edge_lists_give_a_network_or_a_clear_error(tmp_path_factory, edits):
    text = 'source,target,directed,kind,strength\na,b,true,edge,0.5\n"c,",b,false,copy,NA\nb,d,true,edge,1\n'
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    (path := tmp_path_factory.getbasetemp() / "fuzzed.csv").write_text(text)
    with contextlib.suppress(gpubn.InputError):
        network = gpubn.load(path)
        assert {*network.edges.source, *network.edges.target} <= set(network.nodes)


def test_pictures_show_the_names_as_text(tmp_path):
    AWKWARD.save(tmp_path / "n.svg")
    texts = {element.text for element in ElementTree.parse(tmp_path / "n.svg").iterfind(".//{*}text")}
    assert {name.replace("\t", " ") for name in NAMES} < texts
    AWKWARD.save(tmp_path / "n.png")
    colours = {colour[:3] for _, colour in Image.open(tmp_path / "n.png").getcolors(2**24)}
    assert {(0x2F, 0x6F, 0xB0), (0xD9, 0x83, 0x24), (0x66, 0x75, 0x8A)} < colours  # nodes, undirected edges, arcs


@given(st.integers(0, 10**6))
@settings(max_examples=15)
def test_nodes_get_places_of_their_own(seed):
    from scipy.spatial.distance import pdist

    from gpubn.results.placement import place

    ends = np.array(nx.gnm_random_graph(90, 50, seed).edges)
    used, ends = np.unique(ends, return_inverse=True)
    assert pdist(place(len(used), ends.reshape(-1, 2))).min() > 0.05


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITERS if suffix != ".bif"])
def test_equal_graphs_are_equal_files_even_without_edges(tmp_path, suffix):
    for edges in ((Edge("a", "b", True), Edge("c", "b", False)), ()):
        Network(tuple("abc"), edges).save(first := tmp_path / f"first{suffix}")
        Network(tuple("cba"), edges[::-1]).save(second := tmp_path / f"second{suffix.upper()}")
        assert first.read_bytes() == second.read_bytes() != b""


def test_what_cannot_be_written_or_read_is_named(tmp_path, monkeypatch):
    with pytest.raises(gpubn.InputError, match="needs probabilities"):
        AWKWARD.save(tmp_path / "n.bif")
    with pytest.raises(gpubn.InputError, match="does not read .graphml"):
        gpubn.load(tmp_path / "n.graphml")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(gpubn.SetupError, match="needs igraph and matplotlib.*plot extra"):
        writer_for("n.png")
    assert not list(tmp_path.iterdir())
