// Moves a word for each position of a slab to the place of its row, for a run of rows.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    first_row: u32,
    row_count: u32,
}

var<storage, read> rows: array<u32>;
var<storage, read> by_position: array<u32>;
var<storage, read_write> by_row: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let position = item_of(id, local);
    if position < params.len && rows[position] - params.first_row < params.row_count {
        by_row[rows[position] - params.first_row] = by_position[position];
    }
    sign_off(local);
}
