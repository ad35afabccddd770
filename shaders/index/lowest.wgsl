// Marks each node with the lowest cluster of its core points.

var<storage, read> clusters: array<u32>;
var<storage, read_write> marks: array<u32>;

fn summarise_leaf(node: u32, first: u32, end: u32) {
    var lowest = NO_CORES;
    for (var rest = cores_from(first) & lowest_bits(end - first); rest != 0u; rest &= rest - 1u) {
        lowest = min(lowest, clusters[first + firstTrailingBit(rest)]);
    }
    marks[node] = lowest;
}

fn summarise_parent(node: u32, left: u32, right: u32) {
    marks[node] = min(marks[left], marks[right]);
}
