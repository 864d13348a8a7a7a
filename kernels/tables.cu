// G² from a contingency table filled row by row: slow per test, but fit for any arity and any set.

// This thread's share of half of G².
__device__ __forceinline__ int64 fill_and_sum(int* table, const Test& test, int size, const unsigned* codes,
                                              int64 code_stride, int n_rows, const int* levels, const int64* xlogx) {
  fill_table(table, test, size, codes, code_stride, n_rows, levels);
  const int x_levels = levels[test.set[TARGET]], y_levels = levels[test.y], per_stratum = x_levels * y_levels;
  const int n_strata = test.set[STRATA], step = blockDim.x;
  int64 share = 0;
  for (int at = threadIdx.x; at < n_strata * per_stratum; at += step) share += xlogx[table[at]];
  for (int at = threadIdx.x; at < n_strata * x_levels; at += step) share -= xlogx[total_of(table + at * y_levels, y_levels, 1)];
  for (int at = threadIdx.x; at < n_strata * y_levels; at += step)
    share -= xlogx[total_of(table + at / y_levels * per_stratum + at % y_levels, x_levels, y_levels)];
  for (int at = threadIdx.x; at < n_strata; at += step) share += xlogx[total_of(table + at * per_stratum, per_stratum, 1)];
  return share;
}

// Blocks take tests in turn. With `only_unpacked`, they redo just the tests of variables that have no planes.
extern "C" __global__ void count_tables(
    const Group* __restrict__ groups, int n_groups, const int* __restrict__ sets, int size, const int* __restrict__ who,
    const unsigned* __restrict__ codes, int64 code_stride, int n_rows, const int* __restrict__ levels,
    const int64* __restrict__ xlogx, int64 largest_df, int* large_tables, int64 max_cells,
    const int* __restrict__ packed_levels, int only_unpacked, int64* __restrict__ statistics) {
  __shared__ int small_table[SHARED_CELLS];
  for (int64 at = blockIdx.x; at < groups[n_groups].first_test; at += gridDim.x) {
    const Test test = find_test(groups, n_groups, sets, size, who, at);
    const int x = test.set[TARGET], y = test.y;
    bool packed = packed_levels[x] && packed_levels[y];
    for (int i = 0; i < size; i++) packed &= packed_levels[test.set[MEMBERS + i]] > 0;
    if (only_unpacked && packed) continue;

    const int64 df = (int64)test.set[STRATA] * (levels[x] - 1) * (levels[y] - 1);
    int64 share = 0;
    if (df > 0 && df <= largest_df) {
      // Two calls, so that the compiler knows the first table to be in shared memory.
      if (test.set[STRATA] * levels[x] * levels[y] <= SHARED_CELLS)
        share = fill_and_sum(small_table, test, size, codes, code_stride, n_rows, levels, xlogx);
      else
        share = fill_and_sum(large_tables + blockIdx.x * max_cells, test, size, codes, code_stride, n_rows, levels, xlogx);
    }
    share = block_total(share);
    if (threadIdx.x == 0) statistics[at] = share;
  }
}
