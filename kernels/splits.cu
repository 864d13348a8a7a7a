// Scores of splits at tree nodes, and bounds on them; see backends/cpu/splits.py. A thread takes one of either.

constexpr int N_BINS = 8, FIT_STEPS = 40, SCORE_STEPS = 200;
constexpr double FIT_DECREMENT = 1e-4, FIT_MARGIN = 0.01, SCORE_DECREMENT = 1e-10;

struct Node { int64 first, middle, end; };

// One regulator at one node. Values are [observation][regulator], so neighbouring regulators load together.
struct Points {
  const double* cells;
  const int* observations;
  int64 stride;
  Node node;

  // Calls visit(x, y, weight) for each present value, left child (y = -1) first.
  template <class Visit>
  __device__ __forceinline__ void each(Visit visit) const {
#pragma unroll 2
    for (int64 i = node.first; i < node.end; i++) {
      const double x = cells[observations[i] * stride];
      if (x == x) visit(x, i < node.middle ? -1.0 : 1.0, 1.0);
    }
  }
};

struct BinMeans {
  double x[2 * N_BINS], weight[2 * N_BINS];

  template <class Visit>
  __device__ __forceinline__ void each(Visit visit) const {
    for (int point = 0; point < 2 * N_BINS; point++)
      if (weight[point] != 0) visit(x[point], point < N_BINS ? -1.0 : 1.0, weight[point]);
  }
};

struct Child {
  double n, total, lowest, highest;
  __device__ Child() : n(0), total(0), lowest(infinity()), highest(-infinity()) {}
  __device__ void add(double x, double weight) { n += weight, total += x, lowest = fmin(lowest, x), highest = fmax(highest, x); }
};

template <class Source>
__device__ double fit(const Source& points) {
  Child left, right;
  double centre = 0;
  points.each([&](double x, double y, double weight) {
    centre += weight * x;
    if (y < 0) left.add(x, weight); else right.add(x, weight);
  });
  if (left.highest <= right.lowest || right.highest <= left.lowest) return 0;
  centre /= left.n + right.n;
  double a = same_log(right.n / left.n), b = 0, step_a = 0, step_b = 0, best = -infinity();
  for (int step = 0; step < FIT_STEPS; step++) {
    double value = 0, g0 = 0, g1 = 0, h00 = 0, h01 = 0, h11 = 0;
    points.each([&](double x, double y, double weight) {
      const double d = x - centre, t = y * (a + b * d), e = same_exp(-fabs(t)), share = 1 / (1 + e);
      const double slope = weight * y * (t < 0 ? share : e * share), curvature = weight * (e * share * share);
      value += weight * ((t < 0 ? t : 0.0) - same_log(1 + e));
      g0 += slope, g1 += slope * d, h00 += curvature, h01 += curvature * d, h11 += curvature * d * d;
    });
    if (value < best) {
      step_a *= 0.5, step_b *= 0.5, a -= step_a, b -= step_b;
      continue;
    }
    const double determinant = h00 * h11 - h01 * h01;
    if (!(determinant > 1e-12 * h00 * h11)) return 0;
    best = value, step_a = (h11 * g0 - h01 * g1) / determinant, step_b = (h00 * g1 - h01 * g0) / determinant;
    if (g0 * step_a + g1 * step_b < FIT_DECREMENT) return value + FIT_MARGIN;
    a += step_a, b += step_b;
  }
  return 0;
}

__device__ inline double less_missing(double score, const Node& node, double n_present) {
  return score - (node.end - node.first - n_present) * LN2;
}

