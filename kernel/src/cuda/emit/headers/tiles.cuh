// The arithmetic of the kernel language. Every result is defined, and integers wrap.

DEVICE s32 minus(s32 a, s32 b) { return u32(a) - u32(b); }
DEVICE s32 negated(s32 a) { return 0 - u32(a); }
DEVICE s32 magnitude(s32 a) { return a < 0 ? negated(a) : a; }
DEVICE s32 quotient(s32 a, s32 b) { return b == 0 ? 0 : b == -1 ? negated(a) : a / b; }
DEVICE s32 remainder_of(s32 a, s32 b) { return b == 0 ? a : b == -1 ? 0 : a % b; }

// These three are for a divisor that is not a constant. The slow part depends on the divisor alone and cannot fail, so the
// compiler moves it out of loops. Its estimate is at most 1 too small.
DEVICE u32 quotient_by_variable(u32 a, u32 b) {
  const u32 estimate = __umulhi(a, 0xffffffff / max(b, 1u));
  return estimate + (a - estimate * b >= b);
}
DEVICE s32 quotient_by_variable(s32 a, s32 b) {
  const s32 size = quotient_by_variable(u32(magnitude(a)), u32(magnitude(b)));
  return b == 0 ? 0 : (a ^ b) < 0 ? negated(size) : size;
}
DEVICE s32 remainder_by_variable(s32 a, s32 b) { return minus(a, times(quotient_by_variable(a, b), b)); }

DEVICE s32 shifted_left(s32 a, s32 count) { return u32(a) << (count & 31); }
DEVICE s32 shifted_right(s32 a, s32 count) { return a >> (count & 31); }
DEVICE s32 lesser(s32 a, s32 b) { return min(a, b); }
DEVICE s32 greater(s32 a, s32 b) { return max(a, b); }
DEVICE s32 complement(s32 a) { return ~a; }
template <class T> DEVICE T both(T a, T b) { return a & b; }
template <class T> DEVICE T either(T a, T b) { return a | b; }
template <class T> DEVICE T exactly_one(T a, T b) { return a ^ b; }

