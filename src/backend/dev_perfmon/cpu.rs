//! Which CPU this is, and whether the driver may be let near it.
//!
//! The driver checks neither vendor nor model, and writes its MSRs with no fault handling. On the
//! wrong CPU the first `PMIOSETUP` panics the kernel, so every doubt here ends in a refusal.

use std::fmt;

use anyhow::{Context, Result, bail};

pub const MODEL_NAMES: &[&str] = &["p5", "p5mmx", "ppro", "pii", "piii", "pm", "k7"];

/// In the order of [`MODEL_NAMES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    Pentium,
    PentiumMmx,
    PentiumPro,
    PentiumII,
    PentiumIII,
    PentiumM,
    K7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    P5,
    P6,
    K7,
}

impl Model {
    pub const ALL: [Self; 7] = [
        Self::Pentium,
        Self::PentiumMmx,
        Self::PentiumPro,
        Self::PentiumII,
        Self::PentiumIII,
        Self::PentiumM,
        Self::K7,
    ];

    pub fn name(self) -> &'static str {
        MODEL_NAMES[self as usize]
    }

    pub fn family(self) -> Family {
        match self {
            Self::Pentium | Self::PentiumMmx => Family::P5,
            Self::K7 => Family::K7,
            _ => Family::P6,
        }
    }
}

impl Family {
    pub fn counter_bits(self) -> u32 {
        if self == Self::K7 { 48 } else { 40 }
    }

    /// In the hardware. The driver may offer fewer.
    pub fn counters(self) -> usize {
        if self == Self::K7 { 4 } else { 2 }
    }

