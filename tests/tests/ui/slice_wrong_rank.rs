use layout_types::prelude::*;

fn main() {
    let _ = layout!(slice((_, 1, _), (4, 6):(6, 1)));
}
