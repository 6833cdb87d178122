//! Where the copy of a host operand lies in a buffer, and moving its elements there and back. The gaps between a view's
//! elements may belong to other threads, so they are neither read nor written.

use std::ops::RangeInclusive;
use std::ptr;

use crate::Error;
use crate::call::{Integer, Leaf, Mode, Operand};
use crate::cuda::element::VECTOR_BYTES;

/// CUDA's allocations start at a multiple of this many bytes.
const ALLOCATION_ALIGNMENT: i64 = 256;
/// A copy is compacted if it would otherwise be this many times as large as its elements.
const MAX_SPARSENESS: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arrangement {
    /// The copy's origin is aligned. It keeps the operand's strides, unless that would waste memory.
    Best,
    /// The copy's origin is aligned, and it has the operand's strides.
    Aligned,
    /// The copy has the operand's strides, and its origin is aligned as the operand's is.
    Same,
}

/// An offset or a stride, in the operand and in its copy.
#[derive(Clone, Copy, Debug)]
struct Pair {
    original: i64,
    copy: i64,
}

impl Pair {
    fn plus(self, steps: i64, stride: Self) -> Self {
        Self { original: self.original + steps * stride.original, copy: self.copy + steps * stride.copy }
    }
}

/// Evenly spaced elements, which some leaves reach together. Its strides are positive.
#[derive(Clone, Copy, Debug)]
struct Run {
    extent: i64,
    stride: Pair,
}

/// An operand's copy in a buffer of its own.
#[derive(Debug)]
pub(super) struct Staging {
    original: Operand,
    /// Its `origin` counts the bytes from the start of the buffer, and may wrap.
    copy: Operand,
    element_bytes: i64,
    /// What the leaves reach from `corner`, by increasing stride.
    runs: Vec<Run>,
    /// Their least offset.
    corner: Pair,
    /// The size of the buffer. It is 0 if the operand has no element.
    pub(super) bytes: usize,
}

fn leaves(operand: &Operand) -> impl Iterator<Item = &Leaf> {
    operand.modes.iter().flat_map(Mode::leaves).filter(|leaf| leaf.extent.value > 1)
}

/// The least and the greatest of the offsets that `for_each` visits.
fn bounds(for_each: impl FnOnce(&mut dyn FnMut(i64))) -> Option<RangeInclusive<i64>> {
    let (mut least, mut greatest) = (i64::MAX, i64::MIN);
    for_each(&mut |offset| (least, greatest) = (least.min(offset), greatest.max(offset)));
    (least <= greatest).then_some(least..=greatest)
}

/// Joins leaves that continue or overlap each other, so that windows and repeats are copied once.
fn runs(operand: &Operand) -> Vec<Run> {
    let mut moving: Vec<_> = leaves(operand).filter(|leaf| leaf.stride.value != 0).collect();
    moving.sort_by_key(|leaf| leaf.stride.value.abs());
    let mut runs: Vec<Run> = Vec::new();
    for leaf in moving {
        let (extent, stride) = (leaf.extent.value, leaf.stride.value.abs());
        match runs.last_mut() {
            Some(run) if stride % run.stride.original == 0 && stride / run.stride.original <= run.extent => {
                run.extent += stride / run.stride.original * (extent - 1);
            }
            _ => runs.push(Run { extent, stride: Pair { original: stride, copy: stride } }),
        }
    }
    runs
}

/// The offsets from the first element of `runs` to their last, in the copy.
fn reach(runs: &[Run]) -> i64 {
    runs.iter().map(|run| (run.extent - 1) * run.stride.copy).sum()
}

/// The least offset, before any swizzle.
fn corner(operand: &Operand) -> i64 {
    operand.offset + leaves(operand).map(|leaf| (leaf.extent.value - 1) * leaf.stride.value.min(0)).sum::<i64>()
}

