//! `corescan devices --self-test`: the cases that catch out a driver, on the adapter and on the CPU.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use corescan::{Backend, Engine};

use super::question::Case;

/// How one case went.
pub struct Verdict {
    /// The search that the adapter used, or what went wrong.
    pub outcome: Result<&'static str>,
    pub taken: Duration,
}

/// Runs a case on the adapter, whole and in slabs, and compares both with the CPU.
pub fn check(case: &Case, gpu: &Engine) -> Verdict {
    let started = Instant::now();
    let outcome = case.answer(&Engine::new(Backend::Cpu)).and_then(|(expected, _)| {
        let agrees = |engine: &Engine| {
            let (found, stats) = case.answer(engine)?;
            ensure!(found == expected, "the answer differs from the CPU's");
            Ok(stats.method)
        };
        let method = agrees(gpu)?;
        agrees(&gpu.clone().with_gpu_buffer_limit(case.device_bytes() * 3 / 4)).context("in slabs")?;
        Ok(method)
    });
    Verdict { outcome, taken: started.elapsed() }
}
