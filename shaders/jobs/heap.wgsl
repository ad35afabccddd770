// Each query's best others so far, in a heap with the worst on top. The job's parameters give its
// `capacity`, and the `first_position` that turns a position in the slab into one in the whole set.

struct Entry {
    // Inverted, so that zeroed memory is a heap of entries beyond any reach.
    reduced: Reduced,
    other: u32,
}

// By place in the heap, then by slot.
var<storage, read_write> heaps: array<Entry>;

fn entry_at(at: u32) -> u32 {
    return at * params.queries + slot;
}

fn narrow_reach() {
    let top = ~heaps[slot].reduced;
    reach = select(reach, top, less(top, reach));
    is_searching = less(Reduced(), reach);
}

fn replace_top(entry: Entry) {
    var at = 0u;
    while 2u * at + 1u < params.job.capacity {
        let left = heaps[entry_at(2u * at + 1u)];
        let right = heaps[entry_at(min(2u * at + 2u, params.job.capacity - 1u))];
        let is_right = less(right.reduced, left.reduced);
        let child = Entry(select(left.reduced, right.reduced, is_right), select(left.other, right.other, is_right));
        if !less(child.reduced, entry.reduced) {
            break;
        }
        heaps[entry_at(at)] = child;
        at = 2u * at + 1u + u32(is_right);
        fuel -= 1;
    }
    heaps[entry_at(at)] = entry;
}

fn keep(reduced: Reduced, other: u32) {
    replace_top(Entry(~reduced, params.job.first_position + other));
    narrow_reach();
}
