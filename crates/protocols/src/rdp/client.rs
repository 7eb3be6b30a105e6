//! What a client says of itself in the data blocks of its connect request.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use crate::Record;
use crate::code_table::CodeTable;
use crate::field::name_of;
use crate::framing::Reader;

const CORE_BLOCK: u16 = 0xc001;
const NETWORK_BLOCK: u16 = 0xc003;

/// The language tags of Windows locale identifiers (MS-LCID).
static LOCALES: LazyLock<CodeTable> = LazyLock::new(|| CodeTable::parse(include_str!("locales.txt")));

const VERSIONS: &[(&str, u32)] = &[
    ("v4", 0x8_0001),
    ("v5", 0x8_0004),
    ("v10.0", 0x8_0005),
    ("v10.1", 0x8_0006),
    ("v10.2", 0x8_0007),
    ("v10.3", 0x8_0008),
    ("v10.4", 0x8_0009),
    ("v10.5", 0x8_000a),
    ("v10.6", 0x8_000b),
    ("v10.7", 0x8_000c),
];
const BUILDS: &[(&str, u32)] = &[
    ("Windows NT 3.1", 528),
    ("Windows NT 3.5", 807),
    ("Windows NT 3.51", 1057),
    ("Windows NT 4.0", 1381),
    ("Windows 2000", 2195),
    ("Windows XP", 2600),
    ("Windows Server 2003", 3790),
    ("Windows Vista RTM", 6000),
    ("Windows Vista SP1", 6001),
    ("Windows Vista SP2", 6002),
    ("Windows 7 RTM", 7600),
    ("Windows 7 SP1", 7601),
    ("Windows 8", 9200),
    ("Windows 8.1", 9600),
    ("Windows 10 TH1", 10240),
    ("Windows 10 TH2", 10586),
    ("Windows 10 RS1", 14393),
    ("Windows 10 RS2", 15063),
    ("Windows 10 RS3", 16299),
    ("Windows 10 RS4", 17134),
    ("Windows 10 RS5", 17763),
];
const KEYBOARDS: &[(&str, u32)] =
    &[("xt", 1), ("ico", 2), ("at", 3), ("enhanced", 4), ("1050", 5), ("9140", 6), ("jp", 7)];
const CAPABILITIES: &[(&str, u16)] = &[
    // Suricata's spelling.
    ("support_errinfo_pdf", 0x001),
    ("want_32bpp_session", 0x002),
    ("support_statusinfo_pdu", 0x004),
    ("strong_asymmetric_keys", 0x008),
    ("valid_connection_type", 0x020),
    ("support_monitor_layout_pdu", 0x040),
    ("support_netchar_autodetect", 0x080),
    ("support_dynvc_gfx_protocol", 0x100),
    ("support_dynamic_time_zone", 0x200),
    ("support_heartbeat_pdu", 0x400),
];
const CONNECTIONS: &[(&str, u8)] = &[
    ("modem", 1),
    ("low_broadband", 2),
    ("satellite", 3),
    ("high_broadband", 4),
    ("wan", 5),
    ("lan", 6),
    ("autodetect", 7),
];
/// Bits per pixel. The two older fields give them as a position in this list, counted from [`FIRST_DEPTH_CODE`].
const DEPTHS: [u16; 5] = [4, 8, 15, 16, 24];
const FIRST_DEPTH_CODE: u16 = 0xca00;
const NONZERO: RangeInclusive<u32> = 1..=u32::MAX;
const MILLIMETRES: RangeInclusive<u32> = 10..=10_000;

pub fn write(blocks: &[u8], out: &mut Record<'_>) {
    if let Some(core) = block(blocks, CORE_BLOCK) {
        out.object("client", |out| {
            // The block may end after any of its later fields.
            let _ = write_core(core, out);
            color_depth(core).into_iter().for_each(|depth| out.number("color_depth", depth));
        });
    }
    if let Some((count, list)) = block(blocks, NETWORK_BLOCK).and_then(<[u8]>::split_first_chunk) {
        let channels = list.chunks_exact(12).take(u32::from_le_bytes(*count) as usize);
        let names = channels.filter_map(|channel| channel[..8].split(|&byte| byte == 0).next());
        out.unless_empty(|out| out.array("channels", |out| names.for_each(|name| out.text("", name))));
    }
}

