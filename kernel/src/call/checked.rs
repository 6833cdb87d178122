//! A program with arguments that it accepts.

use super::Operand;
use crate::Error;
use crate::tile::Verified;
#[cfg(feature = "cuda")]
use crate::tile::ir::COLUMNS;
use crate::tile::ir::{BATCH, Condition, MODE_NAMES, ModeOf, Op, Parameter, Requirement, Type, Unary, Value};

/// The most indices of a mode, and the most tiles of a launch. Indices are `i32`s.
const LIMIT: i64 = i32::MAX as i64;

#[derive(Clone, Debug)]
pub(crate) enum Argument {
    /// Its elements have the type of its parameter.
    Tensor(Operand),
    /// The bits of an `f32` or an `i32`, or 0 or 1 for a `bool`.
    Scalar(u32),
}

/// A program and an argument of the right kind for each of its parameters, where:
///
/// - every extent fits in an `i32`;
/// - all outputs have [`grid`](Self::grid) tiles, whose product fits in an `i32`;
/// - the program's requirements hold.
#[derive(Debug)]
pub(crate) struct Call<'a> {
    program: &'a Verified,
    arguments: Vec<Argument>,
    grid: [i64; 3],
}

impl<'a> Call<'a> {
    pub(crate) fn new(program: &'a Verified, arguments: Vec<Argument>) -> Result<Self, Error> {
        let is_of_its_kind = |(parameter, argument): (&Parameter, &Argument)| match argument {
            Argument::Tensor(operand) => match parameter {
                Parameter::Input(_) => true,
                Parameter::Output { .. } => operand.guards.is_empty(),
                Parameter::Scalar(_) => false,
            },
            Argument::Scalar(_) => matches!(parameter, Parameter::Scalar(_)),
        };
        let parameters = &program.parameters;
        assert!(
            parameters.len() == arguments.len() && parameters.iter().zip(&arguments).all(is_of_its_kind),
            "the arguments' types make them suit the parameters"
        );
        let mut call = Self { program, arguments, grid: [0; 3] };
        call.check_extents()?;
        let known = call.values_at_launch();
        program.requirements.iter().try_for_each(|requirement| call.check(requirement, &known))?;
        call.grid = call.common_grid()?;
        Ok(call)
    }

