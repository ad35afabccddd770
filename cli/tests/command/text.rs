//! Tables as people save them.

use std::io::{Read, Write};

use crate::{Folder, LABELS, POINTS, SETTINGS, assert_has};

fn body() -> &'static str {
    POINTS.split_once('\n').unwrap().1
}

fn each_line(change: impl Fn(&str) -> String) -> String {
    POINTS.lines().map(|line| change(line) + "\n").collect()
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
fn no_row_or_column_is_lost_in_silence() {
    for (input, cause) in [
        ("x,y,z\n1,2,\"a\n3,4,b\n5,6,\"c\n7,8,d\n".to_owned(), "line 2 opens a quote"),
        (POINTS.replace("0.0,", "oops,"), "\"oops\" is not a number"),
        (POINTS.replace("0.0,1.5", "0.0"), "row 0 (line 2) has 1 field"),
        (body().replace("0.0,", "#DIV/0!,"), "\"#DIV/0!\" is not a number"),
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
