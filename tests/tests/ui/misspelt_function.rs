use layout_types::prelude::*;

fn main() {
    let _ = layout!(zip_divide((4, 6):(6, 1), <2, 2>));
}
