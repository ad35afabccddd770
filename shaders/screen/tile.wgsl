// Screens a tile of 128 × 128 pairs by the distance between their codes, and writes a bit for each
// that may be within reach. Another file defines `multiply`, which hands every pair's dot
// product to `judge`.
//
// `params.first` is the vectors of 16 codes a row. `params.second` turns a length between lanes into
// one between codes, and `params.third` is a length beyond which every pair passes. Where
// `params.fourth` is set, each query's reach is that of the heap of its nearest.

var<storage, read> codes: array<vec4<u32>>;
var<storage, read> measures: array<vec2<u32>>;
var<storage, read> state: array<vec2<u32>>;
// By word of 32 columns, then by row.
var<storage, read_write> hits: array<u32>;

const SIDE = 128u;
const LANES = 256u;

// A row's squared length and how far its code may be from a hit's; or a column's, and its share.
struct Edge {
    square: i32,
    radius: f32,
}

// The rows, then the columns.
var<workgroup> edges: array<Edge, 2u * SIDE>;
var<workgroup> tile_hits: array<atomic<u32>, SIDE * SIDE / 32u>;

fn judge(row: Edge, column: Edge, product: i32) -> bool {
    let radius = row.radius + column.radius;
    return f32(row.square + column.square - 2 * product) <= radius * radius;
}

fn record(row: u32, word: u32, mask: u32) {
    if mask != 0u {
        atomicOr(&tile_hits[word * SIDE + row], mask);
    }
}

fn radius_of(slot: u32) -> f32 {
    var reach = params.outside_low;
    if params.fourth != 0u {
        reach = min(reach, ~state[min(slot, params.queries - 1u)].x);
    }
    // The constant is the root of a sum that was flushed to zero, and more.
    let length = sqrt(bitcast<f32>(reach)) + 0x1p-51f;
    return min(length, bitcast<f32>(params.third)) * bitcast<f32>(params.second);
}

// `lane` loads one row of the tile, or from `SIDE` up one column, and `worker` is for `multiply`.
fn screen(group: u32, lane: u32, worker: vec2<u32>) {
    // Consecutive workgroups share their rows, and a block's columns fit the cache.
    let across = (params.end - params.start + SIDE - 1u) / SIDE;
    let corner = vec2(group / across, group % across) * SIDE;
    let first_slot = params.first_slot + corner.x;
    let first_column = params.start + corner.y;
    // A triangular job's queries are never listed, and it reads no column beyond its row.
    if !IS_TRIANGULAR || first_column < params.first_query + first_slot + SIDE {
        var position = min(first_column + lane - SIDE, params.end - 1u);
        var radius = 0.0;
        if lane < SIDE {
            position = position_of(first_slot + lane);
            radius = radius_of(first_slot + lane);
        }
        let measure = measures[position];
        // The factor covers the roundings from here to the verdict.
        edges[lane] = Edge(i32(measure.x), (radius + bitcast<f32>(measure.y)) * 1.0001);
        atomicStore(&tile_hits[lane], 0u);
        atomicStore(&tile_hits[lane + LANES], 0u);
        multiply(lane, position * params.first, worker);
        workgroupBarrier();
        for (var at = lane; at < SIDE * SIDE / 32u; at += LANES) {
            hits[(corner.y / 32u + at / SIDE) * params.slots + corner.x + at % SIDE] = atomicLoad(&tile_hits[at]);
        }
    }
    sign_off(lane);
}
