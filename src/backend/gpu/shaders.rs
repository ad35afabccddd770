//! Every shader, put together from the files in `shaders/` and a few constants.

use std::fmt::Write;

use super::cooperative::Shape;
use super::lanes::{Format, Number, Route};
use crate::geometry::metric::Norm;

/// Invocations in a workgroup, except in the screen.
pub(super) const GROUP: usize = 64;
/// Keys that one workgroup of the radix sort takes.
pub(super) const SORT_BLOCK: usize = 4096;
/// The runs of positions that are checked for lying in one cell.
pub(super) const CROWD_RUN: usize = 256;

/// The most buffers that a shader binds.
pub(super) const MOST_BUFFERS: u32 = 13;

macro_rules! files {
    ($($name:literal),*) => { [$(File($name, include_str!(concat!("../../shaders/", $name, ".wgsl")))),*] };
}

/// A name and its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct File(&'static str, &'static str);

impl std::hash::Hash for File {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Shader {
    header: String,
    files: Vec<File>,
    pub entry: &'static str,
}

pub(super) struct Binding {
    pub name: &'static str,
    pub is_read_only: bool,
}

/// What a walk does: a file in `shaders/jobs/`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Task {
    Count { takes_whole_nodes: bool },
    Weigh,
    Link,
    Border,
    Nearest,
    Span,
    Survey,
}

impl Task {
    /// Whether a query looks only at lower positions.
    pub fn is_triangular(self) -> bool {
        matches!(self, Self::Link | Self::Survey)
    }

