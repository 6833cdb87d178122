//! The structs `Problem`, which every kernel takes, and `Tile`, and their fields as expressions.
//!
//! `run/launch.rs` fills in a `Problem` on the host, so the two must list the same fields in the same order.

use layout_kernel::cuda::emit::indexing::{Coordinate, dot, offset};
use layout_kernel::cuda::emit::{Expr, Field, Signature, Type, Writer};
use layout_kernel::cuda::lower::{MmaInput, Mnk, Positions};

use crate::cuda::kernel::spec::{KnownSizes, LaunchSizes, Stride};

const MATRICES: [&str; 7] = ["a", "b", "c", "a_scale", "b_scale", "bias", "residual"];

/// The two structs, and what this source knows of the sizes in them.
pub(super) struct Structs {
    problem: Type,
    pub(super) tile: Type,
    sizes: KnownSizes,
    masks: Mnk<bool>,
}

impl Structs {
    /// `masks` says for each dimension whether a tile may hang over its end.
    pub(super) fn define(w: &mut Writer, sizes: KnownSizes, masks: Mnk<bool>) -> Self {
        w.comment("Strides count elements.");
        let strides = ["row_stride", "column_stride", "batch_stride"].map(|name| Field::new(name, Type::S64));
        let matrix = w.structure("Matrix", [Field::new("start", Type::Void.pointer())].into_iter().chain(strides));

        w.comment(
            "A is (M,K), B is (N,K), and the others are (M,N). A kernel ignores the fields that it has no use for.",
        );
        let matrices = MATRICES.map(|name| Field::new(name, matrix.clone()));
        let others = [
            Field::new("group_ends", Type::U32.const_pointer()).comment("For each group, the row after its last."),
            Field::new("alpha", Type::F64),
            Field::new("beta", Type::F64),
            Field::new("m", Type::U32),
            Field::new("n", Type::U32),
            Field::new("k", Type::U32),
            Field::new("batches", Type::U32).comment("The products in the batch, or the groups."),
            Field::new("splits", Type::U32).comment("The parts of K. Part s goes to matrix `batch * splits + s` of C."),
        ];
        let problem = w.structure("Problem", matrices.into_iter().chain(others));

        w.comment("The part of a product that a block works on.");
        let fields = [
            Field::new("row", Type::S32),
            Field::new("column", Type::S32),
            Field::new("k", Type::S32),
            Field::new("row_end", Type::S32).comment("The row after the last of the matrix, or of the group."),
            Field::new("batch", Type::U32).comment("The matrix of A, of B and of what the epilogue reads."),
            Field::new("c_batch", Type::U32).comment("The matrix of C."),
        ];
        Self { problem, tile: w.structure("Tile", fields), sizes, masks }
    }

    /// For a kernel that checks its own bounds, at run time.
    pub(super) fn define_without_tiles(w: &mut Writer) -> Self {
        Self::define(w, KnownSizes::Any, Mnk::new(false, false, false))
    }

    /// Adds the parameter `p`.
    pub(super) fn problem_parameter(&self, signature: &mut Signature) -> Argument {
        let p = signature.reference("p", &self.problem);
        let [a, b, c, a_scale, b_scale, bias, residual] = MATRICES.map(|name| Matrix::new(&p.field(name)));
        let size = |name: &str, constant: fn(LaunchSizes) -> i64| match self.sizes {
            KnownSizes::Constant(sizes) => constant(sizes).into(),
            KnownSizes::Any | KnownSizes::WholeTiles => p.field(name),
        };
        let sizes = LaunchSizes {
            m: size("m", |sizes| sizes.m),
            n: size("n", |sizes| sizes.n),
            k: size("k", |sizes| sizes.k),
            batches: size("batches", |sizes| sizes.batches),
            splits: size("splits", |sizes| sizes.splits),
        };
        Argument {
            inputs: [a, b],
            c,
            a_scale,
            b_scale,
            bias,
            residual,
            group_ends: p.field("group_ends"),
            alpha: p.field("alpha"),
            beta: p.field("beta"),
            sizes,
            masks: self.masks,
            whole: p,
        }
    }

    /// Adds the parameter `tile`.
    pub(super) fn tile_parameter(&self, signature: &mut Signature) -> Tile {
        Tile::new(signature.reference("tile", &self.tile))
    }
}

/// A `Problem`, as one function sees it.
pub(super) struct Argument {
    /// The struct itself, to pass on.
    pub(super) whole: Expr,
    /// A and B.
    pub(super) inputs: [Matrix; 2],
    pub(super) c: Matrix,
    pub(super) a_scale: Matrix,
    pub(super) b_scale: Matrix,
    pub(super) bias: Matrix,
    pub(super) residual: Matrix,
    pub(super) group_ends: Expr,
    pub(super) alpha: Expr,
    pub(super) beta: Expr,
    /// They are literals if the source knows them.
    pub(super) sizes: LaunchSizes<Expr>,
    masks: Mnk<bool>,
}

