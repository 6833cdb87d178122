//! The corrected twin of each mistake in the folder above, under the same name.

use layout_types::prelude::*;

fn compose_indivisible_stride() {
    let _ = layout!(composition((4, 6):(6, 1), 4:2));
}

fn compose_indivisible_extent() {
    let _ = layout!(composition((4, 6):(6, 1), 8:1));
}

fn bank_conflict() {
    use layout_types::access::{Access, assert_conflict_free};

    const _: () = assert_conflict_free::<Layout!(Sw<3, 3, 3> o (32, 8):(64, 1))>(Access::ldmatrix(16, 4));
    // A whole tile stays within what the compiler is willing to evaluate.
    const _: () = assert_conflict_free::<Layout!((256, 128):(129, 1))>(Access::store(32, 4));
}

fn compose_modes_carry() {
    let _ = layout!(composition((4, 6):(6, 1), (2, 2):(2, 4)));
}

fn compose_modes_borrow() {
    let _ = layout!(composition((4, 6):(6, 1), (2, 2):(1, 4)));
}

fn compose_too_many_modes() {
    let _ = layout!(composition((4, 6):(6, 1), <2, 2>));
}

fn compose_a_shape() {
    let _ = layout!(composition((4, 6):(6, 1), 4:1));
}

fn compose_with_run_time_extent() {
    let rows = 6;
    let _ = layout!(composition((4, {rows}):(6, 1), 8:1));
}

fn with_shape_uneven() {
    let _ = layout!(with_shape((4, 6):(6, 1), (8, 3)));
}

fn complement_overlapping_modes() {
    let _ = layout!(complement((4, 2):(1, 4), 24));
}

fn complement_negative_stride() {
    let _ = layout!(complement(4:1, 24));
}

fn complement_run_time_stride() {
    let pitch = 8;
    let _ = layout!(complement((4, {pitch}):(1, 8), 32));
}

fn left_inverse_indivisible_strides() {
    let _ = layout!(left_inverse((2, 2):(2, 6)));
}

fn left_inverse_overlapping_modes() {
    let _ = layout!(left_inverse((2, 8):(64, 8)));
}

fn divide_loses_elements() {
    let _ = layout!(logical_divide(24:1, (2, 2):(1, 4)));
}

fn divide_across_modes() {
    let _ = layout!(logical_divide((4, 6):(6, 1), <4, 6>));
}

fn divide_by_zero() {
    let _ = layout!(zipped_divide((4, 6):(6, 1), <1, 2>));
}

fn zip_an_untiled_mode() {
    let _ = layout!(zipped_divide((4, 6):(6, 1), <1, 2>));
}

fn product_copies_overlap() {
    let _ = layout!(logical_product((2, 2):(2, 8), 4:1));
}

fn tile_to_indivisible_shape() {
    let _ = layout!(tile_to_shape((8, 8):(8, 1), (24, 16)));
}

fn tile_to_lower_rank() {
    let _ = layout!(tile_to_shape((8, 8):(8, 1), (64, 8)));
}

fn shape_and_stride_nest_differently() {
    let _ = layout!((2, (3, 4)):(1, (2, 6)));
}

fn negative_extent() {
    let _ = layout!((4, 6):(6, -1));
}

fn offsets_overflow() {
    let _ = layout!((4, 6):(4611686018427387, 1));
}

fn slice_wrong_rank() {
    let _ = layout!(slice((_, 1), (4, 6):(6, 1)));
}

fn coordinate_too_deep() {
    let _ = layout!(apply((4, 6):(6, 1), (3, 2)));
}

fn select_missing_mode() {
    let _ = layout!(select<0, 1>((4, 6):(6, 1)));
}

fn take_empty_range() {
    let _ = layout!(take<1, 2>((4, 6):(6, 1)));
}

fn shape_div_indivisible() {
    let _ = layout!(ceil_div((6, 2), 4));
}

fn upcast_splits_element() {
    let _ = layout!(upcast<4>((4, 3):(1, 8)));
}

fn downcast_without_unit_stride() {
    let _ = layout!(downcast<2>((4, 3):(1, 8)));
}

fn swizzle_fields_overlap() {
    let _ = layout!(Sw<3, 0, 3> o 0 o (8, 8):(8, 1));
}

fn swizzle_passes_cosize() {
    let _ = layout!(cosize(Sw<2, 0, 2> o 0 o 8:1));
}

fn misspelt_function() {
    let _ = layout!(zipped_divide((4, 6):(6, 1), <2, 2>));
}

