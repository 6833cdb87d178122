use layout_types::prelude::*;

fn main() {
    let matrix = layout!((4, 6):(6, 1));
    let _ = matrix.cast::<Layout!((4, 6):(1, 4))>();
}
