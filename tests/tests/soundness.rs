//! Safe code that tries to get an invalid layout, or a view that leaves its slice. The attempts that must not compile
//! are `ui/unsound_*.rs`, and `types_named_by_hand` in `refusals/mistakes.rs`.

use layout_types::__private as expansion;
use layout_types::prelude::*;
use layout_types::typenum::{N2, N20, N60, U0, U1, U2, U4, U1024};
use layout_types::{Basis, Dyn, Error, ErrorKind, Mode, Nil, Swizzle, Swizzled, Tile, try_layout};

fn message<T>(result: Result<T, Error>) -> String {
    result.err().expect("it must be refused").to_string()
}

#[test]
fn a_cast_cannot_forget_any_number_of_a_swizzle() {
    type Under<S> = Swizzled<S, U0, Layout!(4:1)>;
    let layout = layout!(Sw<1, 0, 1> o 0 o 4:1);
    let messages = [
        message(layout.try_cast::<Under<Swizzle<Dyn, U0, U1>>>()),
        message(layout.try_cast::<Under<Swizzle<U1, Dyn, U1>>>()),
        message(layout.try_cast::<Under<Swizzle<U1, U0, Dyn>>>()),
    ];
    for message in messages {
        assert!(message.contains("a run-time integer where only a static one can be"), "{message}");
    }
    let any_offset = layout.cast::<Swizzled<Swizzle<U1, U0, U1>, Dyn, Layout!(?:?)>>();
    assert!(any_offset.offsets().eq([0, 1, 3, 2]));
}

#[test]
fn a_cast_cannot_move_a_view_out_of_its_slice() {
    let mut data = [0; 2];
    let mut view = ViewMut::new(&mut data, layout!(Sw<1, 0, -20> o 1048577 o 1:1)).unwrap();
    assert!(view.reborrow().try_cast::<Swizzled<Swizzle<Dyn, U0, N20>, Dyn, Layout!(1:1)>>().is_err());
    assert!(view.reborrow().try_cast::<Swizzled<Swizzle<U0, U0, N20>, Dyn, Layout!(1:1)>>().is_err());
    assert!(view.reborrow().try_cast::<Layout!(1:1)>().is_err());
    view[0] = 7;
    assert_eq!(data, [0, 7]);
}

#[test]
fn a_cast_cannot_make_an_invalid_swizzle_or_forget_a_basis() {
    assert!(layout!(4:1).try_cast::<Swizzled<Swizzle<U1, U1, N60>, U0, Layout!(4:1)>>().is_err());
    assert!(layout!(4:1@1).try_cast::<Mode<U4, Basis<U1, Dyn>>>().is_err());
    assert!(layout!(4:1@1).try_cast::<Mode<U4, Basis<Dyn, U1>>>().is_ok());
}

#[test]
fn what_the_macros_expand_to_checks_its_parts() {
    let mode = |extent, stride| expansion::mode(expansion::part(Dyn(extent)), expansion::part(Dyn(stride)));
    let matrix = |first, second| expansion::modes(first, expansion::modes(second, expansion::part(Nil)));
    assert_eq!(expansion::try_checked(matrix(mode(2, 1), mode(3, 2))).unwrap().to_string(), "(2,3):(1,2)");
    assert!(message(expansion::try_checked(matrix(mode(-2, 1), mode(-3, 2)))).contains("negative"));
    assert_eq!(expansion::try_checked(matrix(mode(2, i64::MAX), mode(3, 2))).unwrap_err().kind(), ErrorKind::Overflow);

    let swizzle = expansion::swizzle(expansion::part(Dyn(1)), expansion::part(U0::new()), expansion::part(U1::new()));
    assert!(expansion::try_checked(expansion::swizzled(swizzle, expansion::part(Dyn(0)), mode(4, 1))).is_err());
}

#[test]
fn an_operand_that_anyone_can_make_is_checked_where_it_is_used() {
    type Huge = layout_types::typenum::Exp<U2, layout_types::typenum::U64>;
    assert!(try_make_layout(N2::new()).is_err());
    assert!(try_make_layout((Dyn(-2), Dyn(-3))).is_err());
    assert!(try_make_layout(Huge::new()).is_err());
    assert!(try_with_stride(U2::new(), Huge::new()).is_err());
    assert!(try_with_stride(U2::new(), usize::MAX).is_err());
    assert!(try_layout!(type U1024:{ i64::MAX }).is_err());

    let view = View::new(&[1, 2], layout!(2:1)).unwrap();
    assert_eq!((view.get(Dyn(-1)), view.get(usize::MAX), view.get(i64::MIN)), (None, None, None));
    assert!(view.try_window(Dyn(-1), 2).is_err());
}

#[test]
fn a_swizzle_that_gives_the_greatest_offset_gets_no_view() {
    let layout = layout!(Sw<1, 0, 1> o { i64::MAX - 1 } o 1:1);
    assert_eq!(layout.at(0), i64::MAX);
    assert_eq!(View::new(&[1], layout).unwrap_err().kind(), ErrorKind::Overflow);
    assert_eq!(ViewMut::new(&mut [1], layout).unwrap_err().kind(), ErrorKind::Overflow);
}

#[test]
fn an_integer_with_leading_zeros_counts_as_its_value() {
    use layout_types::typenum::{B0, B1, NInt, UInt, UTerm};
    type Zero = UInt<UTerm, B0>;
    type Two = UInt<UInt<Zero, B1>, B0>;
    let mut data = [1, 2];
    assert!(ViewMut::new(&mut data, Mode::<Two, U1>::default()).unwrap().as_view().iter().eq(&[1, 2]));
    assert_eq!(ViewMut::new(&mut data, Mode::<Zero, U1>::default()).unwrap().get(0), None);
    assert_eq!(ViewMut::new(&mut data, Mode::<U2, NInt<Zero>>::default()).unwrap_err().kind(), ErrorKind::Aliasing);
}

#[test]
fn a_static_tile_at_a_static_place_has_its_own_elements() {
    let data = [0, 1, 2, 3, 4, 5, 6];
    let view = View::new(&data, layout!(7:1)).unwrap();
    let Tile::Whole(third) = view.tile(layout!(2), layout!(2)) else { panic!("the third tile is whole") };
    let Tile::Edge(last) = view.tile(layout!(2), layout!(3)) else { panic!("the last tile is clipped") };
    assert!(third.iter().eq(&[4, 5]) && last.iter().eq(&[6]));
    assert!(view.block(layout!(2), layout!(1)).iter().eq(&[2, 3]));
}

#[test]
fn a_static_layout_casts_to_run_time_integers() {
    let any = layout!((4, 6):(6, 1)).cast::<Layout!((?, ?):(?, ?))>();
    assert_eq!(format!("{any:#}"), "(4,6):(6,1)");
}

#[test]
fn threads_that_overlap_get_no_parts() {
    let mut data = [0; 256];
    let mut view = ViewMut::new(&mut data, layout!((8, 32):(32, 1))).unwrap();
    let refusal = message(view.reborrow().try_local_partition(layout!((8, 32):(16, 1)), 0));
    assert!(refusal.contains("(8,32):(16,1)") && !refusal.contains("count from 0"), "{refusal}");
}
