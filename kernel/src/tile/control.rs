//! Loops and branches that are decided when a kernel runs, and requirements. Rust's own `for` and `if` run while it is
//! recorded.

#![expect(private_bounds, reason = "a private supertrait seals the trait")]

use super::array::{Array, Index, IntoIndex, Scalar};
use super::element::Item;
use super::ir::{Arm, Branch, Carried, Condition, Loop, Statement, Value};
use super::shape::Shape;
use super::trace::{Handle, Recorder, with_recorder};

/// What a loop carries, or a branch gives: an [`Array`], or a tuple or an array of states. This trait is sealed. See
/// [`range`] for an example.
#[diagnostic::on_unimplemented(
    message = "a loop cannot carry `{Self}`, and a branch cannot give it",
    note = "use arrays, or tuples of up to 8 of them; `Scalar::splat` makes an array of a number"
)]
pub trait State: Handles {}

#[diagnostic::do_not_recommend]
impl<T: Handles> State for T {}

trait Handles: Copy {
    /// Calls `visit` with each handle, in order.
    fn each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle));

    fn handles(mut self) -> Vec<Handle> {
        let mut handles = Vec::new();
        self.each_handle(&mut |handle| handles.push(*handle));
        handles
    }

    fn with_handles(mut self, handles: &[Handle]) -> Self {
        let mut handles = handles.iter();
        self.each_handle(&mut |handle| *handle = *handles.next().expect("one type has one number of handles"));
        self
    }
}

impl<E: Item, S: Shape> Handles for Array<E, S> {
    fn each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
        visit(&mut self.handle);
    }
}

impl Handles for () {
    fn each_handle(&mut self, _: &mut dyn FnMut(&mut Handle)) {}
}

impl<T: Handles, const COUNT: usize> Handles for [T; COUNT] {
    fn each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
        self.iter_mut().for_each(|part| part.each_handle(visit));
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident: $First:ident $(, $part:ident: $Part:ident)*) => {
        impl<$First: Handles, $($Part: Handles),*> Handles for ($First, $($Part,)*) {
            fn each_handle(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
                let ($first, $($part,)*) = self;
                $first.each_handle(visit);
                $($part.each_handle(visit);)*
            }
        }

        tuples!($($part: $Part),*);
    };
}

tuples!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);

fn values(recorder: &mut Recorder, handles: &[Handle]) -> Vec<Value> {
    handles.iter().map(|&handle| recorder.value(handle)).collect()
}

/// A new value like each of `models`, for a loop or a branch to define.
fn bind_like(recorder: &mut Recorder, models: &[Value]) -> (Vec<Value>, Vec<Handle>) {
    let bound: Vec<_> = models.iter().map(|&model| recorder.bind_like(model)).collect();
    let handles = bound.iter().map(|&value| recorder.handle(value)).collect();
    (bound, handles)
}

/// Records the block that `body` makes, with the values that it returns.
#[track_caller]
fn record_arm(body: &dyn Fn() -> Vec<Handle>) -> Arm {
    with_recorder(Recorder::open_block);
    let yields = body();
    with_recorder(|recorder| Arm { yields: values(recorder, &yields), body: recorder.close_block() })
}

/// The indices that a loop goes through. See [`range`] for an example.
#[derive(Clone, Copy, Debug)]
#[must_use = "a range does nothing until `fold` or `for_each` runs a loop over it"]
pub struct Range {
    start: Index,
    end: Index,
}

/// The indices from `start` to just below `end`, which need not be known until the kernel runs.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// /// The sum and the greatest of a batch of matrices.
/// fn summarise(total: Out<f32, 8, 8>, greatest: Out<f32, 8, 8>, x: In<f32>) {
///     let [i, j, _] = total.position();
///     let start = (Mat::<f32, 8, 8>::zeros(), Mat::<f32, 8, 8>::splat(f32::MIN));
///     let (sums, maxima) = range(0, x.matrices()).fold(start, |(sums, maxima), matrix: Index| {
///         let x = x.tiles::<8, 8>(matrix).load(i, j);
///         (x + sums, x.max(maxima))
///     });
///     total.store(sums);
///     greatest.store(maxima);
/// }
/// Kernel::new(summarise)?;
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[track_caller]
pub fn range(start: impl IntoIndex, end: impl IntoIndex) -> Range {
    Range { start: Index::splat(start), end: Index::splat(end) }
}

impl Range {
    /// Runs `step` for each index, on the state that the step before returned, and gives the last state.
    ///
    /// `step` is called once, to record it. It is an `Fn`, so what changes must be part of the state. See [`range`] for an
    /// example.
    #[track_caller]
    pub fn fold<S: State>(self, initial: S, step: impl Fn(S, Index) -> S) -> S {
        let body = |current: &[Handle], counter: Index| step(initial.with_handles(current), counter).handles();
        initial.with_handles(&self.record(&initial.handles(), &body))
    }

