//! The run-time tensors and atoms, against the notation and against their laws.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use crate::rules::{pair, thread_coordinate};
use crate::term::context::{Context, FEW_CELLS, Stage};
use crate::term::{Kind, NIL, ONE, TWO, Term, fault, mode};
use crate::{CopySide, DynCopyAtom, DynLayout, DynMmaAtom, DynTensor, DynTiledCopy, DynTiledMma, MmaOperand};
use crate::{DynSwizzle, Error, ErrorKind, Value, eval};

/// Plain, padded, swizzled, nested and ragged tiles.
const TILES: [&str; 5] = [
    "(64,32):(32,1)",
    "(64,64,2):(1,68,8192)",
    "Sw<3,3,3> o 8 o (64,64):(64,1)",
    "((8,8),(16,2)):((16,256),(1,128))",
    "(40,24):(24,1)",
];

/// Checks that `all` holds, at some of its threads, the offsets that `part_of` gives each.
fn assert_holds_each_part(all: &DynLayout, threads: usize, part_of: impl Fn(usize) -> Result<DynTensor, Error>) {
    assert_eq!(all.unswizzled().get(&[0]).unwrap().size(), threads as i64, "{all}");
    // Each bit of a thread's number is tried alone, and then all of them together.
    for thread in (0..threads.ilog2()).map(|bit| 1 << bit).chain([0, threads - 1]) {
        let part = part_of(thread).unwrap();
        let values = 0..all.size() / threads as i64;
        let held: Vec<_> = values.map(|value| all.at(thread as i64 + threads as i64 * value).unwrap()).collect();
        assert_eq!(held, part.offsets().unwrap().collect::<Vec<_>>(), "thread {thread} of {all}");
    }
}

#[test]
fn an_mmas_partition_layout_holds_each_threads_part() {
    for text in [
        "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,2,1):(2,1,0), <32,32,16>)",
        "make_tiled_mma(SM80_16x8x8_F32TF32TF32F32_TN, (1,2,2))",
        "make_tiled_mma(UniversalFMA, (4,8,1):(8,1,0), <(4,4):(4,1),(8,2):(2,1),1>)",
        "make_tiled_mma(SM90_64x32x16_F32F16F16_RS)",
    ] {
        let mma: DynTiledMma = text.parse().unwrap();
        for (tile, operand) in TILES.iter().flat_map(|tile| MmaOperand::ALL.map(|operand| (tile, operand))) {
            let tile: DynLayout = tile.parse().unwrap();
            let all = mma.partition_layout(operand, &tile).unwrap();
            let part_of = |thread| mma.get_slice(thread).partition(operand, &tile);
            assert_holds_each_part(&all, mma.thread_count().unwrap(), part_of);
        }
    }
}

#[test]
fn a_copys_partition_layout_holds_each_threads_part() {
    for text in [
        "make_tiled_copy(Copy_Atom<UniversalCopy<u128>, f16>, (16,2):(2,1), (1,8):(0,1))",
        "make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, f16>, make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,2)))",
        "make_tiled_copy_impl(Copy_Atom<UniversalCopy<f32>, f32>, (8,2):(2,1), <4:2,4>)",
    ] {
        let copy: DynTiledCopy = text.parse().unwrap();
        for (tile, side) in TILES.iter().flat_map(|tile| CopySide::ALL.map(|side| (tile, side))) {
            let tile: DynLayout = tile.parse().unwrap();
            let all = copy.partition_layout(side, &tile).unwrap();
            let part_of = |thread| copy.get_slice(thread).partition(side, &tile);
            assert_holds_each_part(&all, copy.thread_count().unwrap(), part_of);
        }
    }
}

