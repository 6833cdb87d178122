//! Operands that are not plain matrices, and those that are refused.

use layout_gemm::cpu::{Addend, Cpu, Element, Isa, Weights};
use layout_gemm::layout_types::matrix::*;
use layout_gemm::layout_types::prelude::*;
use layout_gemm::layout_types::typenum::U4;
use layout_gemm::{Activation, Error, Gemm};

use crate::cases::row_major;

fn small_integers(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index * index % 7) as f32 - 3.0).collect()
}

/// Squares a matrix in this layout, into the same layout.
fn check_square(layout: impl Layout) -> Result<(), Error> {
    let (data, size) = (small_integers(layout.span().end as usize), layout.size().isqrt());
    let a = View::new(&data, layout)?;
    for cpu in crate::cpus() {
        let mut c = data.clone();
        cpu.run(&Gemm::new().beta(1).residual(a), a, a, ViewMut::new(&mut c, layout)?)?;
        for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
            let wanted = 2.0 * a[(i, j)] + (0..size).map(|step| a[(i, step)] * a[(step, j)]).sum::<f32>();
            assert_eq!(c[layout.at((i, j)) as usize], wanted, "{layout} at ({i},{j})");
        }
    }
    Ok(())
}

#[test]
fn interleaved_matrices() -> Result<(), Error> {
    check_square(RowMajorInterleaved::<U4>::packed((36, 36))?.layout((36, 36))?)
}

#[test]
fn swizzled_and_deeply_nested_matrices() -> Result<(), Error> {
    check_square(layout!(Sw<3, 2, 3> o 0 o (32, 32):(32, 1)))?;
    check_square(layout!(Sw<2, 0, 3> o 5 o (4, 4):(1, 8)))?;
    check_square(layout!(((2, (2, 8)), (16, 2)):((16, (512, 32)), (1, 256))))
}

#[test]
fn a_vector_is_a_bias_for_each_column() -> Result<(), Error> {
    let (ones, mut c) = (View::new(&[1.0_f32], layout!((2, 2):(0, 0)))?, [0.0_f32; 4]);
    let gemm = Gemm::new().bias(View::new(&[10.0_f32, 20.0], layout!(2:1))?);
    gemm.run(ones, ones, ViewMut::new(&mut c, layout!((2, 2):(1, 2)))?)?;
    assert_eq!(c, [12.0, 12.0, 22.0, 22.0]);
    Ok(())
}

#[test]
fn the_sealed_traits_leave_a_users_own_code_alone() -> Result<(), Error> {
    trait Blank {
        fn zeroed() -> Self;
    }
    impl Blank for f32 {
        fn zeroed() -> Self {
            -0.0
        }
    }
    // A supertrait such as `bytemuck::Pod` would make this call ambiguous.
    fn blank<T: Element<Sum = T> + Blank>() -> T {
        T::zeroed()
    }
    assert!(blank::<f32>().is_sign_negative());

    let bias = View::new(&[1.0_f32], layout!(1:1))?;
    let addends: [&dyn Addend<f32>; 2] = [&(), &bias];
    assert_eq!(addends.map(size_of_val), [0, size_of_val(&bias)]);
    assert_eq!(size_of_val::<dyn Weights<f32>>(&bias), size_of_val(&bias));
    Ok(())
}

#[test]
fn refusals_name_their_cause_and_leave_c_alone() -> Result<(), Error> {
    let (data, mut floats, mut integers) = ([1.0_f32; 12], [7.0_f32; 4], [7; 4]);
    let (square, wide) = (View::new(&data, row_major(2, 2))?, View::new(&data, row_major(2, 3))?);
    let (vector, batch) = (View::new(&data, layout!(3:1))?, View::new(&data, layout!((2, 2, 3):(2, 1, 4)))?);
    let (mut c, mut sums) =
        (ViewMut::new(&mut floats, row_major(2, 2))?, ViewMut::new(&mut integers, row_major(2, 2))?);
    let (bytes, gemm) = (View::new(&[1_i8; 4], row_major(2, 2))?, Gemm::new);
    let refusals = [
        (gemm().run(wide, square, c.reborrow()), "A is 2x3 and B is 2x2: A needs as many columns as B has rows"),
        (gemm().run(square, wide, c.reborrow()), "so C must be 2x3, not 2x2"),
        (gemm().run(square, vector, c.reborrow()), "B has the layout 3:1, but must be (rows,columns) or"),
        (gemm().run(batch, square, c.reborrow()), "the batches of A, B and C hold 3, 1 and 1"),
        (gemm().bias(vector).run(square, square, c.reborrow()), "the bias is 1x3 and C is 2x2"),
        (gemm().residual(batch).run(square, square, c.reborrow()), "the residual is 2x2x3 and C is 2x2"),
        (gemm().alpha(0.5).run(bytes, bytes, sums.reborrow()), "alpha is 0.5, but a product of integers needs"),
        (gemm().beta(f64::NAN).run(bytes, bytes, sums.reborrow()), "beta is NaN"),
        (gemm().activation(Activation::Silu).run(bytes, bytes, sums.reborrow()), "Silu is not defined on integers"),
        (Cpu::new().pack(batch).map(drop), "B is a batch of 3, but only one matrix can be packed"),
        (Cpu::new().pack(View::new(&data, layout!(({1 << 30}, {1 << 30}):(0, 0)))?).map(drop), "there is no memory"),
        (Cpu::new().pack(View::new(&[0_i8; 2], layout!(({1_i64 << 60}, 2):(0, 1)))?).map(drop), "there is no memory"),
    ];
    for (outcome, wanted) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
    if Cpu::new().isa() != Isa::Portable {
        let packed = Cpu::with_isa(Isa::Portable)?.pack(square)?;
        assert!(gemm().run(square, &packed, c).unwrap_err().to_string().starts_with("B was packed for portable"));
    }
    assert_eq!((floats, integers), ([7.0; 4], [7; 4]));
    Ok(())
}
