use layout_types::prelude::*;

fn rows<const N: usize>() -> impl Layout {
    layout!((N, 4):(4, 1))
}

fn main() {
    rows::<4>();
}
