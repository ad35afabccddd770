// The pairs that only the f64 function can decide.

// The query's position, then the other's.
var<storage, read_write> unsure: array<vec2<u32>>;

// If there is no room, the host starts again with finer numbers.
fn leave_to_host(first: u32, others: u32) {
    for (var rest = others; rest != 0u; rest &= rest - 1u) {
        let at = atomicAdd(&status.unsure, 1u);
        if at < params.unsure_room {
            unsure[at] = vec2(query, first + firstTrailingBit(rest));
        } else {
            atomicStore(&status.is_too_unsure, 1u);
            is_searching = false;
        }
        fuel -= 1;
    }
}
