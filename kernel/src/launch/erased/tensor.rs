//! A view whose element type and layout are values, and whose modes can be regrouped.

use std::fmt;
use std::marker::PhantomData;

use layout_types::{DynSwizzle, Layout};

use super::Argument;
use crate::call::{self, Integer, Leaf, MAX_GUARDS, Mode, Operand};
use crate::launch::arguments::{Bound, Memory};
#[cfg(feature = "cuda")]
use crate::launch::gpu::DeviceMemory;
use crate::{Dtype, Element, Error};

/// The modes that make up an operand's rows, its columns and its matrices, each with the fastest first. It names every mode
/// once.
pub type Grouping<'a> = [&'a [usize]; 3];

/// A view of host or device memory, with any number of modes.
///
/// No method reaches an element that the view did not have, and none makes two elements of a writable tensor coincide.
pub struct Tensor<'a> {
    dtype: Dtype,
    origin: *mut u8,
    modes: Vec<Mode>,
    swizzle: DynSwizzle,
    offset: i64,
    memory: Memory<'a>,
    is_writable: bool,
}

/// Its integers are parameters of a GPU's code, so that a new value compiles nothing.
fn dynamic_leaf(extent: i64, stride: i64) -> Leaf {
    let dynamic = |value| Integer { value, is_static: false };
    Leaf { extent: dynamic(extent), stride: dynamic(stride), guard_steps: [0; MAX_GUARDS] }
}

impl Memory<'_> {
    fn shared(&self) -> Memory<'_> {
        match self {
            Self::Host(_) => Memory::Host(PhantomData),
            #[cfg(feature = "cuda")]
            Self::HostView(view) => Memory::HostView(view.clone()),
            #[cfg(feature = "cuda")]
            Self::Device(memory) => Memory::Device(match memory {
                DeviceMemory::Shared(buffer) => DeviceMemory::Shared(buffer.slice(..)),
                DeviceMemory::Exclusive(buffer) => DeviceMemory::Shared(buffer.as_view()),
                DeviceMemory::Foreign(stream) => DeviceMemory::Foreign(stream),
            }),
        }
    }

    /// The memory twice, for two tensors that share no element.
    fn twice(&mut self) -> [Memory<'_>; 2] {
        match self {
            // Only the address and the events of a view are used, and both parts have those of the whole.
            #[cfg(feature = "cuda")]
            Self::Device(DeviceMemory::Exclusive(buffer)) => {
                <[_; 2]>::from(buffer.split_at_mut(0)).map(|part| Memory::Device(DeviceMemory::Exclusive(part)))
            }
            other => [other.shared(), other.shared()],
        }
    }
}

impl<'a> Tensor<'a> {
    /// The caller makes the promises of an input's [`Operand`], for `'a`.
    pub(crate) fn new<E: Element, L: Layout>(origin: *mut E, layout: L, memory: Memory<'a>) -> Self {
        fn modes(rank: usize, leaves: &[(usize, Leaf)]) -> Vec<Mode> {
            let own = |mode| leaves.iter().filter(move |(number, _)| *number == mode).map(|&(_, leaf)| leaf);
            (0..rank).map(|mode| Mode::new(&own(mode).collect::<Vec<_>>())).collect()
        }
        let (swizzle, offset) = layout.swizzle_and_offset();
        let modes = modes(L::RANK, &call::leaves(layout));
        Self { dtype: E::DTYPE, origin: origin.cast(), modes, swizzle, offset, memory, is_writable: false }
    }

