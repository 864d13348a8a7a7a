"""Networks as objects and files, and the distance between two."""

import json
import shutil

import networkx as nx
import pandas as pd
import plain
import pytest
from helpers import arcs, run
from hypothesis import given
from hypothesis import strategies as st
from odd_names import AWKWARD, NAMES

import gpubn
from gpubn import Edge, Network
from gpubn.files import replacing, replacing_files
from gpubn.results.compare import equivalence_class
from gpubn.results.edge_lists import read_network

pytestmark = pytest.mark.filterwarnings("ignore:A spreadsheet would take")


def graph(text):
    """From "ab> bc-"."""
    return Network(tuple("abcde"), tuple(Edge(a, b, mark == ">") for a, b, mark in text.split()))


def test_edges_are_sorted_and_typed():
    network = graph("dc- ba> ae>")
    assert network.edges.to_numpy().tolist() == [
        ["a", "e", True, "edge"],
        ["b", "a", True, "edge"],
        ["c", "d", False, "edge"],
    ]
    assert graph("").edges.dtypes.equals(network.edges.dtypes)
    assert list(network.to_networkx().edges(data="directed")) == [
        ("a", "e", True),
        ("b", "a", True),
        ("c", "d", False),
        ("d", "c", False),
    ]


@pytest.mark.parametrize(("suffix", "separator"), [("tsv", "\t"), ("csv", ",")])
def test_names_survive_a_table(tmp_path, suffix, separator):
    path = tmp_path / f"network.{suffix}"
    AWKWARD.save(path)
    assert read_network(path) == AWKWARD
    names, gaps = {"source": str, "target": str}, dict.fromkeys(AWKWARD.measures, "NA")
    frame = pd.read_csv(path, sep=separator, dtype=names, keep_default_na=False, na_values=gaps)
    pd.testing.assert_frame_equal(frame, AWKWARD.edges)


def test_dot(tmp_path):
    Network(("a", 'b"', "c"), (Edge("a", 'b"', True), Edge("c", "a", False))).save(tmp_path / "n.dot")
    assert (tmp_path / "n.dot").read_text().splitlines()[2:-1] == [
        '  "a";', '  "b\\"";', '  "c";', '  "a" -> "b\\"";', '  "a" -> "c" [dir=none];'
    ]  # fmt: skip


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_the_names(tmp_path):
    AWKWARD.save(tmp_path / "n.dot")
    drawn = json.loads(run("dot", "-Tjson", tmp_path / "n.dot").stdout)
    assert {node["_ldraw_"][-1]["text"] for node in drawn["objects"]} == set(NAMES)
    assert len(drawn["edges"]) == len(AWKWARD.edge_list)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "n.tsv").write_text("old")
    with pytest.raises(gpubn.InputError, match="No space left"), replacing(tmp_path / "n.tsv") as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("n.tsv", "old")]


def test_a_folder_changes_only_once_all_its_files_are_written(tmp_path):
    def contents():
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    for name in ("a.tsv", "b.tsv", "notes.txt"):
        (tmp_path / name).write_text("old")
    with pytest.raises(gpubn.InputError, match="No space left"), replacing_files(tmp_path, ["*.tsv"]) as staged:
        (staged / "a.tsv").write_text("half")
        raise OSError(28, "No space left on device")
    assert contents() == {"a.tsv": "old", "b.tsv": "old", "notes.txt": "old"}
    with replacing_files(tmp_path, ["*.tsv"]) as staged:
        (staged / "a.tsv").write_text("new")
    assert contents() == {"a.tsv": "new", "notes.txt": "old"}


def test_the_direction_follows_an_edge_that_is_turned():
    network = Network(("a", "b"), (Edge("b", "a", False),), measures={"direction": [0.75]})
    assert network.edges.to_numpy().tolist() == [["a", "b", False, "edge", 0.25]]
    assert list(network.to_networkx().edges(data="direction")) == [("a", "b", 0.25), ("b", "a", 0.75)]


def test_strengths():
    assert AWKWARD.strengths.to_dict("records") == [pair._asdict() for pair in AWKWARD.confidence]
    assert graph("").strengths.dtypes.equals(AWKWARD.strengths.dtypes)


def test_comparison():
    comparison = gpubn.compare(graph("ac> bc- de- ad-"), graph("ac> bc> cd> de>"))
    assert comparison == gpubn.Comparison(0.75, 0.75, 1.0, 0.25, shd=4, extra=1, missing=1, misdirected=2, correct=1)
    assert gpubn.compare(graph(""), graph("ab>")).precision is None


def test_equivalent_dags_are_equal_unless_taken_as_given():
    assert gpubn.compare(graph("ab> bc>"), graph("cb> ba>")).shd == 0
    assert gpubn.compare(graph("ab> bc>"), graph("cb> ba>"), as_given=True).shd == 2


@given(st.integers(0, 10**6))
def test_equivalence_classes(seed):
    truth = gpubn.simulate(nodes=12, mean_parents=2, max_parents=5, observations=1, seed=seed).truth
    assert arcs(equivalence_class(truth)) == plain.cpdag(nx.DiGraph(arcs(truth)))


@pytest.mark.parametrize(
    "text",
    [
        "from,to\na,b\nb,a\nb,c\nc,c\n",
        '\ufeff"","from","to"\r\n"1","a","b"\r\n"2","b","a"\r\n"3","b","c"\r\n',
        "My network\n\nTarget;Source;Directed\na; b; FALSE\n\nc; b; TRUE\n",
    ],
)
def test_edge_lists_of_other_programs(tmp_path, text):
    (tmp_path / "edges.csv").write_bytes(text.encode())
    assert read_network(tmp_path / "edges.csv").edge_list == graph("ab- bc>").edge_list


def test_a_network_without_edges_reads_back(tmp_path):
    graph("").save(tmp_path / "n.tsv")
    assert gpubn.compare(tmp_path / "n.tsv", graph("ab>")).missing == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nb,c\n", "source and target"),
        ("from,to\na,b\nb,c\nc\n", "line 4"),
        ("from,to,directed\na,b,maybe\n", "'maybe'"),
        ("from,to,strength\na,b,high\n", "line 2: strength must be a number"),
    ],
)
def test_wrong_edge_lists(tmp_path, text, message):
    (tmp_path / "edges.csv").write_text(text)
    with pytest.raises(gpubn.InputError, match=message):
        read_network(tmp_path / "edges.csv")