impl Staging {
    /// It reads none of the operand's elements, which may lie on the device. The operand must have no guards.
    pub(super) fn new(operand: &Operand, element_bytes: i64, arrangement: Arrangement) -> Self {
        assert!(operand.guards.is_empty(), "a masked operand is staged as its view");
        let mut staging = Self {
            original: operand.clone(),
            copy: Operand { origin: ptr::null_mut(), ..operand.clone() },
            element_bytes,
            runs: Vec::new(),
            corner: Pair { original: 0, copy: 0 },
            bytes: 0,
        };
        if operand.is_empty() {
            return staging;
        }
        staging.runs = runs(operand);
        let elements = staging.runs.iter().fold(1, |elements, run| run.extent.saturating_mul(elements));
        let is_sparse = reach(&staging.runs) / MAX_SPARSENESS >= elements;
        if is_sparse && arrangement == Arrangement::Best && !operand.is_swizzled() {
            staging.compact();
        }
        staging.corner = Pair { original: corner(operand), copy: corner(&staging.copy) };

        let offsets = if operand.is_swizzled() {
            bounds(|visit| staging.for_each_line(&mut |offset, _| visit(offset.copy))).expect("there is an element")
        } else {
            staging.corner.copy..=staging.corner.copy + reach(&staging.runs)
        };
        let misalignment = match arrangement {
            Arrangement::Best | Arrangement::Aligned => 0,
            Arrangement::Same => (operand.origin.addr() % ALLOCATION_ALIGNMENT as usize) as i64,
        };
        let first_byte = offsets.start() * element_bytes;
        let origin = (misalignment + first_byte).rem_euclid(ALLOCATION_ALIGNMENT) - first_byte;
        staging.copy.origin = ptr::without_provenance_mut(origin as usize);
        staging.bytes = (origin + (offsets.end() + 1) * element_bytes) as usize;
        staging
    }

    /// The copy of the whole `view`, read as `masked` reads the view. Going through the coordinates instead would visit an
    /// element once for each window that has it.
    pub(super) fn of_masked(masked: &Operand, view: &Operand, element_bytes: i64) -> Self {
        let staging = Self::new(view, element_bytes, Arrangement::Aligned);
        Self { copy: Operand { origin: staging.copy.origin, ..masked.clone() }, ..staging }
    }

    /// Closes the gaps between the runs. Each that holds a vector is padded to whole vectors.
    fn compact(&mut self) {
        let per_vector = VECTOR_BYTES / self.element_bytes;
        let mut stride = 1;
        for run in &mut self.runs {
            run.stride.copy = stride;
            stride *= run.extent;
            if stride > per_vector {
                stride += (-stride).rem_euclid(per_vector);
            }
        }
        let moved = |leaf: &Leaf| {
            let Integer { value: original, is_static } = leaf.stride;
            // A leaf belongs to the last run that starts at or below its stride.
            let run = self.runs.iter().rfind(|run| run.stride.original <= original.saturating_abs());
            let run = run.filter(|_| leaf.extent.value > 1);
            let value = run.map_or(0, |run| original / run.stride.original * run.stride.copy);
            Leaf { stride: Integer { value, is_static: is_static && value == original }, ..*leaf }
        };
        self.copy.modes =
            self.original.modes.each_ref().map(|mode| Mode::new(&mode.leaves().iter().map(moved).collect::<Vec<_>>()));
    }

    /// The operand in a buffer at this address.
    pub(super) fn operand_at(&self, address: u64) -> Operand {
        Operand { origin: self.copy.origin.wrapping_add(address as usize), ..self.copy.clone() }
    }

    /// Calls `visit` with the offsets and the length of lines of consecutive elements, which together are the operand's.
    fn for_each_line(&self, visit: &mut dyn FnMut(Pair, i64)) {
        fn walk(runs: &[Run], first: Pair, visit: &mut impl FnMut(Pair)) {
            match runs {
                [] => visit(first),
                [run] => (0..run.extent).for_each(|index| visit(first.plus(index, run.stride))),
                [inner @ .., run] => {
                    (0..run.extent).for_each(|index| walk(inner, first.plus(index, run.stride), visit))
                }
            }
        }
        let (length, runs) = match &self.runs[..] {
            [line, others @ ..] if line.stride.original == 1 && !self.original.is_swizzled() => (line.extent, others),
            runs => (1, runs),
        };
        let swizzle = self.original.swizzle;
        if !self.original.is_empty() {
            walk(runs, self.corner, &mut |Pair { original, copy }| {
                visit(Pair { original: swizzle.apply(original), copy: swizzle.apply(copy) }, length);
            });
        }
    }

    /// Calls `visit` with each line's address in the operand, and its bytes in the buffer.
    fn for_each_bytes(&self, mut visit: impl FnMut(*mut u8, std::ops::Range<usize>)) {
        self.for_each_line(&mut |offset, length| {
            let start = self.copy.origin.addr().wrapping_add((offset.copy * self.element_bytes) as usize);
            let line = self.original.origin.wrapping_offset((offset.original * self.element_bytes) as isize);
            visit(line, start..start + (length * self.element_bytes) as usize);
        });
    }