// Node k has the pairs from start[k] on, for its regulators from first_regulator[k] on.
extern "C" __global__ void bound_coarsely(
    const double* __restrict__ values, int64 n_regulators, const int* __restrict__ observations,
    const Node* __restrict__ nodes, const unsigned char* __restrict__ bins, const int64* __restrict__ start,
    const int64* __restrict__ first_regulator, int64 n_nodes, int keep_perfect, int* __restrict__ counts,
    double* __restrict__ bounds) {
  const int64 pair = thread_number();
  if (pair >= start[n_nodes]) return;
  const int64 k = first_at_least(start, 0, n_nodes, pair + 1) - 1, regulator = first_regulator[k] + pair - start[k];
  const Points points = {values + regulator, observations, n_regulators, nodes[k]};
  Child left, right;
  points.each([&](double x, double y, double) { if (y < 0) left.add(x, 1); else right.add(x, 1); });

  int count = 0;
  BinMeans means = {};
  for (int64 i = points.node.first; i < points.node.end; i++) {
    const double z = points.cells[observations[i] * n_regulators], at_left = z * left.n, at_right = z * right.n;
    if (z != z) continue;
    const bool rising = left.total < at_left && right.total > at_right;
    const bool falling = left.total >= at_left && right.total <= at_right && (left.total != at_left || right.total != at_right);
    count += (rising && (keep_perfect || left.highest > z || right.lowest < z)) ||
             (falling && (keep_perfect || left.lowest < z || right.highest > z));
    const int point = bins[observations[i] * n_regulators + regulator] + N_BINS * (i >= points.node.middle);
    means.x[point] += z, means.weight[point] += 1;
  }
  for (int point = 0; point < 2 * N_BINS; point++) means.x[point] /= fmax(means.weight[point], 1.0);
  counts[pair] = count;
  bounds[pair] = count ? less_missing(fmin(fit(means), -LN2), points.node, left.n + right.n) : -infinity();
}

// `nodes` has an entry per pair, here and below.
extern "C" __global__ void bound_finely(
    const double* __restrict__ values, int64 n_regulators, const int* __restrict__ observations,
    const Node* __restrict__ nodes, const int64* __restrict__ regulators, int64 n_pairs, double* __restrict__ bounds) {
  const int64 pair = thread_number();
  if (pair >= n_pairs) return;
  const Points points = {values + regulators[pair], observations, n_regulators, nodes[pair]};
  int n = 0;
  points.each([&](double, double, double) { n++; });
  bounds[pair] = less_missing(fmin(fit(points), -LN2), points.node, n);
}

extern "C" __global__ void score_values(
    const double* __restrict__ values, int64 n_regulators, const int* __restrict__ observations,
    const Node* __restrict__ nodes, const int64* __restrict__ regulators, int64 n_pairs, const int64* __restrict__ start,
    const double* __restrict__ listed, const double* __restrict__ signs, double* __restrict__ scores,
    double* __restrict__ betas) {
  const int64 at = thread_number();
  if (at >= start[n_pairs]) return;
  const int64 pair = first_at_least(start, 0, n_pairs, at + 1) - 1;
  const Points points = {values + regulators[pair], observations, n_regulators, nodes[pair]};
  const double z = listed[at], sign = signs[at];
  double total = 0, squares = 0, wrong = 0;
  int n = 0, n_zero = 0;
  points.each([&](double x, double y, double) {
    const double u = sign * y * (x - z);
    total += u, squares += u * u, wrong += fmin(u, 0.0), n_zero += u == 0, n++;
  });

  double beta = wrong == 0 ? infinity() : fmax(2 * total / squares, 0.0), low = 0, high = infinity(), value = -n_zero * LN2;
  for (int step = 0; step < SCORE_STEPS && wrong != 0; step++) {
    double product = 1, g = 0, h = 0;
    int i = 0;
    value = beta * wrong;
    points.each([&](double x, double y, double) {
      const double u = sign * y * (x - z), e = same_exp(-beta * fabs(u)), share = 1 / (1 + e);
      product *= 1 + e, g += u * (u < 0 ? share : e * share), h += u * u * (e * share * share);
      if (++i % 512 == 0) value -= same_log(product), product = 1;
    });
    value -= same_log(product);
    if (g * g <= SCORE_DECREMENT * h) {
      value += 0.5 * g * g / h, beta += g / h;
      break;
    }
    if (g > 0) low = beta; else high = beta;
    beta += g / h;
    if (!(low < beta && beta < high)) beta = high < infinity() ? 0.5 * (low + high) : 2 * low;
  }
  scores[at] = less_missing(value, points.node, n), betas[at] = beta;
}
