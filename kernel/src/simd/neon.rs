//! NEON. The free functions here need a CPU with it.

#![allow(unsafe_op_in_unsafe_fn)]

use core::arch::aarch64::*;

use half::{bf16, f16};

use super::{Floats, Pairs};

instruction_set!(Neon, with Neon, needs "neon");

vectors!(Neon: [f32; 4] in float32x4_t {
    splat: vdupq_n_f32, mul: vmulq_f32, mul_add: |a, b, c| vfmaq_f32(c, a, b), transpose: transpose_32,
    all_lanes: vreg,
});
vectors!(Neon: [f64; 2] in float64x2_t {
    splat: vdupq_n_f64, mul: vmulq_f64, mul_add: |a, b, c| vfmaq_f64(c, a, b), transpose: transpose_64,
    all_lanes: vreg,
});
vectors!(Neon: [i32; 4] in int32x4_t {
    splat: vdupq_n_s32, mul: vmulq_s32, mul_add: |a, b, c| vmlaq_s32(c, a, b), transpose: transpose_32,
});

instruction!(Pairs<Neon>: 2 into i32, on Neon = |a, b, accumulators| {
    vmlal_s16(vmlal_s16(accumulators, vmovn_s32(a), vmovn_s32(b)), vshrn_n_s32::<16>(a), vshrn_n_s32::<16>(b))
});

impl Floats for Neon {
    arithmetic! {
        add(a, b) = vaddq_f32(a, b);
        sub(a, b) = vsubq_f32(a, b);
        div(a, b) = vdivq_f32(a, b);
        max(a, b) = vmaxq_f32(a, b);
        negative_abs(a) = vnegq_f32(vabsq_f32(a));
        shift_to_exponent(a) = vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(a)));
    }

    #[inline(always)]
    unsafe fn load_f16(self, from: *const f16) -> float32x4_t {
        // The intrinsic is newer than the oldest Rust that this crate builds with.
        let wide;
        core::arch::asm!(
            "fcvtl {0:v}.4s, {1:v}.4h",
            lateout(vreg) wide,
            in(vreg) vld1_u16(from.cast()),
            options(pure, nomem, nostack),
        );
        wide
    }

    #[inline(always)]
    unsafe fn load_bf16(self, from: *const bf16) -> float32x4_t {
        vreinterpretq_f32_u32(vshll_n_u16::<16>(vld1_u16(from.cast())))
    }
}

#[inline(always)]
unsafe fn transpose_32(square: [float32x4_t; 4]) -> [float32x4_t; 4] {
    transpose_by_zips!(square, 4, |x, y| [vzip1q_f32(x, y), vzip2q_f32(x, y)])
}

#[inline(always)]
unsafe fn transpose_64([x, y]: [float64x2_t; 2]) -> [float64x2_t; 2] {
    [vzip1q_f64(x, y), vzip2q_f64(x, y)]
}
