// The step that every distance is made of, whether to a point or to a box. A file of `numbers/` supplies
// the arithmetic, and one of `norms/` supplies `term` and `combine`.

fn accumulate(total: Total, difference: Difference) -> Total {
    return combine(total, term(difference));
}
