// C = alpha * A * B, from f32 to f32.
//
// Compile  for sm_80 as C++17. No header is needed.
// Launch   `product` with 256 threads and 55296 bytes of dynamic shared memory, after raising the function's limit.
// Grid     ceil(m / 128) * ceil(n / 128) * batches * splits blocks.
// Sizes    are constants: m = 1024, n = 1024, k = 1024, batches = 1, splits = 1.
// A        is consecutive along K; its start and other strides are multiples of 16 bytes.
// B        is consecutive along K; its start and other strides are multiples of 16 bytes.
// C        is consecutive along N; its start, rows and other strides are multiples of 16 bytes.
//
// plan                         simt (128,128,16,3) warps (4,2)
// shared A (BM,BK)             (128,16):(1,132)
// shared B (BN,BK)             (128,16):(1,132)
// accumulators (thread,value)  ((8,4,4,2),(4,4,2,2)):((512,4,32,8192),(1,128,16,4096))

#include "../../../../../kernel/src/cuda/emit/headers/types.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/functions.cuh"
#include "../../../../../kernel/src/cuda/emit/headers/tiles.cuh"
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

// accumulators += A * B.
DEVICE void multiply(f32* accumulators, const f32* a, const f32* b) {
  #pragma unroll
  for (u32 value = 0; value < 16; ++value) {
    accumulators[value] = multiply_add(a[value % 4], b[value / 4], accumulators[value]);
  }
}

