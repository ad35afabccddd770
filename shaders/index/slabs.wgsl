// Gives each point the number of its slab as a key. The slabs are the leaves of a small k-d tree that
// the host fitted to a sample. Any assignment is right, so nothing here needs a bound.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    chunks: u32,
    slabs: u32,
}

// Points below this value go to the lower slabs. Rows break ties, so that equal points can be parted.
struct Cut {
    axis: u32,
    value: f32,
    row: u32,
}

// Entry i lies between slab i and the next.
var<storage, read> cuts: array<Cut>;
var<storage, read> unsorted: array<Chunk>;
var<storage, read> unsorted_rows: array<u32>;
var<storage, read_write> keys: array<u32>;
var<storage, read_write> order: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let at = item_of(id, local);
    if at < params.len {
        var first = 0u;
        var end = params.slabs;
        while end - first > 1u {
            let middle = (first + end) / 2u;
            let cut = cuts[middle - 1u];
            let value = f32(unsorted[at * params.chunks + cut.axis / WIDTH][cut.axis % WIDTH]);
            let is_below = value < cut.value || (value == cut.value && unsorted_rows[at] < cut.row);
            first = select(middle, first, is_below);
            end = select(end, middle, is_below);
        }
        keys[at] = first;
        order[at] = at;
    }
    sign_off(local);
}
