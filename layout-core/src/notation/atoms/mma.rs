//! The multiply-accumulate instructions.

use super::{NamedAtom, layout, lookup, unknown};
use crate::notation::names::is_among;
use crate::{DynLayout, DynMmaAtom, Error, ErrorKind};

/// Volta's threads, its layouts of A or B, and those of C in 16 and in 32 bits.
const QUADPAIR: &str = "(4,2):(1,16)";
const ALONG_K: &str = "(8,4):(1,8)";
const ACROSS_K: &str = "((4,2),4):((8,4),1)";
const HALF_SUMS: &str = "(8,8):(1,8)";
const FULL_SUMS: &str = "((2,2,2),(2,2,2)):((1,16,4),(8,2,32))";
/// The layouts that many of a warp's instructions share.
const C_16X8: &str = "((4,8),(2,2)):((32,1),(16,8))";
const C_8X8: &str = "((4,8),2):((16,1),8)";
const ONE_EACH: &str = "((4,8),1):((8,1),0)";
const FOUR_EACH: &str = "((4,8),4):((32,1),8)";

/// One of those layouts, by the name that CuTe's C++ has for it.
#[cfg(feature = "pasted")]
pub(in crate::notation) fn part_named(name: &str) -> Option<DynLayout> {
    Some(layout(match name {
        "SM70_QuadPair" => QUADPAIR,
        "SM70_8x4_Row" => ALONG_K,
        "SM70_8x4_Col" => ACROSS_K,
        "SM70_8x8_16b" => HALF_SUMS,
        "SM70_8x8_32b" => FULL_SUMS,
        "SM80_8x4" => ONE_EACH,
        "SM80_8x8_Row" => C_8X8,
        "SM80_8x16_Row" => FOUR_EACH,
        "SM80_16x8_Row" => C_16X8,
        _ => return None,
    }))
}

/// The threads of a warpgroup, and the M of every `wgmma`.
pub(in crate::notation) const WARPGROUP: i64 = 128;
const WGMMA_ROWS: i64 = 64;
/// One `wgmma` or `tcgen05.mma` takes this many bits of K, whatever the type.
const DEPTH_BITS: usize = 256;

/// A multiply-accumulate instruction that exists.
pub(in crate::notation) enum MmaInstruction {
    /// One thread's multiply-add.
    Scalar,
    /// An instruction of one thread or of some of a warp's, such as `mma.sync`, with the layouts of A, B and C.
    Warp { shape: [i64; 3], threads: &'static str, layouts: [&'static str; 3] },
    /// `wgmma`, with the layout of A if that is in registers.
    Warpgroup { n: i64, k: i64, a_registers: Option<&'static str> },
}

impl MmaInstruction {
    /// `SM80_16x8x16_F32F16F16F32_TN` and the like.
    pub(super) fn named(name: &str) -> Option<Self> {
        const ONE: &str = "(1,1):(0,0)";
        const TWO: &str = "(1,2):(0,1)";
        const FOUR: &str = "(1,4):(0,1)";
        let of_one_thread = |shape, layouts| Some(Self::Warp { shape, threads: "1:0", layouts });
        match name {
            "SM61_DP2A" => return of_one_thread([1, 1, 2], [TWO, TWO, ONE]),
            "SM61_DP4A" => return of_one_thread([1, 1, 4], [FOUR, FOUR, ONE]),
            "SM100_1x2x1_F32F32F32F32" => return of_one_thread([1, 2, 1], [ONE, TWO, TWO]),
            "SM100_2x1x1_F32F32F32F32" => return of_one_thread([2, 1, 1], [TWO, ONE, TWO]),
            // Its types stand in angle brackets. Elements of 4 and 6 bits take a byte each.
            "SM120_16x8x32_TN" => return Self::warp([16, 8, 32], 8),
            _ => {}
        }
        let mut words = name.splitn(4, '_');
        let (architecture, shape, types, form) = (words.next()?, words.next()?, words.next()?, words.next()?);
        let mut extents =
            shape.splitn(3, 'x').map(|extent| extent.parse().ok().filter(|_| !extent.starts_with(['0', '+'])));
        let shape = [extents.next()??, extents.next()??, extents.next()??];
        // Saturation changes no layout, and neither does the operation that takes the place of a product of bits.
        let form = match types {
            "S32U1U1S32" => form.strip_suffix("_XORPOPC").or(form.strip_suffix("_ANDPOPC"))?,
            _ if types.starts_with("S32") && architecture != "SM75" => form.strip_suffix("_SATURATE").unwrap_or(form),
            _ => form,
        };
        match (architecture, form) {
            ("SM70", _) if shape == [8, 8, 4] => Self::named_quadpair(types, form),
            // In C++ these are also `SM90::GMMA::MMA_64x..`.
            ("SM90" | "MMA", "SS" | "SS_TN") => Self::named_warpgroup(shape, types, false),
            ("SM90" | "MMA", "RS" | "RS_TN") => Self::named_warpgroup(shape, types, true),
            (_, "TN") => Self::named_warp(architecture, shape, types),
            _ => None,
        }
    }

