//! `layout explain`: each operation of an expression, worked from the inside out.

mod algebra;
mod meaning;
mod shared;
mod threads;
mod values;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use layout_core::trace::{Counterexample, Function, Trace};
use layout_core::{DynLayout, Value, ValueKind};
use shared::Verdicts;

use crate::banks::element_bits;
use crate::input;
use crate::screen::BOLD;
use crate::tensor::{Tensor, modes};
use crate::tiling::is_atom_or_tiling;
use crate::words::{joined, shortened};

const EXAMPLES: &str = "Examples:
  layout explain 'zipped_divide((8,24):(1,8), <4,8>)'
  layout explain 'local_partition((128,8):(1,128), (16,16):(1,16), 37, Step<X,_1>{})'
  layout explain 'composition((4,6):(6,1), 4:3)'
  layout explain 'Sw<3,3,3> o (128,64):(64,1)' --element f16";

/// The width that prose is wrapped to.
const PROSE_WIDTH: usize = 110;

/// Work an expression out step by step, and say what each mode of the result means.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The expression, or C++ or Python as it was written or printed. Without it, standard input is read.
    expression: Option<String>,
    /// Say whether TMA and wgmma can use the result in shared memory, with elements of this type or these bits.
    ///
    /// A tile whose pointer or atom shows both its memory and its type needs no option.
    #[arg(long, alias = "dtype", value_name = "TYPE", value_parser = element_bits)]
    element: Option<u32>,
    /// The same, where this many blocks each load a part of every box.
    #[arg(long, value_name = "BLOCKS", value_parser = clap::value_parser!(u8).range(1..=16))]
    multicast: Option<u8>,
    /// Say only whether TMA and wgmma can use the result, in JSON.
    #[arg(long)]
    json: bool,
}

/// The lines that explain one operation.
#[derive(Default)]
struct Working {
    lines: Vec<String>,
    indent: usize,
    /// Whether any simpler operation was applied on the way.
    has_steps: bool,
}

impl Working {
    /// A paragraph.
    fn say(&mut self, text: impl Display) {
        let indent = " ".repeat(self.indent);
        let options =
            textwrap::Options::new(PROSE_WIDTH).initial_indent(&indent).subsequent_indent(&indent).break_words(false);
        self.lines.extend(textwrap::wrap(&text.to_string(), options).into_iter().map(String::from));
    }

    /// Rows whose columns line up.
    fn table<const N: usize>(&mut self, rows: &[[String; N]]) {
        let widths: [usize; N] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
        for row in rows {
            let cells = joined(row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")), "  ");
            self.lines.push(format!("{:1$}{2}", "", self.indent + 2, cells.trim_end()));
        }
    }

    fn indented<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.indent += 2;
        let result = work(self);
        self.indent -= 2;
        result
    }

    /// Applies an operation whose operands the notation writes in its own order, and shows it with `remark`.
    fn apply(&mut self, function: Function, operands: &[&Value], remark: &str) -> Result<Value> {
        let call = format!("{:1$}{2}({3})", "", self.indent + 2, function.name(), joined(operands, ", "));
        let result = function.apply(operands);
        self.has_steps = true;
        self.lines.push(match &result {
            Ok(value) if remark.is_empty() => format!("{call} = {value}"),
            Ok(value) => format!("{call} = {value}   # {remark}"),
            Err(_) => format!("{call} is refused"),
        });
        if let (Err(_), Function::Composition, [outer, inner]) = (&result, function, operands) {
            self.indented(|working| algebra::counterexample(working, outer, inner))?;
        }
        Ok(result?)
    }
}

pub(crate) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let text = input::text(arguments.expression.as_deref())?;
    let (root, refusal) = match Trace::of(&text) {
        Ok(step) => (step, None),
        Err(refused) => {
            let error = input::pointed(&text, refused.error());
            let Some(step) = refused.step().filter(|_| !arguments.json).cloned() else { return Err(error) };
            (step, Some(error))
        }
    };
    let is_asked = arguments.element.is_some() || arguments.multicast.is_some() || arguments.json;
    let verdicts = (refusal.is_none() && (is_asked || Verdicts::are_implied(&root)))
        .then(|| Verdicts::of(&root, arguments.element, arguments.multicast.unwrap_or(1).into()))
        .transpose()?;
    if let Some(verdicts) = verdicts.as_ref().filter(|_| arguments.json) {
        return Ok(writeln!(out, "{}", verdicts.json())?);
    }
    let mut steps = Vec::new();
    root.operands.iter().for_each(|operand| gather(operand, &mut steps));
    let mut seen = BTreeSet::new();
    steps.retain(|step| seen.insert(&step.text));

    for (number, step) in steps.iter().copied().chain([&root]).enumerate() {
        let is_refused = refusal.is_some() && number == steps.len();
        let mut working = Working { indent: 2, ..Working::default() };
        match explain(&mut working, step, is_refused) {
            // The working stops at the line that fails. The message comes last, and points into the text.
            Err(_) if is_refused => {}
            // An operation can be lawful as a whole where its parts, taken one by one, are not.
            Err(_) => {
                working = Working { indent: 2, ..Working::default() };
                result(&mut working, step)?;
            }
            Ok(()) => {}
        }
        let label = if steps.is_empty() { String::new() } else { format!("{}. ", number + 1) };
        writeln!(out, "{}{BOLD}{label}{}{BOLD:#}", if number > 0 { "\n" } else { "" }, heading(step))?;
        working.lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
    }
    if let Some(verdicts) = verdicts {
        let mut working = Working { indent: 2, ..Working::default() };
        verdicts.describe(&mut working)?;
        writeln!(out, "\n{BOLD}{}{BOLD:#}", verdicts.heading())?;
        working.lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
    }
    refusal.map_or(Ok(()), Err)
}

