use std::panic::{AssertUnwindSafe, catch_unwind};

use layout_types::DynLayout;

use super::*;
use crate::Dtype;
use crate::cuda::emit::headers::functions::widen;
use crate::cuda::emit::headers::gather::gather;
use crate::cuda::emit::headers::warps::round_to_tf32;
use crate::cuda::emit::indexing::{offset, swizzled_offset};
use crate::cuda::emit::{Counter, Field, Signature, Writer};

fn constant(name: &str, ty: Type) -> Expr {
    Expr::variable(Identifier::new(name), ty)
}

fn indices() -> [Expr; 2] {
    ["i", "j"].map(|name| constant(name, Type::U32))
}

/// The value of an offset in `i` and `j`, whose only calls are of `swizzle<3, 3, 3>`.
fn evaluate(expr: &Expr, i: i64, j: i64) -> i64 {
    match &*expr.node {
        Node::Integer(value) => *value,
        Node::Variable(name) if name.as_str() == "i" => i,
        Node::Variable(_) => j,
        Node::Binary { operator, left, right } => {
            let (left, right) = (evaluate(left, i, j), evaluate(right, i, j));
            match operator {
                Operator::Add => left + right,
                Operator::Multiply => left * right,
                Operator::Divide => left / right,
                Operator::Remainder => left % right,
                other => panic!("an offset has no {other:?}"),
            }
        }
        Node::Call { arguments, .. } => {
            let offset = evaluate(&arguments[0], i, j);
            offset ^ (offset >> 3 & 0b111_000)
        }
        other => panic!("an offset has no {other:?}"),
    }
}

#[test]
fn an_emitted_offset_equals_the_layouts() {
    let [i, j] = indices();
    for text in ["((4,8,4),(2,2,3)):((128,1,16),(64,8,512))", "((2,1,3),(5,2)):((0,9,1),(3,15))", "(1,(2,2)):(7,(0,0))"]
    {
        let layout: DynLayout = text.parse().unwrap();
        let (expr, rows) = (offset(&layout, (&i, &j)), layout.get(&[0]).unwrap().size());
        for index in 0..layout.size() {
            assert_eq!(evaluate(&expr, index % rows, index / rows), layout.at(index).unwrap(), "{expr}");
        }
    }
}

#[test]
fn whole_periods_leave_the_swizzle() {
    let [i, j] = indices();
    let layout: DynLayout = "Sw<3,3,3> o 0 o (32,(8,3)):(64,(8,2048))".parse().unwrap();
    let expr = swizzled_offset(&layout, &layout.unswizzled(), (i, j));
    assert_eq!(expr.to_string(), "swizzle<3, 3, 3>(i % 8 * 64 + j % 8 * 8) + i / 8 * 512 + j / 8 * 2048");
    for index in 0..layout.size() {
        assert_eq!(evaluate(&expr, index % 32, index / 32), layout.at(index).unwrap());
    }
}

#[test]
fn integers_fold_and_brackets_appear_where_they_are_needed() {
    let [i, j] = indices();
    let x = constant("x", Type::F32);
    let start = constant("start", Type::Void.pointer()).cast(&Type::F32.pointer());
    for (expr, text) in [
        (&i / 4 / 2 % 8 * 16 + (&j + 0) * 1, "i / 8 % 8 * 16 + j"),
        ((&i + 1) * (&j / 2) - (&i + &j), "(i + 1) * (j / 2) - (i + j)"),
        ((&i ^ (&j * 2)) + (&i << &j), "(i ^ (j * 2)) + (i << j)"),
        ((&start + (&i + &j)).dereference(), "*((f32*)start + i + j)"),
        (&i + (&j + i.cast(&Type::U64)), "i + (j + u64(i))"),
        (start.at(&i), "((f32*)start)[i]"),
        (!i.less_than(&j).or(i.equals(0)).and(j.equals(1)), "!((i < j || i == 0) && j == 1)"),
        (Expr::from(2).at_most(3).and(i.equals(0)).select(&x, 0) * &x, "(i == 0 ? x : 0) * x"),
        (i.min(7), "min(i, u32(7))"),
        // Neither of these is an identity of floating-point numbers.
        (&x * Expr::from(0) + (&x + (&x - &x)), "x * 0 + (x + (x - x))"),
        (Expr::float(&Type::F32, 0.1) * Expr::float(&Type::F32, 1e-30), "0.1f * 1e-30f"),
        (Expr::float(&Type::F64, 2.0), "2.0"),
    ] {
        assert_eq!(expr.to_string(), text);
    }
}

#[test]
fn literals_have_their_types_in_c_and_folding_keeps_the_width() {
    let [i, j] = indices();
    let wide = constant("wide", Type::U64);
    let [row, k] = ["row", "k"].map(|name| constant(name, Type::S32));
    for (expr, text, ty) in [
        (Expr::from(i64::from(i32::MAX)), "2147483647", Type::S32),
        (Expr::from(i64::from(i32::MIN)), "-2147483648ll", Type::S64),
        (&i * (1i64 << 31), "i * 2147483648ll", Type::S64),
        (&i % (1i64 << 31), "i % 2147483648u", Type::U32),
        (&i / (1i64 << 32), "i / 4294967296ll", Type::S64),
        (&i / 65_536 / 65_536, "i / 65536 / 65536", Type::U32),
        (Expr::from(1i64 << 33) / 1024, "8388608", Type::S32),
        ((&wide * Expr::from(0) + &i) * &j, "u64(i) * j", Type::U64),
        (Expr::from(true).select(1, &wide) << &i, "u64(1) << i", Type::U64),
        (&row + (&k - 1), "row + (k - 1)", Type::S32),
        (Expr::aggregate(&Type::U32.array(2), [row.clone(), 1.into()]), "{u32(row), 1}", Type::U32.array(2)),
    ] {
        assert_eq!((expr.to_string().as_str(), expr.ty()), (text, &ty));
    }
}

