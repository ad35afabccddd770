//! The sets of timestamps by which calls measure their time on the device.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::context::Scopes;

pub(super) const TIMESTAMPS: u32 = wgpu::QUERY_SET_MAX_QUERIES;
/// Metal allows 32 sets to a whole process. Calls that run beside this many others go untimed.
pub(super) const MOST_CLOCKS: usize = 4;

#[derive(Default)]
pub(super) struct Clocks(Mutex<Stock>);

#[derive(Default)]
struct Stock {
    idle: Vec<wgpu::QuerySet>,
    made: usize,
}

impl Clocks {
    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lend(&self, device: &wgpu::Device) -> Option<wgpu::QuerySet> {
        let mut stock = self.stock();
        let can_make =
            stock.made < MOST_CLOCKS && device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        if stock.idle.is_empty() && can_make {
            let (scopes, ty) = (Scopes::open(device), wgpu::QueryType::Timestamp);
            let clock = device.create_query_set(&wgpu::QuerySetDescriptor {
                label: Some("clock"),
                ty,
                count: TIMESTAMPS,
            });
            stock.made += 1;
            stock.idle.extend(scopes.close().is_none().then_some(clock));
        }
        stock.idle.pop()
    }

    pub fn take_back(&self, clock: Option<wgpu::QuerySet>) {
        self.stock().idle.extend(clock);
    }
}
