//! What goes beyond BLAS: 16-bit weights, bytes, fused epilogues and nested modes.

use anyhow::{Result, ensure};
use layout_cpu_benchmark::aligned::Aligned;
use layout_cpu_benchmark::race::{race, seconds};
use layout_cpu_benchmark::report::Report;
use layout_gemm::cpu::{Cpu, Element, Multiply};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, DynView, DynViewMut, Gemm, bf16, f16};

use crate::case::Case;
use crate::crates;
use crate::libraries::{DnnlBytes, Libraries, function};

const SHAPES_AGREE: &str = "the shapes agree";

/// One row by prepacked weights, against each peer's f32 product with the weights in either order.
fn one_row<W: Element + Into<f32>>(libraries: &Libraries, round: fn(f32) -> W, name: &str) -> Result<f64>
where
    f32: Multiply<W, f32>,
{
    let cases = [false, true].map(|transposed| Case { sizes: [1, 4096, 4096], transposed: [false, transposed] });
    let ([a, mut b], [a_layout, b_layout, c_layout]) = (cases[0].inputs::<f32>(), cases[0].layouts());
    let (cpu, weights) = (Cpu::new().serial(), Vec::from_iter(b.iter().copied().map(round)));
    b.iter_mut().zip(&weights).for_each(|(wide, &narrow)| *wide = narrow.into());
    let (packed, row, mut c) =
        (cpu.pack(View::new(&weights, b_layout)?)?, View::new(&a, a_layout)?, Aligned::filled(4096, f32::NAN));

    let mut peers = Vec::new();
    for case in cases {
        peers.extend(
            libraries.contestants(case, 1)?.into_iter().chain(crates::contestants(case, 1)).map(|peer| (case, peer)),
        );
    }
    let run = |contestant: usize, c: &mut [f32]| match contestant {
        0 => cpu.run(&Gemm::new(), row, &packed, ViewMut::new(c, c_layout).expect(SHAPES_AGREE)).expect(SHAPES_AGREE),
        _ => peers[contestant - 1].1.1(&a, &b, c),
    };
    let mut first = Vec::new();
    for (contestant, (case, who)) in
        [(cases[0], "layout-gemm")].into_iter().chain(peers.iter().map(|(case, peer)| (*case, peer.0))).enumerate()
    {
        c.fill(f32::NAN);
        first.push(seconds(|| run(contestant, &mut c)));
        case.verify(who, [&a, &b, &c])?;
    }
    let outcome = race(&first, 1, |contestant, count| (0..count).for_each(|_| run(contestant, &mut c)))?;
    Ok(Report::row(&format!("1x4096x4096, prepacked {name}"), cases[0].flops(), peers[outcome.peer - 1].1.0, &outcome))
}

