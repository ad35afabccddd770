// Screens a tile of 128 queries × 128 points by the distance between their codes, and writes a bit for
// each pair that may be within reach. Another file defines `multiply`, which hands every pair's dot
// product to `judge`.

struct JobParams {
    // Vectors of 8 codes a point.
    vectors: u32,
    // Turns a length between points into one between codes.
    scale: f32,
    // A length beyond which every pair passes.
    widest: f32,
    // Whether each query reaches only as far as the top of its heap.
    has_heaps: u32,
}

var<storage, read> codes: array<vec2<u32>>;
var<storage, read> measures: array<Measure>;
var<storage, read> query_codes: array<vec2<u32>>;
var<storage, read> query_measures: array<Measure>;
// As in `jobs/heap.wgsl`.
var<storage, read> heaps: array<vec2<u32>>;
// By word of 32 columns, then by slot of the block.
var<storage, read_write> hits: array<u32>;

const SIDE = 128u;
// An invocation loads one row of the tile, or from SIDE up one column.
const TILE_GROUP = 2u * SIDE;

// A code's squared length, and its share of how far apart the codes of a hit may be.
struct Edge {
    square: i32,
    radius: f32,
}

// The rows, then the columns.
var<workgroup> edges: array<Edge, TILE_GROUP>;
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

// Four vectors of this invocation's point. Those past the last repeat it.
fn fetch_codes(local: u32, point: u32, first_vector: u32) -> array<vec2<u32>, 4> {
    let at = point * params.job.vectors + min(first_vector + vec4(0u, 1u, 2u, 3u), vec4(params.job.vectors - 1u));
    if local < SIDE {
        return array(query_codes[at.x], query_codes[at.y], query_codes[at.z], query_codes[at.w]);
    }
    return array(codes[at.x], codes[at.y], codes[at.z], codes[at.w]);
}

fn radius_of(slot: u32) -> f32 {
    var reach = params.outside_low;
    if params.job.has_heaps != 0u {
        reach = min(reach, ~heaps[min(slot, params.queries - 1u)].x);
    }
    // The constant is the root of a reduced distance that was flushed to zero, and more.
    let length = sqrt(bitcast<f32>(reach)) + 0x1p-51f;
    return min(length, params.job.widest) * params.job.scale;
}

fn edge_of(measure: Measure, radius: f32) -> Edge {
    // The factor covers the roundings from here to the verdict.
    return Edge(measure.square, (radius + measure.error) * 1.0001);
}

@compute @workgroup_size(TILE_GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    // Consecutive workgroups share their rows, and a block's columns fit the cache.
    let across = (params.end_column - params.first_column + SIDE - 1u) / SIDE;
    let corner = vec2(id.x / across, id.x % across) * SIDE;
    let first_slot = params.first_slot + corner.x;
    let first_column = params.first_column + corner.y;
    // A triangular job's queries are never listed, and it reads no column beyond its row.
    if !IS_TRIANGULAR || first_column < params.first_query + first_slot + SIDE {
        var point: u32;
        if local < SIDE {
            point = position_of(first_slot + local) - params.first_query_point;
            edges[local] = edge_of(query_measures[point], radius_of(first_slot + local));
        } else {
            point = min(first_column + local - SIDE, params.end_column - 1u) - params.first_point;
            edges[local] = edge_of(measures[point], 0.0);
        }
        atomicStore(&tile_hits[local], 0u);
        atomicStore(&tile_hits[local + TILE_GROUP], 0u);
        multiply(local, point);
        workgroupBarrier();
        let row = corner.x + local % SIDE;
        for (var at = local; at < SIDE * SIDE / 32u && row < params.slots; at += TILE_GROUP) {
            hits[(corner.y / 32u + at / SIDE) * params.slots + row] = atomicLoad(&tile_hits[at]);
        }
    }
    sign_off(local);
}
