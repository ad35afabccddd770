//! The int8 screen of all pairs, for data with too many dimensions to prune: its codes, and its blocks.

use std::ops::Range;
use std::sync::Arc;

use super::format::Format;
use super::pace::Pace;
use super::session::{Buffer, MOST_GROUPS, Session};
use super::shaders::params::{EncodeParams, TileParams};
use super::shaders::{self, GROUP};
use super::slabs::{PointSet, Slab};
use super::walk::{Block, Queries};
use crate::backend::screen::Encoding;
use crate::runtime::Result;

/// The side of a workgroup's tile.
pub(super) const SIDE: usize = 128;
const LARGEST_CODE: f32 = 127.0;
/// Two codes are never further apart than this, since at most 2^14 axes are encoded.
const WIDEST: f32 = 32_768.0;
/// A block is at least this wide if it can be, so that a query's scan of its hits is worth starting.
const LEAST_WIDTH: usize = 2048;

/// A part's points as codes.
#[derive(Clone)]
pub(super) struct Codes {
    pub codes: Buffer,
    pub measures: Buffer,
}

/// An encoding on the device. `shaders/screen/encode.wgsl` proves that it loses no neighbour.
#[derive(Clone)]
pub(super) struct Encoder {
    pub encoding: Arc<Encoding>,
    format: Format,
    centre: Buffer,
    basis: Buffer,
}

impl Encoder {
    pub fn new(session: &mut Session, format: Format, encoding: Arc<Encoding>) -> Result<Self> {
        let (words, mut centre) = (encoding.words(), encoding.centre.clone());
        centre.resize(4 * words, 0.0);
        let mut matrices = Vec::new();
        if let Some(basis) = &encoding.basis {
            matrices.resize(16 * format.chunks() * words, 0.0);
            for ((column, axis), &value) in basis.columns.indexed_iter() {
                matrices[16 * (column / 4 * words + axis / 4) + 4 * (column % 4) + axis % 4] = value;
            }
        }
        let centre = session.upload("centre", bytemuck::cast_slice(&centre))?;
        let basis = session.upload("basis", bytemuck::cast_slice::<f32, u32>(&matrices))?;
        Ok(Self { encoding, format, centre, basis })
    }

    /// Words of code a point, in whole vectors of two.
    pub fn words(&self) -> usize {
        self.encoding.words().next_multiple_of(2)
    }

    /// Codes to a unit of length. They use all of int8, which the CPU's may not.
    fn unit(&self) -> f32 {
        LARGEST_CODE / self.encoding.extent()
    }

    fn stretch(&self) -> f32 {
        self.encoding.basis.as_ref().map_or(1.0, |basis| (basis.stretch() as f32).next_up())
    }

    pub fn encode(&self, session: &mut Session, points: &mut PointSet) -> Result<()> {
        let (chunks, used_words, is_projected) =
            (self.format.chunks(), self.encoding.words(), self.encoding.basis.is_some());
        let error = 2.0
            * (self.format.dims + 1) as f32
            * f32::EPSILON
            * self.stretch()
            * ((4 * used_words) as f32).sqrt();
        let shader = shaders::encode(used_words * if is_projected { chunks } else { 1 });
        for part in points.slabs.iter_mut().flat_map(|slab| &mut slab.parts) {
            let len = part.positions.len();
            let Codes { codes, measures } = part.codes.insert(Codes {
                codes: Buffer::new("codes", len * self.words()),
                measures: Buffer::new("measures", 2 * len),
            });
            let params = EncodeParams {
                len: len as u32,
                chunks: chunks as u32,
                words: self.words() as u32,
                used_words: used_words as u32,
                extent: self.encoding.extent(),
                unit: self.unit(),
                projection_error: if is_projected { error } else { 0.0 },
            };
            let buffers = [
                ("points", &part.points),
                ("basis", &self.basis),
                ("centre", &self.centre),
                ("codes", codes),
                ("measures", measures),
            ];
            session.launch(&shader, &buffers, params, len.div_ceil(GROUP / 8))?;
        }
        Ok(())
    }

    pub fn tile_params(&self, has_heaps: bool) -> TileParams {
        // The real length between two points may be this many times the root of a kernel's result.
        let doubt = 1.0 + (self.format.dims + 8) as f32 * 2.0 * f32::EPSILON;
        let scale = self.unit() * self.stretch() * doubt;
        TileParams {
            vectors: self.words() as u32 / 2,
            scale,
            widest: WIDEST / self.unit() / self.stretch().max(1e-6),
            has_heaps: has_heaps.into(),
        }
    }
}

