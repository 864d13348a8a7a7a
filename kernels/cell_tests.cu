// Pearson's X², the tests with adjusted degrees of freedom, and BDeu; see backends/cell_tests.py and its CPU twin.

constexpr int ROWS_PER_CELL = 5;

__device__ inline int64 fixed_log_gamma(double x, double scale) {
  const double shift = x * (x + 1) * ((x + 2) * (x + 3)) * ((x + 4) * (x + 5) * ((x + 6) * (x + 7)));
  return (int64)((stirling(x + 8) - same_log(shift)) * scale);
}

// Blocks take tests in turn. Both outputs are 0 for a test that cannot find a dependence.
extern "C" __global__ void count_cells(
    const Group* __restrict__ groups, int n_groups, const int* __restrict__ sets, int size, const int* __restrict__ who,
    const unsigned* __restrict__ codes, int64 code_stride, int n_rows, const int* __restrict__ levels,
    const int64* __restrict__ xlogx, int64 largest_df, int* large_tables, int64 max_cells, int pearson, int adjusted,
    double prior_weight, double scale, int64* __restrict__ statistics, int* __restrict__ dfs) {
  __shared__ int small_table[SHARED_CELLS];
  for (int64 at = blockIdx.x; at < groups[n_groups].first_test; at += gridDim.x) {
    const Test test = find_test(groups, n_groups, sets, size, who, at);
    const int x_levels = levels[test.set[TARGET]], y_levels = levels[test.y], per_stratum = x_levels * y_levels;
    const int64 plain_df = (int64)test.set[STRATA] * (x_levels - 1) * (y_levels - 1);
    const int n_strata = plain_df <= largest_df ? test.set[STRATA] : 0;
    int* table = n_strata * per_stratum <= SHARED_CELLS ? small_table : large_tables + blockIdx.x * max_cells;
    if (n_strata) fill_table(table, test, size, codes, code_stride, n_rows, levels);

    // What a count adds, in a table with so many cells per stratum.
    auto term = [&](int64 count, int n_cells) {
      if (prior_weight == 0 || count == 0) return xlogx[count];
      const double pseudocount = prior_weight / ((int64)n_strata * n_cells);
      return fixed_log_gamma(count + pseudocount, scale) - fixed_log_gamma(pseudocount, scale);
    };
    // A thread takes one level of x in one stratum. The first level also speaks for the stratum.
    int64 statistic = 0, df = 0, n_kept = 0;
    for (int cell = threadIdx.x; cell < n_strata * x_levels; cell += blockDim.x) {
      const int *stratum = table + cell / x_levels * per_stratum, *row = table + cell * y_levels;
      const bool first = cell % x_levels == 0;
      const int64 size_ = total_of(stratum, per_stratum, 1), row_size = total_of(row, y_levels, 1);
      int y_seen = 0, x_seen = 0;
      for (int b = 0; b < y_levels; b++) {
        const int64 column = total_of(stratum + b, x_levels, y_levels), product = row_size * column;
        const double gap = row[b] * size_ - product;
        y_seen += column > 0;
        if (pearson) statistic += (int64)(gap * gap / fmax((double)product * size_, 1.0) * (0.5 * scale) + 0.5);
        else statistic += term(row[b], per_stratum) - (first ? term(column, y_levels) : 0);
      }
      if (!pearson) statistic += (first ? term(size_, 1) : 0) - term(row_size, x_levels);
      for (int a = 0; a < (first ? x_levels : 0); a++) x_seen += total_of(stratum + a * y_levels, y_levels, 1) > 0;
      df += max(x_seen - 1, 0) * max(y_seen - 1, 0), n_kept += row_size;
    }
    statistic = block_total(statistic);
    const int64 both = block_total(n_kept << 32 | df);
    const bool useful = n_strata && (!adjusted || both >> 32 >= (int64)ROWS_PER_CELL * n_strata * per_stratum);
    if (threadIdx.x == 0) statistics[at] = useful ? statistic : 0, dfs[at] = !useful ? 0 : adjusted ? (int)both : plain_df;
  }
}
