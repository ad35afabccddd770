// The route through the pairs that the int8 screen let through. A place is a position.

// By word of 32 columns, then by row.
var<storage, read> hits: array<u32>;

fn travel(start: u32, lane: u32, group: u32) -> u32 {
    let end = select(params.end, min(params.end, own), IS_TRIANGULAR);
    var place = start;
    while place < end && is_searching && fuel > 0 {
        // All lanes find a pair before any measures one, so that they measure together.
        var is_at_pair = false;
        while !is_at_pair && place < end && fuel > 0 {
            let word = (place - params.start) / 32u;
            let rest = hits[word * params.slots + slot - params.first_slot] >> (place % 32u);
            place += select(firstTrailingBit(rest), 32u - place % 32u, rest == 0u);
            is_at_pair = rest != 0u && place < end && candidates(place, 1u) != 0u;
            place += u32(rest != 0u && !is_at_pair);
            fuel -= 1;
        }
        if is_at_pair {
            let sum = sum_to(place);
            meet(place, u32(is_inside(sum)), u32(less(sum, reach)));
            place++;
        }
    }
    return select(FINISHED, place, place < end && is_searching);
}
