//! Where counting found the neighbours of points that are not core, so that the border search can
//! go straight there.

/// The most steps kept for a leaf, which is 16 bytes a point.
const LONGEST: usize = 64;

/// Some lanes that have neighbours in a leaf.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub leaf: u32,
    pub lanes: u32,
}

/// One task's leaves, in order.
#[derive(Default)]
pub(super) struct Trail {
    steps: Vec<Step>,
    /// By leaf: the lanes that might be border points, and where their steps end.
    leaves: Vec<(u32, u32)>,
}

/// By task.
pub(super) struct Trails(pub Vec<Trail>);

impl Trail {
    fn start_of(&self, leaf: usize) -> usize {
        leaf.checked_sub(1).map_or(0, |previous| self.leaves[previous].1 as usize)
    }

    #[inline]
    pub fn note(&mut self, leaf: usize, lanes: u32) {
        if lanes != 0 {
            self.steps.push(Step { leaf: leaf as u32, lanes });
        }
    }

    /// Ends a leaf, keeping the steps of `lanes` if they are few and are all that there were.
    pub fn close(&mut self, lanes: u32, is_whole: bool) {
        let start = self.start_of(self.leaves.len());
        let mut end = start;
        for at in start..self.steps.len() {
            self.steps[end] = Step { lanes: self.steps[at].lanes & lanes, ..self.steps[at] };
            end += usize::from(self.steps[end].lanes != 0);
        }
        self.steps.truncate(if is_whole && end - start <= LONGEST { end } else { start });
        self.leaves.push((lanes, self.steps.len() as u32));
    }

    /// A leaf's possible border points, and their steps if those were kept.
    pub fn of(&self, leaf: usize) -> (u32, Option<&[Step]>) {
        let (lanes, end) = self.leaves[leaf];
        (lanes, Some(&self.steps[self.start_of(leaf)..end as usize]).filter(|steps| !steps.is_empty()))
    }
}
