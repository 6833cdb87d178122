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

DEVICE void multiply(f32* c, const u32* a, const bf16* b, bool accumulate) {
  asm volatile("{ .reg .pred accumulate; setp.ne.b32 accumulate, %13, 0;"
               "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16"
               " {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11}, %12, accumulate, 1, 1, 0; }"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]), "+f"(c[6]), "+f"(c[7])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor(0xc000001000010000ull, b, 0)),
                 "r"(u32(accumulate)));
}

// Attention's rotated loop, with two groups of `wgmma` in flight. Q is all ones, and K and V of step j are all j + 1.
extern "C" __global__ void rotated(f32* to) {
  constexpr u32 STEPS = 3;
  // Each has one buffer of 16 x 16.
  u32* const keys = shared_at<u32>(0);
  u32* const values = shared_at<u32>(1024);
  u64* const keys_full = shared_at<u64>(2048);
  u64* const values_full = keys_full + 1;
  u64* const keys_empty = keys_full + 2;
  u64* const values_empty = keys_full + 3;
  if (threadIdx.x < 4) barrier_init(keys_full + threadIdx.x, threadIdx.x < 2 ? 1 : 4);
  __syncthreads();
  if (threadIdx.x >= 128) {
    for (u32 j = 0; threadIdx.x == 128 && j < STEPS; ++j) {
      for (u32 operand = 0; operand < 2; ++operand) {
        barrier_wait(keys_empty + operand, j % 2 ^ 1);
        for (u32 i = 0; i < 128; ++i) (operand ? values : keys)[i] = narrow_pair<bf16>(j + 1, j + 1);
        fence_async_proxy();
        barrier_arrive(keys_full + operand);
      }
    }
    return;
  }
  const bool is_first_lane = threadIdx.x % 32 == 0;
  u32 q[4], weights[4];
  f32 scores[8], sums[8] = {};
  for (u32 i = 0; i < 4; ++i) q[i] = narrow_pair<bf16>(1, 1);
  for (u32 j = 0; j <= STEPS; ++j) {
    if (j < STEPS) {
      barrier_wait(keys_full, j % 2);
      multiply(scores, q, reinterpret_cast<bf16*>(keys), false);
    }
    wgmma_commit();  // The scores.
    if (j > 0) {
      barrier_wait(values_full, (j - 1) % 2);
      multiply(sums, weights, reinterpret_cast<bf16*>(values), true);
    }
    wgmma_commit();  // The sums.
    wgmma_wait<1>();
    if (is_first_lane) barrier_arrive(keys_empty);
    for (u32 i = 0; i < 8; ++i) scores[i] += 1;
    // Only the sums are in flight.
    wgmma_wait<0>();
    if (is_first_lane && j > 0) barrier_arrive(values_empty);
    for (u32 i = 0; i < 4; ++i) weights[i] = word_of<bf16>(scores, i);
  }
  for (u32 i = 0; i < 8; ++i) to[threadIdx.x * 8 + i] = sums[i];
}

// Each block starts at its own of 8 tiles, and draws further ones. In tile t, the first 5t lanes of each warp vote yes.
extern "C" __global__ void draw(u32* to, u32* counter, u32* total) {
  u32* const drawn = shared_at<u32>(0);
  for (u32 tile = blockIdx.x; tile < 8;) {
    const bool is_below = threadIdx.x % 32 < tile * 5;
    u32 all;
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.all.pred p, p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
        : "=r"(all) : "r"(u32(is_below)));
    const u32 any = __any_sync(0xffffffff, is_below);
    to[tile * 64 + threadIdx.x] = any + 2 * all;
    if (is_below) atomicAdd(total, 1u);
    if (threadIdx.x == 0) *drawn = gridDim.x + atomicInc(counter, 7);
    __syncthreads();
    tile = *drawn;
    __syncthreads();  // All have read the tile.
  }
}

