//! The text of a contraction as people write it, and every refusal.

use layout_gemm::{Activation, DynView, DynViewMut, Error, Gemm, View, ViewMut, contracted_extents, layout};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

/// Contracts row-major tensors whose elements count up from 1.
fn contract(text: &str, a: &[usize], b: &[usize]) -> Result<(Vec<usize>, Vec<f64>), Error> {
    let extents = contracted_extents(text, a, b)?;
    let [x, y, mut c] = [a, b, &extents].map(|shape| Vec::from_iter((1..=shape.iter().product()).map(|i| i as f64)));
    let (x, y) = (DynView::row_major(&x, a)?, DynView::row_major(&y, b)?);
    Gemm::new().contract(text, x, y, DynViewMut::row_major(&mut c, &extents)?)?;
    Ok((extents, c))
}

#[test]
fn every_spelling_of_a_product_reads_the_same() -> Result<(), Error> {
    let spellings = [
        "ij,jk->ik",
        " i j , j k - > i k\r\n",
        "ij,\u{a0}jk\t→ ik",
        "ij,jk⟶ik",
        "ij,jk –> ik",
        "ij,jk—>ik",
        "ij,jk−>ik",
        "ij,jk",
        "Za,az",
        "αβ,βγ→αγ",
        "...j,jk->...k",
        "…j,jk",
        "i...j,j...k->...ik",
    ];
    for text in spellings {
        assert_eq!(contract(text, &[2, 3], &[3, 2])?, (vec![2, 2], vec![22.0, 28.0, 49.0, 64.0]), "{text}");
    }
    Ok(())
}

#[test]
fn each_form_means_what_it_does_in_einsum() -> Result<(), Error> {
    let check = |text, a: &[usize], b: &[usize], extents: &[usize], elements: &[u8]| {
        let wanted = (extents.to_vec(), elements.iter().copied().map(f64::from).collect());
        assert_eq!(contract(text, a, b).unwrap(), wanted, "{text}");
    };
    check("kj,ji", &[2, 3], &[3, 2], &[2, 2], &[22, 49, 28, 64]);
    check("i,i", &[3], &[3], &[], &[14]);
    check("i,j", &[2], &[3], &[2, 3], &[1, 2, 3, 2, 4, 6]);
    check("i,j->", &[2], &[3], &[], &[18]);
    check("ij,ij->ij", &[2, 2], &[2, 2], &[2, 2], &[1, 4, 9, 16]);
    check("ij,->ji", &[2, 2], &[], &[2, 2], &[1, 3, 2, 4]);
    check(",", &[], &[1, 1], &[], &[1]);
    check("ii,i->i", &[2, 2], &[2], &[2], &[1, 8]);
    check("ii,j", &[2, 2], &[2], &[2], &[5, 10]);
    check("ij,jk->ik", &[2, 0], &[0, 1], &[2, 1], &[0, 0]);
    check("ij,lk->ik", &[2, 1], &[3, 1], &[2, 1], &[6, 12]);
    check("ij,ij->ij", &[2, 1], &[1, 3], &[2, 3], &[1, 2, 3, 2, 4, 6]);
    check("i,i->i", &[1], &[0], &[0], &[]);
    check("...i,...i->...", &[2, 1, 2], &[3, 2], &[2, 3], &[5, 11, 17, 11, 25, 39]);
    check("i...,i...->...", &[2, 2], &[2], &[2], &[7, 10]);

    // A typed view of one element is a scalar too.
    let (x, mut sum) = (View::new(&[1.0_f32, 2.0], layout!(2:1))?, [0.0_f32]);
    let gemm = Gemm::new().bias(View::new(&[10.0_f32], layout!(1:0))?);
    gemm.contract("i,i->", x, x, ViewMut::new(&mut sum, layout!(1:1))?)?;
    assert_eq!(sum, [15.0]);
    Ok(())
}

#[test]
fn mistakes_in_the_text_are_named_and_leave_c_alone() -> Result<(), Error> {
    let (a, b) = (DynView::row_major(&[1.0_f32; 6], &[2, 3])?, DynView::row_major(&[1.0_f32; 12], &[3, 4])?);
    let long = "i".repeat(1 << 20);
    let mistakes = [
        ("", "it has no comma between A and B"),
        ("ij->ji", "it has no comma between A and B"),
        ("ij,jk,kl->il", "it has 3 inputs, but a contraction has two"),
        ("ij,jk->i,k", "it has a comma after the arrow"),
        ("ij,jk->ik→ki", "it has two arrows"),
        ("ij,jk=>ik", "'=' (U+003D) is not a letter, a comma, `->` or `...`"),
        ("ij,jk-ik", "'-' (U+002D) is not a letter"),
        ("i1,1k->ik", "'1' (U+0031) is not a letter"),
        ("ij，jk->ik", "'，' (U+FF0C) is not a letter"),
        ("\u{feff}ij,jk->ik", r"'\u{feff}' (U+FEFF) is not a letter"),
        ("'ij,jk->ik'", "(U+0027) is not a letter"),
        ("..j,jk", "it has a dot that is not part of `...`"),
        ("...j...,jk", "one tensor has `...` twice"),
        ("...j,jk->k", "C has no `...`"),
        ("i,jk->ik", "it gives A 1 index, but A has the shape (2,3)"),
        (",jk->k", "it gives A 0 indices, but A has the shape (2,3)"),
        ("ij,jkl...->ik", "it gives B 3 indices, but B has the shape (3,4)"),
        ("row mid, mid col -> row col", "help: each mode has one index, and each index is one letter"),
        ("ij,jk->iK", "the index K of C is in neither A nor B"),
        ("ij,jk->ii", "C has the index i twice"),
        ("ii,ik->ik", "the index i has the extents 2 and 3 in A"),
        ("ji,jk->ik", "the index j has the extent 2 in A, but 3 in B"),
        ("i...,j...->...", "mode -1 of `...` has the extent 3 in A, but 4 in B"),
        ("ij,jk->ki", "C must have the shape (4,2), not (2,4)"),
        ("ij,jk->", "C must have the shape (), not (2,4)"),
        ("ij,jk->ijk", "C must have the shape (2,3,4), not (2,4)"),
        (&long, "iii\" and so on: it has 1048576 bytes, and the limit is 4096"),
    ];
    for (text, wanted) in mistakes {
        let mut c = [7.0_f32; 8];
        let outcome = Gemm::new().contract(text, a.clone(), b.clone(), DynViewMut::row_major(&mut c, &[2, 4])?);
        let message = outcome.unwrap_err().to_string();
        assert!(message.starts_with("cannot contract \"") && message.contains(wanted), "{message}");
        assert!(message.len() < 400 && c == [7.0; 8], "{message}");
    }
    Ok(())
}