    /// Volta's `mma.sync`, of which a warp runs four, each on two groups of four lanes. `form` says which of A and B are
    /// transposed.
    fn named_quadpair(types: &str, form: &str) -> Option<Self> {
        let [a, b] = match form {
            "TN" => [ALONG_K, ALONG_K],
            "TT" => [ALONG_K, ACROSS_K],
            "NN" => [ACROSS_K, ALONG_K],
            "NT" => [ACROSS_K, ACROSS_K],
            _ => return None,
        };
        let c = match types {
            "F16F16F16F16" => HALF_SUMS,
            "F32F16F16F32" => FULL_SUMS,
            _ => return None,
        };
        Some(Self::Warp { shape: [8, 8, 4], threads: QUADPAIR, layouts: [a, b, c] })
    }

    fn named_warp(architecture: &str, shape @ [m, _, k]: [i64; 3], types: &str) -> Option<Self> {
        const FP8: &str = "F32E4M3E4M3F32 F32E4M3E5M2F32 F32E5M2E4M3F32 F32E5M2E5M2F32 \
            F16E4M3E4M3F16 F16E4M3E5M2F16 F16E5M2E4M3F16 F16E5M2E5M2F16";
        let input_bits = match (architecture, types) {
            ("SM75", "F16F16F16F16" | "F32F16F16F32") if k == 8 => 16,
            ("SM75", "S32S8S8S32") if m == 8 => 8,
            // A complex number is held as one real number is.
            ("SM80", "F64F64F64F64" | "C64C64C64C64" | "GC64C64C64GC64") if m == 8 => 64,
            ("SM90", "F64F64F64F64" | "C64C64C64C64") if m == 16 => 64,
            ("SM80", "F32TF32TF32F32") => 32,
            ("SM80", "F16F16F16F16" | "F32F16F16F32" | "F32BF16BF16F32") => 16,
            ("SM80", _) if is_among(types, "S32S8S8S32 S32S8U8S32 S32U8S8S32 S32U8U8S32") => 8,
            ("SM80", _) if is_among(types, "S32S4S4S32 S32S4U4S32 S32U4S4S32 S32U4U4S32") => 4,
            ("SM80", "S32U1U1S32") => 1,
            ("SM89", _) if k == 32 && is_among(types, FP8) => 8,
            _ => return None,
        };
        Self::warp(shape, input_bits)
    }

