use layout_types::prelude::*;

fn main() {
    let _ = layout!(Sw<3, 0, 2> o 0 o (8, 8):(8, 1));
}
