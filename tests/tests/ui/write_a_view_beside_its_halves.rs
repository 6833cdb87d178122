use layout_types::DynViewMut;

fn main() {
    let mut data = [0; 6];
    let mut view = DynViewMut::row_major(&mut data, &[2, 3]).unwrap();
    let (mut top, _) = view.reborrow().split_at(0, 1).unwrap();
    view[[0, 0]] = 1;
    top[[0, 0]] = 2;
}
