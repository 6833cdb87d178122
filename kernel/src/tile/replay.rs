//! Recording a [`ScalarFunction`] again, on the tiles of a kernel.

use super::ScalarFunction;
use super::dynamic::Tile;
use super::ir::{Op, Value};
use super::untyped::Untyped;

impl ScalarFunction {
    /// Records the function of each element of `arguments`, which broadcast. The result has at least the shape of the first.
    ///
    /// An argument is converted to the type that the function declared. One that the function does not
    /// [read](Self::reads) is not looked at, and may be left off the end.
    #[track_caller]
    #[must_use]
    pub fn apply_to_tiles(&self, arguments: &[Tile]) -> Tile {
        let mut values: Vec<Option<Untyped>> = Vec::with_capacity(self.nodes.len());
        let read = |values: &[Option<Untyped>], value: Value| values[value.number()].expect("it is read");
        for node in &self.nodes {
            let of = |value: Value| read(&values, value);
            let value = match node.op {
                Op::Argument(number) if !self.reads(number) => None,
                Op::Argument(number) => Some(arguments[number].0.cast(node.ty)),
                Op::Constant(bits) => Some(Untyped::constant(node.ty, bits)),
                Op::Cast(operand) => Some(of(operand).cast(node.ty)),
                Op::Unary(operator, operand) => Some(of(operand).unary(operator)),
                Op::Binary(operator, a, b) => Some(of(a).binary(operator, of(b))),
                Op::Compare(comparison, a, b) => Some(of(a).compare(comparison, of(b))),
                Op::Select { condition, if_true, if_false } => Some(of(condition).select(of(if_true), of(if_false))),
                _ => unreachable!("a function of scalars has no other operation"),
            };
            values.push(value);
        }
        let result = read(&values, self.result);
        Tile(result.broadcast(super::untyped::common_shape(result.shape, arguments[0].0.shape)))
    }
}
