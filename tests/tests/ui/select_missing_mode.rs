use layout_types::prelude::*;

fn main() {
    let _ = layout!(select<0, 2>((4, 6):(6, 1)));
}