    /// Whether each query's reach is the top of a heap, as in `shaders/jobs/heap.wgsl`.
    pub fn keeps_heaps(self) -> bool {
        matches!(self, Self::Nearest | Self::Span)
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

impl Shader {
    fn new(entry: &'static str) -> Self {
        Self { header: String::new(), files: files!["status"].into(), entry }
    }

    fn with<const N: usize>(mut self, files: [File; N]) -> Self {
        self.files.extend(files);
        self
    }

    fn line(mut self, line: std::fmt::Arguments) -> Self {
        _ = writeln!(self.header, "{line}");
        self
    }

    fn count(self, name: &str, value: usize) -> Self {
        self.line(format_args!("const {name} = {value}u;"))
    }

    fn flag(self, name: &str, value: bool) -> Self {
        self.line(format_args!("const {name} = {value};"))
    }

    fn chunks(self, format: Format) -> Self {
        let (width, lane) = (format.width(), if format.number == Number::Fixed { "i32" } else { "f32" });
        let aliases = format_args!("alias Chunk = vec{width}<{lane}>;\nalias Span = vec{width}<f32>;");
        self.line(aliases).count("WIDTH", width)
    }

    fn arithmetic(self, format: Format, norm: Norm) -> Self {
        let shader = self.flag("IS_SQUARED", norm == Norm::Squared).flag("IS_LARGEST", norm == Norm::Largest);
        match format.number {
            Number::Double => shader.with(files!["lanes/double"]),
            Number::Float | Number::Fixed => shader.chunks(format).with(files!["lanes/narrow"]),
        }
    }

    pub fn curve(format: Format, entry: &'static str) -> Self {
        Self::new(entry)
            .chunks(format)
            .count("DIMS", format.dims)
            .count("RUN", CROWD_RUN)
            .with(files!["index/curve"])
    }

    pub fn splits(format: Format, entry: &'static str) -> Self {
        Self::new(entry).chunks(format).with(files!["index/splits"])
    }

    pub fn gather(format: Format) -> Self {
        Self::new("main").chunks(format).with(files!["index/gather"])
    }

    pub fn radix(entry: &'static str) -> Self {
        Self::new(entry).count("BLOCK", SORT_BLOCK).with(files!["index/radix"])
    }

    pub fn summarise(format: Format, summary: Summary) -> Self {
        let shader = Self::new("main").count("LEAF", format.leaf()).with(files!["index/summarise"]);
        match summary {
            // Boxes are the same under every norm.
            Summary::Box => shader.arithmetic(format, Norm::Largest).with(files!["index/boxes"]),
            Summary::Component => {
                shader.arithmetic(format, format.norm).with(files!["cores", "forest", "index/components"])
            }
            Summary::LowestCluster => shader.with(files!["cores", "index/lowest"]),
            Summary::Members => {
                shader.arithmetic(format, Norm::Largest).with(files!["members", "index/members"])
            }
        }
    }

    pub fn walk(format: Format, task: Task) -> Self {
        let shader = Self::new("main").arithmetic(format, format.norm).count("HELD", format.held());
        let shader = shader.flag("IS_SCREENED", format.route == Route::Screened).with(files![
            "walk/query",
            "walk/queue",
            "walk/main"
        ]);
        let shader = match format.route {
            Route::Alone => shader.count("LEAF", format.leaf()).with(files!["walk/tree", "walk/alone"]),
            Route::Together => shader.count("LEAF", format.leaf()).with(files!["walk/tree", "walk/together"]),
            Route::Screened => {
                shader.flag("IS_TRIANGULAR", task.is_triangular()).with(files!["walk/screened"])
            }
        };
        match task {
            Task::Count { takes_whole_nodes } => {
                shader.flag("TAKES_WHOLE_NODES", takes_whole_nodes).with(files!["jobs/count"])
            }
            Task::Weigh => shader.with(files!["jobs/weigh"]),
            Task::Link => shader.with(files!["cores", "forest", "jobs/link"]),
            Task::Border => shader.with(files!["cores", "jobs/border"]),
            Task::Nearest => shader.with(files!["jobs/heap", "jobs/nearest"]),
            Task::Span => shader.with(files!["members", "jobs/heap", "jobs/span"]),
            Task::Survey => shader.with(files!["forest", "jobs/survey"]),
        }
    }

    pub fn seal() -> Self {
        Self::new("main").with(files!["seal"])
    }

    pub fn deal() -> Self {
        Self::new("main").with(files!["walk/queue", "walk/deal"])
    }

    pub fn flatten() -> Self {
        Self::new("main").with(files!["forest", "flatten"])
    }

    pub fn encode() -> Self {
        Self::new("main").with(files!["screen/encode"])
    }

    pub fn screen(is_triangular: bool, shape: Option<Shape>) -> Self {
        let shader = match shape {
            Some(Shape { side }) => Self::new("main")
                .line(format_args!("enable f16, wgpu_cooperative_matrix;"))
                .line(format_args!("alias Left = coop_mat{side}x{side}<f16, A>;"))
                .line(format_args!("alias Right = coop_mat{side}x{side}<f16, B>;"))
                .line(format_args!("alias Products = coop_mat{side}x{side}<f32, C>;"))
                .count("SHAPE", side as usize)
                .with(files!["screen/cooperative"]),
            None => Self::new("main").with(files!["screen/packed"]),
        };
        shader.flag("IS_TRIANGULAR", is_triangular).with(files!["walk/query", "screen/tile"])
    }

    pub fn waiting(entry: &'static str) -> Self {
        Self::new(entry).with(files!["cores", "forest", "screen/waiting"])
    }

    pub fn matrix(format: Format) -> Self {
        Self::new("main").arithmetic(format, format.norm).with(files!["matrix"])
    }

    /// The source, with its storage buffers numbered in the order that they are declared.
    pub fn assemble(&self) -> (String, Vec<Binding>) {
        let (mut source, mut bindings) = (self.header.clone(), Vec::new());
        for line in self.files.iter().flat_map(|file| file.1.lines()) {
            let declared =
                line.strip_prefix("var<storage, ").and_then(|rest| rest.split_once(':')?.0.split_once("> "));
            if let Some((access, name)) = declared {
                _ = write!(source, "@group(0) @binding({}) ", bindings.len());
                bindings.push(Binding { name, is_read_only: access == "read" });
            }
            _ = writeln!(source, "{line}");
        }
        (source, bindings)
    }
}
