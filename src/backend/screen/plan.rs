//! Choosing the screen, and estimating its cost, by trying candidates on a sample.

use fearless_simd::Level;

use super::Lanes;
use super::kernel::{self, PANEL};
use super::principal::Basis;
use super::screen::{Encoding, Screen};
use crate::backend::cpu::Question;
use crate::index::{Frame, sample};
use crate::backend::Job;
use crate::runtime::{Result, parallel};

const AXIS_COUNTS: [usize; 7] = [16, 24, 32, 48, 64, 96, 128];
const TRIAL_ROWS: usize = 384;
const TRAINING_ROWS: usize = 768;
/// Multiply-adds a cycle in an f32 matrix product, for each word a cycle in the screen.
const PRODUCT_RATE: f64 = 0.6;

pub(in crate::backend::cpu) struct Plan {
    pub(super) encoding: Encoding,
    /// The estimated time, in cycles of one core.
    pub cycles: f64,
}

impl Plan {
    pub fn new(job: Job, frame: &Frame, level: Level, question: Question) -> Result<Self> {
        let (len, dims) = (job.space.len(), job.space.dims());
        let lanes_of = |count| {
            let rows: Vec<u32> = sample(len, count).map(|row| row as u32).collect();
            Lanes::new(job.space, frame, level, &rows)
        };
        let trial_lanes = lanes_of(TRIAL_ROWS.min(len / 16 + PANEL))?;
        let trial = trial_lanes.matrix();
        let lengths = match question {
            Question::Nearest { k } => nearest_lengths(&trial_lanes, level, k as f64 / len as f64),
            Question::Cluster { limit } | Question::Count { limit } => {
                vec![f64::from(frame.band::<f32>(limit).outside).sqrt(); trial.nrows()]
            }
        };
        let is_symmetric = matches!(question, Question::Cluster { .. });
        let pairs = len as f64 * len as f64 / if is_symmetric { 2.0 } else { 1.0 };
        let word = kernel::cycles_a_word(level);
        let product_cycles = |rows: usize, axes: usize| (rows * dims * axes) as f64 * word / PRODUCT_RATE;
        let try_with = |basis: Option<Basis>, setup: f64| {
            let encoding = Encoding::fit(trial, basis, level);
            let passing = passing_share(&Screen::new(trial, &encoding, job.run)?, trial.nrows(), &lengths);
            // Where neighbours are plentiful, most are skipped as already joined.
            let retests = if is_symmetric { passing.min(0.02 + passing / 8.0) } else { passing };
            let a_pair = (encoding.words() + 2) as f64 * word + retests * (40.0 + dims as f64 / 4.0);
            Ok(Self { encoding, cycles: setup + (len * dims) as f64 * 3.0 + pairs * a_pair })
        };

        let plain_cycles = pairs * (dims / 4) as f64 * word;
        let counts = AXIS_COUNTS.into_iter().filter(|&count| {
            let is_affordable = 4.0 * product_cycles(TRAINING_ROWS, count) < plain_cycles / 12.0;
            3 * count <= 2 * dims && count <= len && is_affordable
        });
        let fit = |most| lanes_of(TRAINING_ROWS).map(|lanes| Basis::fit(lanes.matrix(), most, level));
        let basis = counts.clone().next_back().map(fit).transpose()?;
        let plans = parallel::try_map([0].into_iter().chain(counts), |count| {
            try_with(
                basis.as_ref().filter(|_| count > 0).map(|basis| basis.leading(count)),
                product_cycles(len, count),
            )
        })?;
        Ok(plans.into_iter().min_by(|a, b| a.cycles.total_cmp(&b.cycles)).expect("there is a plain plan"))
    }
}

/// The share of other rows that a screen lets through for the first few, each with its own length.
fn passing_share(screen: &Screen, len: usize, lengths: &[f64]) -> f64 {
    let queries: Vec<_> = (0..).zip(lengths).map(|(row, &length)| screen.query(row, length)).collect();
    let (mut hits, mut passed) = (Vec::new(), 0);
    for panel in 0..screen.panels() {
        screen.hits(&queries, panel, &mut hits);
        passed += hits.iter().map(|hit| hit.1.count_ones() as usize).sum::<usize>();
    }
    passed.saturating_sub(lengths.len()) as f64 / (lengths.len() * len) as f64
}

/// For the first few rows, about the reach that a search works with when it keeps `share` of all rows.
fn nearest_lengths(trial: &Lanes, level: Level, share: f64) -> Vec<f64> {
    let len = trial.matrix().nrows();
    let rank = ((share * len as f64) as usize + 1).min(len - 1);
    parallel::map(0..len.min(PANEL) as u32, |from| {
        let mut sums: Vec<f32> = (0..len as u32).map(|to| trial.sum(level, from, to)).collect();
        f64::from(*sums.select_nth_unstable_by(rank, f32::total_cmp).1).sqrt()
    })
}
