//! Bad input and bad options get one line that names the cause.

use crate::{Folder, POINTS, assert_has};

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, arguments: &str, cause: &str) {
    let message = Folder::with(input).fail(&format!("cluster {arguments}"));
    assert_has(&message, cause);
    assert_eq!(message.lines().count(), 1, "{message}");
}

#[test]
fn bad_values_are_located() {
    for (row, cause) in [
        ("1,NaN", "row 7 (line 9), column 'y' is missing or NaN; add --skip-invalid"),
        (",1", "row 7 (line 9), column 'x' is missing or NaN; add --skip-invalid"),
        ("1,-inf", "row 7 (line 9), column 'y' is infinite"),
        ("1,1e999", "column 'y' is infinite"),
        ("1,abc", "row 7 (line 9), column 'y': \"abc\" is not a number"),
        ("9007199254740993,1", "column 'x': 9007199254740993 is an integer that f64 cannot hold exactly"),
        ("1", "row 7 (line 9) has 1 field, but line 1 has 2"),
        ("1,2,3", "row 7 (line 9) has 3 fields, but line 1 has 2"),
        ("1,\"2\n3,4", "line 9 opens a quote that is not closed"),
    ] {
        assert_refused(format!("{POINTS}{row}\n"), "in.csv --eps 1 -o out.csv", cause);
    }
    assert_refused(format!("{POINTS}1,abc\n"), "in.csv --eps 1 --skip-invalid", "is not a number");
    let places = "lat,lon\n,\n1,2\n91,0\n";
    let arguments = "in.csv --lat lat --lon lon --eps 1m --skip-invalid";
    assert_refused(places, arguments, "row 2 (line 4), column 'lat': the latitude 91 is beyond ±90");
    assert_refused("x,w\n1,\n", "in.csv --columns x --weights w --eps 1", "column 'w' is missing");
}

#[test]
fn bad_options_are_refused_before_the_input_is_opened() {
    for (options, cause) in [
        ("--eps 0", "eps must be finite and positive"),
        ("--eps -1", "eps must be finite and positive"),
        ("--eps nan", "eps must be finite and positive"),
        ("--eps inf", "eps must be finite and positive"),
        ("--eps 5parsec", "eps is a number"),
        ("--min-samples 0", "at least 1"),
        ("--min-samples -3", "at least 1"),
        ("--k 0", "at least 1"),
        ("--eps 1 --k 3", "--k and --coverage are for finding eps"),
        ("--coverage 0.5", "only to the chebyshev rule"),
        ("--eps chebyshev --coverage 1", "coverage must be above 0 and below 1"),
        ("--weights w", "cannot be found automatically with --weights"),
        ("--metric haversine --eps 50", "such as 50m or 50km"),
        ("--lat a --lon b --metric cosine", "imply haversine"),
        ("--lat a --lon b --scale standard", "--scale cannot be used with haversine"),
        ("--width 2", "at least 3"),
        ("--scale 1,x", "standard, robust, minmax"),
        ("-o out.xlsx", "the name must end in"),
        ("-o out.npy.gz", "the name must end in"),
        ("-o nowhere/out.csv", "cannot write nowhere/out.csv: its folder"),
        ("-o .", "it is a folder"),
        ("-o a.csv --summary ./a.csv", "the same file"),
        ("-o a.csv --summary s.txt", ".csv, .json or .geojson"),
        ("-o a.csv --plot p.jpg", ".png or .svg"),
        ("--eps 1 --weights w --dbcv", "not defined for weighted points"),
        ("-o a.csv", "cannot read missing.csv"),
    ] {
        assert_refused("", &format!("missing.csv {options}"), cause);
    }
}

#[test]
fn options_that_do_not_fit_the_input_are_refused() {
    for (options, cause) in [
        ("--columns x,w", "there is no column 'w'; the columns are x, y"),
        ("--columns x,X", "column 'x' is named twice"),
        ("--group-by user", "--group-by: there is no column 'user'"),
        ("--scale 1,2,3", "3 factors for 2 columns"),
        ("--eps 5m", "needs --lat and --lon"),
        ("--k 7", "needs more than 7 rows, but the input has 7"),
        ("-o out.laz", "only LAS or LAZ input"),
        ("-o a.csv --summary s.geojson", "add --lat and --lon"),
        ("--width 4", "only to a .bin file"),
        ("--columns x -o out.ply", "PLY output needs"),
        ("-o ./in.csv", "it is the input"),
    ] {
        assert_refused(POINTS, &format!("in.csv {options}"), cause);
    }
    assert_refused("a,a\n1,2\n", "in.csv --columns a", "use its number, 0 or 1");
    assert_refused("a,b\nu,v\n", "in.csv", "no column holds numbers");
}

#[test]
fn a_file_that_is_not_what_it_claims_is_refused() {
    for format in ["parquet", "npy", "las", "ply", "pcd", "kitti"] {
        assert_refused(POINTS, &format!("in.csv --format {format}"), "cannot read in.csv");
    }
    assert_refused(b"PK\x03\x04\0\0", "in.csv", "neither a text table nor in a known binary format");
    assert_refused(b"\x1f\x8b\x08\0\0", "in.csv", "gzip");
}

#[test]
fn a_message_stays_one_short_line_whatever_the_file_holds() {
    assert_refused("x,\"a\nb\u{1b}\"\n1,2\n3,4\n5,\n", "in.csv", "column 'a b ' is missing");
    let message = Folder::with(format!("{POINTS}1,{}\n", "é".repeat(9000))).fail("cluster in.csv");
    assert!(message.len() < 1000 && message.ends_with("é\" is not a number\n"), "{message}");
    assert_refused("a,a,b\n1,2,3\n", "in.csv --columns b -o out.parquet", "'a' is repeated");
}
