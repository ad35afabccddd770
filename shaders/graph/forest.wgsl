// A lock-free union-find, laid out as the host's is: each entry is how far below it its parent lies.
//
// A parent is always a lower position of the same set, so a stale read only lengthens a climb, and a
// root changes by compare-exchange alone. Nothing relies on a tree being flat. Both loops only ever
// go down, so they end even on the garbage that a failed dispatch leaves.

var<storage, read_write> forest: array<atomic<u32>>;

// The entries of points that are not core, and so in no set: those that may have a neighbour, and those
// known to have none.
const NOT_CORE = 0xffffffffu;
const ISOLATED = 0xfffffffeu;

// Loop iterations since this was last reset.
var<private> climbed: u32;

fn is_core(node: u32) -> bool {
    return atomicLoad(&forest[node]) < ISOLATED;
}

fn find(start: u32) -> u32 {
    var node = start;
    var parent = node - atomicLoad(&forest[node]);
    while parent < node {
        let grandparent = parent - atomicLoad(&forest[parent]);
        if grandparent != parent {
            atomicStore(&forest[node], node - grandparent);
        }
        node = parent;
        parent = grandparent;
        climbed++;
    }
    return node;
}

fn flatten(node: u32) -> u32 {
    let root = find(node);
    if root != node {
        atomicStore(&forest[node], node - root);
    }
    return root;
}

// Joins two sets and returns their root.
fn unite(a: u32, b: u32) -> u32 {
    var roots = vec2(a, b);
    while roots.x != roots.y {
        let low = min(roots.x, roots.y);
        let high = max(roots.x, roots.y);
        // `low` need not be a root. If `high` was none, its parent takes its place.
        let swap = atomicCompareExchangeWeak(&forest[high], 0u, high - low);
        roots = vec2(low, select(high - min(swap.old_value, high), low, swap.exchanged));
        climbed++;
    }
    return roots.x;
}
