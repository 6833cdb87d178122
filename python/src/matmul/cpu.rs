//! A product on the CPU, from types that are values to the typed call.

use layout_gemm::cpu::{Addend, MultiplyInto, Options, Permits, Weights};
use layout_gemm::{Complex, Error, Gated, Gemm, With, bf16, f16};
use layout_types::prelude::*;

use super::product::{Batch, Factor, Matrices, Product};
use super::weights::WeightElement;
use crate::array::Dtype;

/// Computes a product. See [`Product`] for what makes that safe.
pub(super) type Multiply = unsafe fn(&Product<'_>) -> Result<(), Error>;

/// The table in [`kernel`], in words.
pub(super) const TYPES: &str = "float64 or one complex type throughout, float32 mixed with float16 or with bfloat16, or int8 \
     and uint8 into int32, float32, float16 or bfloat16";

/// The function for these types of A, B and the result, if there is one.
pub(super) fn kernel(a: Dtype, b: Dtype, out: Dtype, is_scaled: bool) -> Option<Multiply> {
    type F64 = f64;
    type F32 = f32;
    type F16 = f16;
    type Bf16 = bf16;
    type I8 = i8;
    type U8 = u8;
    // Each row has A and B, and the types of float that they give. Bytes also give `i32`.
    macro_rules! table {
        (floats { $($a:ident $b:ident => $($out:ident)*;)* } bytes { $($byte_a:ident $byte_b:ident => $($float:ident)*;)* }) => {
            match (a, b, out) {
                $($(
                    (Dtype::$a, Dtype::$b, Dtype::$out) if is_scaled => Some(scaled::<$a, $b, $out>),
                    (Dtype::$a, Dtype::$b, Dtype::$out) => Some(unscaled::<$a, $b, $out>),
                )*)*
                $(
                    // Bytes go into floats only with scales, and `scaled` takes a missing one for 1.
                    $((Dtype::$byte_a, Dtype::$byte_b, Dtype::$float) => Some(scaled::<$byte_a, $byte_b, $float>),)*
                    (Dtype::$byte_a, Dtype::$byte_b, Dtype::I32) if !is_scaled => Some(unscaled::<$byte_a, $byte_b, i32>),
                )*
                (Dtype::Complex64, Dtype::Complex64, Dtype::Complex64) => Some(without_options::<Complex<f32>>),
                (Dtype::Complex128, Dtype::Complex128, Dtype::Complex128) => Some(without_options::<Complex<f64>>),
                _ => None,
            }
        };
    }
    table! {
        floats {
            F64 F64 => F64;
            F32 F32 => F32 F16 Bf16;
            F16 F16 => F32 F16;
            F32 F16 => F32 F16;
            F16 F32 => F32 F16;
            Bf16 Bf16 => F32 Bf16;
            F32 Bf16 => F32 Bf16;
            Bf16 F32 => F32 Bf16;
        }
        bytes {
            I8 I8 => F32 F16 Bf16;
            I8 U8 => F32 F16 Bf16;
            U8 I8 => F32 F16 Bf16;
            U8 U8 => F32 F16 Bf16;
        }
    }
}

/// A type that an epilogue is computed in.
trait Epilogue {
    /// # Safety
    ///
    /// The matrices must be in host memory that outlives the result, and of a type that `types::kernel` allows.
    unsafe fn addend(matrices: Matrices) -> Box<dyn Addend<Self>>;
}

macro_rules! epilogues_with_addends_of_their_own_type {
    ($($type:ty),*) => {$(
        impl Epilogue for $type {
            unsafe fn addend(matrices: Matrices) -> Box<dyn Addend<Self>> {
                // SAFETY: the caller's promise.
                Box::new(unsafe { matrices.view::<Self>() })
            }
        }
    )*};
}

epilogues_with_addends_of_their_own_type!(f64, i32, Complex<f32>, Complex<f64>);

impl Epilogue for f32 {
    unsafe fn addend(matrices: Matrices) -> Box<dyn Addend<Self>> {
        // SAFETY: the caller's promise.
        unsafe {
            match matrices.dtype {
                Dtype::F16 => Box::new(matrices.view::<f16>()),
                Dtype::Bf16 => Box::new(matrices.view::<bf16>()),
                _ => Box::new(matrices.view::<Self>()),
            }
        }
    }
}

type Scales = View<'static, f32, Batch>;

unsafe fn scaled<A: MultiplyInto<B, C, Epilogue: Epilogue>, B: WeightElement, C>(
    product: &Product<'_>,
) -> Result<(), Error>
where
    With<Scales, Scales>: Options<C> + Permits<A, C>,
    With<Scales, Scales, Gated>: Options<C> + Permits<A, C>,
{
    let one = View::new(&[1.0], layout!((1, 1, 1):(0, 0, 0)).cast())?;
    // SAFETY: the promise of a `Product`. The views do not leave this function.
    let scales = |scales: Option<Matrices>| scales.map_or(one, |scales| unsafe { scales.view() });
    let gemm = product.settings.gemm.clone();
    let gemm = gemm.a_scales(scales(product.inputs.a_scale)).b_scales(scales(product.inputs.b_scale));
    // SAFETY: the promise of a `Product`.
    unsafe {
        if product.settings.is_gated { run::<A, B, C>(product, gemm.gated()) } else { run::<A, B, C>(product, gemm) }
    }
}

unsafe fn unscaled<A: MultiplyInto<B, C, Epilogue: Epilogue>, B: WeightElement, C>(
    product: &Product<'_>,
) -> Result<(), Error>
where
    With: Permits<A, C>,
    With<(), (), Gated>: Options<C> + Permits<A, C>,
{
    let gemm = product.settings.gemm.clone();
    // SAFETY: the promise of a `Product`.
    unsafe {
        if product.settings.is_gated { run::<A, B, C>(product, gemm.gated()) } else { run::<A, B, C>(product, gemm) }
    }
}

/// A product that has neither scales nor a gate.
unsafe fn without_options<T: MultiplyInto<T, T, Epilogue: Epilogue> + WeightElement>(
    product: &Product<'_>,
) -> Result<(), Error>
where
    With: Permits<T, T>,
{
    // SAFETY: the promise of a `Product`.
    unsafe { run::<T, T, T>(product, product.settings.gemm.clone()) }
}

unsafe fn run<A: MultiplyInto<B, C, Epilogue: Epilogue>, B: WeightElement, C>(
    Product { inputs, out, .. }: &Product<'_>,
    gemm: Gemm<(), (), (), impl Options<C> + Permits<A, C>>,
) -> Result<(), Error> {
    // SAFETY: the promise of a `Product`. No view leaves this function.
    unsafe {
        let [bias, residual] = [inputs.bias, inputs.residual].map(|addend| match addend {
            Some(addend) => A::Epilogue::addend(addend),
            None => Box::new(()),
        });
        let b: Box<dyn Weights<B>> = match inputs.b {
            Factor::Array(b) => Box::new(b.view::<B>()),
            Factor::Prepared(weights) => B::weights(weights),
        };
        gemm.bias(&*bias).residual(&*residual).run(inputs.a.view::<A>(), &*b, out.view_mut::<C>())
    }
}
