//! Checking a result against the definition, with nothing but the exact distance.

use crate::geometry::density::Density;
use crate::index::Layout;
use crate::backend::reference::Reference;
use crate::runtime::run::{Phase, Run};
use crate::backend::{Job, Search};
use crate::algo::dbscan::{Clustering, Kind, NOISE, Params};
use crate::api::{Dataset};
use crate::algo::groups::{Groups};
use crate::runtime::{Result, parallel};

/// A row on which a result breaks the definition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The row.
    pub row: usize,
    /// What is wrong with it, for people to read.
    pub problem: String,
}

impl Dataset<'_> {
    /// Compares a result with the reference's, in quadratic time, and returns the first difference.
    /// Give `groups` for a result of [`Self::cluster_groups`].
    pub fn verify(
        &self,
        params: Params,
        groups: Option<&Groups>,
        result: &Clustering,
    ) -> Result<Option<Mismatch>> {
        result.check(self.rows())?;
        let right = match groups {
            Some(groups) => self.cluster_groups_with(groups, |group| group.reference(params))?,
            None => self.reference(params)?,
        };
        let verdict = |of: &Clustering, row: usize| (of.kinds[row], of.labels[row]);
        let wrong = (0..self.rows()).find(|&row| verdict(result, row) != verdict(&right, row));
        Ok(wrong.map(|row| should_be(result, row, verdict(&right, row))).or_else(|| misnumbered(result)))
    }

    /// Checks the numbering of the clusters, and `count` rows against all rows: their kinds, their labels
    /// and their neighbours' labels. The rows are spread over the input and over the three kinds.
    ///
    /// A sample cannot detect clusters that were wrongly merged.
    pub fn verify_sample(
        &self,
        params: Params,
        groups: Option<&Groups>,
        result: &Clustering,
        count: usize,
    ) -> Result<Option<Mismatch>> {
        result.check(self.rows())?;
        groups.map_or(Ok(()), |groups| groups.check(self.rows()))?;
        if let Some(mismatch) = misnumbered(result) {
            return Ok(Some(mismatch));
        }
        let rescaled = self.space.rescaled_for(params.eps())?;
        let space = rescaled.as_ref().unwrap_or(&self.space);
        let (run, sample) = (Run::new(&self.monitor), sample(&result.kinds, count));
        run.begin(Phase::Count, sample.len())?;
        let check = |row: usize| {
            run.advance(1)?;
            let is_near = |other: &usize| space.distance(row, *other) <= params.eps();
            let near: Vec<usize> = match groups {
                Some(groups) => groups.rows(groups.group_of(row)).iter().copied().filter(is_near).collect(),
                None => (0..self.rows()).filter(is_near).collect(),
            };
            let weight: f64 = near.iter().map(|&other| self.density(params).weight(other as u32)).sum();
            Ok(check_row(result, row, &near, weight >= params.min_samples() as f64))
        };
        let found: Vec<Option<Mismatch>> =
            self.engine.install(self.rows(), || parallel::map(sample, check).into_iter().collect())?;
        Ok(found.into_iter().flatten().next())
    }

    fn density(&self, params: Params) -> Density<'_> {
        Density { min_samples: params.min_samples(), weights: self.weights.as_ref() }
    }

    fn reference(&self, params: Params) -> Result<Clustering> {
        let rescaled = self.space.rescaled_for(params.eps())?;
        let space = rescaled.as_ref().unwrap_or(&self.space);
        let job = Job { space, layout: &Layout::default(), run: &Run::new(&self.monitor) };
        Reference.cluster(job, params.eps(), self.density(params))
    }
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
