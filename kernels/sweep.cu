// G² of one target and set against every variable, at a cost that grows little with the size of the set.
//
// Rows are sorted by cell, and all planes are summed down each cell at once. For every plane, the sweep gives
//   g = sum over strata of [ sum over cells of f(count) - f(stratum's count) ].
// Half of G² is the total of g over a candidate's levels, less g for its present values.

constexpr int SORT_THREADS = 256;
constexpr int TILE_WORDS = 64;  // and so threads per block of the sweep
constexpr int TILE = 32 * TILE_WORDS;

// A block sorts the rows of one set by counting. `cell_ends` and `ones_sums` (g for the plane of ones) are zero on entry.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) sort_rows(
    const int* __restrict__ sets, int size, const unsigned* __restrict__ codes, int64 code_stride, int n_rows,
    const int* __restrict__ levels, const int64* __restrict__ xlogx, int64 max_cells,
    int* cell_ends, int* __restrict__ orders, int64* ones_sums) {
  __shared__ int before[SORT_THREADS];
  const int* set = sets + (int64)blockIdx.x * (MEMBERS + size);
  const int n_strata = set[STRATA], x_levels = levels[set[TARGET]];
  if (!n_strata) return;
  int* ends = cell_ends + blockIdx.x * max_cells;
  int cell[4];
  for (int word = threadIdx.x; 4 * word < n_rows; word += SORT_THREADS) {
    label_cells(cell, codes, code_stride, levels, set, size, word);
#pragma unroll
    for (int r = 0; r < 4; r++)
      if (cell[r] >= 0) atomicAdd(ends + cell[r], 1);
  }
  __syncthreads();

  // Each thread turns the counts of a range of strata into starts.
  const int first = (int64)n_strata * threadIdx.x / SORT_THREADS, end = (int64)n_strata * (threadIdx.x + 1) / SORT_THREADS;
  int n_mine = 0;
  int64 ones_sum = 0;
  for (int stratum = first; stratum < end; stratum++) {
    int stratum_size = 0;
    for (int at = stratum * x_levels; at < (stratum + 1) * x_levels; at++) ones_sum += xlogx[ends[at]], stratum_size += ends[at];
    ones_sum -= xlogx[stratum_size], n_mine += stratum_size;
  }
  if (ones_sum) add_to(ones_sums + blockIdx.x, ones_sum);
  before[threadIdx.x] = n_mine;
  __syncthreads();
  int start = 0;
  for (int other = 0; other < threadIdx.x; other++) start += before[other];
  for (int at = first * x_levels; at < end * x_levels; at++) {
    const int count = ends[at];
    ends[at] = start, start += count;
  }
  __syncthreads();

  // Placing its rows moves each cell's start to its end. Their order within a cell changes no count.
  for (int word = threadIdx.x; 4 * word < n_rows; word += SORT_THREADS) {
    label_cells(cell, codes, code_stride, levels, set, size, word);
#pragma unroll
    for (int r = 0; r < 4; r++)
      if (cell[r] >= 0) orders[(int64)blockIdx.x * n_rows + atomicAdd(ends + cell[r], 1)] = 4 * word + r;
  }
}

// Counts each of 32 bits over a range of the sorted rows. A nibble holds 15 and a byte 255, hence the two flushes.
__device__ __forceinline__ void count_bits(unsigned* counts, const unsigned* words, const int* order, int row, int end) {
  while (row < end) {
    const int bytes_full = min(end, row + 255);
    unsigned bytes[8] = {};
    for (; row < bytes_full; row = min(bytes_full, row + 15)) {
      unsigned loaded[15], nibbles[4] = {};
#pragma unroll
      for (int r = 0; r < 15; r++) loaded[r] = row + r < bytes_full ? words[(int64)order[row + r] * TILE_WORDS] : 0;
#pragma unroll
      for (int r = 0; r < 15; r++)
#pragma unroll
        for (int q = 0; q < 4; q++) nibbles[q] += loaded[r] >> q & 0x11111111u;
#pragma unroll
      for (int q = 0; q < 8; q++) bytes[q] += nibbles[q % 4] >> q / 4 * 4 & 0x0f0f0f0fu;
    }
#pragma unroll
    for (int bit = 0; bit < 32; bit++) counts[bit] += bytes[bit % 8] >> bit / 8 * 8 & 255;
  }
}

