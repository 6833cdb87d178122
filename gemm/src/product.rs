//! The description of a product, which every device shares.

use std::fmt;

use layout_types::prelude::*;

use crate::Error;
use crate::cpu::{Cpu, Multiply};

/// A matrix with any strides.
pub(crate) type Matrix = Layout!((?, ?):(?, ?));

/// The product `C = alpha * A * B + beta * C`, where A is M x K, B is K x N and C is M x N.
///
/// As in BLAS, C is not read if `beta` is 0, and A and B are not read if `alpha` is 0. To transpose an operand, give
/// its [`transposed`](View::transposed) view.
///
/// ```
/// use layout_gemm::{Gemm, View, ViewMut, layout};
///
/// let (data, mut c) = ([1.0, 2.0, 3.0, 4.0], [1.0_f64; 4]);
/// let a = View::new(&data, layout!((2, 2):(2, 1)))?;
/// Gemm::new().alpha(2.0).beta(-1.0).run(a, a.transposed(), ViewMut::new(&mut c, a.layout())?)?;
/// assert_eq!(c, [9.0, 21.0, 21.0, 49.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gemm {
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
}

impl Default for Gemm {
    fn default() -> Self {
        Self::new()
    }
}

impl Gemm {
    /// `C = A * B`. See [`Gemm`] for an example.
    pub fn new() -> Self {
        Self { alpha: 1.0, beta: 0.0 }
    }

    /// Sets the factor of `A * B`. It is rounded to the type that the product is summed in.
    #[must_use]
    pub fn alpha(self, alpha: impl Into<f64>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// Sets the factor of the old C. It is rounded to the type that the product is summed in.
    #[must_use]
    pub fn beta(self, beta: impl Into<f64>) -> Self {
        Self { beta: beta.into(), ..self }
    }

    /// Computes the product on the CPU, with its best instruction set. See [`Gemm`] for an example.
    pub fn run<A: Multiply<B, C>, B, C>(
        &self,
        a: View<'_, A, impl Layout>,
        b: View<'_, B, impl Layout>,
        c: ViewMut<'_, C, impl Layout>,
    ) -> Result<(), Error> {
        Cpu::new().run(self, a, b, c)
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
    let (a, b) = (View::new(a, row_major("A", m, k, a.len())?)?, View::new(b, row_major("B", k, n, b.len())?)?);
    let layout = row_major("C", m, n, c.len())?;
    Gemm::new().run(a, b, ViewMut::new(c, layout)?)
}

/// The rows and the columns.
#[inline(always)]
pub(crate) fn extents(matrix: Matrix) -> [usize; 2] {
    let shape = matrix.shape();
    [shape.head().0 as usize, shape.tail().head().0 as usize]
}

/// The distance between rows and that between columns.
#[inline(always)]
pub(crate) fn strides(matrix: Matrix) -> [i64; 2] {
    let stride = matrix.stride();
    [stride.head().0, stride.tail().head().0]
}

/// Whether neighbours in a column lie closer together than neighbours in a row.
pub(crate) fn is_column_major(matrix: Matrix) -> bool {
    let ([rows, columns], [row_stride, column_stride]) = (extents(matrix), strides(matrix));
    rows > 1 && (columns == 1 || row_stride.unsigned_abs() < column_stride.unsigned_abs())
}

/// The layout of the operand `name` as a matrix.
pub(crate) fn as_matrix(name: &str, layout: impl Layout) -> Result<Matrix, Error> {
    let refusal =
        |_| Error::Shape(format!("{name} has the layout {layout}, but a matrix is (rows,columns):(stride,stride)"));
    layout.try_cast().map_err(refusal)
}

/// M, N and K, if the three matrices make a product.
pub(crate) fn dimensions(a: Matrix, b: Matrix, c: Matrix) -> Result<[usize; 3], Error> {
    let ([m, k], [b_rows, n], [c_rows, c_columns]) = (extents(a), extents(b), extents(c));
    if k != b_rows {
        return Err(Error::Shape(format!("A is {m}x{k} and B is {b_rows}x{n}: A needs as many columns as B has rows")));
    }
    if [c_rows, c_columns] != [m, n] {
        return Err(Error::Shape(format!(
            "A is {m}x{k} and B is {k}x{n}, so C must be {m}x{n}, not {c_rows}x{c_columns}"
        )));
    }
    Ok([m, n, k])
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
