// Copies to shared memory. Only the first `present` bytes are read; the others become zeros.

template <u32 BYTES> DEVICE void copy_async(u32 to, const void* from, u32 present) {
  if constexpr (BYTES == 16) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" : : "r"(to), "l"(from), "r"(present));
  } else {
    asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2, %3;"
                 : : "r"(to), "l"(from), "n"(BYTES), "r"(present));
  }
}

DEVICE void copy_commit() { asm volatile("cp.async.commit_group;"); }

template <u32 PENDING> DEVICE void copy_wait() { asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory"); }

// Loads of fragments.

DEVICE void ldmatrix(u32* to, u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(row));
}

DEVICE void ldmatrix_transposed(u32* to, u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(row));
}

DEVICE void load_vector(f32* to, u32 from) {
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(to[0]), "=f"(to[1]), "=f"(to[2]), "=f"(to[3]) : "r"(from));
}

DEVICE void load_vector(f64* to, u32 from) { asm volatile("ld.shared.f64 %0, [%1];" : "=d"(to[0]) : "r"(from)); }

DEVICE void load_vector(u32* to, u32 from) { asm volatile("ld.shared.u32 %0, [%1];" : "=r"(to[0]) : "r"(from)); }

// Rounds an f32 to the nearest tf32. Tensor cores would truncate it.
DEVICE void round_to_tf32(u32& bits) { asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits))); }
