// The screen's dot products from packed int8. Each invocation keeps 8 × 8 of them in registers: every
// sixteenth row by every sixteenth column, so that its neighbours read adjacent workgroup memory.

// 32 codes of each row and column, as four vectors.
var<workgroup> stage: array<array<vec2<u32>, TILE_GROUP>, 4>;

alias Eight = array<vec4<i32>, 2>;
alias Columns = array<vec2<u32>, 8>;

fn dot8(a: vec2<u32>, b: vec2<u32>, sum: i32) -> i32 {
    return sum + dot4I8Packed(a.x, b.x) + dot4I8Packed(a.y, b.y);
}

fn advance(sums: Eight, a: vec2<u32>, b: Columns) -> Eight {
    return Eight(
        vec4(dot8(a, b[0], sums[0].x), dot8(a, b[1], sums[0].y), dot8(a, b[2], sums[0].z), dot8(a, b[3], sums[0].w)),
        vec4(dot8(a, b[4], sums[1].x), dot8(a, b[5], sums[1].y), dot8(a, b[6], sums[1].z), dot8(a, b[7], sums[1].w)),
    );
}

fn judge_row(row: u32, column: u32, columns: array<Edge, 8>, sums: Eight) {
    let edge = edges[row];
    let even = vec4(
        judge(edge, columns[0], sums[0].x), judge(edge, columns[2], sums[0].z),
        judge(edge, columns[4], sums[1].x), judge(edge, columns[6], sums[1].z),
    );
    let odd = vec4(
        judge(edge, columns[1], sums[0].y), judge(edge, columns[3], sums[0].w),
        judge(edge, columns[5], sums[1].y), judge(edge, columns[7], sums[1].w),
    );
    let masks = (vec4<u32>(even) | (vec4<u32>(odd) << vec4(16u))) << vec4(column);
    record(row, 0u, masks.x);
    record(row, 1u, masks.y);
    record(row, 2u, masks.z);
    record(row, 3u, masks.w);
}

// Written out row by row: an array that a loop indexes would leave the registers.
fn multiply(local: u32, point: u32) {
    let row = local / 16u;
    let column = SIDE + local % 16u;
    var sums: array<Eight, 8>;
    for (var vector = 0u; vector < params.job.vectors; vector += 4u) {
        let fetched = fetch_codes(local, point, vector);
        workgroupBarrier();
        stage[0][local] = fetched[0];
        stage[1][local] = fetched[1];
        stage[2][local] = fetched[2];
        stage[3][local] = fetched[3];
        workgroupBarrier();
        for (var part = 0u; part < min(params.job.vectors - vector, 4u); part++) {
            let side = &stage[part];
            let columns = Columns(
                side[column], side[column + 16u], side[column + 32u], side[column + 48u],
                side[column + 64u], side[column + 80u], side[column + 96u], side[column + 112u],
            );
            sums[0] = advance(sums[0], side[row], columns);
            sums[1] = advance(sums[1], side[row + 16u], columns);
            sums[2] = advance(sums[2], side[row + 32u], columns);
            sums[3] = advance(sums[3], side[row + 48u], columns);
            sums[4] = advance(sums[4], side[row + 64u], columns);
            sums[5] = advance(sums[5], side[row + 80u], columns);
            sums[6] = advance(sums[6], side[row + 96u], columns);
            sums[7] = advance(sums[7], side[row + 112u], columns);
        }
    }
    let columns = array(
        edges[column], edges[column + 16u], edges[column + 32u], edges[column + 48u],
        edges[column + 64u], edges[column + 80u], edges[column + 96u], edges[column + 112u],
    );
    judge_row(row, column - SIDE, columns, sums[0]);
    judge_row(row + 16u, column - SIDE, columns, sums[1]);
    judge_row(row + 32u, column - SIDE, columns, sums[2]);
    judge_row(row + 48u, column - SIDE, columns, sums[3]);
    judge_row(row + 64u, column - SIDE, columns, sums[4]);
    judge_row(row + 80u, column - SIDE, columns, sums[5]);
    judge_row(row + 96u, column - SIDE, columns, sums[6]);
    judge_row(row + 112u, column - SIDE, columns, sums[7]);
}
