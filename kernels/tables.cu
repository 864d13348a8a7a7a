// G² from a contingency table filled row by row: slow per test, but fit for any arity and any set.

constexpr int SHARED_CELLS = 6144;  // a larger table goes to global memory

// This thread's share of half of G².
__device__ __forceinline__ int64 fill_and_sum(
    int* table, const int* set, int size, int y, const unsigned* codes, int64 code_stride, int n_rows, const int* levels,
    const int64* xlogx) {
  const int x_levels = levels[set[TARGET]], y_levels = levels[y], n_strata = set[STRATA], n_cells = n_strata * x_levels;
  for (int at = threadIdx.x; at < n_cells * y_levels; at += blockDim.x) table[at] = 0;
  __syncthreads();
  for (int word = threadIdx.x; 4 * word < n_rows; word += blockDim.x) {
    int cell[4];
    label_cells(cell, codes, code_stride, levels, set, size, word);
    const unsigned four = codes[y * code_stride + word];
#pragma unroll
    for (int r = 0; r < 4; r++) {
      const int code = four >> 8 * r & 255;
      if (cell[r] >= 0 && code != MISSING) atomicAdd(table + cell[r] * y_levels + code, 1);
    }
  }
  __syncthreads();

  auto total = [&](int first, int n_terms, int step) {
    int sum = 0;
    for (int i = 0; i < n_terms; i++) sum += table[first + i * step];
    return sum;
  };
  const int per_stratum = x_levels * y_levels;
  int64 share = 0;
  for (int at = threadIdx.x; at < n_cells * y_levels; at += blockDim.x) share += xlogx[table[at]];
  for (int cell = threadIdx.x; cell < n_cells; cell += blockDim.x) share -= xlogx[total(cell * y_levels, y_levels, 1)];
  for (int at = threadIdx.x; at < n_strata * y_levels; at += blockDim.x)
    share -= xlogx[total(at / y_levels * per_stratum + at % y_levels, x_levels, y_levels)];
  for (int stratum = threadIdx.x; stratum < n_strata; stratum += blockDim.x)
    share += xlogx[total(stratum * per_stratum, per_stratum, 1)];
  return share;
}

// Blocks take tests in turn. With `only_unpacked`, they redo just the tests of variables that have no planes.
extern "C" __global__ void count_tables(
    const Group* __restrict__ groups, int n_groups, const int* __restrict__ sets, int size, const int* __restrict__ who,
    const unsigned* __restrict__ codes, int64 code_stride, int n_rows, const int* __restrict__ levels,
    const int* __restrict__ packed_levels, int only_unpacked, const int64* __restrict__ xlogx, int64 largest_df,
    int* large_tables, int64 max_cells, int64* __restrict__ statistics) {
  __shared__ int small_table[SHARED_CELLS];
  __shared__ int64 warp_shares[32];
  for (int64 test = blockIdx.x; test < groups[n_groups].first_test; test += gridDim.x) {
    const Group* group = find_group<&Group::first_test>(groups, n_groups, test);
    const int* set = sets + (group->first_set + (test - group->first_test) / group->n_candidates) * (MEMBERS + size);
    const int x = set[TARGET], y = who[group->first_slot + (test - group->first_test) % group->n_candidates];
    bool packed = packed_levels[x] && packed_levels[y];
    for (int i = 0; i < size; i++) packed &= packed_levels[set[MEMBERS + i]] > 0;
    if (only_unpacked && packed) continue;

    const int64 df = (int64)set[STRATA] * (levels[x] - 1) * (levels[y] - 1);
    int64 share = 0;
    if (df > 0 && df <= largest_df) {
      // Two calls, so that the compiler knows the first table to be in shared memory.
      if (set[STRATA] * levels[x] * levels[y] <= SHARED_CELLS)
        share = fill_and_sum(small_table, set, size, y, codes, code_stride, n_rows, levels, xlogx);
      else
        share = fill_and_sum(large_tables + blockIdx.x * max_cells, set, size, y, codes, code_stride, n_rows, levels, xlogx);
    }
    for (int distance = 16; distance; distance /= 2) share += __shfl_xor_sync(ALL_LANES, share, distance);
    if (threadIdx.x % 32 == 0) warp_shares[threadIdx.x / 32] = share;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int warp = 1; warp < blockDim.x / 32; warp++) share += warp_shares[warp];
      statistics[test] = share;
    }
    __syncthreads();
  }
}
