use layout_types::prelude::*;

fn main() {
    let matrix = layout!((4, 6):(6, 1));
    let _ = matrix.composition(layout!(4:3));
}
