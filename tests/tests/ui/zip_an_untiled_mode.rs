use layout_types::prelude::*;

fn main() {
    let _ = layout!(zipped_divide((4, 6):(6, 1), <_, 2>));
}
