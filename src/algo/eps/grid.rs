//! Finding the grid that coordinates were rounded to.

use std::hash::{BuildHasher, Hasher};

use crate::geometry::metric::Transform;
use crate::geometry::space::Space;
use crate::runtime::Result;
use crate::runtime::memory::{collected, push};

/// With more columns than this, a typical distance spans many steps anyway.
const MOST_COLUMNS: usize = 16;
/// About how many rows are looked at.
const SAMPLE: usize = 4096;
/// Fewer equal gaps than this may be the gaps between clusters.
const FEWEST_STEPS: usize = 4;
/// Gaps within this share of each other are equal, which allows for values that were stored as f32.
const SLACK: f64 = 0.05;
/// Angles in radians that differ by less than this were equal before they became unit vectors.
const ANGLE_ERROR: f64 = 1e-12;

/// About `count` of these rows, or of all. Their coordinates pick them, so that row order does not.
pub(super) fn sample(space: &Space, rows: Option<&[u32]>, count: usize) -> Result<Vec<u32>> {
    let len = rows.map_or(space.len(), <[u32]>::len);
    let (mut point, mut picked) = (vec![0.0; space.dims()], Vec::new());
    let limit = (u64::MAX / len.max(1) as u64).saturating_mul(count as u64);
    for row in (0..len).map(|at| rows.map_or(at as u32, |rows| rows[at])) {
        space.coordinates(row as usize, &mut point);
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        // Adding zero makes −0 and +0 alike.
        point.iter().for_each(|value| hasher.write_u64((value + 0.0).to_bits()));
        if len <= count || hasher.finish() <= limit {
            push(&mut picked, row)?;
        }
    }
    Ok(picked)
}

/// The distance across one cell, along the three axes with the longest steps.
pub(super) fn diagonal(space: &Space, rows: Option<&[u32]>) -> Result<Option<f64>> {
    if space.dims() > MOST_COLUMNS {
        return Ok(None);
    }
    let picked = sample(space, rows, SAMPLE)?;
    let column = |axis| {
        let mut values = vec![0.0; picked.len()];
        space.gather(&picked, axis, &mut values);
        values
    };
    let mut steps = match space.transform() {
        Transform::UnitLength => return Ok(None),
        Transform::Plain => (0..space.dims()).map(|axis| step(column(axis), 0.0)).collect::<Result<_>>()?,
        Transform::Sphere { .. } => {
            let [x, y, z] = [0, 1, 2].map(column);
            let across = |at: usize| x[at].hypot(y[at]);
            let latitudes = collected((0..picked.len()).map(|at| z[at].atan2(across(at))))?;
            let longitudes = collected((0..picked.len()).map(|at| y[at].atan2(x[at])))?;
            // A step of longitude is longest nearest the equator.
            let widest = (0..picked.len()).map(across).fold(0.0, f64::max);
            vec![step(latitudes, ANGLE_ERROR)?, step(longitudes, ANGLE_ERROR)? * widest]
        }
    };
    steps.sort_unstable_by(|a, b| b.total_cmp(a));
    // The straight diagonal serves every norm: in Manhattan's own, it would jump a whole empty cell.
    let length = steps.into_iter().take(3).fold(0.0, f64::hypot);
    Ok(Some(space.distance_of(space.norm().reduced_of_length(length)))
        .filter(|distance| distance.is_normal()))
}

/// The gap that a third of the neighbouring distinct values have between them, or 0 if none does.
fn step(mut values: Vec<f64>, error: f64) -> Result<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let mut gaps = collected(values.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > error))?;
    gaps.sort_unstable_by(f64::total_cmp);
    let Some(&short) = gaps.get(gaps.len() / 4) else { return Ok(0.0) };
    let count = gaps.len();
    gaps.retain(|gap| (gap - short).abs() <= SLACK * short);
    Ok(if gaps.len() >= FEWEST_STEPS && 3 * gaps.len() >= count { gaps[gaps.len() - 1] } else { 0.0 })
}
