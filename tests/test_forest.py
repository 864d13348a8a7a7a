"""Random forests against R's figures, against their definition, and through their files."""

import functools
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import GPUBN, ROOT, assert_clear_error, every_saved_state, mpiexec, run

import gpubn
from gpubn.backends.cpu.forest import CpuForest
from gpubn.backends.forest_types import IN_BAG, LEAF
from gpubn.parallel.streams import keys_for
from gpubn.selection.forest import plan_training

STORED = ROOT / "tests" / "stored"


def grow(data, classes=None, **options):
    return gpubn.random_forest(data, classes, quiet=True, **options)


def three_classes(n=45, seed=0):
    """g0 tells class "<b>" from the others, and g1 class "a,b"."""
    classes = pd.Series(np.resize(["007", "<b>", "a,b"], n)).add_prefix("s")
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 16)).round(2), classes.index).add_prefix("g")
    return frame.assign(g0=frame.g0 + 6 * (classes == "<b>"), g1=frame.g1 + 6 * (classes == "a,b")), classes


@pytest.mark.parametrize("name", ["leukemia_golub", "prostate_singh"])
def test_within_the_ranges_of_random_forest(shared, name):
    """Each limit lies outside the range of an independent forest over 20 seeds by half of that range."""
    expected = json.loads((shared / "expected" / "random_forest.json").read_text())["data_sets"][name]
    folder, top = shared / "data" / "expression", expected["top20_of_mean_gini"]
    forest = grow(folder / expected["input"], folder / expected["classes"], trees=expected["trees"])
    importance, votes = forest.importance.set_index("gene"), forest.votes
    found = {
        "oob_errors": (votes["class"] != votes.predicted).sum(),
        "top20_overlap_with_mean": importance.mean_decrease_gini.nlargest(20).index.isin(top["genes"]).sum(),
        "largest_vote_difference": abs(votes.iloc[:, -1] - expected["mean_oob_vote_for_second_class"]).max(),
        "gini_sum": importance.mean_decrease_gini.sum(),
        "accuracy_importance_sum": importance.mean_decrease_accuracy.sum(),
        "mean_leaves": (forest.classifier.trees.size.mean() + 1) / 2,
    }
    for figure, value in found.items():
        low, high = expected["independent_check"][figure]
        assert low - (high - low) / 2 <= value <= high + (high - low) / 2, figure
    assert forest.summary["settings"]["mtry"] == expected["mtry"]
    assert forest.oob_error == found["oob_errors"] / expected["samples"]
    ratio = importance.mean_decrease_accuracy_scaled[top["genes"]].sum() / sum(top["mean_decrease_accuracy_scaled"])
    assert 0.9 < ratio < 1.1


def purity(labels):
    return (np.bincount(labels) ** 2).sum() / len(labels)


@pytest.mark.parametrize(
    ("n", "n_classes", "node_size"), [(12, 2, 1), (64, 3, 1), (65, 5, 4), (300, 2, 20), (4200, 3, 1500)]
)
def test_trees_follow_the_definition(n, n_classes, node_size):
    """Without replacement every weight is 1, and with all genes tried every split is the best there is."""
    rng = np.random.default_rng(n)
    label = np.arange(n) % n_classes
    values = rng.normal(size=(3, n)) + 0.5 * label
    values[:2] = values[:2].round(1)
    grown = CpuForest(values, plan_training(label, True, 3, node_size, False, False), 2).grow(keys_for(0, np.arange(2)))
    trees, at = grown.trees, grown.trees.size[0]
    bag = grown.leaf[1] == IN_BAG
    assert bag.sum() == np.ceil(0.632 * n)
    waiting = [(0, np.arange(n))]
    while waiting:
        node, samples = waiting.pop()
        drawn, gene, target = samples[bag[samples]], trees.gene[at + node], trees.target[at + node]
        x, y = values[:, drawn], label[drawn]
        assert (gene == LEAF) == (len(set(y)) == 1 or len(y) <= node_size)
        if gene == LEAF:
            assert (y == target).sum() == np.bincount(y).max() and (grown.leaf[1, samples[~bag[samples]]] == node).all()
            continue
        best = max(purity(y[row <= cut]) + purity(y[row > cut]) for row in x for cut in np.unique(row)[:-1])
        left = x[gene] <= trees.threshold[at + node]
        assert purity(y[left]) + purity(y[~left]) == pytest.approx(best) == trees.gini[at + node] + purity(y)
        assert trees.threshold[at + node] == (x[gene, left].max() + x[gene, ~left].min()) / 2
        goes_left = values[gene, samples] <= trees.threshold[at + node]
        waiting += [(target, samples[goes_left]), (target + 1, samples[~goes_left])]


def test_outputs_for_three_classes():
    frame, classes = three_classes()
    forest = grow(frame, classes, proximity=True)
    importance, near = forest.importance.set_index("gene"), forest.proximity.to_numpy()
    assert set(importance.mean_decrease_gini.nlargest(2).index) == {"g0", "g1"}
    assert (importance["accuracy_<b>"].idxmax(), importance["accuracy_a,b"].idxmax()) == ("g0", "g1")
    assert forest.oob_error < 0.05 < forest.error_curve.error[:3].mean() and len(forest.error_curve) == 500
    crossed = pd.crosstab(forest.votes["class"], forest.votes.predicted).to_numpy()
    assert (forest.confusion.iloc[:, 1:4] == crossed).all(axis=None)
    np.testing.assert_allclose(forest.confusion.error, 1 - crossed.diagonal() / 15)
    alike = classes.to_numpy()[:, None] == classes.to_numpy()
    assert (near == near.T).all() and (near.diagonal() == 1).all() and near[alike].mean() > 3 * near[~alike].mean()
    fresh, truth = three_classes(30, seed=1)
    assert (forest.predict(fresh.iloc[:, ::-1]).predicted == truth.to_numpy()).mean() > 0.9


