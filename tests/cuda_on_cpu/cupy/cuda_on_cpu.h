// Runs CUDA C kernels on the host: one block at a time, each thread a fiber.
#include <link.h>
#include <math.h>  // float overloads, as in CUDA
#include <ucontext.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <type_traits>
#include <utility>
#include <vector>

#define CUDA_ON_CPU
#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static thread_local  // one segment, which find_shared finds
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))

#define VECTORS(name, T)                                        \
  struct name##2 { T x, y; };                                   \
  struct name##4 { T x, y, z, w; };                             \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }    \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(int, int) VECTORS(uint, unsigned) VECTORS(float, float) VECTORS(double, double)

struct dim3 { unsigned x, y, z; };
static dim3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

namespace host {
struct Barrier { unsigned members = 0, waiting = 0, round = 0; };
struct Fiber { void* resume[5]; bool done; dim3 index; };
constexpr size_t STACK = 256 << 10;
static Fiber fibers[1024];
static Barrier block, warps[32];
static std::map<unsigned, Barrier> partial_warps[32];
static unsigned live[32];
static unsigned long long mailbox[1024][4], progress;
static unsigned current;
static void* scheduler[5];
static std::function<void()> body;

// The compiler's own jumps save three words, against the C library's thirty.
__attribute__((noipa)) static void jump(void** to) { __builtin_longjmp(to, 1); }
__attribute__((noipa)) static void swap(void** from, void** to) { if (!__builtin_setjmp(from)) jump(to); }
inline void yield() { swap(fibers[current].resume, scheduler); }
inline void release(Barrier& b) { if (b.waiting == b.members) b.waiting = 0, b.round++; }
inline void wait(Barrier& b) {
  unsigned round = b.round;
  b.waiting++, progress++, release(b);
  while (b.round == round) yield();
}
inline void wait_warp(unsigned mask) {
  if (mask == ~0u) return wait(warps[current / 32]);
  Barrier& b = partial_warps[current / 32][mask];
  const unsigned round = b.round;
  for (b.waiting++, progress++; b.round == round; yield()) {
    b.members = __builtin_popcount(mask & live[current / 32]), release(b);
    if (b.round != round) return;
  }
}
static thread_local char marker;
static char* shared_start;
static size_t shared_size;
static int find_shared(dl_phdr_info* library, size_t, void* own) {
  for (int i = 0; i < library->dlpi_phnum; i++) {
    char* start = (char*)library->dlpi_tls_data;
    const size_t size = library->dlpi_phdr[i].p_memsz;
    if (library->dlpi_phdr[i].p_type == PT_TLS && start && start <= own && own < start + size) return shared_start = start, shared_size = size, 1;
  }
  return 0;
}
static void fiber_main() {
  for (;;) {
    yield();
    body();
    fibers[current].done = true, progress++, live[current / 32] &= ~(1u << current % 32);
    for (Barrier* b : {&block, &warps[current / 32]}) b->members--, release(*b);
  }
}
__attribute__((noipa)) static void create_fibers(unsigned count) {
  static unsigned created = 0;
  for (; created < count; created++) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {malloc(STACK), 0, STACK};
    makecontext(&context, fiber_main, 0);
    current = created;
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
  }
}
// False when the block's threads wait at barriers that can never fill.
static bool run_block(unsigned count) {
  if (!shared_size) dl_iterate_phdr(find_shared, &marker);
  memset(shared_start, 0xA5, shared_size);  // a block finds rubbish in shared memory, not zeros
  block = {count};
  for (unsigned w = 0; w * 32 < count; w++) warps[w] = {std::min(32u, count - w * 32)}, live[w] = ~0u >> (32 - warps[w].members);
  for (unsigned t = 0; t < count; t++) {
    fibers[t].done = false;
    fibers[t].index = {t % blockDim.x, t / blockDim.x % blockDim.y, t / blockDim.x / blockDim.y};
  }
  while (block.members) {
    const unsigned long long before = progress;
    for (current = 0; current < count; current++) {
      if (fibers[current].done) continue;
      threadIdx = fibers[current].index;
      swap(scheduler, fibers[current].resume);
    }
    if (progress == before) return false;
  }
  return true;
}
template <class... A, size_t... I>
void call(void (*kernel)(A...), void** args, std::index_sequence<I...>) { kernel(*static_cast<A*>(args[I])...); }
template <class... A>
bool launch(void (*kernel)(A...), const dim3* shape, void** args) {
  gridDim = shape[0], blockDim = shape[1], shared_size = 0;
  body = [=] { call(kernel, args, std::index_sequence_for<A...>{}); };
  const unsigned count = blockDim.x * blockDim.y * blockDim.z;
  create_fibers(count);
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
        if (!run_block(count)) return false;
  return true;
}
// Per parameter: is it a pointer, is its value a float, and its value's size (0: not a number).
template <class... A>
int describe(void (*)(A...), int* out) {
  auto one = [&](auto* tag) {
    using P = std::remove_pointer_t<decltype(tag)>;
    using V = std::remove_cv_t<std::remove_pointer_t<P>>;
    *out++ = std::is_pointer_v<P>, *out++ = std::is_floating_point_v<V>;
    if constexpr (std::is_arithmetic_v<V>) *out++ = sizeof(V); else *out++ = 0;
  };
  (one(static_cast<A*>(nullptr)), ...);
  return sizeof...(A);
}
// Every live lane of the mask posts a value, then reads the others' values.
template <class T, class F>
auto exchange(unsigned mask, T value, F read) {
  memcpy(&mailbox[current], &value, sizeof value);
  wait_warp(mask);
  auto result = read([](unsigned lane) { T v; memcpy(&v, &mailbox[current / 32 * 32 + lane], sizeof v); return v; }, current % 32);
  wait_warp(mask);
  return result;
}
}  // namespace host

