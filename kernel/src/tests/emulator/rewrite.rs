//! Turns each `asm` statement of a source into a call of `emulator::execute`. Every line keeps its number.
//! It also reads the one attribute that a launch depends on.

/// The length of the token that `text` starts with: a comment, a string, a word, or else one character.
fn token_length(text: &str) -> usize {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let first = text.chars().next().expect("the text is not empty");
    let length = if text.starts_with("//") {
        text.find('\n')
    } else if text.starts_with("/*") {
        text.find("*/").map(|end| end + 2)
    } else if first == '"' {
        text.match_indices('"').find(|&(end, _)| end > 0 && !text[..end].ends_with('\\')).map(|(end, _)| end + 1)
    } else if is_word(first) {
        text.find(|character| !is_word(character))
    } else {
        Some(first.len_utf8())
    };
    length.unwrap_or(text.len())
}

fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let token;
        (token, text) = text.split_at((!text.is_empty()).then(|| token_length(text))?);
        Some(token)
    })
}

/// Reads the rest of `asm volatile("text" : "=r"(output) : "r"(input) : "memory")`, and gives the call.
fn call<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Result<String, String> {
    const TEXT: u32 = 0;
    const OUTPUTS: u32 = 1;
    let mut text = String::new();
    let mut operands = String::new();
    let mut expression = String::new();
    let mut newlines = String::new();
    let mut section = TEXT;
    let mut depth = 0;
    for token in tokens.filter(|token| !token.starts_with("//")) {
        depth += i32::from(token == "(") - i32::from(token == ")");
        match (token, depth) {
            ("\n", _) => newlines.push('\n'),
            (")", 0) => {
                return Ok(format!(
                    "({{ const emulator::Operand asm_operands[] = {{{operands}{{}}}}; \
                     emulator::execute({text}, asm_operands); }}){newlines}"
                ));
            }
            (")", 1) => {
                let operand = std::mem::take(&mut expression) + ")";
                operands += &match section {
                    OUTPUTS => format!("{{&{operand}, sizeof{operand}}}, "),
                    _ => format!("emulator::input{operand}, "),
                };
            }
            (":", 1) => section += 1,
            (_, 1) if section == TEXT && token.starts_with('"') => text += token,
            (_, 2..) => expression += token,
            _ => {}
        }
    }
    Err("an asm statement has no end".into())
}

pub fn calls_for_asm(source: &str) -> Result<String, String> {
    let mut rewritten = String::new();
    let mut tokens = tokens(source);
    while let Some(token) = tokens.next() {
        match token {
            "asm" => rewritten += &call(&mut tokens)?,
            "__shared__" if !rewritten.ends_with("extern ") => return Err("shared memory must be dynamic".into()),
            _ => rewritten += token,
        }
    }
    Ok(rewritten)
}

/// The blocks in a cluster of the kernel `name`, as its `__cluster_dims__` declares them.
pub fn cluster_size(source: &str, name: &str) -> Result<u32, String> {
    let mut heads = source.split("__global__").skip(1).filter_map(|kernel| kernel.split('{').next());
    let head = heads.find(|head| tokens(head).any(|token| token == name));
    let Some((_, extents)) = head.and_then(|head| head.split_once("__cluster_dims__(")) else { return Ok(1) };
    let size = extents.split_once(", 1, 1)").and_then(|(size, _)| size.parse().ok());
    size.ok_or_else(|| "a cluster's extents must be a number, 1 and 1".into())
}
