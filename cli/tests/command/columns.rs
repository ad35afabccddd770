//! Which columns are the coordinates.

use crate::{Folder, LABELS, POINTS, SETTINGS, assert_has};

#[test]
fn latitude_and_longitude_are_taken_by_name() {
    // The points are 100 m apart, and would be 28 m apart with the columns swapped.
    let places = "-73.98,40.75\n-73.98,40.7509\n";
    let line = "in.csv --metric haversine --eps 30m --min-samples 2";
    let folder = Folder::with(format!("longitude,latitude\n{places}"));
    for columns in ["", "--columns longitude,latitude", "--columns latitude,longitude", "--columns 0:1"] {
        assert_eq!(folder.labels(&format!("{line} {columns}")), [-1, -1], "{columns}");
    }
    assert_has(
        &folder.fail(&format!("cluster {line} --lat longitude --lon latitude")),
        "--lat latitude --lon longitude",
    );
    let folder = Folder::with(format!("x,y\n{places}"));
    for columns in ["", "--columns x,y"] {
        assert_has(&folder.fail(&format!("cluster {line} {columns}")), "--lat y --lon x");
    }
    assert_eq!(folder.labels(&format!("{line} --lat x --lon y")), [0, 0]);
}

#[test]
fn a_position_among_other_numbers_stops_the_run() {
    let rows = |more: &str| POINTS.lines().skip(1).map(|row| format!("{row},{more}\n")).collect::<String>();
    for (name, contents, columns) in [
        ("in.csv", format!("x,y,frame,intensity\n{}", rows("1,0.5")), "x,y"),
        ("in.csv", format!("//X,Y,Z,R\n{}", rows("0.5,9")), "//X,Y,Z"),
        ("in.csv", format!("pos_x,pos_y,speed\n{}", rows("0.5")), "pos_x,pos_y"),
        ("in.csv", format!("x [m],y [m],speed\n{}", rows("0.5")), "'x [m],y [m]'"),
        ("in.csv", format!("Easting,Northing,depth\n{}", rows("0.5")), "Easting,Northing"),
        ("in.xyz", rows("0,0.1,0.2,0.3").replace(',', " "), "x0,x1,x2"),
        ("in.txt", rows("0.5,255,128,200"), "x0,x1,x2"),
    ] {
        let folder = Folder::with("");
        folder.write(name, contents);
        let message = folder.fail(&format!("cluster {name} {SETTINGS}"));
        assert_has(&message, &format!("\n  corescan cluster {name} {SETTINGS} --columns {columns}\n"));
        assert_eq!(folder.labels(&format!("{name} {SETTINGS} --columns {columns}")), LABELS);
    }
    for header in ["x1,x2,y,z", "acc_x,acc_y,gyro_x,gyro_y", "x,a,b,c"] {
        let summary =
            Folder::with(format!("{header}\n{}", rows("0.5,0.5"))).json("cluster in.csv --eps 1 -o out.csv");
        assert_eq!(summary["columns"].as_array().unwrap().len(), 4);
    }
    let folder = Folder::with(format!("x,y,frame\n{}", rows("1")));
    assert_eq!(folder.labels(&format!("in.csv {SETTINGS} --group-by frame")), LABELS);
}
