//! The bytes of an input, and the guard against a file that changes while it is mapped.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;

/// The least that a buffer grows by.
const LEAST_GROWTH: usize = 1 << 16;

static MAPPED: Mutex<Vec<MappedFile>> = Mutex::new(Vec::new());

struct MappedFile {
    path: PathBuf,
    /// Kept open, so that a new file under the same name, which does the map no harm, is not a change.
    file: File,
    stamp: (u64, Option<SystemTime>),
}

/// A file's size, and when it was last written.
fn stamp_of(file: &File) -> io::Result<(u64, Option<SystemTime>)> {
    file.metadata().map(|found| (found.len(), found.modified().ok()))
}

/// The bytes of a file or of standard input, with gzip undone.
pub fn contents(path: &Path) -> Result<Bytes> {
    let bytes = if path == "-" {
        ensure!(!io::stdin().is_terminal(), "nothing is piped in");
        read_all(io::stdin())?
    } else {
        let file = File::open(path)?;
        match file.metadata()? {
            found if found.is_dir() => bail!("it is a folder"),
            found if found.is_file() && found.len() > 0 => map(path, file)?,
            _ => read_all(file)?,
        }
    };
    if bytes.starts_with(b"\x1f\x8b\x08") {
        return read_all(flate2::bufread::MultiGzDecoder::new(&bytes[..]))
            .context("its gzip data is damaged");
    }
    Ok(bytes)
}

/// Grows by a sixteenth at a time. Doubling would ask for up to twice the memory that the data needs.
fn read_all(mut reader: impl Read) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    loop {
        let room = (bytes.len() / 16).max(LEAST_GROWTH);
        bytes.reserve_exact(room);
        if reader.by_ref().take(room as u64).read_to_end(&mut bytes)? < room {
            bytes.shrink_to_fit();
            return Ok(bytes.into());
        }
    }
}

fn map(path: &Path, file: File) -> io::Result<Bytes> {
    let stamp = stamp_of(&file)?;
    #[cfg(unix)]
    report_lost_pages();
    // SAFETY: the map is read-only, and this program never writes to its input. If another program does,
    // the run ends with an error, by `check_unchanged` or `report_lost_pages`, and its result is dropped.
    let map = unsafe { memmap2::Mmap::map(&file)? };
    let mapped = MappedFile { path: path.to_owned(), file, stamp };
    MAPPED.lock().unwrap_or_else(PoisonError::into_inner).push(mapped);
    Ok(Bytes::from_owner(map))
}

/// Fails if an input has been written to since it was opened, since the run may have read both versions.
pub fn check_unchanged() -> Result<()> {
    for MappedFile { path, file, stamp } in &*MAPPED.lock().unwrap_or_else(PoisonError::into_inner) {
        ensure!(
            stamp_of(file).is_ok_and(|now| now == *stamp),
            "{} changed during the run; run again once it is complete",
            path.display()
        );
    }
    Ok(())
}

/// Reading a mapped page that the file no longer has raises SIGBUS, which would kill the process.
#[cfg(unix)]
fn report_lost_pages() {
    extern "C" fn on_bus_error(_: libc::c_int) {
        crate::output::abandon(format_args!(
            "the input changed during the run, or its disk failed; run again once it is complete"
        ))
    }
    // SAFETY: the signal comes from a plain read of the map, so the thread is not inside the allocator or
    // the C library's exit. The handler never returns to that read.
    unsafe { libc::signal(libc::SIGBUS, on_bus_error as *const () as libc::sighandler_t) };
}
