//! The GPU adapters on this machine.

use crate::runtime::{Device, RefusedDevice, Result};

/// The adapters that can be used, best first. Empty without the `gpu` feature, and in a process forked
/// after a driver was loaded.
pub fn devices() -> Vec<Device> {
    all_devices().unwrap_or_default().0
}

/// Those of [`devices`], and the adapters that are refused, each with the reason.
pub fn all_devices() -> Result<(Vec<Device>, Vec<RefusedDevice>)> {
    #[cfg(feature = "gpu")]
    return crate::backend::gpu::devices();
    #[cfg(not(feature = "gpu"))]
    Ok(Default::default())
}

/// Where there is no desktop session, turns off the Mesa layer that picks a display's GPU. It would
/// otherwise print a harmless error about `XDG_RUNTIME_DIR` whenever adapters are listed.
///
/// # Safety
/// This may set the environment variable `NODEVICE_SELECT`, so no other thread may be using the environment.
pub unsafe fn silence_mesa() {
    let is_unset = |name: &&str| std::env::var_os(name).is_none();
    let names = ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME", "NODEVICE_SELECT"];
    if cfg!(target_os = "linux") && names.iter().all(is_unset) {
        // SAFETY: the caller's promise is passed on.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
