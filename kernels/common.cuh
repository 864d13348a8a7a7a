// What the kernels share. NVRTC has no standard headers, and the loader puts this file before each source.

typedef long long int64;
typedef unsigned long long uint64;

constexpr int MISSING = 255;
constexpr int ZERO_PLANE = 0, ONES_PLANE = 1;
constexpr unsigned ALL_LANES = ~0u;

// Sets of one size from one work item, against that item's candidates. A batch is an array of groups that ends with
// one more, which holds the totals. The statistic of set s and candidate c is at first_test + s * n_candidates + c.
struct Group {
  int64 first_set, first_test, first_warp;  // running totals over the batch
  int64 first_slot, n_candidates;           // a slot is one candidate of one item
  int64 rows_per_set;                       // see subset_search.cu
  int64 target, pool_start, n_free, n_fixed, first_rank;
};

// A conditioning set is stored as its target, its number of strata, then its members.
// The number of strata is 0 if no test with this set can be dependent.
constexpr int TARGET = 0, STRATA = 1, MEMBERS = 2;

// The last group whose running total is at most `value`.
template <int64 Group::*TOTAL>
__device__ inline const Group* find_group(const Group* groups, int n_groups, int64 value) {
  int low = 0, high = n_groups;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    if (groups[middle].*TOTAL <= value) low = middle; else high = middle;
  }
  return groups + low;
}

// The first position in [low, high) whose entry is not below `value`, or `high`.
__device__ inline int64 first_at_least(const int64* ascending, int64 low, int64 high, int64 value) {
  while (low < high) {
    const int64 middle = (low + high) / 2;
    if (ascending[middle] < value) low = middle + 1; else high = middle;
  }
  return low;
}

__device__ inline int64 thread_number() { return (int64)blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline void add_to(int64* total, int64 value) { atomicAdd((uint64*)total, (uint64)value); }

// Codes are stored four rows to a word. Gives those rows' cells (stratum * levels of x + x), or -1 if a value is missing.
__device__ inline void label_cells(int* cell, const unsigned* __restrict__ codes, int64 code_stride,
                                   const int* __restrict__ levels, const int* __restrict__ set, int size, int word) {
#pragma unroll
  for (int r = 0; r < 4; r++) cell[r] = 0;
  for (int i = 0; i <= size; i++) {
    const int variable = i < size ? set[MEMBERS + i] : set[TARGET], n_levels = levels[variable];
    const unsigned four = codes[variable * code_stride + word];
#pragma unroll
    for (int r = 0; r < 4; r++) {
      const int code = four >> 8 * r & 255;
      cell[r] = code == MISSING || cell[r] < 0 ? -1 : cell[r] * n_levels + code;
    }
  }
}
