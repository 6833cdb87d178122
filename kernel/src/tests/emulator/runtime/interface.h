// What a compiled kernel calls in the runtime.

#pragma once

namespace emulator {

using Bits = unsigned long long;

struct Argument {
  const void* bytes;
  Bits size;
};

// An operand of an `asm` statement. An output has an address and a size, and an input has a value.
struct Operand {
  void* address;
  Bits size_or_value;
  // The variable that an input is, if it is one.
  const void* variable;
};

enum class Atomic { Add, AddFloat, Increment };

enum Place { THREAD, BLOCK, THREADS, BLOCKS };

#pragma GCC visibility push(default)
unsigned place(Place which);
// Notes the frame that calls the kernel, and checks the arguments' sizes against the parameters'.
void enter(void* frame, const Bits* sizes, unsigned count);
void execute(const char* ptx, const Operand* operands);
void sync_threads();
void sync_warp(unsigned mask);
Bits exchange(unsigned mask, Bits value, unsigned lane);
// A bit for each lane, which says whether its `predicate` holds.
unsigned ballot(unsigned mask, bool predicate);
// Gives the word that was there.
unsigned atomic(Atomic operation, void* word, unsigned operand);
unsigned shared_address(const void* pointer);
void fail(const char* why);
#pragma GCC visibility pop

}  // namespace emulator

// The running block's shared memory. `prelude.h` turns the source's declaration of that array into one of this function.
__attribute__((visibility("default"))) unsigned char (*emulator_shared_memory())[];
