//! Capture through libpcap. It lends a frame only until it is asked for the next, so a batch is made of copies.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_uint};
use std::time::{Duration, SystemTime};
use std::{io, ptr};

use wire::{Frame, LinkType, Timestamp};

use super::{Arrival, ChecksumStatus, Copies, Descriptor, Inspect, Losses, MOST_ARRIVALS, Port, Source, SystemLink};
use crate::FilterError;
use crate::libpcap::{Handle, Libpcap, SNAPSHOT_LENGTH};

/// How long libpcap may hold frames back to gather more.
const TIMEOUT: Duration = Duration::from_millis(10);
const ERROR_SIZE: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Pcap {
    pub interface: String,
    /// More than one suits only a build of libpcap that shares frames out among its handles.
    pub queues: usize,
    pub buffer_size: c_int,
    /// `None` takes whole frames.
    pub snapshot_length: Option<c_int>,
    pub promiscuous: bool,
    pub filter: Option<String>,
}

impl Pcap {
    pub fn open(&self) -> io::Result<Port> {
        let missing = "libpcap could not be loaded: install libpcap0.8 (Debian) or libpcap";
        let library = Libpcap::get().ok_or_else(|| io::Error::other(missing))?;
        let link = Box::new(SystemLink::new(&self.interface)?);
        let sources =
            (0..self.queues).map(|_| self.queue(library, &link).map(|queue| Box::new(queue) as Box<dyn Source>));
        let sources = sources.collect::<Result<_, _>>().map_err(io::Error::other)?;
        Ok(Port { sources, link })
    }

