// Reduced distances in f32, between chunks of 2 to 4 coordinates that are f32 or fixed-point i32.
//
// A difference is taken in the coordinates' own type and every later term is non-negative, so no order
// of evaluation can cancel. The bound is proved in src/index/frame.rs.

// The bits of a non-negative f32, which are ordered as it is.
alias Reduced = u32;
// A reduced distance in the making, with a part for each coordinate of a chunk.
alias Total = Difference;

fn reduced_from(low: u32, high: u32) -> Reduced {
    return low;
}

fn less(a: Reduced, b: Reduced) -> bool {
    return a < b;
}

fn from_leading_word(word: u32) -> Reduced {
    return word;
}

// A leading word above the reduced distance of every pair that is, exactly, no further apart than this one.
fn word_beyond(reduced: Reduced, slope: f32, offset: f32) -> u32 {
    // Only a core distance can be so large that the product might overflow.
    let is_huge = reduced > 0x7b000000u;
    let beyond = bitcast<f32>(min(reduced, 0x7b000000u)) * slope + offset;
    return select(bitcast<u32>(beyond), ~0u, is_huge);
}

fn lower(a: Chunk, b: Chunk) -> Chunk {
    return min(a, b);
}

fn upper(a: Chunk, b: Chunk) -> Chunk {
    return max(a, b);
}

fn apart(a: Chunk, b: Chunk) -> Difference {
    return abs(Difference(a - b));
}

fn wider(a: Difference, b: Difference) -> Difference {
    return max(a, b);
}

fn squared(a: Difference) -> Total {
    return a * a;
}

fn added(a: Total, b: Total) -> Total {
    return a + b;
}

fn finish(total: Total) -> Reduced {
    var whole = combine(Total(total[0]), Total(total[1]));
    if WIDTH > 2u {
        whole = combine(whole, Total(total[WIDTH - 1u]));
    }
    if WIDTH > 3u {
        whole = combine(whole, Total(total[WIDTH - 2u]));
    }
    return bitcast<u32>(whole[0]);
}
