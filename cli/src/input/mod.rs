//! Reading: every format becomes a [`Table`].

mod arrays;
mod crs;
pub mod las;
mod npy;
pub mod parquet;
mod pcd;
pub mod ply;
mod raw;
pub mod records;
mod source;
mod table;
pub mod text;

use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use self::arrays::Cells;
pub use self::source::check_unchanged;
pub use self::table::{Column, LengthUnit, Role, Shape, Table, Unit, numbered_name};
use crate::args::InputArgs;
use crate::format::{Format, extension};

/// An open input. Writers match on it to copy what they can without decoding it.
pub enum Input {
    Text(text::TextTable),
    Parquet(parquet::ParquetTable),
    Las(Box<las::LasFile>),
    Records(records::Records),
}

impl Input {
    pub fn open(args: &InputArgs) -> Result<Self> {
        let open = || {
            let bytes = source::contents(&args.input)?;
            let format = args.format.or(Format::of_contents(&bytes)).or(Format::of_name(&args.input));
            let format = format.unwrap_or(if args.width.is_some() { Format::Bin } else { Format::Text });
            ensure!(
                format.is_text() || !args.text.is_given(),
                "the options for text tables do not apply to this format"
            );
            ensure!(format == Format::Bin || args.width.is_none(), "--width applies only to a .bin file");
            anyhow::Ok(match format {
                Format::Csv | Format::Tsv | Format::Text => {
                    let extension = extension(&args.input);
                    Self::Text(text::TextTable::new(bytes, &extension, &args.text, args.skip_invalid)?)
                }
                Format::Parquet => Self::Parquet(parquet::ParquetTable::new(bytes)?),
                Format::Las | Format::Laz => Self::Las(Box::new(las::LasFile::new(bytes)?)),
                Format::Npy => Self::Records(npy::read(bytes)?),
                Format::Ply => Self::Records(ply::read(bytes)?),
                Format::Pcd => Self::Records(pcd::read(bytes)?),
                Format::Bin => Self::Records(raw::read(bytes, &args.input, args.width)?),
            })
        };
        open().with_context(|| format!("cannot read {}", args.name()))
    }

    /// Opens a .npy file.
    pub fn open_npy(path: &Path) -> Result<Self> {
        let records = source::contents(path).and_then(npy::read);
        records.map(Self::Records).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn table(&self) -> &dyn Table {
        match self {
            Self::Text(table) => table,
            Self::Parquet(table) => table,
            Self::Las(file) => &file.records,
            Self::Records(records) => records,
        }
    }
}
