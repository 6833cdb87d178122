// What the lanes of a warp tell one another: shuffles and votes. Neither orders any memory.

#pragma once

#include "ptx.h"

inline void require_whole_warp(u32 mask) {
  if (mask != ~0u) fault("the emulator takes only masks of the whole warp");
}

inline u64 shuffle(u32 mask, u64 value, u32 lane) {
  require_whole_warp(mask);
  current->offered = value;
  current->source_lane = lane % WARP;
  meet_all(own_warp(), WARP, "a shuffle", [] {
    for (Thread& thread : own_warp()) thread.taken = own_warp().members[thread.source_lane].offered;
  });
  return current->taken;
}

// A bit for each lane, which says whether its `predicate` holds.
inline u32 vote(u32 mask, bool predicate) {
  require_whole_warp(mask);
  current->offered = predicate;
  meet_all(own_warp(), WARP, "a vote", [] {
    u32 bits = 0;
    for (const Thread& thread : own_warp()) bits |= thread.offered << thread.index % WARP;
    for (Thread& thread : own_warp()) thread.taken = bits;
  });
  return current->taken;
}

inline Semantics decode_votes(Qualifiers& qualifiers) {
  if (!qualifiers.take_first("vote.sync")) return nullptr;
  if (qualifiers.take("any.pred")) return [](Call& call) { call.set(0, 0, vote(call.word(2), call.get(1)) != 0); };
  if (qualifiers.take("all.pred")) return [](Call& call) { call.set(0, 0, vote(call.word(2), call.get(1)) == ~0u); };
  qualifiers.require("ballot.b32");
  return [](Call& call) { call.set(0, 0, vote(call.word(2), call.get(1))); };
}
