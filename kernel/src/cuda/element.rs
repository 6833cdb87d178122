//! What the GPU makes of an element type.

use crate::Dtype;

/// The widest access of one thread, in bytes. TMA and `cp.async` need addresses and row pitches that are multiples of it.
pub const VECTOR_BYTES: i64 = 16;

/// The number of elements in a vector of [`VECTOR_BYTES`].
pub const fn per_vector(element: Dtype) -> i64 {
    VECTOR_BYTES / element.bytes()
}

/// The type's name in PTX, which the emitted source also uses.
pub const fn ptx_name(element: Dtype) -> &'static str {
    match element {
        Dtype::Bf16 => "bf16",
        Dtype::F16 => "f16",
        Dtype::Tf32 => "tf32",
        Dtype::F32 => "f32",
        Dtype::F64 => "f64",
        Dtype::E4m3 => "e4m3",
        Dtype::I8 => "s8",
        Dtype::I32 => "s32",
        Dtype::U8 => "u8",
    }
}

/// The type that tensor cores multiply when they are given this one.
pub const fn on_tensor_cores(element: Dtype) -> Dtype {
    if let Dtype::F32 = element { Dtype::Tf32 } else { element }
}
