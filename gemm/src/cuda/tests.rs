//! Plans without any CUDA software, kernels with NVRTC, and products with a GPU.

use std::sync::LazyLock;

use half::{bf16, f16};
use layout_types::prelude::*;
use layout_types::{DynLayout, Value};

use super::element::Dtype;
use super::plan::{BUILT_IN, Major, Plan, Swizzle128};
use super::spec::{Spec, Variant, extent};
use super::{DeviceView, DeviceViewMut, Element, Gpu, Multiply, emit, nvrtc};
use crate::{Error, Gemm, suite};

type Swizzle64 = Layout!(Sw<2, 3, 3> o 0 o (8, 32):(32, 1));
type Swizzle32 = Layout!(Sw<1, 3, 3> o 0 o (8, 16):(16, 1));

/// Other tiles, swizzles and arrangements of warpgroups, which the emitter knows nothing about.
static OTHERS: LazyLock<[Plan; 3]> = LazyLock::new(|| {
    [
        Plan::new::<Layout!((128, 192, 64, 3)), Layout!((2, 1):(1, 0)), Swizzle64>(),
        Plan::new::<Layout!((256, 128, 128, 2)), Layout!((2, 1):(1, 0)), Swizzle128>(),
        Plan::new::<Layout!((128, 96, 32, 5)), Layout!((1, 2):(0, 1)), Swizzle32>(),
    ]
});

const MAJORS: [[Major; 2]; 4] =
    [[Major::K, Major::K], [Major::K, Major::Rows], [Major::Rows, Major::K], [Major::Rows, Major::Rows]];

fn plans() -> impl Iterator<Item = &'static Plan> {
    BUILT_IN.iter().chain(&*OTHERS)
}

fn variant(plan: &'static Plan, majors: [Major; 2]) -> Variant {
    Variant { plan, input: Dtype::Bf16, output: Dtype::Bf16, majors, reads_c: false, staged: true }
}

#[test]
fn each_element_of_a_tile_has_one_owner() {
    for plan in plans() {
        let (spec, [rows, columns, ..]) = (Spec::new(variant(plan, MAJORS[0])).unwrap(), plan.extents());
        let [row, column] = &spec.sums;
        let mut owned: Vec<_> = (0..row.size()).map(|sum| (row.at(sum).unwrap(), column.at(sum).unwrap())).collect();
        owned.sort_unstable();
        assert!(owned.into_iter().eq((0..rows).flat_map(|i| (0..columns).map(move |j| (i, j)))), "{plan:?}");
    }
}

#[test]
fn tma_boxes_put_each_element_where_the_layout_says() {
    for (plan, majors) in plans().flat_map(|plan| [(plan, MAJORS[1]), (plan, MAJORS[2])]) {
        for operand in Spec::new(variant(plan, majors)).unwrap().operands {
            let (boxes, tile) = (&operand.boxes, operand.layout.unswizzled().take(0..2).unwrap());
            let one_box = DynLayout::make_layout(boxes.extents).unwrap();
            assert_eq!(one_box.size() * boxes.places.len() as i64, tile.size());
            for (&(start, corner), index) in
                boxes.places.iter().flat_map(|place| (0..one_box.size()).map(move |index| (place, index)))
            {
                let mut within = [index % boxes.extents[0], index / boxes.extents[0]];
                within.swap(0, boxes.inner_mode);
                let element = corner[0] + within[0] + extent(&tile, 0) * (corner[1] + within[1]);
                assert_eq!(tile.at(element).unwrap(), start + index, "{tile}");
            }
        }
    }
}

