//! The shaders that a search is likely to need, so that they can be compiled while its points are uploaded.
//!
//! A wrong guess only costs time: a shader that is missing here is compiled when it is first bound.

use super::format::{Format, GRID_DIMS};
use super::shaders::params::{BorderParams, CountParams, LinkParams, NearestParams, SurveyParams};
use super::shaders::{self, Source, Summary, WalkJob};
use crate::backend::{Question, Search};

/// Roughly in the order in which they are needed.
pub(super) fn shaders(search: Search, format: Format) -> Vec<Source> {
    let mut sources = vec![shaders::place().source];
    if format.is_screened() {
        sources.push(shaders::encode(0).source);
    } else if format.is_sortable() {
        sources.extend(match format.dims {
            ..=GRID_DIMS => ["write_keys", "find_crowds"].map(|entry| shaders::curve(format, entry).source),
            _ => ["choose", "write_keys"].map(|entry| shaders::splits(format, entry).source),
        });
        sources
            .extend(["count", "scan", "scatter", "sort_block"].map(|entry| shaders::radix(entry, 0).source));
        sources.push(shaders::gather(format).source);
    }
    let summary = |summary| (!format.is_screened()).then(|| shaders::summarise(format, summary).source);
    sources.extend(summary(Summary::Box));
    sources.extend(["open", "take"].map(|entry| shaders::schedule(entry).source));
    match (search.question, search.outside) {
        (Question::Nearest { .. }, _) => sources.extend(walk(format, NearestParams::default())),
        (Question::AllWithin { .. }, _) => sources.extend(walk(format, CountParams { enough: u32::MAX })),
        (Question::SomeWithin { .. }, Some(_)) => {
            sources.extend(
                summary(Summary::LowestCluster).into_iter().chain(walk(format, BorderParams::default())),
            );
        }
        (Question::SomeWithin { .. }, None) => {
            if format.is_screened() {
                sources.extend(walk(format, SurveyParams::default()));
                sources.extend(["link", "offer"].map(|entry| shaders::waiting(entry).source));
            } else {
                sources
                    .extend(walk(format, CountParams::default()).chain(walk(format, LinkParams::default())));
                sources.extend(walk(format, BorderParams::default()));
                sources.extend([Summary::Component, Summary::LowestCluster].into_iter().filter_map(summary));
            }
            sources.extend([shaders::recount().source, shaders::cores().source, shaders::number().source]);
            sources.extend(["name_roots", "name_members"].map(|entry| shaders::fragments(entry).source));
        }
    }
    if !matches!(search.question, Question::Nearest { .. }) {
        sources.extend([shaders::describe().source, shaders::by_row().source]);
    }
    sources
}

fn walk<J: WalkJob>(format: Format, job: J) -> impl Iterator<Item = Source> {
    let tile = format.is_screened().then(|| shaders::tile(J::IS_TRIANGULAR).source);
    tile.into_iter().chain([shaders::walk(format, &job).source])
}
