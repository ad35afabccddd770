//! GPU adapters, and the choice among them.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use super::{Error, Result};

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
    /// Its PCI address, or nothing if the driver gives none.
    pub address: String,
    /// Whether it is a program that emulates a GPU on the CPU.
    pub is_software: bool,
    /// Whether it is part of the processor, and shares its memory.
    pub is_integrated: bool,
}

/// An adapter that is never used.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RefusedDevice {
    /// The adapter.
    pub device: Device,
    /// Why, for people to read: it is hidden from this process, or cannot run the shaders.
    pub reason: String,
}

/// Which of [`crate::devices`] an engine uses. Any text parses: a number, `turn:` and a number, or else a
/// name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The first.
    Best,
    /// The one at this place in the list, from 0.
    Number(usize),
    /// The first whose name or PCI address holds this text, in any case.
    Name(String),
    /// This number modulo the count of cards that are of the same kind as the first. Processes with
    /// consecutive numbers spread evenly over a machine's cards.
    Turn(usize),
}

/// What the environment variable `CORESCAN_DEVICE` says, else [`Self::Best`].
impl Default for DeviceChoice {
    fn default() -> Self {
        let Ok(choice) = std::env::var("CORESCAN_DEVICE").unwrap_or_default().parse();
        choice
    }
}

impl FromStr for DeviceChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let text = text.trim();
        Ok(match (text.parse(), text.strip_prefix("turn:").map(str::parse)) {
            _ if text.is_empty() => Self::Best,
            (Ok(number), _) => Self::Number(number),
            (_, Some(Ok(turn))) => Self::Turn(turn),
            _ => Self::Name(text.to_owned()),
        })
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Best => Ok(()),
            Self::Number(number) => number.fmt(formatter),
            Self::Name(name) => name.fmt(formatter),
            Self::Turn(turn) => write!(formatter, "turn:{turn}"),
        }
    }
}

impl DeviceChoice {
    /// The place of the chosen one in a list from [`crate::devices`].
    pub fn place_among(&self, devices: &[Device]) -> Result<usize> {
        let best = devices.first().ok_or(Error::NoAdapter)?;
        let place = match self {
            Self::Best => Some(0),
            Self::Number(number) => Some(*number).filter(|&number| number < devices.len()),
            Self::Name(name) => devices.iter().position(|device| {
                [&device.name, &device.address]
                    .iter()
                    .any(|text| text.to_lowercase().contains(&name.to_lowercase()))
            }),
            Self::Turn(turn) => {
                let is_alike = |device: &&Device| {
                    (&device.api, device.is_software, device.is_integrated)
                        == (&best.api, best.is_software, best.is_integrated)
                };
                Some(turn % devices.iter().take_while(is_alike).count())
            }
        };
        place.ok_or_else(|| {
            let usable =
                devices.iter().enumerate().map(|(number, device)| format!("{number} ({})", device.name));
            Error::UnknownDevice { choice: self.to_string(), usable: Vec::from_iter(usable).join(", ") }
        })
    }
}

#[test]
fn a_device_is_chosen_by_number_name_address_or_turn() {
    let device = |(name, address, is_integrated): (&str, &str, bool)| Device {
        name: name.into(),
        api: "vulkan".into(),
        driver: String::new(),
        address: address.into(),
        is_software: false,
        is_integrated,
    };
    let devices =
        [("Big 1", "0000:20:00.0", false), ("Big 1", "0000:b0:00.0", false), ("Small", "", true)].map(device);
    let place = |text: &str| text.parse::<DeviceChoice>().unwrap().place_among(&devices);
    for (text, expected) in [("", 0), (" 2", 2), ("small", 2), ("B0:00", 1), ("turn:1", 1), ("turn:2", 0)] {
        assert_eq!(place(text), Ok(expected), "{text}");
    }
    for text in ["3", "huge"] {
        assert!(place(text).unwrap_err().to_string().ends_with("are 0 (Big 1), 1 (Big 1), 2 (Small)"));
    }
    assert_eq!(DeviceChoice::Best.place_among(&[]), Err(Error::NoAdapter));
}
