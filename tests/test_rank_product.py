"""Rank products against RankProd, against SciPy's ranks, and from files as users save them."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import GPUBN, assert_clear_error, every_saved_state, mpiexec, run
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare, rankdata

import gpubn
from gpubn.backends.cpu.ranking import CpuRankSums, shuffle
from gpubn.backends.cuda.ranking import CudaRankSums
from gpubn.backends.ranking import Comparisons
from gpubn.parallel.streams import keys_for
from gpubn.selection.rank_product import compare, count_null, mean_terms, significance_of
from gpubn.tables.classes import read_labels

WAYS = {"up": "class1_lt_class2", "down": "class1_gt_class2"}
FIVE_AND_FOUR = [0] * 5 + [1] * 4


def rank(data, classes=None, **options):
    return gpubn.rank_product(data, classes, **{"device": "cpu", "quiet": True} | options)


def backend_for(device, values, comparisons):
    return CpuRankSums(values, comparisons, 2) if device == "cpu" else CudaRankSums(values, comparisons)


@pytest.fixture
def planted():
    """Samples x genes. The first gene is up in "treated", and the second down."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 60)).round(2)).add_prefix("g").add_prefix("s", axis=0)
    frame.iloc[4:, :2] += [9, -9]
    return frame, pd.Series(["control"] * 4 + ["treated"] * 4, frame.index)


@pytest.fixture(scope="module")
def reference(shared):
    expected = json.loads((shared / "expected" / "rank_product.json").read_text())
    return expected, pd.read_csv(shared / expected["input"], sep="\t", index_col=0).T


def assert_matches(table, expected, n_permutations, ways=WAYS, name="rank_product"):
    for way, theirs in ways.items():
        found, n = {field: np.array(values) for field, values in expected[theirs].items()}, len(table)
        np.testing.assert_allclose(table[f"{name}_{way}"], found["statistic"], rtol=1e-9)
        alone = np.isclose(found["statistic"], found["statistic"][:, None], rtol=1e-9).sum(1) == 1
        np.testing.assert_array_equal(table[f"rank_{way}"][alone], found["rank"][alone])
        p, counts = table[f"p_value_{way}"], np.array([n_permutations, expected["permutations"]])
        mean = (p + found["p_value"]) / 2
        allowed = 5 * (np.sqrt(mean * (1 - mean) * (1 / counts).sum() / n) + 1 / (n * counts.min()))
        assert (abs(p - found["p_value"]) <= allowed).all()
        np.testing.assert_allclose(table[f"pfp_{way}"], p * n / table[f"rank_{way}"], rtol=1e-3)


def test_golub_equals_rankprod(shared, reference, device):
    expected, n_permutations = reference[0], 300 if device == "cpu" else 2
    result = rank(shared / expected["input"], shared / expected["classes"], permutations=n_permutations, device=device)
    assert result.classes == ("ALL", "AML") and result.genes == list(reference[1].columns)
    assert_matches(result.table, expected, n_permutations)
    np.testing.assert_allclose(result.table.fold_change, -np.array(expected["fold_change"]), atol=1e-9)
    for way, theirs in WAYS.items() if device == "cpu" else ():
        ours, top = result.top_genes(way), [result.genes[at] for at in expected["top_genes_pfp_below_0_05"][theirs]]
        assert abs(len(ours) - len(top)) <= 4 and ours[:40] == top[:40]


@pytest.mark.parametrize(
    ("variant", "options"),
    [
        ("one_class", {}),
        ("unlogged", {"logged": False}),
        ("two_origins", {"origins": [1, 1, 1, 2, 2, 1, 1, 2, 2]}),
        ("rank_sum", {"statistic": "sum"}),
        ("missing_skipped", {}),
        ("missing_imputed", {"impute": True}),
    ],
)
def test_variants_equal_rankprod(reference, variant, options, device):
    variants = reference[0]["variants"]
    expected, frame = (
        variants[variant],
        reference[1].loc[variants["columns"]].iloc[:, :100] + 10 * (variant == "unlogged"),
    )
    for gene, sample in variants["missing_cells"] if variant.startswith("missing") else ():
        frame.iloc[sample, gene] = np.nan
    change, n_permutations = np.array(expected["fold_change"], float), 2000 if device == "cpu" else 30
    if variant == "one_class":
        frame, classes, ways = frame[:5], None, dict(zip(WAYS, reversed(WAYS.values()), strict=True))
    else:
        classes, ways, change = FIVE_AND_FOUR, WAYS, 1 / change if variant == "unlogged" else -change
    table = rank(frame, classes, permutations=n_permutations, device=device, **options).table
    assert_matches(table, expected, n_permutations, ways, f"rank_{options.get('statistic', 'product')}")
    np.testing.assert_allclose(table.fold_change, change, atol=1e-9)


