// Gives each node its points' component, if they share one, and their least core distance.

// By position, and then by node.
var<storage, read_write> members: array<Member>;

fn joined(a: Member, b: Member) -> Member {
    return Member(select(b.core, a.core, less(a.core, b.core)), select(MIXED, a.component, a.component == b.component));
}

fn summarise_leaf(node: u32, first: u32, end: u32) {
    var summary = members[first];
    for (var position = first + 1u; position < end; position++) {
        summary = joined(summary, members[position]);
    }
    members[params.len + node] = summary;
}

fn summarise_parent(node: u32, left: u32, right: u32) {
    members[params.len + node] = joined(members[params.len + left], members[params.len + right]);
}
