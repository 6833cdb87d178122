// Vector clocks, which say what is ordered before what.
//
// An agent is anything whose accesses happen in order: a thread, a warp's `ldmatrix`, a thread's `cp.async` copies, a
// warpgroup's `wgmma`, the phases of an mbarrier. An access is ordered before a thread once the thread's clock has its
// time.
//
// A relaxed signal, and one to another block's mbarrier, tells less: that accesses are over, and not what they wrote.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;

class Clock {
 public:
  u32 seen(u32 agent) const { return agent < seen_.size() ? seen_[agent] : 0; }
  // The latest time that any signal has told of, relaxed or not.
  u32 heard(u32 agent) const { return std::max(seen(agent), agent < heard_.size() ? heard_[agent] : 0); }
  // The latest time that also has a `fence.proxy.async` after it.
  u32 fenced(u32 agent) const { return agent < fenced_.size() ? fenced_[agent] : 0; }

  void learn(u32 agent, u32 time) {
    if (seen_.size() <= agent) seen_.resize(agent + 1);
    seen_[agent] = std::max(seen_[agent], time);
  }

  void join(const Clock& other) {
    raise(seen_, other.seen_);
    raise(heard_, other.heard_);
    raise(fenced_, other.fenced_);
  }

  void join_relaxed(const Clock& other) {
    raise(heard_, other.seen_);
    raise(heard_, other.heard_);
    raise(fenced_, other.fenced_);
  }

  void fence() { raise(fenced_, seen_); }

 private:
  static void raise(std::vector<u32>& times, const std::vector<u32>& others) {
    if (times.size() < others.size()) times.resize(others.size());
    std::transform(others.begin(), others.end(), times.begin(), times.begin(),
                   [](u32 a, u32 b) { return std::max(a, b); });
  }

  std::vector<u32> seen_, heard_, fenced_;
};

// The agents that the running cluster has numbered.
inline u32 agent_count;

// An agent, which gets its number when it first acts, so that clocks stay short.
class Agent {
 public:
  u32 number() { return number_ == NONE ? number_ = agent_count++ : number_; }
  u32 time = 0;

 private:
  static constexpr u32 NONE = ~0u;
  u32 number_ = NONE;
};

// The groups that a thread has committed of an agent's asynchronous operations.
class Groups {
 public:
  void commit(const Agent& agent) { ends_.push_back(agent.time); }
  // The agent's time that is reached when at most `pending` groups are incomplete.
  u32 completed(u32 pending) const { return ends_.size() > pending ? ends_[ends_.size() - 1 - pending] : 0; }

 private:
  std::vector<u32> ends_;
};
