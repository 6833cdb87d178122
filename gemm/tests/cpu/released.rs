//! Programs that build with the first release, and rely on the types that it let the compiler infer.

use layout_gemm::cpu::{Addend, Cpu, Element, Map, Multiply, Weights};
use layout_gemm::{Error, Gemm, Matrix, View, ViewMut, f16, layout, matmul};

fn one() -> Matrix {
    layout!(({1}, {1}):({1}, {1}))
}

fn view<T>(element: &[T; 1]) -> View<'_, T, Matrix> {
    View::new(element, one()).unwrap()
}

fn is_i32<T: 'static>(_: &[T]) -> bool {
    std::any::TypeId::of::<T>() == std::any::TypeId::of::<i32>()
}

#[test]
fn bytes_infer_a_c_of_i32() -> Result<(), Error> {
    let (signed, unsigned, cpu) = (view(&[-3_i8]), view(&[5_u8]), Cpu::new());

    let mut c = [0];
    Gemm::new().run(signed, signed, ViewMut::new(&mut c, one())?)?;
    assert!(is_i32(&c));

    let mut c = [Default::default()];
    Gemm::new().run(signed, unsigned, ViewMut::new(&mut c, one())?)?;
    assert_eq!(c[0].to_string(), "-15");

    let mut c = ["1".parse().unwrap()];
    cpu.run(&Gemm::new().beta(1), unsigned, &cpu.pack(signed)?, ViewMut::new(&mut c, one())?)?;
    assert_eq!(c[0].abs(), 14);

    let mut c = [Default::default()];
    let gemm = Gemm::new().bias(view(&[2])).map(|sum, _| sum);
    cpu.run(&gemm, unsigned, unsigned, ViewMut::new(&mut c, one())?)?;
    assert!(is_i32(&c));
    Ok(())
}

#[test]
fn floats_leave_the_type_of_c_to_later_code() -> Result<(), Error> {
    let mut c = [Default::default()];
    Gemm::new().run(view(&[2.0_f32]), view(&[3.0_f32]), ViewMut::new(&mut c, one())?)?;
    let [half]: [f16; 1] = c;
    assert_eq!(half.to_f32(), 6.0);

    let mut c = [Default::default()];
    matmul(1, 1, 1, &[2.0], &[3.0], &mut c)?;
    assert_eq!(c, [6.0]);
    Ok(())
}

#[test]
fn generic_code_needs_only_the_bounds_of_the_release() -> Result<(), Error> {
    fn apply<A: Multiply<B, C>, B, C: Element>(
        gemm: &Gemm<impl Addend<A::Sum>, impl Addend<A::Sum>, impl Map<A::Sum>>,
        a: View<'_, A, Matrix>,
        b: impl Weights<B>,
    ) -> Result<C, Error> {
        let mut c = [C::default()];
        Cpu::new().run::<A, B, C>(gemm, a, b, ViewMut::new(&mut c, one())?)?;
        Ok(c[0])
    }

    fn square<C: Default + Copy>(byte: i8) -> Result<C, Error>
    where
        i8: Multiply<i8, C>,
    {
        let mut c = [Default::default()];
        Gemm::new().bias(view(&[1_i32])).run(view(&[byte]), view(&[byte]), ViewMut::new(&mut c, one())?)?;
        Ok(c[0])
    }

    assert_eq!(apply(&Gemm::new(), view(&[2_u8]), view(&[3_i8]))?.to_string(), "6");
    assert_eq!(square(3)?.to_string(), "10");
    Ok(())
}
