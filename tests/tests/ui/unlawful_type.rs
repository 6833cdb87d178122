use layout_types::prelude::*;

fn main() {
    let _: Option<Layout!(composition((4, 6):(6, 1), 4:3))> = None;
}
