// The screen's dot products from cooperative matrices. Codes are exact in f16, and add up in f32.
//
// The tile is cut into 8 patches of 32 × 64 pairs, and a subgroup takes one at a time. However many
// subgroups there are, all run the same steps: those with no patch left repeat the last.

const PATCHES = 8u;
const DOWN = 32u / SHAPE;
const ACROSS = 64u / SHAPE;
const AREA = SHAPE * SHAPE;

// By axis, then by row and column.
var<workgroup> stage: array<f16, 16u * LANES>;
// One matrix of products from each patch, row by row.
var<workgroup> products: array<f32, PATCHES * AREA>;

fn corner_of(part: u32) -> vec2<u32> {
    return vec2(part / 2u * 32u, part % 2u * 64u);
}

fn stage_word(at: u32, word: u32) {
    let values = vec4<f16>(vec4<f32>(unpack4xI8(word)));
    stage[at] = values.x;
    stage[at + LANES] = values.y;
    stage[at + 2u * LANES] = values.z;
    stage[at + 3u * LANES] = values.w;
}

// A subgroup's matrix lies at `offset` in its patch. Every lane helps to judge them.
fn judge_products(lane: u32, parts: vec2<u32>, offset: vec2<u32>) {
    // The order and rounding of the sum are the hardware's own. At two last places a term, a product
    // is off by at most axes · 2^−22 of |a|·|b|, which is at most half the sum of their squares.
    let doubt = f32(16u * params.first) * 0x1p-23f;
    for (var at = parts.x * AREA + lane; at < parts.y * AREA; at += LANES) {
        let pair = corner_of(at / AREA) + offset + vec2(at % AREA / SHAPE, at % SHAPE);
        let row = edges[pair.x];
        let column = edges[SIDE + pair.y];
        let product = i32(products[at]) + i32(doubt * f32(row.square + column.square)) + 2;
        record(pair.x, pair.y / 32u, u32(judge(row, column, product)) << (pair.y % 32u));
    }
}

// `worker` is the lane's subgroup, and how many there are.
fn multiply(lane: u32, first_vector: u32, worker: vec2<u32>) {
    for (var first_part = 0u; first_part < PATCHES; first_part += worker.y) {
        let part = min(first_part + worker.x, PATCHES - 1u);
        let corner = corner_of(part);
        var sums: array<Products, DOWN * ACROSS>;
        for (var vector = 0u; vector < params.first; vector++) {
            let fetched = codes[first_vector + vector];
            workgroupBarrier();
            stage_word(lane, fetched.x);
            stage_word(lane + 4u * LANES, fetched.y);
            stage_word(lane + 8u * LANES, fetched.z);
            stage_word(lane + 12u * LANES, fetched.w);
            workgroupBarrier();
            for (var axis = 0u; axis < 16u; axis += SHAPE) {
                var lefts: array<Left, DOWN>;
                for (var down = 0u; down < DOWN; down++) {
                    lefts[down] = coopLoad<Left>(&stage[axis * LANES + corner.x + down * SHAPE], LANES);
                }
                for (var across = 0u; across < ACROSS; across++) {
                    let right = coopLoadT<Right>(&stage[axis * LANES + SIDE + corner.y + across * SHAPE], LANES);
                    for (var down = 0u; down < DOWN; down++) {
                        let at = down * ACROSS + across;
                        sums[at] = coopMultiplyAdd(lefts[down], right, sums[at]);
                    }
                }
            }
        }
        let parts = vec2(first_part, min(first_part + worker.y, PATCHES));
        for (var at = 0u; at < DOWN * ACROSS; at++) {
            workgroupBarrier();
            coopStoreT(sums[at], &products[part * AREA], SHAPE);
            workgroupBarrier();
            judge_products(lane, parts, vec2(at / ACROSS, at % ACROSS) * SHAPE);
        }
    }
}

@compute @workgroup_size(LANES)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(local_invocation_index) lane: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
) {
    screen(params.first_group + id.x, lane, vec2(subgroup, subgroups));
}
