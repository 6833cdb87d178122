// Number formats, and the instructions that one thread runs on its registers. An approximation is as exact as the
// host's.

#pragma once

#include <cmath>

#include "ptx.h"

inline float as_float(u32 bits) { return __builtin_bit_cast(float, bits); }
inline u32 as_bits(float value) { return __builtin_bit_cast(u32, value); }

// The last bits of an f32, which tf32 lacks.
constexpr u32 TF32_SPARE_BITS = 13;

enum class Ties { ToEven, Away };

inline u32 nearest_tf32(u32 bits, Ties ties) {
  if (std::isnan(as_float(bits))) return 0x7fffe000;
  const bool tie_rounds_down = ties == Ties::ToEven && !(bits >> TF32_SPARE_BITS & 1);
  return (bits + (1 << (TF32_SPARE_BITS - 1)) - tie_rounds_down) >> TF32_SPARE_BITS << TF32_SPARE_BITS;
}

struct Format {
  const char* name;
  u32 bits;
  enum { Signed, Unsigned, Float } kind;
  u32 fraction_bits = 0;
  // The code of the largest finite number. The next is infinity, or in e4m3 NaN.
  u32 largest = 0;

  int bias() const { return (1 << (bits - fraction_bits - 2)) - 1; }

  double decode(u32 code) const {
    const u32 unused = 32 - bits;
    if (kind == Signed) return int32_t(code << unused) >> unused;
    if (kind == Unsigned) return code << unused >> unused;
    // The tensor cores truncate tf32.
    if (bits == 32) return as_float(fraction_bits ? code >> TF32_SPARE_BITS << TF32_SPARE_BITS : code);
    const u32 magnitude = code & ((1 << (bits - 1)) - 1);
    const double sign = code >> (bits - 1) & 1 ? -1 : 1;
    if (magnitude > largest) return magnitude == largest + 1 && bits == 16 ? sign * INFINITY : NAN;
    const int exponent = std::max<int>(magnitude >> fraction_bits, 1);
    const u32 significand = magnitude - ((exponent - 1) << fraction_bits);
    return sign * significand * as_float((exponent - bias() + 127) << 23) / (1 << fraction_bits);
  }

  // Rounds a float to nearest even. An integer must be whole already, and saturates, with 0 for NaN.
  u32 encode(double value, bool saturates) const {
    if (kind != Float) {
      const double lowest = kind == Signed ? -std::ldexp(1, bits - 1) : 0;
      return std::isnan(value) ? 0 : int64_t(std::clamp(value, lowest, lowest + std::ldexp(1, bits) - 1));
    }
    if (bits == 32) return as_bits(value);
    if (std::isnan(value)) return (1 << (bits - 1)) - 1;
    const int exponent = std::clamp(std::ilogb(value), 1 - bias(), bias() + 1);
    const double significand = std::nearbyint(std::ldexp(std::fabs(value), int(fraction_bits) - exponent));
    const double magnitude = significand + ((exponent + bias() - 1) << fraction_bits);
    return u32(std::min<double>(magnitude, largest + !saturates)) | std::signbit(value) << (bits - 1);
  }
};

inline const Format FORMATS[] = {
    {"f32", 32, Format::Float},
    {"tf32", 32, Format::Float, 10},
    {"f16", 16, Format::Float, 10, 0x7bff},
    {"bf16", 16, Format::Float, 7, 0x7f7f},
    {"e4m3", 8, Format::Float, 3, 0x7e},
    {"s32", 32, Format::Signed},
    {"u32", 32, Format::Unsigned},
    {"s8", 8, Format::Signed},
    {"u8", 8, Format::Unsigned},
};

// Takes the next qualifier as a format. With `count`, it may be a pair such as `f16x2`.
inline const Format* take_format(Qualifiers& qualifiers, u32* count = nullptr) {
  const std::string name = qualifiers.next();
  for (const Format& format : FORMATS) {
    const bool is_pair = count && name == format.name + std::string("x2");
    if (count) *count = is_pair ? 2 : 1;
    if (is_pair || name == format.name) return &format;
  }
  qualifiers.refuse();
}