fn block(blocks: &[u8], wanted: u16) -> Option<&[u8]> {
    let mut reader = Reader::new(blocks);
    loop {
        let (kind, length) = reader.u16_le().zip(reader.u16_le())?;
        let body = reader.take(usize::from(length).checked_sub(4)?)?;
        if kind == wanted {
            return Some(body);
        }
    }
}

/// The newest of three fields that holds a valid depth.
fn color_depth(core: &[u8]) -> Option<u16> {
    let field = |at: usize| Reader::new(core.get(at..)?).u16_le();
    let coded = |at: usize| DEPTHS.get(usize::from(field(at)?.checked_sub(FIRST_DEPTH_CODE)?)).copied();
    field(136).filter(|depth| DEPTHS.contains(depth)).or_else(|| coded(128)).or_else(|| coded(8))
}

fn write_core(core: &[u8], out: &mut Record<'_>) -> Option<()> {
    let mut reader = Reader::new(core);
    out.word("version", name_of(VERSIONS, reader.u32_le()?).unwrap_or("unknown"));
    out.number("desktop_width", reader.u16_le()?);
    out.number("desktop_height", reader.u16_le()?);
    let _depth_and_attention_key = reader.take(4)?;
    out.word("keyboard_layout", LOCALES.name(reader.u32_le()?).unwrap_or("unknown"));
    out.word("build", name_of(BUILDS, reader.u32_le()?).unwrap_or("unknown"));
    wide_text("client_name", reader.take(32)?, out);
    name_of(KEYBOARDS, reader.u32_le()?).into_iter().for_each(|name| out.word("keyboard_type", name));
    within("keyboard_subtype", reader.u32_le()?, NONZERO, out);
    within("function_keys", reader.u32_le()?, NONZERO, out);
    wide_text("ime", reader.take(64)?, out);
    let _depth = reader.take(2)?;
    out.number("product_id", reader.u16_le()?);
    within("serial_number", reader.u32_le()?, NONZERO, out);
    let _depths = reader.take(4)?;
    flags("capabilities", CAPABILITIES, reader.u16_le()?, out);
    wide_text("id", reader.take(64)?, out);
    name_of(CONNECTIONS, reader.u8()?).into_iter().for_each(|name| out.word("connection_hint", name));
    let _padding_and_protocol = reader.take(5)?;
    within("physical_width", reader.u32_le()?, MILLIMETRES, out);
    within("physical_height", reader.u32_le()?, MILLIMETRES, out);
    within("desktop_orientation", reader.u16_le()?.into(), 0..=270, out);
    within("scale_factor", reader.u32_le()?, 100..=500, out);
    within("device_scale_factor", reader.u32_le()?, 100..=180, out);
    Some(())
}

/// A number, unless the specification has it ignored.
fn within(key: &str, value: u32, valid: RangeInclusive<u32>, out: &mut Record<'_>) {
    if valid.contains(&value) {
        out.number(key, value);
    }
}

fn wide_text(key: &str, field: &[u8], out: &mut Record<'_>) {
    let units = field.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit));
    let text: Vec<u16> = units.take_while(|&unit| unit != 0).collect();
    if !text.is_empty() {
        out.text(key, String::from_utf16_lossy(&text));
    }
}

/// The names of the bits that are set, if any are.
pub fn flags(key: &str, names: &[(&'static str, u16)], bits: u16, out: &mut Record<'_>) {
    let set = names.iter().filter(|&(_, bit)| bits & bit != 0);
    out.unless_empty(|out| out.array(key, |out| set.for_each(|(name, _)| out.word("", name))));
}
