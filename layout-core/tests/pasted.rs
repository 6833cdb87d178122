//! Text that C++ and Python programs write or print. The dumps in `data/` were printed by CuTe 4.3.5.

#![cfg(feature = "alloc")]

use layout_core::{ErrorKind, eval};

const TILED_MMA: &str = include_str!("data/tiled_mma.txt");
const LDMATRIX_COPY: &str = include_str!("data/ldmatrix_copy.txt");
const MMA: &str = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,2,1), <32,32,16>)";

/// Each as it is pasted, and as it is in the plain notation.
const FORMS: &[(&str, &str)] = &[
    ("(_4,6):(_1,_4)", "(4,6):(1,4)"),
    ("gmem_ptr[32b](0x1000) o (_4,_6):(_1,_4)", "0 o (4,6):(1,4)"),
    ("Sw<1,0,1> o _0 o _3:_1", "Sw<1,0,1> o 3:1"),
    ("Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)", "Sw<3,3,3> o (8,64):(64,1)"),
    ("Sw<3,4,3>_smem_ptr[16b](0x400) o (_8,_64):(_64,_1)", "0 o Sw<3,3,3> o 0 o (8,64):(64,1)"),
    ("ArithTuple(_0,_0) o (_4,_6):(_1@0,_1@1)", "make_identity_tensor((4,6))"),
    ("(_2:_1,_,_4)", "<2:1,_,4>"),
    ("S<3,4,3> o 0 o (10,2):(2,1)", "Sw<3,4,3> o (10,2):(2,1)"),
    ("tensor<ptr<i8, smem, align<1024>> o ((64,1),(8,8)):((1,0),(64,512))>", "0 o ((64,1),(8,8)):((1,0),(64,512))"),
    ("Layout<Shape<_2,Shape<_4,Int<3>>>, Stride<_12,Stride<_3,_1>>>{}", "(2,(4,3)):(12,(3,1))"),
    ("cute::Layout<cute::Shape<cute::_4, cute::C<6>>>{};", "(4,6):(1,4)"),
    ("make_layout(make_shape(4u, Int<2*3>{}), GenRowMajor{})", "(4,6):(6,1)"),
    ("make_layout(make_shape(4, 6), make_stride(E<0>{}, E<1,0>{}))", "(4,6):(1@0,1@0@1)"),
    ("ComposedLayout<Swizzle<2,4,3>, smem_ptr_flag_bits<32>, Layout<_8>>", "Sw<2,2,3> o 8:1"),
    ("make_tensor(make_gmem_ptr(a + 4), make_shape(4, 6), make_stride(6, _1{}))", "4 o (4,6):(6,1)"),
    ("make_tensor(storage.tile.data(), Shape<_4,_6>{})(_, 2)", "8 o (4):(1)"),
    ("local_tile((8,6):(1,8), Tile<_4,_2,_3>{}, make_coord(1, 0, _), Step<_1,X,_1>{})", "4 o (4,3,2):(1,8,24)"),
    ("SM90::GMMA::MMA_64x8x16_F32F16F16_SS<GMMA::Major::K, GMMA::Major::MN>{}", "SM90_64x8x16_F32F16F16_SS"),
    ("Copy_Atom<AutoVectorizingCopyWithAssumedAlignment<128>, float>", "Copy_Atom<UniversalCopy<float>,float>"),
    ("make_layout(select<0,2>(make_shape(4, 5, 6)), stride((4,6):(6,1)))", "(4,6):(6,1)"),
    ("Shape<Int<cosize_v<Layout<_4,_2>>>, Int<decltype(product(Shape<_2,_3>{}))::value>>", "(7,6)"),
    ("layout<0>(group_modes<0,2>(make_tensor(p, Shape<_2,_3,_4>{})))", "(2,3):(1,2)"),
    (
        "partition_fragment_C(make_tiled_mma(UniversalFMA<float>{}, Layout<Shape<_2,_2>>{}), Shape<_8,_4>{})",
        "(1,4,2):(0,1,4)",
    ),
    ("(Sw<2,0,2> o (4,4):(4,1))(1,_)", "apply(Sw<2,0,2> o (4,4):(4,1), (1,_))"),
    ("tAsA : smem_ptr[32b](0x7f00) o (_4,_1):(_32,_0)", "0 o (4,1):(32,0)"),
    ("tensor(raw_ptr(0x1000: f32, generic, align<4>) o (2):(1), data= [[1.5, -2e-3]])", "0 o (2):(1)"),
    ("my tile: (2,3):(3,1)", "(2,3):(3,1)"),
    ("[DSL INFO] gA = tensor<ptr<f32, gmem> o (2,3):(3,1)>", "0 o (2,3):(3,1)"),
    ("(3,4):(4,1) o 2:3", "2:1"),
    ("(12,(4,8)):(59,(13,1)) o <3:4, 8:2>", "(3,(2,4)):(236,(26,1))"),
    ("upcast<16>(ComposedLayout<Swizzle<3,4,3>, smem_ptr_flag, Layout<_8192>>{})", "Sw<3,3,3> o 512:1"),
    ("slice_((None, 1), Layout((4, 6), (6, 1)))", "(4):(6)"),
    ("counting_iter(5) o _4:_1", "5 o 4:1"),
    ("tensor<ptr<f16, smem, align<1024>, S<3,4,3>> o (8,64):(64,1)>", "Sw<3,3,3> o (8,64):(64,1)"),
    ("tensor<(4,0) o (4,6):(1@0,1@1)>", "ArithTuple(4,0) o (4,6):(1@0,1@1)"),
    ("raw_ptr(0x00007f5c: f32, gmem, align<4>) o (4,6):(6,1)", "0 o (4,6):(6,1)"),
    ("cute.make_layout((4, (8 // 2) * 2), stride=(8, 1))", "(4,8):(8,1)"),
    ("cute.size(cute.make_layout(stride=(1, (4, 8)), shape=(4, (2, 3))), mode=[1, 1])", "3"),
    ("cute.make_composed_layout(cute.make_swizzle(1, 0, 1), 0, Layout(3, 1))", "Sw<1,0,1> o 3:1"),
    ("cute.make_tiled_mma(UniversalFMA, permutation_mnk=(2, 2, 1))", "make_tiled_mma(UniversalFMA, (1,1,1), <2,2,1>)"),
    ("cute.make_layout((4, 6))[None, 2].shape[0]", "4"),
    (
        "cute.make_tiled_copy_tv(UniversalCopy<1>, (2,2):(1,2), (1,2):(0,1))",
        "make_tiled_copy(UniversalCopy<1>, (2,2):(1,2), (1,2):(0,1))",
    ),
];

