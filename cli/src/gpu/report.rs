//! `corescan bench --report`: one page that says whether a card is right, and how fast.
//!
//! Each case starts small and grows for as long as its share of the time allows. So the report ends on time
//! on any adapter, and fills a card that is fast.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use corescan::{Backend, Cancel, Device, Engine, Error};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::bench::BenchArgs;
use super::cases::{self, HARD, REGIMES, Scalable, VARIANTS};
use super::devices::describe;
use super::question::Case;
use super::self_test::{self, Verdict};
use super::timing::Timing;
use crate::words::duration;

/// The warm calls of each timing.
const REPEATS: usize = 2;

pub fn run(args: &BenchArgs, device: &Device, seconds: usize) -> Result<()> {
    let allowed = Duration::from_secs(seconds.min(86_400) as u64);
    let (ends, overdue) = (Instant::now() + allowed, Cancel::new());
    // A case can be far slower than a smaller one led us to expect, so calls are also stopped from outside.
    let alarm = overdue.clone();
    std::thread::spawn(move || {
        std::thread::sleep(allowed + Duration::from_secs(45));
        alarm.cancel();
    });
    // Software's times go under another name, so that they cannot pass for a GPU's.
    let adapter = if device.is_software { "software" } else { "GPU" };
    let shares_left = HARD.len() + 3 * REGIMES.len() + VARIANTS.len();
    let mut report = Report { args, adapter, ends, overdue, shares_left, failures: 0, unfinished: 0 };

    print_hardware(device, args.threads())?;
    report.test()?;
    print("\n## Speed\n")?;
    print(
        "Times run from host array to host answer. A cold call opens the device and compiles its shaders.",
    )?;
    if device.is_software {
        print("**This adapter is software. Its times say nothing about the speed of a GPU.**")?;
    }
    report.time("DBSCAN by dimensions", &REGIMES, 3)?;
    report.time("Other kernels and questions", &VARIANTS, 1)?;
    print(&match (report.failures, report.unfinished) {
        (0, 0) => "\nEvery answer equals the CPU's.".into(),
        (failures, unfinished) => format!("\n**{failures} cases failed, and {unfinished} ran out of time.**"),
    })?;
    ensure!(report.failures == 0, "{} cases failed on {}; use --backend cpu", report.failures, device.name);
    Ok(())
}

/// Standard output is flushed at each line, so the page appears as it is made.
fn print(line: &str) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{line}")
}

fn print_row(cells: &[&str]) -> std::io::Result<()> {
    let cells = Vec::from_iter(cells.iter().map(|cell| cell.replace('|', "\\|").replace('\n', " ")));
    print(&format!("| {} |", cells.join(" | ")))
}

fn print_header(headings: &[&str]) -> std::io::Result<()> {
    print_row(headings)?;
    print(&format!("|{}", "---|".repeat(headings.len())))
}

fn print_hardware(device: &Device, threads: usize) -> Result<()> {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::everything());
    let system = System::new_with_specifics(wanted);
    let processor = system.cpus().first().map_or("unknown", |cpu| cpu.brand().trim());
    print(&format!("# corescan {} on {}\n", env!("CARGO_PKG_VERSION"), device.name))?;
    print_header(&["part", "this machine"])?;
    print_row(&["Adapter", &describe(device)])?;
    print_row(&["Processor", &format!("{processor}, {threads} threads")])?;
    print_row(&["Memory", &format!("{:.0} GB", system.total_memory() as f64 / 1e9)])?;
    Ok(print_row(&[
        "System",
        &format!("{}, {}", System::long_os_version().unwrap_or_default(), System::cpu_arch()),
    ])?)
}

struct Report<'a> {
    args: &'a BenchArgs,
    adapter: &'static str,
    ends: Instant,
    overdue: Cancel,
    /// The time that is left is divided into this many shares, among the cases to come.
    shares_left: usize,
    failures: usize,
    unfinished: usize,
}

