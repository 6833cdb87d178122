use layout_types::{Dyn, Mode};

fn main() {
    let _ = Mode(Dyn(-2), Dyn(1));
}
