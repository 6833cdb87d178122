//! Writes the code of each chain.

use std::collections::HashMap;

use super::activations::Activation;
use super::{Chain, Code, Function, Instruction, MAX_CHUNK, Need, Pipeline, Reduction, Slot, Slots, Source, Step};
use crate::tile::ir::{Axis, Binary, Op, Shape, Type, Unary, Value};

pub(super) fn chains(steps: &mut [Step], slots: &mut Slots) {
    let mut is_read_later = vec![false; slots.all().len()];
    steps.iter().flat_map(Step::reads).for_each(|value| is_read_later[value.number()] = true);
    for step in steps {
        if let Step::Chain(each) = step {
            chain(each, slots, &is_read_later, &[]);
        }
    }
}

/// The members that `is_read_later` marks are saved.
pub(super) fn chain(chain: &mut Chain, slots: &mut Slots, is_read_later: &[bool], activations: &[Activation]) {
    let tasks = tasks(chain, slots, is_read_later, activations);
    let mut uses = HashMap::new();
    tasks.iter().flat_map(|(_, task)| task.operands()).for_each(|operand| *uses.entry(operand).or_default() += 1);
    let mut compiler = Compiler { chain, slots, uses, held: None, spilled: HashMap::new(), spare: Vec::new() };
    for (result, task) in &tasks {
        compiler.compute(*result, task, is_read_later[result.number()]);
    }
    chain.pipeline = Pipeline::of(&chain.code);
}

/// A member of a chain, or several that are fused.
enum Task {
    Plain(Op),
    /// `a * b + c` or `a * b - c`.
    Fused {
        a: Value,
        b: Value,
        c: Value,
        operator: Binary,
    },
    Activate(Activation),
}

impl Task {
    fn operands(&self) -> Vec<Value> {
        match *self {
            Self::Plain(ref op) => op.operands(),
            Self::Fused { a, b, c, .. } => vec![a, b, c],
            Self::Activate(Activation { operand, .. }) => vec![operand],
        }
    }
}

/// The members that are needed, with each multiplication fused into the addition that is its only use.
fn tasks(chain: &Chain, slots: &Slots, is_read_later: &[bool], activations: &[Activation]) -> Vec<(Value, Task)> {
    let operands: Vec<_> = chain.members.iter().flat_map(|(_, op)| op.operands()).collect();
    let factors = |value: Value| {
        if activations.iter().any(|each| each.result == value) {
            return None;
        }
        let is_private = !is_read_later[value.number()] && operands.iter().filter(|&&each| each == value).count() == 1;
        match chain.members.iter().find(|&&(member, _)| member == value)? {
            &(_, Op::Binary(Binary::Multiply, a, b)) if is_private && slots[value].ty == Type::F32 => Some((a, b)),
            _ => None,
        }
    };
    let fuse =
        |product: Value, operator: Binary, c: Value| factors(product).map(|(a, b)| Task::Fused { a, b, c, operator });
    let mut needed = Vec::new();
    let mut tasks = Vec::new();
    for (result, op) in chain.members.iter().rev() {
        if is_read_later[result.number()] || needed.contains(result) {
            let fused = match *op {
                Op::Binary(Binary::Add, a, b) => fuse(a, Binary::Add, b).or_else(|| fuse(b, Binary::Add, a)),
                Op::Binary(Binary::Subtract, a, b) => fuse(a, Binary::Subtract, b),
                _ => activations.iter().find(|each| each.result == *result).copied().map(Task::Activate),
            };
            let task = fused.unwrap_or_else(|| Task::Plain(op.clone()));
            needed.extend(task.operands());
            tasks.push((*result, task));
        }
    }
    tasks.reverse();
    tasks
}

struct Compiler<'a> {
    chain: &'a mut Chain,
    slots: &'a mut Slots,
    /// How often each value is yet to be read.
    uses: HashMap<Value, usize>,
    /// What the accumulator holds.
    held: Option<Value>,
    /// The values that are in temporaries.
    spilled: HashMap<Value, Value>,
    spare: Vec<Value>,
}

