//! Finds the build ids that a recording's mappings lack.
//!
//! perf has them in the mappings or in a table of their own. It may have none for the kernel when it
//! writes to a pipe, and has none for the vdso when they are in the mappings.

use std::sync::LazyLock;

use crate::host;
use crate::perf_data::reader::Metadata;
use crate::sample::attr::flag;
use crate::sample::{BuildId, Identity, Mapping};

static OWN_KERNEL: LazyLock<Option<BuildId>> = LazyLock::new(|| host::kernel::build_id(None));
static OWN_VDSO: LazyLock<Option<(BuildId, u64)>> = LazyLock::new(host::vdso::build_id);

const KERNEL: &[u8] = host::kernel::IMAGE_NAME.as_bytes();

#[derive(Default)]
pub struct BuildIds {
    /// From the kernel's mapping, which comes before those of any process.
    kernel: Option<BuildId>,
}

impl BuildIds {
    pub fn complete(&mut self, mapping: &mut Mapping, metadata: &Metadata) {
        match &mapping.identity {
            Identity::BuildId(id) if mapping.path.starts_with(KERNEL) => {
                self.kernel = Some(id.clone())
            }
            Identity::BuildId(_) => {}
            _ => {
                if let Some(id) = self.find(mapping, metadata) {
                    mapping.identity = Identity::BuildId(id);
                }
            }
        }
    }

    fn find(&self, mapping: &Mapping, metadata: &Metadata) -> Option<BuildId> {
        if mapping.path.starts_with(KERNEL) {
            let own = || OWN_KERNEL.clone().filter(|_| self.ran_on_this_kernel(metadata));
            return metadata.build_ids.get(KERNEL).cloned().or_else(own);
        }
        // Where mappings carry their own ids, one without is a different file at that path.
        let in_mappings = metadata.events.iter().any(|event| event.attr.has(flag::BUILD_ID));
        let listed = metadata.build_ids.get(&mapping.path).filter(|_| !in_mappings);
        listed.cloned().or_else(|| self.own_vdso(mapping, metadata))
    }

    /// A kernel's image holds one vdso for each word size.
    fn own_vdso(&self, mapping: &Mapping, metadata: &Metadata) -> Option<BuildId> {
        let has_our_word_size = (mapping.start <= u32::MAX.into()) == (usize::BITS == 32);
        if mapping.path != b"[vdso]" || !has_our_word_size || !self.ran_on_this_kernel(metadata) {
            return None;
        }
        let (id, length) = OWN_VDSO.clone()?;
        (length == mapping.length).then_some(id)
    }

    /// Names decide only if there are no ids to compare, as in a recording of user mode alone.
    fn ran_on_this_kernel(&self, metadata: &Metadata) -> bool {
        let recorded = self.kernel.as_ref().or(metadata.build_ids.get(KERNEL));
        if let (Some(recorded), Some(own)) = (recorded, &*OWN_KERNEL) {
            return recorded.matches(own);
        }
        let here = host::describe();
        metadata.host_name == Some(here.name) && metadata.os_release == Some(here.os_release)
    }
}
