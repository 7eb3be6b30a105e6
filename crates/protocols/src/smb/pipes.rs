//! DCERPC in named pipes. All the fragments of a call make one transaction.

use flow::Direction::{ToClient, ToServer};
use flow::PerDirection;

use super::exchange::{Detail, Exchange};
use super::header::{Handle, Header};
use super::state::{Split, raise};
use super::{Cx, Smb};
use crate::Tx;
use crate::dcerpc::pdu::{self, Pdu};
use crate::dcerpc::{Call, CarriesCall, Interfaces};

/// The pipes in which Suricata looks for calls.
const CALL_PIPES: [&[u8]; 7] = [b"atsvc", b"lsarpc", b"samr", b"spoolss", b"srvsvc", b"svcctl", b"winreg"];

impl Smb {
    /// A pipe whose name was missed has the benefit of the doubt.
    pub(super) fn carries_calls(&self, handle: Handle) -> bool {
        self.names.get(&handle).is_none_or(|name| CALL_PIPES.contains(&name.strip_prefix(b"\\").unwrap_or(name)))
    }

    /// Takes the bytes of one read from or write to a pipe.
    pub(super) fn pipe_data(&mut self, header: &Header, pipe: Handle, data: &[u8], cx: &mut Cx<'_, '_>) {
        let mut rest = self.continue_split(header, pipe, data, cx);
        let is_whole = rest.len() == data.len();
        // Like Suricata, give data that is not DCERPC a transaction to raise its event on.
        let mut next = Pdu::parse(rest).filter(|pdu| (is_whole && pdu.kind != pdu::REQUEST) || pdu.is_plausible());
        if is_whole && next.is_none() {
            raise("malformed_data", cx);
        }
        while let Some(pdu) = next {
            self.pipe_message(header, pipe, &pdu, cx);
            rest = rest.get(Pdu::HEADER + pdu.body.len()..).unwrap_or_default();
            next = Pdu::parse(rest).filter(|next| next.is_plausible() && !cx.txs.is_over_limit());
        }
    }

    /// Gives a split message its share of `data`, and returns the rest.
    fn continue_split<'a>(&mut self, header: &Header, pipe: Handle, data: &'a [u8], cx: &mut Cx<'_, '_>) -> &'a [u8] {
        let direction = cx.direction;
        let Some(split) = self.split[direction].take_if(|split| split.pipe == pipe) else { return data };
        let (share, rest) = data.split_at(split.left.min(data.len()));
        let left = split.left - share.len();
        self.split[direction] = (left > 0).then_some(Split { left, ..split });
        if let Some(tx) = cx.txs.get_mut(split.tx)
            && let Detail::Call(call) = &mut tx.detail
            && let Some(half) = &mut call.halves[direction]
        {
            half.extend(share, cx.config.max_stub_size);
            tx.status = header.is_response.then_some(header.status).or(tx.status);
            if left == 0 && split.is_last_fragment {
                tx.done[direction] = true;
            }
        }
        rest
    }

    fn pipe_message(&mut self, header: &Header, pipe: Handle, pdu: &Pdu<'_>, cx: &mut Cx<'_, '_>) {
        let direction = cx.direction;
        let continues = direction == ToClient || (pdu.kind == pdu::REQUEST && !pdu.is_first_fragment());
        let is_its = |tx: &Tx<Exchange>| {
            let same_place = tx.session == header.session && (tx.tree == header.tree || header.tree == 0);
            continues && same_place && !tx.done[direction] && tx.call().is_some_and(|call| call.id == pdu.call_id)
        };
        let tx = cx.txs.find_or_push(is_its, || Exchange {
            done: PerDirection::default(),
            ..Exchange::new(header, self.dialect.clone(), Detail::Call(Box::new(Call::new(pdu.call_id))))
        });
        let Detail::Call(call) = &mut tx.data.detail else { return };
        let has_stub = matches!(pdu.kind, pdu::REQUEST | pdu::RESPONSE);
        let stub = if has_stub { pdu.stub() } else { Some(&[][..]) };
        call.add(direction, pdu.kind, pdu.little_endian(), stub.unwrap_or_default(), cx.config.max_stub_size);
        if stub.and(self.follow_interfaces(call, pdu)).is_none() || !pdu.is_plausible() {
            tx.meta.raise("malformed_data");
        }
        if direction == ToClient {
            tx.status = Some(header.status);
        }
        let left = pdu.length.saturating_sub(Pdu::HEADER + pdu.body.len());
        if has_stub && left > 0 && pdu.is_plausible() {
            self.split[direction] =
                Some(Split { pipe, tx: tx.meta.id, left, is_last_fragment: pdu.is_last_fragment() });
        } else if pdu.is_last_fragment() || !has_stub {
            tx.done[direction] = true;
        }
    }

    fn follow_interfaces(&mut self, call: &mut Call, pdu: &Pdu<'_>) -> Option<()> {
        match pdu.kind {
            pdu::REQUEST if call.context.is_none() => {
                let (context, opnum) = pdu.target()?;
                (call.context, call.opnum, call.interfaces) = (Some(context), opnum, self.interfaces.clone());
            }
            pdu::BIND => {
                call.interfaces = Interfaces::of(&pdu.offers()?);
                self.interfaces = call.interfaces.clone();
            }
            pdu::BIND_ACK if call.kind(ToServer) == Some(pdu::BIND) => {
                call.interfaces.answer(pdu)?;
                self.interfaces = call.interfaces.clone();
            }
            _ => {}
        }
        Some(())
    }
}
