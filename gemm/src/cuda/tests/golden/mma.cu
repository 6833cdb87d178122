// C = alpha * A * B, from bf16 to bf16.
//
// Compile  for sm_80 as C++17. No header is needed.
// Launch   `product` with 128 threads and 98304 bytes of dynamic shared memory, after raising the function's limit.
// Grid     ceil(m / 128) * ceil(n / 128) * batches * splits blocks.
// Sizes    m, n, k, batches and splits are at least 1.
// A        is consecutive along K; its start and other strides are multiples of 16 bytes.
// B        is consecutive along N; its start and other strides are multiples of 16 bytes.
// C        is consecutive along N; its start, rows and other strides are multiples of 16 bytes.
//
// plan                        mma (128,128,64,3) warps (2,2) Sw<3,3,3>
// shared A (BM,BK,stage)      Sw<3,3,3> o 0 o ((8,16),(64,1),(1,3)):((64,512),(1,0),(0,8192))
// shared B (BN,BK,stage)      Sw<3,3,3> o 0 o ((64,2),(8,8),(1,3)):((1,4096),(64,512),(0,8192))
// instruction (thread,value)  ((4,8),((2,2),(1,1))):((32,1),((16,8),(0,0)))
// shared C (M,N,buffer,warp)  Sw<3,3,3> o 0 o ((8,2),(64,1),(1,1),(1,4)):((64,512),(1,0),(0,0),(0,1024))

#include "../../../../../kernel/src/cuda/emit/types.cuh"
#include "../../kernel/emit/problem.cuh"
#include "../../../../../kernel/src/cuda/emit/functions.cuh"
#include "../../../../../kernel/src/cuda/emit/warps.cuh"
typedef bf16 Input;
typedef f32 Sum;
typedef f32 Real;
typedef bf16 Output;

DEVICE Real linear(const Problem& p, const Tile& tile, s32 row, s32 column, Sum sum) {
  return times(Real(p.alpha), Real(sum));
}

DEVICE Real result(const Problem& p, const Tile& tile, s32 row, s32 column, Sum sum) {
  const Real x = linear(p, tile, row, column, sum);
  return x;
}

struct Tiles {
  // Finds the tile with this index, if there is one. Indices must not go back.
  DEVICE bool find(const Problem& p, u32 index, Tile& tile) {
    const u32 tiles_across = (p.n + 127) / 128;
    const u32 tiles_down = (p.m + 127) / 128;
    tile.slot = index / (tiles_down * tiles_across);
    if (tile.slot >= p.batches * p.splits) return false;
    tile.batch = tile.slot / p.splits;
    tile.row_end = p.m;
    const u32 within = index % (tiles_down * tiles_across);
    // A matrix's tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
    const u32 in_band = within % (tiles_across * 16);
    const u32 top = within / (tiles_across * 16) * 16;
    const u32 height = min(u32(tiles_down - top), u32(16));
    // Every other band goes backwards, and so starts on the part of B that is in the cache.
    const u32 column = top / 16 % 2 ? tiles_across - 1 - in_band / height : in_band / height;
    tile.row = (top + in_band % height) * 128;
    tile.column = column * 128;
    tile.k = tile.slot % p.splits * (((p.k + 63) / 64 + p.splits - 1) / p.splits) * 64;
    return true;
  }
};

