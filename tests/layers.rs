//! The library's layers import only from those below them.

use std::path::{Path, PathBuf};

/// From the top down.
const LAYERS: [&str; 6] = ["api", "algo", "backend", "index", "geometry", "runtime"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// What a file names outside its own layer and those below it. `depth` is how many modules
/// below its layer it is. Comments may link to anything.
fn upward_imports(text: &str, layer: usize, depth: usize) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let is_upward = |line: &&str| {
        // A name that the crate's root exports again would hide its layer, so paths must start with one.
        let is_allowed =
            |path: &str| LAYERS[layer..].iter().any(|name| path.starts_with(&format!("{name}::")));
        !line.split("crate::").skip(1).all(is_allowed) || line.contains(&"super::".repeat(depth + 1))
    };
    lines.filter(is_upward).map(str::to_owned).collect()
}

#[test]
fn no_layer_imports_from_a_higher_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut checked, mut faults) = (0, Vec::new());
    for (layer, name) in LAYERS.iter().enumerate() {
        for path in sources(&root.join(name)) {
            let within = path.strip_prefix(root.join(name)).unwrap();
            checked += 1;
            // A layer's own tests may drive it through the public calls.
            if !within.iter().any(|part| part == "tests") {
                let depth = within.iter().count() - usize::from(within.ends_with("mod.rs"));
                let lines = upward_imports(&std::fs::read_to_string(&path).unwrap(), layer, depth);
                faults.extend(lines.into_iter().map(|line| format!("{}: {line}", path.display())));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(checked + 1, sources(&root).len(), "every file but lib.rs is in a layer");
}

#[test]
fn only_the_gpu_back_end_names_wgpu_and_it_never_names_the_cpu() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for path in sources(&root) {
        let forbidden = if path.starts_with(root.join("backend/gpu")) { "backend::cpu" } else { "wgpu::" };
        assert!(!std::fs::read_to_string(&path).unwrap().contains(forbidden), "{}", path.display());
    }
}

#[test]
fn an_upward_import_is_noticed() {
    for line in [
        "use crate::api::Engine;",
        "use crate::Engine;",
        "use crate::{Error, Result};",
        "use super::super::api;",
    ] {
        assert_eq!(upward_imports(line, 1, 1), [line]);
    }
    assert!(
        upward_imports("/// [`crate::Engine`]\nuse crate::runtime::Error;\nuse super::Input;", 1, 1)
            .is_empty()
    );
}