inline void __syncthreads() { host::wait(host::block); }
inline void __syncwarp(unsigned mask = ~0u) { host::wait_warp(mask); }
inline int __syncthreads_count(int vote) {
  static int total;
  __syncthreads(), total = 0, __syncthreads(), total += vote != 0, __syncthreads();
  return total;
}
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) > 0; }
inline int __syncthreads_and(int vote) { return !__syncthreads_count(!vote); }
inline void __threadfence() {}
template <class T> T __shfl_sync(unsigned mask, T v, int from, int w = 32) { return host::exchange(mask, v, [=](auto at, int l) { return at(l / w * w + (from & (w - 1))); }); }
template <class T> T __shfl_xor_sync(unsigned mask, T v, int bits, int = 32) { return host::exchange(mask, v, [=](auto at, int l) { return at(l ^ bits); }); }
template <class T> T __shfl_up_sync(unsigned mask, T v, int d, int w = 32) { return host::exchange(mask, v, [=](auto at, int l) { return at(l % w >= d ? l - d : l); }); }
template <class T> T __shfl_down_sync(unsigned mask, T v, int d, int w = 32) { return host::exchange(mask, v, [=](auto at, int l) { return at(l % w + d < w ? l + d : l); }); }
inline unsigned __ballot_sync(unsigned mask, bool vote) {
  return host::exchange(mask, vote, [mask](auto at, int) {
    const unsigned first = host::current / 32 * 32, count = blockDim.x * blockDim.y * blockDim.z;
    unsigned bits = 0;
    for (unsigned l = 0; l < 32 && first + l < count; l++) bits |= unsigned(!host::fibers[first + l].done && at(l)) << l;
    return bits & mask;
  });
}
inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote); }
inline bool __all_sync(unsigned mask, bool vote) { return !__ballot_sync(mask, !vote); }

template <class A, class B> std::common_type_t<A, B> min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> std::common_type_t<A, B> max(A a, B b) { return a < b || a != a ? b : a; }
#define ATOMIC(name, next) template <class T, class V> T name(T* p, V v) { T old = *p; *p = next; return old; }
ATOMIC(atomicAdd, old + v) ATOMIC(atomicSub, old - v) ATOMIC(atomicExch, v) ATOMIC(atomicOr, old | v)
ATOMIC(atomicAnd, old & v) ATOMIC(atomicMin, min(old, T(v))) ATOMIC(atomicMax, max(old, T(v)))
template <class T> T atomicCAS(T* p, std::type_identity_t<T> expected, std::type_identity_t<T> v) { T old = *p; if (old == expected) *p = v; return old; }
template <class T> T __ldg(const T* p) { return *p; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }
inline long long __double2ll_rn(double x) { return llrint(x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
inline double rsqrt(double x) { return 1 / sqrt(x); }
using std::abs, std::isfinite, std::isinf, std::isnan;

// PTX mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc, with its register order.
// The last lane to arrive multiplies for the whole warp, which spares a barrier and most of the copying.
inline void mma_b1_and_popc(int* c, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
  struct Fragment { unsigned long long rows[2], column; int* cells; };
  static Fragment posted[32][32];
  Fragment* warp = posted[host::current / 32];
  warp[host::current % 32] = {{a0 | 1ull * a2 << 32, a1 | 1ull * a3 << 32}, b0 | 1ull * b1 << 32, c};
  host::Barrier& barrier = host::warps[host::current / 32];
  if (barrier.members != 32) abort();
  if (barrier.waiting == 31)
    for (int lane = 0; lane < 32; lane++)
      for (int e = 0; e < 4; e++) {
        int count = 0;
        for (int k = 0; k < 4; k++)
          count += __popcll(warp[lane / 4 * 4 + k].rows[e / 2] & warp[4 * (lane % 4 * 2 + e % 2) + k].column);
        warp[lane].cells[e] += count;
      }
  host::wait(barrier);
}
