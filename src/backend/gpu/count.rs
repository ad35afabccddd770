//! Counting and weighing neighbours.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::lanes::{halves, whole};
use super::lists::Request;
use super::searcher::{Searcher, set_of};
use super::shaders::Task;
use super::walk::{Queries, STEPS, Walk};
use crate::geometry::density::{Density, Tally, Weights};
use crate::runtime::memory::{unshared, zeroed};
use crate::runtime::parallel::{self, STRIDE};
use crate::runtime::run::Phase;
use crate::geometry::space::{exponent, power_of_two};
use crate::runtime::{Result, bits};

/// Up to this many, stopping early is cheaper than testing whether a whole node is within eps.
const FEW_NEEDED: u32 = 64;

impl Searcher<'_, '_> {
    /// By row.
    pub fn whole_counts(&mut self) -> Result<Vec<u32>> {
        let (counts, order) = (self.count(u32::MAX)?, &self.index.order);
        let by_row: Vec<AtomicU32> = zeroed(order.len())?;
        parallel::for_each(order.chunks(STRIDE).zip(counts.chunks(STRIDE)), |(rows, counts)| {
            rows.iter().zip(counts).for_each(|(&row, &count)| by_row[row as usize].store(count, Relaxed));
        });
        Ok(unshared(by_row))
    }

    pub fn find_cores(&mut self, density: Density) -> Result<Vec<u32>> {
        let len = self.index.order.len();
        if density.is_always_met() {
            return Ok((0..len).step_by(32).map(|start| bits::lowest(len - start)).collect());
        }
        if let Some(weights) = density.weights {
            return self.weigh(density, weights);
        }
        let (needed, counts) = (density.count(), self.count(density.count())?);
        self.lonely = set_of(&counts, |count| count < 2);
        let cores = set_of(&counts, |count| count >= needed);
        self.session.run.spares.words.keep(counts);
        Ok(cores)
    }

    /// By position. A count may stop anywhere from `needed` up.
    fn count(&mut self, needed: u32) -> Result<Vec<u32>> {
        // A slab's first visit overwrites whatever is here.
        let mut counts: Vec<u32> = self.session.run.spares.words.take(self.index.order.len())?;
        for visit in self.begin(Phase::Count, |_| true)? {
            let slab = self.index.slab(visit.from);
            let here = &mut counts[slab.clone()];
            let others = if visit.is_own() { 0 } else { here.len() as u32 };
            let short: Vec<u32> = (0..others).filter(|&at| here[at as usize] < needed).collect();
            let queries =
                &if visit.is_own() { Queries::Range(0..slab.len()) } else { Queries::Listed(&short) };
            if queries.len() == 0 {
                self.session.run.advance(STEPS)?;
                continue;
            }
            let (window, state) = (&*self.window(visit)?, self.session.zeroed(queries.len()));
            let task = Task::Count { takes_whole_nodes: needed > FEW_NEEDED };
            let (own, buffers) = (&[needed], &[("state", &state)]);
            let walk = Walk { task, window, visit, queries, bounds: self.bounds, own, buffers, steps: STEPS };
            let outcome = walk.run(self.session)?;
            let ([found], neighbors) = self.collect(window, &outcome, [(&state, queries.len())])?;
            if visit.is_own() {
                found.copy_to(here);
            }
            short.iter().zip(&*found).for_each(|(&at, more)| here[at as usize] += more);
            neighbors.iter().for_each(|&[query, _]| counts[query] += 1);
        }
        Ok(counts)
    }

    fn weigh(&mut self, density: Density, weights: &Weights) -> Result<Vec<u32>> {
        let (index, scale) = (self.index, FixedWeights::new(weights, density));
        let weight = |position: usize| scale.fixed(density.weight(index.order[position]));
        // Each position's sum and its number of terms.
        let mut tallies: Vec<(i64, u32)> = zeroed(index.order.len())?;
        for visit in self.begin(Phase::Count, |_| true)? {
            let here = &mut tallies[index.slab(visit.from)];
            let short: Vec<u32> =
                (0..here.len() as u32).filter(|&at| here[at as usize].0 < scale.enough).collect();
            if short.is_empty() {
                self.session.run.advance(STEPS)?;
                continue;
            }
            let window = &*self.window(visit)?;
            let sums = (0..window.len()).scan(0, |sum, local| {
                *sum += weight(window.global(local));
                Some(*sum)
            });
            let before: Vec<i64> = [0].into_iter().chain(sums).collect();
            let (before, state) = (
                self.session.upload_words(bytemuck::cast_slice(&before))?,
                self.session.zeroed(3 * short.len()),
            );
            let ([low, high], buffers) =
                (halves(scale.enough as u64), &[("state", &state), ("weight_before", &before)]);
            let (queries, own) = (&Queries::Listed(&short), &[low, high]);
            let walk = Walk {
                task: Task::Weigh,
                window,
                visit,
                queries,
                bounds: self.bounds,
                own,
                buffers,
                steps: STEPS,
            };
            let outcome = walk.run(self.session)?;
            let ([found], neighbors) = self.collect(window, &outcome, [(&state, 3 * short.len())])?;
            let add = |tally: &mut (i64, u32), sum, count| *tally = (tally.0 + sum, tally.1 + count);
            for (&at, &[low, high, count]) in short.iter().zip(found.as_chunks().0) {
                add(&mut here[at as usize], whole(low, high) as i64, count);
            }
            neighbors.iter().for_each(|&[query, other]| add(&mut tallies[query], weight(other), 1));
        }

        let verdict = |position: usize| scale.verdict(tallies[position], density);
        let cores =
            crate::runtime::memory::shared(bits::collect(tallies.len(), |position| verdict(position) == Some(true)));
        let undecided = bits::collect(tallies.len(), |position| verdict(position).is_none());
        let (space, limit) = (self.space, self.limit);
        let request = Request { set: Some(&undecided), capacity: 32, grows_for_ties: false, round: None };
        self.each_list(request, |position, list, ()| {
            let row = index.order[position];
            let is_near = |&other: &u32| space.sum(row as usize, other as usize) <= limit;
            if !list.is_full {
                let mut rows: Vec<u32> =
                    list.entries.iter().map(|entry| entry.1).filter(is_near).chain([row]).collect();
                cores[position / 32]
                    .fetch_or(u32::from(density.settle(&mut rows)) << (position % 32), Relaxed);
            }
            Ok(!list.is_full)
        })?;
        Ok(unshared(cores))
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
