//! An array as plain values: its address, its element type and its layout.

use std::fmt;
use std::ops::{Deref, Range};

use layout_core::__private::Flat;
use layout_types::{DynSwizzle, Leaf, MAX_LEAVES};
use pyo3::PyResult;
use pyo3::exceptions::PyValueError;
use smallvec::SmallVec;

use super::Dtype;

/// Arrays of up to this many modes need no allocation.
const USUAL_RANK: usize = 4;

/// A mode with one index.
pub(crate) const UNIT: Leaf = Leaf { extent: 1, stride: 0 };

pub(super) type Modes = SmallVec<[Leaf; USUAL_RANK]>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Device {
    Cpu,
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("the CPU"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

/// Extents, which print as Python's tuples do.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Shape(SmallVec<[i64; USUAL_RANK]>);

impl Shape {
    /// These extents, and then `more`.
    pub(crate) fn then(&self, more: impl IntoIterator<Item = i64>) -> Self {
        self.iter().copied().chain(more).collect()
    }

    /// The shape that both broadcast to, by NumPy's rule.
    pub(crate) fn broadcast_with(&self, other: &Self) -> Option<Self> {
        let (mut both, shorter) = if self.len() < other.len() { (other.clone(), self) } else { (self.clone(), other) };
        for (extent, &other) in both.0.iter_mut().rev().zip(shorter.iter().rev()) {
            if *extent == 1 {
                *extent = other;
            } else if other != 1 && other != *extent {
                return None;
            }
        }
        Some(both)
    }
}

impl Deref for Shape {
    type Target = [i64];

    fn deref(&self) -> &[i64] {
        &self.0
    }
}

impl FromIterator<i64> for Shape {
    fn from_iter<I: IntoIterator<Item = i64>>(extents: I) -> Self {
        Self(extents.into_iter().collect())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extents: Vec<_> = self.iter().map(i64::to_string).collect();
        write!(f, "({}{})", extents.join(", "), if self.len() == 1 { "," } else { "" })
    }
}

/// The modes of a compact array whose last index is the fastest. Strides saturate, and such a span is then refused.
pub(super) fn row_major(extents: &[i64]) -> Modes {
    let mut modes: Modes = extents.iter().map(|&extent| Leaf { extent, stride: 1 }).collect();
    for inner in (1..modes.len()).rev() {
        modes[inner - 1].stride = modes[inner].stride.saturating_mul(modes[inner].extent);
    }
    modes
}

fn flat(leaves: &[Leaf]) -> Flat<'_> {
    Flat { leaves, swizzle: DynSwizzle::NONE, offset: 0 }
}

/// The elements at `address + layout(coordinate)`. It does not hold their memory: the [`Call`](super::Call) that made it does.
///
/// The address is aligned and not null, and the offsets fit in the address space. Whoever changes the modes must not reach a
/// new element, nor repeat one of an output.
#[derive(Clone)]
pub(crate) struct Strided {
    /// The argument's name, for messages.
    pub(crate) name: &'static str,
    pub(crate) device: Device,
    pub(crate) dtype: Dtype,
    pub(super) address: usize,
    /// In Python's order.
    pub(crate) modes: Modes,
}

impl Strided {
    pub(super) fn new(
        name: &'static str,
        device: Device,
        dtype: Dtype,
        address: usize,
        modes: Modes,
    ) -> PyResult<Self> {
        let refuse = |fault: &str| Err(PyValueError::new_err(format!("`{name}` {fault}")));
        let mut array = Self { name, device, dtype, address, modes };
        if array.rank() > MAX_LEAVES {
            return refuse(&format!("has {} dimensions, but the limit is {MAX_LEAVES}", array.rank()));
        }
        if array.modes.iter().any(|mode| mode.extent < 0) {
            return refuse(&format!("has the shape {}, with a negative extent", array.shape()));
        }
        if array.is_empty() {
            // DLPack gives an empty array a null pointer, and its strides mean nothing.
            array.address = dtype.bytes();
            array.modes.iter_mut().for_each(|mode| mode.stride = 0);
            return Ok(array);
        }
        if address == 0 {
            return refuse("has elements, but no memory");
        }
        if !address.is_multiple_of(dtype.alignment()) {
            return refuse(&format!("is not aligned for {dtype}, at the address {address:#x}\nhelp: copy it"));
        }
        if flat(&array.modes).size().and(array.checked_bytes()).is_none() {
            return refuse(&format!("has the shape {}, and with its strides cannot fit in memory", array.shape()));
        }
        Ok(array)
    }

    pub(crate) fn rank(&self) -> usize {
        self.modes.len()
    }

    pub(crate) fn shape(&self) -> Shape {
        self.batch_shape(0)
    }

    /// The extents before the last `inner_rank`.
    pub(crate) fn batch_shape(&self, inner_rank: usize) -> Shape {
        self.modes[..self.rank().saturating_sub(inner_rank)].iter().map(|mode| mode.extent).collect()
    }

    /// The last `N` modes. Those that the array lacks are units, as in broadcasting.
    pub(crate) fn last_modes<const N: usize>(&self) -> [Leaf; N] {
        std::array::from_fn(|mode| (self.rank() + mode).checked_sub(N).map_or(UNIT, |mode| self.modes[mode]))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.modes.iter().any(|mode| mode.extent == 0)
    }

    /// Whether the elements follow one another in memory, with the last index the fastest.
    pub(crate) fn is_row_major(&self) -> bool {
        let mut pairs = self.modes.iter().zip(row_major(&self.shape()));
        self.is_empty() || pairs.all(|(own, compact)| own.extent == 1 || own.stride == compact.stride)
    }

    /// Whether the strides show that no two elements share an address.
    pub(super) fn is_provably_injective(&self) -> bool {
        self.is_empty() || flat(&self.modes).is_provably_injective()
    }

    fn checked_bytes(&self) -> Option<Range<usize>> {
        let span = flat(&self.modes).span()?;
        let address = |offset: i64| {
            self.address.checked_add_signed(isize::try_from(offset).ok()?.checked_mul(self.dtype.bytes() as isize)?)
        };
        let bytes = address(span.start)?..address(span.end)?;
        isize::try_from(bytes.len()).is_ok().then_some(bytes)
    }

    /// The addresses from the lowest element's first byte to the highest one's last.
    pub(super) fn bytes(&self) -> Range<usize> {
        self.checked_bytes().expect("`new` checked the span")
    }

    /// Repeats the array to `shape`, by NumPy's rule. `meaning` says what that shape is, for the refusal.
    pub(crate) fn broadcast(&mut self, shape: &Shape, meaning: &str) -> PyResult<()> {
        let mut pairs = self.modes.iter().rev().zip(shape.iter().rev());
        if self.rank() > shape.len() || !pairs.all(|(mode, &extent)| mode.extent == extent || mode.extent == 1) {
            return Err(PyValueError::new_err(format!(
                "`{}` has the shape {}, which does not broadcast to {shape}, {meaning}",
                self.name,
                self.shape()
            )));
        }
        while self.rank() < shape.len() {
            self.modes.insert(0, UNIT);
        }
        for (mode, &extent) in self.modes.iter_mut().zip(shape.iter()).filter(|(mode, _)| mode.extent == 1) {
            *mode = Leaf { extent, stride: 0 };
        }
        Ok(())
    }

    /// The number of blocks, where a block is the last `inner_rank` modes.
    pub(crate) fn block_count(&self, inner_rank: usize) -> i64 {
        self.batch_shape(inner_rank).iter().product()
    }

    /// The address of the block with this number, which is below the [count](Self::block_count).
    pub(crate) fn block_address(&self, inner_rank: usize, block: i64) -> usize {
        let outer = flat(&self.modes[..self.rank().saturating_sub(inner_rank)]);
        let offset = outer.at(block).expect("`new` checked the span");
        self.address.wrapping_add_signed(offset as isize * self.dtype.bytes() as isize)
    }
}
