//! Checking a result against the definition, with nothing but the exact distance.

use super::{Clustering, Kind, NOISE, Params};
use crate::algo::Input;
use crate::algo::groups::{self, Groups};
use crate::backend::reference::Reference;
use crate::runtime::memory::collected;
use crate::runtime::{Phase, Result, parallel};

/// A row on which a result breaks the definition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The row.
    pub row: usize,
    /// What is wrong with it, for people to read.
    pub problem: String,
}

pub(crate) fn all_rows(
    input: Input,
    params: Params,
    groups: Option<&Groups>,
    result: &Clustering,
) -> Result<Option<Mismatch>> {
    result.check(input.rows())?;
    let input = Input { processor: &Reference, ..input };
    let right = match groups {
        Some(groups) => groups::cluster(input, groups, params)?,
        None => super::cluster(input, params)?,
    };
    let verdict = |of: &Clustering, row: usize| (of.kinds[row], of.labels[row]);
    let wrong = (0..input.rows()).find(|&row| verdict(result, row) != verdict(&right, row));
    Ok(wrong.map(|row| should_be(result, row, verdict(&right, row))).or_else(|| misnumbered(result)))
}

pub(crate) fn some_rows(
    input: Input,
    params: Params,
    groups: Option<&Groups>,
    result: &Clustering,
    count: usize,
) -> Result<Option<Mismatch>> {
    result.check(input.rows())?;
    groups.map_or(Ok(()), |groups| groups.check(input.rows()))?;
    if let Some(mismatch) = misnumbered(result) {
        return Ok(Some(mismatch));
    }
    let rescaled = input.space.rescaled_for(params.eps())?;
    let (space, density) = (rescaled.as_ref().unwrap_or(input.space), input.density(params.min_samples()));
    let sample = sample(&result.kinds, count);
    input.run.begin(Phase::Count, sample.len())?;
    let found = parallel::try_map(sample, |row| {
        input.run.advance(1)?;
        let is_near = |other: &usize| space.distance(row, *other) <= params.eps();
        let near = match groups {
            Some(groups) => collected(groups.rows(groups.group_of(row)).iter().copied().filter(is_near))?,
            None => collected((0..input.rows()).filter(is_near))?,
        };
        let weight: f64 = near.iter().map(|&other| density.weight(other as u32)).sum();
        Ok(check_row(result, row, &near, weight >= params.min_samples() as f64))
    })?;
    Ok(found.into_iter().flatten().next())
}

fn should_be(result: &Clustering, row: usize, (kind, label): (Kind, i64)) -> Mismatch {
    let (found_kind, found_label) = (result.kinds[row], result.labels[row]);
    let problem =
        format!("it is {found_kind} with label {found_label}, and should be {kind} with label {label}");
    Mismatch { row, problem }
}

/// `near` holds all the neighbours of `row`.
fn check_row(result: &Clustering, row: usize, near: &[usize], is_core: bool) -> Option<Mismatch> {
    let Clustering { labels, kinds, .. } = result;
    let cores = near.iter().filter(|&&other| kinds[other] == Kind::Core && (is_core || other != row));
    let right = match cores.map(|&core| labels[core]).min() {
        lowest if is_core => (Kind::Core, lowest.unwrap_or(labels[row])),
        Some(lowest) => (Kind::Border, lowest),
        None => (Kind::Noise, NOISE),
    };
    if (kinds[row], labels[row]) != right {
        return Some(should_be(result, row, right));
    }
    let is_left_out = |other: &&usize| !(0..=labels[row]).contains(&labels[**other]);
    let &other = near.iter().filter(|_| is_core).find(is_left_out)?;
    let problem = format!("it has label {}, but a core neighbour has label {}", labels[other], labels[row]);
    Some(Mismatch { row: other, problem })
}

/// The first row that breaks the rules that need no distances.
fn misnumbered(result: &Clustering) -> Option<Mismatch> {
    let mut next = 0;
    for (row, (&label, &kind)) in result.labels.iter().zip(&result.kinds).enumerate() {
        if (label == NOISE) != (kind == Kind::Noise) {
            return Some(Mismatch { row, problem: format!("it is {kind} with label {label}") });
        }
        if kind == Kind::Core && label > next {
            return Some(Mismatch {
                row,
                problem: format!("it opens cluster {label} before cluster {next}"),
            });
        }
        next += i64::from(kind == Kind::Core && label == next);
    }
    let row = result.labels.iter().position(|&label| label >= next).unwrap_or(0);
    (next as usize != result.cluster_count)
        .then(|| Mismatch { row, problem: format!("cluster {next} has no core row") })
}

/// Up to `count` rows. Each kind gets an equal share, and a rare kind passes on what it cannot use.
fn sample(kinds: &[Kind], count: usize) -> Vec<usize> {
    let rows_of = |kind: Kind| (0..kinds.len()).filter(move |&row| kinds[row] == kind);
    let mut totals: Vec<(usize, Kind)> =
        Kind::ALL.iter().map(|&kind| (rows_of(kind).count(), kind)).collect();
    totals.sort_by_key(|&(total, _)| total);
    let mut rows = Vec::new();
    for (done, &(total, kind)) in totals.iter().enumerate() {
        let share = ((count - rows.len()) / (totals.len() - done)).min(total);
        if let Some(step) = total.checked_div(share) {
            rows.extend(rows_of(kind).step_by(step).take(share));
        }
    }
    rows.sort_unstable();
    rows
}
