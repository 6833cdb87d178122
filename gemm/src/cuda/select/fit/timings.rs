//! Reads the CSV of timings, and finds the choice that each row is of.

use crate::cuda::element::outputs;
use crate::cuda::select::batch::{batch_of, transposed};
use crate::cuda::select::candidate::columns;
use crate::cuda::select::choice::ranked;
use crate::cuda::select::constants::Constants;
use crate::cuda::select::cost::Estimate;
use crate::cuda::select::problem::Problem;
use crate::cuda::select::settings::Settings;
use crate::cuda::{Arch, Dtype};

const HEADS: &str = "type,order,m,n,k,batch,plan,transposed,parts,us";
/// The columns that name a product.
const PRODUCT_COLUMNS: usize = 6;
/// What stands for a choice in the row of cuBLASLt's first.
const PEER: &str = "cublaslt,0,1";
const INPUTS: [Dtype; 7] = [Dtype::Bf16, Dtype::F16, Dtype::Tf32, Dtype::F32, Dtype::F64, Dtype::E4m3, Dtype::I8];

/// An H100 under load.
pub(super) const CYCLES_PER_MICROSECOND: f64 = 1755.0;
/// Products whose sizes are all round are run far more often than others.
const ROUND_WEIGHT: f64 = 8.0;

fn is_round(size: i64) -> bool {
    size % 512 == 0 || size.count_ones() == 1
}

/// One way to compute a product.
pub(super) struct Way {
    /// Its `plan,transposed,parts`.
    pub(super) columns: String,
    pub(super) estimate: Estimate,
    /// Its place in the order of the constants that are compiled in.
    pub(super) rank: usize,
}

pub(super) struct Timed {
    pub(super) way: Way,
    pub(super) microseconds: f64,
}

pub(super) struct Product {
    /// Its `type,order,m,n,k,batch`.
    pub(super) columns: String,
    /// How much it counts in the fit.
    pub(super) weight: f64,
    /// The fastest comes first.
    pub(super) timed: Vec<Timed>,
    pub(super) untimed: Vec<Way>,
    pub(super) peer_microseconds: Option<f64>,
}

impl Product {
    /// With all its ways untimed.
    fn new(product_columns: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let [input, order, m, n, k, batch] = product_columns.split(',').collect::<Vec<_>>()[..] else {
            return Err("columns are missing".into());
        };
        let input = INPUTS.into_iter().find(|each| each.to_string() == input).ok_or("the type is unknown")?;
        let [m, n, k, batch]: [i64; 4] = [m.parse()?, n.parse()?, k.parse()?, batch.parse()?];
        let row_major = |rows: i64, columns: i64| batch_of([rows, columns, batch], [columns, 1, rows * columns]);
        let [a, b] = match order {
            "NN" => [row_major(m, k)?, row_major(k, n)?],
            "NT" => [row_major(m, k)?, transposed(row_major(n, k)?)],
            "TN" => [transposed(row_major(k, m)?), row_major(k, n)?],
            _ => return Err("the order is unknown".into()),
        };
        let checked = Problem::plain(input, outputs(input)[0], [a, b, row_major(m, n)?]).check()?;
        let settings = Settings { tf32: input == Dtype::Tf32, ..Settings::typical(Arch::Sm90a) };
        let choices = ranked(&checked, &settings)?;
        let ways = choices.iter().enumerate().map(|(rank, choice)| Way {
            columns: columns(choice),
            estimate: Estimate::new(choice, &settings),
            rank,
        });
        Ok(Self {
            columns: product_columns.into(),
            weight: if [m, n, k].into_iter().all(is_round) { ROUND_WEIGHT } else { 1.0 },
            timed: Vec::new(),
            untimed: ways.collect(),
            peer_microseconds: None,
        })
    }

    /// A later time replaces an earlier one. That of a choice which is no longer offered is dropped.
    fn record(&mut self, choice: &str, microseconds: f64) {
        if choice == PEER {
            self.peer_microseconds = Some(microseconds);
        } else if let Some(index) = self.untimed.iter().position(|way| way.columns == choice) {
            self.timed.push(Timed { way: self.untimed.remove(index), microseconds });
        } else if let Some(timed) = self.timed.iter_mut().find(|timed| timed.way.columns == choice) {
            timed.microseconds = microseconds;
        }
        self.timed.sort_by(|x, y| x.microseconds.total_cmp(&y.microseconds));
    }

    pub(super) fn regret(&self, timed: &Timed) -> f64 {
        (timed.microseconds / self.timed[0].microseconds).ln()
    }
}

fn read_row(row: &str, products: &mut Vec<Product>) -> Result<(), Box<dyn std::error::Error>> {
    let (end, _) = row.match_indices(',').nth(PRODUCT_COLUMNS - 1).ok_or("columns are missing")?;
    let (choice, time) = row[end + 1..].rsplit_once(',').ok_or("columns are missing")?;
    let microseconds =
        time.parse().ok().filter(|time: &f64| time.is_normal() && *time > 0.0).ok_or("it has no time")?;
    let known = products.iter().rposition(|product| product.columns == row[..end]);
    let index = known.unwrap_or(products.len());
    if known.is_none() {
        products.push(Product::new(&row[..end])?);
    }
    products[index].record(choice, microseconds);
    Ok(())
}

/// The products that have a choice with a time.
pub(super) fn read(csv: &str) -> Result<Vec<Product>, String> {
    let mut products = Vec::new();
    for (index, row) in csv.lines().enumerate().filter(|(_, row)| !row.is_empty() && *row != HEADS) {
        read_row(row, &mut products).map_err(|error| format!("line {}, `{row}`: {error}", index + 1))?;
    }
    products.retain(|product| !product.timed.is_empty());
    Ok(products)
}

/// The timings of the first `choices` for bf16 layers, on a GPU that obeys the model with the constants `truth`.
pub(super) fn simulated(shapes: &[[i64; 3]], choices: usize, truth: &Constants) -> String {
    let mut rows = vec![HEADS.to_owned()];
    for [m, n, k] in shapes {
        let Product { columns, untimed, .. } = Product::new(&format!("bf16,NT,{m},{n},{k},1")).unwrap();
        let row =
            |way: &Way| format!("{columns},{},{}", way.columns, way.estimate.cycles(truth) / CYCLES_PER_MICROSECOND);
        rows.extend(untimed.iter().take(choices).map(row));
    }
    rows.join("\n")
}

#[test]
fn a_row_that_cannot_be_read_is_named() {
    let refusal = |row: &str| read(&format!("{HEADS}\n{row}")).err().unwrap();
    assert_eq!(refusal("bf16,NT,8,8"), "line 2, `bf16,NT,8,8`: columns are missing");
    assert!(refusal("bf16,NT,8,8,8,1,cublaslt,0,1,0.00").ends_with("it has no time"));
    assert!(refusal("bf16,TT,8,8,8,1,cublaslt,0,1,2.5").ends_with("the order is unknown"));
}
