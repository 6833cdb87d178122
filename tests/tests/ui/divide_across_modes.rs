use layout_types::prelude::*;

fn main() {
    let _ = layout!(logical_divide((4, 6):(6, 1), 6));
}
