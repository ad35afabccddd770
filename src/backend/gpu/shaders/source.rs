//! A shader's text, put together from files in `shaders/` and a few constants.

use std::fmt::Write;

/// The files of these names in `shaders/`.
macro_rules! files {
    ($($name:literal),*) => {
        [$($crate::backend::gpu::shaders::source::File {
            name: $name,
            text: include_str!(concat!("../../../../shaders/", $name, ".wgsl")),
        }),*]
    };
}

pub(super) use files;

#[derive(Debug, Clone, Copy, Eq)]
pub(super) struct File {
    pub name: &'static str,
    pub text: &'static str,
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::hash::Hash for File {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct Source {
    header: String,
    files: Vec<File>,
    pub entry: &'static str,
}

pub(in crate::backend::gpu) struct Binding {
    pub name: &'static str,
    pub is_read_only: bool,
}

impl Source {
    pub(super) fn new(entry: &'static str) -> Self {
        Self { header: String::new(), files: files!["status"].into(), entry }
    }

    pub(super) fn with(mut self, files: impl IntoIterator<Item = File>) -> Self {
        self.files.extend(files);
        self
    }

    pub(super) fn line(mut self, line: std::fmt::Arguments) -> Self {
        _ = writeln!(self.header, "{line}");
        self
    }

    pub(super) fn count(self, name: &str, value: usize) -> Self {
        self.line(format_args!("const {name} = {value}u;"))
    }

    pub(super) fn flag(self, name: &str, value: bool) -> Self {
        self.line(format_args!("const {name} = {value};"))
    }

    /// The file that does the work, which comes last, and the entry point.
    pub fn label(&self) -> String {
        format!("{} {}", self.files.last().map_or("", |file| file.name), self.entry)
    }

    #[cfg(test)]
    pub fn file_names(&self) -> impl Iterator<Item = &'static str> {
        self.files.iter().map(|file| file.name)
    }

    /// The text, with its storage buffers numbered in the order that they are declared.
    pub fn assemble(&self) -> (String, Vec<Binding>) {
        let (mut text, mut bindings) = (self.header.clone(), Vec::new());
        for line in self.files.iter().flat_map(|file| file.text.lines()) {
            let declared =
                line.strip_prefix("var<storage, ").and_then(|rest| rest.split_once(':')?.0.split_once("> "));
            if let Some((access, name)) = declared {
                _ = write!(text, "@group(0) @binding({}) ", bindings.len());
                bindings.push(Binding { name, is_read_only: access == "read" });
            }
            _ = writeln!(text, "{line}");
        }
        (text, bindings)
    }
}
