// Turns f32 lanes into int8 codes: round(clamp(lane − centre) · unit). One workgroup takes 8 rows.
//
// Clamping only shrinks a difference. So if two rows' lanes are ℓ apart, their codes are at most
// ℓ · unit apart, plus the distance by which each was moved in rounding, which is measured here.

struct Params {
    first_group: u32,
    two: u32,
    len: u32,
    chunks: u32,
    // Words of code a row, and how many of them are not padding.
    words: u32,
    used_words: u32,
    extent: f32,
    unit: f32,
}

var<storage, read> points: array<vec4<f32>>;
var<storage, read> centre: array<vec4<f32>>;
var<storage, read_write> codes: array<u32>;
// By row: its code's squared length, and the bits of a bound on how far rounding moved it.
var<storage, read_write> measures: array<vec2<u32>>;

const LANES_A_ROW = 8u;

var<workgroup> squares: array<i32, GROUP>;
var<workgroup> moves: array<f32, GROUP>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let row = ((params.first_group + id.x) * GROUP + lane) / LANES_A_ROW;
    var square = 0;
    var moved = 0.0;
    for (var word = lane % LANES_A_ROW; word < params.words && row < params.len; word += LANES_A_ROW) {
        var scaled = vec4(0.0);
        if word < params.used_words {
            // The clamp stands between the difference and the product, so no driver can swap them.
            let offset = points[row * params.chunks + word] - centre[word];
            scaled = clamp(offset, vec4(-params.extent), vec4(params.extent)) * params.unit;
        }
        let code = vec4<i32>(round(scaled));
        let error = scaled - vec4<f32>(code);
        codes[row * params.words + word] = pack4xI8(code);
        square += dot(code, code);
        moved += dot(error, error);
    }
    squares[lane] = square;
    moves[lane] = moved;
    workgroupBarrier();
    if lane % LANES_A_ROW == 0u && row < params.len {
        for (var other = 1u; other < LANES_A_ROW; other++) {
            square += squares[lane + other];
            moved += moves[lane + other];
        }
        // The factor covers this sum and its root. Scaling a value rounds twice, by less than 2^−14.
        let bound = 1.01 * sqrt(moved) + sqrt(4.0 * f32(params.words)) / 16384.0;
        measures[row] = vec2(u32(square), bitcast<u32>(bound));
    }
    sign_off(lane);
}
