//! NVIDIA's atoms: their layouts, and their names in CuTe.
//!
//! The layouts are those that NVIDIA's PTX manual gives for each instruction's fragments, in CuTe's form.

mod copy;
mod mma;
mod shared;

use core::ops::Range;

use copy::FixedCopy;
use mma::{MmaInstruction, Tcgen05};
#[cfg(feature = "pasted")]
pub(super) use mma::{WARPGROUP, part_named};
use shared::SharedAtom;

use super::LocatedError;
use super::names::{is_among, near, nearest};
use crate::{DynLayout, Error, ErrorKind};

/// One name from each family, to suggest in place of an unknown name.
pub(super) const EXAMPLES: [&str; 22] = [
    "UniversalFMA",
    "UniversalCopy",
    "SM70_8x8x4_F32F16F16F32_NT",
    "SM75_16x8x8_F32F16F16F32_TN",
    "SM80_16x8x16_F32F16F16F32_TN",
    "SM80_16x8x16_F32BF16BF16F32_TN",
    "SM80_16x8x8_F32TF32TF32F32_TN",
    "SM80_16x8x32_S32S8S8S32_TN",
    "SM80_8x8x4_F64F64F64F64_TN",
    "SM89_16x8x32_F32E4M3E4M3F32_TN",
    "SM90_64x128x16_F32F16F16_SS",
    "SM90_64x128x16_F32BF16BF16_RS",
    "SM100_MMA_F16BF16_SS",
    "SM100_MMA_F16BF16_2x1SM_SS",
    "SM120_16x8x32_TN",
    "SM100_U8x16_LDSM_T",
    "SM75_U32x4_LDSM_N",
    "SM75_U16x8_LDSM_T",
    "SM90_U32x4_STSM_N",
    "SM80_CP_ASYNC_CACHEALWAYS",
    "Layout_K_SW128_Atom",
    "Layout_MN_SW128_Atom",
];

/// What a name stands for. Finding this out is cheap, since no layout is built yet.
pub(super) enum NamedAtom {
    Mma(MmaInstruction),
    /// An MMA whose M and N stand in angle brackets, after three types.
    Tcgen05(Tcgen05),
    FixedCopy(FixedCopy),
    /// One thread's copy of as many bits as the type in angle brackets has.
    CopyOfBits,
    /// A layout of shared memory, to be upcast from bits to the type in angle brackets.
    Shared(SharedAtom),
}

/// Whether `name` is that of an atom.
pub fn is_atom(name: &str) -> bool {
    lookup(name).is_some()
}

pub(super) fn lookup(name: &str) -> Option<NamedAtom> {
    match name {
        "UniversalFMA" => Some(NamedAtom::Mma(MmaInstruction::Scalar)),
        "UniversalCopy" => Some(NamedAtom::CopyOfBits),
        _ if is_among(
            name.strip_suffix("_ZFILL").unwrap_or(name),
            "SM80_CP_ASYNC_CACHEALWAYS SM80_CP_ASYNC_CACHEGLOBAL",
        ) =>
        {
            Some(NamedAtom::CopyOfBits)
        }
        _ => SharedAtom::named(name)
            .map(NamedAtom::Shared)
            .or_else(|| FixedCopy::named(name).map(NamedAtom::FixedCopy))
            .or_else(|| MmaInstruction::named(name).map(NamedAtom::Mma))
            .or_else(|| Tcgen05::named(name).map(NamedAtom::Tcgen05)),
    }
}

/// Which of an instruction's parameters in angle brackets change its layouts. `None` if `name` is no instruction.
#[cfg(feature = "pasted")]
pub(super) fn parameters_that_matter(name: &str) -> Option<Range<usize>> {
    match lookup(name)? {
        NamedAtom::Mma(_) | NamedAtom::FixedCopy(_) => Some(0..0),
        NamedAtom::Tcgen05(_) => Some(3..5),
        NamedAtom::CopyOfBits | NamedAtom::Shared(_) => None,
    }
}

/// A layout from one of the tables in this folder.
fn layout(text: &'static str) -> DynLayout {
    super::value_of_text(super::read_plain(text)).and_then(DynLayout::try_from).expect("the tables hold valid layouts")
}

/// Whether `name` starts as the names of CuTe's atoms do, such as `SM80_`.
pub(super) fn is_named_like_one(name: &str) -> bool {
    let after = name.strip_prefix("SM").or(name.strip_prefix("MMA_"));
    after.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.contains('_'))
}

/// The refusal of the name of an atom that has no table here.
pub(super) fn unknown_in_text(name: &str, position: &Range<usize>) -> LocatedError {
    let suggestion = near(name, EXAMPLES.into_iter()).map(|near| alloc::format!("the nearest is `{near}`; "));
    let help = suggestion.unwrap_or_default() + "for an atom without a name here, paste what CuTe's `print` gives";
    LocatedError::syntax(position, format_args!("unknown atom `{name:.60}`\nhelp: {help}"))
}

/// The refusal of a name that is not that of a `kind` of atom. `belongs` says whether an atom is of that kind.
fn unknown(name: &str, kind: &str, belongs: fn(&NamedAtom) -> bool) -> Error {
    let examples = EXAMPLES.into_iter().filter(|example| lookup(example).is_some_and(|atom| belongs(&atom)));
    let (nearest, _) = nearest(name, examples);
    Error::new(ErrorKind::Syntax, format_args!("unknown {kind} atom `{name:.60}`\nhelp: the nearest is `{nearest}`"))
}