    pub(crate) fn program(&self) -> &'a Verified {
        self.program
    }

    pub(crate) fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// The tiles down, across, and in the batch.
    pub(crate) fn grid(&self) -> [i64; 3] {
        self.grid
    }

    pub(crate) fn tiles(&self) -> i64 {
        if self.grid.contains(&0) { 0 } else { self.grid.iter().product() }
    }

    /// The tiles, where each has so many of the program's down and across. With groups, it is the most that there can be.
    #[cfg(feature = "cuda")]
    pub(crate) fn tiles_in_clusters(&self, [cluster_down, cluster_across]: [i64; 2]) -> i64 {
        let [down, across, matrices] = self.grid;
        let down = (down + cluster_down - 1) / cluster_down;
        let across = (across + cluster_across - 1) / cluster_across;
        match self.program.group_ends {
            _ if self.grid.contains(&0) => 0,
            // Each group but the last may add a partial tile.
            Some(ends) => (down - 1 + self.operand(ends).modes[COLUMNS].extent()) * across,
            None => down * across * matrices,
        }
    }

    /// The argument of a parameter that is a tensor.
    pub(crate) fn operand(&self, parameter: usize) -> &Operand {
        let Argument::Tensor(operand) = &self.arguments[parameter] else { panic!("the parameter is a scalar") };
        operand
    }

    /// The argument of a parameter that is a scalar.
    pub(crate) fn scalar(&self, parameter: usize) -> u32 {
        let Argument::Scalar(bits) = self.arguments[parameter] else { panic!("the parameter is a tensor") };
        bits
    }

    /// The tensors, with the numbers of their parameters.
    pub(crate) fn operands(&self) -> impl Iterator<Item = (usize, &Operand)> {
        self.arguments.iter().enumerate().filter_map(|(parameter, argument)| match argument {
            Argument::Tensor(operand) => Some((parameter, operand)),
            Argument::Scalar(_) => None,
        })
    }

    fn extent(&self, of: ModeOf) -> i64 {
        self.operand(of.parameter).modes[of.mode].extent()
    }

    /// As in "argument 2 has 64 rows".
    fn describe(&self, of: ModeOf) -> String {
        let names = if self.extent(of) == 1 { ["row", "column", "matrix"] } else { MODE_NAMES };
        format!("argument {} has {} {}", of.parameter + 1, self.extent(of), names[of.mode])
    }

    fn check_extents(&self) -> Result<(), Error> {
        let modes = self.operands().flat_map(|(parameter, _)| (0..3).map(move |mode| ModeOf { parameter, mode }));
        match modes.into_iter().find(|&of| self.extent(of) > LIMIT) {
            Some(of) => Err(Error::Unsupported(format!(
                "cannot run `{}`: {}, and a mode can have at most {LIMIT}",
                self.program.name,
                self.describe(of)
            ))),
            None => Ok(()),
        }
    }

    fn refusal(&self, problem: std::fmt::Arguments<'_>) -> Error {
        Error::Shape(format!("cannot run `{}`: {problem}", self.program.name))
    }

    fn check(&self, Requirement { condition, line }: &Requirement, known: &[i32]) -> Result<(), Error> {
        let (file, line) = (line.file(), line.line());
        match *condition {
            Condition::Agree(first, second) if self.extent(first) != self.extent(second) => {
                let help = match second.mode {
                    BATCH => "to use one matrix for the whole batch, read the matrix 0, or give it a stride of 0",
                    _ => "if they are meant to differ, read one with `load_at`",
                };
                let [first, second] = [first, second].map(|of| self.describe(of));
                Err(self.refusal(format_args!(
                    "{first} and {second}, but {file}:{line} goes through them together\nhelp: {help}"
                )))
            }
            Condition::AtMost(of, limit) if self.extent(of) as usize > limit => {
                Err(self.refusal(format_args!("{}, but {file}:{line} takes at most {limit}", self.describe(of))))
            }
            Condition::Holds { value, ref message } if known[value.number()] == 0 => {
                let layouts: Vec<_> = self.operands().map(|(_, operand)| operand.describe()).collect();
                Err(self
                    .refusal(format_args!("{message} ({file}:{line})\nnote: the operands are {}", layouts.join(", "))))
            }
            _ => Ok(()),
        }
    }

    /// The program's values, as far as the last condition of a `require`. The verifier found that those conditions are
    /// known at launch. Values that are not give nonsense, which no condition uses.
    fn values_at_launch(&self) -> Vec<i32> {
        let needed = |requirement: &Requirement| match requirement.condition {
            Condition::Holds { value, .. } => value.number() + 1,
            Condition::Agree(..) | Condition::AtMost(..) => 0,
        };
        let count = self.program.requirements.iter().map(needed).max().unwrap_or(0);
        let mut known: Vec<i32> = Vec::with_capacity(count);
        for definition in &self.program.definitions[..count] {
            let of = |value: Value| known[value.number()];
            known.push(match definition.op {
                Op::Constant(bits) => bits.cast_signed(),
                Op::Argument(parameter) => self.scalar(parameter).cast_signed(),
                Op::Extent { parameter, mode } => self.extent(ModeOf { parameter, mode }) as i32,
                Op::Broadcast(operand) => of(operand),
                Op::Unary(Unary::Negate, operand) => of(operand).wrapping_neg(),
                Op::Unary(Unary::Abs, operand) => of(operand).wrapping_abs(),
                Op::Unary(Unary::Not, operand) if definition.ty == Type::Bool => of(operand) ^ 1,
                Op::Unary(Unary::Not, operand) => !of(operand),
                Op::Binary(operator, a, b) => operator.on_integers(of(a), of(b)),
                Op::Compare(comparison, a, b) => comparison.holds(of(a), of(b)).into(),
                Op::Select { condition, if_true, if_false } => of(if of(condition) != 0 { if_true } else { if_false }),
                _ => 0,
            });
        }
        known
    }

    fn common_grid(&self) -> Result<[i64; 3], Error> {
        let mut grids = self.program.parameters.iter().enumerate().filter_map(|(number, parameter)| {
            let &Parameter::Output { rows, columns, .. } = parameter else { return None };
            let [all_rows, all_columns, matrices] = self.operand(number).extents();
            let tiles = |extent: i64, tile: usize| (extent as u64).div_ceil(tile as u64) as i64;
            Some((number, [tiles(all_rows, rows), columns.map_or(1, |columns| tiles(all_columns, columns)), matrices]))
        });
        let (first, grid) = grids.next().expect("a verified program has an output");
        let describe = |[down, across, matrices]: [i64; 3]| format!("{down} x {across} x {matrices}");
        if let Some((other, other_grid)) = grids.find(|(_, other_grid)| *other_grid != grid) {
            return Err(self.refusal(format_args!(
                "its outputs must have the same tiles, but argument {} has {} and argument {} has {}",
                first + 1,
                describe(grid),
                other + 1,
                describe(other_grid)
            )));
        }
        if grid.iter().map(|&tiles| i128::from(tiles)).product::<i128>() > LIMIT.into() {
            return Err(Error::Unsupported(format!(
                "cannot run `{}` on {} tiles: a launch can have at most {LIMIT}\nhelp: use larger tiles",
                self.program.name,
                describe(grid)
            )));
        }
        Ok(grid)
    }
}