def test_given_permutations_equal_rankprod(reference, device):
    variants = reference[0]["variants"]
    expected, values = variants["given_permutations"], reference[1].loc[variants["columns"]].to_numpy()[:, :100]
    comparisons = compare(np.repeat(np.arange(5), 4), np.tile(np.arange(5, 9), 5), False, 100, "product")
    matrices = [values.copy(), *(np.take_along_axis(values, np.array(index), 1).copy() for index in expected["index"])]
    terms = mean_terms(np.vstack([backend_for(device, matrix, comparisons).observed(range(20)) for matrix in matrices]))
    found = significance_of(terms[:, 0], count_null(terms[:, 1:], np.sort(terms[:, 0])), 4, "product", 20)
    for way, theirs in enumerate(WAYS.values()):
        tied = np.isin(np.arange(100), [25, 79, 87])  # RankProd counts these once too often
        np.testing.assert_allclose(found.p_value[way] + tied / 400, expected[theirs]["p_value"], rtol=1e-6)
        np.testing.assert_allclose(found.pfp[way][~tied], np.array(expected[theirs]["pfp"])[~tied], rtol=1e-6)


KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "rounded": lambda rng, shape: rng.normal(size=shape).round(1),
    "zeros": lambda rng, shape: rng.poisson(0.3, shape) * rng.choice([-1.0, 1.0], shape),
    "tails": lambda rng, shape: rng.choice([-1, 1], shape) * 10.0 ** rng.uniform(-99, 99, shape),
    "clumps": lambda rng, shape: rng.integers(2, size=shape) + 1e-12 * rng.random(shape),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_genes", "missing", "divided"), [(2, 0, 0), (9, 0.5, 1), (1500, 0, 0), (1025, 0.3, 1)])
def test_sums_equal_those_of_sorted_ranks(device, kind, n_genes, missing, divided):
    rng = np.random.default_rng(n_genes)
    values = KINDS[kind](rng, (4, n_genes))
    values = np.where(rng.random(values.shape) < missing, np.nan, abs(values) + 1e-99 if divided else values)
    first, second, terms = np.array([0, 0, 1]), np.array([2, 3, 2]), rng.integers(2**40, size=2 * n_genes + 2)
    backend, keys = (
        backend_for(device, values, Comparisons(first, second, bool(divided), terms)),
        keys_for(1, np.arange(8)),
    )
    shuffled = np.empty((8, n_genes))
    shuffle(values, keys.view(np.int64), shuffled, 0, 8)
    found = np.vstack(
        [backend.observed(range(1)) + backend.observed(range(1, 3)), backend.shuffled(keys.reshape(2, 4))]
    )
    for sums, matrix in zip(found, [values, shuffled[:4], shuffled[4:]], strict=True):
        compared = matrix[first] / matrix[second] if divided else matrix[first] - matrix[second]
        twice = [
            np.nan_to_num(2 * rankdata(way, axis=1, nan_policy="omit")).astype(int) for way in (compared, -compared)
        ]
        assert sums.tolist() == [*((terms[t] * (t > 0)).sum(0).tolist() for t in twice), (twice[0] > 0).sum(0).tolist()]


def test_every_order_is_as_likely():
    """SPRINT's shuffle never leaves a value in place."""
    shuffled = np.empty((24_000, 4))
    shuffle(np.arange(4.0)[None], keys_for(0, np.arange(24_000)).view(np.int64), shuffled, 0, 24_000)
    orders, counts = np.unique(shuffled, axis=0, return_counts=True)
    assert (np.sort(orders) == range(4)).all() and len(orders) == 24 and chisquare(counts).pvalue > 0.01


def test_gaps_with_origins_and_rank_sums(planted):
    """RankProd ignores imputation with origins, and adds 1 to a rank sum for each missing comparison."""
    (frame, classes), origins = planted, list("abababab")
    frame.iloc[0, 1] = np.nan
    filled = frame.fillna(frame[::2].mean())
    imputed = rank(frame, classes, origins=origins, impute=True).table
    pd.testing.assert_frame_equal(imputed, rank(filled, classes, origins=origins).table)
    np.testing.assert_allclose(imputed.fold_change, (imputed.fold_change_a + imputed.fold_change_b) / 2)
    assert rank(frame, classes, statistic="sum").table.rank_sum_down[1] == 1


def test_directions_and_orders(planted, device):
    frame, classes = planted
    result = rank(frame, classes, permutations=20, device=device)
    assert (result.top_genes("up")[0], result.top_genes("down")[0]) == ("g0", "g1")
    assert result.table.fold_change[0] > 5 > -5 > result.table.fold_change[1]
    turned = rank(frame.iloc[::-1, ::-1], classes.sample(frac=1, random_state=0), permutations=20)
    pd.testing.assert_frame_equal(turned.table[::-1].reset_index(drop=True), result.table, check_exact=True)
    assert not rank(frame, classes, permutations=20, seed=1).table.equals(result.table)
    assert rank(frame[4:]).top_genes("up")[0] == "g0"


