//! Listing each query's neighbours.

use super::TreeSearch;
use super::walk::{Visitor, Walker};
use crate::backend::TakeList;
use crate::index::LEAF;
use crate::runtime::bits::ones;
use crate::runtime::memory::make_room;
use crate::runtime::simd::Scalar;
use crate::runtime::{Phase, Result};

impl<T: Scalar> TreeSearch<'_, T> {
    pub(super) fn list_all(&self, take: TakeList) -> Result<()> {
        let shape = &self.queries.shape;
        self.run().begin(Phase::List, shape.leaves())?;
        let task = self.leaves_a_task();
        self.each_leaf_with(&mut vec![(); shape.leaves()], Lists::default, |walker, lists, leaf, ()| {
            walker.start(leaf, shape.lanes(leaf));
            walker.search_all(lists)?;
            for lane in ones(shape.lanes(leaf)) {
                take(walker.query(lane), &mut lists.0[lane])?;
                lists.0[lane].clear();
            }
            // A task's state lives until all tasks have ended, and these lists can be long.
            if (leaf + 1) % task == 0 {
                *lists = Lists::default();
            }
            Ok(())
        })?;
        Ok(())
    }
}

/// By lane, the rows of its neighbours.
#[derive(Default)]
pub(super) struct Lists(pub [Vec<u32>; LEAF]);

impl<T: Scalar> Visitor<T> for Lists {
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let rows = &walker.search.order[other * LEAF..];
        for lane in ones(walker.compare_all(lanes, other)) {
            match make_room(&mut self.0[lane], LEAF) {
                Ok(()) => self.0[lane].extend(ones(walker.tile.inside[lane]).map(|at| rows[at])),
                Err(error) => return walker.fail(error),
            }
        }
    }
}
