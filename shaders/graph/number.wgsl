// Gives each core point the cluster that the host decided on for its fragment.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    merged: u32,
}

var<storage, read> fragments: array<u32>;
// A bit for each cluster's first row, and by word how many bits are set before it.
var<storage, read> first_rows: array<u32>;
var<storage, read> firsts_before: array<u32>;
// In ascending order, the fragments that do not hold their cluster's first row, each with its cluster.
var<storage, read> merged: array<vec2<u32>>;
var<storage, read_write> clusters: array<u32>;
var<storage, read_write> labels: array<u32>;

fn cluster_of(fragment: u32) -> u32 {
    let word = first_rows[fragment / 32u];
    if ((word >> (fragment % 32u)) & 1u) != 0u {
        return firsts_before[fragment / 32u] + countOneBits(word & lowest_bits(fragment % 32u));
    }
    var first = 0u;
    var end = params.merged;
    while first < end {
        let middle = (first + end) / 2u;
        let entry = merged[middle];
        if entry.x == fragment {
            return entry.y;
        }
        first = select(first, middle + 1u, entry.x < fragment);
        end = select(middle, end, entry.x < fragment);
    }
    // A single point that was not reported, and that nothing joined.
    return NO_CLUSTER;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let position = item_of(id, local);
    if position < params.len {
        var cluster = NO_CLUSTER;
        if is_core(position) {
            cluster = cluster_of(fragments[position]);
        }
        clusters[position] = cluster;
        labels[position] = label_of(cluster, atomicLoad(&forest[position]) != NOT_CORE);
    }
    sign_off(local);
}
