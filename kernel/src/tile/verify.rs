//! The proof that a program is well formed and cannot race. The back ends' `unsafe` code relies on it, and not on the
//! types of the handles that recorded the program.

use std::ops::Deref;

use layout_types::DynLayout;

use super::ir::{
    Axis, BATCH, Binary, Branch, COLUMNS, Condition, Definition, GROUP_START, Indices, Line, Loop, NIBBLE_RUN,
    NIBBLES_PER_WORD, Op, Parameter, Place, Product, Program, ROWS, Shape, Statement, Type, Unary, Value,
};
use super::trace::refusal;
use super::{agreement, overrides, prune};
use crate::Error;

/// The most loops and branches that may lie inside one another.
pub(super) const MAX_NESTING: usize = 16;
/// The most elements in a tile.
pub(crate) const MAX_TILE_SIZE: usize = 1 << 20;

pub(super) fn too_deep() -> String {
    format!("loops and branches can nest at most {MAX_NESTING} deep")
}

/// A program in which:
///
/// - each value is defined once, before its uses and in a block that encloses them;
/// - each operation has the types and shapes that `ir.rs` asks for, and no tile is empty or over [`MAX_TILE_SIZE`];
/// - only outputs are written, and each run reads and writes only its own tile of them;
/// - every statement is needed for some store.
#[derive(Debug, PartialEq)]
pub(crate) struct Verified(Program);

impl Deref for Verified {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.0
    }
}

impl Verified {
    /// Also adds the requirements that the program implies, and drops its dead code.
    pub(crate) fn new(mut program: Program) -> Result<Self, Error> {
        verify(&program)?;
        prune::drop_dead_code(&mut program);
        let implied = agreement::implied_requirements(&program);
        program.requirements.extend(implied);
        verify(&program)?;
        Ok(Self(program))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    NotYetDefined,
    Inside,
    Ended,
}

struct Verifier<'a> {
    program: &'a Program,
    scopes: Vec<Scope>,
    /// The values that are in scope, in the order of their definitions.
    visible: Vec<Value>,
    is_stored: Vec<bool>,
}

fn verify(program: &Program) -> Result<(), Error> {
    let mut verifier = Verifier {
        program,
        scopes: vec![Scope::NotYetDefined; program.definitions.len()],
        visible: Vec::new(),
        is_stored: vec![false; program.parameters.len()],
    };
    verifier.definitions()?;
    verifier.statements(&program.body, 0)?;
    verifier.requirements()?;
    let name = &program.name;
    if !program.parameters.iter().any(|parameter| parameter.is_output()) {
        return Err(Error::Kernel(format!("`{name}` has no output\nhelp: give it an `Out` or an `OutRows`")));
    }
    let mut parameters = program.parameters.iter().zip(&verifier.is_stored);
    match parameters.position(|(parameter, is_stored)| parameter.is_output() && !is_stored) {
        Some(unwritten) => Err(Error::Kernel(format!("`{name}` never stores to its argument {}", unwritten + 1))),
        None => Ok(()),
    }
}

/// A fault that the handles' types rule out, so only a bug of ours can cause it.
fn ensure(holds: bool, line: Line, what: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(refusal(line, format_args!("the recorded {what} is malformed"))) }
}

