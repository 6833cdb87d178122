//! The shortest ways to a product on the CPU, and the small types that both targets share.

use std::fmt;

use layout_types::prelude::*;

use crate::cpu::{Addend, Cpu, Map, Multiply, MultiplyInto, Options, Permits, Weights};
use crate::{Error, Gemm};

/// The layout of a matrix whose extents and strides are all run-time integers. Any layout with two flat modes
/// [casts](layout_types::Layout::cast) to it.
///
/// ```
/// use layout_gemm::layout_types::Layout;
/// use layout_gemm::{Matrix, layout};
///
/// let orders: [Matrix; 2] = [layout!((2, 3):(3, 1)).cast(), layout!((2, 3):(1, 2)).cast()];
/// assert_eq!(orders.map(|order| order.at((1, 0))), [3, 1]);
/// ```
pub type Matrix = Layout!((?, ?):(?, ?));

impl<Bias, Residual, F, O> Gemm<Bias, Residual, F, O> {
    /// Computes the product as [`Cpu::run`] does, with the best instruction set and the caller's rayon pool. See
    /// [`Gemm`] for an example.
    #[inline(always)]
    pub fn run<A: MultiplyInto<B, C>, B, C>(
        &self,
        a: View<'_, A, impl Layout>,
        b: impl Weights<B>,
        c: ViewMut<'_, C, impl Layout>,
    ) -> Result<(), Error>
    where
        Bias: Addend<A::Epilogue>,
        Residual: Addend<A::Epilogue>,
        F: Map<A::Epilogue>,
        O: Options<C> + Permits<A, C>,
    {
        Cpu::try_new()?.run(self, a, b, c)
    }
}

/// `C = A * B` on the CPU, for row-major slices: A is `m` x `k`, B is `k` x `n` and C is `m` x `n`.
///
/// ```
/// let mut c = [0.0_f32; 2];
/// layout_gemm::matmul(1, 2, 3, &[1.0, 2.0, 3.0], &[1.0, 0.0, 0.0, 1.0, 1.0, 1.0], &mut c)?;
/// assert_eq!(c, [4.0, 5.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
pub fn matmul<T: Multiply>(m: usize, n: usize, k: usize, a: &[T], b: &[T], c: &mut [T]) -> Result<(), Error> {
    let row_major = |name: &str, rows: usize, columns: usize, len: usize| {
        let layout = try_layout!(({rows}, {columns}):({columns}, 1))?;
        match layout.size() {
            size if size == len => Ok(layout),
            size => Err(Error::Shape(format!("{name} has {len} elements, but a {rows}x{columns} matrix has {size}"))),
        }
    };
    let a = View::new(a, row_major("A", m, k, a.len())?)?;
    let b = View::new(b, row_major("B", k, n, b.len())?)?;
    let c_layout = row_major("C", m, n, c.len())?;
    Gemm::new().run(a, b, ViewMut::new(c, c_layout)?)
}

/// The numbers of rows and of columns.
#[inline(always)]
pub(crate) fn extents(matrix: Matrix) -> [usize; 2] {
    let shape = matrix.shape();
    [shape.head().0 as usize, shape.tail().head().0 as usize]
}

/// The row stride and the column stride, in elements.
#[inline(always)]
pub(crate) fn strides(matrix: Matrix) -> [i64; 2] {
    let stride = matrix.stride();
    [stride.head().0, stride.tail().head().0]
}

/// The layouts that a kernel is built from, for people to read. The wording is not stable.
///
/// ```
/// let tiling = layout_gemm::cpu::Cpu::new().tiling::<f32, f32, f32>();
/// assert!(tiling.to_string().contains("register tile"));
/// ```
#[derive(Clone, Debug)]
pub struct Tiling(pub(crate) Vec<(&'static str, String)>);

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.0.iter().map(|(role, _)| role.len()).max().unwrap_or(0);
        self.0.iter().try_for_each(|(role, layout)| writeln!(f, "{role:width$}  {layout}"))
    }
}