#[track_caller]
fn assert_same(pasted: &str, plain: &str) {
    assert_eq!(eval(pasted), Ok(eval(plain).unwrap()), "{pasted}");
}

#[test]
fn each_form_reads_as_the_plain_notation_however_it_is_spaced() {
    for (pasted, plain) in FORMS {
        assert_same(pasted, plain);
        assert_same(&format!("\u{feff}\t{}\r\n", pasted.replace(' ', "\u{a0}").replace(',', " ,\r\n  ")), plain);
        assert_same(&format!("```cpp\n{pasted}\n```"), plain);
        assert_same(&format!("'{pasted}'"), plain);
    }
    assert_same("Layout<Shape<_4,_6,>, Stride<_6,/* unit */_1,>,>{} // row-major", "(4,6):(6,1)");
    assert_same("（4，6）：（1，4）", "(4,6):(1,4)");
}

/// CuTe gave these for row 3 of a swizzled tile, and the distances of its elements from the tile's start.
#[test]
fn a_pointers_swizzle_acts_on_its_address() {
    let row = "Sw<3,4,3>_smem_ptr[16b](0x55fa1dda6d80) o (_8):(_8)";
    assert_same(&format!("values({row})"), "values(0 o Sw<3,3,3> o 192 o 8:8)");
    assert_eq!(eval(&format!("values({row})")).unwrap().to_string(), "(216,208,200,192,248,240,232,224)");
}

