//! What is known about a GPU adapter.

/// A GPU adapter, real or emulated.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// The adapter's own name.
    pub name: String,
    /// The graphics API that reaches it, such as `vulkan`.
    pub api: String,
    /// The driver's name and version.
    pub driver: String,
    /// Whether it is a program that emulates a GPU on the CPU.
    pub is_software: bool,
}

/// The adapters on this machine, the one that the `gpu` back end uses first. Empty without the
/// `gpu` feature.
pub fn devices() -> Vec<Device> {
    #[cfg(feature = "gpu")]
    return crate::backend::gpu::devices();
    #[cfg(not(feature = "gpu"))]
    Vec::new()
}
