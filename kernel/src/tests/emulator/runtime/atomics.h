// Relaxed atomic updates of words in global memory. They do not race with one another, and they order nothing.

#pragma once

#include "arithmetic.h"

// Gives the word that was there.
inline u32 update_atomically(emulator::Atomic operation, u64 address, u32 operand) {
  Access access{"an atomic update", current->self.number(), current->self.time};
  access.is_atomic = true;
  u32& word = *reinterpret_cast<u32*>(Accessor(access, current->clock, READS).global(address, 4, 4));
  const u32 before = word;
  switch (operation) {
    case emulator::Atomic::Add: word = before + operand; break;
    case emulator::Atomic::AddFloat: word = as_bits(as_float(before) + as_float(operand)); break;
    case emulator::Atomic::Increment: word = before >= operand ? 0 : before + 1; break;
  }
  return before;
}

inline Semantics decode_atomics(Qualifiers& qualifiers) {
  using emulator::Atomic;
  const bool has_result = qualifiers.take_first("atom");
  if (!has_result && !qualifiers.take_first("red")) return nullptr;
  qualifiers.ignore({"relaxed", "gpu", "global"});
  Atomic operation = Atomic::Add;
  if (qualifiers.take("inc.u32")) operation = Atomic::Increment;
  else if (qualifiers.take("add.f32")) operation = Atomic::AddFloat;
  else if (!qualifiers.take("add.s32")) qualifiers.require("add.u32");
  return [=](Call& call) {
    const u32 before = update_atomically(operation, call.get(has_result), call.word(has_result + 1));
    if (has_result) call.set(0, 0, before);
  };
}
