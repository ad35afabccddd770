//! Every shader: the files that it is made of, the type of its parameters, and how heavy it is.

pub(super) mod params;
mod source;

use std::marker::PhantomData;

use params::*;
use source::files;
pub(super) use source::{Binding, Source};

use super::format::{Format, Number, Route, halves};
use super::pace::WALK_WORK;
use crate::geometry::exact::TINY_LENGTH;
use crate::geometry::metric::Norm;

/// Invocations in a workgroup, except in the screen.
pub(super) const GROUP: usize = 64;
/// The most keys that one workgroup of the radix sort takes.
pub(super) const SORT_BLOCK: usize = 4096;
/// The runs of positions that are checked for lying in one cell.
pub(super) const CROWD_RUN: usize = 256;
/// The most buffers that a shader binds, which is what WebGPU promises.
pub(super) const MOST_BUFFERS: u32 = 8;

/// A shader whose parameters are a `P`.
pub(super) struct Shader<P> {
    pub source: Source,
    /// The work of one workgroup, in the unit of [`super::pace`].
    pub work: usize,
    params: PhantomData<P>,
}

impl<P> Shader<P> {
    fn light(source: Source) -> Self {
        Self::heavy(source, 1)
    }

    fn heavy(source: Source, work: usize) -> Self {
        Self { source, work: work.max(1), params: PhantomData }
    }
}

/// What a walk does with the points that it finds: a file in `shaders/jobs/`, and its parameters.
pub(super) trait WalkJob: Shared {
    /// Whether a query looks only at lower positions of its own slab.
    const IS_TRIANGULAR: bool = false;
    /// Whether each query's reach is the top of a heap, as in `shaders/jobs/heap.wgsl`.
    const KEEPS_HEAPS: bool = false;
    /// Whether it lists unsure pairs, as in `shaders/walk/unsure.wgsl`.
    const LEAVES_UNSURE: bool = false;

    fn add_to(&self, source: Source) -> Source;
}

impl WalkJob for CountParams {
    const LEAVES_UNSURE: bool = true;

    fn add_to(&self, source: Source) -> Source {
        // Up to 64, stopping early is cheaper than testing whether a whole node is within eps.
        source.flag("TAKES_WHOLE_NODES", self.enough > 64).with(files!["jobs/count"])
    }
}

impl WalkJob for WeighParams {
    const LEAVES_UNSURE: bool = true;

    fn add_to(&self, source: Source) -> Source {
        source.with(files!["jobs/weigh"])
    }
}

impl WalkJob for ListParams {
    fn add_to(&self, source: Source) -> Source {
        source.with(files!["jobs/list"])
    }
}

impl WalkJob for LinkParams {
    const IS_TRIANGULAR: bool = true;
    const LEAVES_UNSURE: bool = true;

    fn add_to(&self, source: Source) -> Source {
        source.with(files!["graph/forest", "graph/marks", "jobs/link"])
    }
}

impl WalkJob for SurveyParams {
    const IS_TRIANGULAR: bool = true;
    const LEAVES_UNSURE: bool = true;

    fn add_to(&self, source: Source) -> Source {
        source.with(files!["graph/forest", "jobs/survey"])
    }
}

impl WalkJob for BorderParams {
    const LEAVES_UNSURE: bool = true;

    fn add_to(&self, source: Source) -> Source {
        source.with(files!["graph/label", "jobs/border"])
    }
}

impl WalkJob for NearestParams {
    const KEEPS_HEAPS: bool = true;

    fn add_to(&self, source: Source) -> Source {
        source.with(files!["jobs/heap", "jobs/nearest"])
    }
}

impl WalkJob for SpanParams {
    const KEEPS_HEAPS: bool = true;

    fn add_to(&self, source: Source) -> Source {
        source.with(files!["members", "jobs/heap", "jobs/span"])
    }
}

/// What a node of the tree is given.
#[derive(Debug, Clone, Copy)]
pub(super) enum Summary {
    Box,
    Component,
    LowestCluster,
    Members,
}

fn with_chunks(entry: &'static str, format: Format) -> Source {
    let (width, number) = (format.width(), if format.number == Number::Fixed { "i32" } else { "f32" });
    let aliases = format_args!("alias Chunk = vec{width}<{number}>;\nalias Difference = vec{width}<f32>;");
    Source::new(entry).line(aliases).count("WIDTH", width)
}

fn with_distance(format: Format) -> Source {
    let source = match format.number {
        Number::Double => {
            let tiny_word = halves((4.0 * TINY_LENGTH * TINY_LENGTH).to_bits())[1];
            Source::new("main").count("TINY_WORD", tiny_word as usize).with(files!["numbers/double"])
        }
        Number::Float | Number::Fixed => with_chunks("main", format).with(files!["numbers/narrow"]),
    };
    let norm = match format.norm {
        Norm::Squared => files!["norms/squared"],
        Norm::Absolute => files!["norms/absolute"],
        Norm::Largest => files!["norms/largest"],
    };
    source.with(norm).with(files!["distance"])
}

/// How many times as long an operation takes as in f32.
fn slowness(format: Format) -> usize {
    if format.is_exact() { 16 } else { 1 }
}

