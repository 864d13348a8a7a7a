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

// One conditioning set and one candidate of a batch.
struct Test {
  const int* set;
  int64 number, slot;  // of the set within the batch, and of the candidate
  int y;
};

__device__ inline Test test_in(const Group* group, const int* sets, int size, const int* who, int64 at) {
  const unsigned within = at - group->first_test, n_candidates = group->n_candidates;
  const int64 number = group->first_set + within / n_candidates, slot = group->first_slot + within % n_candidates;
  return {sets + number * (MEMBERS + size), number, slot, who[slot]};
}

__device__ inline Test find_test(const Group* groups, int n_groups, const int* sets, int size, const int* who, int64 at) {
  return test_in(find_group<&Group::first_test>(groups, n_groups, at), sets, size, who, at);
}

// A slot's verdict is SEPARATED, or else the bits of its largest rough log p. Those floats are negative,
// so the larger p has the smaller bits, and one atomicMin serves for both.
constexpr unsigned SEPARATED = 0, UNJUDGED = 0xff800000;  // minus infinity
constexpr float ROUGH_CEILING = -2.0f;

// What the judging kernels end with. To MEASURE, they keep each slot's lowest statistic, and its df as the verdict.
enum Purpose { SEPARATE, RANK, MEASURE };
#define VERDICTS int purpose, unsigned *verdicts, int64 *lowest

// A set says nothing about its own members.
__device__ inline bool is_member(const Test& test, int size) {
  bool found = false;
  for (int i = 0; i < size; i++) found |= test.set[MEMBERS + i] == test.y;
  return found;
}

__device__ inline void separate(const Test& test, int size, unsigned* verdicts) {
  if (!is_member(test, size)) atomicMin(verdicts + test.slot, SEPARATED);
}

__device__ inline void rank(const Test& test, float rough_log_p, unsigned* verdicts) {
  atomicMin(verdicts + test.slot, __float_as_uint(fminf(rough_log_p, ROUGH_CEILING)));
}

// Few tests are a new lowest, so a plain load spares most of the atomics.
__device__ inline void measure(const Test& test, int size, int64 statistic, int df, unsigned* verdicts, int64* lowest) {
  if (statistic < lowest[test.slot] && !is_member(test, size)) {
    atomicMin(lowest + test.slot, statistic);
    verdicts[test.slot] = df;
  }
}

constexpr int SHARED_CELLS = 6144;  // a larger contingency table goes to global memory

// The whole block fills a table of [stratum][x][y].
__device__ __forceinline__ void fill_table(int* table, const Test& test, int size, const unsigned* codes,
                                           int64 code_stride, int n_rows, const int* levels) {
  const int y_levels = levels[test.y];
  for (int at = threadIdx.x; at < test.set[STRATA] * levels[test.set[TARGET]] * y_levels; at += blockDim.x) table[at] = 0;
  __syncthreads();
  for (int word = threadIdx.x; 4 * word < n_rows; word += blockDim.x) {
    int cell[4];
    label_cells(cell, codes, code_stride, levels, test.set, size, word);
    const unsigned four = codes[test.y * code_stride + word];
#pragma unroll
    for (int r = 0; r < 4; r++) {
      const int code = four >> 8 * r & 255;
      if (cell[r] >= 0 && code != MISSING) atomicAdd(table + cell[r] * y_levels + code, 1);
    }
  }
  __syncthreads();
}

__device__ __forceinline__ int total_of(const int* counts, int n_terms, int step) {
  int sum = 0;
  for (int i = 0; i < n_terms; i++) sum += counts[i * step];
  return sum;
}

// The sum over the block, in thread 0. Also a barrier.
__device__ inline int64 block_total(int64 share) {
  __shared__ int64 warp_shares[32];
  for (int distance = 16; distance; distance /= 2) share += __shfl_xor_sync(ALL_LANES, share, distance);
  if (threadIdx.x % 32 == 0) warp_shares[threadIdx.x / 32] = share;
  __syncthreads();
  for (int warp = 1; warp < (threadIdx.x == 0 ? blockDim.x / 32 : 0); warp++) share += warp_shares[warp];
  __syncthreads();
  return share;
}