#[test]
fn partition_layout_refuses_gaps_in_a_tile_or_in_the_threads() {
    let matrix = DynLayout::make_layout((16, 16)).unwrap();
    for (text, reason) in [
        ("make_tiled_mma(UniversalFMA, (4,1,1), <4:2,1,1>)", "4:2 is not a permutation"),
        ("make_tiled_mma(UniversalFMA, (4,1,1):(2,0,0))", "cannot count the threads"),
    ] {
        let error = text.parse::<DynTiledMma>().unwrap().partition_layout(MmaOperand::C, &matrix).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn atoms_by_shape_are_the_atoms_by_name() {
    for (shape, bits, name) in [
        ([8, 8, 4], 64, "SM80_8x8x4_F64F64F64F64_TN"),
        ([16, 8, 4], 64, "SM90_16x8x4_F64F64F64F64_TN"),
        ([16, 8, 16], 64, "SM90_16x8x16_F64F64F64F64_TN"),
        ([16, 8, 8], 32, "SM80_16x8x8_F32TF32TF32F32_TN"),
        ([16, 8, 32], 8, "SM89_16x8x32_F32E4M3E4M3F32_TN"),
    ] {
        assert_eq!(DynMmaAtom::mma_sync(shape, bits).unwrap(), name.parse().unwrap());
    }
    assert_eq!(DynMmaAtom::wgmma_rs(256, 32).unwrap(), "SM90_64x256x8_F32TF32TF32_RS".parse().unwrap());
    assert_eq!(DynCopyAtom::universal_copy(128).unwrap(), "SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>".parse().unwrap());
    assert_eq!(DynLayout::k_major_atom(16, 8).unwrap(), "Layout_K_INTER_Atom<int8_t>".parse().unwrap());
}

#[test]
fn a_swizzle_is_read_back_as_it_prints() {
    let swizzle = DynSwizzle::new(2, 4, -3).unwrap();
    assert_eq!(swizzle.to_string(), "Sw<2,4,-3>");
    assert_eq!(swizzle.to_string().parse(), Ok(swizzle));
}

#[test]
fn bad_operands_are_refused_by_name() {
    let mma = DynTiledMma::make_tiled_mma(&DynMmaAtom::universal_fma(), (2, 2)).unwrap();
    let matrix = DynLayout::make_layout((4, 4)).unwrap();
    let far = DynTensor::with_origin(i64::MAX, &matrix).unwrap();
    let refusals = [
        (DynMmaAtom::named("SM80_16x8x16_F32F16F16F32").err(), "the nearest is `SM80_16x8x16_F32F16F16F32_TN`"),
        (DynMmaAtom::named("SM75_U32x4_LDSM_N").err(), "unknown MMA atom"),
        (DynMmaAtom::named("SM90_64x40x32_S32S8S8_SS").err(), "unknown MMA atom"),
        (DynCopyAtom::named("UniversalCopy").err(), "needs a width"),
        (DynMmaAtom::mma_sync([16, 8, 16], 32).err(), "no mma.sync has the shape 16x8x16"),
        (DynMmaAtom::wgmma_ss(12, 16).err(), "no wgmma has N = 12"),
        (DynMmaAtom::wgmma_ss(64, 0).err(), "elements of 0 bits"),
        (DynLayout::k_major_atom(48, 16).err(), "lines of 48 bytes"),
        (DynLayout::k_major_atom(64, 0).err(), "elements of 0 bits"),
        (DynLayout::k_major_atom(16, 256).err(), "elements of 256 bits"),
        (DynLayout::mn_major_atom(16, 24).err(), "elements of 24 bits"),
        (DynSwizzle::try_from(Value::from(3)).err(), "3 is not a swizzle"),
        (DynCopyAtom::universal_copy(32).unwrap().recast(0).err(), "elements of 0 bits"),
        (DynTiledMma::try_from(Value::from(&matrix)).err(), "(4,4):(1,4) is not a tiled MMA"),
        (mma.get_slice(4).partition_C(&matrix).err(), "thread 4"),
        (mma.get_slice(usize::MAX).partition_C(&matrix).err(), "cannot partition"),
        (mma.get_slice(0).partition_C((4, 4)).err(), "is not a layout"),
        (far.slice((Value::KEEP, 4)).err(), "cannot slice"),
        (DynTensor::make_identity_tensor((4, 4)).unwrap().at(0).err(), "holds coordinates"),
    ];
    for (error, reason) in refusals {
        let message = error.expect(reason).to_string();
        assert!(message.contains(reason), "{message}");
    }
    assert_eq!(far.at(1).unwrap_err().kind(), ErrorKind::Overflow);
    assert_eq!(far.offsets().err().map(|error| error.kind()), Some(ErrorKind::Overflow));
}

#[test]
fn each_thread_of_a_layout_with_gaps_gets_its_own_place() {
    assert_eq!(eval("values(local_partition((2,2):(10,1), (2,2):(1,3), 3))").unwrap().to_string(), "(1)");
    let mut accepted = 0;
    for [a, b, c] in (0..8 * 8 * 8).map(|index| [index % 8, index / 8 % 8, index / 64 * 2]) {
        let threads = format!("(2,(3,2)):({a},({b},{c}))");
        let layout: DynLayout = threads.parse().unwrap();
        // The tensor has the threads' shape, so a thread's only element is its index in the layout of threads.
        let part = |thread| eval(&format!("values(local_partition((2,6):(1,2), {threads}, {thread}))"));
        if let Err(error) = part(0) {
            assert!(error.to_string().contains("overlap or interleave"), "{error}");
            continue;
        }
        accepted += 1;
        for thread in -1..=layout.at(11).unwrap() + 1 {
            match (0..12).find(|&index| layout.at(index).unwrap() == thread) {
                Some(index) => {
                    assert_eq!(part(thread).unwrap().to_string(), format!("({index})"), "{thread} of {threads}");
                    let coordinate = eval(&format!("idx2crd({thread}, (2,(3,2)), ({a},({b},{c})))")).unwrap();
                    assert_eq!(eval(&format!("crd2idx({coordinate}, (2,(3,2)))")).unwrap(), index.into());
                }
                None => assert!(part(thread).unwrap_err().to_string().contains(&format!("has no thread {thread}"))),
            }
        }
    }
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn an_mma_with_gaps_between_its_threads_has_parts_but_no_tv_layout() {
    let mma = "make_tiled_mma(UniversalFMA, (2,2,1):(1,3,0))";
    let part = |thread| eval(&format!("values(partition_C({mma}, {thread}, (2,2):(10,1)))"));
    assert_eq!([0, 1, 3, 4].map(|thread| part(thread).unwrap().to_string()), ["(0)", "(10)", "(1)", "(11)"]);
    assert!(part(2).unwrap_err().to_string().contains("has no thread 2"));
    assert!(eval(&format!("get_layoutC_TV({mma})")).unwrap_err().to_string().contains("skips or repeats a number"));
    assert!(eval("get_layoutC_TV(make_tiled_mma(UniversalFMA, (2,2,1):(1,4,0)))").is_ok());
}

#[test]
fn a_thread_that_run_time_strides_hide_is_not_called_missing() {
    let refusal = |stride, thread| {
        let mut cells = [(NIL, NIL); FEW_CELLS];
        let cx = &mut Context::new(&mut cells, Stage::Running);
        let run_time = |payload| Term { kind: Kind::RunTime, payload };
        let threads = pair(mode(Term::known(3), ONE, cx), mode(TWO, run_time(stride), cx), cx);
        thread_coordinate(threads, run_time(thread), cx);
        cx.refusal.map(|refusal| refusal.fault.reason)
    };
    assert_eq!(refusal(3, 4), None);
    assert_eq!(refusal(4, 2), None);
    assert_eq!(refusal(4, 4), Some(fault::RUN_TIME_THREAD_GAPS.reason));
    assert_eq!(refusal(2, 4), Some(fault::THREADS_OVERLAP.reason));
    for missing in [-1, 3, 7] {
        assert_eq!(refusal(4, missing), Some(fault::NO_SUCH_THREAD.reason));
    }
}