/// Moving values between memory and the accumulator.
impl Compiler<'_> {
    fn emit(&mut self, code: Code, a: Source) {
        self.chain.code.push(Instruction::new(code, a, Source::NONE));
    }

    fn call(&mut self, function: Function, a: Source) {
        self.chain.code.push(Instruction::call(function, a));
    }

    fn new_temporary(&mut self) -> Value {
        let chunk = Slot::new(Type::F32, Shape { rows: 1, columns: MAX_CHUNK }, [Need::All; 2]);
        let temporary = self.slots.add(Slot { strides: [0; 2], ..chunk });
        self.chain.writes.push(temporary);
        temporary
    }

    fn is_member(&self, value: Value) -> bool {
        self.chain.members.iter().any(|&(member, _)| member == value)
    }

    fn spill(&mut self, value: Value) {
        if !self.spilled.contains_key(&value) {
            let temporary = self.spare.pop().unwrap_or_else(|| self.new_temporary());
            self.emit(Code::Save, Source::whole(temporary));
            self.spilled.insert(value, temporary);
        }
    }

    /// Lets the accumulator be overwritten.
    fn release(&mut self) {
        let is_needed = |value: &Value| self.is_member(*value) && self.uses.get(value).is_some_and(|&uses| uses > 0);
        if let Some(value) = self.held.filter(is_needed) {
            self.spill(value);
        }
        self.held = None;
    }

    /// Where a value from an earlier step lies.
    fn outer(&mut self, value: Value) -> Source {
        let along = if self.chain.is_column() { Axis::Rows } else { Axis::Columns };
        let is_splat = self.slots[value].shape.along(along) == 1;
        self.slots[value].needs_unit_stride |= !is_splat;
        Source { value, is_splat }
    }

    fn hold(&mut self, value: Value) {
        if self.held == Some(value) {
            return;
        }
        self.release();
        self.held = Some(value);
        if let Some(&temporary) = self.spilled.get(&value) {
            return self.emit(Code::Load, Source::whole(temporary));
        }
        let source = self.outer(value);
        match self.slots[value].ty {
            Type::F16 if !source.is_splat => self.emit(Code::LoadF16, source),
            Type::Bf16 if !source.is_splat => self.emit(Code::LoadBf16, source),
            ty if ty == ty.wide() => self.emit(Code::Load, source),
            narrow => self.call(Function::Load(narrow), source),
        }
    }

    /// Where `value` lies in memory, widened.
    fn in_memory(&mut self, value: Value) -> Source {
        let ty = self.slots[value].ty;
        if ty == ty.wide() && !self.is_member(value) {
            return self.outer(value);
        }
        if !self.spilled.contains_key(&value) {
            self.hold(value);
            self.spill(value);
        }
        Source::whole(self.spilled[&value])
    }

    /// Gets ready for an instruction that reads `x` from the accumulator and overwrites it, and reads `others` from memory.
    fn prepare<const COUNT: usize>(&mut self, x: Value, others: [Value; COUNT]) -> [Source; COUNT] {
        let sources = others.map(|other| self.in_memory(other));
        self.hold(x);
        let operands = || others.into_iter().chain([x]);
        operands().for_each(|operand| self.count_use(operand));
        self.release();
        operands().for_each(|operand| self.free_if_done(operand));
        sources
    }

    fn count_use(&mut self, value: Value) {
        self.uses.entry(value).and_modify(|uses| *uses -= 1);
    }

    fn free_if_done(&mut self, value: Value) {
        if self.uses[&value] == 0 {
            self.spare.extend(self.spilled.remove(&value));
        }
    }

    /// Puts `value` in the accumulator, for an instruction that leaves it there.
    fn inspect(&mut self, value: Value) {
        self.hold(value);
        self.count_use(value);
        self.free_if_done(value);
    }

    fn save(&mut self, result: Value) {
        let target = Source::whole(result);
        match self.slots[result].ty {
            Type::F16 => self.emit(Code::SaveF16, target),
            Type::Bf16 => self.emit(Code::SaveBf16, target),
            ty if ty == ty.wide() => self.emit(Code::Save, target),
            byte => self.call(Function::Save(byte), target),
        }
        self.chain.writes.push(result);
    }
}

