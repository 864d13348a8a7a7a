"""Sums of a gene's ranks over comparisons of two samples: what no device changes.

No kernel sorts a comparison. It spreads the values over buckets by a monotone map, and counts the bucket mates below
each. That gives twice the mean rank, a whole number, which indexes a table of integer terms.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpubn.arrays import Bits, Floats, Ints

ASCENDING, DESCENDING, PRESENT = range(3)  # the rows of an array of sums; the last counts a gene's comparisons
_SAMPLED_GENES = 127


class Comparisons(NamedTuple):
    first: Ints  # samples, int64
    second: Ints
    divided: bool  # first / second, or else first - second
    terms: Ints  # by twice the rank


class RankSums(ABC):
    """`values` has shape (samples, genes), with NaN for missing. Results have shape (matrices, 3, genes)."""

    seconds_per_value: float  # of one comparison
    batch_bytes: int

    def __init__(self, values: Floats, comparisons: Comparisons) -> None:
        self.values, self.comparisons = values, comparisons
        sampled = values[:, :: -(-values.shape[1] // _SAMPLED_GENES)]
        self.observed_maps = self._maps(sampled)
        self.shuffled_maps = self._maps(np.random.default_rng(0).permuted(sampled, axis=1))

    def _maps(self, sampled: Floats) -> Floats:
        """Each comparison's centre and inverse spread. They only keep the buckets even, and change no rank."""
        first, second, divided, _ = self.comparisons
        maps = []
        for part in np.array_split(np.arange(len(first)), len(first) // 2**12 + 1):
            values = np.sort((np.divide if divided else np.subtract)(sampled[first[part]], sampled[second[part]]))
            centre = _median(values)
            distances = np.abs(values - centre)
            spread = _median(np.sort(np.where(distances > 1e-100, distances, np.nan)))
            maps.append(np.hstack([np.nan_to_num(centre), np.nan_to_num(0.7 / spread, nan=1)]))
        return np.vstack(maps)

    @abstractmethod
    def observed(self, comparisons: range) -> Ints:
        """For the matrix as it is, and some of the comparisons."""

    @abstractmethod
    def shuffled(self, keys: Bits) -> Ints:
        """`keys` has shape (matrices, samples). Each shuffles one sample over the genes."""


def _median(ordered: Floats) -> Floats:
    return np.take_along_axis(ordered, np.maximum((ordered == ordered).sum(1, keepdims=True) - 1, 0) // 2, axis=1)
