//! Pipes, signals, old files and help.

use std::io::Write;
use std::process::Stdio;

use crate::{EXAMPLE, Folder, POINTS, SETTINGS, assert_has};

#[test]
fn standard_input_is_read() {
    let folder = Folder::with(POINTS);
    let mut command = folder.command(&format!("cluster - {SETTINGS} --quiet"));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(POINTS.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.stdout, folder.run(&format!("cluster in.csv {SETTINGS}")).0.as_bytes());
    assert_eq!(output.stderr, b"");
}

#[test]
fn json_keeps_out_of_the_rows() {
    let folder = Folder::with(POINTS);
    let (rows, json) = folder.run(&format!("cluster in.csv {SETTINGS} --json"));
    assert_eq!(rows.lines().count(), 8);
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let counts = ["rows", "clusters", "core", "border", "noise"].map(|key| json[key].as_u64().unwrap());
    assert_eq!((counts, &json["columns"]), ([7, 2, 2, 4, 1], &["x", "y"].into()));
}

#[test]
fn a_closed_pipe_is_quiet_and_the_other_files_are_still_written() {
    let folder = Folder::with(EXAMPLE);
    for line in [
        "cluster in.csv --eps 0.45 --summary s.csv",
        "eps in.csv",
        "sweep in.csv",
        "devices",
        "completions bash",
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = folder.command(line).stdout(writer).output().unwrap();
        assert!(output.status.success(), "{line}");
        assert!(!String::from_utf8_lossy(&output.stderr).to_lowercase().contains("pipe"), "{line}");
    }
    assert_eq!(folder.text("s.csv").lines().count(), 7);
}

#[test]
fn help_has_examples_and_completions_know_the_options() {
    let folder = Folder::with("");
    assert_has(&folder.run("cluster --help").0, "corescan cluster scan.laz");
    for shell in ["bash", "zsh", "fish"] {
        let script = folder.run(&format!("completions {shell}")).0;
        assert!(script.contains("min-cluster-size") && script.contains("haversine"), "{shell}");
    }
}

#[cfg(unix)]
mod unix {
    use std::io::{Read, Seek, Write};
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use crate::{EXAMPLE, Folder, POINTS, assert_has};

    #[test]
    fn a_signal_leaves_the_old_file_whole_and_nothing_else() {
        for signal in ["INT", "TERM"] {
            let folder = Folder::with("old");
            // The command opens its output, then waits for input.
            let mut command = folder.command("cluster - -o in.csv");
            // SAFETY: `signal` may be called between fork and exec. A background job would ignore SIGINT.
            unsafe {
                command.pre_exec(|| {
                    libc::signal(libc::SIGINT, libc::SIG_DFL);
                    Ok(())
                })
            };
            let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
            while folder.names().len() < 2 {
                assert!(child.try_wait().unwrap().is_none());
                std::thread::yield_now();
            }
            let _open = child.stdin.take();
            let kill = format!("kill -{signal} {}", child.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
            assert_eq!(child.wait().unwrap().code(), Some(130));
            assert_eq!((folder.names(), folder.text("in.csv")), (vec!["in.csv".into()], "old".into()));
        }
    }

    #[test]
    fn a_failed_write_leaves_every_old_file_whole() {
        let folder = Folder::with(EXAMPLE);
        folder.write("out.csv", "old");
        folder.write("s.csv", "old");
        // A limit on file size fails a write as a full disk does.
        let script = "ulimit -f 8; exec \"$0\" cluster in.csv -o out.csv --summary s.csv";
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", script, env!("CARGO_BIN_EXE_corescan")])
            .current_dir(&folder.0)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_has(&String::from_utf8_lossy(&output.stderr), "cannot write out.csv");
        assert_eq!(folder.names(), ["in.csv", "out.csv", "s.csv"]);
        assert_eq!([folder.text("out.csv"), folder.text("s.csv")], ["old"; 2]);
    }

    #[test]
    fn an_input_that_changes_during_the_run_is_an_error() {
        let cut_short = |file: &mut std::fs::File| file.set_len(100).unwrap();
        let overwrite = |file: &mut std::fs::File| {
            file.seek(std::io::SeekFrom::End(-5)).unwrap();
            file.write_all(b"\n2,b\n").unwrap();
        };
        let row = format!("1,{}\n", "a".repeat(1 << 16));
        for change in [cut_short, overwrite] {
            let folder = Folder::with(format!("x,note\n{}", row.repeat(400)));
            let mut input = std::fs::File::options().write(true).open(folder.path("in.csv")).unwrap();
            input.set_modified(std::time::UNIX_EPOCH).unwrap();
            let mut command = folder.command("cluster in.csv --eps 1 --threads 1 --summary s.csv");
            let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            // The command now waits for room in the pipe, with most of its input still to copy.
            child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            change(&mut input);
            let output = child.wait_with_output().unwrap();
            assert_eq!((output.status.code(), folder.names()), (Some(1), vec!["in.csv".into()]));
            assert_has(&String::from_utf8_lossy(&output.stderr), "changed during the run");
        }
    }

    #[test]
    fn the_input_is_not_overwritten_under_any_name() {
        let folder = Folder::with(POINTS);
        symlink("in.csv", folder.path("soft.csv")).unwrap();
        std::fs::hard_link(folder.path("in.csv"), folder.path("hard.csv")).unwrap();
        for outputs in ["-o soft.csv", "-o hard.csv", "--summary in.csv"] {
            assert_has(&folder.fail(&format!("cluster in.csv {outputs}")), "it is the input");
        }
        let input = || std::fs::File::options().read(true).append(true).open(folder.path("in.csv")).unwrap();
        for command in [
            folder.command("cluster - -o in.csv").stdin(input()),
            folder.command("cluster in.csv").stdout(input()),
        ] {
            assert_has(&String::from_utf8_lossy(&command.output().unwrap().stderr), "it is the input");
        }
        assert_eq!(folder.text("in.csv"), POINTS);
    }

    #[test]
    fn replacing_a_file_keeps_its_links_and_permissions() {
        let folder = Folder::with(POINTS);
        folder.write("real.csv", "old");
        std::fs::set_permissions(folder.path("real.csv"), PermissionsExt::from_mode(0o640)).unwrap();
        symlink("real.csv", folder.path("link.csv")).unwrap();
        folder.run("cluster in.csv -o link.csv");
        assert!(folder.path("link.csv").is_symlink() && folder.text("real.csv").starts_with("x,y,cluster"));
        assert_eq!(folder.path("real.csv").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}