#[test]
fn other_refusals_name_their_cause_and_leave_c_alone() -> Result<(), Error> {
    let (data, mut floats, mut integers) = ([1.0_f32; 64], [7.0_f32; 4], [7; 4]);
    let view = |layout: &str| DynView::new(&data, layout.parse().unwrap()).unwrap();
    let square = || view("(2,2):(2,1)");
    let mut c = DynViewMut::row_major(&mut floats, &[2, 2])?;
    let mut sums = DynViewMut::row_major(&mut integers, &[2, 2])?;
    let bytes = View::new(&[1_i8; 4], layout!((2, 2):(2, 1)))?;
    let endless = || view("(2,4294967296):(1,0)");
    let (gemm, product) = (Gemm::new, "ij,jk->ik");
    let refusals = [
        (gemm().bias(view("3:1")).contract(product, square(), square(), c.reborrow()), "the bias has the shape (3)"),
        (
            gemm().residual(view("(1,2,2):(0,2,1)")).contract(product, square(), square(), c.reborrow()),
            "the residual has the shape (1,2,2) and C has (2,2)",
        ),
        (
            gemm().contract("ij,kj->ik", view("(2,(2,3)):(1,(2,8))"), view("(2,(3,2)):(1,(2,8))"), c.reborrow()),
            "the index j is nested in runs of 2 and of 3, and neither divides the other",
        ),
        (gemm().contract("ij,kl->ik", endless(), endless(), c.reborrow()), "its extents does not fit in 63 bits"),
        (gemm().alpha(0.5).contract(product, bytes, bytes, sums.reborrow()), "alpha is 0.5"),
        (gemm().activation(Activation::Gelu).contract(product, bytes, bytes, sums.reborrow()), "Gelu is not defined"),
        (contracted_extents("...,...", &vec![1; 1 << 20], &[]).map(drop), "A has 1048576 modes, and the limit is 64"),
        (contracted_extents("i,j", &[usize::MAX], &[usize::MAX]).map(drop), "does not fit in 63 bits"),
    ];
    for (outcome, wanted) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
    assert_eq!((floats, integers), ([7.0; 4], [7; 4]));
    Ok(())
}

#[test]
fn a_summed_index_is_not_broadcast() {
    for (in_a, in_b) in [(1, 3), (3, 1), (1, 0), (0, 1)] {
        for text in ["ij,jk->ik", "ij,jk"] {
            let message = contract(text, &[2, in_a], &[in_b, 4]).unwrap_err().to_string();
            let wanted = format!("the index j has the extent {in_a} in A, but {in_b} in B\nhelp: it is summed over");
            assert!(message.contains(&wanted), "{message}");
        }
    }
}

#[test]
fn any_text_is_contracted_or_refused() {
    let mut random = SmallRng::seed_from_u64(5);
    let pieces = ["i", "j", "k", "i", "j", "é", "...", ",", "->", " ", ".", "→", "-"];
    let mut contracted = 0;
    for _ in 0..20_000 {
        let mut part =
            || String::from_iter((0..random.random_range(0..3)).map(|_| *pieces.choose(&mut random).unwrap()));
        let text = format!("{},{}{}", part(), part(), part());
        let [a, b] =
            [(); 2].map(|()| Vec::from_iter((0..random.random_range(0..3)).map(|_| random.random_range(0..3))));
        assert_eq!(contract(&text, &a, &b).is_ok(), contracted_extents(&text, &a, &b).is_ok(), "{text} {a:?} {b:?}");
        contracted += usize::from(contracted_extents(&text, &a, &b).is_ok());
    }
    assert!(contracted > 500, "{contracted}");
}

#[test]
fn a_batch_that_is_too_small_hints_at_the_stride_of_0() -> Result<(), Error> {
    let message = |a: usize, b: usize| -> Result<String, Error> {
        let batch = |count: usize| layout!((1, 1, {count}):(1, 1, 1));
        let (data, mut c) = ([0.0_f32; 9], [0.0_f32; 8]);
        let (a, b) = (View::new(&data, batch(a))?, View::new(&data, batch(b))?);
        Ok(Gemm::new().run(a, b, ViewMut::new(&mut c, batch(8))?).unwrap_err().to_string())
    };
    assert_eq!(
        message(8, 2)?,
        "the batches of A, B and C hold 8, 2 and 8: A and B need as many as C, or 1\n\
         help: on the CPU, a stride of 0 repeats a matrix: the batch mode (4,2):(0,stride) uses each of B's for 4 \
         products in a row"
    );
    assert!(message(3, 1)?.ends_with("a stride of 0 can repeat A's matrices, but only if C has a multiple of 3"));
    assert!(!message(9, 1)?.contains("help"));
    Ok(())
}
