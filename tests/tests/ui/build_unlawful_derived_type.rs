use layout_types::prelude::*;

fn main() {
    type Matrix = Layout!((4, 6):(6, 1));
    let _ = <Layout!(composition(type Matrix, 4:3))>::default();
}
