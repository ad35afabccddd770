// The route on which each query walks the tree by itself. In few dimensions its neighbours in the
// workgroup go much the same way, and a leaf is too small to be worth sharing.

// The last leaf may be short, and then repeats its last point.
fn reduced_in_leaf(first: u32, at: u32) -> Reduced {
    return reduced_to(min(first + at, params.len - 1u));
}

fn travel(start: u32, local: u32) -> u32 {
    // Most queries of another slab are out of reach, and need no home.
    if start == FINISHED || (params.is_own == 0u && !less(gap_to(1u, chunks()), reach)) {
        return FINISHED;
    }
    home = find_home();
    var place = start;
    while place != FINISHED && fuel > 0 {
        // All invocations find a leaf before any measures one, so that they measure together.
        var is_at_leaf = false;
        while !is_at_leaf && place != FINISHED && fuel > 0 {
            let goes_in = is_entered(node_at(place));
            is_at_leaf = goes_in & (level_at(place) == 0u);
            place = select(past(place), place + u32(!is_at_leaf), goes_in);
        }
        if is_at_leaf {
            search_leaf(node_at(place));
            place = past(place);
        }
    }
    return place;
}
