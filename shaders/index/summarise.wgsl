// Gives every node of the tree a value, from the leaves up.
//
// The tree is binary over aligned runs of positions. Node 1 is the root, node i has the children 2i
// and 2i + 1, and the first leaf is node `params.leaves`. The file that follows defines
// `summarise_leaf(node, first, end)` and `summarise_parent(node, left, right)`.
//
// An invocation fills a small subtree by itself. So it reads only what it wrote or what an earlier
// dispatch did, and nothing rests on how one invocation's writes become visible to another.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    leaves: u32,
    chunks: u32,
    // The lowest and highest level to fill, counted from the leaves.
    bottom: u32,
    top: u32,
    inside_low: u32,
    inside_high: u32,
}

fn first_position(node: u32, level: u32) -> u32 {
    return ((node << level) - params.leaves) * LEAF;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let subtrees = params.leaves >> params.top;
    let subtree = subtrees + item_of(id, local);
    for (var level = params.bottom; level <= params.top && subtree < 2u * subtrees; level++) {
        let depth = params.top - level;
        for (var node = subtree << depth; node < (subtree + 1u) << depth; node++) {
            let first = first_position(node, level);
            if first >= params.len {
                break;
            }
            if level == 0u {
                summarise_leaf(node, first, min(first + LEAF, params.len));
            } else {
                let has_right = first_position(2u * node + 1u, level - 1u) < params.len;
                summarise_parent(node, 2u * node, 2u * node + u32(has_right));
            }
        }
    }
    sign_off(local);
}
