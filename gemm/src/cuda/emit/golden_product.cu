// C = alpha * A * B + beta * C for sm_90a. A is (M,K) and B is (N,K).
// Launch at most one block a multiprocessor, with 384 threads and 230464 bytes of shared memory.
//
// tile (BM,BN,BK,stage)            (128,256,64,4)
// warpgroups (M,N)                 (2,1):(1,0)
// shared A (BM,BK,stage)           Sw<3,3,3> o 0 o ((8,16),(64,1),(1,4)):((64,512),(1,0),(0,8192))
// shared B (BN,BK,stage)           Sw<3,3,3> o 0 o ((64,4),(8,8),(1,4)):((1,4096),(64,512),(0,16384))
// sums (thread,value)              ((4,8,4),(2,2,32)):((128,1,16),(64,8,512))
// shared C (M,N,buffer,warpgroup)  Sw<3,3,3> o 0 o ((8,8),(64,1),(1,2),(1,2)):((64,512),(1,0),(0,4096),(0,8192))

#include "prelude.cuh"

typedef bf16 Output;

// sums = A * B, or with `add` sums += A * B.
DEVICE void wgmma(float (&sums)[128], u64 a, u64 b, bool add) {
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %130, 0;"
    "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {"
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63,"
    "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79,"
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95,"
    "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111,"
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
    "}, %128, %129, add, 1, 1, 0, 1; }"
    : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]), "+f"(sums[4]), "+f"(sums[5]),
      "+f"(sums[6]), "+f"(sums[7]), "+f"(sums[8]), "+f"(sums[9]), "+f"(sums[10]), "+f"(sums[11]),
      "+f"(sums[12]), "+f"(sums[13]), "+f"(sums[14]), "+f"(sums[15]), "+f"(sums[16]), "+f"(sums[17]),
      "+f"(sums[18]), "+f"(sums[19]), "+f"(sums[20]), "+f"(sums[21]), "+f"(sums[22]), "+f"(sums[23]),
      "+f"(sums[24]), "+f"(sums[25]), "+f"(sums[26]), "+f"(sums[27]), "+f"(sums[28]), "+f"(sums[29]),
      "+f"(sums[30]), "+f"(sums[31]), "+f"(sums[32]), "+f"(sums[33]), "+f"(sums[34]), "+f"(sums[35]),
      "+f"(sums[36]), "+f"(sums[37]), "+f"(sums[38]), "+f"(sums[39]), "+f"(sums[40]), "+f"(sums[41]),
      "+f"(sums[42]), "+f"(sums[43]), "+f"(sums[44]), "+f"(sums[45]), "+f"(sums[46]), "+f"(sums[47]),
      "+f"(sums[48]), "+f"(sums[49]), "+f"(sums[50]), "+f"(sums[51]), "+f"(sums[52]), "+f"(sums[53]),
      "+f"(sums[54]), "+f"(sums[55]), "+f"(sums[56]), "+f"(sums[57]), "+f"(sums[58]), "+f"(sums[59]),
      "+f"(sums[60]), "+f"(sums[61]), "+f"(sums[62]), "+f"(sums[63]), "+f"(sums[64]), "+f"(sums[65]),
      "+f"(sums[66]), "+f"(sums[67]), "+f"(sums[68]), "+f"(sums[69]), "+f"(sums[70]), "+f"(sums[71]),
      "+f"(sums[72]), "+f"(sums[73]), "+f"(sums[74]), "+f"(sums[75]), "+f"(sums[76]), "+f"(sums[77]),
      "+f"(sums[78]), "+f"(sums[79]), "+f"(sums[80]), "+f"(sums[81]), "+f"(sums[82]), "+f"(sums[83]),
      "+f"(sums[84]), "+f"(sums[85]), "+f"(sums[86]), "+f"(sums[87]), "+f"(sums[88]), "+f"(sums[89]),
      "+f"(sums[90]), "+f"(sums[91]), "+f"(sums[92]), "+f"(sums[93]), "+f"(sums[94]), "+f"(sums[95]),
      "+f"(sums[96]), "+f"(sums[97]), "+f"(sums[98]), "+f"(sums[99]), "+f"(sums[100]), "+f"(sums[101]),
      "+f"(sums[102]), "+f"(sums[103]), "+f"(sums[104]), "+f"(sums[105]), "+f"(sums[106]), "+f"(sums[107]),
      "+f"(sums[108]), "+f"(sums[109]), "+f"(sums[110]), "+f"(sums[111]), "+f"(sums[112]), "+f"(sums[113]),
      "+f"(sums[114]), "+f"(sums[115]), "+f"(sums[116]), "+f"(sums[117]), "+f"(sums[118]), "+f"(sums[119]),
      "+f"(sums[120]), "+f"(sums[121]), "+f"(sums[122]), "+f"(sums[123]), "+f"(sums[124]), "+f"(sums[125]),
      "+f"(sums[126]), "+f"(sums[127])
    : "l"(a), "l"(b), "r"(u32(add)));
}

