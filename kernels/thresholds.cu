// The best threshold of a regulator at a leaf; see backends/cpu/thresholds.py.

// A thread takes one candidate. `orders` and `sorted` are [position][regulator], so neighbouring threads load together.
extern "C" __global__ void best_splits(
    const Scorer* __restrict__ scorer, const double* __restrict__ all_sums, const int64* __restrict__ modules,
    const unsigned char* __restrict__ all_holds, const int* __restrict__ orders, const double* __restrict__ sorted,
    int64 n_regulators, int n_observations, int min_leaf, int64 first, int64 step, int64 n_candidates,
    double* __restrict__ gains, int* __restrict__ observations) {
  if (thread_number() >= n_candidates) return;
  const int64 candidate = first + thread_number() * step, leaf = candidate / n_regulators;
  const double* sums = all_sums + modules[leaf] * 3 * n_observations;
  auto each_member = [&](auto visit) {
    for (int64 at = candidate % n_regulators; at < n_regulators * n_observations; at += n_regulators)
      if (all_holds[leaf * n_observations + orders[at]]) visit(orders[at], at);
  };
  auto add = [&](Block& block, int o) {
    block.count += sums[o], block.total += sums[n_observations + o], block.squares += sums[2 * n_observations + o];
  };
  Block all = {}, left = {};
  int n = 0, n_left = 0, last = -1, chosen = -1;
  each_member([&](int observation, int64) { add(all, observation), n++; });

  double best = -infinity(), last_value = 0;
  each_member([&](int observation, int64 at) {
    if (n_left >= min_leaf && n - n_left >= min_leaf && last_value < sorted[at]) {
      const double score = scored(scorer, left.count, left.total, left.squares).score +
                           scored(scorer, all.count - left.count, all.total - left.total, all.squares - left.squares).score;
      if (score > best) best = score, chosen = last;
    }
    add(left, observation), n_left++, last = observation, last_value = sorted[at];
  });
  gains[thread_number()] = best - scored(scorer, all.count, all.total, all.squares).score;
  observations[thread_number()] = chosen;
}
