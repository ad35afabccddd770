//! Panics as errors. Some of the file formats' libraries panic on damaged data.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow};

/// What the last panic said, and where.
static LAST: Mutex<String> = Mutex::new(String::new());

/// Keeps panics from printing, unless `RUST_BACKTRACE` is `full`.
pub fn keep_quiet() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        *LAST.lock().unwrap_or_else(PoisonError::into_inner) = panic.to_string();
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value == "full") {
            usual(panic);
        }
    }));
}

/// Runs another library's decoder, whose panic means that the data is damaged.
pub fn decoding<T, E: Into<anyhow::Error>>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let decoded =
        catch_unwind(AssertUnwindSafe(decode)).map_err(|_| anyhow!("its contents are inconsistent"))?;
    decoded.map_err(Into::into)
}

/// Runs the command, whose panic is a fault in corescan.
pub fn reporting(run: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
        Err(anyhow!("a fault in corescan itself: {}", LAST.lock().unwrap_or_else(PoisonError::into_inner)))
    })
}
