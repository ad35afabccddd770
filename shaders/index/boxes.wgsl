// Each node's tight box.

var<storage, read> points: array<Chunk>;
// By node and chunk: the lows, then the highs.
var<storage, read_write> boxes: array<array<Chunk, 2>>;

fn summarise_leaf(node: u32, first: u32, end: u32) {
    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        var low = points[first * params.chunks + chunk];
        var high = low;
        for (var at = 1u; at < LEAF; at++) {
            let point = points[min(first + at, end - 1u) * params.chunks + chunk];
            low = lower(low, point);
            high = upper(high, point);
        }
        boxes[node * params.chunks + chunk] = array(low, high);
    }
}

fn summarise_parent(node: u32, left: u32, right: u32) {
    for (var chunk = 0u; chunk < params.chunks; chunk++) {
        let a = boxes[left * params.chunks + chunk];
        let b = boxes[right * params.chunks + chunk];
        boxes[node * params.chunks + chunk] = array(lower(a[0], b[0]), upper(a[1], b[1]));
    }
}
