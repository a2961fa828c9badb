//! Where one version of V8 has what we read.
//!
//! It describes much of that to debuggers, in constants whose names begin with `v8dbg_`. The rest is
//! the same in all the versions that we know, or is told here.

use std::collections::BTreeMap;

use crate::runtime::exports::Exports;

/// Those of Node.js 20, 22 and 24.
const VERSIONS: [(i32, i32); 3] = [(11, 3), (12, 4), (13, 6)];

#[derive(Clone, Copy)]
pub struct Layout {
    pub major: i32,
    pub types: Types,
    pub function_shared: u64,
    pub shared_name: u64,
    pub shared_script: u64,
    pub first_scope_variable: u64,
    pub bytecode_start: u64,
    pub bytecode_positions: u64,
    /// Of its deoptimisation data, which its table of positions follows.
    pub code_data: u64,
    pub code_flags: u64,
    pub code_size: u64,
    pub baseline_kind: u32,
    /// Indices in a piece of code's deoptimisation data.
    pub literals: u64,
    pub inlining_positions: u64,
    /// The markers of the frames by which JavaScript calls C++.
    pub exit_frames: [u64; 4],
}

#[derive(Clone, Copy)]
pub struct Types {
    pub first_function: u16,
    pub shared: u16,
    pub scope: u16,
    pub script: u16,
    pub bytecode: u16,
    pub instructions: u16,
    pub bytes: [u16; 2],
}

impl Layout {
    pub fn of(exports: &Exports) -> Option<Self> {
        let version =
            exports.find(["_ZN2v88internal7Version6major_E", "_ZN2v88internal7Version6minor_E"]);
        let [major, minor] = version.map(|symbol| symbol.map_or(0, |it| exports.int(it.start)));
        VERSIONS.contains(&(major, minor)).then_some(())?;
        let mut constants = BTreeMap::new();
        exports.for_each(|name, addresses| {
            constants.extend(
                name.strip_prefix(b"v8dbg_")
                    .map(|name| (name.to_vec(), exports.int(addresses.start))),
            )
        });
        // A field's name ends with its type, which changes more often than it does.
        let get = |start: &str| {
            let (name, &value) = constants.range(start.as_bytes().to_vec()..).next()?;
            name.starts_with(start.as_bytes()).then(|| u64::from(value as u16))
        };
        let kind = |name: &str| get(&format!("type_{name}__")).map(|value| value as u16);
        let exit = |name: &str| {
            get(&format!("frametype_{name}ExitFrame"))
                .or(get("frametype_ExitFrame"))
                .map(|value| value << 1)
        };
        Some(Self {
            major,
            types: Types {
                first_function: kind("JSFunction")?,
                shared: kind("SharedFunctionInfo")?,
                scope: kind("ScopeInfo")?,
                script: kind("Script")?,
                bytecode: kind("BytecodeArray")?,
                instructions: kind("InstructionStream")?,
                bytes: [kind("ByteArray")?, kind("TrustedByteArray").or(kind("ByteArray"))?],
            },
            function_shared: get("class_JSFunction__shared__")?,
            shared_name: get("class_SharedFunctionInfo__name_or_scope_info__")?,
            shared_script: get("class_SharedFunctionInfo__script_")?,
            first_scope_variable: get("scopeinfo_idx_first_vars")?,
            bytecode_start: get("class_BytecodeArray__data__")?,
            bytecode_positions: if major == 11 { 32 } else { 24 },
            code_data: get("class_Code__deoptimization_data__").unwrap_or(8),
            code_flags: get("class_Code__flags__").unwrap_or(48),
            code_size: get("class_Code__instruction_size__").unwrap_or(56),
            baseline_kind: get("CodeKindBaseline")? as u32,
            literals: get("DeoptimizationDataLiteralArrayIndex")?,
            inlining_positions: get("DeoptimizationDataInliningPositionsIndex")?,
            exit_frames: [exit("")?, exit("Builtin")?, exit("ApiCallback")?, exit("ApiAccessor")?],
        })
    }
}
