// Turns a piece of an upload, whose rows are packed, into padded points. An invocation writes one word.
//
// With `is_scaled`, the piece holds the caller's own f32 values. src/backend/gpu/placement.rs bounds the
// error of scaling them.

struct Params {
    first_group: u32,
    two: u32,
    // The piece's points, and where they go.
    len: u32,
    first_point: u32,
    first_row: u32,
    // Words of coordinates in a row, and words in a padded point.
    columns: u32,
    stride: u32,
    is_scaled: u32,
    // 1 if each row of the piece is followed by a factor that takes the place of `factor`, else 0.
    has_row_factors: u32,
    factor: f32,
    // `factor` times the least denormal.
    denormal_factor: f32,
}

var<storage, read> piece: array<u32>;
var<storage, read_write> points: array<u32>;
var<storage, read_write> rows: array<u32>;

fn start_of(point: u32) -> u32 {
    return point * (params.columns + params.has_row_factors);
}

fn scaled(bits: u32, point: u32) -> f32 {
    if params.has_row_factors != 0u {
        return bitcast<f32>(bits) * bitcast<f32>(piece[start_of(point) + params.columns]);
    }
    // A driver may flush a denormal before it is scaled up, so its digits are read as an integer.
    let digits = f32(bits & 0x7fffffu) * select(1.0, -1.0, bits >= 0x80000000u);
    let is_denormal = (bits & 0x7f800000u) == 0u;
    return select(bitcast<f32>(bits), digits, is_denormal) * select(params.factor, params.denormal_factor, is_denormal);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let point = item_of(id, local) / params.stride;
    let column = item_of(id, local) % params.stride;
    if point < params.len {
        var word = 0u;
        if column < params.columns {
            word = piece[start_of(point) + column];
            if params.is_scaled != 0u {
                word = bitcast<u32>(scaled(word, point));
            }
        }
        points[(params.first_point + point) * params.stride + column] = word;
        if column == 0u {
            rows[params.first_point + point] = params.first_row + point;
        }
    }
    sign_off(local);
}
