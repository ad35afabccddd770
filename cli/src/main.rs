//! The `corescan` command. A run goes from `input` through `columns` and `load` to the library, and
//! from there to `output`, `plot` and `report`.

mod args;
mod cluster;
mod columns;
mod eps;
mod format;
mod gpu;
mod guess;
mod hdbscan;
mod hint;
mod input;
mod job;
mod load;
mod memory;
mod output;
mod panics;
mod plot;
mod progress;
mod report;
mod scale;
mod sweep;
mod tune;
mod values;
mod verify;
mod words;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::args::{Cli, Command};

fn main() -> ExitCode {
    // SAFETY: there is no other thread yet.
    unsafe { corescan::silence_mesa() };
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) if error.kind() == ErrorKind::ValueValidation => {
            words::tell(error.to_string().lines().next().unwrap_or_default());
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    memory::keep_to_available();
    panics::keep_quiet();
    // An input that changed under the run can cause any error, so the change is the one to report.
    match panics::reporting(|| run(command)).or_else(|error| input::check_unchanged().and(Err(error))) {
        Err(error) if !output::is_closed_pipe(&error) => {
            words::tell(&format!("error: {}", words::describe(&error)));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Cluster(args) => cluster::run(&args),
        Command::Hdbscan(args) => hdbscan::run(&args),
        Command::Eps(args) => eps::run(&args),
        Command::Sweep(args) => sweep::run(&args),
        Command::Tune(args) => tune::run(&args),
        Command::Devices(args) => gpu::devices::run(&args),
        Command::Bench(args) => gpu::bench::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "corescan", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}
