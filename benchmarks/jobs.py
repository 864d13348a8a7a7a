"""The jobs of the matrix. Importing this loads nothing heavy, since processes inherit their parent's peak memory."""

from typing import Any, NamedTuple

LEARNERS = ("pc-stable", "gs", "iamb", "inter-iamb", "mmpc", "si-hiton-pc", "hc", "tabu", "mmhc")
# Those of Srivastava's dissertation: one GaneSH run of three steps, one tree per module, and all genes as candidates.
DISSERTATION = {"runs": 1, "steps": 2, "tree_steps": 2, "burn_in": 1, "sample_steps": 1}
FUNCTIONS = {"learn": "learn", "modules": "learn_modules", "rank-product": "rank_product", "forest": "random_forest"}


class Job(NamedTuple):
    command: str
    data: str  # as `inputs` names it
    label: str
    options: dict[str, Any]
    peers: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ("network.tsv",)
    quick: bool = False

    @property
    def name(self) -> str:
        return f"{self.label} on {self.data.replace('*', ' x ')}"


def _learning(data: str, test: str, algorithm: str, small: bool = False, gaps: bool = False, **more: Any) -> Job:
    """pgmpy and causal-learn get only the small tables: they are slower than bnlearn on all of those."""
    peers = ["bnlearn"]
    if algorithm in ("pc-stable", "hc", "tabu") and not gaps and not more:
        peers += ["andrey"] + ["pyagrum"] * (test == "g2")
        peers += {"pc-stable": ["causal-learn", "pgmpy"], "hc": ["pgmpy"]}.get(algorithm, []) * small
    label = f"{algorithm}, {test}" + "".join(f", {value} {name}" for name, value in more.items())
    options = {"algorithm": algorithm, "test": test, "keep_copies": True, **more}
    return Job("learn", data, label, options, tuple(peers), quick=small or data == "D5@1")


_UNTUNED = (
    "ecoli_precise",
    "pbmc68k_reduced",
    "leukemia_all",
    "yeast_gasch",
    "munin.bif*5000",
    "alarm.bif*2000000",
    "D5@1",
)
_ALL_FORMATS = tuple(f"network.{suffix}" for suffix in ("tsv", "json", "graphml", "dot", "mtx", "xlsx", "html", "png"))
_FOREST_PEERS = ("ranger", "randomForest", "scikit-learn")

JOBS = [
    _learning("asia.table", "g2", "pc-stable", small=True),
    _learning("D5@1:10x200", "cor", "pc-stable", small=True),
    *(_learning("alarm.table", "g2", algorithm, small=True) for algorithm in LEARNERS),
    *(_learning("ecoli_precise:100x278", "cor", algorithm, small=True) for algorithm in LEARNERS),
    *(_learning(data, "g2", "hc") for data in ("andes.bif*5000", "pigs.bif*5000")),
    _learning("pigs.bif*5000", "g2", "pc-stable"),
    *(
        _learning(data, "g2", name, gaps=data == "yeast_gasch")
        for data in _UNTUNED
        for name in ("pc-stable", "iamb", "hc")
    ),
    _learning("D1@1", "g2", "mmpc"),
    _learning("ecoli_precise", "cor", "pc-stable"),
    _learning("pbmc68k_reduced", "cor", "mmhc"),
    _learning("yeast_gasch", "cor", "iamb", gaps=True),
    _learning("alarm.table", "g2", "hc", small=True, resamples=100),
    _learning("alarm.bif*2000", "g2", "hc", resamples=100),
    _learning("pbmc68k_reduced", "g2", "pc-stable", resamples=20),
    Job("modules", "pbmc68k_reduced", "Lemon-Tree modules", DISSERTATION, (), ("modules",), True),
    Job("modules", "yeast_gasch", "Lemon-Tree modules", DISSERTATION, (), ("modules",)),
    Job("modules", "ecoli_precise", "40 Segal modules", {"method": "segal", "n_modules": 40}, (), ("modules",), True),
    Job(
        "rank-product", "leukemia_all", "rank product, 20 permutations", {"permutations": 20}, (), ("genes.tsv",), True
    ),
    Job("forest", "leukemia_all", "forest, 8,192 trees", {"trees": 8192}, _FOREST_PEERS, ("forest",), True),
    Job("forest", "pbmc68k_reduced", "forest, 500 trees", {"trees": 500}, _FOREST_PEERS, ("forest",)),
    Job("learn", "D1@1", "reading", {"test": "cor", "top_variable": 2}, quick=True),
    Job("learn", "D5@1", "hc, then writing 8 formats", {"algorithm": "hc", "test": "g2"}, (), _ALL_FORMATS, True),
]
