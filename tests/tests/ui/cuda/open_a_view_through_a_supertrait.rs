use layout_gemm::cuda::DeviceAddend;

fn open(view: impl DeviceAddend) {
    let (_, input) = view.erased().unwrap();
    let _ = input.placement;
}

fn main() {
    open(());
}
