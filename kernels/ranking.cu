// Sums of ranks; see backends/ranking.py. The shuffles are those of the CPU twin, but the buckets need not be.

constexpr int RANK_THREADS = 512, N_BUCKETS = 8192, MOST_CROWDED = 1024;
constexpr int BUCKETS_PER_THREAD = N_BUCKETS / RANK_THREADS;

// A thread shuffles one sample of one matrix.
extern "C" __global__ void shuffle(const double* __restrict__ values, int64 n_samples, int n_genes,
                                   const uint64* __restrict__ keys, int64 n_rows, double* __restrict__ shuffled) {
  if (thread_number() >= n_rows) return;
  const double* source = values + thread_number() % n_samples * n_genes;
  double* out = shuffled + thread_number() * n_genes;
  for (int gene = 0; gene < n_genes; gene++) {
    const int other = (int)(uniform(keys[thread_number()], gene) * (gene + 1));
    out[gene] = out[other];
    out[other] = source[gene];
  }
}

// Every step rounds monotonically, so a larger value never gets an earlier bucket.
__device__ inline int bucket_of(double value, double centre, double steepness) {
  const float distance = (float)((value - centre) * steepness);
  const int inwards = (int)((N_BUCKETS / 2 - 0.5f) / (1 + fabsf(distance)));
  return distance < 0 ? inwards : N_BUCKETS - 1 - inwards;
}

// The whole block sorts, by the form of the bitonic network whose comparisons all ascend. It needs no padding.
__device__ inline void sort_together(double* values, int n) {
  for (int run = 2; run < 2 * n; run *= 2)
    for (int distance = run / 2; distance; distance /= 2) {
      for (int i = threadIdx.x; i < n; i += RANK_THREADS) {
        const int j = i ^ (distance == run / 2 ? run - 1 : distance);
        if (i < j && j < n && values[j] < values[i]) {
          const double larger = values[i];
          values[i] = values[j], values[j] = larger;
        }
      }
      __syncthreads();
    }
}

template <bool OR_EQUAL>
__device__ inline int first_not_below(const double* sorted, int low, int high, double value) {
  while (low < high) {
    const int middle = (low + high) / 2;
    if (OR_EQUAL ? sorted[middle] <= value : sorted[middle] < value) low = middle + 1; else high = middle;
  }
  return low;
}

// Blocks take items in turn. An item is one comparison in one matrix. `sums` is [matrix][3][gene], and zero on entry.
extern "C" __global__ void __launch_bounds__(RANK_THREADS) add_ranks(
    const double* __restrict__ matrices, int64 n_samples, int n_genes, const int64* __restrict__ first,
    const int64* __restrict__ second, int divided, const int64* __restrict__ terms, const double* __restrict__ maps,
    int64 n_comparisons, int64 first_item, int64 end_item, double* rooms, int64* sums) {
  __shared__ int start[N_BUCKETS + 1], warp_totals[RANK_THREADS / 32], crowded[MOST_CROWDED], n_crowded;
  double* grouped = rooms + (int64)blockIdx.x * n_genes;
  const int most_mates = max(128, n_genes / MOST_CROWDED), mine = threadIdx.x * BUCKETS_PER_THREAD;

  for (int64 item = first_item + blockIdx.x; item < end_item; item += gridDim.x) {
    const int64 matrix = item / n_comparisons, at = item % n_comparisons;
    const double *a = matrices + (matrix * n_samples + first[at]) * n_genes, centre = maps[2 * at];
    const double *b = matrices + (matrix * n_samples + second[at]) * n_genes, steepness = maps[2 * at + 1];
    auto each_value = [&](auto visit) {
      for (int gene = threadIdx.x; gene < n_genes; gene += RANK_THREADS) {
        const double value = divided ? a[gene] / b[gene] : a[gene] - b[gene];
        if (value == value) visit(gene, value, bucket_of(value, centre, steepness));
      }
      __syncthreads();
    };

    for (int bucket = threadIdx.x; bucket < N_BUCKETS; bucket += RANK_THREADS) start[bucket] = 0;
    if (threadIdx.x == 0) n_crowded = 0;
    __syncthreads();
    each_value([&](int, double, int bucket) { atomicAdd(start + bucket, 1); });

    // The counts become the buckets' ends, and placing the values moves those down to their starts.
    const int n_mine = total_of(start + mine, BUCKETS_PER_THREAD, 1);
    int end = n_mine;
    for (int distance = 1; distance < 32; distance *= 2) {
      const int earlier = __shfl_up_sync(ALL_LANES, end, distance);
      if (threadIdx.x % 32 >= distance) end += earlier;
    }
    if (threadIdx.x % 32 == 31) warp_totals[threadIdx.x / 32] = end;
    __syncthreads();
    end += total_of(warp_totals, threadIdx.x / 32, 1) - n_mine;
    for (int bucket = mine; bucket < mine + BUCKETS_PER_THREAD; bucket++) {
      if (start[bucket] > most_mates) crowded[atomicAdd(&n_crowded, 1)] = bucket;
      start[bucket] = end += start[bucket];
    }
    if (threadIdx.x == RANK_THREADS - 1) start[N_BUCKETS] = end;
    __syncthreads();
    each_value([&](int, double value, int bucket) { grouped[atomicSub(start + bucket, 1) - 1] = value; });
    for (int i = 0; i < n_crowded; i++)
      sort_together(grouped + start[crowded[i]], start[crowded[i] + 1] - start[crowded[i]]);

    int64* out = sums + matrix * 3 * n_genes;
    each_value([&](int gene, double value, int bucket) {
      const int low = start[bucket], high = start[bucket + 1];
      int twice_rank = 2 * low + 1;
      if (high - low > most_mates)
        twice_rank = first_not_below<false>(grouped, low, high, value) + first_not_below<true>(grouped, low, high, value) + 1;
      else
        for (int mate = low; mate < high; mate++) twice_rank += (grouped[mate] < value) + (grouped[mate] <= value);
      add_to(out + gene, terms[twice_rank]);
      add_to(out + n_genes + gene, terms[2 * start[N_BUCKETS] + 2 - twice_rank]);
      add_to(out + 2 * n_genes + gene, 1);
    });
  }
}
