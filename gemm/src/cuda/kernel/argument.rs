//! The struct `Problem`, which every kernel takes, and its fields as expressions.
//!
//! `run/launch.rs` fills in a `Problem` on the host, so the two must list the same fields in the same order.

use layout_kernel::cuda::emit::{Expr, Field, Signature, Type, Writer};

use super::spec::LaunchSizes;
use crate::cuda::select::role::Role;

/// In the order of [`Role::ALL`].
const MATRICES: [&str; Role::ALL.len()] =
    ["a", "b", "c", "a_scale", "b_scale", "bias", "residual", "weight_scales", "operand0", "operand1"];
const STRIDES: [&str; 3] = ["row_stride", "column_stride", "batch_stride"];

/// The parameter `p` of a kernel.
pub(super) struct Argument {
    whole: Expr,
    /// They are literals if the source knows them.
    pub(super) sizes: LaunchSizes<Expr>,
}

impl Argument {
    /// Defines the struct, and adds the parameter. Unless it `is_long`, the struct ends with the sizes.
    pub(super) fn declare(
        w: &mut Writer,
        signature: &mut Signature,
        known: Option<LaunchSizes>,
        is_long: bool,
    ) -> Self {
        w.comment("Strides count elements.");
        let strides = STRIDES.map(|name| Field::new(name, Type::S64));
        let matrix = w.structure("Matrix", [Field::new("start", Type::Void.pointer())].into_iter().chain(strides));

        w.comment(
            "A is (M,K), B is (N,K), and the others are (M,N). A kernel ignores the fields that it has no use for.",
        );
        let (usual, rare) = MATRICES.split_at(Role::USUAL);
        let [usual, rare] = [usual, rare].map(|names| names.iter().map(|name| Field::new(name, matrix.clone())));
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
        let whole =
            signature.reference("p", &w.structure("Problem", usual.chain(others).chain(rare.filter(|_| is_long))));
        let size = |name: &str, constant: fn(LaunchSizes) -> i64| match known {
            Some(sizes) => constant(sizes).into(),
            None => whole.field(name),
        };
        let sizes = LaunchSizes {
            m: size("m", |sizes| sizes.m),
            n: size("n", |sizes| sizes.n),
            k: size("k", |sizes| sizes.k),
            batches: size("batches", |sizes| sizes.batches),
            splits: size("splits", |sizes| sizes.splits),
        };
        Self { whole, sizes }
    }

    /// What the source calls the matrix with this role.
    pub(super) fn name(role: Role) -> &'static str {
        MATRICES[role as usize]
    }

    /// A `void*`.
    pub(super) fn start(&self, role: Role) -> Expr {
        self.whole.field(MATRICES[role as usize]).field("start")
    }

    /// Between rows, between columns, and between matrices.
    pub(super) fn strides(&self, role: Role) -> [Expr; 3] {
        STRIDES.map(|name| self.whole.field(MATRICES[role as usize]).field(name))
    }

    pub(super) fn group_ends(&self) -> Expr {
        self.whole.field("group_ends")
    }

    pub(super) fn alpha(&self) -> Expr {
        self.whole.field("alpha")
    }

    pub(super) fn beta(&self) -> Expr {
        self.whole.field("beta")
    }
}
