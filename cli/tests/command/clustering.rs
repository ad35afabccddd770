//! The options that change the labels.

use crate::{EXAMPLE, Folder, LABELS, POINTS, SETTINGS, assert_has};

#[test]
fn rows_come_back_with_their_cluster_and_kind() {
    let (rows, summary) = Folder::with(POINTS).run(&format!("cluster in.csv {SETTINGS}"));
    let right = "x,y,cluster,kind\n0.0,1.5,0,border\n0.4,1.5,0,core\n0.8,1.5,0,border\n\
                 3.0,1.5,1,border\n3.4,1.5,1,core\n3.8,1.5,1,border\n6.0,1.5,-1,noise\n";
    assert_eq!(rows, right);
    for part in ["7 rows; columns x, y", "2 clusters, 1 noise point", "back end: cpu", "time:"] {
        assert_has(&summary, part);
    }
}

#[test]
fn the_example_has_six_clusters_on_every_back_end() {
    let folder = Folder::with(EXAMPLE);
    let right = folder.labels("in.csv --eps 0.45 --backend reference");
    assert_eq!(right.iter().max(), Some(&5));
    for options in ["", "--backend cpu --threads 1", "--backend cpu --threads 3 --verify", "--backend gpu"] {
        assert_eq!(folder.labels(&format!("in.csv --eps 0.45 {options}")), right, "{options}");
    }
}

#[test]
fn a_software_adapter_is_always_called_one() {
    let folder = Folder::with(POINTS);
    let is_software = folder.json("devices")[0]["software"].as_bool().expect("the tests need an adapter");
    assert_eq!(folder.run("devices").0.lines().next().unwrap().contains("software adapter"), is_software);
    let summary = folder.run(&format!("cluster in.csv {SETTINGS} --backend gpu")).1;
    assert_has(&summary, "back end: gpu on ");
    assert_eq!(summary.contains("software adapter"), is_software);

    let workload = &folder.json("bench --points 2000 --only blobs2d --repeats 1")["workloads"][0];
    assert_eq!(workload["labels_agree"], true);
    assert_eq!((workload["software"].is_object(), workload["gpu"].is_null()), (is_software, is_software));
}

#[test]
fn a_device_is_chosen_by_number_or_name() {
    let folder = Folder::with(POINTS);
    let name = folder.json("devices")[0]["name"].as_str().unwrap().split(' ').next().unwrap().to_uppercase();
    let expected = folder.labels(&format!("in.csv {SETTINGS} --backend cpu"));
    for device in ["0", &name] {
        assert_eq!(folder.labels(&format!("in.csv {SETTINGS} --backend gpu --device {device}")), expected);
    }
    assert_has(&folder.fail(&format!("cluster in.csv {SETTINGS} --device 99")), " 0 (");
    assert_has(&folder.fail(&format!("cluster in.csv {SETTINGS} --backend cpu --device 0")), "--device needs");
}

