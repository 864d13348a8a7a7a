"""Every format gives the same graph, and a job that cannot fit is refused."""

import gzip

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import learn
from scipy import sparse

import gpubn
from gpubn import memory
from gpubn.tables.load import load_table

_VALUES = np.random.default_rng(0).normal(size=(120, 8)).cumsum(1).clip(0).round(3)
NAMES = ["007", "NA", "7157", "HLA-A", "a,b", "β", "=1+1", "None"]
FRAME = pd.DataFrame(_VALUES, columns=NAMES, index=[f"s{i}" for i in range(120)])


def gct(version):
    notes = {"1.2": ["Description"], "1.3": ["symbol", "length"]}[version]
    rows = [["Name", *notes, *FRAME.index], *[["tissue", "na", "na", *["leaf"] * 120]] * (version == "1.3")]
    rows += [[name, *["12"] * len(notes), *map(str, FRAME[name])] for name in NAMES]
    sizes = ["8", "120", *["2", "1"] * (version == "1.3")]
    return "\r\n".join(map("\t".join, [[f"#{version}"], sizes, *rows])).encode()


def workbook(path, frame):
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        pd.DataFrame().to_excel(writer, sheet_name="empty")
        frame.to_excel(writer, sheet_name="data", startrow=2)
        for row in writer.sheets["data"].iter_rows():
            for cell in row:
                cell.value = 7157 if cell.value == "7157" else cell.value
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
        writer.sheets["data"]["A1"] = "A title"


def annotated(**parts):
    return anndata.AnnData(obs=pd.DataFrame(index=FRAME.index), var=pd.DataFrame(index=NAMES), **parts)


FILES = {
    "plain.parquet": (lambda path: FRAME.to_parquet(path, index=False), {}),
    "indexed.parquet": (FRAME.to_parquet, {"variables": "columns"}),
    "genes.parquet": (FRAME.T.to_parquet, {"variables": "rows"}),
    "samples.xlsx": (lambda path: workbook(path, FRAME), {"variables": "columns"}),
    "genes.xlsx": (lambda path: workbook(path, FRAME.T), {"variables": "rows"}),
    "old.gct": (lambda path: path.write_bytes(gct("1.2")), {}),
    "new.gct.gz": (lambda path: path.write_bytes(gzip.compress(gct("1.3"))), {}),
    "dense.h5ad": (lambda path: annotated(X=_VALUES).write_h5ad(path), {}),
    "sparse.h5ad": (lambda path: annotated(X=sparse.csc_matrix(_VALUES)).write_h5ad(path), {"variables": "rows"}),
    "layer.h5ad": (
        lambda path: annotated(X=-(_VALUES[::-1] ** 2), layers={"n": sparse.csr_matrix(_VALUES)}).write_h5ad(path),
        {"layer": "n"},
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, name):
    write, options = FILES[name]
    write(tmp_path / name)
    assert learn(tmp_path / name, **options) == learn(FRAME)
    assert len(learn(FRAME).edge_list) >= 7
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(gpubn.InputError, match=name):
        learn(tmp_path / name, **options)
    with pytest.raises(gpubn.InputError, match="does not exist"):
        learn(tmp_path / f"absent.{name}", **options)


@pytest.mark.parametrize("options", [{}, {"discretize": "quantile"}, {"top_variable": 4}])
def test_storing_the_data_sparsely_changes_nothing(tmp_path, options):
    expected = learn(_VALUES, **options)
    for kind in (sparse.csr_matrix, sparse.csc_array, sparse.coo_array):
        assert learn(kind(_VALUES), **options) == expected
    sparse.save_npz(tmp_path / "genes.npz", sparse.csr_array(_VALUES.T))
    assert learn(tmp_path / "genes.npz", variables="rows", **options) == expected
    assert learn(annotated(X=sparse.csr_matrix(_VALUES)), **options) == learn(FRAME, **options)


def test_parquet_keeps_labels_and_gaps(tmp_path):
    frame = gpubn.simulate(nodes=6, observations=800).data.assign(
        flag=lambda f: f.X1 == "s0", region=["NA", "EU"] * 400
    )
    frame = frame.assign(count=pd.array([1, None, 2, 3] * 200, "Int8"), X2=frame.X2.where(frame.index % 9 > 0))
    frame.to_parquet(tmp_path / "data.parquet")
    network = learn(tmp_path / "data.parquet")
    assert (network, network.summary["data"]) == (learn(frame), learn(frame).summary["data"])
    FRAME.to_parquet(tmp_path / "data.parquet")
    with pytest.raises(gpubn.InputError, match="--variables"):
        learn(tmp_path / "data.parquet")


def test_layers():
    data = annotated(X=_VALUES * 0, layers={"counts": _VALUES})
    data.raw = annotated(X=_VALUES * 2)
    assert (load_table(data[:, :3], layer="raw").values == 2 * _VALUES.T).all()
    with pytest.raises(gpubn.InputError, match="no layer 'count'.*'counts', 'raw'"):
        load_table(data, layer="count")
    with pytest.raises(gpubn.InputError, match="--layer chooses"):
        load_table(FRAME, layer="counts")


def test_top_variable():
    top = FRAME.var().nlargest(4).index
    assert learn(FRAME, top_variable=4) == learn(FRAME[top])
    assert set(learn(FRAME, top_variable=4, require=[("007", "NA")], forbid=[("7157", "NA")]).nodes) == {
        *top,
        "007",
        "NA",
    }
    options = {
        "top_variable": 4,
        "regulators": ["007"],
        "min_size": 2,
        "runs": 1,
        "steps": 1,
        "device": "cpu",
        "quiet": True,
    }
    assert set(gpubn.learn_modules(annotated(X=_VALUES), **options).expression.genes) == {*top, "007"}


def test_a_sparse_table_is_thinned_before_it_is_made_dense(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**8)
    wide = sparse.random_array((400, 50_000), density=0.002, format="csr", rng=0)
    with pytest.raises(gpubn.SetupError, match="dense table of 50,000 variables needs about 0.2 GB.*--top-variable"):
        learn(wide)
    assert len(learn(wide, top_variable=50).nodes) == 50


def test_jobs_that_cannot_fit_are_refused_with_the_figure(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    with pytest.raises(gpubn.SetupError, match="100,000 variables x 10 observations needs about 80.0 GB of memory"):
        learn(rng.normal(size=(10, 100_000)))
    alike = rng.integers(2, size=(80, 1), dtype=np.uint8) ^ (rng.random((80, 20_000)) < 0.1)
    with pytest.raises(gpubn.SetupError, match="PC-stable on 20,000 variables.*about 5.2 GB.*--algorithm mmpc"):
        learn(alike, keep_copies=True)


def test_a_table_too_large_for_the_gpu_is_refused(stand_in):
    with pytest.raises(gpubn.SetupError, match="0.8 GB of GPU memory, but 0.3 GB is free"):
        learn(np.random.default_rng(0).normal(size=(10, 10_000)), device="cuda")


def test_the_limit_of_a_control_group_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    (tmp_path / "memory.max").write_text("max\n")
    assert memory.available_bytes() > 10**8
    (tmp_path / "memory.max").write_text("100000000\n")
    assert memory.available_bytes() < 10**8
