//! Pointers. Before a layout one becomes the offset 0, and what it says of its memory is kept beside it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::{integer, template};
use crate::notation::parse::Parser;
use crate::notation::{Expr, Form, Problem, Token, TokenKind, width};
use crate::{DynSwizzle, ErrorKind};

/// A GPU's kinds of memory that an access is judged for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Memory {
    Shared,
    Global,
}

/// What the text says of a tensor's elements.
#[derive(Clone, Copy, Debug, Default)]
pub struct Storage {
    /// Their width.
    pub bits: Option<u32>,
    /// Where they are.
    pub memory: Option<Memory>,
    /// The address of offset 0, or 0.
    pub address: u64,
}

pub(super) fn stored<'a>(expr: Expr<'a>, storage: Storage) -> Expr<'a> {
    Expr { place: expr.place.clone(), form: Form::Stored(Box::new(expr), storage) }
}

/// A pointer that has yet to meet its layout.
pub(super) fn pointer<'a>(storage: Storage, place: &Range<usize>) -> Expr<'a> {
    stored(Expr { form: Form::Unknown, place: place.clone() }, storage)
}

/// A width, written as `16b` or as a type.
pub(super) fn width_at(tokens: &[Token]) -> Option<(u32, usize)> {
    match (&tokens.first()?.kind, tokens.get(1).map(|next| &next.kind)) {
        (TokenKind::Number(bits), Some(TokenKind::Name("b"))) => Some(((*bits).try_into().ok()?, 2)),
        (TokenKind::Name(name), _) => Some((width(name)? as u32, 1)),
        _ => None,
    }
}

impl<'a> Parser<'_, 'a> {
    /// A pointer as C++ or Python prints or makes it, if one is next. One with a swizzle is `swizzle o pointer`.
    ///
    /// They are spelt in many ways, so the facts are picked out of the brackets wherever they stand.
    pub(super) fn pointer(&mut self) -> Result<Option<Expr<'a>>, Problem> {
        use TokenKind::{Name, Number, Symbol};

        let (start, mut ahead) = (self.place().start, self.clone());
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

        let place = start..self.taken_to;
        let (mut storage, mut swizzle) = (Storage::default(), None);
        for at in 0..tokens.len() {
            storage.bits = storage.bits.or(width_at(&tokens[at..]).map(|(bits, _)| bits));
            match tokens[at..].iter().take(3).map(|token| &token.kind).collect::<Vec<_>>()[..] {
                [Name("smem_ptr_flag_bits"), Symbol('<'), Number(bits)] => {
                    (storage.bits, storage.memory) = ((*bits).try_into().ok(), Some(Memory::Shared));
                }
                [Name("S" | "Sw" | "Swizzle"), Symbol('<'), _] => {
                    swizzle = Some(Parser::new(&tokens[at..], place.end, None).atom()?);
                }
                [Name(word), ..] if word.contains("smem") => storage.memory = storage.memory.or(Some(Memory::Shared)),
                [Name(word), ..] if word.contains("gmem") => storage.memory = storage.memory.or(Some(Memory::Global)),
                [Symbol('('), Number(address), Symbol(')' | ':')] => storage.address = *address,
                _ => {}
            }
        }
        let pointer = pointer(storage, &place);
        Ok(Some(match swizzle {
            Some(swizzle) => Expr { form: Form::Chain([swizzle, pointer].into()), place },
            None => pointer,
        }))
    }
}

/// The swizzle of element offsets, and the offset under it, that do what `swizzle` does to a pointer's byte addresses.
pub(super) fn in_elements<'a>(
    swizzle: [i64; 3],
    storage: Storage,
    place: &Range<usize>,
) -> Result<[Expr<'a>; 2], Problem> {
    let [bits, base, shift] = swizzle;
    let Some(width) = storage.bits.filter(|bits| bits.is_power_of_two()) else {
        let message = format_args!(
            "a pointer's swizzle acts on bytes, and the width of these elements is not known\n\
             help: give the pointer's type, as in smem_ptr[16b](unset)"
        );
        return Err(Problem::syntax(place, message));
    };
    let base = base + 3 - i64::from(width.ilog2());
    if bits != 0 && DynSwizzle::checked(bits, base, shift).is_none() {
        let message = format_args!("this swizzle of bytes splits elements of {width} bits\nhelp: use a larger base");
        return Err(Problem::new(ErrorKind::Operand, place, message));
    }
    let (base, shift) = if bits == 0 { (base.max(0), shift) } else { (base, shift) };
    // The pattern repeats with this period, so only the place within it matters.
    let period = 1 << (base + shift.abs() + bits);
    let offset = u128::from(storage.address) * 8 / u128::from(width) % period;
    Ok([template("Sw", [bits, base, shift].map(|number| integer(number, place)), place), integer(offset as i64, place)])
}