fn missing_operand() {
    let _ = layout!(composition((4, 6):(6, 1), 4:1));
}

fn variable_without_braces() {
    let rows = 4;
    let _ = layout!(({rows}, 6):(6, 1));
}

fn arithmetic_without_const() {
    const BM: usize = 4;
    let _ = layout!((const { BM * 2 }, 6):(6, 1));
}

fn unknown_as_value() {
    let _ = layout!(({4}, 6):(6, 1));
}

fn square_brackets() {
    let _ = layout!((4, 6):(6, 1));
}

fn missing_comma() {
    let _ = layout!((4, 6):(6, 1));
}

fn float_in_braces() {
    let rows = 4.0_f32;
    let _ = layout!(({rows as usize}, 6):(6, 1));
}

fn brackets_too_deep() {
    let _ = layout!(((((((((1)))))))));
}

fn value_in_type() {
    let rows = 4;
    let _: Layout!((?, 6):(6, 1)) = layout!(({rows}, 6):(6, 1));
}

fn unlawful_type() {
    let _: Option<Layout!(composition((4, 6):(6, 1), 4:2))> = None;
}

fn method_not_a_tiler() {
    let matrix = layout!((4, 6):(6, 1));
    let _ = matrix.zipped_divide((2, 2));
}

fn method_keep_in_coordinate() {
    let matrix = layout!((4, 6):(6, 1));
    let _ = matrix.slice((Keep, 2));
}

fn method_shape_for_layout() {
    let _ = View::new(&[0; 24], make_layout((4, 6)));
}

fn build_compose_indivisible_stride() {
    let matrix = layout!((4, 6):(6, 1));
    let _ = matrix.composition(layout!(4:2));
}

fn build_coordinate_wrong_rank() {
    let matrix = layout!((4, 6):(6, 1));
    let _ = matrix.at((1, 2));
}

fn build_cast_to_another_layout() {
    let matrix = layout!((4, 6):(6, 1));
    let _ = matrix.cast::<Layout!((4, ?):(?, 1))>();
}

fn build_unlawful_derived_type() {
    type Matrix = Layout!((4, 6):(6, 1));
    let _ = <Layout!(composition(type Matrix, 4:2))>::default();
}

fn build_default_of_run_time_layout() {
    let _ = <Layout!((4, 6):(6, 1))>::default();
}

fn build_copy_different_sizes() {
    let (from, mut data) = (View::new(&[1; 4], layout!(4:1)).unwrap(), [0; 6]);
    copy(from, ViewMut::new(&mut data, layout!(4:1)).unwrap());
}

fn two_borrows_of_one_view() {
    let mut data = [0; 4];
    let mut view = ViewMut::new(&mut data, layout!((2, 2):(2, 1))).unwrap();
    let mut rows = view.reborrow().blocks((1, 2));
    let (mut a, mut b) = (rows.next().unwrap(), rows.next().unwrap());
    a[0] = 1;
    b[0] = 2;
}

fn build_write_a_broadcast() {
    let view = View::new(&[0; 256], layout!((16, 16):(16, 1))).unwrap();
    assert_eq!(view.composition(layout!((4, 2):(1, 0)))[7], 0);
}

fn build_write_a_halo() {
    let view = View::new(&[0; 256], layout!((16, 16):(16, 1))).unwrap();
    assert_eq!(view.composition(layout!(<(14, 3):(1, 1), _>))[((13, 2), 0)], 0);
}

fn build_write_a_projected_partition() {
    let mut data = [0; 256];
    let view = ViewMut::new(&mut data, layout!((16, 16):(16, 1))).unwrap();
    view.local_partition(layout!((2, 4):(1, 2)), 3).fill(1);
}

fn build_write_an_operand_that_warps_share() {
    let mut data = [0; 256];
    let view = ViewMut::new(&mut data, layout!((16, 16):(16, 1))).unwrap();
    let mma = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (1, 2)));
    mma.partitions_C(view).for_each(|mut part| part.fill(1));
}

fn build_divide_overhangs_a_view() {
    let view = View::new(&[0; 256], layout!((16, 16):(16, 1))).unwrap();
    assert_eq!(view.tiles(layout!((4, 6))).len(), 12);
}

fn two_partitions_of_one_view() {
    let mut data = [0; 256];
    let view = ViewMut::new(&mut data, layout!((16, 16):(16, 1))).unwrap();
    view.partitions(layout!((2, 4):(1, 2))).for_each(|mut part| part[0] = 1);
}

