// Counts and links in one pass over the lower triangle, behind a screen.
//
// A pair whose ends are both known to be core is united at once, or skipped if it is already. Any
// other pair adds to a count that was short, so few of them have to wait.
//
// The counts follow the forest in its buffer, since a shader may bind only 8. They only grow, so a stale
// read only makes a pair wait.

struct JobParams {
    // The neighbours, other than itself, that make a point core.
    enough: u32,
    waiting_room: u32,
}

var<storage, read_write> waiting: array<vec2<u32>>;

fn begin() {}

fn end() {}

fn candidates(first: u32, among: u32) -> u32 {
    // Only core points are ever united, so these need no counting either.
    let is_joined = find(query) == find(first);
    fuel -= i32(climbed);
    climbed = 0u;
    return u32(!is_joined);
}

// Counts one more neighbour, and returns whether the point is now known to be core.
fn gains(position: u32) -> bool {
    let count = &forest[params.len + position];
    return atomicLoad(count) >= params.job.enough || atomicAdd(count, 1u) + 1u >= params.job.enough;
}

fn meet(first: u32, inside: u32, near: u32) {
    if inside != 0u {
        if gains(query) & gains(first) {
            unite(find(query), find(first));
        } else if atomicLoad(&status.collected) <= params.job.waiting_room {
            let at = atomicAdd(&status.collected, 1u);
            if at < params.job.waiting_room {
                waiting[at] = vec2(query, first);
            }
        }
    }
    leave_to_host(first, near & ~inside);
}
