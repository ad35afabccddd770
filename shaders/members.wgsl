// What a round of the spanning tree knows about each position, and about all those in a node.

var<storage, read> components: array<u32>;
var<storage, read> core_sums: array<Sum>;

const MIXED = 0xffffffffu;

struct Mark {
    // Or MIXED.
    component: u32,
    // The leading word of the least core sum.
    lightest: u32,
}
