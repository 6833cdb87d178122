//! Parts of a view with a run-time layout, and its way back to a type.
//!
//! Each method runs the rule of the typed method of the same name, with the same checks for its kind of borrow.

use core::ops::Range;

use layout_core::__private::{Borrow, MAX_INTEGERS, Op, cast_layout, count, run_on_view};
use layout_core::{DynLayout, Error, Value};

use super::{DynView, DynViewMut};
use crate::type_level::Term;
use crate::type_level::build_checks::check_derivations;
use crate::{Layout, View, ViewMut};

impl<'a, T> DynView<'a, T> {
    /// `layout`, moved by `shift`, must select some of this view's indices.
    fn part(&self, layout: DynLayout, shift: &Value) -> Result<Self, Error> {
        // This keeps basis strides out, whatever the rule was.
        layout.leaves()?;
        let origin = self.address(shift.as_integer().expect("integer strides give an integer offset"));
        // SAFETY: the caller's promise, and the strides are integers.
        Ok(unsafe { Self::from_raw_parts(origin, layout) })
    }

    /// The part that `op` gives. Its rule must prove the bounds of a view's part, and return a layout or a tensor.
    fn run(&self, op: Op, borrow: Borrow, operands: &[Value]) -> Result<Self, Error> {
        let result = run_on_view(op, borrow, &self.layout, operands)?;
        match result.as_tensor() {
            Some((shift, layout)) => self.part(layout, &shift),
            None => self.part(result.try_into()?, &0.into()),
        }
    }

    /// The elements before `index` along `mode`, and those from `index` on. Either half may be empty.
    ///
    /// **Refused** if there is no such mode, and as [`View::split_at`] is.
    ///
    /// ```
    /// let (left, right) = layout_types::DynView::row_major(&[1, 2, 3, 4, 5, 6], &[2, 3])?.split_at(1, 1)?;
    /// assert!(left.iter().eq(&[1, 4]) && right.iter().eq(&[2, 5, 3, 6]));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    pub fn split_at(&self, mode: usize, index: usize) -> Result<(Self, Self), Error> {
        let result = run_on_view(Op::SplitAt, Borrow::Read, &self.layout, &[count(mode).into(), count(index).into()])?;
        let [first, second, shift] = result.items().unwrap_or_default().try_into().expect("the rule returns a triple");
        Ok((self.part(first.try_into()?, &0.into())?, self.part(second.try_into()?, &shift)?))
    }

    /// The same view with a typed layout, which is much faster to index and has all the operations of a [`View`].
    ///
    /// **Refused** unless the layout nests as `Target` does, and has its static integers.
    ///
    /// ```
    /// use layout_types::DynView;
    /// use layout_types::prelude::*;
    ///
    /// let any = DynView::from(View::new(&[1, 2, 3, 4, 5, 6], layout!((2, 3):(3, 1)))?);
    /// assert_eq!(any.try_cast::<Layout!((?, ?):(?, 1))>()?[(1, 0)], 4);
    /// assert!(any.try_cast::<Layout!(?:?)>().is_err());
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    pub fn try_cast<Target: Layout>(&self) -> Result<View<'a, T, Target>, Error> {
        check_at_build!(check_derivations::<Target>());
        self.typed()
    }

    fn typed<Target: Layout>(&self) -> Result<View<'a, T, Target>, Error> {
        let mut integers = [0; MAX_INTEGERS];
        cast_layout(&self.layout, Target::Term::NODE, &mut integers)?;
        // The cast has shown that this value is the view's own layout, which is valid.
        let layout = Target::load_integers(&integers).value;
        Ok(View { origin: self.origin, layout, borrow: self.borrow })
    }
}

