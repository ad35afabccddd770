//! `--summary`.

use serde_json::{Value, json};

use crate::Folder;

fn read_json(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.text(name)).unwrap()
}

#[test]
fn positions_and_rows_are_the_inputs_own() {
    let folder = Folder::with("who,a,b\nx,,1\n=1+1,0,100\n=1+1,1,200\n=1+1,5,300\nx,1,1\n");
    let line =
        "cluster in.csv --group-by who --skip-invalid --scale 1,0.01 --eps 5 --min-samples 3 --summary";
    folder.run(&format!("{line} s.csv"));
    let right = "cluster,who,size,core_count,centre_a,centre_b,min_a,min_b,max_a,max_b,nearest_row\n\
                 0,'=1+1,3,1,2.0,200.0,0.0,100.0,5.0,300.0,2\n";
    assert_eq!(folder.text("s.csv"), right);
    folder.run(&format!("{line} s.json"));
    let right = json!([{
        "cluster": 0, "who": "=1+1", "size": 3, "core_count": 1, "nearest_row": 2,
        "centre": [2.0, 200.0], "min": [0.0, 100.0], "max": [5.0, 300.0],
    }]);
    assert_eq!(read_json(&folder, "s.json"), right);
}

#[test]
fn geojson_is_right_across_the_antimeridian() {
    let folder = Folder::with("size,lat,lon\n7,-17,179.999\n7,-17,-179.999\n7,-17,-179.997\n");
    folder.run(
        "cluster in.csv --lat lat --lon lon --eps 1km --min-samples 2 --group-by size --summary s.geojson",
    );
    let collection = read_json(&folder, "s.geojson");
    let feature = &collection["features"][0];
    assert_eq!((&collection["type"], &feature["type"]), (&"FeatureCollection".into(), &"Feature".into()));
    // The centre is a hair nearer the pole than the points, and the box holds it too.
    assert_eq!(feature["bbox"], json!([179.999, feature["geometry"]["coordinates"][1], -179.997, -17.0]));
    assert_eq!(
        feature["properties"],
        json!({"cluster": 0, "group_size": 7, "size": 3, "core_count": 3, "nearest_row": 1})
    );
    let centre = [0, 1].map(|at| feature["geometry"]["coordinates"][at].as_f64().unwrap());
    assert!((centre[0] + 179.999).abs() < 1e-6 && (centre[1] + 17.0).abs() < 1e-6, "{centre:?}");
}

#[test]
fn geojson_round_a_pole_reaches_the_pole() {
    for (latitude, right) in [(89.9, [-180.0, 89.9, 180.0, 90.0]), (-89.9, [-180.0, -90.0, 180.0, -89.9])] {
        let rows = [-135, -45, 45, 135].map(|longitude| format!("{latitude},{longitude}\n")).concat();
        let folder = Folder::with(format!("lat,lon\n{rows}"));
        folder.run("cluster in.csv --lat lat --lon lon --eps 20km --min-samples 2 --summary s.geojson");
        assert_eq!(read_json(&folder, "s.geojson")["features"][0]["bbox"], json!(right));
    }
}

#[test]
fn quotes_keep_keys_apart() {
    let keys = ["\"a\"", "\"a \"", " a ", "\"a\" ", "", "\"\""];
    let folder = Folder::with(format!("x,who\n{}", keys.map(|key| format!("1,{key}\n")).concat()));
    let line = "in.csv --eps 1 --min-samples 1 --group-by who";
    assert_eq!(folder.labels(&format!("{line} --summary s.json")), [0, 1, 0, 0, 2, 3]);
    let summary = read_json(&folder, "s.json");
    assert_eq!(Value::from_iter((0..4).map(|at| summary[at]["who"].clone())), json!(["a", "a ", null, ""]));
    folder.run(&format!("cluster {line} --summary s.csv"));
    let text = folder.text("s.csv");
    assert_eq!(
        Vec::from_iter(text.lines().flat_map(|line| line.split(',').nth(1))),
        ["who", "a", "\"a \"", "", "\"\""]
    );
}

#[test]
fn no_clusters_make_an_empty_summary() {
    let folder = Folder::with("x\n1\n");
    folder.run("cluster in.csv --eps 1 --summary s.json");
    assert_eq!(read_json(&folder, "s.json"), json!([]));
}