/// Scopes.
impl Verifier<'_> {
    fn check_visible(&self, values: impl IntoIterator<Item = Value>, line: Line) -> Result<(), Error> {
        for value in values {
            match self.scopes.get(value.number()) {
                Some(Scope::Inside) => {}
                Some(Scope::Ended) => {
                    let origin = self.program[value].line.line();
                    let help = "help: return it from the closure, as part of the loop's state or the branch's result";
                    let problem = format_args!("the value from line {origin} has left its loop or branch\n{help}");
                    return Err(refusal(line, problem));
                }
                _ => ensure(false, line, "order of values")?,
            }
        }
        Ok(())
    }

    fn define(&mut self, value: Value, is_bound: bool, line: Line) -> Result<(), Error> {
        ensure(self.scopes.get(value.number()) == Some(&Scope::NotYetDefined), line, "definition")?;
        ensure((self.program[value].op == Op::Bound) == is_bound, line, "definition")?;
        self.scopes[value.number()] = Scope::Inside;
        self.visible.push(value);
        Ok(())
    }

    /// An inner block, in which `bound` are defined, and at whose end `yields` are read.
    fn block(
        &mut self,
        bound: &[Value],
        body: &[Statement],
        yields: &[Value],
        depth: usize,
        line: Line,
    ) -> Result<(), Error> {
        if depth == MAX_NESTING {
            return Err(refusal(line, too_deep()));
        }
        let outer = self.visible.len();
        bound.iter().try_for_each(|&value| self.define(value, true, line))?;
        self.statements(body, depth + 1)?;
        self.check_visible(yields.iter().copied(), line)?;
        self.visible.drain(outer..).for_each(|value| self.scopes[value.number()] = Scope::Ended);
        Ok(())
    }

    fn statements(&mut self, body: &[Statement], depth: usize) -> Result<(), Error> {
        for statement in body {
            match statement {
                &Statement::Define(value) => {
                    let Some(definition) = self.program.definitions.get(value.number()) else {
                        return Err(Error::Kernel("a recorded statement defines no value".into()));
                    };
                    self.check_visible(definition.op.operands(), definition.line)?;
                    self.define(value, false, definition.line)?;
                }
                Statement::Store(store) => {
                    self.check_visible(statement.operands(self.program), store.line)?;
                    let Definition { ty, shape, .. } = self.program[store.value];
                    ensure(self.is_place(&store.place, ty, shape), store.line, "store")?;
                    ensure(self.program.parameters[store.place.parameter].is_output(), store.line, "store")?;
                    self.is_stored[store.place.parameter] = true;
                }
                Statement::Loop(looped) => self.looped(looped, depth)?,
                Statement::Branch(branch) => self.branch(branch, depth)?,
            }
        }
        Ok(())
    }

    fn looped(&mut self, looped: &Loop, depth: usize) -> Result<(), Error> {
        let &Loop { start, end, counter, ref carried, ref body, line } = looped;
        self.check_visible([start, end].into_iter().chain(carried.iter().map(|each| each.initial)), line)?;
        let bound: Vec<_> = carried.iter().map(|each| each.current).chain([counter]).collect();
        let yields: Vec<_> = carried.iter().map(|each| each.next).collect();
        self.block(&bound, body, &yields, depth, line)?;
        ensure([start, end, counter].into_iter().all(|bound| self.is_scalar(bound, Type::I32)), line, "loop")?;
        for each in carried {
            self.define(each.result, true, line)?;
            ensure(self.are_alike(&[each.initial, each.current, each.next, each.result]), line, "loop")?;
        }
        Ok(())
    }

    fn branch(&mut self, branch: &Branch, depth: usize) -> Result<(), Error> {
        let &Branch { condition, ref if_true, ref if_false, ref results, line } = branch;
        self.check_visible([condition], line)?;
        ensure(self.is_scalar(condition, Type::Bool), line, "branch")?;
        for arm in [if_true, if_false] {
            ensure(arm.yields.len() == results.len(), line, "branch")?;
            self.block(&[], &arm.body, &arm.yields, depth, line)?;
        }
        for (number, &result) in results.iter().enumerate() {
            self.define(result, true, line)?;
            ensure(self.are_alike(&[if_true.yields[number], if_false.yields[number], result]), line, "branch")?;
        }
        Ok(())
    }
}

