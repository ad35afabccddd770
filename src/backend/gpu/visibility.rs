//! The cards that the user, or a job scheduler, has hidden from this process.
//!
//! Vulkan ignores the variables of CUDA and ROCm, so a shared machine would otherwise see us take a card
//! that was given to somebody else.

use std::fs::read_to_string;

const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;
const CUDA: &str = "CUDA_VISIBLE_DEVICES";

/// A hardware adapter. One card can appear once for each graphics API.
#[derive(Clone)]
pub(super) struct Card {
    pub vendor: u32,
    pub name: String,
    pub api: wgpu::Backend,
    /// Its PCI address, such as `0000:3b:00.0`, if Vulkan gives it. DirectX gives like cards the same one.
    pub address: Option<String>,
    /// The name that its maker's tools give it, `GPU-` and a UUID. Only Linux tells us that.
    pub uuid: Option<String>,
}

impl Card {
    pub fn new(info: &wgpu::AdapterInfo) -> Self {
        let address = Some(info.device_pci_bus_id.to_lowercase())
            .filter(|address| info.backend == wgpu::Backend::Vulkan && !address.is_empty());
        let uuid = address.as_ref().and_then(|address| match info.vendor {
            NVIDIA => {
                let about = read_to_string(format!("/proc/driver/nvidia/gpus/{address}/information")).ok()?;
                about
                    .lines()
                    .find_map(|line| line.strip_prefix("GPU UUID:"))
                    .map(|uuid| uuid.trim().to_owned())
            }
            _ => {
                let id = read_to_string(format!("/sys/bus/pci/devices/{address}/unique_id")).ok()?;
                Some(format!("GPU-{}", id.trim()))
            }
        });
        Self { vendor: info.vendor, name: info.name.clone(), api: info.backend, address, uuid }
    }
}

/// The cards of one maker, each once, in the order of their addresses. An API can miss some, so these are
/// from the one that has most.
fn cards_of(vendor: u32, all: &[Card]) -> Vec<&Card> {
    let through = |api| {
        let mut cards = Vec::from_iter(all.iter().filter(|card| (card.vendor, card.api) == (vendor, api)));
        cards.sort_by_key(|card| &card.address);
        // Two drivers can offer one card.
        cards.dedup_by(|a, b| a.address.is_some() && a.address == b.address);
        cards
    };
    let lists = all.iter().map(|card| through(card.api));
    lists
        .max_by_key(|cards| (cards.len(), cards.iter().all(|card| card.address.is_some())))
        .unwrap_or_default()
}

/// Why a card, which is one of `all`, must be left alone. `variable` reads the environment.
pub(super) fn hidden_by(
    card: &Card,
    all: &[Card],
    variable: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    // People write this to mean no GPU at all, whoever made it.
    if variable(CUDA).is_some_and(|list| matches!(list.trim(), "" | "-1")) {
        return Some(format!("{CUDA} hides it"));
    }
    let names: &[&str] = match card.vendor {
        NVIDIA => &[CUDA],
        // ROCm's runtime picks first. HIP then picks among those, and takes CUDA's variable as its own.
        AMD if variable("HIP_VISIBLE_DEVICES").is_some() => &["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"],
        AMD => &["ROCR_VISIBLE_DEVICES", CUDA],
        _ => &[],
    };
    let mut visible = cards_of(card.vendor, all);
    let is_placed = visible.iter().chain([&card]).all(|card| card.address.is_some());
    // CUDA numbers the fastest card first, and we cannot tell which that is among different models.
    let is_order_known = card.vendor != NVIDIA
        || visible.iter().all(|other| other.name == card.name)
        || variable("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID");
    for (name, list) in names.iter().filter_map(|name| Some((name, variable(name)?))) {
        let picked = pick(&visible, &list);
        let has_numbers = list.split(',').any(|entry| entry.trim().parse::<usize>().is_ok());
        let has_all = visible.iter().all(|&other| picked.iter().any(|&each| std::ptr::eq(each, other)));
        if !has_all && (!is_placed || (list.contains("GPU-") && card.uuid.is_none())) {
            return Some(format!("{name} may hide it, and its driver does not say which card it is"));
        } else if !has_all && has_numbers && !is_order_known {
            return Some(format!(
                "{name} may hide it; set CUDA_DEVICE_ORDER=PCI_BUS_ID to make its numbers plain"
            ));
        } else if !has_all && !picked.iter().any(|other| other.address == card.address) {
            return Some(format!("{name} hides it"));
        }
        visible = picked;
    }
    None
}

