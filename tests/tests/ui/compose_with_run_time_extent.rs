use layout_types::prelude::*;

fn main() {
    let rows = 6;
    let _ = layout!(composition((4, {rows}):(6, 1), 6:1));
}
