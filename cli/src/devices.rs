//! `corescan devices`.

use std::io::Write;

use anyhow::{Result, ensure};
use corescan::Device;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct DevicesArgs {
    /// Print the adapters as JSON
    #[arg(long)]
    json: bool,
    /// Run the hard cases on the first adapter, and compare its results with the CPU's
    #[arg(long)]
    self_test: bool,
}

pub fn to_json(device: &Device) -> Value {
    json!({ "name": device.name, "api": device.api, "driver": device.driver, "software": device.is_software })
}

pub fn describe(device: &Device) -> String {
    let kind = if device.is_software { "software adapter, runs on the CPU" } else { "hardware GPU" };
    format!("{} ({kind}; {}; {})", device.name, device.api, device.driver)
}

pub fn run(args: &DevicesArgs) -> Result<()> {
    let (devices, mut out) = (corescan::devices(), std::io::stdout());
    if args.self_test {
        return self_test(devices.first().ok_or(corescan::Error::NoAdapter)?, args.json);
    }
    if args.json {
        return Ok(writeln!(out, "{}", Value::from_iter(devices.iter().map(to_json)))?);
    }
    for device in &devices {
        writeln!(out, "{}", describe(device))?;
    }
    match devices.first() {
        None => writeln!(out, "{}", corescan::Error::NoAdapter)?,
        Some(first) if first.is_software => {
            writeln!(out, "--backend gpu uses the first adapter. --backend auto never uses a software one.")?;
        }
        Some(_) => writeln!(out, "--backend gpu uses the first adapter, and so does auto for large jobs.")?,
    }
    Ok(())
}

fn self_test(device: &Device, is_json: bool) -> Result<()> {
    let mut out = std::io::stdout();
    if !is_json {
        writeln!(out, "{}", describe(device))?;
    }
    let cases = crate::self_test::run(is_json)?;
    let failed = cases.iter().filter(|case| case["passed"] == false).count();
    if is_json {
        writeln!(out, "{}", json!({ "device": to_json(device), "passed": failed == 0, "cases": cases }))?;
    } else if failed == 0 {
        writeln!(out, "All {} cases agree with the CPU.", cases.len())?;
    }
    ensure!(failed == 0, "{failed} of {} cases failed on {}; use --backend cpu", cases.len(), device.name);
    Ok(())
}
