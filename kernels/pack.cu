// The table in the forms that the counting kernels read.

// A thread takes 32 rows of one variable. Rows past the end count as missing, so no other kernel has a ragged edge.
extern "C" __global__ void pack_planes(
    const unsigned char* __restrict__ raw, int64 n_rows, int n_variables, const int* __restrict__ levels,
    const int64* __restrict__ first_plane, int64 n_words,
    unsigned* __restrict__ codes,    // [variable][8 * n_words]
    unsigned* __restrict__ planes) { // [plane][n_words], zero on entry
  const int64 variable = thread_number() / n_words, word = thread_number() % n_words;
  if (variable >= n_variables) return;
  unsigned four[8] = {}, in_table = 0;
#pragma unroll
  for (int r = 0; r < 32; r++) {
    const int64 row = 32 * word + r;
    four[r / 4] |= (unsigned)(row < n_rows ? raw[variable * n_rows + row] : MISSING) << r % 4 * 8;
    in_table |= (unsigned)(row < n_rows) << r;
  }
#pragma unroll
  for (int i = 0; i < 8; i++) codes[(variable * n_words + word) * 8 + i] = four[i];
  if (variable == 0) planes[ONES_PLANE * n_words + word] = in_table;

  for (int64 plane = first_plane[variable]; plane < first_plane[variable + 1]; plane++) {
    const int level = plane - first_plane[variable];
    const bool presence = level == levels[variable];
    unsigned bits = 0;
#pragma unroll
    for (int r = 0; r < 32; r++) {
      const int code = four[r / 4] >> r % 4 * 8 & 255;
      bits |= (unsigned)(presence ? code != MISSING : code == level) << r;
    }
    planes[plane * n_words + word] = bits;
  }
}

// Transposes the planes for the sweep. Plane p of a tile of 2048 is bit p / 64 of word p % 64.
extern "C" __global__ void pack_tiles(
    const unsigned* __restrict__ planes, int64 n_planes, int64 n_words, int64 n_rows, int64 n_tiles,
    unsigned* __restrict__ tiles) {  // [tile][row][64]
  const int64 row = thread_number() % n_rows, word = thread_number() / n_rows % 64, tile = thread_number() / n_rows / 64;
  if (tile >= n_tiles) return;
  unsigned bits = 0;
  for (int bit = 0; bit < 32; bit++) {
    const int64 plane = tile * 2048 + bit * 64 + word;
    if (plane < n_planes) bits |= (planes[plane * n_words + row / 32] >> row % 32 & 1) << bit;
  }
  tiles[(tile * n_rows + row) * 64 + word] = bits;
}
