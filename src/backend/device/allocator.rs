//! Places events on counters that each of them may use.

/// A counter for each demand, where `allowed[demand]` lists its counters in order of preference.
///
/// This is a bipartite matching by augmenting paths, so it fails only if no placement exists. The
/// error then holds demands that have too few counters between them.
pub fn place(allowed: &[Vec<usize>]) -> Result<Vec<usize>, Conflict> {
    let mut placed: Vec<usize> = Vec::new();
    for demand in 0..allowed.len() {
        let mut tried = Vec::new();
        match free_a_counter(demand, allowed, &mut placed, &mut tried) {
            Some(counter) => placed.push(counter),
            None => {
                tried.sort_unstable();
                let holders = (0..demand).filter(|&other| tried.contains(&placed[other]));
                return Err(Conflict {
                    demands: holders.chain([demand]).collect(),
                    counters: tried,
                });
            }
        }
    }
    Ok(placed)
}

/// Demands that can only use `counters`, which are one fewer than they.
#[derive(Debug, PartialEq, Eq)]
pub struct Conflict {
    pub demands: Vec<usize>,
    pub counters: Vec<usize>,
}

fn free_a_counter(
    demand: usize,
    allowed: &[Vec<usize>],
    placed: &mut [usize],
    tried: &mut Vec<usize>,
) -> Option<usize> {
    if let Some(&free) = allowed[demand].iter().find(|counter| !placed.contains(counter)) {
        return Some(free);
    }
    for &counter in &allowed[demand] {
        if tried.contains(&counter) {
            continue;
        }
        tried.push(counter);
        let holder = placed.iter().position(|&held| held == counter)?;
        if let Some(elsewhere) = free_a_counter(holder, allowed, placed, tried) {
            placed[holder] = elsewhere;
            return Some(counter);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exists(allowed: &[Vec<usize>], taken: u32) -> bool {
        let Some((first, rest)) = allowed.split_first() else { return true };
        first.iter().any(|counter| taken >> counter & 1 == 0 && exists(rest, taken | 1 << counter))
    }

    #[test]
    fn a_placement_is_found_whenever_a_full_search_finds_one() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let allowed: Vec<Vec<usize>> = (0..random.usize(0..7))
                .map(|_| (0..6).filter(|_| random.u8(0..3) == 0).collect())
                .collect();
            match place(&allowed) {
                Ok(placed) => {
                    let alone: Vec<_> = placed.iter().map(|&counter| vec![counter]).collect();
                    assert!(exists(&alone, 0), "a counter is used twice");
                    assert!(
                        placed.iter().zip(&allowed).all(|(counter, own)| own.contains(counter))
                    );
                }
                Err(Conflict { demands, counters }) => {
                    assert!(!exists(&allowed, 0));
                    assert_eq!(demands.len(), counters.len() + 1);
                    assert!(
                        demands
                            .iter()
                            .flat_map(|&demand| &allowed[demand])
                            .all(|own| counters.contains(own))
                    );
                }
            }
        }
    }
}
