//! Spatial order.

#[derive(Default)]
pub(crate) struct Layout {}
