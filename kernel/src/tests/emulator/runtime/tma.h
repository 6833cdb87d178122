// TMA's tiled loads and stores.

#pragma once

#include "arithmetic.h"
#include "barriers.h"

constexpr u32 MOST_DIMENSIONS = 5;

// The emulator's contents of a tensor map. `tensor_map.rs` fills it in, and checks the driver's rules.
struct TensorMap {
  u64 address;
  u64 sizes[MOST_DIMENSIONS];
  // In bytes. The first is the size of an element.
  u64 pitches[MOST_DIMENSIONS];
  u32 box[MOST_DIMENSIONS];
  u32 rank, swizzle_bytes, rounds_to_tf32;
};

// Permutes the 16-byte vectors of each line of `width` bytes, by the bits of the address from 128 up.
inline u32 swizzled(u32 address, u32 width) { return address ^ (address >> 7 & (width / 16 - 1)) << 4; }

inline const TensorMap& map_at(u64 address) {
  if (address % 64) fault("a tensor map is misaligned");
  return *reinterpret_cast<const TensorMap*>(address);
}

// Calls `visit(shared address, global address, bytes inside the tensor)` for each 16 bytes of a box. Returns its bytes.
template <class Visit>
u32 for_each_vector(const Call& call, u32 tensor, u32 shared, u32 rank, Visit visit) {
  const TensorMap& map = map_at(call.get(tensor));
  if (map.rank != rank) fault(format("TMA of %u dimensions is given a map of %u", rank, map.rank));
  if (shared % 128) fault(format("a TMA box at %#x is misaligned: it needs 128 bytes", shared));
  int64_t corner[MOST_DIMENSIONS] = {};
  for (u32 i = 0; i < rank; ++i) corner[i] = int32_t(call.word(tensor, 1 + i));
  const int64_t element = map.pitches[0];
  if (corner[0] * element % 16) fault(format("TMA's inner coordinate %ld is misaligned: it needs 16 bytes", corner[0]));

  u32 lines = 1;
  for (u32 i = 1; i < rank; ++i) lines *= map.box[i];
  const u32 line_bytes = map.box[0] * element;
  for (u32 line = 0; line < lines; ++line) {
    u64 start = map.address;
    bool is_inside = true;
    for (u32 i = 1, rest = line; i < rank; rest /= map.box[i++]) {
      const u64 coordinate = corner[i] + rest % map.box[i];
      is_inside &= coordinate < map.sizes[i];
      start += coordinate * map.pitches[i];
    }
    for (u32 byte = 0; byte < line_bytes; byte += 16) {
      const int64_t offset = corner[0] * element + byte;
      const u32 inside = is_inside && offset >= 0 ? std::clamp<int64_t>(map.sizes[0] * element - offset, 0, 16) : 0;
      visit(swizzled(shared + line * line_bytes + byte, map.swizzle_bytes), start + offset, inside);
    }
  }
  return lines * line_bytes;
}

// Loads a box to the address `box`, and signals the mbarrier at `signalled`, which must be in the same block.
inline void load_box(Call& call, u32 dimensions, u32 box, u32 signalled) {
  const u32 block = rank_at(box);
  Mbarrier& barrier = mbarrier_at(signalled, block);
  const bool rounds = map_at(call.get(1)).rounds_to_tf32;
  // Nobody is ordered after the load until it is known in which phase it ends.
  Accessor writer({"a TMA load", barrier.phases.number(), ~0u, Proxy::Async}, current->clock, WRITES);
  const u32 first_read = global_history.size();
  Accessor reader({"a TMA load", barrier.phases.number(), ~0u, Proxy::Async}, current->clock, READS);
  const u32 bytes = for_each_vector(call, 1, box, dimensions, [&](u32 shared, u64 global, u32 inside) {
    u8* to = writer.shared(shared, 16, 16, block);
    memset(to, 0, 16);
    if (inside) memcpy(to, reader.global(global, inside, 16), inside);
    u32* const words = reinterpret_cast<u32*>(to);
    for (u32 i = 0; rounds && i < 4; ++i) words[i] = nearest_tf32(words[i], Ties::ToEven);
  });
  signal_eventually([=, &barrier, write = writer.write_entry(), end = global_history.size()] {
    shared_memories[block].history[write].time = barrier.phases.time + 1;
    for (u32 read = first_read; read < end; ++read) global_history[read].time = barrier.phases.time + 1;
    barrier.add_bytes(-bytes);
  });
}

inline void multicast_box(Call& call, u32 dimensions) {
  const u32 mask = call.word(3);
  if (!mask) fault("a multicast has no blocks");
  for (u32 block = 0; mask >> block; ++block) {
    if (mask >> block & 1) load_box(call, dimensions, address_in(block, call.word(0)), address_in(block, call.word(2)));
  }
}

inline void store_box(Call& call, u32 rank) {
  for (u32 i = 0; i < rank; ++i) {
    if (int32_t(call.word(0, 1 + i)) < 0) fault("a TMA store has a negative coordinate");
  }
  Thread& thread = *current;
  Accessor reader({"a TMA store", thread.store_reads.number(), ++thread.store_reads.time, Proxy::Async}, thread.clock,
                  READS);
  Accessor writer({"a TMA store", thread.store_writes.number(), ++thread.store_writes.time, Proxy::Async}, thread.clock,
                  WRITES);
  for_each_vector(call, 0, call.word(1), rank, [&](u32 shared, u64 global, u32 inside) {
    const u8* from = reader.shared(shared, 16, 16);
    // The hardware clips the inner dimension only to 16 bytes.
    if (inside) memcpy(writer.global(global, 16, 16), from, 16);
  });
}

inline Semantics decode_tma(Qualifiers& qualifiers) {
  if (!qualifiers.take_first("cp.async.bulk")) return nullptr;
  if (qualifiers.take("commit_group")) return [](Call&) { current->store_groups.commit(current->store_reads); };
  if (qualifiers.take("wait_group")) {
    const bool only_reads = qualifiers.take("read");
    return [=](Call& call) {
      const u32 time = current->store_groups.completed(call.word(0));
      if (time) current->clock.learn(current->store_reads.number(), time);
      if (time && !only_reads) current->clock.learn(current->store_writes.number(), time);
    };
  }
  qualifiers.require("tensor");
  qualifiers.ignore({"tile", "L2::cache_hint"});
  const u32 rank = atoi(qualifiers.next().c_str());
  if (qualifiers.take("global.shared::cta.bulk_group")) return [=](Call& call) { store_box(call, rank); };
  qualifiers.ignore({"shared::cluster", "shared::cta"});
  qualifiers.require("global.mbarrier::complete_tx::bytes");
  if (qualifiers.take("multicast::cluster")) return [=](Call& call) { multicast_box(call, rank); };
  return [=](Call& call) { load_box(call, rank, call.word(0), call.word(2)); };
}