impl Argument {
    /// The row after the last of an operand that `tile` may read. Those of A are the rows of C, and those of B its columns.
    pub(super) fn row_end(&self, input: MmaInput, tile: &Tile) -> Expr {
        match input {
            MmaInput::A => tile.row_end.clone(),
            MmaInput::B => self.sizes.n.cast(&Type::S32),
        }
    }

    /// Whether a position of `tile` lies in C. Only the dimensions that have masks are compared.
    pub(super) fn contains(&self, tile: &Tile, position: &Position) -> Expr {
        let is_inside = |input: MmaInput, index: &Expr| match self.masks.rows_of(input) {
            true => index.less_than(self.row_end(input, tile)),
            false => true.into(),
        };
        is_inside(MmaInput::A, &position.row).and(is_inside(MmaInput::B, &position.column))
    }

    /// The nearest position to one of `tile` that lies in C.
    pub(super) fn clamp(&self, tile: &Tile, position: &Position) -> Position {
        let clamp = |input: MmaInput, index: &Expr| match self.masks.rows_of(input) {
            true => index.min(self.row_end(input, tile) - 1),
            false => index.clone(),
        };
        Position { row: clamp(MmaInput::A, &position.row), column: clamp(MmaInput::B, &position.column) }
    }
}

/// A `Matrix` of the problem.
pub(super) struct Matrix {
    start: Expr,
    pub(super) row_stride: Expr,
    pub(super) column_stride: Expr,
    pub(super) batch_stride: Expr,
}

impl Matrix {
    fn new(matrix: &Expr) -> Self {
        Self {
            start: matrix.field("start"),
            row_stride: matrix.field("row_stride"),
            column_stride: matrix.field("column_stride"),
            batch_stride: matrix.field("batch_stride"),
        }
    }

    /// The address of an element, given what is known of the strides between rows and between columns.
    pub(super) fn address(&self, element: &Type, [rows, columns]: [Stride; 2], at: &Position, batch: &Expr) -> Expr {
        let stride = |known: Stride, field: &Expr| match known {
            Stride::Zero => 0.into(),
            Stride::One => 1.into(),
            Stride::Any => field.clone(),
        };
        let strides = [self.batch_stride.clone(), stride(rows, &self.row_stride), stride(columns, &self.column_stride)];
        self.start.cast(&element.pointer()) + dot([batch, &at.row, &at.column].map(Expr::clone), strides)
    }
}

/// A `Tile`. Its fields can be assigned if the whole can.
#[derive(Clone)]
pub(super) struct Tile {
    pub(super) whole: Expr,
    /// Its first row and column in C.
    pub(super) corner: Position,
    pub(super) k: Expr,
    pub(super) row_end: Expr,
    pub(super) batch: Expr,
    pub(super) c_batch: Expr,
}

impl Tile {
    pub(super) fn new(tile: Expr) -> Self {
        Self {
            corner: Position { row: tile.field("row"), column: tile.field("column") },
            k: tile.field("k"),
            row_end: tile.field("row_end"),
            batch: tile.field("batch"),
            c_batch: tile.field("c_batch"),
            whole: tile,
        }
    }

    /// The first row of an operand that it reads.
    pub(super) fn first_row(&self, input: MmaInput) -> &Expr {
        [&self.corner.row, &self.corner.column][input]
    }
}

/// A row and a column of a matrix.
#[derive(Clone)]
pub(super) struct Position {
    pub(super) row: Expr,
    pub(super) column: Expr,
}

impl Position {
    /// Adds the parameters `row` and `column`.
    pub(super) fn parameters(signature: &mut Signature) -> Self {
        Self { row: signature.value("row", &Type::S32), column: signature.value("column", &Type::S32) }
    }

    /// This position, moved by the row and the column that `positions` has at a coordinate.
    pub(super) fn moved(&self, positions: &Positions, coordinate: impl Coordinate + Copy) -> Self {
        Self {
            row: &self.row + offset(&positions.row, coordinate).cast(&Type::S32),
            column: &self.column + offset(&positions.column, coordinate).cast(&Type::S32),
        }
    }

    /// Declares it as the constants `{prefix}row` and `{prefix}column`.
    pub(super) fn declare(self, w: &mut Writer, prefix: &str) -> Self {
        Self {
            row: w.constant(&format!("{prefix}row"), &Type::S32, self.row),
            column: w.constant(&format!("{prefix}column"), &Type::S32, self.column),
        }
    }
}
