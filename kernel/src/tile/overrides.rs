//! Whether a layout that the user chose for a GPU fits its tile. The checks that need a GPU's limits are the compiler's.

use layout_types::DynLayout;

use super::ir::Shape;

/// The threads that a GPU schedules together.
const WARP: i64 = 32;
/// The most threads in a block.
const MAX_THREADS: i64 = 1024;

fn extents(layout: &DynLayout) -> Option<[i64; 2]> {
    let extent = |mode: usize| layout.get(&[mode]).ok().map(|mode| mode.size());
    (layout.rank() == 2).then(|| Some([extent(0)?, extent(1)?]))?
}

/// Whether the layout gives each offset from 0 to just below `count` exactly once.
fn is_permutation(layout: &DynLayout, count: usize) -> bool {
    let inverse = layout.right_inverse();
    layout.swizzle().is_none()
        && layout.size() == count as i64
        && inverse.is_ok_and(|inverse| inverse.size() == layout.size())
}

/// For (thread, value) -> column-major index.
pub(super) fn check_held(layout: &DynLayout, shape: Shape) -> Result<(), String> {
    let unfit = |reason: &str| Err(format!("cannot hold a tile of {shape} as {layout}: {reason}"));
    let Some([threads, _]) = extents(layout) else { return unfit("the layout needs the two modes (thread, value)") };
    if threads % WARP != 0 || threads > MAX_THREADS {
        return unfit("its threads must be whole warps of 32, and at most 1024");
    }
    if !is_permutation(layout, shape.size()) {
        return unfit("it must give each column-major index of the tile once");
    }
    Ok(())
}

/// For (row, column) -> offset.
pub(super) fn check_shared(layout: &DynLayout, shape: Shape) -> Result<(), String> {
    let unfit = |reason: &str| Err(format!("cannot keep a tile of {shape} in shared memory as {layout}: {reason}"));
    if extents(layout) != Some([shape.rows as i64, shape.columns as i64]) {
        return unfit("the layout needs the tile's shape");
    }
    let Ok(leaves) = layout.unswizzled().leaves().map(<[_]>::to_vec) else {
        return unfit("its strides must be integers");
    };
    let mut leaves: Vec<_> = leaves.into_iter().filter(|leaf| leaf.extent > 1).collect();
    leaves.sort_by_key(|leaf| leaf.stride);
    let mut furthest = 0_i64;
    for leaf in leaves {
        if leaf.stride <= furthest {
            return unfit("each stride must be positive, and larger than all that the smaller strides reach");
        }
        furthest = furthest.saturating_add(leaf.stride.saturating_mul(leaf.extent - 1));
    }
    match layout.swizzle() {
        Some((swizzle, offset)) if offset != 0 || swizzle.shift() < 0 => {
            unfit("its swizzle must have a positive shift and no offset")
        }
        _ => Ok(()),
    }
}

/// For (down, across) -> number.
pub(super) fn check_warps(layout: &DynLayout, shape: Shape) -> Result<(), String> {
    let unfit = |reason: &str| Err(format!("cannot arrange the warps over a product of {shape} as {layout}: {reason}"));
    let Some([down, across]) = extents(layout) else { return unfit("the layout needs the two modes (down, across)") };
    if layout.size() > MAX_THREADS / WARP || !is_permutation(layout, layout.size() as usize) || layout.size() == 0 {
        return unfit("it must number 1 to 32 warps, from 0 and each once");
    }
    if shape.rows as i64 % down != 0 || shape.columns as i64 % across != 0 {
        return unfit("its extents must divide the product's");
    }
    Ok(())
}
