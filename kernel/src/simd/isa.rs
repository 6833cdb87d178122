//! Instruction sets, and the choice between them.

use core::fmt;

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use super::raw;

/// An instruction set that there are kernels for.
///
/// The best one is used unless the environment variable `LAYOUT_ISA` names another: `amx`, `avx512bf16`,
/// `avx512vnni`, `avx512`, `avx2`, `neon` or `portable`. It is read once.
///
/// ```
/// use layout_kernel::Isa;
///
/// assert_eq!(Isa::available().last(), Some(Isa::Portable));
/// assert_eq!("avx512".parse::<Isa>()?.to_string(), "AVX-512");
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// AVX-512 with VNNI, and with BF16 for products of `bf16`.
    Avx512Bf16,
    /// AVX-512 with VNNI for products of bytes.
    Avx512Vnni,
    /// AVX-512 F, BW and VL.
    Avx512,
    /// AVX2 with FMA and F16C.
    Avx2,
    /// NEON, on 64-bit Arm.
    Neon,
    /// Plain Rust, which the compiler vectorises for the target.
    Portable,
    /// AVX-512 with VNNI, and Intel's AMX for all but small products of `bf16` and of bytes. It needs Linux.
    Amx,
}

impl Isa {
    const ALL: [Self; 7] =
        [Self::Amx, Self::Avx512Bf16, Self::Avx512Vnni, Self::Avx512, Self::Avx2, Self::Neon, Self::Portable];

    /// The instruction sets that this CPU has, best first. On Intel's CPUs BF16 comes after VNNI, because there it is
    /// faster to widen `bf16` to `f32` than to use the BF16 instruction.
    pub fn available() -> impl Iterator<Item = Self> {
        #[allow(unused_mut)]
        let mut all = Self::ALL;
        #[cfg(all(feature = "std", target_arch = "x86_64"))]
        if raw_cpuid::CpuId::new().get_vendor_info().is_some_and(|vendor| vendor.as_str() == "GenuineIntel") {
            all.swap(1, 2);
        }
        all.into_iter().filter(|isa| isa.is_present())
    }

    #[inline]
    fn is_present(self) -> bool {
        match self {
            #[cfg(all(feature = "std", target_arch = "x86_64"))]
            Self::Amx => raw::amx::Hardware::is_present(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Bf16 => raw::Avx512Bf16::is_present(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni => raw::Avx512Vnni::is_present(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => raw::Avx512::is_present(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => raw::Avx2::is_present(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => raw::Neon::is_present(),
            _ => self == Self::Portable,
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amx => "AMX",
            Self::Avx512Bf16 => "AVX-512 BF16",
            Self::Avx512Vnni => "AVX-512 VNNI",
            Self::Avx512 => "AVX-512",
            Self::Avx2 => "AVX2",
            Self::Neon => "NEON",
            Self::Portable => "portable",
        })
    }
}

/// An instruction set that this CPU has. [`dispatch!`](super::dispatch) takes one.
///
/// ```
/// use layout_kernel::Isa;
/// use layout_kernel::simd::{Present, dispatch};
///
/// assert_eq!(dispatch!(Present::new(Isa::Portable)?, |simd| simd.lanes()), 4);
/// assert!(Present::all().any(|each| each == Present::chosen()));
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Present(Isa);

impl Present {
    /// All that this CPU has, best first. Without `std`, those that the target is compiled for.
    pub fn all() -> impl Iterator<Item = Self> {
        Isa::available().map(Self)
    }

    #[inline(always)]
    pub(super) fn of<S: super::Simd>(_proof: S) -> Self {
        Self(S::ISA)
    }

    /// Which one it is.
    #[inline(always)]
    pub fn isa(self) -> Isa {
        self.0
    }

    /// The best that the target is compiled for.
    #[cfg(not(feature = "std"))]
    #[inline(always)]
    pub fn chosen() -> Self {
        Self(Isa::available().next().unwrap_or(Isa::Portable))
    }
}

#[cfg(feature = "std")]
mod environment {
    use std::str::FromStr;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::{Isa, Present};
    use crate::Error;

    const VARIABLE: &str = "LAYOUT_ISA";

    /// The discriminant of the chosen instruction set, once that is known.
    static CHOSEN: AtomicUsize = AtomicUsize::new(usize::MAX);

    fn letters_and_digits(text: &str) -> String {
        text.chars().filter(|each| each.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    }

    fn names(all: impl IntoIterator<Item = Isa>) -> String {
        all.into_iter().map(|isa| letters_and_digits(&isa.to_string())).collect::<Vec<_>>().join(", ")
    }

    /// Case, spaces and punctuation are ignored.
    impl FromStr for Isa {
        type Err = Error;

        fn from_str(text: &str) -> Result<Self, Error> {
            let found = Self::ALL.into_iter().find(|&isa| names([isa]) == letters_and_digits(text));
            found.ok_or_else(|| {
                Error::Unavailable(format!("{text:?} is not an instruction set: use one of {}", names(Self::ALL)))
            })
        }
    }

    impl Present {
        /// Refuses an instruction set that this CPU lacks.
        pub fn new(isa: Isa) -> Result<Self, Error> {
            let refusal = || format!("this CPU does not have {isa}: use one of {}", names(Isa::available()));
            if isa.is_present() { Ok(Self(isa)) } else { Err(Error::Unavailable(refusal())) }
        }

        /// The instruction set that the variable `LAYOUT_ISA` names, or else the best.
        #[inline(always)]
        pub fn try_chosen() -> Result<Self, Error> {
            Self::known().map_or_else(Self::choose, Ok)
        }

        /// [`try_chosen`](Self::try_chosen), with a panic if the environment is wrong.
        #[inline(always)]
        pub fn chosen() -> Self {
            #[cold]
            fn choose() -> Present {
                Present::choose().unwrap_or_else(|error| panic!("{error}"))
            }
            Self::known().unwrap_or_else(choose)
        }

        #[inline(always)]
        fn known() -> Option<Self> {
            let place = CHOSEN.load(Ordering::Relaxed);
            Isa::ALL.into_iter().find(|&isa| isa as usize == place).map(Self)
        }

        #[cold]
        fn choose() -> Result<Self, Error> {
            let named = std::env::var_os(VARIABLE).unwrap_or_default();
            let chosen = match named.to_string_lossy().trim() {
                "" => Self::new(Isa::available().next().unwrap_or(Isa::Portable)),
                name => name.parse().and_then(Self::new),
            };
            let chosen = chosen.map_err(|error| Error::Unavailable(format!("{VARIABLE} is wrong: {error}")))?;
            CHOSEN.store(chosen.0 as usize, Ordering::Relaxed);
            Ok(chosen)
        }
    }
}
