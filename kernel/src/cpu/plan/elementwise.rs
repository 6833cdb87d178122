//! Compiles a function of scalars to one chain or to a layer, for a caller that has its own loops and memory.

use super::activations::{self, Activation};
use super::{Chain, Layer, Need, Pipeline, Slot, Slots, Source, compile, word};
use crate::Dtype;
use crate::tile::ir::{Op, Shape, Type, Value};
use crate::tile::scalar_function::{Node, ScalarFunction, renamed};

/// A chain does not depend on its extents, so any shape with several columns stands for them.
const ROW: Shape = Shape { rows: 1, columns: 2 };

/// How a row of an argument lies in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowForm {
    /// One element of the declared type, for the whole row.
    Splat,
    /// Consecutive elements. They have the declared type, or for an `f32` they may be `f16` or `bf16`.
    Consecutive(Dtype),
}

/// A [`ScalarFunction`] as the CPU applies it to matrices, whose results replace the first argument.
#[derive(Debug)]
pub struct Elementwise(pub(in crate::cpu) Way);

#[derive(Debug)]
pub(in crate::cpu) enum Way {
    Layer(Layer),
    Interpreted(Box<Interpreted>),
}

/// A chain whose values are the arguments, then the constants, and then the temporaries.
#[derive(Debug)]
pub(in crate::cpu) struct Interpreted {
    pub(in crate::cpu) chain: Chain,
    /// For each argument, the bytes from one column to the next.
    pub(in crate::cpu) column_strides: Vec<isize>,
    /// Each has its element in its first bytes.
    pub(in crate::cpu) constants: Vec<u32>,
    pub(in crate::cpu) temporaries: usize,
}

impl Elementwise {
    /// `forms` has an entry for each argument. The first argument is an `f32`, and is consecutive.
    pub fn new(function: &ScalarFunction, forms: &[RowForm]) -> Self {
        assert!(forms.len() == function.arguments && forms[0] == RowForm::Consecutive(Dtype::F32));
        let activations = activations::find(function);
        Self(match Layer::of(function, forms, &activations) {
            Some(layer) => Way::Layer(layer),
            None => Way::Interpreted(Box::new(Interpreted::new(function, forms, activations))),
        })
    }
}

impl Interpreted {
    fn new(function: &ScalarFunction, forms: &[RowForm], mut activations: Vec<Activation>) -> Self {
        let mut slots = Slots(function.nodes.iter().map(|node| slot_of(node, forms)).collect());
        let Members { mut chain, saved, names } = members(function, &mut slots);
        activations.iter_mut().for_each(|each| each.operand = names[each.operand.number()]);
        let first_temporary = slots.all().len();
        let is_read_later: Vec<_> = (0..first_temporary).map(|number| number == saved.number()).collect();
        compile::chain(&mut chain, &mut slots, &is_read_later, &activations);

        let constant = |(number, node): (usize, &Node)| match node.op {
            Op::Constant(bits) => Some((number, word(bits, node.ty))),
            _ => None,
        };
        let (numbers, constants): (Vec<_>, Vec<_>) = function.nodes.iter().enumerate().filter_map(constant).unzip();
        // The tiles are numbered as `run` lists them, and the result is saved over the first argument.
        let renumber = |source: &mut Source| {
            source.value = Value(match source.value.number() {
                number if number < forms.len() => number,
                number if number == saved.number() => 0,
                number if number >= first_temporary => forms.len() + constants.len() + number - first_temporary,
                number => forms.len() + numbers.binary_search(&number).expect("no member is in memory"),
            } as u32);
        };
        chain.code.iter_mut().flat_map(|each| [&mut each.a, &mut each.b]).for_each(renumber);
        chain.pipeline = Pipeline::of(&chain.code);

        let stride = |form: &RowForm| if let RowForm::Consecutive(dtype) = form { dtype.bytes() as isize } else { 0 };
        let temporaries = slots.all().len() - first_temporary;
        Self { chain, column_strides: forms.iter().map(stride).collect(), constants, temporaries }
    }
}

fn slot_of(node: &Node, forms: &[RowForm]) -> Slot {
    let (ty, shape) = match node.op {
        Op::Argument(number) => match (forms[number], node.ty) {
            (RowForm::Splat, ty) => (ty, Shape::SCALAR),
            (RowForm::Consecutive(Dtype::F16), Type::F32) => (Type::F16, ROW),
            (RowForm::Consecutive(Dtype::Bf16), Type::F32) => (Type::Bf16, ROW),
            (RowForm::Consecutive(dtype), ty) => {
                assert_eq!(dtype, ty.dtype(), "an argument has its declared type");
                (ty, ROW)
            }
        },
        Op::Constant(_) => (node.ty, Shape::SCALAR),
        _ => (node.ty, ROW),
    };
    Slot::new(ty, shape, [Need::All; 2])
}

struct Members {
    /// It has no code yet.
    chain: Chain,
    /// The member that saves the result.
    saved: Value,
    /// For each of the function's values, the one that stands for it: itself, or an argument's widened copy.
    names: Vec<Value>,
}

/// A narrow argument is widened just before its first use.
fn members(function: &ScalarFunction, slots: &mut Slots) -> Members {
    let mut chain = Chain::new(ROW, [Need::All; 2]);
    let new_float = |slots: &mut Slots| slots.add(Slot::new(Type::F32, ROW, [Need::All; 2]));
    let saved = new_float(slots);
    let mut names: Vec<_> = (0..function.nodes.len() as u32).map(Value).collect();
    let operations = (0..).map(Value).zip(function.nodes.iter().map(|node| node.op.clone()));
    for (result, op) in operations.filter(|(_, op)| op.is_elementwise()).chain([(saved, Op::Cast(function.result))]) {
        for operand in op.operands() {
            let name = &mut names[operand.number()];
            if slots[*name].ty != function.nodes[operand.number()].ty {
                *name = new_float(slots);
                chain.members.push((*name, Op::Cast(operand)));
            }
        }
        chain.members.push((result, renamed(&op, |value| names[value.number()])));
    }
    Members { chain, saved, names }
}
