use layout_types::prelude::*;

fn main() {
    let _ = layout!(downcast<2>((4, 3):(2, 8)));
}
