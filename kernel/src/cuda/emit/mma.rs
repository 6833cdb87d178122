//! The function `multiply`, which issues one MMA instruction. It is in no header, since its text depends on the atom.

use std::ops::Range;

use super::headers::functions::multiply_add;
use super::indexing::offset;
use super::name::comma_separated;
use super::{Expr, Function, Signature, Type, Writer};
use crate::cuda::element::ptx_name;
use crate::cuda::lower::{Mma, MmaInput, Mnk, Positions};
use crate::{Dtype, Major};

/// The type of the registers that hold a fragment of A or B. Narrow elements and tf32 are packed into words.
pub fn fragment_register(input: Dtype) -> Type {
    match input {
        Dtype::F32 | Dtype::F64 => input.into(),
        _ => Type::U32,
    }
}

/// The registers that this many elements of a fragment take.
pub fn fragment_registers(input: Dtype, elements: i64) -> i64 {
    if input == Dtype::F64 { elements } else { elements * input.bytes() / 4 }
}

/// `%first, ..., %last`.
fn placeholders(numbers: Range<i64>) -> String {
    comma_separated(numbers.map(|number| format!("%{number}")))
}

fn first_elements(array: &Expr, count: i64) -> Vec<Expr> {
    (0..count).map(|index| array.at(index)).collect()
}

/// Defines `multiply(accumulators, descriptor of A, descriptor of B, accumulate)`, for tiles with these majors.
pub fn define_wgmma(w: &mut Writer, mma: &Mma, [of_a, of_b]: [Major; 2]) -> Function {
    define_any_wgmma(w, mma, &["accumulators"], Some(of_a), of_b)
}

/// [`define_wgmma`], which takes one array of accumulators for each half of its columns.
pub fn define_wgmma_in_halves(w: &mut Writer, mma: &Mma, [of_a, of_b]: [Major; 2]) -> Function {
    define_any_wgmma(w, mma, &["left_accumulators", "right_accumulators"], Some(of_a), of_b)
}

/// [`define_wgmma`], which takes a fragment of A in registers in place of its descriptor.
pub fn define_wgmma_on_fragment(w: &mut Writer, mma: &Mma, major_of_b: Major) -> Function {
    define_any_wgmma(w, mma, &["accumulators"], None, major_of_b)
}

/// `arrays` names the parameters that hold the accumulators, in equal parts.
fn define_any_wgmma(
    w: &mut Writer,
    mma: &Mma,
    arrays: &[&str],
    major_of_a: Option<Major>,
    major_of_b: Major,
) -> Function {
    const PLACEHOLDERS_PER_LINE: i64 = 16;
    /// A thread's part of 64 rows of 32 bytes.
    const FRAGMENT_WORDS: i64 = 4;
    let mut signature = Signature::new("multiply", Type::Void);
    let pointer = Type::from(mma.input.accumulator()).pointer();
    let per_array = mma.accumulators() / arrays.len() as i64;
    let accumulators: Vec<_> =
        arrays.iter().flat_map(|name| first_elements(&signature.value(name, &pointer), per_array)).collect();
    let mut inputs = match major_of_a {
        Some(_) => vec![signature.value("a", &Type::U64)],
        None => first_elements(&signature.value("a", &Type::U32.const_pointer()), FRAGMENT_WORDS),
    };
    let b = signature.value("b", &Type::U64);
    let accumulate = signature.value("accumulate", &Type::Bool);

    let Mnk { m, n, k } = mma.shape();
    let count = mma.accumulators();
    let (input, accumulator) = (ptx_name(mma.input), ptx_name(mma.input.accumulator()));
    // Floating-point forms take the signs of A and B, and the 16-bit ones also whether to transpose each.
    let transposes = major_of_a.into_iter().chain([major_of_b]).map(|major| u8::from(major == Major::Mn));
    let immediates = match mma.input {
        Dtype::I8 | Dtype::U8 => String::new(),
        Dtype::Bf16 | Dtype::F16 => format!(", 1, 1, {}", comma_separated(transposes)),
        _ => ", 1, 1".into(),
    };
    let place_of_b = count + inputs.len() as i64;
    let of_a = placeholders(count..place_of_b);
    let of_a = if major_of_a.is_some() { of_a } else { format!("{{{of_a}}}") };
    inputs.extend([b, accumulate.cast(&Type::U32)]);
    let mut ptx = vec![
        format!("{{ .reg .pred accumulate; setp.ne.b32 accumulate, %{}, 0;", place_of_b + 1),
        format!("wgmma.mma_async.sync.aligned.m{m}n{n}k{k}.{accumulator}.{input}.{input} {{"),
    ];
    for first in (0..count).step_by(PLACEHOLDERS_PER_LINE as usize) {
        let end = count.min(first + PLACEHOLDERS_PER_LINE);
        ptx.push(placeholders(first..end) + if end < count { "," } else { "" });
    }
    ptx.push(format!("}}, {of_a}, %{place_of_b}, accumulate{immediates}; }}"));

    w.comment("accumulators = A * B, or with `accumulate`, accumulators += A * B.");
    w.function(signature, |w| {
        w.assembly(&ptx, &accumulators, &inputs);
    })
}

