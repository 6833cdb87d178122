//! The comparison of two contestants' tokens and logits.

use std::iter;

use anyhow::{Result, ensure};

use crate::Contestant;

/// The greatest [`error`] between contestants whose activations are `f32`.
const TOLERANCE: f64 = 1e-3;
/// The same if one of them rounds its activations to 16 bits, or its weights to 8.
const ROUNDED_TOLERANCE: f64 = 0.25;
/// The same with weights of 4 bits. Unrelated logits have an error of 1.4.
const FOUR_BIT_TOLERANCE: f64 = 0.8;

/// The greatest [`error`] that the contestant of this name may cause.
pub fn tolerance(name: &str) -> f64 {
    match name.rsplit('-').next() {
        Some("f16" | "bf16" | "q8_0") => ROUNDED_TOLERANCE,
        Some("q4_0") => FOUR_BIT_TOLERANCE,
        _ => TOLERANCE,
    }
}

/// What a contestant computes for a sequence.
pub struct Answer {
    /// After the prompt, and after each step of decoding.
    pub predictions: Vec<u32>,
    /// After the prompt, and after the last step.
    logits: [Vec<f32>; 2],
}

/// How close an [`Answer`] is to the reference.
#[derive(Clone, Copy)]
pub struct Agreement {
    pub equal_tokens: usize,
    /// The greatest [`error`] of its logits.
    pub error: f64,
}

impl Answer {
    pub fn of(contestant: &mut dyn Contestant, prompt: &[u32], rest: &[u32]) -> Result<Self> {
        let first = contestant.prefill(prompt)?;
        let after_prompt = contestant.logits()?;
        let predictions = iter::once(first).chain(contestant.decode(rest)?).collect();
        Ok(Self { predictions, logits: [after_prompt, contestant.logits()?] })
    }

    /// **Refused** if the logits are too far apart. Unless the tolerance allows for rounding, every token must be equal as well.
    pub fn compare(&self, reference: &Self, tolerance: f64) -> Result<Agreement> {
        let is_rounded = tolerance > TOLERANCE;
        let mut worst = 0.0_f64;
        for (logits, expected) in self.logits.iter().zip(&reference.logits) {
            ensure!(logits.len() == expected.len(), "there are {} logits, not {}", logits.len(), expected.len());
            let error = error(logits, expected);
            ensure!(error <= tolerance, "the logits are off by {error}");
            worst = worst.max(error);
        }
        let (found, expected) = (&self.predictions, &reference.predictions);
        ensure!(is_rounded || found == expected, "the tokens are {found:?}, not {expected:?}");
        let equal_tokens = found.iter().zip(expected).filter(|(found, expected)| found == expected).count();
        Ok(Agreement { equal_tokens, error: worst })
    }
}

/// The standard deviation of the difference, over that of the reference. Softmax ignores the mean, and so does this.
fn error(logits: &[f32], reference: &[f32]) -> f64 {
    let deviation = |values: Vec<f64>| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        values.iter().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt()
    };
    let differences = logits.iter().zip(reference).map(|(&found, &expected)| f64::from(found - expected));
    deviation(differences.collect()) / deviation(reference.iter().copied().map(f64::from).collect())
}
