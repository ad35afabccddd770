//! File formats, and the names that stand for them.

use std::path::Path;

/// The format of an input or of the labelled output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Tsv,
    /// Delimited text of any kind.
    #[value(alias = "txt")]
    Text,
    #[value(alias = "pq")]
    Parquet,
    Npy,
    Las,
    Laz,
    Ply,
    Pcd,
    /// Rows of 32-bit floats with no header.
    #[value(alias = "kitti")]
    Bin,
}

impl Format {
    /// The format that a file's name asks for.
    pub fn of_name(path: &Path) -> Option<Self> {
        clap::ValueEnum::from_str(&extension(path), true).ok()
    }

    /// The format that a file's first bytes prove.
    pub fn of_contents(bytes: &[u8]) -> Option<Self> {
        // A table's first column could be named "ply", so the next word must fit too.
        if let Some(rest @ [b'\r' | b'\n', ..]) = bytes.strip_prefix(b"ply")
            && ["format ", "comment", "obj_info"]
                .iter()
                .any(|word| rest.trim_ascii_start().starts_with(word.as_bytes()))
        {
            return Some(Self::Ply);
        }
        let signatures: [(&[u8], Self); 4] = [
            (b"PAR1\x15", Self::Parquet),
            (b"\x93NUMPY", Self::Npy),
            (b"LASF", Self::Las),
            (b"# .PCD", Self::Pcd),
        ];
        signatures.iter().find(|(signature, _)| bytes.starts_with(signature)).map(|&(_, format)| format)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Text)
    }
}

pub fn is_gzip_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The extension in lower case, before any `.gz`.
pub fn extension(path: &Path) -> String {
    let path = if is_gzip_name(path) { path.with_extension("") } else { path.to_owned() };
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
