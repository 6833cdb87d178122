// C = alpha * A * B, from f32 to f32.
//
// Compile  for sm_80 as C++17. No header is needed.
// Launch   `product` with 256 threads and 51200 bytes of dynamic shared memory, after raising the function's limit.
// Grid     ceil(m / 128) * ceil(n / 128) * batches * splits blocks.
// Sizes    are constants: m = 1024, n = 1024, k = 1024, batches = 1, splits = 1.
// A        is consecutive along K; its start and other strides are multiples of 16 bytes.
// B        is consecutive along K; its start and other strides are multiples of 16 bytes.
// C        is consecutive along N; its start, rows and other strides are multiples of 16 bytes.
//
// plan                        simt (128,128,16,3) warps (4,2)
// shared A (BM,BK,stage)      (128,16,3):(1,132,2112)
// shared B (BN,BK,stage)      (128,16,3):(1,132,2112)
// instruction (thread,value)  ((8,4),(1,(4,4))):((64,4),(0,(1,16)))
// shared C (M,N,buffer,warp)  (4,64,1,8):(80,1,320,320)

#include "../../../../../kernel/src/cuda/emit/types.cuh"
#include "../../kernel/emit/problem.cuh"
#include "../../../../../kernel/src/cuda/emit/functions.cuh"
#include "../../../../../kernel/src/cuda/emit/warps.cuh"
typedef f32 Input;
typedef f32 Sum;
typedef f32 Real;
typedef f32 Output;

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
    tile.slot = index / 64;
    if (tile.slot >= 1) return false;
    tile.batch = tile.slot;
    tile.row_end = 1024;
    const u32 within = index % 64;
    // A matrix's tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
    const u32 in_band = within % 128;
    const u32 top = within / 128 * 16;
    const u32 height = min(u32(8 - top), u32(16));
    // Every other band goes backwards, and so starts on the part of B that is in the cache.
    const u32 column = top / 16 % 2 ? 7 - in_band / height : in_band / height;
    tile.row = (top + in_band % height) * 128;
    tile.column = column * 128;
    tile.k = 0;
    return true;
  }
};

// sums += A * B.
DEVICE void multiply(Sum* sums, const Input* a, const Input* b) {
  #pragma unroll
  for (u32 value = 0; value < 16; ++value) {
    sums[value] = fmaf(a[value % 4], b[value / 4], sums[value]);
  }
}

