//! The shapes of a product's matrices, and the messages for those that do not fit together.

use std::fmt;

use crate::Error;

/// The extents of a batch of matrices. One matrix is a batch of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) batch: usize,
}

/// The sizes of `batch` products, in each of which A is M x K, B is K x N and C is M x N.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes<Count = usize> {
    pub(crate) m: Count,
    pub(crate) n: Count,
    pub(crate) k: Count,
    pub(crate) batch: Count,
}

/// Whether an extent equals `full`, or is 1 and so can be repeated to it.
#[inline]
fn broadcasts(extent: usize, full: usize) -> bool {
    extent == full || extent == 1
}

impl Shape {
    /// Whether repeating the modes of extent 1 gives the shape `full`.
    pub(crate) fn broadcasts_to(self, full: Self) -> bool {
        broadcasts(self.rows, full.rows) && broadcasts(self.columns, full.columns) && broadcasts(self.batch, full.batch)
    }

    /// Checks that the bias or residual `name`, which has this shape, can be added to the matrix `to`.
    pub(crate) fn check_addend(self, name: &str, to: &str, full: Self) -> Result<(), Error> {
        if self.broadcasts_to(full) {
            return Ok(());
        }
        Err(Error::Shape(format!("{name} is {self} and {to} is {full}: each of its sizes must be {to}'s, or 1")))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, columns, batch } = self;
        match batch {
            1 => write!(f, "{rows}x{columns}"),
            _ => write!(f, "{rows}x{columns}x{batch}"),
        }
    }
}

impl Sizes {
    /// The sizes, if matrices of these shapes make a product. A batch of 1 in A or B serves every product.
    #[inline]
    pub(crate) fn of_product(a: Shape, b: Shape, c: Shape) -> Result<Self, Error> {
        let matrices_fit = a.columns == b.rows && a.rows == c.rows && b.columns == c.columns;
        if matrices_fit && broadcasts(a.batch, c.batch) && broadcasts(b.batch, c.batch) {
            Ok(Self { m: c.rows, n: c.columns, k: a.columns, batch: c.batch })
        } else {
            Err(not_a_product(a, b, c))
        }
    }
}

#[cold]
fn not_a_product(a: Shape, b: Shape, c: Shape) -> Error {
    let Shape { rows: m, columns: k, .. } = a;
    let n = b.columns;
    Error::Shape(if k != b.rows {
        format!("A is {m}x{k} and B is {}x{n}: A needs as many columns as B has rows", b.rows)
    } else if c.rows != m || c.columns != n {
        format!("A is {m}x{k} and B is {k}x{n}, so C must be {m}x{n}, not {}x{}", c.rows, c.columns)
    } else {
        let hint = hint_at_repeating("A", a.batch, c.batch).or_else(|| hint_at_repeating("B", b.batch, c.batch));
        format!(
            "the batches of A, B and C hold {}, {} and {}: A and B need as many as C, or 1{}",
            a.batch,
            b.batch,
            c.batch,
            hint.unwrap_or_default()
        )
    })
}

/// How the operand `name` can serve more products than it has matrices, as the keys of grouped queries do.
fn hint_at_repeating(name: &str, matrices: usize, products: usize) -> Option<String> {
    if !(2..products).contains(&matrices) {
        return None;
    }
    let repeats = products / matrices;
    Some(if products.is_multiple_of(matrices) {
        format!(
            "\nhelp: on the CPU, a stride of 0 repeats a matrix: the batch mode ({repeats},{matrices}):(0,stride) \
             uses each of {name}'s for {repeats} products in a row"
        )
    } else {
        format!("\nhelp: a stride of 0 can repeat {name}'s matrices, but only if C has a multiple of {matrices}")
    })
}

/// The refusal of the matrix `name`, whose layout is neither that of a matrix nor that of a batch.
#[cold]
pub(crate) fn wrong_rank(name: &str, layout: &dyn fmt::Display) -> Error {
    Error::Shape(format!("{name} has the layout {layout}, but must be (rows,columns) or (rows,columns,batch)"))
}
