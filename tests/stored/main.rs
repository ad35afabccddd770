//! Trees that each release stored must open in this one, and damaged bytes must not.
//!
//! A folder here holds one version of the format. To add one, run `write_this_version`.

use corescan::{Backend, Engine, Error, HdbscanParams, HdbscanTree, Hierarchy, Metric};
use ndarray::Array2;
use serde_json::Value;

const VERSIONS: [&str; 2] = ["v1", "v2"];
const TREES: [(&str, f64); 2] = [("hdbscan", 1.0), ("hdbscan_alpha", 1.5)];

fn path(version: &str, name: &str) -> String {
    format!("{}/tests/stored/{version}/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn stored(version: &str, name: &str) -> Vec<u8> {
    std::fs::read(path(version, &format!("{name}.bin"))).unwrap()
}

/// What release 0.1.0 gave. Every version stores trees of the same points.
fn answers() -> Value {
    serde_json::from_slice(&std::fs::read(path("v1", "answers.json")).unwrap()).unwrap()
}

fn params(alpha: f64) -> HdbscanParams {
    HdbscanParams::new(5, 4).unwrap().with_alpha(alpha).unwrap().with_selection_eps(2.5).unwrap()
}

#[test]
fn stored_hierarchies_give_the_same_answers() {
    let (engine, answers) = (Engine::new(Backend::Cpu), answers());
    for version in VERSIONS {
        let opened = Hierarchy::from_bytes(&stored(version, "hierarchy")).unwrap();
        for hierarchy in [Hierarchy::from_bytes(&opened.to_bytes()).unwrap(), opened] {
            assert_eq!((hierarchy.rows(), hierarchy.min_samples()), (63, 4));
            assert_eq!(Value::from_iter(hierarchy.weights()), answers["weights"]);
            assert_eq!(Value::from(hierarchy.core_distances().unwrap()), answers["core_distances"]);
            for cut in answers["cuts"].as_array().unwrap() {
                let labels = hierarchy.cut(&engine, cut["eps"].as_f64().unwrap()).unwrap().labels;
                assert_eq!(Value::from(labels), cut["labels"], "{version}");
            }
            let found = HdbscanTree::from(hierarchy).clusters(&engine, params(1.0).rules()).unwrap();
            assert_eq!(Value::from(found.clustering.labels), answers["hdbscan"]["labels"]);
        }
    }
}

#[test]
fn stored_hdbscan_trees_give_the_same_answers() {
    let (engine, answers) = (Engine::new(Backend::Cpu), answers());
    for (version, (name, alpha)) in VERSIONS.into_iter().flat_map(|version| TREES.map(|tree| (version, tree)))
    {
        let bytes = stored(version, name);
        let opened =
            HdbscanTree::from_bytes_with_alpha(&bytes, if version == "v1" { alpha } else { 9.0 }).unwrap();
        for tree in [HdbscanTree::from_bytes(&opened.to_bytes().unwrap()).unwrap(), opened] {
            let found = tree.clusters(&engine, params(alpha).rules()).unwrap();
            assert_eq!(Value::from(found.clustering.labels), answers[name]["labels"], "{version} {name}");
            assert_eq!(Value::from(found.probabilities), answers[name]["probabilities"], "{version} {name}");
        }
        let refusal = Hierarchy::from_bytes(&bytes).unwrap_err().to_string();
        assert!(
            refusal.contains("HdbscanTree"),
            "it has no neighbours, so its cuts would lack border points"
        );
    }
}

#[test]
fn any_damage_to_this_version_is_refused() {
    let bytes = stored("v2", "hierarchy");
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << (at % 8);
        for damaged in [&damaged, &bytes[..at]] {
            assert!(matches!(Hierarchy::from_bytes(damaged), Err(Error::UnreadableTree(_))), "at {at}");
        }
    }
    let later = [b"corescan".as_slice(), &[3, 0, 0, 0, 0]].concat();
    assert!(Hierarchy::from_bytes(&later).unwrap_err().to_string().contains("later release"));
}

/// Version 1 has no checksum, so a changed distance can pass. What passes must be safe to use.
#[test]
fn damage_to_version_1_is_refused_or_harmless() {
    let (engine, bytes, mut refused) = (Engine::new(Backend::Cpu), stored("v1", "hierarchy"), 0);
    for (at, value) in (0..bytes.len()).flat_map(|at| [0, 1, 0x7f, 0xff].map(|value| (at, value))) {
        let mut damaged = bytes.clone();
        damaged[at] = value;
        let Ok(hierarchy) = Hierarchy::from_bytes(&damaged) else {
            refused += 1;
            continue;
        };
        for eps in hierarchy.eps_range(&engine, 3).unwrap() {
            assert_eq!(hierarchy.cut(&engine, eps).unwrap().labels.len(), 63);
        }
        HdbscanTree::from(hierarchy).clusters(&engine, params(1.0).rules()).unwrap();
    }
    assert!(refused > bytes.len(), "{refused}");
}

#[test]
#[ignore = "it writes fixtures, which is done once for each version of the format"]
fn write_this_version() {
    let version = VERSIONS[VERSIONS.len() - 1];
    std::fs::create_dir(path(version, "")).expect("a version's fixtures are never written again");
    let rows: Vec<[f64; 2]> = serde_json::from_value(answers()["points"].take()).unwrap();
    let engine = Engine::new(Backend::Cpu);
    let dataset = engine.dataset(Array2::from(rows), Metric::Euclidean).unwrap();
    std::fs::write(path(version, "hierarchy.bin"), dataset.hierarchy(4).unwrap().to_bytes()).unwrap();
    for (name, alpha) in TREES {
        let bytes = dataset.hdbscan_tree(params(alpha)).unwrap().to_bytes().unwrap();
        std::fs::write(path(version, &format!("{name}.bin")), bytes).unwrap();
    }
}
