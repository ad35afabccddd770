// The proof that a dispatch ran to its end, and the counters that the host reads. Every shader starts
// with this file.
//
// The host numbers the storage buffers and binds them by name. It also sets the first two fields of
// every `Params`: `first_group`, since long jobs take several dispatches, and `two`.
//
// Throughout, `local` is an invocation's index in its workgroup.

struct Status {
    // Workgroups that reached `sign_off`, plus each submission's signature. An indirect dispatch's
    // workgroups are subtracted beforehand, so the host knows what this must come to.
    signed: atomic<u32>,
    is_cut_short: atomic<u32>,
    is_too_crowded: atomic<u32>,
    is_too_unsure: atomic<u32>,
    // Pairs of points measured, in 64 bits.
    tested_low: atomic<u32>,
    tested_high: atomic<u32>,
    // The host zeroes the rest before each walk. First the lengths of two lists: the unsure pairs, and
    // whatever else the job collects.
    unsure: atomic<u32>,
    collected: atomic<u32>,
    // The blocks of the walk that have been opened, and the latest one's queue: see `walk/schedule.wgsl`.
    blocks: u32,
    head: u32,
    taken: u32,
    tail: atomic<u32>,
}

var<storage, read_write> status: Status;
var<immediate> params: Params;

const GROUP = 64u;

// Call last, in uniform control flow.
fn sign_off(local: u32) {
    // Mesa 22.3 gives an invocation 65,535 loop iterations in all, and then runs each loop once.
    var value = 1u;
    for (var turn = 0u; turn < params.two; turn++) {
        value = value * value + 1u;
    }
    if value != 5u {
        atomicStore(&status.is_cut_short, 1u);
    }
    workgroupBarrier();
    if local == 0u {
        atomicAdd(&status.signed, 1u);
    }
}

// Whether some workgroup of the latest walk has yet to start or to resume.
fn is_walking() -> bool {
    return atomicLoad(&status.tail) != status.head + status.taken;
}

// The item of an invocation, in a shader that gives one to each.
fn item_of(group: vec3<u32>, local: u32) -> u32 {
    return (params.first_group + group.x) * GROUP + local;
}

// A mask of the lowest `count` bits, or of all 32.
fn lowest_bits(count: u32) -> u32 {
    return select((1u << (count & 31u)) - 1u, ~0u, count >= 32u);
}
