use layout_types::prelude::*;

fn main() {
    let pitch = 8;
    let _ = layout!(complement((4, 2):(1, {pitch}), 32));
}
