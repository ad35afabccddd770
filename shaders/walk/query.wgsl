// What a walk is told, and which point each of its invocations searches around.
//
// A walk numbers its queries from 0, and calls that number a *slot*.

struct Params {
    first_group: u32,
    two: u32,
    // A reduced distance below `inside` is surely within eps, and one from `outside` up surely is not.
    inside_low: u32,
    inside_high: u32,
    outside_low: u32,
    outside_high: u32,
    // The slab that is searched.
    len: u32,
    leaves: u32,
    chunks: u32,
    // The queries are positions in their own slab: from `first_query` on, unless they are listed.
    queries: u32,
    first_query: u32,
    is_listed: u32,
    // Whether that slab is the one searched.
    is_own: u32,
    // The block: its slots and, behind a screen, the positions that they are tested against.
    first_slot: u32,
    slots: u32,
    first_column: u32,
    end_column: u32,
    // The positions at which `points` and `query_points` start.
    first_point: u32,
    first_query_point: u32,
    fuel: u32,
    // Where the parts of `scratch` start, and one less than the ring's length.
    places_at: u32,
    ring_at: u32,
    ring_mask: u32,
    unsure_room: u32,
    job: JobParams,
}

// Three arrays in one, since a shader may bind only 8 buffers: the listed queries, the place at which
// each query of the block paused, and a ring of the paused workgroups.
var<storage, read_write> scratch: array<u32>;

// Slots past the block's end stand for its last query.
fn position_of(slot: u32) -> u32 {
    let present = min(slot, params.first_slot + params.slots - 1u);
    if params.is_listed != 0u {
        return scratch[present];
    }
    return params.first_query + present;
}
