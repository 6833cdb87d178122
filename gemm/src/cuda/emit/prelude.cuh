typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
struct bf16 { u16 bits; };
struct f16 { u16 bits; };
struct alignas(64) TensorMap { u64 opaque[16]; };

#define DEVICE __device__ __forceinline__

// Conversions. Each rounds to nearest, and a pair has its first element in the low half.

DEVICE float widen(f32 value) { return value; }
DEVICE float widen(bf16 value) { return __uint_as_float(u32(value.bits) << 16); }
DEVICE float widen(f16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

template <class T> DEVICE u32 narrow_pair(float first, float second);
template <> DEVICE u32 narrow_pair<bf16>(float first, float second) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}
template <> DEVICE u32 narrow_pair<f16>(float first, float second) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

template <class T> DEVICE T narrow(float value) { return T{u16(narrow_pair<T>(value, 0))}; }
template <> DEVICE f32 narrow<f32>(float value) { return value; }

// Indices.

template <u32 BITS, u32 BASE, u32 SHIFT> DEVICE u32 swizzle(u32 offset) {
  return offset ^ (offset >> SHIFT & ((1 << BITS) - 1) << BASE);
}

// Tells the compiler that a value is the same across the warp.
DEVICE u32 uniform(u32 value) { return __shfl_sync(0xffffffff, value, 0); }

template <u32 ALIGNMENT> DEVICE u32 shared_start() {
  extern __shared__ char dynamic_shared[];
  return (u32(__cvta_generic_to_shared(dynamic_shared)) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

// A place in a ring of buffers. The phase flips on each lap.
template <u32 STAGES> struct Ring {
  u32 stage = 0;
  u32 phase = 0;

  DEVICE u32 previous() const { return stage == 0 ? STAGES - 1 : stage - 1; }
  DEVICE void advance() {
    if (++stage == STAGES) {
      stage = 0;
      phase ^= 1;
    }
  }
};

// Barriers.

DEVICE void barrier_init(u32 barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void barrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(barrier) : "memory");
}

// Arrives, and makes the barrier wait for this many bytes too.
DEVICE void barrier_expect(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(barrier), "r"(bytes) : "memory");
}

// Waits for the phase with this parity to end. On a new barrier, phase 1 counts as ended.
DEVICE void barrier_wait(u32 barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred ended;"
      "retry: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
      "@!ended bra retry; }"
      : : "r"(barrier), "r"(parity) : "memory");
}

// Barrier 0 is that of __syncthreads.
DEVICE void warpgroup_sync(u32 warpgroup) { asm volatile("bar.sync %0, 128;" : : "r"(warpgroup + 1) : "memory"); }

// Makes this thread's writes to shared memory visible to TMA.
DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" : : : "memory"); }

// TMA.

DEVICE void tma_load(u32 to, const TensorMap& map, u32 inner, u32 outer, u32 barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               : : "r"(to), "l"(&map), "r"(inner), "r"(outer), "r"(barrier) : "memory");
}

DEVICE void tma_store(const TensorMap& map, u32 inner, u32 outer, u32 from) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
               : : "l"(&map), "r"(inner), "r"(outer), "r"(from) : "memory");
}

DEVICE void tma_store_commit() { asm volatile("cp.async.bulk.commit_group;" : : : "memory"); }

// Waits until at most this many groups of stores are still reading shared memory.
template <u32 PENDING> DEVICE void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(PENDING) : "memory");
}

// Tensor cores.

// `start` counts 16 bytes.
DEVICE u64 descriptor(u64 fields, u32 start) { return fields | (start & 0x3fff); }

DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" : : : "memory"); }

DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory"); }

template <u32 PENDING> DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(PENDING) : "memory");
}

// Keeps the compiler from reading a sum before the wait for it.
DEVICE float settled(float sum) {
  asm volatile("" : "+f"(sum) : : "memory");
  return sum;
}

// Stores eight values of each thread as four 8x8 matrices.
template <class T> DEVICE void stmatrix(u32 row, const float* values) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               : : "r"(row), "r"(narrow_pair<T>(values[0], values[1])), "r"(narrow_pair<T>(values[2], values[3])),
                   "r"(narrow_pair<T>(values[4], values[5])), "r"(narrow_pair<T>(values[6], values[7]))
               : "memory");
}

// Registers.

template <u32 COUNT> DEVICE void release_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(COUNT)); }

template <u32 COUNT> DEVICE void claim_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(COUNT)); }
