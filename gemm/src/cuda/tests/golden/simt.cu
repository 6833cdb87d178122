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

#include "../../../../../kernel/src/cuda/emit/headers/types.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/functions.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/warps.cuh"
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

DEVICE f32 linear(const Problem& p, const Tile& tile, s32 row, s32 column, f32 accumulator) {
  return times(f32(p.alpha), accumulator);
}

DEVICE f32 result(const Problem& p, const Tile& tile, s32 row, s32 column, f32 accumulator) {
  const f32 x = linear(p, tile, row, column, accumulator);
  return x;
}

// Finds the tile with this index, if there is one.
DEVICE bool find_tile(const Problem& p, u32 index, Tile& tile) {
  tile.c_batch = index / 64;
  if (tile.c_batch >= 1) {
    return false;
  }
  tile.batch = tile.c_batch;
  tile.row_end = 1024;
  const u32 in_matrix = index % 64;
  // A matrix's tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
  const u32 in_band = in_matrix % 128;
  const u32 top = in_matrix / 128 * 16;
  const u32 height = min(8 - top, u32(16));
  // Every other band goes backwards, and so starts on the part of B that is in the cache.
  const u32 column = top / 16 % 2 != 0 ? 7 - in_band / height : in_band / height;
  tile.row = (top + in_band % height) * 128;
  tile.column = column * 128;
  tile.k = 0;
  return true;
}

// accumulators += A * B.
DEVICE void multiply(f32* accumulators, const f32* a, const f32* b) {
  #pragma unroll
  for (u32 value = 0; value < 16; ++value) {
    accumulators[value] = multiply_add(a[value % 4], b[value / 4], accumulators[value]);
  }
}