// The blocks of a pair add up the same three stages of 8 x 32 words. Each loads half of a stage for both, into a ring of one.
extern "C" __global__ void __cluster_dims__(2, 1, 1) multicast(u32* to, const TensorMap map) {
  u32* const stage = shared_at<u32>(0);
  u64* const full = shared_at<u64>(1024);
  u64* const empty = full + 1;
  const u32 rank = blockIdx.x % 2;
  if (threadIdx.x == 0) {
    barrier_init(full, 1);
    barrier_init(empty, 2);
    fence_barrier_init();
  }
  __syncthreads();
  cluster_arrive(), cluster_wait();  // The barriers are initialised.
  if (threadIdx.x >= 32) {
    if (threadIdx.x > 32) return;
    for (u32 step = 0; step < 3; ++step) {
      barrier_wait(empty, step % 2 ^ 1);
      barrier_expect(full, 1024);
      tma_multicast(stage + rank * 128, full, map, 0, step * 8 + rank * 4, 0, 0b11);
    }
    barrier_wait(empty, 0);  // The last arrivals are in.
    return;
  }
  u32 sum = 0;
  for (u32 step = 0; step < 3; ++step) {
    barrier_wait(full, step % 2);
    for (u32 row = 0; row < 8; ++row) sum += stage[row * 32 + threadIdx.x];
    __syncwarp();  // All lanes have read the stage.
    if (threadIdx.x < 2) barrier_arrive_in(threadIdx.x, empty);
  }
  to[blockIdx.x * 32 + threadIdx.x] = sum;
}

// A split K: each of eight blocks sends what it has read from its stage to block 0, over that block's stage.
extern "C" __global__ void __cluster_dims__(8, 1, 1) split(s32* to) {
  s32* const stage = shared_at<s32>(0);
  const u32 rank = blockIdx.x % 8;
  if (threadIdx.x >= 32) return;
  for (u32 i = 0; i < 32; ++i) stage[i * 32 + threadIdx.x] = blockIdx.x + i;
  s32 part[4] = {};
  for (u32 i = 0; i < 32; ++i) part[i % 4] += stage[i * 32 + threadIdx.x];
  cluster_arrive(), cluster_wait();  // All have read their stages.
  store_in(0, stage + rank * 128 + threadIdx.x * 4, part);
  cluster_sync();  // The parts are in.
  if (rank > 0) return;
  s32 sum = 0;
  for (u32 i = 0; i < 32; ++i) sum += stage[i / 4 * 128 + threadIdx.x * 4 + i % 4];
  to[blockIdx.x / 8 * 32 + threadIdx.x] = sum;
}

// Two teams each multiply A (64,8) by B (16,8) in tf32, and store the transposed result (16,64) in boxes of 16 x 16.
extern "C" __global__ void teams(const TensorMap map_c, const TensorMap map_a, const TensorMap map_b) {
  const u32 team = threadIdx.x / 128, warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
  f32* const shared_a = shared_at<f32>(0);
  f32* const shared_b = shared_at<f32>(2048);
  f16* const boxes = shared_at<f16>(3072 + team * 2048);
  u64* const full = shared_at<u64>(2560);
  if (threadIdx.x == 0) {
    barrier_init(full, 1);
    barrier_expect(full, 2560);
    tma_load(shared_a, full, map_a, 0, 0, 0);
    tma_load(shared_b, full, map_b, 0, 0, 0);
  }
  __syncthreads();
  barrier_wait(full, 0);
  f32 c[8];
  asm volatile("wgmma.mma_async.sync.aligned.m64n16k8.f32.tf32.tf32 {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, 0, 1, 1;"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]), "+f"(c[6]), "+f"(c[7])
               : "l"(descriptor(0xc000001000010000ull, shared_a, 0)), "l"(descriptor(0xc000001000010000ull, shared_b, 0)));
  wgmma_commit();
  wgmma_wait<0>();
  u32 words[4];
  for (u32 i = 0; i < 4; ++i) words[i] = word_of<f16>(c, i);
  stmatrix_transposed(boxes + warp * 256 + swizzle<1, 3, 3>((lane / 16 * 8 + lane % 8) * 16 + lane / 8 % 2 * 8), words);
  fence_async_proxy();  // For the boxes.
  asm volatile("bar.sync %0, %1;" : : "r"(1 + team), "r"(blockDim.x / 2));
  if (threadIdx.x % 128 > 0) return;
  for (u32 box = 0; box < 4; ++box) tma_store(boxes + box * 256, map_c, box * 16, team * 16, 0);
  tma_store_wait<0>();
}