#[test]
fn a_dump_is_the_tiling_that_printed_it() {
    let ldmatrix = format!("make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N,half_t>, {MMA})");
    let cp_async = "make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEALWAYS<uint128_t>,half_t>, (16,8):(8,1), (1,8):(0,1))";
    let (thr_mma, thr_copy) = (include_str!("data/thr_mma.txt"), include_str!("data/thr_copy.txt"));
    for (dump, plain) in [
        (TILED_MMA, MMA),
        (thr_mma, MMA),
        (&TILED_MMA[TILED_MMA.find("MMA_Atom").unwrap()..], "SM80_16x8x16_F32F16F16F32_TN"),
        (LDMATRIX_COPY, &ldmatrix),
        (include_str!("data/cp_async_copy.txt"), cp_async),
    ] {
        assert_same(dump, plain);
        assert_same(&dump.replace('\n', "\r\n").replace(' ', "\u{a0}"), plain);
        assert_same(&dump.replace('\n', " "), plain);
    }
    assert_same(&format!("partition_C({thr_mma}, (32,32):(32,1))"), &format!("partition_C({MMA}, 37, (32,32):(32,1))"));
    assert_same(
        &format!("t = {thr_copy}t.partition_S((32,16):(16,1))"),
        &format!("partition_S({ldmatrix}, 5, (32,16):(16,1))"),
    );
    assert_same(
        &format!("get_layoutC_TV({})", include_str!("data/volta_mma.txt")),
        "(((_2,_2),_2,_2,_2),((_2,_2,_2),(_1,_1))):(((_1,_32),_128,_8,_4),((_16,_2,_64),(_0,_0)))",
    );
}

/// Python spells the labels its own way, and leaves out the reference layout.
#[test]
fn pythons_dumps_partition_as_the_tilings_that_printed_them() {
    let copy = |of, atom| format!("make_tiled_copy_{of}(Copy_Atom<{atom},half_t>, {MMA})");
    let tilings = [
        (MMA.into(), "ABC"),
        (copy("A", "SM75_U32x4_LDSM_N"), "SD"),
        (copy("A", "SM75_U16x8_LDSM_T"), "SD"),
        (copy("C", "SM90_U32x4_STSM_N"), "SD"),
        ("make_tiled_copy(Copy_Atom<UniversalCopy<uint128_t>,float>, (4,32):(32,1), (1,4):(0,1))".into(), "SD"),
    ];
    let dumps: Vec<_> = include_str!("data/python_dumps.txt").split("Tiled ").skip(1).collect();
    assert_eq!(dumps.len(), tilings.len());
    for (dump, (plain, operands)) in dumps.iter().zip(tilings) {
        for operand in operands.chars() {
            let part = |tiling: &str| format!("values(partition_{operand}({tiling}, 77, (64,128):(128,1)))");
            assert_same(&part(&format!("Tiled {dump}")), &part(&plain));
        }
    }
}

const CPP: &str = r#"
    #include <cute/tensor.hpp>
    using namespace cute;
    using Element = cutlass::half_t;
    constexpr int kRows = 64, kColumns = kRows / sizeof(Element);  // of one stage
    using Atom = decltype(composition(Swizzle<2,3,3>{},
                                      Layout<Shape <_8,Int<kColumns>>, Stride<Int<kColumns>,_1>>{}));
    using TiledMMA = TiledMMA<MMA_Atom<SM80_16x8x16_F32F16F16F32_TN>, Layout<Shape<_2,_2,_1>>, Tile<_32,_32,_16>>;
    extern __shared__ char smem[];
    float* unused = reinterpret_cast<float*>(smem);
    Tensor sA = make_tensor(make_smem_ptr(reinterpret_cast<Element*>(smem)), tile_to_shape(Atom{}, Shape<Int<kRows>,_32>{}));
    TiledMMA tiled_mma;
    auto thr_mma = tiled_mma.get_slice(37);
    __syncthreads();
    auto tAsA = thr_mma.partition_A(sA);
    print("tAsA: "); print(tAsA); print("\n");
"#;

const PYTHON: &str = r#"
import cutlass.cute as cute

