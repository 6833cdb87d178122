//! The scalar loads that start an iteration early.

use std::rc::Rc;

use super::Printer;
use super::values::Storage;
use crate::cuda::compile::parameters::c_type;
use crate::cuda::emit::headers::functions::plus;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::tile::ir::{Loop, Value};

/// A load, and the variable that has its value for the coming iteration.
#[derive(Clone)]
pub(super) struct ScaleAhead {
    load: Value,
    variable: Expr,
}

/// The loads of the next iteration, which are yet to start.
#[derive(Clone)]
pub(super) struct NextScales<'a> {
    /// It knows only that iteration's counter, and the values from outside the loop.
    printer: Rc<Printer<'a>>,
    scales: Vec<ScaleAhead>,
}

impl NextScales<'_> {
    pub(super) fn start(&self, w: &mut Writer) {
        self.printer.scoped(|| self.scales.iter().for_each(|scale| self.printer.load_scale(w, scale)));
    }
}

impl<'a> Printer<'a> {
    /// Starts those loads for a loop's first iteration. Loads are masked, so the loop need not have that iteration.
    pub(super) fn begin_scales(&self, w: &mut Writer, looped: &Loop, start: &Expr) -> Vec<ScaleAhead> {
        let loads = looped.defined().filter(|load| self.plan.scales_ahead.contains_key(load));
        let declare =
            |load: Value| ScaleAhead { load, variable: w.uninitialised("next_scale", &c_type(self.program[load].ty)) };
        let scales: Vec<_> = loads.map(declare).collect();
        if !scales.is_empty() {
            self.scales_of(looped, &scales, start.clone()).start(w);
        }
        scales
    }

    /// At the top of an iteration, takes its own values, and leaves the loads of the next to their product.
    pub(super) fn continue_scales(&self, w: &mut Writer, looped: &Loop, scales: &[ScaleAhead], counter: &Expr) {
        let Some(first) = scales.first() else { return };
        let next = self.scales_of(looped, scales, plus(counter, Expr::from(1).cast(&Type::S32)));
        self.next_scales.borrow_mut().insert(self.plan.scales_ahead[&first.load], next);
        for ScaleAhead { load, variable } in scales {
            self.bind(*load, Storage::Scalar(w.constant(&self.name(*load), variable.ty(), variable)));
        }
    }

    fn scales_of(&self, looped: &Loop, scales: &[ScaleAhead], counter: Expr) -> NextScales<'a> {
        let printer = self.clone();
        printer.bind(looped.counter, Storage::Scalar(counter));
        NextScales { printer: Rc::new(printer), scales: scales.into() }
    }

    fn load_scale(&self, w: &mut Writer, &ScaleAhead { load, ref variable }: &ScaleAhead) {
        let value = self.scalar(w, load);
        w.run(variable.assign(value));
    }
}