/// Whether a value is a swizzle, an atom or a tiling, whose notation would tell a reader little.
fn is_described_in_words(value: &Value) -> bool {
    value.kind() == ValueKind::Swizzle || is_atom_or_tiling(value)
}

/// Whether a step only spells a value out.
fn is_literal(step: &Trace) -> bool {
    use Function::*;
    step.function.is_none_or(|function| matches!(function, WithStride | MakeSwizzle | Swizzled | MakeTensor | Identity))
        || (step.function == Some(Composition) && is_described_in_words(&step.operands[0].value))
        || (step.function == Some(Upcast) && step.name != "upcast")
        || (is_described_in_words(&step.value)
            && !matches!(step.function, Some(MakeTiledMma | MakeTiledCopy | MakeTiledCopyImpl | MakeTiledCopyFor(_))))
}

/// The operations under and at `step`, innermost first.
fn gather<'a>(step: &'a Trace, steps: &mut Vec<&'a Trace>) {
    step.operands.iter().for_each(|operand| gather(operand, steps));
    steps.extend((!is_literal(step) && step.function != Some(Function::MakeLayout)).then_some(step));
}

/// The call, with its operands' values in place of the steps that gave them.
fn heading(step: &Trace) -> String {
    use Function::*;
    // In these partitions, what follows the tensor and the tiling stays as it was written.
    let replaced = match step.function {
        Some(LocalTileBy | LocalPartitionBy | MmaPartition(_) | MmaFragment(_) | CopyPartition(_)) => {
            &step.operands[..2]
        }
        _ => &step.operands,
    };
    let worked = replaced.iter().filter(|operand| operand.function.is_some() && !is_described_in_words(&operand.value));
    shortened(
        &worked.fold(step.text.clone(), |text, operand| text.replacen(&operand.text, &operand.value.to_string(), 1)),
        240,
    )
}

fn explain(working: &mut Working, step: &Trace, is_refused: bool) -> Result<()> {
    let Some(function) = step.function.filter(|_| !is_literal(step)) else {
        return if is_refused { Ok(()) } else { values::describe(working, step) };
    };
    if let Some(purpose) = meaning::of_operation(function) {
        working.say(purpose);
    }
    let operands: Vec<_> = step.operands.iter().map(|operand| &operand.value).collect();
    algebra::derive(working, function, &operands)?;
    threads::derive(working, function, step)?;
    if !is_refused {
        return result(working, step);
    }
    if let Some(Counterexample { layout, index, wanted, found, .. }) = function.counterexample(&operands) {
        working.say(format!(
            "Index {index} of {layout} goes wrong: the law asks for {wanted}, and the result would give {found}."
        ));
    } else if working.has_steps {
        working.say("Each step has a result, but together they break the operation's law.");
    }
    Ok(())
}

/// The result, and what each of its modes means.
fn result(working: &mut Working, step: &Trace) -> Result<()> {
    if is_described_in_words(&step.value) {
        return values::describe(working, step);
    }
    working.say(format!("Result: {}", shortened(&step.value.to_string(), 2000)));
    if !matches!(step.value.kind(), ValueKind::Layout | ValueKind::Tensor) {
        return Ok(());
    }
    let tensor = Tensor::of(&step.value)?;
    let (modes, meanings) = (modes(&tensor.layout)?, meaning::of_modes(step, tensor.extents.len()));
    let row = |(number, (mode, meaning)): (usize, (&DynLayout, String))| {
        [format!("mode {number}"), mode.to_string(), meaning]
    };
    working.table(&modes.iter().zip(meanings).enumerate().map(row).collect::<Vec<_>>());
    if step.value.as_tensor().is_some() {
        values::describe_origin(working, &tensor);
    }
    values::list_elements(working, &tensor)
}
