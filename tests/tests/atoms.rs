//! Products and copies run on the CPU through the partitions of each atom.

use layout_types::atoms::SimtEpilogue;
use layout_types::prelude::*;
use layout_types::{ErrorKind, eval};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

fn small_integers(count: usize, seed: u64) -> Vec<i32> {
    let mut rng = SmallRng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-9..10)).collect()
}

/// Multiplies matrices of the static shape (M,N,K) through `mma`, with `tamper` let loose on the fragments of A.
/// Returns whether the product is exact.
fn multiplies(mma: TiledMma<impl Operand>, shape: impl Tree, tamper: fn(&mut [i32], usize)) -> bool {
    let places = make_identity_tensor(shape).layout();
    let [m, n, k] = places.extents();
    let (a, b) = (small_integers(m * k, 1), small_integers(n * k, 2));
    let whole = make_layout(shape);
    let a = View::new(&a, make_ordered_layout(whole.dice(layout!((1, X, 1))).shape(), LayoutRight)).unwrap();
    let b = View::new(&b, make_layout(whole.dice(layout!((X, 1, 1))).shape())).unwrap();
    let c = make_tensor(make_layout(whole.dice(layout!((1, 1, X))).shape()));

    let mut a_registers: Vec<_> = mma.partitions_A(a).map(View::to_fragment).collect();
    a_registers.iter_mut().zip(0..).for_each(|(fragment, thread)| tamper(fragment.as_mut_slice(), thread));
    let b_registers: Vec<_> = mma.partitions_B(b).map(View::to_fragment).collect();
    let mut sums = vec![mma.get_slice(0).partition_fragment_C::<i32, _>(&c); mma.thread_count()];
    mma.gemm(&a_registers, &b_registers, &mut sums);

    // Atoms along K each hold a partial sum.
    let mut product = vec![0; m * n];
    for (part, sum) in mma.partitions_C(c).zip(&sums) {
        part.offsets().zip(sum.view().iter()).for_each(|(offset, sum)| product[offset as usize] += sum);
    }
    let expected = make_identity_tensor((m, n)).iter().map(|[i, j]| (0..k).map(|p| a[(i, p)] * b[(j, p)]).sum::<i32>());
    expected.eq(product)
}

macro_rules! products {
    ($($name:ident: $shape:tt by ($($mma:tt)*);)*) => {$(
        #[test]
        fn $name() {
            assert!(multiplies(layout!(make_tiled_mma($($mma)*)), layout!($shape), |_, _| {}));
        }
    )*};
}

products! {
    fma: (8, 16, 3) by (UniversalFMA<f32>, (4, 2, 1):(2, 1, 0), <(4, 2):(2, 1), _, _>);
    cpu_register_tile: (12, 32, 5) by (RegisterTile<6, 16, 8>);
    f16_16x8x8: (32, 16, 16) by (SM80_16x8x8_F32F16F16F32_TN);
    f16_16x8x16: (64, 32, 32) by (SM80_16x8x16_F32F16F16F32_TN, (2, 2, 1):(1, 2, 0), <32, 32, 16>);
    f16_16x8x16_split_along_k: (16, 16, 64) by (SM80_16x8x16_F16F16F16F16_TN, (1, 2, 2):(0, 2, 1));
    bf16_16x8x16: (16, 8, 16) by (SM80_16x8x16_F32BF16BF16F32_TN);
    tf32_16x8x4: (16, 16, 8) by (SM80_16x8x4_F32TF32TF32F32_TN);
    tf32_16x8x8: (32, 16, 16) by (SM80_16x8x8_F32TF32TF32F32_TN, (2, 2));
    i8_8x8x16: (16, 8, 32) by (SM80_8x8x16_S32S8S8S32_TN);
    i8_16x8x16: (16, 16, 32) by (SM80_16x8x16_S32S8S8S32_TN);
    i8_16x8x32: (32, 16, 64) by (SM80_16x8x32_S32S8S8S32_TN, (2, 2));
    f64_8x8x4: (16, 32, 8) by (SM80_8x8x4_F64F64F64F64_TN, (2, 2));
    f64_16x8x16: (16, 8, 32) by (SM90_16x8x16_F64F64F64F64_TN);
    wgmma_64x8x16: (64, 16, 32) by (SM90_64x8x16_F32F16F16_SS<K, K>);
    wgmma_64x16x16: (128, 16, 16) by (SM90_64x16x16_F32F16F16_SS<K, K>, (2, 1));
    wgmma_64x64x16: (64, 64, 16) by (SM90_64x64x16_F32F16F16_SS<K, K>);
    wgmma_64x128x16: (64, 128, 16) by (SM90_64x128x16_F32F16F16_SS<K, K>);
    wgmma_64x256x16: (64, 256, 16) by (SM90_64x256x16_F32F16F16_SS<K, K>);
    wgmma_from_registers_f16: (64, 128, 16) by (SM90_64x128x16_F32F16F16_RS<K, K>);
    wgmma_from_registers_tf32: (64, 8, 16) by (SM90_64x8x8_F32TF32TF32_RS_TN);
    wgmma_from_registers_i8: (64, 8, 32) by (SM90_64x8x32_S32S8S8_RS_TN);
    volta: (16, 16, 8) by (SM70_8x8x4_F32F16F16F32_NT, (2, 2));
    i4_16x8x64: (16, 8, 64) by (SM80_16x8x64_S32S4S4S32_TN);
}

