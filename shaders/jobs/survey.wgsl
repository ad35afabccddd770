// Counts and links in one pass over the lower triangle, behind a screen.
//
// A pair whose ends are both known to be core is united at once, or skipped if it is already. Any
// other pair adds to a count that was short of `params.first`, so few of them have to wait. There is
// room for `params.second`.

// Each point's neighbours other than itself. Counts only grow, so a stale read only makes a pair wait.
var<storage, read_write> state: array<atomic<u32>>;
var<storage, read_write> waiting: array<vec2<u32>>;

fn begin() {}

fn end() {}

fn is_known_core(position: u32) -> bool {
    return atomicLoad(&state[position]) >= params.first;
}

fn candidates(first: u32, among: u32) -> u32 {
    // Only core points are ever united, so these need no counting either.
    let is_joined = find(own) == find(first);
    fuel -= i32(climbed);
    climbed = 0u;
    return u32(!is_joined);
}

// Counts one more neighbour, and returns whether the point is now known to be core.
fn gains(position: u32) -> bool {
    return is_known_core(position) || atomicAdd(&state[position], 1u) + 1u >= params.first;
}

fn meet(first: u32, inside: u32, near: u32) {
    if inside != 0u {
        if gains(own) & gains(first) {
            unite(find(own), find(first));
        } else if atomicLoad(&status.waiting) <= params.second {
            let at = atomicAdd(&status.waiting, 1u);
            if at < params.second {
                waiting[at] = vec2(own, first);
            }
        }
    }
    leave_to_host(first, near & ~inside);
}
