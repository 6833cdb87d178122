use layout_types::prelude::*;

fn main() {
    const BM: usize = 4;
    let _ = layout!((BM * 2, 6):(6, 1));
}
