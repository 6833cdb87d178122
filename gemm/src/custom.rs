//! A user's own epilogue, which is written in the kernel language and runs on both targets.

use std::cell::Cell;
use std::fmt;
use std::sync::{Arc, OnceLock};

use layout_kernel::cpu::Elementwise;
#[cfg(feature = "cuda")]
use layout_kernel::cuda::library::Tile;
use layout_kernel::tile::{Index, Scalar, ScalarFunction};

use crate::{Error, Gemm};

pub(crate) const MAX_OPERANDS: usize = 2;

/// The numbers of the recorded function's arguments, in the order in which [`CustomEpilogue::new`] declares them.
pub(crate) mod argument {
    pub(crate) const ELEMENT: usize = 0;
    pub(crate) const ROW: usize = 1;
    pub(crate) const COLUMN: usize = 2;
    pub(crate) const MATRIX: usize = 3;
    pub(crate) const FIRST_OPERAND: usize = 4;
    pub(crate) const COUNT: usize = FIRST_OPERAND + super::MAX_OPERANDS;
}

/// The forms in which the CPU reads a row of an operand.
pub(crate) const CPU_FORMS: usize = 4;
/// The ways in which the CPU reads the arguments: two orientations of C, times the forms of each operand.
const CPU_VARIANTS: usize = 2 * CPU_FORMS.pow(MAX_OPERANDS as u32);

/// Your own function of each element of a product, which runs on the CPU's vectors and on a GPU.
///
/// It is written in the kernel language, with the operations of a [`Scalar`]. Make one once and use it for many products:
/// clones share its record, and threads can share it.
///
/// ```
/// use layout_gemm::{CustomEpilogue, Gemm, View, ViewMut, layout};
///
/// let leaky = CustomEpilogue::new(|x, _| x.max(x * 0.5))?;
/// let (a, mut c) = (View::new(&[1.0_f32, 2.0, -3.0, 4.0], layout!((2, 2):(2, 1)))?, [0.0_f32; 4]);
/// Gemm::new().epilogue(&leaky).run(a, a, ViewMut::new(&mut c, a.layout())?)?;
/// assert_eq!(c, [-2.5, 10.0, -7.5, 10.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone)]
pub struct CustomEpilogue(Arc<Record>);

struct Record {
    function: ScalarFunction,
    operands: usize,
    reads_place: bool,
    #[cfg(feature = "cuda")]
    digest: u128,
    /// Each is compiled at its first use.
    on_cpu: [OnceLock<Box<Elementwise>>; CPU_VARIANTS],
}

/// Where an element of a [`CustomEpilogue`] lies in C, and what the further operands hold there.
///
/// ```
/// use layout_gemm::{CustomEpilogue, Gemm, Place, Scalar, View, ViewMut, layout};
///
/// fn causal(x: Scalar<f32>, at: &Place) -> Scalar<f32> {
///     x.keep(at.column().le(at.row()), 0.0)
/// }
///
/// let (a, mut c) = (View::new(&[1.0_f32, 2.0, 3.0, 4.0], layout!((2, 2):(2, 1)))?, [0.0_f32; 4]);
/// Gemm::new().epilogue(&CustomEpilogue::new(causal)?).run(a, a, ViewMut::new(&mut c, a.layout())?)?;
/// assert_eq!(c, [7.0, 0.0, 15.0, 22.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Debug)]
pub struct Place {
    row: Index,
    column: Index,
    matrix: Index,
    operands: [Scalar<f32>; MAX_OPERANDS],
    /// One more than the highest number of an operand that was asked for.
    operands_asked: Cell<usize>,
}

impl Place {
    /// The row in C. See [`Place`] for an example.
    pub fn row(&self) -> Index {
        self.row
    }

    /// The column in C. See [`Place`] for an example.
    pub fn column(&self) -> Index {
        self.column
    }

    /// The place in the batch, or in a grouped product the row's group. It is used as [`row`](Self::row) is.
    pub fn matrix(&self) -> Index {
        self.matrix
    }

    /// The element of operand 0 or 1, as an `f32`. See [`Applied`] for an example.
    ///
    /// A product must give each operand up to the highest that is asked for. [`CustomEpilogue::new`] refuses other numbers.
    #[track_caller]
    pub fn operand(&self, number: usize) -> Scalar<f32> {
        let Some(&operand) = self.operands.get(number) else {
            ScalarFunction::refuse(&format!("an epilogue has only the operands 0 and 1, and not {number}"));
            return self.operands[0];
        };
        self.operands_asked.set(self.operands_asked.get().max(number + 1));
        operand
    }
}

