//! The copy instructions whose layouts are fixed. They count bits.

use super::{NamedAtom, layout, lookup, unknown};
use crate::notation::names::is_among;
use crate::{DynCopyAtom, Error, ErrorKind};

/// In shared memory, each of 8, 16 or 32 lanes names a row of 128 bits.
const ONE_MATRIX: &str = "((8,4),128):((128,0),1)";
const TWO_MATRICES: &str = "((16,2),128):((128,0),1)";
const FOUR_MATRICES: &str = "(32,128):(128,1)";

/// A copy between registers and some other place.
pub(in crate::notation) struct FixedCopy {
    threads: &'static str,
    other: &'static str,
    /// This is also the reference layout.
    registers: &'static str,
    /// Whether the registers are the destination.
    loads: bool,
}

impl FixedCopy {
    pub(super) fn named(name: &str) -> Option<Self> {
        const WORD: &str = "(32,32):(32,1)";
        const TWO_WORDS: &str = "(32,64):(64,1)";
        const WIDEST: &str = "(1,256):(0,1)";
        let (threads, other, registers) = match name {
            "SM50_Shuffle_U32_2x2Trans_XOR1" => ("32:1", "((2,16),(32,2)):((32,128),(1,64))", TWO_WORDS),
            "SM50_Shuffle_U32_2x2Trans_XOR4" => ("32:1", "((4,2,4),(32,2)):((64,32,512),(1,256))", TWO_WORDS),
            "SM75_U32x1_MOVM_T" => ("32:1", WORD, WORD),
            "SM100_LOAD_256bit_CACHE_NOALLOCATION" | "SM100_STORE_256bit_CACHE_NOALLOCATION" => ("1:0", WIDEST, WIDEST),
            _ => return Self::of_matrices(name),
        };
        Some(Self { threads, other, registers, loads: false })
    }

    /// `ldmatrix` or `stmatrix`: `SM75_U32x4_LDSM_N` and the like.
    fn of_matrices(name: &str) -> Option<Self> {
        const BYTES_OF_TWO: &str = "((4,8),(8,2,2,2)):((256,8),(1,128,64,1024))";
        const BYTES_OF_FOUR: &str = "((4,8),(8,2,2,4)):((256,8),(1,128,64,1024))";
        let (architecture, form) = name.split_once('_')?;
        let loads = form.contains("_LDSM_");
        let form = form.split_once(if loads { "_LDSM_" } else { "_STSM_" })?;
        let form = match (architecture, loads, form) {
            ("SM75", true, _) | ("SM90", false, _) if form.0.starts_with("U8") => return None,
            ("SM75", true, _) | ("SM90", false, _) => form,
            ("SM100", _, (elements, "T")) if elements.starts_with("U8") => form,
            // These widen elements of 4 or 6 bits to bytes, and move the bytes as the plain forms do.
            ("SM100", true, (elements, "N")) if is_among(elements, "SU4_DU8x16_x1 SU6_DU8x16_x1") => ("U32x1", "N"),
            ("SM100", true, (elements, "N")) if is_among(elements, "SU4_DU8x16_x2 SU6_DU8x16_x2") => ("U32x2", "N"),
            ("SM100", true, (elements, "N")) if is_among(elements, "SU4_DU8x16_x4 SU6_DU8x16_x4") => ("U32x4", "N"),
            _ => return None,
        };
        let (other, registers) = match form {
            ("U32x1", "N") => (ONE_MATRIX, "(32,32):(32,1)"),
            ("U32x2", "N") => (TWO_MATRICES, "(32,(32,2)):(32,(1,1024))"),
            ("U32x4", "N") => (FOUR_MATRICES, "(32,(32,4)):(32,(1,1024))"),
            ("U16x2", "T") => (ONE_MATRIX, "((4,8),(16,2)):((256,16),(1,128))"),
            ("U16x4", "T") => (TWO_MATRICES, "((4,8),(16,2,2)):((256,16),(1,128,1024))"),
            ("U16x8", "T") => (FOUR_MATRICES, "((4,8),(16,2,4)):((256,16),(1,128,1024))"),
            ("U8x8", "T") if loads => ("((2,2,4,2),128):((128,1024,256,0),1)", BYTES_OF_TWO),
            ("U8x16", "T") if loads => ("((2,2,4,2),128):((128,1024,256,2048),1)", BYTES_OF_FOUR),
            ("U8x4", "T") if !loads => (ONE_MATRIX, "((4,8),(8,2,2)):((256,8),(1,128,64))"),
            ("U8x8", "T") => (TWO_MATRICES, BYTES_OF_TWO),
            ("U8x16", "T") => (FOUR_MATRICES, BYTES_OF_FOUR),
            _ => return None,
        };
        Some(Self { threads: "32:1", other, registers, loads })
    }

    pub(in crate::notation) fn atom(self) -> DynCopyAtom {
        let [threads, other, registers] = [self.threads, self.other, self.registers].map(layout);
        let (source, destination) = if self.loads { (&other, &registers) } else { (&registers, &other) };
        DynCopyAtom::make_copy_atom(&threads, source, destination, &registers).expect("the table holds valid atoms")
    }
}

impl DynCopyAtom {
    /// The copy, such as `ldmatrix`, that CuTe calls `name`. Its elements are bits. The copies that take a type are
    /// made by [`universal_copy`](Self::universal_copy). See [`DynCopyAtom`] for an example.
    pub fn named(name: &str) -> Result<Self, Error> {
        match lookup(name) {
            Some(NamedAtom::FixedCopy(copy)) => Ok(copy.atom()),
            Some(NamedAtom::CopyOfBits) => {
                let message = format_args!("`{name}` needs a width\nhelp: make it with universal_copy(bits)");
                Err(Error::new(ErrorKind::Operand, message))
            }
            _ => Err(unknown(name, "copy", |atom| matches!(atom, NamedAtom::FixedCopy(_)))),
        }
    }
}