/// With `bits` of 8, oneDNN saturates unless the CPU has VNNI, so only our result is checked.
fn bytes<A: Multiply<i8, i32> + Into<i32>>(
    libraries: &Libraries,
    from: fn(f32) -> A,
    name: &str,
    bits: u32,
) -> Result<f64> {
    const SIZE: usize = 1024;
    let (case, limit) = (Case::plain([SIZE; 3]), (1 << (bits - 1)) as f32 - 1.0);
    let ([a, b], [layout, ..], cpu) = (case.inputs::<f32>(), case.layouts(), Cpu::new().serial());
    let a = Aligned::new(a.len(), a.iter().map(|&x| from(x)));
    let b = Aligned::new(b.len(), b.iter().map(|&x| (limit / 3.0 * x).clamp(-limit, limit) as i8));
    let (left, right) = (View::new(&a, layout)?, View::new(&b, layout)?);
    // SAFETY: this is the function's C signature.
    let peer = unsafe { function::<DnnlBytes<A>>(&libraries.onednn, &format!("dnnl_gemm_{name}s8s32"))? };
    let (n, zero) = (SIZE as i64, A::default());
    #[rustfmt::skip]
    let run = |contestant: usize, c: &mut [i32]| match contestant {
        0 => cpu.run(&Gemm::new(), left, right, ViewMut::new(c, layout).expect(SHAPES_AGREE)).expect(SHAPES_AGREE),
        // SAFETY: the matrices have these sizes.
        _ => _ = unsafe { peer(b'N', b'N', b'F', n, n, n, 1.0, a.as_ptr(), n, zero, b.as_ptr(), n, 0, 0.0, c.as_mut_ptr(), n, &0) },
    };
    let [mut ours, mut theirs] = [1, 2].map(|value| Aligned::filled(SIZE * SIZE, value));
    let first = [seconds(|| run(0, &mut ours)), seconds(|| run(1, &mut theirs))];
    let exact = |index: usize| {
        (0..SIZE).map(|step| left[(index / SIZE, step)].into() * i32::from(right[(step, index % SIZE)])).sum()
    };
    ensure!((0..SIZE * SIZE).step_by(1009).all(|index| ours[index] == exact(index)), "our product of bytes is wrong");
    let agrees = ours[..] == theirs[..];
    ensure!(agrees || bits == 8, "the products of bytes differ");
    let outcome = race(&first, 1, |contestant, count| (0..count).for_each(|_| run(contestant, &mut ours)))?;
    let work = format!("{} x i8 of {bits} bits, {case}", std::any::type_name::<A>());
    Ok(Report::row(&work, case.flops(), if agrees { "oneDNN" } else { "oneDNN, which is wrong" }, &outcome))
}

/// Races `special` against our plain product, once `expected` has turned the plain result into the special one.
fn against_plain(
    work: &str,
    case: Case,
    [a, b]: &[Aligned<f32>; 2],
    special: impl Fn(&Cpu, &mut [f32]) -> Result<()>,
    expected: impl Fn(&[f32], usize) -> f32,
) -> Result<f64> {
    let ([a_layout, b_layout, c_layout], cpu) = (case.layouts(), Cpu::new().serial());
    let (left, right) = (View::new(a, a_layout)?, View::new(b, b_layout)?);
    let run = |contestant: usize, c: &mut [f32]| match contestant {
        0 => special(&cpu, c).expect(SHAPES_AGREE),
        _ => cpu.run(&Gemm::new(), left, right, ViewMut::new(c, c_layout).expect(SHAPES_AGREE)).expect(SHAPES_AGREE),
    };
    let [mut c, mut plain] = [(); 2].map(|()| Aligned::filled(c_layout.size(), f32::NAN));
    let first = [seconds(|| run(0, &mut c)), seconds(|| run(1, &mut plain))];
    case.verify("layout-gemm", [a, b, &plain])?;
    ensure!(
        c.iter().enumerate().all(|(index, found)| (found - expected(&plain, index)).abs() < 2e-3),
        "{work} is wrong"
    );
    let outcome = race(&first, 1, |contestant, count| (0..count).for_each(|_| run(contestant, &mut c)))?;
    Ok(Report::row(work, case.flops(), "our plain product", &outcome))
}

/// Our product of bf16, against ours of the same numbers in f32.
fn brain_floats() -> Result<f64> {
    let case = Case::plain([1024; 3]);
    let (mut inputs, [square, ..]) = (case.inputs::<f32>(), case.layouts());
    let [a, b] = inputs.each_ref().map(|wide| Aligned::new(wide.len(), wide.iter().copied().map(bf16::from_f32)));
    inputs.iter_mut().flat_map(|wide| wide.iter_mut()).for_each(|x| *x = bf16::from_f32(*x).into());
    let (a, b) = (View::new(&a, square)?, View::new(&b, square)?);
    let special = |cpu: &Cpu, c: &mut [f32]| Ok(cpu.run(&Gemm::new(), a, b, ViewMut::new(c, square)?)?);
    against_plain("bf16 1024x1024x1024", case, &inputs, special, |plain, index| plain[index])
}

