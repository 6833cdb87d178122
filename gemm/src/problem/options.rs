//! What both targets check of scales, a gate and groups: in their types, and in their shapes.

use std::iter;

use super::Shape;
use crate::{Error, Gated, bf16, f16};

/// The names of the scales in messages.
pub(crate) const A_SCALE: &str = "A's scale";
pub(crate) const B_SCALE: &str = "B's scale";

/// Whether a type of scales has any: `()` is `Unscaled`, and a view `Scaled`.
pub(crate) struct Unscaled;
pub(crate) struct Scaled;

/// [`Unscaled`] for any C, and [`Scaled`] for one of floating-point numbers.
#[diagnostic::on_unimplemented(
    message = "a product into a C of `{C}` cannot have scales",
    note = "give C a real floating-point type"
)]
pub(crate) trait Suits<C> {}

#[diagnostic::do_not_recommend]
impl<C> Suits<C> for Unscaled {}

macro_rules! scaled_outputs {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Suits<$type> for Scaled {}
    )*};
}

scaled_outputs!(f64, f32, f16, bf16);

/// The gate of a description.
pub(crate) trait Gate {
    const MAY_BE_GATED: bool = true;

    fn is_gated(&self) -> bool;
}

impl Gate for () {
    const MAY_BE_GATED: bool = false;

    #[inline(always)]
    fn is_gated(&self) -> bool {
        false
    }
}

impl Gate for Gated {
    #[inline(always)]
    fn is_gated(&self) -> bool {
        true
    }
}

/// The ends of the groups in host memory, or `()` for no groups.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the ends of groups for matrices in host memory",
    note = "give a slice, an array or a `Vec` of `u32`"
)]
pub(crate) trait HostEnds {
    const IS_SOME: bool = true;

    fn ends(&self) -> Option<&[u32]>;
}

#[diagnostic::do_not_recommend]
impl HostEnds for () {
    const IS_SOME: bool = false;

    #[inline(always)]
    fn ends(&self) -> Option<&[u32]> {
        None
    }
}

macro_rules! host_ends {
    ($($([$($generics:tt)*])? for $type:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$($generics)*>)? HostEnds for $type {
            #[inline(always)]
            fn ends(&self) -> Option<&[u32]> {
                Some(&self[..])
            }
        }
    )*};
}

host_ends! {
    for &[u32];
    for Vec<u32>;
    for &Vec<u32>;
    [const N: usize] for [u32; N];
    [const N: usize] for &[u32; N];
}

/// Checks that the ends of the groups never decrease, and stay within the `rows` of A.
pub(crate) fn check_ends(ends: &[u32], rows: usize) -> Result<(), Error> {
    for (group, (&start, &end)) in iter::once(&0).chain(ends).zip(ends).enumerate() {
        let fault = if end < start {
            format!("before it starts at row {start}: give running totals, not sizes")
        } else if end as usize > rows {
            format!("but A has {rows} rows")
        } else {
            continue;
        };
        return Err(Error::Shape(format!("group {group} ends at row {end}, {fault}")));
    }
    Ok(())
}

/// Checks that B has a gate and a value for each column of C. The result is the shape of its gates.
pub(crate) fn check_gate(b: Shape, c: Shape, has_beta: bool) -> Result<Shape, Error> {
    if c.columns.checked_mul(2) != Some(b.columns) {
        return Err(Error::Shape(format!("a gated B needs twice C's {} columns, but has {}", c.columns, b.columns)));
    }
    if has_beta {
        return Err(Error::Unsupported("beta must be 0 in a gated product; add the old C as a residual".into()));
    }
    Ok(Shape { columns: c.columns, ..b })
}

/// Checks that B has a matrix for each group, and that A and C are no batches. The result is the shape of one such matrix.
pub(crate) fn check_groups(groups: usize, a: Shape, b: Shape, c: Shape) -> Result<Shape, Error> {
    if a.batch != 1 || b.batch != groups || c.batch != 1 {
        return Err(Error::Shape(format!(
            "{groups} groups need one A, {groups} of B and one C, not {}, {} and {}",
            a.batch, b.batch, c.batch
        )));
    }
    Ok(Shape { batch: 1, ..b })
}

/// Checks that the scales can be repeated along the rows and the columns of `A * B`, which has the shape `product`.
pub(crate) fn check_scales(a_scale: Option<Shape>, b_scale: Option<Shape>, product: Shape) -> Result<(), Error> {
    let check = |name: &str, scale: Option<Shape>, full: Shape| {
        let Some(scale) = scale.filter(|scale| !scale.broadcasts_to(full)) else { return Ok(()) };
        let [own, full] = [scale, full].map(|Shape { rows, columns, batch }| format!("{rows}x{columns}x{batch}"));
        Err(Error::Shape(format!("{name} is {own}, but each of its sizes must be 1 or that of {full}")))
    };
    check(A_SCALE, a_scale, Shape { columns: 1, ..product })?;
    check(B_SCALE, b_scale, Shape { rows: 1, ..product })
}
