use layout_types::prelude::*;

fn main() {
    let mut data = [0; 4];
    let mut view = ViewMut::new(&mut data, layout!((2, 2):(2, 1))).unwrap();
    let (mut a, mut b) = (view.reborrow().slice((0, Keep)), view.reborrow().slice((0, Keep)));
    a[0] = 1;
    b[0] = 2;
}
