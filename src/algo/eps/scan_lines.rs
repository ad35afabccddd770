//! Finding the spacing of the lines that a scanner lays its points along.
//!
//! The constants were set by eye, on one scan from a car and one from the air.

use super::grid::sample;
use crate::algo::neighbors::nearest::nearest;
use crate::algo::{Input, Pairing};
use crate::geometry::metric::Transform;
use crate::runtime::Result;

/// About how many points are looked at.
const SAMPLE: usize = 512;
/// The neighbours of each that are searched for the next line.
const NEIGHBORS: usize = 48;
/// Points are in line if none is further from it than this share of its length.
const WIDTH: f64 = 0.25;
/// Fewer neighbours than this are often in line by chance.
const FEWEST_IN_LINE: usize = 3;
/// Lines that come in close pairs show only as a surface. This many neighbours tell whether it is one.
const SURFACE_NEIGHBORS: usize = 24;
/// Points are a surface if less than this share of their variance is across it.
const THICKNESS: f64 = 0.02;
/// On a surface, this many neighbours reach the lines on both sides.
const SURROUNDING: usize = 12;

/// The distance within which nine points in ten reach the next line, if at least half lie on a line with
/// another beside it, or on a surface in space.
pub(super) fn spacing(input: Input) -> Result<Option<f64>> {
    let space = input.space;
    if !(2..=3).contains(&space.dims())
        || space.transform() == Transform::UnitLength
        || input.rows() <= NEIGHBORS
    {
        return Ok(None);
    }
    let is_in_space =
        space.transform() == Transform::Plain && space.bounds().filter(|(low, high)| low < high).count() == 3;
    let picked = sample(space, None, SAMPLE)?;
    let found = nearest(&Pairing::new(input, None, None)?.with_queries(&picked)?, NEIGHBORS)?;
    let point = |row: u32| {
        let mut point = [0.0; 3];
        space.coordinates(row as usize, &mut point);
        point
    };
    let (mut spacings, mut scanned) = (Vec::new(), 0);
    for ((&row, near), distances) in picked.iter().zip(found.rows.rows()).zip(found.distances.rows()) {
        let (from, copies) = (point(row), distances.iter().take_while(|&&distance| distance == 0.0).count());
        let offset = |&other: &u32| std::array::from_fn(|axis| point(other)[axis] - from[axis]);
        let offsets: Vec<[f64; 3]> = near.iter().skip(copies).map(offset).collect();
        // Equally near rows come in row order, so a line never ends between two of them.
        let ends_a_tie = |count: usize| {
            copies + count < NEIGHBORS && distances[copies + count - 1] < distances[copies + count]
        };
        let last_tie = |count: usize| {
            (0..count).rev().take_while(move |&at| distances[copies + at] == distances[copies + count - 1])
        };
        let is_line = |&count: &usize| {
            ends_a_tie(count) && last_tie(count).all(|end| is_in_line(&offsets[..count], offsets[end]))
        };
        let in_line = (1..offsets.len()).rev().find(is_line).unwrap_or(0);
        let nearer =
            distances.iter().take_while(|&&distance| distance < distances[SURFACE_NEIGHBORS]).count();
        let is_on_surface = is_in_space && is_flat(&offsets[..nearer.saturating_sub(copies)]);
        // A line that fills the list has no other near it.
        let has_next_line = in_line < NEIGHBORS - 4;
        scanned += usize::from(has_next_line && (in_line >= FEWEST_IN_LINE || is_on_surface));
        let passed = in_line.max(if is_on_surface { SURROUNDING - 1 } else { 0 });
        spacings.push(distances[(copies + passed).min(NEIGHBORS - 1)]);
    }
    spacings.sort_unstable_by(f64::total_cmp);
    Ok(spacings.get(spacings.len() * 9 / 10).copied().filter(|_| 2 * scanned >= picked.len()))
}

/// Whether the offsets lie near one plane through 0.
fn is_flat(offsets: &[[f64; 3]]) -> bool {
    let unit = offsets.iter().flatten().fold(0.0, |most: f64, value| most.max(value.abs()));
    let moment = |(a, b): (usize, usize)| {
        offsets.iter().map(|offset| offset[a] / unit * (offset[b] / unit)).sum::<f64>()
    };
    let [xx, yy, zz, xy, xz, yz] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)].map(moment);
    let minors = xx * yy - xy * xy + xx * zz - xz * xz + yy * zz - yz * yz;
    let determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz);
    // The determinant over the minors is about the least eigenvalue, where that is small.
    determinant < THICKNESS * minors * (xx + yy + zz)
}

/// Whether the offsets all lie near the line from 0 through `end`.
fn is_in_line(offsets: &[[f64; 3]], end: [f64; 3]) -> bool {
    let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let squared_length = dot(end, end);
    offsets.iter().all(|&offset| {
        let along = dot(offset, end) / squared_length;
        dot(offset, offset) / squared_length - along * along <= WIDTH * WIDTH
    })
}