/// Choosing instructions.
impl Compiler<'_> {
    fn compute(&mut self, result: Value, task: &Task, is_read_later: bool) {
        let ty = self.slots[result].ty;
        match *task {
            Task::Fused { a, b, c, operator } => self.fused(a, b, c, operator),
            Task::Activate(Activation { curve, operand, .. }) => {
                self.prepare(operand, []);
                self.call(Function::Activate(curve), Source::NONE);
            }
            Task::Plain(Op::Reduce { operator, axis, operand }) => return self.reduce(result, operator, axis, operand),
            Task::Plain(Op::Cast(operand)) => {
                let from = self.slots[operand].ty;
                if from.wide() == ty.wide() && !self.uses.contains_key(&result) {
                    self.inspect(operand);
                    return self.save(result);
                }
                self.prepare(operand, []);
                if from.wide() != ty.wide() {
                    self.call(Function::ConvertTo(ty), Source::NONE);
                } else if ty != ty.wide() && ty != from {
                    self.call(Function::Round(ty), Source::NONE);
                }
            }
            Task::Plain(Op::Unary(operator, operand)) => {
                self.prepare(operand, []);
                match operator {
                    Unary::Exp => self.emit(Code::Exp, Source::NONE),
                    Unary::Exp2 => self.emit(Code::Exp2, Source::NONE),
                    _ => self.call(Function::Unary(operator, ty), Source::NONE),
                }
            }
            Task::Plain(Op::Binary(operator, a, b)) => self.binary(operator, ty, a, b),
            Task::Plain(Op::Compare(comparison, a, b)) => {
                let (source, is_reversed) = self.prepare_pair(a, b);
                self.call(Function::Compare { comparison, ty: self.slots[a].ty, is_reversed }, source);
            }
            Task::Plain(Op::Select { condition, if_true, if_false }) => {
                let [a, b] = self.prepare(condition, [if_true, if_false]);
                self.chain.code.push(Instruction::new(Code::Select, a, b));
            }
            Task::Plain(_) => unreachable!("a member is elementwise or a reduction"),
        }
        self.held = Some(result);
        if is_read_later {
            self.save(result);
        }
    }

    /// Returns the operand in memory, and whether that is `a`.
    fn prepare_pair(&mut self, a: Value, b: Value) -> (Source, bool) {
        let is_reversed = self.held == Some(b) && a != b;
        let [source] = if is_reversed { self.prepare(b, [a]) } else { self.prepare(a, [b]) };
        (source, is_reversed)
    }

    fn binary(&mut self, operator: Binary, ty: Type, a: Value, b: Value) {
        if (operator, ty, a) == (Binary::Multiply, Type::F32, b) {
            self.hold(a);
            self.count_use(a);
            self.prepare(a, []);
            return self.emit(Code::Square, Source::NONE);
        }
        let (source, is_reversed) = self.prepare_pair(a, b);
        let code = match (ty, operator, is_reversed) {
            (Type::F32, Binary::Add, _) => Code::Add,
            (Type::F32, Binary::Subtract, false) => Code::Subtract,
            (Type::F32, Binary::Subtract, true) => Code::SubtractFrom,
            (Type::F32, Binary::Multiply, _) => Code::Multiply,
            (Type::F32, Binary::Divide, false) => Code::Divide,
            (Type::F32, Binary::Min, _) => Code::Min,
            (Type::F32, Binary::Max, _) => Code::Max,
            _ => return self.call(Function::Binary { operator, ty, is_reversed }, source),
        };
        self.emit(code, source);
    }

    fn fused(&mut self, a: Value, b: Value, c: Value, operator: Binary) {
        let code = if operator == Binary::Add { Code::MultiplyAdd } else { Code::MultiplySubtract };
        let (code, [first, second]) = match self.held {
            Some(held) if held == c && operator == Binary::Add => (Code::AddProduct, self.prepare(c, [a, b])),
            Some(held) if held == b => (code, self.prepare(b, [a, c])),
            _ => (code, self.prepare(a, [b, c])),
        };
        self.chain.code.push(Instruction::new(code, first, second));
    }

    fn reduce(&mut self, result: Value, operator: Binary, axis: Axis, operand: Value) {
        let ty = self.slots[result].ty;
        self.inspect(operand);
        let partial = (axis == Axis::Columns || self.chain.is_column()).then(|| self.new_temporary());
        match (partial.map(Source::whole), operator, ty) {
            (Some(partial), Binary::Add, Type::F32) => self.emit(Code::SumInto, partial),
            (Some(partial), Binary::Max, Type::F32) => self.emit(Code::MaxInto, partial),
            (Some(partial), ..) => self.call(Function::ReduceInto(operator, ty), partial),
            (None, ..) => self.call(Function::CombineInto(operator, ty), Source::whole(result)),
        }
        self.chain.reductions.push(Reduction { result, operator, ty, partial });
        self.chain.writes.push(result);
    }
}
