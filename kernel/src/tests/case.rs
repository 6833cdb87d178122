//! A program with its arguments, and the comparison of a target's results with the reference's.

use std::fmt::Write;
use std::sync::Arc;

use super::reference::{self, Memory, Undecided, decode};
use super::tensor::{Buffer, Tensor};
use crate::Schedule;
use crate::call::{Argument, Call};
use crate::launch::UntypedKernel;
use crate::tile::Verified;
use crate::tile::ir::{Statement, Value};

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most arguments are tensors")]
pub enum Given {
    Tensor(Tensor),
    Scalar(u32),
}

pub struct Case {
    pub kernel: UntypedKernel,
    /// That of the kernel.
    pub program: Arc<Verified>,
    pub arguments: Vec<Given>,
    expected: Memory,
}

/// For each parameter that is a tensor, its buffer.
pub type Buffers = Vec<Option<Buffer>>;

impl Case {
    /// Runs the reference, for at most `steps`.
    pub fn new(program: Verified, arguments: Vec<Given>, steps: usize) -> Result<Self, Undecided> {
        let kernel = UntypedKernel::new(program);
        let mut case = Self { program: kernel.program.clone(), kernel, arguments, expected: Memory::new() };
        case.expected = reference::run(&case, steps)?;
        Ok(case)
    }

    pub fn with_schedule(mut self, schedule: Schedule) -> Self {
        self.kernel.schedule = schedule;
        self
    }

    pub fn tensor(&self, parameter: usize) -> &Tensor {
        let Given::Tensor(tensor) = &self.arguments[parameter] else { panic!("the parameter is a scalar") };
        tensor
    }

    pub fn scalar(&self, parameter: usize) -> u32 {
        let Given::Scalar(bits) = self.arguments[parameter] else { panic!("the parameter is a tensor") };
        bits
    }

    pub fn buffers(&self) -> Buffers {
        let buffer = |given: &Given| if let Given::Tensor(tensor) = given { Some(tensor.buffer()) } else { None };
        self.arguments.iter().map(buffer).collect()
    }

    /// The arguments, where `start_of` gives the address of a parameter's buffer.
    pub fn arguments_at(&self, mut start_of: impl FnMut(usize) -> *mut u8) -> Vec<Argument> {
        let argument = |(parameter, given): (usize, &Given)| match given {
            Given::Tensor(tensor) => Argument::Tensor(tensor.operand_at(start_of(parameter))),
            Given::Scalar(bits) => Argument::Scalar(*bits),
        };
        self.arguments.iter().enumerate().map(argument).collect()
    }

    pub fn arguments_in(&self, buffers: &mut Buffers) -> Vec<Argument> {
        self.arguments_at(|parameter| buffers[parameter].as_mut().expect("a tensor has a buffer").bytes().as_mut_ptr())
    }

    pub fn grid(&self) -> [i64; 3] {
        Call::new(&self.program, self.arguments_at(|_| std::ptr::null_mut())).expect("the arguments agree").grid()
    }

    fn outputs(&self) -> impl Iterator<Item = usize> {
        (0..self.arguments.len()).filter(|&parameter| self.program.parameters[parameter].is_output())
    }

    /// Whether most of each output is known closely, and is not all one value. An empty output is no obstacle.
    pub fn is_telling(&self) -> bool {
        self.outputs().all(|parameter| {
            let indices = || self.tensor(parameter).indices.iter().flatten();
            let expected = || indices().map(|&index| self.expected[parameter][index]);
            let first = expected().next();
            let differing = expected().filter(|&bounds| bounds.is_tight() && Some(bounds) != first).count();
            let tight = expected().filter(|bounds| bounds.is_tight()).count();
            2 * tight >= indices().count() && differing >= indices().count() / 8
        })
    }

    /// Checks the outputs' elements, and that nothing else has changed.
    pub fn check(&self, buffers: &mut Buffers) -> Result<(), String> {
        for (parameter, buffer) in buffers.iter_mut().enumerate() {
            let Some(buffer) = buffer else { continue };
            let tensor = self.tensor(parameter);
            let mut found: Vec<u32> = buffer.elements(tensor.ty).collect();
            let mut wrong = Vec::new();
            if self.program.parameters[parameter].is_output() {
                for (number, &index) in tensor.indices.iter().flatten().enumerate() {
                    let value = decode(tensor.ty, std::mem::replace(&mut found[index], tensor.bits[index]));
                    if !self.expected[parameter][index].contains(value) {
                        wrong.push((number as i64, value, self.expected[parameter][index]));
                    }
                }
            }
            if let Some((number, value, bounds)) = wrong.first() {
                let [rows, columns, _] = tensor.extents;
                let coordinate = [number % rows, number / rows % columns, number / rows / columns];
                return Err(format!(
                    "{} of the {:?} elements of parameter {parameter} are wrong: {coordinate:?} is {value}, not in {bounds:?}",
                    wrong.len(),
                    tensor.extents
                ));
            }
            if let Some(index) = found.iter().zip(&tensor.bits).position(|(after, before)| after != before) {
                return Err(format!(
                    "element {index} of the buffer of parameter {parameter} is no output, but has changed"
                ));
            }
        }
        Ok(())
    }

    /// The arguments and the program.
    pub fn describe(&self) -> String {
        let mut text = String::new();
        for (number, (parameter, given)) in self.program.parameters.iter().zip(&self.arguments).enumerate() {
            let argument = match given {
                Given::Tensor(tensor) => tensor.describe(),
                Given::Scalar(bits) => decode(parameter.ty(), *bits).to_string(),
            };
            writeln!(text, "parameter {number}: {parameter:?} = {argument}").unwrap();
        }
        self.list(&self.program.body, 0, &mut text);
        text.replace(", traversals: [None, None, None]", "").replace(", window: None", "").replace("Value", "")
    }

    fn list(&self, block: &[Statement], depth: usize, text: &mut String) {
        for statement in block {
            let line = match statement {
                &Statement::Define(value @ Value(number)) => {
                    let definition = &self.program[value];
                    let shared =
                        definition.shared_as.as_ref().map_or(String::new(), |layout| format!(" shared as {layout}"));
                    format!("({number}): {} {} = {:?}{shared}", definition.ty, definition.shape, definition.op)
                }
                Statement::Store(store) => format!("store {:?} at {:?}", store.value, store.place),
                Statement::Loop(each) => {
                    format!("for {:?} in {:?}..{:?} with {:?}", each.counter, each.start, each.end, each.carried)
                }
                Statement::Branch(each) => {
                    let yields = [&each.if_true.yields, &each.if_false.yields];
                    format!("if {:?} gives {:?} from {yields:?}", each.condition, each.results)
                }
            };
            writeln!(text, "{:indent$}{line}", "", indent = 2 * depth).unwrap();
            for (number, inner) in statement.blocks().into_iter().enumerate() {
                if number > 0 {
                    writeln!(text, "{:indent$}else", "", indent = 2 * depth).unwrap();
                }
                self.list(inner, depth + 1, text);
            }
        }
    }
}
