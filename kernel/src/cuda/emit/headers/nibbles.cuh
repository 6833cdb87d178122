// 4-bit weights, two at a time. Each `dequantised` takes the nibbles at the bits `shift` and `shift + 16`, and gives each less
// 8 and times the scale. It rounds once. A nibble is masked at bit 0 or 4 of its half, so a word needs only one shift.

DEVICE u32 twice(u32 bits) { return bits * 0x10001; }

DEVICE u32 bf16_multiply_add(u32 a, u32 b, u32 c) {
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}
DEVICE u32 f16_multiply_add(u32 a, u32 b, u32 c) {
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// The bits of a small integer are a bf16 that is 2^133 times smaller. The scale makes up for 2^120 of that, so it must be
// under 256, and the results are 2^13 times too small.
DEVICE u32 dequantised(u32 word, u32 shift, bf16 scale) {
  constexpr u32 MINUS_ZERO = 0x8000, ONE = 0x3f80, DOUBLING = 0x80;
  const auto scale_times = [=](u32 factor) { return bf16_multiply_add(twice(scale.bits), twice(factor), twice(MINUS_ZERO)); };
  const u32 place = shift % 8;
  const u32 factor = scale_times(ONE + (120 - place) * DOUBLING);
  const u32 eight_less = scale_times(MINUS_ZERO + ONE + 3 * DOUBLING - 13 * DOUBLING);
  return bf16_multiply_add(word >> (shift - place) & twice(0xf << place), factor, eight_less);
}

// In an f16 of 1024 the last bit is worth 1, and in one of 64 that holds for the fifth.
DEVICE u32 dequantised(u32 word, u32 shift, f16 scale) {
  constexpr u32 MINUS_ZERO = 0x8000, ONE = 0x3c00, DOUBLING = 0x400;
  const u32 place = shift % 8;
  const u32 power = ONE + (10 - place) * DOUBLING;
  u32 pair;
  // (word & mask) | power, as one instruction.
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(pair) : "r"(word >> (shift - place)), "r"(twice(0xf << place)), "r"(twice(power)));
  pair = f16_multiply_add(pair, twice(ONE), twice(MINUS_ZERO + power + (8 << place)));
  return f16_multiply_add(pair, twice(scale.bits), twice(MINUS_ZERO));
}