inline Semantics convert(Qualifiers& qualifiers) {
  double (*round)(double) = [](double value) { return value; };
  if (qualifiers.take("rzi")) round = std::trunc;
  else if (qualifiers.take("rni")) round = std::nearbyint;
  else if (qualifiers.take("rmi")) round = std::floor;
  else if (qualifiers.take("rpi")) round = std::ceil;
  else qualifiers.take("rn");
  const bool saturates = qualifiers.take("satfinite");
  u32 results, packed;
  const Format* to = take_format(qualifiers, &results);
  const Format* from = take_format(qualifiers, &packed);
  if (to->kind != Format::Float && from->kind != Format::Float) qualifiers.refuse();
  if (to->bits == 32 && to->fraction_bits) qualifiers.refuse();
  return [=](Call& call) {
    u32 result = 0;
    for (u32 i = 0; i < results; ++i) {
      // Of two sources, the first goes to the high half.
      const u32 source = packed == 2 ? call.word(1) >> i * from->bits : call.word(results - i);
      result |= to->encode(round(from->decode(source)), saturates) << i * to->bits;
    }
    call.set(0, 0, result);
  };
}

inline Semantics on_floats(Qualifiers& qualifiers, float (*function)(float, float)) {
  qualifiers.ignore({"approx", "full", "rn"});
  qualifiers.require("f32");
  const bool flushes = qualifiers.take("ftz");
  const auto flushed = [=](float x) {
    return flushes && std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.f, x) : x;
  };
  return [=](Call& call) {
    const float first = flushed(as_float(call.word(1)));
    const float last = flushed(as_float(call.word(call.arguments() - 1)));
    call.set(0, 0, as_bits(flushed(function(first, last))));
  };
}

// Both take -0 as less than +0.
inline float larger(float a, float b) { return a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b); }
inline float smaller(float a, float b) { return -larger(-a, -b); }

inline Semantics decode_arithmetic(Qualifiers& qualifiers) {
  if (qualifiers.take_first("cvt.rna.tf32.f32"))
    return [](Call& call) { call.set(0, 0, nearest_tf32(call.word(1), Ties::Away)); };
  if (qualifiers.take_first("cvt")) return convert(qualifiers);
  if (qualifiers.take_first("mov.b32") || qualifiers.take_first("mov.b64")) {
    return [](Call& call) {
      if (call.terms(0) + call.terms(1) != 2) fault("the emulator's mov does not pack or unpack");
      call.set(0, 0, call.get(1));
    };
  }
  if (qualifiers.take_first("lop3.b32")) {
    return [](Call& call) {
      u32 result = 0;
      for (u32 bit = 0; bit < 32; ++bit) {
        const u32 row = (call.word(1) >> bit & 1) * 4 + (call.word(2) >> bit & 1) * 2 + (call.word(3) >> bit & 1);
        result |= (call.word(4) >> row & 1) << bit;
      }
      call.set(0, 0, result);
    };
  }
  if (qualifiers.take_first("fma.rn")) {
    u32 count;
    const Format* format = take_format(qualifiers, &count);
    return [=](Call& call) {
      u32 result = 0;
      for (u32 shift = 0; shift < count * format->bits; shift += format->bits) {
        const auto operand = [&](u32 number) { return format->decode(call.word(number) >> shift); };
        result |= format->encode(std::fma(operand(1), operand(2), operand(3)), false) << shift;
      }
      call.set(0, 0, result);
    };
  }
  for (const bool equal : {false, true}) {
    if (!qualifiers.take_first(equal ? "setp.eq" : "setp.ne")) continue;
    qualifiers.ignore({"b32", "u32", "s32"});
    return [=](Call& call) { call.set(0, 0, (call.word(1) == call.word(2)) == equal); };
  }
  if (qualifiers.take_first("selp")) {
    qualifiers.ignore({"b32", "u32", "s32", "f32"});
    return [](Call& call) { call.set(0, 0, call.get(call.get(3) ? 1 : 2)); };
  }
  static const std::pair<const char*, float (*)(float, float)> FUNCTIONS[] = {
      {"ex2", [](float x, float) { return std::exp2(x); }},
      {"lg2", [](float x, float) { return std::log2(x); }},
      {"rcp", [](float x, float) { return 1 / x; }},
      {"sqrt", [](float x, float) { return std::sqrt(x); }},
      {"rsqrt", [](float x, float) { return float(1 / std::sqrt(double(x))); }},
      {"tanh", [](float x, float) { return std::tanh(x); }},
      {"div", [](float a, float b) { return a / b; }},
      {"max.NaN", [](float a, float b) { return std::isunordered(a, b) ? NAN : larger(a, b); }},
      {"min.NaN", [](float a, float b) { return std::isunordered(a, b) ? NAN : smaller(a, b); }},
      {"max", larger},
      {"min", smaller},
  };
  for (const auto& [name, function] : FUNCTIONS) {
    if (qualifiers.take_first(name)) return on_floats(qualifiers, function);
  }
  return nullptr;
}
