// G² on bit planes, for small conditioning sets, counted on the tensor cores.
//
// One 1-bit matrix instruction counts a table cell for 16 rows x 8 candidates over 256 observations. A row is one
// stratum of one set. With rows_per_set = 1, a warp has 16 sets and steps through their strata. With a multiple of
// 16, it has 16 strata of one set at a time, which keeps it busy when an item has few sets.
//
// Half of G² is the sum over a candidate's levels of  g = sum f(N_xyz) - sum f(N_yz),  less the same for its
// present values. The launcher defines:
//   SET_SIZE            the members of each set
//   X_LEVELS, Y_PLANES  how many levels of the target and planes of a candidate are counted at once
//   ONE_TARGET          all sets of a group have the same target, whose planes are then loaded once
//   TENSOR_CORES        0 takes the fallback that cards before sm_80 always take
//   DERIVE_LAST         nothing is missing and one pass covers all levels, so the last is the total less the others

constexpr int GROUPS = 2;  // of 8 candidates, per warp; more would spill registers

// counts += popcount(row & column). With g = lane / 4 and t = lane % 4, a lane supplies 64 bits of rows g and g + 8
// and of column g, and receives the cells (g, 2t), (g, 2t + 1), (g + 8, 2t) and (g + 8, 2t + 1).
__device__ __forceinline__ void and_popcount(int* counts, uint2 upper, uint2 lower, uint2 column) {
#if defined(CUDA_ON_CPU) && TENSOR_CORES
  mma_b1_and_popc(counts, upper.x, lower.x, upper.y, lower.y, column.x, column.y);
#elif __CUDA_ARCH__ >= 800 && TENSOR_CORES
  asm volatile(
      "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc"
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(counts[0]), "+r"(counts[1]), "+r"(counts[2]), "+r"(counts[3])
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(column.x), "r"(column.y));
#else
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  auto from = [](uint2 v, int lane) {
    return make_uint2(__shfl_sync(ALL_LANES, v.x, lane), __shfl_sync(ALL_LANES, v.y, lane));
  };
#pragma unroll 1
  for (int k = 0; k < 4; k++) {
    const uint2 a = from(upper, 4 * g + k), b = from(lower, 4 * g + k);
#pragma unroll
    for (int j = 0; j < 2; j++) {
      const uint2 c = from(column, 4 * (2 * t + j) + k);
      counts[j] += __popc(a.x & c.x) + __popc(a.y & c.y);
      counts[2 + j] += __popc(b.x & c.x) + __popc(b.y & c.y);
    }
  }
#endif
}

// The same over 512 observations, since 16-byte loads make the best use of the L1 cache.
__device__ __forceinline__ void count(int* counts, uint4 upper, uint4 lower, uint4 column) {
  and_popcount(counts, make_uint2(upper.x, upper.y), make_uint2(lower.x, lower.y), make_uint2(column.x, column.y));
  and_popcount(counts, make_uint2(upper.z, upper.w), make_uint2(lower.z, lower.w), make_uint2(column.z, column.w));
}

__device__ __forceinline__ uint4 both(uint4 a, uint4 b) { return make_uint4(a.x & b.x, a.y & b.y, a.z & b.z, a.w & b.w); }

__device__ __forceinline__ int largest_in_warp(int value) {
  for (int distance = 16; distance; distance /= 2) value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
  return value;
}

