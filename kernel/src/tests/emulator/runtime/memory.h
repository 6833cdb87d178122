// Checks every access to shared and global memory: its bounds, its alignment, and its order against earlier ones.

#pragma once

#include <cstring>

#include "threads.h"

constexpr u32 MOST_SHARED_BYTES = 232448;
// The address of the first dynamic byte. The system keeps those before it.
constexpr u32 SHARED_BASE = 1024;
// All ones are NaN in every floating-point type.
constexpr u8 POISON = 0xff;
// As on an H100, an address in shared memory has its block's rank from this bit up.
constexpr u32 RANK_SHIFT = 24;
constexpr u32 NEVER = ~0u;

inline u32 shared_start(u32 rank) { return (rank << RANK_SHIFT) + SHARED_BASE; }

enum class Proxy : u8 { Generic, Async };

struct Access {
  const char* what;
  u32 agent, time;
  Proxy proxy = Proxy::Generic;
  // A write of the value that an unordered write has already put there.
  bool repeats = false;
  u32 block = block_index(current->rank), thread = current->index;
  void* site = ::site();
  // The read of the same byte before this one.
  u32 next = 0;
  // An atomic update is listed among the reads, since those too need no order among themselves.
  bool is_atomic = false;
  // Whether it, or any read before it in its list, is atomic.
  bool has_atomics = false;
  // For `mbarrier.init`, the time of the fence after which a relaxed signal tells of it.
  u32 published = NEVER;

  std::string describe() const { return format("%s by thread %u of block %u at ", what, thread, block) + marked(site); }
};

// The last write of a byte, and the list of reads since, as indices of a history. 0 is none.
struct Cell {
  u32 write, reads;
  bool operator==(const Cell& other) const { return write == other.write && reads == other.reads; }
};

using History = std::vector<Access>;

struct SharedMemory {
  alignas(1024) u8 bytes[MOST_SHARED_BYTES];
  std::vector<Cell> cells;
  History history;
  // The stores and the arrivals of other blocks, which this one must outlive.
  std::vector<Access> visits;
};

// By rank.
inline SharedMemory shared_memories[MOST_BLOCKS];
inline SharedMemory& own_memory() { return shared_memories[current->rank]; }

inline History global_history;
// For each writable region.
inline std::vector<std::vector<Cell>> global_cells;

// Threads that hold the same element may all store it. Whether a store did is known only after it has run.
struct Overwritten {
  const u8* byte;
  u8 value;
  Access earlier, later;
};
inline std::vector<Overwritten> overwritten;

[[noreturn]] inline void race(const Access& earlier, const Access& later) {
  fault("a race: " + later.describe() + "\n  is not ordered after " + earlier.describe());
}

// One instruction's reads of one memory, or its writes, by an agent that is ordered after what `clock` has seen.
class Accessor {
 public:
  Accessor(const Access& access, const Clock& clock, bool writes) : access_(access), clock_(clock), writes_(writes) {}

  u8* shared(u64 address, u64 bytes, u32 alignment, u32 rank = current->rank) {
    check_alignment(address, alignment);
    SharedMemory& memory = shared_memories[rank];
    const u64 offset = address - shared_start(rank);
    if (offset > launch.shared_bytes || bytes > launch.shared_bytes - offset) {
      fault(format("%s of %lu bytes at %ld is outside the %u of shared memory", access_.what, bytes, offset,
                   launch.shared_bytes));
    }
    record(memory.history, &memory.cells[offset], memory.bytes + offset, bytes);
    return memory.bytes + offset;
  }

