use layout_types::prelude::*;

fn main() {
    let (from, mut data) = (View::new(&[1; 4], layout!(4:1)).unwrap(), [0; 6]);
    copy(from, ViewMut::new(&mut data, layout!(6:1)).unwrap());
}
