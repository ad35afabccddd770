//! Feeds any bytes to the readers of stored trees. They may be refused, but a tree that opens must answer
//! every question without a panic, and open again when it is stored.

#![no_main]

use corescan::{Backend, Engine, HdbscanParams, HdbscanTree, Hierarchy, Selection};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut bytes, engine) = (bytes.to_vec(), Engine::new(Backend::Cpu).with_threads(1));
    // Without a right checksum, no change would get past it.
    if bytes.starts_with(b"corescan")
        && let Some((checked, checksum)) = bytes.split_last_chunk_mut()
    {
        *checksum = crc32fast::hash(checked).to_le_bytes();
    }
    if let Ok(hierarchy) = Hierarchy::from_bytes(&bytes) {
        for eps in hierarchy.eps_range(&engine, 3).unwrap() {
            assert_eq!(hierarchy.cut(&engine, eps).unwrap().labels.len(), hierarchy.rows());
        }
        assert_eq!(hierarchy.core_distances().unwrap().len(), hierarchy.rows());
        Hierarchy::from_bytes(&hierarchy.to_bytes()).unwrap();
    }
    if let Ok(tree) = HdbscanTree::from_bytes(&bytes) {
        let plain = HdbscanParams::new(3, 2).unwrap();
        let unusual = plain.with_selection(Selection::Leaf).with_selection_eps(2.5).unwrap();
        for params in [plain, unusual, plain.with_single_cluster(true)] {
            let strengths = tree.clusters(&engine, params.rules()).unwrap().probabilities;
            assert!(strengths.iter().all(|strength| (0.0..=1.0).contains(strength)));
        }
        HdbscanTree::from_bytes(&tree.to_bytes().unwrap()).unwrap();
    }
});
