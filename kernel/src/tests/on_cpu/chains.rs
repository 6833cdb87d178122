//! The stages of pipelines, launches that are large enough to prefetch and to share, and broadcasts that take no step.

use super::{cpus, row_major, small_integers};
use crate::call::{Argument, Operand};
use crate::launch::{Bound, Run, UntypedKernel};
use crate::prelude::*;
use crate::tile::ir::{Definition, Op, Statement, Value};
use crate::tile::{self, Verified};

/// Whole chunks, whole vectors and a short one, on every instruction set.
const WIDTH: usize = 155;
type Wide = Mat<f32, 2, WIDTH>;

/// The same expression of two tiles and a column, in a kernel and of plain numbers.
type Expression = (fn(Wide, Wide, Col<f32, 2>) -> Wide, fn(f32, f32, f32) -> f32);

macro_rules! expressions {
    ($(|$a:pat_param, $b:pat_param, $c:pat_param| $result:expr;)*) => {
        &[$((|$a, $b, $c| $result, |$a, $b, $c| $result)),*]
    };
}

const EXPRESSIONS: &[Expression] = expressions! {
    |a, _, _| a;
    |a, _, _| a * a;
    |a, _, c| a * c;
    |a, _, c| a * c - c;
    |a, b, c| (a + c) * c * b;
    |a, _, c| c * a;
    |a, b, _| a - b;
    |a, _, c| c - a;
    |a, b, c| a * b + c;
    |a, b, c| a * c - b;
    |a, b, c| a * c * b;
    |a, b, c| (a + b) * c;
    |a, b, c| (a * c - b).exp2() * b;
    |a, _, c| (a * c + c).exp2();
    |a, _, c| (a - c).exp() * c;
};

/// What a kernel does with an expression's result.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    Save,
    Sum,
    Max,
    SaveAndSum,
}

fn check(number: usize, used: Use, cpus: &[Cpu]) {
    let (in_kernel, plain) = EXPRESSIONS[number];
    let is_saved = matches!(used, Use::Save | Use::SaveAndSum);
    let kernel = Kernel::new(|y: Out<f32, 2, WIDTH>, totals: Out<f32, 2, 1>, a: In<f32>, b: In<f32>, c: In<f32>| {
        let result = in_kernel(a.tile_under(y), b.tile_under(y), c.get(Col::<i32, 2>::iota(0), 0, 0));
        let total = match used {
            Use::Save => Col::zeros(),
            Use::Max => result.row_max(),
            Use::Sum | Use::SaveAndSum => result.row_sum(),
        };
        // The totals come first, so that no store of zeros joins their chain.
        totals.store(total);
        y.store(if is_saved { result } else { Mat::zeros() });
    })
    .unwrap();

    let numbers = small_integers(4 * WIDTH + 9);
    let (a, b, c) = (&numbers[9..][..2 * WIDTH], &numbers[9 + 2 * WIDTH..], [2.0, -1.0]);
    let results: Vec<_> = (0..2 * WIDTH).map(|at| plain(a[at], b[at], c[at / WIDTH])).collect();
    let totals = results.chunks(WIDTH).map(|row| match used {
        Use::Save => 0.0,
        Use::Max => row.iter().copied().fold(f32::MIN, f32::max),
        Use::Sum | Use::SaveAndSum => row.iter().sum(),
    });
    let expected: Vec<_> = results.iter().map(|&result| if is_saved { result } else { 0.0 }).chain(totals).collect();
    for cpu in cpus {
        let mut found = vec![f32::NAN; expected.len()];
        let ((y, totals), rows, column) = (found.split_at_mut(2 * WIDTH), row_major(2, WIDTH), row_major(2, 1));
        let (y, totals) = (ViewMut::new(y, rows).unwrap(), ViewMut::new(totals, column).unwrap());
        let [a, b] = [a, b].map(|tile| View::new(tile, rows).unwrap());
        kernel.run(cpu, (y, totals, a, b, View::new(&c, column).unwrap())).unwrap();
        let is_close = |(found, expected): (&f32, &f32)| (found - expected).abs() <= 1e-4 * expected.abs();
        assert!(found.iter().zip(&expected).all(is_close), "expression {number}, {used:?}, on {cpu:?}: {found:?}");
    }
}

#[test]
fn each_stage_of_a_pipeline_is_saved_and_reduced() {
    let cpus = cpus();
    for number in 0..EXPRESSIONS.len() {
        [Use::Save, Use::Sum, Use::Max, Use::SaveAndSum].into_iter().for_each(|used| check(number, used, &cpus));
    }
}

#[test]
fn a_launch_that_exceeds_the_caches_updates_each_element_once() {
    let kernel = Kernel::new(|y: Out<f32, 4, 256>, x: In<f32>| y.store(x.tile_under(y) * 2.0 + y.load())).unwrap();
    // The two operands have more than the most that is taken for L2.
    let rows = row_major(530, 500);
    let x = small_integers(530 * 500);
    let (mut y, cpus) = (vec![0.0; x.len()], cpus());
    for cpu in &cpus {
        kernel.run(cpu, (ViewMut::new(&mut y, rows).unwrap(), View::new(&x, rows).unwrap())).unwrap();
    }
    assert!(y.iter().zip(&x).all(|(&y, &x)| y == 2.0 * x * cpus.len() as f32));
}

/// The handles never record a broadcast to the operand's own shape, but the verifier allows it.
#[test]
fn a_broadcast_of_a_broadcast_keeps_its_shape() {
    let mut program = (*tile::trace(|y: Out<f32, 3, 20>| y.store(7.0)).unwrap()).clone();
    let Some(Statement::Store(mut store)) = program.body.pop() else { panic!("the kernel ends with its store") };
    let again = Value(program.definitions.len() as u32);
    program.definitions.push(Definition { op: Op::Broadcast(store.value), ..program[store.value].clone() });
    store.value = again;
    program.body.extend([Statement::Define(again), Statement::Store(store)]);
    let kernel = UntypedKernel::new(Verified::new(program).unwrap());
    let mut y = [0.0_f32; 60];
    let output = Argument::Tensor(Operand::new(y.as_mut_ptr().cast(), row_major(3, 20)).unwrap());
    // SAFETY: the operand is all of `y`, which has the parameter's type.
    unsafe { Cpu::new().run(&kernel, vec![Bound::on_host(output)]) }.unwrap();
    assert_eq!(y, [7.0; 60]);
}
