//! Products of host matrices: upload, multiply, download.

use layout_types::prelude::*;

use super::placed::aligned_like;
use super::prepare::check_limits;
use super::{DeviceView, DeviceViewMut, Element, Gpu, Multiply};
use crate::product::{Matrix, as_matrix, dimensions};
use crate::{Error, Gemm};

/// A matrix in a layout that TMA can reach. Its elements are zeros unless they are `needed`.
fn staged<T: Element>(view: View<'_, T, Matrix>, needed: bool) -> Result<(Vec<T>, Matrix), Error> {
    let layout = aligned_like(view.layout(), T::DTYPE)?;
    let (mut data, len) = (Vec::new(), layout.span().end.max(1) as usize);
    data.try_reserve_exact(len)
        .map_err(|_| Error::Unsupported(format!("there is no memory to copy the matrix {layout}")))?;
    data.resize(len, T::default());
    if needed {
        copy(view, ViewMut::new(&mut data, layout)?);
    }
    Ok((data, layout))
}

impl Gpu {
    /// Copies the matrices to the GPU, multiplies them and waits for C. See [`Gpu`] for an example.
    pub fn run<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        gemm: &Gemm,
        a: View<'_, A, impl Layout>,
        b: View<'_, B, impl Layout>,
        c: ViewMut<'_, C, impl Layout>,
    ) -> Result<(), Error> {
        check_limits(dimensions(
            as_matrix("A", a.layout())?,
            as_matrix("B", b.layout())?,
            as_matrix("C", c.layout())?,
        )?)?;
        let c = c.try_cast::<Matrix>()?;
        let stream = self.context.default_stream();
        let (a, a_layout) = staged(a.try_cast()?, gemm.alpha != 0.0)?;
        let (b, b_layout) = staged(b.try_cast()?, gemm.alpha != 0.0)?;
        let (mut result, c_layout) = staged(c.as_view(), gemm.beta != 0.0)?;
        let (a, b, mut sums) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?, stream.clone_htod(&result)?);
        let (a, b) = (DeviceView::new(a.as_view(), a_layout)?, DeviceView::new(b.as_view(), b_layout)?);
        self.run_on(&stream, gemm, &a, &b, &mut DeviceViewMut::new(sums.as_view_mut(), c_layout)?)?;
        stream.memcpy_dtoh(&sums, &mut result)?;
        stream.synchronize()?;
        copy(View::new(&result, c_layout)?, c);
        Ok(())
    }
}
