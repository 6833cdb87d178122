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
// instruction (thread,value)  ((4,8,4),((2,2,8),(1,1))):((128,1,16),((64,8,512),(0,0)))
// shared C (M,N,buffer,warp)  Sw<3,3,3> o 0 o ((8,2),(64,1),(1,2),(1,8)):((64,512),(1,0),(0,1024),(0,2048))

#include "../../../../../kernel/src/cuda/emit/types.cuh"
#include "../../kernel/emit/problem.cuh"
#include "../../../../../kernel/src/cuda/emit/functions.cuh"
#include "../../../../../kernel/src/cuda/emit/hopper.cuh"
typedef bf16 Input;
typedef f32 Sum;
typedef f32 Real;
typedef bf16 Output;

struct Column { Real bias; };

DEVICE Column load_column(const Problem& p, const Tile& tile, s32 column, u32 half) {
  return {Real(widen(*((bf16*)p.bias.start + tile.batch * p.bias.batch_stride + min(column, s32(p.n) - 1))))};
}

DEVICE Column from_lane(const Column& held, u32 lane) {
  return {__shfl_sync(0xffffffff, held.bias, lane)};
}

DEVICE Real linear(const Problem& p, const Tile& tile, s32 row, s32 column, Sum sum, const Column& terms) {
  return plus(times(Real(p.alpha), Real(sum)), terms.bias);
}

DEVICE Real result(const Problem& p, const Tile& tile, s32 row, s32 column, Sum sum, const Column& terms) {
  const Real x = linear(p, tile, row, column, sum, terms);
  const Real y = x * (Real(0.7978845608028654) + Real(0.035677408136300125) * (x * x));
  const Real half_x = bounded_below(Real(0.5) * x);
  return multiply_add(half_x, quick_tanh(y), half_x);
}

struct Tiles {
  // Finds the tile with this index, if there is one. Indices must not go back.
  DEVICE bool find(const Problem& p, u32 index, Tile& tile) {
    const u32 tiles_across = (p.n + 63) / 64;
    const u32 tiles_down = (p.m + 255) / 256;
    tile.slot = index / (tiles_down * tiles_across);
    if (tile.slot >= p.batches * p.splits) return false;
    tile.batch = tile.slot / p.splits;
    tile.row_end = p.m;
    const u32 within = index % (tiles_down * tiles_across);
    // A matrix's tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
    const u32 in_band = within % (tiles_across * 8);
    const u32 top = within / (tiles_across * 8) * 8;
    const u32 height = min(u32(tiles_down - top), u32(8));
    // Every other band goes backwards, and so starts on the part of B that is in the cache.
    const u32 column = top / 8 % 2 ? tiles_across - 1 - in_band / height : in_band / height;
    tile.row = ((top + in_band % height) * 2 + blockIdx.x % 2) * 128;
    tile.column = column * 64;
    tile.k = tile.slot % p.splits * (((p.k + 63) / 64 + p.splits - 1) / p.splits) * 64;
    return true;
  }
};

// sums = A * B, or with `add` sums += A * B.
DEVICE void multiply(Sum* sums, u64 a, u64 b, bool add) {
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %34, 0;"
    "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {"
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
    "}, %32, %33, add, 1, 1, 0, 0; }"
    : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]), "+f"(sums[4]), "+f"(sums[5]),
      "+f"(sums[6]), "+f"(sums[7]), "+f"(sums[8]), "+f"(sums[9]), "+f"(sums[10]), "+f"(sums[11]),
      "+f"(sums[12]), "+f"(sums[13]), "+f"(sums[14]), "+f"(sums[15]), "+f"(sums[16]), "+f"(sums[17]),
      "+f"(sums[18]), "+f"(sums[19]), "+f"(sums[20]), "+f"(sums[21]), "+f"(sums[22]), "+f"(sums[23]),
      "+f"(sums[24]), "+f"(sums[25]), "+f"(sums[26]), "+f"(sums[27]), "+f"(sums[28]), "+f"(sums[29]),
      "+f"(sums[30]), "+f"(sums[31])
    : "l"(a), "l"(b), "r"(u32(add)));
}

