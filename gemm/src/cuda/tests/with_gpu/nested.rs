//! Operands with nested modes, and contractions, against the CPU. The inputs are small integers, so the two agree exactly.

use layout_types::prelude::*;
use layout_types::{DynLayout, DynView, DynViewMut};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use super::GPU;
use super::description::integers;
use super::every_choice::{Expected, check_choices};
use crate::cuda::tests::check_all;
use crate::cuda::{Arch, DeviceView, DeviceViewMut, DynDeviceView, DynDeviceViewMut, Gpu, Multiply};
use crate::{Activation, Error, Gemm, bf16, contracted_extents, cpu};

/// A 3 x 3 convolution of two padded images of 9 x 7 pixels. The result goes into the middle of padded images too.
fn check_convolution<T>(channels: usize, from: fn(f32) -> T, arch: Arch, stride: usize) -> Result<(), Error>
where
    T: Multiply<T, f32>,
{
    let (filters, depth) = (40, 9 * channels);
    let patches = layout!(((9, 7, 2), ({3 * channels}, 3)):(({channels}, {11 * channels}, {99 * channels}), (1, {11 * channels})));
    let weights = layout!(({depth}, {filters}):(1, {depth}));
    let pixels = layout!(((9, 7, 2), {filters}):(({filters}, {11 * filters}, {99 * filters}), 1));
    let bias = layout!((1, (5, 8)):(0, (8, 1)));
    let [images, kernels] = [198 * channels, depth * filters].map(|len| integers(1, [len, 1, 1], from).data);
    let before = integers(2, [198 * filters, 1, 1], f32::from).data;

    let layer = Gemm::new().beta(1).activation(Activation::Relu);
    let on_host = layer.clone().bias(View::new(&before, bias)?).residual(View::new(&before, pixels)?);
    let (a, b) = (View::new(&images, patches)?, View::new(&kernels, weights)?);
    let (mut after, mut uploaded) = (before.clone(), before.clone());
    let floats = [images.len(), kernels.len()].map(|len| integers(1, [len, 1, 1], f32::from).data);
    on_host.run(View::new(&floats[0], patches)?, View::new(&floats[1], weights)?, ViewMut::new(&mut after, pixels)?)?;
    let gpu = GPU.with_arch(arch)?;
    gpu.run(&on_host, a, b, ViewMut::new(&mut uploaded, pixels)?)?;
    assert_eq!(uploaded, after);

    let stream = gpu.context().default_stream();
    let (images, kernels, old) =
        (stream.clone_htod(&images)?, stream.clone_htod(&kernels)?, stream.clone_htod(&before)?);
    let (a, b) = (DeviceView::new(images.as_view(), patches)?, DeviceView::new(kernels.as_view(), weights)?);
    let gemm = layer.bias(DeviceView::new(old.as_view(), bias)?).residual(DeviceView::new(old.as_view(), pixels)?);
    check_choices(&gpu, stride, &gemm, [&a, &b], Expected { layout: pixels, before: &before, after: &after })
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn a_convolution_is_a_product_by_every_kernel() -> Result<(), Error> {
    check_convolution(64, bf16::from_f32, Arch::Sm90a, 2)?;
    check_convolution(3, bf16::from_f32, Arch::Sm90a, 7)?;
    check_convolution(6, bf16::from_f32, Arch::Sm80, 3)?;
    check_convolution(32, |x| x as i8, Arch::Sm90a, 9)?;
    check_convolution(20, f32::from, Arch::Sm90a, 4)
}

/// Checks every `stride`th choice for a plain product, whose A and B lie in one buffer.
fn check_product<T>(
    gpu: &Gpu,
    stride: usize,
    (a, b, c): (impl Layout, impl Layout, impl Layout + Sync),
    [input_len, output_len]: [usize; 2],
    from: fn(f32) -> T,
) -> Result<(), Error>
where
    T: Multiply<T, f32> + cpu::Multiply<T, f32> + cpu::Element<Sum = f32>,
{
    let numbers = integers(1, [input_len, 1, 1], from).data;
    let (before, mut after) = (vec![0.5_f32; output_len], vec![0.0; output_len]);
    Gemm::new().run(View::new(&numbers, a)?, View::new(&numbers, b)?, ViewMut::new(&mut after, c)?)?;
    let numbers = gpu.context().default_stream().clone_htod(&numbers)?;
    let (a, b) = (DeviceView::new(numbers.as_view(), a)?, DeviceView::new(numbers.as_view(), b)?);
    check_choices(gpu, stride, &Gemm::new(), [&a, &b], Expected { layout: c, before: &before, after: &after })
}

/// Attention's scores: the batch is (head, sequence), and the keys' depth is nested too.
#[test]
#[ignore = "needs a Hopper GPU"]
fn a_batch_may_be_nested_in_every_kernel() -> Result<(), Error> {
    let queries = layout!(({70}, 64, (3, 2)):(192, 1, (64, 13440)));
    let keys = layout!((({32}, 2), 70, (3, 2)):((1, 96), 192, (32, 13440)));
    let scores = layout!(({70}, 70, (3, 2)):(70, 1, (9800, 4900)));
    check_product(&GPU, 3, (queries, keys, scores), [26880, 29400], bf16::from_f32)
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn the_parts_of_a_deep_k_are_added_into_a_large_nested_c() -> Result<(), Error> {
    let (a, b) = (layout!(({256}, 600):(600, 1)), layout!(({600}, 264):(1, 600)));
    let c = layout!((({16}, 16), (8, 33)):((4224, 264), (1, 8)));
    check_product(&GPU, 17, (a, b, c), [264 * 600, 256 * 264], bf16::from_f32)
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn nested_tf32_may_lie_along_m_in_every_kernel() -> Result<(), Error> {
    let (a, b) = (layout!((({36}, 5), 70):((1, 2520), 36)), layout!(({70}, 260):(1, 72)));
    let c = layout!(({180}, 260):(260, 1));
    for arch in [Arch::Sm90a, Arch::Sm80] {
        check_product(&GPU.with_arch(arch)?.with_tf32(), 1, (a, b, c), [72 * 260, 180 * 260], f32::from)?;
    }
    Ok(())
}

/// The modes in any order in memory, some with gaps and some reversed. The result is the layout, its origin, and a buffer.
fn random_tensor<T: Copy>(extents: &[usize], from: fn(f32) -> T, rng: &mut SmallRng) -> (DynLayout, usize, Vec<T>) {
    let mut order = Vec::from_iter(0..extents.len());
    order.shuffle(rng);
    let (mut strides, mut origin, mut len) = (vec![0; extents.len()], 0, 1);
    for mode in order {
        let is_reversed = rng.random_bool(0.1);
        strides[mode] = if is_reversed { -(len as i64) } else { len as i64 };
        origin += if is_reversed { len * (extents[mode] - 1) } else { 0 };
        len *= extents[mode] + *[0, 0, 0, 1, 8].choose(rng).unwrap();
    }
    let extents = Vec::from_iter(extents.iter().map(|&extent| extent as i64));
    (DynLayout::with_stride(extents, strides).unwrap(), origin, integers(rng.random(), [len, 1, 1], from).data)
}

fn check_contraction<T>(text: &str, seed: u64, from: fn(f32) -> T) -> Result<bool, Error>
where
    T: Multiply<T, f32> + cpu::Multiply<T, f32> + cpu::Element<Sum = f32>,
{
    let rng = &mut SmallRng::seed_from_u64(seed);
    let extent_of: [usize; 26] = std::array::from_fn(|_| *[1, 3, 8, 8, 16, 21].choose(rng).unwrap());
    let mut tensors = text.split([',', '-']);
    let [of_a, of_b] = [(); 2]
        .map(|()| Vec::from_iter(tensors.next().unwrap().bytes().map(|letter| extent_of[usize::from(letter - b'a')])));
    let of_c = contracted_extents(text, &of_a, &of_b)?;
    let [a, b] = [of_a, of_b].map(|extents| random_tensor(&extents, from, rng));
    let [c, residual] = [(); 2].map(|()| random_tensor(&of_c, f32::from, rng));

    let gemm = Gemm::new().alpha(2).beta(-1);
    let mut wanted = c.2.clone();
    let [host_a, host_b] = [&a, &b].map(|(layout, origin, data)| DynView::with_origin(data, *origin, layout.clone()));
    let on_host = gemm.clone().residual(DynView::with_origin(&residual.2, residual.1, residual.0.clone())?);
    on_host.contract(text, host_a?, host_b?, DynViewMut::with_origin(&mut wanted, c.1, c.0.clone())?)?;

    let stream = GPU.context().default_stream();
    let (left, right) = (stream.clone_htod(&a.2)?, stream.clone_htod(&b.2)?);
    let (mut result, added) = (stream.clone_htod(&c.2)?, stream.clone_htod(&residual.2)?);
    GPU.contract_on(
        &stream,
        &gemm.residual(DynDeviceView::with_origin(added.as_view(), residual.1, residual.0)?),
        text,
        &DynDeviceView::with_origin(left.as_view(), a.1, a.0)?,
        &DynDeviceView::with_origin(right.as_view(), b.1, b.0)?,
        &mut DynDeviceViewMut::with_origin(result.as_view_mut(), c.1, c.0)?,
    )?;
    Ok(stream.clone_dtoh(&result)? == wanted)
}

#[test]
#[ignore = "needs a GPU"]
fn contractions_agree_with_the_cpu() {
    let texts =
        ["aebf,dfce->abcd", "bhqd,bhkd->bhqk", "abc,cd->dab", "aijk,ijkb->ab", "iij,j->i", "ab,cd->acbd", "abc,abc->b"];
    let cases = Vec::from_iter(texts.into_iter().cycle().zip(0..6 * texts.len() as u64));
    check_all(&cases, |&(text, seed)| {
        let agrees = if seed % 3 == 0 {
            check_contraction(text, seed, f32::from)
        } else {
            check_contraction(text, seed, bf16::from_f32)
        };
        if agrees.as_ref().is_ok_and(|&agrees| agrees) {
            Ok(())
        } else {
            Err(format!("{text} from seed {seed}: {agrees:?}"))
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn nested_operands_are_tuned_and_prepared_for_their_own_leaves() -> Result<(), Error> {
    let stream = GPU.context().default_stream();
    let (ones, mut result) = (stream.clone_htod(&[1.0_f32; 1 << 14])?, stream.alloc_zeros::<f32>(1 << 14)?);
    let nested = |gap: i64| layout!(((8, 8), 64):((64, {gap}), 1));
    let (a, other) = (DeviceView::new(ones.as_view(), nested(1024))?, DeviceView::new(ones.as_view(), nested(2048))?);
    let mut c = DeviceViewMut::new(result.as_view_mut(), nested(2048))?;
    GPU.tune(&stream, &Gemm::new(), &a, &a, &c)?;
    let product = GPU.prepare(&Gemm::new(), &a, &a, &c)?;
    let mut workspace = stream.alloc_zeros(product.workspace_bytes() + 1)?;
    let refusal = product.launch(&stream, &other, &a, &mut c, &mut workspace.as_view_mut()).unwrap_err();
    assert!(refusal.to_string().ends_with("not f32 in the layout ((8,8),(64),(1)):((64,2048),(1),(0))"), "{refusal}");
    product.launch(&stream, &a, &a, &mut c, &mut workspace.as_view_mut())?;
    assert!(DeviceView::new(ones.as_view(), nested(4096)).is_err());
    assert!(DeviceViewMut::new(result.as_view_mut(), nested(128)).is_err());
    assert_eq!(stream.clone_dtoh(&result)?.iter().filter(|&&sum| sum == 64.0).count(), 64 * 64);
    Ok(())
}
