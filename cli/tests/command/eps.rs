//! Automatic eps, hints and pictures.

use std::collections::HashSet;

use crate::{EXAMPLE, Folder, POINTS, assert_has};

#[test]
fn each_rule_gives_its_value() {
    // k-dist is 3, 2, 3, 6 and k-dist′ is 2, 2, 2, 6.
    let folder = Folder::with("x\n0\n1\n3\n7\n");
    for (options, rule, eps) in [
        ("--k 2 --rule empirical", "empirical", 3.0 + 3.0 * 3f64.sqrt()),
        ("--min-samples 3 --rule baseline", "baseline", 8.0),
        ("--k 2 --rule chebyshev", "chebyshev", 3.0 + 10.0 * 3f64.sqrt()),
        ("--k 2 --rule chebyshev --coverage 0.75", "chebyshev", 3.0 + 2.0 * 3f64.sqrt()),
    ] {
        let found = folder.json(&format!("eps in.csv {options}"));
        assert_eq!((&found["rule"], &found["k"]), (&rule.into(), &2.into()));
        assert!((found["eps"].as_f64().unwrap() - eps).abs() < 1e-12, "{found}");
        let clustered =
            folder.json(&format!("cluster in.csv {} -o out.csv", options.replace("--rule", "--eps")));
        assert_eq!(clustered["eps"], found["eps"]);
    }
    let found = folder.json("eps in.csv --k 2");
    assert_eq!((&found["mean"], &found["sd"]), (&3.0.into(), &3f64.sqrt().into()));
}

#[test]
fn the_printed_eps_repeats_the_run() {
    let folder = Folder::with(EXAMPLE);
    for columns in ["", "--lat y --lon x"] {
        let eps = folder.run(&format!("eps in.csv {columns}")).0;
        let (rows, summary) = folder.run(&format!("cluster in.csv {columns} --min-samples 5"));
        assert_has(&summary, &format!("eps:      {}, by the ", eps.trim()));
        assert_eq!(folder.run(&format!("cluster in.csv {columns} --eps {eps}")).0, rows);
        let exact = |options: &str| {
            folder.json(&format!("cluster in.csv {columns} {options} -o out.npy"))["eps"].clone()
        };
        assert_eq!(exact(&format!("--eps {eps}")), exact("--min-samples 5"));
    }
}

#[test]
fn eps_is_found_within_groups() {
    let folder = Folder::with("g,x\na,0\nb,0.5\na,2\nb,2.5\n");
    assert_eq!(folder.run("eps in.csv --k 1 --rule empirical --group-by g").0, "2\n");
    assert_has(&folder.fail("eps in.csv --k 2 --group-by g"), "the largest group has 2");
}

#[test]
fn duplicates_are_explained() {
    let summary =
        Folder::with(format!("x\n{}", "0\n1\n2\n".repeat(100))).run("cluster in.csv --eps empirical").1;
    for part in ["eps:      0.5,", "3 clusters", "half the smallest positive distance"] {
        assert_has(&summary, part);
    }
    let summary = Folder::with(format!("x\n{}", "7\n".repeat(9))).run("cluster in.csv").1;
    assert_has(&summary, "1 cluster, 0 noise");
    assert!(summary.contains("identical") && !summary.contains("giant"), "{summary}");
}

#[test]
fn auto_says_when_there_is_no_clear_structure() {
    let lattice: String = (0..900).map(|at| format!("{},{}\n", at / 30, at % 30)).collect();
    let folder = Folder::with(format!("x,y\n{lattice}"));
    for command in ["eps in.csv", "cluster in.csv -o out.csv"] {
        let found = folder.json(command);
        assert_eq!((&found["rule"], &found["eps_source"]), (&"auto".into(), &"no-clear-structure".into()));
        assert_eq!(found["notes"].as_array().unwrap().len(), 1);
        assert_has(&folder.run(command).1, "note:     found no clear structure");
    }
    let found = Folder::with(EXAMPLE).json("cluster in.csv -o out.csv");
    assert_eq!((&found["eps_source"], &found["clusters"]), (&"rule".into(), &6.into()));
}