    /// What the events' names start with in `<machine/perfmon.h>`.
    pub fn header_prefix(self) -> &'static str {
        match self {
            Self::P5 => "PMC5_",
            Self::P6 => "PMC6_",
            Self::K7 => "K7_",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Cpu {
    pub model: Model,
    /// By the user, rather than detected.
    is_named: bool,
}

impl Cpu {
    pub fn choose(name: Option<&str>) -> Result<Self> {
        if let Some(name) = name {
            let model = Model::ALL.into_iter().find(|model| model.name() == name);
            return Ok(Self { model: model.context("unknown CPU model")?, is_named: true });
        }
        let host = Signature::of_host();
        let Some(model) = host.as_ref().and_then(Signature::model) else {
            bail!(
                "/dev/perfmon does not support this CPU ({}), and could panic the kernel on it; to list \
                 events or make a dry run for one that it does support, give --cpu-model {}",
                host.map_or(std::env::consts::ARCH.into(), |host| host.to_string()),
                MODEL_NAMES.join("|")
            )
        };
        Ok(Self { model, is_named: false })
    }

    /// Refuses unless a driver that offers this many counters is safe to program.
    pub fn admit(self, driver_counters: usize) -> Result<()> {
        // Only FreeBSD has the driver. Elsewhere the device stands for some other machine's.
        if cfg!(target_os = "freebsd") {
            self.check_against(&Signature::of_host().context("this is not an x86 CPU")?)?;
        }
        self.check_driver(driver_counters)
    }

    fn check_against(self, host: &Signature) -> Result<()> {
        match host.model() {
            Some(model) if model.family() == self.model.family() => Ok(()),
            Some(model) => bail!(
                "this CPU is a {}, and would count the wrong things if programmed as a {}; \
                 leave out --cpu-model",
                model.name(),
                self.model.name()
            ),
            None => bail!(
                "/dev/perfmon does not support this CPU ({host}), and could panic the kernel on it, \
                 whatever --cpu-model says; use hwpmc(4) and pmcstat(8) instead"
            ),
        }
    }

    fn check_driver(self, counters: usize) -> Result<()> {
        let is_evidently_patched = counters > 2;
        match self.model {
            Model::K7 if !is_evidently_patched && !self.is_named => bail!(
                "the stock driver panics the kernel on a K7, and nothing shows that this one is \
                 patched; if you are sure that it is, say so with --cpu-model k7"
            ),
            model if model != Model::K7 && is_evidently_patched => bail!(
                "the driver has {counters} counters, so it carries the K7 patch, which would panic \
                 the kernel on a {}; boot a kernel with the stock driver",
                model.name()
            ),
            _ => Ok(()),
        }
    }
}

/// What CPUID says.
struct Signature {
    vendor: String,
    /// EAX and EDX of leaf 1.
    version: u32,
    features: u32,
}

impl Signature {
    const MMX: u32 = 1 << 23;

    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    fn of_host() -> Option<Self> {
        #[cfg(target_arch = "x86")]
        use std::arch::x86::__cpuid;
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::__cpuid;

        let (maker, chip) = (__cpuid(0), __cpuid(1));
        let vendor = [maker.ebx, maker.edx, maker.ecx].map(u32::to_le_bytes);
        let vendor = String::from_utf8_lossy(vendor.as_flattened()).into_owned();
        Some(Self { vendor, version: chip.eax, features: chip.edx })
    }

    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    fn of_host() -> Option<Self> {
        None
    }

    /// With their extensions, without which a Core 2 would pass for a Pentium III.
    fn family_and_model(&self) -> (u32, u32) {
        let field = |shift: u32, bits: u32| self.version >> shift & ((1 << bits) - 1);
        (field(8, 4) + field(20, 8), field(4, 4) | field(16, 4) << 4)
    }

    fn model(&self) -> Option<Model> {
        Some(match (&*self.vendor, self.family_and_model()) {
            ("GenuineIntel", (5, 4 | 8)) if self.features & Self::MMX != 0 => Model::PentiumMmx,
            ("GenuineIntel", (5, 0..=4 | 7 | 8)) => Model::Pentium,
            ("GenuineIntel", (6, 0 | 1)) => Model::PentiumPro,
            ("GenuineIntel", (6, 3 | 5 | 6)) => Model::PentiumII,
            ("GenuineIntel", (6, 7 | 8 | 10 | 11)) => Model::PentiumIII,
            ("GenuineIntel", (6, 9 | 13)) => Model::PentiumM,
            ("AuthenticAMD", (6, _)) => Model::K7,
            _ => return None,
        })
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (family, model) = self.family_and_model();
        write!(f, "{} family {family}, model {model}", self.vendor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn intel(version: u32, features: u32) -> Signature {
        Signature { vendor: "GenuineIntel".into(), version, features }
    }

    fn amd(version: u32) -> Signature {
        Signature { vendor: "AuthenticAMD".into(), version, features: 0 }
    }

    #[test]
    fn only_the_listed_cpus_are_recognised() {
        let name = |signature: Signature| signature.model().map(Model::name);
        assert_eq!(name(intel(0x52c, 0x1bf)), Some("p5"));
        assert_eq!(name(intel(0x543, 0x80_01bf)), Some("p5mmx"));
        for (version, model) in [(0x619, "ppro"), (0x652, "pii"), (0x6b1, "piii"), (0x6d8, "pm")] {
            assert_eq!(name(intel(version, 0)), Some(model));
        }
        assert_eq!(name(amd(0x642)), Some("k7"));
        // Quark, Core, Core 2, Pentium 4, K6, K8 and Zen.
        let intels = [0x590, 0x6e8, 0x1_0676, 0xf29].map(|version| intel(version, 0));
        for unlisted in intels.into_iter().chain([0x58c, 0xf48, 0x80_0f11].map(amd)) {
            assert_eq!(name(unlisted), None);
        }
    }

    #[test]
    fn a_k7_needs_evidence_of_the_patch_or_the_users_word() {
        let k7 = |is_named| Cpu { model: Model::K7, is_named };
        assert!(k7(false).check_driver(2).unwrap_err().to_string().contains("--cpu-model k7"));
        assert!(k7(false).check_driver(4).is_ok());
        assert!(k7(true).check_driver(2).is_ok());
    }

    #[test]
    fn naming_a_model_does_not_make_another_cpu_safe() {
        let named = Cpu::choose(Some("piii")).unwrap();
        assert!(named.check_against(&intel(0x6d8, 0)).is_ok());
        assert!(named.check_against(&amd(0x642)).is_err());
        assert!(named.check_against(&intel(0x1_0676, 0)).is_err());
    }
}
