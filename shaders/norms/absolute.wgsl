// The sum of magnitudes.

fn term(difference: Difference) -> Total {
    return difference;
}

fn combine(a: Total, b: Total) -> Total {
    return added(a, b);
}
