// The emulator's entry points: the launch, what a kernel calls, and the hooks that the compiler's sanitizers insert.

#include <sys/mman.h>
#include <ucontext.h>

#include <unordered_map>

#include "atomics.h"
#include "copies.h"
#include "products.h"
#include "votes.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

// By the address of their text, which lasts as long as the launch.
std::unordered_map<const char*, Program> programs;
std::minstd_rand generator;

const Program& program_of(const char* ptx) {
  if (const auto found = programs.find(ptx); found != programs.end()) return found->second;
  Program program = Parser(ptx).parse();
  for (Statement& statement : program.statements) {
    if (!statement.target.empty()) continue;
    Qualifiers qualifiers(statement.opcode);
    for (const auto decode : {decode_arithmetic, decode_cluster, decode_barriers, decode_tma, decode_copies,
                              decode_products, decode_votes, decode_atomics}) {
      if (!statement.run) statement.run = decode(qualifiers);
    }
    qualifiers.finish();
  }
  return programs[ptx] = program;
}

void run_thread() {
  launch.entry(launch.arguments);
  current->entry_frame = nullptr;
  check_stores();
  if (!current->in_flight.empty()) fault("a thread exits while a wgmma is in flight");
  current->exited = true;
  ready[current - threads.data()] = false;
  --own_block().all.live;
  // Those who wait for it need not any more.
  for (Team* team : {&own_warp(), &own_warpgroup()}) {
    if (--team->live == team->arrived) std::for_each(team->begin(), team->end(), wake);
  }
  for (Barrier& barrier : barriers[current->rank]) {
    if (barrier.arrived) release_if_full(barrier);
  }
  cluster_barrier.leave();
  _longjmp(scheduler, 1);
}

// `swapcontext` makes a system call, so it only starts a thread, and `_longjmp` does all other switching.
[[noreturn]] void resume(Thread& thread) {
  current = &thread;
  if (thread.started) _longjmp(thread.context, 1);
  thread.started = true;
  static ucontext_t context;
  static const int unused [[maybe_unused]] = getcontext(&context);
  context.uc_stack = {.ss_sp = reinterpret_cast<void*>(thread.stack), .ss_flags = 0, .ss_size = STACK_BYTES};
  makecontext(&context, run_thread, 0);
  setcontext(&context);
  abort();
}

// Takes the first ready thread in the launch's order, so that it gets as far ahead of the others as it can.
Thread& next_thread() {
  if (launch.order == Order::Descending) {
    u32 index = threads.size() - 1;
    while (!ready[index]) --index;
    return threads[index];
  }
  const u32 index = launch.order == Order::Random ? ready._Find_next(generator() % threads.size()) : MOST_THREADS;
  return threads[index < MOST_THREADS ? index : ready._Find_first()];
}

std::vector<Team> teams_of(u32 rank, u32 size) {
  std::vector<Team> teams;
  for (u32 first = 0; first < launch.threads; first += size) {
    Team& team = teams.emplace_back();
    team.members = &threads[rank * launch.threads + first];
    team.size = team.live = std::min(size, launch.threads - first);
  }
  return teams;
}

void start_block(u32 rank) {
  blocks.push_back({teams_of(rank, launch.threads)[0], teams_of(rank, WARP), teams_of(rank, WARPGROUP)});
  barriers[rank].assign(BARRIERS, {});
  SharedMemory& memory = shared_memories[rank];
  memset(memory.bytes, POISON, launch.shared_bytes);
  memory.cells.assign(launch.shared_bytes, {});
  memory.history.assign(1, {"nothing", 0, 0, Proxy::Generic, false, 0, 0});
  memory.visits.clear();
}

void start_cluster() {
  static void* const stacks = mmap(nullptr, MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  agent_count = 0;
  threads.assign(launch.cluster_size * launch.threads, {});
  ready.reset();
  for (u32 i = 0; i < threads.size(); ++i) {
    threads[i].rank = i / launch.threads;
    threads[i].index = i % launch.threads;
    threads[i].stack = u64(stacks) + i * STACK_BYTES;
    threads[i].tick();
    wake(threads[i]);
  }
  blocks.clear();
  for (u32 rank = 0; rank < launch.cluster_size; ++rank) start_block(rank);
  cluster_barrier = {u32(threads.size())};
  mbarriers.clear();
  signals.clear();
  overwritten.clear();
  loaded.clear();
}

// No thread can run.
void check_for_deadlock() {
  std::string waits;
  for (auto first = threads.begin(), end = first; first != threads.end(); first = end) {
    end = std::find_if(first, threads.end(), [&](const Thread& other) {
      return other.rank != first->rank || other.exited != first->exited || other.waits_at != first->waits_at;
    });
    if (first->exited) continue;
    waits += format("\n  threads %u to %u of block %u wait for %s at ", first->index, end[-1].index,
                    block_index(first->rank), first->waits_for);
    waits += marked(first->waits_at);
  }
  if (!waits.empty()) fault("a deadlock:" + waits);
}

// Once a block has exited, another may get its shared memory at once.
void check_nothing_outlives(u32 rank) {
  Clock known;
  for (const Thread& thread : blocks[rank].all) known.join(thread.clock);
  const auto check = [&](const Access& access) {
    if (known.heard(access.agent) < access.time)
      fault(format("block %u may have exited too soon: nobody waits for ", block_index(rank)) + access.describe());
  };
  for (const Access& access : shared_memories[rank].history) {
    if (access.proxy == Proxy::Async) check(access);
  }
  for (const Access& access : shared_memories[rank].visits) check(access);
}

// Every switch from a thread, and every fault, comes back to the `_setjmp` here.
void run_cluster() {
  _setjmp(scheduler);
  current = nullptr;
  if (!report.empty()) return;
  while (ready.none() && !signals.empty()) {
    signals.front()();
    signals.pop_front();
  }
  if (ready.any()) resume(next_thread());
  check_for_deadlock();
  for (u32 rank = 0; rank < launch.cluster_size; ++rank) check_nothing_outlives(rank);
}

}  // namespace

