// The threads of one cluster, as fibers. A thread runs until it must wait, and the launch's order picks the next.

#pragma once

#include <dlfcn.h>
#include <setjmp.h>

#include <bitset>
#include <cstdarg>
#include <cstdio>
#include <deque>
#include <functional>
#include <random>
#include <string>

#include "clocks.h"
#include "interface.h"

constexpr u32 WARP = 32;
constexpr u32 WARPGROUP = 128;
constexpr u32 MOST_BLOCKS = 8;
constexpr u32 MOST_THREADS = MOST_BLOCKS * 1024;
constexpr u64 STACK_BYTES = 512 << 10;

// These three are declared again in `mod.rs`.
enum class Order : u32 { Ascending, Descending, Random };

struct Region {
  u64 start, bytes;
  bool writable;
};

struct Launch {
  void (*entry)(const emulator::Argument*);
  const emulator::Argument* arguments;
  const Region* regions;
  u32 argument_count, region_count, blocks, cluster_size, threads, shared_bytes;
  Order order;
  bool late;
};

struct Frame {
  Frame* caller;
  void* return_address;
};

// Accumulators that a `wgmma` owns until its warpgroup's time `until` is waited for.
struct InFlight {
  u64 start, end;
  u32 until;
  // The registers hold poison meanwhile.
  std::vector<u8> values = {};
};

// A word of A that a `wgmma` reads until its warpgroup's time `until` is waited for.
struct Fragment {
  const u32* word;
  u32 value, until;
};

struct Call;

struct Thread {
  // Its block's rank in the cluster, and its own index in that block.
  u32 rank, index;
  u64 stack;
  jmp_buf context;
  bool started, exited, at_barrier;
  Frame* entry_frame;
  // For the report of a deadlock.
  const char* waits_for;
  void* waits_at;

  Clock clock;
  Agent self, copies, store_reads, store_writes;
  Groups copy_groups, store_groups, product_groups;
  std::vector<InFlight> in_flight;
  std::vector<Fragment> fragments;
  // Its arrivals at the cluster's barrier, and its waits there.
  u32 cluster_arrivals, cluster_waits;
  // The entries in its block's history of its `mbarrier.init` that have had no fence yet.
  std::vector<u32> unpublished;

  // What it brings to a meeting, and takes from it.
  Call* call;
  u64 offered, taken;
  u32 source_lane;

  // Starts a new time, which those who have joined its clock do not know.
  void tick() { clock.learn(self.number(), ++self.time); }
};

// A warp, a warpgroup or a block.
struct Team {
  Thread* members;
  u32 size, live, arrived, meetings;
  const char* purpose;
  void* site;
  Agent agent;

  Thread* begin() const { return members; }
  Thread* end() const { return members + size; }
};

struct Block {
  Team all;
  std::vector<Team> warps, warpgroups;
};

inline Launch launch;
inline u32 cluster;
// Those of the cluster, by rank.
inline std::vector<Block> blocks;
inline std::vector<Thread> threads;
inline std::bitset<MOST_THREADS> ready;
inline Thread* current;
inline jmp_buf scheduler;
inline std::string report;
// Asynchronous operations that have yet to signal their mbarriers.
inline std::deque<std::function<void()>> signals;

__attribute__((format(printf, 1, 2))) inline std::string format(const char* pattern, ...) {
  char text[1024];
  va_list values;
  va_start(values, pattern);
  vsnprintf(text, sizeof text, pattern, values);
  va_end(values);
  return text;
}

// Where the running thread is in the kernel's own function, outside any function that it has called.
__attribute__((noinline)) inline void* site() {
  if (!current || !current->entry_frame) return nullptr;
  auto* frame = static_cast<Frame*>(__builtin_frame_address(0));
  while (frame != current->entry_frame && frame->caller != current->entry_frame) {
    if (frame->caller->caller == current->entry_frame) return frame->return_address;
    frame = frame->caller;
  }
  return nullptr;
}

// A site's offset in its library, between two `@`. `mod.rs` turns it into a line.
inline std::string marked(void* site) {
  Dl_info library;
  if (!site || !dladdr(site, &library)) return "an unknown line";
  return format("@%lx@", u64(site) - u64(library.dli_fbase) - 1);
}

inline u32 block_index(u32 rank) { return cluster * launch.cluster_size + rank; }

// Ends the launch.
[[noreturn]] inline void fault(const std::string& why) {
  report = why;
  if (current)
    report += format("\n  in block %u, thread %u, at ", block_index(current->rank), current->index) + marked(site());
  _longjmp(scheduler, 1);
}

inline void wake(const Thread& thread) { ready[&thread - threads.data()] = !thread.exited; }

// Lets others run until something wakes this thread.
inline void sleep_for(const char* what) {
  current->waits_for = what;
  current->waits_at = site();
  ready[current - threads.data()] = false;
  if (!_setjmp(current->context)) _longjmp(scheduler, 1);
}

// Waits for the live members of a team, and then one of them runs `action` for all. A meeting orders no memory.
template <class Action>
void meet(Team& team, const char* purpose, Action action) {
  if (team.arrived++ == 0) {
    team.purpose = purpose;
    team.site = site();
  } else if (team.purpose != purpose || team.site != site()) {
    fault(format("threads diverge: this one is at %s, and others are at %s at ", purpose, team.purpose) +
          marked(team.site));
  }
  for (const u32 meeting = team.meetings; meeting == team.meetings;) {
    if (team.arrived < team.live) {
      sleep_for(purpose);
      continue;
    }
    action();
    team.arrived = 0;
    ++team.meetings;
    for (Thread& member : team) wake(member);
  }
}

// A meeting that no member may miss.
template <class Action>
void meet_all(Team& team, u32 size, const char* purpose, Action action) {
  meet(team, purpose, [&] {
    if (team.live != size) fault(format("%s needs %u threads, and has %u", purpose, size, team.live));
    action();
  });
}

inline Block& own_block() { return blocks[current->rank]; }
inline Team& own_warp() { return own_block().warps[current->index / WARP]; }
inline Team& own_warpgroup() { return own_block().warpgroups[current->index / WARPGROUP]; }

// Runs the end of an asynchronous operation: now, or in a late launch when no thread can go on without it.
inline void signal_eventually(std::function<void()> signal) {
  if (launch.late) signals.push_back(std::move(signal));
  else signal();
}
