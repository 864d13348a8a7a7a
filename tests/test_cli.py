"""The command, as a process."""

import contextlib
import inspect
import json
import os
import pty
import subprocess

import pytest
from helpers import GPUBN, STAND_IN, assert_clear_error, learn, run

import gpubn
from gpubn import progress
from gpubn.cli import compare, fit, forest, modules, rank_product, simulate
from gpubn.cli import learn as learn_command

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def test_simulate_learn_compare(tmp_path):
    assert run(*GPUBN, "simulate", "-o", "data.csv.gz", "--nodes", 20, cwd=tmp_path).returncode == 0
    done = run(
        *GPUBN, "learn", "data.csv.gz", "-o", "n.tsv", "-o", "n.dot", "--summary", "s.json", cwd=tmp_path, env=NO_GPU
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert "Using the CPU" in done.stderr and ", since " in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "data.csv.gz",
        "data.truth.tsv",
        "n.dot",
        "n.tsv",
        "s.json",
    ]

    network = learn(tmp_path / "data.csv.gz")
    assert gpubn.compare(tmp_path / "n.tsv", network, as_given=True).shd == 0
    comparison = json.loads(run(*GPUBN, "compare", "n.tsv", "data.truth.tsv", "--json", cwd=tmp_path).stdout)
    assert comparison["precision"] > 0.9 and comparison["recall"] > 0.8

    summary = json.loads((tmp_path / "s.json").read_text())
    assert (summary["format_version"], summary["versions"]["gpubn"]) == (1, gpubn.__version__)
    assert (summary["settings"]["algorithm"], summary["device"]["kind"], summary["ranks"]) == ("pc-stable", "cpu", 1)
    assert summary["edges"] == len(network.edge_list)
    assert summary["phases"]["level 0"]["tests"] == 20 * 19
    assert 0 < sum(phase["seconds"] for phase in summary["phases"].values()) <= summary["seconds"]


@pytest.mark.parametrize(
    "command",
    [
        learn_command.learn,
        modules.modules,
        rank_product.rank_product,
        forest.forest,
        fit.fit,
        simulate.simulate,
        compare.compare,
    ],
)
def test_flags_are_the_keywords(command):
    flags = inspect.signature(command).parameters
    for name, keyword in inspect.signature(
        getattr(gpubn, {"modules": "learn_modules", "forest": "random_forest"}.get(command.__name__, command.__name__))
    ).parameters.items():
        assert name == "comm" or flags[name].default == keyword.default


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("absent/n.tsv", "folder does not exist"),
        ("n.pdf", ".tsv, .csv, .dot"),
        (".", "not a regular file"),
        ("data.csv", "already an input"),
    ],
)
def test_the_output_is_checked_before_the_input_is_read(tmp_path, output, message):
    (tmp_path / "data.csv").touch()
    assert_clear_error(run(*GPUBN, "learn", "data.csv", "-o", output, cwd=tmp_path), message)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_bad_input_loses_nothing(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n1,1\n3\n")
    (tmp_path / "n.tsv").write_text("old")
    assert_clear_error(run(*GPUBN, "learn", "data.csv", "-o", "n.tsv", cwd=tmp_path), "data.csv: line 4")
    assert (tmp_path / "n.tsv").read_text() == "old"


@pytest.mark.parametrize("env", [NO_GPU, {"PYTHONPATH": str(STAND_IN), "CUDA_ON_CPU_DEVICES": "0"}])
def test_cuda_never_falls_back(sample_file, tmp_path, env):
    done = run(*GPUBN, "learn", sample_file, "-o", tmp_path / "n.tsv", "--device", "cuda", env=env)
    assert_clear_error(done, "--device cuda needs a GPU", "--device cpu")


def test_auto_takes_a_gpu(tmp_path):
    gpubn.simulate(nodes=5, observations=100).save(tmp_path / "data.csv")
    done = run(*GPUBN, "learn", "data.csv", "-o", "n.tsv", cwd=tmp_path, env={"PYTHONPATH": str(STAND_IN)})
    assert "Using GPU 0 (CUDA on the CPU), since a GPU is present." in done.stderr


def test_progress_in_a_log_is_plain_lines(sample_file, capsys, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_REPORT_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    monkeypatch.setattr("gpubn.constraint.eliminate.SHORTEST_WAVE_SECONDS", 0)
    learn(sample_file, quiet=False)
    log = capsys.readouterr().err
    assert "\r" not in log and "\x1b" not in log
    assert any("level 1" in line and "edges left, about" in line and "s left" in line for line in log.splitlines())
    learn(sample_file)
    assert capsys.readouterr().err == ""


def test_progress_on_a_terminal_is_one_live_line(sample_file):
    code = f"import gpubn, gpubn.progress as p; p.FIRST_REPORT_SECONDS = 0; gpubn.learn({str(sample_file)!r})"
    ours, theirs = pty.openpty()
    terminal = NO_GPU | {"TERM": "xterm", "COLUMNS": "120"}
    subprocess.run([*GPUBN[:2], "-c", code], stderr=theirs, check=True, env=os.environ | terminal)
    shown = os.read(ours, 65536).decode(errors="replace")
    assert "edges left" in shown and "\x1b[2K" in shown


def test_doctor():
    done = run(*GPUBN, "doctor", env={"PYTHONPATH": str(STAND_IN)})
    assert done.returncode == 0
    assert done.stdout.count("self-test passed") == 2
    assert all(f"ok      {subject}" in done.stdout for subject in ("CuPy", "NVRTC", "driver", "MPI"))
    without = run(*GPUBN, "doctor", env={"PYTHONPATH": str(STAND_IN), "CUDA_ON_CPU_DEVICES": "0"})
    assert "CUDA finds no GPU" in without.stdout and "Remedy: Check CUDA_VISIBLE_DEVICES" in without.stdout


def test_every_phase_is_an_nvtx_range(sample_file, monkeypatch):
    marked = set()
    monkeypatch.setattr("nvtx.annotate", lambda name, domain: contextlib.nullcontext(marked.add(name)))
    assert set(learn(sample_file, algorithm="iamb").summary["phases"]) == marked
    assert {"grow", "shrink", "symmetry correction", "neighbours from blankets", "orientation"} < marked
