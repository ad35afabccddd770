// The workgroups whose walk has paused, first in, first out.

struct Queue {
    // The next dispatch resumes `dealt` entries from `head` on.
    head: u32,
    dealt: u32,
    tail: atomic<u32>,
    // A power of two long, with room for every group twice: once being read, and once listed again.
    ring: array<u32>,
}

var<storage, read_write> queue: Queue;
