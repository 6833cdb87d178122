//! Tuned choices on disk, beside the kernels.
//!
//! A file holds only the name of a choice, which is looked for among the valid ones. So no file can make a product wrong.

use layout_kernel::cuda::runtime::Device;

use super::choice::Choice;
use super::problem::Problem;
use super::settings::Settings;

/// All but the GPU that a tuned choice depends on. Another release has other kernels, so it tunes again.
fn key(problem: &Problem, settings: &Settings) -> String {
    format!("{} {settings:?} {problem:?}", env!("CARGO_PKG_VERSION"))
}

fn name(choice: &Choice) -> String {
    let orientation = if choice.checked.problem.is_transposed { "transposed" } else { "as given" };
    format!("{}, {orientation}, {} parts of K", choice.variant.design, choice.splits)
}

pub(crate) fn keep(device: &Device, problem: &Problem, settings: &Settings, choice: &Choice) {
    if settings.shares_tuning {
        device.keep_choice(&key(problem, settings), &name(choice));
    }
}

/// The one of a problem's valid `choices` that was kept for it, if any was.
pub(crate) fn find<'a>(
    device: &Device,
    problem: &Problem,
    settings: &Settings,
    choices: &'a [Choice],
) -> Option<&'a Choice> {
    let kept = settings.shares_tuning.then(|| device.kept_choice(&key(problem, settings)))??;
    choices.iter().find(|choice| name(choice) == kept)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use layout_types::layout;

    use super::*;
    use crate::cuda::select::batch::batch_of;
    use crate::cuda::select::choice::ranked;
    use crate::cuda::{Arch, DeviceView, DeviceViewMut, Dtype, Gpu};
    use crate::{Activation, Error, Gemm, bf16};

    fn square(size: i64, pitch: i64) -> Problem {
        Problem::plain(Dtype::Bf16, Dtype::Bf16, [batch_of([size, size, 1], [pitch, 1, 0]).unwrap(); 3])
    }

    #[test]
    fn problems_and_settings_have_keys_of_their_own_and_choices_have_names() {
        let problem = square(1024, 1024);
        let settings = Settings::typical(Arch::Sm90a);
        let mut with_relu = problem;
        with_relu.epilogue.activation = Activation::Relu;
        let keys = [
            key(&problem, &settings),
            key(&square(1000, 1024), &settings),
            key(&square(1024, 1032), &settings),
            key(&with_relu, &settings),
            key(&problem, &Settings { multiprocessors: 114, ..settings }),
            key(&problem, &Settings::typical(Arch::Sm80)),
        ];
        assert_eq!(HashSet::from(keys.clone()).len(), keys.len());
        let choices = ranked(&problem.check().unwrap(), &settings).unwrap();
        assert_eq!(choices.iter().map(name).collect::<HashSet<_>>().len(), choices.len());
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn with_gpu_a_tuned_choice_is_found_again_while_it_is_valid() -> Result<(), Error> {
        let first = Gpu::new(0)?;
        let stream = first.context().default_stream();
        let matrix = layout!(({328}, {328}):({328}, 1));
        let input = stream.alloc_zeros::<bf16>(328 * 328)?;
        let mut output = stream.alloc_zeros::<bf16>(328 * 328)?;
        let a = DeviceView::new(input.as_view(), matrix)?;
        let c = DeviceViewMut::new(output.as_view_mut(), matrix)?;
        let tiling = |gpu: &Gpu| gpu.prepare(&Gemm::new(), &a, &a, &c).unwrap().tiling().to_string();
        let of_another_gpu = || tiling(&Gpu::new(0).unwrap());

        let untuned = tiling(&first.with_private_tuning());
        first.tune(&stream, &Gemm::new(), &a, &a, &c)?;
        assert_eq!(of_another_gpu(), tiling(&first));

        let problem = *first.schedules.read().unwrap().keys().next().unwrap();
        let worst = ranked(&problem.check()?, &first.settings)?.pop().unwrap();
        keep(&first.kernels.device, &problem, &first.settings, &worst);
        assert!(of_another_gpu().contains(&worst.variant.design.to_string()) && of_another_gpu() != untuned);
        assert_eq!(tiling(&first.with_private_tuning()), untuned);

        keep(&first.kernels.device, &problem, &first.settings, &Choice { splits: 999, ..worst });
        assert_eq!(of_another_gpu(), untuned);
        Ok(())
    }
}
