// A block of the distance matrix, as reduced distances. A workgroup fills a tile of 32 × 32.

struct Params {
    first_group: u32,
    two: u32,
    rows: u32,
    columns: u32,
    chunks: u32,
}

var<storage, read> row_points: array<Chunk>;
var<storage, read> column_points: array<Chunk>;
var<storage, read_write> block: array<Reduced>;

const SIDE = 32u;

// One chunk of each of the tile's rows, then of each of its columns.
var<workgroup> tile: array<Chunk, GROUP>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let across = (params.columns + SIDE - 1u) / SIDE;
    let group = params.first_group + id.x;
    let corner = vec2(group / across, group % across) * SIDE;
    let within = vec2(local / 8u, local % 8u);
    var totals: array<array<Total, 4>, 4>;
    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        if local < SIDE {
            tile[local] = row_points[min(corner.x + local, params.rows - 1u) * params.chunks + chunk];
        } else {
            tile[local] = column_points[min(corner.y + local - SIDE, params.columns - 1u) * params.chunks + chunk];
        }
        workgroupBarrier();
        for (var at = 0u; at < 16u; at++) {
            let difference = apart(tile[within.x + at / 4u * 8u], tile[SIDE + within.y + at % 4u * 8u]);
            totals[at / 4u][at % 4u] = accumulate(totals[at / 4u][at % 4u], difference);
        }
        workgroupBarrier();
    }
    for (var at = 0u; at < 16u; at++) {
        let entry = corner + within + vec2(at / 4u, at % 4u) * 8u;
        if entry.x < params.rows && entry.y < params.columns {
            block[entry.x * params.columns + entry.y] = finish(totals[at / 4u][at % 4u]);
        }
    }
    sign_off(local);
}
