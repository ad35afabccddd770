// Finds the lowest cluster among each query's sure neighbours.

struct JobParams {
    // No cluster is lower, so a query that finds this one can stop.
    lowest: u32,
}

// By the query's position.
var<storage, read_write> labels: array<u32>;
// By position, the cluster of a core point, or NO_CLUSTER. Then by node, the lowest of those.
var<storage, read> clusters: array<u32>;

var<private> best: u32;

fn begin() {
    best = cluster_in(labels[query]);
    is_searching = !is_final_label(labels[query]);
}

fn end() {
    labels[query] = label_of(best, is_final_label(labels[query]));
}

fn wants(node: Node) -> bool {
    return clusters[params.len + node.id] < best;
}

fn enters(node: Node) -> bool {
    return true;
}

fn candidates(first: u32, among: u32) -> u32 {
    return select(among, 0u, IS_SCREENED && clusters[first] >= best);
}

fn meet(first: u32, inside: u32, near: u32) {
    var lower_ones = 0u;
    for (var rest = near; rest != 0u; rest &= rest - 1u) {
        let bit = firstTrailingBit(rest);
        let cluster = clusters[first + bit];
        lower_ones |= u32(cluster < best) << bit;
        best = select(best, min(best, cluster), ((inside >> bit) & 1u) != 0u);
        fuel -= 1;
    }
    is_searching &= best > params.job.lowest;
    leave_to_host(first, lower_ones & ~inside);
}