extern "C" __global__ void __launch_bounds__(256, 2) product(
    const __grid_constant__ Problem p) {
  const u32 in_matrix = blockIdx.x - quotient_by_variable(blockIdx.x, u32(8) * u32(8)) * (u32(8) * u32(8));
  // The tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
  const u32 full_height = min(u32(8), u32(16));
  const u32 band = in_matrix / (full_height * u32(8));
  const u32 top = band * full_height;
  const u32 height = min(u32(8) - top, u32(16));
  const u32 in_band = in_matrix % (full_height * u32(8));
  // Every other band of several rows goes backwards, and so starts on operands that are in the cache.
  const s32 i = top + in_band % height;
  const s32 j = band % 2 == 0 ? in_band / height : u32(8) - 1 - in_band / height;
  const s32 matrix = quotient_by_variable(blockIdx.x, u32(8) * u32(8));
  await_earlier_kernels();
  Ring<3> ring = {};
  const s32 matrix_2 = kept(matrix);
  const u32 part = kept(u32(matrix_2));
  const s32 matrix_3 = kept(matrix_2);
  const u32 part_2 = kept(u32(matrix_3));
  __syncthreads();
  #pragma unroll
  for (u32 distance = 0; distance < 2; ++distance) {
    if (u32(64) > distance) {
      const s32 ahead = distance;
      const s32 multiplied_5 = times(i, 128);
      const u32 first_row = u32(multiplied_5) + threadIdx.x / 8;
      const s32 multiplied_21 = times(ahead, 16);
      const u32 first_column = u32(multiplied_21) + threadIdx.x % 8;
      #pragma unroll
      for (u32 vector = 0; vector < 8; ++vector) {
        const u32 row = first_row + vector / 2 * 32;
        const u32 column = first_column + vector % 2 * 8;
        const u32 batch = u32(matrix_3);
        copy_async<4>(address_of(shared_at<f32>(0)) + (distance * 2304 + threadIdx.x % 8 * 132 + threadIdx.x / 8 + vector % 2 * 1056 + vector / 2 * 32) * 4, (const f32*)p.a.start + s64(u64(s32(first_row)) * u64(u32(p.a.row_stride)) + u64(vector / 2 * 32) * u64(u32(p.a.row_stride)) + u64(s32(first_column)) + u64(vector % 2 * 8) + u64(s32(u32(matrix_3))) * u64(p.a.batch_stride)), row < 1024 && column < 1024 && batch < 1 ? 4 : 0);
      }
      const s32 multiplied_7 = times(j, 128);
      const u32 first_row_2 = u32(multiplied_7) + threadIdx.x / 8;
      const s32 multiplied_24 = times(ahead, 16);
      const u32 first_column_2 = u32(multiplied_24) + threadIdx.x % 8;
      #pragma unroll
      for (u32 vector = 0; vector < 8; ++vector) {
        const u32 row = first_row_2 + vector / 2 * 32;
        const u32 column = first_column_2 + vector % 2 * 8;
        const u32 batch = u32(matrix_3);
        copy_async<4>(address_of(shared_at<f32>(27648)) + (distance * 2304 + threadIdx.x % 8 * 132 + threadIdx.x / 8 + vector % 2 * 1056 + vector / 2 * 32) * 4, (const f32*)p.b.start + s64(u64(s32(first_row_2)) * u64(u32(p.b.row_stride)) + u64(vector / 2 * 32) * u64(u32(p.b.row_stride)) + u64(s32(first_column_2)) + u64(vector % 2 * 8) + u64(s32(u32(matrix_3))) * u64(p.b.batch_stride)), row < 1024 && column < 1024 && batch < 1 ? 4 : 0);
      }
    }
    copy_commit();
  }
  f32 state_19[64];
  #pragma unroll
  for (u32 value = 0; value < 64; ++value) {
    state_19[value] = 0.0f;
  }
  // the product by multiply-adds of 128 x 128, (thread, value) -> column-major index: ((8,4,4,2),(4,4,2,2)):((512,4,32,8192),(1,128,16,4096))
  f32 a[2][8];
  f32 b[2][8];
  // the load by cp.async of 128 x 16 in shared memory, (row, column) -> offset: (128,16):(1,132)
  // the load by cp.async of 128 x 16 in shared memory, (row, column) -> offset: (128,16):(1,132)
  const u32 iterations = u32(64);
  copy_wait<1>();
  __syncthreads();
  #pragma unroll
  for (u32 call = 0; call < 2; ++call) {
    load_vector(a[0] + call * 4, address_of(shared_at<f32>(0)) + (ring.stage * 2304 + threadIdx.x % 32 / 8 * 4 + threadIdx.x / 32 % 8 % 4 * 32) * 4 + call * 64);
  }
  #pragma unroll
  for (u32 call = 0; call < 2; ++call) {
    load_vector(b[0] + call * 4, address_of(shared_at<f32>(27648)) + (ring.stage * 2304 + threadIdx.x % 32 % 8 * 4 + threadIdx.x / 32 % 8 / 4 * 64) * 4 + call * 128);
  }
  const s32 multiplied_5 = times(i, 128);
  const u32 across = min(u32(multiplied_5) < 1024 ? 1024 - u32(multiplied_5) : 0, u32(128));
  const u32 tiles = across > 0 && u32(matrix_3) < 1 ? 64 : 0;
  const u32 whole_tiles = across == 128 ? tiles : 0;
  const u32 first_row = u32(multiplied_5) + threadIdx.x / 8;
  const u32 first_column = threadIdx.x % 8;
  const f32* from = (const f32*)p.a.start + s64(u64(s32(first_row)) * u64(u32(p.a.row_stride)) + u64(s32(first_column)) + u64(s32(u32(matrix_3))) * u64(p.a.batch_stride)) + s64(u64(1) * 32);
  const s32 multiplied_7 = times(j, 128);
  const u32 across_2 = min(u32(multiplied_7) < 1024 ? 1024 - u32(multiplied_7) : 0, u32(128));
  const u32 tiles_2 = across_2 > 0 && u32(matrix_3) < 1 ? 64 : 0;
  const u32 whole_tiles_2 = across_2 == 128 ? tiles_2 : 0;
  const u32 first_row_2 = u32(multiplied_7) + threadIdx.x / 8;
  const u32 first_column_2 = threadIdx.x % 8;
  const f32* from_2 = (const f32*)p.b.start + s64(u64(s32(first_row_2)) * u64(u32(p.b.row_stride)) + u64(s32(first_column_2)) + u64(s32(u32(matrix_3))) * u64(p.b.batch_stride)) + s64(u64(1) * 32);
  const u32 unmasked = max(min(min(iterations, whole_tiles), whole_tiles_2), u32(2)) - 2;
  const u32 streamed = max(min(min(iterations, tiles), tiles_2), u32(2)) - 2;
  if (unmasked == streamed) {
    #pragma unroll 1
    for (u32 turn = 0; turn < streamed; ++turn) {
      #pragma unroll
      for (u32 step = 0; step < 16; ++step) {
        if (step == 15) {
          copy_commit();
          copy_wait<1>();
          __syncthreads();
          advance(ring);
        }
        const u32 next_step = (step + 1) % 16;
        #pragma unroll
        for (u32 call = 0; call < 2; ++call) {
          load_vector(a[next_step % 2] + call * 4, address_of(shared_at<f32>(0)) + (ring.stage * 2304 + threadIdx.x % 32 / 8 * 4 + threadIdx.x / 32 % 8 % 4 * 32) * 4 + (call * 16 + next_step * 132) * 4);
        }
        #pragma unroll
        for (u32 call = 0; call < 2; ++call) {
          load_vector(b[next_step % 2] + call * 4, address_of(shared_at<f32>(27648)) + (ring.stage * 2304 + threadIdx.x % 32 % 8 * 4 + threadIdx.x / 32 % 8 / 4 * 64) * 4 + (call * 32 + next_step * 132) * 4);
        }
        if (step < 3) {
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            if (vector % 3 == step) {
              copy_async<4>(address_of(shared_at<f32>(0)) + (previous_stage(ring) * 2304 + threadIdx.x % 8 * 132 + threadIdx.x / 8 + vector % 2 * 1056 + vector / 2 * 32) * 4, from + s64(u64(vector / 2 * 32) * u64(u32(p.a.row_stride)) + u64(vector % 2 * 8) * u64(1)), 4);
            }
          }
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            if ((vector + 1) % 3 == step) {
              copy_async<4>(address_of(shared_at<f32>(27648)) + (previous_stage(ring) * 2304 + threadIdx.x % 8 * 132 + threadIdx.x / 8 + vector % 2 * 1056 + vector / 2 * 32) * 4, from_2 + s64(u64(vector / 2 * 32) * u64(u32(p.b.row_stride)) + u64(vector % 2 * 8) * u64(1)), 4);
            }
          }
        }
        #pragma unroll
        for (u32 across_3 = 0; across_3 < 2; ++across_3) {
          #pragma unroll
          for (u32 turn_2 = 0; turn_2 < 2; ++turn_2) {
            const u32 down = across_3 % 2 != 0 ? 1 - turn_2 : turn_2;
            multiply(state_19 + down * 16 + across_3 * 32, a[step % 2] + down * 4, b[step % 2] + across_3 * 4);
          }
        }
      }
      from = from + s64(u64(1) * 16);
      from_2 = from_2 + s64(u64(1) * 16);
    }
  } else {
    #pragma unroll 1
    for (u32 turn = 0; turn < streamed; ++turn) {
      #pragma unroll
      for (u32 step = 0; step < 16; ++step) {
        if (step == 15) {
          copy_commit();
          copy_wait<1>();
          __syncthreads();
          advance(ring);
        }
        const u32 next_step = (step + 1) % 16;
        #pragma unroll
        for (u32 call = 0; call < 2; ++call) {
          load_vector(a[next_step % 2] + call * 4, address_of(shared_at<f32>(0)) + (ring.stage * 2304 + threadIdx.x % 32 / 8 * 4 + threadIdx.x / 32 % 8 % 4 * 32) * 4 + (call * 16 + next_step * 132) * 4);
        }
        #pragma unroll
        for (u32 call = 0; call < 2; ++call) {
          load_vector(b[next_step % 2] + call * 4, address_of(shared_at<f32>(27648)) + (ring.stage * 2304 + threadIdx.x % 32 % 8 * 4 + threadIdx.x / 32 % 8 / 4 * 64) * 4 + (call * 32 + next_step * 132) * 4);
        }
        if (step < 3) {
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            if (vector % 3 == step) {
              copy_async<4>(address_of(shared_at<f32>(0)) + (previous_stage(ring) * 2304 + threadIdx.x % 8 * 132 + threadIdx.x / 8 + vector % 2 * 1056 + vector / 2 * 32) * 4, from + s64(u64(vector / 2 * 32) * u64(u32(p.a.row_stride)) + u64(vector % 2 * 8) * u64(1)), s32(across) - s32(threadIdx.x / 8) > s32(vector / 2 * 32) ? 4 : 0);
            }
          }
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            if ((vector + 1) % 3 == step) {
              copy_async<4>(address_of(shared_at<f32>(27648)) + (previous_stage(ring) * 2304 + threadIdx.x % 8 * 132 + threadIdx.x / 8 + vector % 2 * 1056 + vector / 2 * 32) * 4, from_2 + s64(u64(vector / 2 * 32) * u64(u32(p.b.row_stride)) + u64(vector % 2 * 8) * u64(1)), s32(across_2) - s32(threadIdx.x / 8) > s32(vector / 2 * 32) ? 4 : 0);
            }
          }
        }
        #pragma unroll
        for (u32 across_3 = 0; across_3 < 2; ++across_3) {
          #pragma unroll
          for (u32 turn_2 = 0; turn_2 < 2; ++turn_2) {
            const u32 down = across_3 % 2 != 0 ? 1 - turn_2 : turn_2;
            multiply(state_19 + down * 16 + across_3 * 32, a[step % 2] + down * 4, b[step % 2] + across_3 * 4);
          }
        }
      }
      from = from + s64(u64(1) * 16);
      from_2 = from_2 + s64(u64(1) * 16);
    }
  }
  #pragma unroll 1
  for (u32 turn = streamed; turn < iterations; ++turn) {
    const s32 k = s32(turn);
    #pragma unroll
    for (u32 step = 0; step < 16; ++step) {
      if (step == 15) {
        copy_commit();
        copy_wait<1>();
        __syncthreads();
        advance(ring);
      }
      const u32 next_step = (step + 1) % 16;
      #pragma unroll
      for (u32 call = 0; call < 2; ++call) {
        load_vector(a[next_step % 2] + call * 4, address_of(shared_at<f32>(0)) + (ring.stage * 2304 + threadIdx.x % 32 / 8 * 4 + threadIdx.x / 32 % 8 % 4 * 32) * 4 + (call * 16 + next_step * 132) * 4);
      }
      #pragma unroll
      for (u32 call = 0; call < 2; ++call) {
        load_vector(b[next_step % 2] + call * 4, address_of(shared_at<f32>(27648)) + (ring.stage * 2304 + threadIdx.x % 32 % 8 * 4 + threadIdx.x / 32 % 8 / 4 * 64) * 4 + (call * 32 + next_step * 132) * 4);
      }
      if (step < 3) {
        if (u32(64) - u32(k) > 2) {
          const s32 ahead = u32(k) + 2;
          const s32 multiplied_5_2 = times(i, 128);
          const u32 first_row_3 = u32(multiplied_5_2) + threadIdx.x / 8;
          const s32 multiplied_21 = times(ahead, 16);
          const u32 first_column_3 = u32(multiplied_21) + threadIdx.x % 8;
          const u32 first_row_4 = kept(first_row_3);
          const u64 stride = kept(u64(u32(p.a.row_stride)));
          const u32 first_column_4 = kept(first_column_3);
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            const u32 row = first_row_4 + vector / 2 * 32;
            const u32 column = first_column_4 + vector % 2 * 8;
            const u32 batch = u32(matrix_3);
            if (vector % 3 == step) {
              copy_async<4>(address_of(shared_at<f32>(0)) + (previous_stage(ring) * 2304 + threadIdx.x % 8 * 132 + threadIdx.x / 8 + vector % 2 * 1056 + vector / 2 * 32) * 4, (const f32*)p.a.start + s64(u64(s32(first_row_4)) * stride + u64(vector / 2 * 32) * stride + u64(s32(first_column_4)) + u64(vector % 2 * 8) + u64(s32(u32(matrix_3))) * u64(p.a.batch_stride)), row < 1024 && column < 1024 && batch < 1 ? 4 : 0);
            }
          }
          const s32 multiplied_7_2 = times(j, 128);
          const u32 first_row_5 = u32(multiplied_7_2) + threadIdx.x / 8;
          const s32 multiplied_24 = times(ahead, 16);
          const u32 first_column_5 = u32(multiplied_24) + threadIdx.x % 8;
          const u32 first_row_6 = kept(first_row_5);
          const u64 stride_2 = kept(u64(u32(p.b.row_stride)));
          const u32 first_column_6 = kept(first_column_5);
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            const u32 row = first_row_6 + vector / 2 * 32;
            const u32 column = first_column_6 + vector % 2 * 8;
            const u32 batch = u32(matrix_3);
            if ((vector + 1) % 3 == step) {
              copy_async<4>(address_of(shared_at<f32>(27648)) + (previous_stage(ring) * 2304 + threadIdx.x % 8 * 132 + threadIdx.x / 8 + vector % 2 * 1056 + vector / 2 * 32) * 4, (const f32*)p.b.start + s64(u64(s32(first_row_6)) * stride_2 + u64(vector / 2 * 32) * stride_2 + u64(s32(first_column_6)) + u64(vector % 2 * 8) + u64(s32(u32(matrix_3))) * u64(p.b.batch_stride)), row < 1024 && column < 1024 && batch < 1 ? 4 : 0);
            }
          }
        }
      }
      #pragma unroll
      for (u32 across_3 = 0; across_3 < 2; ++across_3) {
        #pragma unroll
        for (u32 turn_2 = 0; turn_2 < 2; ++turn_2) {
          const u32 down = across_3 % 2 != 0 ? 1 - turn_2 : turn_2;
          multiply(state_19 + down * 16 + across_3 * 32, a[step % 2] + down * 4, b[step % 2] + across_3 * 4);
        }
      }
    }
  }
  const s32 multiplied_35 = times(i, 128);
  const s32 multiplied_37 = times(j, 128);
  // the store of 128 x 128, (thread, value) -> column-major index: ((8,4,4,2),(4,4,2,2)):((512,4,32,8192),(1,128,16,4096))
  const u32 first_row_3 = u32(multiplied_35) + threadIdx.x / 8 % 4 * 4 + threadIdx.x / 32 % 4 * 32;
  const u32 first_column_3 = u32(multiplied_37) + threadIdx.x % 8 * 4 + threadIdx.x / 128 * 64;
  #pragma unroll
  for (u32 chunk = 0; chunk < 4; ++chunk) {
    f32 results[16];
    #pragma unroll
    for (u32 value = 0; value < 16; ++value) {
      results[value] = f32(p.alpha) * state_19[value % 4 * 4 + value / 4 % 2 + value / 8 * 32 + chunk % 2 * 2 + chunk / 2 * 16];
    }
    const u32 first_row_4 = kept(first_row_3 + chunk % 2 * 2 + chunk / 2 * 16);
    const u64 stride = kept(u64(p.c.row_stride));
    const u32 first_column_4 = kept(first_column_3);
    #pragma unroll
    for (u32 vector = 0; vector < 4; ++vector) {
      const u32 row = first_row_4 + (vector * 4 % 4 * 4 + vector * 4 / 4 % 2 + vector * 4 / 8 * 32) % 4 + (vector * 4 % 4 * 4 + vector * 4 / 4 % 2 + vector * 4 / 8 * 32) / 16 % 2 * 16;
      const u32 column = first_column_4 + (vector * 4 % 4 * 4 + vector * 4 / 4 % 2 + vector * 4 / 8 * 32) / 4 % 4 + (vector * 4 % 4 * 4 + vector * 4 / 4 % 2 + vector * 4 / 8 * 32) / 32 * 32;
      const u32 batch = u32(matrix);
      if (row < 1024 && column < 1024 && batch < 1) {
        store_elements<4>((f32*)p.c.start + s64(u64(s32(first_row_4)) * stride + u64((vector * 4 % 4 * 4 + vector * 4 / 4 % 2 + vector * 4 / 8 * 32) % 4 + (vector * 4 % 4 * 4 + vector * 4 / 4 % 2 + vector * 4 / 8 * 32) / 16 % 2 * 16) * stride + u64(s32(first_column_4)) + u64((vector * 4 % 4 * 4 + vector * 4 / 4 % 2 + vector * 4 / 8 * 32) / 4 % 4 + (vector * 4 % 4 * 4 + vector * 4 / 4 % 2 + vector * 4 / 8 * 32) / 32 * 32) + u64(s32(u32(matrix))) * u64(p.c.batch_stride)), results + vector * 4);
      }
    }
  }
}
