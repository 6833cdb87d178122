use layout_types::prelude::*;

fn main() {
    let _ = View::new(&[0; 24], (4, 6));
}
