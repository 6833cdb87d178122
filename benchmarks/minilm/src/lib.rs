//! Sentence embeddings with `sentence-transformers/all-MiniLM-L6-v2`, a BERT of six layers, on `layout-gemm` and
//! `layout-nn`.
//!
//! The state of a batch is one row-major matrix with a row for each token. Sentences follow one another in it, so there
//! is no padding and no mask.

mod attention;
mod checkpoint;
mod linear;
mod norm;

use anyhow::{Context, Result, ensure};
use checkpoint::Checkpoint;
use layout_gemm::Activation;
use linear::Linear;
use norm::LayerNorm;

/// The length of a token's state, and of an embedding.
pub const WIDTH: usize = 384;
/// The width between a layer's last two products.
const EXPANDED: usize = 1536;
const LAYERS: usize = 6;
const VOCABULARY: usize = 30_522;
const MAX_TOKENS: usize = 512;

/// The model, with its weights packed for this CPU.
pub struct MiniLm {
    words: Vec<f32>,
    positions: Vec<f32>,
    /// Of the first and second text of a pair. A sentence is a first text.
    segments: Vec<f32>,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl MiniLm {
    /// Reads the bytes of `model.safetensors`.
    pub fn new(safetensors: &[u8]) -> Result<Self> {
        let file = Checkpoint::new(safetensors)?;
        Ok(Self {
            words: file.read("embeddings.word_embeddings.weight", &[VOCABULARY, WIDTH])?,
            positions: file.read("embeddings.position_embeddings.weight", &[MAX_TOKENS, WIDTH])?,
            segments: file.read("embeddings.token_type_embeddings.weight", &[2, WIDTH])?,
            norm: LayerNorm::new(&file, "embeddings.LayerNorm")?,
            layers: (0..LAYERS).map(|number| Layer::new(&file, number)).collect::<Result<_>>()?,
        })
    }

    /// An embedding of length 1 for each sentence, which is given as the numbers of its tokens.
    pub fn embed(&self, sentences: &[Vec<u32>]) -> Result<Vec<[f32; WIDTH]>> {
        let lengths: Vec<_> = sentences.iter().map(Vec::len).collect();
        let mut states = self.look_up(sentences)?;
        self.norm.apply(&mut states)?;
        let mut buffers = Buffers::new(lengths.iter().sum());
        for layer in &self.layers {
            layer.apply(&mut states, &lengths, &mut buffers)?;
        }
        let mut tokens = states.chunks(WIDTH);
        Ok(lengths.iter().map(|&length| pool(tokens.by_ref().take(length))).collect())
    }

    fn look_up(&self, sentences: &[Vec<u32>]) -> Result<Vec<f32>> {
        let mut states = Vec::new();
        for sentence in sentences {
            let length = sentence.len();
            ensure!((1..=MAX_TOKENS).contains(&length), "a sentence has {length} tokens, not from 1 to {MAX_TOKENS}");
            for (&token, position) in sentence.iter().zip(self.positions.chunks(WIDTH)) {
                let word = self.words.chunks(WIDTH).nth(token as usize);
                let word = word.with_context(|| format!("token {token} is past the vocabulary of {VOCABULARY}"))?;
                states.extend(word.iter().zip(&self.segments).zip(position).map(|((x, y), z)| x + y + z));
            }
        }
        Ok(states)
    }
}

/// The direction of the mean of some tokens' states.
fn pool<'a>(tokens: impl Iterator<Item = &'a [f32]>) -> [f32; WIDTH] {
    let sum = tokens.fold([0.0_f32; WIDTH], |sum, token| std::array::from_fn(|index| sum[index] + token[index]));
    let length = sum.iter().map(|x| x * x).sum::<f32>().sqrt();
    sum.map(|x| x / length)
}

/// What a layer computes on the way, with a row for each token.
struct Buffers {
    projected: Vec<f32>,
    attended: Vec<f32>,
    expanded: Vec<f32>,
}

impl Buffers {
    fn new(tokens: usize) -> Self {
        let [projected, attended, expanded] = [3 * WIDTH, WIDTH, EXPANDED].map(|width| vec![0.0; tokens * width]);
        Self { projected, attended, expanded }
    }
}

struct Layer {
    /// Queries, keys and values, as one product.
    project: Linear<WIDTH, { 3 * WIDTH }>,
    merge: Linear<WIDTH, WIDTH>,
    expand: Linear<WIDTH, EXPANDED>,
    contract: Linear<EXPANDED, WIDTH>,
    norms: [LayerNorm; 2],
}

impl Layer {
    fn new(file: &Checkpoint<'_>, number: usize) -> Result<Self> {
        let name = |part: &str| format!("encoder.layer.{number}.{part}");
        Ok(Self {
            project: Linear::new(file, &["query", "key", "value"].map(|part| name(&format!("attention.self.{part}"))))?,
            merge: Linear::new(file, &[name("attention.output.dense")])?,
            expand: Linear::new(file, &[name("intermediate.dense")])?,
            contract: Linear::new(file, &[name("output.dense")])?,
            norms: [
                LayerNorm::new(file, &name("attention.output.LayerNorm"))?,
                LayerNorm::new(file, &name("output.LayerNorm"))?,
            ],
        })
    }

    fn apply(&self, states: &mut [f32], lengths: &[usize], buffers: &mut Buffers) -> Result<()> {
        let Buffers { projected, attended, expanded } = buffers;
        self.project.apply(states, Activation::Identity, projected)?;
        attention::attend(projected, lengths, attended)?;
        self.merge.add(attended, states)?;
        self.norms[0].apply(states)?;

        self.expand.apply(states, Activation::Gelu, expanded)?;
        self.contract.add(expanded, states)?;
        self.norms[1].apply(states)
    }
}