#[test]
fn stmatrix_rows_are_free_of_bank_conflicts() {
    for plan in plans() {
        let staging = Spec::new(variant(plan, MAJORS[0])).unwrap().staging.unwrap();
        let (swizzle, _) = staging.layout.swizzle().unwrap();
        // Eight threads give the rows of one matrix, and eight 16-byte rows span all the banks.
        for first in (0..staging.rows.size()).step_by(8) {
            let groups = (first..first + 8).map(|thread| swizzle.apply(staging.rows.at(thread).unwrap()) / 8 % 8);
            assert_eq!(groups.fold(0u8, |seen, group| seen | 1 << group), u8::MAX, "{plan:?}");
        }
    }
}

#[test]
fn descriptors_have_the_values_that_the_hardware_was_seen_to_need() {
    let fields = |plan, majors| {
        let descriptor = Spec::new(variant(plan, majors)).unwrap().operands[1].descriptor;
        (16 * (descriptor >> 16 & 0x3fff), 16 * (descriptor >> 32 & 0x3fff), descriptor >> 62)
    };
    assert_eq!(fields(&BUILT_IN[0], MAJORS[0]), (16, 1024, 1));
    assert_eq!(fields(&BUILT_IN[0], MAJORS[3]), (8192, 1024, 1));
    assert_eq!(fields(&OTHERS[0], MAJORS[3]), (4096, 512, 2));
    assert_eq!(fields(&OTHERS[2], MAJORS[0]), (16, 256, 3));
}

