//! NVIDIA's atoms: their layouts, and their names in CuTe.
//!
//! The layouts are those that NVIDIA's PTX manual gives for each instruction's fragments, in CuTe's form.

use super::names::{is_among, nearest};
use crate::{DynCopyAtom, DynLayout, DynMmaAtom, DynSwizzle, Error, ErrorKind};

/// One name from each family, to suggest in place of an unknown name.
pub(super) const EXAMPLES: [&str; 16] = [
    "UniversalFMA",
    "UniversalCopy",
    "SM80_16x8x16_F32F16F16F32_TN",
    "SM80_16x8x16_F32BF16BF16F32_TN",
    "SM80_16x8x8_F32TF32TF32F32_TN",
    "SM80_16x8x32_S32S8S8S32_TN",
    "SM80_8x8x4_F64F64F64F64_TN",
    "SM89_16x8x32_F32E4M3E4M3F32_TN",
    "SM90_64x128x16_F32F16F16_SS",
    "SM90_64x128x16_F32BF16BF16_RS",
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
    MatrixCopy(MatrixCopy),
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
        "UniversalCopy" | "SM80_CP_ASYNC_CACHEALWAYS" | "SM80_CP_ASYNC_CACHEGLOBAL" => Some(NamedAtom::CopyOfBits),
        _ => SharedAtom::named(name)
            .map(NamedAtom::Shared)
            .or_else(|| MatrixCopy::named(name).map(NamedAtom::MatrixCopy))
            .or_else(|| MmaInstruction::named(name).map(NamedAtom::Mma)),
    }
}

/// A layout from one of the tables in this file.
fn layout(text: &'static str) -> DynLayout {
    super::value_of_text(super::read_plain(text)).and_then(DynLayout::try_from).expect("the tables hold valid layouts")
}

/// The threads of a warpgroup, and the M of every `wgmma`.
const WARPGROUP: i64 = 128;
const WGMMA_ROWS: i64 = 64;
/// One `wgmma` takes this many bits of K, whatever the type.
const WGMMA_DEPTH_BITS: usize = 256;

