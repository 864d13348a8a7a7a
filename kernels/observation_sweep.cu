// GaneSH's sweep over observations; see backends/cpu/observation_sweep.py. A block is one warp, and takes one cluster.
//
// Lanes share the groups when weighing a move. All lanes then know the outcome, and lane 0 records it.

constexpr double WEIGHT_SCALE = 1099511627776.0, NEW_WEIGHT = 1.0;

// Each array has an entry per observation, and one more.
struct Chain {
  Block *alone, *groups, *joined;
  double* log_weights;
  int *sizes, *slot_of, *name_in;

  __device__ void close(int slot, int last) {
    const int freed = name_in[slot];
    groups[slot] = groups[last], name_in[slot] = name_in[last], name_in[last] = freed;
    slot_of[name_in[slot]] = slot, slot_of[freed] = last;
  }
};

// The slot to which an observation, or else the group in slot `own`, goes; n stands for a new group.
__device__ int choose(const Scorer* scorer, const Chain& chain, int n, Block mover, int own, bool merging, double chance) {
  const int lane = threadIdx.x;
  double top = -infinity();
  for (int j = lane; j <= n; j += 32) {
    double log_weight = merging ? -infinity() : NEW_WEIGHT;
    if (j < n) {
      const Block group = chain.groups[j];
      const double sign = j == own ? -1 : 1;
      const Block joined = chain.joined[j] = scored(
          scorer, group.count + sign * mover.count, group.total + sign * mover.total, group.squares + sign * mover.squares);
      log_weight = sign * (joined.score - group.score) - mover.score;
      if (j == own) log_weight = merging ? 0 : chain.sizes[chain.name_in[own]] > 1 ? log_weight : -infinity();
    }
    chain.log_weights[j] = log_weight, top = fmax(top, log_weight);
  }
  for (int distance = 16; distance; distance /= 2) top = fmax(top, __shfl_xor_sync(ALL_LANES, top, distance));

  int64 total = 0;
  for (int j = lane; j <= n; j += 32) {
    const int64 weight = same_exp(chain.log_weights[j] - top) * WEIGHT_SCALE;
    chain.log_weights[j] = weight, total += weight;  // a double holds it exactly
  }
  for (int distance = 16; distance; distance /= 2) total += __shfl_xor_sync(ALL_LANES, total, distance);

  int64 left = min((int64)(chance * total), total - 1);
  for (int first = 0;; first += 32) {
    int64 running = first + lane <= n ? (int64)chain.log_weights[first + lane] : 0;
    for (int distance = 1; distance < 32; distance *= 2) {
      const int64 below = __shfl_up_sync(ALL_LANES, running, distance);
      if (lane >= distance) running += below;
    }
    const unsigned past = __ballot_sync(ALL_LANES, running > left);
    __syncwarp();  // lane 0 is about to read what the others wrote
    if (past) return first + __ffs(past) - 1;
    left -= __shfl_sync(ALL_LANES, running, 31);
  }
}

// Names may have gaps. Returns the number of groups.
__device__ int start(const Scorer* scorer, Chain& chain, const double* sums, const int* names, int m) {
  for (int i = threadIdx.x; i <= m; i += 32) {
    chain.slot_of[i] = chain.name_in[i] = i, chain.sizes[i] = 0, chain.groups[i] = {0, 0, 0, 0};
    if (i < m) chain.alone[i] = scored(scorer, sums[i], sums[m + i], sums[2 * m + i]);
  }
  __syncwarp();
  int n = 0;
  if (threadIdx.x == 0) {
    for (int i = 0; i < m; i++) {
      Block& group = chain.groups[names[i]];
      group.count += sums[i], group.total += sums[m + i], group.squares += sums[2 * m + i];
      chain.sizes[names[i]]++, n = max(n, names[i] + 1);
    }
    for (int j = 0; j < n; j++) chain.groups[j] = scored(scorer, chain.groups[j].count, chain.groups[j].total, chain.groups[j].squares);
    for (int slot = n - 1; slot >= 0; slot--)
      if (!chain.sizes[slot]) chain.close(slot, --n);
  }
  __syncwarp();
  return __shfl_sync(ALL_LANES, n, 0);
}

extern "C" __global__ void __launch_bounds__(32) sweep_observations(
    const Scorer* __restrict__ scorer, const double* __restrict__ sums, const uint64* __restrict__ keys, int m,
    int n_sweeps, Block* blocks, double* log_weights, int* indexes, int* group_of) {
  const int64 cluster = blockIdx.x, room = m + 1;
  Block* mine = blocks + 3 * room * cluster;
  int *names = group_of + m * cluster, *my_indexes = indexes + 3 * room * cluster;
  Chain chain = {mine, mine + room, mine + 2 * room, log_weights + room * cluster, my_indexes, my_indexes + room, my_indexes + 2 * room};
  const uint64 key = keys[cluster];
  int n = start(scorer, chain, sums + 3ll * m * cluster, names, m);

  for (int sweep = 0; sweep < n_sweeps; sweep++) {
    int64 counter = 3ll * m * sweep;
    for (int pick = 0; pick < m; pick++, counter += 2) {
      const int observation = uniform(key, counter) * m, name = names[observation], own = chain.slot_of[name];
      const bool lone = chain.sizes[name] == 1;
      const int slot = choose(scorer, chain, n, chain.alone[observation], own, false, uniform(key, counter + 1));
      if (slot == own || (slot == n && lone)) continue;
      if (threadIdx.x == 0) {
        chain.groups[own] = chain.joined[own];
        chain.groups[slot] = slot == n ? chain.alone[observation] : chain.joined[slot];
        names[observation] = chain.name_in[slot];
        chain.sizes[chain.name_in[slot]]++, chain.sizes[name]--;
        if (lone) chain.close(own, n - 1);
      }
      n += (slot == n) - lone;
      __syncwarp();
    }

    for (int own = 0; own < n; counter++) {
      const int slot = choose(scorer, chain, n, chain.groups[own], own, true, uniform(key, counter));
      if (slot == own) {
        own++;
        continue;
      }
      const int name = chain.name_in[own], new_name = chain.name_in[slot];
      for (int i = threadIdx.x; i < m; i += 32)
        if (names[i] == name) names[i] = new_name;
      __syncwarp();
      if (threadIdx.x == 0) {
        chain.groups[slot] = chain.joined[slot];
        chain.sizes[new_name] += chain.sizes[name], chain.sizes[name] = 0;
        chain.close(own, n - 1);
      }
      n--;
      __syncwarp();
    }
  }
  for (int i = threadIdx.x; i < m; i += 32) names[i] = chain.slot_of[names[i]];
}
