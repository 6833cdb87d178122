use layout_types::prelude::*;

fn main() {
    let _ = layout!((?, 6):(6, 1));
}