/// A multiply-accumulate instruction that exists.
pub(super) enum MmaInstruction {
    /// One thread's multiply-add.
    Scalar,
    /// `mma.sync`, with the layouts of A, B and C.
    Warp { shape: [i64; 3], layouts: [&'static str; 3] },
    /// `wgmma`, with the layout of A if that is in registers.
    Warpgroup { n: i64, k: i64, a_registers: Option<&'static str> },
}

impl MmaInstruction {
    /// `SM80_16x8x16_F32F16F16F32_TN` and the like.
    fn named(name: &str) -> Option<Self> {
        let mut words = name.splitn(4, '_');
        let (architecture, shape, types, form) = (words.next()?, words.next()?, words.next()?, words.next()?);
        let mut extents = shape.splitn(3, 'x').map(|extent| extent.parse().ok());
        let shape = [extents.next()??, extents.next()??, extents.next()??];
        match (architecture, form) {
            // In C++ these are also `SM90::GMMA::MMA_64x..`.
            ("SM90" | "MMA", "SS" | "SS_TN") => Self::named_warpgroup(shape, types, false),
            ("SM90" | "MMA", "RS" | "RS_TN") => Self::named_warpgroup(shape, types, true),
            (_, "TN") => Self::named_warp(architecture, shape, types),
            _ => None,
        }
    }

    fn named_warp(architecture: &str, shape @ [m, _, k]: [i64; 3], types: &str) -> Option<Self> {
        const FP8: &str = "F32E4M3E4M3F32 F32E4M3E5M2F32 F32E5M2E4M3F32 F32E5M2E5M2F32";
        let input_bits = match (architecture, types) {
            ("SM80", "F64F64F64F64") if m == 8 => 64,
            ("SM90", "F64F64F64F64") if m == 16 => 64,
            ("SM80", "F32TF32TF32F32") => 32,
            ("SM80", "F16F16F16F16" | "F32F16F16F32" | "F32BF16BF16F32") => 16,
            ("SM80", _) if is_among(types, "S32S8S8S32 S32S8U8S32 S32U8S8S32 S32U8U8S32") => 8,
            ("SM89", _) if k == 32 && is_among(types, FP8) => 8,
            _ => return None,
        };
        Self::warp(shape, input_bits)
    }

    /// `mma.sync`. Its fragments depend only on the shape and on the width of the elements of A and B.
    fn warp(shape: [i64; 3], input_bits: usize) -> Option<Self> {
        const C_16X8: &str = "((4,8),(2,2)):((32,1),(16,8))";
        const C_8X8: &str = "((4,8),2):((16,1),8)";
        const ONE_EACH: &str = "((4,8),1):((8,1),0)";
        const FOUR_EACH: &str = "((4,8),4):((32,1),8)";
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
            _ => return None,
        };
        Some(Self::Warp { shape, layouts })
    }

    fn named_warpgroup([m, n, k]: [i64; 3], types: &str, a_in_registers: bool) -> Option<Self> {
        const BYTES: &str =
            "S32S8S8 S32S8U8 S32U8S8 S32U8U8 F32E4M3E4M3 F32E4M3E5M2 F32E5M2E4M3 F32E5M2E5M2 F16E4M3E4M3 F16E5M2E5M2";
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
        let k = (WGMMA_DEPTH_BITS / input_bits) as i64;
        let exists = (8..=256).contains(&n) && n % 8 == 0;
        exists.then_some(Self::Warpgroup { n, k, a_registers: a_in_registers.then_some(a_registers) })
    }

    pub(super) fn atom(self) -> DynMmaAtom {
        let build = || match self {
            Self::Scalar => {
                let one = layout("(1,1):(0,0)");
                DynMmaAtom::make_mma_atom([1, 1, 1], &layout("1:0"), &one, &one, &one)
            }
            Self::Warp { shape, layouts } => {
                let [a, b, c] = layouts.map(layout);
                DynMmaAtom::make_mma_atom(shape, &layout("32:1"), &a, &b, &c)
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

/// `ldmatrix` or `stmatrix`, in bits. Each of 8, 16 or 32 lanes names a row of 128 bits in shared memory.
pub(super) struct MatrixCopy {
    shared: &'static str,
    registers: &'static str,
    loads: bool,
}

impl MatrixCopy {
    /// `SM75_U32x4_LDSM_N` and the like.
    fn named(name: &str) -> Option<Self> {
        const ONE_MATRIX: &str = "((8,4),128):((128,0),1)";
        const TWO_MATRICES: &str = "((16,2),128):((128,0),1)";
        const FOUR_MATRICES: &str = "(32,128):(128,1)";
        let (form, loads) = match name.strip_prefix("SM75_") {
            Some(form) => (form.split_once("_LDSM_")?, true),
            None => (name.strip_prefix("SM90_")?.split_once("_STSM_")?, false),
        };
        let (shared, registers) = match form {
            ("U32x1", "N") => (ONE_MATRIX, "(32,32):(32,1)"),
            ("U32x2", "N") => (TWO_MATRICES, "(32,(32,2)):(32,(1,1024))"),
            ("U32x4", "N") => (FOUR_MATRICES, "(32,(32,4)):(32,(1,1024))"),
            ("U16x2", "T") => (ONE_MATRIX, "((4,8),(16,2)):((256,16),(1,128))"),
            ("U16x4", "T") => (TWO_MATRICES, "((4,8),(16,2,2)):((256,16),(1,128,1024))"),
            ("U16x8", "T") => (FOUR_MATRICES, "((4,8),(16,2,4)):((256,16),(1,128,1024))"),
            _ => return None,
        };
        Some(Self { shared, registers, loads })
    }

    pub(super) fn atom(self) -> DynCopyAtom {
        let shared = layout(self.shared);
        let registers = layout(self.registers);
        let (source, destination) = if self.loads { (&shared, &registers) } else { (&registers, &shared) };
        DynCopyAtom::make_copy_atom(&layout("32:1"), source, destination, &registers)
            .expect("the table holds valid atoms")
    }
}

/// A layout of shared memory for `wgmma`: eight lines of 16 to 128 bytes.
pub(super) struct SharedAtom {
    /// Whether a line runs along K, the second mode.
    k_major: bool,
    /// A line has `16 << swizzle_bits` bytes.
    swizzle_bits: u32,
}

impl SharedAtom {
    /// `Layout_K_SW128_Atom` and the like.
    fn named(name: &str) -> Option<Self> {
        let (major, swizzle) = name.strip_prefix("Layout_")?.strip_suffix("_Atom")?.split_once('_')?;
        let swizzle_bits = ["INTER", "SW32", "SW64", "SW128"].iter().position(|known| *known == swizzle)? as u32;
        matches!(major, "K" | "MN").then_some(Self { k_major: major == "K", swizzle_bits })
    }

    fn with_lines(k_major: bool, line_bytes: usize) -> Result<Self, Error> {
        if !matches!(line_bytes, 16 | 32 | 64 | 128) {
            let message = format_args!("no atom has lines of {line_bytes} bytes\nhelp: use 16, 32, 64 or 128");
            return Err(Error::new(ErrorKind::Operand, message));
        }
        Ok(Self { k_major, swizzle_bits: (line_bytes / 16).ilog2() })
    }

    /// The atom for elements of `element_bits`, none of which may straddle two units of the swizzle.
    fn in_elements(self, element_bits: usize) -> Result<DynLayout, Error> {
        if !element_bits.is_power_of_two() || element_bits > 128 {
            let message =
                format_args!("no atom has elements of {element_bits} bits\nhelp: use a power of two up to 128");
            return Err(Error::new(ErrorKind::Operand, message));
        }
        self.in_bits().upcast(element_bits)
    }

    pub(super) fn in_bits(self) -> DynLayout {
        let line = 128 << self.swizzle_bits;
        let (shape, stride) = if self.k_major { ((8, line), (line, 1)) } else { ((line, 8), (1, line)) };
        let plain = DynLayout::with_stride(shape, stride);
        // The swizzle moves units of 16 bytes (2^7 bits), and reads which run of 128 bytes (2^3 units) they are in.
        let swizzle = |plain: DynLayout| plain.swizzled(DynSwizzle::new(self.swizzle_bits, 7, 3)?, 0);
        if self.swizzle_bits == 0 { plain } else { plain.and_then(swizzle) }.expect("the atoms are valid")
    }
}

/// The refusal of a name that is not that of a `kind` of atom. `belongs` says whether an atom is of that kind.
fn unknown(name: &str, kind: &str, belongs: fn(&NamedAtom) -> bool) -> Error {
    let examples = EXAMPLES.into_iter().filter(|example| lookup(example).is_some_and(|atom| belongs(&atom)));
    let (nearest, _) = nearest(name, examples);
    Error::new(ErrorKind::Syntax, format_args!("unknown {kind} atom `{name:.60}`\nhelp: the nearest is `{nearest}`"))
}

impl DynMmaAtom {
    /// The atom that CuTe calls `name`, written without angle brackets. See [`DynMmaAtom`] for an example.
    pub fn named(name: &str) -> Result<Self, Error> {
        match lookup(name) {
            Some(NamedAtom::Mma(instruction)) => Ok(instruction.atom()),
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

impl DynCopyAtom {
    /// The `ldmatrix` or `stmatrix` that CuTe calls `name`. Its elements are bits. The copies that take a type are
    /// made by [`universal_copy`](Self::universal_copy). See [`DynCopyAtom`] for an example.
    pub fn named(name: &str) -> Result<Self, Error> {
        match lookup(name) {
            Some(NamedAtom::MatrixCopy(copy)) => Ok(copy.atom()),
            Some(NamedAtom::CopyOfBits) => {
                let message = format_args!("`{name}` needs a width\nhelp: make it with universal_copy(bits)");
                Err(Error::new(ErrorKind::Operand, message))
            }
            _ => Err(unknown(name, "copy", |atom| matches!(atom, NamedAtom::MatrixCopy(_)))),
        }
    }
}

impl DynLayout {
    /// CuTe's `Layout_K_SW128_Atom` and its kin: eight rows of shared memory, (8, elements of a row), swizzled as TMA
    /// and `wgmma` expect. `line_bytes` is the length of a row: 32, 64 or 128, or 16 for no swizzle.
    /// `element_bits` is a power of two up to 128.
    ///
    /// ```
    /// # use layout_core::DynLayout;
    /// assert_eq!(DynLayout::k_major_atom(128, 16)?.to_string(), "Sw<3,3,3> o 0 o (8,64):(64,1)");
    /// assert_eq!(DynLayout::mn_major_atom(64, 16), "Layout_MN_SW64_Atom<half_t>".parse());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn k_major_atom(line_bytes: usize, element_bits: usize) -> Result<Self, Error> {
        SharedAtom::with_lines(true, line_bytes)?.in_elements(element_bits)
    }

    /// The transpose of [`k_major_atom`](Self::k_major_atom), which is CuTe's `Layout_MN_SW128_Atom` and its kin. See
    /// there for an example.
    pub fn mn_major_atom(line_bytes: usize, element_bits: usize) -> Result<Self, Error> {
        SharedAtom::with_lines(false, line_bytes)?.in_elements(element_bits)
    }
}