#[test]
fn a_lopsided_result_suggests_the_next_step() {
    let folder = Folder::with(EXAMPLE);
    for (eps, fault) in
        [("0.01", "nearly all points are noise"), ("4", "one giant cluster holds nearly all points")]
    {
        let summary = folder.run(&format!("cluster in.csv --eps {eps}")).1;
        let hint = summary.split_once(&format!("{fault}; try ")).unwrap().1;
        let (option, outcome) = hint.split_once(", which gives ").unwrap();
        assert!(outcome.starts_with("6 clusters"), "{outcome}");
        assert_has(&folder.run(&format!("cluster in.csv {option}")).1, "6 clusters");
    }
    assert!(!folder.run("cluster in.csv").1.contains("note:"));
}

/// The colours that cover at least 30 pixels.
fn colours(png: &[u8]) -> HashSet<[u8; 3]> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut bytes).unwrap();
    let mut pixels: Vec<[u8; 3]> =
        bytes.as_chunks().0.iter().copied().filter(|&pixel| pixel != [255; 3]).collect();
    pixels.sort_unstable();
    pixels.chunk_by(|a, b| a == b).filter(|run| run.len() >= 30).map(|run| run[0]).collect()
}

#[test]
fn clusters_have_their_own_colours_and_noise_is_grey() {
    let rows = EXAMPLE.split_once('\n').unwrap().1;
    // Shapes, pixels, and a projection that must find the plane of the data.
    for input in
        [rows.to_owned(), rows.repeat(3), rows.lines().map(|row| format!("0.5,0.5,{row}\n")).collect()]
    {
        let folder = Folder::with(&input);
        let min_samples = 5 * input.lines().count() / rows.lines().count();
        folder.run(&format!("cluster in.csv --eps 0.45 --min-samples {min_samples} --plot p.png"));
        let colours = colours(&folder.bytes("p.png"));
        let spread = |colour: &[u8; 3]| colour.iter().max().unwrap() - colour.iter().min().unwrap();
        assert!(colours.contains(&[185; 3]) && colours.contains(&[29, 118, 201]), "{colours:?}");
        assert!(colours.iter().filter(|colour| spread(colour) > 150).count() >= 6, "{colours:?}");
    }
}

#[test]
fn svg_marks_eps_keeps_text_as_text_and_stays_small() {
    let folder = Folder::with(POINTS.replace("x,", "<b>&,"));
    folder.run("eps in.csv --k 1 --rule empirical --plot curves.svg");
    for part in ["1-dist\n", "1-dist′", "eps = 2.55 (empirical)"] {
        assert_has(&folder.text("curves.svg"), part);
    }
    folder.run("cluster in.csv --plot few.svg");
    assert_has(&folder.text("few.svg"), "&lt;b&gt;&amp;");
    assert_eq!(folder.text("few.svg").matches("<circle").count(), 7);

    npyz::to_file_1d(folder.path("many.npy"), (0..200_000).map(|row| f64::from(row % 100))).unwrap();
    folder.run("cluster many.npy --eps 0.5 --plot many.svg -o out.npy");
    assert_has(&folder.text("many.svg"), "data:image/png");
    assert!(folder.bytes("many.svg").len() < 100_000);
}

#[test]
fn a_far_outlier_does_not_hide_the_clusters() {
    let folder = Folder::with(format!("{EXAMPLE}1e6,0\n"));
    folder.run("cluster in.csv --eps 0.45 --plot p.svg");
    assert_has(&folder.text("p.svg"), "1 far point out of view");
    assert_eq!(folder.text("p.svg").matches("<circle").count(), 2210);
}

#[test]
fn axes_have_round_labels_and_true_longitudes() {
    for (rows, options, label) in [
        ("-0.45,-0.5\n0.65,0.6\n", "--eps 1", "\n0\n"),
        ("170,0\n-170,9\n", "--lat y --lon x --eps 1m", "\n-175\n"),
    ] {
        let folder = Folder::with(format!("x,y\n{rows}"));
        folder.run(&format!("cluster in.csv {options} --plot p.svg"));
        assert_has(&folder.text("p.svg"), label);
        assert!(!folder.text("p.svg").contains("e-1"));
    }
}

#[test]
fn extreme_points_can_be_drawn() {
    for rows in
        ["1,1\n1,1\n", "1e300,0\n-1e300,1e-300\n", "1e-310,0\n0,0\n", "1e9,1e9\n1000000000.0000001,1e9\n"]
    {
        let folder = Folder::with(format!("x,y\n{rows}"));
        folder.run("cluster in.csv --metric manhattan --eps 1 --plot p.svg");
        assert_eq!(folder.text("p.svg").matches("<circle").count(), 2);
        folder.run("eps in.csv --metric manhattan --k 1 --plot p.svg");
    }
}
