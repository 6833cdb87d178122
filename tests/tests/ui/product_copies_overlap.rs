use layout_types::prelude::*;

fn main() {
    let _ = layout!(logical_product((2, 2):(2, 7), 3:1));
}
