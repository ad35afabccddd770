// A search around each query, in steps that can pause and resume.
//
// A *route* defines `travel(place, lane, group)`, which goes on until `fuel` is spent and returns
// the place reached. A *job* defines:
//   begin(), end()             load and store the query's state
//   wants(node) -> bool        a quick test, before the node's box is measured
//   enters(node) -> bool       whether to go into a node that is within reach
//   candidates(first, among)   which of these positions, as bits from `first`, to measure
//   meet(first, inside, near)  takes those surely within eps, and those within `reach`

var<storage, read> points: array<Chunk>;
var<storage, read> boxes: array<array<Chunk, 2>>;
var<storage, read_write> places: array<u32>;
var<storage, read_write> unsure: array<vec2<u32>>;

const FINISHED = 0xffffffffu;

struct Node {
    id: u32,
    // Its positions.
    first: u32,
    end: u32,
}

var<private> slot: u32;
var<private> own: u32;
// The query's lanes, where they are few enough for registers.
var<private> held: array<Chunk, max(HELD, 1u)>;
// A job clears this to end the walk, and may lower `reach`.
var<private> is_searching: bool;
var<private> reach: Sum;
// Loop iterations left to this dispatch.
var<private> fuel: i32;
var<private> tested: u32;

var<workgroup> group_tested: atomic<u32>;
var<workgroup> group_is_paused: atomic<u32>;

fn chunks() -> u32 {
    return select(HELD, params.chunks, HELD == 0u);
}

fn own_chunk(chunk: u32) -> Chunk {
    if HELD == 0u {
        return points[own * params.chunks + chunk];
    }
    return held[chunk];
}

fn is_inside(sum: Sum) -> bool {
    return less(sum, sum_from(params.inside_low, params.inside_high));
}

fn sum_to(other: u32) -> Sum {
    var total = Total();
    for (var chunk = 0u; chunk < chunks(); chunk++) {
        total = accumulate(total, apart(own_chunk(chunk), points[other * chunks() + chunk]));
    }
    fuel -= 1 + i32(chunks());
    return finish(total);
}

// The sum to the nearest point of a node's box.
fn gap_to(node: Node) -> Sum {
    var total = Total();
    for (var chunk = 0u; chunk < chunks(); chunk++) {
        let ends = boxes[node.id * chunks() + chunk];
        let point = own_chunk(chunk);
        total = accumulate(total, apart(point, lower(upper(point, ends[0]), ends[1])));
    }
    fuel -= i32(chunks());
    return finish(total);
}

// Whether all of a node is surely within eps.
fn covers(node: Node) -> bool {
    var total = Total();
    for (var chunk = 0u; chunk < chunks(); chunk++) {
        let ends = boxes[node.id * chunks() + chunk];
        let point = own_chunk(chunk);
        total = accumulate(total, wider(apart(point, ends[0]), apart(point, ends[1])));
    }
    fuel -= i32(chunks());
    return is_inside(finish(total));
}

// Leaves pairs to the f64 function. If there is no room, the host starts again with finer lanes.
fn leave_to_host(first: u32, others: u32) {
    for (var rest = others; rest != 0u; rest &= rest - 1u) {
        let at = atomicAdd(&status.unsure, 1u);
        if at < params.unsure_room {
            unsure[at] = vec2(own, first + firstTrailingBit(rest));
        } else {
            atomicStore(&status.too_unsure, 1u);
            is_searching = false;
        }
        fuel -= 1;
    }
}

fn report(group: u32, is_paused: bool) {
    let more = atomicLoad(&group_tested);
    if atomicAdd(&status.tested_low, more) > ~more {
        atomicAdd(&status.tested_high, 1u);
    }
    if is_paused {
        queue.ring[atomicAdd(&queue.tail, 1u) & params.ring_mask] = group;
        atomicAdd(&status.paused, 1u);
    } else {
        atomicAdd(&status.walked, 1u);
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    if lane == 0u {
        atomicStore(&group_tested, 0u);
        atomicStore(&group_is_paused, 0u);
    }
    workgroupBarrier();
    var group = params.first_group + id.x;
    var place = params.start;
    if params.is_resumed != 0u {
        group = queue.ring[(queue.head + id.x) & params.ring_mask];
        place = places[group * GROUP + lane];
    }
    slot = group * GROUP + lane;
    own = position_of(slot);
    for (var chunk = 0u; chunk < HELD; chunk++) {
        held[chunk] = points[own * HELD + chunk];
    }
    reach = sum_from(params.outside_low, params.outside_high);
    fuel = i32(params.fuel);

    let has_work = slot < params.queries && place != FINISHED;
    is_searching = has_work;
    if has_work {
        begin();
    }
    place = travel(select(FINISHED, place, is_searching), lane, group);
    if has_work {
        end();
    }

    check_loops();
    atomicAdd(&group_tested, tested);
    if place != FINISHED {
        atomicStore(&group_is_paused, 1u);
    }
    workgroupBarrier();
    let is_paused = atomicLoad(&group_is_paused) != 0u;
    if is_paused {
        places[slot] = place;
    }
    if lane == 0u {
        report(group, is_paused);
    }
}
