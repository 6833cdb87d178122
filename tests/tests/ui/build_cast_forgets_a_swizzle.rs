use layout_types::prelude::*;
use layout_types::typenum::{U0, U1};
use layout_types::{Dyn, Swizzle, Swizzled};

fn main() {
    layout!(Sw<1, 0, 1> o 0 o 4:1).cast::<Swizzled<Swizzle<Dyn, U0, U1>, U0, Layout!(4:1)>>();
}
