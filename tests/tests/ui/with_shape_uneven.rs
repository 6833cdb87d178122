use layout_types::prelude::*;

fn main() {
    let _ = layout!(with_shape((4, 6):(6, 1), (6, 4)));
}
