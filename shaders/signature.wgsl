// The last dispatch of every submission: it signs with a number that no other has.

struct Params {
    first_group: u32,
    two: u32,
    signature: u32,
}

@compute @workgroup_size(1)
fn main() {
    atomicAdd(&status.signed, params.signature);
    sign_off(0u);
}
