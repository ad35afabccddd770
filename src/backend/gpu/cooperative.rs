//! Cooperative matrices for the screen: used where the adapter lists a shape and gets a test right.

use wgpu::{CooperativeScalarType, Features};

use super::adapter::{Context, Scopes};
use super::screen::{Codes, SIDE};
use super::session::Session;
use super::shaders::Task;
use super::walk::Params;
use crate::runtime::Result;
use crate::runtime::run::{Monitor, Run};

/// Square matrices of f16 whose products add up in f32.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub side: u32,
}

impl Shape {
    pub const FEATURES: Features =
        Features::EXPERIMENTAL_COOPERATIVE_MATRIX.union(Features::SHADER_F16).union(Features::SUBGROUP);
    /// What `shaders/screen/cooperative.wgsl` needs at the larger side.
    pub const WORKGROUP_BYTES: u32 = 20 << 10;

    pub fn listed_by(adapter: &wgpu::Adapter) -> Option<Self> {
        let is_able = adapter.features().contains(Self::FEATURES)
            && adapter.limits().max_compute_workgroup_storage_size >= Self::WORKGROUP_BYTES
            && std::env::var_os("CORESCAN_NO_COOPERATIVE_MATRICES").is_none();
        let suits = |shape: &wgpu::CooperativeMatrixProperties| {
            (shape.ab_type, shape.cr_type) == (CooperativeScalarType::F16, CooperativeScalarType::F32)
                && [shape.n_size, shape.k_size] == [shape.m_size; 2]
                && matches!(shape.m_size, 8 | 16)
                && !shape.saturating_accumulation
        };
        let listed = adapter.cooperative_matrix_properties().into_iter().filter(suits);
        listed.map(|shape| shape.m_size).max().filter(|_| is_able).map(|side| Self { side })
    }

    /// The listed shape, if it passes a check that is made once for a device.
    pub fn checked(context: &Context) -> Option<Self> {
        *context.checked_shape.get_or_init(|| context.listed_shape.filter(|shape| shape.passes(context)))
    }

    pub fn passes(self, context: &Context) -> bool {
        let (scopes, monitor, pool) = (Scopes::open(&context.device), Monitor::default(), Default::default());
        let run = Run::new(&monitor);
        let verdict = self.agrees(&mut Session::new(context, &pool, &run, context.largest_binding, 0));
        scopes.close().is_none() && verdict == Ok(true)
    }

    /// Screens made-up codes of which about half the pairs are within reach, and checks every hit on the
    /// host. Their products are large and their distances small, so lost precision shows.
    fn agrees(self, session: &mut Session) -> Result<bool> {
        const ROWS: usize = 2 * SIDE;
        const AXES: usize = 96;
        const RADIUS: f32 = 128.0;
        // Hits may be this much further out, squared, by the margins that the shader allows itself.
        const ROOM: i32 = 96;
        let code = |at: usize| {
            let noise = (at as u64 + 1).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 59;
            (127 - noise as i8) * if at.is_multiple_of(3) { -1 } else { 1 }
        };
        let codes: Vec<i8> = (0..ROWS * AXES).map(code).collect();
        let rows = codes.as_chunks::<AXES>().0;
        let apart = |a: &[i8; AXES], b: &[i8; AXES]| -> i32 {
            a.iter().zip(b).map(|(&a, &b)| (i32::from(a) - i32::from(b)).pow(2)).sum()
        };
        let measures = Vec::from_iter(rows.iter().flat_map(|row| [apart(row, &[0; AXES]) as u32, 0]));
        let codes = Codes {
            codes: session.upload_words(&bytemuck::pod_collect_to_vec(&codes))?,
            measures: session.upload_words(&measures)?,
            words: AXES / 4,
            unit: 1.0,
            stretch: 1.0,
            shape: Some(self),
        };
        let (outside, all) = ([(RADIUS * RADIUS).to_bits(), 0], ROWS as u32);
        let params = Params { outside, queries: all, end: all, slots: all, ..Params::default() };
        let hits = codes.screen(session, Task::Count { takes_whole_nodes: false }, params, &[])?;
        let (_, [hits]) = session.read([(&hits, ROWS * ROWS / 32)])?;
        Ok((0..ROWS * ROWS).map(|pair| (pair / ROWS, pair % ROWS)).all(|(row, column)| {
            let beyond = apart(&rows[row], &rows[column]) - (RADIUS * RADIUS) as i32;
            if hits[column / 32 * ROWS + row] >> (column % 32) & 1 != 0 { beyond <= ROOM } else { beyond > 0 }
        }))
    }
}
