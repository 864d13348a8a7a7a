// Tests of a partial correlation; see backends/gaussian.py and its CPU twin. MOST_MEMBERS bounds the size of a set.

constexpr double COLLINEAR = 1e-10, UNDECIDED = -1, PASSING = 1.5, LARGEST_SQUARE = 1 - 1.0 / 9007199254740992.0;

// Every kernel here starts with a batch and the table.
#define BATCH_AND_TABLE                                                                                             \
  const Group *__restrict__ groups, int n_groups, const int *__restrict__ sets, int size,                          \
      const int *__restrict__ who, const double *__restrict__ products, int64 n_variables,                          \
      const double *__restrict__ filled, int64 n_rows, const unsigned char *__restrict__ incomplete,                \
      const uint64 *__restrict__ absent, int n_words, int lost_df
#define JUDGING const double *__restrict__ critical, int fisher, int undecided_passes, VERDICTS

// A lower triangle, whose entries lie `stride` apart so that neighbouring threads load together.
struct Triangle {
  double* entries;
  int64 stride;
  __device__ double& operator()(int i, int j) const { return entries[(i * (i + 1) / 2 + j) * stride]; }
};

// The set's members, then its target, then y.
__device__ inline int variable_at(const int* set, int size, int y, int i) {
  return i < size ? set[MEMBERS + i] : i == size ? set[TARGET] : y;
}

__device__ inline bool is_complete(const int* set, int size, int y, const unsigned char* incomplete, int n_words) {
  bool complete = true;
  for (int i = 0; i < (n_words ? size + 2 : 0); i++) complete &= !incomplete[variable_at(set, size, y, i)];
  return complete;
}

__device__ inline void factor(Triangle matrix, int size, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double value = matrix(i, j);
      for (int k = 0; k < min(j, size); k++) value -= matrix(i, k) * matrix(j, k);
      if (j == i && j < size) value = value > COLLINEAR ? 1 / sqrt(value) : 0;
      matrix(i, j) = j < min(i, size) ? value * matrix(j, j) : value;
    }
}

__device__ inline double square_of(double covariance, double x_variance, double y_variance) {
  if (!(x_variance > COLLINEAR && y_variance > COLLINEAR)) return UNDECIDED;
  return fmin(covariance * covariance / (x_variance * y_variance), LARGEST_SQUARE);
}

__device__ inline void judge(const Test& test, int size, double square, int df, JUDGING) {
  if (purpose == MEASURE) {
    measure(test, size, __double_as_longlong(square >= 0 ? square : undecided_passes ? PASSING : 0.0), df, verdicts, lowest);
  } else if (df < 1 || (square < 0 ? !undecided_passes : square < critical[df])) {
    separate(test, size, verdicts);
  } else if (purpose == RANK && square >= 0) {
    const float root = sqrtf(square), rest = square < 0.5 ? log1pf(-square) : logf(1 - square);
    const float z = (log1pf(root) - 0.5f * rest) * sqrtf(df), ratio = 3 * root + sqrtf(square + 8 * (1 - square) / (df + 2));
    rank(test, fisher ? -0.5f * z * z - logf(0.31333f * (3 * z + sqrtf(z * z + 8)))
                      : 0.5f * df * rest - logf(0.31333f * sqrtf(df + 0.55f) * ratio), verdicts);
  }
}

// A thread factors one set, with its target below it.
extern "C" __global__ void factor_sets(BATCH_AND_TABLE, double* __restrict__ factors) {
  if (thread_number() >= groups[n_groups].first_set) return;
  const int* set = sets + thread_number() * (MEMBERS + size);
  const Triangle matrix = {factors + thread_number() * ((size + 1) * (size + 2) / 2), 1};
  for (int i = 0; i <= size; i++)
    for (int j = 0; j <= i; j++) matrix(i, j) = products[variable_at(set, size, 0, j) * n_variables + variable_at(set, size, 0, i)];
  factor(matrix, size, size + 1);
}

