//! What a file's coordinate reference system says about the units of x, y and z.

use anyhow::{Context, Result, bail, ensure};
use proj4wkt::parser::{Attribute, Processor};
use serde_json::Value;

use super::table::{LengthUnit, Unit};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Horizontal {
    Degrees,
    Length(LengthUnit),
}

/// The units that a system states. The default states none.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Crs {
    horizontal: Option<Horizontal>,
    vertical: Option<LengthUnit>,
}

impl Crs {
    pub const LONGITUDE_LATITUDE: Self = Self { horizontal: Some(Horizontal::Degrees), vertical: None };

    /// The units of x, y and z. LAS and GeoParquet keep the longitude in x, whatever the system's own order.
    pub fn units(self) -> [Option<Unit>; 3] {
        let vertical = self.vertical.map(Unit::Length);
        match self.horizontal {
            None => [None; 3],
            Some(Horizontal::Degrees) => [Some(Unit::DegreesEast), Some(Unit::DegreesNorth), vertical],
            Some(Horizontal::Length(unit)) => {
                let unit = Some(Unit::Length(unit));
                [unit, unit, vertical.or(unit)]
            }
        }
    }

    /// This system, with what it leaves unsaid taken from another.
    pub fn or(self, other: Self) -> Self {
        Self { horizontal: self.horizontal.or(other.horizontal), vertical: self.vertical.or(other.vertical) }
    }

    /// A code such as `EPSG:4326`, PROJJSON, or well-known text of either version.
    pub fn from_text(text: &str) -> Result<Self> {
        let text = text.trim();
        let code = text.split_once(':').filter(|(authority, _)| {
            ["epsg", "srid"].iter().any(|known| authority.eq_ignore_ascii_case(known))
        });
        match code {
            // Writers with no system to state leave a pair of quotes.
            _ if text.trim_matches(['"', '\'']).is_empty() => Ok(Self::default()),
            _ if text.eq_ignore_ascii_case("OGC:CRS84") => Ok(Self::LONGITUDE_LATITUDE),
            _ if text.starts_with('{') => Self::from_json(&serde_json::from_str(text)?),
            Some((_, "0")) => Ok(Self::default()),
            Some((_, code)) => code.parse().ok().and_then(Self::from_epsg).context("its code is not known"),
            None => Self::from_wkt(text),
        }
    }

    fn from_epsg(code: u32) -> Option<Self> {
        let system = proj_core::lookup_epsg(code)?;
        let horizontal = match system.as_projected() {
            Some(projected) => Horizontal::Length(LengthUnit::new(projected.linear_unit_to_meter())?),
            None if system.is_geographic() => Horizontal::Degrees,
            None => Horizontal::Length(LengthUnit::METRE),
        };
        let vertical =
            system.vertical_crs().and_then(|height| LengthUnit::new(height.linear_unit_to_meter()));
        Some(Self { horizontal: Some(horizontal), vertical })
    }

