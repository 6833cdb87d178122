use layout_types::prelude::*;

fn main() {
    let _ = layout!((4, 6):(4611686018427387904, 1));
}
