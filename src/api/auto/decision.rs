//! Choosing between the CPU and a card from timings, of which the cheapest are taken first.

use crate::runtime::Result;

/// The seconds that loading a driver, opening a card and compiling the shaders are taken to cost. This is
/// a cautious guess, which `corescan bench --report` checks on a real card.
const OPENING: f64 = 1.0;
/// A search that is shorter than this gains nothing even from a card that is open.
pub(super) const SHORTEST: f64 = 0.02;
/// A card must promise to take at most this share of the CPU's time, since a trial is only an estimate.
const WORTHWHILE: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Choice {
    Cpu,
    Gpu,
}

/// A trial of the search on a subset of its points.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Trial {
    pub seconds: f64,
    /// How many times as long the whole search should take.
    pub growth: f64,
}

/// What can be found out about one search, in rising order of cost. Times are in seconds.
pub(crate) trait Timings {
    fn is_card_open(&self) -> bool;

    /// The CPU's time for the whole search on its threads, from its own model of the costs. A rough upper
    /// estimate is returned if even that is below `least`.
    fn cpu_estimate(&mut self, least: f64) -> Result<f64>;

    fn cpu_trial(&mut self) -> Result<Trial>;

    /// Opens the card, and times the same trial there with its shaders compiled. It gives up at `deadline`.
    fn gpu_trial(&mut self, deadline: f64) -> Result<Option<f64>>;
}

pub(super) fn decide(timings: &mut impl Timings) -> Result<Choice> {
    let least = if timings.is_card_open() { SHORTEST } else { OPENING / WORTHWHILE };
    if timings.cpu_estimate(least)? < least {
        return Ok(Choice::Cpu);
    }
    let cpu = timings.cpu_trial()?;
    if cpu.seconds * cpu.growth < least {
        return Ok(Choice::Cpu);
    }
    // The trial opens the card whichever back end wins, so that cost is left out of the comparison.
    let deadline = WORTHWHILE * cpu.seconds;
    let is_faster = timings.gpu_trial(deadline)?.is_some_and(|seconds| seconds <= deadline);
    Ok(if is_faster { Choice::Gpu } else { Choice::Cpu })
}

/// Timings that a test gives.
#[cfg(test)]
#[derive(Clone)]
pub(crate) struct Given {
    pub is_card_open: bool,
    pub cpu_estimate: f64,
    pub cpu_trial: Trial,
    pub gpu_trial: Result<Option<f64>>,
    /// How many of the three timings were asked for.
    pub asked: usize,
}

#[cfg(test)]
mod tests {
    use super::{Choice, Given, Timings, Trial, decide};
    use crate::runtime::{Error, Result};

    impl Given {
        /// A search of 10 s, which the card does five times as fast.
        pub(crate) fn favouring_the_card() -> Self {
            let cpu_trial = Trial { seconds: 0.25, growth: 40.0 };
            Self { is_card_open: false, cpu_estimate: 10.0, cpu_trial, gpu_trial: Ok(Some(0.05)), asked: 0 }
        }
    }

    impl Timings for Given {
        fn is_card_open(&self) -> bool {
            self.is_card_open
        }

        fn cpu_estimate(&mut self, _: f64) -> Result<f64> {
            self.asked += 1;
            Ok(self.cpu_estimate)
        }

        fn cpu_trial(&mut self) -> Result<Trial> {
            self.asked += 1;
            Ok(self.cpu_trial)
        }

        fn gpu_trial(&mut self, deadline: f64) -> Result<Option<f64>> {
            assert!(deadline < self.cpu_trial.seconds, "a slow card must not hold up the search");
            self.asked += 1;
            self.gpu_trial.clone()
        }
    }

    fn decided(change: impl FnOnce(&mut Given)) -> (Result<Choice>, usize) {
        let mut given = Given::favouring_the_card();
        change(&mut given);
        (decide(&mut given), given.asked)
    }

    #[test]
    fn a_search_that_is_shorter_than_opening_a_card_costs_no_trial() {
        assert_eq!(decided(|given| given.cpu_estimate = 0.9), (Ok(Choice::Cpu), 1));
    }

    #[test]
    fn a_trial_that_shows_the_estimate_too_high_opens_no_card() {
        assert_eq!(decided(|given| given.cpu_trial.seconds = 0.02), (Ok(Choice::Cpu), 2));
    }

    #[test]
    fn a_card_must_be_clearly_faster_in_its_trial() {
        assert_eq!(decided(|_| {}), (Ok(Choice::Gpu), 3));
        for seconds in [Some(0.22), Some(3.0), None] {
            assert_eq!(decided(|given| given.gpu_trial = Ok(seconds)), (Ok(Choice::Cpu), 3));
        }
    }

    #[test]
    fn an_open_card_is_tried_on_shorter_searches() {
        let short = |seconds: f64| {
            decided(|given| {
                (given.is_card_open, given.cpu_estimate, given.cpu_trial.seconds) =
                    (true, seconds, seconds / 40.0);
                given.gpu_trial = Ok(Some(seconds / 200.0));
            })
        };
        assert_eq!([short(0.1), short(0.01)], [(Ok(Choice::Gpu), 3), (Ok(Choice::Cpu), 1)]);
    }

    #[test]
    fn a_card_that_is_missing_or_fails_is_passed_on() {
        for error in [Error::NoAdapter, Error::Gpu("lost".into())] {
            assert_eq!(decided(|given| given.gpu_trial = Err(error.clone())).0, Err(error));
        }
    }
}