    /// A host buffer of zeros, or an error if there is no room for it.
    pub(super) fn zeros(&self) -> Result<Vec<u8>, Error> {
        let mut buffer = Vec::new();
        let no_room = |_| Error::Unsupported(format!("there is no memory to copy an operand of {} bytes", self.bytes));
        buffer.try_reserve_exact(self.bytes).map_err(no_room)?;
        buffer.resize(self.bytes, 0);
        Ok(buffer)
    }

    /// The buffer, with the operand's elements in it.
    ///
    /// # Safety
    ///
    /// The operand must lie in host memory, and nothing may write it meanwhile.
    pub(super) unsafe fn gather(&self) -> Result<Vec<u8>, Error> {
        let mut buffer = self.zeros()?;
        // SAFETY: a line holds only elements of the operand, and the buffer is new.
        self.for_each_bytes(|line, bytes| unsafe {
            line.copy_to_nonoverlapping(buffer[bytes.clone()].as_mut_ptr(), bytes.len())
        });
        Ok(buffer)
    }

    /// Sets the operand's elements to those in `buffer`.
    ///
    /// # Safety
    ///
    /// The operand must be an output in host memory, and nothing else may use it meanwhile.
    pub(super) unsafe fn scatter(&self, buffer: &[u8]) {
        // SAFETY: a line holds only elements of the operand, of which any bits are a value.
        self.for_each_bytes(|line, bytes| unsafe {
            line.copy_from_nonoverlapping(buffer[bytes.clone()].as_ptr(), bytes.len())
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use layout_types::{Layout, View, layout};

    use super::*;
    use crate::call::Argument;
    use crate::launch::Masked;
    use crate::launch::arguments::{Bound, Memory};

    /// Each element is its own index plus 1, so a buffer shows which ones were read.
    fn numbers() -> Vec<i32> {
        (1..=20_000).collect()
    }

    fn operand(data: &mut [i32], origin: usize, layout: impl Layout) -> Operand {
        View::with_origin(data, origin, layout).unwrap();
        Operand::new(data.as_mut_ptr().wrapping_add(origin).cast(), layout).unwrap()
    }

    /// Checks that the copy has the operand's elements and no others, and gives them with the staging.
    fn check(operand: &Operand, arrangement: Arrangement) -> (Staging, BTreeSet<i32>) {
        check_staging(operand, Staging::new(operand, 4, arrangement), arrangement)
    }

    /// The masked operand must reach each element of its view.
    fn check_masked(bound: Bound<'_>) -> (Staging, BTreeSet<i32>) {
        let (masked, staging) = stage_masked(bound);
        check_staging(&masked, staging, Arrangement::Aligned)
    }

    fn stage_masked(bound: Bound<'_>) -> (Operand, Staging) {
        let Bound { argument: Argument::Tensor(masked), memory: Memory::HostView(view) } = bound else {
            unreachable!()
        };
        let staging = Staging::of_masked(&masked, &view, 4);
        (masked, staging)
    }

    fn check_staging(operand: &Operand, staging: Staging, arrangement: Arrangement) -> (Staging, BTreeSet<i32>) {
        // SAFETY: the operand is that of a view.
        let bytes = unsafe { staging.gather() }.unwrap();
        let buffer: Vec<_> = bytes.chunks(4).map(|word| i32::from_ne_bytes(word.try_into().unwrap())).collect();
        let copy = staging.operand_at(0);
        let mut own = BTreeSet::new();
        let [rows, columns, matrices] = operand.extents();
        assert_eq!(copy.extents(), operand.extents());
        for index in 0..rows * columns * matrices {
            let coordinate = [index % rows, index / rows % columns, index / rows / columns];
            // SAFETY: as above.
            let read = |offset: i64| unsafe { *operand.origin.cast::<i32>().offset(offset as isize) };
            let expected = operand.offset_of(coordinate).map(read);
            let copied =
                copy.offset_of(coordinate).map(|offset| buffer[(copy.origin.addr() as i64 / 4 + offset) as usize]);
            assert_eq!(copied, expected, "{} at {coordinate:?}", operand.describe());
            own.extend(expected);
        }
        assert_eq!(buffer.into_iter().filter(|&number| number != 0).collect::<BTreeSet<_>>(), own);
        if !own.is_empty() {
            let misalignment = if arrangement == Arrangement::Same { operand.origin.addr() % 256 } else { 0 };
            assert_eq!(copy.origin.addr() % 256, misalignment);
        }
        (staging, own)
    }

    #[test]
    fn a_copy_has_the_views_elements_and_none_of_its_gaps() {
        let mut data = numbers();
        let strides = [-700_i64, -3, -1, 0, 1, 2, 3, 5, 64];
        for number in 0..strides.len().pow(3) {
            let [a, b, c] = [1, 9, 81].map(|weight| strides[number / weight % strides.len()]);
            for [rows, inner, outer] in [[5_usize, 3, 2], [1, 4, 3], [2, 0, 2]] {
                let operand = operand(&mut data, 9001, layout!(({rows}, ({inner}, {outer})):({a}, ({b}, {c}))));
                let (best, own) = check(&operand, Arrangement::Best);
                assert!(best.bytes <= 256 + 4 * 4 * rows * inner * outer, "{} of {own:?}", best.bytes);
                assert_eq!(check(&operand, Arrangement::Same).0.copy.modes, operand.modes);
            }
        }
    }

    #[test]
    fn swizzles_and_guards_are_followed() {
        let mut data = numbers();
        check(&operand(&mut data, 3, layout!(Sw<2, 1, 3> o 5 o (7, 5):(16, 1))), Arrangement::Best);
        let image = View::new(&data, layout!((4, 5, 3):(100, 8, 1))).unwrap();
        let windows = layout!(ArithTuple(-1, -1, 0) o ((5, 4), (3, 3, 3)):((1@1, 1@0), (1@2, 1@1, 1@0)));
        assert_eq!(check_masked(Masked::new(image, windows).unwrap().bound()).1.len(), 4 * 5 * 3);
        let backwards = View::with_origin(&data, 999, layout!((4, 5, 3):(-100, 8, -1))).unwrap();
        assert_eq!(check_masked(Masked::new(backwards, windows).unwrap().bound()).1.len(), 4 * 5 * 3);
        let swizzled = View::new(&data, layout!(Sw<2, 1, 3> o 5 o (4, 5, 3):(100, 8, 1))).unwrap();
        assert_eq!(check_masked(Masked::new(swizzled, windows).unwrap().bound()).1.len(), 4 * 5 * 3);
        let empty = View::new(&data, layout!((4, {0}, 3):(100, 8, 1))).unwrap();
        assert_eq!(check_masked(Masked::new(empty, windows).unwrap().bound()).0.bytes, 0);
    }

    #[test]
    fn repeats_and_windows_are_copied_once() {
        let (mut data, many) = (numbers(), 1_usize << 30);
        let repeated = Staging::new(&operand(&mut data, 0, layout!(({many}, 8):(0, 1))), 4, Arrangement::Best);
        let windows = Staging::new(&operand(&mut data, 0, layout!((10000, 10000):(1, 1))), 4, Arrangement::Best);
        let signal = View::new(&data, layout!((20000, 1):(1, 1))).unwrap();
        let padded_windows = Masked::new(signal, layout!(ArithTuple(-5, 0) o ({many}, {many}):(1@0, 1@0))).unwrap();
        let padded_windows = stage_masked(padded_windows.bound()).1;
        for (staging, elements) in [(repeated, 8), (windows, 19_999), (padded_windows, 20_000)] {
            let mut lengths = Vec::new();
            staging.for_each_line(&mut |_, length| lengths.push(length));
            assert_eq!((lengths, staging.bytes), (vec![elements], 4 * elements as usize));
        }
    }

    #[test]
    fn a_download_writes_only_the_views_elements() {
        for arrangement in [Arrangement::Best, Arrangement::Same] {
            let mut data = numbers();
            let (staging, own) = check(&operand(&mut data, 500, layout!((5, 7, 2):(-40, 2, 1000))), arrangement);
            // SAFETY: the layout repeats no element, and `data` is not used meanwhile.
            unsafe { staging.scatter(&vec![0xff; staging.bytes]) };
            assert!(data.into_iter().eq(numbers().into_iter().map(|number| if own.contains(&number) {
                -1
            } else {
                number
            })));
        }
    }
}