/// Types and shapes.
impl Verifier<'_> {
    /// Checks every definition, dead ones too, since requirements and messages read those.
    fn definitions(&self) -> Result<(), Error> {
        for (number, definition) in self.program.definitions.iter().enumerate() {
            let Definition { shape, line, .. } = *definition;
            if !shape.rows.checked_mul(shape.columns).is_some_and(|size| (1..=MAX_TILE_SIZE).contains(&size)) {
                return Err(refusal(line, format_args!("a tile has 1 to {MAX_TILE_SIZE} elements, not {shape}")));
            }
            ensure(definition.op.operands().iter().all(|operand| operand.number() < number), line, "order of values")?;
            ensure(self.is_well_typed(definition), line, "operation")?;
            self.layouts(definition).map_err(|problem| refusal(line, problem))?;
        }
        Ok(())
    }

    fn layouts(&self, definition: &Definition) -> Result<(), String> {
        let check_shared = |layout: &DynLayout| overrides::check_shared(layout, definition.shape);
        definition.shared_as.as_ref().map_or(Ok(()), check_shared)?;
        match &definition.op {
            Op::HeldAs(_, layout) => overrides::check_held(layout, definition.shape),
            Op::Product(Product { warps: Some(warps), .. }) => overrides::check_warps(warps, definition.shape),
            _ => Ok(()),
        }
    }

    fn is_scalar(&self, value: Value, ty: Type) -> bool {
        self.is(value, ty, Shape::SCALAR)
    }

    fn is(&self, value: Value, ty: Type, shape: Shape) -> bool {
        self.program[value].ty == ty && self.program[value].shape == shape
    }

    fn fits(&self, value: Value, ty: Type, shape: Shape) -> bool {
        self.program[value].ty == ty && self.program[value].shape.broadcasts_to(shape)
    }

    fn are_alike(&self, values: &[Value]) -> bool {
        let Definition { ty, shape, .. } = self.program[values[0]];
        values.iter().all(|&value| self.is(value, ty, shape))
    }

    fn is_tensor(&self, parameter: usize) -> bool {
        let parameter = self.program.parameters.get(parameter);
        matches!(parameter, Some(Parameter::Input(ty) | Parameter::Output { ty, .. }) if *ty != Type::Bool)
    }

    fn is_well_typed(&self, definition: &Definition) -> bool {
        use Type::{Bool, F32, F64, I32};
        let Definition { ty, shape, .. } = *definition;
        let is_scalar = shape == Shape::SCALAR;
        let fits_type = |bits: u32| match ty {
            Bool => bits <= 1,
            F64 => bits == 0,
            _ => u64::from(bits) >> (8 * ty.bytes()) == 0,
        };
        match definition.op {
            Op::Constant(bits) => is_scalar && fits_type(bits),
            Op::Argument(number) => {
                is_scalar && ty == ty.wide() && self.program.parameters.get(number) == Some(&Parameter::Scalar(ty))
            }
            Op::Position(mode) => {
                is_scalar && ty == I32 && (mode <= BATCH || mode == GROUP_START && self.program.group_ends.is_some())
            }
            Op::Extent { parameter, mode } => is_scalar && ty == I32 && mode <= BATCH && self.is_tensor(parameter),
            Op::Iota(axis) => ty == I32 && shape.along(axis.other()) == 1,
            Op::Bound => true,
            Op::Broadcast(operand) => self.fits(operand, ty, shape),
            Op::Unary(operator, operand) => {
                let types: &[Type] = match operator {
                    Unary::Negate | Unary::Abs => &[F32, I32],
                    Unary::Not => &[Bool, I32],
                    Unary::Exp2 | Unary::Recip | Unary::Gelu => &[F32, F64],
                    _ => &[F32],
                };
                types.contains(&ty) && self.is(operand, ty, shape)
            }
            Op::Cast(operand) => {
                let from = self.program[operand].ty;
                let is_known =
                    from.wide() == ty || ty.wide() == from || matches!((from, ty), (F32, I32 | F64) | (I32 | F64, F32));
                is_known && from != ty && self.is(operand, from, shape)
            }
            Op::Binary(operator, a, b) => {
                let types: &[Type] = match operator {
                    Binary::Remainder | Binary::ShiftLeft | Binary::ShiftRight => &[I32],
                    Binary::And | Binary::Or | Binary::Xor => &[Bool, I32],
                    Binary::Add | Binary::Subtract | Binary::Multiply | Binary::Max => &[F32, F64, I32],
                    _ => &[F32, I32],
                };
                types.contains(&ty) && self.fits(a, ty, shape) && self.fits(b, ty, shape)
            }
            Op::Compare(_, a, b) => {
                ty == Bool && [F32, F64, I32].into_iter().any(|ty| self.fits(a, ty, shape) && self.fits(b, ty, shape))
            }
            Op::Select { condition, if_true, if_false } => {
                self.fits(condition, Bool, shape) && self.fits(if_true, ty, shape) && self.fits(if_false, ty, shape)
            }
            Op::Transpose(operand) => self.is(operand, ty, shape.transposed()),
            Op::Reduce { operator, axis, operand } => {
                matches!((operator, ty), (Binary::Add | Binary::Min | Binary::Max, F32 | I32) | (Binary::Add, F64))
                    && self.program[operand].ty == ty
                    && self.program[operand].shape.reduced(axis) == shape
            }
            Op::Product(Product { a, b, addend, scale, .. }) => {
                let factor = self.program[a].ty;
                let depth = self.program[a].shape.columns;
                !matches!(factor, Bool | I32)
                    && factor.wide() == ty
                    && self.is(a, factor, Shape { columns: depth, ..shape })
                    && self.is(b, factor, Shape { rows: depth, ..shape })
                    && addend.is_none_or(|addend| self.is(addend, ty, shape))
                    && scale.is_none()
            }
            Op::Dequantise { words, scales } => {
                let groups = self.program[scales].shape.columns;
                matches!(ty, Type::F16 | Type::Bf16)
                    && shape.columns % NIBBLE_RUN == 0
                    && (shape.columns / NIBBLES_PER_WORD).is_multiple_of(groups)
                    && self.is(words, I32, Shape { columns: shape.columns / NIBBLES_PER_WORD, ..shape })
                    && self.is(scales, ty, Shape { columns: groups, ..shape })
            }
            Op::Load { ref place, padding } => fits_type(padding) && self.is_place(place, ty, shape),
            Op::HeldAs(operand, _) => self.is(operand, ty, shape),
        }
    }
}

