//! The public types, and the checks of each call.

pub(super) mod call;
pub(super) mod contract;
pub(super) mod custom;
pub(super) mod device_view;
pub(super) mod gpu;
pub(super) mod host;
pub(super) mod options;
mod packed_weights;
pub(super) mod prepare;
pub(super) mod quantised;
pub(super) mod source;
pub(super) mod tune;

#[cfg(test)]
mod tests {
    use std::panic::{RefUnwindSafe, UnwindSafe};

    use crate::cuda::{DeviceAddend, DeviceView, DeviceViewMut, Gpu, HostAddend, Plan, Prepared, Source};

    /// Auto traits are part of the API, and a private field can take them away. This fails to compile if one does.
    const _: () = {
        const fn has_auto_traits<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
        const fn crosses_threads<T: Send + Sync>() {}
        has_auto_traits::<Gpu>();
        has_auto_traits::<Prepared<f32, f32, f32>>();
        has_auto_traits::<Plan<f32>>();
        has_auto_traits::<Source>();
        has_auto_traits::<DeviceView<'_, f32>>();
        crosses_threads::<DeviceViewMut<'_, f32>>();
    };

    /// So is that a trait can be `dyn`, which a private supertrait can take away.
    const _: [Option<&dyn DeviceAddend>; 0] = [];
    const _: [Option<&dyn HostAddend>; 0] = [];
}
