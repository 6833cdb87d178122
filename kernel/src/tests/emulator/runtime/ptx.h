// Reads the PTX of an `asm` statement: instructions, with local registers, guards and labels.

#pragma once

#include <map>

#include "memory.h"

struct Term {
  enum { Operand, Local, Immediate, Sink } kind;
  u64 number;
  // As in `[%0+16]`.
  u64 offset = 0;
};

// An argument's terms, with any braces and brackets dropped.
using Terms = std::vector<Term>;

struct Statement;
using Semantics = std::function<void(Call&)>;

struct Statement {
  std::string opcode;
  std::vector<Terms> arguments;
  // A guard is a local predicate and the value that it must have.
  int guard = -1;
  bool guard_value = true;
  // For `bra`.
  std::string target;
  Semantics run;
};

struct Program {
  std::vector<Statement> statements;
  std::map<std::string, u32> labels;
};

constexpr u32 MOST_LOCALS = 16;

// One thread's execution of an `asm` statement.
struct Call {
  const emulator::Operand* operands;
  const Statement* statement = nullptr;
  u64 locals[MOST_LOCALS] = {};

  u32 arguments() const { return statement->arguments.size(); }
  u32 terms(u32 argument) const { return statement->arguments.at(argument).size(); }

  const Term& term(u32 argument, u32 index) const {
    if (argument >= arguments() || index >= terms(argument)) fault(statement->opcode + " has too few operands");
    return statement->arguments[argument][index];
  }

  u64 get(u32 argument, u32 index = 0) const {
    const Term& term = this->term(argument, index);
    if (term.kind == Term::Local) return locals[term.number] + term.offset;
    if (term.kind != Term::Operand) return term.number;
    const emulator::Operand& operand = operands[term.number];
    if (!operand.address) return operand.size_or_value + term.offset;
    u64 value = 0;
    copy(&value, operand.address, operand.size_or_value);
    return value + term.offset;
  }

  u32 word(u32 argument, u32 index = 0) const { return get(argument, index); }

  void set(u32 argument, u32 index, u64 value) {
    const Term& term = this->term(argument, index);
    if (term.kind == Term::Local) locals[term.number] = value;
    else if (term.kind != Term::Sink) copy(output(argument, index), &value, operands[term.number].size_or_value);
  }

  void* output(u32 argument, u32 index) const {
    const Term& term = this->term(argument, index);
    if (term.kind != Term::Operand || !operands[term.number].address) fault(statement->opcode + " writes to an input");
    return operands[term.number].address;
  }

  // The variable that an input is, or null.
  const void* variable(u32 argument, u32 index) const {
    const Term& term = this->term(argument, index);
    if (term.kind != Term::Operand) return nullptr;
    const emulator::Operand& operand = operands[term.number];
    return operand.address ? operand.address : operand.variable;
  }

  // Nearly all registers have four bytes, which need no call.
  static void copy(void* to, const void* from, u64 bytes) {
    bytes == 4 ? memcpy(to, from, 4) : memcpy(to, from, bytes);
  }
};

// The dotted parts of an opcode. Decoding takes each that it understands, and any that is left is an error.
class Qualifiers {
 public:
  explicit Qualifiers(const std::string& opcode) : opcode_(opcode), rest_("." + opcode + ".") {}

  // Takes a part, or several that follow one another.
  bool take(const std::string& part) {
    const size_t at = rest_.find("." + part + ".");
    if (at != std::string::npos) rest_.erase(at, part.size() + 1);
    return at != std::string::npos;
  }

  bool take_first(const std::string& part) { return rest_.rfind("." + part + ".", 0) == 0 && take(part); }

  std::string next() {
    if (rest_ == ".") refuse();
    const std::string part = rest_.substr(1, rest_.find('.', 1) - 1);
    take(part);
    return part;
  }

  void ignore(std::initializer_list<const char*> parts) {
    for (const char* part : parts) take(part);
  }

  void require(const std::string& part) {
    if (!take(part)) refuse();
  }

  void finish() const {
    if (rest_ != ".") refuse();
  }

  [[noreturn]] void refuse() const { fault("the emulator does not know `" + opcode_ + "`"); }

 private:
  std::string opcode_, rest_;
};

class Parser {
 public:
  explicit Parser(const char* text) : at_(text) {}

  // The statements have no semantics yet.
  Program parse() {
    Program program;
    while (skip(" \t\n{};"), *at_) {
      Statement statement;
      if (accept('@')) {
        statement.guard_value = !accept('!');
        statement.guard = term(word()).number;
      }
      statement.opcode = word();
      if (statement.opcode.back() == ':') {
        program.labels[statement.opcode.substr(0, statement.opcode.size() - 1)] = program.statements.size();
        continue;
      }
      if (statement.opcode == ".reg") {
        declare();
        continue;
      }
      if (statement.opcode == "bra" || statement.opcode == "bra.uni") statement.target = word();
      else statement.arguments = arguments();
      program.statements.push_back(statement);
    }
    return program;
  }

 private:
  void skip(const char* characters) { at_ += strspn(at_, characters); }

  bool accept(char character) {
    skip(" \t\n");
    return *at_ == character && ++at_;
  }

  std::string word() {
    skip(" \t\n");
    const size_t length = strcspn(at_, " \t\n,;{}[]+|");
    if (!length) fault(format("cannot read the PTX at `%s`", at_));
    at_ += length;
    return std::string(at_ - length, length);
  }

  void declare() {
    word();
    do locals_.emplace(word(), locals_.size());
    while (accept(','));
    if (locals_.size() > MOST_LOCALS) fault("an asm statement has too many registers of its own");
  }

  Term term(const std::string& word) const {
    if (word == "_") return {Term::Sink, 0};
    if (locals_.count(word)) return {Term::Local, locals_.at(word)};
    if (word[0] == '%' && isdigit(word[1])) return {Term::Operand, strtoull(&word[1], nullptr, 10)};
    if (word.rfind("0f", 0) == 0) return {Term::Immediate, strtoull(&word[2], nullptr, 16)};
    char* end;
    const u64 value = strtoull(word.c_str(), &end, 0);
    if (*end) fault("the emulator does not know the operand `" + word + "`");
    return {Term::Immediate, value};
  }

  std::vector<Terms> arguments() {
    std::vector<Terms> arguments;
    if (accept(';')) return arguments;
    u32 depth = 0;
    do {
      if (depth == 0) arguments.emplace_back();
      while (accept('{') || accept('[')) ++depth;
      arguments.back().push_back(term(word()));
      if (accept('+')) arguments.back().back().offset = term(word()).number;
      while (depth && (accept('}') || accept(']'))) --depth;
    } while (accept(',') || accept('|'));
    if (!accept(';')) fault(format("cannot read the PTX at `%s`", at_));
    return arguments;
  }

  const char* at_;
  std::map<std::string, u32> locals_;
};
