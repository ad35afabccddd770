// The proof that a dispatch ran to its end. Every shader starts with this file.
//
// The host numbers the storage buffers and binds them by name. It also sets the first two fields of
// every `Params`: `first_group`, since long jobs take several dispatches, and `two`.

struct Status {
    // Workgroups that reached `sign_off`, plus each submission's signature.
    signed: atomic<u32>,
    cut_short: atomic<u32>,
    tested_low: atomic<u32>,
    tested_high: atomic<u32>,
    // From here on, each walk starts at zero. Workgroups whose walk has ended, and the times that one paused.
    walked: atomic<u32>,
    paused: atomic<u32>,
    unsure: atomic<u32>,
    too_unsure: atomic<u32>,
    waiting: atomic<u32>,
    crowded: atomic<u32>,
}

var<storage, read_write> status: Status;
var<immediate> params: Params;

const GROUP = 64u;

// Mesa 22.3 gives an invocation 65,535 loop iterations in all, and then runs each loop once.
fn check_loops() {
    var value = 1u;
    for (var turn = 0u; turn < params.two; turn++) {
        value = value * value + 1u;
    }
    if value != 5u {
        atomicStore(&status.cut_short, 1u);
    }
}

// Call last, in uniform control flow.
fn sign_off(lane: u32) {
    check_loops();
    workgroupBarrier();
    if lane == 0u {
        atomicAdd(&status.signed, 1u);
    }
}

// A mask of the lowest `count` bits, or of all 32.
fn lowest_bits(count: u32) -> u32 {
    return select((1u << (count & 31u)) - 1u, ~0u, count >= 32u);
}
