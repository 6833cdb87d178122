// A block's numbered barriers, mbarriers and fences.

#pragma once

#include "cluster.h"

struct Barrier {
  // `expected` is 0 for all warps that have not exited.
  u32 expected, arrived;
  Clock clock;
  std::vector<Thread*> waiting;
  // Its time is the number of times that the barrier has opened.
  Agent openings;
};

// By rank.
inline std::vector<Barrier> barriers[MOST_BLOCKS];
constexpr u32 BARRIERS = 16;

inline void release_if_full(Barrier& barrier) {
  const std::vector<Team>& warps = own_block().warps;
  const u32 live = WARP * std::count_if(warps.begin(), warps.end(), [](const Team& warp) { return warp.live; });
  if (barrier.arrived < (barrier.expected ? barrier.expected : live)) return;
  barrier.clock.learn(barrier.openings.number(), ++barrier.openings.time);
  for (Thread* thread : barrier.waiting) {
    thread->clock.join(barrier.clock);
    thread->at_barrier = false;
    wake(*thread);
  }
  barrier = {0, 0, {}, {}, barrier.openings};
}

// Warps arrive as wholes.
inline void arrive_at_barrier(u32 number, u32 expected, bool waits) {
  if (number >= BARRIERS || expected % WARP) fault(format("there is no barrier %u of %u threads", number, expected));
  Barrier& barrier = barriers[current->rank][number];
  current->offered = u64(expected) << 32 | number;
  meet(own_warp(), "a barrier", [&] {
    if (barrier.arrived && barrier.expected != expected)
      fault(format("warps disagree on the size of barrier %u", number));
    const auto follows_last_opening = [&](const Thread& lane) {
      return lane.clock.heard(barrier.openings.number()) >= barrier.openings.time;
    };
    if (std::none_of(own_warp().begin(), own_warp().end(), follows_last_opening))
      fault(format("two teams share barrier %u: this warp could have arrived before it last opened", number));
    barrier.expected = expected;
    barrier.arrived += WARP;
    for (Thread& lane : own_warp()) {
      if (!lane.exited && lane.offered != current->offered) fault("the lanes of a warp name different barriers");
      barrier.clock.join(lane.clock);
      lane.tick();
      lane.at_barrier = waits;
      if (waits) barrier.waiting.push_back(&lane);
    }
    release_if_full(barrier);
  });
  while (current->at_barrier) sleep_for("a barrier");
}

inline void synchronise_warp() {
  meet(own_warp(), "__syncwarp", [] {
    Clock joined;
    for (Thread& lane : own_warp()) joined.join(lane.clock);
    for (Thread& lane : own_warp()) {
      lane.clock = joined;
      lane.tick();
    }
  });
}

struct Mbarrier {
  static constexpr int MOST = (1 << 20) - 1;
  int expected, pending, bytes = 0;
  // Its time is the number of phases that have ended.
  Agent phases = {};
  Clock arrivals = {}, ended = {};
  std::vector<Thread*> waiting = {};

  void arrive(const Clock& clock, int count, bool is_relaxed = false) {
    if (count > pending) fault("an mbarrier gets more arrivals in a phase than it expects");
    pending -= count;
    is_relaxed ? arrivals.join_relaxed(clock) : arrivals.join(clock);
    add_bytes(0);
  }

  void add_bytes(int count) {
    bytes += count;
    if (std::abs(bytes) > MOST) fault("an mbarrier's count of bytes overflows");
    if (pending || bytes) return;
    pending = expected;
    arrivals.learn(phases.number(), ++phases.time);
    ended = arrivals;
    for (Thread* thread : waiting) wake(*thread);
    waiting.clear();
  }

  void wait(u32 parity) {
    if (parity > 1) fault(format("an mbarrier has no parity %u", parity));
    while (phases.time % 2 == parity) {
      waiting.push_back(current);
      sleep_for("an mbarrier");
    }
    current->clock.join(ended);
  }
};

// Those of the cluster, by address.
inline std::map<u32, Mbarrier> mbarriers;

