// One Borůvka round: keeps each query's lightest edges to other components. An edge weighs the
// greatest of its sum and its ends' core sums.
//
// A component's queries share one reach, which falls as any of them finds an edge. It stays far enough
// above that edge to hold every other that f64 might find lighter: `params.fourth` and `params.fifth`
// are the slope and the offset of that margin.

var<storage, read> marks: array<Mark>;
// By query, the one that keeps its component's reach. Then by query, that reach's leading word.
var<storage, read_write> reaches: array<atomic<u32>>;

// An entry that only tells the screen and the host how far its query reaches.
const NOBODY = 0xffffffffu;

var<private> component: u32;
var<private> core_sum: Sum;
var<private> keeper: u32;

fn follow_component() {
    let agreed = from_leading_word(atomicLoad(&reaches[keeper]));
    reach = select(reach, agreed, less(agreed, reach));
    is_searching = less(core_sum, reach);
}

fn begin() {
    component = components[own];
    core_sum = core_sums[own];
    keeper = params.queries + atomicLoad(&reaches[slot]);
    narrow_reach();
    follow_component();
}

fn end() {
    // A long heap need not be done at once: the host knows the reach as well.
    for (var turn = 0u; turn < 8u && less(reach, ~state[slot].sum); turn++) {
        replace_top(Entry(~reach, NOBODY));
    }
}

fn wants(node: Node) -> bool {
    let mark = marks[node.id];
    return (mark.component != component) & less(from_leading_word(mark.lightest), reach);
}

fn enters(node: Node) -> bool {
    follow_component();
    return is_searching;
}

fn may_be_lighter(other: u32) -> bool {
    return components[other] != component && less(core_sums[other], reach);
}

fn candidates(first: u32, among: u32) -> u32 {
    return select(among, 0u, IS_SCREENED && !may_be_lighter(first));
}

fn meet(first: u32, inside: u32, near: u32) {
    for (var rest = near; rest != 0u && is_searching; rest &= rest - 1u) {
        let other = first + firstTrailingBit(rest);
        fuel -= 1;
        if may_be_lighter(other) {
            let weight = greater(sum_to(other), greater(core_sum, core_sums[other]));
            if less(weight, reach) {
                keep(weight, other);
                atomicMin(&reaches[keeper], word_beyond(weight, params.fourth, params.fifth));
                follow_component();
            }
        }
    }
}

fn greater(a: Sum, b: Sum) -> Sum {
    return select(a, b, less(a, b));
}