extern "C" __global__ void __launch_bounds__(384, 1) __cluster_dims__(2, 1, 1) product(
    const __grid_constant__ Problem p,
    const __grid_constant__ TensorMap map_a,
    const __grid_constant__ TensorMap map_b,
    const __grid_constant__ TensorMap map_c) {
  Input* const shared_a = shared_at<Input>(0);
  Input* const shared_b = shared_at<Input>(65536);
  // A stage's `full` barrier waits for its bytes, and its `empty` barrier for each warp that reads what it loads.
  u64* const full = shared_at<u64>(131072);
  u64* const empty = full + 4;
  // A team's `turn` barrier waits for the other team to issue its last instruction.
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
    for (u32 team = 0; team < 2; ++team) {
      barrier_init(turn + team, 4);
    }
    fence_barrier_init();
  }
  __syncthreads();
  cluster_arrive();

  const u32 warpgroup = uniform(threadIdx.x / 128);
  const u32 team = warpgroup % 2;
  const u32 k_tiles = ((p.k + 63) / 64 + p.splits - 1) / p.splits;
  Ring<4> ring;
  Tiles tiles;
  Tile tile;
  u32 index = blockIdx.x / 2 + team * (gridDim.x / 2);
  bool found = tiles.find(p, index, tile);
  cluster_wait();
  await_earlier_kernels();
  if (warpgroup == 2) {
    release_registers<40>();
    if (threadIdx.x % 128 != 0) return;
    for (; found; found = tiles.find(p, index += gridDim.x / 2, tile)) {
      const u16 sharers_b = (1 << 0 | 1 << 1) << (0);
      #pragma unroll 1
      for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile, ring.advance()) {
        barrier_wait(empty + ring.stage, !ring.phase);
        // TMA fills what lies outside a matrix with zeros, and counts it.
        barrier_expect(full + ring.stage, 24576);
        tma_load(shared_a + ring.stage * 8192, full + ring.stage, map_a, tile.k + k_tile * 64, tile.row, p.a.batch_stride ? tile.batch : 0);
        tma_multicast(shared_b + ring.stage * 4096 + blockIdx.x % 2 * 2048, full + ring.stage, map_b, tile.k + k_tile * 64, tile.column + blockIdx.x % 2 * 32, p.b.batch_stride ? tile.batch : 0, sharers_b);
      }
    }
    // A block must outlive the other blocks' arrivals on its barriers.
    for (u32 i = 0; i < 4; ++i, ring.advance()) {
      barrier_wait(empty + ring.stage, !ring.phase);
    }
  }
  else {
    claim_registers<232>();
    const u32 lane = threadIdx.x % 32;
    const u32 block_warp = uniform(threadIdx.x / 32);
    const u32 warp = block_warp % 4;
    Sum sums[64] = {};
    Output* const shared_c = shared_at<Output>(98304) + block_warp * 2048;
    Ring<2> buffers;
    u32 turn_phase = !team;
    ring.skip(team * k_tiles);
    for (; found; found = tiles.find(p, index += gridDim.x / 2 * 2, tile)) {
      Column held[1][2];
      #pragma unroll
      for (u32 round = 0; round < 2; ++round) {
        held[0][round] = load_column(p, tile, tile.column + round * 32 + lane, 0);
      }
      barrier_wait(turn + team, turn_phase);
      turn_phase ^= 1;
      #pragma unroll 1
      for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile, ring.advance()) {
        barrier_wait(full + ring.stage, ring.phase);
        wgmma_fence();
        #pragma unroll
        for (u32 step = 0; step < 4; ++step) {
          #pragma unroll
          for (u32 repeat = 0; repeat < 2; ++repeat) {
            const u64 a = descriptor(0x4000004000010000, shared_a, repeat * 512 + step * 2 + ring.stage * 1024);
            const u64 b = descriptor(0x4000004000010000, shared_b, step * 2 + ring.stage * 512);
            multiply(sums + repeat * 32, a, b, k_tile + step > 0);
          }
        }
        wgmma_commit();
        // With one batch left in flight, the stage before this one has been read.
        wgmma_wait<1>();
        if (k_tile > 0 && lane < 2) {
          barrier_arrive_in(lane, empty + ring.previous());
        }
      }
      if (lane == 0) barrier_arrive(turn + !team);
      wgmma_wait<0>();
      if (lane < 2) {
        barrier_arrive_in(lane, empty + ring.previous());
      }
      #pragma unroll
      for (u32 value = 0; value < 64; ++value) {
        settle(sums[value]);
      }
      ring.skip(k_tiles);
      #pragma unroll
      for (u32 chunk = 0; chunk < 2; ++chunk) {
        Sum current[1][32];
        Column columns[1][16];
        #pragma unroll
        for (u32 value = 0; value < 32; ++value) {
          current[0][value] = sums[value + chunk * 32];
        }
        #pragma unroll
        for (u32 i = 0; i < 16; ++i) {
          const u32 value = i % 2 + i / 2 * 4;
          const u32 ahead = value % 2 + value / 4 * 8;
          columns[0][i] = from_lane(held[0][ahead / 32], ahead % 32 + lane % 4 * 2);
        }
        const s32 chunk_row = tile.row + s32(chunk * 64 + warp * 16);
        const s32 chunk_column = tile.column;
        const s32 first_row = chunk_row + s32(lane / 4);
        const s32 first_column = chunk_column + s32(lane % 4 * 2);
        Real results[32];
        #pragma unroll
        for (u32 value = 0; value < 32; ++value) {
          const s32 row = first_row + s32(value / 2 % 2 * 8);
          const s32 column = first_column + s32(value % 2 + value / 4 * 8);
          results[value] = result(p, tile, row, column, current[0][value], columns[0][value % 2 + value / 4 * 2]);
        }
        u32 words[16];
        #pragma unroll
        for (u32 word = 0; word < 16; ++word) {
          words[word] = word_of<Output>(results, word);
        }
        Output* const buffer = shared_c + buffers.stage * 1024;
        if (lane == 0) tma_store_wait<1>();
        __syncwarp();
        #pragma unroll
        for (u32 part = 0; part < 4; ++part) {
          stmatrix(buffer + swizzle<3, 3, 3>(lane % 8 * 64 + lane / 16 * 8 + part * 16) + lane / 8 % 2 * 512, words + part * 4);
        }
        fence_async_proxy();
        __syncwarp();
        if (lane == 0) tma_store(buffer, map_c, chunk_column, chunk_row, tile.slot);
        buffers.advance();
      }
    }
    // Shared memory must outlive the stores that read it.
    if (lane == 0) tma_store_wait<0>();
  }
}
