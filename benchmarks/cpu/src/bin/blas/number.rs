//! The element types of BLAS. A complex number is an array of its two parts, as in C.

pub trait Number: Copy + Default + 'static {
    const NAN: Self;
    const EPSILON: f64;

    /// A real type drops the imaginary part.
    fn from_parts(parts: [f32; 2]) -> Self;
    fn parts(self) -> [f64; 2];
}

macro_rules! numbers {
    ($($real:ident),*) => {$(
        impl Number for $real {
            const NAN: Self = $real::NAN;
            const EPSILON: f64 = $real::EPSILON as f64;

            fn from_parts([real, _]: [f32; 2]) -> Self {
                real.into()
            }

            fn parts(self) -> [f64; 2] {
                [self.into(), 0.0]
            }
        }

        impl Number for [$real; 2] {
            const NAN: Self = [$real::NAN; 2];
            const EPSILON: f64 = $real::EPSILON as f64;

            fn from_parts(parts: [f32; 2]) -> Self {
                parts.map(Into::into)
            }

            fn parts(self) -> [f64; 2] {
                self.map(Into::into)
            }
        }
    )*};
}

numbers!(f32, f64);
