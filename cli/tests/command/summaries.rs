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
    assert_eq!(feature["bbox"], json!([179.999, -17.0, -179.997, -17.0]));
    assert_eq!(
        feature["properties"],
        json!({"cluster": 0, "group_size": 7, "size": 3, "core_count": 3, "nearest_row": 1})
    );
    let centre = [0, 1].map(|at| feature["geometry"]["coordinates"][at].as_f64().unwrap());
    assert!((centre[0] + 179.999).abs() < 1e-6 && (centre[1] + 17.0).abs() < 1e-6, "{centre:?}");
}

#[test]
fn no_clusters_make_an_empty_summary() {
    let folder = Folder::with("x\n1\n");
    folder.run("cluster in.csv --eps 1 --summary s.json");
    assert_eq!(read_json(&folder, "s.json"), json!([]));
}
