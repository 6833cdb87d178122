use layout_types::prelude::*;

fn main() {
    let _ = layout!(cosize(Sw<2, 0, 2> o 0 o 5:1));
}