// A thread solves for one candidate against its set's factor.
extern "C" __global__ void judge_complete(BATCH_AND_TABLE, const double* __restrict__ factors, JUDGING) {
  if (thread_number() >= groups[n_groups].first_test) return;
  const Test test = find_test(groups, n_groups, sets, size, who, thread_number());
  if (!is_complete(test.set, size, test.y, incomplete, n_words)) return;
  const double *matrix = factors + test.number * ((size + 1) * (size + 2) / 2), *last = matrix + size * (size + 1) / 2;
  constexpr int UNROLLED = MOST_MEMBERS <= 64 ? MOST_MEMBERS : 1;
  double solved[MOST_MEMBERS], left = 1, covariance = products[test.set[TARGET] * n_variables + test.y];
#pragma unroll UNROLLED
  for (int i = 0; i < MOST_MEMBERS; i++) {
    if (i >= size) break;
    const double* row = matrix + i * (i + 1) / 2;
    double value = products[test.set[MEMBERS + i] * n_variables + test.y];
#pragma unroll UNROLLED
    for (int j = 0; j < i; j++) value = fma(-row[j], solved[j], value);
    solved[i] = value *= row[i];
    left -= value * value, covariance -= last[i] * value;
  }
  judge(test, size, square_of(covariance, last[size], left), n_rows - size - lost_df, critical, fisher, undecided_passes, purpose, verdicts, lowest);
}

// One test on the rows that have all its variables. Returns their number.
__device__ inline int single(const Test& test, int size, const double* products, int64 n_variables, const double* filled,
                             int64 n_rows, const uint64* absent, int n_words, double* rooms, double* square) {
  const int n = size + 2;
  const Triangle moments = {rooms + thread_number(), (int64)gridDim.x * blockDim.x};
  auto variable = [&](int i) { return (int64)variable_at(test.set, size, test.y, i); };
  auto sum = [&](int i) -> double& { return moments(n, i); };
  auto cell = [&](int i) -> double& { return moments(n, n + i); };
  for (int i = 0; i < n; i++) {
    sum(i) = 0;
    for (int j = 0; j <= i; j++) moments(i, j) = products[variable(j) * n_variables + variable(i)];
  }
  int n_kept = n_rows;
  for (int word = 0; word < n_words; word++) {
    uint64 dropped = 0;
    for (int i = 0; i < n; i++) dropped |= absent[variable(i) * n_words + word];
    for (; dropped; dropped &= dropped - 1, n_kept--)
      for (int i = 0; i < n; i++) {
        const double value = cell(i) = filled[variable(i) * n_rows + 64 * word + __ffsll(dropped) - 1];
        sum(i) += value;
        for (int j = 0; j <= i; j++) moments(i, j) -= value * cell(j);
      }
  }
  const double share = 1.0 / max(n_kept, 1);
  for (int i = 0; i < (n_kept < n_rows ? n : 0); i++)
    for (int j = 0; j <= i; j++) moments(i, j) -= sum(i) * sum(j) * share;
  factor(moments, size, n);
  *square = square_of(moments(size + 1, size), moments(size, size), moments(size + 1, size + 1));
  return n_kept;
}

// Threads take tests in turn.
extern "C" __global__ void judge_incomplete(BATCH_AND_TABLE, double* rooms, JUDGING) {
  for (int64 at = thread_number(); at < groups[n_groups].first_test; at += (int64)gridDim.x * blockDim.x) {
    const Test test = find_test(groups, n_groups, sets, size, who, at);
    const bool settled = purpose != MEASURE && verdicts[test.slot] == SEPARATED;
    if (settled || is_complete(test.set, size, test.y, incomplete, n_words)) continue;
    double square;
    const int n_kept = single(test, size, products, n_variables, filled, n_rows, absent, n_words, rooms, &square);
    judge(test, size, square, n_kept - size - lost_df, critical, fisher, undecided_passes, purpose, verdicts, lowest);
  }
}
