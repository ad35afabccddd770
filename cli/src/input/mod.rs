//! Reading: every format becomes a [`Table`].

mod arrays;
pub mod las;
mod laz;
mod npy;
pub mod parquet;
mod pcd;
pub mod ply;
pub mod records;
pub mod text;

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::ArrayRef;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use corescan::Points;
use ndarray::Array2;
use rayon::prelude::*;

pub use self::arrays::Cells;
use crate::args::InputArgs;
use crate::format::Format;

/// A column as options name it. Each element of a list or array field is one.
#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    /// Whether it holds numbers, and so is a coordinate unless the user says otherwise.
    pub is_numeric: bool,
}

/// What the columns of an input mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Every column is a coordinate.
    Matrix,
    /// The coordinates are x, y and z.
    Cloud,
    /// Columns can be anything.
    Table,
}

/// Rows and columns, divided into parts that can be read in parallel.
pub trait Table: Sync {
    fn shape(&self) -> Shape;

    fn columns(&self) -> &[Column];

    /// The first row of each part, then the number of rows.
    fn starts(&self) -> &[usize];

    /// The given columns, which all differ, of all rows. A missing value is NaN.
    fn numbers(&self, columns: &[usize]) -> Result<Points<'_>>;

    /// Visits the text of one column in each row of a part. A missing value is empty.
    fn texts(&self, part: usize, column: usize, visit: &mut dyn FnMut(&[u8])) -> Result<()>;

    /// The fields as typed arrays, for output in another format. `numeric` columns are known to be numbers.
    fn typed(&self, numeric: &[usize]) -> Result<Typed<'_>>;

    fn rows(&self) -> usize {
        self.starts().last().copied().unwrap_or(0)
    }

    fn parts(&self) -> usize {
        self.starts().len() - 1
    }

    /// Where a row is, for messages.
    fn locate(&self, row: usize) -> String {
        format!("row {row}")
    }

    /// Where a cell is, for messages.
    fn locate_cell(&self, row: usize, column: usize) -> String {
        format!("{}, column '{}'", self.locate(row), self.columns()[column].name)
    }
}

/// A table's fields, and a reader of their arrays in one part.
pub struct Typed<'a> {
    pub schema: SchemaRef,
    pub read: Box<dyn Fn(usize) -> Result<Vec<ArrayRef>> + Sync + 'a>,
}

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
            let bytes = contents(&args.input)?;
            let format = args.format.or(Format::of_contents(&bytes)).or(Format::of_name(&args.input));
            let format = format.unwrap_or(Format::Text);
            ensure!(
                format.is_text() || !args.text.is_given(),
                "the options for text tables do not apply to this format"
            );
            anyhow::Ok(match format {
                Format::Csv | Format::Tsv | Format::Text => {
                    Self::Text(text::TextTable::new(bytes, &args.text, args.skip_invalid)?)
                }
                Format::Parquet => Self::Parquet(parquet::ParquetTable::new(bytes)?),
                Format::Las | Format::Laz => Self::Las(Box::new(las::LasFile::new(bytes)?)),
                Format::Npy => Self::Records(npy::read(bytes)?),
                Format::Ply => Self::Records(ply::read(bytes)?),
                Format::Pcd => Self::Records(pcd::read(bytes)?),
                Format::Kitti => Self::Records(records::read_kitti(bytes, &args.input)?),
            })
        };
        open().with_context(|| format!("cannot read {}", args.name()))
    }

    /// Opens a .npy file.
    pub fn open_npy(path: &Path) -> Result<Self> {
        let records = contents(path).and_then(npy::read);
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

    /// What the reader decided or passed over, for the summary.
    pub fn notes(&self) -> Vec<String> {
        match self {
            Self::Text(table) => table.notes.clone(),
            Self::Parquet(_) => Vec::new(),
            Self::Las(file) => file.records.notes(),
            Self::Records(records) => records.notes(),
        }
    }
}

/// The bytes of a file or of standard input, with gzip undone.
fn contents(path: &Path) -> Result<Bytes> {
    fn read_all(mut reader: impl Read) -> Result<Bytes> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        bytes.shrink_to_fit();
        Ok(bytes.into())
    }
    let bytes = if path == "-" {
        ensure!(!std::io::stdin().is_terminal(), "nothing is piped in");
        read_all(std::io::stdin())?
    } else {
        let file = File::open(path)?;
        match file.metadata()? {
            found if found.is_dir() => bail!("it is a folder"),
            found if found.is_file() && found.len() > 0 => {
                // SAFETY: the map is read-only, and this program never writes to its input. As with any
                // mapped file, another program must not shorten or rewrite it during the run.
                Bytes::from_owner(unsafe { memmap2::Mmap::map(&file)? })
            }
            _ => read_all(file)?,
        }
    };
    if bytes.starts_with(b"\x1f\x8b\x08") {
        return read_all(flate2::bufread::MultiGzDecoder::new(&bytes[..]))
            .context("its gzip data is damaged");
    }
    Ok(bytes)
}

/// The running totals of the parts' row counts, as [`Table::starts`] gives them.
fn starts_of(counts: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0];
    counts.into_iter().for_each(|count| starts.push(starts[starts.len() - 1] + count));
    starts
}

/// A matrix whose rows `fill` writes, part by part in parallel. Of several errors the first is returned.
fn fill_parts<T: Copy + Default + Send>(
    starts: &[usize],
    columns: usize,
    fill: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<Array2<T>> {
    let rows = starts[starts.len() - 1];
    ensure!(rows <= corescan::MAX_ROWS, corescan::Error::TooManyRows(rows));
    let mut values = vec![T::default(); rows * columns];
    let mut rest = &mut values[..];
    let split =
        |pair: &[usize]| rest.split_off_mut(..(pair[1] - pair[0]) * columns).expect("parts cover the rows");
    let parts: Vec<&mut [T]> = starts.windows(2).map(split).collect();
    let parts = parts.into_par_iter().enumerate().filter(|(_, out)| !out.is_empty());
    parts.find_map_first(|(part, out)| fill(part, out).err()).map_or(Ok(()), Err)?;
    Ok(Array2::from_shape_vec((rows, columns), values)?)
}

/// An integer as f64, or the reason why it is refused.
fn exactly(value: i128) -> Result<f64, String> {
    let widened = value as f64;
    if widened as i128 == value {
        Ok(widened)
    } else {
        Err(format!("{value} is an integer that f64 cannot hold exactly"))
    }
}

/// The name of a column that has none.
fn numbered_name(column: usize) -> String {
    format!("x{column}")
}

/// The name of one of a field's `count` elements.
fn element_name(field: &str, element: usize, count: usize) -> String {
    if count == 1 { field.to_owned() } else { format!("{field}[{element}]") }
}
