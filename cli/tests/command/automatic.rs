//! Choosing min-samples, tuning, and columns in unlike units.

use crate::{EXAMPLE, Folder, assert_has};

#[test]
fn min_samples_is_chosen_only_with_an_eps_of_auto() {
    let folder = Folder::with(EXAMPLE.to_owned() + &EXAMPLE.split_once('\n').unwrap().1.repeat(2));
    let min_samples =
        |options: &str| folder.json(&format!("cluster in.csv {options} -o out.npy"))["min_samples"].clone();
    assert_eq!(min_samples(""), min_samples("--min-samples auto"));
    assert!([15, 60].map(Into::into).contains(&min_samples("")));
    for options in ["--eps 0.3", "--eps empirical", "--k 3"] {
        assert_eq!(min_samples(options), 5);
    }
    for (options, cause) in [
        ("--eps 0.3", "chosen along with eps"),
        ("--eps empirical", "needs the auto rule"),
        ("--k 3", "--k cannot be used"),
    ] {
        assert_has(&folder.fail(&format!("cluster in.csv --min-samples auto {options}")), cause);
    }
}

#[test]
fn the_summary_repeats_the_run_and_says_how_sure_it_is() {
    let folder = Folder::with(EXAMPLE);
    let (rows, summary) = folder.run("cluster in.csv");
    let line = |heading| summary.lines().find_map(|line| line.strip_prefix(heading)).unwrap().trim();
    assert_eq!(folder.run(&format!("cluster in.csv {}", line("repeat:"))).0, rows);
    assert_eq!(folder.run("eps in.csv --min-samples auto --plot p.svg").0.trim(), line("repeat:"));
    assert_has(line("result:"), "the largest cluster has ");

    let found = folder.json("cluster in.csv -o out.npy");
    for end in line("range:").split_once("from ").unwrap().1.split(" to ") {
        let again = folder
            .json(&format!("cluster in.csv --eps {end} --min-samples {} -o out.npy", found["min_samples"]));
        assert_eq!(again["clusters"], found["clusters"]);
    }
    folder.run("sweep in.csv --plot p.svg");
    assert_has(&folder.text("p.svg"), ", in green");
}

#[test]
fn tune_prints_the_options_that_fit_the_labelled_rows() {
    let folder = Folder::with("x,kind\n0,a\n1,\n2,a\n6,b\n7,NA\n8,b\n30,odd\n");
    let found = folder.json("tune in.csv --labels kind");
    assert_eq!(
        (&found["score"], &found["labelled"], &found["clusters"]),
        (&1.0.into(), &5.into(), &2.into())
    );
    let options = folder.run("tune in.csv --labels kind --min-samples 3").0;
    assert_eq!(options, "--eps 2 --min-samples 3\n");
    assert_eq!(folder.labels(&format!("in.csv {options}")), [0, 0, 0, 1, 1, 1, -1]);
    for (options, cause) in [
        ("--labels sort", "there is no column 'sort'"),
        ("--labels x --columns x", "named twice"),
        ("--labels kind --min-samples 9", "only 7 rows"),
        ("--labels kind --weights x", "weights work only"),
    ] {
        assert_has(&folder.fail(&format!("tune in.csv {options}")), cause);
    }
}

#[test]
fn unlike_spreads_stop_an_automatic_eps_until_the_scale_is_settled() {
    let rows: String = (0..200)
        .map(|row| format!("{},{}000,{}\n", 20 + row * 7 % 50, 20 + row * 11 % 70, row % 9))
        .collect();
    let folder = Folder::with(format!("age,income,visits\n{rows}"));
    for command in ["cluster", "eps"] {
        let message = folder.fail(&format!("{command} in.csv"));
        assert_has(&message, "column 'income' spreads");
        assert_has(&message, &format!("corescan {command} in.csv --scale robust"));
    }
    for options in ["--scale robust", "--scale none", "--eps 3", "--eps empirical"] {
        folder.run(&format!("cluster in.csv {options}"));
    }
    for header in ["x,y,z\n", ""] {
        Folder::with(format!("{header}{rows}")).run("cluster in.csv");
    }
}

#[test]
fn robust_scaling_ignores_an_outlier() {
    // The interquartile range is 20, so the steps of 10 become 0.5.
    let folder = Folder::with("x\n0\n10\n20\n30\n1e6\n");
    assert_eq!(folder.labels("in.csv --scale robust --eps 0.5 --min-samples 2"), [0, 0, 0, 0, -1]);
    assert_eq!(folder.labels("in.csv --scale robust --eps 0.49 --min-samples 2"), [-1; 5]);
    assert_eq!(folder.labels("in.csv --scale none --eps 10 --min-samples 2"), [0, 0, 0, 0, -1]);
}
