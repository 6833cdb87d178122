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
// plan                         mma (128,128,64,3) warps (2,2) Sw<3,3,3>
// shared A (BM,BK)             Sw<3,3,3> o 0 o ((8,16),(64,1)):((64,512),(1,0))
// shared B (BN,BK)             Sw<3,3,3> o 0 o ((64,2),(8,8)):((1,4096),(64,512))
// accumulators (thread,value)  ((4,8,2,2),(2,8,8)):((256,1,64,8192),(128,8,1024))
// shared C (M,N)               Sw<3,3,3> o 0 o ((8,2),(64,1)):((64,512),(1,0))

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
  const u32 warp = uniform(threadIdx.x / 32);
  const u32 in_matrix = blockIdx.x - quotient_by_variable(blockIdx.x, (p.m + 127) / 128 * ((p.n + 127) / 128)) * ((p.m + 127) / 128 * ((p.n + 127) / 128));
  // The tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
  const u32 full_height = min((p.m + 127) / 128, u32(16));
  const u32 band = in_matrix / (full_height * ((p.n + 127) / 128));
  const u32 top = band * full_height;
  const u32 height = min((p.m + 127) / 128 - top, u32(16));
  const u32 in_band = in_matrix % (full_height * ((p.n + 127) / 128));
  // Every other band of several rows goes backwards, and so starts on operands that are in the cache.
  const s32 i = top + in_band % height;
  const s32 j = band % 2 == 0 ? in_band / height : (p.n + 127) / 128 - 1 - in_band / height;
  const s32 matrix = quotient_by_variable(blockIdx.x, (p.m + 127) / 128 * ((p.n + 127) / 128));
  await_earlier_kernels();
  const s32 sum_14 = plus(quotient(minus(s32(p.k), 1), 64), 1);
  const s32 sum_21 = plus(quotient_by_variable(minus(sum_14, 1), s32(p.splits)), 1);
  const s32 multiplied_23 = times(remainder_by_variable(matrix, s32(p.splits)), sum_21);
  const s32 least_25 = lesser(plus(multiplied_23, sum_21), sum_14);
  Ring<3> ring = {};
  const s32 divided_26 = quotient_by_variable(matrix, s32(p.splits));
  const s32 matrix_2 = kept(divided_26);
  const u32 part = kept(u32(matrix_2));
  const s32 matrix_3 = kept(matrix_2);
  const u32 part_2 = kept(u32(matrix_3));
  __syncthreads();
  #pragma unroll
  for (u32 distance = 0; distance < 2; ++distance) {
    if (multiplied_23 < least_25 && u32(least_25) - u32(multiplied_23) > distance) {
      const s32 ahead = u32(multiplied_23) + distance;
      const s32 multiplied_5 = times(i, 128);
      const u32 first_row = u32(multiplied_5) + threadIdx.x / 8;
      const s32 multiplied_32 = times(ahead, 64);
      const u32 first_column = u32(multiplied_32) + threadIdx.x % 8 * 8;
      #pragma unroll
      for (u32 vector = 0; vector < 8; ++vector) {
        const u32 row = first_row + vector * 16;
        const u32 batch = u32(matrix_3);
        copy_async<16>(address_of(shared_at<bf16>(0)) + (distance * 8192 + swizzle<3, 3, 3>(threadIdx.x % 64 * 8) + threadIdx.x / 64 * 512 + vector * 1024) * 2, (const bf16*)p.a.start + s64(u64(s32(first_row)) * u64(u32(p.a.row_stride)) + u64(vector * 16) * u64(u32(p.a.row_stride)) + u64(s32(first_column)) + u64(s32(u32(matrix_3))) * u64(p.a.batch_stride)), row < p.m && first_column < p.k && batch < p.batches ? min(p.k - first_column, u32(8)) * 2 : 0);
      }
      const s32 multiplied_7 = times(j, 128);
      const u32 first_row_2 = u32(multiplied_7) + threadIdx.x % 16 * 8;
      const s32 multiplied_35 = times(ahead, 64);
      const u32 first_column_2 = u32(multiplied_35) + threadIdx.x / 16;
      #pragma unroll
      for (u32 vector = 0; vector < 8; ++vector) {
        const u32 column = first_column_2 + vector * 8;
        const u32 batch = u32(matrix_3);
        copy_async<16>(address_of(shared_at<bf16>(49152)) + (distance * 8192 + swizzle<3, 3, 3>(threadIdx.x % 8 * 8 + threadIdx.x / 16 * 64) + threadIdx.x / 8 % 2 * 4096 + vector * 512) * 2, (const bf16*)p.b.start + s64(u64(s32(first_row_2)) + u64(s32(first_column_2)) * u64(u32(p.b.column_stride)) + u64(vector * 8) * u64(u32(p.b.column_stride)) + u64(s32(u32(matrix_3))) * u64(p.b.batch_stride)), first_row_2 < p.n && column < p.k && batch < p.batches ? min(p.n - first_row_2, u32(8)) * 2 : 0);
      }
    }
    copy_commit();
  }
  f32 state_30[128];
  #pragma unroll
  for (u32 value = 0; value < 128; ++value) {
    state_30[value] = 0.0f;
  }
  // the product by mma.sync of 128 x 128, (thread, value) -> column-major index: ((4,8,2,2),(2,8,8)):((256,1,64,8192),(128,8,1024))
  u32 a[2][16];
  u32 b[2][16];
  // the load by cp.async of 128 x 64 in shared memory, (row, column) -> offset: Sw<3,3,3> o 0 o ((8,16),(64,1)):((64,512),(1,0))
  // the load by cp.async of 128 x 64 in shared memory, (row, column) -> offset: Sw<3,3,3> o 0 o ((64,2),(8,8)):((1,4096),(64,512))
  const u32 iterations = multiplied_23 < least_25 ? u32(least_25) - u32(multiplied_23) : 0;
  copy_wait<1>();
  __syncthreads();
  #pragma unroll
  for (u32 call = 0; call < 4; ++call) {
    ldmatrix(a[0] + call * 4, address_of(shared_at<bf16>(0)) + (ring.stage * 8192 + swizzle<3, 3, 3>(threadIdx.x % 32 % 8 * 64 + threadIdx.x % 32 / 16 * 8) + threadIdx.x % 32 / 8 % 2 * 512 + threadIdx.x / 32 % 4 % 2 * 4096) * 2 + call * 2048);
  }
  #pragma unroll
  for (u32 call = 0; call < 4; ++call) {
    ldmatrix_transposed(b[0] + call * 4, (address_of(shared_at<bf16>(49152)) + (ring.stage * 8192 + swizzle<3, 3, 3>(threadIdx.x % 32 % 8 * 64 + threadIdx.x % 32 / 16 * 8) + threadIdx.x % 32 / 8 % 2 * 512 + threadIdx.x / 32 % 4 / 2 * 4096) * 2) ^ (swizzle<3, 3, 3>(call * 16) * 2));
  }
  const s32 multiplied_32 = times(multiplied_23, 64);
  const s32 multiplied_5 = times(i, 128);
  const u32 across = min(u32(multiplied_5) < p.m ? p.m - u32(multiplied_5) : 0, u32(128));
  const u32 tiles = across > 0 && u32(matrix_3) < p.batches ? (u32(multiplied_32) < p.k ? p.k - u32(multiplied_32) : 0) / 64 : 0;
  const u32 whole_tiles = across == 128 ? tiles : 0;
  const u32 first_row = u32(multiplied_5) + threadIdx.x / 8;
  const u32 first_column = u32(multiplied_32) + threadIdx.x % 8 * 8;
  const bf16* from = (const bf16*)p.a.start + s64(u64(s32(first_row)) * u64(u32(p.a.row_stride)) + u64(s32(first_column)) + u64(s32(u32(matrix_3))) * u64(p.a.batch_stride)) + s64(u64(1) * 128);
  const s32 multiplied_35 = times(multiplied_23, 64);
  const s32 multiplied_7 = times(j, 128);
  const u32 across_2 = min(u32(multiplied_7) < p.n ? p.n - u32(multiplied_7) : 0, u32(128));
  const u32 tiles_2 = across_2 > 0 && u32(matrix_3) < p.batches ? (u32(multiplied_35) < p.k ? p.k - u32(multiplied_35) : 0) / 64 : 0;
  const u32 whole_tiles_2 = across_2 == 128 ? tiles_2 : 0;
  const u32 first_row_2 = u32(multiplied_7) + threadIdx.x % 16 * 8;
  const u32 first_column_2 = u32(multiplied_35) + threadIdx.x / 16;
  const bf16* from_2 = (const bf16*)p.b.start + s64(u64(s32(first_row_2)) + u64(s32(first_column_2)) * u64(u32(p.b.column_stride)) + u64(s32(u32(matrix_3))) * u64(p.b.batch_stride)) + s64(u64(u32(p.b.column_stride)) * 128);
  const u32 unmasked = max(min(min(iterations, whole_tiles), whole_tiles_2), u32(2)) - 2;
  const u32 streamed = max(min(min(iterations, tiles), tiles_2), u32(2)) - 2;
  if (unmasked == streamed) {
    #pragma unroll 1
    for (u32 turn = 0; turn < streamed; ++turn) {
      #pragma unroll
      for (u32 step = 0; step < 4; ++step) {
        if (step == 3) {
          copy_commit();
          copy_wait<1>();
          __syncthreads();
          advance(ring);
        }
        const u32 next_step = (step + 1) % 4;
        #pragma unroll
        for (u32 call = 0; call < 4; ++call) {
          ldmatrix(a[next_step % 2] + call * 4, ((address_of(shared_at<bf16>(0)) + (ring.stage * 8192 + swizzle<3, 3, 3>(threadIdx.x % 32 % 8 * 64 + threadIdx.x % 32 / 16 * 8) + threadIdx.x % 32 / 8 % 2 * 512 + threadIdx.x / 32 % 4 % 2 * 4096) * 2) ^ (swizzle<3, 3, 3>(next_step * 16) * 2)) + call * 2048);
        }
        #pragma unroll
        for (u32 call = 0; call < 4; ++call) {
          ldmatrix_transposed(b[next_step % 2] + call * 4, ((address_of(shared_at<bf16>(49152)) + (ring.stage * 8192 + swizzle<3, 3, 3>(threadIdx.x % 32 % 8 * 64 + threadIdx.x % 32 / 16 * 8) + threadIdx.x % 32 / 8 % 2 * 512 + threadIdx.x / 32 % 4 / 2 * 4096) * 2) ^ (swizzle<3, 3, 3>(call * 16) * 2)) + next_step * 2048);
        }
        if (step < 3) {
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            if (vector % 3 == step) {
              copy_async<16>(address_of(shared_at<bf16>(0)) + (previous_stage(ring) * 8192 + swizzle<3, 3, 3>(threadIdx.x % 64 * 8) + threadIdx.x / 64 * 512 + vector * 1024) * 2, from + s64(u64(vector * 16) * u64(u32(p.a.row_stride))), 16);
            }
          }
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            if ((vector + 1) % 3 == step) {
              copy_async<16>(address_of(shared_at<bf16>(49152)) + (previous_stage(ring) * 8192 + swizzle<3, 3, 3>(threadIdx.x % 8 * 8 + threadIdx.x / 16 * 64) + threadIdx.x / 8 % 2 * 4096 + vector * 512) * 2, from_2 + s64(u64(vector * 8) * u64(u32(p.b.column_stride))), 16);
            }
          }
        }
        #pragma unroll
        for (u32 across_3 = 0; across_3 < 8; ++across_3) {
          #pragma unroll
          for (u32 turn_2 = 0; turn_2 < 4; ++turn_2) {
            const u32 down = across_3 % 2 != 0 ? 3 - turn_2 : turn_2;
            multiply(state_30 + down * 4 + across_3 * 16, a[step % 2] + down * 4, b[step % 2] + across_3 * 2);
          }
        }
      }
      from = from + s64(u64(1) * 64);
      from_2 = from_2 + s64(u64(u32(p.b.column_stride)) * 64);
    }
  } else {
    #pragma unroll 1
    for (u32 turn = 0; turn < streamed; ++turn) {
      #pragma unroll
      for (u32 step = 0; step < 4; ++step) {
        if (step == 3) {
          copy_commit();
          copy_wait<1>();
          __syncthreads();
          advance(ring);
        }
        const u32 next_step = (step + 1) % 4;
        #pragma unroll
        for (u32 call = 0; call < 4; ++call) {
          ldmatrix(a[next_step % 2] + call * 4, ((address_of(shared_at<bf16>(0)) + (ring.stage * 8192 + swizzle<3, 3, 3>(threadIdx.x % 32 % 8 * 64 + threadIdx.x % 32 / 16 * 8) + threadIdx.x % 32 / 8 % 2 * 512 + threadIdx.x / 32 % 4 % 2 * 4096) * 2) ^ (swizzle<3, 3, 3>(next_step * 16) * 2)) + call * 2048);
        }
        #pragma unroll
        for (u32 call = 0; call < 4; ++call) {
          ldmatrix_transposed(b[next_step % 2] + call * 4, ((address_of(shared_at<bf16>(49152)) + (ring.stage * 8192 + swizzle<3, 3, 3>(threadIdx.x % 32 % 8 * 64 + threadIdx.x % 32 / 16 * 8) + threadIdx.x % 32 / 8 % 2 * 512 + threadIdx.x / 32 % 4 / 2 * 4096) * 2) ^ (swizzle<3, 3, 3>(call * 16) * 2)) + next_step * 2048);
        }
        if (step < 3) {
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            if (vector % 3 == step) {
              copy_async<16>(address_of(shared_at<bf16>(0)) + (previous_stage(ring) * 8192 + swizzle<3, 3, 3>(threadIdx.x % 64 * 8) + threadIdx.x / 64 * 512 + vector * 1024) * 2, from + s64(u64(vector * 16) * u64(u32(p.a.row_stride))), s32(across) - s32(threadIdx.x / 8) > s32(vector * 16) ? 16 : 0);
            }
          }
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            if ((vector + 1) % 3 == step) {
              copy_async<16>(address_of(shared_at<bf16>(49152)) + (previous_stage(ring) * 8192 + swizzle<3, 3, 3>(threadIdx.x % 8 * 8 + threadIdx.x / 16 * 64) + threadIdx.x / 8 % 2 * 4096 + vector * 512) * 2, from_2 + s64(u64(vector * 8) * u64(u32(p.b.column_stride))), u32(min(max(s32(across_2) - s32(threadIdx.x % 16 * 8), 0), 8)) * 2);
            }
          }
        }
        #pragma unroll
        for (u32 across_3 = 0; across_3 < 8; ++across_3) {
          #pragma unroll
          for (u32 turn_2 = 0; turn_2 < 4; ++turn_2) {
            const u32 down = across_3 % 2 != 0 ? 3 - turn_2 : turn_2;
            multiply(state_30 + down * 4 + across_3 * 16, a[step % 2] + down * 4, b[step % 2] + across_3 * 2);
          }
        }
      }
      from = from + s64(u64(1) * 64);
      from_2 = from_2 + s64(u64(u32(p.b.column_stride)) * 64);
    }
  }
  #pragma unroll 1
  for (u32 turn = streamed; turn < iterations; ++turn) {
    const s32 k = s32(u32(multiplied_23) + turn);
    #pragma unroll
    for (u32 step = 0; step < 4; ++step) {
      if (step == 3) {
        copy_commit();
        copy_wait<1>();
        __syncthreads();
        advance(ring);
      }
      const u32 next_step = (step + 1) % 4;
      #pragma unroll
      for (u32 call = 0; call < 4; ++call) {
        ldmatrix(a[next_step % 2] + call * 4, ((address_of(shared_at<bf16>(0)) + (ring.stage * 8192 + swizzle<3, 3, 3>(threadIdx.x % 32 % 8 * 64 + threadIdx.x % 32 / 16 * 8) + threadIdx.x % 32 / 8 % 2 * 512 + threadIdx.x / 32 % 4 % 2 * 4096) * 2) ^ (swizzle<3, 3, 3>(next_step * 16) * 2)) + call * 2048);
      }
      #pragma unroll
      for (u32 call = 0; call < 4; ++call) {
        ldmatrix_transposed(b[next_step % 2] + call * 4, ((address_of(shared_at<bf16>(49152)) + (ring.stage * 8192 + swizzle<3, 3, 3>(threadIdx.x % 32 % 8 * 64 + threadIdx.x % 32 / 16 * 8) + threadIdx.x % 32 / 8 % 2 * 512 + threadIdx.x / 32 % 4 / 2 * 4096) * 2) ^ (swizzle<3, 3, 3>(call * 16) * 2)) + next_step * 2048);
      }
      if (step < 3) {
        if (u32(least_25) - u32(k) > 2) {
          const s32 ahead = u32(k) + 2;
          const s32 multiplied_5_2 = times(i, 128);
          const u32 first_row_3 = u32(multiplied_5_2) + threadIdx.x / 8;
          const s32 multiplied_32_2 = times(ahead, 64);
          const u32 first_column_3 = u32(multiplied_32_2) + threadIdx.x % 8 * 8;
          const u32 first_row_4 = kept(first_row_3);
          const u64 stride = kept(u64(u32(p.a.row_stride)));
          const u32 first_column_4 = kept(first_column_3);
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            const u32 row = first_row_4 + vector * 16;
            const u32 batch = u32(matrix_3);
            if (vector % 3 == step) {
              copy_async<16>(address_of(shared_at<bf16>(0)) + (previous_stage(ring) * 8192 + swizzle<3, 3, 3>(threadIdx.x % 64 * 8) + threadIdx.x / 64 * 512 + vector * 1024) * 2, (const bf16*)p.a.start + s64(u64(s32(first_row_4)) * stride + u64(vector * 16) * stride + u64(s32(first_column_4)) + u64(s32(u32(matrix_3))) * u64(p.a.batch_stride)), row < p.m && first_column_4 < p.k && batch < p.batches ? min(p.k - first_column_4, u32(8)) * 2 : 0);
            }
          }
          const s32 multiplied_7_2 = times(j, 128);
          const u32 first_row_5 = u32(multiplied_7_2) + threadIdx.x % 16 * 8;
          const s32 multiplied_35_2 = times(ahead, 64);
          const u32 first_column_5 = u32(multiplied_35_2) + threadIdx.x / 16;
          const u32 first_row_6 = kept(first_row_5);
          const u32 first_column_6 = kept(first_column_5);
          const u64 stride_2 = kept(u64(u32(p.b.column_stride)));
          #pragma unroll
          for (u32 vector = 0; vector < 8; ++vector) {
            const u32 column = first_column_6 + vector * 8;
            const u32 batch = u32(matrix_3);
            if ((vector + 1) % 3 == step) {
              copy_async<16>(address_of(shared_at<bf16>(49152)) + (previous_stage(ring) * 8192 + swizzle<3, 3, 3>(threadIdx.x % 8 * 8 + threadIdx.x / 16 * 64) + threadIdx.x / 8 % 2 * 4096 + vector * 512) * 2, (const bf16*)p.b.start + s64(u64(s32(first_row_6)) + u64(s32(first_column_6)) * stride_2 + u64(vector * 8) * stride_2 + u64(s32(u32(matrix_3))) * u64(p.b.batch_stride)), first_row_6 < p.n && column < p.k && batch < p.batches ? min(p.n - first_row_6, u32(8)) * 2 : 0);
            }
          }
        }
      }
      #pragma unroll
      for (u32 across_3 = 0; across_3 < 8; ++across_3) {
        #pragma unroll
        for (u32 turn_2 = 0; turn_2 < 4; ++turn_2) {
          const u32 down = across_3 % 2 != 0 ? 3 - turn_2 : turn_2;
          multiply(state_30 + down * 4 + across_3 * 16, a[step % 2] + down * 4, b[step % 2] + across_3 * 2);
        }
      }
    }
  }
  const s32 multiplied_47 = times(i, 128);
  const s32 multiplied_49 = times(j, 128);
  // each warp's part of the store of 16 x 64 in shared memory, (row, column) -> offset: Sw<3,3,3> o 0 o ((8,2),(64,1)):((64,512),(1,0))
  // The warps' buffers lie where the stages were.
  copy_wait<0>();
  __syncthreads();
  // the store of 128 x 128, (thread, value) -> column-major index: ((8,4,2,2),(8,16)):((1024,1,64,8192),(128,4))
  const u32 first_row_3 = u32(multiplied_47) + threadIdx.x / 8 % 4 + threadIdx.x / 32 % 2 * 64;
  const u32 first_column_3 = u32(multiplied_49) + threadIdx.x % 8 * 8 + threadIdx.x / 64 * 64;
  bf16* const buffer = shared_at<bf16>(0) + warp * 1024;
  #pragma unroll
  for (u32 chunk = 0; chunk < 4; ++chunk) {
    f32 results[32];
    #pragma unroll
    for (u32 value = 0; value < 32; ++value) {
      results[value] = f32(p.alpha) * state_30[value % 4 + value / 4 * 16 + chunk * 4];
    }
    u32 words[16];
    #pragma unroll
    for (u32 word = 0; word < 16; ++word) {
      words[word] = packed<bf16>(results, word);
    }
    #pragma unroll
    for (u32 call = 0; call < 16; ++call) {
      store_words<1>(buffer + (swizzle<3, 3, 3>(threadIdx.x % 32 % 4 * 2 + threadIdx.x % 32 / 4 * 64) ^ swizzle<3, 3, 3>(call / 2 * 8)) + call % 2 * 512, words + call);
    }
    __syncwarp();
    const u32 first_row_4 = kept(first_row_3 + chunk * 16);
    const u64 stride = kept(u64(p.c.row_stride));
    const u32 first_column_4 = kept(first_column_3);
    #pragma unroll
    for (u32 call = 0; call < 4; ++call) {
      const Vector<bf16, 8> vector = vector_at<8>(buffer + swizzle<3, 3, 3>(threadIdx.x % 32 * 8 + call % 2 * 256) + call / 2 * 512);
      const u32 row = first_row_4 + call * 4;
      const u32 batch = u32(matrix);
      if (row < p.m && first_column_4 < p.n && batch < p.batches * p.splits) {
        vector_at<8>((bf16*)p.c.start + s64(u64(s32(first_row_4)) * stride + u64(call * 4) * stride + u64(s32(first_column_4)) + u64(s32(u32(matrix))) * u64(p.c.batch_stride))) = vector;
      }
    }
    __syncwarp();
  }
}
