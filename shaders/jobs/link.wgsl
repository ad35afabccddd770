// Unites each core query with its core neighbours that come before it in the forest.

struct JobParams {
    // Where the queries' slab starts in the forest: at 0, or after the slab that is searched.
    first_query_node: u32,
}

// By node of the tree.
var<storage, read> marks: array<Mark>;

// The query's node in the forest, and the root of its set when last seen.
var<private> own: u32;
var<private> root: u32;
// The mark of the tree's node that was last tested.
var<private> mark: Mark;

fn pay_for_climbs() {
    fuel -= i32(climbed);
    climbed = 0u;
}

fn begin() {
    own = params.job.first_query_node + query;
    is_searching = is_core(own);
    root = find(own);
    mark = Mark(MIXED, 0u);
}

fn end() {}

fn wants(node: Node) -> bool {
    mark = marks[node.id];
    return (node.first < own) & (mark.component != NO_CORES) & (mark.component != root);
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
    return mark.component == MIXED || !is_joined(mark.component);
}

fn candidates(first: u32, among: u32) -> u32 {
    // Behind a screen, pairs come one by one and measuring them costs more than a look-up.
    if IS_SCREENED {
        return u32(is_core(first) && !is_joined(first));
    }
    return among & mark.cores & lowest_bits(own - first);
}

fn meet(first: u32, inside: u32, near: u32) {
    // One neighbour is enough in a leaf that is one component.
    let is_done = mark.component != MIXED && inside != 0u;
    for (var rest = select(inside, inside & (0u - inside), is_done); rest != 0u; rest &= rest - 1u) {
        root = unite(root, find(first + firstTrailingBit(rest)));
        fuel -= 1;
    }
    pay_for_climbs();
    leave_to_host(first, select(near & ~inside, 0u, is_done));
}
