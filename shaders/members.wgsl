// What a round of the spanning tree knows about a point, or about all those in a node.

const MIXED = 0xffffffffu;

struct Member {
    // The reduced core distance. For a node, the least.
    core: Reduced,
    // For a node, MIXED unless its points share one.
    component: u32,
}
