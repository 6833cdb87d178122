// Loads, stores, `cp.async`, `ldmatrix` and `stmatrix`.
//
// An asynchronous copy moves its bytes at once, but is ordered only before those who have waited for it. Any other use
// of the bytes is a race, so no later completion could give another result.

#pragma once

#include "barriers.h"

inline void ignore_cache_hints(Qualifiers& qualifiers) {
  qualifiers.ignore({"ca", "cg", "cs", "nc", "L1::no_allocate", "L2::64B", "L2::128B", "L2::256B"});
}

inline Semantics load_or_store(Qualifiers& qualifiers, bool stores) {
  ignore_cache_hints(qualifiers);
  qualifiers.ignore({"v2", "v4"});
  const bool is_in_cluster = qualifiers.take("shared::cluster");
  const bool is_shared = is_in_cluster || qualifiers.take("shared") || qualifiers.take("shared::cta");
  if (!is_shared) qualifiers.require("global");
  const std::string type = qualifiers.next();
  const u32 size = atoi(&type[1]) / 8;
  if (!size || (type[0] == 's' && size < 4)) qualifiers.refuse();
  return [=](Call& call) {
    const u32 registers = stores ? 1 : 0;
    const u32 bytes = size * call.terms(registers);
    const u64 address = call.get(1 - registers);
    const char* what = stores ? "a store" : "a load";
    const u32 rank = is_in_cluster ? visit(address, what) : current->rank;
    Accessor accessor = own_access(what, stores);
    u8* data = is_shared ? accessor.shared(u32(address), bytes, bytes, rank) : accessor.global(address, bytes, bytes);
    for (u32 i = 0; i < call.terms(registers); ++i) {
      u64 value = stores ? call.get(registers, i) : 0;
      if (stores) memcpy(data + i * size, &value, size);
      else call.set(registers, i, (memcpy(&value, data + i * size, size), value));
    }
  };
}

inline void copy_async(Call& call, bool needs_16_bytes) {
  const u32 bytes = call.word(2);
  const u32 present = call.arguments() > 3 ? call.word(3) : bytes;
  if (bytes != 16 && (needs_16_bytes || (bytes != 4 && bytes != 8)))
    fault(format("cp.async cannot copy %u bytes", bytes));
  if (present > bytes) fault(format("cp.async of %u bytes cannot read %d", bytes, present));
  // Even a source that is not read must be aligned.
  if (call.get(1) % bytes) fault(format("the source of a cp.async of %u bytes is misaligned", bytes));
  const Access access{"cp.async", current->copies.number(), ++current->copies.time};
  u8* to = Accessor(access, current->clock, WRITES).shared(call.word(0), bytes, bytes);
  memset(to, 0, bytes);
  if (present) memcpy(to, Accessor(access, current->clock, READS).global(call.get(1), present, bytes), present);
}

inline void wait_for_copies(u32 pending) {
  current->clock.learn(current->copies.number(), current->copy_groups.completed(pending));
}

inline Semantics decode_cp_async(Qualifiers& qualifiers) {
  if (qualifiers.take("commit_group")) return [](Call&) { current->copy_groups.commit(current->copies); };
  if (qualifiers.take("wait_group")) return [](Call& call) { wait_for_copies(call.word(0)); };
  if (qualifiers.take("wait_all")) {
    return [](Call&) {
      current->copy_groups.commit(current->copies);
      wait_for_copies(0);
    };
  }
  if (qualifiers.take("mbarrier.arrive")) {
    const bool is_counted = qualifiers.take("noinc");
    qualifiers.ignore({"shared", "shared::cta", "b64"});
    return [=](Call& call) {
      Mbarrier& barrier = mbarrier_at(call.word(0));
      if (!is_counted) ++barrier.pending;
      // The arrival tells of the thread's copies, and not of its other writes.
      Clock copies;
      copies.learn(current->copies.number(), current->copies.time);
      signal_eventually([&barrier, copies] { barrier.arrive(copies, 1); });
    };
  }
  const bool needs_16_bytes = qualifiers.take("cg");
  ignore_cache_hints(qualifiers);
  qualifiers.ignore({"shared", "shared::cta"});
  qualifiers.require("global");
  return [=](Call& call) { copy_async(call, needs_16_bytes); };
}

// Lanes 8i to 8i + 7 give the addresses of the rows of matrix i. Register i of a lane holds two elements of its row
// `lane / 4`, from column `lane % 4 * 2` on.
inline void move_matrices(u32 matrices, bool transposes, bool stores) {
  Team& warp = own_warp();
  const Access access{stores ? "stmatrix" : "ldmatrix", warp.agent.number(), ++warp.agent.time};
  const u32 registers = stores ? 1 : 0;
  for (u32 matrix = 0; matrix < matrices; ++matrix) {
    u8* rows[8];
    for (u32 row = 0; row < 8; ++row) {
      const Thread& lane = warp.members[8 * matrix + row];
      rows[row] = Accessor(access, lane.clock, stores).shared(lane.call->word(1 - registers), 16, 16);
    }
    for (u32 lane = 0; lane < WARP; ++lane) {
      Call& call = *warp.members[lane].call;
      u32 pair = stores ? call.word(registers, matrix) : 0;
      for (u32 half = 0; half < 2; ++half) {
        const u32 row = lane / 4;
        const u32 column = lane % 4 * 2 + half;
        u8* in_memory = transposes ? rows[column] + 2 * row : rows[row] + 2 * column;
        u8* in_register = reinterpret_cast<u8*>(&pair) + 2 * half;
        memcpy(stores ? in_memory : in_register, stores ? in_register : in_memory, 2);
      }
      if (!stores) call.set(registers, matrix, pair);
    }
  }
  for (Thread& lane : warp) lane.clock.learn(access.agent, access.time);
}

inline Semantics decode_matrices(Qualifiers& qualifiers, bool stores) {
  qualifiers.require("sync.aligned");
  qualifiers.require("m8n8");
  qualifiers.ignore({"shared", "shared::cta", "b16"});
  const bool transposes = qualifiers.take("trans");
  const u32 matrices = qualifiers.take("x4") ? 4 : qualifiers.take("x2") ? 2 : (qualifiers.require("x1"), 1);
  return [=](Call&) {
    meet_all(own_warp(), WARP, stores ? "stmatrix" : "ldmatrix", [&] { move_matrices(matrices, transposes, stores); });
  };
}

inline Semantics decode_copies(Qualifiers& qualifiers) {
  if (qualifiers.take_first("cp.async")) return decode_cp_async(qualifiers);
  if (qualifiers.take_first("ld")) return load_or_store(qualifiers, false);
  if (qualifiers.take_first("st")) return load_or_store(qualifiers, true);
  if (qualifiers.take_first("ldmatrix")) return decode_matrices(qualifiers, false);
  if (qualifiers.take_first("stmatrix")) return decode_matrices(qualifiers, true);
  return nullptr;
}
