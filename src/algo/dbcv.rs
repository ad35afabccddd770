//! Density-based cluster validity (DBCV), after Moulavi, Jaskowiak, Campello, Zimek and Sander (2014).

use crate::algo::groups::Members;
use crate::runtime::parallel::{self, ranges};
use crate::runtime::run::{Phase, Run};
use crate::geometry::space::Space;
use crate::api::{Dataset};
use crate::runtime::{Error, Result};

/// A row with its all-points core distance.
type Member = (usize, f64);

/// What a cluster's own spanning tree shows.
struct Interior {
    /// The rows with more than one edge, or all rows if there are none.
    members: Vec<Member>,
    /// The heaviest edge between two of them, or of all if there is none.
    sparseness: f64,
}

impl Dataset<'_> {
    /// Scores a labelling from −1 to 1, by how much denser its clusters are inside than between them.
    ///
    /// Negative labels and clusters of one row are noise, which lowers the score in proportion. With
    /// fewer than two clusters the score is 0. By its definition it takes quadratic time, on the CPU.
    pub fn dbcv(&self, labels: &[i64]) -> Result<f64> {
        if labels.len() != self.rows() {
            return Err(Error::LabelCount { rows: self.rows(), found: labels.len() });
        }
        self.refuse_weights()?;
        let mut names: Vec<i64> = labels.iter().copied().filter(|&label| label >= 0).collect();
        names.sort_unstable();
        names.dedup();
        let members = Members::new(names.len(), labels.iter().map(|label| names.binary_search(label).ok()));
        let clusters: Vec<&[usize]> =
            (0..names.len()).map(|at| members.rows(at)).filter(|rows| rows.len() > 1).collect();
        if clusters.len() < 2 {
            return Ok(0.0);
        }
        let (space, run) = (&self.space, &Run::new(&self.monitor));
        run.begin(Phase::Distances, 3 * clusters.iter().map(|rows| rows.len()).sum::<usize>())?;
        self.engine.install(self.rows().saturating_mul(self.rows()), || {
            let interiors = parallel::try_map(&clusters, |rows| {
                interior(space, &core_distances(space, rows, run)?, run)
            })?;
            let scores = parallel::try_map(0..clusters.len(), |own| {
                let (separation, sparseness) =
                    (separation(space, &interiors, own, run)?, interiors[own].sparseness);
                let validity = if separation == sparseness {
                    0.0
                } else {
                    (separation - sparseness) / separation.max(sparseness)
                };
                Ok(validity * clusters[own].len() as f64)
            })?;
            Ok(scores.into_iter().sum::<f64>() / self.rows() as f64)
        })
    }
}

fn reachability(space: &Space, a: Member, b: Member) -> f64 {
    space.distance(a.0, b.0).max(a.1).max(b.1)
}

/// The power mean, with exponent −dimensions, of each row's distances to the others of its cluster.
/// Copies of a row count in the mean but add nothing to its sum.
fn core_distances(space: &Space, rows: &[usize], run: &Run) -> Result<Vec<Member>> {
    let power = space.input_columns() as i32;
    let parts = parallel::try_map(rows.chunks(64), |part| {
        let core = |&row: &usize| {
            let distances: Vec<f64> =
                rows.iter().map(|&other| space.distance(row, other)).filter(|&d| d > 0.0).collect();
            let Some(nearest) = distances.iter().copied().reduce(f64::min) else { return (row, 0.0) };
            // Ratios to the nearest cannot overflow, whatever the power.
            let sum: f64 = distances.iter().map(|distance| (nearest / distance).powi(power)).sum();
            (row, nearest * (sum / (rows.len() - 1) as f64).powf(-1.0 / f64::from(power)))
        };
        run.advance(part.len()).map(|()| part.iter().map(core).collect::<Vec<Member>>())
    })?;
    Ok(parts.concat())
}

/// Prim's algorithm from the first row. Ties go to the lowest row and its earliest link.
fn interior(space: &Space, members: &[Member], run: &Run) -> Result<Interior> {
    let mut outside: Vec<(f64, usize, usize)> = (1..members.len()).map(|at| (f64::INFINITY, 0, at)).collect();
    let (mut edges, mut degrees, mut newest) = (Vec::new(), vec![0; members.len()], 0);
    while !outside.is_empty() {
        let mut lightest = (f64::INFINITY, 0);
        for (index, (weight, link, at)) in outside.iter_mut().enumerate() {
            let through = reachability(space, members[newest], members[*at]);
            if through < *weight {
                (*weight, *link) = (through, newest);
            }
            if *weight < lightest.0 {
                lightest = (*weight, index);
            }
        }
        let edge = outside.remove(lightest.1);
        (degrees[edge.1], degrees[edge.2], newest) = (degrees[edge.1] + 1, 1, edge.2);
        edges.push(edge);
        run.advance(1)?;
    }
    let heaviest = |least| {
        edges
            .iter()
            .filter(|edge| degrees[edge.1].min(degrees[edge.2]) >= least)
            .map(|edge| edge.0)
            .reduce(f64::max)
    };
    let least_degree = if members.len() > 2 { 2 } else { 1 };
    Ok(Interior {
        members: (0..members.len()).filter(|&at| degrees[at] >= least_degree).map(|at| members[at]).collect(),
        sparseness: heaviest(2).or_else(|| heaviest(1)).unwrap_or(0.0),
    })
}

/// The lightest edge from one cluster's interior to any other's.
fn separation(space: &Space, interiors: &[Interior], own: usize, run: &Run) -> Result<f64> {
    let members = &interiors[own].members;
    let others =
        || interiors.iter().enumerate().filter(|other| other.0 != own).flat_map(|other| &other.1.members);
    let parts = parallel::try_map(ranges(members.len(), 64), |part| {
        run.advance(part.len())?;
        let mut lightest = f64::INFINITY;
        for &member in &members[part] {
            for &other in others() {
                if member.1.max(other.1) < lightest {
                    lightest = lightest.min(reachability(space, member, other));
                }
            }
        }
        Ok(lightest)
    })?;
    Ok(parts.into_iter().fold(f64::INFINITY, f64::min))
}
