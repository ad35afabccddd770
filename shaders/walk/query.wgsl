// What a walk is told, and which point each of its invocations searches around.

struct Params {
    first_group: u32,
    two: u32,
    // A sum below `inside` is surely within eps, and one from `outside` up surely is not.
    inside_low: u32,
    inside_high: u32,
    outside_low: u32,
    outside_high: u32,
    len: u32,
    first_slab: u32,
    leaves: u32,
    chunks: u32,
    // The queries are positions from `first_query` on, unless they are listed.
    queries: u32,
    first_query: u32,
    is_listed: u32,
    // The place where a fresh walk starts. Behind a screen: the columns, and the rows' slots.
    start: u32,
    end: u32,
    first_slot: u32,
    slots: u32,
    fuel: u32,
    is_resumed: u32,
    ring_mask: u32,
    unsure_room: u32,
    // The job's own.
    first: u32,
    second: u32,
    third: u32,
    fourth: u32,
    fifth: u32,
}

var<storage, read> queries: array<u32>;

fn position_of(slot: u32) -> u32 {
    let present = min(slot, params.queries - 1u);
    if params.is_listed != 0u {
        return queries[present];
    }
    return params.first_query + present;
}
