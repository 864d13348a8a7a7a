"""The kernels as compiled for a processor without AVX, fused multiply-add or a popcount instruction."""

import os

from helpers import PYTHON, ROOT, run

PROGRAM = """
import sys, gpubn
data = gpubn.simulate(nodes=300, mean_parents=2, observations=700).data
for algorithm in ("pc-stable", "iamb"):
    print(gpubn.learn(data, algorithm=algorithm, device="cpu").edge_list)
network = gpubn.learn_modules(sys.argv[1], runs=2, steps=5, tree_steps=120, min_size=3, device="cpu")
print(network.runs[1].tolist(), [field.tolist() for field in network.regulation.splits])
"""


def test_the_plainest_processor_gives_the_same_bits():
    command = *PYTHON, "-c", PROGRAM, ROOT / "tests" / "stored" / "matrix.tsv.gz"
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": os.environ["NUMBA_CACHE_DIR"] + "-generic"}
    assert run(*command, env=plain, check=True).stdout == run(*command, check=True).stdout
