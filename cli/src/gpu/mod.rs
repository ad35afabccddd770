//! The subcommands that list, test and time GPUs.

pub mod bench;
mod cases;
pub mod devices;
mod generate;
mod question;
mod report;
mod self_test;
mod timing;

use anyhow::Result;
use corescan::{Backend, Device, DeviceChoice, Engine};

/// The option that chooses a card.
#[derive(clap::Args)]
pub struct DeviceArgs {
    /// The GPU to use: its number in `corescan devices`, or part of its name [default: $CORESCAN_DEVICE, or
    /// the first]
    #[arg(long, value_name = "NUMBER|NAME")]
    device: Option<DeviceChoice>,
}

impl DeviceArgs {
    fn choice(&self) -> DeviceChoice {
        self.device.clone().unwrap_or_default()
    }

    /// The adapter that `--backend gpu` would use.
    fn find(&self) -> corescan::Result<Device> {
        let mut devices = corescan::devices();
        Ok(devices.swap_remove(self.choice().place_among(&devices)?))
    }

    /// Refuses a back end or a device that is not there, before any work.
    pub fn check(&self, backend: Backend) -> Result<()> {
        let may_use_gpu = matches!(backend, Backend::Auto | Backend::Gpu);
        anyhow::ensure!(self.device.is_none() || may_use_gpu, "--device needs --backend gpu or auto");
        if backend == Backend::Gpu || self.device.is_some() {
            self.find()?;
        }
        Ok(())
    }

    pub fn engine(&self, backend: Backend) -> Engine {
        Engine::new(backend).with_device(self.choice())
    }
}
