"""A job that is stopped anywhere resumes, anywhere, to the same file."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import ALGORITHMS, GPUBN, ROOT, assert_clear_error, faulty, learn, mpiexec, run, seconds_since_the_fault

import gpubn
from gpubn.constraint import eliminate
from gpubn.parallel import checkpoint, job


def arguments(data, *more):
    return "learn", data, "-o", "n.tsv", "--checkpoint", "state", "--device", "cpu", "--summary", "s.json", *more


def assert_resumes(launcher, data, folder, algorithm="pc-stable"):
    done = run(*launcher, *GPUBN, *arguments(data, "--algorithm", algorithm), cwd=folder)
    assert done.returncode == 0 and "Resuming" in done.stderr, done.stderr
    whole = learn(data, algorithm=algorithm)
    whole.save(folder / "whole.tsv")
    assert (folder / "n.tsv").read_bytes() == (folder / "whole.tsv").read_bytes()
    assert json.loads((folder / "s.json").read_text())["tests"] < whole.summary["tests"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_saved_state_resumes(algorithm, tmp_path, monkeypatch):
    data = gpubn.simulate(nodes=36, mean_parents=2, observations=1000).data
    expected, states, save = learn(data, algorithm=algorithm), [], checkpoint.Checkpoint.save
    with monkeypatch.context() as patch:
        patch.setattr(job, "STEP_SECONDS", 1e-4)
        patch.setattr(eliminate, "SHORTEST_WAVE_SECONDS", 0)
        patch.setattr(checkpoint.Checkpoint, "save", lambda self: save(self) and states.append(self.path.read_bytes()))
        assert learn(data, algorithm=algorithm, checkpoint=tmp_path, checkpoint_interval=1e-9) == expected
    assert len(states) > 40
    tests_left = []
    for number, state in enumerate([*states[:: len(states) // 30], states[-1]]):
        (tmp_path / checkpoint.FILE_NAME).write_bytes(state)
        resumed = learn(data, algorithm=algorithm, checkpoint=tmp_path, device="cuda" if number == 10 else "cpu")
        assert resumed == expected
        tests_left.append(resumed.summary["tests"])
    # An early state, since the late ones may have only variables without edges left, which need no test.
    assert tests_left[0] > tests_left[len(tests_left) // 4] > tests_left[-1] == 0


@pytest.mark.parametrize(
    ("algorithm", "before", "rank", "request_", "after"),
    [("pc-stable", 2, 1, 8, 3), ("pc-stable", 3, 0, 21, 1), ("iamb", 2, 0, 30, 1), ("mmpc", 1, 0, 60, 2)],
)
def test_a_killed_job_resumes_on_other_ranks(sample_file, tmp_path, algorithm, before, rank, request_, after):
    options = arguments(sample_file, "--algorithm", algorithm, "--checkpoint-interval", 1e-6)
    assert run(*mpiexec(before), *faulty("SIGKILL", rank, request_), *options, cwd=tmp_path).returncode != 0
    assert not (tmp_path / "n.tsv").exists()
    assert_resumes(mpiexec(after), sample_file, tmp_path, algorithm)


@pytest.mark.parametrize(
    ("name", "n_ranks", "rank"), [("SIGTERM", 0, 0), ("SIGINT", 0, 0), ("SIGTERM", 2, 1), ("SIGINT", 2, 0)]
)
def test_a_signal_saves_and_stops(sample_file, tmp_path, name, n_ranks, rank):
    launcher = mpiexec(n_ranks) if n_ranks else []
    done = run(*launcher, *faulty(name, rank, 20), *arguments(sample_file), cwd=tmp_path)
    assert seconds_since_the_fault(done.stdout) < 10
    assert done.returncode == 128 + getattr(signal, name)
    assert done.stderr.count("Saved") == 1 and "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["state", checkpoint.FILE_NAME]
    assert_resumes([], sample_file, tmp_path)


def test_sigterm_to_the_launcher_saves_without_waiting_for_the_step(sample_file, tmp_path):
    command = [*map(str, [*mpiexec(2), *faulty("stall", 0, 20), *arguments(sample_file)])]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as launcher:
        assert "struck" in launcher.stdout.readline()
        launcher.terminate()
        assert launcher.wait(10) != 0
    assert_resumes([], sample_file, tmp_path)


@pytest.mark.parametrize("rank", [0, 1])
def test_sigusr1_saves_and_goes_on(sample_file, tmp_path, rank):
    done = run(*mpiexec(2), *faulty("SIGUSR1", rank, 20), *arguments(sample_file), cwd=tmp_path)
    assert (done.returncode, done.stderr.count("Going on.")) == (0, 1)
    assert gpubn.compare(tmp_path / "n.tsv", learn(sample_file), as_given=True).shd == 0


def test_another_run_is_refused(sample_file, tmp_path):
    learn(sample_file, checkpoint=tmp_path)
    saved, frame = (tmp_path / checkpoint.FILE_NAME).read_bytes(), pd.read_csv(sample_file)
    with pytest.raises(gpubn.InputError, match="with other algorithm and alpha"):
        learn(sample_file, checkpoint=tmp_path, alpha=0.01, algorithm="mmpc")
    with pytest.raises(gpubn.InputError, match="with other data"):
        learn(frame.iloc[:-1], checkpoint=tmp_path)
    assert (tmp_path / checkpoint.FILE_NAME).read_bytes() == saved


def test_a_damaged_checkpoint_is_refused_and_kept(sample_file, tmp_path):
    path = tmp_path / "state" / checkpoint.FILE_NAME
    learn(sample_file, checkpoint=path.parent)
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(b"members.npy") + 200] ^= 1
    for damaged in (b"", whole[:10], whole[:-1], bytes(flipped), whole[: len(whole) // 2]):
        path.write_bytes(damaged)
        with pytest.raises(gpubn.InputError, match="damaged or cut short. Delete"):
            learn(sample_file, checkpoint=path.parent)
        assert path.read_bytes() == damaged
    assert_clear_error(run(*mpiexec(2), *GPUBN, *arguments(sample_file), cwd=tmp_path), "cut short")


def test_a_checkpoint_of_format_1_keeps_its_part_of_the_orientation(tmp_path):
    stored = ROOT / "tests" / "stored"
    shutil.copy(stored / "checkpoint-1-orientation.npz", tmp_path / checkpoint.FILE_NAME)
    resumed, whole = (learn(stored / "data.csv.gz", checkpoint=folder) for folder in (tmp_path, None))
    assert resumed == whole and any(edge.directed for edge in whole.edge_list)
    assert 0 < resumed.summary["phases"]["orientation"]["tests"] < 0.7 * whole.summary["phases"]["orientation"]["tests"]


def test_a_newer_format_is_refused(sample_file, tmp_path):
    np.savez(tmp_path / checkpoint.FILE_NAME, header=json.dumps({"format": checkpoint.FORMAT_VERSION + 1}))
    with pytest.raises(gpubn.InputError, match="newer gpubn"):
        learn(sample_file, checkpoint=tmp_path)


@pytest.mark.parametrize("algorithm", ["pc-stable", "mmpc"])
def test_checkpoints_of_format_1_resume(tmp_path, algorithm):
    """These files were saved in mid-run. They must go on working, as they are or through a migration."""
    stored = ROOT / "tests" / "stored"
    shutil.copy(stored / f"checkpoint-1-{algorithm}.npz", tmp_path / checkpoint.FILE_NAME)
    resumed, whole = (learn(stored / "data.csv.gz", algorithm=algorithm, checkpoint=c) for c in (tmp_path, None))
    assert resumed == whole
    assert 0 < resumed.summary["tests"] < whole.summary["tests"]
