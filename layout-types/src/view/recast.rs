//! A view's memory as elements of another type.

use core::marker::PhantomData;

use bytemuck::Pod;
use layout_core::__private::{Node, refuse_types};
use layout_core::{Error, ErrorKind};

use super::{View, ViewMut};
use crate::results::Recast;
use crate::type_level::call::{Call, or_panic};
use crate::type_level::operand::Describe;
use crate::type_level::{Reading, Term, op};
use crate::{Int, Layout, Width};

type Recasting<L, T, U> = Call<Reading<op::recast>, L, <T as Width>::Bits, <U as Width>::Bits, Recast<L, T, U>>;

/// Checks that a type has the width that it states. `Width` is a safe trait, so it is not trusted.
#[track_caller]
const fn check_width<T: Width>() {
    let bits = 8 * size_of::<T>() as i128;
    if !matches!(T::Bits::STATIC, Some(stated) if stated as i128 == bits) {
        let message = "cannot recast a view: a type of {0} bits states a `Width` of {1}\n\
                       help: give it `type Bits = U{0}`";
        refuse_types(message, &[&Node::Known(bits), <T::Bits as Describe>::Term::NODE]);
    }
}

#[track_caller]
const fn check_widths<T: Width, U: Width>() {
    check_width::<T>();
    check_width::<U>();
}

#[track_caller]
const fn check_recast<L: Layout, T: Width, U: Width>() {
    check_widths::<T, U>();
    Recasting::<L, T, U>::PLAN.accept();
}

impl<'a, T: Pod + Width, L: Layout> View<'a, T, L> {
    /// The same memory as elements of `U`, such as vectors `[T; 4]` or bytes, with the layout's
    /// [`recast`](Layout::recast).
    ///
    /// **Refused** unless each new element is made wholly of the view's own, and is aligned for `U`.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let padded = View::new(&[1, 2, 3, 4, 0, 0, 5, 6, 7, 8], layout!((2, 4):(6, 1)))?;
    /// assert_eq!(padded.recast::<[i32; 2]>()[(1, 1)], [7, 8]);
    /// assert!(padded.try_recast::<[i32; 4]>().is_err());
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn recast<U: Pod + Width>(self) -> View<'a, U, Recast<L, T, U>> {
        check_at_build!(check_recast::<L, T, U>());
        or_panic(self.reinterpret())
    }

    /// [`recast`](Self::recast), returning a refusal as an error.
    #[inline(always)]
    pub fn try_recast<U: Pod + Width>(self) -> Result<View<'a, U, Recast<L, T, U>>, Error> {
        check_at_build!(check_widths::<T, U>());
        self.reinterpret()
    }

    /// The caller has checked both widths.
    #[inline(always)]
    fn reinterpret<U: Pod + Width>(self) -> Result<View<'a, U, Recast<L, T, U>>, Error> {
        let layout = Recasting::<L, T, U>::try_run(self.layout, T::Bits::ZEROED.value, U::Bits::ZEROED.value)?;
        let origin = self.origin.cast::<U>();
        if !origin.is_aligned() && layout.size() > 0 {
            let problem = format_args!(
                "cannot recast {}: it does not start at a multiple of {} bytes",
                self.layout,
                align_of::<U>()
            );
            return Err(Error::new(
                ErrorKind::Bounds,
                format_args!("{problem}\nhelp: recast to an array, which needs no more alignment"),
            ));
        }
        Ok(View { origin, layout, borrow: PhantomData })
    }
}

impl<'a, T: Pod + Width, L: Layout> ViewMut<'a, T, L> {
    /// [`View::recast`], for writing.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mut data = [0_u32; 2];
    /// ViewMut::new(&mut data, layout!(2:1))?.recast::<f32>()[1] = 1.0;
    /// assert_eq!(data, [0, 0x3f80_0000]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn recast<U: Pod + Width>(self) -> ViewMut<'a, U, Recast<L, T, U>> {
        check_at_build!(check_recast::<L, T, U>());
        // Different new elements are made of different old ones.
        ViewMut::exclusive(or_panic(self.view.reinterpret()))
    }

    /// [`recast`](Self::recast), returning a refusal as an error.
    #[inline(always)]
    pub fn try_recast<U: Pod + Width>(self) -> Result<ViewMut<'a, U, Recast<L, T, U>>, Error> {
        check_at_build!(check_widths::<T, U>());
        self.view.reinterpret().map(ViewMut::exclusive)
    }
}
