//! The structs that the host and the shaders share. Their fields are explained in the WGSL, and a test
//! compares the two layouts.

use bytemuck::Pod;

/// A number in a struct: its name, its offset in bytes and its type.
#[cfg(test)]
pub(in crate::backend::gpu) type Field = (&'static str, usize, &'static str);

pub(in crate::backend::gpu) trait Shared: Pod {
    #[cfg(test)]
    fn fields() -> Vec<Field>;
}

macro_rules! shared {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub(in crate::backend::gpu) struct $name {
            $(pub $field: $type),*
        }

        impl Shared for $name {
            #[cfg(test)]
            fn fields() -> Vec<Field> {
                vec![$((stringify!($field), std::mem::offset_of!(Self, $field), stringify!($type))),*]
            }
        }
    )*};
}

shared! {
    /// `status.wgsl`.
    Status {
        signed: u32, is_cut_short: u32, is_too_crowded: u32, is_too_unsure: u32, tested_low: u32,
        tested_high: u32, unsure: u32, collected: u32, blocks: u32, head: u32, taken: u32, tail: u32
    }
    /// How every shader's `Params` starts. The structs below are what follows it.
    Header { first_group: u32, two: u32 }

    /// `signature.wgsl`.
    SignatureParams { signature: u32 }
    /// For the shaders that need only the number of their items.
    LenParams { len: u32 }
    /// `matrix.wgsl`.
    MatrixParams { rows: u32, columns: u32, chunks: u32 }
    /// `by_row.wgsl`.
    ByRowParams { len: u32, first_row: u32, row_count: u32 }

    /// `index/place.wgsl`.
    PlaceParams {
        len: u32, first_point: u32, first_row: u32, columns: u32, stride: u32, is_scaled: u32,
        has_row_factors: u32, factor: f32, denormal_factor: f32
    }
    /// `index/slabs.wgsl`.
    SlabsParams { len: u32, chunks: u32, slabs: u32 }
    /// An item of `cuts` in `index/slabs.wgsl`.
    Cut { axis: u32, value: f32, row: u32 }
    /// `index/curve.wgsl`.
    CurveParams {
        len: u32, levels: u32, half: u32, cells_a_unit: f32, corner_x: f32, corner_y: f32, corner_z: f32,
        most_crowds: u32
    }
    /// `index/splits.wgsl`.
    SplitsParams { len: u32, chunks: u32, dims: u32, height: u32 }
    /// `index/radix.wgsl`.
    RadixParams { len: u32, block_len: u32, blocks: u32, blocks_a_segment: u32, shift: u32 }
    /// `index/gather.wgsl`.
    GatherParams { len: u32, chunks: u32 }
    /// `index/summarise.wgsl`.
    SummariseParams { len: u32, leaves: u32, chunks: u32, bottom: u32, top: u32, inside_low: u32, inside_high: u32 }

    /// `walk/query.wgsl`, up to the job's own.
    WalkParams {
        inside_low: u32, inside_high: u32, outside_low: u32, outside_high: u32, len: u32, leaves: u32,
        chunks: u32, queries: u32, first_query: u32, is_listed: u32, is_own: u32, first_slot: u32, slots: u32,
        first_column: u32, end_column: u32, first_point: u32, first_query_point: u32, fuel: u32,
        places_at: u32, ring_at: u32, ring_mask: u32, unsure_room: u32
    }
    /// `walk/schedule.wgsl`.
    ScheduleParams { block: u32, groups: u32, tiles: u32 }
    /// `walk/describe.wgsl`.
    DescribeParams { first_pair: u32, len: u32, has_tags: u32 }

    /// `jobs/count.wgsl`.
    CountParams { enough: u32 }
    /// `jobs/weigh.wgsl`.
    WeighParams { enough_low: u32, enough_high: u32 }
    /// `jobs/list.wgsl`.
    ListParams { first_position: u32 }
    /// `jobs/link.wgsl`.
    LinkParams { first_query_node: u32 }
    /// `jobs/survey.wgsl`.
    SurveyParams { enough: u32, waiting_room: u32 }
    /// `jobs/border.wgsl`.
    BorderParams { lowest: u32 }
    /// `jobs/nearest.wgsl`.
    NearestParams { capacity: u32, first_position: u32 }
    /// `jobs/span.wgsl`.
    SpanParams { capacity: u32, first_position: u32, margin_slope: f32, margin_offset: f32 }

    /// `screen/encode.wgsl`.
    EncodeParams { len: u32, chunks: u32, words: u32, used_words: u32, extent: f32, unit: f32, projection_error: f32 }
    /// `screen/tile.wgsl`.
    TileParams { vectors: u32, scale: f32, widest: f32, has_heaps: u32 }

    /// `graph/cores.wgsl`.
    CoresParams { len: u32, core_count: u32, company_count: u32 }
    /// `graph/fragments.wgsl`.
    FragmentsParams { len: u32, keeps_single_points: u32 }
    /// `graph/number.wgsl`.
    NumberParams { len: u32, merged: u32 }
}

/// All of `Params` in `walk/query.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed)]
pub(in crate::backend::gpu) struct WithJob<J> {
    pub walk: WalkParams,
    pub job: J,
}

impl<J: Shared> Shared for WithJob<J> {
    #[cfg(test)]
    fn fields() -> Vec<Field> {
        let moved = |(name, offset, kind)| (name, size_of::<WalkParams>() + offset, kind);
        WalkParams::fields().into_iter().chain(J::fields().into_iter().map(moved)).collect()
    }
}