impl Report<'_> {
    fn engine(&self, backend: Backend) -> Engine {
        self.args.engine(backend).with_cancel(self.overdue.clone())
    }

    /// Notes an error, and words it for a cell.
    fn failure(&mut self, error: &anyhow::Error) -> String {
        if error.downcast_ref() == Some(&Error::Cancelled) {
            self.unfinished += 1;
            return "out of time".into();
        }
        self.failures += 1;
        format!("**FAILED**: {error:#}")
    }

    /// Runs a case at ever more rows while its shares of the time allow, and returns the last result. `run`
    /// also returns the part of its time that does not grow with the rows.
    fn grow<R>(
        &mut self,
        scalable: &Scalable,
        shares: usize,
        run: impl Fn(&Self, &Case) -> Result<(R, Duration)>,
    ) -> (usize, Result<R>) {
        let share = shares as f64 / self.shares_left as f64;
        let ends = Instant::now() + self.ends.saturating_duration_since(Instant::now()).mul_f64(share);
        self.shares_left -= shares;
        let mut rows = (scalable.full_rows / 4096).max(1000);
        loop {
            let (started, case) = (Instant::now(), scalable.case(rows));
            let (result, fixed) = match run(self, &case) {
                Ok(outcome) => outcome,
                Err(error) => return (rows, Err(error)),
            };
            let left = ends.saturating_duration_since(Instant::now() + fixed);
            let in_time = 0.7 * left.div_duration_f64(started.elapsed().saturating_sub(fixed));
            // Two back ends, their answers and the copies that a search makes need about this much.
            let needed = 6 * case.device_bytes() + 400 * rows;
            let in_memory = corescan::available_memory().unwrap_or(8 << 30) as f64 / needed as f64;
            let in_time = if scalable.is_quadratic { in_time.sqrt() } else { in_time };
            let most = in_time.min(in_memory).min(scalable.full_rows as f64 / rows as f64);
            // A step stays short, since a small case foretells little, and leaves most of the time for the last.
            let growth = if most > 16.0 { (most / 8.0).min(16.0) } else { most };
            if growth.is_nan() || growth < 1.5 {
                return (rows, Ok(result));
            }
            rows = ((rows as f64 * growth / 1000.0).round() as usize * 1000).min(scalable.full_rows);
        }
    }

    fn test(&mut self) -> Result<()> {
        print("\n## Self-test\n\nEach case runs whole and in slabs, and must equal the CPU's answer.\n")?;
        print_header(&["case", "search", "time"])?;
        let gpu = self.engine(Backend::Gpu);
        for case in cases::self_test()? {
            self.print_verdict(&case.name, self_test::check(&case, &gpu))?;
        }
        for hard in &HARD {
            let (rows, passed) = self.grow(hard, 1, |_, case| {
                let Verdict { outcome, taken } = self_test::check(case, &gpu);
                Ok(((outcome?, taken), Duration::ZERO))
            });
            let taken = passed.as_ref().map_or(Duration::ZERO, |passed| passed.1);
            let verdict = Verdict { outcome: passed.map(|passed| passed.0), taken };
            self.print_verdict(&format!("{}, {rows} rows", hard.name), verdict)?;
        }
        Ok(())
    }

    fn print_verdict(&mut self, name: &str, verdict: Verdict) -> Result<()> {
        let search = verdict.outcome.map_or_else(|error| self.failure(&error), String::from);
        Ok(print_row(&[name, &search, &duration(verdict.taken)])?)
    }

    fn time(&mut self, title: &str, cases: &[Scalable], shares: usize) -> Result<()> {
        print(&format!("\n### {title}\n"))?;
        let [cold, warm] = ["cold", "warm"].map(|state| format!("{} {state}", self.adapter));
        let traffic =
            ["in shaders", "on the host", "bytes up, down a row", "round trips", "multiply-adds ÷ the CPU's"];
        let times =
            ["workload", "rows", "search", "CPU cold", "CPU warm", &cold, &warm, "CPU ÷ adapter, warm"];
        print_header(&[&times[..], &traffic].concat())?;
        for scalable in cases {
            let (rows, cells) = self.grow(scalable, shares, |report, case| {
                let cpu = Timing::measure(case, report.engine(Backend::Cpu), REPEATS)?;
                let limit = if scalable.is_in_slabs { case.device_bytes() / 4 } else { usize::MAX };
                let gpu =
                    Timing::measure(case, report.engine(Backend::Gpu).with_gpu_buffer_limit(limit), REPEATS)?;
                ensure!(gpu.answer == cpu.answer, "the answer differs from the CPU's");
                Ok((cells(case, &cpu, &gpu), gpu.cold.saturating_sub(gpu.warm)))
            });
            let (rows, cells) = (rows.to_string(), cells.unwrap_or_else(|error| vec![self.failure(&error)]));
            print_row(&Vec::from_iter(
                [scalable.name, &rows].into_iter().chain(cells.iter().map(String::as_str)),
            ))?;
        }
        Ok(())
    }
}

fn cells(case: &Case, cpu: &Timing, gpu: &Timing) -> Vec<String> {
    let work = gpu.to_json();
    let time = |key: &str| {
        work[key].as_f64().map_or("-".into(), |seconds| duration(Duration::from_secs_f64(seconds)))
    };
    let a_row = |key: &str| work[key].as_f64().unwrap_or(0.0) / case.points.rows() as f64;
    let products = [gpu, cpu].map(|timing| timing.stats.multiply_adds as f64);
    let mut cells = vec![gpu.stats.method.to_owned()];
    cells.extend([cpu.cold, cpu.warm, gpu.cold, gpu.warm].map(duration));
    cells.extend([
        format!("{:.2}", cpu.warm.div_duration_f64(gpu.warm)),
        time("device_seconds"),
        time("host_seconds"),
        format!("{:.1}, {:.1}", a_row("bytes_up"), a_row("bytes_down")),
        work["round_trips"].to_string(),
        if products.contains(&0.0) { "-".into() } else { format!("{:.2}", products[0] / products[1]) },
    ]);
    cells
}