// Block (set, tile). Sets vary fastest, so the blocks in flight share one tile in the L2 cache.
extern "C" __global__ void __launch_bounds__(TILE_WORDS) sweep(
    const int* __restrict__ sets, int size, const int* __restrict__ levels, const unsigned* __restrict__ tiles,
    int64 first_tile, int n_rows, const int* __restrict__ cell_ends, int64 max_cells, const int* __restrict__ orders,
    const int64* __restrict__ xlogx,
    int64* __restrict__ plane_sums) {  // [set][plane - first_tile * TILE]
  const int* set = sets + (int64)blockIdx.x * (MEMBERS + size);
  const int x_levels = levels[set[TARGET]], n_cells = set[STRATA] * x_levels;
  const int *ends = cell_ends + blockIdx.x * max_cells, *order = orders + (int64)blockIdx.x * n_rows;
  const unsigned* words = tiles + (first_tile + blockIdx.y) * n_rows * TILE_WORDS + threadIdx.x;
  int64 sums[32] = {};

  for (int first_cell = 0, first_row = 0; first_cell < n_cells; first_cell += x_levels) {
    const int end_row = ends[first_cell + x_levels - 1];
    unsigned margins[32] = {};
    bool counted = false;
    for (int cell = first_cell, row = first_row; row < end_row; row = ends[cell++]) {
      const int cell_size = ends[cell] - row;
      if (cell_size == 0 || cell_size == end_row - first_row) continue;  // a stratum with one cell adds exactly 0
      unsigned counts[32] = {};
      count_bits(counts, words, order, row, row + cell_size);
#pragma unroll
      for (int bit = 0; bit < 32; bit++) margins[bit] += counts[bit];
      if (cell_size > 1) {
#pragma unroll
        for (int bit = 0; bit < 32; bit++) sums[bit] += xlogx[counts[bit]];
      }
      counted = true;
    }
    if (counted) {
#pragma unroll
      for (int bit = 0; bit < 32; bit++) sums[bit] -= xlogx[margins[bit]];
    }
    first_row = end_row;
  }
  int64* out = plane_sums + ((int64)blockIdx.x * gridDim.y + blockIdx.y) * TILE + threadIdx.x;
#pragma unroll
  for (int bit = 0; bit < 32; bit++) out[bit * TILE_WORDS] = sums[bit];
}

// A thread turns the sums of one candidate's planes into its statistic.
extern "C" __global__ void add_planes(
    const Group* __restrict__ groups, int n_groups, const int* __restrict__ sets, int size, const int* __restrict__ who,
    const int64* __restrict__ first_plane, const int* __restrict__ packed_levels, const int64* __restrict__ plane_sums,
    int64 first_tile, int64 n_tiles, const int64* __restrict__ ones_sums, int64* __restrict__ statistics) {
  if (thread_number() >= groups[n_groups].first_test) return;
  const Test test = find_test(groups, n_groups, sets, size, who, thread_number());
  const int64 number = test.number;
  const int y = test.y, y_levels = packed_levels[y];
  const int64 first = (number * n_tiles - first_tile) * TILE + first_plane[y];
  const bool incomplete = first_plane[y + 1] - first_plane[y] > y_levels;
  int64 statistic = -(incomplete ? plane_sums[first + y_levels] : ones_sums[number]);
  for (int level = 0; level < y_levels; level++) statistic += plane_sums[first + level];
  statistics[thread_number()] = statistic;
}
