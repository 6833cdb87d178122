// What CUDA provides with no header, for a kernel that the host's compiler builds. It includes nothing, to compile
// quickly.

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((condition) ? void() : emulator::fail("an assumption is false"))
#define __trap() emulator::fail("a trap")
#define threadIdx (emulator::Index{emulator::place(emulator::THREAD)})
#define blockIdx (emulator::Index{emulator::place(emulator::BLOCK)})
#define blockDim (emulator::Index{emulator::place(emulator::THREADS)})
#define gridDim (emulator::Index{emulator::place(emulator::BLOCKS)})
#define shared_memory (*emulator_shared_memory())

#include "runtime/interface.h"

namespace emulator {

struct Index {
  unsigned x;
};

// An input of an `asm` statement, as the bits of its register.
template <class T>
inline Bits bits(T value) {
  return Bits(value);
}
inline Bits bits(float value) { return __builtin_bit_cast(unsigned, value); }
inline Bits bits(double value) { return __builtin_bit_cast(Bits, value); }

template <class T>
inline Operand input(T& variable) {
  return {nullptr, bits(variable), &variable};
}
template <class T>
inline Operand input(const T&& value) {
  return {nullptr, bits(value), nullptr};
}

template <class T>
inline T shuffle(unsigned mask, T value, unsigned lane) {
  const Bits theirs = exchange(mask, bits(value), lane);
  if constexpr (sizeof(T) == 8) return __builtin_bit_cast(T, theirs);
  else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(T, unsigned(theirs));
  else return T(theirs);
}

template <unsigned... NUMBERS>
struct Numbers {};

template <class... Parameters, unsigned... NUMBERS>
__attribute__((no_sanitize_address)) void call(void (*kernel)(Parameters...), const Argument* arguments,
                                               Numbers<NUMBERS...>) {
  const Bits sizes[] = {sizeof(Parameters)..., 0};
  enter(__builtin_frame_address(0), sizes, sizeof...(Parameters));
  kernel(*static_cast<const Parameters*>(arguments[NUMBERS].bytes)...);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), const Argument* arguments) {
  call(kernel, arguments, Numbers<__integer_pack(sizeof...(Parameters))...>{});
}

}  // namespace emulator

inline void __syncthreads() { emulator::sync_threads(); }
inline void __syncwarp(unsigned mask = ~0u) { emulator::sync_warp(mask); }
template <class T>
inline T __shfl_sync(unsigned mask, T value, int lane) {
  return emulator::shuffle(mask, value, lane);
}
template <class T>
inline T __shfl_xor_sync(unsigned mask, T value, int flipped) {
  return emulator::shuffle(mask, value, threadIdx.x ^ flipped);
}
inline unsigned __ballot_sync(unsigned mask, int predicate) { return emulator::ballot(mask, predicate); }
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) == mask; }
inline unsigned atomicInc(unsigned* word, unsigned last) {
  return emulator::atomic(emulator::Atomic::Increment, word, last);
}
inline unsigned atomicAdd(unsigned* word, unsigned addend) {
  return emulator::atomic(emulator::Atomic::Add, word, addend);
}
inline int atomicAdd(int* word, int addend) { return emulator::atomic(emulator::Atomic::Add, word, addend); }
inline float atomicAdd(float* word, float addend) {
  return __builtin_bit_cast(float, emulator::atomic(emulator::Atomic::AddFloat, word, emulator::bits(addend)));
}
inline unsigned long __cvta_generic_to_shared(const void* pointer) { return emulator::shared_address(pointer); }
template <class T>
inline T __ldg(const T* from) {
  return *from;
}

inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return emulator::Bits(a) * b >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (emulator::Bits(high) << 32 | low) >> shift % 32;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const emulator::Bits bytes = emulator::Bits(high) << 32 | low;
  unsigned result = 0;
  for (unsigned i = 0; i < 4; ++i) result |= (bytes >> (selectors >> 4 * i & 7) * 8 & 0xff) << 8 * i;
  return result;
}

// Of a signed and an unsigned integer, CUDA compares both as unsigned.
#define EMULATOR_MIN_MAX(Result, A, B) \
  inline Result min(A a, B b) { return (Result)a < (Result)b ? a : b; } \
  inline Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }
#define EMULATOR_INTEGERS(Signed) \
  EMULATOR_MIN_MAX(Signed, Signed, Signed) \
  EMULATOR_MIN_MAX(unsigned Signed, unsigned Signed, unsigned Signed) \
  EMULATOR_MIN_MAX(unsigned Signed, Signed, unsigned Signed) \
  EMULATOR_MIN_MAX(unsigned Signed, unsigned Signed, Signed) \
  inline Signed abs(Signed a) { return a < 0 ? -a : a; }
EMULATOR_INTEGERS(int)
EMULATOR_INTEGERS(long long)

extern "C" {
float fmaf(float, float, float), fminf(float, float), fmaxf(float, float), copysignf(float, float);
float fabsf(float), floorf(float), ceilf(float), truncf(float), rintf(float), sqrtf(float);
float expf(float), exp2f(float), logf(float), log2f(float), tanhf(float), erff(float), erfcf(float);
double fma(double, double, double), fmin(double, double), fmax(double, double), exp2(double), erfc(double);
}
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline float erfc(float x) { return erfcf(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
