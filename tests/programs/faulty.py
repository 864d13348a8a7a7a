"""The gpubn command with very short steps, and a fault in the middle of one.

faulty.py FAULT RANK REQUEST ARGUMENTS...   strikes that rank at its REQUESTth request to the back end
"""

import contextlib
import itertools
import os
import signal
import sys
import time

from gpubn.cli.main import main
from gpubn.constraint import eliminate
from gpubn.parallel import job
from gpubn.parallel.launcher import launch

fault, rank, request = sys.argv[1:4]
del sys.argv[1:4]
job.STEP_SECONDS, eliminate.SHORTEST_WAVE_SECONDS = 2e-3, 0
requests, computing = itertools.count(1), job.Job.computing


@contextlib.contextmanager
def computing_with_a_fault(self):
    with computing(self):
        if next(requests) == int(request):
            if launch().rank == int(rank):
                print(f"struck at {time.time()}", file=sys.__stdout__, flush=True)
                if fault.startswith("SIG"):
                    os.kill(os.getpid(), getattr(signal, fault))
                elif fault != "stall":
                    raise ZeroDivisionError("a planted fault")
            if fault == "stall" or fault == "raise-while-others-stall":
                time.sleep(100)
        yield


job.Job.computing = computing_with_a_fault
main()