def test_a_gene_that_decides_alone_loses_half_when_shuffled():
    """With n samples out of the bag, a shuffled value is the sample's own once in n times."""
    frame = pd.DataFrame({"key": np.arange(400) % 2, "flat": 1.0})
    importance = grow(frame, frame.key, mtry=2, trees=400).importance.set_index("gene")
    assert importance.mean_decrease_accuracy.tolist() == [pytest.approx(0.5 - 0.5 / 147, abs=0.007), 0]
    assert importance.mean_decrease_accuracy_sd["key"] == pytest.approx(0.5 / (147 * 400) ** 0.5, rel=0.15)
    assert importance.mean_decrease_gini["key"] == pytest.approx(199.5, abs=0.2)


def test_without_classes_proximity_finds_the_groups(tmp_path):
    group = np.arange(40) % 2
    forest = grow(np.random.default_rng(0).normal(size=(40, 30)) + 3 * group[:, None], trees=1000)
    near, alike = forest.proximity.to_numpy() - np.eye(40), group[:, None] == group
    assert (group[near.argmax(1)] == group).all() and near[alike].mean() > 3 * near[~alike].mean()
    grow(*three_classes(), trees=5).save(tmp_path)
    forest.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["importance.tsv", "proximity.tsv"]
    with pytest.raises(gpubn.InputError, match="without classes"):
        forest.predict(np.zeros((2, 30)))


def test_balanced_draws_help_the_small_class():
    label = (np.arange(200) < 15).astype(int)
    values = np.random.default_rng(0).normal(size=(200, 9)) + 0.7 * label[:, None]
    assert grow(values, label, balanced=True).confusion.error[1] < grow(values, label).confusion.error[1] - 0.3


def test_order_and_threads_change_nothing():
    frame, classes = three_classes()
    one, other = grow(frame, classes, threads=1), grow(frame.iloc[::-1, ::-1], classes, threads=3)
    assert one.importance.equals(other.importance[::-1].reset_index(drop=True))
    assert one.error_curve.equals(other.error_curve) and not one.votes.equals(grow(frame, classes, seed=1).votes)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f, c: (f.assign(g3=np.nan), c), {}, "have gaps: 'g3'"),
        (lambda f, c: (f, c.mask(c.index == "s4", "d")), {}, "'d' has only 's4'"),
        (lambda f, c: (f, ["a"] * 45), {}, "from 2 to"),
        (lambda f, c: (f * 0, c), {}, "no gene varies"),
        (lambda f, c: (f.rename({"s1": "s0"}), c), {}, "several samples named 's0'"),
        (lambda f, c: (f, c), {"mtry": 17}, "mtry must be a whole number from 1 to 16"),
        (lambda f, c: (f, c), {"device": "cuda"}, "on the CPU"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(gpubn.InputError, match=message):
        grow(*change(*three_classes()), **options)


def test_a_stored_forest_opens_and_a_damaged_one_is_refused(tmp_path):
    (frame, classes), path = three_classes(seed=5), tmp_path / "forest.npz"
    forest = gpubn.load_forest(shutil.copy(STORED / "forest-1.npz", path))
    assert (forest.predict(frame).predicted == classes.to_numpy()).mean() > 0.9
    with pytest.raises(gpubn.InputError, match="no numbers: 'g1'"):
        forest.predict(frame.drop(columns="g1"))
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for cut in range(0, len(whole) - 1, 211):
        path.write_bytes(whole[:cut])
        with pytest.raises(gpubn.InputError, match="not a whole forest"):
            gpubn.load_forest(tmp_path)
    newer = np.frombuffer(arrays["header"].tobytes().replace(b'"format": 1', b'"format": 2'), np.uint8)
    for change, message in (({"target": arrays["target"] * 0}, "not a whole"), ({"header": newer}, "newer gpubn")):
        np.savez(path, **arrays | change)
        with pytest.raises(gpubn.InputError, match=message):
            gpubn.load_forest(path)


def test_every_saved_state_resumes(tmp_path):
    call = functools.partial(grow, *three_classes(), trees=20, proximity=True)
    for _ in every_saved_state(call, tmp_path, at_least=5):
        assert str(call(checkpoint=tmp_path).tables) == str(call().tables)


@pytest.mark.parametrize("n_ranks", [1, 2, 3])
def test_the_commands_on_ranks(tmp_path, n_ranks):
    """SPRINT's merge changes the confusion matrix, the importances' deviations and the proximities."""
    frame, classes = three_classes()
    frame.T.to_csv(tmp_path / "x.csv")
    classes.to_csv(tmp_path / "c.csv")
    options = "--classes", "c.csv", "--trees", 50, "--proximity", "-o", "ranks"
    run(*mpiexec(n_ranks), *GPUBN, "forest", "x.csv", *options, cwd=tmp_path, check=True)
    (forest := grow(tmp_path / "x.csv", classes, trees=50, proximity=True)).save(tmp_path / "alone")
    files = [{path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in ("ranks", "alone")]
    assert files[0] == files[1] and len(files[0]) == 6
    if n_ranks == 1:
        run(*GPUBN, "predict", "ranks", "x.csv", "-o", "p.csv", cwd=tmp_path, check=True)
        assert pd.read_csv(tmp_path / "p.csv", dtype=str).predicted.tolist() == forest.predict(frame).predicted.tolist()
        assert_clear_error(run(*GPUBN, "predict", "x.csv", "c.csv", "-o", "p.csv", cwd=tmp_path), "not a whole forest")
