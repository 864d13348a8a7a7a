// Everything around the counting: spell out candidates and sets, judge the statistics, and list the survivors.

constexpr int TESTS_PER_THREAD = 8;

// A warp lists the candidates of one item.
extern "C" __global__ void list_candidates(
    const int64* __restrict__ targets, const int64* __restrict__ first_slot, int n_items,
    const int64* __restrict__ row_start, const int64* __restrict__ word, const uint64* __restrict__ bits,
    int64 words_per_row, int* __restrict__ who, unsigned* __restrict__ verdicts) {
  const int64 item = thread_number() / 32;
  if (item >= n_items) return;
  const int64 x = targets[item];
  int64 slot = first_slot[item];
  for (int64 at = row_start[x]; at < row_start[x + 1]; at++) {
    const uint64 present = bits[at];
    for (int bit = threadIdx.x % 32; bit < 64; bit += 32)
      if (present >> bit & 1) {
        const int64 mine = slot + __popcll(present & ((1ull << bit) - 1));
        who[mine] = (word[at] - x * words_per_row) * 64 + bit;
        verdicts[mine] = UNJUDGED;
      }
    slot += __popcll(present);
  }
}

// A thread spells out one set of `size` members: a colexicographic rank among the free ones, then the fixed ones.
extern "C" __global__ void list_sets(
    const Group* __restrict__ groups, int n_groups, int size, const int* __restrict__ pools,
    const int64* __restrict__ binomials, int64 binomial_stride, const int* __restrict__ levels, int64 largest_df,
    int* __restrict__ sets) {
  if (thread_number() >= groups[n_groups].first_set) return;
  const Group* group = find_group<&Group::first_set>(groups, n_groups, thread_number());
  int* set = sets + thread_number() * (MEMBERS + size);
  const int n_chosen = size - group->n_fixed;
  int64 rank = group->first_rank + thread_number() - group->first_set, strata = 1;
  for (int k = size; k >= 1; k--) {
    int64 position = group->n_free + k - 1 - n_chosen;
    if (k <= n_chosen) {
      position = first_at_least(binomials + k * binomial_stride, k, group->n_free, rank + 1) - 1;
      rank -= binomials[k * binomial_stride + position];
    }
    const int member = pools[group->pool_start + position];
    set[MEMBERS + k - 1] = member;
    strata = min(strata * levels[member], largest_df + 1);
  }
  set[TARGET] = group->target;
  set[STRATA] = strata * (levels[group->target] - 1) <= largest_df ? strata : 0;
}

// Stirling's series for the density, and Sampford's bound for its ratio to the tail.
__device__ inline float rough_log_p(double half_g2, double half_df) {
  const float a = half_df, over = fmax(half_g2 - half_df, 0.0), excess = over + 1;
  const float ratio = (3 * excess + sqrtf(fmaxf(excess * excess + 8 * (a - 1), 0.0f))) / 4;
  return a * log1pf(over / a) - over + 0.5f * logf(a / 6.2831853f) - logf(ratio) - 1 / (12 * a);
}

// With a span, statistics were counted for all its variables, as [set][y - span_first]; else as `Group` says.
// A test that adjusts its degrees of freedom brings its own.
extern "C" __global__ void judge(
    const Group* __restrict__ groups, int n_groups, const int* __restrict__ sets, int size, const int* __restrict__ who,
    const int64* __restrict__ statistics, int span_first, int span_width, const int* __restrict__ levels,
    const int64* __restrict__ dfs, const int64* __restrict__ critical, int n_dfs, double unit,
    int has_dfs, const int* __restrict__ own_dfs, VERDICTS) {
  const int64 first = (int64)blockIdx.x * blockDim.x * TESTS_PER_THREAD + threadIdx.x;
  const int64 end = min(first + (int64)blockDim.x * TESTS_PER_THREAD, groups[n_groups].first_test);
  const Group* group = find_group<&Group::first_test>(groups, n_groups, first);
  for (int64 at = first; at < end; at += blockDim.x) {
    while (group[1].first_test <= at) group++;
    const Test test = test_in(group, sets, size, who, at);
    const int64 statistic = statistics[span_width ? test.number * span_width + test.y - span_first : at];
    const int64 df = has_dfs ? own_dfs[at] : (int64)test.set[STRATA] * (levels[test.set[TARGET]] - 1) * (levels[test.y] - 1);
    if (purpose == MEASURE) measure(test, size, df ? statistic : 0, min(df, dfs[n_dfs - 1]), verdicts, lowest);
    else if (df == 0 || statistic < critical[first_at_least(dfs, 0, n_dfs - 1, df)]) separate(test, size, verdicts);
    else if (purpose == RANK) rank(test, rough_log_p(statistic * unit, 0.5 * df), verdicts);
  }
}