#[test]
fn an_atom_of_ones_own_multiplies() {
    // Six threads, each with a row of A, one of two columns of B, and so one element of C.
    let (a, b, c) = (layout!(((3, 2), 2):((1, 0), 3)), layout!(((3, 2), 2):((0, 1), 2)), layout!((6, 1):(1, 0)));
    let atom = make_mma_atom(layout!((3, 2, 2)), layout!(6:1), a, b, c);
    assert!(multiplies(make_tiled_mma(atom, layout!((2, 2))), layout!((12, 4, 6)), |_, _| {}));
}

#[test]
fn a_fragment_in_the_wrong_order_gives_a_wrong_product() {
    let swap_in_one_thread = |values: &mut [i32], thread| values.swap(0, if thread == 13 { 2 } else { 0 });
    assert!(!multiplies(
        layout!(make_tiled_mma(SM80_16x8x16_F32BF16BF16F32_TN)),
        layout!((16, 8, 16)),
        swap_in_one_thread
    ));
    // A lane reads its own copy of what lanes share.
    let change_one_lane = |values: &mut [i32], lane| values[0] += i32::from(lane == 5);
    assert!(!multiplies(layout!(make_tiled_mma(RegisterTile<6, 16, 8>)), layout!((12, 32, 5)), change_one_lane));
}

/// Loads B from `shared` with `atom`, and compares each thread's registers with its partition.
fn loads_b(atom: CopyAtom<impl Operand>, mma: TiledMma<impl Operand>, shared: impl Layout) {
    let data: Vec<_> = (0..shared.span().end).collect();
    let (shared, tiled) = (View::new(&data, shared).unwrap(), make_tiled_copy_B(atom, mma));
    let mut registers = vec![mma.get_slice(0).partition_fragment_B(&shared); mma.thread_count()];
    let sources: Vec<_> = tiled.partitions_S(shared).collect();
    // Each lane names one row of 16 bytes.
    assert!(sources.iter().all(|source| source.iter().take(8).copied().eq(source[0]..source[0] + 8)));
    tiled.copy(
        &sources,
        &mut registers.iter_mut().map(|fragment| tiled.retile(fragment.view_mut())).collect::<Vec<_>>(),
    );
    assert!(mma.partitions_B(shared).zip(&registers).all(|(part, fragment)| part.iter().eq(fragment.view().iter())));
}

#[test]
fn ldmatrix_fills_the_fragments_of_an_mma() {
    let (mma, shallow) = (
        layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2, 2), <32, 32, 16>)),
        layout!(make_tiled_mma(SM80_16x8x8_F32F16F16F32_TN)),
    );
    let (along_k, along_n) = (layout!(tile_to_shape(Layout_K_SW128_Atom<u16>, (64, 64))), layout!((64, 32):(1, 72)));
    loads_b(layout!(Copy_Atom<SM75_U32x1_LDSM_N, u16>), shallow, along_k);
    loads_b(layout!(Copy_Atom<SM75_U32x2_LDSM_N, u16>), mma, along_k);
    loads_b(layout!(Copy_Atom<SM75_U32x4_LDSM_N, u16>), mma, along_k);
    loads_b(layout!(Copy_Atom<SM75_U16x2_LDSM_T, u16>), shallow, along_n);
    loads_b(layout!(Copy_Atom<SM75_U16x4_LDSM_T, u16>), mma, along_n);
    loads_b(layout!(Copy_Atom<SM75_U16x8_LDSM_T, u16>), mma, along_n);
}

