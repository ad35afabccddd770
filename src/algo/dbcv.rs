//! Density-based cluster validity (DBCV), after Moulavi, Jaskowiak, Campello, Zimek and Sander (2014).

use std::cmp::Ordering;

use super::Input;
use super::sets::RowSets;
use crate::geometry::space::Space;
use crate::runtime::budget::afford;
use crate::runtime::memory::{collected, copied, reserved, zeroed};
use crate::runtime::parallel::{self, ranges};
use crate::runtime::run::Run;
use crate::runtime::{Error, Phase, Result};

/// A row with its all-points core distance.
type Member = (usize, f64);

/// What a cluster's own spanning tree shows.
struct Interior {
    /// The rows with more than one edge, or all rows if there are none.
    members: Vec<Member>,
    /// The heaviest edge between two of them, or of all if there is none.
    sparseness: f64,
}

pub(crate) fn dbcv(input: Input, labels: &[i64]) -> Result<f64> {
    let (space, run) = (input.space, input.run);
    if labels.len() != input.rows() {
        return Err(Error::LabelCount { rows: input.rows(), found: labels.len() });
    }
    input.refuse_weights()?;
    let mut names = collected(labels.iter().copied().filter(|&label| label >= 0))?;
    names.sort_unstable();
    names.dedup();
    let members = RowSets::new(names.len(), labels.iter().map(|label| names.binary_search(label).ok()))?;
    let clusters = collected((0..names.len()).map(|at| members.rows(at)).filter(|rows| rows.len() > 1))?;
    if clusters.len() < 2 {
        return Ok(0.0);
    }
    let clustered: usize = clusters.iter().map(|rows| rows.len()).sum();
    afford(clustered + 12 * clusters.len(), size_of::<Member>())?;
    run.begin(Phase::Distances, 3 * clustered)?;
    let interiors = parallel::try_map(&clusters, |rows| {
        interior(space, &core_distances(space, &by_coordinates(space, rows)?, run)?, run)
    })?;
    let mut scores = parallel::try_map(0..clusters.len(), |own| {
        let (separation, sparseness) = (separation(space, &interiors, own, run)?, interiors[own].sparseness);
        let validity = if separation == sparseness {
            0.0
        } else {
            (separation - sparseness) / separation.max(sparseness)
        };
        Ok(validity * clusters[own].len() as f64)
    })?;
    // Sorted, so that the clusters' numbers cannot change the rounding.
    scores.sort_unstable_by(f64::total_cmp);
    Ok(scores.into_iter().sum::<f64>() / input.rows() as f64)
}

/// Some rows in the order of their coordinates. A cluster often has several spanning trees, which give
/// different scores. This order picks the same one however the rows were given.
fn by_coordinates(space: &Space, rows: &[usize]) -> Result<Vec<usize>> {
    let mut sorted = copied(rows)?;
    sorted.sort_unstable_by(|&a, &b| {
        let along = |axis| {
            let mut values = [0.0; 2];
            space.gather(&[a as u32, b as u32], axis, &mut values);
            values[0].partial_cmp(&values[1]).unwrap_or(Ordering::Equal)
        };
        (0..space.dims()).map(along).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    Ok(sorted)
}

fn reachability(space: &Space, a: Member, b: Member) -> f64 {
    space.distance(a.0, b.0).max(a.1).max(b.1)
}

/// The power mean, with exponent −dimensions, of each row's distances to the others of its cluster.
/// Copies of a row count in the mean but add nothing to its sum.
fn core_distances(space: &Space, rows: &[usize], run: &Run) -> Result<Vec<Member>> {
    let power = space.input_columns() as i32;
    let mut members = collected(rows.iter().map(|&row| (row, 0.0)))?;
    parallel::try_for_each(members.chunks_mut(64), |part| {
        let mut distances = reserved(rows.len())?;
        for (row, core) in part {
            run.advance(1)?;
            distances.clear();
            distances.extend(rows.iter().map(|&other| space.distance(*row, other)).filter(|&d| d > 0.0));
            let Some(nearest) = distances.iter().copied().reduce(f64::min) else { continue };
            // Ratios to the nearest cannot overflow, whatever the power.
            let sum: f64 = distances.iter().map(|distance| (nearest / distance).powi(power)).sum();
            *core = nearest * (sum / (rows.len() - 1) as f64).powf(-1.0 / f64::from(power));
        }
        Ok(())
    })?;
    Ok(members)
}

/// Prim's algorithm from the first member. Ties go to the earliest member and its earliest link.
fn interior(space: &Space, members: &[Member], run: &Run) -> Result<Interior> {
    // Each member that is not yet in the tree: its lightest edge to the tree, that edge's other end, and
    // itself.
    let mut outside = collected((1..members.len()).map(|at| (f64::INFINITY, 0, at)))?;
    let (mut edges, mut degrees, mut newest) = (reserved(members.len())?, zeroed::<u32>(members.len())?, 0);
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
        members: collected(
            (0..members.len()).filter(|&at| degrees[at] >= least_degree).map(|at| members[at]),
        )?,
        sparseness: heaviest(2).or_else(|| heaviest(1)).unwrap_or(0.0),
    })
}

/// The lightest edge from one cluster's interior to any other's.
fn separation(space: &Space, interiors: &[Interior], own: usize, run: &Run) -> Result<f64> {
    let members = &interiors[own].members;
    let others =
        || interiors.iter().enumerate().filter(|other| other.0 != own).flat_map(|other| &other.1.members);
    let parts = parallel::try_map(ranges(members.len(), 64), |part| {
        let mut lightest = f64::INFINITY;
        for &member in &members[part] {
            run.advance(1)?;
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
