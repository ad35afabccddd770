// The route through the pairs that the int8 screen let through. A place is a position.

// By word of 32 columns, then by slot of the block.
var<storage, read> hits: array<u32>;

fn first_place() -> u32 {
    return params.first_column;
}

// There are no boxes on this route.
fn covers(node: Node) -> bool {
    return false;
}

fn travel(start: u32, local: u32) -> u32 {
    let end = select(params.end_column, min(params.end_column, query), IS_TRIANGULAR);
    var place = start;
    while place < end && is_searching && fuel > 0 {
        // All invocations find a pair before any measures one, so that they measure together.
        var is_at_pair = false;
        while !is_at_pair && place < end && fuel > 0 {
            let word = (place - params.first_column) / 32u;
            let rest = hits[word * params.slots + slot - params.first_slot] >> (place % 32u);
            place += select(firstTrailingBit(rest), 32u - place % 32u, rest == 0u);
            is_at_pair = rest != 0u && place < end && candidates(place, 1u) != 0u;
            place += u32(rest != 0u && !is_at_pair);
            fuel -= 1;
        }
        if is_at_pair {
            let reduced = reduced_to(place);
            meet(place, u32(is_inside(reduced)), u32(less(reduced, reach)));
            place++;
        }
    }
    return select(FINISHED, place, place < end && is_searching);
}
