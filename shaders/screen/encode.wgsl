// Turns f32 points into int8 codes: round(clamp(y − centre) · unit), where y is the point or its
// projection on a basis. One workgroup takes 8 points.
//
// Projecting stretches a difference by at most the basis's stretch s, and clamping only shrinks it. So if
// two points are ℓ apart, their codes are at most ℓ · s · unit apart, plus the distance by which rounding
// moved each, which is bounded here.
//
// A projected value is a dot product of the point x with an axis no longer than s. Its d terms and their
// sums are each off by at most a last place, in any order, so it is within ((1 + 2^−23)^(d + 1) − 1)·s·|x|
// of the truth. For d ≤ 2^20 that is below 1.1·(d + 1)·2^−23·s·|x|, and m axes multiply it by √m.
// `projection_error` is the factor of |x|, with 2 for 1.1, which also covers the rounding of |x| itself.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    chunks: u32,
    // Words of code a point, and how many of them are not padding.
    words: u32,
    used_words: u32,
    extent: f32,
    unit: f32,
    // Zero if there is no basis.
    projection_error: f32,
}

var<storage, read> points: array<vec4<f32>>;
// By chunk of a point and word of its code: what each of four coordinates adds to four axes.
var<storage, read> basis: array<mat4x4<f32>>;
var<storage, read> centre: array<vec4<f32>>;
var<storage, read_write> codes: array<u32>;
var<storage, read_write> measures: array<Measure>;

// Invocations that share a point.
const TEAM = 8u;

var<workgroup> squares: array<i32, GROUP>;
// The squares of how far rounding moved the code, and of the point's length.
var<workgroup> sums: array<vec2<f32>, GROUP>;

fn values_of(point: u32, word: u32) -> vec4<f32> {
    if params.projection_error == 0.0 {
        return points[point * params.chunks + word];
    }
    var projected = vec4(0.0);
    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        projected += basis[chunk * params.used_words + word] * points[point * params.chunks + chunk];
    }
    return projected;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let point = item_of(id, local) / TEAM;
    var square = 0;
    var sum = vec2(0.0);
    for (var word = local % TEAM; word < params.words && point < params.len; word += TEAM) {
        var scaled = vec4(0.0);
        if word < params.used_words {
            // The clamp stands between the difference and the product, so no driver can swap them.
            let offset = values_of(point, word) - centre[word];
            scaled = clamp(offset, vec4(-params.extent), vec4(params.extent)) * params.unit;
        }
        let code = vec4<i32>(round(scaled));
        let moved = scaled - vec4<f32>(code);
        codes[point * params.words + word] = pack4xI8(code);
        square += dot(code, code);
        sum.x += dot(moved, moved);
    }
    let is_projected = params.projection_error != 0.0 && point < params.len;
    for (var chunk = local % TEAM; chunk < params.chunks && is_projected; chunk += TEAM) {
        let values = points[point * params.chunks + chunk];
        sum.y += dot(values, values);
    }
    squares[local] = square;
    sums[local] = sum;
    workgroupBarrier();
    if local % TEAM == 0u && point < params.len {
        for (var other = 1u; other < TEAM; other++) {
            square += squares[local + other];
            sum += sums[local + other];
        }
        // The factor covers this sum and its root. Scaling a value rounds twice, by less than 2^−14.
        let rounding = 1.01 * sqrt(sum.x) + sqrt(4.0 * f32(params.words)) / 16384.0;
        // The constant covers underflow. No two codes are further apart than 256 · 128.
        let projecting = min(params.projection_error * (sqrt(sum.y) + 0x1p-50f), 260.0 * params.extent);
        measures[point] = Measure(square, rounding + projecting * params.unit);
    }
    sign_off(local);
}
