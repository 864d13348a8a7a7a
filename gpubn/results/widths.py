"""How wide to draw each edge, the same in every picture."""

from typing import NamedTuple

import numpy as np

from gpubn.arrays import Floats
from gpubn.results.network import Network

THINNEST, PLAIN, THICKEST = 0.75, 1.25, 3.0


class Widths(NamedTuple):
    widths: Floats  # [edge], in points, rounded to quarters
    meaning: str


def edge_widths(network: Network) -> Widths:
    if "strength" in network.measures:
        shares, meaning = np.clip(network.measures["strength"], 0, 1) ** 2, "Wider edges are in more replicates."
    elif "log_p" in network.measures:  # by rank, since p-values span hundreds of orders of magnitude
        evidence, meaning = np.negative(network.measures["log_p"]), "Wider edges have smaller p-values."
        known = np.sort(evidence[~np.isnan(evidence)])
        shares = np.where(np.isnan(evidence), 0, np.searchsorted(known, evidence, "right") / max(len(known), 1))
    else:
        return Widths(np.full(len(network.edge_list), PLAIN), "")
    return Widths(np.round(4 * (THINNEST + (THICKEST - THINNEST) * np.nan_to_num(shares))) / 4, meaning)