impl CustomEpilogue {
    /// Calls `function` once, to record what it does with an element and its [`Place`]. See [`CustomEpilogue`] for an example.
    ///
    /// It refuses the language's loops, branches and tiles, and more than 256 distinct operations and constants.
    ///
    /// A [`Scalar`] belongs to this call. Another recording refuses it, and arithmetic on it outside any recording panics,
    /// as it does on another thread.
    #[track_caller]
    pub fn new(function: impl FnOnce(Scalar<f32>, &Place) -> Scalar<f32>) -> Result<Self, Error> {
        let mut operands = 0;
        let function = ScalarFunction::new("an epilogue", || {
            let x = ScalarFunction::float();
            let [row, column, matrix] = [(); 3].map(|()| ScalarFunction::index());
            let elements = [(); MAX_OPERANDS].map(|()| ScalarFunction::float());
            let place = Place { row, column, matrix, operands: elements, operands_asked: Cell::new(0) };
            let result = function(x, &place);
            operands = place.operands_asked.get();
            result
        })?;
        Ok(Self(Arc::new(Record {
            operands,
            reads_place: [argument::ROW, argument::COLUMN, argument::MATRIX].iter().any(|&each| function.reads(each)),
            #[cfg(feature = "cuda")]
            digest: function.digest(),
            on_cpu: [const { OnceLock::new() }; CPU_VARIANTS],
            function,
        })))
    }

    /// How many operands a product must give it.
    pub(crate) fn operands(&self) -> usize {
        self.0.operands
    }

    /// Whether the result depends on the row, the column or the matrix.
    pub(crate) fn reads_place(&self) -> bool {
        self.0.reads_place
    }

    /// The CPU's code with this number, which `compile` makes at its first use.
    pub(crate) fn on_cpu(&self, variant: usize, compile: impl FnOnce(&ScalarFunction) -> Elementwise) -> &Elementwise {
        self.0.on_cpu[variant].get_or_init(|| Box::new(compile(&self.0.function)))
    }
}

#[cfg(feature = "cuda")]
impl CustomEpilogue {
    /// Whether the result depends on the element that the function is given.
    pub(crate) fn reads_element(&self) -> bool {
        self.0.function.reads(argument::ELEMENT)
    }

    /// Records the function of each element of `x`. `place` has the rows, the columns and the matrix in the user's C, and
    /// there is a tile of any float type for each operand. They all broadcast to `x`.
    #[track_caller]
    pub(crate) fn apply_to_tiles(&self, x: Tile, place: [Tile; 3], operands: &[Tile]) -> Tile {
        self.0.function.apply_to_tiles(&[&[x], &place[..], operands].concat())
    }

    /// Roughly, a GPU's instructions for one element.
    pub(crate) fn cost(&self) -> usize {
        self.0.function.cost()
    }

    /// It is the same for functions that compute the same in the same way, in any process and from any source lines.
    pub(crate) fn digest(&self) -> u128 {
        self.0.digest
    }
}

impl fmt::Debug for CustomEpilogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CustomEpilogue").field("operands", &self.operands()).finish_non_exhaustive()
    }
}

/// A [`CustomEpilogue`] with a tuple of its operands, as the third type parameter of a [`Gemm`].
///
/// Only a program that names the type of such a description needs this one.
///
/// ```
/// use layout_gemm::{Applied, CustomEpilogue, Gemm, View, ViewMut, layout};
///
/// let capped = CustomEpilogue::new(|x, at| x.min(at.operand(0)) * at.operand(1))?;
/// let (cap, signs) = (View::new(&[12.0_f32], layout!(1:1))?, View::new(&[1.0_f32, -1.0], layout!(2:1))?);
/// let layer: Gemm<(), (), Applied<(View<f32, _>, View<f32, _>)>> = Gemm::new().epilogue(&capped).operand(cap).operand(signs);
///
/// let (a, mut c) = (View::new(&[1.0_f32, 2.0, 3.0, 4.0], layout!((2, 2):(2, 1)))?, [0.0_f32; 4]);
/// layer.run(a, a, ViewMut::new(&mut c, a.layout())?)?;
/// assert_eq!(c, [7.0, -10.0, 12.0, -12.0]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Applied<Operands = ()> {
    pub(crate) function: CustomEpilogue,
    pub(crate) operands: Operands,
}

impl<Bias, Residual, Map, Options> Gemm<Bias, Residual, Map, Options> {
    /// Sets your own function that is applied last. It replaces any [`map`](Self::map), and any earlier such function with
    /// its operands. C must hold `f32`, `f16` or `bf16`. See [`CustomEpilogue`] for an example.
    #[must_use]
    pub fn epilogue(self, function: &CustomEpilogue) -> Gemm<Bias, Residual, Applied, Options> {
        self.change_map(|_| Applied { function: function.clone(), operands: () })
    }
}

impl<Bias, Residual, Options> Gemm<Bias, Residual, Applied, Options> {
    /// Gives the [`epilogue`](Self::epilogue) its operand 0: a view of floats that is shaped as a
    /// [`residual`](Self::residual) may be. See [`Applied`] for an example.
    #[must_use]
    pub fn operand<V>(self, view: V) -> Gemm<Bias, Residual, Applied<(V,)>, Options> {
        self.change_map(|Applied { function, .. }| Applied { function, operands: (view,) })
    }
}

impl<Bias, Residual, First, Options> Gemm<Bias, Residual, Applied<(First,)>, Options> {
    /// Gives the [`epilogue`](Self::epilogue) its operand 1, which is the last that it can have. See [`Applied`] for an
    /// example.
    #[must_use]
    pub fn operand<V>(self, view: V) -> Gemm<Bias, Residual, Applied<(First, V)>, Options> {
        self.change_map(|Applied { function, operands: (first,) }| Applied { function, operands: (first, view) })
    }
}
