// Correct kernels, in which `with_emulator.rs` plants faults.

// Each block reverses 256 words, through shared memory.
extern "C" __global__ void reverse(u32* to, const u32* from) {
  u32* const staged = shared_at<u32>(0);
  const u32 first = blockIdx.x * 256;
  copy_async<16>(address_of(staged + threadIdx.x * 4), from + first + threadIdx.x * 4, 16);
  copy_commit();
  copy_wait<0>();
  __syncthreads();
  Vector<u32, 4> reversed;
  for (s32 i = 0; i < 4; ++i) {
    reversed.at[i] = staged[255 - threadIdx.x * 4 - i];
  }
  vector_at<4>(to + first + threadIdx.x * 4) = reversed;
}

// C (64,16) = A (64,192) * B (16,192), through a ring of two stages, with a producer warp.
extern "C" __global__ void product(const TensorMap map_c, const TensorMap map_a, const TensorMap map_b) {
  bf16* const shared_a = shared_at<bf16>(0);
  bf16* const shared_b = shared_at<bf16>(16384);
  f32* const shared_c = shared_at<f32>(20480);
  u64* const full = shared_at<u64>(24576);
  u64* const empty = full + 2;
  if (threadIdx.x < 2) {
    barrier_init(full + threadIdx.x, 1);
    barrier_init(empty + threadIdx.x, 4);
  }
  __syncthreads();
  Ring<2> ring = {};
  if (threadIdx.x >= 128) {
    for (u32 k = 0; threadIdx.x == 128 && k < 192; k += 64, advance(ring)) {
      barrier_wait(empty + ring.stage, ring.phase ^ 1);
      barrier_expect(full + ring.stage, 10240);
      tma_load(shared_a + ring.stage * 4096, full + ring.stage, map_a, k, 0, 0);
      tma_load(shared_b + ring.stage * 1024, full + ring.stage, map_b, k, 0, 0);
    }
    return;
  }
  const u32 lane = threadIdx.x % 32;
  f32 c[8] = {};
  for (u32 k = 0; k < 192; k += 64, advance(ring)) {
    barrier_wait(full + ring.stage, ring.phase);
    wgmma_fence();
    for (u32 step = 0; step < 4; ++step) {
      asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16"
                   " {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, 1, 1, 1, 0, 0;"
                   : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]), "+f"(c[6]), "+f"(c[7])
                   : "l"(descriptor(0x4000004000010000ull, shared_a, ring.stage * 512 + step * 2)),
                     "l"(descriptor(0x4000004000010000ull, shared_b, ring.stage * 128 + step * 2)));
    }
    wgmma_commit();
    wgmma_wait<0>();
    if (lane == 0) barrier_arrive(empty + ring.stage);
  }
  for (u32 i = 0; i < 8; ++i) {
    const u32 row = threadIdx.x / 32 * 16 + lane / 4 + i / 2 % 2 * 8;
    shared_c[swizzle<2, 2, 3>(row * 16 + i / 4 * 8 + lane % 4 * 2 + i % 2)] = c[i];
  }
  fence_async_proxy();
  asm volatile("bar.sync 1, 128;");
  if (threadIdx.x == 0) {
    tma_store(shared_c, map_c, 0, 0, 0);
    tma_store_wait<0>();
  }
}
