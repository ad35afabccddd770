//! The core points of a fit, kept to label new points.

use std::borrow::Borrow;
use std::hash::Hash;

use foldhash::HashMap;

use super::{Dataset, Engine, Index};
use crate::algo::Input;
use crate::algo::dbscan::{Clustering, NOISE, Params};
use crate::algo::groups::{number_keys, row_sets};
use crate::algo::predict::{GroupedCores, cluster_numbers, predict};
use crate::geometry::space::Space;
use crate::geometry::{Metric, Points};
use crate::runtime::memory::{collected, push};
use crate::runtime::{Error, Result, Stats};

/// Gives a new point the lowest-numbered cluster that has a core point within eps. On the points that were
/// clustered, that is their label.
///
/// The first prediction indexes the core points. After it, the time for one point hardly depends on their
/// number.
///
/// ```
/// use corescan::{Engine, Metric, Params, ndarray::array};
///
/// let (engine, points) = (Engine::default(), array![[0.0], [0.4], [0.8], [6.0]]);
/// let dataset = engine.dataset(&points, Metric::Euclidean)?;
/// let model = dataset.model(&dataset.cluster(Params::new(0.5, 3)?)?, 0.5, 1)?;
/// assert_eq!(model.predict(&engine, array![[0.7], [1.2]])?.labels, [0, -1]);
/// # Ok::<(), corescan::Error>(())
/// ```
pub struct Model<'a> {
    cores: Index<'a>,
    /// By core point.
    clusters: Vec<u32>,
    eps: f64,
    /// The label that each cluster is reported as, unless that is its own number.
    reported: Option<Vec<i64>>,
}

/// The labels of some new points.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Prediction {
    /// Each point's cluster, or [`NOISE`].
    pub labels: Vec<i64>,
    /// What the run did.
    pub stats: Stats,
}

impl Engine {
    /// A model from core points, their clusters and the eps of their fit.
    pub fn model<'a>(
        &self,
        cores: impl Into<Points<'a>>,
        metric: Metric,
        labels: &[i64],
        eps: f64,
    ) -> Result<Model<'a>> {
        Model::new(self.index(cores, metric)?, labels, eps)
    }
}

impl Dataset<'_> {
    /// A model that owns a copy of the core points of `clustering`, which was found with this `eps`.
    ///
    /// Its labels are those that [`Clustering::drop_small_clusters`] would leave at `min_cluster_size`, so
    /// pass the clustering as it was before that.
    pub fn model(
        &self,
        clustering: &Clustering,
        eps: f64,
        min_cluster_size: usize,
    ) -> Result<Model<'static>> {
        clustering.check(self.rows())?;
        let rows = collected(clustering.core_rows().map(|row| row as u32))?;
        let labels = collected(rows.iter().map(|&row| clustering.labels[row as usize]))?;
        let model = Model::new(Index::new(self.index.space.select(&rows)?), &labels, eps)?;
        if min_cluster_size > 1 {
            model.reporting(clustering.numbers_at_min_size(min_cluster_size))
        } else {
            Ok(model)
        }
    }

    /// Gives each of these points the lowest-numbered cluster that has a core point within `eps`, or
    /// [`NOISE`]. `labels` are the clusters of the rows of `cores`.
    ///
    /// This indexes the core points for one call. A [`Model`] keeps them.
    pub fn predict<'c>(&self, cores: impl Into<Points<'c>>, labels: &[i64], eps: f64) -> Result<Vec<i64>> {
        let model = self.engine.model(cores, self.index.metric(), labels, eps)?;
        let (values, queries) = (model.cores.values_searched(self.rows()), self.index.space.view()?);
        let label = |cores: Input| predict(cores, &model.clusters, eps, queries);
        Ok(self.engine.work_on(&model.cores, &self.monitor, values, label)?.0)
    }
}

impl<'a> Model<'a> {
    fn new(cores: Index<'a>, labels: &[i64], eps: f64) -> Result<Self> {
        let (eps, clusters) = (Params::new(eps, 1)?.eps(), cluster_numbers(labels, cores.rows())?);
        Ok(Self { cores, clusters, eps, reported: None })
    }

    /// Reports cluster `c` as `labels[c]`, which may be [`NOISE`]. The lowest cluster is still chosen
    /// first, so the border points of a cluster that was dropped stay noise.
    pub fn reporting(self, labels: Vec<i64>) -> Result<Self> {
        let has_all = self.clusters.iter().all(|&cluster| (cluster as usize) < labels.len());
        if has_all { Ok(Self { reported: Some(labels), ..self }) } else { Err(Error::ForeignClustering) }
    }

    /// The model of a fit in groups. `keys` gives the group of each core point.
    pub fn in_groups<K: Hash + Eq>(self, keys: impl IntoIterator<Item = K>) -> Result<GroupedModel<'a, K>> {
        let (numbers, by_row) = number_keys(keys)?;
        if by_row.len() != self.cores.rows() {
            return Err(Error::GroupCount { rows: self.cores.rows(), found: by_row.len() });
        }
        Ok(GroupedModel { groups: GroupedCores::new(row_sets(numbers.len(), &by_row)?)?, numbers, all: self })
    }

    /// Labels some new points.
    pub fn predict<'q>(&self, engine: &Engine, points: impl Into<Points<'q>>) -> Result<Prediction> {
        let queries = engine.check(points.into(), self.cores.metric())?;
        let values = self.cores.values_searched(queries.len());
        let label = |cores: Input| predict(cores, &self.clusters, self.eps, queries);
        engine.work_on(&self.cores, &engine.monitor, values, label).map(|found| self.report(found))
    }

    fn report(&self, (mut labels, stats): (Vec<i64>, Stats)) -> Prediction {
        if let Some(reported) = &self.reported {
            labels
                .iter_mut()
                .filter(|label| **label != NOISE)
                .for_each(|label| *label = reported[*label as usize]);
        }
        Prediction { labels, stats }
    }
}

/// A [`Model`] in which a point is labelled only by the core points of its own group.
pub struct GroupedModel<'a, K> {
    all: Model<'a>,
    numbers: HashMap<K, u32>,
    groups: GroupedCores,
}

impl<K: Hash + Eq> GroupedModel<'_, K> {
    /// Labels some new points, each in the group of its key. A key that no core point has gives [`NOISE`].
    pub fn predict<'q>(
        &self,
        engine: &Engine,
        points: impl Into<Points<'q>>,
        keys: impl IntoIterator<Item = impl Borrow<K>>,
    ) -> Result<Prediction> {
        let Model { cores, clusters, eps, .. } = &self.all;
        let queries: Space = engine.check(points.into(), cores.metric())?;
        cores.space.check_columns(&queries)?;
        let (mut named, mut found) = (Vec::new(), 0);
        for key in keys {
            self.numbers
                .get(key.borrow())
                .map_or(Ok(()), |&group| push(&mut named, (group, found as u32)))?;
            found += 1;
        }
        if found != queries.len() {
            return Err(Error::GroupCount { rows: queries.len(), found });
        }
        let (groups, values) = (&self.groups, 16 * queries.len() * queries.dims());
        let label = |cores: Input| groups.predict(cores, clusters, *eps, &queries, named);
        engine.work_on(cores, &engine.monitor, values, label).map(|found| self.all.report(found))
    }
}
