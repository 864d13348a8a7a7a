"""all_learners.py DATA FOLDER JSON: every learner under every balance, through `comm=`, in very small pieces."""

import itertools
import json
import sys
from pathlib import Path
from typing import get_args

from mpi4py import MPI

import gpubn
from gpubn import options
from gpubn.parallel import mpi

data, folder, settings = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
comm = MPI.COMM_WORLD
mpi.PIECE_BYTES = 256
algorithms = [
    name for name in get_args(options.Algorithm) if name not in options.SCORE_BASED or "target" not in settings
]
for algorithm, balance in itertools.product(algorithms, get_args(options.Balance)):
    mine = data if comm.rank == 0 else None
    network = gpubn.learn(mine, algorithm=algorithm, balance=balance, comm=comm, quiet=True, **settings)
    network.save(folder / f"{algorithm}.{balance}.{comm.rank}.tsv")
    if comm.rank == 0 and algorithm == "si-hiton-pc":
        (folder / "summary.json").write_text(json.dumps(network.summary))

try:
    gpubn.learn(folder / "absent.csv", comm=comm)
except gpubn.InputError as error:
    (folder / f"error.{comm.rank}.txt").write_text(str(error))
