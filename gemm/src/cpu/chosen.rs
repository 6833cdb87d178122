//! Operands whose types are chosen at run time, as references to trait objects.
//!
//! A binding to another language then has one copy of [`Cpu::run`] for all kinds of weights and of addends.

use layout_kernel::Dtype;

use super::inputs::{HostMemory, SealedWeights};
use super::operands::operand::Operand;
use super::shortcut::FlatView;
use super::{Addend, Cpu, Weights};
use crate::Error;
use crate::problem::Erase;

/// An addend whose type, or whose presence, is known only at run time.
///
/// ```
/// use layout_gemm::cpu::Addend;
/// use layout_gemm::{Gemm, View, ViewMut, bf16, layout};
///
/// let (x, one) = (View::new(&[3.0_f32], layout!((1, 1):(1, 1)))?, View::new(&[bf16::ONE], layout!(1:1))?);
/// for (bias, expected) in [(&one as &dyn Addend<f32>, 10.0), (&(), 9.0)] {
///     let mut y = [0.0_f32];
///     Gemm::new().bias(bias).run(x, x, ViewMut::new(&mut y, x.layout())?)?;
///     assert_eq!(y, [expected]);
/// }
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[diagnostic::do_not_recommend]
impl<T> Addend<T> for &(dyn Addend<T> + '_) {}

#[diagnostic::do_not_recommend]
impl<T> Erase<HostMemory<T>> for &(dyn Addend<T> + '_) {
    fn may_be_some(&self) -> bool {
        (**self).may_be_some()
    }

    fn erase(&self, name: &str) -> Result<Option<Operand>, Error> {
        (**self).erase(name)
    }
}

/// Weights whose kind is known only at run time.
///
/// ```
/// use layout_gemm::cpu::{Cpu, Weights};
/// use layout_gemm::{Gemm, View, ViewMut, layout};
///
/// let x = View::new(&[3.0_f32], layout!((1, 1):(1, 1)))?;
/// let packed = Cpu::new().pack(x)?;
/// for weights in [&x as &dyn Weights<f32>, &&packed] {
///     let mut y = [0.0_f32];
///     Gemm::new().run(x, weights, ViewMut::new(&mut y, x.layout())?)?;
///     assert_eq!(y, [9.0]);
/// }
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[diagnostic::do_not_recommend]
impl<T> Weights<T> for &(dyn Weights<T> + '_) {}

impl<T> SealedWeights<T> for &(dyn Weights<T> + '_) {
    fn is_slice(&self) -> bool {
        (**self).is_slice()
    }

    fn as_flat(&self) -> Option<FlatView<T>> {
        (**self).as_flat()
    }

    fn operand(&self, cpu: &Cpu, dtype: Dtype) -> Result<Operand, Error> {
        (**self).operand(cpu, dtype)
    }

    fn matrix(&self, place: usize, cpu: &Cpu, dtype: Dtype) -> Result<Operand, Error> {
        (**self).matrix(place, cpu, dtype)
    }
}
