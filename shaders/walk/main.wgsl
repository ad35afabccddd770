// A search around each query, in steps that can pause and resume.
//
// A *route* defines `first_place()` and `travel(place, local)`, which goes on until `fuel` is spent and
// returns the place reached. A *job* defines:
//   JobParams                  its own parameters
//   begin(), end()             load and store the query's state
//   wants(node) -> bool        a quick test, before the node's box is measured
//   enters(node) -> bool       whether to go into a node that is within reach
//   candidates(first, among)   which of these positions, as bits from `first`, to measure
//   meet(first, inside, near)  takes those surely within eps, and those within `reach`

var<storage, read> points: array<Chunk>;
var<storage, read> query_points: array<Chunk>;

const FINISHED = 0xffffffffu;

struct Node {
    id: u32,
    // Its positions.
    first: u32,
    end: u32,
}

var<private> slot: u32;
// The query's position in its own slab.
var<private> query: u32;
// Its coordinates, where they are few enough for registers.
var<private> held: array<Chunk, max(HELD, 1u)>;
// A job clears this to end the walk, and may lower `reach`.
var<private> is_searching: bool;
var<private> reach: Reduced;
// Loop iterations left to this dispatch.
var<private> fuel: i32;
var<private> tested: u32;

var<workgroup> group_tested: atomic<u32>;
var<workgroup> group_is_paused: atomic<u32>;

fn chunks() -> u32 {
    return select(HELD, params.chunks, HELD == 0u);
}

fn query_chunk(chunk: u32) -> Chunk {
    if HELD == 0u {
        return query_points[(query - params.first_query_point) * params.chunks + chunk];
    }
    return held[chunk];
}

fn is_inside(reduced: Reduced) -> bool {
    return less(reduced, reduced_from(params.inside_low, params.inside_high));
}

fn reduced_to(other: u32) -> Reduced {
    let first = (other - params.first_point) * chunks();
    var total = Total();
    for (var chunk = 0u; chunk < chunks(); chunk++) {
        total = accumulate(total, apart(query_chunk(chunk), points[first + chunk]));
    }
    fuel -= 1 + i32(chunks());
    return finish(total);
}

fn report(group: u32, is_paused: bool) {
    let more = atomicLoad(&group_tested);
    if more != 0u && atomicAdd(&status.tested_low, more) > ~more {
        atomicAdd(&status.tested_high, 1u);
    }
    if is_paused {
        scratch[params.ring_at + (atomicAdd(&status.tail, 1u) & params.ring_mask)] = group;
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    if local == 0u {
        atomicStore(&group_tested, 0u);
        atomicStore(&group_is_paused, 0u);
    }
    workgroupBarrier();
    // The queue's first entries are the block's workgroups in order, and are not stored.
    var group = status.head + id.x;
    var place = first_place();
    if group >= (params.slots + GROUP - 1u) / GROUP {
        group = scratch[params.ring_at + (group & params.ring_mask)];
        place = scratch[params.places_at + group * GROUP + local];
    }
    let in_block = group * GROUP + local;
    slot = params.first_slot + in_block;
    query = position_of(slot);
    for (var chunk = 0u; chunk < HELD; chunk++) {
        held[chunk] = query_points[query * HELD + chunk];
    }
    reach = reduced_from(params.outside_low, params.outside_high);
    fuel = i32(params.fuel);

    let has_work = in_block < params.slots && place != FINISHED;
    is_searching = has_work;
    if has_work {
        begin();
    }
    place = travel(select(FINISHED, place, is_searching), local);
    if has_work {
        end();
    }

    atomicAdd(&group_tested, tested);
    if place != FINISHED {
        atomicStore(&group_is_paused, 1u);
    }
    workgroupBarrier();
    let is_paused = atomicLoad(&group_is_paused) != 0u;
    if is_paused {
        scratch[params.places_at + in_block] = place;
    }
    if local == 0u {
        report(group, is_paused);
    }
    sign_off(local);
}
