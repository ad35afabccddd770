//! Sharing out points that are too many for one buffer among slabs that are compact in space, on the device.

use super::placement::{Placed, Placement};
use super::session::{Session, Setback};
use super::shaders::params::{Cut, SlabsParams};
use super::shaders::{self, SORT_BLOCK};
use super::sort::{DIGITS, Sorter};
use crate::geometry::space::Space;
use crate::index::sample;
use crate::runtime::Result;
use crate::runtime::parallel::ranges;

/// Sampled rows a slab. A slab's size then has a standard deviation of 4%, so it is given a quarter more room.
const SAMPLED: usize = 512;

/// How many slabs the points need, unless that is more than one pass of the sort can tell apart.
pub(super) fn slab_count(len: usize, capacity: usize) -> Option<usize> {
    Some((len + len / 4).div_ceil(capacity)).filter(|&count| count <= DIGITS)
}

/// Uploads the rows once, in their own order, and returns them by slab. None is empty.
pub(super) fn partition(
    session: &mut Session,
    space: &Space,
    placement: &Placement,
    count: usize,
    capacity: usize,
) -> Result<Vec<Placed>> {
    let format = placement.format;
    let cuts = session.upload("cuts", bytemuck::cast_slice(&fit_cuts(space, placement, count)))?;
    // Each run of rows is sorted by slab, so that the slabs can be put together by plain copies.
    let (mut runs, mut totals) = (Vec::new(), Vec::new());
    for rows in ranges(space.len(), capacity) {
        let (len, mut sorter) = (rows.len(), Sorter::new(format, placement.upload(session, space, rows)?));
        let params = SlabsParams { len: len as u32, chunks: format.chunks() as u32, slabs: count as u32 };
        session.launch_each(&shaders::slabs(format), &sorter.buffers(&[("cuts", &cuts)]), params, len)?;
        sorter.pass(session, len.next_power_of_two().max(2 * SORT_BLOCK), 0)?;
        runs.push(sorter.gather(session)?);
        let first = sorter.counts.words() - DIGITS;
        totals.push((sorter.counts, first..first + count));
    }
    let (_, totals) =
        session.read_all(&Vec::from_iter(totals.iter().map(|(counts, words)| (counts, words.clone()))))?;
    let lengths =
        Vec::from_iter((0..count).map(|slab| totals.iter().map(|run| run[slab] as usize).sum::<usize>()));
    if lengths.iter().any(|&len| len > capacity) {
        return Err(session.give_up(Setback::TooCrowded));
    }

    let mut slabs = Vec::from_iter(lengths.into_iter().map(|len| (Placed::new(format, len), 0)));
    for (run, totals) in runs.into_iter().zip(totals) {
        let (mut start, stride) = (0, format.stride());
        for ((slab, filled), &len) in slabs.iter_mut().zip(totals.iter()).filter(|share| *share.1 > 0) {
            let end = start + len as usize;
            session.copy(&run.points, start * stride..end * stride, &slab.points, *filled * stride)?;
            session.copy(&run.rows, start..end, &slab.rows, *filled)?;
            (start, *filled) = (end, *filled + len as usize);
        }
        session.submit()?;
    }
    Ok(slabs.into_iter().map(|slab| slab.0).filter(|slab| slab.len > 0).collect())
}

/// `cuts` in `shaders/index/slabs.wgsl`.
fn fit_cuts(space: &Space, placement: &Placement, count: usize) -> Vec<Cut> {
    let rows = Vec::from_iter(sample(space.len(), SAMPLED * count).map(|row| row as u32));
    let mut words = vec![0; rows.len() * placement.packed_words()];
    placement.convert(space, |at| rows[at], &mut words);
    let mut points = Vec::from_iter(words.chunks(placement.packed_words()).zip(rows));
    let mut cuts = vec![Cut::default(); count - 1];
    cut(placement, &mut points, &mut cuts);
    cuts
}

/// Cuts some points along their axis of most variance, and then each side again.
fn cut(placement: &Placement, points: &mut [(&[u32], u32)], cuts: &mut [Cut]) {
    if cuts.is_empty() {
        return;
    }
    let variance = |axis: usize| {
        let values = || points.iter().map(|point| placement.coordinate(point.0, axis));
        let mean = values().sum::<f64>() / points.len() as f64;
        values().map(|value| (value - mean).powi(2)).sum::<f64>().to_bits()
    };
    let axis = (0..placement.format.dims).max_by_key(|&axis| variance(axis)).unwrap_or(0);
    let key = |point: &(&[u32], u32)| (placement.coordinate(point.0, axis) as f32 + 0.0, point.1);
    let (slabs, lower_slabs) = (cuts.len() + 1, cuts.len().div_ceil(2));
    let middle = points.len() * lower_slabs / slabs;
    points.select_nth_unstable_by(middle, |a, b| key(a).0.total_cmp(&key(b).0).then(a.1.cmp(&b.1)));
    let (value, row) = key(&points[middle]);
    cuts[lower_slabs - 1] = Cut { axis: axis as u32, value, row };
    let (lower, upper) = points.split_at_mut(middle);
    cut(placement, lower, &mut cuts[..lower_slabs - 1]);
    cut(placement, upper, &mut cuts[lower_slabs..]);
}
