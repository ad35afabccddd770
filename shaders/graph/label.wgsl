// A point's label as one word: twice (its cluster + 1), plus 1 if it needs no search because it is core
// or has no neighbour. So zeroed memory is noise that has yet to search.

// Above every cluster.
const NO_CLUSTER = 0xffffffffu;

fn label_of(cluster: u32, is_final: bool) -> u32 {
    return 2u * (cluster + 1u) + u32(is_final);
}

fn cluster_in(label: u32) -> u32 {
    return label / 2u - 1u;
}

fn is_final_label(label: u32) -> bool {
    return label % 2u == 1u;
}
