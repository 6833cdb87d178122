use layout_types::prelude::*;

fn main() {
    let _ = layout!(composition((4, 6):(6, 1), (2, 2):(2, 2)));
}
