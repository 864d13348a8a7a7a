"""Parameters, likelihoods and samples, against pgmpy and against sums done by hand."""

import math
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import GPUBN, arcs, assert_clear_error, learn, run
from scipy import stats

import gpubn
from gpubn import Edge, Network
from gpubn.cli.learn import save_learned
from gpubn.tables.levels import encode
from gpubn.tables.load import load_table

pytestmark = pytest.mark.filterwarnings("ignore::gpubn.GpubnWarning")

CHAIN = Network(("a", "b"), (Edge("a", "b", True),))
FORK = Network(tuple("xyz"), (Edge("x", "z", True), Edge("y", "z", True)))
READING = dict.fromkeys(("variables", "header", "missing", "layer"))


def frame(**columns):
    """From a="xy.", in which a full stop is missing."""
    return pd.DataFrame({name: [None if cell == "." else cell for cell in cells] for name, cells in columns.items()})


def linear(n_rows, seed=0):
    x, y, noise = np.random.default_rng(seed).normal(size=(3, n_rows))
    return pd.DataFrame({"x": 5 + x, "y": 3 * y, "z": 1 + 2 * x - y + 0.5 * noise})


@pytest.mark.parametrize("prior_weight", [0, 7.5])
def test_tables_equal_those_of_pgmpy(prior_weight):
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator, DiscreteMLE

    simulation = gpubn.simulate(nodes=12, mean_parents=2.2, max_parents=4, observations=200, seed=2)
    data = simulation.data.astype(str).replace({"X03": {"s2": "s0"}, "X05": {"s0": "s1"}})
    with pytest.warns(gpubn.GpubnWarning, match="never occur"):
        ours = simulation.truth.fit(data, prior_weight=prior_weight).to_pgmpy()
    theirs = DiscreteBayesianNetwork(arcs(simulation.truth))
    theirs.add_nodes_from(data)
    theirs.fit(data, DiscreteBayesianEstimator(equivalent_sample_size=prior_weight) if prior_weight else DiscreteMLE())
    assert ours.check_model() and set(ours.edges) == set(theirs.edges)
    for name in data:
        found, expected = ours.get_cpds(name), theirs.get_cpds(name)
        assert (found.variables, found.state_names) == (expected.variables, expected.state_names)
        np.testing.assert_allclose(found.values, expected.values, rtol=1e-12)


def test_gaussians_equal_those_of_pgmpy():
    from pgmpy.models import LinearGaussianBayesianNetwork

    ours = FORK.fit(linear(50)).to_pgmpy()
    theirs = LinearGaussianBayesianNetwork([("x", "z"), ("y", "z")]).fit(linear(50))
    for name in "xyz":
        found, expected = ours.get_cpds(name), theirs.get_cpds(name)
        assert found.evidence == expected.evidence
        assert [*found.beta, found.std] == pytest.approx([*expected.beta, expected.std], rel=1e-10)


def test_pgmpy_infers_with_the_users_labels():
    from pgmpy.inference import VariableElimination

    model = CHAIN.fit(frame(a="xxxy", b="uuvv")).to_pgmpy()
    posterior = VariableElimination(model).query(["a"], {"b": "v"}, show_progress=False)
    assert posterior.get_value(a="x") == pytest.approx(0.5)


def test_a_missing_pgmpy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pgmpy.factors.continuous", None)
    with pytest.raises(gpubn.SetupError, match="pgmpy extra"):
        CHAIN.fit(frame(a="xy", b="uv")).to_pgmpy()


def test_missing_values_are_dropped_per_family():
    model = CHAIN.fit(frame(a="xxxxy.", b="uuv..v"))
    assert model.parameters("a").to_dict("records") == [{"x": 0.8, "y": 0.2}]
    assert model.parameters("b").to_numpy() == pytest.approx(np.array([[2 / 3, 1 / 3], [0.5, 0.5]]))
    data = linear(30)
    data.loc[:9, "z"] = np.nan
    assert FORK.fit(data).parameters("z").equals(FORK.fit(data.dropna()).parameters("z"))
    assert FORK.fit(data).parameters("x").equals(FORK.fit(linear(30)).parameters("x"))


