// Gives each node the lowest cluster of its points.

// By position, and then by node.
var<storage, read_write> clusters: array<u32>;

fn summarise_leaf(node: u32, first: u32, end: u32) {
    var lowest = ~0u;
    for (var position = first; position < end; position++) {
        lowest = min(lowest, clusters[position]);
    }
    clusters[params.len + node] = lowest;
}

fn summarise_parent(node: u32, left: u32, right: u32) {
    clusters[params.len + node] = min(clusters[params.len + left], clusters[params.len + right]);
}
