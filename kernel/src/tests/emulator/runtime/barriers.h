// The block's numbered barriers, mbarriers and fences.

#pragma once

#include "ptx.h"

struct Barrier {
  // `expected` is 0 for all warps that have not exited.
  u32 expected, arrived;
  Clock clock;
  std::vector<Thread*> waiting;
};

inline std::vector<Barrier> barriers;
constexpr u32 BARRIERS = 16;

inline void release_if_full(Barrier& barrier) {
  const u32 live = WARP * std::count_if(warps.begin(), warps.end(), [](const Team& warp) { return warp.live; });
  if (barrier.arrived < (barrier.expected ? barrier.expected : live)) return;
  for (Thread* thread : barrier.waiting) {
    thread->clock.join(barrier.clock);
    thread->at_barrier = false;
    wake(*thread);
  }
  barrier = {};
}

// Warps arrive as wholes.
inline void arrive_at_barrier(u32 number, u32 expected, bool waits) {
  if (number >= BARRIERS || expected % WARP) fault(format("there is no barrier %u of %u threads", number, expected));
  Barrier& barrier = barriers[number];
  meet(own_warp(), "a barrier", [&] {
    if (barrier.arrived && barrier.expected != expected)
      fault(format("warps disagree on the size of barrier %u", number));
    barrier.expected = expected;
    barrier.arrived += WARP;
    for (Thread& lane : own_warp()) {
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

  void arrive(const Clock& clock, int count) {
    if (count > pending) fault("an mbarrier gets more arrivals in a phase than it expects");
    pending -= count;
    arrivals.join(clock);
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

inline std::map<u32, Mbarrier> mbarriers;

// Each use counts as a read of the bytes that `mbarrier.init` wrote. So it races with the init, and with other data
// there.
inline Mbarrier& mbarrier_at(u32 address) {
  const u8* bytes = own_access("a use of an mbarrier", READS).shared(address, 8, 8);
  if (!mbarriers.count(address) || memcmp(bytes, "mbarrier", 8)) fault(format("there is no mbarrier at %#x", address));
  return mbarriers.at(address);
}

inline void initialise_mbarrier(Call& call) {
  const int count = call.word(1);
  if (count < 1 || count > Mbarrier::MOST) fault(format("an mbarrier cannot count %d arrivals", count));
  memcpy(own_access("mbarrier.init", WRITES).shared(call.word(0), 8, 8), "mbarrier", 8);
  mbarriers.insert_or_assign(call.word(0), Mbarrier{count, count});
}

inline Semantics decode_mbarrier(Qualifiers& qualifiers) {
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
      call.set(1, 0, current->index % WARP == 0);
    };
  }
  if (qualifiers.take_first("setmaxnreg")) {
    qualifiers.ignore({"inc", "dec", "sync.aligned.u32"});
    return [](Call&) { meet_all(own_warpgroup(), WARPGROUP, "setmaxnreg", [] {}); };
  }
  for (const char* without_effect : {"fence.mbarrier_init.release.cluster", "prefetch.tensormap", "griddepcontrol.wait",
                                     "griddepcontrol.launch_dependents"}) {
    if (qualifiers.take_first(without_effect)) return [](Call&) {};
  }
  return nullptr;
}
