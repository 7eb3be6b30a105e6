//! What each kind of output implements.

use flow::Direction;
use protocols::{AnyTx, File, Frame};

use crate::{FlowEnd, FlowView, Inspected, Notice, PacketView, Source, Stats};

/// Makes the writer of the worker with that index.
pub type MakeWriter = Box<dyn Fn(usize) -> Box<dyn Writer> + Send + Sync>;

/// One worker's end of one output. It takes the events that concern it.
pub trait Writer: Send {
    fn source(&mut self, _source: &Source) {}

    /// Rule indexes have a new meaning.
    fn rules_changed(&mut self) {}

    fn packet(&mut self, _packet: &PacketView<'_>, _inspected: &Inspected<'_>) {}

    fn transaction_event(&mut self, _packet: &PacketView<'_>, _tx: &dyn AnyTx, _event: &'static str) {}

    /// A transaction is ready for its records.
    fn transaction(&mut self, _packet: &PacketView<'_>, _tx: &dyn AnyTx) {}

    /// A file may have grown or ended. Every writer hears of this before any hears of [`Self::file`].
    fn file_content(&mut self, _packet: &PacketView<'_>, _tx: &dyn AnyTx, _file: &File) {}

    /// A file has ended.
    fn file(&mut self, _packet: &PacketView<'_>, _tx: &dyn AnyTx, _file: &File) {}

    fn frame(&mut self, _packet: &PacketView<'_>, _frame: &Frame) {}

    fn stream_data(&mut self, _packet: &PacketView<'_>, _direction: Direction, _data: &[u8]) {}

    fn flow(&mut self, _flow: &FlowView<'_>, _end: &FlowEnd<'_>) {}

    fn notice(&mut self, _notice: &Notice<'_>) {}

    fn stats(&mut self, _stats: &Stats<'_>) {}

    fn flush(&mut self) {}
}
