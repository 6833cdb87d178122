// C = GeluTanh(alpha * A * B + bias), from bf16 to bf16.
//
// Compile  for sm_90a as C++17. No header is needed.
// Launch   `product` with 384 threads and 131152 bytes of dynamic shared memory, after raising the function's limit.
// Grid     any multiple of 2 blocks, best one a multiprocessor: they share the tiles.
// Sizes    m, n, k, batches and splits are at least 1.
// A        is consecutive along K; its start and other strides are multiples of 16 bytes.
//          map_a is tiled over (K,M,batch), with 2-byte elements, boxes of (64,128,1) and a 128-byte swizzle.
// B        is consecutive along K; its start and other strides are multiples of 16 bytes.
//          map_b is tiled over (K,N,batch), with 2-byte elements, boxes of (64,32,1) and a 128-byte swizzle.
// C        is consecutive along N; its start, rows and other strides are multiples of 16 bytes.
//          map_c is tiled over (N,M,batch), with 2-byte elements, boxes of (64,16,1) and a 128-byte swizzle.
//
// plan                        wgmma (128,64,64,4) warpgroups (1,1,2) cluster (2,1,1) Sw<3,3,3>
// shared A (BM,BK,stage)      Sw<3,3,3> o 0 o ((8,16),(64,1),(1,4)):((64,512),(1,0),(0,8192))
// shared B (BN,BK,stage)      Sw<3,3,3> o 0 o ((8,8),(64,1),(1,4)):((64,512),(1,0),(0,4096))
// instruction (thread,value)  ((4,8,4),(2,2,8)):((128,1,16),(64,8,512))
// shared C (M,N,buffer,warp)  Sw<3,3,3> o 0 o ((8,2),(64,1),(1,2),(1,8)):((64,512),(1,0),(0,1024),(0,2048))

#include "../../../../../kernel/src/cuda/emit/headers/types.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/functions.cuh"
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

// The part of a product that a block works on.
struct Tile {
  s32 row;
  s32 column;
  s32 k;
  // The row after the last of the matrix, or of the group.
  s32 row_end;
  // The matrix of A, of B and of what the epilogue reads.
  u32 batch;
  // The matrix of C.
  u32 c_batch;
};

// What the epilogue reads that is the same in all rows.
struct Column {
  f32 bias;
};

DEVICE Column load_column(const Problem& p, const Tile& tile, s32 column, u32 half) {
  return Column{widen(*((bf16*)p.bias.start + tile.batch * p.bias.batch_stride + min(column, s32(p.n) - 1)))};
}

DEVICE Column from_lane(const Column& held, u32 lane) {
  return Column{shuffle(held.bias, lane)};
}

DEVICE f32 linear(const Problem& p, const Tile& tile, s32 row, s32 column, f32 accumulator, const Column& per_column) {
  return plus(times(f32(p.alpha), accumulator), per_column.bias);
}

DEVICE f32 result(const Problem& p, const Tile& tile, s32 row, s32 column, f32 accumulator, const Column& per_column) {
  const f32 x = linear(p, tile, row, column, accumulator, per_column);
  const f32 y = x * (0.7978846f + 0.035677407f * (x * x));
  const f32 half_x = bounded_below(0.5f * x);
  return multiply_add(half_x, quick_tanh(y), half_x);
}

