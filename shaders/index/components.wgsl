// Flattens the forest, and marks each node whose core points end up in one component.
//
// That holds if they are in one already, or if the node's box is no wider than eps. In such a node
// every core point but the first meets a lower one, so the walk joins them whatever it skips.

var<storage, read> boxes: array<array<Chunk, 2>>;
var<storage, read_write> marks: array<Mark>;

fn is_clique(node: u32) -> bool {
    var total = Total();
    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        let ends = boxes[node * params.chunks + chunk];
        total = accumulate(total, apart(ends[0], ends[1]));
    }
    return less(finish(total), reduced_from(params.inside_low, params.inside_high));
}

fn joined(a: u32, b: u32) -> u32 {
    return select(MIXED, min(a, b), a == b || max(a, b) == NO_CORES);
}

fn summarise_leaf(node: u32, first: u32, end: u32) {
    var mark = Mark(NO_CORES, 0u);
    var first_root = NO_CORES;
    for (var position = first; position < end; position++) {
        if is_core(position) {
            let root = flatten(position);
            mark = Mark(joined(mark.component, root), mark.cores | (1u << (position - first)));
            first_root = select(first_root, root, first_root == NO_CORES);
        }
    }
    // A point of this very leaf may skip it, and must then have joined the first.
    marks[node] = Mark(select(mark.component, first_root, is_clique(node)), mark.cores);
}

fn summarise_parent(node: u32, left: u32, right: u32) {
    let below = vec2(marks[left].component, marks[right].component);
    marks[node] = Mark(select(joined(below.x, below.y), min(below.x, below.y), is_clique(node)), 0u);
}
