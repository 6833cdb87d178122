// `mma.sync` and `wgmma`, after the PTX manual's figures of fragments and its canonical layouts of shared memory.
//
// A `wgmma` computes at once, but its results stay hidden until its group is waited for. Until then, a write to its
// operands in shared memory is a race, and one to its registers of A is a fault.

#pragma once

#include "arithmetic.h"
#include "tma.h"

// An instruction always takes 32 bytes of K.
constexpr u32 K_BYTES = 32;
constexpr u32 MOST_N = 256;
// Four of these are a float near 1e-23, which arithmetic changes. NaN would come through unchanged.
constexpr u8 HIDDEN = 0x19;

struct Product {
  u32 m, n, k;
  const Format *sum, *a, *b;

  explicit Product(Qualifiers& qualifiers) {
    if (sscanf(qualifiers.next().c_str(), "m%un%uk%u", &m, &n, &k) != 3) qualifiers.refuse();
    sum = take_format(qualifiers);
    a = take_format(qualifiers);
    b = take_format(qualifiers);
    const bool has_same_kind = (sum->kind == Format::Float) == (a->kind == Format::Float);
    if (sum->bits != 32 || a->bits != b->bits || k * a->bits != 8 * K_BYTES || !has_same_kind)
      qualifiers.refuse();
  }
};

// Rows of A, or columns of B.
using Line = float[K_BYTES];

// Unpacks one register of a lane into a line. A quad's lanes take four bytes of K each, and `half` picks 16 of the 32.
inline void unpack(const Format& format, u32 word, u32 lane, u32 half, Line& line) {
  const u32 count = 32 / format.bits;
  for (u32 i = 0; i < count; ++i) line[(4 * half + lane % 4) * count + i] = format.decode(word >> i * format.bits);
}

// The 16 rows of A that a warp holds in argument 1.
inline void unpack_a(const Format& format, const Thread* lanes, Line* rows) {
  for (u32 lane = 0; lane < WARP; ++lane) {
    for (u32 i = 0; i < 4; ++i) unpack(format, lanes[lane].call->word(1, i), lane, i / 2, rows[lane / 4 + i % 2 * 8]);
  }
}

// Sets a warp's accumulators, in argument 0, to its 16 rows of the product, plus the argument `addend` unless that is
// -1.
inline void accumulate(const Product& product, const Thread* lanes, const Line* rows, const Line* columns, int addend) {
  for (u32 lane = 0; lane < WARP; ++lane) {
    Call& call = *lanes[lane].call;
    if (call.terms(0) != product.n / 2) fault(call.statement->opcode + " has the wrong number of accumulators");
    for (u32 i = 0; i < product.n / 2; ++i) {
      const Line& row = rows[lane / 4 + i / 2 % 2 * 8];
      const Line& column = columns[i / 4 * 8 + lane % 4 * 2 + i % 2];
      double parts[4] = {};
      for (u32 k = 0; k < product.k; k += 4) {
        for (u32 j = 0; j < 4; ++j) parts[j] += double(row[k + j]) * column[k + j];
      }
      const double dot = parts[0] + parts[1] + parts[2] + parts[3];
      const u32 before = addend < 0 ? 0 : call.word(addend, i);
      call.set(0, i, product.sum->kind == Format::Float ? as_bits(as_float(before) + dot) : before + int32_t(dot));
    }
  }
}

inline void multiply_in_warp(const Product& product) {
  const Thread* lanes = own_warp().members;
  Line rows[16], columns[8];
  unpack_a(*product.a, lanes, rows);
  for (u32 lane = 0; lane < WARP; ++lane) {
    for (u32 i = 0; i < 2; ++i) unpack(*product.b, lanes[lane].call->word(2, i), lane, i, columns[lane / 4]);
  }
  accumulate(product, lanes, rows, columns, 3);
}