DEVICE f32 float_from_bits(u32 bits) { return __uint_as_float(bits); }
DEVICE f32 infinite() { return __uint_as_float(0x7f800000); }
DEVICE f32 negated(f32 x) { return -x; }
DEVICE f32 magnitude(f32 x) { return fabsf(x); }
// These two give NaN if either operand is NaN.
DEVICE f32 lesser(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
DEVICE f32 greater(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// The compiler never fuses these two with a neighbour. So values that must be the same in several threads are.
DEVICE f32 rounded_sum(f32 a, f32 b) { return __fadd_rn(a, b); }
DEVICE f32 rounded_product(f32 a, f32 b) { return __fmul_rn(a, b); }

// These are accurate to a few units in the last place. The exact forms would be calls, which stall the tensor cores.
DEVICE f32 quotient(f32 a, f32 b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
DEVICE f32 quick_exp2(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE f32 quick_log2(f32 x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE f32 quick_sqrt(f32 x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE f32 quick_rsqrt(f32 x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE f32 quick_recip(f32 x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
DEVICE f32 quick_exp(f32 x) { return quick_exp2(x * 1.442695f); }
DEVICE f32 gelu(f32 x) { return bounded_below(x) * (0.5f * erfcf(x * -0.70710677f)); }

// The operations that f64 has.
DEVICE f64 greater(f64 a, f64 b) { return a > b || a != a ? a : b; }
DEVICE f64 quick_exp2(f64 x) { return exp2(x); }
DEVICE f64 quick_recip(f64 x) { return 1 / x; }
DEVICE f64 gelu(f64 x) { return bounded_below(x) * (0.5 * erfc(x * -0.7071067811865476)); }

// Rounds towards zero. It saturates, and gives 0 for NaN.
DEVICE s32 truncated(f32 x) {
  s32 integer;
  asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(integer) : "f"(x));
  return integer;
}

// FP8, without the instructions of sm_89. Moved to the place of an f32's, its exponent is 120 too small.
DEVICE f32 widen_e4m3(e4m3 value) {
  const u32 sign = u32(value.bits & 0x80) << 24, rest = value.bits & 0x7f;
  return rest == 0x7f ? __uint_as_float(0x7fffffff) : __uint_as_float(sign | rest << 20) * 0x1p120f;
}
DEVICE e4m3 narrow_e4m3(f32 x) {
  const f32 size = fminf(fabsf(x), 448);
  const u32 bits = __float_as_uint(size);
  const u32 normal = (bits + 0x7ffff + (bits >> 20 & 1) >> 20) - (120 << 3);
  const u32 rest = x != x ? 0x7f : size < 0x1p-6f ? u32(rintf(size * 0x1p9f)) : normal;
  return e4m3{u8(__float_as_uint(x) >> 24 & 0x80 | rest)};
}

// The swizzle of an operand in global memory, whose shift may have either sign.
template <u32 BITS, u32 BASE, s32 SHIFT> DEVICE u64 swizzle_wide(u64 offset) {
  constexpr u64 LOW_BITS = (1ull << BITS) - 1 << BASE;
  if constexpr (SHIFT < 0) return offset ^ (offset & LOW_BITS) << -SHIFT;
  else return offset ^ (offset >> SHIFT & LOW_BITS);
}

// The value of the lane whose number differs from this one's in these bits.
template <class T> DEVICE T shuffle_across(T value, u32 bits) { return __shfl_xor_sync(0xffffffff, value, bits); }

// Whether this holds in any lane of the warp.
DEVICE bool in_any_lane(bool condition) { return __any_sync(0xffffffff, condition); }

// The same word, which the compiler must compute here and keep.
template <class T> DEVICE T kept(T word) {
  asm volatile("" : "+r"(word));
  return word;
}
DEVICE u64 kept(u64 number) {
  asm volatile("" : "+l"(number));
  return number;
}

// A 0 that the compiler cannot foresee. All lanes must call it.
DEVICE u32 unforeseen_zero() { return shuffle_across(threadIdx.x, 1) ^ threadIdx.x ^ 1; }

// A barrier for the first THREADS threads of the block.
template <u32 THREADS> DEVICE void sync_first() { asm volatile("bar.sync 1, %0;" : : "n"(THREADS) : "memory"); }

// Elements in words. Types of under 32 bits move as words, which the compiler would otherwise take apart.

DEVICE u32 bits_of(f32 value) { return __float_as_uint(value); }
DEVICE u32 bits_of(s32 value) { return value; }
DEVICE u32 bits_of(s8 value) { return u8(value); }
DEVICE u32 bits_of(u8 value) { return value; }
DEVICE u32 bits_of(bool value) { return value; }
template <class T> DEVICE u32 bits_of(T value) { return value.bits; }

DEVICE void set_bits(f32& value, u32 bits) { value = __uint_as_float(bits); }
DEVICE void set_bits(s32& value, u32 bits) { value = bits; }
DEVICE void set_bits(s8& value, u32 bits) { value = bits; }
DEVICE void set_bits(u8& value, u32 bits) { value = bits; }
DEVICE void set_bits(bool& value, u32 bits) { value = bits & 1; }
template <class T> DEVICE void set_bits(T& value, u32 bits) { value.bits = bits; }

// The element that another lane of the warp has.
template <class T> DEVICE T element_of_lane(T value, u32 lane) {
  set_bits(value, shuffle(bits_of(value), lane));
  return value;
}
DEVICE f64 element_of_lane(f64 value, u32 lane) { return shuffle(value, lane); }

// Word `word` of `elements` as an array of `T`. Elements that are wider than `T` are rounded to it, two at a time.
template <class T, class From> DEVICE u32 packed(const From* elements, u32 word) {
  if constexpr (sizeof(From) > sizeof(T)) return word_of<T>(elements, word);
  else {
    u32 bits = 0;
    #pragma unroll
    for (u32 i = 0; i < 4 / sizeof(T); ++i) bits |= bits_of(elements[word * (4 / sizeof(T)) + i]) << 8 * sizeof(T) * i;
    return bits;
  }
}

// The 16-bit element with this number, of words that each hold two.
template <class T> DEVICE T unpacked(const u32* words, u32 number) { return T{u16(words[number / 2] >> number % 2 * 16)}; }

// Stores COUNT elements with one instruction, and rounds them as `packed` does.
template <u32 COUNT, class T, class From> DEVICE void store_elements(T* to, const From* elements) {
  constexpr u32 WORDS = COUNT * sizeof(T) / 4;
  if constexpr (WORDS > 0) {
    u32 words[WORDS];
    #pragma unroll
    for (u32 word = 0; word < WORDS; ++word) words[word] = packed<T>(elements, word);
    store_words<WORDS>(to, words);
  } else if constexpr (sizeof(From) > sizeof(T)) *to = narrow<T>(elements[0]);
  else if constexpr (COUNT == 1) *to = elements[0];
  else *reinterpret_cast<u16*>(to) = bits_of(elements[0]) | bits_of(elements[1]) << 8;
}

// Loads COUNT elements with one instruction. If they are not `inside`, it reads nothing and each gets the bits `padding`.
template <u32 COUNT, class T> DEVICE void load_elements(T* elements, const T* from, bool inside, u32 padding) {
  constexpr u32 PER_WORD = 4 / sizeof(T), WORDS = (COUNT + PER_WORD - 1) / PER_WORD;
  Vector<u32, WORDS> words;
  #pragma unroll
  for (u32 word = 0; word < WORDS; ++word) words.at[word] = padding * (PER_WORD == 1 ? 1 : PER_WORD == 2 ? 0x10001 : 0x1010101);
  if (inside) {
    if constexpr (COUNT >= PER_WORD) words = *reinterpret_cast<const Vector<u32, WORDS>*>(from);
    else if constexpr (COUNT * sizeof(T) == 2) words.at[0] = *reinterpret_cast<const u16*>(from);
    else words.at[0] = *reinterpret_cast<const u8*>(from);
  }
  #pragma unroll
  for (u32 i = 0; i < COUNT; ++i) set_bits(elements[i], words.at[i / PER_WORD] >> i % PER_WORD * 8 * sizeof(T));
}

// The same two for f64, whose padding is 0.
template <u32 COUNT> DEVICE void store_elements(f64* to, const f64* elements) {
  Vector<f64, COUNT> vector;
  #pragma unroll
  for (u32 i = 0; i < COUNT; ++i) vector.at[i] = elements[i];
  vector_at<COUNT>(to) = vector;
}

template <u32 COUNT> DEVICE void load_elements(f64* elements, const f64* from, bool inside, u32) {
  Vector<f64, COUNT> vector = {};
  if (inside) vector = *reinterpret_cast<const Vector<f64, COUNT>*>(from);
  #pragma unroll
  for (u32 i = 0; i < COUNT; ++i) elements[i] = vector.at[i];
}