    /// `mma.sync`. Its fragments depend only on the shape and on the width of the elements of A and B.
    fn warp(shape: [i64; 3], input_bits: usize) -> Option<Self> {
        const EIGHT_EACH: &str = "((4,8),(8)):((64,1),(8))";
        const WORD_OF_BITS: &str = "((4,8),32):((256,1),8)";
        let layouts = match (shape, input_bits) {
            ([8, 8, 4], 64) => [ONE_EACH, ONE_EACH, C_8X8],
            ([16, 8, 4], 32 | 64) => ["((4,8),2):((16,1),8)", ONE_EACH, C_16X8],
            ([16, 8, 8], 32 | 64) => ["((4,8),(2,2)):((16,1),(8,64))", "((4,8),2):((8,1),32)", C_16X8],
            ([16, 8, 16], 64) => ["((4,8),(2,4)):((16,1),(8,64))", "((4,8),4):((8,1),32)", C_16X8],
            ([16, 8, 8], 16) => [C_16X8, C_8X8, C_16X8],
            ([16, 8, 16], 16) => ["((4,8),(2,2,2)):((32,1),(16,8,128))", "((4,8),(2,2)):((16,1),(8,64))", C_16X8],
            ([8, 8, 16], 8) => [FOUR_EACH, FOUR_EACH, C_8X8],
            ([16, 8, 16], 8) => ["((4,8),(4,2)):((64,1),(16,8))", FOUR_EACH, C_16X8],
            ([16, 8, 32], 8) => ["((4,8),(4,2,2)):((64,1),(16,8,256))", "((4,8),(4,2)):((32,1),(8,128))", C_16X8],
            ([8, 8, 32], 4) => [EIGHT_EACH, EIGHT_EACH, C_8X8],
            ([16, 8, 32], 4) => ["((4,8),(8,2)):((128,1),(16,8))", EIGHT_EACH, C_16X8],
            ([16, 8, 64], 4) => ["((4,8),(8,2,2)):((128,1),(16,8,512))", "((4,8),(8,2)):((64,1),(8,256))", C_16X8],
            ([8, 8, 128], 1) => [WORD_OF_BITS, WORD_OF_BITS, C_8X8],
            ([16, 8, 128], 1) => ["((4,8),(32,2)):((512,1),(16,8))", WORD_OF_BITS, C_16X8],
            ([16, 8, 256], 1) => {
                ["((4,8),(32,2,2)):((512,1),(16,8,2048))", "((4,8),(32,2)):((256,1),(8,1024))", C_16X8]
            }
            _ => return None,
        };
        Some(Self::Warp { shape, threads: "32:1", layouts })
    }

    fn named_warpgroup([m, n, k]: [i64; 3], types: &str, a_in_registers: bool) -> Option<Self> {
        const BYTES: &str = "S32S8S8 S32S8U8 S32U8S8 S32U8U8 F32E4M3E4M3 F32E4M3E5M2 F32E5M2E4M3 F32E5M2E5M2 \
            F16E4M3E4M3 F16E4M3E5M2 F16E5M2E4M3 F16E5M2E5M2";
        let (known_types, input_bits) = match k {
            8 => ("F32TF32TF32", 32),
            16 => ("F16F16F16 F32F16F16 F32BF16BF16", 16),
            32 => (BYTES, 8),
            _ => return None,
        };
        let lacks_n = types.starts_with("S32") && n > 32 && n % 16 != 0;
        Self::warpgroup(n, input_bits, a_in_registers)
            .filter(|_| m == WGMMA_ROWS && !lacks_n && is_among(types, known_types))
    }

    fn warpgroup(n: i64, input_bits: usize, a_in_registers: bool) -> Option<Self> {
        let a_registers = match input_bits {
            32 => "((4,8,4),(2,2)):((64,1,16),(8,256))",
            16 => "((4,8,4),(2,2,2)):((128,1,16),(64,8,512))",
            8 => "((4,8,4),(4,2,2)):((256,1,16),(64,8,1024))",
            _ => return None,
        };
        let k = (DEPTH_BITS / input_bits) as i64;
        let exists = (8..=256).contains(&n) && n % 8 == 0;
        exists.then_some(Self::Warpgroup { n, k, a_registers: a_in_registers.then_some(a_registers) })
    }

