"""The table on the GPU, in the forms that the counting kernels read."""

import functools
import weakref

import cupy
import numpy as np

from gpubn.arrays import Codes
from gpubn.backends.cuda.launch import DeviceArray, kernel, launch, upload
from gpubn.backends.g2 import G2Test

CHUNK = 512  # rows per step of the subset search
TILE = 2048  # planes per block of the sweep


class Layout:
    def __init__(self, test: G2Test, codes: Codes) -> None:
        self.test: G2Test = weakref.proxy(test)  # it owns this, and a cycle would keep GPU memory in use
        self.n_rows, self.n_planes = test.n_rows, int(test.first_plane[-1])
        self.n_words = -(-test.n_rows // CHUNK) * (CHUNK // 32)
        self.code_stride = 8 * self.n_words
        self.most_levels = int(test.levels.max(initial=2))
        self.levels = upload(test.levels, np.int32)
        self.packed_levels = upload(np.where(np.diff(test.first_plane) > 0, test.levels, 0), np.int32)
        self.first_plane = upload(test.first_plane, np.int64)
        self.xlogx = upload(test.xlogx, np.int64)
        self.dfs, self.critical = upload(test.dfs, np.int64), upload(test.critical, np.int64)
        self.everyone = upload(np.arange(test.n_variables), np.int32)

        self.codes = cupy.empty(test.n_variables * self.code_stride, np.uint32)
        self.planes = cupy.zeros(self.n_planes * self.n_words, np.uint32)
        table = upload(codes, np.uint8), self.n_rows, np.int32(test.n_variables), self.levels, self.first_plane
        pack = kernel("pack.cu", "pack_planes")
        launch(pack, test.n_variables * self.n_words, *table, self.n_words, self.codes, self.planes)

    @functools.cached_property
    def tiles(self) -> DeviceArray:
        n_tiles = -(-self.n_planes // TILE)
        tiles = cupy.empty(n_tiles * self.n_rows * (TILE // 32), np.uint32)
        shape = self.n_planes, self.n_words, self.n_rows, n_tiles
        launch(kernel("pack.cu", "pack_tiles"), tiles.size, self.planes, *shape, tiles)
        return tiles

    def most_cells(self, n_variables: int) -> int:
        """The largest table over this many variables that a kernel may count."""
        return min(self.most_levels ** min(n_variables, 64), self.test.largest_table)
