// One stable pass of a radix sort by 8 bits, within each *segment* of positions. Long segments take
// `count`, `scan` and `scatter`; those of one block take `sort_block`. No workgroup waits for another,
// and nothing depends on the width of a subgroup.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    // A workgroup takes a block.
    block_len: u32,
    blocks: u32,
    blocks_a_segment: u32,
    shift: u32,
}

var<storage, read> keys: array<u32>;
var<storage, read> order: array<u32>;
var<storage, read_write> sorted_keys: array<u32>;
var<storage, read_write> sorted_order: array<u32>;
// By block and digit: how many keys, and after the scan how many in earlier blocks. One more block
// holds the totals.
var<storage, read_write> counts: array<u32>;

const DIGITS = 256u;
// Each invocation looks after four consecutive digits.
const OWN_DIGITS = DIGITS / GROUP;

var<workgroup> cursors: array<atomic<u32>, DIGITS>;
// By digit, the invocations that hold it in this round: those below 32, then the rest.
var<workgroup> holders: array<atomic<u32>, 2u * DIGITS>;
var<workgroup> shares: array<u32, GROUP>;

fn digit_of(key: u32) -> u32 {
    return (key >> params.shift) % DIGITS;
}

fn end_of(block: u32) -> u32 {
    return min(params.len, (block + 1u) * params.block_len);
}

// The sum of the lower invocations' shares.
fn share_before(local: u32, share: u32) -> u32 {
    shares[local] = share;
    workgroupBarrier();
    var before = 0u;
    for (var other = 0u; other < local; other++) {
        before += shares[other];
    }
    return before;
}

// How many of a block's keys have each of this invocation's digits.
fn count_digits(block: u32, local: u32) -> vec4<u32> {
    for (var at = 0u; at < OWN_DIGITS; at++) {
        atomicStore(&cursors[local * OWN_DIGITS + at], 0u);
    }
    workgroupBarrier();
    for (var at = block * params.block_len + local; at < end_of(block); at += GROUP) {
        atomicAdd(&cursors[digit_of(keys[at])], 1u);
    }
    workgroupBarrier();
    var found = vec4(0u);
    for (var at = 0u; at < OWN_DIGITS; at++) {
        found[at] = atomicLoad(&cursors[local * OWN_DIGITS + at]);
    }
    return found;
}

fn counts_at(block: u32, local: u32) -> vec4<u32> {
    let first = block * DIGITS + local * OWN_DIGITS;
    return vec4(counts[first], counts[first + 1u], counts[first + 2u], counts[first + 3u]);
}

@compute @workgroup_size(GROUP)
fn count(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let block = params.first_group + id.x;
    let found = count_digits(block, local);
    for (var at = 0u; at < OWN_DIGITS; at++) {
        counts[block * DIGITS + local * OWN_DIGITS + at] = found[at];
    }
    sign_off(local);
}

// One workgroup a digit.
@compute @workgroup_size(GROUP)
fn scan(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let digit = params.first_group + id.x;
    let part = (params.blocks + GROUP - 1u) / GROUP;
    let end = min(params.blocks, (local + 1u) * part);
    var share = 0u;
    for (var block = local * part; block < end; block++) {
        share += counts[block * DIGITS + digit];
    }
    var before = share_before(local, share);
    for (var block = local * part; block < end; block++) {
        let here = counts[block * DIGITS + digit];
        counts[block * DIGITS + digit] = before;
        before += here;
    }
    if local == GROUP - 1u {
        counts[params.blocks * DIGITS + digit] = before;
    }
    sign_off(local);
}

// Moves a block's keys. For this invocation's digits, `totals` counts those of the whole segment, and
// `earlier` those of its earlier blocks.
fn move_block(block: u32, local: u32, segment_start: u32, totals: vec4<u32>, earlier: vec4<u32>) {
    var before = segment_start + share_before(local, dot(totals, vec4(1u)));
    for (var at = 0u; at < OWN_DIGITS; at++) {
        let digit = local * OWN_DIGITS + at;
        atomicStore(&cursors[digit], before + earlier[at]);
        atomicStore(&holders[2u * digit], 0u);
        atomicStore(&holders[2u * digit + 1u], 0u);
        before += totals[at];
    }
    let lower_ones = vec2(lowest_bits(local), lowest_bits(max(local, 32u) - 32u));
    for (var first = block * params.block_len; first < end_of(block); first += GROUP) {
        // Invocations past the end are the highest of the last round, so they displace nothing.
        let at = min(first + local, params.len - 1u);
        let key = keys[at];
        let index = order[at];
        let digit = digit_of(key);
        workgroupBarrier();
        atomicOr(&holders[2u * digit + local / 32u], 1u << (local % 32u));
        workgroupBarrier();
        let alike = vec2(atomicLoad(&holders[2u * digit]), atomicLoad(&holders[2u * digit + 1u]));
        let rank = dot(countOneBits(alike & lower_ones), vec2(1u));
        let cursor = atomicLoad(&cursors[digit]);
        if first + local < params.len {
            sorted_keys[cursor + rank] = key;
            sorted_order[cursor + rank] = index;
        }
        workgroupBarrier();
        if rank == 0u {
            atomicStore(&cursors[digit], cursor + dot(countOneBits(alike), vec2(1u)));
            atomicStore(&holders[2u * digit], 0u);
            atomicStore(&holders[2u * digit + 1u], 0u);
        }
    }
}

@compute @workgroup_size(GROUP)
fn scatter(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let block = params.first_group + id.x;
    let first = block - block % params.blocks_a_segment;
    let before = counts_at(first, local);
    let totals = counts_at(min(first + params.blocks_a_segment, params.blocks), local) - before;
    move_block(block, local, first * params.block_len, totals, counts_at(block, local) - before);
    sign_off(local);
}

@compute @workgroup_size(GROUP)
fn sort_block(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let block = params.first_group + id.x;
    move_block(block, local, block * params.block_len, count_digits(block, local), vec4(0u));
    sign_off(local);
}
