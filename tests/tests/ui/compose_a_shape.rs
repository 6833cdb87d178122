use layout_types::prelude::*;

fn main() {
    let _ = layout!(composition((4, 6), 4:1));
}