    /// The directory of GeoTIFF keys, as LAS before 1.4 has it.
    pub fn from_geotiff(directory: &[u8]) -> Self {
        const MODEL: u16 = 1024;
        const GEOGRAPHIC_MODEL: u16 = 2;
        const GEOGRAPHIC_SYSTEM: u16 = 2048;
        const PROJECTED_SYSTEM: u16 = 3072;
        const PROJECTED_UNIT: u16 = 3076;
        const VERTICAL_SYSTEM: u16 = 4096;
        const VERTICAL_UNIT: u16 = 4099;
        let words: Vec<u16> = directory.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word)).collect();
        // After a header, each entry is a key, a 0 if the value is in the entry, a count and the value.
        let value = |key: u16| {
            let mut entries = words.as_chunks::<4>().0.iter().skip(1);
            entries.find(|entry| entry[..2] == [key, 0]).map(|entry| entry[3])
        };
        let unit = |key| match value(key)? {
            9001 => Some(LengthUnit::METRE),
            9002 => Some(LengthUnit::FOOT),
            9003 => Some(LengthUnit::SURVEY_FOOT),
            9036 => Some(LengthUnit::KILOMETRE),
            _ => None,
        };
        let system = |key| Self::from_epsg(value(key)?.into());
        let stated = unit(PROJECTED_UNIT).map(Horizontal::Length);
        let horizontal = match (system(PROJECTED_SYSTEM), value(MODEL)) {
            (Some(projected), _) => stated.or(projected.horizontal),
            (None, Some(GEOGRAPHIC_MODEL)) => Some(Horizontal::Degrees),
            (None, None) if value(PROJECTED_SYSTEM).is_none() => {
                stated.or_else(|| system(GEOGRAPHIC_SYSTEM)?.horizontal)
            }
            (None, _) => stated,
        };
        let vertical = unit(VERTICAL_UNIT).or_else(|| {
            let height = proj_core::lookup_vertical_epsg(value(VERTICAL_SYSTEM)?.into())?;
            LengthUnit::new(height.linear_unit_to_meter())
        });
        Self { horizontal, vertical }
    }

    /// PROJJSON, or a string that holds another notation. Null states no system.
    pub fn from_json(system: &Value) -> Result<Self> {
        let unit = |axis: usize| {
            let unit = &system["coordinate_system"]["axis"][axis]["unit"];
            match unit.as_str() {
                Some("degree") => Some(1f64.to_radians()),
                Some("metre") => Some(1.0),
                _ => unit["conversion_factor"].as_f64(),
            }
        };
        match (system, system["type"].as_str().unwrap_or_default()) {
            (Value::Null, _) => Ok(Self::default()),
            (Value::String(text), _) => Self::from_text(text),
            (_, "BoundCRS") => Self::from_json(&system["source_crs"]),
            (_, "CompoundCRS") => {
                let mut components = system["components"].as_array().into_iter().flatten();
                components.try_fold(Self::default(), |all, component| Ok(all.or(Self::from_json(component)?)))
            }
            (_, "VerticalCRS") => Ok(Self { horizontal: None, vertical: unit(0).and_then(LengthUnit::new) }),
            _ if unit(0).is_none() => match (system["id"]["authority"].as_str(), &system["id"]["code"]) {
                (Some(authority), Value::String(code)) => Self::from_text(&format!("{authority}:{code}")),
                (Some(authority), code) => Self::from_text(&format!("{authority}:{code}")),
                _ => bail!("it names no unit"),
            },
            _ => Self::from_sizes(system["coordinate_system"]["subtype"] == "ellipsoidal", unit(0), unit(2)),
        }
    }

    fn from_wkt(text: &str) -> Result<Self> {
        const GEOGRAPHIC: [&str; 3] = ["GEOGCS", "GEOGCRS", "GEOGRAPHICCRS"];
        const OTHERS: [&str; 9] = [
            "PROJCS",
            "PROJCRS",
            "PROJECTEDCRS",
            "GEOCCS",
            "GEODCRS",
            "GEODETICCRS",
            "LOCAL_CS",
            "ENGCRS",
            "ENGINEERINGCRS",
        ];
        const VERTICAL: [&str; 4] = ["VERT_CS", "VERTCS", "VERTCRS", "VERTICALCRS"];
        // The parser recurses, so a damaged file could use up the stack. Real systems have far fewer nodes.
        ensure!(text.matches('[').count() <= 500, "it is too long");
        // Esri writes the vertical system after the horizontal one, with nothing round the two.
        let text = format!("ALL[{text}]");
        let all = proj4wkt::parser::parse(&text, &NodeBuilder)?;
        let system = all.find(&[&GEOGRAPHIC[..], &OTHERS].concat());
        let sizes = system.map(Node::unit_sizes).unwrap_or_default();
        let height = all.find(&VERTICAL).and_then(|system| system.unit_sizes().first().copied());
        let is_ellipsoidal = |node: &Node| node.is(&["CS"]) && node.name.eq_ignore_ascii_case("ellipsoidal");
        let is_geographic =
            system.is_some_and(|system| system.is(&GEOGRAPHIC) || system.children.iter().any(is_ellipsoidal));
        Self::from_sizes(is_geographic, sizes.first().copied(), height.or(sizes.get(2).copied()))
    }

    /// Both notations give a unit's size in radians or metres.
    fn from_sizes(is_geographic: bool, across: Option<f64>, up: Option<f64>) -> Result<Self> {
        let is_degree = |size: f64| (size.to_degrees() - 1.0).abs() < 1e-4;
        ensure!(!is_geographic || across.is_none_or(is_degree), "its angles are not in degrees");
        let horizontal = match is_geographic || across.is_some_and(is_degree) {
            true => Some(Horizontal::Degrees),
            false => across.and_then(LengthUnit::new).map(Horizontal::Length),
        };
        Ok(Self { horizontal, vertical: up.and_then(LengthUnit::new) })
    }
}

/// The note for a system that could not be read.
pub fn unreadable(error: &anyhow::Error) -> String {
    format!("could not read the coordinate system ({error}), so the coordinates have no known unit")
}

/// One `KEYWORD["name", number, ...]` of well-known text.
#[derive(Default)]
struct Node<'a> {
    keyword: &'a str,
    name: &'a str,
    number: Option<f64>,
    children: Vec<Self>,
}

impl Node<'_> {
    fn is(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.keyword.eq_ignore_ascii_case(keyword))
    }

    /// The first and outermost node with one of these keywords.
    fn find(&self, keywords: &[&str]) -> Option<&Self> {
        if self.is(keywords) {
            Some(self)
        } else {
            self.children.iter().find_map(|child| child.find(keywords))
        }
    }

    /// The sizes of a system's units: one for all its axes, or one for each.
    fn unit_sizes(&self) -> Vec<f64> {
        let in_axes =
            self.children.iter().filter(|child| child.is(&["AXIS"])).flat_map(|axis| &axis.children);
        let units =
            in_axes.chain(&self.children).filter(|node| node.is(&["UNIT", "LENGTHUNIT", "ANGLEUNIT"]));
        units.filter_map(Self::unit_size).collect()
    }

    fn unit_size(&self) -> Option<f64> {
        // libLAS wrote 1 as the size of a vertical unit, whatever its name.
        match self.name.to_lowercase().as_str() {
            "us survey foot" => Some(LengthUnit::SURVEY_FOOT.metres()),
            "foot" if self.number == Some(1.0) => Some(LengthUnit::FOOT.metres()),
            "unknown" if self.number == Some(1.0) => None,
            _ => self.number,
        }
    }
}

struct NodeBuilder;

impl<'a> Processor<'a> for NodeBuilder {
    type Err = std::io::Error;
    type Output = Node<'a>;

    fn process<I>(&self, keyword: &'a str, _: usize, attributes: I) -> Result<Node<'a>, Self::Err>
    where
        I: Iterator<Item = Attribute<'a, Node<'a>>>,
    {
        let mut node = Node { keyword, ..Node::default() };
        for attribute in attributes {
            match attribute {
                Attribute::Quoted(name) | Attribute::Label(name) => node.name = name,
                Attribute::Number(number) => node.number = number.parse().ok(),
                Attribute::Keyword(_, child) => node.children.push(child),
            }
        }
        Ok(node)
    }
}
