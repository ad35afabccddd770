// What is known about the core points of a node while they are being linked.

const NO_CORES = 0xffffffffu;
const MIXED = 0xfffffffeu;

struct Mark {
    // A position in the one component of them all, or NO_CORES or MIXED.
    component: u32,
    // In a leaf, which of its positions are core.
    cores: u32,
}