  u8* global(u64 address, u64 bytes, u32 alignment) {
    check_alignment(address, alignment);
    const Region* region = region_before(address);
    const u64 offset = address - (region ? region->start : 0);
    if (!region || offset > region->bytes || bytes > region->bytes - offset) {
      fault(format("%s of %lu bytes at %#lx is outside the operands", access_.what, bytes, address) +
            (region ? format(": it is %lu bytes into a region of %lu", offset, region->bytes) : ""));
    }
    u8* const data = reinterpret_cast<u8*>(address);
    if (region->writable) record(global_history, &global_cells[region - launch.regions][offset], data, bytes);
    else if (writes_ || access_.is_atomic) fault(format("%s writes to an input", access_.what));
    return data;
  }

  // The entry of its writes in the history.
  u32 write_entry() const { return write_entry_; }

  static const Region* region_before(u64 address) {
    const auto starts_after = [](u64 address, const Region& region) { return address < region.start; };
    const Region* after = std::upper_bound(launch.regions, launch.regions + launch.region_count, address, starts_after);
    return after == launch.regions ? nullptr : after - 1;
  }

 private:
  void check_alignment(u64 address, u32 alignment) const {
    if (address % alignment)
      fault(format("%s at %#lx is misaligned: it needs %u bytes", access_.what, address, alignment));
  }

  static bool is_in_cluster(const Access& other) { return other.block - block_index(0) < launch.cluster_size; }

  bool knows(const Access& other) const {
    if (!is_in_cluster(other)) return false;
    return clock_.seen(other.agent) >= other.time || clock_.heard(other.agent) >= other.published;
  }

  bool has_heard_of(const Access& other) const { return is_in_cluster(other) && clock_.heard(other.agent) >= other.time; }

  // Neighbouring bytes mostly have the same past, and then get the same future.
  void record(History& history, Cell* cells, const u8* data, u64 bytes) {
    for (u64 i = 0; i < bytes; ++i) {
      if (!(cells[i] == before_)) {
        before_ = cells[i];
        after_ = writes_ ? after_write(history) : after_read(history);
      }
      if (writes_ && after_.reads) overwritten.push_back({data + i, data[i], history[before_.write], access_});
      cells[i] = after_;
    }
  }

  u32 append(History& history, u32 next, bool repeats) const {
    history.push_back(access_);
    history.back().next = next;
    history.back().repeats = repeats;
    history.back().has_atomics = access_.is_atomic || history[next].has_atomics;
    return history.size() - 1;
  }

  void check_fence(const Access& write) const {
    if (access_.proxy == Proxy::Async && write.proxy == Proxy::Generic && clock_.fenced(write.agent) < write.time) {
      fault("no fence.proxy.async lies between " + write.describe() + "\n  and " + access_.describe());
    }
  }

  Cell after_read(History& history) const {
    if (before_.write) {
      u32 write = before_.write;
      for (u32 other = before_.reads; other && !knows(history[write]); other = history[other].next) {
        if (history[other].repeats) write = other;
      }
      if (!knows(history[write])) race(history[before_.write], access_);
      check_fence(history[write]);
    }
    const Access& last = history[before_.reads];
    if (access_.is_atomic || last.has_atomics) {
      for (u32 other = before_.reads; other; other = history[other].next) {
        if (history[other].is_atomic != access_.is_atomic && !knows(history[other])) race(history[other], access_);
      }
    }
    const bool is_alike = !last.repeats && last.is_atomic == access_.is_atomic;
    const bool supersedes = before_.reads && is_alike && last.agent == access_.agent && last.block == access_.block;
    return {before_.write, append(history, supersedes ? last.next : before_.reads, false)};
  }

  Cell after_write(History& history) {
    const bool was_read = before_.reads && !history[before_.reads].repeats;
    bool repeats = false;
    const auto check = [&](const Access& other, bool is_write) {
      // An ordinary write may still be on its way after a relaxed signal, unless it has been read.
      const bool has_landed = !is_write || other.proxy == Proxy::Async || was_read;
      if (has_landed ? has_heard_of(other) : knows(other)) return is_write ? check_fence(other) : void();
      const bool may_repeat =
          other.block == access_.block && other.proxy == Proxy::Generic && access_.proxy == Proxy::Generic;
      if (!is_write || !may_repeat) race(other, access_);
      repeats = true;
    };
    if (before_.write) check(history[before_.write], true);
    for (u32 other = before_.reads; other; other = history[other].next) check(history[other], history[other].repeats);
    if (repeats) return {before_.write, append(history, before_.reads, true)};
    if (!write_entry_) write_entry_ = append(history, 0, false);
    return {write_entry_, 0};
  }

