//! LAS and LAZ. Point records stay raw, so that they can be written back byte for byte.

mod compressed;
mod layout;

use std::io::{Cursor, Read, Write};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use las::Version;
use las::point::Format;
use las::raw::{Header, Vlr};
use laz::LazVlr;

use self::layout::Layout;
use super::crs::{self, Crs};
use super::records::Records;
use super::table::Shape;
use crate::panics::decoding;

/// A kind of variable-length record: its user id and record id.
pub type VlrKind = (&'static str, u16);
pub const EXTRA_BYTES: VlrKind = ("LASF_Spec", 4);
pub const LASZIP: VlrKind = (LazVlr::USER_ID, LazVlr::RECORD_ID);
const WKT: VlrKind = ("LASF_Projection", 2112);
const GEOTIFF_KEYS: VlrKind = ("LASF_Projection", 34735);
/// The size of one attribute's description in the extra-bytes record.
pub const DESCRIPTOR_SIZE: usize = 192;
/// Where such a description has the attribute's name.
pub const DESCRIPTOR_NAME: std::ops::Range<usize> = 4..36;
/// Where the header has the major and the minor version.
const VERSION_BYTES: std::ops::Range<usize> = 24..26;
/// The `las` crate knows no later version. LAS 1.5 only adds fields at the end of the header, which the
/// crate keeps as padding, so a 1.5 header goes through the crate as this version.
const LATEST_KNOWN: Version = Version { major: 1, minor: 4 };
/// Bits of the header's global encoding.
const HAS_WAVEFORMS_INSIDE: u16 = 1 << 1;
const PREFERS_WKT: u16 = 1 << 4;

pub struct LasFile {
    pub header: Header,
    pub vlrs: Vec<Vlr>,
    /// The bytes between the last VLR and the points.
    pub padding: Bytes,
    /// The extended records, each with its position in the file.
    pub evlrs: Vec<(u64, Vlr)>,
    /// The descriptions of the extra attributes, from all the records that have any.
    pub descriptors: Vec<u8>,
    /// The bytes at the end of each point that nothing describes.
    pub undescribed: usize,
    pub records: Records,
}

pub fn is_kind(vlr: &Vlr, (user, id): VlrKind) -> bool {
    vlr.record_id == id && text(&vlr.user_id) == user
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

fn read_header(file: &[u8]) -> Result<Header> {
    let (start, rest) = file.split_at_checked(VERSION_BYTES.end).context("the file is cut short")?;
    let version = Version::new(start[VERSION_BYTES.start], start[VERSION_BYTES.start + 1]);
    let known = version.min(LATEST_KNOWN);
    let start = [&start[..VERSION_BYTES.start], &[known.major, known.minor]].concat();
    let header = decoding(|| Header::read_from(start.as_slice().chain(rest)))?;
    ensure!(
        version.major == 1 && version.minor <= 5,
        "its version is {version}, and only 1.0 to 1.5 are known"
    );
    Ok(Header { version, ..header })
}

pub fn write_header(header: &Header, out: &mut impl Write) -> Result<()> {
    let mut bytes = Vec::new();
    Header { version: header.version.min(LATEST_KNOWN), ..header.clone() }.write_to(&mut bytes)?;
    bytes[VERSION_BYTES].copy_from_slice(&[header.version.major, header.version.minor]);
    Ok(out.write_all(&bytes)?)
}

/// The file's coordinate system, and a note if it has one that cannot be read.
fn read_crs(header: &Header, wkt: Option<&Vlr>, keys: Option<&Vlr>) -> (Crs, Option<String>) {
    let keys = keys.map(|vlr| Crs::from_geotiff(&vlr.data)).unwrap_or_default();
    match wkt.map_or(Ok(Crs::default()), |vlr| Crs::from_text(&text(&vlr.data))) {
        Ok(wkt) if header.global_encoding & PREFERS_WKT != 0 => (wkt.or(keys), None),
        Ok(wkt) => (keys.or(wkt), None),
        Err(error) => (keys, (keys == Crs::default()).then(|| crs::unreadable(&error))),
    }
}

impl LasFile {
    pub fn new(bytes: Bytes) -> Result<Self> {
        let cut_short = "the file is cut short";
        let header = read_header(&bytes).context("it is not a valid LAS or LAZ file")?;
        let mut cursor = Cursor::new(&bytes[..]);
        cursor.set_position(header.header_size.max(header.version.header_size()).into());
        let vlrs = (0..header.number_of_variable_length_records).map(|_| Vlr::read_from(&mut cursor, false));
        let vlrs: Vec<Vlr> = vlrs.collect::<Result<_, _>>().context(cut_short)?;
        let first_point = header.offset_to_point_data as usize;
        let padding = bytes.slice_ref(bytes.get(cursor.position() as usize..first_point).context(cut_short)?);

        // LAS 1.3 has one extended record at most, which holds waveforms.
        let waveforms = header
            .start_of_waveform_data_packet_record
            .filter(|_| header.global_encoding & HAS_WAVEFORMS_INSIDE != 0);
        let extended = header.evlr.map(|evlr| (evlr.start_of_first_evlr, evlr.number_of_evlrs));
        let (start, count) = extended.or(waveforms.map(|start| (start, 1))).unwrap_or_default();
        cursor.set_position(start);
        let mut evlrs = Vec::new();
        for _ in 0..count {
            // The length is checked first, since the parser allocates whatever it says.
            let at = cursor.position();
            let length = bytes.get(at.saturating_add(20) as usize..).and_then(<[u8]>::first_chunk);
            ensure!(length.is_some_and(|&length| u64::from_le_bytes(length) < bytes.len() as u64), cut_short);
            evlrs.push((at, Vlr::read_from(&mut cursor, true).context(cut_short)?));
        }

        let format = Format::new(header.point_data_record_format)?;
        let stride = usize::from(header.point_data_record_length);
        let rows = header.large_file.map_or(0, |large| large.number_of_point_records as usize);
        let rows = rows.max(header.number_of_point_records as usize);
        ensure!(rows <= corescan::MAX_ROWS, corescan::Error::TooManyRows(rows));
        let mut layout = Layout { fields: Vec::new(), end: 0, stride };
        layout.add_standard(&header, format);
        let all = || vlrs.iter().chain(evlrs.iter().map(|(_, vlr)| vlr));
        let find = |kind| all().find(|vlr| is_kind(vlr, kind));
        let (crs, crs_note) = read_crs(&header, find(WKT), find(GEOTIFF_KEYS));
        layout.fields.iter_mut().zip(crs.units()).for_each(|(field, unit)| field.unit = unit);
        // LAS 1.0 has no flags: those bits are part of its class.
        let withheld_flag = layout.fields.iter().position(|field| field.name == "withheld");
        let withheld_flag = withheld_flag.filter(|_| header.version.minor > 0);
        let descriptors = layout.add_extras(all().filter(|vlr| is_kind(vlr, EXTRA_BYTES)));
        let undescribed =
            stride.checked_sub(layout.end).context("its points are shorter than their attributes")?;
        let end = evlrs.first().map_or(bytes.len(), |&(at, _)| at as usize);
        let stored = bytes.get(first_point..end.max(first_point)).context(cut_short)?;
        // A LAZ file with no points may lack a chunk table, but then it has no room for a point either.
        let data = if format.is_compressed && (rows > 0 || stored.len() >= stride) {
            let laszip = find(LASZIP).context("its LASzip record is missing")?;
            let points = compressed::decompress(&bytes, first_point, &laszip.data, rows, stride);
            points.context("its compressed points are damaged or cut short")?.into()
        } else {
            bytes.slice_ref(stored)
        };
        ensure!(data.len() >= rows * stride, "the file ends before the last of its {rows} points");
        let mut records = Records::new(data, rows, layout.fields, Shape::Cloud)?;
        records.withheld_flag = withheld_flag;
        records.notes.extend(crs_note);
        Ok(Self { header, vlrs, padding, evlrs, descriptors, undescribed, records })
    }
}
