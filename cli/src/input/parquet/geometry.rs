//! Columns of points: GeoParquet's, and those of Parquet's own geometry types.

use anyhow::{Result, anyhow, bail};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Float64Array};
use arrow_schema::DataType;
use geo_traits::{CoordTrait, Dimensions, GeometryTrait, GeometryType, MultiPointTrait, PointTrait};
use parquet::basic::LogicalType;
use parquet::file::metadata::FileMetaData;
use serde_json::Value;

use super::{Refusal, json_under};
use crate::input::crs::Crs;
use crate::panics::decoding;

/// The field that holds a file's geometry.
pub struct Geometry {
    pub field: usize,
    /// Whether it is in well-known binary, rather than a struct of x and y.
    pub is_binary: bool,
    pub crs: Result<Crs>,
}

pub fn find(file: &FileMetaData) -> Option<Geometry> {
    let fields = file.schema().get_fields();
    let geo = json_under(file, "geo");
    if let Some(name) = geo["primary_column"].as_str()
        && let Some(field) = fields.iter().position(|field| field.name() == name)
    {
        // Both specifications take a system that is not mentioned to be longitude and latitude.
        let crs = geo["columns"][name].get("crs").map_or(Ok(Crs::LONGITUDE_LATITUDE), Crs::from_json);
        return Some(Geometry { field, is_binary: fields[field].is_primitive(), crs });
    }
    fields.iter().enumerate().find_map(|(field, stored)| {
        let crs = match stored.get_basic_info().logical_type_ref()? {
            LogicalType::Geometry(geometry) => &geometry.crs,
            LogicalType::Geography(geography) => &geography.crs,
            _ => return None,
        };
        let crs = crs.as_deref().map_or(Ok(Crs::LONGITUDE_LATITUDE), |text| {
            match text.strip_prefix("projjson:").map(|key| json_under(file, key)) {
                Some(Value::Null) => Err(anyhow!("its definition is missing")),
                Some(system) => Crs::from_json(&system),
                None => Crs::from_text(text),
            }
        });
        Some(Geometry { field, is_binary: true, crs })
    })
}

/// A point's x and y, and its z if it has one.
type Place = ([f64; 2], Option<f64>);

fn place_of(point: &impl PointTrait<T = f64>) -> Option<Place> {
    let has_height = matches!(point.dim(), Dimensions::Xyz | Dimensions::Xyzm);
    point.coord().map(|place| ([place.x(), place.y()], place.nth(2).filter(|_| has_height)))
}

/// `None` for an empty point.
fn decode(bytes: &[u8]) -> Result<Option<Place>> {
    // The parser allocates whatever a count says, and no point is longer than this, even inside a multipoint.
    const LONGEST_POINT: usize = 54;
    let not_a_point = "its geometry is not a point; name other coordinates with --columns";
    let kind = match *bytes {
        [0, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]),
        [_, a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
        _ => bail!("its geometry is cut short"),
    };
    // The thousands and the high bits only say which of z and m there are.
    let is_point = match (kind & 0xffff) % 1000 {
        1 => true,
        4 => bytes.len() <= LONGEST_POINT && matches!(bytes.get(5..9), Some([1, 0, 0, 0] | [0, 0, 0, 1])),
        _ => false,
    };
    if !is_point {
        bail!(not_a_point);
    }
    decoding(|| match wkb::reader::read_wkb(bytes)?.as_type() {
        GeometryType::Point(point) => Ok(place_of(point)),
        GeometryType::MultiPoint(points) => Ok(points.point(0).and_then(|point| place_of(&point))),
        _ => bail!(not_a_point),
    })
}

fn places(array: &ArrayRef) -> Result<Vec<Option<Place>>, Refusal> {
    let array = arrow_cast::cast(array, &DataType::LargeBinary).map_err(|error| (0, error.to_string()))?;
    let decoded = array.as_binary::<i64>().iter().map(|bytes| bytes.map_or(Ok(None), decode));
    decoded.enumerate().map(|(row, place)| place.map_err(|error| (row, error.to_string()))).collect()
}

/// How many axes the first point has, or `None` if all these rows are empty.
pub fn axis_count(array: &ArrayRef) -> Option<usize> {
    // What is not a point is refused later, and only if it is used.
    let Ok(places) = places(array) else { return Some(2) };
    places.into_iter().flatten().next().map(|(_, height)| 2 + usize::from(height.is_some()))
}

/// The x, y and z of points in well-known binary. They are null for an empty point.
pub fn axes(array: &ArrayRef, count: usize) -> Result<Vec<ArrayRef>, Refusal> {
    let places = places(array)?;
    if count == 2
        && let Some(row) = places.iter().position(|place| matches!(place, Some((_, Some(_)))))
    {
        return Err((row, "its point has a z, but earlier ones have none".into()));
    }
    let axis = |axis: usize| {
        let values =
            places.iter().map(|place| place.and_then(|(flat, height)| flat.get(axis).copied().or(height)));
        std::sync::Arc::new(Float64Array::from_iter(values)) as ArrayRef
    };
    Ok((0..count).map(axis).collect())
}
