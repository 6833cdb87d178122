//! The scores of grouped-query attention, in which several heads of queries share one head of keys. No key is copied.

use layout_gemm::{DynView, DynViewMut, Error, Gemm, View, ViewMut, layout};

const TOKENS: usize = 5;
const KEY_HEADS: usize = 2;
/// The heads of queries for each head of keys.
const GROUP: usize = 3;
const HEADS: usize = KEY_HEADS * GROUP;
const WIDTH: usize = 16;
const SCALE: f32 = 0.25;

/// A batch with a product for each head. The keys' batch mode nests a stride of 0, which repeats each of their heads.
fn as_a_batch(queries: &[f32], keys: &[f32], scores: &mut [f32]) -> Result<(), Error> {
    let queries = View::new(queries, layout!(({TOKENS}, {WIDTH}, {HEADS}):({HEADS * WIDTH}, 1, {WIDTH})))?;
    let repeated = layout!(({WIDTH}, {TOKENS}, ({GROUP}, {KEY_HEADS})):(1, {KEY_HEADS * WIDTH}, (0, {WIDTH})));
    let scores = ViewMut::new(scores, layout!(({TOKENS}, {TOKENS}, {HEADS}):({TOKENS}, 1, {TOKENS * TOKENS})))?;
    Gemm::new().alpha(SCALE).run(queries, View::new(keys, repeated)?, scores)
}

/// The keys lack the index `g`, so a group's queries are the rows of one product, which reads its keys once.
fn as_a_contraction(queries: &[f32], keys: &[f32], scores: &mut [f32]) -> Result<(), Error> {
    let queries = DynView::row_major(queries, &[TOKENS, KEY_HEADS, GROUP, WIDTH])?;
    let keys = DynView::row_major(keys, &[TOKENS, KEY_HEADS, WIDTH])?;
    let scores = DynViewMut::row_major(scores, &[KEY_HEADS, GROUP, TOKENS, TOKENS])?;
    Gemm::new().alpha(SCALE).contract("qhgd,khd->hgqk", queries, keys, scores)
}

fn by_plain_loops(queries: &[f32], keys: &[f32]) -> Vec<f32> {
    let mut scores = Vec::new();
    for head in 0..HEADS {
        for query in queries.chunks(WIDTH).skip(head).step_by(HEADS) {
            for key in keys.chunks(WIDTH).skip(head / GROUP).step_by(KEY_HEADS) {
                scores.push(SCALE * query.iter().zip(key).map(|(x, y)| x * y).sum::<f32>());
            }
        }
    }
    scores
}

fn main() -> Result<(), Error> {
    // Both are (token, head, width), as a projection leaves them.
    let queries = Vec::from_iter((0..TOKENS * HEADS * WIDTH).map(|index| (index % 7) as f32));
    let keys = Vec::from_iter((0..TOKENS * KEY_HEADS * WIDTH).map(|index| (index % 11) as f32));
    for method in [as_a_batch, as_a_contraction] {
        let mut scores = vec![0.0; HEADS * TOKENS * TOKENS];
        method(&queries, &keys, &mut scores)?;
        assert_eq!(scores, by_plain_loops(&queries, &keys));
        println!("the first query's scores: {:?}", &scores[..TOKENS]);
    }
    Ok(())
}

#[test]
fn both_methods_give_the_scores() -> Result<(), Error> {
    main()
}
