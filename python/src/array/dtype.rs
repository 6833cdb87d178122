//! Element types, with their names in Python and their codes in DLPack.

use std::fmt;

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;

use super::dlpack::DataType;

/// The values of `DLDataTypeCode`.
mod code {
    pub(super) const INT: u8 = 0;
    pub(super) const UINT: u8 = 1;
    pub(super) const FLOAT: u8 = 2;
    pub(super) const BFLOAT: u8 = 4;
    pub(super) const COMPLEX: u8 = 5;
    pub(super) const BOOL: u8 = 6;
    pub(super) const FLOAT8_E4M3FN: u8 = 10;
}

/// Each row is a type, its name in NumPy and PyTorch, its code in DLPack and its bits.
macro_rules! dtypes {
    ($($dtype:ident $name:literal $code:ident $bits:literal;)*) => {
        /// An element type that some function of the package takes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Dtype {
            $($dtype,)*
        }

        impl Dtype {
            pub(super) const ALL: &[Self] = &[$(Self::$dtype,)*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$dtype => $name,)*
                }
            }

            pub(super) fn data_type(self) -> DataType {
                match self {
                    $(Self::$dtype => DataType { code: code::$code, bits: $bits, lanes: 1 },)*
                }
            }
        }
    };
}

dtypes! {
    F32 "float32" FLOAT 32;
    F64 "float64" FLOAT 64;
    F16 "float16" FLOAT 16;
    Bf16 "bfloat16" BFLOAT 16;
    E4m3 "float8_e4m3fn" FLOAT8_E4M3FN 8;
    Complex64 "complex64" COMPLEX 64;
    Complex128 "complex128" COMPLEX 128;
    I32 "int32" INT 32;
    I8 "int8" INT 8;
    U8 "uint8" UINT 8;
    Bool "bool" BOOL 8;
}

impl Dtype {
    pub(crate) fn bytes(self) -> usize {
        usize::from(self.data_type().bits / 8)
    }

    /// What an element's address must be a multiple of. A complex number is aligned as its parts are.
    pub(super) fn alignment(self) -> usize {
        if self.is_complex() { self.bytes() / 2 } else { self.bytes() }
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::Complex64 | Self::Complex128)
    }

    /// Whether this is one of the three types of float that kernels widen to `f32`.
    pub(crate) fn widens_to_f32(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::Bf16)
    }

    /// The element type of the array `name`.
    pub(super) fn of_data_type(name: &str, data_type: DataType) -> PyResult<Self> {
        let DataType { code, bits, lanes } = data_type;
        Self::ALL.iter().copied().find(|dtype| dtype.data_type() == data_type).ok_or_else(|| {
            let found = match code {
                _ if lanes != 1 => format!("vectors of {lanes} lanes"),
                code::INT => format!("int{bits}"),
                code::UINT => format!("uint{bits}"),
                code::COMPLEX => format!("complex{bits}"),
                _ => format!("DLPack's type {code} of {bits} bits"),
            };
            PyTypeError::new_err(format!(
                "`{name}` holds {found}, which no kernel takes\nhelp: convert it to a type such as float32"
            ))
        })
    }

    /// The type that a name such as `"float32"`, or a framework's own object for it, stands for.
    pub(crate) fn of_object(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        // `numpy.float32` is a class, and `torch.float32` an object that prints as its path.
        let text = object.getattr_opt(intern!(object.py(), "__name__"))?.as_ref().unwrap_or(object).str()?;
        let text = text.to_cow()?;
        let name = text.rsplit('.').next().unwrap_or_default();
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name).ok_or_else(|| {
            PyTypeError::new_err(format!("no kernel gives the type {text}\nhelp: name one such as \"float32\""))
        })
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