fn fused() -> Result<f64> {
    let case = Case::plain([512, 3072, 768]);
    let (inputs, [a_layout, b_layout, c_layout]) = (case.inputs::<f32>(), case.layouts());
    let (a, b, bias) = (View::new(&inputs[0], a_layout)?, View::new(&inputs[1], b_layout)?, &inputs[0][..3072]);
    let layer = Gemm::new().bias(View::new(bias, layout!(3072:1))?).activation(Activation::Gelu);
    // The tanh form is within 5e-4 of the exact one.
    let gelu = |x: f32| x / 2.0 * (1.0 + (0.797_884_6 * (x + 0.044_715 * x.powi(3))).tanh());
    let special = |cpu: &Cpu, c: &mut [f32]| Ok(cpu.run(&layer, a, b, ViewMut::new(c, c_layout)?)?);
    against_plain("512x3072x768 with bias and GELU", case, &inputs, special, |plain, index| {
        gelu(plain[index] + bias[index % 3072])
    })
}

/// `C[a,b,c,d] = A[a,e,b,f] * B[d,f,c,e]`, of row-major tensors whose every extent is 32: with nested modes that
/// are written out, and as text.
fn contraction() -> Result<[f64; 2]> {
    let case = Case::plain([1024; 3]);
    let (inputs, [square, ..]) = (case.inputs::<f32>(), case.layouts());
    // The modes are ((b,a),(f,e)) and ((f,e),(d,c)).
    let a_layout = layout!(((32, 32), (32, 32)):((32, 32768), (1, 1024)));
    let b_layout = layout!(((32, 32), (32, 32)):((1024, 1), (32768, 32)));
    let [mut a, mut b] = [(); 2].map(|()| Aligned::filled(square.size(), 0.0));
    copy(View::new(&inputs[0], square)?, ViewMut::new(&mut a, a_layout)?);
    copy(View::new(&inputs[1], square)?, ViewMut::new(&mut b, b_layout)?);
    let as_text = |cpu: &Cpu, c: &mut [f32]| {
        let (a, b) = (DynView::row_major(&a, &[32; 4])?, DynView::row_major(&b, &[32; 4])?);
        Ok(cpu.contract(&Gemm::new(), "aebf,dfce->abcd", a, b, DynViewMut::row_major(c, &[32; 4])?)?)
    };
    let (a, b) = (View::new(&a, a_layout)?, View::new(&b, b_layout)?);
    let nested = |cpu: &Cpu, c: &mut [f32]| Ok(cpu.run(&Gemm::new(), a, b, ViewMut::new(c, square)?)?);
    let same = |plain: &[f32], index: usize| plain[index];
    Ok([
        against_plain("contraction abcd = aebf * dfce, extents 32", case, &inputs, nested, same)?,
        against_plain("the same, given as text", case, &inputs, as_text, same)?,
    ])
}

pub fn measure(libraries: &Libraries, report: &mut Report) -> Result<()> {
    libraries.set_threads(1)?;
    let rows = [one_row(libraries, bf16::from_f32, "bf16")?, one_row(libraries, f16::from_f32, "f16")?];
    report.target("M = 1 with prepacked bf16 and f16 weights, over the best f32 peer", &rows, 1.7);
    report.bar("1x4096x4096, bf16 weights".into(), rows[0]);
    report.bar("1x4096x4096, f16 weights".into(), rows[1]);
    for bits in [7, 8] {
        let signed = bytes(libraries, |x| (42.0 * x) as i8, "s8", bits)?;
        let unsigned = bytes(libraries, |x| (85.0 * x.abs()) as u8, "u8", bits)?;
        report.target(&format!("i8 and u8 by i8 of {bits} bits, at 1024 cubed, over oneDNN"), &[signed, unsigned], 0.9);
        report.bar(format!("i8 x i8 of {bits} bits, 1024 cubed"), signed);
        report.bar(format!("u8 x i8 of {bits} bits, 1024 cubed"), unsigned);
    }
    brain_floats()?;
    report.target("Bias and GELU fused, over our plain product", &[fused()?], 0.96);
    report.target("A contraction with nested modes, over our plain product", &contraction()?, 0.85);
    Ok(())
}