    pub(in crate::notation) fn atom(self) -> DynMmaAtom {
        let build = || match self {
            Self::Scalar => {
                let one = layout("(1,1):(0,0)");
                DynMmaAtom::make_mma_atom([1, 1, 1], &layout("1:0"), &one, &one, &one)
            }
            Self::Warp { shape, threads, layouts } => {
                let [a, b, c] = layouts.map(layout);
                DynMmaAtom::make_mma_atom(shape, &layout(threads), &a, &b, &c)
            }
            Self::Warpgroup { n, k, a_registers } => {
                // Every thread sees all of an operand that is in shared memory.
                let shared = |rows| DynLayout::with_stride((WARPGROUP, (rows, k)), (0, (1, rows)));
                let a = a_registers.map_or_else(|| shared(WGMMA_ROWS), |text| Ok(layout(text)))?;
                let c = DynLayout::with_stride(((4, 8, 4), (2, 2, n / 8)), ((128, 1, 16), (64, 8, 512)))?;
                DynMmaAtom::make_mma_atom([WGMMA_ROWS, n, k], &DynLayout::make_layout(WARPGROUP)?, &a, &shared(n)?, &c)
            }
        };
        build().expect("the tables hold valid atoms")
    }
}

/// A kind of dense `tcgen05.mma`.
pub(in crate::notation) struct Tcgen05 {
    pub(in crate::notation) blocks: usize,
    pub(in crate::notation) input_bits: usize,
}

impl Tcgen05 {
    /// `SM100_MMA_F16BF16_2x1SM_SS` and the like. Where A lies, and a scale of C, change no layout.
    pub(super) fn named(name: &str) -> Option<Self> {
        let (kind, form) = name.strip_prefix("SM100_MMA_")?.split_once('_')?;
        let (blocks, form) = form.strip_prefix("2x1SM_").map_or((1, form), |form| (2, form));
        let (input_bits, forms) = match kind {
            "TF32" => (32, "SS TS TS_SCALED"),
            "F16BF16" => (16, "SS TS SS_SCALED TS_SCALED"),
            "S8" | "F8F6F4" => (8, "SS TS"),
            _ => return None,
        };
        is_among(form, forms).then_some(Self { blocks, input_bits })
    }
}

impl DynMmaAtom {
    /// The atom that CuTe calls `name`, written without angle brackets. See [`DynMmaAtom`] for an example.
    pub fn named(name: &str) -> Result<Self, Error> {
        match lookup(name) {
            Some(NamedAtom::Mma(instruction)) => Ok(instruction.atom()),
            Some(NamedAtom::Tcgen05(_)) => {
                let message = format_args!("`{name}` needs a shape\nhelp: make it with tcgen05(blocks, [m, n], bits)");
                Err(Error::new(ErrorKind::Operand, message))
            }
            _ => Err(unknown(name, "MMA", |atom| matches!(atom, NamedAtom::Mma(_)))),
        }
    }

    /// One thread's multiply-add, `UniversalFMA`.
    ///
    /// ```
    /// assert_eq!(layout_core::DynMmaAtom::universal_fma().shape_mnk(), [1, 1, 1]);
    /// ```
    pub fn universal_fma() -> Self {
        MmaInstruction::Scalar.atom()
    }

    /// The warp's instruction `mma.sync` of the shape (M,N,K), for A and B with elements of `input_bits`. All types
    /// of one width have the same layouts. **Refused** if no type of that width has the shape.
    ///
    /// ```
    /// # use layout_core::DynMmaAtom;
    /// assert_eq!(DynMmaAtom::mma_sync([16, 8, 16], 16), DynMmaAtom::named("SM80_16x8x16_F32BF16BF16F32_TN"));
    /// ```
    pub fn mma_sync(shape: [i64; 3], input_bits: usize) -> Result<Self, Error> {
        MmaInstruction::warp(shape, input_bits).map(MmaInstruction::atom).ok_or_else(|| {
            let [m, n, k] = shape;
            let message = format_args!(
                "no mma.sync has the shape {m}x{n}x{k} for elements of {input_bits} bits\n\
                 help: use 16x8x32 for 8 bits, 16x8x16 for 16, 16x8x8 for 32, or 16x8x4 for 64"
            );
            Error::new(ErrorKind::Operand, message)
        })
    }

