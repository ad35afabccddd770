//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, PoisonError};

use anyhow::{Context, Result, ensure};
use same_file::Handle;
use tempfile::TempPath;

/// The temporary files that a signal must remove.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file under a temporary name. Dropping it leaves whatever had the real name as it was.
pub struct OutputFile {
    name: PathBuf,
    /// The name with links followed.
    pub target: PathBuf,
    file: File,
    /// None for a device or a named pipe, which cannot be replaced.
    temporary: Option<TempPath>,
}

impl OutputFile {
    pub fn create(path: &Path, input: &Path) -> Result<Self> {
        Self::open(path, input).with_context(|| format!("cannot write {}", path.display()))
    }

    fn open(path: &Path, input: &Path) -> Result<Self> {
        let (name, old) = (path.to_owned(), path.metadata().ok());
        ensure!(
            !old.as_ref().is_some_and(|old| old.is_dir()) && !name.to_string_lossy().ends_with('/'),
            "it is a folder"
        );
        if is_device(path) {
            return Ok(Self {
                target: name.clone(),
                name,
                file: File::options().write(true).open(path)?,
                temporary: None,
            });
        }
        let target = path.canonicalize().or_else(|_| {
            let path = std::path::absolute(path)?;
            let (folder, name) = path.parent().zip(path.file_name()).context("it names no file")?;
            anyhow::Ok(folder.canonicalize().context("its folder cannot be reached")?.join(name))
        })?;
        ensure!(!is_input(Handle::from_path(&target), input), "it is the input; choose another name");
        ensure!(!old.as_ref().is_some_and(|old| old.permissions().readonly()), "it is read-only");

        static HANDLER: Once = Once::new();
        HANDLER.call_once(clean_up_on_signals);
        let mut unfinished = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
        // Made as any new file is, so that the umask sets its permissions.
        let made = tempfile::Builder::new()
            .prefix(".corescan-")
            .suffix(".tmp")
            .make_in(target.parent().unwrap_or(&target), |path| File::create_new(path));
        let (file, temporary) = made?.into_parts();
        unfinished.push(temporary.to_path_buf());
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok(Self { name, target, file, temporary: Some(temporary) })
    }

    pub fn fill(&mut self, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, &self.file);
        write(&mut out)
            .and_then(|()| Ok(out.flush()?))
            .with_context(|| format!("cannot write {}", self.name.display()))
    }

    /// Gives the file its real name.
    pub fn commit(self) -> Result<()> {
        drop(self.file);
        let renamed = self.temporary.map_or(Ok(()), |temporary| temporary.persist(&self.target));
        renamed.map_err(io::Error::from).with_context(|| format!("cannot write {}", self.name.display()))
    }
}

/// Whether a path leads to something like /dev/null or a named pipe.
pub fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether a file is the input under any name, or is what standard input was redirected from.
pub fn is_input(file: io::Result<Handle>, input: &Path) -> bool {
    let input = match input {
        _ if input == "-" => Handle::stdin().ok(),
        // Opening a named pipe would use it up.
        _ => input.is_file().then(|| Handle::from_path(input).ok()).flatten(),
    };
    let is_regular = |handle: &Handle| handle.as_file().metadata().is_ok_and(|found| found.is_file());
    input.filter(is_regular).is_some_and(|input| file.is_ok_and(|file| file == input))
}

fn clean_up_on_signals() {
    // SAFETY: ignoring a signal runs no code.
    #[cfg(unix)]
    let ignore = |&signal: &i32| unsafe { libc::signal(signal, libc::SIG_IGN) } == libc::SIG_IGN;
    // Signals that were ignored already, as under nohup, must stay so.
    #[cfg(unix)]
    let ignored: Vec<i32> = [libc::SIGHUP, libc::SIGINT].into_iter().filter(ignore).collect();
    // A limit on file size then fails the write, as a full disk does.
    #[cfg(unix)]
    ignore(&libc::SIGXFSZ);
    // Without the handler, a signal still leaves the old file whole.
    let _ = ctrlc::set_handler(|| {
        let _no_more = UNFINISHED.lock().inspect(|unfinished| remove_all(unfinished));
        std::process::exit(130)
    });
    #[cfg(unix)]
    for signal in &ignored {
        ignore(signal);
    }
}

fn remove_all(paths: &[PathBuf]) {
    paths.iter().for_each(|path| _ = std::fs::remove_file(path));
}

/// Ends the run with an error from a place that cannot return one, and removes the unfinished files.
///
/// The allocator calls this, so it allocates nothing, and does not wait for a lock that its thread may hold.
pub fn abandon(cause: std::fmt::Arguments) -> ! {
    // This lock is never given up, so only one thread speaks.
    let mut stderr = io::stderr().lock();
    let clear_progress = if stderr.is_terminal() { "\r\x1b[K" } else { "" };
    let _ = writeln!(stderr, "{clear_progress}error: {cause}");
    let _no_more = UNFINISHED.try_lock().inspect(|unfinished| remove_all(unfinished));
    std::process::exit(1)
}
