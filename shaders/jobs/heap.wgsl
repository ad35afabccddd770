// Each query's `params.first` best others so far, in a heap with the worst on top.
//
// They are named by their positions in the whole input, where the window's first slab starts at
// `params.second`. `params.third` is added to the positions of its second.

struct Entry {
    // Inverted, so that zeroed memory is a heap of entries beyond any reach.
    sum: Sum,
    other: u32,
}

// By place in the heap, then by query.
var<storage, read_write> state: array<Entry>;

fn entry_at(at: u32) -> u32 {
    return at * params.queries + slot;
}

fn narrow_reach() {
    let top = ~state[slot].sum;
    reach = select(reach, top, less(top, reach));
    is_searching = less(Sum(), reach);
}

fn replace_top(entry: Entry) {
    var at = 0u;
    while 2u * at + 1u < params.first {
        let left = state[entry_at(2u * at + 1u)];
        let right = state[entry_at(min(2u * at + 2u, params.first - 1u))];
        let is_right = less(right.sum, left.sum);
        let child = Entry(select(left.sum, right.sum, is_right), select(left.other, right.other, is_right));
        if !less(child.sum, entry.sum) {
            break;
        }
        state[entry_at(at)] = child;
        at = 2u * at + 1u + u32(is_right);
        fuel -= 1;
    }
    state[entry_at(at)] = entry;
}

fn keep(sum: Sum, other: u32) {
    replace_top(Entry(~sum, other + select(params.second, params.third, other >= params.first_slab)));
    narrow_reach();
}
