// Keeps each query's nearest others within reach.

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
    return among & ~select(0u, 1u << ((own - first) % 32u), own - first < 32u);
}

fn meet(first: u32, inside: u32, near: u32) {
    for (var rest = near; rest != 0u; rest &= rest - 1u) {
        let other = first + firstTrailingBit(rest);
        let sum = sum_to(other);
        if less(sum, reach) {
            keep(sum, other);
        }
    }
}
