use layout_types::prelude::*;

fn main() {
    let _ = layout!(complement((4, 2):(1, 2), 24));
}
