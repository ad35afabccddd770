//! Tables as people save them.

use std::io::{Read, Write};

use crate::{Folder, LABELS, POINTS, SETTINGS, assert_has};

fn body() -> &'static str {
    POINTS.split_once('\n').unwrap().1
}

fn each_line(change: impl Fn(&str) -> String) -> String {
    POINTS.lines().map(|line| change(line) + "\n").collect()
}

/// The rows as R's `write.table` gives them, each after its name.
fn with_row_names(name: impl Fn(usize) -> String) -> String {
    (1..)
        .zip(body().lines())
        .map(|(row, line)| format!("{} {}\n", name(row), line.replace(',', " ")))
        .collect()
}

#[test]
fn every_form_gives_the_clean_files_labels() {
    let semicolons = POINTS.replace(',', ";").replace('.', ",");
    let quoted = each_line(|line| format!("\"{}\"", line.replace(',', "\",\"")));
    let texts = [
        format!("\u{feff}{POINTS}"),
        POINTS.replace('\n', "\r\n"),
        POINTS.replace('\n', "\r"),
        POINTS.trim_end().to_owned(),
        POINTS.replace('\n', "\n\n \n"),
        POINTS.replace(',', "\t"),
        POINTS.replace(',', "|"),
        POINTS.replace(',', ", "),
        POINTS.replace(',', "\t").replace('.', ","),
        POINTS.replace(',', " ").replace('.', ","),
        POINTS.to_uppercase(),
        each_line(|line| format!("  {}  ", line.replace(',', "   "))),
        each_line(|line| format!("{line},")),
        each_line(|line| format!("\"a b\"  {}", line.replace(',', " "))),
        each_line(|line| format!("5\" nail,{line}, \"a,\"\"b\"\"\nc\"")),
        each_line(|line| format!("{line},a;b c")),
        body().lines().map(|line| format!("#ff0000,{line}\n")).collect(),
        format!("#{POINTS}"),
        semicolons.clone(),
        semicolons.split_once('\n').unwrap().1.to_owned(),
        format!("sep=;\n{semicolons}"),
        format!("Survey 2024;\n;\n{semicolons};\n;\n"),
        quoted.clone(),
        quoted.replace('.', ","),
        body().to_owned(),
        format!("# x y\n{}", body().replace(',', " ")),
        format!("# made by hand, today\n#\n{POINTS}"),
        format!("Survey of the north field\n\n{POINTS}"),
        format!("Survey, north field, 2024\nRows,7\n{POINTS}"),
        format!("\"Survey, north\"\n{POINTS}"),
        POINTS.replace("1.5", "\"1,234.5\""),
        semicolons.replace("1,5", "\u{2212}1.234,5"),
        semicolons.replace("1,5", "1\u{a0}234,500"),
        POINTS.replace("1.5", "+15E-1"),
        POINTS.replace("1.5\n", "1.5,\n"),
        POINTS.replace(',', " ").replace("3.0", "\x0c\n3.0"),
        format!("\"x\" \"y\"\n{}", with_row_names(|row| format!("\"{}\"", 2 * row))),
        format!("x y\n{}", with_row_names(|row| row.to_string())),
        format!("x y\n{}", with_row_names(|row| format!("site{row}"))).replace(' ', "\t"),
    ];
    let utf16 = format!("\u{feff}{POINTS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = each_line(|line| format!("{line},Zürich")).chars().map(|letter| letter as u8).collect();
    for input in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        println!("{}", String::from_utf8_lossy(&input));
        let folder = Folder::with(input);
        assert_eq!(folder.labels(&format!("in.csv {SETTINGS}")), LABELS);
        let summary = folder.json(&format!("cluster in.csv {SETTINGS} -o out.tsv"));
        assert_eq!(summary["columns"].as_array().unwrap().len(), 2);
        assert_eq!(String::from_utf8_lossy(&folder.bytes("out.tsv")).matches("\tborder").count(), 4);
    }
}

