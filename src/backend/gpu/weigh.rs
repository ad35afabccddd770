//! Weighing neighbours: in fixed point on the device, and in row order on the host where that is too close to call.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::format::{halves, whole};
use super::searcher::{NOTHING, Scene};
use super::session::{Buffer, Session};
use super::shaders::params::WeighParams;
use super::slabs::Slab;
use super::walk::Queries;
use crate::geometry::density::{Density, Tally, Weights};
use crate::geometry::powers::{exponent, power_of_two};
use crate::runtime::memory::{collected, push, zeroed};
use crate::runtime::{Phase, Result};

/// The words of `Tally` in `shaders/jobs/weigh.wgsl`.
const TALLY_WORDS: usize = 3;

impl Scene<'_> {
    /// By query, whether it is core.
    pub fn weigh(&self, session: &mut Session, density: Density) -> Result<Vec<bool>> {
        let Some(weights) = density.weights else {
            return collected(self.count(session)?.into_iter().map(|count| count >= density.count()));
        };
        self.begin(Phase::Count, &self.visits())?;
        let (order, query_order) = (self.indexed().order(session)?, self.queries.order(session)?);
        let scale = FixedWeights::new(weights, density);
        let weight = |row: u32| scale.fixed(density.weight(row));
        let upload_sums = |slab: &Slab| {
            let sums = order[slab.positions()].iter().scan(0, |sum, &row| {
                *sum += weight(row);
                Some(*sum)
            });
            session.upload("weights", bytemuck::cast_slice(&collected([0i64].into_iter().chain(sums))?))
        };
        let before = self.indexed().slabs.iter().map(upload_sums).collect::<Result<Vec<Buffer>>>()?;
        let [enough_low, enough_high] = halves(scale.enough as u64);
        let are_core: Vec<AtomicBool> = zeroed(query_order.len())?;

        for (from, slab) in self.queries.slabs.iter().enumerate() {
            let on_device = session.zeroed("tallies", TALLY_WORDS * slab.len)?;
            // Each position's sum and its number of terms.
            let mut tallies: Vec<(i64, u32)> = zeroed(slab.len)?;
            let add = |tally: &mut (i64, u32), sum, count| *tally = (tally.0 + sum, tally.1 + count);
            for visit in self.visits_from(from) {
                let buffers = [("tallies", &on_device), ("weight_before", &before[visit.to])];
                let walk = self.walk(visit, WeighParams { enough_low, enough_high }, &buffers);
                for pair in self.confirm(session, &walk, None, NOTHING, &[])?.confirmed {
                    add(&mut tallies[pair.query_tag as usize], weight(pair.row), 1);
                }
            }
            let (_, [sure]) = session.read([(&on_device, 0..on_device.words())])?;
            let mut undecided = Vec::new();
            for (position, (tally, &[low, high, count])) in
                tallies.iter_mut().zip(sure.as_chunks().0).enumerate()
            {
                add(tally, whole(low, high) as i64, count);
                match scale.verdict(*tally, density) {
                    Some(is_core) => {
                        are_core[query_order[slab.first + position] as usize].store(is_core, Relaxed)
                    }
                    None => push(&mut undecided, position as u32)?,
                }
            }
            self.list_some(session, from, Queries::Listed(&undecided), &|query, neighbors| {
                are_core[query as usize].store(density.exact_verdict(neighbors), Relaxed);
                Ok(())
            })?;
        }
        Ok(are_core.into_iter().map(AtomicBool::into_inner).collect())
    }
}

/// Weights as whole numbers of a unit, such that no sum of them overflows an i64.
///
/// With n rows and w the largest magnitude, a unit is at most n·w·2^−60. Rounding m weights moves their
/// sum by m·n·w·2^−61 at most, far less than the room in what [`Density::verdict`] allows for a magnitude
/// of m·w. Where that allows nothing, the weights are whole units.
struct FixedWeights {
    unit: f64,
    largest: f64,
    /// A sum that makes a point core, whatever its other neighbours weigh.
    enough: i64,
}

impl FixedWeights {
    fn new(weights: &Weights, density: Density) -> Self {
        let rows = weights.values.len() as f64;
        let largest = weights.values.iter().fold(1.0, |largest: f64, weight| largest.max(weight.abs()));
        // Scaled down, so that it cannot overflow.
        let total: f64 = weights.values.iter().map(|weight| weight.abs() * power_of_two(-60)).sum();
        let unit = power_of_two(exponent(total.max(power_of_two(-60))));
        let enough = density.min_samples as f64 * (1.0 + 4.0 * rows * f64::EPSILON) / unit + rows;
        Self { unit, largest, enough: if weights.any_negative { i64::MAX } else { enough.next_up() as i64 } }
    }

    fn fixed(&self, weight: f64) -> i64 {
        (weight / self.unit).round() as i64
    }

    fn verdict(&self, (sum, count): (i64, u32), density: Density) -> Option<bool> {
        let tally = Tally { sum: sum as f64 * self.unit, magnitude: f64::from(count) * self.largest };
        if sum >= self.enough { Some(true) } else { density.verdict(tally) }
    }
}
