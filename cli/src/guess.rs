//! What a numeric column looks like, from its name or its values.

use corescan::Points;
use foldhash::{HashMap, HashSet};

/// The words of a name in lower case: "pickupLat", "pickup_lat" and "Pickup Lat." give the same.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut before) = (String::new(), ' ');
    for letter in name.chars() {
        if letter.is_uppercase() && before.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter } else { ' ' });
        before = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn has_word(name: &str, list: &[&str]) -> bool {
    words(name).iter().any(|word| list.contains(&word.as_str()))
}

pub fn is_latitude(name: &str) -> bool {
    has_word(name, &["lat"]) || name.to_lowercase().contains("latitud")
}

pub fn is_longitude(name: &str) -> bool {
    has_word(name, &["lon", "lng", "long"]) || name.to_lowercase().contains("longitud")
}

pub fn is_axis(name: &str) -> bool {
    ["x", "y", "z"].iter().any(|axis| name.eq_ignore_ascii_case(axis))
}

/// The places of x, y and perhaps z among these names: "X", "x [m]", "pos_x" or "easting" and their like.
///
/// Several sets, such as "acc_x" and "gyro_x", are features and no position, unless one is plain x and y.
pub fn position(names: &[&str]) -> Option<Vec<usize>> {
    const AXES: [&[&str]; 3] = [&["x", "easting"], &["y", "northing"], &["z", "elevation"]];
    // The axes of each set, under the other words of their names.
    let mut sets: HashMap<Vec<String>, [Option<usize>; 3]> = HashMap::default();
    // "x1" and "x2" are numbered features.
    let unnumbered =
        names.iter().enumerate().filter(|(_, name)| !name.contains(|letter: char| letter.is_ascii_digit()));
    for (place, name) in unnumbered {
        let mut words = words(name);
        let axis_of = |word: &String| AXES.iter().position(|spellings| spellings.contains(&word.as_str()));
        if let Some((at, axis)) = words.iter().enumerate().find_map(|(at, word)| Some((at, axis_of(word)?))) {
            words.remove(at);
            let slot = &mut sets.entry(words).or_default()[axis];
            // A column named z is the third axis, even after one named elevation.
            if slot.is_none() || is_axis(name) {
                *slot = Some(place);
            }
        }
    }
    sets.retain(|_, axes| axes[0].is_some() && axes[1].is_some());
    let axes = sets.get(&Vec::new()).or(sets.values().next().filter(|_| sets.len() == 1))?;
    Some(axes.iter().flatten().copied().collect())
}

/// Whether the columns look like x, y and z, perhaps an intensity, and then red, green and blue as bytes.
pub fn is_coloured_cloud(points: &Points) -> bool {
    let values = |column| (0..points.rows()).map(move |row| points.get(row, column));
    let is_colour = |column| {
        values(column).all(|value| value.fract() == 0.0 && (0.0..=255.0).contains(&value))
            && values(column).any(|value| value > 100.0)
    };
    (6..=7).contains(&points.columns())
        && (points.columns() - 3..points.columns()).all(is_colour)
        && (0..3).all(|column| values(column).any(|value| value.fract().abs() > 0.0))
}

/// What a column looks like from its name, if not a coordinate.
pub fn by_name(name: &str) -> Option<&'static str> {
    const IDS: [&str; 15] = [
        "id", "idx", "uid", "uuid", "fid", "gid", "oid", "objectid", "userid", "rowid", "key", "zip",
        "zipcode", "code", "unnamed",
    ];
    // These also occur in the names of measurements, such as "refractive index" and "no of rooms".
    const WHOLE_IDS: [&str; 9] =
        ["index", "index level", "row", "row number", "no", "nr", "number", "user", "serial"];
    const LABELS: [&str; 12] = [
        "label",
        "labels",
        "class",
        "classification",
        "cluster",
        "target",
        "category",
        "group",
        "species",
        "type",
        "truth",
        "outcome",
    ];
    let whole = words(name).join(" ");
    if name.is_empty() || name == "#" || has_word(name, &IDS) || WHOLE_IDS.contains(&whole.as_str()) {
        Some("an id")
    } else if has_word(name, &LABELS) {
        Some("a label")
    } else if has_word(name, &["timestamp", "date", "datetime", "epoch"])
        || ["time", "ts"].contains(&whole.as_str())
    {
        Some("a time stamp")
    } else {
        name.eq_ignore_ascii_case("weights").then_some("a column of weights")
    }
}

/// What a column looks like from its values, beside the others.
pub fn by_values(points: &Points, column: usize) -> Option<&'static str> {
    let rows = points.rows();
    let values = |column| (0..rows).map(move |row| points.get(row, column));
    let is_whole = |column| values(column).all(|value| value.fract() == 0.0 || value.is_nan());
    if points.columns() < 2 || rows < 8 || points.get(0, column).fract().abs() > 0.0 {
        return None;
    }
    let others_have_fractions = || (0..points.columns()).all(|other| other == column || !is_whole(other));
    let steps = || values(column).zip(values(column).skip(1)).map(|(before, after)| after - before);
    if steps().all(|step| step == 1.0)
        || rows >= 20 && steps().all(|step| step > 0.0) && is_whole(column) && others_have_fractions()
    {
        return Some("an id");
    }
    // Labelled data sets keep the label in the first or last column.
    let is_outer = points.columns() > 2 && (column == 0 || column == points.columns() - 1);
    let (mut distinct, most) = (HashSet::default(), (rows / 10).min(100));
    let mut has_few_values = || {
        values(column).all(|value| !distinct.insert(value.to_bits()) || distinct.len() <= most)
            && distinct.len() > 1
    };
    (is_outer && is_whole(column) && has_few_values() && others_have_fractions()).then_some("a label")
}