def test_what_cannot_be_compared_is_named(planted):
    frame, classes = planted
    frame.iloc[:4, 5], classes["s7"] = np.nan, None
    with pytest.warns(gpubn.GpubnWarning) as warned:
        result = rank(frame, classes)
    assert ["'s7'" in str(warned[0].message), "'g5'" in str(warned[1].message)] == [True, True]
    assert result.summary["warnings"] == [str(warning.message) for warning in warned]
    assert result.table.iloc[5, 1:].isna().all() and result.table.rank_up.max() == 59
    with pytest.warns(gpubn.GpubnWarning, match="give --classes"):
        rank(frame[4:] + 20)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda c: c.rename({"s3": "S3"}), {}, "lacks: 'S3', and gives no class for: 's3'"),
        (lambda c: pd.concat([c, c[:1]]), {}, "more than once: 's0'"),
        (lambda c: c.mask(c.index == "s2", "contorl"), {}, "'contorl' has only 's2'"),
        (lambda c: c.mask(c.index < "s2", "other"), {}, "two classes, but there are 3"),
        (lambda c: c.tolist()[1:], {}, "each of the 8 samples"),
        (lambda c: c, {"origins": list("aaaaaabb")}, "lack one of the classes .*: 'b'"),
        (lambda c: c, {"logged": False}, "0 or less: 'g0'"),
        (lambda c: c, {"permutations": 0}, "permutations must be"),
    ],
)
def test_bad_input(planted, change, options, message):
    with pytest.raises(gpubn.InputError, match=message):
        rank(planted[0], change(planted[1]), **options)


@pytest.mark.parametrize(
    "text",
    [
        "s1\tb c\ns2\ta\n007\tb c\n",
        "\ufeffSample;Type\r\n007;b c\r\ns1;b c\r\ns2;a\r\n;\r\n",
        '"","id","x"\n"1","s1","b c"\n"2","s2","a"\n"3","007","b c"\n',
        "# a study\nbatch,Group,name\n1,b c,s1\n1,a,s2\n2,b c,007\n",
    ],
)
def test_class_files(tmp_path, text):
    (tmp_path / "c.txt").write_text(text, encoding="utf-8", newline="")
    labels = read_labels(tmp_path / "c.txt", ["007", "s1", "s2"], "class")
    assert (labels.names, labels.of_sample.tolist()) == (["a", "b c"], [1, 1, 0])


def test_spellings_in_a_class_file(tmp_path):
    (path := tmp_path / "classes.csv").write_text("e\u0301,tumour\nb\xa01,ｔｕｍｏｕｒ\nc,Aa\nd,AA\n", encoding="utf-8")
    assert read_labels(path, ["é", "b 1", "c", "d"], "class").sizes == {"AA": 1, "Aa": 1, "tumour": 2}
    path.write_text("a,tumour\nb,Tumour.\n")
    with pytest.raises(gpubn.InputError, match="differ only in case or a full stop: 'Tumour.', 'tumour'"):
        read_labels(path, ["a", "b"], "class")


def test_a_sheet_must_say_which_column_is_the_class(tmp_path):
    (tmp_path / "c.csv").write_text("id,sex,tissue\na,f,x\nb,f,y\nc,m,y\n")
    with pytest.raises(gpubn.InputError, match="which column"):
        read_labels(tmp_path / "c.csv", "abc", "class")


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'ab,;\t "#\n\r', "a,x\n", "b,y\n", "class", "NA"]), max_size=12))
def test_any_class_file_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzzed_classes.csv"
    path.write_text("".join(pieces), newline="")
    try:
        assert len(read_labels(path, "ab", "class").of_sample) == 2
    except gpubn.InputError as error:
        assert path.name in str(error)


def test_every_saved_state_resumes(planted, tmp_path):
    expected, sizes, n_tests = rank(*planted, permutations=30).table, set(), []
    for state in every_saved_state(lambda **saving: rank(*planted, permutations=30, **saving), tmp_path, at_least=5):
        resumed = rank(*planted, permutations=30, checkpoint=tmp_path)
        assert resumed.table.equals(expected)
        sizes.add(len(state))
        n_tests.append(resumed.summary["tests"])
    assert len(sizes) == 1 and (np.diff(n_tests) < 0).all()


@pytest.mark.parametrize("n_ranks", [1, 2, 3])
def test_the_command_on_ranks(planted, tmp_path, n_ranks):
    planted[0].T.to_csv(tmp_path / "x.csv")
    planted[1].to_csv(tmp_path / "c.csv")
    command = *mpiexec(n_ranks), *GPUBN, "rank-product", "x.csv", "--device", "cpu", "--classes", "c.csv", "-o"
    done = run(*command, "r.tsv", "--permutations", 31, cwd=tmp_path, check=True)
    assert "first class is 'control'" in done.stderr and "1 up and 1 down" in done.stderr
    rank(tmp_path / "x.csv", planted[1], permutations=31, device="cuda").save(tmp_path / "alone.tsv")
    assert (tmp_path / "r.tsv").read_bytes() == (tmp_path / "alone.tsv").read_bytes()
    if n_ranks == 1:
        assert_clear_error(run(*command, "c.csv", cwd=tmp_path), "already an input")
