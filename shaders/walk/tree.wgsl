// Going through the box tree outward from a home leaf, with no stack.
//
// The t-th leaf visited is `home ^ t`, so near subtrees come first and each is a run of t. A *place*
// is t · 32 + 31 − level, and only ever grows: adding 1 goes down to the first child.

// By node and chunk: the lows, then the highs.
var<storage, read> boxes: array<array<Chunk, 2>>;

// The search for a home cannot pause, so it looks at no more than this much of a long row.
const HOMING_CHUNKS = 16u;

var<private> home: u32;

// A query from another slab starts at the root, since it is often out of reach of the whole tree.
fn first_place() -> u32 {
    return 31u - select(firstTrailingBit(params.leaves), 0u, params.is_own != 0u);
}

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

// The reduced distance to the nearest point of a node's box, along the first `count` chunks.
fn gap_to(id: u32, count: u32) -> Reduced {
    var total = Total();
    for (var chunk = 0u; chunk < count; chunk++) {
        let ends = boxes[id * chunks() + chunk];
        let point = query_chunk(chunk);
        total = accumulate(total, apart(point, lower(upper(point, ends[0]), ends[1])));
    }
    return finish(total);
}

// Whether all of a node is surely within eps.
fn covers(node: Node) -> bool {
    var total = Total();
    for (var chunk = 0u; chunk < chunks(); chunk++) {
        // With `chunks()` here, AMD's compiler keeps the whole box from `gap_to` in registers, and spills.
        let ends = boxes[node.id * params.chunks + chunk];
        let point = query_chunk(chunk);
        total = accumulate(total, wider(apart(point, ends[0]), apart(point, ends[1])));
    }
    fuel -= i32(chunks());
    return is_inside(finish(total));
}

// A leaf near the query. Any would be right, but a resumed walk must find the same one again.
fn find_home() -> u32 {
    if params.is_own != 0u {
        return query / LEAF;
    }
    let count = min(chunks(), HOMING_CHUNKS);
    var id = 1u;
    for (var below = params.leaves / 2u; below > 0u; below /= 2u) {
        id *= 2u;
        let has_right = ((id + 1u) * below - params.leaves) * LEAF < params.len;
        id += u32(has_right && less(gap_to(id + 1u, count), gap_to(id, count)));
    }
    return id - params.leaves;
}

fn is_entered(node: Node) -> bool {
    fuel -= 1;
    if node.first >= params.len || !wants(node) {
        return false;
    }
    fuel -= i32(chunks());
    return less(gap_to(node.id, chunks()), reach) && enters(node);
}

// Measures a leaf, through the route's `reduced_in_leaf`.
fn search_leaf(node: Node) {
    var inside = 0u;
    var near = 0u;
    for (var at = 0u; at < LEAF; at++) {
        let reduced = reduced_in_leaf(node.first, at);
        inside |= u32(is_inside(reduced)) << at;
        near |= u32(less(reduced, reach)) << at;
    }
    tested += LEAF;
    let among = candidates(node.first, lowest_bits(node.end - node.first));
    meet(node.first, inside & among, near & among);
}
