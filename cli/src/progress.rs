//! A progress bar, on a terminal only.

use std::io::IsTerminal;
use std::time::Duration;

use corescan::Phase;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1000;

/// Clears itself when dropped.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(is_quiet: bool) -> Self {
        Self((!is_quiet && std::io::stderr().is_terminal()).then(|| {
            let style = ProgressStyle::with_template("{spinner} {msg:26} [{bar:30}] {elapsed}");
            let style = style.expect("the template is valid").progress_chars("=> ");
            let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        }))
    }

    pub fn is_shown(&self) -> bool {
        self.0.is_some()
    }

    pub fn show(&self, activity: &'static str, fraction: f64) {
        if let Some(bar) = &self.0 {
            bar.set_message(activity);
            bar.set_position((fraction * STEPS as f64) as u64);
        }
    }

    pub fn update(&self, news: corescan::Progress) {
        let activity = match news.phase {
            Phase::Index => "indexing",
            Phase::Count => "counting neighbours",
            Phase::Link => "linking core points",
            Phase::Nearest => "finding nearest neighbours",
            Phase::Span => "building the hierarchy",
            Phase::Sweep => "sweeping",
            Phase::Distances => "scoring",
            _ => "labelling",
        };
        self.show(activity, news.fraction);
    }

    /// Makes way for other output on the terminal.
    pub fn clear(&self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
