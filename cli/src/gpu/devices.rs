//! `corescan devices`.

use std::io::Write;

use anyhow::{Result, ensure};
use corescan::{Backend, Device};
use serde_json::{Value, json};

use super::{DeviceArgs, cases, self_test};
use crate::words::duration;

#[derive(clap::Args)]
pub struct DevicesArgs {
    /// Print the usable adapters as JSON
    #[arg(long)]
    json: bool,
    /// Run the hard cases on an adapter, and compare its results with the CPU's
    #[arg(long)]
    self_test: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub(super) fn to_json(device: &Device) -> Value {
    let Device { name, api, driver, address, is_software, is_integrated, .. } = device;
    json!({
        "name": name, "api": api, "driver": driver, "address": address,
        "software": is_software, "integrated": is_integrated,
    })
}

pub(super) fn describe(device: &Device) -> String {
    let kind = match (device.is_software, device.is_integrated) {
        (true, _) => "software adapter, runs on the CPU",
        (false, true) => "integrated GPU",
        (false, false) => "hardware GPU",
    };
    let facts =
        [kind, &device.api, &device.driver, &device.address].into_iter().filter(|fact| !fact.is_empty());
    format!("{} ({})", device.name, Vec::from_iter(facts).join("; "))
}

pub fn run(args: &DevicesArgs) -> Result<()> {
    if args.self_test {
        return run_self_test(&args.device, args.json);
    }
    let ((devices, refused), mut out) = (corescan::all_devices()?, std::io::stdout());
    if args.json {
        return Ok(writeln!(out, "{}", Value::from_iter(devices.iter().map(to_json)))?);
    }
    for (number, device) in devices.iter().enumerate() {
        writeln!(out, "{number}: {}", describe(device))?;
    }
    for refused in &refused {
        writeln!(out, "refused: {}, because {}", describe(&refused.device), refused.reason)?;
    }
    if devices.is_empty() && !refused.is_empty() {
        return Ok(writeln!(out, "No adapter can be used.")?);
    } else if devices.is_empty() {
        return Ok(writeln!(out, "{}", corescan::Error::NoAdapter)?);
    }
    let chosen = args.device.choice().place_among(&devices)?;
    let auto =
        if devices[chosen].is_software { "never uses a software one" } else { "tries it on large jobs" };
    Ok(writeln!(out, "--backend gpu uses adapter {chosen}. --backend auto {auto}.")?)
}

fn run_self_test(args: &DeviceArgs, is_json: bool) -> Result<()> {
    let (device, gpu, mut results) = (args.find()?, args.engine(Backend::Gpu), Vec::new());
    let print = |line: String| if is_json { Ok(()) } else { writeln!(std::io::stdout(), "{line}") };
    print(describe(&device))?;
    for case in cases::self_test()? {
        let verdict = self_test::check(&case, &gpu);
        let outcome = verdict.outcome.map_err(|error| format!("{error:#}"));
        print(match &outcome {
            Ok(method) => format!("ok      {} ({method}, {})", case.name, duration(verdict.taken)),
            Err(error) => format!("FAILED  {} ({error})", case.name),
        })?;
        let (method, error) = (outcome.as_ref().ok(), outcome.as_ref().err());
        results
            .push(json!({ "name": case.name, "passed": error.is_none(), "method": method, "error": error }));
    }
    let failed = results.iter().filter(|case| case["passed"] == false).count();
    if is_json {
        writeln!(
            std::io::stdout(),
            "{}",
            json!({ "device": to_json(&device), "passed": failed == 0, "cases": results })
        )?;
    }
    ensure!(failed == 0, "{failed} of {} cases failed on {}; use --backend cpu", results.len(), device.name);
    Ok(print(format!("All {} cases agree with the CPU.", results.len()))?)
}
