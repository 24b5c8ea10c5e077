// What CUDA gives a kernel, for a host compiler. Each thread of a block is a coroutine that yields at a barrier.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ucontext.h>
#include <vector>

#define __global__
#define __device__
#define __constant__ const
#define __shared__ static
#define __noinline__

struct Dim { unsigned x, y, z; };
static Dim threadIdx, blockIdx, blockDim, gridDim;

template <class To, class From> To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
static unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
static int __float_as_int(float x) { return same_bits<int>(x); }
static float __uint_as_float(unsigned x) { return same_bits<float>(x); }
static float __int_as_float(int x) { return same_bits<float>(x); }
static long long __double_as_longlong(double x) { return same_bits<long long>(x); }
static double __longlong_as_double(long long x) { return same_bits<double>(x); }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __ffs(int x) { return __builtin_ffs(x); }
static int __clz(int x) { return x ? __builtin_clz(x) : 32; }
static unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; bit++) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}
static float rsqrtf(float x) { return 1 / sqrtf(x); }
static double rsqrt(double x) { return 1 / sqrt(x); }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }

#define ATOMIC(name, combined) \
  template <class T> T name(T* place, T value) { T old = *place; *place = combined; return old; }
ATOMIC(atomicAdd, (unsigned)old + (unsigned)value)
ATOMIC(atomicMin, min(old, value))
ATOMIC(atomicMax, max(old, value))
ATOMIC(atomicAnd, old & value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicXor, old ^ value)

struct Thread { ucontext_t context; bool is_done; char stack[1 << 18]; };
static Thread threads[64], *running;
static ucontext_t scheduler;
static void (*kernel)();

static void __syncthreads() { swapcontext(&running->context, &scheduler); }

static void run_block() {
  unsigned count = blockDim.x * blockDim.y * blockDim.z, done = 0;
  for (Thread* thread = threads; thread < threads + count; thread++) {
    getcontext(&thread->context);
    thread->context.uc_stack = {thread->stack, 0, sizeof thread->stack};
    thread->context.uc_link = &scheduler;
    thread->is_done = false;
    makecontext(&thread->context, [] { kernel(), running->is_done = true; }, 0);
  }
  for (unsigned index = 0; done < count; index = (index + 1) % count) {
    running = threads + index;
    if (running->is_done) continue;
    threadIdx = {index % blockDim.x, index / blockDim.x % blockDim.y, index / blockDim.x / blockDim.y};
    swapcontext(&scheduler, &running->context);
    done += running->is_done;
  }
}

// A buffer fits a parameter of any pointer type.
struct Buffer {
  std::vector<char> bytes;
  template <class T> operator T*() { return (T*)bytes.data(); }
};
static std::vector<Buffer> buffers;

// Reads buffers of these sizes from standard input, and writes them to standard output afterwards.
static void launch(void (*entry)(), Dim grid, Dim block, std::vector<size_t> sizes) {
  kernel = entry, gridDim = grid, blockDim = block;
  buffers.clear();
  for (size_t size : sizes) {
    buffers.push_back({std::vector<char>(size)});
    if (fread(buffers.back().bytes.data(), 1, size, stdin) != size) abort();
  }
  for (unsigned index = 0; index < grid.x * grid.y * grid.z; index++) {
    blockIdx = {index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y};
    run_block();
  }
  for (Buffer& buffer : buffers) fwrite(buffer.bytes.data(), 1, buffer.bytes.size(), stdout);
}