// Reads `count` lines of the matrix that a descriptor describes, from the line `first` on. Without `lines`, only checks
// them.
inline void read_matrix(Accessor reader, u64 descriptor, const Format& format, bool is_mn_major, u32 first, u32 count,
                        Line* lines) {
  constexpr u64 FIELDS = 0xc0003fff3fff3fff;
  if (descriptor & ~FIELDS) fault(::format("the descriptor %#lx has a base offset or reserved bits", descriptor));
  const u32 start = address_in(current->rank, (descriptor & 0x3fff) * 16);
  const u32 leading = (descriptor >> 16 & 0x3fff) * 16;
  const u32 stride = (descriptor >> 32 & 0x3fff) * 16;
  const u32 width = descriptor >> 62 ? 256 >> (descriptor >> 62) : 16;
  const u32 size = format.bits / 8;
  const u32 in_vector = 16 / size;
  for (u32 line = first; line < first + count; line += is_mn_major ? in_vector : 1) {
    for (u32 k = 0; k < K_BYTES / size; k += is_mn_major ? 1 : in_vector) {
      u32 offset;
      if (!is_mn_major) offset = line % 8 * width + line / 8 * stride + k / in_vector * (width == 16 ? leading : 16);
      else if (width == 16) offset = line / in_vector * stride + k % 8 * 16 + k / 8 * leading;
      else offset = line * size % width + line * size / width * leading + k % 8 * width + k / 8 * stride;
      const u8* vector = reader.shared(swizzled(start + offset, width), 16, 16);
      for (u32 i = 0; lines && i < in_vector; ++i) {
        u32 code = 0;
        for (u32 byte = 0; byte < size; ++byte) code |= u32(vector[size * i + byte]) << 8 * byte;
        (is_mn_major ? lines[line - first + i][k] : lines[line - first][k + i]) = format.decode(code);
      }
    }
  }
}

inline void hide_accumulators(Thread& thread) {
  for (InFlight& held : thread.in_flight) {
    u8* const registers = reinterpret_cast<u8*>(held.start);
    held.values.assign(registers, registers + (held.end - held.start));
    memset(registers, HIDDEN, held.values.size());
  }
}

// Undoes `hide_accumulators`. The hooks miss an access with a constant index, so such a write is found only here.
inline void reveal_accumulators(Thread& thread) {
  for (auto held = thread.in_flight.rbegin(); held != thread.in_flight.rend(); ++held) {
    u8* const registers = reinterpret_cast<u8*>(held->start);
    if (std::count(registers, registers + held->values.size(), HIDDEN) != long(held->values.size())) {
      fault("an accumulator was written while a wgmma was in flight");
    }
    std::copy(held->values.begin(), held->values.end(), registers);
  }
}

inline void hold_accumulators(Thread& thread, u32 until) {
  std::vector<InFlight>& held = thread.in_flight;
  for (u32 i = 0, count = thread.call->terms(0); i < count;) {
    const u64 start = u64(thread.call->output(0, i));
    u64 end = start;
    for (; i < count && u64(thread.call->output(0, i)) == end; ++i) end += 4;
    const auto same =
        std::find_if(held.begin(), held.end(), [&](auto& other) { return other.start == start && other.end == end; });
    if (same == held.end()) held.push_back({start, end, until});
    else same->until = until;
  }
  hide_accumulators(thread);
}

inline void hold_fragment(Thread& thread, u32 until) {
  for (u32 i = 0; i < thread.call->terms(1); ++i) {
    const auto* word = static_cast<const u32*>(thread.call->variable(1, i));
    if (word) thread.fragments.push_back({word, *word, until});
  }
}

// Finds the writes that the hooks miss: those with a constant index, and the outputs of `asm` statements.
inline void check_fragments(const Thread& thread) {
  for (const Fragment& fragment : thread.fragments) {
    if (*fragment.word != fragment.value) fault("a register of A was written while a wgmma was in flight");
  }
}