    /// Runs `body` for each index. See [`OutRows`](super::OutRows) for an example.
    #[track_caller]
    pub fn for_each(self, body: impl Fn(Index)) {
        self.fold((), |(), index| body(index));
    }

    #[track_caller]
    pub(super) fn record(self, initial: &[Handle], step: &dyn Fn(&[Handle], Index) -> Vec<Handle>) -> Vec<Handle> {
        let (start, end) =
            with_recorder(|recorder| (recorder.value(self.start.handle), recorder.value(self.end.handle)));
        let initial = with_recorder(|recorder| values(recorder, initial));
        let (counter, counter_handle) = with_recorder(|recorder| bind_like(recorder, &[start]));
        let (current, current_handles) = with_recorder(|recorder| bind_like(recorder, &initial));
        let Arm { body, yields } = record_arm(&|| step(&current_handles, Index::from_handle(counter_handle[0])));
        with_recorder(|recorder| {
            let (results, handles) = bind_like(recorder, &initial);
            let carry = |number: usize| Carried {
                initial: initial[number],
                current: current[number],
                next: yields[number],
                result: results[number],
            };
            let carried = (0..initial.len()).map(carry).collect();
            recorder.push(Statement::Loop(Loop {
                start,
                end,
                counter: counter[0],
                carried,
                body,
                line: recorder.line(),
            }));
            handles
        })
    }
}

impl Scalar<bool> {
    /// Runs one of the two closures, and gives its result. The condition is one for the whole tile; to choose element by
    /// element, use [`select`](Self::select).
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// /// Clears each tile that has a NaN.
    /// fn scrub(x: Out<f32, 1, 2>) {
    ///     let tile = x.load();
    ///     x.store(tile.ne(tile).any().if_else(Mat::zeros, || tile));
    /// }
    ///
    /// let mut x = [1.0, 2.0, 3.0, f32::NAN];
    /// Kernel::new(scrub)?.run(&Cpu::new(), (ViewMut::new(&mut x, layout!(4:1))?,))?;
    /// assert_eq!(x, [1.0, 2.0, 0.0, 0.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn if_else<S: State>(self, if_true: impl Fn() -> S, if_false: impl Fn() -> S) -> S {
        let model = std::cell::Cell::new(None);
        let first_arm = || {
            let state = if_true();
            model.set(Some(state));
            state.handles()
        };
        let results = self.record_branch(&first_arm, &|| if_false().handles());
        model.get().expect("both arms were recorded").with_handles(&results)
    }

    /// Runs `body` if this holds.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// /// Overwrites only the tiles whose new elements are all positive.
    /// fn accept(y: Out<f32, 1, 2>, x: In<f32>) {
    ///     let x = x.tile_under(y);
    ///     x.gt(0.0).all().then(|| y.store(x));
    /// }
    ///
    /// let (x, mut y) = (View::new(&[1.0, 2.0, 3.0, -4.0], layout!(4:1))?, [0.0; 4]);
    /// Kernel::new(accept)?.run(&Cpu::new(), (ViewMut::new(&mut y, x.layout())?, x))?;
    /// assert_eq!(y, [1.0, 2.0, 0.0, 0.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn then(self, body: impl Fn()) {
        self.if_else(body, || ());
    }

    #[track_caller]
    fn record_branch(self, if_true: &dyn Fn() -> Vec<Handle>, if_false: &dyn Fn() -> Vec<Handle>) -> Vec<Handle> {
        let if_true = record_arm(if_true);
        let if_false = record_arm(if_false);
        with_recorder(|recorder| {
            let condition = recorder.value(self.handle);
            let (results, handles) = bind_like(recorder, &if_true.yields);
            recorder.push(Statement::Branch(Branch { condition, if_true, if_false, results, line: recorder.line() }));
            handles
        })
    }
}

/// Makes a launch fail with `message`, before anything is written, unless `condition` holds. The condition may use
/// extents, constants and integer arguments.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// fn identity(y: Out<f32, 8, 8>) {
///     require(y.rows().eq(y.columns()), "the matrix must be square");
///     let [i, j, _] = y.position();
///     y.store(Col::<_, 8>::iota(i * 8).eq(Row::<_, 8>::iota(j * 8)).cast::<f32>());
/// }
///
/// let refusal = Kernel::new(identity)?.run(&Cpu::new(), (ViewMut::new(&mut [0.0; 6], layout!((2, 3):(3, 1)))?,)).unwrap_err();
/// assert!(refusal.to_string().contains("the matrix must be square"));
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[track_caller]
pub fn require(condition: Scalar<bool>, message: &str) {
    with_recorder(|recorder| {
        if recorder.is_in_inner_block() {
            recorder
                .refuse("`require` is checked once, before the kernel runs\nhelp: move it out of the loop or branch");
        }
        let value = recorder.value(condition.handle);
        recorder.require(Condition::Holds { value, message: message.into() });
    });
}
