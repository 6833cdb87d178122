use layout_types::Dyn;
use layout_types::prelude::*;

fn moved<X: Tensor>(tensor: X) -> impl Tensor {
    tensor.with(tensor.layout(), Dyn(1 << 40))
}

fn main() {
    moved(View::new(&[1], layout!(1:1)).unwrap());
}