// Finds the tile with this index, if there is one.
DEVICE bool find_tile(const Problem& p, u32 index, Tile& tile) {
  const u32 tiles_across = (p.n + 63) / 64;
  const u32 tiles_down = (p.m + 255) / 256;
  tile.c_batch = index / (tiles_down * tiles_across);
  if (tile.c_batch >= p.batches * p.splits) {
    return false;
  }
  tile.batch = tile.c_batch / p.splits;
  tile.row_end = p.m;
  const u32 in_matrix = index % (tiles_down * tiles_across);
  // A matrix's tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
  const u32 in_band = in_matrix % (tiles_across * 8);
  const u32 top = in_matrix / (tiles_across * 8) * 8;
  const u32 height = min(tiles_down - top, u32(8));
  // Every other band goes backwards, and so starts on the part of B that is in the cache.
  const u32 column = top / 8 % 2 != 0 ? tiles_across - 1 - in_band / height : in_band / height;
  tile.row = ((top + in_band % height) * 2 + blockIdx.x % 2) * 128;
  tile.column = column * 64;
  tile.k = tile.c_batch % p.splits * (((p.k + 63) / 64 + p.splits - 1) / p.splits) * 64;
  return true;
}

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
  bf16* const shared_a = shared_at<bf16>(0);
  bf16* const shared_b = shared_at<bf16>(65536);
  // A stage's `full` barrier waits for its bytes, and its `empty` barrier for each warp that reads what it loads.
  u64* const full = shared_at<u64>(131072);
  u64* const empty = full + 4;
  // Ping-pong: each side's `turn` barrier waits for the other side to issue its last `wgmma` for a tile.
  u64* const turn = empty + 4;
  if (threadIdx.x == 256) {
    tma_prepare(map_a);
    tma_prepare(map_b);
    tma_prepare(map_c);
  }
  if (threadIdx.x == 0) {
    #pragma unroll
    for (u32 stage = 0; stage < 4; ++stage) {
      barrier_init(full + stage, 1);
      barrier_init(empty + stage, 8);
    }
    #pragma unroll
    for (u32 side = 0; side < 2; ++side) {
      barrier_init(turn + side, 4);
    }
    fence_barrier_init();
  }
  __syncthreads();
  cluster_arrive();

  const u32 warpgroup = uniform(threadIdx.x / 128);
  const u32 side = warpgroup % 2;
  const u32 k_tiles = ((p.k + 63) / 64 + p.splits - 1) / p.splits;
  Ring<4> ring = {};
  Tile tile;
  u32 tile_index = blockIdx.x / 2 + side * (gridDim.x / 2);
  bool has_tile = find_tile(p, tile_index, tile);
  cluster_wait();
  await_earlier_kernels();
  if (warpgroup == 2) {
    release_registers<40>();
    if (threadIdx.x % 128 != 0) {
      return;
    }
    for (; has_tile; tile_index += gridDim.x / 2, has_tile = find_tile(p, tile_index, tile)) {
      const u16 sharers_b = u16(3);
      #pragma unroll 1
      for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile, advance(ring)) {
        barrier_wait(empty + ring.stage, u32(ring.phase == 0));
        // TMA fills what lies outside a matrix with zeros, and counts those bytes too.
        barrier_expect(full + ring.stage, 24576);
        tma_load(shared_a + ring.stage * 8192, full + ring.stage, map_a, tile.k + k_tile * 64, tile.row, p.a.batch_stride != 0 ? tile.batch : 0);
        tma_multicast(shared_b + ring.stage * 4096 + blockIdx.x % 2 * 2048, full + ring.stage, map_b, tile.k + k_tile * 64, tile.column + blockIdx.x % 2 * 32, p.b.batch_stride != 0 ? tile.batch : 0, sharers_b);
      }
    }
    // A block must outlive the other blocks' arrivals on its barriers.
    for (u32 i = 0; i < 4; ++i, advance(ring)) {
      barrier_wait(empty + ring.stage, u32(ring.phase == 0));
    }
  } else {
    claim_registers<232>();
    const u32 lane = threadIdx.x % 32;
    const u32 warp_in_block = uniform(threadIdx.x / 32);
    const u32 warp = warp_in_block % 4;
    f32 accumulators[64] = {};
    bf16* const shared_c = shared_at<bf16>(98304) + warp_in_block * 2048;
    Ring<2> buffers = {};
    u32 turn_phase = u32(side == 0);
    skip(ring, side * k_tiles);
    for (; has_tile; tile_index += gridDim.x / 2 * 2, has_tile = find_tile(p, tile_index, tile)) {
      Column held[1][2];
      #pragma unroll
      for (u32 round = 0; round < 2; ++round) {
        held[0][round] = load_column(p, tile, tile.column + round * 32 + lane, 0);
      }
      barrier_wait(turn + side, turn_phase);
      turn_phase ^= 1;
      #pragma unroll 1
      for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile, advance(ring)) {
        barrier_wait(full + ring.stage, ring.phase);
        wgmma_fence();
        #pragma unroll
        for (u32 step = 0; step < 4; ++step) {
          #pragma unroll
          for (u32 repeat = 0; repeat < 2; ++repeat) {
            const u64 a = descriptor(0x4000004000010000ull, shared_a, repeat * 512 + step * 2 + ring.stage * 1024);
            const u64 b = descriptor(0x4000004000010000ull, shared_b, step * 2 + ring.stage * 512);
            multiply(accumulators + repeat * 32, a, b, k_tile + step > 0);
          }
        }
        wgmma_commit();
        // With only this stage's instructions left in flight, the stage before it has been read.
        wgmma_wait<1>();
        if (k_tile > 0 && lane < 2) {
          barrier_arrive_in(lane, empty + previous_stage(ring));
        }
      }
      if (lane == 0) {
        barrier_arrive(turn + u32(side == 0));
      }
      wgmma_wait<0>();
      if (lane < 2) {
        barrier_arrive_in(lane, empty + previous_stage(ring));
      }
      #pragma unroll
      for (u32 value = 0; value < 64; ++value) {
        fence_accumulator(accumulators[value]);
      }
      skip(ring, k_tiles);
      #pragma unroll
      for (u32 chunk = 0; chunk < 2; ++chunk) {
        f32 current[1][32];
        Column columns[1][16];
        #pragma unroll
        for (u32 value = 0; value < 32; ++value) {
          current[0][value] = accumulators[value + chunk * 32];
        }
        #pragma unroll
        for (u32 i = 0; i < 16; ++i) {
          const u32 value = i % 2 + i / 2 * 4;
          const u32 in_warp = value % 2 + value / 4 * 8;
          columns[0][i] = from_lane(held[0][in_warp / 32], in_warp % 32 + lane % 4 * 2);
        }
        const s32 chunk_row = tile.row + s32(chunk * 64 + warp * 16);
        const s32 chunk_column = tile.column;
        const s32 first_row = chunk_row + s32(lane / 4);
        const s32 first_column = chunk_column + s32(lane % 4 * 2);
        f32 results[32];
        #pragma unroll
        for (u32 value = 0; value < 32; ++value) {
          const s32 row = first_row + s32(value / 2 % 2 * 8);
          const s32 column = first_column + s32(value % 2 + value / 4 * 8);
          results[value] = result(p, tile, row, column, current[0][value], columns[0][value % 2 + value / 4 * 2]);
        }
        u32 words[16];
        #pragma unroll
        for (u32 word = 0; word < 16; ++word) {
          words[word] = word_of<bf16>(results, word);
        }
        bf16* const buffer = shared_c + buffers.stage * 1024;
        if (lane == 0) {
          tma_store_wait<1>();
        }
        __syncwarp();
        #pragma unroll
        for (u32 call = 0; call < 4; ++call) {
          stmatrix(buffer + swizzle<3, 3, 3>(lane % 8 * 64 + lane / 16 * 8 + call * 16) + lane / 8 % 2 * 512, words + call * 4);
        }
        fence_async_proxy();
        __syncwarp();
        if (lane == 0) {
          tma_store(buffer, map_c, chunk_column, chunk_row, tile.c_batch);
        }
        advance(buffers);
      }
    }
    // Shared memory must outlive the stores that read it.
    if (lane == 0) {
      tma_store_wait<0>();
    }
  }
}
