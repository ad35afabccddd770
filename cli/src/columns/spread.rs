//! Stopping an automatic eps where one column's unit would drown the others.

use anyhow::{Result, bail};
use corescan::Metric;

use super::list_of;
use crate::args::InputArgs;
use crate::guess;
use crate::input::numbered_name;
use crate::load::Loaded;
use crate::scale::median_and_spread;
use crate::values::is_spherical;
use crate::words::{command_with, rounded};

/// Columns whose spreads differ by more than this many times are taken to be in different units.
const MOST_RATIO: f64 = 100.0;

/// The axes of a position share a unit, however flat the cloud, and so do a vector's unnamed elements.
pub fn refuse_unlike_spreads(loaded: &Loaded, args: &InputArgs) -> Result<()> {
    let (points, names, metric) = (loaded.points(), loaded.names(), loaded.metric());
    if args.is_scale_settled() || is_spherical(metric) || metric == Metric::Cosine || points.rows() == 0 {
        return Ok(());
    }
    let axes = guess::position(&names).unwrap_or_default();
    let is_feature = |at: usize| {
        let is_named = names[at] != numbered_name(loaded.selection.coordinates[at])
            && names[at].parse::<usize>().is_err();
        is_named && list_of(names[at]).is_none() && !axes.contains(&at) && !guess::is_axis(names[at])
    };
    if !(0..names.len()).any(is_feature) {
        return Ok(());
    }
    let spread = |at| median_and_spread((0..points.rows()).map(|row| points.get(row, at)).collect()).1;
    let mut spreads: Vec<(f64, usize)> = (0..names.len()).map(|at| (spread(at), at)).collect();
    spreads.retain(|&(spread, _)| spread > 0.0);
    spreads.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (Some(&narrowest), Some(&widest)) = (spreads.first(), spreads.last()) else { return Ok(()) };
    let features = spreads.iter().filter(|&&(_, at)| is_feature(at));
    let pairs = features.flat_map(|&feature| [(narrowest, feature), (feature, widest)]);
    let ratios = pairs.map(|(narrow, wide)| (wide.0 / narrow.0, names[wide.1], names[narrow.1]));
    if let Some((ratio, wide, narrow)) =
        ratios.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|found| found.0 > MOST_RATIO)
    {
        bail!(
            "column '{wide}' spreads {} times as far as '{narrow}', which would have no say in the clusters. If the \
             raw units are meant, add --scale none; to put the columns on one footing, type{}",
            rounded(ratio),
            command_with(&[], &["--scale", "robust"])
        );
    }
    Ok(())
}