// Gives the report of the first fault, which is empty if there was none.
EXPORT const char* emulator_launch(const Launch* wanted) {
  launch = *wanted;
  report.clear();
  programs.clear();
  generator.seed();
  global_history.assign(1, {"nothing", 0, 0, Proxy::Generic, false, 0, 0});
  global_cells.assign(launch.region_count, {});
  for (u32 i = 0; i < launch.region_count; ++i)
    global_cells[i].resize(launch.regions[i].writable * launch.regions[i].bytes);
  const u32 clusters = launch.blocks / launch.cluster_size;
  for (u32 i = 0; i < clusters && report.empty(); ++i) {
    cluster = launch.order == Order::Descending ? clusters - 1 - i : i;
    start_cluster();
    run_cluster();
  }
  return report.c_str();
}

unsigned emulator::place(Place which) {
  const u32 places[] = {current->index, block_index(current->rank), launch.threads, launch.blocks};
  return places[which];
}

void emulator::enter(void* frame, const Bits* sizes, unsigned count) {
  if (count != launch.argument_count)
    fault(format("the kernel takes %u arguments, not %u", count, launch.argument_count));
  for (u32 i = 0; i < count; ++i) {
    if (sizes[i] > launch.arguments[i].size) fault(format("argument %u needs %llu bytes", i, sizes[i]));
  }
  current->entry_frame = static_cast<Frame*>(frame);
}

void emulator::execute(const char* ptx, const Operand* operands) {
  check_stores();
  const Program& program = program_of(ptx);
  Call call{operands};
  current->call = &call;
  for (u32 next = 0; next < program.statements.size();) {
    const Statement& statement = program.statements[next++];
    if (statement.guard >= 0 && bool(call.locals[statement.guard]) != statement.guard_value) continue;
    call.statement = &statement;
    if (statement.run) statement.run(call);
    else next = program.labels.at(statement.target);
  }
}

void emulator::sync_threads() {
  check_stores();
  arrive_at_barrier(0, 0, true);
}

void emulator::sync_warp(unsigned mask) {
  check_stores();
  require_whole_warp(mask);
  synchronise_warp();
}

emulator::Bits emulator::exchange(unsigned mask, Bits value, unsigned lane) {
  check_stores();
  return shuffle(mask, value, lane);
}

unsigned emulator::ballot(unsigned mask, bool predicate) {
  check_stores();
  return vote(mask, predicate);
}

unsigned emulator::atomic(Atomic operation, void* word, unsigned operand) {
  check_stores();
  return update_atomically(operation, u64(word), operand);
}

unsigned emulator::shared_address(const void* pointer) { return shared_address_of(u64(pointer)); }

u8 (*emulator_shared_memory())[] { return reinterpret_cast<u8(*)[]>(own_memory().bytes); }

void emulator::fail(const char* why) { fault(why); }

#define ACCESS_HOOKS(BYTES) \
  EXPORT void __asan_load##BYTES##_noabort(u64 address) { check_access(address, BYTES, BYTES, READS); } \
  EXPORT void __asan_store##BYTES##_noabort(u64 address) { check_access(address, BYTES, BYTES, WRITES); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
// A longer vector takes several instructions of 16 bytes.
EXPORT void __asan_loadN_noabort(u64 address, u64 bytes) { check_access(address, bytes, bytes % 32 ? 1 : 16, READS); }
EXPORT void __asan_storeN_noabort(u64 address, u64 bytes) { check_access(address, bytes, bytes % 32 ? 1 : 16, WRITES); }
EXPORT void __asan_handle_no_return() {}

// What C++ leaves undefined, NVRTC may assume never happens.
#define UNDEFINED(name, what) \
  EXPORT void __ubsan_handle_##name() { fault("undefined behaviour: " what); }
UNDEFINED(add_overflow, "a signed sum overflows")
UNDEFINED(sub_overflow, "a signed difference overflows")
UNDEFINED(mul_overflow, "a signed product overflows")
UNDEFINED(negate_overflow, "a negation overflows")
UNDEFINED(divrem_overflow, "a division is by zero, or overflows")
UNDEFINED(shift_out_of_bounds, "a shift is too long")
UNDEFINED(out_of_bounds, "an index is outside its array")
UNDEFINED(float_cast_overflow, "a float does not fit the integer that it is cast to")
