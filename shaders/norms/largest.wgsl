// The largest magnitude.

fn term(difference: Difference) -> Total {
    return difference;
}

fn combine(a: Total, b: Total) -> Total {
    return wider(a, b);
}
