use layout_types::prelude::*;

fn main() {
    let _ = layout!(upcast<4>((4, 3):(1, 6)));
}
