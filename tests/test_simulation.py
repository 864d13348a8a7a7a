"""Random networks, BIF files, and sampling from both."""

import contextlib

import networkx as nx
import pandas as pd
import pytest
from helpers import arcs
from hypothesis import given, settings
from hypothesis import strategies as st

import gpubn

BIF = """// a child declared before its parents
network "garden" { property "made up" ; }
variable wet { type discrete [ 2 ] { yes, no }; property position = (1, 2) ; }
variable rain { type discrete [ 3 ] { None, <5, 5-12 }; }
variable hose { type discrete [ 2 ] { on, off }; }
probability ( rain ) { table 0.5, 0.3, 0.2; }
/* the variable's own level changes slowest */
probability ( hose | rain ) { table 0.6 0.3 0.1 0.4 0.7 0.9; }
probability ( wet | hose, rain ) {
  (off, None) 0.0, 1.0;
  (off, <5) 0.5, 0.5;
  default 0.9, 0.1;
}
"""


@pytest.fixture
def simulate_text(tmp_path):
    def simulate(text, **options):
        (tmp_path / "n.bif").write_text(text)
        return gpubn.simulate(tmp_path / "n.bif", **options)

    return simulate


def test_samples_follow_the_tables(simulate_text):
    simulation = simulate_text(BIF, observations=100_000)
    data = simulation.data
    assert arcs(simulation.truth) == {("rain", "hose"), ("rain", "wet"), ("hose", "wet")}
    assert data.rain.value_counts(normalize=True, sort=False).tolist() == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    assert (data.hose == "on").groupby(data.rain).mean().tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.01)
    wet = (data.wet == "yes").groupby([data.hose, data.rain]).mean()
    assert wet.tolist() == pytest.approx([0.9, 0.9, 0.9, 0, 0.5, 0.9], abs=0.02)
    assert wet["off", "None"] == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.5, 0.3, 0.2", "0.5, 0.3", "line 6: expected 3 probabilities"),
        ("0.5, 0.3, 0.2", "0.5, 0.3, 0.9", "'rain' needs probabilities that sum to 1"),
        ("  default 0.9, 0.1;\n", "", "'wet' needs probabilities"),
        ("(off, <5)", "(off, <6)", "line 11: .off, <6. is not a combination"),
        ("hose | rain", "hose | snow", "'snow' is not declared"),
        ("[ 3 ]", "[ 4 ]", "'rain' must list as many"),
        ("( rain ) { table 0.5, 0.3, 0.2;", "( rain | wet ) { default 0.5, 0.3, 0.2;", "cycle"),
        ("0.1;\n}\n", "0.1;", "ends inside a block"),
        (BIF, "", "no variable"),
    ],
)
def test_wrong_files(simulate_text, old, new, message):
    with pytest.raises(gpubn.InputError, match=message):
        simulate_text(BIF.replace(old, new))


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.integers(0, len(BIF)), st.integers(0, 12), st.sampled_from([*'{}()[];|,"0 x', "nan", "/*", ""])),
        max_size=3,
    )
)
def test_fuzzed_files_give_a_sample_or_a_clear_error(tmp_path_factory, edits):
    text, path = BIF, tmp_path_factory.getbasetemp() / "fuzzed.bif"
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    path.write_text(text)
    with contextlib.suppress(gpubn.InputError):
        assert len(gpubn.simulate(path, observations=5).data) == 5


def test_random_networks_keep_to_their_options():
    simulation = gpubn.simulate(nodes=400, mean_parents=1.5, max_parents=4, levels=5, observations=500)
    graph = simulation.truth.to_networkx()
    assert nx.is_directed_acyclic_graph(graph)
    assert max(degree for _, degree in graph.in_degree) == 4
    assert graph.number_of_edges() / 400 == pytest.approx(1.5, abs=0.15)
    assert simulation.data.shape == (500, 400)
    assert simulation.data.nunique().max() == 5


def test_the_seed_decides(tmp_path):
    first, again, other = (gpubn.simulate(observations=50, seed=seed) for seed in (1, 1, 2))
    assert first.data.equals(again.data)
    assert first.truth == again.truth != other.truth
    first.save(tmp_path / "data.tsv.gz")
    assert pd.read_csv(tmp_path / "data.tsv.gz", sep="\t").equals(first.data.astype(str))
