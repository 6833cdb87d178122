use layout_types::prelude::*;

fn main() {
    let _ = layout!(shape_div((6, 2), 4));
}
