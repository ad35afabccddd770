//! Timing one case on one back end, from host array to host answer.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use corescan::{DeviceWork, Engine, Stats};
use serde_json::{Value, json};

use super::question::{Answer, Case};

pub struct Timing {
    /// The first call on a new engine, which starts threads, the device and pipelines.
    pub cold: Duration,
    pub warm: Duration,
    /// Of the fastest warm call.
    pub stats: Stats,
    pub answer: Answer,
}

impl Timing {
    /// The engine is dropped afterwards, so that the next one has to open the device again.
    pub fn measure(case: &Case, engine: Engine, repeats: usize) -> Result<Self> {
        let call = || {
            let started = Instant::now();
            case.answer(&engine).map(|(answer, stats)| (started.elapsed(), answer, stats))
        };
        let (cold, answer, stats) = call()?;
        let mut timing = Self { cold, warm: Duration::MAX, stats, answer };
        for _ in 0..repeats {
            let (taken, again, stats) = call()?;
            ensure!(again == timing.answer, "two calls gave different results");
            if taken < timing.warm {
                (timing.warm, timing.stats) = (taken, stats);
            }
        }
        Ok(timing)
    }

    pub fn to_json(&self) -> Value {
        let Stats { method, pair_tests, unsure_pairs, multiply_adds, phases, device_work, .. } = &self.stats;
        let head = json!({
            "cold_seconds": self.cold.as_secs_f64(),
            "warm_seconds": self.warm.as_secs_f64(),
            "method": method,
            "pair_tests": pair_tests,
            "unsure_pairs": unsure_pairs,
            "multiply_adds": multiply_adds,
        });
        let mut whole = with_work(head, self.warm, &Vec::from_iter(device_work));
        let phase = |&(phase, taken): &(corescan::Phase, Duration)| {
            let work = Vec::from_iter(device_work.iter().filter(|work| work.phase == phase));
            with_work(json!({ "phase": phase.name(), "seconds": taken.as_secs_f64() }), taken, &work)
        };
        whole["phases"] = phases.iter().map(phase).collect();
        whole
    }
}

/// Adds to `object` how the time `taken` was shared, and the traffic in it.
fn with_work(mut object: Value, taken: Duration, work: &[&DeviceWork]) -> Value {
    object["host_seconds"] =
        taken.saturating_sub(work.iter().map(|work| work.waited).sum()).as_secs_f64().into();
    if !work.is_empty() {
        let total = |count: fn(&&DeviceWork) -> u64| Value::from(work.iter().map(count).sum::<u64>());
        let on_device = work.iter().filter_map(|work| work.device_time).reduce(|a, b| a + b);
        object["device_seconds"] = on_device.map(|time| time.as_secs_f64()).into();
        object["bytes_up"] = total(|work| work.bytes_up);
        object["bytes_down"] = total(|work| work.bytes_down);
        object["dispatches"] = total(|work| work.dispatches);
        object["round_trips"] = total(|work| work.round_trips);
    }
    object
}