__device__ inline void remove_pair(const int64* row_start, const int64* word, int64 words_per_row, int64 x, int y,
                                   uint64* bits) {
  const int64 wanted = x * words_per_row + y / 64, at = first_at_least(word, row_start[x], row_start[x + 1], wanted);
  if (at < row_start[x + 1] && word[at] == wanted) atomicAnd(bits + at, ~(1ull << y % 64));
}

// A block clears the bits of one item's separated candidates.
extern "C" __global__ void remove_separated(
    const int64* __restrict__ targets, const int64* __restrict__ first_slot, const int* __restrict__ who,
    const unsigned* __restrict__ verdicts, const int64* __restrict__ row_start, const int64* __restrict__ word,
    int64 words_per_row, int mutual, uint64* bits) {
  const int64 x = targets[blockIdx.x];
  for (int64 slot = first_slot[blockIdx.x] + threadIdx.x; slot < first_slot[blockIdx.x + 1]; slot += blockDim.x)
    if (verdicts[slot] == SEPARATED) {
      remove_pair(row_start, word, words_per_row, x, who[slot], bits);
      if (mutual) remove_pair(row_start, word, words_per_row, who[slot], x, bits);
    }
}

// A block appends one item's shortlist, as keys that sort by item (16 bits), then strength (16), then candidate (32).
// `n_listed` has an entry per item, and then their total, which is zero on entry.
extern "C" __global__ void list_survivors(
    const int64* __restrict__ first_slot, const int64* __restrict__ keep_all, const int* __restrict__ who,
    const unsigned* __restrict__ verdicts, float margin, float slope, uint64* n_listed, uint64* __restrict__ keys,
    float* __restrict__ scores) {
  __shared__ unsigned strongest, n_kept, n_written;
  __shared__ uint64 start;
  const int64 item = blockIdx.x, first = first_slot[item] + threadIdx.x, end = first_slot[item + 1];
  if (threadIdx.x == 0) strongest = n_kept = n_written = 0;
  __syncthreads();

  unsigned mine = SEPARATED;
  for (int64 slot = first; slot < end; slot += blockDim.x) mine = max(mine, verdicts[slot] == UNJUDGED ? 0 : verdicts[slot]);
  atomicMax(&strongest, mine);
  __syncthreads();

  const float best = __uint_as_float(strongest), limit = keep_all[item] ? 0.0f : best + margin - slope * best;
  auto kept = [&](int64 slot) { return verdicts[slot] != SEPARATED && __uint_as_float(verdicts[slot]) <= limit; };
  unsigned count = 0;
  for (int64 slot = first; slot < end; slot += blockDim.x) count += kept(slot);
  atomicAdd(&n_kept, count);
  __syncthreads();

  if (threadIdx.x == 0) {
    n_listed[item] = n_kept;
    start = atomicAdd(n_listed + gridDim.x, (uint64)n_kept);
  }
  __syncthreads();

  uint64 at = start + atomicAdd(&n_written, count);
  for (int64 slot = first; slot < end; slot += blockDim.x)
    if (kept(slot)) {
      keys[at] = (uint64)item << 48 | (uint64)(~verdicts[slot] >> 15 & 0xffff) << 32 | (unsigned)who[slot];
      scores[at++] = __uint_as_float(verdicts[slot]);
    }
}

extern "C" __global__ void candidates_of_keys(const uint64* __restrict__ keys, int64 n_keys, int* __restrict__ who) {
  if (thread_number() < n_keys) who[thread_number()] = (int)(unsigned)keys[thread_number()];
}