#[test]
fn stmatrix_stores_the_accumulators_of_a_wgmma() {
    let mma = layout!(make_tiled_mma(SM90_64x32x16_F32F16F16_SS<K, K>));
    let (tiled, tile) = (make_tiled_copy_C(layout!(Copy_Atom<SM90_U32x4_STSM_N, u16>), mma), layout!((64, 32):(32, 1)));
    let (data, mut stored): (Vec<_>, _) = ((0..2048).collect(), vec![0; 2048]);
    let sums: Vec<_> = mma.partitions_C(View::new(&data, tile).unwrap()).map(View::to_fragment).collect();
    let sources: Vec<_> = sums.iter().map(|sum| tiled.retile(sum.view())).collect();
    tiled.copy(&sources, &mut tiled.partitions_D(ViewMut::new(&mut stored, tile).unwrap()).collect::<Vec<_>>());
    assert_eq!(stored, data);
}

#[test]
fn a_partition_of_a_view_is_refused_unless_the_tile_divides_it() {
    let data = [0; 2000];
    let thread = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2, 2))).get_slice(127);
    let copier =
        layout!(make_tiled_copy(Copy_Atom<UniversalCopy<u64>, u32>, (8, 4):(4, 1), (1, 2):(0, 1))).get_slice(31);
    for (rows, columns) in [(32, 16), (64, 16), (31, 16), (32, 17), (48, 16), (8, 8)] {
        let view = View::new(&data, layout!(({rows}, {columns}):({columns}, 1))).unwrap();
        assert_eq!(thread.try_partition_C(view).is_ok(), rows % 32 == 0 && columns % 16 == 0, "{rows}x{columns}");
        assert_eq!(copier.try_partition_S(view).is_ok(), rows % 8 == 0 && columns % 8 == 0, "{rows}x{columns}");
    }
}

#[test]
fn mistakes_in_atoms_are_named() {
    let half = "SM80_16x8x16_F32F16F16F32_TN";
    for (expression, reason) in [
        (format!("partition_C(make_tiled_mma({half}), 32, (16,8):(8,1))"), "has no thread 32"),
        (format!("partition_C(make_tiled_mma({half}), -1, (16,8):(8,1))"), "has no thread -1"),
        (format!("partition_C({half}, 0, (16,8):(8,1))"), "is not a tiled MMA"),
        (format!("make_tiled_mma({half}, (2,2), <48,_,_>)"), "48 is not a multiple of the 32 that the atoms cover"),
        (format!("make_tiled_mma({half}, (2,2):(1,1))"), "skips or repeats a number"),
        (format!("make_tiled_mma({half}, (2,2,2,2))"), "already has a rank above 3"),
        (format!("make_tiled_copy({half}, 32:1)"), "is not a copy atom"),
        ("make_mma_atom((2,2,1), 2:1, (2,1):(1,0), (2,2):(0,1), (2,2):(1,1))".into(), "each index below 4 one place"),
        ("make_mma_atom((2,2,1), 4:1, (2,1):(1,0), (2,2):(0,1), (2,2):(1,2))".into(), "(thread, value) for 4 threads"),
        ("make_mma_atom((2,2), 2:1)".into(), "a static shape and four static layouts"),
        ("make_tiled_copy(Copy_Atom<SM75_U32x4_LDSM_N,half_t>, 16:1, 8:1)".into(), "multiple of the atom's 32"),
        ("make_tiled_copy(Copy_Atom<UniversalCopy<uint128_t>,half_t>, 32:1, 4:1)".into(), "multiple of the atom's 8"),
        ("Copy_Atom<UniversalCopy<half_t>,float>".into(), "each thread moves 16 bits"),
        ("RegisterTile<6,12,8>".into(), "12 is not a multiple"),
        ("SM90_64x12x16_F32F16F16_SS".into(), "unknown atom"),
    ] {
        let error = eval(&expression).unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains("\nhelp: "), "{expression}: {error}");
    }
}

