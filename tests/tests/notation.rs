//! Text: as people paste it, malformed, and random.

use layout_tests::samples::Sampler;
use layout_types::{ErrorKind, eval};
use rand::Rng;

const CORPUS: &str = include_str!("../conformance/algebra.tsv");

#[test]
fn pasted_text_reads_as_clean_text() {
    let clean = eval("Sw<1,0,2> o 0 o (4,(2,3)):(-2,(1,8))").unwrap();
    for pasted in [
        "Sw<1,0,2> o _0 o (_4,(_2,_3)):(_-2,(_1,_8))",
        "\u{feff} Sw< 1, 0, 2 >  o  ( 4 , (2, 3,), ) :\t(-2, (1, 8))\r\n",
        "Swizzle<1,0,2>\u{a0}\u{2218}\u{a0}(4,\u{200b}(2,3)):(\u{2212}2,\n(1,8))",
    ] {
        assert_eq!(eval(pasted).unwrap(), clean, "{pasted:?}");
    }
}

#[test]
fn a_mistake_is_named_and_placed() {
    for (text, guilty, message) in [
        ("", "", "expected a number, a tuple or a function, found the end"),
        ("(4,6:(6,1)", "(", "this `(` is never closed"),
        ("(4,6)):(6,1)", ")", "expected the end of the expression, found `)`"),
        ("(4;6)", ";", "expected `,` or `)`, found `;`"),
        ("(4×6)", "×", "U+00D7"),
        ("4.5:1", ".", "expected the end of the expression, found `.`"),
        ("(?,64):(64,1)", "?", "write the number that it stands for"),
        ("9223372036854775808:1", "9223372036854775808", "does not fit in 64 bits"),
        ("Coalesce(4:1)", "Coalesce", "the nearest is `coalesce`"),
        ("take<1>(4:1)", "take<1>(4:1)", "write take<n, n>(layout)"),
        ("recast<halfe,float>(4:1)", "halfe", "the nearest is `half`"),
        ("size(composition((4,6):(6,1), (2,4):(4,3)))", "3", "steps of 3"),
        ("values((2048,1024):(1,1))", "(2048,1024):(1,1)", "the limit is 1048576"),
        ("values(-9223372036854775807 o 3:-1)", "-9223372036854775807 o 3:-1", "fit in 64 bits"),
    ] {
        let error = eval(text).unwrap_err();
        assert!(
            error.to_string().contains(message) && &text[error.position().unwrap()] == guilty,
            "{text}: {error} at {:?}",
            error.position()
        );
    }
}

#[test]
fn deep_and_long_text_is_refused_by_its_limit() {
    for text in [
        "(".repeat(50_000),
        "<".repeat(50_000),
        "size(".repeat(10_000),
        format!("1{}", "@0".repeat(20_000)),
        "1,".repeat(1 << 20),
    ] {
        let error = eval(&text).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.position().is_some(), "{error}");
    }
}

/// Whatever the text, the result is a value that reads back as itself or an error with a position in the text.
fn survives(text: &str) {
    match eval(text) {
        Ok(value) if !text.contains("values") => assert_eq!(eval(&format!("{value:#}")).as_ref(), Ok(&value), "{text}"),
        Ok(_) => {}
        Err(error) => assert!(text.get(error.position().unwrap()).is_some(), "{text}"),
    }
}

#[test]
fn values_are_the_elements_at_each_index() {
    let mut sampler = Sampler::new(11);
    for _ in 0..100 {
        let layout = sampler.nested(4);
        let [origin, first, second] = [(); 3].map(|()| sampler.0.random_range(-3..4));
        for (subject, size) in [
            (layout.to_string(), layout.size()),
            (format!("{origin} o Sw<2,0,2> o {first} o {layout}"), layout.size()),
            (format!("make_identity_tensor({})", layout.shape()), layout.size()),
            (format!("make_identity_layout({})", layout.shape()), layout.size()),
            (format!("ArithTuple({origin},-1) o (3,(1,2),2):({first}@1,(1@0,{second}@0),-2@1)"), 12),
        ] {
            let listed = eval(&format!("values({subject})")).unwrap();
            let items = listed.items().unwrap();
            assert_eq!(items.len() as i64, size, "{subject}");
            for index in (0..items.len()).step_by(1 + items.len() / 16) {
                assert_eq!(items[index], eval(&format!("apply({subject}, {index})")).unwrap(), "{subject} at {index}");
            }
            let printed: Vec<_> = items.iter().map(ToString::to_string).collect();
            assert_eq!(listed.to_string(), format!("({})", printed.join(",")));
        }
    }
}

