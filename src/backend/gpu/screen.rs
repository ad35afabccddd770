//! The int8 screen of all pairs, for data with too many dimensions to prune.

use std::ops::Range;

use super::cooperative::Shape;
use super::index::Window;
use super::lanes::Lanes;
use super::pool::Buffer;
use super::session::{Buffers, Session};
use super::shaders::{GROUP, Shader, Task};
use super::walk::Params;
use crate::runtime::Result;
use crate::backend::cpu::Cpu;
use crate::runtime::parallel::ranges;
use crate::geometry::space::Space;

/// The side of a workgroup's tile.
pub(super) const SIDE: usize = 128;
/// Two codes are never further apart than this, since at most 2^14 axes are encoded.
const WIDEST: f32 = 32_768.0;

/// How lanes become codes.
pub(super) struct Encoding {
    /// One for each axis that is encoded, filled up to whole words.
    centre: Vec<f32>,
    /// Further from the centre than this, a lane is clamped.
    extent: f32,
}

/// A window's rows as codes.
pub(super) struct Codes {
    pub codes: Buffer,
    pub measures: Buffer,
    pub words: usize,
    /// Codes to a lane's unit.
    pub unit: f32,
    /// The real length between lanes may be this many times the root of a kernel's sum.
    pub stretch: f32,
    pub shape: Option<Shape>,
}

impl Encoding {
    pub fn fit(space: &Space, lanes: &Lanes, cpu: &Cpu) -> Result<Self> {
        let (mut centre, extent) = cpu.code_range(space, &lanes.frame)?;
        centre.resize(centre.len().next_multiple_of(4), 0.0);
        Ok(Self { centre, extent })
    }

    pub fn encode(&self, session: &mut Session, window: &Window) -> Result<Codes> {
        let (len, used_words, unit) = (window.len(), self.centre.len() / 4, 127.0 / self.extent);
        let words = used_words.next_multiple_of(8);
        let (codes, measures) = (session.buffer(len * words), session.buffer(2 * len));
        let centre = session.upload_words(bytemuck::cast_slice(&self.centre))?;
        let buffers =
            [("points", &window.points), ("centre", &centre), ("codes", &codes), ("measures", &measures)];
        let sizes = [len, window.format.chunks(), words, used_words].map(|size| size as u32);
        let params = [&sizes[..], &[self.extent.to_bits(), unit.to_bits()]].concat();
        session.launch(&Shader::encode(), &buffers, &params, len.div_ceil(GROUP / 8))?;
        let stretch = 1.0 + (window.format.dims + 8) as f32 * 2.0 * f32::EPSILON;
        Ok(Codes { codes, measures, words, unit, stretch, shape: Shape::checked(session.context) })
    }
}

/// Queries by their slots, against positions.
pub(super) struct Block {
    pub slots: Range<usize>,
    pub columns: Range<usize>,
}

impl Codes {
    /// Cuts a search into blocks of bounded work, whose hits each fit a buffer.
    pub fn blocks(
        &self,
        session: &Session,
        task: Task,
        params: &Params,
        columns: Range<usize>,
    ) -> Vec<Block> {
        let most_hits = 8 * session.buffer_limit.min(1 << 27) as u64;
        let pairs = (session.context.pace.products / self.words as u64).min(most_hits) as usize;
        // Tall blocks, since each row is one invocation when the hits are measured.
        let height = (pairs / 2048).min(params.queries as usize).max(1).next_multiple_of(SIDE);
        let width = (pairs / height / SIDE).max(1) * SIDE;
        let mut blocks = Vec::new();
        for slots in ranges(params.queries as usize, height) {
            let last_query = params.first_query as usize + slots.end;
            let end = if task.is_triangular() { columns.end.min(last_query) } else { columns.end };
            // A query's reach narrows quickly at first, and the screen must hear of it.
            let (mut start, mut step) = (columns.start, if task.keeps_heaps() { SIDE } else { width });
            while start < end {
                // Rows below the diagonal have nothing to do in these columns.
                let idle =
                    if task.is_triangular() { start.saturating_sub(params.first_query as usize) } else { 0 };
                blocks.push(Block {
                    slots: slots.start.max(idle)..slots.end,
                    columns: start..end.min(start + step),
                });
                (start, step) = (start + step, width.min(4 * step));
            }
        }
        blocks
    }

    /// Screens the block that `params` describe, and returns its hits.
    pub fn screen(
        &self,
        session: &mut Session,
        task: Task,
        params: Params,
        buffers: &Buffers,
    ) -> Result<Buffer> {
        let (down, across) =
            (params.slots as usize / SIDE, ((params.end - params.start) as usize).div_ceil(SIDE));
        let hits = session.buffer(down * across * SIDE * SIDE / 32);
        let buffers =
            [buffers, &[("codes", &self.codes), ("measures", &self.measures), ("hits", &hits)]].concat();
        let [scale, widest] = [self.unit * self.stretch, WIDEST / self.unit].map(f32::to_bits);
        let own = [self.words as u32 / 4, scale, widest, task.keeps_heaps().into(), 0];
        let params = Params { own, ..params };
        let (pace, products) =
            (session.context.pace, (down * across * SIDE * SIDE) as u64 * self.words as u64);
        session.make_room((products * pace.groups as u64 / pace.products) as usize)?;
        session.launch(
            &Shader::screen(task.is_triangular(), self.shape),
            &buffers,
            params.words(),
            down * across,
        )?;

        let first_query = (params.first_query + params.first_slot) as usize;
        let in_row = |row: usize| {
            (first_query + (row + 1) * SIDE).saturating_sub(params.start as usize).div_ceil(SIDE)
        };
        let tiles = if task.is_triangular() {
            (0..down).map(|row| in_row(row).min(across)).sum()
        } else {
            down * across
        };
        session.run.count_pairs((tiles * SIDE * SIDE) as u64, 0);
        Ok(hits)
    }
}
