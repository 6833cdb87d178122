//! Contractions on the CPU.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use std::borrow::Cow;
use std::marker::PhantomData;

use layout_kernel::Dtype;
use layout_types::{DynView, DynViewMut, Layout, View};

use super::element::{WordOf, dtype_of};
use super::entry_points::Solve;
use super::operands::problem::{Extras, Problem};
use super::operands::tensor::Tensor;
use super::{Cpu, Element, Multiply};
use crate::contraction::{self, Groups, Layouts, Role};
use crate::problem::{Epilogue, Erase, Memory};
use crate::{Error, Gemm};

/// A bias or a residual for a contraction that is summed in `T`: a [`View`] or a [`DynView`] of any [`Element`] whose
/// `Sum` is `T`, or `()` for none. This trait is sealed. See [`Cpu::contract`] for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be added to a contraction's sums of `{T}`",
    note = "a bias or a residual is a `View` or a `DynView` whose elements are summed in `{T}`"
)]
pub trait ContractionAddend<T>: Erase<HostTensors<T>> {}

/// Host memory, as a contraction with accumulators of `T` reads it.
pub(crate) struct HostTensors<T>(PhantomData<T>);

impl<T> Memory for HostTensors<T> {
    type Matrix<'a> = Tensor<'a>;
}

impl<T> ContractionAddend<T> for () {}

impl<T: Element, L: Layout> ContractionAddend<T::Sum> for View<'_, T, L> {}

impl<T: Element, L: Layout> Erase<HostTensors<T::Sum>> for View<'_, T, L> {
    fn erase(&self, _: &str) -> Result<Option<Tensor<'_>>, Error> {
        Ok(Some(Tensor {
            origin: self.as_ptr().cast(),
            dtype: dtype_of::<T>(),
            layout: Cow::Owned(self.layout().to_dyn()),
        }))
    }
}

impl<T: Element> ContractionAddend<T::Sum> for DynView<'_, T> {}

impl<T: Element> Erase<HostTensors<T::Sum>> for DynView<'_, T> {
    fn erase(&self, _: &str) -> Result<Option<Tensor<'_>>, Error> {
        Ok(Some(erased(self, dtype_of::<T>())))
    }
}

fn erased<'a, T>(view: &'a DynView<'_, T>, dtype: Dtype) -> Tensor<'a> {
    Tensor { origin: view.as_ptr().cast(), dtype, layout: Cow::Borrowed(view.layout()) }
}

impl<Bias, Residual> Gemm<Bias, Residual> {
    /// Computes a contraction in the notation of NumPy's `einsum`, such as `"aebf,dfce->abcd"`, in place of `A * B`.
    ///
    /// The text has a letter for each mode of A, of B and of C. Indices that C lacks are summed over. The tensors are
    /// [`View`]s or [`DynView`]s with any strides, and none is copied to reorder its modes. It runs as
    /// [`Cpu::contract`] does, with the best instruction set and the caller's rayon pool.
    ///
    /// | Text | Means |
    /// |---|---|
    /// | `bij,bjk->bik` | An index of all three tensors is a batch |
    /// | `ij,jk` | Without an arrow, C has the indices that occur once, in alphabetical order with capitals first |
    /// | `...ij,...jk->...ik` | `...` stands for the modes that have no letter, matched from the last |
    /// | `ii,i->i` | An index that is repeated in A or B takes a diagonal |
    /// | `i,i->` | A tensor without indices has one element |
    ///
    /// A mode of size 1 in A or B is repeated along an index of C. An index that is summed over must have the same extent
    /// in A and in B, as K must in [`run`](Self::run).
    ///
    /// A bias or a residual has C's modes, of which any may have the size 1, or it has one mode, for C's last index.
    /// A `Gemm` with a [`map`](Self::map) cannot contract, because a contraction has no rows and columns to tell the
    /// closure. For the same reason a [`triangle`](Self::triangle) is an error. A call that returns an error
    /// leaves C untouched.
    ///
    /// ```
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let x = View::new(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], layout!((2, 2, 2):(4, 2, 1)))?;
    /// let (y, mut c) = (View::new(&[1.0_f32, 10.0], layout!(2:1))?, [0.0_f32; 4]);
    /// Gemm::new().contract("ijk,j->ki", x, y, ViewMut::new(&mut c, layout!((2, 2):(2, 1)))?)?;
    /// assert_eq!(c, [31.0, 75.0, 42.0, 86.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[doc(alias = "einsum", alias = "tensordot")]
    pub fn contract<'a, 'b, 'c, A: Multiply<B, C>, B: 'b, C: 'c>(
        &self,
        text: &str,
        a: impl Into<DynView<'a, A>>,
        b: impl Into<DynView<'b, B>>,
        c: impl Into<DynViewMut<'c, C>>,
    ) -> Result<(), Error>
    where
        Bias: ContractionAddend<A::Sum>,
        Residual: ContractionAddend<A::Sum>,
    {
        Cpu::try_new()?.contract(self, text, a, b, c)
    }
}