#[test]
fn atoms_and_tensors_print_as_text_that_reads_back() {
    for expression in [
        "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,2), <(16,4):(4,1),_,32>)",
        "make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N,half_t>, make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN))",
        "local_tile(make_identity_tensor((10,(2,7))), (4,2), (2,1))",
        "local_partition(Sw<3,3,3> o (8,64):(64,1), (8,8):(8,1), 9)",
        "apply(make_tensor((4,3):(-1,0)), (3,_))",
    ] {
        let value = eval(expression).unwrap();
        assert_eq!(eval(&format!("{value:#}")).unwrap(), value);
    }
}

#[test]
fn the_simt_iterator_stays_within_shared_memory() {
    let epilogue = SimtEpilogue::new(layout!((4, 8):(8, 1)), layout!(32), layout!(2));
    let (ones, mut shared) = (epilogue.fragment(1), [0; 3 * 72 + 64]);
    let kind = |outcome: Result<(), layout_types::Error>| outcome.unwrap_err().kind();
    assert_eq!(kind(epilogue.iterator(72, 32).map(drop)), ErrorKind::Bounds);
    assert_eq!(kind(epilogue.iterator(31, 0).map(drop)), ErrorKind::Aliasing);
    let lane = epilogue.iterator(72, 31).unwrap();
    for (tile, offset) in [((1, 0), 0), ((0, 1), 1), ((0, 0), -1), ((-1, 0), 0), ((isize::MAX, isize::MAX), isize::MAX)]
    {
        assert_eq!(
            kind({ lane }.add_tile_offset(tile).store_with_pointer_offset(ones.view(), &mut shared, offset)),
            ErrorKind::Bounds
        );
    }
    assert_eq!(kind(lane.store(ones.view().window(3, 0), &mut shared)), ErrorKind::Operand);
    assert_eq!(shared, [0; 280]);

    // Offsets add up before they are checked, and the last lane of the second tile ends the memory.
    { lane }.add_tile_offset((-1, 1)).add_pointer_offset(4 * 72).store(ones.view(), &mut shared).unwrap();
    assert!((0..280).filter(|&offset| shared[offset] == 1).eq([262, 263, 278, 279]));
}

#[test]
fn an_epilogue_rounds_a_ragged_row_up_to_whole_turns() {
    let epilogue = SimtEpilogue::new(layout!((4, 8):(8, 1)), layout!(20), layout!(1));
    assert_eq!(epilogue.thread_values().to_string(), "((8,4),3):((4,1),32)");
    assert_eq!(epilogue.fragment(7).as_slice(), [7; 3]);
}

/// CuTe gave these for a run-time thread.
#[test]
fn a_swizzle_orders_a_fragment_as_in_cute() {
    let thread = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN)).get_slice(3);
    let narrow = thread.partition_fragment_A::<u16, _>(&make_tensor(layout!(Sw<2, 3, 3> o (32, 32):(32, 1))));
    assert_eq!(narrow.view().layout().to_string(), "((2,2,2),2,2):((1,2,4),8,16)");
    let wide =
        eval("partition_fragment_A(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN), 3, Sw<3,3,3> o (32,64):(64,1))");
    assert_eq!(wide.unwrap().to_string(), "((2,2,2),2,(2,2)):((1,2,4),8,(16,32))");
}

#[test]
fn shapes_and_fragments_take_run_time_integers() {
    let mma = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2, 2)));
    assert_eq!(format!("{:#}", mma.partition_shape_C((64, layout!(32)))), "((_2,_2),2,_2)");
    let stages = layout!(tile_to_shape(Sw<3, 3, 3> o (8, 64):(64, 1), (128, 64, 3)));
    let stage = make_tensor(stages).slice((Keep, Keep, 1));
    let fragment = mma.get_slice(37).partition_fragment_A::<u16, _>(&stage);
    assert_eq!(fragment.view().layout().to_string(), "((2,2,2),4,(2,2)):((1,2,4),8,(32,64))");

    let rows = layout!(Sw<1, 0, 1> o 0 o (({3}, 2), 4):((8, 4), 1));
    assert_eq!(format!("{:#}", product_each(rows)), "(6,_4)");
    assert_eq!(rows.unswizzled().size_in_bytes::<f32>(), Dyn(96));
}
