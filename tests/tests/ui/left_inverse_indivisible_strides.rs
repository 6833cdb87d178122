use layout_types::prelude::*;

fn main() {
    let _ = layout!(left_inverse((2, 2):(2, 5)));
}
