// The sum of squares. A norm says what one axis contributes, and how contributions combine.

fn term(difference: Difference) -> Total {
    return squared(difference);
}

fn combine(a: Total, b: Total) -> Total {
    return added(a, b);
}