#[test]
fn an_extent_above_every_power_of_two_is_not_rounded_up() {
    let error = eval("left_inverse(Sw<3,3,3> o 0 o (1,9223372036854775807):(0,1))").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Law);
}

#[test]
fn random_bytes_never_panic() {
    let mut sampler = Sampler::new(7);
    for _ in 0..20_000 {
        let bytes: Vec<u8> = (0..sampler.0.random_range(0..24))
            .map(|_| if sampler.0.random_bool(0.9) { sampler.pick(b"(),:<>_-@o 0124") } else { sampler.0.random() })
            .collect();
        survives(&String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn mutated_expressions_never_panic() {
    mutate(CORPUS, 1);
}

#[test]
fn mutated_tensors_and_atoms_never_panic() {
    let own_atoms = "make_mma_atom((_2,_2,_1), _2:_1, (_2,_1):(_1,_0), (_2,_2):(_0,_1), (_2,_2):(_1,_2))\t\n\
        partition_S(make_tiled_copy_impl(make_copy_atom(_2:_1, (_2,_2):(_2,_1), (_2,_2):(_1,_2), (_2,_2):(_2,_1)), \
        (_4,_2):(_2,_1), (_8)), _3, _16:_1)\t\n\
        partition_C(make_tiled_mma(RegisterTile<_2,_8,_4>, (_2,_1)), _5, (_8,_16):(_16,_1))\t\n\
        window(((_2,_3),_6):((_1,_20),_2), (_2,_2), (_2,_3))\t\n";
    let corpus =
        [include_str!("../conformance/tensors.tsv"), include_str!("../conformance/atoms.tsv"), &own_atoms.repeat(20)];
    // With a mark, a thread's number is a target too.
    mutate(&(0..10).fold(corpus.concat(), |text, digit| text.replace(&format!(" {digit}"), &format!(" _{digit}"))), 4);
}

/// Changes numbers, operands and function names of real expressions, to reach the rules with every kind of nonsense.
/// Expressions that take `cost` times as long get that many times fewer rounds.
fn mutate(corpus: &str, cost: usize) {
    let expressions: Vec<_> = corpus
        .lines()
        .filter_map(|line| Some(line.split_once('\t')?.0))
        .filter(|text| !text.starts_with("values"))
        .collect();
    let odd = [
        "0",
        "0",
        "1",
        "-1",
        "-3",
        "7",
        "64",
        "4294967296",
        "4611686018427387904",
        "9223372036854775807",
        "-9223372036854775808",
    ];
    let parts = [
        "_",
        "()",
        "(2,2)",
        "1@0",
        "2@1@0",
        "4:1",
        "():()",
        "(2,2):(1@1,1@0)",
        "Sw<1,0,1>",
        "Sw<2,1,-2> o 3 o 16:1",
        "LayoutRight",
    ];
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(60_000, |rounds| rounds.parse().unwrap());
    let mut sampler = Sampler::new(8);
    for _ in 0..rounds / cost {
        let mut text = sampler.pick(&expressions).to_string();
        if sampler.0.random_bool(0.4) {
            let other = sampler.pick(&expressions);
            text.replace_range(..text.find('(').unwrap(), &other[..other.find('(').unwrap()]);
        }
        if sampler.0.random_bool(0.1) {
            text.insert_str(text.find('(').unwrap() + 1, "Sw<1,1,2> o ");
        }
        for _ in 0..sampler.0.random_range(0..4) {
            let marks: Vec<_> = text
                .match_indices('_')
                .map(|(at, _)| at)
                .filter(|at| text.as_bytes().get(at + 1).is_some_and(u8::is_ascii_digit))
                .collect();
            if !marks.is_empty() {
                let start = sampler.pick(&marks);
                let end = start + 1 + text[start + 1..].bytes().take_while(u8::is_ascii_digit).count();
                let choices = if sampler.0.random_bool(0.8) { odd } else { parts };
                text.replace_range(start..end, sampler.pick(&choices));
            }
        }
        assert!(std::panic::catch_unwind(|| survives(&text)).is_ok(), "{text}");
    }
}