    /// The warpgroup's instruction `wgmma` with A and B in shared memory. M is 64, and K is `256 / input_bits`.
    ///
    /// **Refused** unless `n` is a multiple of 8 up to 256, and `input_bits` is 8, 16 or 32. All types of one width
    /// have the same layouts. For integers the GPU also needs an `n` above 32 to be a multiple of 16, which is not
    /// checked here.
    ///
    /// ```
    /// # use layout_core::DynMmaAtom;
    /// assert_eq!(DynMmaAtom::wgmma_ss(128, 16), DynMmaAtom::named("SM90_64x128x16_F32F16F16_SS"));
    /// assert_eq!(DynMmaAtom::wgmma_rs(96, 8), DynMmaAtom::named("SM90_64x96x32_F32E4M3E4M3_RS"));
    /// ```
    pub fn wgmma_ss(n: i64, input_bits: usize) -> Result<Self, Error> {
        Self::wgmma(n, input_bits, false)
    }

    /// [`wgmma_ss`](Self::wgmma_ss) with A in registers. See there for an example.
    pub fn wgmma_rs(n: i64, input_bits: usize) -> Result<Self, Error> {
        Self::wgmma(n, input_bits, true)
    }

    /// Blackwell's dense `tcgen05.mma` of the shape (M,N), with a K of `256 / input_bits`. Its "threads" are the 1 or 2
    /// `blocks` that share it. Elements of 4 and 6 bits count as 8.
    ///
    /// **Refused** unless M is 64 or 128 for each block, N is a multiple of 8 for each block and at most 256, and
    /// `input_bits` is 8, 16 or 32. Some forms of the instruction need a coarser N, which is not checked here.
    ///
    /// ```
    /// # use layout_core::DynMmaAtom;
    /// let pair = DynMmaAtom::tcgen05(2, [256, 128], 16)?;
    /// assert_eq!(pair.a_layout().to_string(), "(2,(128,16)):(128,(1,256))");
    /// assert_eq!(pair, "SM100_MMA_F16BF16_2x1SM_SS<half_t, half_t, float, 256, 128, K, K>".parse()?);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn tcgen05(blocks: usize, [m, n]: [i64; 2], input_bits: usize) -> Result<Self, Error> {
        let sharing = crate::dynamic::count(blocks);
        let exists = matches!(blocks, 1 | 2) && [64, 128].map(|rows| rows * sharing).contains(&m);
        if !(exists && (1..=256).contains(&n) && n % (8 * sharing) == 0 && matches!(input_bits, 8 | 16 | 32)) {
            let message = format_args!(
                "no tcgen05.mma has the shape {m}x{n} for {blocks} blocks and elements of {input_bits} bits\n\
                 help: for each of 1 or 2 blocks use an M of 64 or 128, and an N that is a multiple of 8, up to 256 in all"
            );
            return Err(Error::new(ErrorKind::Operand, message));
        }
        let k = (DEPTH_BITS / input_bits) as i64;
        // The blocks split the rows of each operand between them.
        let operand = |rows: i64, columns: i64| {
            let share = rows / sharing;
            DynLayout::with_stride((sharing, (share, columns)), (if blocks == 1 { 0 } else { share }, (1, rows)))
        };
        Self::make_mma_atom(
            [m, n, k],
            &DynLayout::make_layout(sharing)?,
            &operand(m, k)?,
            &operand(n, k)?,
            &operand(m, n)?,
        )
    }

    fn wgmma(n: i64, input_bits: usize, a_in_registers: bool) -> Result<Self, Error> {
        MmaInstruction::warpgroup(n, input_bits, a_in_registers).map(MmaInstruction::atom).ok_or_else(|| {
            let message = format_args!(
                "no wgmma has N = {n} for elements of {input_bits} bits\n\
                 help: use a multiple of 8 up to 256, and elements of 8, 16 or 32 bits"
            );
            Error::new(ErrorKind::Operand, message)
        })
    }
}
