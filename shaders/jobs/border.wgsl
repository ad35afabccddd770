// Finds the lowest cluster among each query's sure core neighbours.

// Inverted, so that zeroed memory is noise.
var<storage, read_write> state: array<u32>;
var<storage, read> clusters: array<u32>;
// By node, the lowest cluster of its core points.
var<storage, read> marks: array<u32>;

var<private> best: u32;

fn begin() {
    best = ~state[slot];
}

fn end() {
    state[slot] = ~best;
}

fn wants(node: Node) -> bool {
    return marks[node.id] < best;
}

fn enters(node: Node) -> bool {
    return true;
}

fn candidates(first: u32, among: u32) -> u32 {
    return select(among & cores_from(first), 0u, IS_SCREENED && clusters[first] >= best);
}

fn meet(first: u32, inside: u32, near: u32) {
    for (var rest = inside; rest != 0u; rest &= rest - 1u) {
        best = min(best, clusters[first + firstTrailingBit(rest)]);
        fuel -= 1;
    }
    is_searching &= best != 0u;
    leave_to_host(first, near & ~inside);
}
