//! NEON. The free functions here need a CPU with it.

#![allow(unsafe_op_in_unsafe_fn)]

use core::arch::aarch64::*;

use half::{bf16, f16};

use super::{Complete, Floats, Pairs, Width};
use crate::Isa;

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

impl Width for Neon {
    const REGISTERS: usize = 32;
}

sums! { Neon:
    f32 = vaddq_f32, vsubq_f32;
    f64 = vaddq_f64, vsubq_f64;
    i32 = vaddq_s32, vsubq_s32;
}

impl Complete for Neon {
    const ISA: Isa = Isa::Neon;
    type Mask = uint32x4_t;

    operations! {
        min(a: float32x4_t, b: float32x4_t) -> float32x4_t = vminq_f32(a, b);
        minimum(a: float32x4_t, b: float32x4_t) -> float32x4_t = vminq_f32(a, b);
        maximum(a: float32x4_t, b: float32x4_t) -> float32x4_t = vmaxq_f32(a, b);
        sqrt(a: float32x4_t) -> float32x4_t = vsqrtq_f32(a);
        floor(a: float32x4_t) -> float32x4_t = vrndmq_f32(a);
        round(a: float32x4_t) -> float32x4_t = vrndnq_f32(a);
        less(a: float32x4_t, b: float32x4_t) -> uint32x4_t = vcltq_f32(a, b);
        less_or_equal(a: float32x4_t, b: float32x4_t) -> uint32x4_t = vcleq_f32(a, b);
        equal(a: float32x4_t, b: float32x4_t) -> uint32x4_t = vceqq_f32(a, b);
        exchange(a: float32x4_t, distance: i32) -> float32x4_t =
            if distance == 1 { vrev64q_f32(a) } else { vextq_f32::<2>(a, a) };

        bits(a: float32x4_t) -> int32x4_t = vreinterpretq_s32_f32(a);
        with_bits(a: int32x4_t) -> float32x4_t = vreinterpretq_f32_s32(a);
        to_float(a: int32x4_t) -> float32x4_t = vcvtq_f32_s32(a);
        to_integer(a: float32x4_t) -> int32x4_t = vcvtq_s32_f32(a);

        min_i32(a: int32x4_t, b: int32x4_t) -> int32x4_t = vminq_s32(a, b);
        max_i32(a: int32x4_t, b: int32x4_t) -> int32x4_t = vmaxq_s32(a, b);
        and(a: int32x4_t, b: int32x4_t) -> int32x4_t = vandq_s32(a, b);
        or(a: int32x4_t, b: int32x4_t) -> int32x4_t = vorrq_s32(a, b);
        xor(a: int32x4_t, b: int32x4_t) -> int32x4_t = veorq_s32(a, b);
        shift_left(a: int32x4_t, counts: int32x4_t) -> int32x4_t = vshlq_s32(a, counts);
        shift_right(a: int32x4_t, counts: int32x4_t) -> int32x4_t = vshlq_s32(a, vnegq_s32(counts));
        shift_right_logical(a: int32x4_t, counts: int32x4_t) -> int32x4_t =
            vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(a), vnegq_s32(counts)));
        less_i32(a: int32x4_t, b: int32x4_t) -> uint32x4_t = vcltq_s32(a, b);
        equal_i32(a: int32x4_t, b: int32x4_t) -> uint32x4_t = vceqq_s32(a, b);

        mask_and(a: uint32x4_t, b: uint32x4_t) -> uint32x4_t = vandq_u32(a, b);
        mask_or(a: uint32x4_t, b: uint32x4_t) -> uint32x4_t = vorrq_u32(a, b);
        mask_xor(a: uint32x4_t, b: uint32x4_t) -> uint32x4_t = veorq_u32(a, b);
        mask_not(a: uint32x4_t) -> uint32x4_t = vmvnq_u32(a);
        mask_bits(a: uint32x4_t) -> u32 = vaddvq_u32(vandq_u32(a, vld1q_u32([1, 2, 4, 8].as_ptr())));
        select(mask: uint32x4_t, chosen: float32x4_t, other: float32x4_t) -> float32x4_t = vbslq_f32(mask, chosen, other);

        // The intrinsic is newer than the oldest Rust that this crate builds with.
        #[unsafe] store_f16(to: *mut f16, a: float32x4_t) = {
            let narrow: uint16x4_t;
            core::arch::asm!("fcvtn {0:v}.4h, {1:v}.4s", lateout(vreg) narrow, in(vreg) a, options(pure, nomem, nostack));
            vst1_u16(to.cast(), narrow)
        };
        #[unsafe] store_u16(to: *mut u16, a: int32x4_t) = vst1_u16(to, vmovn_u32(vreinterpretq_u32_s32(a)));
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
