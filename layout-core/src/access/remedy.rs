//! Finds a swizzle or a padding that removes a tile's bank conflicts.

use alloc::format;
use alloc::vec::Vec;

use super::search::{Trial, search_swizzle};
use super::tile_access::TileAccess;
use super::{Pattern, ROW_BYTES};
use crate::flat::Flat;
use crate::{DynLayout, DynSwizzle, Error, ErrorKind, Leaf, Value};

/// The tile that the patterns share, and their accesses to it. Refuses patterns whose tiles or element widths differ.
fn shared_tile(patterns: &[Pattern]) -> Result<(&DynLayout, Vec<TileAccess<'_>>), Error> {
    let accesses: Vec<_> = patterns.iter().map(Pattern::tile_access).collect();
    let same_elements = accesses.iter().all(|each| each.access.element_bits == accesses[0].access.element_bits);
    match patterns {
        [first, others @ ..] if same_elements && others.iter().all(|other| other.tile == first.tile) => {
            Ok((&first.tile, accesses))
        }
        _ => {
            let message = format_args!(
                "the patterns do not share one tile and element\nhelp: make each with `Pattern::in_tile`, from the same tile"
            );
            Err(Error::new(ErrorKind::Operand, message))
        }
    }
}

/// `swizzle o offset o plain`, without the parts that change nothing.
fn chain(swizzle: DynSwizzle, offset: i64, plain: DynLayout) -> Result<DynLayout, Error> {
    if swizzle.bits() == 0 && offset == 0 {
        return Ok(plain);
    }
    format!("Sw<{},{},{}> o {offset} o {plain}", swizzle.bits(), swizzle.base(), swizzle.shift()).parse()
}

/// The patterns' tile with a swizzle that frees them all of conflicts and keeps their vectors whole. The swizzle
/// replaces any that the tile has. `None` if there is no such swizzle.
///
/// The swizzle has the fewest bits possible, and the tile comes back unswizzled if it needs none. A swizzle moves
/// elements within blocks whose size is a power of two, so size the buffer by the result's `span`.
///
/// **Refused** unless the patterns share a tile and an element width.
///
/// ```
/// use layout_core::access::{Access, Pattern, find_swizzle};
///
/// let tile = "(16,64):(64,1)".parse()?;
/// let write = Pattern::in_tile(Access::store(16, 16), &tile, &"((8,16),8):((128,1),16)".parse()?)?;
/// let read = Pattern::in_tile(Access::ldmatrix(16, 4), &tile, &"((16,2),(8,4)):((1,128),(16,256))".parse()?)?;
/// assert_eq!(find_swizzle(&[write, read])?.unwrap().to_string(), "Sw<3,3,3> o 0 o (16,64):(64,1)");
/// # Ok::<(), layout_core::Error>(())
/// ```
pub fn find_swizzle(patterns: &[Pattern]) -> Result<Option<DynLayout>, Error> {
    let (tile, accesses) = shared_tile(patterns)?;
    search_swizzle(&accesses).map(|swizzle| chain(swizzle, accesses[0].tile.offset, tile.unswizzled())).transpose()
}

/// A tile with a gap after each row. See [`find_padding`] for an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Padding {
    /// The padded tile.
    pub tile: DynLayout,
    /// The stride that was lengthened. Larger ones grow in proportion.
    pub stride: i64,
    /// The elements that were added to it.
    pub elements: i64,
}

/// The padding that leaves all the patterns free of conflicts in the least memory, and keeps their vectors whole and
/// aligned. `None` if there is no such padding.
///
/// It lengthens one of the tile's strides, by 0 if the tile needs no padding, and removes the tile's swizzle.
///
/// **Refused** unless the patterns share a tile and an element width.
///
/// ```
/// use layout_core::access::{Access, Pattern, find_padding};
///
/// let rows = Pattern::new(Access::load(32, 16), &"(32,32):(32,1)".parse()?)?;
/// let padding = find_padding(&[rows])?.unwrap();
/// assert_eq!((padding.tile.to_string().as_str(), padding.stride, padding.elements), ("(32,32):(36,1)", 32, 4));
/// # Ok::<(), layout_core::Error>(())
/// ```
pub fn find_padding(patterns: &[Pattern]) -> Result<Option<Padding>, Error> {
    let (tile, accesses) = shared_tile(patterns)?;
    let plain = Flat { swizzle: DynSwizzle::NONE, ..accesses[0].tile };
    // Padding by a whole row of banks puts every element back in its old bank, so only smaller amounts are tried.
    let row = ROW_BYTES * 8 / i64::from(accesses[0].access.element_bits);
    let padded_leaves = |stride: i64, elements: i64| {
        let pad = |leaf: &Leaf| Some(Leaf { stride: padded(leaf.stride, stride, elements)?, ..*leaf });
        plain.leaves.iter().map(pad).collect::<Option<Vec<_>>>()
    };
    let mut candidates = Vec::new();
    for stride in row_strides(plain.leaves) {
        for elements in 0..row {
            let Some(leaves) = padded_leaves(stride, elements) else { continue };
            let Some(span) = (Flat { leaves: &leaves, ..plain }).span() else { continue };
            candidates.push(Candidate { memory: span.end.abs_diff(span.start), elements, stride, leaves });
        }
    }
    // Try the smallest first, so that the first candidate to pass is the answer.
    candidates.sort_by_key(|candidate| (candidate.memory, candidate.elements, candidate.stride));
    let mut trial = Trial::new(&accesses);
    let found = candidates.iter().find(|candidate| trial.suits(Flat { leaves: &candidate.leaves, ..plain }));
    let Some(&Candidate { elements, stride, .. }) = found else { return Ok(None) };
    let tile = tile.unswizzled();
    let tile = DynLayout::with_stride(tile.shape(), padded_tree(&tile.stride()?, stride, elements))?;
    Ok(Some(Padding { tile: chain(DynSwizzle::NONE, plain.offset, tile)?, stride, elements }))
}

/// A padding that has not been tested yet.
struct Candidate {
    memory: u64,
    elements: i64,
    stride: i64,
    leaves: Vec<Leaf>,
}

/// The strides that could be a row's pitch: the leaves with smaller strides stay within one row, and the others step by
/// whole rows. The stride 1 is always included, so that a tile that needs no padding has an answer.
fn row_strides(leaves: &[Leaf]) -> impl Iterator<Item = i64> {
    let steps = || leaves.iter().filter(|leaf| leaf.extent > 1).map(|leaf| (leaf.extent, leaf.stride.saturating_abs()));
    let parts_rows = move |row: &i64| {
        let inner = steps().filter(|(_, step)| step < row);
        inner.fold(0i64, |reach, (extent, step)| reach.saturating_add(step.saturating_mul(extent - 1))) < *row
            && steps().all(|(_, step)| step < *row || step % row == 0)
    };
    steps().map(|(_, step)| step).filter(|step| *step > 1).filter(parts_rows).chain([1])
}

/// The new value of `stride` after each row of `row` elements has grown by `elements`.
fn padded(stride: i64, row: i64, elements: i64) -> Option<i64> {
    stride.checked_add((stride / row).checked_mul(elements)?)
}

fn padded_tree(strides: &Value, row: i64, elements: i64) -> Value {
    match strides.items() {
        Some(items) => items.iter().map(|item| padded_tree(item, row, elements)).collect(),
        None => {
            strides.as_integer().and_then(|stride| padded(stride, row, elements)).map_or(strides.clone(), Value::from)
        }
    }
}