@pytest.mark.parametrize("form", ["frame", "reversed", "csv", "parquet", "xlsx"])
def test_levels_keep_their_labels(tmp_path, form):
    data = pd.DataFrame({"n": [10, 2, None] * 4, "mixed": ["3+", "0", "2"] * 4, "w": ["β", "a,b", "a,b"] * 4})
    data["flag"] = [True, False] * 6
    source = {"frame": data, "reversed": data.iloc[::-1, ::-1]}.get(form, tmp_path / f"data.{form}")
    if form not in ("frame", "reversed"):
        getattr(data, f"to_{form.replace('xlsx', 'excel')}")(source, index=False)
    model = Network(tuple(data), ()).fit(source)
    assert [node.levels for node in model.nodes] == [("False", "True"), ("0", "2", "3+"), ("2", "10"), ("a,b", "β")]
    assert model.parameters("w").loc[0, "β"] == pytest.approx(1 / 3)
    assert model.log_likelihood(data) == pytest.approx(model.log_likelihood(source))


def test_a_matrix_of_booleans():
    model = Network(("V1", "V2"), ()).fit(np.array([[True, False], [True, True], [False, True], [True, True]]))
    assert model.parameters("V1").to_dict("records") == [{"False": 0.25, "True": 0.75}]


def test_held_out_data_are_coded_with_the_training_levels():
    model = CHAIN.fit(frame(a="xxxy", b="uuvv"))
    assert model.log_likelihood(frame(b="vv", a="yx", unused="pq")) == pytest.approx(math.log(1 / 4 * 3 / 4 * 1 / 3))
    with pytest.warns(gpubn.GpubnWarning) as caught:
        assert model.log_likelihood(frame(a="xxw", b="u.u")) == pytest.approx(math.log(3 / 4 * 2 / 3 * 3 / 4))
    assert "'a = w'" in str(caught[0].message) and "3 of its 6 terms" in str(caught[1].message)
    with pytest.raises(gpubn.InputError, match="'a' holds 'p', 'q', but its levels in the model are 'x', 'y'"):
        model.log_likelihood(frame(a="pq", b="uv"))


def test_a_prior_keeps_the_likelihood_finite():
    training, held_out = frame(a="xxxy", b="uuvv"), frame(a="yy", b="uu")
    with pytest.warns(gpubn.GpubnWarning, match="probability 0 to values of 'b'.*--prior-weight"):
        assert CHAIN.fit(training).log_likelihood(held_out) == -math.inf
    assert CHAIN.fit(training, prior_weight=4).log_likelihood(held_out) == pytest.approx(2 * math.log(3 / 8 * 1 / 3))


@pytest.mark.parametrize(("rule", "bins"), [("quantile", 4), ("fold-change", 3), ("log-fold-change", 3)])
def test_cuts_reproduce_the_learners_levels(rule, bins):
    data = linear(200).abs().round(1).mask(np.random.default_rng(0).random((200, 3)) < 0.05)
    network = Network(FORK.nodes, FORK.edge_list, {"settings": {"discretize": rule, "bins": bins}})
    codes = encode(load_table(data), rule, bins, 1).codes.T
    coded = pd.DataFrame(np.where(codes == 255, np.nan, codes), columns=data.columns)
    model, expected = network.fit(data), FORK.fit(coded)
    np.testing.assert_array_equal(model.nodes[2].probabilities, expected.nodes[2].probabilities)
    low = data.z.nsmallest(20).index  # cut by themselves, these would fill every level
    assert model.log_likelihood(data.loc[low]) == expected.log_likelihood(coded.loc[low])
    assert -math.inf < model.log_likelihood(model.sample(20)) < 0


def test_the_gaussian_likelihood():
    model, held_out = FORK.fit(linear(100)), linear(20, seed=1)
    (mean_x, sd_x), (mean_y, sd_y), (intercept, *slopes, sd) = (model.parameters(name)[name] for name in "xyz")
    means = np.column_stack([[mean_x] * 20, [mean_y] * 20, intercept + held_out[["x", "y"]] @ slopes])
    assert model.log_likelihood(held_out) == pytest.approx(stats.norm.logpdf(held_out, means, [sd_x, sd_y, sd]).sum())


def test_units_constants_and_copies_do_not_upset_a_regression():
    data = linear(100)
    scaled = FORK.fit(data * [1e-12, 1e9, 1]).nodes[2]
    assert scaled.coefficients * [1e-12, 1e9] == pytest.approx(FORK.fit(data).nodes[2].coefficients)
    model = FORK.fit(data := data.assign(y=0.1, z=3 * data.x))
    assert model.parameters("z").z.tolist() == pytest.approx([0, 3, 0, 0], abs=1e-9)
    with pytest.warns(gpubn.GpubnWarning, match="no density.*'y', 'z'"):
        assert model.log_likelihood(data) == pytest.approx(stats.norm.logpdf(data.x, data.x.mean(), data.x.std()).sum())


