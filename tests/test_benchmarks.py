"""The matrix still runs. Its times are not judged here."""

import pandas as pd
from helpers import PYTHON, ROOT, run


def test_one_small_job_through_every_interface(tmp_path):
    command = PYTHON[0], ROOT / "benchmarks" / "matrix.py", "--quick", "--only", "D5@1:10x200", "--output", tmp_path
    done = run(*command, env={"GPUBN_BENCHMARK_CACHE": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    rows = pd.read_csv(tmp_path / "matrix.tsv", sep="\t")
    assert rows.runner.tolist() == ["command", "python", "mpiexec"] and (rows.agreement == 1).all()
    assert "10 x 200" in (tmp_path / "matrix.md").read_text() and (tmp_path / "matrix.png").stat().st_size
