//! `corescan devices`.

use std::io::Write;

use anyhow::Result;
use corescan::Device;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct DevicesArgs {
    /// Print the adapters as JSON
    #[arg(long)]
    json: bool,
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