fn build_split_a_missing_mode() {
    let view = View::new(&[0; 6], layout!(({2}, {3}):({3}, {1}))).unwrap();
    view.split_at::<layout_types::typenum::U1>(1);
}

fn write_a_view_beside_its_halves() {
    let mut data = [0; 6];
    let mut view = layout_types::DynViewMut::row_major(&mut data, &[2, 3]).unwrap();
    let (mut top, _) = view.reborrow().split_at(0, 1).unwrap();
    top[[0, 0]] = 2;
    view[[0, 0]] = 1;
}

fn method_layout_for_tensor() {
    let mma = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (1, 2)));
    mma.get_slice(0).partition_C(make_tensor(layout!((16, 16):(16, 1))));
}

fn tiled_copy_too_few_values() {
    layout!(make_tiled_copy(Copy_Atom<UniversalCopy<u128>, f16>, 32:1, 8:1));
}

fn const_generic() {
    fn rows<N: Int>() -> impl Layout {
        layout!((type N, 4):(4, 1))
    }
    fn rows_at_run_time<const N: usize>() -> impl Layout {
        layout!(({ N }, 4):(4, 1))
    }
    assert_eq!(rows::<layout_types::typenum::U<4>>().to_string(), rows_at_run_time::<4>().to_string());
}

fn build_cast_forgets_a_swizzle() {
    layout!(Sw<1, 0, 1> o 0 o 4:1).cast::<Layout!(Sw<1, 0, 1> o ? o ?:?)>();
}

fn unsound_zeroed_layout() {
    fn make<L: Layout>() -> L {
        L::STATIC
    }
    make::<Layout!(4:1)>();
}

fn unsound_loaded_layout() {
    layout!((2, 3):(1, 2)).cast::<Layout!((?, ?):(?, ?))>();
}

fn unsound_unchecked_literal() {
    assert!(layout_types::try_layout!({ -2 }:{ 1 }).is_err());
}

fn unsound_layout_from_fields() {
    let _ = layout!({ 2 }:{ 1 });
}

fn unsound_internal_operation() {
    View::new(&[1, 2], layout!(2:1)).unwrap().tile(layout!(1), 1);
}

fn unsound_part_of_a_view() {
    View::new(&[1, 2], layout!(2:1)).unwrap().window(layout!(1), 1);
}

fn main() {
    compose_indivisible_stride();
    compose_indivisible_extent();
    bank_conflict();
    compose_modes_carry();
    compose_modes_borrow();
    compose_too_many_modes();
    compose_a_shape();
    compose_with_run_time_extent();
    with_shape_uneven();
    complement_overlapping_modes();
    complement_negative_stride();
    complement_run_time_stride();
    left_inverse_indivisible_strides();
    left_inverse_overlapping_modes();
    divide_loses_elements();
    divide_across_modes();
    divide_by_zero();
    zip_an_untiled_mode();
    product_copies_overlap();
    tile_to_indivisible_shape();
    tile_to_lower_rank();
    shape_and_stride_nest_differently();
    negative_extent();
    offsets_overflow();
    slice_wrong_rank();
    coordinate_too_deep();
    select_missing_mode();
    take_empty_range();
    shape_div_indivisible();
    upcast_splits_element();
    downcast_without_unit_stride();
    swizzle_fields_overlap();
    swizzle_passes_cosize();
    misspelt_function();
    missing_operand();
    variable_without_braces();
    arithmetic_without_const();
    unknown_as_value();
    square_brackets();
    missing_comma();
    float_in_braces();
    brackets_too_deep();
    value_in_type();
    unlawful_type();
    method_not_a_tiler();
    method_keep_in_coordinate();
    method_shape_for_layout();
    build_compose_indivisible_stride();
    build_coordinate_wrong_rank();
    build_cast_to_another_layout();
    build_unlawful_derived_type();
    build_default_of_run_time_layout();
    build_copy_different_sizes();
    two_borrows_of_one_view();
    build_write_a_broadcast();
    build_write_a_halo();
    build_write_a_projected_partition();
    build_write_an_operand_that_warps_share();
    build_divide_overhangs_a_view();
    two_partitions_of_one_view();
    build_split_a_missing_mode();
    write_a_view_beside_its_halves();
    method_layout_for_tensor();
    tiled_copy_too_few_values();
    const_generic();
    build_cast_forgets_a_swizzle();
    unsound_zeroed_layout();
    unsound_loaded_layout();
    unsound_unchecked_literal();
    unsound_layout_from_fields();
    unsound_internal_operation();
    unsound_part_of_a_view();
}
