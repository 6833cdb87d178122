//! The result of `values`: every element of a layout or a tensor, computed as it is read.

use alloc::vec::Vec;
use core::fmt;
use core::hash::{Hash, Hasher};

use super::datum::Datum;
use crate::evaluation::op::Op;
use crate::{DynLayout, DynSwizzle, Error, ErrorKind, Value};

/// The most elements that `values` lists.
const MAX_VALUES: i64 = 1 << 20;

/// A leaf of the layout whose extent is above 1. Each step along it adds `step` to one integer of the element.
#[derive(Clone, Copy, Debug)]
struct MovingLeaf {
    extent: i64,
    /// Which integer changes: 0 for an offset, and for a coordinate its index among the flattened parts.
    part: usize,
    step: i64,
}

/// What a layout or a tensor gives for each index, in order.
///
/// It holds the first element and one step for each leaf, so its memory does not grow with its length.
#[derive(Clone, Debug)]
pub struct Listing {
    len: i64,
    /// The element at index 0, before the swizzle. All the others nest as it does.
    first: Datum,
    leaves: Vec<MovingLeaf>,
    /// The swizzle of an offset, and the tensor's origin that is added after it.
    swizzling: Option<(DynSwizzle, i64)>,
}

impl Listing {
    /// Lists a layout or a tensor, unless it is too large or one of its elements is refused.
    pub(crate) fn new(subject: Value) -> Result<Self, Error> {
        let (origin, layout) = match subject.as_tensor() {
            Some((origin, layout)) => (origin.as_integer(), layout),
            None => (Some(0), DynLayout::try_from(subject.clone())?),
        };
        let len = layout.size();
        if len > MAX_VALUES {
            let message = format_args!(
                "cannot list the {len} values of {layout}: the limit is {MAX_VALUES}\nhelp: slice it first"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        if len == 0 {
            return Ok(Self { len, first: Datum::ABSENT, leaves: Vec::new(), swizzling: None });
        }
        let listing = match (origin, layout.leaves()) {
            (Some(origin), Ok(leaves)) => {
                let (swizzle, offset) = layout.swizzle().unwrap_or((DynSwizzle::NONE, 0));
                let leaves = leaves.iter().map(|leaf| MovingLeaf { extent: leaf.extent, part: 0, step: leaf.stride });
                let leaves = leaves.filter(|leaf| leaf.extent > 1).collect();
                let span = layout.span()?;
                let fits = origin.checked_add(span.start).is_some() && origin.checked_add(span.end - 1).is_some();
                fits.then_some(Self { len, first: Datum::Integer(offset), leaves, swizzling: Some((swizzle, origin)) })
            }
            _ => Self::of_coordinates(&subject.0, &layout)?,
        };
        listing.ok_or_else(|| {
            let help = "help: use smaller extents or strides";
            Error::new(ErrorKind::Overflow, format_args!("the values of {subject} do not fit in 64 bits\n{help}"))
        })
    }

    /// Lists a layout or tensor that gives coordinates. The rules give the first element, and the one a step further along
    /// each leaf; the difference is that leaf's step. `None` if some element would overflow.
    fn of_coordinates(subject: &Datum, layout: &DynLayout) -> Result<Option<Self>, Error> {
        let element =
            |index| Datum::run(Op::Apply, &[subject, &Datum::Integer(index)]).map_err(|refused| refused.error);
        let first = element(0)?;
        let start = integers(first.clone());
        let mut least = start.clone();
        let mut greatest = start.clone();
        let mut leaves = Vec::new();
        let mut index = 1;
        for extent in integers(layout.shape().0).into_iter().filter(|extent| *extent > 1) {
            let moved = integers(element(index)?);
            index *= extent;
            let Some(part) = start.iter().zip(&moved).position(|(before, after)| before != after) else {
                leaves.push(MovingLeaf { extent, part: 0, step: 0 });
                continue;
            };
            let step = moved[part] - start[part];
            let end = if step < 0 { &mut least[part] } else { &mut greatest[part] };
            let Some(further) = end.checked_add((extent - 1) * step) else { return Ok(None) };
            *end = further;
            leaves.push(MovingLeaf { extent, part, step });
        }
        Ok(Some(Self { len: index, first, leaves, swizzling: None }))
    }

    /// The elements.
    pub fn iter(&self) -> impl Iterator<Item = Datum> {
        let mut cursor = Cursor::new(self);
        (0..self.len).map(move |_| cursor.next().clone())
    }
}

/// Goes through a listing as an odometer does. It rewrites one element in place, so no step allocates.
struct Cursor<'a> {
    listing: &'a Listing,
    element: Datum,
    /// The integers of the next element, before the swizzle.
    parts: Vec<i64>,
    /// The next element's coordinate along each moving leaf.
    counters: Vec<i64>,
}

impl<'a> Cursor<'a> {
    fn new(listing: &'a Listing) -> Self {
        let counters = alloc::vec![0; listing.leaves.len()];
        Self { listing, element: listing.first.clone(), parts: integers(listing.first.clone()), counters }
    }

    /// The next element. After the last comes the first again.
    fn next(&mut self) -> &Datum {
        let (swizzle, origin) = self.listing.swizzling.unwrap_or((DynSwizzle::NONE, 0));
        let mut parts = self.parts.iter();
        for_each_integer(&mut self.element, &mut |integer| {
            *integer = parts.next().map_or(0, |part| origin + swizzle.apply(*part));
        });
        for (leaf, counter) in self.listing.leaves.iter().zip(&mut self.counters) {
            let steps = if *counter + 1 < leaf.extent { 1 } else { -*counter };
            *counter += steps;
            if let Some(part) = self.parts.get_mut(leaf.part) {
                *part += steps * leaf.step;
            }
            if *counter > 0 {
                break;
            }
        }
        &self.element
    }
}

/// Visits the integers of a tree. Of a basis, that is the length of its step.
fn for_each_integer(tree: &mut Datum, visit: &mut impl FnMut(&mut i64)) {
    match tree {
        Datum::Integer(integer) => visit(integer),
        Datum::Basis(step, _) => for_each_integer(step, visit),
        Datum::Tuple(items) => items.iter_mut().for_each(|item| for_each_integer(item, visit)),
        _ => {}
    }
}

fn integers(mut tree: Datum) -> Vec<i64> {
    let mut integers = Vec::new();
    for_each_integer(&mut tree, &mut |integer| integers.push(*integer));
    integers
}

/// CuTe computes these values at run time, so they are printed without the marks of static integers.
impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut cursor = Cursor::new(self);
        f.write_str("(")?;
        for index in 0..self.len {
            f.write_str(if index > 0 { "," } else { "" })?;
            write!(f, "{}", cursor.next())?;
        }
        f.write_str(")")
    }
}

impl PartialEq for Listing {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Listing {}

impl Hash for Listing {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len.hash(state);
        self.iter().for_each(|element| element.hash(state));
    }
}
