use layout_types::prelude::*;

fn main() {
    let _ = layout!(apply((4, 6):(6, 1), ((1, 1), 2)));
}
