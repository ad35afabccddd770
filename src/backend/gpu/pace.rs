//! How much work one submission may hold. Systems kill one that takes too long: Windows allows 2 s.
//!
//! The unit of *work* is one workgroup of a light pass over the points.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use wgpu::DeviceType;

/// The work of one workgroup of a walk that spends all its fuel.
pub(super) const WALK_WORK: usize = 16;
/// Enough for 64 such workgroups. Less would leave even the smallest GPU idle.
const LEAST_BUDGET: usize = 64 * WALK_WORK;

pub(super) struct Pace {
    budget: AtomicUsize,
    /// The budget stays below this however quick submissions have been, since most walks leave most of
    /// their fuel unspent and the next may not.
    ceiling: AtomicUsize,
    /// The time that a submission should take.
    target: Duration,
    /// The screen's dot products of four codes that count as one unit of work.
    pub products_a_unit: u64,
    /// Submissions that may be unfinished at once. A cancelled call leaves no more than these behind.
    pub in_flight: usize,
}

/// What is known about a submission that has finished.
pub(super) struct Timing {
    /// Its work, without the dispatches that may have been empty.
    pub sure_work: usize,
    pub at_least: Duration,
    pub at_most: Duration,
}

impl Pace {
    /// The ceilings are estimates of what the slowest adapter of each kind does in under a second.
    pub fn new(kind: DeviceType) -> Self {
        let (ceiling, first_share, target_ms, products_a_unit, in_flight) = match kind {
            DeviceType::DiscreteGpu => (1 << 19, 4, 200, 1 << 16, 3),
            DeviceType::IntegratedGpu | DeviceType::VirtualGpu | DeviceType::Other => {
                (1 << 16, 4, 200, 1 << 16, 3)
            }
            // It has no watchdog. Mesa would block in a second submission, where nothing could cancel it.
            DeviceType::Cpu => (1 << 18, 4, 1000, 1 << 15, 1),
        };
        Self {
            budget: (ceiling / first_share).into(),
            ceiling: ceiling.into(),
            target: Duration::from_millis(target_ms),
            products_a_unit,
            in_flight,
        }
    }

    pub fn budget(&self) -> usize {
        self.budget.load(Relaxed)
    }

    fn set_budget(&self, budget: usize) {
        self.budget.store(budget.min(self.ceiling.load(Relaxed)).max(LEAST_BUDGET), Relaxed);
    }

    /// The budget falls at once after a slow submission, and climbs gently after full ones that were quick.
    pub fn observe(&self, timing: Timing) {
        let budget = self.budget();
        if timing.at_least > self.target {
            self.set_budget((budget as f64 * self.target.div_duration_f64(timing.at_least)) as usize);
        } else if timing.at_most < self.target / 2 && timing.sure_work >= budget / 2 {
            self.set_budget(budget + budget / 4);
        }
    }

    /// After a kill, no submission holds more than a quarter of what the last ones could.
    pub fn back_off(&self) {
        self.ceiling.store(self.budget() / 4, Relaxed);
        self.set_budget(self.budget());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(sure_work: usize, milliseconds: u64) -> Timing {
        let taken = Duration::from_millis(milliseconds);
        Timing { sure_work, at_least: taken, at_most: taken }
    }

    #[test]
    fn the_budget_follows_the_measured_time_up_to_its_ceiling() {
        let pace = Pace::new(DeviceType::DiscreteGpu);
        let first = pace.budget();
        pace.observe(timing(first, 1600));
        assert_eq!(pace.budget(), first / 8);
        pace.observe(timing(0, 1));
        assert_eq!(pace.budget(), first / 8, "an empty submission says nothing");
        (0..50).for_each(|_| pace.observe(timing(pace.budget(), 1)));
        assert_eq!(pace.budget(), 4 * first);
    }

    #[test]
    fn after_a_kill_the_budget_stays_lower() {
        let pace = Pace::new(DeviceType::IntegratedGpu);
        let first = pace.budget();
        pace.back_off();
        (0..50).for_each(|_| pace.observe(timing(pace.budget(), 1)));
        assert_eq!(pace.budget(), first / 4);
    }
}
