//! The executable regions of one address space.

use std::ops::Range;

use super::ModuleId;

/// A position in a module: an offset in its file, or the address itself where it has no file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub module: ModuleId,
    pub offset: u64,
}

#[derive(Clone, Copy)]
struct Region {
    start: u64,
    end: u64,
    /// Of `start`.
    place: Place,
}

impl Region {
    fn place_of(&self, address: u64) -> Place {
        Place { offset: self.place.offset.wrapping_add(address - self.start), ..self.place }
    }
}

#[derive(Clone, Default)]
pub struct Maps {
    /// Disjoint and ascending.
    regions: Vec<Region>,
}

impl Maps {
    pub fn find(&self, address: u64) -> Option<Place> {
        let region =
            self.regions.get(self.regions.partition_point(|region| region.end <= address))?;
        (region.start <= address).then(|| region.place_of(address))
    }

    pub fn highest_address(&self) -> Option<u64> {
        self.regions.last().map(|region| region.end - 1)
    }

    pub(super) fn with_module_replaced(&self, old: ModuleId, new: ModuleId) -> Self {
        let mut maps = self.clone();
        maps.regions
            .iter_mut()
            .filter(|region| region.place.module == old)
            .for_each(|region| region.place.module = new);
        maps
    }

    /// Nothing records an unmapping, so a new mapping is what cuts away the older ones under it.
    pub(super) fn replace(&mut self, Range { start, end }: Range<u64>, place: Option<Place>) {
        if start >= end {
            return;
        }
        let first = self.regions.partition_point(|region| region.end <= start);
        let after = self.regions.partition_point(|region| region.start < end);
        let covered = &self.regions[first..after];
        let below = covered
            .first()
            .filter(|old| old.start < start)
            .map(|old| Region { end: start, ..*old });
        let above = covered.last().filter(|old| old.end > end);
        let above = above.map(|old| Region { start: end, end: old.end, place: old.place_of(end) });
        let new = place.map(|place| Region { start, end, place });
        self.regions.splice(first..after, [below, new, above].into_iter().flatten());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_mappings_agree_with_an_address_by_address_model() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut maps, mut model) = (Maps::default(), [None; 64]);
        for module in 0..2000 {
            let (start, offset) = (random.u64(0..64), random.u64(0..1000));
            let end = random.u64(start..=64.min(start + 20));
            let place = (random.u8(0..5) > 0).then_some(Place { module: ModuleId(module), offset });
            maps.replace(start..end, place);
            for address in start..end {
                model[address as usize] =
                    place.map(|place| Place { offset: offset + address - start, ..place });
            }
            assert!((0..64).all(|address| maps.find(address) == model[address as usize]));
        }
    }
}
