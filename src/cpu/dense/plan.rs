//! Choosing the screen, and estimating its cost, by trying candidates on a sample.

use fearless_simd::Level;
use ndarray::Array2;

use super::kernel::{self, PANEL};
use super::principal::Basis;
use super::screen::{Encoding, Screen};
use super::{place_rows, squared_distance};
use crate::cpu::Question;
use crate::index::{Frame, sample};
use crate::search::Job;
use crate::{Result, parallel};

const AXIS_COUNTS: [usize; 7] = [16, 24, 32, 48, 64, 96, 128];
const TRIAL_ROWS: usize = 384;
const TRAINING_ROWS: usize = 1024;
/// Multiply-adds a cycle in an f32 matrix product, for each word a cycle in the screen.
const PRODUCT_RATE: f64 = 0.6;

pub(in crate::cpu) struct Plan {
    pub(super) encoding: Encoding,
    /// The estimated time, in cycles of one core.
    pub cycles: f64,
}

impl Plan {
    pub fn new(job: Job, frame: &Frame, level: Level, question: Question) -> Result<Self> {
        let (len, dims) = (job.space.len(), job.space.dims());
        let lanes_of = |count| {
            let rows: Vec<usize> = sample(len, count).collect();
            let mut lanes = Array2::zeros((rows.len(), dims));
            let out = lanes.as_slice_mut().expect("a new array is contiguous");
            place_rows(job.space, frame, level, rows.into_iter(), out);
            lanes
        };
        let trial = lanes_of(TRIAL_ROWS.min(len / 16 + PANEL));
        let lengths = match question {
            Question::Nearest { k } => nearest_lengths(&trial, level, k as f64 / len as f64),
            Question::Cluster { limit } | Question::Count { limit } => {
                vec![f64::from(frame.band::<f32>(limit).outside).sqrt(); trial.nrows()]
            }
        };
        let is_symmetric = matches!(question, Question::Cluster { .. });
        let pairs = len as f64 * len as f64 / if is_symmetric { 2.0 } else { 1.0 };
        let word = kernel::cycles_a_word(level);
        let product_cycles = |rows: usize, axes: usize| (rows * dims * axes) as f64 * word / PRODUCT_RATE;
        let try_with = |basis: Option<Basis>, setup: f64| {
            let encoding = Encoding::fit(trial.view(), basis, level);
            let passing =
                passing_share(&Screen::new(trial.view(), &encoding, job.run)?, trial.nrows(), &lengths);
            // Where neighbours are plentiful, most are skipped as already joined.
            let retests = if is_symmetric { passing.min(0.02 + passing / 8.0) } else { passing };
            let a_pair = (encoding.words() + 2) as f64 * word + retests * (40.0 + dims as f64 / 4.0);
            Ok(Self { encoding, cycles: setup + (len * dims) as f64 * 3.0 + pairs * a_pair })
        };

        let plain = try_with(None, 0.0)?;
        let counts = AXIS_COUNTS.into_iter().filter(|&count| {
            let is_affordable = 6.0 * product_cycles(TRAINING_ROWS, count) < plain.cycles / 12.0;
            3 * count <= 2 * dims && count <= len && is_affordable
        });
        let Some(most) = counts.clone().next_back() else { return Ok(plain) };
        let basis = Basis::fit(lanes_of(TRAINING_ROWS), most);
        let plans = parallel::try_map(counts, |count| {
            try_with(Some(basis.leading(count)), product_cycles(len, count))
        })?;
        Ok(plans.into_iter().fold(plain, |best, plan| if plan.cycles < best.cycles { plan } else { best }))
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
fn nearest_lengths(trial: &Array2<f32>, level: Level, share: f64) -> Vec<f64> {
    let row = |row| trial.row(row).to_slice().expect("rows are contiguous");
    let rank = ((share * trial.nrows() as f64) as usize + 1).min(trial.nrows() - 1);
    let length = |from| {
        let mut sums: Vec<f32> =
            (0..trial.nrows()).map(|to| squared_distance(level, row(from), row(to))).collect();
        f64::from(*sums.select_nth_unstable_by(rank, f32::total_cmp).1).sqrt()
    };
    (0..trial.nrows().min(PANEL)).map(length).collect()
}
