struct alignas(64) TensorMap { u64 opaque[16]; };

// True in one lane. All lanes must call it. Only after this does ptxas know that one thread is left: otherwise it puts a loop
// over the active lanes around each TMA instruction, and a producer cannot keep up with small tiles.
DEVICE bool is_elected() {
  u32 elected;
  asm volatile("{ .reg .pred own; elect.sync _|own, 0xffffffff; selp.u32 %0, 1, 0, own; }" : "=r"(elected));
  return elected != 0;
}

// Barriers.

DEVICE void barrier_init(u64* barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(address_of(barrier)), "r"(arrivals) : "memory");
}

DEVICE void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" : : : "memory"); }

DEVICE void barrier_arrive(u64* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(address_of(barrier)) : "memory");
}

// Arrives, and makes the barrier wait for this many bytes too.
DEVICE void barrier_expect(u64* barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(address_of(barrier)), "r"(bytes) : "memory");
}

// Arrives once this thread's earlier `cp.async` copies are done.
DEVICE void barrier_arrive_after_copies(u64* barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" : : "r"(address_of(barrier)) : "memory");
}

// Waits for the phase with this parity to end. On a new barrier, phase 1 counts as ended.
DEVICE void barrier_wait(u64* barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred ended;"
      "retry: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
      "@!ended bra retry; }"
      : : "r"(address_of(barrier)), "r"(parity) : "memory");
}

// A barrier for the warpgroup with this number in the block. `__syncthreads` and `sync_first` have the ones before.
DEVICE void sync_warpgroup(u32 warpgroup) { asm volatile("bar.sync %0, 128;" : : "r"(2 + warpgroup) : "memory"); }

// Makes this thread's writes to shared memory visible to TMA.
DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" : : : "memory"); }

// Clusters.

// The same place in the shared memory of another block.
DEVICE u32 address_in(u32 block, const void* shared) {
  u32 remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address_of(shared)), "r"(block));
  return remote;
}

DEVICE void barrier_arrive_in(u32 block, u64* barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" : : "r"(address_in(block, barrier)) : "memory");
}

// Stores four values in the shared memory of another block.
DEVICE void store_in(u32 block, void* to, const f32* values) {
  asm volatile("st.shared::cluster.v4.f32 [%0], {%1, %2, %3, %4};"
               : : "r"(address_in(block, to)), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]) : "memory");
}
DEVICE void store_in(u32 block, void* to, const s32* values) {
  asm volatile("st.shared::cluster.v4.s32 [%0], {%1, %2, %3, %4};"
               : : "r"(address_in(block, to)), "r"(values[0]), "r"(values[1]), "r"(values[2]), "r"(values[3]) : "memory");
}

// The barrier of all threads in the cluster that have not exited. Only `cluster_sync` orders their writes.
DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" : : : "memory"); }
DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" : : : "memory"); }
DEVICE void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" : : : "memory"); }

// TMA.

DEVICE void tma_prepare(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" : : "l"(&map) : "memory"); }

DEVICE void tma_load(void* to, u64* barrier, const TensorMap& map, s32 inner, s32 outer, s32 batch) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4, %5}], [%1];"
               : : "r"(address_of(to)), "r"(address_of(barrier)), "l"(&map), "r"(inner), "r"(outer), "r"(batch) : "memory");
}

// Loads into the same place, and signals the same barrier, in each block of the mask.
DEVICE void tma_multicast(void* to, u64* barrier, const TensorMap& map, s32 inner, s32 outer, s32 batch, u16 blocks) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
               " [%0], [%2, {%3, %4, %5}], [%1], %6;"
               : : "r"(address_of(to)), "r"(address_of(barrier)), "l"(&map), "r"(inner), "r"(outer), "r"(batch), "h"(blocks)
               : "memory");
}

DEVICE void tma_store(const void* from, const TensorMap& map, s32 inner, s32 outer, s32 batch) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];"
               "cp.async.bulk.commit_group;"
               : : "r"(address_of(from)), "l"(&map), "r"(inner), "r"(outer), "r"(batch) : "memory");
}

// The same three for a batch with three leaves.
DEVICE void tma_load_nested(void* to, u64* barrier, const TensorMap& map, s32 inner, s32 outer, s32 first, s32 second, s32 third) {
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4, %5, %6, %7}], [%1];"
               : : "r"(address_of(to)), "r"(address_of(barrier)), "l"(&map), "r"(inner), "r"(outer), "r"(first), "r"(second),
                   "r"(third) : "memory");
}

DEVICE void tma_multicast_nested(void* to, u64* barrier, const TensorMap& map, s32 inner, s32 outer, s32 first, s32 second,
                                 s32 third, u16 blocks) {
  asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
               " [%0], [%2, {%3, %4, %5, %6, %7}], [%1], %8;"
               : : "r"(address_of(to)), "r"(address_of(barrier)), "l"(&map), "r"(inner), "r"(outer), "r"(first), "r"(second),
                   "r"(third), "h"(blocks) : "memory");
}

DEVICE void tma_store_nested(const void* from, const TensorMap& map, s32 inner, s32 outer, s32 first, s32 second, s32 third) {
  asm volatile("cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5, %6}], [%0];"
               "cp.async.bulk.commit_group;"
               : : "r"(address_of(from)), "l"(&map), "r"(inner), "r"(outer), "r"(first), "r"(second), "r"(third) : "memory");
}

// Counts as a store for `tma_store_wait`, and writes nothing.
DEVICE void tma_store_nothing() { asm volatile("cp.async.bulk.commit_group;" : : : "memory"); }

// Waits until at most this many stores are still reading shared memory.
template <u32 PENDING> DEVICE void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(PENDING) : "memory");
}

// Tensor cores.

// Adds an address to the other fields of a descriptor. It is `offset` vectors of 16 bytes into `tile`.
// The address never carries into the next field, and as one sum it takes one instruction for each `wgmma`.
DEVICE u64 descriptor(u64 fields, const void* tile, u32 offset) {
  return fields >> 32 << 32 | (u32(fields) + address_of(tile) / 16 % 0x4000 + offset);
}

DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" : : : "memory"); }

DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory"); }

template <u32 PENDING> DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(PENDING) : "memory");
}

// Keeps the compiler from reading an accumulator before the `wgmma_wait` that it follows.
DEVICE void fence_accumulator(f32& value) { asm volatile("" : "+f"(value) : : "memory"); }
DEVICE void fence_accumulator(s32& value) { asm volatile("" : "+r"(value) : : "memory"); }
// Keeps it from computing a word of A after the `wgmma_fence` that follows.
DEVICE void fence_fragment(u32& word) { asm volatile("" : "+r"(word) : : "memory"); }

// Stores four words of each lane as four 8x8 matrices.
DEVICE void stmatrix(void* row, const u32* words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               : : "r"(address_of(row)), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
}

DEVICE void stmatrix_transposed(void* row, const u32* words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
               : : "r"(address_of(row)), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
}

// Registers. A warpgroup gives up all but COUNT for each thread, or waits until it can have that many.

template <u32 COUNT> DEVICE void release_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(COUNT)); }

template <u32 COUNT> DEVICE void claim_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(COUNT)); }