// The arguments are D, A, B and whether to add D; for floats the signs of A and B; and for 16-bit types whether A, if
// it is in shared memory, and B are MN-major.
inline void multiply_in_warpgroup(const Product& product) {
  Team& team = own_warpgroup();
  const Call& call = *current->call;
  const bool a_is_shared = call.terms(1) == 1;
  for (const Thread& thread : team) {
    const bool agrees = (!a_is_shared || thread.call->get(1) == call.get(1)) && thread.call->get(2) == call.get(2);
    if (!agrees || thread.call->get(3) != call.get(3))
      fault("the threads of a warpgroup give wgmma different operands");
  }
  const bool has_signs = product.sum->kind == Format::Float;
  const bool has_majors = product.a->bits == 16;
  if (call.arguments() != 4u + 2 * has_signs + has_majors * (1 + a_is_shared))
    fault("wgmma has the wrong number of operands");
  if (has_signs && (call.get(4) != 1 || call.get(5) != 1)) fault("the emulator's wgmma does not negate");
  const bool a_is_mn_major = has_majors && a_is_shared && call.get(6);
  const bool b_is_mn_major = has_majors && call.get(call.arguments() - 1);

  const Access access{"wgmma", team.agent.number(), ++team.agent.time, Proxy::Async};
  std::for_each(team.begin(), team.end(), reveal_accumulators);
  static Line rows[16], columns[MOST_N];
  for (u32 warp = 0; warp < WARPGROUP / WARP; ++warp) {
    const Thread* lanes = team.members + warp * WARP;
    const Accessor reader(access, lanes->clock, READS);
    read_matrix(reader, call.get(2), *product.b, b_is_mn_major, 0, product.n, warp == 0 ? columns : nullptr);
    if (a_is_shared) read_matrix(reader, call.get(1), *product.a, a_is_mn_major, 16 * warp, 16, rows);
    else unpack_a(*product.a, lanes, rows);
    accumulate(product, lanes, rows, columns, call.get(3) ? 0 : -1);
  }
  for (Thread& thread : team) {
    hold_accumulators(thread, access.time);
    if (!a_is_shared) hold_fragment(thread, access.time);
  }
}

template <class Held>
void release_until(std::vector<Held>& held, u32 time) {
  const auto is_free = [&](const Held& each) { return each.until <= time; };
  held.erase(std::remove_if(held.begin(), held.end(), is_free), held.end());
}

inline void wait_for_products(Call& call) {
  meet_all(own_warp(), WARP, "wgmma.wait_group", [] {});
  const u32 time = current->product_groups.completed(call.word(0));
  current->clock.learn(own_warpgroup().agent.number(), time);
  check_fragments(*current);
  release_until(current->fragments, time);
  reveal_accumulators(*current);
  release_until(current->in_flight, time);
  hide_accumulators(*current);
}

inline void commit_products(Call&) {
  meet_all(own_warp(), WARP, "wgmma.commit_group", [] {});
  current->product_groups.commit(own_warpgroup().agent);
}

inline Semantics decode_products(Qualifiers& qualifiers) {
  if (qualifiers.take_first("mma.sync.aligned")) {
    qualifiers.require("row.col");
    const Product product(qualifiers);
    if (product.m != 16 || product.n != 8 || take_format(qualifiers) != product.sum) qualifiers.refuse();
    return [=](Call&) { meet_all(own_warp(), WARP, "mma.sync", [&] { multiply_in_warp(product); }); };
  }
  if (!qualifiers.take_first("wgmma")) return nullptr;
  qualifiers.require("sync.aligned");
  // ptxas adds a missing fence and says so, which the tests with NVRTC look for.
  if (qualifiers.take("fence")) return [](Call&) {};
  if (qualifiers.take("commit_group")) return commit_products;
  if (qualifiers.take("wait_group")) return wait_for_products;
  qualifiers.require("mma_async");
  const Product product(qualifiers);
  if (product.m != 64 || product.n % 8 || product.n > MOST_N) qualifiers.refuse();
  return [=](Call&) { meet_all(own_warpgroup(), WARPGROUP, "wgmma", [&] { multiply_in_warpgroup(product); }); };
}