/// Places and requirements.
impl Verifier<'_> {
    fn is_place(&self, place: &Place, ty: Type, shape: Shape) -> bool {
        let is_index = |value: Value| self.is_scalar(value, Type::I32);
        let are_indices = |indices: Indices| match indices {
            Indices::Range { first, window } => {
                is_index(first) && window.is_none_or(|window| is_index(window.start) && is_index(window.end))
            }
            Indices::Each(each) => self.fits(each, Type::I32, shape),
        };
        self.is_tensor(place.parameter)
            && self.program.parameters[place.parameter].ty() == ty
            && are_indices(place.rows)
            && are_indices(place.columns)
            && self.fits(place.batch, Type::I32, shape)
            && self.is_input_or_owned(place, shape)
    }

    /// This is why no two runs touch one element of an output: a place in it is the tile at the run's own position, or
    /// some consecutive columns of the rows at that position.
    fn is_input_or_owned(&self, place: &Place, shape: Shape) -> bool {
        let Parameter::Output { rows, columns, .. } = self.program.parameters[place.parameter] else { return true };
        let is_position = |value: Value, mode: usize| self.program[value].op == Op::Position(mode);
        let is_own_tile = |axis: Axis, mode: usize, extent: usize| {
            let Indices::Range { first, window: None } = place.along(axis) else { return false };
            let Op::Binary(Binary::Multiply, tile, size) = self.program[first].op else { return false };
            shape.along(axis) == extent
                && is_position(tile, mode)
                && self.program[size].op == Op::Constant(extent as u32)
        };
        let columns_are_owned = match columns {
            Some(columns) => is_own_tile(Axis::Columns, COLUMNS, columns),
            None => matches!(place.columns, Indices::Range { window: None, .. }),
        };
        is_own_tile(Axis::Rows, ROWS, rows) && columns_are_owned && is_position(place.batch, BATCH)
    }

    fn requirements(&self) -> Result<(), Error> {
        let mut is_known_at_launch = Vec::new();
        for Definition { op, ty, shape, .. } in &self.program.definitions {
            let is_source = matches!(op, Op::Constant(_) | Op::Argument(_) | Op::Extent { .. });
            let is_derived = op.is_elementwise() && op.operands().iter().all(|each| is_known_at_launch[each.number()]);
            let is_integer = matches!(ty, Type::I32 | Type::Bool) && *shape == Shape::SCALAR;
            is_known_at_launch.push(is_integer && (is_source || is_derived));
        }
        for requirement in &self.program.requirements {
            let line = requirement.line;
            let modes = match requirement.condition {
                Condition::Agree(first, second) => vec![first, second],
                Condition::AtMost(mode, _) => vec![mode],
                Condition::Holds { value, .. } if is_known_at_launch.get(value.number()) == Some(&true) => Vec::new(),
                Condition::Holds { .. } => {
                    let problem =
                        "`require` is checked before the kernel runs, so it can use only extents and integer arguments";
                    return Err(refusal(line, problem));
                }
            };
            ensure(modes.iter().all(|of| self.is_tensor(of.parameter) && of.mode <= BATCH), line, "requirement")?;
        }
        Ok(())
    }
}
