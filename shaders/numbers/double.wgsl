// Reduced distances in IEEE 754 f64, made of integer operations: round to nearest even, with denormals
// and overflow. It repeats the exact function step for step, so no pair is unsure. Native f64 would
// not do, because drivers fuse and reorder it.

// 64 bits, the low word first.
alias Wide = vec2<u32>;
alias Chunk = Wide;
alias Difference = Wide;
alias Total = Wide;
alias Reduced = Wide;

const SIGN = 0x80000000u;
const INFINITE = Wide(0u, 0x7ff00000u);

fn reduced_from(low: u32, high: u32) -> Reduced {
    return Wide(low, high);
}

fn less(a: Wide, b: Wide) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn from_leading_word(word: u32) -> Reduced {
    return Wide(0u, word);
}

// Up to TINY_WORD, the exact function measures at a scale of its own, and may rank pairs differently.
fn word_beyond(reduced: Reduced, slope: f32, offset: f32) -> u32 {
    return max(reduced.y, TINY_WORD) + 1u;
}

fn plus(a: Wide, b: Wide) -> Wide {
    return a + b + Wide(0u, u32(a.x + b.x < a.x));
}

fn minus(a: Wide, b: Wide) -> Wide {
    return a - b - Wide(0u, u32(a.x < b.x));
}

fn product(a: u32, b: u32) -> Wide {
    let parts = vec4(a & 0xffffu, a >> 16u, a & 0xffffu, a >> 16u) * vec4(vec2(b & 0xffffu), vec2(b >> 16u));
    let outer = plus(parts.xw, Wide(parts.y << 16u, parts.y >> 16u));
    return plus(outer, Wide(parts.z << 16u, parts.z >> 16u));
}

fn shifted_up(a: Wide, count: u32) -> Wide {
    let by = count & 31u;
    let near = Wide(a.x << by, (a.y << by) | ((a.x >> 1u) >> (31u - by)));
    return select(near, Wide(0u, near.x), count >= 32u);
}

// Of a number below 2^63. The lowest bit is set if any were lost.
fn shifted_down(a: Wide, distance: u32) -> Wide {
    let count = min(distance, 63u);
    let by = count & 31u;
    let near = Wide((a.x >> by) | ((a.y << 1u) << (31u - by)), a.y >> by);
    let kept = select(near, Wide(near.y, 0u), count >= 32u);
    return kept | Wide(u32(any(shifted_up(kept, count) != a)), 0u);
}

// A non-negative f64 is `significand` · 2^(`exponent` − 1075).
fn significand(a: Wide) -> Wide {
    return Wide(a.x, (a.y & 0xfffffu) | (min(a.y >> 20u, 1u) << 20u));
}

fn exponent(a: Wide) -> u32 {
    return max(a.y >> 20u, 1u);
}

// The f64 nearest to `digits` · 2^(`power` − 1084), where `digits` is below 2^63.
fn rounded(digits: Wide, power: i32) -> Wide {
    let zeros = select(countLeadingZeros(digits.y), 32u + countLeadingZeros(digits.x), digits.y == 0u);
    let up = min(i32(zeros) - 1, power);
    let aligned = select(shifted_down(digits, u32(-up)), shifted_up(digits, u32(up)), up >= 0);
    let raised = plus(aligned, Wide(0x1ffu + ((aligned.x >> 10u) & 1u), 0u));
    // The leading bit, and any carry from rounding, add to the exponent's field.
    let field = u32(min(power - up, 2047));
    let bits = Wide((raised.x >> 10u) | (raised.y << 22u), (raised.y >> 10u) + (field << 20u));
    return select(select(bits, INFINITE, bits.y >= INFINITE.y), Wide(), zeros == 64u);
}

// a + b or |a − b|, of non-negative numbers.
fn sum_or_difference(a: Wide, b: Wide, is_subtracted: bool) -> Wide {
    let large = wider(a, b);
    let small = a ^ b ^ large;
    let first = shifted_up(significand(large), 9u);
    let second = shifted_down(shifted_up(significand(small), 9u), exponent(large) - exponent(small));
    return rounded(select(plus(first, second), minus(first, second), is_subtracted), i32(exponent(large)));
}

fn squared(a: Wide) -> Wide {
    let digits = shifted_up(significand(a), 10u);
    let low = product(digits.x, digits.x);
    let middle = plus(product(digits.x, 2u * digits.y), Wide(low.y, 0u));
    let high = plus(product(digits.y, digits.y), Wide(middle.y, 0u));
    return rounded(high | Wide(min(low.x | middle.x, 1u), 0u), 2 * i32(exponent(a)) - 1022);
}

// Bits that are ordered as the signed number is.
fn ordered(a: Wide) -> Wide {
    return select(a ^ Wide(0u, SIGN), ~a, a.y >= SIGN);
}

fn lower(a: Chunk, b: Chunk) -> Chunk {
    return select(b, a, less(ordered(a), ordered(b)));
}

fn upper(a: Chunk, b: Chunk) -> Chunk {
    return select(a, b, less(ordered(a), ordered(b)));
}

fn apart(a: Chunk, b: Chunk) -> Difference {
    return sum_or_difference(Wide(a.x, a.y & ~SIGN), Wide(b.x, b.y & ~SIGN), (a.y ^ b.y) < SIGN);
}

fn wider(a: Difference, b: Difference) -> Difference {
    return select(a, b, less(a, b));
}

fn added(a: Total, b: Total) -> Total {
    return sum_or_difference(a, b, false);
}

fn finish(total: Total) -> Reduced {
    return total;
}
