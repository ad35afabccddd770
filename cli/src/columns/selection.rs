//! Which columns play which part in a run, and the unit that distances are measured in.

use anyhow::{Context, Result, bail, ensure};
use corescan::Metric;

use super::{find, find_many, geographic_command, is_latitude, is_longitude, names};
use crate::args::InputArgs;
use crate::input::{LengthUnit, Table, Unit};
use crate::scale::Scale;
use crate::values::{Length, is_spherical};
use crate::words::{listed, to_digits};

pub struct Selection {
    pub metric: Metric,
    pub coordinates: Vec<usize>,
    pub weights: Option<usize>,
    /// The column of known clusters.
    pub labels: Option<usize>,
    pub keys: Vec<usize>,
    /// Whether the coordinates are simply a table's numeric columns.
    pub is_guessed: bool,
    /// The unit of distances, and so of eps, if the file states one for every coordinate.
    pub unit: Option<LengthUnit>,
    /// What brings the coordinates to one unit, if the file has them in several.
    pub conversion: Option<Scale>,
    pub notes: Vec<String>,
}

impl Selection {
    /// `eps` is only for checking that its unit fits, and for the commands that errors suggest.
    pub fn new(
        table: &dyn Table,
        args: &InputArgs,
        weights: Option<&str>,
        labels: Option<&str>,
        eps: Option<Length>,
    ) -> Result<Self> {
        let columns = table.columns();
        let mut selection = Self {
            metric: args.metric()?,
            coordinates: Vec::new(),
            weights: None,
            labels: None,
            keys: Vec::new(),
            is_guessed: false,
            unit: None,
            conversion: None,
            notes: Vec::new(),
        };
        if columns.is_empty() && table.rows() == 0 {
            return Ok(selection);
        }
        selection.weights = weights.map(|name| find(columns, name)).transpose().context("--weights")?;
        selection.labels = labels.map(|name| find(columns, name)).transpose().context("--labels")?;
        let keys = args.group_by.iter().map(|name| find(columns, name));
        selection.keys = keys.collect::<Result<_>>().context("--group-by")?;
        selection.coordinates = if let (Some(lat), Some(lon)) = (&args.lat, &args.lon) {
            vec![find(columns, lat).context("--lat")?, find(columns, lon).context("--lon")?]
        } else if !args.columns.is_empty() {
            let found = args.columns.iter().map(|name| find_many(columns, name));
            found.collect::<Result<Vec<_>>>().context("--columns")?.concat()
        } else {
            selection.default_coordinates(table, args, eps)?
        };
        let mut sorted = [&selection.coordinates, selection.labels.as_slice()].concat();
        sorted.sort_unstable();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("column '{}' is named twice", columns[pair[0]].name);
        }
        if is_spherical(selection.metric) {
            selection.put_latitude_first(table, args.lat.is_some(), eps)?;
        } else {
            selection.settle_unit(table, args.scale(), eps)?;
        }
        args.scale().map_or(Ok(()), |scale| scale.check(selection.coordinates.len()))?;
        Ok(selection)
    }

    /// A length as the library takes it: in metres under haversine, or else in the coordinates' unit.
    pub fn measure(&self, length: Length) -> Result<f64> {
        let value = length.under(self.metric)?;
        Ok(match self.unit {
            // Rounding keeps 3ft at exactly 3 feet after its trip through metres.
            Some(unit) if length.is_metres && unit != LengthUnit::METRE => {
                to_digits(value / unit.metres(), 15)
            }
            _ => value,
        })
    }

    /// Goes by the columns' names, unless `is_order_stated`: --lat and --lon that contradict them are an error.
    fn put_latitude_first(
        &mut self,
        table: &dyn Table,
        is_order_stated: bool,
        eps: Option<Length>,
    ) -> Result<()> {
        let &[first_at, second_at] = &self.coordinates[..] else {
            bail!(
                "haversine needs a latitude and a longitude, not {}; name them with --lat and --lon",
                listed(&names(table, &self.coordinates))
            );
        };
        let [first, second] = [first_at, second_at].map(|at| &table.columns()[at]);
        let is_named_backwards =
            is_longitude(first) && !is_latitude(first) || is_latitude(second) && !is_longitude(second);
        let is_one_kind =
            is_latitude(first) && is_latitude(second) || is_longitude(first) && is_longitude(second);
        if is_named_backwards && !is_order_stated && !is_one_kind {
            self.coordinates.reverse();
            return Ok(());
        }
        // On a map x is the longitude, but a name alone does not prove it.
        let starts_with_x = first.name.rsplit('.').next().is_some_and(|name| name.eq_ignore_ascii_case("x"));
        ensure!(
            !is_named_backwards && (is_order_stated || !starts_with_x),
            "latitude comes first, but '{}' and '{}' look the other way round. Type{}",
            first.name,
            second.name,
            geographic_command(table.columns(), second_at, first_at, eps)
        );
        Ok(())
    }

    /// Under a flat metric, brings the lengths to the unit of the first of them in the file, which is x.
    fn settle_unit(&mut self, table: &dyn Table, scale: Option<&Scale>, eps: Option<Length>) -> Result<()> {
        let columns = table.columns();
        let unit_of = |column: usize| match columns[column].unit {
            Some(Unit::Length(unit)) => Some(unit),
            _ => None,
        };
        let lengths = || self.coordinates.iter().filter_map(|&column| Some((column, unit_of(column)?)));
        if let Some((_, common)) = lengths().min_by_key(|&(column, _)| column) {
            for (column, own) in lengths().filter(|&(_, own)| own != common) {
                let name = &columns[column].name;
                self.notes.push(format!("converted {name} from {} to {}", own.name(), common.name()));
                let factor =
                    |&column: &usize| unit_of(column).map_or(1.0, |own| own.metres() / common.metres());
                self.conversion = Some(Scale::Factors(self.coordinates.iter().map(factor).collect()));
            }
            let keeps_lengths =
                self.metric != Metric::Cosine && matches!(scale, None | Some(Scale::Factors(_)));
            self.unit = (keeps_lengths && lengths().count() == self.coordinates.len()).then_some(common);
        }
        ensure!(
            self.unit.is_some() || !eps.is_some_and(|eps| eps.is_metres),
            "an eps with a unit needs --lat and --lon, or lengths in a unit that the file states; under {}, give \
             eps as a plain number in the coordinates' own unit",
            self.metric
        );
        let chosen = || self.coordinates.iter().map(|&column| &columns[column]);
        if chosen().any(is_latitude) && chosen().any(is_longitude) {
            self.notes
                .push("degrees are taken as flat coordinates; --lat and --lon measure on the Earth".into());
        }
        Ok(())
    }
}
