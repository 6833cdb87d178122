//! The command line.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use layout_kernel::Dtype;

use crate::race::Rules;
use crate::realistic;
use crate::work::{self, Kind, Order, Work};

pub const USAGE: &str = "\
usage: cuda PLOT.svg         prints the table, and draws it
       cuda own              races custom epilogues against built-in ones, and nested operands against flat ones
       cuda list PRODUCTS    names the products, and needs no GPU
       cuda rows PRODUCTS    prints the table's row for each
       cuda race PRODUCTS    races them untuned against cuBLASLt's first choice, and tuned against its best of eight
       cuda plans PRODUCTS   times the promising choices for each, as the CSV that the cost model is fitted to

PRODUCTS are any of:
  bf16,16,4096,4096,NT       the order is NN, NT or TN; the first two may end in 80, +gelu or +swiglu,
                             and NT in +blocks (of scales, for e4m3) or +4bit (for bf16)
  bf16,512,512,64,NT,x32     a batch of 32
  TEXT                       those of the table whose labels have this text, or with `table` all of them
  special[ TEXT]             tiny batches, single rows and exact f32, or those whose labels have this text
  quantised[ TEXT]           the same for block-scaled FP8 and 4-bit weights
  --seed S [--count 100]     realistic ones; with --aligned, only those whose rows are multiples of 16 bytes

race and plans:  --seconds 600   no product starts after this time
race:            --rounds 5      the rounds whose median counts
                 --untuned       leaves out tuning, which takes two thirds of the time
plans:           --choices 25    for each product
                 --output FILE   in place of the standard output";

pub enum Command {
    Help,
    Table(PathBuf),
    Own,
    List,
    Rows,
    Race,
    Plans,
}

pub struct Arguments {
    pub command: Command,
    pub works: Vec<Work>,
    pub budget: Duration,
    pub rules: Rules,
    pub choices: usize,
    pub output: Option<PathBuf>,
}

fn value<T: FromStr>(flag: &str, words: &mut impl Iterator<Item = String>) -> Result<T> {
    let word = words.next().with_context(|| format!("{flag} needs a value"))?;
    word.parse().ok().with_context(|| format!("{flag} cannot be `{word}`"))
}

impl Arguments {
    pub fn parse(mut words: impl Iterator<Item = String>) -> Result<Self> {
        let command = match words.next().context(USAGE)?.as_str() {
            "--help" => Command::Help,
            "own" => Command::Own,
            "list" => Command::List,
            "rows" => Command::Rows,
            "race" => Command::Race,
            "plans" => Command::Plans,
            plot if plot.ends_with(".svg") => Command::Table(plot.into()),
            _ => bail!(USAGE),
        };
        let rules = Rules { rounds: 5, untuned: false };
        let mut all =
            Self { command, works: Vec::new(), budget: Duration::from_secs(600), rules, choices: 25, output: None };
        let mut seed = None;
        let mut count = 100;
        let mut only_aligned = false;
        while let Some(word) = words.next() {
            match word.as_str() {
                "--seed" => seed = Some(value(&word, &mut words)?),
                "--count" => count = value::<NonZeroU16>(&word, &mut words)?.get(),
                "--aligned" => only_aligned = true,
                "--seconds" => all.budget = Duration::from_secs(value::<u32>(&word, &mut words)?.into()),
                "--rounds" => all.rules.rounds = value::<NonZeroUsize>(&word, &mut words)?.get(),
                "--untuned" => all.rules.untuned = true,
                "--choices" => all.choices = value::<NonZeroUsize>(&word, &mut words)?.get(),
                "--output" => all.output = Some(value(&word, &mut words)?),
                flag if flag.starts_with("--") => bail!(USAGE),
                text => all.works.extend(products(text)?),
            }
        }
        all.works.extend(seed.into_iter().flat_map(|seed| realistic::products(seed, only_aligned).take(count.into())));
        if matches!(all.command, Command::Race | Command::Plans) {
            let suits = if matches!(all.command, Command::Race) { Work::is_plain } else { Work::needs_no_description };
            for work in all.works.extract_if(.., |work| !suits(work)) {
                eprintln!("{} is left out, because it is not a plain product", work.label());
            }
        }
        ensure!(all.works.is_empty() == matches!(all.command, Command::Help | Command::Table(_) | Command::Own), USAGE);
        Ok(all)
    }
}

fn products(text: &str) -> Result<Vec<Work>> {
    for (name, works) in [("special", work::special()), ("quantised", work::quantised())] {
        if let Some(part) = text.strip_prefix(name) {
            return Ok(works.into_iter().filter(|work| work.label().contains(part.trim())).collect());
        }
    }
    let (product, batch) = text.split_once(",x").unwrap_or((text, "1"));
    let batch = batch.parse::<NonZeroUsize>().context("the batch is not a count")?.get();
    let [input, m, n, k, form] = product.split(',').collect::<Vec<_>>()[..] else {
        let works: Vec<_> =
            work::all().into_iter().filter(|work| text == "table" || work.label().contains(text)).collect();
        ensure!(!works.is_empty(), "no product of the table has `{text}` in its label");
        return Ok(works);
    };
    let like = work::all().into_iter().find(|work| work.label().starts_with(input)).context("the type is unknown")?;
    let Some(order) = [Order::Nn, Order::Nt, Order::Tn].into_iter().find(|order| form.starts_with(&order.to_string()))
    else {
        bail!("the order `{form}` is not NN, NT or TN");
    };
    let kinds = [
        ("80", Kind::Sm80),
        ("+gelu", Kind::BiasGelu),
        ("+swiglu", Kind::SwiGlu),
        ("+blocks", Kind::BlockScaled),
        ("+4bit", Kind::Nibbles),
    ];
    let kind = kinds.into_iter().find(|(suffix, _)| form.ends_with(suffix)).map_or(Kind::Plain, |(_, kind)| kind);
    ensure!(kind != Kind::SwiGlu || like.input == Dtype::Bf16, "the peer's SwiGLU takes only bf16");
    for (own, input) in [(Kind::BlockScaled, Dtype::E4m3), (Kind::Nibbles, Dtype::Bf16)] {
        ensure!(kind != own || (like.input, order) == (input, Order::Nt), "`{form}` is only for {input} and NT");
    }
    ensure!(kind == Kind::Plain || order != Order::Tn && batch == 1, "TN and batches are only for plain products");
    let plain = Work::plain(like.input, [m.parse()?, n.parse()?, k.parse()?], order, batch, like.target);
    Ok(vec![if kind == Kind::Plain { plain } else { Work { kind, ..plain } }])
}