#[test]
fn an_ambiguous_file_names_the_option_that_settles_it() {
    let thousands = "x\n\"1,100\"\n\"1,500\"\n\"1,900\"\n\"4,000\"\n\"4,400\"\n\"4,800\"\n\"7,000\"\n";
    for (input, named, option) in [
        (thousands.to_owned(), "--decimal", "--decimal ,"),
        (POINTS.replace(',', ";").replace('.', ",").replace("1,5", "1.500"), "--decimal", "--decimal ,"),
        (format!("0,1\n{}", body()), "--header", "--header"),
        (format!("x,2\n{}", body()), "--header", "--header"),
        (format!("Survey\n{}", body()), "--skip-lines 1", "--skip-lines 1"),
        (format!("Survey, north\n{POINTS}"), "--skip-lines 1", "--skip-lines 1"),
        (POINTS.replace(",1.5", "").replace(",y", "").replace('.', ","), "--decimal", "--decimal ,"),
    ] {
        let folder = Folder::with(&input);
        assert_has(&folder.fail(&format!("cluster in.csv {SETTINGS}")), named);
        assert_eq!(folder.labels(&format!("in.csv {SETTINGS} {option}")), LABELS, "{input}");
    }
    assert_eq!(Folder::with(thousands).labels("in.csv --eps 400 --min-samples 3 --decimal ."), LABELS);
}

#[test]
fn three_digits_after_a_mark_are_not_taken_for_decimals_without_a_sign_that_they_are() {
    let far_down = format!("a,b\n{}1.000,5\n", "980,5\n".repeat(50_001));
    let thousands = "a;b\n980;5\n990;5\n1.000;5\n1.010;5\n";
    for (input, decimal) in [
        (thousands.to_owned(), ','),
        (thousands.replace('.', ","), '.'),
        (thousands.replace(';', "\t"), ','),
        (thousands.replace(';', ","), ','),
        (thousands.replace(";5", "").replace(";b", ""), ','),
        (thousands.replace("980", "1.020").replace("990", "1.030"), ','),
        (far_down, ','),
    ] {
        let folder = Folder::with(&input);
        assert_has(&folder.fail("cluster in.csv --eps 20"), "add --decimal . or --decimal ,");
        let labels = folder.labels(&format!("in.csv --eps 20 --min-samples 4 --decimal {decimal}"));
        assert!(labels.iter().all(|&label| label == 0), "{input}");
    }
    for decimals in
        ["a,b\n1.250,2.500\n1.750,2.500\n", "a;b\n1,250;2,500\n1,750;2,500\n", "a;b\n1;0.5\n1.250;0.5\n"]
    {
        assert_eq!(Folder::with(decimals).labels("in.csv --eps 0.5 --min-samples 2"), [0, 0], "{decimals}");
    }
}

#[test]
fn an_empty_line_in_one_column_is_a_missing_value() {
    let line = "in.csv --eps 1 --min-samples 2";
    for line_end in ["\n", "\r\n", "\r", "\r\r\n"] {
        let folder = Folder::with("\"x\"\n\n1.5\n\n1.6\n\n\n9.5\n".replace('\n', line_end));
        assert_has(&folder.fail(&format!("cluster {line}")), "column 'x' is missing");
        assert_eq!(folder.labels(&format!("{line} --skip-invalid")), [-2, 0, -2, 0, -2, -2, -1]);
    }
    let folder = Folder::with("x\n1.5\n\n1.6\n");
    assert_has(&folder.fail(&format!("cluster {line}")), "row 1 (line 3)");
    assert_eq!(
        folder.run(&format!("cluster {line} --skip-invalid")).0,
        "x,cluster,kind\n1.5,0,core\n,,\n1.6,0,core\n"
    );
    let folder = Folder::with("x\n1.5\n1.6\n\n");
    assert_has(&folder.run(&format!("cluster {line}")).1, "left out 1 line with no values below the table");
    assert_eq!(folder.labels(&format!("{line} --skip-invalid")), [0, 0, -2]);
}

#[test]
fn one_column_may_end_with_a_delimiter_and_a_table_may_have_no_rows() {
    assert_eq!(Folder::with("v,\n1.5,\n1.6,\n").labels("in.csv --eps 1 --min-samples 2"), [0, 0]);
    assert_eq!(Folder::with("name,x,y\n").run("cluster in.csv").0, "name,x,y,cluster,kind\n");
}

#[test]
fn empty_lines_are_kept_across_the_parallel_parts() {
    let padded = format!("{:999}\n\n", 1.5);
    let labels = Folder::with(format!("x\n{}", padded.repeat(5000))).labels("in.csv --eps 1 --skip-invalid");
    assert!(labels == [0, -2].repeat(5000));
}

