//! A sparse voxel grid: a hash map of small dense blocks, whose cells lie in one array.

use std::hint::black_box;
use std::io::{self, ErrorKind};

use glam::IVec3;
use rustc_hash::FxHashMap;

use super::cloud::Point;
use crate::Result;
use crate::lanes::{pack_flags, set_bits};

const BLOCK_VOXELS: usize = 64;
/// A flat surface fills this many of a block's 4×4×4 voxels.
const SURFACE_VOXELS: usize = 16;
const VACANT: u32 = u32::MAX;
/// Makes a voxel's coordinates positive. They have 21 bits each.
const BIAS: i32 = 1 << 20;
/// For the allocations that cannot fail softly, such as a decoder's.
const SPARE_BYTES: usize = 64 << 20;

/// A voxel's coordinates in one word. The low six bits are its place in its block.
pub type Key = u64;

#[inline(always)]
pub fn key_of(voxel: [i32; 3]) -> Key {
    let axis = |axis: usize| {
        let biased = u64::from(voxel[axis].wrapping_add(BIAS) as u32 & 0x1f_ffff);
        (biased & 3) << (2 * axis) | (biased >> 2) << (6 + 19 * axis)
    };
    axis(0) | axis(1) | axis(2)
}

pub fn voxel_of(key: Key) -> IVec3 {
    let axis = |axis: usize| (key >> (2 * axis) & 3 | (key >> (6 + 19 * axis) & 0x7_ffff) << 2) as i32 - BIAS;
    IVec3::new(axis(0), axis(1), axis(2))
}

/// Weighted sums of what fell into a voxel: its place in it and the weight, then its colour and the weight.
#[derive(Clone, Copy)]
pub struct Cell<T> {
    pub sums: [T; 8],
    pub first_map: u32,
}

#[derive(Default)]
pub struct Grid<T> {
    /// From a block's part of a key to where it starts in `slots`.
    blocks: FxHashMap<u64, u32>,
    /// From each voxel of each block to its place in `cells`.
    slots: Vec<u32>,
    pub cells: Vec<Cell<T>>,
}

impl<T: Copy + Default> Grid<T> {
    /// The voxels held. Scattered ones count for more, as they take more memory.
    pub fn load(&self) -> usize {
        self.cells.len().max(self.blocks.len() * SURFACE_VOXELS)
    }

    /// Makes room for so many more. Growing unasked would abort the process where its memory is limited.
    pub fn reserve(&mut self, blocks: usize, cells: usize) -> Result<()> {
        let capacity = (self.blocks.capacity(), self.slots.capacity(), self.cells.capacity());
        let mut has_room = self.blocks.try_reserve(blocks).is_ok()
            && self.slots.try_reserve(blocks * BLOCK_VOXELS).is_ok()
            && self.cells.try_reserve(cells).is_ok();
        if capacity != (self.blocks.capacity(), self.slots.capacity(), self.cells.capacity()) {
            // The cloud is made while the grid still stands. These pages are asked for, and never touched.
            let later_bytes = self.cells.capacity() * size_of::<Point>() + SPARE_BYTES;
            has_room &= black_box(Vec::<u8>::new()).try_reserve_exact(later_bytes).is_ok();
        }
        if has_room { Ok(()) } else { Err(io::Error::from(ErrorKind::OutOfMemory).into()) }
    }

    pub fn clear(&mut self) {
        self.blocks.clear();
        self.slots.clear();
        self.cells.clear();
    }

    /// Gives each voxel's place in `cells`. Each step has a loop of its own, so that cache misses overlap.
    #[inline(always)]
    pub fn locate(&mut self, keys: &[Key], places: &mut [u32]) {
        for (place, &key) in places.iter_mut().zip(keys) {
            *place = self.block(key >> 6) + (key & 63) as u32;
        }
        for place in &mut places[..keys.len()] {
            *place = self.cell(*place as usize);
        }
    }

    /// Calls `add(ours, theirs)` for each cell of `other`.
    pub fn absorb<U>(&mut self, other: &Grid<U>, add: impl Fn(&mut Cell<T>, &Cell<U>)) -> Result<()> {
        self.reserve(other.blocks.len(), other.cells.len())?;
        let mut places = vec![0; other.cells.len()];
        for (&block, &start) in &other.blocks {
            let ours = self.block(block) as usize;
            for (within, theirs) in occupied(&other.slots[start as usize..]) {
                places[theirs] = self.cell(ours + within);
            }
        }
        for (&place, theirs) in places.iter().zip(&other.cells) {
            add(&mut self.cells[place as usize], theirs);
        }
        Ok(())
    }

    /// The key of each block's first voxel, in no particular order.
    pub fn blocks(&self) -> impl Iterator<Item = Key> {
        self.blocks.keys().map(|block| block << 6)
    }

    pub fn voxels_of(&self, block: Key) -> impl Iterator<Item = (IVec3, &Cell<T>)> {
        occupied(&self.slots[self.blocks[&(block >> 6)] as usize..])
            .map(move |(within, place)| (voxel_of(block | within as u64), &self.cells[place]))
    }

    #[inline(always)]
    fn block(&mut self, block: u64) -> u32 {
        match self.blocks.get(&block) {
            Some(&start) => start,
            None => self.new_block(block),
        }
    }

    #[cold]
    fn new_block(&mut self, block: u64) -> u32 {
        let start = self.slots.len() as u32;
        self.blocks.insert(block, start);
        self.slots.extend([VACANT; BLOCK_VOXELS]);
        start
    }

    #[inline(always)]
    fn cell(&mut self, slot: usize) -> u32 {
        let place = &mut self.slots[slot];
        if *place == VACANT {
            *place = self.cells.len() as u32;
            self.cells.push(Cell { sums: Default::default(), first_map: u32::MAX });
        }
        *place
    }
}

/// The voxels that have a cell in the block that starts `slots`, and the places of their cells.
fn occupied(slots: &[u32]) -> impl Iterator<Item = (usize, usize)> {
    let slots = &slots[..BLOCK_VOXELS];
    let mask = pack_flags(&std::array::from_fn(|within| u8::from(slots[within] != VACANT)));
    set_bits(mask).map(|within| (within, slots[within] as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn voxels_on_both_sides_of_zero_come_back_as_they_went_in() {
        let voxels = [[-5, -1, 0], [-4, -1, 0], [-1, 3, 4], [0, 0, 0], [3, 3, 3]];
        let mut grid = Grid::<i32>::default();
        grid.locate(&voxels.map(key_of), &mut [0; 5]);
        grid.cells.iter_mut().zip(voxels).for_each(|(cell, voxel)| cell.sums[..3].copy_from_slice(&voxel));
        let mut found: Vec<_> = grid.blocks().flat_map(|block| grid.voxels_of(block)).collect();
        found.sort_by_key(|(voxel, _)| voxel.to_array());
        assert!(found.iter().map(|(voxel, _)| voxel.to_array()).eq(voxels));
        assert!(found.iter().all(|(voxel, cell)| cell.sums[..3] == voxel.to_array()));
    }
}