extern "C" __global__ void __launch_bounds__(256, 2) product(const __grid_constant__ Problem p) {
  await_earlier_kernels();
  Tile tile;
  if (!Tiles().find(p, blockIdx.x, tile)) return;
  const u32 k_tiles = 64;
  const u32 lane = threadIdx.x % 32;
  const u32 warp = threadIdx.x / 32;

  // Where this thread's first copy of A goes to and comes from, and where its first load is.
  u32 copy_a = address_of(shared_memory) + (threadIdx.x % 8 * 132 + threadIdx.x / 8) * 4;
  u32 load_a = address_of(shared_memory) + (lane / 8 * 4 + warp % 4 * 32) * 4;
  const s32 a_row = tile.row + threadIdx.x / 8;
  const s32 a_k = tile.k + threadIdx.x % 8;
  const Input* from_a = (Input*)p.a.start + tile.batch * p.a.batch_stride + a_row * p.a.row_stride + a_k;
  f32 a[2][8];

  // Where this thread's first copy of B goes to and comes from, and where its first load is.
  u32 copy_b = address_of(shared_memory) + 25600 + (threadIdx.x % 8 * 132 + threadIdx.x / 8) * 4;
  u32 load_b = address_of(shared_memory) + 25600 + (lane % 8 * 4 + warp / 4 * 64) * 4;
  const s32 b_row = tile.column + threadIdx.x / 8;
  const s32 b_k = tile.k + threadIdx.x % 8;
  const Input* from_b = (Input*)p.b.start + tile.batch * p.b.batch_stride + b_row * p.b.row_stride + b_k;
  f32 b[2][8];
  Sum sums[64] = {};

  Ring<3> copy_ring, load_ring;
  #pragma unroll
  for (u32 stage = 0; stage < 2; ++stage) {
    if (stage < k_tiles) {
      #pragma unroll
      for (u32 copy = 0; copy < 8; ++copy) {
        copy_async<4>(copy_a + (copy % 4 * 32 + copy / 4 * 1056) * 4, from_a + copy % 4 * 32 * u64(u32(p.a.row_stride)) + copy / 4 * 8);
      }
      #pragma unroll
      for (u32 copy = 0; copy < 8; ++copy) {
        copy_async<4>(copy_b + (copy % 4 * 32 + copy / 4 * 1056) * 4, from_b + copy % 4 * 32 * u64(u32(p.b.row_stride)) + copy / 4 * 8);
      }
    }
    copy_commit();
    copy_ring.advance();
    copy_a += copy_ring.stage == 0 ? -16896 : 8448;
    copy_b += copy_ring.stage == 0 ? -16896 : 8448;
    from_a += 16;
    from_b += 16;
  }
  copy_wait<1>();
  __syncthreads();
  #pragma unroll
  for (u32 part = 0; part < 2; ++part) {
    load_vector(a[0] + part * 4, load_a + part * 64);
  }
  #pragma unroll
  for (u32 part = 0; part < 2; ++part) {
    load_vector(b[0] + part * 4, load_b + part * 128);
  }
  #pragma unroll 1
  for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile) {
    const bool more = k_tile + 2 < k_tiles;
    #pragma unroll
    for (u32 step = 0; step < 16; ++step) {
      if (step == 15) {
        copy_commit();
        copy_ring.advance();
        copy_a += copy_ring.stage == 0 ? -16896 : 8448;
        copy_b += copy_ring.stage == 0 ? -16896 : 8448;
        from_a += 16;
        from_b += 16;
        copy_wait<1>();
        __syncthreads();
        load_ring.advance();
        load_a += load_ring.stage == 0 ? -16896 : 8448;
        load_b += load_ring.stage == 0 ? -16896 : 8448;
      }
      const u32 next = (step + 1) % 16;
      #pragma unroll
      for (u32 part = 0; part < 2; ++part) {
        load_vector(a[next % 2] + part * 4, load_a + (part * 16 + next * 132) * 4);
      }
      #pragma unroll
      for (u32 part = 0; part < 2; ++part) {
        load_vector(b[next % 2] + part * 4, load_b + (part * 32 + next * 132) * 4);
      }
      if (step < 3 && more) {
        #pragma unroll
        for (u32 copy = 0; copy < 8; ++copy) {
          if (copy % 3 == step) {
            copy_async<4>(copy_a + (copy % 4 * 32 + copy / 4 * 1056) * 4, from_a + copy % 4 * 32 * u64(u32(p.a.row_stride)) + copy / 4 * 8);
          }
        }
        #pragma unroll
        for (u32 copy = 0; copy < 8; ++copy) {
          if ((copy + 1) % 3 == step) {
            copy_async<4>(copy_b + (copy % 4 * 32 + copy / 4 * 1056) * 4, from_b + copy % 4 * 32 * u64(u32(p.b.row_stride)) + copy / 4 * 8);
          }
        }
      }
      #pragma unroll
      for (u32 j = 0; j < 2; ++j) {
        #pragma unroll
        for (u32 turn = 0; turn < 2; ++turn) {
          // Going back and forth, each instruction shares an operand with the last.
          const u32 i = j % 2 ? 1 - turn : turn;
          multiply(sums + i * 16 + j * 32, a[step % 2] + i * 4, b[step % 2] + j * 4);
        }
      }
    }
  }

  // C is staged where A and B were.
  copy_wait<0>();
  __syncthreads();
  Output* const shared_c = shared_at<Output>(0) + warp * 320;
  #pragma unroll
  for (u32 chunk = 0; chunk < 8; ++chunk) {
    Sum current[1][8];
    #pragma unroll
    for (u32 value = 0; value < 8; ++value) {
      current[0][value] = sums[value % 4 * 4 + value / 4 * 32 + chunk % 4 + chunk / 4 * 16];
    }
    const s32 chunk_row = tile.row + s32(chunk % 4 + chunk / 4 * 16 + warp % 4 * 32);
    const s32 chunk_column = tile.column + s32(warp / 4 * 64);
    const s32 first_row = chunk_row + s32(lane / 8 * 4);
    const s32 first_column = chunk_column + s32(lane % 8 * 4);
    Real results[8];
    #pragma unroll
    for (u32 value = 0; value < 8; ++value) {
      const s32 row = first_row;
      const s32 column = first_column + s32(value % 4 + value / 4 * 32);
      results[value] = result(p, tile, row, column, current[0][value]);
    }
    u32 words[8];
    #pragma unroll
    for (u32 word = 0; word < 8; ++word) {
      words[word] = word_of<Output>(results, word);
    }
    #pragma unroll
    for (u32 part = 0; part < 2; ++part) {
      store_words<4>(shared_c + lane % 8 * 4 + lane / 8 * 80 + part * 32, words + part * 4);
    }
    __syncwarp();
    const s32 lane_row = chunk_row + s32(lane / 16 * 4);
    const s32 lane_column = chunk_column + s32(lane % 16 * 4);
    #pragma unroll
    for (u32 access = 0; access < 2; ++access) {
      const auto vector = vector_at<4>(shared_c + lane % 16 * 4 + lane / 16 * 80 + access * 160);
      const s32 row = lane_row + s32(access * 8);
      const s32 column = lane_column;
      vector_at<4>((Output*)p.c.start + tile.slot * p.c.batch_stride + row * p.c.row_stride + column) = vector;
    }
    __syncwarp();
  }
}
