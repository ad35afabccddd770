//! `corescan sweep`.

use serde_json::Value;

use crate::{EXAMPLE, Folder, POINTS, assert_has};

fn values(found: &Value) -> Vec<f64> {
    found["sweep"].as_array().unwrap().iter().map(|point| point["eps"].as_f64().unwrap()).collect()
}

#[test]
fn the_table_has_a_line_for_each_eps() {
    let (table, summary) =
        Folder::with("x\n0\n1\n5\n6\n20\n").run("sweep in.csv --eps 4,0.5,1 --min-samples 2");
    assert_eq!(table, "eps,clusters,noise_share,largest_share\n0.5,0,1,0\n1,2,0.2,0.4\n4,1,0.2,0.8\n");
    assert_has(&summary, "3 values from 0.5 to 4");
}

#[test]
fn a_range_has_equal_steps_as_a_user_would_type_them() {
    let folder = Folder::with(POINTS);
    let swept = |options| values(&folder.json(&format!("sweep in.csv {options}")));
    assert_eq!(swept("--eps 0.1:0.7:7"), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]);
    assert_eq!(swept("--eps 1km:500m:3 --lat y --lon x"), [500.0, 750.0, 1000.0]);
    assert_eq!(swept("--eps 1:2").len(), 20);
}

#[test]
fn the_default_range_runs_from_noise_to_one_cluster_and_agrees_with_direct_runs() {
    let rows = EXAMPLE.lines().skip(1).enumerate().map(|(row, line)| format!("{line},g{}\n", row % 3));
    let folder = Folder::with(format!("x,y,g\n{}", rows.collect::<String>()));
    for options in ["", "--group-by g --scale minmax"] {
        let found = folder.json(&format!("sweep in.csv {options}"));
        let sweep = found["sweep"].as_array().unwrap();
        let share = |point: &Value, name: &str| point[name].as_f64().unwrap();
        assert!(share(&sweep[0], "noise_share") > 0.9 && share(&sweep[19], "noise_share") < 0.05, "{found}");
        for point in sweep.iter().step_by(4) {
            let direct = folder.json(&format!("cluster in.csv {options} --eps {} -o out.npy", point["eps"]));
            assert_eq!(point["clusters"], direct["clusters"]);
            assert_eq!(share(point, "noise_share"), share(&direct, "noise") / share(&direct, "rows"));
        }
    }
}

#[test]
fn any_sweep_can_be_drawn() {
    for (input, options) in [
        (EXAMPLE, ""),
        (POINTS, "--eps 1"),
        (POINTS, "--eps 1e-300,1,1e308"),
        ("x\n", ""),
        ("x\n1\n1\n", "--min-samples 1"),
    ] {
        let folder = Folder::with(input);
        folder.run(&format!("sweep in.csv {options} --plot p.svg"));
        assert_has(&folder.text("p.svg"), "largest cluster");
    }
}

#[test]
fn bad_options_are_refused() {
    for (options, cause) in [
        ("--eps 0:1:5", "finite and positive"),
        ("--eps 1:2:1", "count from 2 to 10000"),
        ("--eps 1:2:0.1", "count from 2 to 10000"),
        ("--eps auto", "FROM:TO:COUNT"),
        ("--eps 1:2km", "both ends"),
        ("--eps 1,2m", "needs --lat and --lon"),
        ("--eps 1,2 --lat y --lon x", "needs an eps with a unit"),
        ("--min-samples 8", "only 7 rows"),
        ("--weights y", "weights work only in DBSCAN"),
    ] {
        assert_has(&Folder::with(POINTS).fail(&format!("sweep in.csv {options} --plot p.png")), cause);
    }
}
