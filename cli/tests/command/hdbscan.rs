//! `corescan hdbscan`, and the DBCV score.

use crate::{EXAMPLE, Folder, POINTS, assert_has};

const SETTINGS: &str = "--min-cluster-size 3 --min-samples 2";

fn labels(folder: &Folder, options: &str) -> Vec<i64> {
    folder.run(&format!("hdbscan in.csv {options} -o labels.npy"));
    npyz::NpyFile::new(&folder.bytes("labels.npy")[..]).unwrap().into_vec().unwrap()
}

#[test]
fn rows_come_back_with_a_probability_in_the_inputs_own_notation() {
    let folder = Folder::with("x;probability\n0,5;a\n1,5;a\n2,5;a\n4,5;a\n;a\n20;a\n21;a\n22;a\n90;a\n");
    let (rows, summary) = folder.run(&format!("hdbscan in.csv {SETTINGS} --skip-invalid --verify"));
    let right = "x;probability;cluster;kind;probability_2\n0,5;a;0;core;1,0\n1,5;a;0;core;1,0\n2,5;a;0;core;1,0\n\
                 4,5;a;0;core;0,5\n;a;;;\n20;a;1;core;1,0\n21;a;1;core;1,0\n22;a;1;core;1,0\n90;a;-1;noise;0,0\n";
    assert_eq!(rows, right);
    assert_has(&summary, "2 clusters, 1 noise point");
}

#[test]
fn the_selection_options_change_which_branches_are_picked() {
    // The first six are two close triples.
    let folder = Folder::with("x\n0\n1\n2\n3.25\n4.25\n5.25\n50\n51\n52\n");
    let picked = |options| labels(&folder, &format!("{SETTINGS} {options}"));
    let (coarse, fine) = ([0, 0, 0, 0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1, 2, 2, 2]);
    assert_eq!([picked(""), picked("--selection leaf --selection-eps 2")], [coarse; 2]);
    assert_eq!([picked("--selection leaf"), picked("--max-cluster-size 5")], [fine; 2]);

    let folder = Folder::with("x\n0\n1\n2\n3\n4\n");
    assert_has(&folder.run(&format!("hdbscan in.csv {SETTINGS}")).1, "or --allow-single-cluster");
    assert_eq!(labels(&folder, &format!("{SETTINGS} --allow-single-cluster")), [0; 5]);
}

#[test]
fn groups_are_clustered_alone() {
    let rows = [0, 1, 2, 20, 21, 22].map(|x| format!("a,{x}\nb,{x}\n")).concat();
    let folder = Folder::with(format!("g,x\n{rows}c,0\n"));
    let right = [0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, -1];
    assert_eq!(labels(&folder, &format!("{SETTINGS} --group-by g --verify --summary s.csv")), right);
    assert_eq!(folder.text("s.csv").lines().count(), 5);
}

#[test]
fn every_back_end_finds_the_examples_clusters() {
    let folder = Folder::with(EXAMPLE);
    let right = labels(&folder, "--min-cluster-size 25 --backend cpu --verify --plot p.png");
    assert_eq!(right.iter().max(), Some(&5));
    assert_eq!(labels(&folder, "--min-cluster-size 25 --backend gpu"), right);
    assert_eq!(labels(&Folder::with("x\n"), ""), [0; 0]);
}

#[test]
fn dbcv_is_reported_on_request() {
    // Each pair has a sparseness of 1, and the two are 9 apart.
    let folder = Folder::with("x\n0\n1\n10\n11\n");
    for command in ["cluster in.csv --eps 1 --min-samples 2", "hdbscan in.csv --min-cluster-size 2"] {
        assert!(folder.json(&format!("{command} -o out.csv"))["dbcv"].is_null());
        assert_eq!(folder.json(&format!("{command} -o out.csv --dbcv"))["dbcv"], 8.0 / 9.0);
        assert_has(&folder.run(&format!("{command} --dbcv")).1, "DBCV:     0.889");
    }
}

#[test]
fn bad_options_are_refused() {
    let folder = Folder::with(POINTS);
    npyz::to_file_1d(folder.path("large.npy"), 0..40_000).unwrap();
    for (arguments, cause) in [
        ("in.csv --min-cluster-size 1", "at least 2"),
        ("in.csv --min-samples 8", "only 7 rows"),
        ("in.csv --alpha 0", "alpha must be"),
        ("in.csv --selection leaf --max-cluster-size 5", "only to --selection eom"),
        ("in.csv --selection-eps 5m", "needs --lat and --lon"),
        ("in.csv --weights y", "weights work only in DBSCAN"),
        ("in.csv --probabilities p.csv", "must end in .npy"),
        ("in.csv -o p.npy --probabilities p.npy", "the same file"),
        ("in.csv --dbcv --group-by y", "cannot be used with"),
        ("large.npy --verify", "too large"),
    ] {
        assert_has(&folder.fail(&format!("hdbscan {arguments}")), cause);
    }
}
