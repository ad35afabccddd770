//! The CPU back end.

mod all_pairs;
mod fallback;
mod matrix;
mod shortlist;
mod tree;

use std::ops::Range;

use all_pairs::AllPairs;
use fallback::ExactFallback;
use fearless_simd::Level;
use tree::TreeSearch;
pub(super) use tree::tested_share;

use super::dispatch::{self, Attempt, Kernels, Outcome, Precision};
use super::{Processor, Search, Work};
use crate::geometry::space::Space;
use crate::index::{Frame, Indexed};
use crate::runtime::{Backend, Result};

#[derive(Clone, Copy)]
pub(crate) struct Cpu {
    pub level: Level,
}

impl Kernels for Cpu {
    fn level(&self) -> Level {
        self.level
    }

    fn wants_screen(&self, _: Search) -> Option<bool> {
        None
    }

    fn precisions(&self, _: Search) -> &'static [Precision] {
        &[Precision::Single, Precision::Double]
    }

    fn frame(&self, space: &Space, precision: Precision) -> Frame {
        if precision == Precision::Double { Frame::exact(space) } else { Frame::narrow(space) }
    }

    fn attempt(&self, attempt: &Attempt, work: Work) -> Result<Outcome> {
        let (search, frame, level) = (attempt.search, &attempt.frame, self.level);
        let (indexed, queries, is_exact) =
            (search.indexed, search.queries(), attempt.precision == Precision::Double);
        let method = match (&attempt.screen, indexed.is_gridded(), is_exact) {
            (Some(_), ..) => "int8 screen",
            (None, true, false) => "grid",
            (None, true, true) => "grid in f64",
            (None, false, false) => "k-d tree",
            (None, false, true) => "k-d tree in f64",
        };
        indexed
            .run
            .record(|stats| (stats.backend, stats.device, stats.method) = (Backend::Cpu, None, method));
        let fallback = &ExactFallback::new(search, !is_exact);
        let result = if let Some(encoding) = &attempt.screen {
            work(&mut AllPairs::new(fallback, frame, encoding, level)?)
        } else if is_exact {
            let trees = [indexed.exact_tree(level, frame)?, queries.exact_tree(level, frame)?];
            work(&mut TreeSearch::new(fallback, frame, trees, level)?)
        } else {
            let trees = [indexed.narrow_tree(level, frame)?, queries.narrow_tree(level, frame)?];
            work(&mut TreeSearch::new(fallback, frame, [&trees[0], &trees[1]], level)?)
        };
        if result.is_ok() || !fallback.has_given_up() {
            return result.map(|()| Outcome::Answered);
        }
        // The f64 tree takes the place of these copies of the queries.
        queries.layout.drop_narrow_tree();
        queries.layout.screen.clear();
        Ok(Outcome::TooUnsure)
    }
}

impl Processor for Cpu {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn run(&self, search: Search, work: Work) -> Result<()> {
        dispatch::run(self, search, work)
    }

    fn distances(
        &self,
        points: Indexed,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [f64],
    ) -> Result<f64> {
        matrix::fill(points.space, self.level, rows, columns, out).map(|()| 0.0)
    }
}
