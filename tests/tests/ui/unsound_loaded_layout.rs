use layout_types::prelude::*;

fn make<L: Layout>() -> L {
    L::load_integers(&[-2, 1, -3, 2]).value
}

fn main() {
    make::<Layout!((?, ?):(?, ?))>();
}
