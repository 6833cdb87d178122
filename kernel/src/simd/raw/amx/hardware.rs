//! The real instructions. They are assembly, because stable Rust has no intrinsics for them.

use core::arch::asm;
use core::arch::x86_64::*;
use std::sync::LazyLock;

use half::bf16;

use super::{Amx, Inputs, QUAD_SIDE, SLAB_BYTES, TILE_ROWS, TILE_WORDS, Tile};
use crate::Isa;
use crate::simd::raw::{Avx512, Avx512Bf16, Present, Simd};

/// The AMX of this CPU, which the system has allowed this process to use.
#[derive(Clone, Copy, Debug)]
pub struct Hardware(Avx512Bf16);

impl Hardware {
    /// Whether the CPU has AMX for `bf16` and for bytes, on a system that can be asked for it.
    pub fn is_present() -> bool {
        static HAS_INSTRUCTIONS: LazyLock<bool> = LazyLock::new(|| {
            let features = raw_cpuid::CpuId::new().get_extended_feature_info();
            features.is_some_and(|cpu| cpu.has_amx_tile() && cpu.has_amx_bf16() && cpu.has_amx_int8())
        });
        // The assembly takes addresses and pitches as whole registers, which those of the x32 ABI do not fill.
        cfg!(all(target_os = "linux", target_pointer_width = "64")) && Avx512Bf16::is_present() && *HAS_INSTRUCTIONS
    }

    /// `None` unless `isa` is AMX and the system grants its use.
    ///
    /// The grant makes every signal frame of the process larger. So ask only for a product that will use the tiles.
    #[inline]
    pub fn request(isa: Present) -> Option<Self> {
        static IS_GRANTED: LazyLock<bool> = LazyLock::new(ask_for_tiles);
        // SAFETY: the CPU has `isa`, and the process has the permission.
        (isa.isa() == Isa::Amx && *IS_GRANTED).then(|| unsafe { Self::assumed() })
    }
}

/// The permission covers every thread, and a forked child. Linux refuses it if a thread's signal stack is too small for the
/// tiles, and before 5.16 it does not know the request.
#[cfg(target_os = "linux")]
fn ask_for_tiles() -> bool {
    const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
    const XFEATURE_XTILEDATA: libc::c_long = 18;
    // SAFETY: the request touches no memory of the process.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_tiles() -> bool {
    false
}

/// What `ldtilecfg` reads. It has entries for 16 tiles, of which palette 1 has the first eight.
#[repr(C, align(64))]
struct Shapes {
    palette: u8,
    start_row: u8,
    reserved: [u8; 14],
    row_bytes: [[u16; 8]; 2],
    rows: [[u8; 8]; 2],
}

static WHOLE_TILES: Shapes = Shapes {
    palette: 1,
    start_row: 0,
    reserved: [0; 14],
    row_bytes: [[SLAB_BYTES as u16; 8], [0; 8]],
    rows: [[TILE_ROWS as u8; 8], [0; 8]],
};

// SAFETY: the field is private, so `assumed` makes every value. `Avx512Bf16` needs all that `Avx512` does.
//
// The compiler never uses a tile register, and it keeps assembly that is not `pure` in order.
unsafe impl Amx for Hardware {
    type Simd = Avx512;

    #[inline(always)]
    unsafe fn assumed() -> Self {
        // SAFETY: the caller's promise, and `is_present` includes these vectors.
        Self(unsafe { Avx512Bf16::assumed() })
    }

    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.enable(work)
    }

    #[inline(always)]
    fn configure(self) {
        // SAFETY: `self` proves that the CPU has the instruction, and the shapes are valid.
        unsafe { asm!("ldtilecfg [{}]", in(reg) &WHOLE_TILES, options(nostack, readonly, preserves_flags)) }
    }

    #[inline(always)]
    fn release(self) {
        // SAFETY: `self` proves that the CPU has the instruction.
        unsafe { asm!("tilerelease", options(nostack, nomem, preserves_flags)) }
    }

    #[inline(always)]
    unsafe fn clear<const TILE: u8>(self) {
        // SAFETY: the caller's promise.
        unsafe { asm!("tilezero tmm{}", const TILE, options(nostack, nomem, preserves_flags)) }
    }

    #[inline(always)]
    unsafe fn load<const TILE: u8>(self, from: Tile) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!("tileloadd tmm{}, [{} + {} * 1]", const TILE, in(reg) from.origin, in(reg) from.pitch(),
                options(nostack, readonly, preserves_flags));
        }
    }

    #[inline(always)]
    unsafe fn load_once<const TILE: u8>(self, from: Tile) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!("tileloaddt1 tmm{}, [{} + {} * 1]", const TILE, in(reg) from.origin, in(reg) from.pitch(),
                options(nostack, readonly, preserves_flags));
        }
    }

    #[inline(always)]
    unsafe fn store<const TILE: u8>(self, to: Tile) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!("tilestored [{} + {} * 1], tmm{}", in(reg) to.origin, in(reg) to.pitch(), const TILE,
                options(nostack, preserves_flags));
        }
    }

    #[inline(always)]
    unsafe fn multiply<const C: u8, const A: u8, const B: u8>(self, inputs: Inputs) {
        macro_rules! issue {
            ($instruction:literal) => {
                // SAFETY: the caller's promise.
                unsafe {
                    asm!(concat!($instruction, " tmm{}, tmm{}, tmm{}"), const C, const A, const B,
                        options(nostack, nomem, preserves_flags))
                }
            };
        }
        match inputs {
            Inputs::Bf16 => issue!("tdpbf16ps"),
            Inputs::Bytes { a_is_signed: true, b_is_signed: true } => issue!("tdpbssd"),
            Inputs::Bytes { a_is_signed: true, b_is_signed: false } => issue!("tdpbsud"),
            Inputs::Bytes { a_is_signed: false, b_is_signed: true } => issue!("tdpbusd"),
            Inputs::Bytes { a_is_signed: false, b_is_signed: false } => issue!("tdpbuud"),
        }
    }

    #[inline(always)]
    unsafe fn round_row(self, from: *const f32, to: *mut bf16, count: usize) {
        // SAFETY: the caller's promise, and `self` proves that the CPU has the instructions.
        unsafe {
            let rounded = _mm512_cvtne2ps_pbh(_mm512_loadu_ps(from.add(TILE_WORDS)), _mm512_loadu_ps(from));
            let bits = core::mem::transmute::<__m512bh, __m512i>(rounded);
            _mm512_mask_storeu_epi16(to.cast(), u32::MAX >> (QUAD_SIDE - count), bits);
        }
    }
}