/// Cuts a screened walk into blocks that suit the pace, and whose hits each fit one buffer.
#[derive(Clone, Copy)]
pub(super) struct Tiling<'a> {
    pace: &'a Pace,
    /// Of code, a point.
    pub words: usize,
    /// No block has more, counting whole tiles.
    pub most_pairs: usize,
    pub most_slots: usize,
}

impl<'a> Tiling<'a> {
    pub fn new(session: &Session<'a>, encoder: &Encoder, queries: usize, len: usize) -> Self {
        let (pace, words, slots) = (&*session.context.pace, encoder.words(), queries.next_multiple_of(SIDE));
        let most_pairs = (32 * session.buffer_words()).min(MOST_GROUPS * SIDE * SIDE);
        let widest = Self {
            pace,
            words,
            most_pairs: most_pairs.min(slots * len.next_multiple_of(SIDE)),
            most_slots: slots,
        };
        // There is room for the pace to quicken.
        let most_pairs = widest.most_pairs.min(4 * widest.pairs()).max(SIDE * SIDE);
        Self { most_pairs, most_slots: whole_tiles(most_pairs / LEAST_WIDTH.min(len)).min(slots), ..widest }
    }

    /// The pairs that the next block should have.
    fn pairs(self) -> usize {
        (self.pace.budget() as u64 * self.pace.products_a_unit / self.words as u64)
            .min(self.most_pairs as u64) as usize
    }

    pub fn work(self, pairs: usize) -> usize {
        (pairs as u64 * self.words as u64 / self.pace.products_a_unit) as usize
    }

    /// Each block is sized when it is asked for. They are tall, since each query is one invocation when
    /// the hits are measured.
    pub fn blocks(
        self,
        [from, to]: [&'a Slab; 2],
        queries: &'a Queries,
        is_triangular: bool,
        has_heaps: bool,
    ) -> impl Iterator<Item = Block> + 'a {
        let height =
            move || whole_tiles(self.pairs() / LEAST_WIDTH.min(to.len).max(SIDE)).min(self.most_slots);
        let stripes = from.parts.iter().enumerate().flat_map(move |(query_part, part)| {
            pieces(queries.slots_of(&part.positions), height).map(move |slots| (query_part, slots))
        });
        stripes.flat_map(move |(query_part, slots)| {
            to.parts.iter().enumerate().flat_map(move |(part, searched)| {
                let (slots, Range { start, end }) = (slots.clone(), searched.positions.clone());
                let (height, end) = (
                    slots.len().next_multiple_of(SIDE),
                    if is_triangular { end.min(slots.end) } else { end },
                );
                // A query's reach narrows quickly at first, and the screen must hear of it.
                let mut widest = if has_heaps && part == 0 { SIDE / 4 } else { usize::MAX };
                let width = move || {
                    widest = widest.saturating_mul(4);
                    whole_tiles(self.pairs() / height).min(widest)
                };
                pieces(start..end, width).map(move |columns| {
                    // In a triangle, slots are positions, and those before the columns have nothing to do.
                    let first = if is_triangular { slots.start.max(columns.start) } else { slots.start };
                    Block { slots: first..slots.end, columns, query_part, part }
                })
            })
        })
    }
}

/// The tiles of a block: all that are dispatched, and those that have work.
pub(super) fn tiles(block: &Block, is_triangular: bool) -> [usize; 2] {
    let (down, across) = (block.slots.len().div_ceil(SIDE), block.columns.len().div_ceil(SIDE));
    let to_diagonal =
        |row: usize| (block.slots.start + (row + 1) * SIDE - block.columns.start).div_ceil(SIDE);
    [
        down * across,
        if is_triangular { (0..down).map(|row| to_diagonal(row).min(across)).sum() } else { down * across },
    ]
}

/// Rounds down, but not to nothing.
fn whole_tiles(len: usize) -> usize {
    (len / SIDE).max(1) * SIDE
}

/// Cuts a range into pieces, asking for the size of each in turn.
fn pieces(mut rest: Range<usize>, mut size: impl FnMut() -> usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = rest.start;
        (start < rest.end).then(|| {
            rest.start = rest.end.min(start + size());
            start..rest.start
        })
    })
}
