"""Launches every GPU kernel on inputs that fill a card, for a profiler to give each one's share of the card's ceilings.

ncu --section SpeedOfLight --print-summary per-kernel python benchmarks/every_kernel.py [GENES OBSERVATIONS]
"""

import sys

import numpy as np
import standins
from jobs import DISSERTATION

import gpubn

if __name__ == "__main__":
    n_genes, n_observations = map(int, sys.argv[1:] or standins.COMPENDIA["D5"])
    values, on_gpu = standins.compendium(n_genes, n_observations).T, {"device": "cuda"}
    gapped = np.where(np.random.default_rng(0).random(values.shape) < 0.01, np.nan, values)
    for algorithm, test in (("pc-stable", "g2"), ("iamb", "g2"), ("mmpc", "x2")):
        gpubn.learn(values, algorithm=algorithm, test=test, discretize="quantile", **on_gpu)
    for table in (values, gapped):
        gpubn.learn(table, test="cor", max_conditioning=2, **on_gpu)
    gpubn.learn_modules(values, **DISSERTATION, **on_gpu)
    gpubn.learn_modules(values, method="segal", n_modules=n_genes // 30, max_rounds=1, **on_gpu)
    gpubn.rank_product(values[:60], np.arange(60) % 2, permutations=8, **on_gpu)
