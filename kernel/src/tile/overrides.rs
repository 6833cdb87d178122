//! Whether a layout that the user chose for a GPU fits its tile. The checks that need a GPU's limits are the compiler's.
//!
//! A static layout is checked when the kernel's function is built, and every layout again by the verifier.

use layout_core::__private::{Flat, Node, refuse_types};
use layout_types::__private::{node_of, static_layout};
use layout_types::{DynLayout, DynSwizzle, Layout};

use super::ir::Shape;

/// The threads that a GPU schedules together.
const WARP: i64 = 32;
/// The most threads in a block.
const MAX_THREADS: i64 = 1024;

/// A statement that runs a `const` check when its function is instantiated. It must be used in another file than this.
macro_rules! check_at_build {
    ($($check:tt)*) => {
        layout_macros::straddle_build_check!(a_token_of_this_file $($check)*)
    };
}
pub(super) use check_at_build;

/// What a layout arranges.
#[derive(Clone, Copy)]
pub(super) enum Override {
    /// (thread, value) -> column-major index.
    Held,
    /// (row, column) -> offset.
    Shared,
    /// (down, across) -> the number of a warp.
    Warps,
}

/// A layout of integer strides, whether it came as a type or as a value.
struct Candidate<'a> {
    flat: Flat<'a>,
    /// The sizes of its modes, if it has two.
    extents: Option<[i64; 2]>,
}

/// A refusal, in which `{0}` stands for the layout and `{1}` and `{2}` for the tile's extents.
type Verdict = Result<(), &'static str>;

macro_rules! unfit {
    (Held, $($reason:literal)*) => { Err(concat!("cannot hold a tile of {1} x {2} as {0}: ", $($reason),*)) };
    (Shared, $($reason:literal)*) => {
        Err(concat!("cannot keep a tile of {1} x {2} in shared memory as {0}: ", $($reason),*))
    };
    (Warps, $($reason:literal)*) => {
        Err(concat!("cannot arrange the warps over a product of {1} x {2} as {0}: ", $($reason),*))
    };
}

impl<'a> Candidate<'a> {
    const fn new(flat: Flat<'a>, rank: usize, first_size: Option<i64>) -> Self {
        let extents = match (rank, first_size, flat.size()) {
            (2, Some(first @ 1..), Some(size)) => Some([first, size / first]),
            (2, _, _) => Some([0, 0]),
            _ => None,
        };
        Self { flat, extents }
    }

    /// The number of offsets from 0 to its last, before any swizzle, if it gives no negative one and none twice.
    const fn footprint(&self) -> Option<i64> {
        match (Flat { swizzle: DynSwizzle::NONE, offset: 0, ..self.flat }).span() {
            Some(span) if span.start == 0 && self.flat.is_provably_injective() => Some(span.end),
            _ => None,
        }
    }

    /// Whether it gives each offset from 0 to just below `count` exactly once.
    const fn is_permutation(&self, count: i64) -> bool {
        let is_plain = self.flat.swizzle.bits() == 0 && self.flat.offset == 0;
        is_plain
            && matches!((self.flat.size(), self.footprint()), (Some(size), Some(end)) if size == count && end == count)
    }

    const fn check_held(&self, shape: Shape) -> Verdict {
        let Some([threads, values]) = self.extents else {
            return unfit!(Held, "the layout needs the two modes (thread, value)");
        };
        if threads % WARP != 0 || threads > MAX_THREADS {
            return unfit!(Held, "its threads must be whole warps of 32, and at most 1024");
        }
        if (threads * values) as usize != shape.rows.saturating_mul(shape.columns) {
            return unfit!(Held, "its size must be the tile's");
        }
        if !self.is_permutation(threads * values) {
            return unfit!(Held, "it must give each column-major index of the tile once, with no swizzle");
        }
        Ok(())
    }

    const fn check_shared(&self, shape: Shape) -> Verdict {
        if !matches!(self.extents, Some([rows, columns]) if rows as usize == shape.rows && columns as usize == shape.columns)
        {
            return unfit!(Shared, "the layout needs the shape ({1},{2})");
        }
        let Some(footprint) = self.footprint() else {
            return unfit!(Shared, "each stride must be positive, and larger than all that the smaller strides reach");
        };
        if self.flat.offset != 0 || self.flat.swizzle.shift() < 0 {
            return unfit!(Shared, "its swizzle must have a positive shift and no offset");
        }
        if !matches!(self.flat.span(), Some(span) if span.end <= footprint) {
            return unfit!(Shared, "its swizzle must not reach past its last element; swizzle or pad, but not both");
        }
        Ok(())
    }

    const fn check_warps(&self, shape: Shape) -> Verdict {
        let Some([down, across]) = self.extents else {
            return unfit!(Warps, "the layout needs the two modes (down, across)");
        };
        let warps = down * across;
        if warps == 0 || warps > MAX_THREADS / WARP || !self.is_permutation(warps) {
            return unfit!(Warps, "it must number 1 to 32 warps, from 0 and each once");
        }
        if !shape.rows.is_multiple_of(down as usize) || !shape.columns.is_multiple_of(across as usize) {
            return unfit!(Warps, "its extents must divide the product's");
        }
        Ok(())
    }
}

impl Override {
    const fn judge(self, layout: &Candidate<'_>, shape: Shape) -> Verdict {
        match self {
            Self::Held => layout.check_held(shape),
            Self::Shared => layout.check_shared(shape),
            Self::Warps => layout.check_warps(shape),
        }
    }

    /// Fails the build if `L` is static and does not fit.
    #[track_caller]
    pub(super) const fn check_type<L: Layout>(self, shape: Shape) {
        if let Some(layout) = static_layout::<L>()
            && let Err(template) = self.judge(&Candidate::new(layout.flat(), L::RANK, layout.first_size()), shape)
        {
            let [rows, columns] = [Node::Known(shape.rows as i128), Node::Known(shape.columns as i128)];
            refuse_types(template, &[node_of::<L>(), &rows, &columns]);
        }
    }

    fn check_value(self, layout: &DynLayout, shape: Shape) -> Result<(), String> {
        let unswizzled = layout.unswizzled();
        let leaves = unswizzled.leaves().map_err(|_| format!("the strides of {layout} must be integers"))?;
        let (swizzle, offset) = layout.swizzle().unwrap_or((DynSwizzle::NONE, 0));
        let first_size = unswizzled.get(&[0]).ok().map(|mode| mode.size());
        let candidate = Candidate::new(Flat { leaves, swizzle, offset }, layout.rank(), first_size);
        self.judge(&candidate, shape).map_err(|template| {
            let extents = template.replace("{1}", &shape.rows.to_string()).replace("{2}", &shape.columns.to_string());
            extents.replace("{0}", &layout.to_string())
        })
    }
}

pub(super) fn check_held(layout: &DynLayout, shape: Shape) -> Result<(), String> {
    Override::Held.check_value(layout, shape)
}

pub(super) fn check_shared(layout: &DynLayout, shape: Shape) -> Result<(), String> {
    Override::Shared.check_value(layout, shape)
}

pub(super) fn check_warps(layout: &DynLayout, shape: Shape) -> Result<(), String> {
    Override::Warps.check_value(layout, shape)
}
