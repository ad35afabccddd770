//! LAS and LAZ. Point records stay raw, so that they can be written back byte for byte.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use las::point::Format;
use las::raw::{Header, Vlr};
use laz::LazVlr;

use super::records::Scalar::{Float, Signed, Unsigned};
use super::records::{Field, Records, Scalar};
use super::{Shape, element_name};
use crate::panics::decoding;

/// A kind of variable-length record: its user id and record id.
pub type VlrKind = (&'static str, u16);
pub const EXTRA_BYTES: VlrKind = ("LASF_Spec", 4);
pub const LASZIP: VlrKind = (LazVlr::USER_ID, LazVlr::RECORD_ID);
/// The size of one attribute's description in the extra-bytes record.
pub const DESCRIPTOR: usize = 192;

pub struct LasFile {
    pub header: Header,
    pub vlrs: Vec<Vlr>,
    /// The bytes between the last VLR and the points.
    pub padding: Bytes,
    /// The extended records, each with its position in the file.
    pub evlrs: Vec<(u64, Vlr)>,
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

impl LasFile {
    pub fn new(bytes: Bytes) -> Result<Self> {
        let cut_short = "the file is cut short";
        let mut cursor = Cursor::new(&bytes[..]);
        let header =
            decoding(|| Header::read_from(&mut cursor)).context("it is not a valid LAS or LAZ file")?;
        let vlrs = (0..header.number_of_variable_length_records).map(|_| Vlr::read_from(&mut cursor, false));
        let vlrs: Vec<Vlr> = vlrs.collect::<Result<_, _>>().context(cut_short)?;
        let first_point = header.offset_to_point_data as usize;
        let padding = bytes.slice_ref(bytes.get(cursor.position() as usize..first_point).context(cut_short)?);

        // LAS 1.3 has one extended record at most, for waveforms, and bit 1 says that it is in this file.
        let waveforms =
            header.start_of_waveform_data_packet_record.filter(|_| header.global_encoding & 2 != 0);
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
        if let Some(extra) = all().find(|vlr| is_kind(vlr, EXTRA_BYTES)) {
            extra.data.as_chunks().0.iter().for_each(|descriptor| layout.add_extra(descriptor));
        }
        let undescribed =
            stride.checked_sub(layout.end).context("its points are shorter than their attributes")?;
        let data = if format.is_compressed && rows > 0 {
            let laszip = all().find(|vlr| is_kind(vlr, LASZIP)).context("its LASzip record is missing")?;
            let points = super::laz::decompress(&bytes, first_point, &laszip.data, rows, stride);
            points.context("its compressed points are damaged or cut short")?.into()
        } else {
            let end = evlrs.first().map_or(bytes.len(), |&(at, _)| at as usize);
            bytes.slice(first_point..end.max(first_point))
        };
        ensure!(data.len() >= rows * stride, "the file ends before the last of its {rows} points");
        let records = Records::new(data, rows, layout.fields, Shape::Cloud)?;
        Ok(Self { header, vlrs, padding, evlrs, undescribed, records })
    }
}

/// The fields of a point record, as the LAS 1.4 specification lays them out.
struct Layout {
    fields: Vec<Field>,
    end: usize,
    stride: usize,
}

impl Layout {
    fn add(&mut self, name: &str, scalar: Scalar) -> &mut Field {
        self.end += scalar.size();
        self.fields.push_mut(Field::new(name, scalar, self.end - scalar.size(), self.stride))
    }

    fn add_all(&mut self, names: &[&str], scalar: Scalar) {
        for name in names {
            self.add(name, scalar);
        }
    }

    /// One byte, divided from its lowest bit up.
    fn add_bits(&mut self, widths: &[(&str, u32)]) {
        let mut bit = 0;
        for &(name, width) in widths {
            self.add(name, Unsigned(1)).bits = Some(bit..bit + width);
            (bit, self.end) = (bit + width, self.end - 1);
        }
        self.end += 1;
    }

    fn add_standard(&mut self, header: &Header, format: Format) {
        self.add("x", Signed(4)).transform = Some((header.x_scale_factor, header.x_offset));
        self.add("y", Signed(4)).transform = Some((header.y_scale_factor, header.y_offset));
        self.add("z", Signed(4)).transform = Some((header.z_scale_factor, header.z_offset));
        self.add("intensity", Unsigned(2));
        let returns = |width| [("return_number", width), ("number_of_returns", width)];
        let flags = [("synthetic", 1), ("key_point", 1), ("withheld", 1)];
        let scan = [("scan_direction_flag", 1), ("edge_of_flight_line", 1)];
        if format.is_extended {
            self.add_bits(&returns(4));
            self.add_bits(&[&flags[..], &[("overlap", 1), ("scanner_channel", 2)], &scan].concat());
            self.add_all(&["classification", "user_data"], Unsigned(1));
            self.add("scan_angle", Signed(2));
        } else {
            self.add_bits(&[returns(3), scan].concat());
            self.add_bits(&[&[("classification", 5)], &flags[..]].concat());
            self.add("scan_angle_rank", Signed(1));
            self.add("user_data", Unsigned(1));
        }
        self.add("point_source_id", Unsigned(2));
        if format.has_gps_time {
            self.add("gps_time", Float(8));
        }
        if format.has_color {
            self.add_all(&["red", "green", "blue"], Unsigned(2));
        }
        if format.has_nir {
            self.add("nir", Unsigned(2));
        }
        if format.has_waveform {
            self.add("wavepacket_index", Unsigned(1));
            self.add("wavepacket_offset", Unsigned(8));
            self.add("wavepacket_size", Unsigned(4));
            self.add_all(&["return_point_wave_location", "x_t", "y_t", "z_t"], Float(4));
        }
    }

    fn add_extra(&mut self, descriptor: &[u8; DESCRIPTOR]) {
        let (data_type, options, name) =
            (usize::from(descriptor[2]), descriptor[3], text(&descriptor[4..36]));
        // Type 0 is `options` plain bytes. Types 1 to 10 are numbers; 11 to 30 are pairs and triples of them.
        let (scalar, count) = match data_type.checked_sub(1).map(|index| (index % 10, index / 10 + 1)) {
            None => (Unsigned(1), usize::from(options)),
            Some((index @ 8.., count)) => (Float(4 << (index - 8)), count),
            Some((index, count)) if index % 2 == 0 => (Unsigned(1 << (index / 2)), count),
            Some((index, count)) => (Signed(1 << (index / 2)), count),
        };
        for at in 0..count {
            let given = |flag: u8, start: usize| {
                let bytes = descriptor.get(start + 8 * at..)?.first_chunk()?;
                (data_type != 0 && options & flag != 0).then_some(f64::from_le_bytes(*bytes))
            };
            let (scale, offset) = (given(8, 112), given(16, 136));
            self.add(&element_name(&name, at, count), scalar).transform =
                scale.or(offset).map(|_| (scale.unwrap_or(1.0), offset.unwrap_or(0.0)));
        }
    }
}
