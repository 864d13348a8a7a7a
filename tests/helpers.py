"""Small things that several test modules need."""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import gpubn
from gpubn.options import SCORE_BASED, Algorithm
from gpubn.parallel import checkpoint, job

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("GPUBN_SHARED", ROOT.parent / "shared"))
STAND_IN = ROOT / "tests" / "cuda_on_cpu"
ALGORITHMS = [name for name in get_args(Algorithm) if name not in SCORE_BASED]  # those that test
PYTHON = [sys.executable, "-P"]  # -P: import the installed package, not a checkout that happens to be the folder
GPUBN = [*PYTHON, "-m", "gpubn"]


def learn(data, **options):
    return gpubn.learn(data, **{"device": "cpu", "quiet": True} | options)


def arcs(network):
    """An undirected edge gives both."""
    return set(network.to_networkx().edges)


def skeleton(pairs):
    return {frozenset(pair[:2]) for pair in pairs}


def run(*command, env=None, **settings):
    environment = os.environ | (env or {})
    return subprocess.run(
        [*map(str, command)], capture_output=True, text=True, timeout=240, env=environment, **settings
    )


def assert_clear_error(done, *phrases):
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    assert done.stderr.count("Error:") == 1, done.stderr
    for phrase in phrases:
        assert phrase in done.stderr


def every_saved_state(call, folder, at_least):
    """Run `call(checkpoint=..., ...)` in the shortest steps, then put each state that it saved back in turn."""
    states, save = [], checkpoint.Checkpoint.save
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job, "STEP_SECONDS", 1e-6)
        patch.setattr(checkpoint.Checkpoint, "save", lambda self: save(self) and states.append(self.path.read_bytes()))
        call(checkpoint=folder, checkpoint_interval=1e-9)
    assert len(states) >= at_least
    for state in states[:: len(states) // at_least]:
        (folder / checkpoint.FILE_NAME).write_bytes(state)
        yield state


def related_codes(levels, n_rows, seed, missing=0.0):
    """Shape (variables, rows). Each variable leans on two earlier ones and shows every one of its levels."""
    rng = np.random.default_rng(seed)
    codes = np.zeros((len(levels), n_rows), np.uint8)
    for variable, count in enumerate(levels):
        leaning = codes[rng.integers(max(variable, 1), size=2)].astype(int)
        values = np.choose(rng.choice(3, n_rows, p=[0.4, 0.25, 0.35]), [*leaning, rng.integers(count, size=n_rows)])
        codes[variable] = values % count
    codes[(rng.random(codes.shape) < missing) & (np.arange(len(levels)) % 3 != 1)[:, None]] = 255
    for variable, count in enumerate(levels):
        codes[variable, rng.choice(n_rows, count, replace=False)] = np.arange(count)
    return codes


def linear(n, m, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, m))
    for child in range(1, n):
        values[child] += rng.uniform(0.4, 0.9, 2) @ values[rng.integers(child, size=2)]
        values[child] /= values[child].std()
    values[(rng.random(values.shape) < missing) & (np.arange(n) % 3 > 0)[:, None]] = np.nan
    return values


def adjusted_rand(a, b):
    a, b = (np.where(np.array(labels) < 0, -1 - np.arange(len(labels)), labels) for labels in (a, b))
    in_a, in_b = ((labels[:, None] == labels)[np.triu_indices(len(labels), 1)] for labels in (a, b))
    chance = in_a.sum() * in_b.mean()
    return ((in_a & in_b).sum() - chance) / ((in_a.sum() + in_b.sum()) / 2 - chance)


def mpiexec(n_ranks):
    """The launcher beside this Python, or the one that GPUBN_MPIEXEC gives with its flags."""
    launcher = shlex.split(os.environ.get("GPUBN_MPIEXEC", "")) or [Path(sys.executable).with_name("mpiexec")]
    return [*launcher, "-n", n_ranks]


def faulty(fault, rank, request):
    return [*PYTHON, ROOT / "tests" / "programs" / "faulty.py", fault, rank, request]


def seconds_since_the_fault(stdout):
    return time.time() - float(re.search(r"struck at ([\d.]+)", stdout)[1])
