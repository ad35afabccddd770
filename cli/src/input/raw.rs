//! Scans with no header: rows of little-endian f32, as KITTI, nuScenes and other data sets store them.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;

use super::records::{Field, Records, Scalar};
use super::table::{Shape, numbered_name};
use crate::words::command_with;

const KITTI: [&str; 4] = ["x", "y", "z", "intensity"];
const NUSCENES: [&str; 5] = ["x", "y", "z", "intensity", "ring"];
/// The widths that are tried on a file whose width is not given.
const USUAL_WIDTHS: std::ops::RangeInclusive<usize> = 3..=12;
/// The values are judged by this many runs of this length, spread over the file.
const SAMPLE_RUNS: usize = 16;
const RUN_LENGTH: usize = 1024;

/// `given_width` is the number of values in a row, if the user stated it.
pub fn read(bytes: Bytes, path: &Path, given_width: Option<usize>) -> Result<Records> {
    let name = path.to_string_lossy().to_lowercase();
    let is_nuscenes = name.trim_end_matches(".gz").ends_with(".pcd.bin");
    let (source, usual) = if is_nuscenes { ("nuScenes", &NUSCENES[..]) } else { ("KITTI", &KITTI[..]) };
    let (values, rest) = bytes.as_chunks::<4>();
    ensure!(rest.is_empty(), "its {} bytes are not a whole number of 32-bit floats", bytes.len());
    let width = given_width.unwrap_or(usual.len());
    ensure!(width <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(width));
    if given_width.is_none() {
        let sample = Sample::new(values);
        if !sample.bears_out(width) {
            let cause = format!("its values are not clearly rows of {width} floats, as {source}'s are");
            let Some(likely) = USUAL_WIDTHS.into_iter().find(|&other| sample.bears_out(other)) else {
                bail!("{cause}; give the number of floats in a row with --width")
            };
            let command = command_with(&[], &["--width", &likely.to_string()]);
            bail!("{cause}. To read rows of {likely}, which they look like, type{command}");
        }
    }
    ensure!(values.len() % width == 0, "its {} floats do not make whole rows of {width}", values.len());
    // Past x, y and z, data sets of other widths agree on nothing.
    let names = if width == usual.len() { usual } else { &usual[..3] };
    let name = |at: usize| names.get(at).map_or_else(|| numbered_name(at), |&name| name.to_owned());
    let fields = Field::packed((0..width).map(|at| (name(at), Scalar::Float(4))));
    let rows = values.len() / width;
    Records::new(bytes, rows, fields, Shape::Cloud)
}

/// Runs of a file's values, each as its rank in the sample, so that no column's size outweighs the rest.
struct Sample {
    runs: Vec<Vec<usize>>,
    values_in_file: usize,
}

impl Sample {
    fn new(values: &[[u8; 4]]) -> Self {
        let step = values.len().div_ceil(SAMPLE_RUNS).max(RUN_LENGTH);
        let runs = || {
            values.chunks(step).map(|run| run.iter().take(RUN_LENGTH).map(|&value| f32::from_le_bytes(value)))
        };
        let mut sorted: Vec<f32> = runs().flatten().collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let rank = |value: f32| sorted.partition_point(|other| other.total_cmp(&value).is_lt());
        Self { runs: runs().map(|run| run.map(rank).collect()).collect(), values_in_file: values.len() }
    }

    /// The mean difference between values that are `width` apart.
    fn roughness(&self, width: usize) -> f64 {
        let pairs = self.runs.iter().flat_map(|run| run.iter().zip(run.iter().skip(width)));
        let (sum, count) = pairs.fold((0, 0), |(sum, count), (a, b)| (sum + a.abs_diff(*b), count + 1));
        sum as f64 / f64::from(count)
    }

    /// Values in one column are more alike than values in different ones, so the true width is clearly
    /// smoother than any other that fits the file's size. Its multiples are about as smooth as it is.
    fn bears_out(&self, width: usize) -> bool {
        let sampled: usize = self.runs.iter().map(Vec::len).sum();
        // Chance alone moves a roughness by about one over the root of the sample's size.
        let margin = (3.0 / (sampled as f64).sqrt()).min(0.25);
        let fits = |other: usize| self.values_in_file.is_multiple_of(other);
        let own = self.roughness(width);
        let beats = |other: usize| match other.is_multiple_of(width) {
            true => own * (0.8 - margin) <= self.roughness(other),
            false => own < (1.0 - margin) * self.roughness(other),
        };
        let mut rivals =
            USUAL_WIDTHS.filter(|&other| other != width && other < self.values_in_file && fits(other));
        fits(width) && rivals.all(beats)
    }
}
