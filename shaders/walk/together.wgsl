// The route on which a workgroup walks the tree in step, and shares each leaf as a tile in workgroup
// memory. Each query is tested against each box, and sits out the subtrees that it cannot reach.

// No real place is this low.
const PAUSE = 0u;

var<workgroup> tile: array<Chunk, LEAF * HELD>;
// The lowest place that any invocation asks for. Two are used in turn, so that one can be reset.
var<workgroup> ballots: array<atomic<u32>, 2>;
var<workgroup> group_home: u32;

fn reduced_in_leaf(first: u32, at: u32) -> Reduced {
    var total = Total();
    for (var chunk = 0u; chunk < HELD; chunk++) {
        total = accumulate(total, apart(held[chunk], tile[at * HELD + chunk]));
    }
    return finish(total);
}

fn travel(start: u32, local: u32) -> u32 {
    if local == 0u {
        atomicStore(&ballots[0], FINISHED);
        group_home = find_home();
    }
    home = workgroupUniformLoad(&group_home);
    // The lowest bit asks for the leaf at a place, after the box there has been passed.
    var wish = select(start * 2u, FINISHED, start == FINISHED);
    for (var turn = 0u; ; turn ^= 1u) {
        let must_pause = fuel <= 0 && wish % 2u == 0u;
        atomicMin(&ballots[turn], select(wish, PAUSE, must_pause));
        if local == 0u {
            atomicStore(&ballots[turn ^ 1u], FINISHED);
        }
        let chosen = workgroupUniformLoad(&ballots[turn]);
        if chosen == PAUSE || chosen == FINISHED {
            break;
        }
        let place = chosen / 2u;
        let node = node_at(place);
        var next = wish;
        if chosen % 2u == 1u {
            for (var at = local; at < LEAF * HELD; at += GROUP) {
                tile[at] = points[min(node.first * HELD + at, params.len * HELD - 1u)];
            }
            workgroupBarrier();
            if wish == chosen {
                search_leaf(node);
            }
            fuel -= i32(LEAF * HELD);
        } else if wish == chosen && is_entered(node) {
            next += select(2u, 1u, level_at(place) == 0u);
        }
        if next == chosen {
            let after = past(place);
            next = select(after * 2u, FINISHED, after == FINISHED);
        }
        wish = next;
        fuel -= 1;
    }
    return select(wish / 2u, FINISHED, wish == FINISHED);
}
