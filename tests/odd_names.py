"""A network with every name and measure that a file could get wrong."""

import itertools
import math

from gpubn import Edge, Network
from gpubn.results.network import Confidence

NAMES = ("HLA-A", "NA", "007", "a,b", '"q"', "<b>", "=1+1", "β", "5'UTR", "#1", "a\tb", "back\\", "node")
NAMES += ("</script><img src=x>", "$x^$", "&lt;", "__proto__", "inf", "table1", "na", "HLA_A")
_EDGES = [Edge(a, b, i % 3 > 0, "copy" if i == 3 else "edge") for i, (a, b) in enumerate(itertools.pairwise(NAMES))]
_SHARES = [math.nan if edge.kind == "copy" else (i + 12) / 32 for i, edge in enumerate(_EDGES)]
AWKWARD = Network(
    NAMES,
    tuple(_EDGES),
    {"settings": {"algorithm": "mmpc", "target": ["<i>"]}, "warnings": ["Mind <b>this</b>."]},
    {
        "log_p": [-math.inf] + [-8 / 2 ** (i % 5) for i in range(len(_EDGES) - 1)],
        "strength": _SHARES,
        "direction": _SHARES[::-1],
    },
    (Confidence("007", "NA", 0.75, 0.5), Confidence("<b>", "β", 0.125, 1.0)),
)