#[test]
fn a_pts_file_starts_with_its_count() {
    let rows = body().replace(',', " ").replace('\n', " 0.0 -1200 255 128 0\r\n");
    let folder = Folder::with("");
    folder.write("in.pts", format!("7\r\n{rows}"));
    assert_eq!(folder.labels(&format!("in.pts {SETTINGS}")), LABELS);
    assert_has(&folder.run("cluster in.pts --eps 1").1, "7 rows; columns x0, x1, x2;");
    folder.write("in.pts", format!("8\r\n{rows}"));
    assert_has(&folder.fail("cluster in.pts"), "declares 8 points above its rows, but has 7");
    assert_eq!(folder.labels(&format!("in.pts {SETTINGS} --skip-lines 1")), LABELS);
}

#[test]
fn no_row_or_column_is_lost_in_silence() {
    for (input, cause) in [
        ("x,y,z\n1,2,\"a\n3,4,b\n5,6,\"c\n7,8,d\n".to_owned(), "line 2 opens a quote"),
        (POINTS.replace("0.0,", "oops,"), "\"oops\" is not a number"),
        (POINTS.replace("0.0,1.5", "0.0"), "row 0 (line 2) has 1 field"),
        (body().replace("0.0,", "#DIV/0!,"), "\"#DIV/0!\" is not a number"),
        ("x y\n1 0.5 1\n# \n2 0.5 1\n".to_owned(), "has 3 fields, but line 1 has 2"),
        (format!("{POINTS}{POINTS}"), "\"x\" is not a number"),
        (POINTS.replace("3.0,1.5", ","), "row 3 (line 5), column 'x' is missing"),
        (POINTS.replace("1.5", "$1.5"), "\"$1.5\" is not a number"),
        (POINTS.replace(',', ";").replace("3.4", "3,4"), "\"3,4\" has the decimal mark ','"),
    ] {
        assert_has(&Folder::with(input).fail("cluster in.csv --eps 1"), cause);
    }
    let folder = Folder::with("name,x\na,1\nb,2\nTotal,3\n");
    assert_has(&folder.fail("cluster in.csv --eps 1"), "row 2 (line 4) is the total of the rows above it");
    assert_eq!(folder.labels("in.csv --eps 1 --min-samples 2 --skip-invalid"), [0, 0, -2]);
    assert_eq!(Folder::with("name,x\na,1\nb,2\nTotal,2\n").labels("in.csv --eps 1 --min-samples 2"), [0; 3]);
    assert_has(
        &Folder::with("name,x\na,1\n").run("cluster in.csv --eps 1").1,
        "left out as not numeric: name",
    );
}

#[test]
fn text_comes_back_as_typed_in_the_inputs_own_style() {
    let folder = Folder::with(b"\xef\xbb\xbfcode;x;note\r\n007;1,10;\"a;\xfc\"\r\n");
    folder.run("cluster in.csv --columns x --eps 1 -o out.csv");
    assert_eq!(
        folder.bytes("out.csv"),
        b"\xef\xbb\xbfcode;x;note;cluster;kind\r\n007;1,10;\"a;\xfc\";-1;noise\r\n"
    );

    let folder = Folder::with("x\tnote\n1.10\ta, \"b\"\n");
    folder.run("cluster in.csv --eps 1 -o out.csv");
    assert_eq!(folder.text("out.csv"), "x,note,cluster,kind\n1.10,\"a, \"\"b\"\"\",-1,noise\n");
}

#[test]
fn gzip_is_read_and_written() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(POINTS.as_bytes()).unwrap();
    let folder = Folder::with(POINTS);
    folder.write("in.csv.gz", encoder.finish().unwrap());
    folder.run(&format!("cluster in.csv.gz {SETTINGS} -o out.csv.gz"));
    let mut text = String::new();
    flate2::read::MultiGzDecoder::new(&folder.bytes("out.csv.gz")[..]).read_to_string(&mut text).unwrap();
    assert_eq!(text, folder.run(&format!("cluster in.csv {SETTINGS}")).0);
}

#[test]
fn quoted_lines_that_cross_the_parallel_parts_stay_whole() {
    // Nearly every line end is inside a cell, and the lines inside look like rows.
    let cell = format!("\"{}\"", "1.5,\"\"a\"\",7\n".repeat(400));
    let rows = |tail: &dyn Fn(usize) -> String| -> String {
        (0..2000).map(|row| format!("{}.5,{cell},g{}{}\n", row / 1000 * 9, row % 2, tail(row))).collect()
    };
    let folder = Folder::with(format!("x,note,who\n{}", rows(&|_| String::new())));
    let found = folder.run("cluster in.csv --eps 1 --group-by who").0;
    let right = rows(&|row| format!(",{},core", row / 1000 * 2 + row % 2));
    assert!(found == format!("x,note,who,cluster,kind\n{right}"));
}
