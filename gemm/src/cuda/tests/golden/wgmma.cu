// C = GeluTanh(alpha * A * B + bias), from bf16 to bf16.
//
// Compile  for sm_90a as C++17. No header is needed.
// Launch   `product` with 384 threads and 131160 bytes of dynamic shared memory, after raising the function's limit.
// Grid     any multiple of 2 blocks, best one a multiprocessor: they share the tiles.
// Sizes    m, n, k, batches and splits are at least 1.
// A        is consecutive along K; its start and other strides are multiples of 16 bytes.
//          map_a is tiled over (K,M,batch), with 2-byte elements, boxes of (64,128,1) and a 128-byte swizzle.
// B        is consecutive along K; its start and other strides are multiples of 16 bytes.
//          map_b is tiled over (K,N,batch), with 2-byte elements, boxes of (64,32,1) and a 128-byte swizzle.
// C        is consecutive along N; its start, rows and other strides are multiples of 16 bytes.
//          map_c is tiled over (N,M,batch), with 2-byte elements, boxes of (64,16,1) and a 128-byte swizzle.
//
// plan                         wgmma (128,64,64,4) warpgroups (1,1,2) cluster (2,1,1) Sw<3,3,3>
// shared A (BM,BK)             Sw<3,3,3> o 0 o ((8,16),(64,1)):((64,512),(1,0))
// shared B (BN,BK)             Sw<3,3,3> o 0 o ((8,8),(64,1)):((64,512),(1,0))
// accumulators (thread,value)  ((4,8,4),(2,2,8,2)):((256,1,16),(128,8,1024,64))
// shared C (M,N)               Sw<3,3,3> o 0 o ((8,2),(64,1)):((64,512),(1,0))

#include "../../../../../kernel/src/cuda/emit/headers/types.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/functions.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/tiles.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/warps.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/hopper.cuh"
// Strides count elements.
struct Matrix {
  void* start;
  s64 row_stride;
  s64 column_stride;
  s64 batch_stride;
};

// A is (M,K), B is (N,K), and the others are (M,N). A kernel ignores the fields that it has no use for.
struct Problem {
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix a_scale;
  Matrix b_scale;
  Matrix bias;
  Matrix residual;
  // For each group, the row after its last.
  const u32* group_ends;
  f64 alpha;
  f64 beta;
  u32 m;
  u32 n;
  u32 k;
  // The products in the batch, or the groups.
  u32 batches;
  // The parts of K. Part s goes to matrix `batch * splits + s` of C.
  u32 splits;
};

// accumulators = A * B, or with `accumulate`, accumulators += A * B.
DEVICE void multiply(f32* accumulators, u64 a, u64 b, bool accumulate) {
  asm volatile(
    "{ .reg .pred accumulate; setp.ne.b32 accumulate, %34, 0;"
    "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {"
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
    "}, %32, %33, accumulate, 1, 1, 0, 0; }"
    : "+f"(accumulators[0]), "+f"(accumulators[1]), "+f"(accumulators[2]), "+f"(accumulators[3]),
      "+f"(accumulators[4]), "+f"(accumulators[5]), "+f"(accumulators[6]), "+f"(accumulators[7]),
      "+f"(accumulators[8]), "+f"(accumulators[9]), "+f"(accumulators[10]), "+f"(accumulators[11]),
      "+f"(accumulators[12]), "+f"(accumulators[13]), "+f"(accumulators[14]), "+f"(accumulators[15]),
      "+f"(accumulators[16]), "+f"(accumulators[17]), "+f"(accumulators[18]), "+f"(accumulators[19]),
      "+f"(accumulators[20]), "+f"(accumulators[21]), "+f"(accumulators[22]), "+f"(accumulators[23]),
      "+f"(accumulators[24]), "+f"(accumulators[25]), "+f"(accumulators[26]), "+f"(accumulators[27]),
      "+f"(accumulators[28]), "+f"(accumulators[29]), "+f"(accumulators[30]), "+f"(accumulators[31])
    : "l"(a), "l"(b), "r"(u32(accumulate))
  );
}