extern "C" __global__ void __launch_bounds__(384, 1) product(
    const __grid_constant__ TensorMap map_a,
    const __grid_constant__ TensorMap map_b,
    const __grid_constant__ TensorMap map_c,
    Output* c, i64 row_stride, i64 column_stride, u32 m, u32 n, u32 k, float alpha, float beta) {
  const u32 shared = shared_start<1024>();
  const u32 shared_a = shared;
  const u32 shared_b = shared + 65536;
  // A stage's `full` barrier waits for its bytes, and its `empty` barrier for each consumer warp.
  const u32 full = shared + 229376;
  const u32 empty = full + 32;
  if (threadIdx.x == 0) {
    #pragma unroll
    for (u32 stage = 0; stage < 4; ++stage) {
      barrier_init(full + stage * 8, 1);
      barrier_init(empty + stage * 8, 8);
    }
    fence_async_proxy();
  }
  __syncthreads();

  const u32 thread = threadIdx.x % 128;
  const u32 warpgroup = uniform(threadIdx.x / 128);
  const u32 tiles_down = (m + 127) / 128;
  const u32 tiles_across = (n + 255) / 256;
  const u32 k_tiles = (k + 63) / 64;
  Ring<4> ring;
  if (warpgroup == 2) {
    release_registers<40>();
    if (thread != 0) return;
    for (u32 tile = blockIdx.x; tile < tiles_down * tiles_across; tile += gridDim.x) {
      // Tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
      const u32 within = tile % (tiles_across * 16);
      const u32 top = tile / (tiles_across * 16) * 16;
      const u32 height = min(tiles_down - top, u32(16));
      const u32 tile_row = (top + within % height) * 128;
      const u32 tile_column = within / height * 256;
      for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile, ring.advance()) {
        barrier_wait(empty + ring.stage * 8, !ring.phase);
        // TMA fills what lies outside a matrix with zeros, and counts it.
        barrier_expect(full + ring.stage * 8, 49152);
        tma_load(shared_a + ring.stage * 16384, map_a, k_tile * 64, tile_row, full + ring.stage * 8);
        tma_load(shared_b + ring.stage * 32768, map_b, tile_column, k_tile * 64, full + ring.stage * 8);
        tma_load(shared_b + ring.stage * 32768 + 8192, map_b, tile_column + 64, k_tile * 64, full + ring.stage * 8);
        tma_load(shared_b + ring.stage * 32768 + 16384, map_b, tile_column + 128, k_tile * 64, full + ring.stage * 8);
        tma_load(shared_b + ring.stage * 32768 + 24576, map_b, tile_column + 192, k_tile * 64, full + ring.stage * 8);
      }
    }
  }
  else {
    claim_registers<232>();
    float sums[1][128] = {};
    const u32 shared_c = shared + 196608;
    Ring<2> buffers;
    for (u32 tile = blockIdx.x; tile < tiles_down * tiles_across; tile += gridDim.x) {
      // Tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.
      const u32 within = tile % (tiles_across * 16);
      const u32 top = tile / (tiles_across * 16) * 16;
      const u32 height = min(tiles_down - top, u32(16));
      const u32 tile_row = (top + within % height) * 128;
      const u32 tile_column = within / height * 256;
      for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile, ring.advance()) {
        barrier_wait(full + ring.stage * 8, ring.phase);
        wgmma_fence();
        #pragma unroll
        for (u32 step = 0; step < 4; ++step) {
          const u64 a = descriptor(0x4000004000010000, shared_a / 16 + warpgroup * 512 + step * 2 + ring.stage * 1024);
          const u64 b = descriptor(0x4000004002000000, shared_b / 16 + step * 128 + ring.stage * 2048);
          wgmma(sums[0], a, b, k_tile + step > 0);
        }
        wgmma_commit();
        // With one batch left in flight, the stage before this one has been read.
        wgmma_wait<1>();
        if (k_tile > 0 && thread % 32 == 0) {
          barrier_arrive(empty + ring.previous() * 8);
        }
      }
      wgmma_wait<0>();
      if (thread % 32 == 0) {
        barrier_arrive(empty + ring.previous() * 8);
      }
      #pragma unroll
      for (u32 value = 0; value < 128; ++value) {
        float& sum = sums[0][value];
        sum = alpha * settled(sum);
      }
      #pragma unroll
      for (u32 chunk = 0; chunk < 4; ++chunk) {
        if (thread == 0) {
          tma_store_wait<1>();
        }
        warpgroup_sync(warpgroup);
        #pragma unroll
        for (u32 part = 0; part < 4; ++part) {
          const u32 row = swizzle<3, 3, 3>(thread % 16 * 64 + thread / 16 % 2 * 8 + thread / 32 * 1024 + part * 16 + buffers.stage * 4096 + warpgroup * 8192);
          stmatrix<Output>(shared_c + row * 2, &sums[0][part * 8 + chunk * 32]);
        }
        fence_async_proxy();
        warpgroup_sync(warpgroup);
        if (thread == 0) {
          tma_store(map_c, tile_column + chunk * 32 % 2 + chunk * 32 / 4 * 8, tile_row + chunk * 32 / 2 % 2 * 8 + warpgroup * 64, shared_c + (buffers.stage * 4096 + warpgroup * 8192) * 2);
          tma_store_commit();
        }
        buffers.advance();
      }
    }
    // Shared memory must outlive the stores that read it.
    if (thread == 0) {
      tma_store_wait<0>();
    }
  }
}
