use layout_types::prelude::*;
use layout_types::typenum::U2;

fn main() {
    let view = View::new(&[0; 6], layout!(({2}, {3}):({3}, {1}))).unwrap();
    view.split_at::<U2>(1);
}