def test_samples_fit_back_to_their_model():
    for model in (FORK.fit(linear(100)), gpubn.simulate(nodes=4, max_parents=1, observations=1).model):
        again = gpubn.fit(model, model.sample(100_000, seed=1))
        for name in model.names:
            assert again.parameters(name).to_numpy() == pytest.approx(model.parameters(name).to_numpy(), abs=0.04)
        assert model.sample(50, seed=1).equals(model.sample(50, seed=1))
        assert not model.sample(50, seed=1).equals(model.sample(50, seed=2))


def test_whole_numbers_follow_the_networks_test():
    data = linear(200).round()
    assert FORK.fit(data).tables and FORK.fit(data, distribution="gaussian").gaussians
    assert learn(data, test="cor").fit(data).gaussians


def test_an_oversized_table_is_refused_by_name():
    data = pd.DataFrame(np.random.default_rng(0).integers(3, size=(50, 41))).add_prefix("g")
    with pytest.raises(gpubn.InputError, match="'g0' would have 40 parents and 36,472,996,377,170,786,403 cells"):
        Network(tuple(data), tuple(Edge(name, "g0", True) for name in data.columns[1:])).fit(data)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (linear(20).drop(columns="y"), {}, "lack variables of the network: 'y'"),
        (linear(20).assign(x=np.inf), {}, "'x' is infinite"),
        (linear(3), {}, "'z' and its 2 parent.* needs 4"),
        (linear(20), {"prior_weight": 1}, "this model is Gaussian"),
        (linear(20), {"prior_weight": -1}, "prior_weight must be"),
        (linear(20), {"distribution": "discrete"}, "look continuous"),
        (frame(x="ab", y="ab", z="ab"), {"distribution": "gaussian"}, "these hold labels"),
        (frame(x="ab", y="..", z="ab"), {}, "have no values: 'y'"),
    ],
)
def test_wrong_input(data, options, message):
    with pytest.raises(gpubn.InputError, match=message):
        FORK.fit(data, **options)


def test_the_command_fits_scores_and_samples(tmp_path):
    FORK.save(tmp_path / "n.tsv")
    for name, seed in (("train", 0), ("test", 1)):
        linear(100, seed).to_csv(tmp_path / f"{name}.csv", index=False)
    fit = *GPUBN, "fit", "n.tsv", "train.csv"
    options = "--discretize", "quantile", "--prior-weight", 1, "--held-out", "test.csv"
    done = run(*fit, "-o", "m.bif", "-o", "m.json", *options, cwd=tmp_path)
    expected = FORK.fit(linear(100), discretize="quantile", prior_weight=1).log_likelihood(linear(100, 1))
    assert float(done.stdout.split()[-1]) == pytest.approx(expected, abs=1e-4)
    assert gpubn.load(tmp_path / "m.json").log_likelihood(tmp_path / "test.csv") == pytest.approx(expected)
    assert gpubn.compare(tmp_path / "m.bif", tmp_path / "m.json", as_given=True).correct == 2

    assert_clear_error(run(*fit, "-o", "g.bif", "-o", "g.json", cwd=tmp_path), "this model is Gaussian")
    run(*GPUBN, "simulate", "--network", "g.json", "-o", "new.csv", "--observations", 9, cwd=tmp_path, check=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "new.csv"), FORK.fit(linear(100)).sample(9))
    assert_clear_error(run(*fit, cwd=tmp_path), "nothing to do")
    with pytest.raises(gpubn.InputError, match="no parameters to sample"):
        gpubn.simulate(tmp_path / "n.tsv")


def test_learn_fits_a_bif_file_and_never_loses_the_network(tmp_path):
    save_learned(CHAIN, [tmp_path / "n.bif", tmp_path / "n.tsv"], READING | {"data": frame(a="xxxy", b="uuvv")})
    assert gpubn.load(tmp_path / "n.bif").nodes[0].probabilities.tolist() == [0.75, 0.25]
    assert gpubn.load(tmp_path / "n.tsv") == CHAIN
    with pytest.raises(gpubn.InputError, match="The learned network is in .*g.bif.json"):
        save_learned(FORK, [tmp_path / "g.bif"], READING | {"data": linear(20)})
    assert gpubn.load(tmp_path / "g.bif.json") == FORK