impl Cpu {
    /// Computes a contraction. [`Gemm::contract`] describes the text, and the element types are those of
    /// [`run`](Self::run).
    ///
    /// ```
    /// use layout_gemm::{DynView, DynViewMut, Gemm, cpu::Cpu};
    ///
    /// let (x, mut c) = (DynView::row_major(&[1.0_f64, 2.0], &[2])?, [0.0; 4]);
    /// let outer_product = Gemm::new().bias(DynView::row_major(&[10.0_f64, 20.0], &[2, 1])?);
    /// Cpu::new().serial().contract(&outer_product, "i,j->ij", x.clone(), x, DynViewMut::row_major(&mut c, &[2, 2])?)?;
    /// assert_eq!(c, [11.0, 12.0, 22.0, 24.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[allow(unsafe_code)]
    pub fn contract<'a, 'b, 'c, A: Multiply<B, C>, B: 'b, C: 'c>(
        &self,
        gemm: &Gemm<impl ContractionAddend<A::Sum>, impl ContractionAddend<A::Sum>>,
        text: &str,
        a: impl Into<DynView<'a, A>>,
        b: impl Into<DynView<'b, B>>,
        c: impl Into<DynViewMut<'c, C>>,
    ) -> Result<(), Error> {
        gemm.refuse_triangle("a contraction")?;
        let (a, b, mut c) = (a.into(), b.into(), c.into());
        let mut problem = problem_of(
            text,
            erased(&a, A::DTYPES.inputs.a),
            erased(&b, A::DTYPES.inputs.b),
            Tensor { origin: c.as_mut_ptr().cast(), dtype: A::DTYPES.c, layout: Cow::Borrowed(c.layout()) },
            gemm.epilogue_in::<HostTensors<A::Sum>, WordOf<A::Sum>>()?,
        )?;
        problem.extras.conjugates = gemm.family.conjugates;
        // SAFETY: the views are borrowed until this returns, and `Multiply` relates their element types. As `Loop` says,
        // each operand reaches only its view's elements, and C's reaches none twice.
        Ok(unsafe { Solve::solve(self, &mut problem) }?)
    }
}

/// The contraction as a batch of products, with its shapes checked.
fn problem_of<T>(
    text: &str,
    a: Tensor<'_>,
    b: Tensor<'_>,
    c: Tensor<'_>,
    Epilogue { alpha, beta, bias, activation, residual }: Epilogue<Tensor<'_>, T>,
) -> Result<Problem<'static, T>, Error> {
    let layouts = Layouts {
        a: &a.layout,
        b: &b.layout,
        c: &c.layout,
        bias: bias.as_ref().map(|bias| &*bias.layout),
        residual: residual.as_ref().map(|residual| &*residual.layout),
    };
    let Groups { m, n, k, batch } = contraction::plan(text, &layouts)?;
    let bias = bias.map(|bias| bias.grouped(Role::Bias, &m, &n, &batch));
    let residual = residual.map(|residual| residual.grouped(Role::Residual, &m, &n, &batch));
    let problem = Problem {
        a: a.grouped(Role::A, &m, &k, &batch),
        b: b.grouped(Role::B, &k, &n, &batch),
        c: c.grouped(Role::C, &m, &n, &batch),
        epilogue: Epilogue { alpha, beta, bias, activation, residual },
        extras: Extras::NONE,
        is_transposed: false,
    };
    problem.check_shapes()?;
    Ok(problem)
}