pub(super) fn signature() -> Shader<SignatureParams> {
    Shader::light(Source::new("main").with(files!["signature"]))
}

pub(super) fn place() -> Shader<PlaceParams> {
    Shader::light(Source::new("main").with(files!["index/place"]))
}

pub(super) fn slabs(format: Format) -> Shader<SlabsParams> {
    Shader::light(with_chunks("main", format).with(files!["index/slabs"]))
}

pub(super) fn curve(format: Format, entry: &'static str) -> Shader<CurveParams> {
    let source = with_chunks(entry, format).count("DIMS", format.dims).count("RUN", CROWD_RUN);
    Shader::light(source.with(files!["index/curve"]))
}

pub(super) fn splits(format: Format, entry: &'static str) -> Shader<SplitsParams> {
    Shader::heavy(
        with_chunks(entry, format).with(files!["index/splits"]),
        if entry == "choose" { 4 } else { 1 },
    )
}

/// `items` is how many keys or counts a workgroup goes through.
pub(super) fn radix(entry: &'static str, items: usize) -> Shader<RadixParams> {
    Shader::heavy(Source::new(entry).with(files!["index/radix"]), items / GROUP)
}

pub(super) fn gather(format: Format) -> Shader<GatherParams> {
    Shader::light(with_chunks("main", format).with(files!["index/gather"]))
}

pub(super) fn summarise(format: Format, summary: Summary) -> Shader<SummariseParams> {
    // Only cliques depend on the norm, so the others share one shader.
    let any_norm = Format { norm: Norm::Largest, ..format };
    let (source, files): (_, &[_]) = match summary {
        Summary::Box => (with_distance(any_norm), &files!["index/boxes"]),
        Summary::Component => {
            (with_distance(format), &files!["graph/forest", "graph/marks", "index/components"])
        }
        Summary::LowestCluster => (Source::new("main"), &files!["index/lowest"]),
        Summary::Members => (with_distance(any_norm), &files!["members", "index/members"]),
    };
    let source = source.count("LEAF", format.leaf()).with(files!["index/summarise"]);
    Shader::heavy(source.with(files.iter().copied()), format.leaf() * format.chunks() / 8)
}

pub(super) fn walk<J: WalkJob>(format: Format, job: &J) -> Shader<WithJob<J>> {
    let source = with_distance(format).count("HELD", format.held()).flag("IS_SCREENED", format.is_screened());
    let source = source.with(files!["walk/query", "walk/main"]);
    let source = match format.route {
        Route::Alone => source.count("LEAF", format.leaf()).with(files!["walk/tree", "walk/alone"]),
        Route::Together => source.count("LEAF", format.leaf()).with(files!["walk/tree", "walk/together"]),
        Route::Screened => source.flag("IS_TRIANGULAR", J::IS_TRIANGULAR).with(files!["walk/screened"]),
    };
    let source = if J::LEAVES_UNSURE { source.with(files!["walk/unsure"]) } else { source };
    Shader::heavy(job.add_to(source), WALK_WORK * slowness(format))
}

pub(super) fn schedule(entry: &'static str) -> Shader<ScheduleParams> {
    Shader::light(Source::new(entry).with(files!["walk/schedule"]))
}

pub(super) fn describe() -> Shader<DescribeParams> {
    Shader::light(Source::new("main").with(files!["walk/describe"]))
}

/// `products` is how many products of a chunk with a word of the basis one point takes.
pub(super) fn encode(products: usize) -> Shader<EncodeParams> {
    Shader::heavy(Source::new("main").with(files!["screen/measure", "screen/encode"]), products / 32)
}

/// Its work is metered by the block.
pub(super) fn tile(is_triangular: bool) -> Shader<WithJob<TileParams>> {
    let source = Source::new("main").flag("IS_TRIANGULAR", is_triangular);
    Shader::light(source.with(files!["walk/query", "screen/measure", "screen/packed", "screen/tile"]))
}

pub(super) fn recount() -> Shader<LenParams> {
    Shader::light(Source::new("main").with(files!["graph/recount"]))
}

pub(super) fn cores() -> Shader<CoresParams> {
    Shader::light(Source::new("main").with(files!["graph/forest", "graph/cores"]))
}

pub(super) fn fragments(entry: &'static str) -> Shader<FragmentsParams> {
    Shader::light(Source::new(entry).with(files!["graph/forest", "graph/fragments"]))
}

pub(super) fn bridges() -> Shader<LenParams> {
    Shader::light(Source::new("main").with(files!["graph/forest", "graph/bridges"]))
}

pub(super) fn number() -> Shader<NumberParams> {
    Shader::light(Source::new("main").with(files!["graph/forest", "graph/label", "graph/number"]))
}

pub(super) fn waiting(entry: &'static str) -> Shader<LenParams> {
    Shader::light(Source::new(entry).with(files!["graph/forest", "graph/label", "graph/waiting"]))
}

pub(super) fn by_row() -> Shader<ByRowParams> {
    Shader::light(Source::new("main").with(files!["by_row"]))
}

pub(super) fn matrix(format: Format) -> Shader<MatrixParams> {
    Shader::heavy(with_distance(format).with(files!["matrix"]), format.chunks() * slowness(format) / 4)
}
