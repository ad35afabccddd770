// The set of core points, and the marks that say something of all those in a node.

// 32 positions to a word.
var<storage, read> cores: array<u32>;

const NO_CORES = 0xffffffffu;
const MIXED = 0xfffffffeu;

// Bit i is set if position `first` + i is core, up to the end of the word.
fn cores_from(first: u32) -> u32 {
    return cores[first / 32u] >> (first % 32u);
}

fn is_core(position: u32) -> bool {
    return (cores_from(position) & 1u) != 0u;
}
