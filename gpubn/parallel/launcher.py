"""What the launcher (mpiexec or srun) says about this process. Reading it needs no MPI, whose start-up can abort."""

import os
from typing import NamedTuple

# An MPI launcher's own variables come first: within a Slurm job, it may start any number of ranks.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),  # only srun sets this size; a batch script is one process
)


class Launch(NamedTuple):
    rank: int = 0
    size: int = 1
    variable: str = ""  # that gave the size


def launch() -> Launch:
    interactive = "SLURM_PTY_PORT" in os.environ  # `srun --pty -n 4 bash` runs our command in one of the four
    for rank, size in _VARIABLES[: 2 if interactive and "MPI_LOCALNRANKS" not in os.environ else None]:
        if os.environ.get(size, "").isdigit() and os.environ.get(rank, "").isdigit():
            return Launch(int(os.environ[rank]), int(os.environ[size]), size)
    return Launch()
