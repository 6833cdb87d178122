use layout_types::prelude::*;

fn main() {
    let _ = layout!(take<1, 1>((4, 6):(6, 1)));
}
