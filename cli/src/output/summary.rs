//! `--summary`: one record a cluster, as CSV, JSON or GeoJSON.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use corescan::{ClusterSummary, Clustering, Engine, Metric};
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::OutputFile;
use super::csv::Style;
use crate::columns::names;
use crate::format::{extension, is_gzip_name};
use crate::load::Loaded;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Csv,
    Json,
    GeoJson,
}

pub struct SummaryFile {
    pub file: OutputFile,
    layout: Layout,
}

impl SummaryFile {
    pub fn create(path: &Path, input: &Path) -> Result<Self> {
        let layout = match (extension(path).as_str(), is_gzip_name(path)) {
            ("csv", false) => Layout::Csv,
            ("json", false) => Layout::Json,
            ("geojson", false) => Layout::GeoJson,
            _ => {
                bail!("cannot write {}: a summary's name must end in .csv, .json or .geojson", path.display())
            }
        };
        Ok(Self { file: OutputFile::create(path, input)?, layout })
    }

    pub fn check(&self, metric: Metric) -> Result<()> {
        ensure!(
            self.layout != Layout::GeoJson || metric == Metric::Haversine,
            "GeoJSON holds longitude and latitude; add --lat and --lon, or write the summary as .csv or .json"
        );
        Ok(())
    }

    pub fn write(&mut self, engine: &Engine, loaded: &Loaded, result: &Clustering) -> Result<()> {
        let mut clusters = engine.summaries(loaded.stored.view(), loaded.metric(), result)?;
        // Positions are in the input's units, but nearness is judged as the clustering judged it.
        if let Some(scaled) = &loaded.scaled {
            let scaled = engine.summaries(scaled.view(), loaded.metric(), result)?;
            clusters
                .iter_mut()
                .zip(scaled)
                .for_each(|(cluster, scaled)| cluster.nearest_row = scaled.nearest_row);
        }
        clusters.iter_mut().for_each(|cluster| cluster.nearest_row = loaded.input_row(cluster.nearest_row));
        let (writer, layout) = (Writer::new(loaded), self.layout);
        let record = |(number, cluster): (usize, &ClusterSummary)| {
            let json = match layout {
                Layout::Csv => return writer.csv_row(number, cluster),
                Layout::Json => writer.object(number, cluster),
                Layout::GeoJson => writer.feature(number, cluster),
            };
            format!("{}\n{json}", if number == 0 { "" } else { "," }).into_bytes()
        };
        let (opening, closing) = match layout {
            Layout::Csv => (writer.csv_header(), ""),
            Layout::Json => (b"[".to_vec(), "\n]\n"),
            Layout::GeoJson => (br#"{"type":"FeatureCollection","features":["#.to_vec(), "\n]}\n"),
        };
        let records: Vec<Vec<u8>> = clusters.par_iter().enumerate().map(record).collect();
        self.file.fill(|out| {
            [opening].iter().chain(&records).try_for_each(|text| out.write_all(text))?;
            Ok(out.write_all(closing.as_bytes())?)
        })
    }
}

struct Writer<'a> {
    loaded: &'a Loaded<'a>,
    /// Each key column's name in the summary, and whether all its values are plain integers.
    keys: Vec<(String, bool)>,
}

fn integer(text: &[u8]) -> Option<i64> {
    // JSON readers hold numbers as f64.
    let value =
        str::from_utf8(text).ok()?.parse::<i64>().ok().filter(|value| value.unsigned_abs() <= 1 << 53)?;
    (value.to_string().as_bytes() == text).then_some(value)
}

/// A spreadsheet would run text that starts like a formula, so that gets an apostrophe first.
fn push_text(text: &[u8], line: &mut Vec<u8>) {
    let is_formula = text.first().is_some_and(|first| b"=+-@\t\r".contains(first))
        && fast_float2::parse::<f64, _>(text).is_err();
    Style::PLAIN.push_exact(&[if is_formula { &b"'"[..] } else { b"" }, text].concat(), line);
}

