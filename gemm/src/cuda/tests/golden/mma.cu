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
// instruction (thread,value)  ((4,8),(2,2)):((32,1),(16,8))
// shared C (M,N,buffer,warp)  Sw<3,3,3> o 0 o ((8,2),(64,1),(1,1),(1,4)):((64,512),(1,0),(0,0),(0,1024))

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
  const u32 tiles_across = (p.n + 127) / 128;
  const u32 tiles_down = (p.m + 127) / 128;
  tile.c_batch = index / (tiles_down * tiles_across);
  if (tile.c_batch >= p.batches * p.splits) {
    return false;
  }
  tile.batch = tile.c_batch / p.splits;
  tile.row_end = p.m;
  const u32 in_matrix = index % (tiles_down * tiles_across);
  // A matrix's tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
  const u32 in_band = in_matrix % (tiles_across * 16);
  const u32 top = in_matrix / (tiles_across * 16) * 16;
  const u32 height = min(tiles_down - top, u32(16));
  // Every other band goes backwards, and so starts on the part of B that is in the cache.
  const u32 column = top / 16 % 2 != 0 ? tiles_across - 1 - in_band / height : in_band / height;
  tile.row = (top + in_band % height) * 128;
  tile.column = column * 128;
  tile.k = tile.c_batch % p.splits * (((p.k + 63) / 64 + p.splits - 1) / p.splits) * 64;
  return true;
}

// accumulators += A * B.
DEVICE void multiply(f32* accumulators, const u32* a, const u32* b) {
  asm volatile(
    "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
    " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
    : "+f"(accumulators[0]), "+f"(accumulators[1]), "+f"(accumulators[2]), "+f"(accumulators[3])
    : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]),
      "r"(b[0]), "r"(b[1])
  );
}