#[test]
fn declarations_nest_as_in_c() {
    let pointer = Type::F32.pointer();
    assert_eq!(Type::F32.const_pointer().declaration("x", true), "const f32* const x");
    assert_eq!(Type::F32.array(4).array(2).declaration("x", false), "f32 x[2][4]");
    assert_eq!(pointer.array(2).declaration("x", false), "f32* x[2]");
    assert_eq!(pointer.const_pointer().to_string(), "f32* const *");
    assert_eq!(Type::F32.array(4).pointer().declaration("x", false), "f32 (* x)[4]");
    assert_eq!(Type::F32.array(4).declaration("& x", true), "const f32 (& x)[4]");
}

#[test]
fn integers_combine_to_the_types_that_c_gives() {
    let of = |ty: &Type| constant("x", ty.clone());
    for (left, right, common) in [
        (Type::S32, Type::U32, Type::U32),
        (Type::U32, Type::S64, Type::S64),
        (Type::U16, Type::U16, Type::S32),
        (Type::U64, Type::S32, Type::U64),
    ] {
        assert_eq!([(of(&left) * of(&right)).ty(), (of(&right) + of(&left)).ty()], [&common; 2]);
    }
}

#[test]
fn mistakes_are_refused_by_name() {
    let [i, _] = indices();
    let (row, x) = (constant("row", Type::S32), constant("x", Type::F32));
    let count = constant("count", Type::U32).assignable_if(true);
    let input = constant("input", Type::F32.const_pointer());
    let cases: [(&dyn Fn() -> Expr, &str); 22] = [
        (&|| &i / 0, "`i` is divided by 0"),
        (&|| Expr::from(1) << 63, "ShiftLeft of 1 and 63 has no result"),
        (&|| Expr::from(i64::MIN), "C has no literal"),
        (&|| &x * 16_777_217, "no arithmetic in common"),
        (&|| offset(&"4:-1".parse().unwrap(), &i), "has a negative stride"),
        (&|| Writer::default().index("i", Expr::from(-1)), "`-1` is s32, where u32 is needed"),
        (&|| widen(constant("x", Dtype::E4m3.into())), "no conversion of e4m3"),
        (&|| gather(&input, 1, 4), "`input` points to f32"),
        (&|| round_to_tf32(row.clone().assignable_if(true)), "where a reference to u32 is needed"),
        (&|| constant("p.m", Type::U32), "\"p.m\" is not an identifier"),
        (&|| constant("while", Type::U32), "\"while\" is not an identifier"),
        (&|| constant("", Type::U32), "\"\" is not an identifier"),
        (&|| row.less_than(&i), "`row` is s32 and `i` is u32: cast one"),
        (&|| &x + &i, "no arithmetic in common"),
        (&|| &x % 2, "Remainder takes integers, not f32"),
        (&|| i.select(1, 2), "`i` is u32, where bool is needed"),
        (&|| i.assign(0), "`i` cannot be written"),
        (&|| input.at(0).assign(&x), "`input[0]` cannot be written"),
        (&|| count.assign(-1), "`-1` is s32, where u32 is needed"),
        (&|| count.increase(i.cast(&Type::U64)), "is u64, where u32 is needed"),
        (&|| constant("pair", Type::U32.array(2)).at(2), "`pair` has 2 elements, so none at 2"),
        (&|| i.field("x"), "has no field `x`"),
    ];
    for (mistake, message) in cases {
        let refusal = catch_unwind(AssertUnwindSafe(mistake)).unwrap_err().downcast::<String>().unwrap();
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn no_name_hides_another_and_a_comment_stays_a_comment() {
    let mut w = Writer::default();
    w.comment("one\rtwo \\\0");
    let pair = w.structure("Pair", [Field::new("at", Type::F32.array(2))]);
    let mut signature = Signature::new("total", Type::F32);
    let i = signature.reference("i", &pair);
    w.function(signature, |w| {
        let total = w.variable("total", &Type::F32, 0);
        w.for_each(Counter::below("i", 2).unroll(1), |w, inner| w.run(total.increase(i.field("at").at(inner))));
        w.when(false, |w| w.return_value(0));
        w.return_value(total);
    });
    let expected = "// one\n// two\nstruct Pair {\n  f32 at[2];\n};\n\nDEVICE f32 total(const Pair& i) {\n  f32 total_2 = 0;\n  \
        #pragma unroll 1\n  for (u32 i_2 = 0; i_2 < 2; ++i_2) {\n    total_2 += i.at[i_2];\n  }\n  return total_2;\n}\n\n";
    assert_eq!(w.finish(), expected);
    assert_eq!(Writer::default().variable("threadIdx", &Type::U32, 0).to_string(), "threadIdx_2");
}