// sums += A * B.
DEVICE void multiply(Sum* sums, const u32* a, const u32* b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
    " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
    : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

extern "C" __global__ void __launch_bounds__(128, 2) product(const __grid_constant__ Problem p) {
  await_earlier_kernels();
  Tile tile;
  if (!Tiles().find(p, blockIdx.x, tile)) return;
  const u32 k_tiles = ((p.k + 63) / 64 + p.splits - 1) / p.splits;
  const u32 lane = threadIdx.x % 32;
  const u32 warp = threadIdx.x / 32;

  // Where this thread's first copy of A goes to and comes from, and where its first load is.
  u32 copy_a = address_of(shared_memory) + (swizzle<3, 3, 3>(threadIdx.x % 64 * 8) + threadIdx.x / 64 * 512) * 2;
  u32 load_a = address_of(shared_memory) + (swizzle<3, 3, 3>(lane % 8 * 64 + lane / 16 * 8) + lane / 8 % 2 * 512 + warp % 2 * 4096) * 2;
  const s32 a_row = tile.row + threadIdx.x / 8;
  const s32 a_k = tile.k + threadIdx.x % 8 * 8;
  const Input* from_a = (Input*)p.a.start + tile.batch * p.a.batch_stride + a_row * p.a.row_stride + a_k;
  const s32 a_rows_left = tile.row_end - a_row;
  s32 a_k_left = s32(p.k) - a_k;
  u32 a[2][16];

  // Where this thread's first copy of B goes to and comes from, and where its first load is.
  u32 copy_b = address_of(shared_memory) + 49152 + (swizzle<3, 3, 3>(threadIdx.x % 8 * 8 + threadIdx.x / 16 * 64) + threadIdx.x / 8 % 2 * 4096) * 2;
  u32 load_b = address_of(shared_memory) + 49152 + (swizzle<3, 3, 3>(lane % 8 * 64 + lane / 16 * 8) + lane / 8 % 2 * 512 + warp / 2 * 4096) * 2;
  const s32 b_row = tile.column + threadIdx.x % 16 * 8;
  const s32 b_k = tile.k + threadIdx.x / 16;
  const Input* from_b = (Input*)p.b.start + tile.batch * p.b.batch_stride + b_row + b_k * p.b.column_stride;
  const s32 b_rows_left = s32(p.n) - b_row;
  s32 b_k_left = s32(p.k) - b_k;
  u32 b[2][16];
  Sum sums[128] = {};

  Ring<3> copy_ring, load_ring;
  #pragma unroll
  for (u32 stage = 0; stage < 2; ++stage) {
    if (stage < k_tiles) {
      #pragma unroll
      for (u32 copy = 0; copy < 8; ++copy) {
        copy_async<16>(copy_a + copy * 2048, from_a + copy * 16 * u64(u32(p.a.row_stride)), a_rows_left - s32(copy * 16) > 0 ? max(0, min(a_k_left, 8)) * 2 : 0);
      }
      #pragma unroll
      for (u32 copy = 0; copy < 8; ++copy) {
        copy_async<16>(copy_b + copy * 1024, from_b + copy * 8 * u64(u32(p.b.column_stride)), b_k_left - s32(copy * 8) > 0 ? max(0, min(b_rows_left, 8)) * 2 : 0);
      }
    }
    copy_commit();
    copy_ring.advance();
    copy_a += copy_ring.stage == 0 ? -32768 : 16384;
    copy_b += copy_ring.stage == 0 ? -32768 : 16384;
    from_a += 64;
    a_k_left -= 64;
    from_b += u64(u32(p.b.column_stride)) * 64;
    b_k_left -= 64;
  }
  copy_wait<1>();
  __syncthreads();
  #pragma unroll
  for (u32 part = 0; part < 4; ++part) {
    ldmatrix(a[0] + part * 4, load_a + part * 2048);
  }
  #pragma unroll
  for (u32 part = 0; part < 4; ++part) {
    ldmatrix_transposed(b[0] + part * 4, (load_b ^ swizzle<3, 3, 3>(part * 16) * 2));
  }
  #pragma unroll 1
  for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile) {
    const bool more = k_tile + 2 < k_tiles;
    #pragma unroll
    for (u32 step = 0; step < 4; ++step) {
      if (step == 3) {
        copy_commit();
        copy_ring.advance();
        copy_a += copy_ring.stage == 0 ? -32768 : 16384;
        copy_b += copy_ring.stage == 0 ? -32768 : 16384;
        from_a += 64;
        a_k_left -= 64;
        from_b += u64(u32(p.b.column_stride)) * 64;
        b_k_left -= 64;
        copy_wait<1>();
        __syncthreads();
        load_ring.advance();
        load_a += load_ring.stage == 0 ? -32768 : 16384;
        load_b += load_ring.stage == 0 ? -32768 : 16384;
      }
      const u32 next = (step + 1) % 4;
      #pragma unroll
      for (u32 part = 0; part < 4; ++part) {
        ldmatrix(a[next % 2] + part * 4, (load_a ^ swizzle<3, 3, 3>(next * 16) * 2) + part * 2048);
      }
      #pragma unroll
      for (u32 part = 0; part < 4; ++part) {
        ldmatrix_transposed(b[next % 2] + part * 4, (load_b ^ swizzle<3, 3, 3>(part * 16) * 2) + next * 2048);
      }
      if (step < 3 && more) {
        #pragma unroll
        for (u32 copy = 0; copy < 8; ++copy) {
          if (copy % 3 == step) {
            copy_async<16>(copy_a + copy * 2048, from_a + copy * 16 * u64(u32(p.a.row_stride)), a_rows_left - s32(copy * 16) > 0 ? max(0, min(a_k_left, 8)) * 2 : 0);
          }
        }
        #pragma unroll
        for (u32 copy = 0; copy < 8; ++copy) {
          if ((copy + 1) % 3 == step) {
            copy_async<16>(copy_b + copy * 1024, from_b + copy * 8 * u64(u32(p.b.column_stride)), b_k_left - s32(copy * 8) > 0 ? max(0, min(b_rows_left, 8)) * 2 : 0);
          }
        }
      }
      #pragma unroll
      for (u32 j = 0; j < 8; ++j) {
        #pragma unroll
        for (u32 turn = 0; turn < 4; ++turn) {
          // Going back and forth, each instruction shares an operand with the last.
          const u32 i = j % 2 ? 3 - turn : turn;
          multiply(sums + i * 4 + j * 16, a[step % 2] + i * 4, b[step % 2] + j * 2);
        }
      }
    }
  }

  // C is staged where A and B were.
  copy_wait<0>();
  __syncthreads();
  Output* const shared_c = shared_at<Output>(0) + warp * 1024;
  #pragma unroll
  for (u32 chunk = 0; chunk < 4; ++chunk) {
    Sum current[1][32];
    #pragma unroll
    for (u32 value = 0; value < 32; ++value) {
      current[0][value] = sums[value % 4 + value / 4 * 16 + chunk * 4];
    }
    const s32 chunk_row = tile.row + s32(chunk * 16 + warp % 2 * 64);
    const s32 chunk_column = tile.column + s32(warp / 2 * 64);
    const s32 first_row = chunk_row + s32(lane / 4);
    const s32 first_column = chunk_column + s32(lane % 4 * 2);
    Real results[32];
    #pragma unroll
    for (u32 value = 0; value < 32; ++value) {
      const s32 row = first_row + s32(value / 2 % 2 * 8);
      const s32 column = first_column + s32(value % 2 + value / 4 * 8);
      results[value] = result(p, tile, row, column, current[0][value]);
    }
    u32 words[16];
    #pragma unroll
    for (u32 word = 0; word < 16; ++word) {
      words[word] = word_of<Output>(results, word);
    }
    #pragma unroll
    for (u32 part = 0; part < 16; ++part) {
      store_words<1>(shared_c + swizzle<3, 3, 3>(lane % 4 * 2 + lane / 4 * 64 + part / 2 * 8) + part % 2 * 512, words + part);
    }
    __syncwarp();
    const s32 lane_row = chunk_row + s32(lane / 8);
    const s32 lane_column = chunk_column + s32(lane % 8 * 8);
    #pragma unroll
    for (u32 access = 0; access < 4; ++access) {
      const auto vector = vector_at<8>(shared_c + swizzle<3, 3, 3>(lane * 8 + access % 2 * 256) + access / 2 * 512);
      const s32 row = lane_row + s32(access * 4);
      const s32 column = lane_column;
      if (row < tile.row_end && column < s32(p.n)) {
        vector_at<8>((Output*)p.c.start + tile.slot * p.c.batch_stride + row * p.c.row_stride + column) = vector;
      }
    }
    __syncwarp();
  }
}
