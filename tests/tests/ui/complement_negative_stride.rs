use layout_types::prelude::*;

fn main() {
    let _ = layout!(complement(4:-1, 24));
}
