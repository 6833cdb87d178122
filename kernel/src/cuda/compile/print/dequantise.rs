//! From 4-bit weights to the words of a product's A.

use super::Printer;
use super::values::Storage;
use crate::cuda::emit::headers::nibbles::dequantised;
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Type, Writer};
use crate::cuda::lower::{NIBBLE_BITS, NibbleOrder};
use crate::tile::ir::{Axis, Value};

impl Printer<'_> {
    pub(super) fn dequantise(&self, w: &mut Writer, value: Value, words: Value, scales: Value) {
        let held = self.layout_of(value);
        assert!(held.run(Axis::Columns) == 2, "the weights are a fragment of A, whose words are pairs of neighbours");
        let [of_words, of_scales] = [words, scales].map(|operand| self.program[operand].shape);
        let order = NibbleOrder::new(held.shape().columns as i64);
        let words = self.reader(w, words, &held.in_columns(of_words, &order.words));
        let scales = self.reader(w, scales, &held.in_columns(of_scales, &order.groups(of_scales.columns as i64)));
        let nibbles = order.nibbles.composition(held.position(Axis::Columns)).expect("both step by powers of two");

        self.at_line(w, self.program[value].line);
        let pairs = w.uninitialised(&self.name(value), &Type::U32.array(held.values() / 2));
        w.unrolled("pair", held.values() / 2, |w, pair| {
            let first = &pair * 2;
            let shift = offset(&nibbles, (&self.thread, &first)) * NIBBLE_BITS;
            w.run(pairs.at(&pair).assign(dequantised(words(&first).cast(&Type::U32), shift, scales(&first))));
        });
        self.bind(value, Storage::Pairs { words: pairs, held });
    }
}
