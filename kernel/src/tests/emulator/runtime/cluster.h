// The cluster's barrier, and the addresses of its blocks' shared memory.

#pragma once

#include "ptx.h"

// The barrier of all threads in the cluster that have not exited.
struct ClusterBarrier {
  // The threads that have neither arrived in this phase nor exited.
  u32 pending = 0;
  u32 phases = 0;
  Clock arrivals = {}, ended = {};

  void arrive(bool is_relaxed) {
    if (current->cluster_arrivals != current->cluster_waits)
      fault("a thread arrives at the cluster's barrier again before it has waited there");
    ++current->cluster_arrivals;
    is_relaxed ? arrivals.join_relaxed(current->clock) : arrivals.join(current->clock);
    current->tick();
    count_down();
  }

  void wait() {
    if (++current->cluster_waits > current->cluster_arrivals)
      fault("a thread waits at the cluster's barrier before it has arrived there");
    while (phases < current->cluster_waits) sleep_for("the cluster's barrier");
    current->clock.join(ended);
  }

  // The running thread has exited, which is a relaxed arrival in each phase that it has not arrived in.
  void leave() {
    if (current->cluster_arrivals <= phases) count_down();
  }

 private:
  void count_down() {
    if (--pending) return;
    for (const Thread& thread : threads) pending += !thread.exited;
    if (!pending) return;
    for (const Thread& thread : threads) {
      if (thread.cluster_arrivals <= phases) arrivals.join_relaxed(thread.clock);
      if (thread.cluster_waits > phases) wake(thread);
    }
    ++phases;
    ended = arrivals;
  }
};

inline ClusterBarrier cluster_barrier;

inline u32 checked_rank(u32 rank) {
  if (rank >= launch.cluster_size) fault(format("a cluster of %u has no block %u", launch.cluster_size, rank));
  return rank;
}

// The same place in the shared memory of the block with this rank.
inline u32 address_in(u32 rank, u32 address) { return checked_rank(rank) << RANK_SHIFT | address % (1 << RANK_SHIFT); }

// The rank of the block that has an address. The block must still be running.
inline u32 rank_at(u32 address) {
  const u32 rank = checked_rank(address >> RANK_SHIFT);
  if (!blocks[rank].all.live) fault(format("the shared memory of block %u is used after it has exited", block_index(rank)));
  return rank;
}

// `rank_at`, for an access of the running thread. In another block, that block must hear of it before it exits.
inline u32 visit(u32 address, const char* what) {
  const u32 rank = rank_at(address);
  if (rank != current->rank) shared_memories[rank].visits.push_back({what, current->self.number(), current->self.time});
  return rank;
}

inline Semantics decode_cluster(Qualifiers& qualifiers) {
  if (qualifiers.take_first("mapa.shared::cluster.u32"))
    return [](Call& call) { call.set(0, 0, address_in(call.word(2), call.word(1))); };
  if (!qualifiers.take_first("barrier.cluster")) return nullptr;
  if (qualifiers.take("wait")) return [](Call&) { cluster_barrier.wait(); };
  qualifiers.require("arrive");
  const bool is_relaxed = qualifiers.take("relaxed");
  return [=](Call&) { cluster_barrier.arrive(is_relaxed); };
}