extern "C" __global__ void __launch_bounds__(128, 2) product(
    const __grid_constant__ Problem p) {
  await_earlier_kernels();
  Tile tile;
  if (!find_tile(p, blockIdx.x, tile)) {
    return;
  }
  const u32 k_tiles = ((p.k + 63) / 64 + p.splits - 1) / p.splits;
  const u32 lane = threadIdx.x % 32;
  const u32 warp = threadIdx.x / 32;

  // Where this thread's first copy of A goes to and comes from, and where its first load is.
  u32 a_copy_to = address_of(shared_memory) + (swizzle<3, 3, 3>(threadIdx.x % 64 * 8) + threadIdx.x / 64 * 512) * 2;
  u32 a_load_from = address_of(shared_memory) + (swizzle<3, 3, 3>(lane % 8 * 64 + lane / 16 * 8) + lane / 8 % 2 * 512 + warp % 2 * 4096) * 2;
  const s32 a_row = tile.row + threadIdx.x / 8;
  const s32 a_k = tile.k + threadIdx.x % 8 * 8;
  const bf16* a_copy_from = (bf16*)p.a.start + tile.batch * p.a.batch_stride + a_row * p.a.row_stride + a_k;
  const s32 a_rows_left = tile.row_end - a_row;
  s32 a_k_left = s32(p.k) - a_k;
  u32 a[2][16];

  // Where this thread's first copy of B goes to and comes from, and where its first load is.
  u32 b_copy_to = address_of(shared_memory) + 49152 + (swizzle<3, 3, 3>(threadIdx.x % 8 * 8 + threadIdx.x / 16 * 64) + threadIdx.x / 8 % 2 * 4096) * 2;
  u32 b_load_from = address_of(shared_memory) + 49152 + (swizzle<3, 3, 3>(lane % 8 * 64 + lane / 16 * 8) + lane / 8 % 2 * 512 + warp / 2 * 4096) * 2;
  const s32 b_row = tile.column + threadIdx.x % 16 * 8;
  const s32 b_k = tile.k + threadIdx.x / 16;
  const bf16* b_copy_from = (bf16*)p.b.start + tile.batch * p.b.batch_stride + b_row + b_k * p.b.column_stride;
  const s32 b_rows_left = s32(p.n) - b_row;
  s32 b_k_left = s32(p.k) - b_k;
  u32 b[2][16];

  f32 accumulators[128] = {};
  Ring<3> copy_ring = {};
  Ring<3> load_ring = {};
  #pragma unroll
  for (u32 stage = 0; stage < 2; ++stage) {
    if (stage < k_tiles) {
      #pragma unroll
      for (u32 call = 0; call < 8; ++call) {
        copy_async<16>(a_copy_to + call * 2048, a_copy_from + call * 16 * u64(u32(p.a.row_stride)), a_rows_left - s32(call * 16) > 0 ? max(0, min(a_k_left, 8)) * 2 : 0);
      }
      #pragma unroll
      for (u32 call = 0; call < 8; ++call) {
        copy_async<16>(b_copy_to + call * 1024, b_copy_from + call * 8 * u64(u32(p.b.column_stride)), b_k_left - s32(call * 8) > 0 ? max(0, min(b_rows_left, 8)) * 2 : 0);
      }
    }
    copy_commit();
    advance(copy_ring);
    a_copy_to += copy_ring.stage == 0 ? -32768 : 16384;
    b_copy_to += copy_ring.stage == 0 ? -32768 : 16384;
    a_copy_from += 64;
    a_k_left -= 64;
    b_copy_from += u64(u32(p.b.column_stride)) * 64;
    b_k_left -= 64;
  }
  copy_wait<1>();
  __syncthreads();
  #pragma unroll
  for (u32 call = 0; call < 4; ++call) {
    ldmatrix(a[0] + call * 4, a_load_from + call * 2048);
  }
  #pragma unroll
  for (u32 call = 0; call < 4; ++call) {
    ldmatrix_transposed(b[0] + call * 4, b_load_from ^ (swizzle<3, 3, 3>(call * 16) * 2));
  }
  #pragma unroll 1
  for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile) {
    const bool has_more = k_tile + 2 < k_tiles;
    #pragma unroll
    for (u32 step = 0; step < 4; ++step) {
      if (step == 3) {
        copy_commit();
        advance(copy_ring);
        a_copy_to += copy_ring.stage == 0 ? -32768 : 16384;
        b_copy_to += copy_ring.stage == 0 ? -32768 : 16384;
        a_copy_from += 64;
        a_k_left -= 64;
        b_copy_from += u64(u32(p.b.column_stride)) * 64;
        b_k_left -= 64;
        copy_wait<1>();
        __syncthreads();
        advance(load_ring);
        a_load_from += load_ring.stage == 0 ? -32768 : 16384;
        b_load_from += load_ring.stage == 0 ? -32768 : 16384;
      }
      const u32 next_step = (step + 1) % 4;
      #pragma unroll
      for (u32 call = 0; call < 4; ++call) {
        ldmatrix(a[next_step % 2] + call * 4, (a_load_from ^ (swizzle<3, 3, 3>(next_step * 16) * 2)) + call * 2048);
      }
      #pragma unroll
      for (u32 call = 0; call < 4; ++call) {
        ldmatrix_transposed(b[next_step % 2] + call * 4, (b_load_from ^ (swizzle<3, 3, 3>(call * 16) * 2)) + next_step * 2048);
      }
      if (step < 3 && has_more) {
        #pragma unroll
        for (u32 call = 0; call < 8; ++call) {
          if (call % 3 == step) {
            copy_async<16>(a_copy_to + call * 2048, a_copy_from + call * 16 * u64(u32(p.a.row_stride)), a_rows_left - s32(call * 16) > 0 ? max(0, min(a_k_left, 8)) * 2 : 0);
          }
        }
        #pragma unroll
        for (u32 call = 0; call < 8; ++call) {
          if ((call + 1) % 3 == step) {
            copy_async<16>(b_copy_to + call * 1024, b_copy_from + call * 8 * u64(u32(p.b.column_stride)), b_k_left - s32(call * 8) > 0 ? max(0, min(b_rows_left, 8)) * 2 : 0);
          }
        }
      }
      #pragma unroll
      for (u32 j = 0; j < 8; ++j) {
        #pragma unroll
        for (u32 turn = 0; turn < 4; ++turn) {
          // Going down and up in turn, each instruction shares a fragment with the last.
          const u32 i = j % 2 != 0 ? 3 - turn : turn;
          multiply(accumulators + i * 4 + j * 16, a[step % 2] + i * 4, b[step % 2] + j * 2);
        }
      }
    }
  }

  // C is staged where A and B were.
  copy_wait<0>();
  __syncthreads();
  bf16* const shared_c = shared_at<bf16>(0) + warp * 1024;
  #pragma unroll
  for (u32 chunk = 0; chunk < 4; ++chunk) {
    f32 current[1][32];
    #pragma unroll
    for (u32 value = 0; value < 32; ++value) {
      current[0][value] = accumulators[value % 4 + value / 4 * 16 + chunk * 4];
    }
    const s32 chunk_row = tile.row + s32(chunk * 16 + warp % 2 * 64);
    const s32 chunk_column = tile.column + s32(warp / 2 * 64);
    const s32 first_row = chunk_row + s32(lane / 4);
    const s32 first_column = chunk_column + s32(lane % 4 * 2);
    f32 results[32];
    #pragma unroll
    for (u32 value = 0; value < 32; ++value) {
      const s32 row = first_row + s32(value / 2 % 2 * 8);
      const s32 column = first_column + s32(value % 2 + value / 4 * 8);
      results[value] = result(p, tile, row, column, current[0][value]);
    }
    u32 words[16];
    #pragma unroll
    for (u32 word = 0; word < 16; ++word) {
      words[word] = word_of<bf16>(results, word);
    }
    #pragma unroll
    for (u32 call = 0; call < 16; ++call) {
      store_words<1>(shared_c + swizzle<3, 3, 3>(lane % 4 * 2 + lane / 4 * 64 + call / 2 * 8) + call % 2 * 512, words + call);
    }
    __syncwarp();
    const s32 lane_row = chunk_row + s32(lane / 8);
    const s32 lane_column = chunk_column + s32(lane % 8 * 8);
    #pragma unroll
    for (u32 call = 0; call < 4; ++call) {
      const Vector<bf16, 8> vector = vector_at<8>(shared_c + swizzle<3, 3, 3>(lane * 8 + call % 2 * 256) + call / 2 * 512);
      const s32 row = lane_row + s32(call * 4);
      const s32 column = lane_column;
      if (row < tile.row_end && column < s32(p.n)) {
        vector_at<8>((bf16*)p.c.start + tile.c_batch * p.c.batch_stride + row * p.c.row_stride + column) = vector;
      }
    }
    __syncwarp();
  }
}
