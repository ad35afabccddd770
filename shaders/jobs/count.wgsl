// Counts each query's sure neighbours.

struct JobParams {
    // A query stops at this many.
    enough: u32,
}

// By the query's position.
var<storage, read_write> counts: array<u32>;

var<private> count: u32;

fn add(more: u32) {
    count += more;
    is_searching &= count < params.job.enough;
}

fn begin() {
    add(counts[query]);
}

fn end() {
    counts[query] = count;
}

fn wants(node: Node) -> bool {
    return true;
}

fn enters(node: Node) -> bool {
    let is_whole = TAKES_WHOLE_NODES && covers(node);
    add(select(0u, node.end - node.first, is_whole));
    return !is_whole;
}

fn candidates(first: u32, among: u32) -> u32 {
    return among;
}

fn meet(first: u32, inside: u32, near: u32) {
    add(countOneBits(inside));
    leave_to_host(first, select(0u, near & ~inside, is_searching));
}
