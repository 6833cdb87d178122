//! Tensors and kernels without their types reach only the elements of their views, and check at launch what types would.

use layout_kernel::erased::{AnyTarget, Kernel, Tensor};
use layout_kernel::prelude::*;

use crate::assert_refused;

const ROW: [&[usize]; 3] = [&[], &[0], &[]];

fn reading<'a, E: Stored>(view: View<'a, E, impl Layout + 'a>) -> Tensor<'a> {
    Tensor::reading::<_, Cpu>(view)
}

fn writing<'a>(view: ViewMut<'a, i32, impl Layout + 'a>) -> Tensor<'a> {
    Tensor::writing::<_, Cpu>(view)
}

fn copy() -> Kernel {
    let kernel = Kernel::new("copy", &|parameters| {
        let (y, x): (Out<i32, 1, 32>, In<i32>) = (parameters.declare(), parameters.declare());
        y.store(x.tile_under(y));
    });
    kernel.unwrap()
}

/// The elements of `x` as a kernel reads them, with the fastest of these modes first.
fn elements(x: &Tensor<'_>, modes: &[usize]) -> Vec<i32> {
    let len = x.shape().iter().product::<i64>() as usize;
    let mut elements = vec![-1; len];
    let mut y = writing(ViewMut::new(&mut elements, layout!({len}:1)).unwrap());
    copy().run(AnyTarget::new(&Cpu::new()), vec![y.output(ROW), x.input([&[], modes, &[]])]).unwrap();
    drop(y);
    elements
}

#[test]
fn a_divided_mode_keeps_its_elements_or_is_refused() {
    let numbers: Vec<_> = (0..40).collect();
    let view = View::new(&numbers, layout!(((4, 3), 1):((2, 10), 0))).unwrap();
    let expected = elements(&reading(view), &[0, 1]);
    assert_eq!(expected[..6], [0, 2, 4, 6, 10, 12]);
    for tile in -1..=24 {
        let mut x = reading(view);
        let result = x.divide(0, tile);
        if [1, 2, 4, 12].contains(&tile) {
            assert_eq!((x.shape(), elements(&x, &[0, 1, 2])), (vec![tile, 12 / tile, 1], expected.clone()));
        } else {
            assert_refused(result, &["cannot cut mode 0"]);
        }
    }
}

#[test]
fn the_parts_of_a_split_mode_are_apart_and_inside() {
    let mut x = reading(View::with_origin(&[0, 1, 2, 3, 4], 4, layout!(3:-2)).unwrap());
    for index in 0..=3 {
        let parts = x.split_at(0, index).unwrap().map(|part| elements(&part, &[0]));
        assert_eq!((parts[0].len(), parts.concat()), (index as usize, vec![4, 2, 0]));
    }
    for index in [-1, 4] {
        assert_refused(x.split_at(0, index), &["cannot split mode 0"]);
    }
    let mut nested = reading(View::new(&[0; 8], layout!(((2, 2), 1):((1, 4), 0))).unwrap());
    assert_refused(nested.split_at(0, 2), &["a single stride"]);
}

#[test]
fn only_modes_of_one_element_are_broadcast() {
    let mut x = reading(View::new(&[7, 8], layout!((2, 1):(1, 1))).unwrap());
    assert!(!x.broadcast(&[4, 1]) && !x.broadcast(&[2]) && !x.broadcast(&[2, -1]));
    assert!(x.broadcast(&[2, 2, 2]));
    assert_eq!(elements(&x, &[2, 1, 0]), [7, 7, 8, 8, 7, 7, 8, 8]);
}

#[test]
fn arguments_must_suit_their_parameters() {
    let (kernel, cpu, row) = (copy(), Cpu::new(), layout!(1:1));
    let refused = |arguments| assert_refused(kernel.run(AnyTarget::new(&cpu), arguments), &["do not suit"]);
    let (x, floats) = (reading(View::new(&[1], row).unwrap()), reading(View::new(&[1.0_f32], row).unwrap()));
    let mut read_only = reading(View::new(&[0], row).unwrap());
    let mut buffers = [[0]; 5];
    let mut outputs = buffers.each_mut().map(|buffer| writing(ViewMut::new(buffer, row).unwrap()));
    let [alone, beside_floats, beside_a_number, as_input, repeated] = &mut outputs;
    assert!(repeated.broadcast(&[2]));

    refused(vec![alone.output(ROW)]);
    refused(vec![beside_floats.output(ROW), floats.input(ROW)]);
    refused(vec![beside_a_number.output(ROW), 1.into()]);
    refused(vec![as_input.input(ROW), x.input(ROW)]);
    refused(vec![repeated.output(ROW), x.input(ROW)]);
    refused(vec![read_only.output(ROW), x.input(ROW)]);
    drop(outputs);
    assert_eq!(buffers, [[0]; 5]);
}

#[test]
#[should_panic = "suit the parameters"]
fn a_typed_kernel_cannot_be_run_with_a_parameter_that_its_type_lacks() {
    _ = Kernel::new("outer", &|parameters| {
        let typed =
            layout_kernel::Kernel::new(|y: Out<i32, 1, 1>| y.store(parameters.declare::<In<i32>>().tile_under(y)));
        _ = typed.unwrap().run(&Cpu::new(), (ViewMut::new(&mut [0], layout!(1:1)).unwrap(),));
    });
}

#[test]
#[should_panic = "a grouping names every mode once"]
fn a_mode_cannot_be_named_twice() {
    reading(View::new(&[0; 4], layout!((2, 2):(2, 1))).unwrap()).input([&[0], &[0], &[]]);
}
