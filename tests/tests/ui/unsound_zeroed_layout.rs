use layout_types::prelude::*;

fn make<L: Layout>() -> L {
    L::ZEROED.value
}

fn main() {
    make::<Layout!(4:1)>();
}
