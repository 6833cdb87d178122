//! The table of functions against the notation.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use super::{Function, Trace};
use crate::notation::functions::known_names;
use crate::{ErrorKind, Value, eval};

const MMA: &str = "make_tiled_mma(UniversalFMA, (2,2))";
const COPY: &str = "make_tiled_copy(Copy_Atom<UniversalCopy<f32>, f32>, (2,2):(1,2))";

/// A function that the table lacked would panic when traced, whether or not its operands suit it.
#[test]
fn every_name_of_the_notation_is_traced_as_it_is_evaluated() {
    let mut traced = Vec::new();
    for name in known_names() {
        for constants in ["", "<1>", "<0,1>", "<1,1,1>", "<UniversalCopy<f32>,f32>"] {
            for arguments in [
                "",
                "(4:1)",
                "(4:1, 2:1)",
                "(4, LayoutLeft)",
                "(Sw<1,0,1>, 0, 4:1)",
                "(4:1, 2:1, 1, 1)",
                "(UniversalCopy<2>, 0, 1:0, 4:1, 4:1)",
            ] {
                let text = format!("{name}{constants}{arguments}");
                let trace = Trace::of(&text);
                traced.extend(trace.as_ref().map_or_else(|refused| refused.step()?.function, |step| step.function));
                // Only a trace can leave a thread open.
                let value = eval(&text);
                if value.as_ref().is_err_and(|error| error.to_string().contains("any thread")) {
                    continue;
                }
                assert_eq!(trace.map(|step| step.value).map_err(Into::into), value, "{text}");
            }
        }
    }
    let unreached: Vec<_> = Function::all().into_iter().filter(|function| !traced.contains(function)).collect();
    assert_eq!(unreached, []);
}

#[test]
fn applying_a_steps_function_to_its_operands_gives_its_value() {
    for text in [
        "Sw<1,0,1> o 4 o (2,2):(2,1)",
        "append<3>(4:1)",
        "make_layout(4:1, complement(4:1, 8))",
        "make_layout(shape(4:2), stride(4:2))",
        "local_tile((8,8):(1,8), (2,4,2), (1,0,3), (1,X,1))",
        "local_partition((8,8):(1,8), (2,2):(2,1), 1)",
        "local_partition((8,8):(1,8), (2,2):(2,1), 1, (X,1))",
        "BLayout(SM80_8x8x4_F64F64F64F64_TN)",
        &format!("partition_B({MMA}, 2, (4,4):(1,4))"),
        &format!("partition_D({COPY}, 3, (4,4):(1,4))"),
        &format!("make_tiled_copy_C(Copy_Atom<UniversalCopy<f32>, f32>, {MMA})"),
    ] {
        let step = Trace::of(text).unwrap();
        let operands: Vec<_> = step.operands.iter().map(|operand| &operand.value).collect();
        assert_eq!(step.function.unwrap().apply(&operands), eval(text), "{text}");
    }
}

#[test]
fn only_optional_operands_may_be_missing() {
    let layout = eval("(2,3):(1,2)").unwrap();
    assert_eq!(Function::Coalesce.apply(&[&layout]), eval("6:1"));
    assert_eq!(Function::Coalesce.apply(&[&layout, &().into()]), eval("6:1"));
    for (function, given) in [(Function::Size, 0), (Function::ZippedDivide, 1), (Function::LocalTile, 2)] {
        let error = function.apply(&[&layout, &layout][..given]).unwrap_err();
        assert!(error.to_string().starts_with("wrong operands"), "{error}");
    }
}

#[test]
fn any_operands_give_a_valid_value_or_a_refusal() {
    let texts = [
        "()",
        "-1",
        "2",
        "(1,X)",
        "(2,2):(1,2)",
        "make_identity_tensor((4,4))",
        "3 o (4,4):(4,1)",
        "Sw<1,0,1>",
        "UniversalFMA",
        MMA,
        COPY,
    ];
    let values: Vec<Value> = texts.iter().map(|text| eval(text).unwrap()).collect();
    // A fixed linear congruential sequence picks the operands.
    let mut state = 1usize;
    let mut pick = || {
        state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
        &values[(state >> 16 & 0x7fff) % values.len()]
    };
    for function in Function::all() {
        for count in (0..=5).cycle().take(120) {
            let operands: Vec<_> = (0..count).map(|_| pick()).collect();
            if let Ok(result) = function.apply(&operands) {
                // Reading it back runs the checks of every constructor.
                assert_eq!(
                    eval(&result.to_string()).map(|value| value.kind()),
                    Ok(result.kind()),
                    "{function:?} of {operands:?}"
                );
            }
        }
    }
}

#[test]
fn a_computed_coordinate_is_not_taken_for_a_thread() {
    let text = "local_partition((4,6):(1,4), (2,3):(1,2), idx2crd(3, (2,3)))";
    let error = eval(text).unwrap_err();
    assert!(error.to_string().contains("a thread is one integer, not (1,1)"), "{error}");
    assert_eq!(&text[error.position().unwrap()], "idx2crd(3, (2,3))");

    let [tensor, threads, coordinate] = ["(4,6):(1,4)", "(2,3):(1,2)", "(1,1)"].map(|text| eval(text).unwrap());
    let refused = Function::LocalPartition.apply(&[&tensor, &threads, &coordinate]);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Operand);

    for text in [
        "local_partition((4,6):(1,4), (2,3):(1,2), (1,1), (1,X))",
        &format!("partition_C({MMA}, (1,1), (4,4):(1,4))"),
        &format!("partition_S({COPY}, (1,1), (4,4):(1,4))"),
    ] {
        assert!(eval(text).unwrap_err().to_string().contains("a thread is one integer, not (1,1)"), "{text}");
    }
}
