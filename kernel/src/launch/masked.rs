//! An input that is read through coordinates, some of which may lie outside it.

#![expect(private_bounds, reason = "a private trait lists the views")]

use layout_types::{CoordTensor, DynLayout, DynSwizzle, DynTensor, Layout, Tree, Value, View};

use super::arguments::{Bind, Bound, Memory};
use crate::Error;
use crate::call::{self, Guard, Integer, Leaf, MAX_GUARDS, Mode, Operand};
use crate::tile::{In, Stored};

/// A `View` or a `DeviceTensor`, read at the coordinates of a [`CoordTensor`]. Where those fall outside the view, a kernel reads its padding.
///
/// This is how a convolution takes a padded image as a matrix, with no copy. A GPU compiles a kernel for each geometry,
/// in which only the last extent of each mode may change. It uploads a host's view whole.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// fn copy_rows(y: Out<f32, 4, 4>, x: In<f32>) {
///     y.store(x.tile_under(y));
/// }
///
/// // Each row has a sample of the signal and its two neighbours.
/// let signal = View::new(&[1.0, 2.0, 3.0], layout!((3, 1):(1, 1)))?;
/// let windows = Masked::new(signal, layout!(ArithTuple(-1, 0) o (3, 3):(1@0, 1@0)))?;
/// let mut y = [9.0; 9];
/// Kernel::new(copy_rows)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((3, 3):(3, 1)))?, &windows))?;
/// assert_eq!(y, [0.0, 1.0, 2.0, 1.0, 2.0, 3.0, 2.0, 3.0, 0.0]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Masked<V> {
    view: V,
    modes: [Mode; 3],
    swizzle: DynSwizzle,
    /// The offset of the first coordinate, before the view's swizzle.
    offset: i64,
    guards: Vec<Guard>,
}

/// A view that [`Masked`] takes.
pub(crate) trait Maskable {
    type Element: Stored;

    fn layout(&self) -> DynLayout;

    /// Where its offset 0 is.
    fn origin(&self) -> (*mut u8, Memory<'_>);
}

/// A [`Maskable`] view that the target `T` can read.
pub(crate) trait MaskableOn<T>: Maskable {}

impl<E: Stored, L: Layout> Maskable for View<'_, E, L> {
    type Element = E;

    fn layout(&self) -> DynLayout {
        View::layout(self).to_dyn()
    }

    fn origin(&self) -> (*mut u8, Memory<'_>) {
        let origin = self.as_ptr().cast_mut().cast();
        #[cfg(feature = "cuda")]
        let memory = Memory::HostView(Box::new(Operand::flattened(origin, View::layout(self))));
        #[cfg(not(feature = "cuda"))]
        let memory = Memory::Host(std::marker::PhantomData);
        (origin, memory)
    }
}

impl<E: Stored, L: Layout, T> MaskableOn<T> for View<'_, E, L> {}

/// One mode of the view, as the coordinates go through it.
struct ViewAxis {
    extent: i64,
    stride: i64,
    /// Its part of the first coordinate.
    start: i64,
    /// Its part of the step of each leaf of the coordinates.
    steps: Vec<i64>,
}

/// A flat coordinate with one part for each of `rank` modes. Parts that it does not name are 0.
fn parts(coordinate: &Value, rank: usize) -> Option<Vec<i64>> {
    let items = coordinate.items().unwrap_or_else(|| vec![coordinate.clone()]);
    let mut parts = items.iter().map(Value::as_integer).collect::<Option<Vec<_>>>()?;
    (parts.len() <= rank).then(|| parts.resize(rank, 0))?;
    Some(parts)
}

impl<V: Maskable> Masked<V> {
    /// `coordinates` has the modes (row, column, matrix), and gives a coordinate with one part for each of the view's modes.
    /// See [`Masked`] for an example.
    ///
    /// **Refused** if a mode of the view is nested, or if the coordinates leave more than four of its modes.
    pub fn new<Origin: Tree, L: Layout>(view: V, coordinates: CoordTensor<Origin, L>) -> Result<Self, Error> {
        Self::of_values(view, &coordinates.to_dyn())
    }

    pub(crate) fn of_values(view: V, coordinates: &DynTensor) -> Result<Self, Error> {
        let layout = view.layout();
        let (modes, offset, guards) = compose(&layout, coordinates)?;
        let swizzle = layout.swizzle().map_or(DynSwizzle::NONE, |(swizzle, _)| swizzle);
        Ok(Self { view, modes, swizzle, offset, guards })
    }
}