/// Defines `multiply(accumulators, fragment of A, fragment of B)` for fragments in registers.
fn define_on_fragments(w: &mut Writer, mma: &Mma, body: impl FnOnce(&mut Writer, Expr, [Expr; 2])) -> Function {
    let mut signature = Signature::new("multiply", Type::Void);
    let accumulators = signature.value("accumulators", &Type::from(mma.input.accumulator()).pointer());
    let fragments = ["a", "b"].map(|name| signature.value(name, &fragment_register(mma.input).const_pointer()));
    w.comment("accumulators += A * B.");
    w.function(signature, |w| body(w, accumulators, fragments))
}

/// Defines `multiply(accumulators, fragment of A, fragment of B)` as one `mma.sync`. With `promoted`, the tensor cores
/// start from zero and an ordinary addition accumulates their result, since they keep too few bits of a long FP8 sum.
pub fn define_mma_sync(w: &mut Writer, mma: &Mma, promoted: bool) -> Function {
    let Mnk { m, n, k } = mma.shape();
    let (input, accumulator) = (ptx_name(mma.input), ptx_name(mma.input.accumulator()));
    let c_count = mma.accumulators();
    let [a_count, b_count] = MmaInput::BOTH.map(|operand| fragment_registers(mma.input, mma.fragment_size(operand)));
    let c_list = placeholders(0..c_count);
    let a_list = placeholders(c_count..c_count + a_count);
    let b_list = placeholders(c_count + a_count..c_count + a_count + b_count);
    let ptx = [
        format!("mma.sync.aligned.m{m}n{n}k{k}.row.col.{accumulator}.{input}.{input}.{accumulator}"),
        format!(" {{{c_list}}}, {{{a_list}}}, {{{b_list}}}, {{{c_list}}};"),
    ];
    define_on_fragments(w, mma, |w, accumulators, [a, b]| {
        let inputs = [first_elements(&a, a_count), first_elements(&b, b_count)].concat();
        if promoted {
            w.comment("Tensor cores keep too few bits of a long FP8 sum, so each instruction starts from 0.");
            let partial = w.zeroed("partial", &Type::from(mma.input.accumulator()).array(c_count));
            w.assembly(&ptx, &first_elements(&partial, c_count), &inputs);
            w.unrolled("i", c_count, |w, i| w.run(accumulators.at(&i).increase(partial.at(&i))));
        } else {
            w.assembly(&ptx, &first_elements(&accumulators, c_count), &inputs);
        }
    })
}

/// Defines `multiply(accumulators, column of A, row of B)` as a lane's outer product, in scalar multiply-adds.
pub fn define_outer_product(w: &mut Writer, mma: &Mma) -> Function {
    // The first lane's rows and columns start at 0 and are consecutive, so they are also the indices in any lane's fragments.
    let first_lane = mma.c_layout().get(&[1]).expect("an atom has values");
    let positions = Positions::in_tile([mma.shape().m, mma.shape().n], &first_lane).expect("values lie in their atom");
    define_on_fragments(w, mma, |w, accumulators, [a, b]| {
        w.unrolled("value", first_lane.size(), |w, value| {
            let from_a = a.at(offset(&positions.row, &value));
            let from_b = b.at(offset(&positions.column, &value));
            let accumulator = accumulators.at(value);
            w.run(accumulator.assign(multiply_add(from_a, from_b, &accumulator)));
        });
    })
}