    /// The caller makes the promises of an output's [`Operand`], for `'a`.
    pub(crate) fn writable(self) -> Self {
        Self { is_writable: true, ..self }
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    pub fn shape(&self) -> Vec<i64> {
        self.modes.iter().map(Mode::extent).collect()
    }

    /// Puts modes of extent 1 in front, until there are at least `rank`.
    pub fn pad_to_rank(&mut self, rank: usize) {
        let missing = rank.saturating_sub(self.modes.len());
        self.modes.splice(..0, std::iter::repeat_with(|| Mode::new(&[])).take(missing));
    }

    /// Repeats the tensor to `shape`, by NumPy's rule, and says whether that was possible. It is no longer writable.
    #[must_use]
    pub fn broadcast(&mut self, shape: &[i64]) -> bool {
        let mut pairs = self.modes.iter().rev().zip(shape.iter().rev());
        let fits = pairs.all(|(mode, &extent)| [1, extent].contains(&mode.extent()));
        if !fits || self.modes.len() > shape.len() || shape.iter().any(|&extent| extent < 0) {
            return false;
        }
        self.is_writable = false;
        self.pad_to_rank(shape.len());
        for (mode, &extent) in self.modes.iter_mut().zip(shape).filter(|(mode, extent)| mode.extent() != **extent) {
            *mode = Mode::new(&[dynamic_leaf(extent, 0)]);
        }
        true
    }

    /// Replaces a mode by two: its first `tile` indices, and then the tiles. This is `logical_divide`, and is refused unless
    /// the tiles are whole and alike.
    pub fn divide(&mut self, mode: usize, tile: i64) -> Result<(), Error> {
        let refusal = || {
            Error::Unsupported(format!(
                "cannot cut mode {mode} of a tensor of {self:?} into groups of {tile}\nhelp: give that mode a single stride"
            ))
        };
        if tile < 1 {
            return Err(refusal());
        }
        let (mut inner, mut outer) = (Vec::new(), Vec::new());
        let mut missing = tile;
        for &leaf in self.modes[mode].leaves() {
            let (extent, stride) = (leaf.extent.value, leaf.stride.value);
            if missing == 1 {
                outer.push(leaf);
            } else if extent % missing == 0 {
                inner.push(dynamic_leaf(missing, stride));
                // The stride of a leaf with fewer than two indices is never used.
                outer.push(dynamic_leaf(extent / missing, stride.wrapping_mul(missing)));
                missing = 1;
            } else if missing % extent == 0 {
                inner.push(leaf);
                missing /= extent;
            } else {
                return Err(refusal());
            }
        }
        if missing != 1 {
            return Err(refusal());
        }
        self.modes.splice(mode..=mode, [Mode::new(&inner), Mode::new(&outer)]);
        Ok(())
    }

    /// The indices of a mode that are below `index`, and the others. A nested mode can only be split at its end.
    pub fn split_at(&mut self, mode: usize, index: i64) -> Result<[Tensor<'_>; 2], Error> {
        let extent = self.modes[mode].extent();
        let (parts, skipped) = match self.modes[mode].stride() {
            _ if index == extent => ([self.modes[mode].clone(), Mode::new(&[dynamic_leaf(0, 0)])], 0),
            Some(stride) if (0..extent).contains(&index) => (
                [index, extent - index].map(|part| Mode::new(&[dynamic_leaf(part, stride)])),
                stride.wrapping_mul(index),
            ),
            _ => {
                return Err(Error::Unsupported(format!(
                    "cannot split mode {mode} of a tensor of {self:?} at {index}\nhelp: give that mode a single stride"
                )));
            }
        };
        let Self { dtype, origin, ref modes, swizzle, offset, ref mut memory, is_writable } = *self;
        let part = |own: Mode, skipped: i64, memory| {
            let mut modes = modes.clone();
            modes[mode] = own;
            Tensor { dtype, origin, modes, swizzle, offset: offset.wrapping_add(skipped), memory, is_writable }
        };
        let [first, second] = parts;
        let [first_memory, second_memory] = memory.twice();
        Ok([part(first, 0, first_memory), part(second, skipped, second_memory)])
    }

    fn operand(&self, grouping: Grouping<'_>) -> call::Argument {
        let named = || grouping.into_iter().flatten();
        let rank = self.modes.len();
        assert!(
            named().count() == rank && (0..rank).all(|mode| named().any(|&each| each == mode)),
            "a grouping names every mode once"
        );
        let modes = grouping.map(|group| {
            Mode::new(&group.iter().flat_map(|&mode| self.modes[mode].leaves()).copied().collect::<Vec<_>>())
        });
        let Self { origin, swizzle, offset, .. } = *self;
        call::Argument::Tensor(Operand { origin, modes, swizzle, offset, guards: Vec::new() })
    }

    /// The argument of an `In`.
    pub fn input(&self, grouping: Grouping<'_>) -> Argument<'_> {
        let bound = Bound { argument: self.operand(grouping), memory: self.memory.shared() };
        Argument { bound, dtype: self.dtype, is_writable: false }
    }

    /// The argument of an output. A launch refuses it unless the tensor is writable.
    pub fn output(&mut self, grouping: Grouping<'_>) -> Argument<'_> {
        let argument = self.operand(grouping);
        let [_, memory] = self.memory.twice();
        Argument { bound: Bound { argument, memory }, dtype: self.dtype, is_writable: self.is_writable }
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype, self.shape())
    }
}
