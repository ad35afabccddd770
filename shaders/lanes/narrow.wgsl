// Distance in f32, between chunks of 2 to 4 lanes that are f32 or fixed-point i32.
//
// A difference is taken in the lanes' own type and every later term is non-negative, so no order of
// evaluation can cancel. The bound is proved in src/index/frame.rs.

// The bits of a non-negative f32, which are ordered as it is.
alias Sum = u32;
alias Total = Span;

fn sum_from(low: u32, high: u32) -> Sum {
    return low;
}

fn less(a: Sum, b: Sum) -> bool {
    return a < b;
}

fn leading_word(sum: Sum) -> u32 {
    return sum;
}

fn from_leading_word(word: u32) -> Sum {
    return word;
}

// A leading word above the sum of every pair that is, exactly, no further apart than this one.
fn word_beyond(sum: Sum, slope: u32, offset: u32) -> u32 {
    // Only a core sum can be so large that the product might overflow.
    let is_huge = sum > 0x7b000000u;
    let beyond = bitcast<f32>(min(sum, 0x7b000000u)) * bitcast<f32>(slope) + bitcast<f32>(offset);
    return select(bitcast<u32>(beyond), ~0u, is_huge);
}

fn lower(a: Chunk, b: Chunk) -> Chunk {
    return min(a, b);
}

fn upper(a: Chunk, b: Chunk) -> Chunk {
    return max(a, b);
}

fn apart(a: Chunk, b: Chunk) -> Span {
    return abs(Span(a - b));
}

fn wider(a: Span, b: Span) -> Span {
    return max(a, b);
}

fn accumulate(total: Total, span: Span) -> Total {
    if IS_LARGEST {
        return max(total, span);
    }
    return total + select(span, span * span, IS_SQUARED);
}

fn finish(total: Total) -> Sum {
    if IS_LARGEST {
        return bitcast<u32>(max(max(total[0], total[1]), max(total[WIDTH - 2u], total[WIDTH - 1u])));
    }
    return bitcast<u32>(dot(total, Span(1.0)));
}
