//! One large function of static loop nests, which takes its layouts as checked views.

use renamed::prelude::*;

type Rows = Layout!((4, 8):(8, 1));
type Padded = Layout!((4, 8):(10, 1));
type Columns = Layout!(((2, 2), 8):((1, 2), 4));
type Mixed = Layout!(Sw<1, 2, 1> o (4, 8):(8, 1));

#[unsafe(no_mangle)]
pub fn many_nests(
    alpha: f32,
    rows: View<'_, f32, Rows>,
    mut padded: ViewMut<'_, f32, Padded>,
    mut columns: ViewMut<'_, f32, Columns>,
    mut mixed: ViewMut<'_, f32, Mixed>,
) {
    macro_rules! for_each_beta {
        ($($beta:literal)*) => {$(
            axpby(alpha, rows, $beta, padded.reborrow());
            axpby(alpha, padded.as_view(), $beta, mixed.reborrow());
            zip_each(mixed.as_view(), columns.reborrow(), |from, to| *to += from);
            padded.update(|element| *element *= alpha);
        )*};
    }
    for_each_beta!(0.0 1.0 2.0 3.0 4.0 5.0 6.0 7.0);
    copy(columns.as_view(), padded);
}
