// The twins of backends/cpu/arithmetic.py and blocks.py: the same operations in the same order, and so the same bits.
// The loader forbids the compiler to fuse any others.

constexpr double LN2 = 0.6931471805599453, HALF_LOG_TWO_PI = 0.9189385332046728;

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }

__device__ inline double same_log(double value) {
  const int64 exponent = (__double_as_longlong(value) - 0x3FE6A09E667F3BCDll) >> 52;
  const double mantissa = __longlong_as_double(__double_as_longlong(value) - exponent * (1ll << 52));
  const double z = (mantissa - 1) / (mantissa + 1), s = z * z, t = s * s;
  const double even = fma(fma(fma(fma(2. / 17, t, 2. / 13), t, 2. / 9), t, 2. / 5), t, 2.0);
  const double odd = fma(fma(fma(fma(2. / 19, t, 2. / 15), t, 2. / 11), t, 2. / 7), t, 2. / 3);
  return fma(z, fma(odd, s, even), (int)exponent * LN2);
}

__device__ inline double same_exp(double value) {
  constexpr double ROUNDER = 6755399441055744.0;
  const double x = value > -700.0 ? value : -700.0, rounded = fma(x, 1.4426950408889634, ROUNDER), k = ROUNDER - rounded;
  const double r = fma(k, 2.3190468138462996e-17, fma(k, LN2, x)), s = r * r;
  const double even = fma(fma(fma(fma(fma(1. / 3628800, s, 1. / 40320), s, 1. / 720), s, 1. / 24), s, 0.5), s, 1.0);
  const double odd = fma(fma(fma(fma(fma(1. / 39916800, s, 1. / 362880), s, 1. / 5040), s, 1. / 120), s, 1. / 6), s, 1.0);
  return __longlong_as_double(__double_as_longlong(fma(odd, r, even)) + ((uint64)__double_as_longlong(rounded) << 52));
}

__device__ inline double stirling(double x) {
  const double s = 1 / (x * x);
  const double series = (1. / 12 - s * (1. / 360 - s * (1. / 1260 - s * (1. / 1680 - s / 1188)))) / x;
  return (x - 0.5) * same_log(x) - x + HALF_LOG_TWO_PI + series;
}

__device__ inline double uniform(uint64 key, int64 counter) {
  uint64 z = key + (uint64)(counter + 1) * 0x9E3779B97F4A7C15ull;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ull;
  z = (z ^ z >> 27) * 0x94D049BB133111EBull;
  return (int64)((z ^ z >> 31) >> 11) * (1.0 / 9007199254740992.0);
}

struct Block { double count, total, squares, score; };

// Followed in memory by its table of the terms that depend only on a block's count.
struct Scorer { double lambda, alpha, beta, constant, n_count_terms; };

// Counts past the table are far too large to need the shift of the CPU's log_gamma.
__device__ inline double count_term(const Scorer* scorer, double count) {
  if (count < scorer->n_count_terms) return ((const double*)(scorer + 1))[(int)count];
  const double log_gamma = stirling(scorer->alpha + 0.5 * count);
  return scorer->constant - count * HALF_LOG_TWO_PI - 0.5 * same_log(scorer->lambda + count) + log_gamma;
}

__device__ inline Block scored(const Scorer* scorer, double count, double total, double squares) {
  const double spread = squares - total * total / (scorer->lambda + count);
  const double spread_term = (scorer->alpha + 0.5 * count) * same_log(scorer->beta + 0.5 * (spread > 0 ? spread : 0.0));
  return {count, total, squares, count_term(scorer, count) - spread_term};
}
