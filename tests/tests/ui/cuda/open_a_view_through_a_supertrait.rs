use layout_gemm::cuda::DeviceAddend;

fn open(view: impl DeviceAddend) {
    let _ = view.erase("bias");
}

fn main() {
    open(());
}
