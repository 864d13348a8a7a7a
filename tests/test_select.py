"""From a selection of genes to a network."""

import numpy as np
import pandas as pd
import pytest
from helpers import GPUBN, learn, run

import gpubn

CLASSES = [0] * 15 + [1] * 15


@pytest.fixture(scope="module")
def frame():
    """Genes 10 to 13 differ between the classes, the first and the last of them most."""
    frame = pd.DataFrame(np.random.default_rng(2).normal(size=(30, 14))).add_prefix("g").add_prefix("s", axis=0)
    frame.iloc[15:, 10:] += [9, 3, -3, -9]
    return frame


def test_a_rank_product_in_every_form(frame, tmp_path):
    result = gpubn.rank_product(frame, CLASSES, device="cpu", quiet=True)
    result.save(tmp_path / "r.tsv")
    result.table[::-1].to_csv(tmp_path / "r.csv", sep=";", decimal=",")
    result.table.rename(columns=lambda name: name.replace("_", " ").title()).to_excel(tmp_path / "r.xlsx", index=False)
    for source in (result, result.table, *tmp_path.iterdir()):
        assert learn(frame, select=source).nodes == ("g10", "g11", "g12", "g13")
        assert learn(frame, select=source, top=2).nodes == ("g10", "g13")
    assert learn(frame, select=result) == learn(frame.iloc[:, 10:])


def test_a_forest_and_the_commands(frame, tmp_path):
    forest = gpubn.random_forest(frame, CLASSES, quiet=True)
    forest.save(tmp_path / "forest")
    for source in (forest, tmp_path / "forest" / "importance.tsv"):
        assert learn(frame, select=source, top=4).nodes == ("g10", "g11", "g12", "g13")
    frame.T.to_csv(tmp_path / "x.csv")
    options = "--select", "forest", "--top", 4, "--method", "segal", "--n-modules", 2, "--device", "cpu", "-o", "m"
    run(*GPUBN, "modules", "x.csv", *options, cwd=tmp_path, check=True)
    assert sorted(pd.read_csv(tmp_path / "m" / "modules.tsv", sep="\t").gene) == ["g10", "g11", "g12", "g13"]


def test_lists_keep_their_order_and_regulators_stay(frame, tmp_path):
    (tmp_path / "genes.txt").write_text("gene\ng7\nabsent\ng3\ng1\n")
    with pytest.warns(gpubn.GpubnWarning, match="'absent'"):
        assert learn(frame, select=tmp_path / "genes.txt", top=2, require=[("g0", "g7")]).nodes == ("g0", "g3", "g7")
    assert learn(frame, select=["g1", "g2", "g10", "g11"], top_variable=2).nodes == ("g10", "g11")
    options = {"method": "segal", "n_modules": 1, "device": "cpu", "quiet": True}
    network = gpubn.learn_modules(frame, select=["g10", "g11"], regulators=["g13"], **options)
    assert (list(network.modules.gene), list(network.regulators.regulator)) == (["g10", "g11"], ["g13"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 3}, "goes with --select"),
        ({"select": ["g1"]}, "only one gene"),
        ({"select": pd.DataFrame({"gene": ["g1", "g2"], "mean_decrease_accuracy": [0.1, 0]})}, "Add --top"),
        ({"select": pd.DataFrame({"gene": ["g1"], "rank_up": [1]})}, "lacks a column"),
    ],
)
def test_bad_selections(frame, options, message):
    with pytest.raises(gpubn.InputError, match=message):
        learn(frame, **options)
