// Marks each node with its points' component, if they share one, and their least core sum.

var<storage, read_write> marks: array<Mark>;

fn joined(a: Mark, b: Mark) -> Mark {
    return Mark(select(MIXED, a.component, a.component == b.component), min(a.lightest, b.lightest));
}

fn summarise_leaf(node: u32, first: u32, end: u32) {
    var mark = Mark(components[first], ~0u);
    for (var at = first; at < end; at++) {
        mark = joined(mark, Mark(components[at], leading_word(core_sums[at])));
    }
    marks[node] = mark;
}

fn summarise_parent(node: u32, left: u32, right: u32) {
    marks[node] = joined(marks[left], marks[right]);
}
