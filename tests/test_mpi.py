"""Real ranks, under a real launcher."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ALGORITHMS,
    GPUBN,
    PYTHON,
    ROOT,
    STAND_IN,
    assert_clear_error,
    faulty,
    learn,
    mpiexec,
    related_codes,
    run,
    seconds_since_the_fault,
)

import gpubn
from gpubn.options import SCORE_BASED

ALL_LEARNERS = [*PYTHON, ROOT / "tests" / "programs" / "all_learners.py"]


def check_all_learners(data, folder, n_ranks, device="cpu", env=None, **options):
    done = run(*mpiexec(n_ranks), *ALL_LEARNERS, data, folder, json.dumps({"device": device, **options}), env=env)
    assert done.returncode == 0, done.stderr
    for algorithm in [*ALGORITHMS, *(() if "target" in options else SCORE_BASED)]:
        learn(data, algorithm=algorithm, **options).save(folder / "alone.tsv")
        files = [path.read_bytes() for path in folder.glob(f"{algorithm}.*.tsv")]
        assert files == [(folder / "alone.tsv").read_bytes()] * 3 * n_ranks
    errors = [path.read_text() for path in folder.glob("error.*")]
    assert len(errors) == n_ranks and all("absent.csv does not exist" in error for error in errors)
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.parametrize("n_ranks", [1, 2, 3, 5])
def test_every_rank_count_and_balance_gives_the_same_files(sample_file, tmp_path, n_ranks):
    summary = check_all_learners(sample_file, tmp_path, n_ranks)
    grow = summary["phases"]["grow"]
    assert summary["ranks"] == len(grow["compute_seconds"]) == len(grow["communication_seconds"]) == n_ranks
    assert min(grow["compute_seconds"]) > 0 and min(grow["bytes_sent"]) > 0
    mean = sum(grow["compute_seconds"]) / n_ranks
    assert grow["imbalance"] == pytest.approx(max(grow["compute_seconds"]) / mean - 1, abs=0.01)
    assert summary["phases"]["encode"]["bytes_sent"] == [0] * n_ranks


@pytest.mark.parametrize(
    "options",
    [
        {"test": "cor"},
        {"test": "fisher-z", "target": ["v3", "v20"]},
        {
            "test": "x2-adf",
            "require": [["v1", "v9"]],
            "forbid": [["v2", "v0"]],
            "regulators": [f"v{i}" for i in range(12)],
        },
    ],
)
def test_other_tests_and_priors_on_three_ranks(tmp_path, options):
    codes = related_codes([3] * 30, 900, seed=1, missing=0.02)
    pd.DataFrame(np.where(codes == 255, np.nan, codes).T).add_prefix("v").to_csv(tmp_path / "data.csv", index=False)
    assert check_all_learners(tmp_path / "data.csv", tmp_path, 3, **options)["edges"] > 1


def test_replicates_on_three_ranks(tmp_path):
    gpubn.simulate(nodes=12, mean_parents=1.5, observations=150).save(tmp_path / "data.csv")
    summary = check_all_learners(tmp_path / "data.csv", tmp_path, 3, resamples=5, threshold=0.2, seed=2)
    assert min(summary["phases"]["replicates"]["compute_seconds"]) > 0


def test_more_ranks_than_work_items(tmp_path):
    gpubn.simulate(nodes=3, mean_parents=3, observations=200).save(tmp_path / "data.csv")
    check_all_learners(tmp_path / "data.csv", tmp_path, 5)


def test_ranks_take_gpus_in_turn(tmp_path):
    gpubn.simulate(nodes=9, mean_parents=2, observations=200).save(tmp_path / "data.csv")
    env = {"PYTHONPATH": str(STAND_IN), "CUDA_ON_CPU_DEVICES": "2"}
    summary = check_all_learners(tmp_path / "data.csv", tmp_path, 3, "cuda", env)
    assert [name[:5] for name in summary["device"]["by_rank"]] == ["GPU 0", "GPU 1", "GPU 0"]


def test_only_the_first_rank_speaks_and_writes(sample_file, tmp_path):
    done = run(*mpiexec(3), *GPUBN, "learn", sample_file, "-o", "n.tsv", "--device", "cpu", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("Wrote"), done.stderr.count("3 ranks")) == (0, "", 1, 1)
    learn(sample_file).save(tmp_path / "alone.tsv")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [(tmp_path / "alone.tsv").read_bytes()] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "n.tsv"], "absent.csv does not exist"),
        (["-o", "a/n.tsv"], "Cannot write"),
        (["-o", "n.tsv", "--alpha", 2], "alpha"),
    ],
)
def test_bad_input_gives_one_message(tmp_path, arguments, message):
    assert_clear_error(run(*mpiexec(3), *GPUBN, "learn", "absent.csv", *arguments, cwd=tmp_path), message)


@pytest.mark.parametrize("fault", ["raise", "raise-while-others-stall", "SIGKILL"])
def test_a_failed_rank_ends_the_job(sample_file, tmp_path, fault):
    done = run(*mpiexec(3), *faulty(fault, 1, 5), "learn", sample_file, "-o", "n.tsv", "--device", "cpu", cwd=tmp_path)
    assert seconds_since_the_fault(done.stdout) < 10
    assert done.returncode != 0
    assert not list(tmp_path.iterdir())
    if fault != "SIGKILL":
        assert done.stderr.count("ZeroDivisionError: a planted fault") == done.stderr.count("(on rank 1)") == 1


def test_a_launcher_of_another_mpi_is_an_error(sample_file, tmp_path):
    """Each process of a foreign launcher starts MPI alone, as this one does."""
    env = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"}
    done = run(*GPUBN, "learn", sample_file, "-o", tmp_path / "n.tsv", env=env)
    assert_clear_error(done, "started 4 ranks", "sees 1", "--mpi=")
    other = run(*GPUBN, "learn", sample_file, "-o", tmp_path / "n.tsv", env=env | {"SLURM_PROCID": "2"})
    assert (other.returncode, other.stderr) == (1, "")
    assert not list(tmp_path.iterdir())


def test_mpi_is_needed_only_for_several_ranks(sample_file, tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError('no MPI here')")
    env = {"PYTHONPATH": str(tmp_path), "SLURM_PROCID": "0", "SLURM_NTASKS": "4"}
    command = *GPUBN, "learn", sample_file, "-o", tmp_path / "n.tsv", "--device", "cpu"
    assert run(*command, env=env).returncode == 0
    assert run(*GPUBN, "--help", env=env | {"SLURM_STEP_NUM_TASKS": "4"}).returncode == 0
    assert_clear_error(run(*command, env=env | {"SLURM_STEP_NUM_TASKS": "4"}), "no MPI here", "mpi extra")


def test_doctor_maps_ranks_to_gpus():
    done = run(*mpiexec(2), *GPUBN, "doctor", env={"PYTHONPATH": str(STAND_IN), "CUDA_ON_CPU_DEVICES": "2"})
    assert done.returncode == 0
    assert [line.split()[2] + line.split()[5] for line in done.stdout.splitlines() if ": GPU" in line] == ["00", "11"]
    assert "all ranks self-test passed" in done.stdout
