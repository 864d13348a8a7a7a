// How much each gene of a batch would add to the score of each cluster; see backends/cpu/gene_sweep.py.

// A thread takes one cluster and one gene. A warp's genes share the cluster, and so its order of observations.
extern "C" __global__ void gene_gains(
    const Scorer* __restrict__ scorer, const double* __restrict__ batch,  // [observation][gene]
    int n_genes, int n_observations, const int64* __restrict__ clusters, int n_clusters,
    const int* __restrict__ orders, const int64* __restrict__ first_block, const int* __restrict__ block_end,
    const Block* __restrict__ blocks, double* __restrict__ gains) {
  if (thread_number() >= (int64)n_clusters * n_genes) return;
  const int64 cluster = clusters[thread_number() / n_genes];
  const int* order = orders + cluster * n_observations;
  const double* cells = batch + thread_number() % n_genes;
  double gain = 0;
  int at = 0;
  for (int64 block = first_block[cluster]; block < first_block[cluster + 1]; block++) {
    Block sums = blocks[block];
#pragma unroll 4
    for (const int end = block_end[block]; at < end; at++) {
      const double cell = cells[(int64)order[at] * n_genes];
      if (cell == cell) sums.count += 1, sums.total += cell, sums.squares += cell * cell;
    }
    gain += scored(scorer, sums.count, sums.total, sums.squares).score - sums.score;
  }
  gains[thread_number()] = gain;
}
