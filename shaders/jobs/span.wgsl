// One Borůvka round: keeps each query's lightest edges to other components. An edge weighs the
// greatest of its own reduced distance and its ends' reduced core distances.
//
// A component's queries share one reach, which falls as any of them finds an edge. It stays far enough
// above that edge to hold every other that f64 might find lighter.

struct JobParams {
    capacity: u32,
    first_position: u32,
    // The line that gives a reach from an edge's weight.
    margin_slope: f32,
    margin_offset: f32,
}

struct Seeker {
    core: Reduced,
    component: u32,
    // The slot that holds the reach of this one's component.
    keeper: u32,
    // In a keeper, that reach's leading word.
    reach: atomic<u32>,
}

// By position, and then by node.
var<storage, read> members: array<Member>;
// By slot.
var<storage, read_write> seekers: array<Seeker>;

// An entry that only tells the screen and the host how far its query reaches.
const NOBODY = 0xffffffffu;

var<private> own: Member;
var<private> keeper: u32;

fn follow_component() {
    let agreed = from_leading_word(atomicLoad(&seekers[keeper].reach));
    reach = select(reach, agreed, less(agreed, reach));
    is_searching = less(own.core, reach);
}

fn begin() {
    own = Member(seekers[slot].core, seekers[slot].component);
    keeper = seekers[slot].keeper;
    narrow_reach();
    follow_component();
}

fn end() {
    // A long heap need not be done at once: the host knows the reach as well.
    for (var turn = 0u; turn < 8u && less(reach, ~heaps[slot].reduced); turn++) {
        replace_top(Entry(~reach, NOBODY));
    }
}

fn may_be_lighter(member: Member) -> bool {
    return (member.component != own.component) & less(member.core, reach);
}

fn wants(node: Node) -> bool {
    return may_be_lighter(members[params.len + node.id]);
}

fn enters(node: Node) -> bool {
    follow_component();
    return is_searching;
}

fn candidates(first: u32, among: u32) -> u32 {
    return select(among, 0u, IS_SCREENED && !may_be_lighter(members[first]));
}

fn meet(first: u32, inside: u32, near: u32) {
    for (var rest = near; rest != 0u && is_searching; rest &= rest - 1u) {
        let other = first + firstTrailingBit(rest);
        let member = members[other];
        fuel -= 1;
        if may_be_lighter(member) {
            let weight = greater(reduced_to(other), greater(own.core, member.core));
            if less(weight, reach) {
                keep(weight, other);
                let beyond = word_beyond(weight, params.job.margin_slope, params.job.margin_offset);
                atomicMin(&seekers[keeper].reach, beyond);
                follow_component();
            }
        }
    }
}

fn greater(a: Reduced, b: Reduced) -> Reduced {
    return select(a, b, less(a, b));
}
