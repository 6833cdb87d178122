//! The header of NumPy's `.npy` format, for matrices of floats.

use std::fmt;
use std::io::{self, Write};

use anyhow::{Result, anyhow, bail, ensure};
use layout_gemm::Matrix;
use layout_types::prelude::*;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// `numpy.load` refuses a longer header too. That of a matrix takes 128 bytes.
pub(super) const LONGEST_HEADER: usize = 10_000;

const TYPES: &str = "float16, bfloat16, float32 or float64";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Float {
    F16,
    Bf16,
    F32,
    F64,
}

impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F16 => "float16",
            Self::Bf16 => "bfloat16",
            Self::F32 => "float32",
            Self::F64 => "float64",
        })
    }
}

impl Float {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// NumPy has no code for the types of ml_dtypes, and saves them as raw bytes. Only bfloat16 takes two.
    fn type_char(self) -> TypeChar {
        if self == Self::Bf16 { TypeChar::RawData } else { TypeChar::Float }
    }
}

pub(super) struct Header {
    pub(super) float: Float,
    /// Whether the bytes of each element are in the other order than this machine's.
    pub(super) is_swapped: bool,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) layout: Matrix,
}

impl Header {
    /// Reads the header, and moves `start` past it. `start` is the whole file, or [`LONGEST_HEADER`] bytes of it.
    pub(super) fn parse(start: &mut &[u8]) -> Result<Self> {
        check_text(start)?;
        // The parser's message can quote the whole header.
        let header = NpyHeader::from_reader(start).map_err(|error| {
            anyhow!("it is not a .npy file as `numpy.save` writes them: {:.100}", error.to_string())
        })?;
        let (float, endianness) = float_of(&header.dtype())?;
        let &[rows, columns] = header.shape() else {
            bail!("its shape is {:?}, but a matrix has two dimensions: `reshape` it", header.shape());
        };
        let (rows, columns) = (usize::try_from(rows)?, usize::try_from(columns)?);
        let layout: Matrix = match header.order() {
            Order::C => try_make_ordered_layout((rows, columns), LayoutRight)?.cast(),
            Order::Fortran => try_make_ordered_layout((rows, columns), LayoutLeft)?.cast(),
        };
        let is_swapped = endianness != Endianness::Irrelevant && endianness != Endianness::of_machine();
        Ok(Self { float, is_swapped, rows, columns, layout })
    }
}

/// Refuses what the parser cannot be given. It allocates any length that a file names, takes exponential time over
/// nested brackets, and does not know the code of an 8-bit float.
fn check_text(start: &[u8]) -> Result<()> {
    let (length, rest) = match &start[MAGIC.len()..] {
        [1, _, low, high, rest @ ..] => (u32::from_le_bytes([*low, *high, 0, 0]), rest),
        [_, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => bail!("it is cut short in its header"),
    };
    let Some(text) = rest.get(..length as usize) else {
        ensure!(start.len() == LONGEST_HEADER, "it is cut short in its header");
        bail!("its header takes {length} bytes, and the limit is {LONGEST_HEADER}");
    };
    let text = String::from_utf8_lossy(text);
    // The header of a plain array is one dictionary, with one tuple for the shape. A date's type adds its unit: `M8[s]`.
    let has_fields = text.matches(['{', '(', '[']).count() > 3;
    ensure!(!has_fields, "its elements are records, not {TYPES}: save one field");
    let is_float8 = ["f1'", "V1'"].iter().any(|code| text.contains(code));
    ensure!(
        !is_float8,
        "its type is one of ml_dtypes' of one byte, such as float8, not {TYPES}: convert it with `astype` before saving it"
    );
    Ok(())
}

fn float_of(dtype: &DType) -> Result<(Float, Endianness)> {
    let DType::Plain(plain) = dtype else { bail!("its type is {}, not {TYPES}", dtype.descr()) };
    let matches = |float: &Float| float.type_char() == plain.type_char() && float.bytes() as u64 == plain.size_field();
    if let Some(float) = [Float::F16, Float::Bf16, Float::F32, Float::F64].into_iter().find(matches) {
        return Ok((float, plain.endianness()));
    }
    let bits = plain.size_field().saturating_mul(8);
    let name = match plain.type_char() {
        TypeChar::Bool => "bool".into(),
        TypeChar::Int => format!("int{bits}"),
        TypeChar::Uint => format!("uint{bits}"),
        TypeChar::Float => format!("float{bits}"),
        TypeChar::Complex => format!("complex{bits}"),
        TypeChar::Object => "Python objects".into(),
        TypeChar::ByteStr | TypeChar::UnicodeStr => "text".into(),
        TypeChar::DateTime | TypeChar::TimeDelta => "times".into(),
        _ => "no numbers".into(),
    };
    bail!("its type is {} ({name}), not {TYPES}: convert it with `astype`", dtype.descr())
}

/// Writes a row-major matrix, whose bytes are in this machine's order, as `numpy.save` does.
///
/// npyz cannot write bfloat16 from a slice, or any type without a call for each element.
pub(super) fn write(out: &mut dyn Write, float: Float, [rows, columns]: [usize; 2], bytes: &[u8]) -> io::Result<()> {
    const VERSION: [u8; 2] = [1, 0];
    /// With the ten bytes before it, the text ends at 128, where the elements are aligned.
    const TEXT_BYTES: u16 = 118;
    let descr = format!("{}{}{}", Endianness::of_machine().to_str(), float.type_char().to_str(), float.bytes());
    let dictionary = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({rows}, {columns}), }}");
    let text = format!("{dictionary:width$}\n", width = usize::from(TEXT_BYTES) - 1);
    out.write_all(&[MAGIC, &VERSION, &TEXT_BYTES.to_le_bytes(), text.as_bytes()].concat())?;
    out.write_all(bytes)?;
    out.flush()
}