  Access access_;
  const Clock& clock_;
  bool writes_;
  Cell before_ = {~0u, ~0u}, after_ = {};
  u32 write_entry_ = 0;
};

constexpr bool READS = false, WRITES = true;

// An access by the running thread itself.
inline Accessor own_access(const char* what, bool writes) {
  return Accessor({what, current->self.number(), current->self.time}, current->clock, writes);
}

inline void check_not_in_flight(const Thread& thread, u64 address, u64 bytes, bool writes) {
  for (const InFlight& registers : thread.in_flight) {
    if (address < registers.end && address + bytes > registers.start)
      fault("an accumulator is used while a wgmma is in flight");
  }
  if (!writes) return;
  for (const Fragment& fragment : thread.fragments) {
    if (address < u64(fragment.word + 1) && address + bytes > u64(fragment.word))
      fault("a register of A is written while a wgmma is in flight");
  }
}

// GCC calls no hook for the store of `*p += 1`, having called one for the load. So each load of memory that can change
// is noted, and a change is then taken for a store.
struct Loaded {
  Access access;
  u64 address;
  u32 bytes;
  u8 before[16];
};
inline std::vector<Loaded> loaded;

inline bool is_shared(u64 pointer) { return pointer - u64(own_memory().bytes) < MOST_SHARED_BYTES; }
inline u32 shared_address_of(u64 pointer) { return pointer - u64(own_memory().bytes) + shared_start(current->rank); }

inline void access_pointer(Accessor accessor, u64 address, u64 bytes, u32 alignment) {
  if (is_shared(address)) accessor.shared(shared_address_of(address), bytes, alignment);
  else accessor.global(address, bytes, alignment);
}

inline bool is_constant_of_kernel(u64 address) {
  Dl_info place, kernel;
  return dladdr(reinterpret_cast<void*>(address), &place) && dladdr(reinterpret_cast<void*>(launch.entry), &kernel) &&
         place.dli_fbase == kernel.dli_fbase;
}

// Checks a load or a store of the C++ source, before it happens.
inline void check_access(u64 address, u64 bytes, u32 alignment, bool writes) {
  if (address - current->stack < STACK_BYTES) return check_not_in_flight(*current, address, bytes, writes);
  const Region* region = Accessor::region_before(address);
  const bool is_operand = region && address - region->start < region->bytes;
  if (!writes && !is_operand && !is_shared(address) && is_constant_of_kernel(address)) return;
  const Access access{writes ? "a store" : "a load", current->self.number(), current->self.time};
  access_pointer(Accessor(access, current->clock, writes), address, bytes, alignment);
  if (!writes && bytes <= sizeof Loaded::before && (!is_operand || region->writable)) {
    loaded.push_back({access, address, u32(bytes), {}});
    memcpy(loaded.back().before, reinterpret_cast<void*>(address), bytes);
  }
}

// Checks what could not be checked before the running thread's stores. This must precede anything that may switch
// threads, or write to memory for them.
inline void check_stores() {
  for (Loaded& load : loaded) {
    if (!memcmp(load.before, reinterpret_cast<void*>(load.address), load.bytes)) continue;
    load.access.what = "a store";
    access_pointer(Accessor(load.access, current->clock, WRITES), load.address, load.bytes, 1);
  }
  loaded.clear();
  for (const Overwritten& place : overwritten) {
    if (*place.byte != place.value) race(place.earlier, place.later);
  }
  overwritten.clear();
}
