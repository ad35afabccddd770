// Going through the box tree outward from a home leaf, with no stack.
//
// The t-th leaf visited is `home ^ t`, so near subtrees come first and each is a run of t. A *place*
// is t · 32 + 31 − level, and only ever grows: adding 1 goes down to the first child.

var<private> home: u32;

fn level_at(place: u32) -> u32 {
    return 31u - place % 32u;
}

fn node_at(place: u32) -> Node {
    let level = level_at(place);
    let id = ((params.leaves + home) ^ (place / 32u)) >> level;
    let first = ((id << level) - params.leaves) * LEAF;
    return Node(id, first, min(first + (LEAF << level), params.len));
}

// The place after the whole subtree at this one.
fn past(place: u32) -> u32 {
    let passed = place / 32u + (1u << level_at(place));
    return select(FINISHED, passed * 32u + 31u - firstTrailingBit(passed), is_searching & (passed < params.leaves));
}

fn is_entered(node: Node) -> bool {
    fuel -= 1;
    return node.first < params.len && wants(node) && less(gap_to(node), reach) && enters(node);
}

// Measures a leaf, through the route's `sum_in_leaf`.
fn search_leaf(node: Node) {
    var inside = 0u;
    var near = 0u;
    for (var at = 0u; at < LEAF; at++) {
        let sum = sum_in_leaf(node.first, at);
        inside |= u32(is_inside(sum)) << at;
        near |= u32(less(sum, reach)) << at;
    }
    tested += LEAF;
    let among = candidates(node.first, lowest_bits(node.end - node.first));
    meet(node.first, inside & among, near & among);
}
