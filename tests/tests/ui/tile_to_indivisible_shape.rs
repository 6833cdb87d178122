use layout_types::prelude::*;

fn main() {
    let _ = layout!(tile_to_shape((8, 8):(8, 1), (12, 16)));
}
