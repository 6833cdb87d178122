// Conversions. Each rounds to nearest, and a pair has its first element in the low half.

DEVICE f32 widen(bf16 value) { return __uint_as_float(u32(value.bits) << 16); }
DEVICE f32 widen(f16 value) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

template <class T> DEVICE u32 narrow_pair(f32 first, f32 second);
template <> DEVICE u32 narrow_pair<bf16>(f32 first, f32 second) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}
template <> DEVICE u32 narrow_pair<f16>(f32 first, f32 second) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

template <class T> DEVICE T narrow(f32 value) { return T{u16(narrow_pair<T>(value, 0))}; }

// Arithmetic. Integers wrap.

DEVICE f32 multiply_add(f32 a, f32 b, f32 c) { return fmaf(a, b, c); }
DEVICE f64 multiply_add(f64 a, f64 b, f64 c) { return fma(a, b, c); }
DEVICE s32 multiply_add(s32 a, s32 b, s32 c) { return u32(a) * u32(b) + u32(c); }
template <class T> DEVICE T times(T a, T b) { return a * b; }
template <class T> DEVICE T plus(T a, T b) { return a + b; }
DEVICE s32 times(s32 a, s32 b) { return u32(a) * u32(b); }
DEVICE s32 plus(s32 a, s32 b) { return u32(a) + u32(b); }

// Replaces -inf with the lowest finite number. An activation is `x` times a weight that is 0 at -inf, and with this in
// place of `x` that product is 0 and not NaN. NaN becomes a number too, but its weight is NaN, so the product still is.
DEVICE f32 bounded_below(f32 x) { return fmaxf(x, -3.4028234e38f); }
DEVICE f64 bounded_below(f64 x) { return fmax(x, -1.7976931348623157e308); }

// One instruction, with a relative error of up to 2^-11.
DEVICE f32 quick_tanh(f32 x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

// Indices and shared memory.

template <u32 BITS, u32 BASE, u32 SHIFT> DEVICE u32 swizzle(u32 offset) {
  return offset ^ (offset >> SHIFT & ((1 << BITS) - 1) << BASE);
}

// Tells the compiler that a value is the same across the warp.
DEVICE u32 uniform(u32 value) { return __shfl_sync(0xffffffff, value, 0); }

// The value that another lane of the warp has.
template <class T> DEVICE T shuffle(T value, u32 lane) { return __shfl_sync(0xffffffff, value, lane); }

extern __shared__ __align__(1024) u8 shared_memory[];

template <class T> DEVICE T* shared_at(u32 bytes) { return reinterpret_cast<T*>(shared_memory + bytes); }

// The 32-bit address that PTX takes for shared memory.
DEVICE u32 address_of(const void* shared) { return __cvta_generic_to_shared(shared); }

template <u32 COUNT, class T> DEVICE Vector<T, COUNT>& vector_at(T* first) {
  return *reinterpret_cast<Vector<T, COUNT>*>(first);
}

// Converts `values` to an array of `T`, and gives the 32-bit word of that array with this number.
template <class T, class Wide> DEVICE u32 word_of(const Wide* values, u32 word) {
  if constexpr (sizeof(T) == 2) return narrow_pair<T>(values[2 * word], values[2 * word + 1]);
  else return reinterpret_cast<const u32&>(values[word]);
}

template <u32 COUNT> DEVICE void store_words(void* to, const u32* words) {
  Vector<u32, COUNT> vector;
  #pragma unroll
  for (u32 i = 0; i < COUNT; ++i) vector.at[i] = words[i];
  vector_at<COUNT>(static_cast<u32*>(to)) = vector;
}

// A position in a ring of buffers. The phase flips on each lap.
template <u32 STAGES> struct Ring { u32 stage, phase; };

template <u32 STAGES> DEVICE u32 previous_stage(const Ring<STAGES>& ring) {
  return ring.stage == 0 ? STAGES - 1 : ring.stage - 1;
}

template <u32 STAGES> DEVICE void advance(Ring<STAGES>& ring) {
  if (++ring.stage == STAGES) {
    ring.stage = 0;
    ring.phase ^= 1;
  }
}

// From sm_90 on, a kernel may start before the one ahead of it in the stream has ended. It must call this before it
// touches global memory, and the next kernel may then start in turn.
DEVICE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" : : : "memory");
#endif
}
