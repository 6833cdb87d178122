use layout_types::prelude::*;

fn main() {
    let rows = 4;
    let _ = layout!((rows, 6):(6, 1));
}
