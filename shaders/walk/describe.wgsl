// Describes some of a walk's unsure pairs for the host, which knows points by their rows.

struct Params {
    first_group: u32,
    two: u32,
    first_pair: u32,
    len: u32,
    // Whether a point's tag is its entry in `query_tags` or `tags`. If not, it is its position.
    has_tags: u32,
}

var<storage, read> unsure: array<vec2<u32>>;
var<storage, read> query_rows: array<u32>;
var<storage, read> rows: array<u32>;
var<storage, read> query_tags: array<u32>;
var<storage, read> tags: array<u32>;
// Both rows, then both tags.
var<storage, read_write> described: array<vec4<u32>>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let at = item_of(id, local);
    if at < params.len && params.first_pair + at < atomicLoad(&status.unsure) {
        let pair = unsure[params.first_pair + at];
        var pair_tags = pair;
        if params.has_tags != 0u {
            pair_tags = vec2(query_tags[pair.x], tags[pair.y]);
        }
        described[at] = vec4(query_rows[pair.x], rows[pair.y], pair_tags);
    }
    sign_off(local);
}
