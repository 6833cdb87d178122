use layout_types::__private::{mode, part};
use layout_types::Dyn;

fn main() {
    let _ = mode(part(Dyn(-2)), part(Dyn(1))).value;
}
