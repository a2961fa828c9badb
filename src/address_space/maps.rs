//! The executable regions of one address space.

use std::ops::Range;
use std::sync::Arc;

use super::ModuleId;

/// Few processes have more regions than this.
const CHUNK_REGIONS: usize = 128;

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

/// Neighbouring regions, which a forked child shares with its parent until either changes them.
#[derive(Clone)]
struct Chunk {
    /// Of the last region.
    end: u64,
    /// Disjoint, ascending and never empty.
    regions: Arc<[Region]>,
}

#[derive(Clone, Default)]
pub struct Maps {
    /// Ascending.
    chunks: Vec<Chunk>,
    /// Regions that hold the first module stand for the second.
    alias: Option<(ModuleId, ModuleId)>,
}

impl Maps {
    /// The first that ends after `address`.
    fn region_from(&self, address: u64) -> Option<&Region> {
        let chunk = self.chunks.get(self.chunks.partition_point(|chunk| chunk.end <= address))?;
        Some(&chunk.regions[chunk.regions.partition_point(|region| region.end <= address)])
    }

    /// The part of `addresses` that the first region among them has, and the place of its start.
    pub fn first_within(&self, addresses: Range<u64>) -> Option<(Range<u64>, Place)> {
        let region = self.region_from(addresses.start)?;
        let shared = region.start.max(addresses.start)..region.end.min(addresses.end);
        let place = self.find(shared.start).filter(|_| !shared.is_empty())?;
        Some((shared, place))
    }

    pub fn find(&self, address: u64) -> Option<Place> {
        let region = self.region_from(address)?;
        (region.start <= address).then(|| self.through_alias(region.place_of(address)))
    }

    fn through_alias(&self, place: Place) -> Place {
        match self.alias {
            Some((held, module)) if held == place.module => Place { module, ..place },
            _ => place,
        }
    }

    /// The start of the nearest region that starts at or below `address`, and its place.
    pub fn last_before(&self, address: u64) -> Option<(u64, Place)> {
        let chunks =
            self.chunks.iter().take(self.chunks.partition_point(|it| it.end <= address) + 1);
        let region = chunks
            .rev()
            .flat_map(|chunk| chunk.regions.iter().rev())
            .find(|it| it.start <= address)?;
        Some((region.start, self.find(region.start)?))
    }

    /// Each with the place of its start.
    pub fn regions(&self) -> impl Iterator<Item = (Range<u64>, Place)> {
        let all = self.chunks.iter().flat_map(|chunk| chunk.regions.iter());
        all.map(|region| (region.start..region.end, self.through_alias(region.place)))
    }

    pub fn highest_address(&self) -> Option<u64> {
        self.chunks.last().map(|chunk| chunk.end - 1)
    }

    /// For the JIT code of a parent and its child. `old` is the `new` of any earlier call.
    pub(super) fn with_module_replaced(&self, old: ModuleId, new: ModuleId) -> Self {
        let held = self.alias.map_or(old, |(held, _)| held);
        Self { chunks: self.chunks.clone(), alias: Some((held, new)) }
    }

    /// Nothing records an unmapping, so a new mapping is what cuts away the older ones under it.
    pub(super) fn replace(&mut self, addresses: Range<u64>, mut place: Option<Place>) {
        if addresses.is_empty() {
            return;
        }
        if let (Some(place), Some((held, module))) = (&mut place, self.alias)
            && place.module == module
        {
            place.module = held;
        }
        // With a neighbour on each side, so that no mapping needs a chunk to itself.
        let first =
            self.chunks.partition_point(|chunk| chunk.end <= addresses.start).saturating_sub(1);
        let last = self.chunks.partition_point(|chunk| chunk.end < addresses.end);
        let touched = first..self.chunks.len().min(last + 1);
        let mut regions: Vec<Region> = self.chunks[touched.clone()]
            .iter()
            .flat_map(|chunk| chunk.regions.iter().copied())
            .collect();
        overlay(&mut regions, addresses, place);

        let even = regions.len().div_ceil(regions.len().div_ceil(CHUNK_REGIONS).max(1)).max(1);
        let chunk = |regions: &[Region]| Chunk {
            end: regions[regions.len() - 1].end,
            regions: regions.into(),
        };
        self.chunks.splice(touched, regions.chunks(even).map(chunk));
    }
}

fn overlay(regions: &mut Vec<Region>, Range { start, end }: Range<u64>, place: Option<Place>) {
    let first = regions.partition_point(|region| region.end <= start);
    let after = regions.partition_point(|region| region.start < end);
    let covered = &regions[first..after];
    let below =
        covered.first().filter(|old| old.start < start).map(|old| Region { end: start, ..*old });
    let above = covered.last().filter(|old| old.end > end);
    let above = above.map(|old| Region { start: end, end: old.end, place: old.place_of(end) });
    let new = place.map(|place| Region { start, end, place });
    regions.splice(first..after, [below, new, above].into_iter().flatten());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_mappings_agree_with_an_address_by_address_model() {
        const SIZE: u64 = 1500;
        let mut random = fastrand::Rng::with_seed(3);
        let (mut maps, mut model) = (Maps::default(), [None::<Place>; SIZE as usize]);
        let mut jit = ModuleId(10_000);
        for module in 0..4000 {
            if random.u8(0..10) == 0 {
                let parents = std::mem::replace(&mut jit, ModuleId(10_001 + module));
                maps = maps.with_module_replaced(parents, jit);
                let inherited = model.iter_mut().flatten().filter(|place| place.module == parents);
                inherited.for_each(|place| place.module = jit);
            }
            let module = if random.bool() { jit } else { ModuleId(module) };
            let (start, offset) = (random.u64(0..SIZE), random.u64(0..1000));
            // Mostly small, so that there come to be several chunks.
            let longest = if random.u16(0..300) == 0 { SIZE } else { 3 };
            let end = random.u64(start..=SIZE.min(start + longest));
            let place = (random.u8(0..5) > 0).then_some(Place { module, offset });
            maps.replace(start..end, place);
            for address in start..end {
                model[address as usize] =
                    place.map(|place| Place { offset: offset + address - start, ..place });
            }
            assert!((0..SIZE).all(|address| maps.find(address) == model[address as usize]));
        }
    }
}
