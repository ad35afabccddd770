// Keeps each query's nearest points within reach, other than itself.

struct JobParams {
    capacity: u32,
    first_position: u32,
}

fn begin() {
    narrow_reach();
}

fn end() {}

fn wants(node: Node) -> bool {
    return true;
}

fn enters(node: Node) -> bool {
    return true;
}

fn candidates(first: u32, among: u32) -> u32 {
    return among & ~select(0u, 1u << ((query - first) % 32u), params.is_own != 0u && query - first < 32u);
}

fn meet(first: u32, inside: u32, near: u32) {
    for (var rest = near; rest != 0u; rest &= rest - 1u) {
        let other = first + firstTrailingBit(rest);
        let reduced = reduced_to(other);
        if less(reduced, reach) {
            keep(reduced, other);
        }
    }
}
