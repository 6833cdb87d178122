//! Pointers. `pointer o layout` is read as the tensor `0 o layout`, and the pointer's type, memory and address are kept
//! beside it as a `Storage`.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::{Memory, Storage, integer, template};
use crate::notation::parse::Parser;
use crate::notation::{Expr, Form, LocatedError, Token, TokenKind, element_bits};
use crate::{DynSwizzle, ErrorKind};

/// `expr`, with what is known of its elements.
pub(super) fn stored<'a>(expr: Expr<'a>, storage: Storage) -> Expr<'a> {
    Expr { position: expr.position.clone(), form: Form::Stored(Box::new(expr), storage) }
}

/// A pointer alone. `forms::chain` joins it to the layout that follows.
pub(super) fn pointer<'a>(storage: Storage, position: &Range<usize>) -> Expr<'a> {
    stored(Expr { form: Form::Unknown, position: position.clone() }, storage)
}

/// The width that `tokens` start with, written as `16b` or as a type, and the number of tokens that it takes.
pub(super) fn width_at(tokens: &[Token]) -> Option<(u32, usize)> {
    match (&tokens.first()?.kind, tokens.get(1).map(|next| &next.kind)) {
        (TokenKind::Number(bits), Some(TokenKind::Name("b"))) => Some(((*bits).try_into().ok()?, 2)),
        (TokenKind::Name(name), _) => Some((element_bits(name)?, 1)),
        _ => None,
    }
}

impl<'a> Parser<'_, 'a> {
    /// A pointer as C++ or Python prints or makes it, if one is next. One with a swizzle is `swizzle o pointer`.
    ///
    /// Pointers are spelt in many ways, so the width, memory, swizzle and address are taken from wherever they stand
    /// within the brackets.
    pub(super) fn pointer(&mut self) -> Result<Option<Expr<'a>>, LocatedError> {
        use TokenKind::{Name, Number, Symbol};

        let start = self.position().start;
        let mut ahead = self.clone();
        // C++ prints a swizzled pointer as `Sw<3,4,3>_smem_ptr[16b](0x400)`.
        if ahead.eat(Name("Sw")) && (ahead.group('<', '>').is_err() || !ahead.eat(Symbol('_'))) {
            return Ok(None);
        }
        let [Token { kind: Name(name), .. }, Token { kind: Symbol('<' | '[' | '('), .. }, ..] = ahead.rest else {
            return Ok(None);
        };
        if !name.ends_with("_ptr") && !matches!(*name, "ptr" | "tmem_" | "smem_ptr_flag_bits") {
            return Ok(None);
        }
        ahead.advance();
        for (open, close) in [('<', '>'), ('[', ']'), ('(', ')'), ('{', '}')] {
            ahead.group(open, close)?;
        }
        let tokens = &self.rest[..self.rest.len() - ahead.rest.len()];
        *self = ahead;

        let position = start..self.taken_to;
        let mut storage = Storage::default();
        let mut swizzle = None;
        for at in 0..tokens.len() {
            storage.bits = storage.bits.or(width_at(&tokens[at..]).map(|(bits, _)| bits));
            match tokens[at..].iter().take(3).map(|token| &token.kind).collect::<Vec<_>>()[..] {
                [Name("smem_ptr_flag_bits"), Symbol('<'), Number(bits)] => {
                    (storage.bits, storage.memory) = ((*bits).try_into().ok(), Some(Memory::Shared));
                }
                [Name("S" | "Sw" | "Swizzle"), Symbol('<'), _] => {
                    swizzle = Some(Parser::new(&tokens[at..], position.end).primary()?);
                }
                [Name(word), ..] if word.contains("smem") => storage.memory = storage.memory.or(Some(Memory::Shared)),
                [Name(word), ..] if word.contains("gmem") => storage.memory = storage.memory.or(Some(Memory::Global)),
                [Symbol('('), Number(address), Symbol(')' | ':')] => storage.address = *address,
                _ => {}
            }
        }
        let pointer = pointer(storage, &position);
        Ok(Some(match swizzle {
            Some(swizzle) => Expr { form: Form::Chain([swizzle, pointer].into()), position },
            None => pointer,
        }))
    }
}

/// Restates a pointer's swizzle, which acts on byte addresses, for offsets that count elements. Returns the new swizzle,
/// and the offset to add before it, which stands for the pointer's address.
pub(super) fn in_elements<'a>(
    swizzle: [i64; 3],
    storage: Storage,
    position: &Range<usize>,
) -> Result<[Expr<'a>; 2], LocatedError> {
    let [bits, base, shift] = swizzle;
    let Some(width) = storage.bits.filter(|bits| bits.is_power_of_two()) else {
        let message = format_args!(
            "a pointer's swizzle acts on bytes, and the width of these elements is not known\n\
             help: give the pointer's type, as in smem_ptr[16b](unset)"
        );
        return Err(LocatedError::syntax(position, message));
    };
    // A byte has 2^3 bits.
    let base = base + 3 - i64::from(width.ilog2());
    if bits != 0 && DynSwizzle::checked(bits, base, shift).is_none() {
        let message = format_args!("this swizzle of bytes splits elements of {width} bits\nhelp: use a larger base");
        return Err(LocatedError::new(ErrorKind::Operand, position, message));
    }
    // Only a swizzle of no bits can have a negative base here, and its base changes nothing.
    let base = base.max(0);
    // The pattern repeats with this period, so only the address within one period matters.
    let period = 1 << (base + shift.abs() + bits);
    let offset = u128::from(storage.address) * 8 / u128::from(width) % period;
    Ok([
        template("Sw", [bits, base, shift].map(|number| integer(number, position)), position),
        integer(offset as i64, position),
    ])
}
