//! Reads the text of a contraction, such as `...ij,jk->...ik`.

use super::Refusal;

/// The most bytes of text. That is ample for three tensors of the highest rank, in any script and with spaces.
const MAX_BYTES: usize = 4096;
/// `->`, and what editors and typesetters make of it.
const ARROWS: [&str; 6] = ["->", "→", "⟶", "–>", "—>", "−>"];
const ELLIPSES: [&str; 2] = ["...", "…"];
const EXAMPLE: &str = "write a letter for each mode of A, of B and of C, as in \"ij,jk->ik\"";

/// The indices that the text gives one tensor.
#[derive(Default)]
pub(super) struct Subscripts {
    pub(super) letters: Vec<char>,
    /// How many of the letters come before `...`, if that is there.
    pub(super) ellipsis: Option<usize>,
}

pub(super) struct Equation {
    pub(super) a: Subscripts,
    pub(super) b: Subscripts,
    /// `None` if the text has no arrow.
    pub(super) c: Option<Subscripts>,
}

impl Equation {
    /// White space is ignored.
    pub(super) fn parse(text: &str) -> Result<Self, Refusal> {
        if text.len() > MAX_BYTES {
            let reason = format_args!("it has {} bytes, and the limit is {MAX_BYTES}", text.len());
            return Err(Refusal::limit(reason, EXAMPLE));
        }
        let compact: String = text.split_whitespace().collect();
        let mut rest = compact.as_str();
        let mut inputs = vec![Subscripts::read(&mut rest)?];
        while take(&mut rest, &[","]) {
            inputs.push(Subscripts::read(&mut rest)?);
        }
        let c = take(&mut rest, &ARROWS).then(|| Subscripts::read(&mut rest)).transpose()?;
        if !rest.is_empty() {
            return Err(unexpected(rest));
        }
        match <[Subscripts; 2]>::try_from(inputs) {
            Ok([a, b]) => Ok(Self { a, b, c }),
            Err(inputs) if inputs.len() == 1 => Err(Refusal::mistake("it has no comma between A and B", EXAMPLE)),
            Err(inputs) => Err(Refusal::mistake(
                format_args!("it has {} inputs, but a contraction has two", inputs.len()),
                "contract the tensors two at a time",
            )),
        }
    }
}

impl Subscripts {
    /// Takes all the letters and any `...` from the start of `rest`.
    fn read(rest: &mut &str) -> Result<Self, Refusal> {
        let mut subscripts = Self::default();
        loop {
            if let Some(letter) = rest.chars().next().filter(|letter| letter.is_alphabetic()) {
                subscripts.letters.push(letter);
                *rest = &rest[letter.len_utf8()..];
            } else if !take(rest, &ELLIPSES) {
                return Ok(subscripts);
            } else if subscripts.ellipsis.replace(subscripts.letters.len()).is_some() {
                return Err(Refusal::mistake("one tensor has `...` twice", "give letters to the modes of one of them"));
            }
        }
    }
}

/// Takes one of `spellings` from the start of `rest`, and returns whether one was there.
fn take(rest: &mut &str, spellings: &[&str]) -> bool {
    spellings.iter().find_map(|spelling| rest.strip_prefix(spelling)).map(|after| *rest = after).is_some()
}

/// The refusal of `rest`, which is not empty and cannot follow what has been read.
fn unexpected(mut rest: &str) -> Refusal {
    match rest.chars().next().unwrap_or_default() {
        ',' => Refusal::mistake("it has a comma after the arrow", "a contraction has one output"),
        '.' => Refusal::mistake("it has a dot that is not part of `...`", "write exactly three dots"),
        _ if take(&mut rest, &ARROWS) => Refusal::mistake("it has two arrows", EXAMPLE),
        found => Refusal::mistake(
            format_args!("{found:?} (U+{:04X}) is not a letter, a comma, `->` or `...`", u32::from(found)),
            EXAMPLE,
        ),
    }
}
