// What the screen knows about a point beside its code.

struct Measure {
    // The code's squared length.
    square: i32,
    // A bound on how far rounding moved it.
    error: f32,
}
