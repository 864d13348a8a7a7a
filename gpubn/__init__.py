"""Learn Bayesian networks from large tables, with the same graph on any hardware."""

import importlib
from typing import TYPE_CHECKING, Any

from gpubn.errors import GpubnError, GpubnWarning, InputError, SetupError

if TYPE_CHECKING:
    from gpubn.fitting.fit import fit, score
    from gpubn.forest_learning import random_forest
    from gpubn.learning import learn
    from gpubn.module_learning import learn_modules
    from gpubn.ranking import rank_product
    from gpubn.results.classifier import Classifier, load_forest
    from gpubn.results.compare import Comparison, compare
    from gpubn.results.loading import load
    from gpubn.results.model import Model
    from gpubn.results.module_network import ModuleNetwork
    from gpubn.results.network import Edge, Network
    from gpubn.results.random_forest import RandomForest
    from gpubn.results.rank_product import RankProduct
    from gpubn.simulation.simulate import Simulation, simulate

__version__ = "0.2.0"
__all__ = [
    "Classifier",
    "Comparison",
    "Edge",
    "GpubnError",
    "GpubnWarning",
    "InputError",
    "Model",
    "ModuleNetwork",
    "Network",
    "RandomForest",
    "RankProduct",
    "SetupError",
    "Simulation",
    "compare",
    "fit",
    "learn",
    "learn_modules",
    "load",
    "load_forest",
    "random_forest",
    "rank_product",
    "score",
    "simulate",
]

# Loaded on first use, so that `gpubn --help` does not wait for NumPy and SciPy.
_HOMES = {
    "learn": "learning",
    "learn_modules": "module_learning",
    "ModuleNetwork": "results.module_network",
    "rank_product": "ranking",
    "RankProduct": "results.rank_product",
    "random_forest": "forest_learning",
    "RandomForest": "results.random_forest",
    "load_forest": "results.classifier",
    "Classifier": "results.classifier",
    "fit": "fitting.fit",
    "score": "fitting.fit",
    "Model": "results.model",
    "load": "results.loading",
    "compare": "results.compare",
    "Comparison": "results.compare",
    "Edge": "results.network",
    "Network": "results.network",
    "simulate": "simulation.simulate",
    "Simulation": "simulation.simulate",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'gpubn' has no attribute {name!r}")
        return getattr(importlib.import_module(f"gpubn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
