// 4-bit weights, two at a time.

DEVICE u32 multiply_add_pairs(bf16, u32 a, u32 b, u32 c) {
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}
DEVICE u32 multiply_add_pairs(f16, u32 a, u32 b, u32 c) {
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// In a float of 2^FRACTION_BITS, the last bit is worth 1. These are that float, 1, and minus the sum of that float and 8.
template <class T> struct NibbleFloats;
template <> struct NibbleFloats<bf16> { static constexpr u32 POWER = 0x4300, ONE = 0x3f80, OFFSET = 0xc308; };
template <> struct NibbleFloats<f16> { static constexpr u32 POWER = 0x6400, ONE = 0x3c00, OFFSET = 0xe408; };

// The nibbles at the bits `shift` and `shift + 16`, each less 8 and times the scale. Only the last step rounds.
template <class T> DEVICE u32 dequantised(u32 word, u32 shift, T scale) {
  using Floats = NibbleFloats<T>;
  constexpr u32 TWICE = 0x10001, MINUS_ZERO = 0x8000;
  u32 pair;
  // (word & mask) | power, as one instruction.
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(pair) : "r"(word >> shift), "n"(0xf * TWICE), "n"(Floats::POWER * TWICE));
  pair = multiply_add_pairs(scale, pair, Floats::ONE * TWICE, Floats::OFFSET * TWICE);
  return multiply_add_pairs(scale, pair, scale.bits * TWICE, MINUS_ZERO * TWICE);
}