    fn activate(&self, library: &'static Libpcap) -> Result<Handle, String> {
        let name = CString::new(self.interface.as_str()).map_err(|error| error.to_string())?;
        let mut error = [0; ERROR_SIZE];
        // SAFETY: the name is terminated, and the error buffer has the size that pcap.h asks for. The options are set on
        // a new handle, where they cannot fail.
        unsafe {
            let handle = Handle::new(library, (library.create)(name.as_ptr(), error.as_mut_ptr()));
            let handle = handle.ok_or_else(|| CStr::from_ptr(error.as_ptr()).to_string_lossy().into_owned())?;
            (library.set_snaplen)(handle.raw(), self.snapshot_length.unwrap_or(SNAPSHOT_LENGTH));
            (library.set_promisc)(handle.raw(), self.promiscuous.into());
            (library.set_timeout)(handle.raw(), TIMEOUT.as_millis() as c_int);
            (library.set_buffer_size)(handle.raw(), self.buffer_size);
            handle.check((library.activate)(handle.raw()))?;
            handle.check((library.setnonblock)(handle.raw(), 1, error.as_mut_ptr()))?;
            Ok(handle)
        }
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    fn queue(&self, library: &'static Libpcap, system: &SystemLink) -> Result<Queue, String> {
        let handle = self.activate(library)?;
        if let Some(expression) = &self.filter {
            let program =
                handle.compile(expression).map_err(|why| FilterError::invalid(expression)(why).to_string())?;
            // SAFETY: the handle is active, and copies the program.
            handle.check(unsafe { (library.setfilter)(handle.raw(), &program.raw) })?;
        }
        // SAFETY: the handle is active.
        let link = LinkType(unsafe { (library.datalink)(handle.raw()) } as u16);
        link.name().ok_or_else(|| format!("its link type, {}, cannot be decoded", link.0))?;
        Ok(Queue {
            handle,
            link,
            batch: Copies::default(),
            drops: 0,
            unsent: 0,
            end: None,
            #[cfg(target_os = "linux")]
            unclaimed: system.unclaimed(),
        })
    }
}

/// Compiles a filter for a packet socket on `interface`.
#[cfg(target_os = "linux")]
pub(super) fn socket_filter(expression: &str, interface: &str, link: LinkType) -> io::Result<Vec<libc::sock_filter>> {
    let library = Libpcap::get().ok_or_else(|| io::Error::other(FilterError::LibraryMissing))?;
    // The kernel takes the outer VLAN tag off before it filters, which libpcap allows for only on an open interface.
    let handle = if link == LinkType::ETHERNET && expression.contains("vlan") {
        Pcap { interface: interface.to_owned(), ..Pcap::default() }.activate(library)
    } else {
        Handle::dead(library, link)
    };
    let program = handle.map_err(io::Error::other)?.compile(expression);
    let program = program.map_err(FilterError::invalid(expression)).map_err(io::Error::other)?;
    // SAFETY: a compiled program has that many instructions, at least one, and they are laid out as the kernel's.
    Ok(unsafe { std::slice::from_raw_parts(program.raw.instructions.cast(), program.raw.length as usize) }.to_vec())
}

struct Queue {
    handle: Handle,
    link: LinkType,
    batch: Copies,
    /// libpcap's count, which wraps, when it was last read.
    drops: c_uint,
    unsent: u64,
    /// When it was stopped. A filter would not do for that, as libpcap applies it to frames that are already queued.
    end: Option<Timestamp>,
    #[cfg(target_os = "linux")]
    unclaimed: super::unclaimed::Unclaimed,
}

impl Queue {
    /// Says whether there was a frame.
    fn copy_next(&mut self) -> Result<bool, String> {
        let (mut header, mut data) = (ptr::null(), ptr::null());
        // SAFETY: the handle is active. A result of 1 means that both pointers are good until it is next used.
        let (header, data) = unsafe {
            if self.handle.check((self.handle.library.next_ex)(self.handle.raw(), &mut header, &mut data))? != 1 {
                return Ok(false);
            }
            (&*header, std::slice::from_raw_parts(data, (*header).captured_length as usize))
        };
        let time = Timestamp::new(header.time.tv_sec as u64, header.time.tv_usec as u32);
        if self.end.is_some_and(|end| time > end) {
            return Ok(false);
        }
        #[cfg(target_os = "linux")]
        if self.link == LinkType::ETHERNET {
            self.unclaimed.note(data);
        }
        let frame = Frame { data, wire_length: header.wire_length, time, link: self.link, number: 0 };
        self.batch.push(&Arrival { frame, checksum: ChecksumStatus::Unknown });
        Ok(true)
    }
}

impl Source for Queue {
    fn receive(&mut self, inspect: &mut Inspect<'_>) -> io::Result<usize> {
        self.batch.clear();
        let mut more = Ok(true);
        while more == Ok(true) && self.batch.len() < MOST_ARRIVALS {
            more = self.copy_next();
        }
        if !self.batch.is_empty() {
            for reject in inspect(&self.batch.arrivals()).into_iter().flat_map(|verdict| verdict.rejects) {
                // SAFETY: the handle is active, and the pointer and the length are those of a live slice.
                let sent = unsafe {
                    (self.handle.library.inject)(self.handle.raw(), reject.frame.as_ptr(), reject.frame.len())
                };
                self.unsent += u64::from(sent < 0);
            }
        }
        more.map(|_| self.batch.len()).map_err(io::Error::other)
    }

    fn descriptor(&self) -> Option<Descriptor<'_>> {
        cfg_select! {
            // SAFETY: the handle is active, and its descriptor, if it has one, is open for as long as it is.
            unix => unsafe {
                let descriptor = (self.handle.library.get_selectable_fd)(self.handle.raw());
                (descriptor >= 0).then(|| Descriptor::borrow_raw(descriptor))
            },
            _ => None,
        }
    }

    fn take_losses(&mut self) -> Losses {
        let mut statistics = [0, self.drops, 0];
        // SAFETY: the handle is active, and the array is laid out as a `pcap_stat`. A failure leaves it as it is.
        unsafe { (self.handle.library.stats)(self.handle.raw(), &mut statistics) };
        let [_received, drops, _interface_drops] = statistics;
        let ring = drops.wrapping_sub(std::mem::replace(&mut self.drops, drops)).into();
        Losses { ring, unsent: std::mem::take(&mut self.unsent), ..Losses::default() }
    }

    fn stop(&mut self) {
        self.end = SystemTime::UNIX_EPOCH.elapsed().ok().map(|now| Timestamp(now.as_micros() as u64));
        std::thread::sleep(TIMEOUT * 2);
    }
}
