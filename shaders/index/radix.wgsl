// One stable pass of a radix sort, by 8 bits: count, scan, scatter. No workgroup waits for another,
// and nothing depends on the width of a subgroup.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    blocks: u32,
    shift: u32,
}

var<storage, read> keys: array<u32>;
var<storage, read> rows: array<u32>;
var<storage, read_write> sorted_keys: array<u32>;
var<storage, read_write> sorted_rows: array<u32>;
// By block and digit: how many keys, and after the scan how many in earlier blocks. One more block
// holds the totals.
var<storage, read_write> counts: array<u32>;

const DIGITS = 256u;
const DIGITS_A_LANE = DIGITS / GROUP;

var<workgroup> cursors: array<atomic<u32>, DIGITS>;
// By digit, the lanes that hold it in this round: those below 32, then the rest.
var<workgroup> holders: array<atomic<u32>, 2u * DIGITS>;
var<workgroup> shares: array<u32, GROUP>;

fn digit_of(key: u32) -> u32 {
    return (key >> params.shift) % DIGITS;
}

// The sum of the lower lanes' shares.
fn share_before(lane: u32, share: u32) -> u32 {
    shares[lane] = share;
    workgroupBarrier();
    var before = 0u;
    for (var other = 0u; other < lane; other++) {
        before += shares[other];
    }
    return before;
}

@compute @workgroup_size(GROUP)
fn count(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let block = params.first_group + id.x;
    for (var digit = lane; digit < DIGITS; digit += GROUP) {
        atomicStore(&cursors[digit], 0u);
    }
    workgroupBarrier();
    for (var at = block * BLOCK + lane; at < min(params.len, (block + 1u) * BLOCK); at += GROUP) {
        atomicAdd(&cursors[digit_of(keys[at])], 1u);
    }
    workgroupBarrier();
    for (var digit = lane; digit < DIGITS; digit += GROUP) {
        counts[block * DIGITS + digit] = atomicLoad(&cursors[digit]);
    }
    sign_off(lane);
}

// One workgroup a digit.
@compute @workgroup_size(GROUP)
fn scan(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let digit = params.first_group + id.x;
    let part = (params.blocks + GROUP - 1u) / GROUP;
    let end = min(params.blocks, (lane + 1u) * part);
    var share = 0u;
    for (var block = lane * part; block < end; block++) {
        share += counts[block * DIGITS + digit];
    }
    var before = share_before(lane, share);
    for (var block = lane * part; block < end; block++) {
        let here = counts[block * DIGITS + digit];
        counts[block * DIGITS + digit] = before;
        before += here;
    }
    if lane == GROUP - 1u {
        counts[params.blocks * DIGITS + digit] = before;
    }
    sign_off(lane);
}

fn place_cursors(block: u32, lane: u32) {
    let totals = params.blocks * DIGITS;
    var share = 0u;
    for (var at = 0u; at < DIGITS_A_LANE; at++) {
        share += counts[totals + lane * DIGITS_A_LANE + at];
    }
    var before = share_before(lane, share);
    for (var at = 0u; at < DIGITS_A_LANE; at++) {
        let digit = lane * DIGITS_A_LANE + at;
        atomicStore(&cursors[digit], before + counts[block * DIGITS + digit]);
        atomicStore(&holders[2u * digit], 0u);
        atomicStore(&holders[2u * digit + 1u], 0u);
        before += counts[totals + digit];
    }
}

@compute @workgroup_size(GROUP)
fn scatter(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let block = params.first_group + id.x;
    place_cursors(block, lane);
    let lower_lanes = vec2(lowest_bits(lane), lowest_bits(max(lane, 32u) - 32u));
    for (var first = block * BLOCK; first < min(params.len, (block + 1u) * BLOCK); first += GROUP) {
        // Lanes past the end are the highest of the last round, so they displace nothing.
        let at = min(first + lane, params.len - 1u);
        let key = keys[at];
        let row = rows[at];
        let digit = digit_of(key);
        workgroupBarrier();
        atomicOr(&holders[2u * digit + lane / 32u], 1u << (lane % 32u));
        workgroupBarrier();
        let alike = vec2(atomicLoad(&holders[2u * digit]), atomicLoad(&holders[2u * digit + 1u]));
        let rank = dot(countOneBits(alike & lower_lanes), vec2(1u));
        let cursor = atomicLoad(&cursors[digit]);
        if first + lane < params.len {
            sorted_keys[cursor + rank] = key;
            sorted_rows[cursor + rank] = row;
        }
        workgroupBarrier();
        if rank == 0u {
            atomicStore(&cursors[digit], cursor + dot(countOneBits(alike), vec2(1u)));
            atomicStore(&holders[2u * digit], 0u);
            atomicStore(&holders[2u * digit + 1u], 0u);
        }
    }
    sign_off(lane);
}
