//! Choosing the screen, and estimating its cost, by trying candidates on a sample.

use fearless_simd::Level;

use super::kernel::{self, PANEL};
use super::principal::Basis;
use super::{Codes, Coordinates, Encoding};
use crate::backend::{Question, Search};
use crate::index::{Frame, sample};
use crate::runtime::budget::afford;
use crate::runtime::{Result, parallel};

const AXIS_COUNTS: [usize; 7] = [16, 24, 32, 48, 64, 96, 128];
const TRIAL_ROWS: usize = 384;
const TRAINING_ROWS: usize = 768;
/// The multiply-adds that an f32 matrix product does in the time that the screen takes for one word.
const PRODUCT_RATE: f64 = 0.6;

pub(crate) struct ScreenTrial {
    pub encoding: Encoding,
    /// The number of queries that the estimate is for.
    pub queries: f64,
    /// The estimated time, in cycles of one core.
    pub cycles: f64,
}

impl ScreenTrial {
    /// The best screen for queries that are like the indexed rows. The costs here were read off profiles
    /// of the benchmark workloads.
    pub fn best(search: Search, frame: &Frame, level: Level) -> Result<Self> {
        let (space, run, question) = (search.indexed.space, search.indexed.run, search.question);
        let (len, dims) = (space.len(), space.dims());
        // An index is kept, so a call with few queries plans for more to come.
        let queries = search.queries().space.len().max(len / 4) as f64;
        let coordinates_of = |count| {
            let rows: Vec<u32> = sample(len, count).map(|row| row as u32).collect();
            Coordinates::new(space, frame, level, &rows)
        };
        let trial_rows = coordinates_of(TRIAL_ROWS.min(len / 16 + PANEL))?;
        let trial = trial_rows.matrix();
        let lengths = match question {
            Question::Nearest { k } => nearest_lengths(&trial_rows, level, k as f64 / len as f64),
            Question::SomeWithin { limit } | Question::AllWithin { limit } => {
                vec![f64::from(frame.band::<f32>(limit).outside).sqrt(); trial.nrows()]
            }
        };
        // DBSCAN looks at each pair once, not from both ends.
        let is_symmetric = search.outside.is_none() && matches!(question, Question::SomeWithin { .. });
        let pairs = len as f64 * queries / if is_symmetric { 2.0 } else { 1.0 };
        let word = kernel::cycles_a_word(level);
        let product_cycles = |rows: usize, axes: usize| (rows * dims * axes) as f64 * word / PRODUCT_RATE;
        let try_with = |basis: Option<Basis>, setup: f64| {
            let encoding = Encoding::fit(trial, basis, level);
            let passing = passing_share(&Codes::new(trial, &encoding, run)?, trial.nrows(), &lengths);
            // Where neighbours are plentiful, most are skipped as already joined.
            let retests = if is_symmetric { passing.min(0.02 + passing / 8.0) } else { passing };
            let a_pair = (encoding.words() + 2) as f64 * word + retests * (40.0 + dims as f64 / 4.0);
            Ok(Self { encoding, queries, cycles: setup + (len * dims) as f64 * 3.0 + pairs * a_pair })
        };

        let plain_cycles = pairs * (dims / 4) as f64 * word;
        let counts = AXIS_COUNTS.into_iter().filter(|&count| {
            let is_affordable = 4.0 * product_cycles(TRAINING_ROWS, count) < plain_cycles / 12.0;
            3 * count <= 2 * dims && count <= len && is_affordable
        });
        let fit = |most: usize| {
            let training = coordinates_of(TRAINING_ROWS)?;
            // The matrix products copy the sample and the axes, and cannot report a lack of memory.
            afford(TRAINING_ROWS.min(len) + 6 * most, dims * size_of::<f32>())?;
            Ok(Basis::fit(training.matrix(), most, level))
        };
        let basis = counts.clone().next_back().map(fit).transpose()?;
        let trials = parallel::try_map([0].into_iter().chain(counts), |count| {
            try_with(
                basis.as_ref().filter(|_| count > 0).map(|basis| basis.leading(count)),
                product_cycles(len, count),
            )
        })?;
        Ok(trials
            .into_iter()
            .min_by(|a, b| a.cycles.total_cmp(&b.cycles))
            .expect("one trial has no projection"))
    }
}

/// The share of other rows that a screen lets through for the first few, each with its own length.
fn passing_share(screen: &Codes, len: usize, lengths: &[f64]) -> f64 {
    let queries: Vec<_> =
        (0..).zip(lengths).map(|(row, &length)| screen.query(row, screen, length)).collect();
    let (mut hits, mut passed) = (Vec::new(), 0);
    for panel in 0..screen.panels() {
        screen.hits(&queries, screen, panel, &mut hits);
        passed += hits.iter().map(|hit| hit.1.count_ones() as usize).sum::<usize>();
    }
    passed.saturating_sub(lengths.len()) as f64 / (lengths.len() * len) as f64
}

/// For the first few rows, about the reach that a search works with when it keeps `share` of all rows.
fn nearest_lengths(trial: &Coordinates, level: Level, share: f64) -> Vec<f64> {
    let len = trial.matrix().nrows();
    let rank = ((share * len as f64) as usize + 1).min(len - 1);
    parallel::map(0..len.min(PANEL) as u32, |from| {
        let mut reduced: Vec<f32> = (0..len as u32).map(|to| trial.reduced(level, from, trial, to)).collect();
        f64::from(*reduced.select_nth_unstable_by(rank, f32::total_cmp).1).sqrt()
    })
}
