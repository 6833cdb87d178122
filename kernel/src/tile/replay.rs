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

#[cfg(test)]
mod tests {
    use super::super::array::Recorded;
    use super::*;
    use crate::prelude::*;

    fn record(function: fn(Scalar<f32>, Index, Scalar<f32>) -> Scalar<f32>) -> ScalarFunction {
        let body = || function(ScalarFunction::float(), ScalarFunction::index(), ScalarFunction::float());
        ScalarFunction::new("it", body).unwrap()
    }

    /// The function of a 2 x 3 tile, the numbers of its rows, and its first row as `bf16`.
    fn replayed(function: &ScalarFunction) -> [f32; 6] {
        let kernel = Kernel::new(|y: Out<f32, 2, 3>, x: In<f32>| {
            let (rows, first_row) = (Col::<i32, 2>::iota(0), x.tiles::<1, 3>(0).load(0, 0).into_row().cast::<bf16>());
            let arguments = [x.tile_under(y).untyped(), rows.untyped(), first_row.untyped()].map(Tile);
            y.store(Mat::<f32, 2, 3>::typed(function.apply_to_tiles(&arguments).0));
        });
        let (x, mut y) = (View::new(&[1.0, 2.0, 3.0], layout!((2, 3):(0, 1))).unwrap(), [0.0; 6]);
        kernel.unwrap().run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 3):(3, 1))).unwrap(), x)).unwrap();
        y
    }

    #[test]
    fn arguments_and_the_result_broadcast() {
        let function = record(|x, row, y| row.gt(0).select(-x * y, (x * 100.0).cast::<i8>().cast::<f32>()));
        assert_eq!(replayed(&function), [100.0, 127.0, 127.0, -1.0, -4.0, -9.0]);
        assert_eq!(replayed(&record(|_, row, _| row.cast())), [0.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
    }

    #[test]
    fn the_digest_follows_only_what_is_computed() {
        let digest = record(|x, _, y| (x + 1.0) * (x + 1.0) - y).digest();
        let with_dead_code = record(|x, _, y| {
            let (_, sum) = (y.exp(), x + 1.0);
            sum * sum - y
        });
        assert_eq!(with_dead_code.digest(), digest);
        assert_ne!(record(|x, _, y| (x + 2.0) * (x + 2.0) - y).digest(), digest);
        assert_ne!(record(|x, _, y| y - (x + 1.0) * (x + 1.0)).digest(), digest);
    }
}