extern "C" __global__ void __launch_bounds__(384, 1) __cluster_dims__(2, 1, 1) product(
    const __grid_constant__ Problem p,
    const __grid_constant__ TensorMap map_a,
    const __grid_constant__ TensorMap map_b,
    const __grid_constant__ TensorMap map_c) {
  Ring<4> ring = {};
  Ring<2> store_ring = {};
  if (threadIdx.x == 256) {
    tma_prepare(map_a);
    tma_prepare(map_b);
    tma_prepare(map_c);
  }
  // A stage's `full` barrier waits for its loads, and its `empty` barrier for each warp that reads them.
  if (threadIdx.x == 0) {
    #pragma unroll
    for (u32 stage = 0; stage < 4; ++stage) {
      barrier_init(shared_at<u64>(131072) + stage, 1);
      barrier_init(shared_at<u64>(131072) + 4 + stage, 8);
    }
    #pragma unroll
    for (u32 team = 0; team < 2; ++team) {
      barrier_init(shared_at<u64>(131136) + team, 4);
    }
    shared_at<u32>(131152)[0] = 0;
    fence_barrier_init();
  }
  __syncthreads();
  // No block may signal another's barriers before they are initialised.
  cluster_arrive();
  cluster_wait();
  if (uniform(threadIdx.x / 32) >= 8) {
    release_registers<40>();
    if (uniform(threadIdx.x / 32) != 8 || !is_elected()) {
      return;
    }
    const u32 clusters_down = ((p.m + 127) / 128 + 1) / 2;
    #pragma unroll 1
    for (u32 tile = blockIdx.x / 2; tile < clusters_down * ((p.n + 63) / 64) * (p.batches * p.splits); tile += gridDim.x / 2) {
      const u32 in_matrix = tile - quotient_by_variable(tile, clusters_down * ((p.n + 63) / 64)) * (clusters_down * ((p.n + 63) / 64));
      const u32 band_rows = gridDim.x / 2 >= clusters_down * ((p.n + 63) / 64) * (p.batches * p.splits) ? 1 : 8;
      // The tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
      const u32 full_height = min(clusters_down, band_rows);
      const u32 band = in_matrix / (full_height * ((p.n + 63) / 64));
      const u32 top = band * full_height;
      const u32 height = min(clusters_down - top, band_rows);
      const u32 in_band = in_matrix % (full_height * ((p.n + 63) / 64));
      // Every other band of several rows goes backwards, and so starts on operands that are in the cache.
      const s32 i = (top + in_band % height) * 2 + blockIdx.x % 2;
      const s32 j = band % 2 == 0 || band_rows == 1 ? in_band / height : (p.n + 63) / 64 - 1 - in_band / height;
      const s32 matrix = quotient_by_variable(tile, clusters_down * ((p.n + 63) / 64));
      if (tile == blockIdx.x / 2) {
        await_earlier_kernels();
      }
      const s32 sum_14 = plus(quotient(minus(s32(p.k), 1), 64), 1);
      const s32 sum_21 = plus(quotient_by_variable(minus(sum_14, 1), s32(p.splits)), 1);
      const s32 multiplied_23 = times(remainder_by_variable(matrix, s32(p.splits)), sum_21);
      const s32 least_25 = lesser(plus(multiplied_23, sum_21), sum_14);
      #pragma unroll 1
      for (s32 k = multiplied_23; k < least_25; ++k) {
        barrier_wait(shared_at<u64>(131072) + 4 + ring.stage, u32(ring.phase == 0));
        barrier_expect(shared_at<u64>(131072) + ring.stage, 24576);
        const s32 multiplied_5 = times(i, 128);
        const s32 multiplied_36 = times(k, 64);
        const s32 divided_26 = quotient_by_variable(matrix, s32(p.splits));
        const s32 least_28 = lesser(divided_26, s32(p.a.batch_stride != 0 ? p.batches - 1 : 0));
        tma_load(shared_at<bf16>(0) + ring.stage * 8192, shared_at<u64>(131072) + ring.stage, map_a, multiplied_36, u32(least_28) < p.batches ? multiplied_5 : -1048576, s32(u32(least_28)));
        const s32 multiplied_7 = times(j, 64);
        const s32 multiplied_39 = times(k, 64);
        const s32 least_30 = lesser(divided_26, s32(p.b.batch_stride != 0 ? p.batches - 1 : 0));
        const u32 first_line = blockIdx.x % 2 * 32;
        const u16 sharers = u16(3);
        tma_multicast(shared_at<bf16>(65536) + ring.stage * 4096 + first_line * 64, shared_at<u64>(131072) + ring.stage, map_b, multiplied_39, plus(u32(least_30) < p.batches ? multiplied_7 : -1048576, s32(first_line)), s32(u32(least_30)), sharers);
        advance(ring);
      }
    }
    // A block must outlive the other blocks' arrivals on its barriers.
    for (u32 lap = 0; lap < 4; ++lap, advance(ring)) {
      barrier_wait(shared_at<u64>(131072) + 4 + ring.stage, u32(ring.phase == 0));
    }
  } else {
    claim_registers<232>();
    const u32 warpgroup = uniform(threadIdx.x / 128);
    const u32 warp = uniform(threadIdx.x / 32);
    const u32 thread = threadIdx.x % 128;
    const u32 team = warp / 4;
    // The first team waits for the phase before the first, which counts as ended.
    u32 turn_phase = u32(team == 0);
    const u32 clusters_down = ((p.m + 127) / 128 + 1) / 2;
    #pragma unroll 1
    for (u32 tile = blockIdx.x / 2 + team * (gridDim.x / 2); tile < clusters_down * ((p.n + 63) / 64) * (p.batches * p.splits); tile += gridDim.x / 2 * 2) {
      const u32 in_matrix = tile - quotient_by_variable(tile, clusters_down * ((p.n + 63) / 64)) * (clusters_down * ((p.n + 63) / 64));
      const u32 band_rows = gridDim.x / 2 >= clusters_down * ((p.n + 63) / 64) * (p.batches * p.splits) ? 1 : 8;
      // The tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
      const u32 full_height = min(clusters_down, band_rows);
      const u32 band = in_matrix / (full_height * ((p.n + 63) / 64));
      const u32 top = band * full_height;
      const u32 height = min(clusters_down - top, band_rows);
      const u32 in_band = in_matrix % (full_height * ((p.n + 63) / 64));
      // Every other band of several rows goes backwards, and so starts on operands that are in the cache.
      const s32 i = (top + in_band % height) * 2 + blockIdx.x % 2;
      const s32 j = band % 2 == 0 || band_rows == 1 ? in_band / height : (p.n + 63) / 64 - 1 - in_band / height;
      const s32 matrix = quotient_by_variable(tile, clusters_down * ((p.n + 63) / 64));
      if (tile == blockIdx.x / 2 + team * (gridDim.x / 2)) {
        await_earlier_kernels();
      }
      const s32 multiplied_7 = times(j, 64);
      const u32 first_column = u32(multiplied_7) + thread % 32;
      const s32 divided_26 = quotient_by_variable(matrix, s32(p.splits));
      bf16 loaded_47[2];
      #pragma unroll
      for (u32 vector = 0; vector < 2; ++vector) {
        const u32 column = first_column + vector * 32;
        const u32 batch = u32(divided_26);
        load_elements<1>(loaded_47 + vector, (const bf16*)p.bias.start + s64(u64(s32(first_column)) + u64(vector * 32) + u64(s32(u32(divided_26))) * u64(p.bias.batch_stride)), column < p.n && batch < p.batches, 0);
      }
      const s32 sum_14 = plus(quotient(minus(s32(p.k), 1), 64), 1);
      const s32 sum_21 = plus(quotient_by_variable(minus(sum_14, 1), s32(p.splits)), 1);
      const s32 multiplied_23 = times(remainder_by_variable(matrix, s32(p.splits)), sum_21);
      const s32 least_25 = lesser(plus(multiplied_23, sum_21), sum_14);
      barrier_wait(shared_at<u64>(131136) + team, turn_phase);
      turn_phase ^= 1;
      const u32 handed_over = uniform(shared_at<u32>(131152)[team]);
      ring.stage = handed_over / 2;
      ring.phase = handed_over % 2;
      f32 state_34[64];
      #pragma unroll 1
      for (s32 k = multiplied_23; k < least_25; ++k) {
        // the load by TMA of 128 x 64 in shared memory, (row, column) -> offset: Sw<3,3,3> o 0 o ((8,16),(64,1)):((64,512),(1,0))
        bf16* const loaded_37 = shared_at<bf16>(0);
        const u32 stage = ring.stage * 8192;
        // the load by TMA of 64 x 64 in shared memory, (row, column) -> offset: Sw<3,3,3> o 0 o ((8,8),(64,1)):((64,512),(1,0))
        bf16* const loaded_40 = shared_at<bf16>(65536);
        const u32 stage_2 = ring.stage * 4096;
        barrier_wait(shared_at<u64>(131072) + ring.stage, ring.phase);
        // the product by wgmma of 128 x 64, (thread, value) -> column-major index: ((4,8,4),(2,2,8,2)):((256,1,16),(128,8,1024,64))
        wgmma_fence();
        #pragma unroll
        for (u32 step = 0; step < 4; ++step) {
          #pragma unroll
          for (u32 down = 0; down < 2; ++down) {
            multiply(state_34 + down * 32, descriptor(0x4000004000010000ull, loaded_37, stage / 8 + down * 512 + step * 2), descriptor(0x4000004000010000ull, loaded_40, stage_2 / 8 + step * 2), k > multiplied_23 || step > 0);
          }
        }
        wgmma_commit();
        // With only these instructions left in flight, the stage before has been read.
        wgmma_wait<1>();
        if (k > multiplied_23 && thread % 32 < 2) {
          barrier_arrive_in(thread % 32, shared_at<u64>(131072) + 4 + previous_stage(ring));
        }
        advance(ring);
      }
      if (thread == 0) {
        shared_at<u32>(131152)[u32(team == 0)] = ring.stage * 2 + ring.phase;
      }
      __syncwarp();
      if (thread % 32 == 0) {
        barrier_arrive(shared_at<u64>(131136) + u32(team == 0));
      }
      wgmma_wait<0>();
      if (multiplied_23 < least_25 && thread % 32 < 2) {
        barrier_arrive_in(thread % 32, shared_at<u64>(131072) + 4 + previous_stage(ring));
      }
      #pragma unroll
      for (u32 value = 0; value < 64; ++value) {
        fence_accumulator(state_34[value]);
      }
      if (multiplied_23 >= least_25) {
        #pragma unroll
        for (u32 value = 0; value < 64; ++value) {
          state_34[value] = 0.0f;
        }
      }
      const s32 multiplied_68 = times(i, 128);
      const s32 multiplied_70 = times(j, 64);
      bf16 loaded_47_2[16];
      f32 converted_48[16];
      f32 sum_49[64];
      f32 greatest_53[64];
      // each warp's part of the store of 16 x 64 in shared memory, (row, column) -> offset: Sw<3,3,3> o 0 o ((8,2),(64,1)):((64,512),(1,0))
      u32 words[16];
      #pragma unroll
      for (u32 chunk = 0; chunk < 2; ++chunk) {
        #pragma unroll
        for (u32 element = 0; element < 16; ++element) {
          const u32 value = element % 2 + element / 2 * 4;
          loaded_47_2[(value + chunk * 32) % 2 + (value + chunk * 32) / 4 % 8 * 2] = element_of_lane(loaded_47[(value % 2 + value / 4 * 8) / 32], (value % 2 + value / 4 * 8) % 32 + thread % 32 % 4 * 2);
        }
        #pragma unroll
        for (u32 element = 0; element < 16; ++element) {
          const u32 value = element % 2 + element / 2 * 4;
          converted_48[(value + chunk * 32) % 2 + (value + chunk * 32) / 4 % 8 * 2] = widen(loaded_47_2[(value + chunk * 32) % 2 + (value + chunk * 32) / 4 % 8 * 2]);
        }
        #pragma unroll
        for (u32 element = 0; element < 32; ++element) {
          sum_49[element + chunk * 32] = f32(p.alpha) * state_34[element + chunk * 32] + converted_48[(element + chunk * 32) % 2 + (element + chunk * 32) / 4 % 8 * 2];
        }
        #pragma unroll
        for (u32 element = 0; element < 32; ++element) {
          greatest_53[element + chunk * 32] = greater(0.5f * sum_49[element + chunk * 32], -3.4028235e38f);
        }
        f32 results[32];
        #pragma unroll
        for (u32 value = 0; value < 32; ++value) {
          results[value] = greatest_53[value + chunk * 32] * quick_tanh(sum_49[value + chunk * 32] * (0.7978846f + 0.035677407f * (sum_49[value + chunk * 32] * sum_49[value + chunk * 32]))) + greatest_53[value + chunk * 32];
        }
        #pragma unroll
        for (u32 word = 0; word < 16; ++word) {
          words[word] = packed<bf16>(results, word);
        }
        bf16* const buffer = shared_at<bf16>(98304) + (warp * 2 + store_ring.stage) * 1024;
        if (thread % 32 == 0) {
          tma_store_wait<1>();
        }
        __syncwarp();
        #pragma unroll
        for (u32 call = 0; call < 4; ++call) {
          stmatrix(buffer + (swizzle<3, 3, 3>(thread % 32 % 8 * 64 + thread % 32 / 16 * 8) ^ swizzle<3, 3, 3>(call * 16)) + thread % 32 / 8 % 2 * 512, words + call * 4);
        }
        fence_async_proxy();
        __syncwarp();
        if (thread % 32 == 0) {
          if (multiplied_70 >= 0 && plus(u32(matrix) < p.batches * p.splits ? multiplied_68 : -1048576, s32(chunk * 64 + warp % 4 * 16)) >= 0) {
            tma_store(buffer, map_c, multiplied_70, plus(u32(matrix) < p.batches * p.splits ? multiplied_68 : -1048576, s32(chunk * 64 + warp % 4 * 16)), s32(u32(matrix)));
          } else {
            tma_store_nothing();
          }
        }
        advance(store_ring);
      }
    }
    // Shared memory must outlive the stores that read it.
    if (thread % 32 == 0) {
      tma_store_wait<0>();
    }
  }
}
