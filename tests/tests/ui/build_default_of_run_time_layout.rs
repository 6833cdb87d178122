use layout_types::prelude::*;

fn main() {
    let _ = <Layout!((?, 6):(6, 1))>::default();
}
