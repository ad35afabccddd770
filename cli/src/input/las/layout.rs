//! Where each attribute lies in a LAS point.

use std::collections::HashSet;

use las::point::Format;
use las::raw::{Header, Vlr};

use super::{DESCRIPTOR_NAME, DESCRIPTOR_SIZE, text};
use crate::input::records::Scalar::{Float, Signed, Unsigned};
use crate::input::records::{Field, Scalar};
use crate::input::table::element_name;

/// The fields of a point record, as the LAS 1.4 specification lays them out.
pub struct Layout {
    pub fields: Vec<Field>,
    /// The bytes of a point that the fields so far take up.
    pub end: usize,
    pub stride: usize,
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

    pub fn add_standard(&mut self, header: &Header, format: Format) {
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

    /// Adds the attributes that these extra-bytes records describe, and returns their descriptions.
    ///
    /// There should be one record, but some programs add another for each new attribute. Others write all
    /// the attributes again.
    pub fn add_extras<'a>(&mut self, records: impl Iterator<Item = &'a Vlr>) -> Vec<u8> {
        let mut described: Vec<&[u8; DESCRIPTOR_SIZE]> = Vec::new();
        let mut earlier_names = HashSet::new();
        for record in records {
            if self.end >= self.stride && !described.is_empty() {
                break;
            }
            let all = record.data.as_chunks::<DESCRIPTOR_SIZE>().0;
            for descriptor in
                all.iter().filter(|descriptor| !earlier_names.contains(&descriptor[DESCRIPTOR_NAME]))
            {
                self.add_extra(descriptor);
                described.push(descriptor);
            }
            earlier_names.extend(all.iter().map(|descriptor| &descriptor[DESCRIPTOR_NAME]));
        }
        described.into_iter().flatten().copied().collect()
    }

    fn add_extra(&mut self, descriptor: &[u8; DESCRIPTOR_SIZE]) {
        // The bit of `options` that says that a value is given, and where the value is.
        const NO_DATA: (u8, usize) = (1, 40);
        const SCALE: (u8, usize) = (8, 112);
        const OFFSET: (u8, usize) = (16, 136);
        let (data_type, options, name) =
            (usize::from(descriptor[2]), descriptor[3], text(&descriptor[DESCRIPTOR_NAME]));
        // Type 0 is `options` plain bytes. Types 1 to 10 are numbers; 11 to 30 are pairs and triples of them.
        let (scalar, count) = match data_type.checked_sub(1).map(|index| (index % 10, index / 10 + 1)) {
            None => (Unsigned(1), usize::from(options)),
            Some((index @ 8.., count)) => (Float(4 << (index - 8)), count),
            Some((index, count)) if index % 2 == 0 => (Unsigned(1 << (index / 2)), count),
            Some((index, count)) => (Signed(1 << (index / 2)), count),
        };
        for at in 0..count {
            let given = |(flag, start): (u8, usize)| {
                let bytes = descriptor.get(start + 8 * at..)?.first_chunk()?;
                (data_type != 0 && options & flag != 0).then_some(u64::from_le_bytes(*bytes))
            };
            let [scale, offset] = [SCALE, OFFSET].map(|place| given(place).map(f64::from_bits));
            let field = self.add(&element_name(&name, at, count), scalar);
            field.transform = scale.or(offset).map(|_| (scale.unwrap_or(1.0), offset.unwrap_or(0.0)));
            // The description widens the value to 64 bits.
            field.no_data = given(NO_DATA).map(|bits| match scalar {
                Float(4) => (f64::from_bits(bits) as f32).to_bits().into(),
                _ => bits,
            });
        }
    }
}
