//! What was read from a thread's memory while it still stood as it was sampled.

/// How far below its stack pointer a function may keep data.
pub const RED_ZONE_BYTES: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    /// From the red zone upwards: all of the stack if that was wanted, or else only its first bytes.
    pub stack: Vec<u8>,
    /// Innermost first.
    pub calls: Vec<ScriptCall>,
}

impl Inspection {
    pub const LEAST_STACK_BYTES: usize = RED_ZONE_BYTES + 256;

    /// `copy` is the kernel's. If the two differ, the thread had moved on.
    pub fn agrees_with(&self, copy: &[u8]) -> bool {
        let own = self.stack.get(RED_ZONE_BYTES..).unwrap_or_default();
        own.iter().zip(copy).take(1024).all(|(one, other)| one == other)
    }

    pub fn has_whole_stack(&self) -> bool {
        self.stack.len() > Self::LEAST_STACK_BYTES
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScriptCall {
    pub site: ScriptSite,
    /// An address in the native frame that runs it, or 0 if each call has an evaluator of its own.
    pub anchor: u64,
}

/// A line of a script's function, with the calls that were inlined there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScriptSite {
    pub language: Language,
    /// The recorder's own numbering.
    pub number: u32,
}

impl ScriptSite {
    /// Stands for frames that could not be read.
    pub fn unknown(language: Language) -> Self {
        Self { language, number: 0 }
    }
}

/// The numbers are part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Python = 0,
    Java = 1,
    JavaScript = 2,
}

impl Language {
    pub const ALL: [Self; 3] = [Self::Python, Self::Java, Self::JavaScript];

    pub fn name(self) -> &'static str {
        ["Python", "Java", "JavaScript"][self as usize]
    }

    /// What reports show as the binary of its functions.
    pub fn binary(self) -> &'static str {
        ["[python]", "[java]", "[js]"][self as usize]
    }
}