@cute.kernel
def kernel(a: cute.Tensor, columns: int = 4):
    tidx, _, _ = cute.arch.thread_idx()
    rows = 64 // 2  # of a block
    shape = (rows, 256)
    tiles = cute.zipped_divide(cute.make_layout(shape, stride=(256, 1)), tiler=(4, 64))
    counts = cute.shape(tiles)[1]
    print(f"counts: {counts}")
"#;

#[test]
fn statements_name_values_for_the_last() {
    assert_same(CPP, &format!("partition_A({MMA}, 37, tile_to_shape(Sw<2,3,3> o (8,32):(32,1), (64,32)))"));
    assert_same(PYTHON, "(8,4)");
    assert_same("size = 4; size = size + size(size:1); size:2", "8:2");
    assert_same("gA: (4,6):(1,4)\ntA: (2,3):(1,2)\nlocal_partition(gA, tA, 3)", "5 o (2,2):(2,12)");
}

#[test]
fn what_cannot_be_known_is_named_and_placed() {
    let (cut_short, edited) =
        (&TILED_MMA[..TILED_MMA.find("  LayoutC").unwrap()], TILED_MMA.replace("_32,_64,_0", "_16,_64,_0"));
    for (text, guilty, message) in [
        ("(?,64):(?{div=4},1)", "?", "write the number"),
        ("(8,?{i32 div=8}):(1,8)", "?{i32 div=8}", "write the number"),
        ("Layout<Shap<_4>>", "Shap", "the nearest is `Shape`"),
        ("tile = 4:1; size(tiles)", "tiles", "the nearest is `tile`"),
        ("local_tile(gA, (4,4), (0,0))", "gA", "name it first"),
        ("M:1", "M", "unknown name `M`"),
        ("SM100_MMA_MXF4_SS<A, B, C, 128, 8, UMMA::Major::K>{}", "SM100_MMA_MXF4_SS", "unknown atom"),
        ("Copy_Atom<SM90_TMA_LOAD, half_t>", "SM90_TMA_LOAD", "write make_tma_atom"),
        ("cute.nvgpu.tcgen05.Ld32x32bOp(3)", "Ld32x32bOp", "unknown atom"),
        ("SM100_MMA_S8_SS<int8_t, int8_t, int, 96, 8>", "SM100_MMA_S8_SS<int8_t, int8_t, int, 96, 8>", "no tcgen05"),
        ("cute.make_layout(4, strides=1)", "strides", "the nearest is `stride`"),
        ("local_partition(8:1, 4:1, threadIdx.x)", "threadIdx.x", "stands for any thread"),
        ("size((0 o ?:1).layout())", "?", "write the number"),
        ("Int<values(4:1)>", "values(4:1)", "can only come last"),
        (&TILED_MMA.replace("(_32,_2,_2,_1)", "(_32,?,_2,_1)"), "?", "write the number"),
        ("4:1\n5:1", "5", "expected the end"),
        ("4:1 /* unit", "/*", "never closed"),
        ("Int<8 / 0>", "8 / 0", "cannot divide 8 by 0"),
        ("Int<4611686018427387904 * 2>", "4611686018427387904 * 2", "does not fit"),
        ("make_coord(gmem_ptr[8b](0x10))", "gmem_ptr[8b](0x10)", "a pointer alone has no value"),
        ("Sw<3,4,3> o smem_ptr(0x400) o 8:1", "Sw<3,4,3>", "the width of these elements is not known"),
        ("Sw<1,0,1> o smem_ptr[16b](unset) o 8:1", "Sw<1,0,1>", "splits elements of 16 bits"),
        ("Sw<0,0,0> o smem_ptr[128b](0x40) o 8:?", "?", "write the number"),
        (cut_short, "", "this dump has no LayoutC_TV"),
        (&edited, "(_32,_2,_2,_1):(_1,_16,_64,_0)", "is not a tiling of the atom's threads"),
        (&[TILED_MMA; 2].concat(), "ThrLayoutVMNK", "one dump at a time"),
        ("TiledMMA\n  TiledThr: (_2,_2,_1):(_1,_2,_0)", "TiledThr", "no dump has this field"),
    ] {
        let error = eval(text).unwrap_err();
        let place = error.position().unwrap();
        assert!(error.to_string().contains(message) && &text[place.clone()] == guilty, "{text}: {error} at {place:?}");
    }
}