// Each use counts as a read of the bytes that `mbarrier.init` wrote. So it races with the init, and with other data
// there.
inline Mbarrier& mbarrier_at(u32 address, u32 rank = current->rank) {
  const u8* bytes = own_access("a use of an mbarrier", READS).shared(address, 8, 8, rank);
  if (!mbarriers.count(address) || memcmp(bytes, "mbarrier", 8))
    fault(format("block %u has had no mbarrier.init at %#x", block_index(rank), address));
  return mbarriers.at(address);
}

inline void initialise_mbarrier(Call& call) {
  const int count = call.word(1);
  if (count < 1 || count > Mbarrier::MOST) fault(format("an mbarrier cannot count %d arrivals", count));
  Accessor writer = own_access("mbarrier.init", WRITES);
  memcpy(writer.shared(call.word(0), 8, 8), "mbarrier", 8);
  current->unpublished.push_back(writer.write_entry());
  mbarriers.insert_or_assign(call.word(0), Mbarrier{count, count});
}

// The fence covers only the running thread's own `mbarrier.init`.
inline void publish_mbarriers(Call&) {
  for (const u32 entry : current->unpublished) own_memory().history[entry].published = current->self.time;
  current->unpublished.clear();
}

// An arrival releases writes only within its own block, so in another block it is relaxed.
inline void arrive_in_cluster(Call& call) {
  const u32 rank = visit(call.word(1), "an arrival");
  mbarrier_at(call.word(1), rank).arrive(current->clock, 1, rank != current->rank);
  current->tick();
}

inline Semantics decode_mbarrier(Qualifiers& qualifiers) {
  if (qualifiers.take("arrive.shared::cluster.b64")) return arrive_in_cluster;
  qualifiers.ignore({"shared", "shared::cta", "b64", "release", "acquire", "cta"});
  if (qualifiers.take("init")) return initialise_mbarrier;
  if (qualifiers.take("try_wait.parity")) {
    return [](Call& call) {
      mbarrier_at(call.word(1)).wait(call.word(2));
      call.set(0, 0, true);
    };
  }
  const bool expects = qualifiers.take("expect_tx");
  if (expects && !qualifiers.take("arrive"))
    return [](Call& call) { mbarrier_at(call.word(0)).add_bytes(call.word(1)); };
  if (!expects) qualifiers.require("arrive");
  return [=](Call& call) {
    Mbarrier& barrier = mbarrier_at(call.word(1));
    if (expects) barrier.add_bytes(call.word(2));
    barrier.arrive(current->clock, !expects && call.arguments() == 3 ? call.word(2) : 1);
    current->tick();
  };
}

inline Semantics decode_barriers(Qualifiers& qualifiers) {
  if (qualifiers.take_first("mbarrier")) return decode_mbarrier(qualifiers);
  if (qualifiers.take_first("bar") || qualifiers.take_first("barrier")) {
    qualifiers.ignore({"cta", "aligned"});
    const bool waits = qualifiers.take("sync");
    if (!waits) qualifiers.require("arrive");
    return [=](Call& call) { arrive_at_barrier(call.word(0), call.arguments() == 2 ? call.word(1) : 0, waits); };
  }
  if (qualifiers.take_first("fence.proxy.async")) {
    qualifiers.ignore({"shared::cta", "global"});
    return [](Call&) {
      current->clock.fence();
      current->tick();
    };
  }
  if (qualifiers.take_first("elect.sync")) {
    return [](Call& call) {
      meet_all(own_warp(), WARP, "elect.sync", [] {});
      // The manual does not say which lane is elected.
      call.set(1, 0, current->index % WARP == WARP - 1);
    };
  }
  if (qualifiers.take_first("setmaxnreg")) {
    qualifiers.ignore({"inc", "dec", "sync.aligned.u32"});
    return [](Call&) { meet_all(own_warpgroup(), WARPGROUP, "setmaxnreg", [] {}); };
  }
  if (qualifiers.take_first("fence.mbarrier_init.release.cluster")) return publish_mbarriers;
  for (const char* without_effect : {"prefetch.tensormap", "griddepcontrol.wait", "griddepcontrol.launch_dependents"}) {
    if (qualifiers.take_first(without_effect)) return [](Call&) {};
  }
  return nullptr;
}