#[test]
fn bench_reads_a_folder_of_workloads() {
    let folder = Folder::with("");
    npyz::to_file_1d(folder.path("line.npy"), [0.0, 0.1, 5.0, 5.1, 9.0]).unwrap();
    folder.write("workloads.json", r#"{"line": {"eps": 0.5, "min_samples": 2, "metric": "manhattan"}}"#);
    assert_eq!(folder.json("bench .")["workloads"][0]["clusters"], 2);
    assert_has(&folder.fail("bench . --only other"), "choose from line");
}

#[test]
fn verify_samples_large_input_and_says_what_that_misses() {
    let folder = Folder::with(POINTS);
    assert_eq!(folder.json(&format!("cluster in.csv {SETTINGS} --verify -o out.csv"))["verified"], "full");
    npyz::to_file_1d(folder.path("large.npy"), (0..40_000).map(|row| (row + row / 7) as f64)).unwrap();
    let summary = folder.run("cluster large.npy --eps 1 --min-samples 3 --verify -o out.npy").1;
    assert_has(&summary, "a sample cannot detect wrongly merged clusters");
}

#[test]
fn metrics_differ_as_they_should() {
    let folder = Folder::with("a,b\n3,4\n6,8\n");
    for (metric, joins, parts) in [("euclidean", 5.0, 4.9), ("manhattan", 7.0, 6.9), ("chebyshev", 4.0, 3.9)]
    {
        let labels = |eps| folder.labels(&format!("in.csv --min-samples 2 --metric {metric} --eps {eps}"));
        assert_eq!((labels(joins), labels(parts)), (vec![0, 0], vec![-1, -1]), "{metric}");
    }
    assert_eq!(folder.labels("in.csv --min-samples 2 --metric cosine --eps 1e-9"), [0, 0]);
}

#[test]
fn haversine_takes_degrees_and_a_unit() {
    // The first two are 111.2 m apart, across the antimeridian.
    let folder = Folder::with("Longitude,LAT\n179.9995,0\n-179.9995,0\n0,0\n");
    for columns in ["--lat lat --lon longitude", "--metric haversine", "--metric haversine --columns 1,0"] {
        let labels = |eps| folder.labels(&format!("in.csv {columns} --min-samples 2 --eps {eps}"));
        assert_eq!([labels("112m"), labels("0.112km"), labels("366ft")], [[0, 0, -1]; 3]);
        assert_eq!([labels("111m"), labels("0.069mi")], [[-1; 3]; 2]);
    }
}

#[test]
fn weights_count_and_are_not_coordinates() {
    let folder = Folder::with("x,w\n0,3\n0.1,-1\n5,3\n9,2.5\n");
    assert_eq!(folder.labels(&format!("in.csv {SETTINGS} --weights w --verify")), [-1, -1, 0, -1]);
}

#[test]
fn scaling_levels_the_columns_and_zeroes_a_constant_one() {
    let folder = Folder::with("a,b,c\n0,0,7\n0,1000,7\n1,0,7\n1,1000,7\n");
    let labels = |options| folder.labels(&format!("in.csv --min-samples 2 {options}"));
    assert_eq!([labels("--scale standard --eps 2"), labels("--scale minmax --eps 1")], [[0; 4]; 2]);
    assert_eq!([labels("--scale standard --eps 1.999"), labels("--scale minmax --eps 0.999")], [[-1; 4]; 2]);
    assert_eq!(labels("--scale 10,0.001,1 --eps 1"), [0, 0, 1, 1]);
}

#[test]
fn groups_are_clustered_alone_and_numbered_together() {
    let folder = Folder::with("user,day,x\n7,a,0\n007,a,0\n7,a,0\n007,b,0\n,a,0\n,a,0\n9,a,0\n");
    let labels = |keys| {
        folder.labels(&format!("in.csv --columns x --eps 1 --min-samples 2 --verify --group-by {keys}"))
    };
    assert_eq!(labels("user"), [0, 1, 0, 1, 2, 2, -1]);
    assert_eq!(labels("user,day"), [0, -1, 0, -1, 1, 1, -1]);
}

#[test]
fn small_clusters_become_noise() {
    let folder = Folder::with(format!("{POINTS}4.2,1.5\n"));
    assert_eq!(
        folder.labels(&format!("in.csv {SETTINGS} --min-cluster-size 4")),
        [-1, -1, -1, 0, 0, 0, -1, 0]
    );
}

#[test]
fn skipped_rows_stay_in_place() {
    let folder = Folder::with("x,y\n0,0\n,1\n0,0\nNA,inf\n9,9\n,\n");
    let arguments = "in.csv --eps 1 --min-samples 2 --skip-invalid";
    assert_eq!(folder.labels(arguments), [0, -2, 0, -2, -1, -2]);
    let (rows, summary) = folder.run(&format!("cluster {arguments}"));
    assert_eq!(rows, "x,y,cluster,kind\n0,0,0,core\n,1,,\n0,0,0,core\nNA,inf,,\n9,9,-1,noise\n,,,\n");
    assert_has(&summary, "left 3 rows with a missing or infinite value unclustered");
}

#[test]
fn zero_rows_give_an_empty_result() {
    for (input, output) in [("", "cluster,kind\n"), ("x,y\n", "x,y,cluster,kind\n")] {
        for options in ["", "--eps 1 --verify", "--scale standard --summary s.json --plot p.png"] {
            let folder = Folder::with(input);
            assert_eq!(folder.run(&format!("cluster in.csv {options}")).0, output);
            assert_eq!(folder.labels(&format!("in.csv {options}")), [0; 0]);
        }
    }
}

#[test]
fn columns_are_named_in_several_ways() {
    let folder = Folder::with(POINTS.replace('\n', ",5\n").replace("x,y,5", "East (m),North,id"));
    for columns in ["'east (m),NORTH'", "0,1", "0:north", "0"] {
        assert_eq!(folder.labels(&format!("in.csv {SETTINGS} --columns {columns}")), LABELS, "{columns}");
    }
}

#[test]
fn a_doubtful_column_stops_the_run_with_a_command_that_works() {
    let table = |header: &str, third: fn(usize) -> usize| {
        let rows = (0..40).map(|row| format!("{}.5,0.25,{}\n", row / 20 * 50, third(row)));
        format!("{header}{}", rows.collect::<String>())
    };
    for (input, cause, options) in [
        (table("a,b,userId\n", |row| row % 7), "'userId' looks like an id", "--columns a,b"),
        (table("a,b,Label\n", |row| row % 7), "'Label' looks like a label", "--columns a,b"),
        (table("a,b,\n", |row| row % 7), "unnamed column 2 looks like an id", "--columns a,b"),
        (table("a b,c,n\n", |row| row + 1), "'n' looks like an id", "--columns 'a b,c'"),
        (table("", |row| row % 2), "'x2' looks like a label", "--columns x0,x1"),
        (table("lng,lat,n\n", |row| row), "latitude and longitude", "--lat lat --lon lng --eps 5m"),
    ] {
        let folder = Folder::with(input);
        let message = folder.fail("cluster in.csv --eps 5");
        assert_has(&message, cause);
        assert!(message.trim_end().ends_with(options), "{message}");
        let arguments = message.lines().last().unwrap().trim().strip_prefix("corescan cluster ").unwrap();
        assert_eq!(folder.labels(arguments), [[0; 20], [1; 20]].concat());
    }
}

#[test]
fn an_existing_cluster_column_is_kept() {
    let folder = Folder::with("x,Cluster\n1,007\n");
    folder.run("cluster in.csv --columns x --eps 1 -o once.csv");
    let (rows, summary) = folder.run("cluster once.csv --columns x --eps 1");
    assert_eq!(rows, "x,Cluster,cluster_2,kind_2,cluster_3,kind_3\n1,007,-1,noise,-1,noise\n");
    assert_has(&summary, "the new one is cluster_3");
}
