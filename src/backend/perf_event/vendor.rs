//! The CPU vendors' own event names, which libpfm4 knows if it is installed.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::sync::{LazyLock, Mutex};

use libloading::Library;

use crate::bytes::{ByteOrder, Cursor, Encoder};
use crate::sample::attr::Attr;

const SUCCESS: c_int = 0;
const OS_PERF_EVENT: c_int = 1;
/// Kernel and user mode. The modifiers decide on that, so the library's answer is not used.
const ALL_LEVELS: c_int = 0x1 | 0x8;
/// A static program can safely load a library only beside the C library that it was built with.
const IS_STATIC: bool = cfg!(target_feature = "crt-static");

/// `pfm_perf_encode_arg_t`
#[repr(C)]
struct EncodeArgument {
    attr: *mut AttrBuffer,
    full_name: *mut *mut c_char,
    /// Zero stands for this, the first version.
    size: usize,
    outputs: [c_int; 4],
}

/// Larger than any version of `perf_event_attr`.
#[repr(C, align(8))]
struct AttrBuffer([u8; 512]);

type Initialize = unsafe extern "C" fn() -> c_int;
type Encode = unsafe extern "C" fn(*const c_char, c_int, c_int, *mut EncodeArgument) -> c_int;

/// Loaded at the first name that nothing else knows. It is not safe for threads.
static LIBRARY: LazyLock<Option<Mutex<Library>>> = LazyLock::new(|| {
    if IS_STATIC {
        return None;
    }
    // SAFETY: loading libpfm4 runs nothing that has preconditions, and the type is its header's.
    unsafe {
        let library = Library::new("libpfm.so.4").ok()?;
        let initialize = *library.get::<Initialize>("pfm_initialize").ok()?;
        (initialize() == SUCCESS).then(|| Mutex::new(library))
    }
});

/// What these names need, if it is missing.
pub fn lacks() -> Option<&'static str> {
    let needed = match IS_STATIC {
        true => "libpfm4, which a static build of perfmon cannot load",
        false => "libpfm4 to be installed",
    };
    LIBRARY.is_none().then_some(needed)
}

/// The type and the config words of an event of this machine's CPU.
pub fn encode(name: &str) -> Option<Attr> {
    let library = LIBRARY.as_ref()?.lock().ok()?;
    let name = CString::new(name).ok()?;
    let mut blank = Encoder::new(ByteOrder::NATIVE);
    Attr::default().encode(&mut blank);
    let mut buffer = AttrBuffer([0; _]);
    buffer.0[..Attr::SIZE].copy_from_slice(&blank.bytes);
    let mut argument = EncodeArgument {
        attr: &raw mut buffer,
        full_name: std::ptr::null_mut(),
        size: 0,
        outputs: [0; 4],
    };
    // SAFETY: the types are those of the library's header, and all that is pointed to outlives the call.
    let status = unsafe {
        let encode = library.get::<Encode>("pfm_get_os_event_encoding").ok()?;
        encode(name.as_ptr(), ALL_LEVELS, OS_PERF_EVENT, &raw mut argument)
    };
    let Attr { kind, config, config1, config2, .. } =
        Attr::decode(&mut Cursor::new(&buffer.0, ByteOrder::NATIVE)).ok()?;
    (status == SUCCESS).then(|| Attr { config1, config2, ..Attr::new(kind, config) })
}
