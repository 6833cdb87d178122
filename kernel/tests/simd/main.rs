//! The safe vectors, on every instruction set that the CPU has, against scalar arithmetic.

#![forbid(unsafe_code)]

/// Declares tests whose bodies run on each instruction set.
macro_rules! on_each {
    ($(fn $name:ident<$S:ident>($simd:ident) $body:block)*) => {$(
        #[test]
        fn $name() {
            fn body<$S: Simd>($simd: $S) $body
            for present in layout_kernel::simd::Present::all() {
                println!("{}", present.isa());
                layout_kernel::simd::dispatch!(present, |simd| body(simd));
            }
        }
    )*};
}

mod exact;
mod functions;
mod memory;
mod products;
mod samples;