// `statistics` is zero on entry. `packed_levels` is 0 for a variable without planes; tables.cu redoes its tests.
extern "C" __global__ void __launch_bounds__(128, X_LEVELS * Y_PLANES <= 6 ? 3 : 2) subset_search(
    const Group* __restrict__ groups, int n_groups, const int* __restrict__ sets, const int* __restrict__ who,
    const uint4* __restrict__ planes, int plane_stride, const int64* __restrict__ first_plane,
    const int* __restrict__ packed_levels, const int64* __restrict__ xlogx, int64* statistics) {
  const int64 warp = thread_number() / 32;
  if (warp >= groups[n_groups].first_warp) return;
  const Group* group = find_group<&Group::first_warp>(groups, n_groups, warp);
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  const int n_sets = group[1].first_set - group->first_set, n_candidates = group->n_candidates;
  const int rows_per_set = group->rows_per_set;

  // Neighbouring warps share their candidates, so that the caches serve most of the larger operand.
  const int row_tiles = (n_sets * rows_per_set + 15) / 16, tile = warp - group->first_warp;
  const int first_row = tile % row_tiles * 16, first_candidate = tile / row_tiles * 8 * GROUPS;
  auto candidate = [&](int i) { return who[group->first_slot + min(first_candidate + i, n_candidates - 1)]; };
  auto offset_of = [&](int64 plane) { return (unsigned)(plane * plane_stride + t); };

  // Index SET_SIZE of these arrays is the target. Loading them here keeps chains of loads out of the loops.
  const int number[2] = {(first_row + g) / rows_per_set, (first_row + g + 8) / rows_per_set};
  int n_strata[2], n_levels[2][SET_SIZE + 1];
  unsigned first_at[2][SET_SIZE + 1];
#pragma unroll
  for (int half = 0; half < 2; half++) {
    const int* set = sets + (group->first_set + min(number[half], n_sets - 1)) * (MEMBERS + SET_SIZE);
    n_strata[half] = set[STRATA] * (number[half] < n_sets);
#pragma unroll
    for (int i = 0; i <= SET_SIZE; i++) {
      const int variable = i < SET_SIZE ? set[MEMBERS + i] : ONE_TARGET ? group->target : set[TARGET];
      n_levels[half][i] = packed_levels[variable], first_at[half][i] = offset_of(first_plane[variable]);
      if (!n_levels[half][i]) n_strata[half] = 0;
    }
  }
  const int most_strata = largest_in_warp(max(n_strata[0], n_strata[1]));

#if DERIVE_LAST
  constexpr int most_x_levels = X_LEVELS, most_y_planes = Y_PLANES;
#else
  const int most_x_levels = largest_in_warp(max(n_levels[0][SET_SIZE], n_levels[1][SET_SIZE]));
  const int most_y_planes = largest_in_warp(packed_levels[candidate(threadIdx.x % (8 * GROUPS))]) + 1;
#endif

  int64 sums[GROUPS][4] = {};
  for (int first_y = 0; first_y < most_y_planes; first_y += Y_PLANES) {
    // Without DERIVE_LAST, a candidate's plane 0 is that of its present values, and its levels follow.
    unsigned y_at[GROUPS][Y_PLANES];
#pragma unroll
    for (int q = 0; q < GROUPS; q++) {
      const int y = candidate(8 * q + g), y_levels = packed_levels[y];
      const int64 first = first_plane[y], end = first_plane[y + 1], present = end - first > y_levels ? end - 1 : ONES_PLANE;
#pragma unroll
      for (int b = 0; b < Y_PLANES; b++) {
        const int level = first_y + b - !DERIVE_LAST;
        y_at[q][b] = offset_of(level < 0 ? present : level < y_levels ? first + level : ZERO_PLANE);
      }
    }

    for (int first_stratum = first_row % rows_per_set; first_stratum < most_strata; first_stratum += rows_per_set) {
      unsigned member_at[2][SET_SIZE + 1];
#pragma unroll
      for (int half = 0; half < 2; half++) {
        unsigned digits = first_stratum + (rows_per_set > 1 ? g + 8 * half : 0);
        const bool exists = digits < n_strata[half];
#pragma unroll
        for (int i = 0; i < SET_SIZE; i++) {
          const unsigned base = max(n_levels[half][i], 1);
          member_at[half][i] = exists ? first_at[half][i] + digits % base * plane_stride : offset_of(ZERO_PLANE);
          digits /= base;
        }
      }

      int margins[GROUPS][Y_PLANES][4] = {};
      for (int first_x = 0; first_x < most_x_levels; first_x += X_LEVELS) {
        unsigned x_at[2][X_LEVELS];
#pragma unroll
        for (int half = 0; half < 2; half++)
#pragma unroll
          for (int a = 0; a < X_LEVELS; a++) {
            const bool exists = first_x + a < n_levels[half][SET_SIZE];
            x_at[half][a] = exists ? first_at[half][SET_SIZE] + (first_x + a) * plane_stride : offset_of(ZERO_PLANE);
          }

        int cells[GROUPS][X_LEVELS][Y_PLANES][4] = {}, sizes[X_LEVELS][4] = {};
#pragma unroll 1
        for (int at = 0; at < plane_stride; at += 4) {
          const uint4 ones = make_uint4(~0u, ~0u, ~0u, ~0u);
          uint4 rows[2][X_LEVELS];
#pragma unroll
          for (int half = 0; half < 2; half++) {
            uint4 stratum = ones;
#pragma unroll
            for (int i = 0; i < SET_SIZE; i++) stratum = both(stratum, planes[member_at[half][i] + at]);
#pragma unroll
            for (int a = 0; a < X_LEVELS; a++) rows[half][a] = both(stratum, planes[x_at[half][a] + at]);
          }
#pragma unroll
          for (int q = 0; q < GROUPS; q++)
#pragma unroll
            for (int b = 0; b < Y_PLANES; b++) {
              const uint4 column = planes[y_at[q][b] + at];
#pragma unroll
              for (int a = 0; a < X_LEVELS; a++) count(cells[q][a][b], rows[0][a], rows[1][a], column);
            }
#if DERIVE_LAST
#pragma unroll
          for (int a = 0; a < X_LEVELS; a++) count(sizes[a], rows[0][a], rows[1][a], ones);
#endif
        }

#pragma unroll
        for (int half = 0; half < 2; half++) {
          int64 without_y = 0;
          int stratum_size = 0;
#if DERIVE_LAST
#pragma unroll
          for (int a = 0; a < X_LEVELS; a++) without_y -= xlogx[sizes[a][2 * half]], stratum_size += sizes[a][2 * half];
          without_y += xlogx[stratum_size];
#endif
#pragma unroll
          for (int q = 0; q < GROUPS; q++)
            if (first_candidate + 8 * q < n_candidates) {
#pragma unroll
              for (int e = 2 * half; e < 2 * half + 2; e++) {
                int last_margin = stratum_size;
                int64 share = without_y;
#pragma unroll
                for (int a = 0; a < X_LEVELS; a++) {
                  int last = sizes[a][e];
#pragma unroll
                  for (int b = 0; b < Y_PLANES; b++) {
                    const int cell = cells[q][a][b][e];
                    share += !DERIVE_LAST && first_y + b == 0 ? -xlogx[cell] : xlogx[cell];
                    margins[q][b][e] += cell, last -= cell, last_margin -= cell;
                  }
                  if (DERIVE_LAST) share += xlogx[last];
                }
                if (DERIVE_LAST) share -= xlogx[last_margin];
                if (first_x + X_LEVELS >= most_x_levels) {
#pragma unroll
                  for (int b = 0; b < Y_PLANES; b++)
                    share -= !DERIVE_LAST && first_y + b == 0 ? -xlogx[margins[q][b][e]] : xlogx[margins[q][b][e]];
                }
                sums[q][e] += share;
              }
            }
        }
      }
    }
  }

#pragma unroll
  for (int q = 0; q < GROUPS; q++)
#pragma unroll
    for (int j = 0; j < 2; j++) {
      const int column = first_candidate + 8 * q + 2 * t + j;
      auto result = [&](int half) { return statistics + group->first_test + (int64)number[half] * n_candidates + column; };
      if (rows_per_set == 1) {
#pragma unroll
        for (int half = 0; half < 2; half++)
          if (column < n_candidates && number[half] < n_sets) *result(half) = sums[q][2 * half + j];
      } else {
        int64 sum = sums[q][j] + sums[q][2 + j];
        for (int distance = 4; distance < 32; distance *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
        if (g == 0 && column < n_candidates) add_to(result(0), sum);
      }
    }
}
