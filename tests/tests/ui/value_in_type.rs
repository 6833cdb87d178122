use layout_types::prelude::*;

fn main() {
    let rows = 4;
    let _: Layout!(({rows}, 6):(6, 1)) = layout!(({rows}, 6):(6, 1));
}
