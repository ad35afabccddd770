// Adds up the weights of each query's sure neighbours, in 64-bit fixed point so that order does not
// matter.

struct JobParams {
    // A query stops at this signed sum.
    enough_low: u32,
    enough_high: u32,
}

struct Tally {
    low: u32,
    high: u32,
    count: u32,
}

// By the query's position.
var<storage, read_write> tallies: array<Tally>;
// The wrapping sum of the weights before each position, and before the end.
var<storage, read> weight_before: array<vec2<u32>>;

var<private> tally: Tally;

fn check_sum() {
    let high = params.job.enough_high;
    is_searching &= i32(tally.high) < i32(high) || (tally.high == high && tally.low < params.job.enough_low);
}

fn add(first: u32, end: u32) {
    let before = weight_before[first];
    let after = weight_before[end];
    let more = after - before - vec2(0u, u32(after.x < before.x));
    tally.low += more.x;
    tally.high += more.y + u32(tally.low < more.x);
    tally.count += end - first;
    check_sum();
}

fn begin() {
    tally = tallies[query];
    check_sum();
}

fn end() {
    tallies[query] = tally;
}

fn wants(node: Node) -> bool {
    return true;
}

fn enters(node: Node) -> bool {
    let is_whole = covers(node);
    if is_whole {
        add(node.first, node.end);
    }
    return !is_whole;
}

fn candidates(first: u32, among: u32) -> u32 {
    return among;
}

fn meet(first: u32, inside: u32, near: u32) {
    for (var rest = inside; rest != 0u; rest &= rest - 1u) {
        let other = first + firstTrailingBit(rest);
        add(other, other + 1u);
        fuel -= 1;
    }
    leave_to_host(first, select(0u, near & ~inside, is_searching));
}