#[test]
fn an_invalid_plan_is_refused_by_the_limit_that_it_breaks() {
    type Two = Layout!((2, 1):(1, 0));
    let cases = [
        (
            Plan::new::<Layout!((128, 256, 64, 5)), Two, Swizzle128>(),
            "bytes of shared memory are past the limit of 232448",
        ),
        (Plan::new::<Layout!((256, 256, 64, 2)), Two, Swizzle128>(), "256 sums a thread are past the limit"),
        (Plan::new::<Layout!((64, 64, 64, 2)), Two, Swizzle128>(), "64 rows do not give 2 warpgroups multiples of 64"),
        (
            Plan::new::<Layout!((128, 64, 64, 2)), Layout!((2, 1):(2, 0)), Swizzle128>(),
            "does not number its warpgroups from 0",
        ),
        (
            Plan::new::<Layout!((128, 64, 64, 2)), Two, Layout!(Sw<2, 3, 3> o 0 o (8, 64):(64, 1))>(),
            "is not the 32, 64 or 128-byte swizzle",
        ),
    ];
    for (plan, message) in cases {
        let error = Spec::new(variant(Box::leak(Box::new(plan)), MAJORS[0])).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn large_results_get_large_tiles_and_small_ones_small() {
    let tile = |size| Plan::choose(size, size, 132).tile.take(0..2).unwrap().shape();
    assert_eq!([8192, 4096, 1024, 256].map(tile), [(128, 256), (128, 256), (128, 64), (64, 64)].map(Value::from));
}

/// Set `UPDATE_GOLDEN` to rewrite the file.
#[test]
fn the_emitted_source_matches_its_golden_file() {
    let source = emit::product(&Spec::new(variant(&BUILT_IN[0], MAJORS[1])).unwrap())
        .replace(emit::PRELUDE, "#include \"prelude.cuh\"\n");
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/cuda/emit/golden_product.cu");
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(path, &source).unwrap();
    }
    assert_eq!(source, std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"));
}

mod with_nvrtc {
    use super::*;

    fn compiles_cleanly(source: &str) {
        let compiled = nvrtc::compile(source).unwrap_or_else(|error| panic!("{error}\n{source}"));
        let (log, header) = (&compiled.log, source.split("typedef").next().unwrap());
        let frames: Vec<_> = log.lines().filter(|line| line.contains("stack frame")).collect();
        assert!(!compiled.cubin.is_empty() && !frames.is_empty(), "{header}{log}");
        assert!(
            frames.iter().all(|line| line.ends_with(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")),
            "{header}{log}"
        );
        // The C75xx notes say that `wgmma` was serialised or `setmaxnreg` ignored.
        assert!(!log.contains("C75") && !log.contains("warning"), "{header}{log}");
    }

    fn every_variant_compiles(input: Dtype) {
        for (plan, majors) in BUILT_IN.iter().flat_map(|plan| MAJORS.map(|majors| (plan, majors))) {
            for (output, staged) in [(input, true), (input, false), (Dtype::F32, false)] {
                for reads_c in [false, true] {
                    compiles_cleanly(&emit::product(
                        &Spec::new(Variant { plan, input, output, majors, reads_c, staged }).unwrap(),
                    ));
                }
            }
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn every_bf16_kernel_compiles_without_spills() {
        every_variant_compiles(Dtype::Bf16);
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn every_f16_kernel_compiles_without_spills() {
        every_variant_compiles(Dtype::F16);
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn other_plans_and_the_small_kernels_compile_without_spills() {
        OTHERS
            .iter()
            .zip(&MAJORS[1..])
            .for_each(|(plan, majors)| compiles_cleanly(&emit::product(&Spec::new(variant(plan, *majors)).unwrap())));
        [Dtype::Bf16, Dtype::F16, Dtype::F32]
            .into_iter()
            .for_each(|element| compiles_cleanly(&emit::elementwise(element)));
    }
}

mod with_gpu {
    use super::*;

    /// Runs the suite on whole device buffers, so that their padding is checked too.
    fn passes_the_suite<T: Element + suite::Element, C: Element + suite::Element>(plan: &'static Plan) {
        let gpu = Gpu::new(0).unwrap();
        let stream = gpu.context().default_stream();
        let [rows, columns, depth, stages] = plan.extents().map(|extent| extent as usize);
        suite::check_buffers::<T, C>(
            [&[8, rows, 2 * rows], &[8, columns, columns + 8], &[16, depth, depth * stages]],
            120,
            |gemm, a, b, c| {
                let (left, right, mut sums) =
                    (stream.clone_htod(a.data)?, stream.clone_htod(b.data)?, stream.clone_htod(c.data)?);
                let left = DeviceView::with_origin(left.as_view(), a.origin, a.layout)?;
                let right = DeviceView::with_origin(right.as_view(), b.origin, b.layout)?;
                let mut result = DeviceViewMut::with_origin(sums.as_view_mut(), c.origin, c.layout)?;
                gpu.prepare_with(|_, _| plan, gemm, &left, &right, &result)?.launch_with_new_workspace(
                    &stream,
                    &left,
                    &right,
                    &mut result,
                )?;
                stream.memcpy_dtoh(&sums, c.data)?;
                Ok(stream.synchronize()?)
            },
        );
    }

    macro_rules! suites {
        ($($name:ident: $input:ty => $output:ty, $plan:expr;)*) => {$(
            #[test]
            #[ignore = "needs a Hopper GPU"]
            fn $name() {
                passes_the_suite::<$input, $output>(&$plan);
            }
        )*};
    }

    suites! {
        tile_128x256_bf16: bf16 => bf16, BUILT_IN[0];
        tile_128x256_f16: f16 => f16, BUILT_IN[0];
        tile_128x256_bf16_to_f32: bf16 => f32, BUILT_IN[0];
        tile_128x128: f16 => f16, BUILT_IN[1];
        tile_128x64: bf16 => bf16, BUILT_IN[2];
        tile_64x64: f16 => f16, BUILT_IN[3];
        tile_64x64_f16_to_f32: f16 => f32, BUILT_IN[3];
        swizzle_of_64_bytes: f16 => f16, OTHERS[0];
        two_instructions_a_warpgroup: bf16 => bf16, OTHERS[1];
        swizzle_of_32_bytes_and_warpgroups_side_by_side: f16 => f16, OTHERS[2];
    }

    #[test]
    #[ignore = "needs a Hopper GPU"]
    fn host_views_pass_the_suite() {
        let gpu = Gpu::new(0).unwrap();
        suite::check::<f16, f16>([&[8, 64], &[8, 64], &[64]], |gemm, a, b, c| gpu.run(gemm, a, b, c));
    }

    /// `A[i][p] = left(i, p)` times `B[p][j] = right(p, j)`, both row-major.
    fn product<C: Element>(
        [m, n, k]: [usize; 3],
        left: impl Fn(usize, usize) -> f32,
        right: impl Fn(usize, usize) -> f32,
    ) -> Vec<C>
    where
        f16: Multiply<f16, C>,
    {
        let a: Vec<_> = (0..m * k).map(|index| f16::from_f32(left(index / k, index % k))).collect();
        let b: Vec<_> = (0..k * n).map(|index| f16::from_f32(right(index / n, index % n))).collect();
        let mut c = vec![C::default(); m * n];
        let row_major = |rows: usize, columns: usize| make_ordered_layout((rows, columns), LayoutRight);
        let (a, b) = (View::new(&a, row_major(m, k)).unwrap(), View::new(&b, row_major(k, n)).unwrap());
        Gpu::new(0).unwrap().run(&Gemm::new(), a, b, ViewMut::new(&mut c, row_major(m, n)).unwrap()).unwrap();
        c
    }

    #[test]
    #[ignore = "needs a Hopper GPU"]
    fn blocks_take_many_tiles_over_uneven_bands() {
        for sizes @ [_, n, _] in [[4300, 4104, 130], [2177, 5001, 70]] {
            let c = product::<f16>(sizes, |i, p| f32::from(p == i % 61), |p, j| ((7 * p + j) % 1013) as f32);
            assert!(
                c.iter()
                    .enumerate()
                    .all(|(index, found)| found.to_f32() == ((7 * (index / n % 61) + index % n) % 1013) as f32)
            );
        }
    }

    #[test]
    #[ignore = "needs a Hopper GPU"]
    fn sums_are_kept_in_f32() {
        assert_eq!(product::<f16>([1, 8, 4100], |_, _| 1.0, |_, _| 1.0), [f16::from_f32(4100.0); 8]);
        assert_eq!(
            product::<f16>([8, 8, 8192], |_, p| if p < 4096 { 100.0 } else { -100.0 }, |_, _| 1.0),
            [f16::ZERO; 64]
        );
    }

    #[test]
    #[ignore = "needs a Hopper GPU"]
    fn a_launch_that_does_not_match_is_refused_and_writes_nothing() -> Result<(), Error> {
        let gpu = Gpu::new(0)?;
        let (stream, aligned, odd) = (gpu.context().default_stream(), layout!((8, 8):(8, 1)), layout!((8, 8):(9, 1)));
        let (ones, mut zeros, mut workspace) =
            (stream.clone_htod(&[f16::ONE; 80])?, stream.alloc_zeros::<f16>(64)?, stream.alloc_zeros(1)?);
        let (a, shifted) =
            (DeviceView::new(ones.as_view(), aligned)?, DeviceView::with_origin(ones.as_view(), 1, aligned)?);
        let (padded, mut c) =
            (DeviceView::new(ones.as_view(), odd)?, DeviceViewMut::new(zeros.as_view_mut(), aligned)?);
        for (prepared_for, given, message) in [
            (&a, &padded, "prepared for the layouts"),
            (&a, &shifted, "multiple of 16 bytes"),
            (&padded, &padded, "the workspace has 1 bytes"),
        ] {
            let error = gpu
                .prepare(&Gemm::new(), prepared_for, &a, &c)?
                .launch(&stream, given, &a, &mut c, &mut workspace.as_view_mut())
                .unwrap_err();
            assert!(error.to_string().contains(message), "{error}");
        }
        assert!(DeviceView::new(ones.as_view(), layout!((9, 9):(9, 1))).is_err());
        assert_eq!(stream.clone_dtoh(&zeros)?, [f16::ZERO; 64]);
        Ok(())
    }
}
