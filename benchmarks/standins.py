"""Seeded synthetic inputs with the shapes of the data sets in Srivastava's dissertation (2021).

D1, D2, D3 and D5 stand in for expression compendia that cannot be shipped: they have the published shape, not the
published values. S1, S2 and S3 follow the published recipe.
"""

import numpy as np

COMPENDIA = {"D1": (5716, 2577), "D2": (18373, 5102), "D3": (18380, 16838), "D5": (1643, 805)}
FEW_HUBS = {"genes_per_regulator": 15, "hub_bias": 2, "hidden": 0.6}
EDGE_PROBABILITY = {"S1": 5e-5, "S2": 1e-4, "S3": 5e-4}


def compendium(
    n: int, m: int, seed: int = 0, genes_per_regulator: int = 4, hub_bias: int = 1, hidden: float = 0.3
) -> np.ndarray:
    """A regulator hierarchy, measured with noise, under hidden condition effects of size `hidden`."""
    rng = np.random.default_rng(seed)
    conditions = rng.standard_normal((30, m), dtype=np.float32)
    strength = (1 / np.arange(1, 31) ** 0.7).astype(np.float32)
    strength /= np.linalg.norm(strength)
    regulators = max(n // genes_per_regulator, 2)
    x = rng.standard_normal((n, m), dtype=np.float32) * np.float32(0.6)
    for gene in range(n):
        x[gene] += hidden * (rng.standard_normal(30, dtype=np.float32) * strength) @ conditions
        if gene:
            parents = (min(gene, regulators) * rng.random(rng.integers(1, 4)) ** hub_bias).astype(int)
            weights = rng.uniform(0.4, 1, len(parents)) * rng.choice([-1, 1, 1], len(parents))
            x[gene] += weights.astype(np.float32) @ x[parents]
        x[gene] /= x[gene].std()
    x += rng.standard_normal((n, m), dtype=np.float32) * np.float32(0.3)
    return x[rng.permutation(n)]


def linear_gaussian(n: int, m: int, edge_probability: float, seed: int = 0) -> np.ndarray:
    """Samples of a random DAG with weights uniform in [0.1, 1] and unit noise."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, m), dtype=np.float32)
    for child in range(1, n):
        parents = rng.choice(child, rng.binomial(child, edge_probability), replace=False)
        x[child] += rng.uniform(0.1, 1, len(parents)).astype(np.float32) @ x[parents]
    return x


def make(name: str, seed: int = 0) -> np.ndarray:
    if name in COMPENDIA:
        return compendium(*COMPENDIA[name], seed, **(FEW_HUBS if name == "D5" else {}))
    return linear_gaussian(30_000, 10_000, EDGE_PROBABILITY[name], seed)


def planted_modules(
    n: int, n_modules: int, m: int, n_regulators: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Uneven modules with unit noise, each under a tree of three regulators from earlier modules.

    Returns the values, each gene's module, and the candidate regulators.
    """
    rng = np.random.default_rng(seed)
    sizes = 1 + rng.multinomial(n - n_modules, rng.dirichlet(np.full(n_modules, 0.7)))
    module, x = np.repeat(np.arange(n_modules), sizes), rng.normal(size=(n, m))
    regulators = np.sort(rng.choice(n, n_regulators, replace=False))
    for k in range(n_modules):
        earlier = regulators[module[regulators] < k]
        if len(earlier) < 3:
            x[module == k] += rng.normal(size=m)
        else:
            root, left, right = (row > np.median(row) for row in x[rng.choice(earlier, 3, replace=False)])
            x[module == k] += rng.permutation([-1.5, -0.5, 0.5, 1.5])[np.where(root, 2 + right, left)]
    return x, module, regulators
