//! A kernel's accesses to shared memory, for the proof that they are free of bank conflicts. TMA and `wgmma` are not among
//! them: the hardware's own swizzles serve those.

use layout_kernel::cuda::lower::banks::{pattern, widths};
use layout_kernel::cuda::lower::extent;
use layout_types::access::{Access, Pattern};

use super::{Exit, Load, Operands, Spec, Writes};
use crate::Error;

impl Spec {
    /// Each access, with what it is for. Making one also proves that its vectors are consecutive and aligned.
    pub(crate) fn accesses(&self) -> Result<Vec<(String, Pattern)>, Error> {
        let (mut all, in_order) = (Vec::new(), |_, value| value);
        if let Operands::Warps(operands) = &self.operands {
            for (operand, matrix) in operands.iter().zip(["A", "B"]) {
                let (input, copies) = (self.variant.design.input, operand.copies.select(&[0, 2, 1])?);
                let (bits, bytes) = widths(input, &copies);
                let copy = pattern(Access::store(bits as _, bytes as _), &operand.layout, &copies, in_order)?;
                let load = match operand.load {
                    Load::Matrices { .. } => Access::ldmatrix(bits as _, 4),
                    Load::Vector => Access::load(bits as _, widths(input, &operand.loads).1 as _),
                };
                let load = pattern(load, &operand.layout, &operand.loads, in_order)?;
                all.extend([(format!("copying {matrix}"), copy), (format!("loading {matrix}"), load)]);
            }
        }
        if let Some(staging) = &self.staging {
            let (output, width) = (self.variant.formula.output, extent(&staging.writes, 1));
            let (bits, bytes) = widths(output, &staging.writes);
            let access = match staging.method {
                Writes::Matrices { .. } => Access::stmatrix(bits as _, 4),
                _ => Access::store(bits as _, bytes as _),
            };
            let crossing = |lane: i64, value: i64| match staging.method {
                Writes::Crossed { lanes, calls } => value ^ (lane / lanes % 2 * calls * width),
                _ => value,
            };
            all.push(("staging C".into(), pattern(access, &staging.layout, &staging.writes, crossing)?));
            if let Exit::Lanes { reads, .. } = &staging.exit {
                let access = Access::load(bits as _, widths(output, reads).1 as _);
                all.push(("reading the staged C".into(), pattern(access, &staging.layout, reads, in_order)?));
            }
        }
        Ok(all)
    }

    pub(super) fn check_banks(&self) -> Result<(), Error> {
        let conflicting = self.accesses()?.into_iter().find(|(_, pattern)| pattern.banks().conflicts() > 0);
        conflicting.map_or(Ok(()), |(purpose, pattern)| {
            let (plan, ways) = (self.variant.design, pattern.banks().ways);
            Err(Error::Unsupported(format!("the plan {plan} cannot be used: {purpose} has {ways}-way bank conflicts")))
        })
    }
}
