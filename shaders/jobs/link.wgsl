// Unites each core point with its core neighbours at lower positions.

// By node: a position in the one component of its core points, or NO_CORES or MIXED.
var<storage, read> marks: array<u32>;

// A position in the query's set: its root when last seen.
var<private> root: u32;
// The mark of the node that was last tested.
var<private> mark: u32;

fn pay_for_climbs() {
    fuel -= i32(climbed);
    climbed = 0u;
}

fn begin() {
    is_searching = is_core(own);
    root = find(own);
    mark = MIXED;
}

fn end() {}

fn wants(node: Node) -> bool {
    mark = marks[node.id];
    return (node.first < own) & (mark != NO_CORES) & (mark != root);
}

fn is_joined(other: u32) -> bool {
    let found = find(other);
    // The query's root can only have moved down.
    if found < root {
        root = find(root);
    }
    pay_for_climbs();
    return found == root;
}

fn enters(node: Node) -> bool {
    return mark == MIXED || !is_joined(mark);
}

fn candidates(first: u32, among: u32) -> u32 {
    let wanted = among & cores_from(first) & lowest_bits(own - first);
    // Behind a screen, pairs come one by one and measuring them costs more than a look-up.
    return select(wanted, 0u, IS_SCREENED && wanted != 0u && is_joined(first));
}

fn meet(first: u32, inside: u32, near: u32) {
    // One neighbour is enough in a leaf that is one component.
    let is_done = mark != MIXED && inside != 0u;
    for (var rest = select(inside, inside & (0u - inside), is_done); rest != 0u; rest &= rest - 1u) {
        root = unite(root, find(first + firstTrailingBit(rest)));
        fuel -= 1;
    }
    pay_for_climbs();
    leave_to_host(first, select(near & ~inside, 0u, is_done));
}
