//! Picking the rows of one small region without sorting them all, for the trials of the `auto` back end.

use super::sample;
use crate::geometry::space::Space;
use crate::runtime::Result;
use crate::runtime::memory::{collected, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};

/// About `count` rows that lie in one box.
///
/// The box is found by halving a sample again and again along its widest axis.
pub(crate) fn compact_subset(space: &Space, count: usize) -> Result<Vec<u32>> {
    let mut picked: Vec<u32> = sample(space.len(), 2048).map(|row| row as u32).collect();
    let wanted = (picked.len() * count / space.len()).max(2);
    // Each cut is an axis, a place on it, and whether the side above is kept.
    let (mut cuts, mut values) = (Vec::new(), vec![0.0; picked.len()]);
    while picked.len() > wanted {
        let (values, before) = (&mut values[..picked.len()], picked.len());
        let mut quartiles = |axis| {
            space.gather(&picked, axis, values);
            [1, 2, 3].map(|quarter| *values.select_nth_unstable_by(before * quarter / 4, f64::total_cmp).1)
        };
        // A few axes are enough to choose among, where there are many.
        let axes = sample(space.dims(), 16).map(|axis| (axis, quartiles(axis)));
        let widest = axes.max_by(|a, b| (a.1[2] - a.1[0]).total_cmp(&(b.1[2] - b.1[0])));
        let Some((axis, [_, median, _])) = widest else { break };
        // Sides alternate, so that the box ends up away from the rim.
        let cut = (axis, median, cuts.len() % 2 == 0);
        keep_side(space, cut, &mut picked, values);
        if !(before / 4..=before * 3 / 4).contains(&picked.len()) {
            break;
        }
        cuts.push(cut);
    }
    let parts = parallel::try_map(ranges(space.len(), TASK_SIZE), |rows| {
        let (mut values, mut rows) = (zeroed(rows.len())?, collected(rows.map(|row| row as u32))?);
        cuts.iter().for_each(|&cut| keep_side(space, cut, &mut rows, &mut values));
        rows.shrink_to_fit();
        Ok(rows)
    })?;
    let inside: usize = parts.iter().map(Vec::len).sum();
    // Repeated values can stop the halving early, so a box with too many rows is thinned.
    collected(parts.into_iter().flatten().step_by((inside / count.max(1)).max(1)))
}

fn keep_side(
    space: &Space,
    (axis, place, keeps_above): (usize, f64, bool),
    rows: &mut Vec<u32>,
    values: &mut [f64],
) {
    space.gather(rows, axis, values);
    let mut values = values.iter();
    rows.retain(|_| values.next().is_some_and(|&value| (value >= place) == keeps_above));
}

#[test]
fn a_part_is_compact_and_of_about_the_size_asked_for() {
    let mut rng = fastrand::Rng::with_seed(1);
    let space =
        |points: ndarray::Array2<f64>| Space::new(points.into(), crate::geometry::Metric::Chebyshev).unwrap();
    let spread = space(ndarray::Array2::from_shape_simple_fn((64_000, 2), || rng.f64()));
    let rows = compact_subset(&spread, 2_000).unwrap();
    assert!((1_000..3_000).contains(&rows.len()), "{}", rows.len());
    assert!(rows.iter().all(|&row| spread.distance(rows[0] as usize, row as usize) < 0.35));
    assert_eq!(compact_subset(&space(ndarray::Array2::ones((64_000, 2))), 2_000).unwrap().len(), 2_000);
}