extern "C" __global__ void __launch_bounds__(256, 2) product(
    const __grid_constant__ Problem p) {
  await_earlier_kernels();
  Tile tile;
  if (!find_tile(p, blockIdx.x, tile)) {
    return;
  }
  const u32 k_tiles = 64;
  const u32 lane = threadIdx.x % 32;
  const u32 warp = threadIdx.x / 32;

  // Where this thread's first copy of A goes to and comes from, and where its first load is.
  u32 a_copy_to = address_of(shared_memory) + (threadIdx.x % 8 * 132 + threadIdx.x / 8) * 4;
  u32 a_load_from = address_of(shared_memory) + (lane / 8 * 4 + warp % 4 * 32) * 4;
  const s32 a_row = tile.row + threadIdx.x / 8;
  const s32 a_k = tile.k + threadIdx.x % 8;
  const f32* a_copy_from = (f32*)p.a.start + tile.batch * p.a.batch_stride + a_row * p.a.row_stride + a_k;
  f32 a[2][8];

  // Where this thread's first copy of B goes to and comes from, and where its first load is.
  u32 b_copy_to = address_of(shared_memory) + 25600 + (threadIdx.x % 8 * 132 + threadIdx.x / 8) * 4;
  u32 b_load_from = address_of(shared_memory) + 25600 + (lane % 8 * 4 + warp / 4 * 64) * 4;
  const s32 b_row = tile.column + threadIdx.x / 8;
  const s32 b_k = tile.k + threadIdx.x % 8;
  const f32* b_copy_from = (f32*)p.b.start + tile.batch * p.b.batch_stride + b_row * p.b.row_stride + b_k;
  f32 b[2][8];

  f32 accumulators[64] = {};
  Ring<3> copy_ring = {};
  Ring<3> load_ring = {};
  #pragma unroll
  for (u32 stage = 0; stage < 2; ++stage) {
    if (stage < k_tiles) {
      #pragma unroll
      for (u32 call = 0; call < 8; ++call) {
        copy_async<4>(a_copy_to + (call % 4 * 32 + call / 4 * 1056) * 4, a_copy_from + call % 4 * 32 * u64(u32(p.a.row_stride)) + call / 4 * 8, 4);
      }
      #pragma unroll
      for (u32 call = 0; call < 8; ++call) {
        copy_async<4>(b_copy_to + (call % 4 * 32 + call / 4 * 1056) * 4, b_copy_from + call % 4 * 32 * u64(u32(p.b.row_stride)) + call / 4 * 8, 4);
      }
    }
    copy_commit();
    advance(copy_ring);
    a_copy_to += copy_ring.stage == 0 ? -16896 : 8448;
    b_copy_to += copy_ring.stage == 0 ? -16896 : 8448;
    a_copy_from += 16;
    b_copy_from += 16;
  }
  copy_wait<1>();
  __syncthreads();
  #pragma unroll
  for (u32 call = 0; call < 2; ++call) {
    load_vector(a[0] + call * 4, a_load_from + call * 64);
  }
  #pragma unroll
  for (u32 call = 0; call < 2; ++call) {
    load_vector(b[0] + call * 4, b_load_from + call * 128);
  }
  #pragma unroll 1
  for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile) {
    const bool has_more = k_tile + 2 < k_tiles;
    #pragma unroll
    for (u32 step = 0; step < 16; ++step) {
      if (step == 15) {
        copy_commit();
        advance(copy_ring);
        a_copy_to += copy_ring.stage == 0 ? -16896 : 8448;
        b_copy_to += copy_ring.stage == 0 ? -16896 : 8448;
        a_copy_from += 16;
        b_copy_from += 16;
        copy_wait<1>();
        __syncthreads();
        advance(load_ring);
        a_load_from += load_ring.stage == 0 ? -16896 : 8448;
        b_load_from += load_ring.stage == 0 ? -16896 : 8448;
      }
      const u32 next_step = (step + 1) % 16;
      #pragma unroll
      for (u32 call = 0; call < 2; ++call) {
        load_vector(a[next_step % 2] + call * 4, a_load_from + (call * 16 + next_step * 132) * 4);
      }
      #pragma unroll
      for (u32 call = 0; call < 2; ++call) {
        load_vector(b[next_step % 2] + call * 4, b_load_from + (call * 32 + next_step * 132) * 4);
      }
      if (step < 3 && has_more) {
        #pragma unroll
        for (u32 call = 0; call < 8; ++call) {
          if (call % 3 == step) {
            copy_async<4>(a_copy_to + (call % 4 * 32 + call / 4 * 1056) * 4, a_copy_from + call % 4 * 32 * u64(u32(p.a.row_stride)) + call / 4 * 8, 4);
          }
        }
        #pragma unroll
        for (u32 call = 0; call < 8; ++call) {
          if ((call + 1) % 3 == step) {
            copy_async<4>(b_copy_to + (call % 4 * 32 + call / 4 * 1056) * 4, b_copy_from + call % 4 * 32 * u64(u32(p.b.row_stride)) + call / 4 * 8, 4);
          }
        }
      }
      #pragma unroll
      for (u32 j = 0; j < 2; ++j) {
        #pragma unroll
        for (u32 turn = 0; turn < 2; ++turn) {
          // Going down and up in turn, each instruction shares a fragment with the last.
          const u32 i = j % 2 != 0 ? 1 - turn : turn;
          multiply(accumulators + i * 16 + j * 32, a[step % 2] + i * 4, b[step % 2] + j * 4);
        }
      }
    }
  }

  // C is staged where A and B were.
  copy_wait<0>();
  __syncthreads();
  f32* const shared_c = shared_at<f32>(0) + warp * 320;
  #pragma unroll
  for (u32 chunk = 0; chunk < 8; ++chunk) {
    f32 current[1][8];
    #pragma unroll
    for (u32 value = 0; value < 8; ++value) {
      current[0][value] = accumulators[value % 4 * 4 + value / 4 * 32 + chunk % 4 + chunk / 4 * 16];
    }
    const s32 chunk_row = tile.row + s32(chunk % 4 + chunk / 4 * 16 + warp % 4 * 32);
    const s32 chunk_column = tile.column + s32(warp / 4 * 64);
    const s32 first_row = chunk_row + s32(lane / 8 * 4);
    const s32 first_column = chunk_column + s32(lane % 8 * 4);
    f32 results[8];
    #pragma unroll
    for (u32 value = 0; value < 8; ++value) {
      const s32 row = first_row;
      const s32 column = first_column + s32(value % 4 + value / 4 * 32);
      results[value] = result(p, tile, row, column, current[0][value]);
    }
    u32 words[8];
    #pragma unroll
    for (u32 word = 0; word < 8; ++word) {
      words[word] = word_of<f32>(results, word);
    }
    #pragma unroll
    for (u32 call = 0; call < 2; ++call) {
      store_words<4>(shared_c + lane % 8 * 4 + lane / 8 * 80 + call * 32, words + call * 4);
    }
    __syncwarp();
    const s32 lane_row = chunk_row + s32(lane / 16 * 4);
    const s32 lane_column = chunk_column + s32(lane % 16 * 4);
    #pragma unroll
    for (u32 call = 0; call < 2; ++call) {
      const Vector<f32, 4> vector = vector_at<4>(shared_c + lane % 16 * 4 + lane / 16 * 80 + call * 160);
      const s32 row = lane_row + s32(call * 8);
      const s32 column = lane_column;
      vector_at<4>((f32*)p.c.start + tile.c_batch * p.c.batch_stride + row * p.c.row_stride + column) = vector;
    }
    __syncwarp();
  }
}
