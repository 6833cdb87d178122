//! Functions that are generic over the element type. `Multiply` is the only bound that a product needs.

use layout_gemm::cpu::{Element, Multiply};
use layout_gemm::layout_types::Layout;
use layout_gemm::{DynView, DynViewMut, Error, Gemm, View, ViewMut, bf16, contracted_extents, f16, layout};

/// `X' * X`, row-major, in the type that products of `T` are summed in: `f32` for 16-bit floats, and `i32` for bytes.
fn gram<T: Multiply<T, <T as Element>::Sum>>(x: View<'_, T, impl Layout>) -> Result<Vec<T::Sum>, Error> {
    let [_, size] = x.layout().extents();
    let mut result = vec![T::Sum::default(); size * size];
    Gemm::new().run(x.transposed(), x, ViewMut::new(&mut result, layout!(({size}, {size}):({size}, 1)))?)?;
    Ok(result)
}

/// NumPy's `einsum` for two floating-point tensors of any rank. The result is row-major, and has their type.
fn einsum<T: Multiply>(text: &str, a: DynView<'_, T>, b: DynView<'_, T>) -> Result<Vec<T>, Error> {
    let extents = contracted_extents(text, &a.extents(), &b.extents())?;
    let mut result = vec![T::default(); extents.iter().product()];
    Gemm::new().contract(text, a, b, DynViewMut::row_major(&mut result, &extents)?)?;
    Ok(result)
}

fn main() -> Result<(), Error> {
    let (numbers, rows) = ([1_u8, 2, 3, 4, 5, 6], layout!((3, 2):(2, 1)));
    assert_eq!(gram(View::new(&numbers, rows)?)?, [35, 44, 44, 56]);
    assert_eq!(gram(View::new(&numbers.map(f64::from), rows)?)?, [35.0, 44.0, 44.0, 56.0]);
    assert_eq!(gram(View::new(&numbers.map(bf16::from), rows)?)?, [35.0, 44.0, 44.0, 56.0]);

    let halves = numbers.map(f16::from);
    let x = DynView::row_major(&halves, &[3, 2])?;
    let squared_lengths = einsum("...i,...i", x.clone(), x)?;
    assert_eq!(squared_lengths, [5_u8, 25, 61].map(f16::from));
    println!("the rows' squared lengths: {squared_lengths:?}");
    Ok(())
}

#[test]
fn each_type_gives_the_same_numbers() -> Result<(), Error> {
    main()
}
