//! A contraction as a nest of loops, each of which has one stride in every tensor.

use layout_core::__private::{Flat, leaves_by_mode};
use layout_types::{DynLayout, DynSwizzle, Leaf};

use super::Refusal;
use super::indices::{Index, Indices, is_scalar, shape};
use crate::problem::{BIAS, RESIDUAL};

/// One of the tensors of a contraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    A,
    B,
    C,
    Bias,
    Residual,
}

const ROLES: usize = Role::Residual as usize + 1;

/// The layouts of the tensors' views.
pub(crate) struct Layouts<'a> {
    pub(crate) a: &'a DynLayout,
    pub(crate) b: &'a DynLayout,
    pub(crate) c: &'a DynLayout,
    pub(crate) bias: Option<&'a DynLayout>,
    pub(crate) residual: Option<&'a DynLayout>,
}

/// An index, or one leaf of a nested index. Its extent is never 1.
///
/// Every combination of steps of a contraction's loops gives each tensor the offset of one of its coordinates, and
/// the loops that are not summed give C each coordinate once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Loop {
    pub(super) extent: i64,
    /// By [`Role`]. A tensor that lacks the index, or repeats its one element along it, has 0.
    strides: [i64; ROLES],
    /// Whether C lacks the index.
    pub(super) is_summed: bool,
}

impl Loop {
    /// The loop as a leaf of one tensor.
    pub(crate) fn leaf(&self, role: Role) -> Leaf {
        Leaf { extent: self.extent, stride: self.strides[role as usize] }
    }

    /// The loop divided into runs of `run` steps: the loop within a run, and the loop over the runs. `run` must be a
    /// divisor of the extent other than 1 and the extent itself.
    pub(super) fn divide(self, run: i64) -> (Self, Self) {
        let runs = Self { extent: self.extent / run, strides: self.strides.map(|stride| stride * run), ..self };
        (Self { extent: run, ..self }, runs)
    }
}

/// A top-level mode of one tensor.
#[derive(Clone, Copy)]
struct Mode<'a> {
    role: Role,
    leaves: &'a [Leaf],
}

impl Mode<'_> {
    fn size(&self) -> u64 {
        self.leaves.iter().map(|leaf| leaf.extent as u64).product()
    }

    /// The indices at which the coalesced mode's leaves, after the first, take their first step.
    fn boundaries(&self) -> impl Iterator<Item = i64> {
        let mut last = Leaf { extent: 1, stride: 0 };
        let mut size = 1;
        self.leaves.iter().filter_map(move |&leaf| {
            let coalesced = Flat::coalesce_pair(last, leaf);
            let boundary = coalesced.is_none().then_some(size);
            last = coalesced.unwrap_or(leaf);
            size *= leaf.extent;
            boundary
        })
    }

    /// The offset of an index that is below the size.
    fn offset(&self, index: i64) -> i64 {
        let mode = Flat { leaves: self.leaves, swizzle: DynSwizzle::NONE, offset: 0 };
        mode.at(index).expect("the offsets of a view fit in 64 bits")
    }
}

fn modes_of(role: Role, layout: &DynLayout) -> Vec<Mode<'_>> {
    leaves_by_mode(layout).expect("a view has integer strides").map(|leaves| Mode { role, leaves }).collect()
}

fn sizes(modes: &[Mode<'_>]) -> Vec<u64> {
    modes.iter().map(Mode::size).collect()
}

/// Checks the text against every tensor, and returns the loops in no particular order.
pub(super) fn loops_of(text: &str, layouts: &Layouts<'_>) -> Result<Vec<Loop>, Refusal> {
    let a = modes_of(Role::A, layouts.a);
    let b = modes_of(Role::B, layouts.b);
    let c = modes_of(Role::C, layouts.c);
    let indices = Indices::new(text, &sizes(&a), &sizes(&b))?;
    let extents_of_c = indices.extents_of_c();
    check_output(&sizes(&c), &extents_of_c)?;

    let mut modes: Vec<(&Index, Mode<'_>)> = Vec::new();
    modes.extend(indices.a.iter().zip(a));
    modes.extend(indices.b.iter().zip(b));
    modes.extend(indices.c.iter().zip(c));
    for (name, role, layout) in [(BIAS, Role::Bias, layouts.bias), (RESIDUAL, Role::Residual, layouts.residual)] {
        let Some(layout) = layout else { continue };
        let addend = modes_of(role, layout);
        check_addend(name, &sizes(&addend), &extents_of_c)?;
        modes.extend(indices.c.iter().rev().zip(addend.into_iter().rev()));
    }

    let mut loops = Vec::new();
    for (index, &extent) in &indices.extents {
        // The checks have shown that each other mode of this index has the size 1, so it stays at its one element.
        let moving = modes.iter().filter(|(its, mode)| *its == index && mode.size() == extent).map(|&(_, mode)| mode);
        let whole = Loop { extent: extent as i64, strides: [0; ROLES], is_summed: !indices.c.contains(index) };
        match extent {
            0 => loops.push(whole),
            1 => {}
            _ => push_leaves(&mut loops, *index, whole, &Vec::from_iter(moving))?,
        }
    }
    Ok(loops)
}

/// Cuts the loop `whole` wherever one of the index's `modes` passes to another leaf, and gives each piece its strides.
fn push_leaves(loops: &mut Vec<Loop>, index: Index, whole: Loop, modes: &[Mode<'_>]) -> Result<(), Refusal> {
    let mut ends = Vec::from_iter(modes.iter().flat_map(Mode::boundaries).chain([whole.extent]));
    ends.sort_unstable();
    ends.dedup();
    let mut step = 1;
    for end in ends {
        if end % step != 0 {
            return Err(Refusal::limit(
                format_args!("{index} is nested in runs of {step} and of {end}, and neither divides the other"),
                "nest its modes alike, or group the modes yourself and call `run`",
            ));
        }
        let mut piece = Loop { extent: end / step, ..whole };
        // A diagonal has two modes in one tensor, whose strides add up.
        modes.iter().for_each(|mode| piece.strides[mode.role as usize] += mode.offset(step));
        loops.push(piece);
        step = end;
    }
    Ok(())
}

fn check_output(found: &[u64], wanted: &[u64]) -> Result<(), Refusal> {
    if found == wanted || wanted.is_empty() && is_scalar(found) {
        return Ok(());
    }
    Err(Refusal::mistake(
        format_args!("C must have the shape {}, not {}", shape(wanted), shape(found)),
        "`contracted_extents` gives C's shape",
    ))
}

/// Checks that an addend has one element, one mode for C's last, or a mode for each of C's.
fn check_addend(name: &str, addend: &[u64], c: &[u64]) -> Result<(), Refusal> {
    let has_rank = addend.len() == c.len() || addend.len() == 1 && !c.is_empty();
    let broadcasts = addend.iter().rev().zip(c.iter().rev()).all(|(&extent, &full)| extent == full || extent == 1);
    if is_scalar(addend) || has_rank && broadcasts {
        return Ok(());
    }
    Err(Refusal::mistake(
        format_args!("{name} has the shape {} and C has {}", shape(addend), shape(c)),
        "give it each of C's extents or 1, or give it only C's last extent",
    ))
}