/// The cards that a list names, by number or by the start of a UUID. As in CUDA, the list ends at the first
/// entry that names none.
fn pick<'a>(cards: &[&'a Card], list: &str) -> Vec<&'a Card> {
    let named = |entry: &str| match entry.parse::<usize>() {
        Ok(number) => cards.get(number).copied(),
        Err(_) => {
            let has_uuid = |card: &&Card| card.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(entry));
            cards.iter().copied().find(has_uuid).filter(|_| entry.len() > "GPU-".len())
        }
    };
    list.split(',').map_while(|entry| named(entry.trim())).collect()
}

#[cfg(test)]
mod tests {
    use super::{AMD, Card, NVIDIA, hidden_by};

    /// The places in `cards` of those that stay visible. Bus 0 stands for no address.
    fn visible(cards: &[(u32, &str, u8)], variables: &[(&str, &str)]) -> Vec<usize> {
        let card = |&(vendor, name, bus): &(u32, &str, u8)| Card {
            vendor,
            name: name.into(),
            api: if name == "through GL" { wgpu::Backend::Gl } else { wgpu::Backend::Vulkan },
            address: (bus > 0).then(|| format!("0000:{bus:02x}:00.0")),
            uuid: Some(format!("GPU-{bus:02x}ffee")),
        };
        let all = Vec::from_iter(cards.iter().map(card));
        let variable =
            |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        (0..all.len()).filter(|&at| hidden_by(&all[at], &all, variable).is_none()).collect()
    }

    #[test]
    fn nvidia_cards_are_named_by_bus_order_or_uuid() {
        let cards =
            [(NVIDIA, "H100", 0xb0), (NVIDIA, "H100", 0x20), (NVIDIA, "H100", 0x40), (0x8086, "Arc", 1)];
        assert_eq!(visible(&cards, &[]), [0, 1, 2, 3]);
        let lists: [(&str, &[usize]); 7] = [
            ("0", &[1, 3]),
            ("2, 1", &[0, 2, 3]),
            ("1,7,0", &[2, 3]),
            ("GPU-b0", &[0, 3]),
            ("MIG-1234", &[3]),
            ("", &[]),
            ("-1", &[]),
        ];
        for (list, expected) in lists {
            assert_eq!(visible(&cards, &[("CUDA_VISIBLE_DEVICES", list)]), expected, "{list:?}");
        }
    }

    #[test]
    fn numbers_among_different_models_need_the_order_stated() {
        let cards = [(NVIDIA, "T4", 1), (NVIDIA, "A100", 2)];
        let list = |list| ("CUDA_VISIBLE_DEVICES", list);
        assert_eq!(visible(&cards, &[list("0")]), [0usize; 0]);
        assert_eq!(visible(&cards, &[list("1,0")]), [0, 1]);
        assert_eq!(visible(&cards, &[list("0"), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID")]), [0]);
    }

    #[test]
    fn a_card_with_no_address_is_used_only_if_none_is_hidden() {
        let list = |list| [("CUDA_VISIBLE_DEVICES", list)];
        let alike = [(NVIDIA, "T4", 0), (NVIDIA, "T4", 0)];
        assert_eq!([visible(&alike, &list("0")), visible(&alike, &list("0,1"))], [vec![], vec![0, 1]]);
        assert_eq!(visible(&alike[..1], &list("0")), [0]);
        let twice = [(NVIDIA, "T4", 1), (NVIDIA, "T4", 2), (NVIDIA, "through GL", 0)];
        assert_eq!(visible(&twice, &list("1")), [1]);
    }

    #[test]
    fn hip_picks_among_the_cards_that_rocm_leaves() {
        let cards = [(AMD, "MI300", 1), (AMD, "MI300", 2), (AMD, "MI300", 3), (AMD, "MI300", 3)];
        assert_eq!(visible(&cards, &[("ROCR_VISIBLE_DEVICES", "1,2")]), [1, 2, 3]);
        assert_eq!(visible(&cards, &[("ROCR_VISIBLE_DEVICES", "1,2"), ("HIP_VISIBLE_DEVICES", "1")]), [2, 3]);
        assert_eq!(visible(&cards, &[("CUDA_VISIBLE_DEVICES", "0")]), [0]);
    }
}