/// The modes, the offset and the guards of `view` read at `coordinates`.
fn compose(view: &DynLayout, coordinates: &DynTensor) -> Result<([Mode; 3], i64, Vec<Guard>), Error> {
    let refusal = |reason: &str| Error::Shape(format!("cannot read {view} at {coordinates}: {reason}"));
    let parts = |coordinate: &Value| {
        parts(coordinate, view.rank())
            .ok_or_else(|| refusal("a coordinate needs one integer for each of the view's modes"))
    };
    let too_far = || refusal("the coordinates reach too far outside it");
    if coordinates.layout().swizzle().is_some() {
        return Err(refusal("the coordinates have a swizzle"));
    }

    let zero = coordinates.origin().items().map_or(0.into(), |parts| Value::from(vec![0; parts.len()]));
    // The number of its mode, and its extent, for each leaf of the coordinates.
    let mut extents = Vec::new();
    let mut steps = Vec::new();
    for mode in 0..coordinates.layout().rank() {
        let leaves = coordinates.layout().get(&[mode])?.flatten()?;
        for leaf in (0..leaves.rank()).map(|number| leaves.get(&[number])) {
            let leaf = leaf?;
            extents.push((mode, leaf.size()));
            let from_zero = DynTensor::with_origin(zero.clone(), &leaf)?;
            steps.push(parts(&from_zero.apply(i64::from(leaf.size() > 1))?)?);
        }
    }
    let mut axes = Vec::new();
    for (number, start) in parts(coordinates.origin())?.into_iter().enumerate() {
        let &[leaf] = view.unswizzled().get(&[number])?.coalesce()?.leaves()? else {
            return Err(refusal("a mode of the view is nested\nhelp: `flatten` the view"));
        };
        let steps = steps.iter().map(|step| step[number]).collect();
        axes.push(ViewAxis { extent: leaf.extent, stride: leaf.stride, start, steps });
    }

    let mut guarded = Vec::new();
    for axis in &axes {
        let reaches = || {
            axis.steps
                .iter()
                .zip(&extents)
                .map(|(&step, &(_, extent))| i128::from(step) * i128::from((extent - 1).max(0)))
        };
        let least = reaches().filter(|&reach| reach < 0).fold(axis.start.into(), i128::saturating_add);
        let greatest = reaches().filter(|&reach| reach > 0).fold(axis.start.into(), i128::saturating_add);
        if least < 0 || greatest >= axis.extent.into() {
            [least, greatest]
                .into_iter()
                .try_for_each(|bound| i32::try_from(bound).map(drop))
                .map_err(|_| too_far())?;
            guarded.push(axis);
        }
    }
    if guarded.len() > MAX_GUARDS {
        return Err(refusal("the coordinates can leave at most four of its modes"));
    }

    let offset_of = |part: &dyn Fn(&ViewAxis) -> i64| {
        let add = |sum: i64, axis: &ViewAxis| sum.checked_add(part(axis).checked_mul(axis.stride)?);
        axes.iter().try_fold(0, add).ok_or_else(too_far)
    };
    let mut leaves = Vec::new();
    for (number, &(mode, extent)) in extents.iter().enumerate() {
        let is_last = extents.get(number + 1).is_none_or(|&(next_mode, _)| next_mode != mode);
        let leaf = Leaf {
            extent: Integer { value: extent, is_static: !is_last },
            stride: Integer::fixed(offset_of(&|axis| axis.steps[number])?),
            guard_steps: std::array::from_fn(|guard| guarded.get(guard).map_or(0, |axis| axis.steps[number])),
        };
        leaves.push((mode, leaf));
    }
    let before_swizzle = view.swizzle().map_or(0, |(_, offset)| offset);
    let offset = offset_of(&|axis| axis.start)?.checked_add(before_swizzle).ok_or_else(too_far)?;
    let guard = |axis: &&ViewAxis| Guard { start: axis.start, extent: axis.extent.min(1 << 31) };
    Ok((call::modes(coordinates.layout().rank(), &leaves, coordinates)?, offset, guarded.iter().map(guard).collect()))
}

impl<V: Maskable> Masked<V> {
    pub(crate) fn bound(&self) -> Bound<'_> {
        let (origin, memory) = self.view.origin();
        let Self { swizzle, offset, .. } = *self;
        let operand = Operand { origin, modes: self.modes.clone(), swizzle, offset, guards: self.guards.clone() };
        Bound { argument: call::Argument::Tensor(operand), memory }
    }
}

impl<T, V: MaskableOn<T>> Bind<In<V::Element>, T> for Masked<V> {
    fn bind(&mut self) -> Result<Bound<'_>, Error> {
        Ok(self.bound())
    }
}

impl<T, V: MaskableOn<T>> Bind<In<V::Element>, T> for &Masked<V> {
    fn bind(&mut self) -> Result<Bound<'_>, Error> {
        Ok(self.bound())
    }
}
