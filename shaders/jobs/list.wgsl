// Lists the points within reach of each query, each into its own stretch of one array.
//
// A first walk, in which every stretch is empty, finds their lengths. The second runs the same compiled
// code, so it rounds alike and finds the same points.

struct JobParams {
    // Added to a position in the slab, it gives one in the whole set.
    first_position: u32,
}

struct Stretch {
    next: u32,
    end: u32,
}

// By slot.
var<storage, read_write> stretches: array<Stretch>;
// Twice a position, plus 1 if the pair is unsure.
var<storage, read_write> listed: array<u32>;

var<private> stretch: Stretch;

fn begin() {
    stretch = stretches[slot];
}

fn end() {
    stretches[slot].next = stretch.next;
}

fn wants(node: Node) -> bool {
    return true;
}

fn enters(node: Node) -> bool {
    return true;
}

fn candidates(first: u32, among: u32) -> u32 {
    return among;
}

fn meet(first: u32, inside: u32, near: u32) {
    var at = stretch.next;
    for (var rest = near; rest != 0u && at < stretch.end; rest &= rest - 1u) {
        let bit = firstTrailingBit(rest);
        listed[at] = 2u * (params.job.first_position + first + bit) + ((~inside >> bit) & 1u);
        at++;
        fuel -= 1;
    }
    stretch.next += countOneBits(near);
}
