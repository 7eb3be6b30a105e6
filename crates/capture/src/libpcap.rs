//! libpcap's functions. The library is loaded only when a filter or `--pcap` needs it, so that lapwing builds and runs
//! without it, and so that a PF_RING or netmap build of it can be put in its place.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use libloading::Library;
use wire::LinkType;

const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &[r"C:\Windows\System32\Npcap\wpcap.dll", "wpcap.dll"]
} else {
    &["libpcap.so.1", "libpcap.so.0.8", "libpcap.so", "libpcap.A.dylib"]
};
pub const SNAPSHOT_LENGTH: c_int = 262_144;
const OPTIMISE: c_int = 1;
const NETMASK_UNKNOWN: u32 = u32::MAX;

/// `pcap_t *`.
type Raw = *mut c_void;

/// `struct pcap_pkthdr`.
#[repr(C)]
pub struct PacketHeader {
    pub time: libc::timeval,
    pub captured_length: u32,
    pub wire_length: u32,
}

/// `struct bpf_program`.
#[repr(C)]
pub struct RawProgram {
    pub length: c_uint,
    pub instructions: *mut c_void,
}

macro_rules! functions {
    ($($(#[$condition:meta])* $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// Each is named as in pcap.h, less `pcap_`.
        pub struct Libpcap {
            $($(#[$condition])* pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            /// Keeps the functions loaded.
            _library: Library,
        }

        impl Libpcap {
            fn load(name: &str) -> Result<Self, libloading::Error> {
                // SAFETY: loading libpcap has no preconditions, each field's type is the signature that pcap.h gives
                // the symbol, and the library is stored with the pointers into it.
                unsafe {
                    let library = Library::new(name)?;
                    Ok(Self { $($(#[$condition])* $name: *library.get(concat!("pcap_", stringify!($name)).as_bytes())?,)* _library: library })
                }
            }
        }
    };
}

functions! {
    open_dead(c_int, c_int) -> Raw;
    create(*const c_char, *mut c_char) -> Raw;
    set_snaplen(Raw, c_int) -> c_int;
    set_promisc(Raw, c_int) -> c_int;
    set_timeout(Raw, c_int) -> c_int;
    set_buffer_size(Raw, c_int) -> c_int;
    activate(Raw) -> c_int;
    setnonblock(Raw, c_int, *mut c_char) -> c_int;
    datalink(Raw) -> c_int;
    #[cfg(unix)]
    get_selectable_fd(Raw) -> c_int;
    next_ex(Raw, *mut *const PacketHeader, *mut *const u8) -> c_int;
    inject(Raw, *const u8, usize) -> c_int;
    stats(Raw, *mut [c_uint; 3]) -> c_int;
    compile(Raw, *mut RawProgram, *const c_char, c_int, u32) -> c_int;
    setfilter(Raw, *const RawProgram) -> c_int;
    offline_filter(*const RawProgram, *const PacketHeader, *const u8) -> c_int;
    freecode(*mut RawProgram);
    geterr(Raw) -> *const c_char;
    statustostr(c_int) -> *const c_char;
    close(Raw);
}

impl Libpcap {
    pub fn get() -> Option<&'static Self> {
        static LOADED: OnceLock<Option<Libpcap>> = OnceLock::new();
        LOADED.get_or_init(|| LIBRARY_NAMES.iter().find_map(|name| Self::load(name).ok())).as_ref()
    }
}

/// An open `pcap_t`.
pub struct Handle {
    pub library: &'static Libpcap,
    raw: NonNull<c_void>,
}

// SAFETY: a handle may be used by any one thread at a time.
unsafe impl Send for Handle {}

impl Handle {
    /// # Safety
    /// `raw` must be null, or a new handle from `library`.
    pub unsafe fn new(library: &'static Libpcap, raw: Raw) -> Option<Self> {
        Some(Self { library, raw: NonNull::new(raw)? })
    }

    /// One that can only compile filters.
    pub fn dead(library: &'static Libpcap, link: LinkType) -> Result<Self, String> {
        // SAFETY: the function takes any numbers, and returns a new handle or null.
        let handle = unsafe { Self::new(library, (library.open_dead)(link.0.into(), SNAPSHOT_LENGTH)) };
        handle.ok_or_else(|| "libpcap is out of memory".to_owned())
    }

    pub fn raw(&self) -> Raw {
        self.raw.as_ptr()
    }

    /// Takes what a function returned, which is negative for a failure.
    pub fn check(&self, status: c_int) -> Result<c_int, String> {
        if status >= 0 {
            return Ok(status);
        }
        // SAFETY: both functions return terminated text, which is copied before the handle is used again.
        let (detail, kind) = unsafe {
            (CStr::from_ptr((self.library.geterr)(self.raw())), CStr::from_ptr((self.library.statustostr)(status)))
        };
        Err(if detail.is_empty() { kind } else { detail }.to_string_lossy().into_owned())
    }

    pub fn compile(&self, expression: &str) -> Result<Program, String> {
        let expression = CString::new(expression).map_err(|error| error.to_string())?;
        let mut raw = RawProgram { length: 0, instructions: ptr::null_mut() };
        // SAFETY: the pointers are to live values.
        self.check(unsafe {
            (self.library.compile)(self.raw(), &mut raw, expression.as_ptr(), OPTIMISE, NETMASK_UNKNOWN)
        })?;
        Ok(Program { library: self.library, raw })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { (self.library.close)(self.raw()) };
    }
}

/// A compiled filter.
pub struct Program {
    library: &'static Libpcap,
    pub raw: RawProgram,
}

// SAFETY: the instructions are plain heap memory that this value alone points to.
unsafe impl Send for Program {}

impl Program {
    pub fn accepts(&self, data: &[u8], wire_length: u32) -> bool {
        let captured_length = u32::try_from(data.len()).unwrap_or(u32::MAX);
        let header = PacketHeader { time: libc::timeval { tv_sec: 0, tv_usec: 0 }, captured_length, wire_length };
        // SAFETY: the program came from pcap_compile, and reads no further than the captured length.
        unsafe { (self.library.offline_filter)(&self.raw, &header, data.as_ptr()) != 0 }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program came from pcap_compile and is not used again.
        unsafe { (self.library.freecode)(&mut self.raw) };
    }
}