impl<'a, T> DynViewMut<'a, T> {
    /// [`DynView::split_at`], whose halves share no element.
    ///
    /// ```
    /// let mut data = [1, 2, 3, 4];
    /// let (mut left, right) = layout_types::DynViewMut::row_major(&mut data, &[2, 2])?.split_at(1, 1)?;
    /// left.iter_mut().zip(right.as_view().iter()).for_each(|(sum, term)| *sum += term);
    /// assert_eq!(data, [3, 2, 7, 4]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    pub fn split_at(self, mode: usize, index: usize) -> Result<(Self, Self), Error> {
        let (first, second) = self.view.split_at(mode, index)?;
        Ok((Self::exclusive(first), Self::exclusive(second)))
    }

    /// [`DynView::try_cast`], for writing.
    ///
    /// ```
    /// use layout_types::DynViewMut;
    /// use layout_types::prelude::*;
    ///
    /// let mut data = [0; 6];
    /// DynViewMut::row_major(&mut data, &[2, 3])?.try_cast::<Layout!((?, 3):(3, 1))>()?.slice((1, Keep)).fill(1);
    /// assert_eq!(data, [0, 0, 0, 1, 1, 1]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    pub fn try_cast<Target: Layout>(self) -> Result<ViewMut<'a, T, Target>, Error> {
        check_at_build!(check_derivations::<Target>());
        self.view.typed().map(ViewMut::exclusive)
    }
}

/// Methods of both kinds of view. Each row has the operation, its operands, and an example with its elements.
macro_rules! operations {
    ($(
        $(#[doc = $doc:literal])+
        $name:ident($($argument:ident: $type:ty),*) = $op:ident($($operand:expr),*);
        $example:tt == $elements:tt;
    )*) => {
        impl<T> DynView<'_, T> {$(
            $(#[doc = $doc])+
            ///
            #[doc = concat!("**Refused** as [`Tensor::", stringify!($name), "`](crate::Tensor::", stringify!($name), ") is.")]
            ///
            /// ```
            /// # use layout_types::{DynLayout, DynView, Value};
            /// let matrix = DynView::row_major(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
            #[doc = concat!("assert!(matrix.", stringify!($name), stringify!($example), "?.iter().eq(&", stringify!($elements), "));")]
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            pub fn $name(&self, $($argument: $type),*) -> Result<Self, Error> {
                self.run(Op::$op, Borrow::Read, &[$($operand.into()),*])
            }
        )*}

        impl<T> DynViewMut<'_, T> {$(
            #[doc = concat!("[`DynView::", stringify!($name), "`], for writing. See there for an example.")]
            pub fn $name(self, $($argument: $type),*) -> Result<Self, Error> {
                self.view.run(Op::$op, Borrow::Write, &[$($operand.into()),*]).map(Self::exclusive)
            }
        )*}
    };
}

operations! {
    /// The modes under a [`Value::KEEP`], at the given place in the others.
    slice(coordinate: impl Into<Value>) = SliceWithin(coordinate); ((Value::KEEP, 2)) == [3, 6];
    /// The block of `shape` whose first element is at `corner`.
    window(shape: impl Into<Value>, corner: impl Into<Value>) = Window(shape, corner); ((1, 2), (1, 1)) == [5, 6];
    /// The modes in another order, as NumPy's `transpose` gives them. `modes` must name each once.
    select(modes: &[usize]) = Select(modes.iter().copied().map(count).collect::<Value>());
    (&[1, 0]) == [1, 2, 3, 4, 5, 6];
    /// Nests a range of modes as one.
    group(modes: Range<usize>) = Group(count(modes.start), count(modes.end)); (0..2) == [1, 4, 2, 5, 3, 6];
    /// Removes the nesting.
    flatten() = Flatten(); () == [1, 4, 2, 5, 3, 6];
    /// The elements in the same order, which is first mode fastest, with another shape.
    with_shape(shape: impl Into<Value>) = WithShape(shape); ((2, 2)) == [1, 4, 2, 5];
    /// The elements that `tiler` selects. A stride of 0 in the tiler broadcasts, which a mutable view refuses.
    composition(tiler: impl Into<Value>) = Composition(tiler);
    ((1, DynLayout::with_stride(2, 2)?)) == [1, 3];
}