/// West, south, east and north, as RFC 7946 has them. The box holds the cluster's points and its centre.
fn bounding_box(ClusterSummary { centre, min, max, .. }: &ClusterSummary) -> [f64; 4] {
    // The centre of a wide cluster can be nearer the pole than any of its points.
    let (south, north) = (min[0].min(centre[0]), max[0].max(centre[0]));
    let (west, east) = (min[1], max[1]);
    let width = if west <= east { east - west } else { east - west + 360.0 };
    if width < 180.0 && south > -90.0 && north < 90.0 {
        return [west, south, east, north];
    }
    // Points that no half of the longitudes holds lie round the pole, if they keep to one side of the equator.
    [-180.0, if north < 0.0 { -90.0 } else { south }, 180.0, if south > 0.0 { 90.0 } else { north }]
}

impl<'a> Writer<'a> {
    fn new(loaded: &'a Loaded<'a>) -> Self {
        let key = |(name, keys): (&str, &crate::load::Keys)| {
            let is_taken =
                ["cluster", "size", "core_count", "nearest_row", "centre", "min", "max"].iter().any(|own| {
                    name.to_lowercase()
                        .strip_prefix(own)
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
                });
            let is_integer = keys.distinct().all(|text| integer(text).is_some());
            (if is_taken { format!("group_{name}") } else { name.to_owned() }, is_integer)
        };
        Self {
            loaded,
            keys: names(loaded.table, &loaded.selection.keys)
                .into_iter()
                .zip(&loaded.keys)
                .map(key)
                .collect(),
        }
    }

    fn csv_header(&self) -> Vec<u8> {
        let mut header = vec!["cluster".to_owned()];
        header.extend(self.keys.iter().map(|(name, _)| name.clone()));
        header.extend(["size".into(), "core_count".into()]);
        for measure in ["centre", "min", "max"] {
            header.extend(self.loaded.names().iter().map(|name| format!("{measure}_{name}")));
        }
        header.push("nearest_row".into());
        let mut line = Vec::new();
        header.iter().for_each(|name| push_text(name.as_bytes(), &mut line));
        Style::PLAIN.end_line(&mut line);
        line
    }

    fn csv_row(&self, number: usize, cluster: &ClusterSummary) -> Vec<u8> {
        let mut line = format!("{number},").into_bytes();
        for keys in &self.loaded.keys {
            match keys.text(cluster.nearest_row) {
                Some(text) => push_text(text, &mut line),
                None => line.push(b','),
            }
        }
        line.extend(format!("{},{},", cluster.size, cluster.core_count).bytes());
        for value in [&cluster.centre, &cluster.min, &cluster.max].into_iter().flatten() {
            write!(line, "{value:?},").expect("a vector takes any bytes");
        }
        line.extend(format!("{}\n", cluster.nearest_row).bytes());
        line
    }

    /// What JSON and GeoJSON say alike.
    fn properties(&self, number: usize, cluster: &ClusterSummary) -> Map<String, Value> {
        let mut properties = Map::from_iter([("cluster".into(), number.into())]);
        for ((name, is_integer), keys) in self.keys.iter().zip(&self.loaded.keys) {
            let value = match keys.text(cluster.nearest_row) {
                None => Value::Null,
                Some(text) if *is_integer => integer(text).into(),
                Some(text) => String::from_utf8_lossy(text).into(),
            };
            properties.insert(name.clone(), value);
        }
        let counts = [
            ("size", cluster.size),
            ("core_count", cluster.core_count),
            ("nearest_row", cluster.nearest_row),
        ];
        properties.extend(counts.map(|(name, count)| (name.into(), count.into())));
        properties
    }

    fn object(&self, number: usize, cluster: &ClusterSummary) -> Value {
        let mut object = self.properties(number, cluster);
        let positions = [("centre", &cluster.centre), ("min", &cluster.min), ("max", &cluster.max)];
        object.extend(positions.map(|(name, values)| (name.into(), values[..].into())));
        object.into()
    }

    /// GeoJSON puts longitude first.
    fn feature(&self, number: usize, cluster: &ClusterSummary) -> Value {
        let centre = &cluster.centre;
        json!({
            "type": "Feature",
            "bbox": bounding_box(cluster),
            "geometry": { "type": "Point", "coordinates": [centre[1], centre[0]] },
            "properties": self.properties(number, cluster),
        })
    }
}