#[test]
fn programs_that_grow_are_refused_by_a_limit() {
    for text in [
        format!("a = 1;{}a", "a = (a, a);".repeat(100)),
        format!("a = 1:1;{}a", "a = flatten(a);".repeat(3000)),
        format!("1{}", "+1".repeat(30_000)),
        format!("a = 1:1; a{}", ".layout".repeat(9000)),
        format!("{}1{}", "(".repeat(60), format!("){}", "*1".repeat(60)).repeat(60)),
        "[".repeat(50_000),
        "ThrID: (".repeat(8000),
        "f{".repeat(30_000),
        format!("int n;{}", "{".repeat(30_000)),
        format!("int n;{}n;", "if (1) ".repeat(9000)),
        format!("n = 1\n{}n", "-".repeat(30_000).replace("--", "- ")),
        "def f(n):\n  return f(n) + f(n)\nf(1)".into(),
        (1..40).fold("#define M0 1\n".to_string(), |text, n| text + &format!("#define M{n} M{0}+M{0}\n", n - 1))
            + "M39",
        (1..40).fold("int f0() { return 1; }".to_string(), |text, n| {
            text + &format!("int f{n}() {{ return f{0}() + f{0}(); }}", n - 1)
        }),
        "cute.make_layout((1,) * 1000000000)".into(),
        (0..2000).fold("int n = 1;".to_string(), |text, n| text + &format!("int& r{n} = n;")) + &"n = 2;".repeat(5000),
    ] {
        assert_eq!(eval(&text).unwrap_err().kind(), ErrorKind::Limit, "{text:.40}");
    }
}

/// Splices pieces of the forms into each other. Whatever results is a value, or an error with a place in the text.
#[test]
fn mangled_text_never_panics() {
    let programs = [
        include_str!("data/cpp_programs.txt"),
        include_str!("data/python_programs.txt"),
        include_str!("data/tma_programs.txt"),
    ];
    let programs = programs.iter().flat_map(|file| file.split("=>")).filter_map(|case| Some(case.split_once('\n')?.1));
    let others = programs.filter(|program| !program.is_empty()).chain([CPP, PYTHON, TILED_MMA, LDMATRIX_COPY]);
    let texts: Vec<_> = FORMS.iter().map(|(pasted, _)| *pasted).chain(others).collect();
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for _ in 0..std::env::var("FUZZ_ROUNDS").map_or(20_000, |rounds| rounds.parse().unwrap()) {
        let mut text = texts[below(texts.len())].to_string();
        for _ in 0..=below(3) {
            let other = texts[below(texts.len())];
            let (at, from) = (below(text.len() + 1), below(other.len()));
            let (end, to) = (text.len().min(at + below(6)), other.len().min(from + below(12)));
            text.replace_range(at..end, &other[from..to]);
        }
        let result = std::panic::catch_unwind(|| eval(&text)).unwrap_or_else(|_| panic!("{text}"));
        assert!(result.err().is_none_or(|error| text.get(error.position().unwrap()).is_some()), "{text}");
    }
}

/// Each line of the table has names, and the atom that C++ CuTe 4.7 gives all of them.
#[test]
fn each_atom_has_cutes_layouts() {
    for (names, atom) in include_str!("data/atoms.tsv").lines().filter_map(|line| line.split_once('\t')) {
        for name in names.split(' ') {
            assert_eq!(eval(name).unwrap().to_string(), atom, "{name}");
        }
    }
}

#[test]
fn a_table_under_a_printed_layout_is_passed_over() {
    assert_same("ptr[32b](0x50) o (_2,_2):(_1,_2):\n  1.00e+00  3.00e+00\n  2.00e+00 -4.00e-01\n", "0 o (2,2):(1,2)");
    assert_same("(_1,_2):(_0,_1)\n      0   1\n    +---+---+\n 0  | 0 | 1 |\n    +---+---+\n", "(1,2):(0,1)");
}
