//! Drives the real binary. The Python tests beside this folder cover the binary formats and the docs.

mod automatic;
mod clustering;
mod columns;
mod eps;
mod errors;
mod hdbscan;
mod manners;
mod summaries;
mod sweep;
mod text;

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

/// Two clusters and a noise point at `--eps 0.5 --min-samples 3`.
const POINTS: &str = "x,y\n0.0,1.5\n0.4,1.5\n0.8,1.5\n3.0,1.5\n3.4,1.5\n3.8,1.5\n6.0,1.5\n";
const LABELS: [i64; 7] = [0, 0, 0, 1, 1, 1, -1];
const SETTINGS: &str = "--eps 0.5 --min-samples 3";
const EXAMPLE: &str = include_str!("../../../examples/points.csv");

/// A scratch folder to run commands in.
struct Folder(tempfile::TempDir);

impl Folder {
    /// A folder that holds `in.csv`.
    fn with(contents: impl AsRef<[u8]>) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("in.csv", contents);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_corescan"));
        command.current_dir(&self.0).args(shlex::split(line).unwrap());
        command
    }

    /// Standard output and standard error of a run that must succeed.
    fn run(&self, line: &str) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(status.success(), "{line}: {stderr}");
        (stdout, stderr)
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).0).unwrap()
    }

    /// The labels that `cluster` gives with these arguments.
    fn labels(&self, arguments: &str) -> Vec<i64> {
        self.run(&format!("cluster {arguments} -o labels.npy"));
        npyz::NpyFile::new(&self.bytes("labels.npy")[..]).unwrap().into_vec().unwrap()
    }

    /// The message of a run that must fail cleanly, and leave no file behind.
    fn fail(&self, line: &str) -> String {
        let before = self.names();
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let message = String::from_utf8(stderr).unwrap();
        assert!(matches!(status.code(), Some(1 | 2)) && message.starts_with("error: "), "{line}: {message}");
        assert_eq!((stdout, self.names()), (Vec::new(), before), "{line}");
        message
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
