//! Feeds any bytes to the command's own parsers. A file may be refused, but may not cause a panic, and every
//! way of reading one that opens must give the same number of rows.

#![no_main]
// The modules come whole from the command, which uses more of them than this does.
#![allow(dead_code, unused_imports)]

#[path = "../src/format.rs"]
mod format;
#[path = "../src/panics.rs"]
mod panics;
#[path = "../src/words.rs"]
mod words;

#[path = "../src/input"]
mod input {
    pub mod arrays;
    mod crs;
    #[path = "parquet/dremio.rs"]
    pub mod dremio;
    pub mod las;
    pub mod npy;
    pub mod pcd;
    pub mod ply;
    pub mod raw;
    pub mod records;
    pub mod table;
    pub mod text;
}

use bytes::Bytes;

use crate::format::Format;
use crate::input::arrays::Cells;
use crate::input::table::{Role, Table};
use crate::input::text::{TextArgs, TextTable};

/// Columns past this many add time and no coverage.
const MOST_COLUMNS: usize = 40;

libfuzzer_sys::fuzz_target!(init: start(), |data: &[u8]| {
    if let Some((&options, file)) = data.split_last()
        && let Ok(table) = open(Bytes::copy_from_slice(file), options)
    {
        read_every_way(&*table);
    }
});

fn start() {
    // libFuzzer's hook would stop at panics in other libraries' decoders, which the command turns into errors.
    std::panic::set_hook(Box::new(|panic| {
        if panic.location().is_some_and(|place| !place.file().contains("registry")) {
            eprintln!("{panic}");
        }
    }));
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
}

/// The bits of `options` stand for the command's options.
fn open(file: Bytes, options: u8) -> anyhow::Result<Box<dyn Table>> {
    let is_set = |bit: u8| options >> bit & 1 != 0;
    Ok(match Format::of_contents(&file) {
        Some(Format::Npy) => Box::new(input::npy::read(file)?),
        Some(Format::Ply) => Box::new(input::ply::read(file)?),
        Some(Format::Pcd) => Box::new(input::pcd::read(file)?),
        Some(Format::Las) => Box::new(input::las::LasFile::new(file)?.records),
        Some(_) => {
            anyhow::bail!("of Parquet, only this is parsed here: {:?}", input::dremio::mended(&file[4..]))
        }
        None if options == u8::MAX => Box::new(input::raw::read(file, "scan.bin".as_ref(), None)?),
        None => {
            let args = TextArgs {
                delimiter: [None, Some(b','), Some(b';'), Some(b' ')][usize::from(options & 3)],
                decimal: is_set(2).then_some(b','),
                header: is_set(3),
                no_header: is_set(4) && !is_set(3),
                skip_lines: is_set(5).then_some(1),
            };
            Box::new(TextTable::new(file, if is_set(6) { "pts" } else { "csv" }, &args, is_set(7))?)
        }
    })
}

fn read_every_way(table: &dyn Table) {
    let columns = 0..table.columns().len().min(MOST_COLUMNS);
    let mut numeric = Vec::from_iter(columns.clone().filter(|&at| table.columns()[at].role == Role::Number));
    match table.numbers(&numeric) {
        Ok(points) => assert_eq!(points.rows(), table.rows()),
        Err(_) => numeric.clear(),
    }
    for part in 0..table.parts() {
        let rows = table.starts()[part + 1] - table.starts()[part];
        for column in columns.clone() {
            let mut count = 0;
            if table.keys(part, column, &mut |_| count += 1).is_ok() {
                assert_eq!(count, rows);
            }
        }
        if table.columns().len() <= MOST_COLUMNS
            && let Ok(typed) = table.typed(&numeric)
        {
            // A table that has been given types has been checked, so its output cannot fail on a value.
            for (array, field) in (typed.read)(part).unwrap().iter().zip(typed.schema.fields()) {
                assert_eq!((array.len(), array.data_type()), (rows, field.data_type()));
                assert!(field.is_nullable() || array.null_count() == 0);
                let _ = Cells::visit(array, &mut |_| {});
            }
        }
    }
}
