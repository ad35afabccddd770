//! LAS and LAZ: the input's points and records byte for byte, with the cluster as an extra-bytes attribute.

use std::io::{Seek, Write};

use anyhow::{Context, Result, ensure};
use las::raw::Vlr;
use las::raw::header::Evlr;
use las::raw::vlr::RecordLength;
use laz::las::Point4;
use laz::{LazItem, LazItemRecordBuilder, LazItemType, LazVlr, LazVlrBuilder, ParLasZipCompressor};

use super::Labelled;
use crate::input::las::{
    DESCRIPTOR_NAME, DESCRIPTOR_SIZE, EXTRA_BYTES, LASZIP, LasFile, VlrKind, is_kind, write_header,
};

/// The extra-bytes types of a signed integer and a float, of 32 bits each.
const LONG: u8 = 6;
const FLOAT: u8 = 9;
/// Records that locate compressed chunks, and so are wrong once the points are written again.
const STALE: [VlrKind; 4] = [LASZIP, ("copc", 1), ("copc", 1000), ("LAStools", 30)];
/// Points are compressed this many at a time for each thread, which is two of LASzip's chunks.
const POINTS_A_THREAD: usize = 100_000;

pub fn check(file: &LasFile) -> Result<()> {
    ensure!(
        file.header.point_data_record_length <= u16::MAX - 8,
        "its points have no room for another attribute"
    );
    Ok(())
}

fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0))
}

fn descriptor(data_type: u8, name: &str, description: &str) -> [u8; DESCRIPTOR_SIZE] {
    let mut bytes = [0; DESCRIPTOR_SIZE];
    bytes[2] = data_type;
    bytes[DESCRIPTOR_NAME].copy_from_slice(&padded::<32>(name));
    bytes[160..].copy_from_slice(&padded::<32>(description));
    bytes
}

fn new_record((user, record_id): VlrKind, description: &str, data: Vec<u8>) -> Vlr {
    Vlr { user_id: padded(user), record_id, description: padded(description), data, ..Vlr::default() }
}

/// The compression for this point format with `extra` more bytes.
fn compression(format: u8, extra: u16) -> Result<LazVlr> {
    let mut items = LazItemRecordBuilder::default_for_point_format_id(format, extra)?;
    // The `laz` crate calls its wave packets version 2, which LASzip refuses. They are the same as version 1.
    let wave_packet =
        |items: &[LazItem]| items.iter().position(|item| item.item_type() == LazItemType::WavePacket13);
    let first_versions = LazItemRecordBuilder::version_1_of::<Point4>(0);
    if let Some((at, first_at)) = wave_packet(&items).zip(wave_packet(&first_versions)) {
        items[at] = first_versions[first_at];
    }
    Ok(LazVlrBuilder::new(items).build())
}

fn write_record(vlr: &Vlr, is_extended: bool, out: &mut impl Write) -> Result<()> {
    let data = vlr.data.clone();
    let length = match is_extended {
        true => RecordLength::Evlr(data.len() as u64),
        false => RecordLength::Vlr(data.len().try_into().context("it has too many extra attributes")?),
    };
    Ok(Vlr { record_length_after_header: length, data, ..*vlr }.write_to(out)?)
}

pub(super) fn write(
    rows: &Labelled,
    file: &LasFile,
    compresses: bool,
    out: &mut (impl Write + Seek + Send + Sync),
) -> Result<()> {
    let mut header = file.header.clone();
    let format = header.point_data_record_format & 0x3f;
    header.point_data_record_format = format | if compresses { 0x80 } else { 0 };
    header.point_data_record_length += if rows.probabilities.is_some() { 8 } else { 4 };
    let extra = header.point_data_record_length - las::point::Format::new(format)?.len();

    // Readers find an attribute by adding up those before it, so bytes that nothing describes need an entry.
    let mut described = file.descriptors.clone();
    for at in 0..file.undescribed {
        described.extend(descriptor(1, &format!("undescribed_{at}"), ""));
    }
    described.extend(descriptor(LONG, rows.names.cluster(), "-1 is noise, -2 is skipped"));
    if let Some(name) = rows.names.probability() {
        described.extend(descriptor(FLOAT, name, "how firmly it is in its cluster"));
    }
    let is_current = |vlr: &&Vlr| !STALE.iter().any(|&kind| is_kind(vlr, kind)) && !is_kind(vlr, EXTRA_BYTES);
    let mut evlrs: Vec<(Option<u64>, &Vlr)> =
        file.evlrs.iter().map(|(at, vlr)| (Some(*at), vlr)).filter(|(_, vlr)| is_current(vlr)).collect();
    // One record describes all the attributes, since readers look at only one.
    let extra_bytes = new_record(EXTRA_BYTES, "Extra bytes", described);
    let mut added = Vec::new();
    if extra_bytes.data.len() > u16::MAX.into() && header.version.minor >= 4 {
        evlrs.push((None, &extra_bytes));
    } else {
        added.push(&extra_bytes);
    }
    let laszip = compresses.then(|| compression(format, extra)).transpose()?;
    let mut laszip_record = new_record(LASZIP, LazVlr::DESCRIPTION, Vec::new());
    if let Some(laszip) = &laszip {
        laszip.write_to(&mut laszip_record.data)?;
        added.push(&laszip_record);
    }

    write_header(&header, out)?;
    header.number_of_variable_length_records = 0;
    for vlr in file.vlrs.iter().filter(is_current).chain(added) {
        write_record(vlr, false, out)?;
        header.number_of_variable_length_records += 1;
    }
    out.write_all(&file.padding)?;
    header.offset_to_point_data = out.stream_position()?.try_into()?;
    if let Some(laszip) = laszip {
        let mut compressor = ParLasZipCompressor::new(&mut *out, laszip)?;
        compressor.reserve_offset_to_chunk_table()?;
        for_each_run(rows, file, |points| compressor.compress_many(points))?;
        compressor.done()?;
    } else {
        for_each_run(rows, file, |points| out.write_all(points))?;
    }

    let start_of_first_evlr = out.seek(std::io::SeekFrom::End(0))?;
    header.evlr =
        (!evlrs.is_empty()).then_some(Evlr { start_of_first_evlr, number_of_evlrs: evlrs.len() as u32 });
    for (old_position, vlr) in evlrs {
        if file.header.start_of_waveform_data_packet_record == old_position && old_position.is_some() {
            header.start_of_waveform_data_packet_record = Some(out.stream_position()?);
        }
        write_record(vlr, true, out)?;
    }
    out.rewind()?;
    write_header(&header, out)
}

/// Hands over the points in order, each followed by its new attributes.
fn for_each_run(
    rows: &Labelled,
    file: &LasFile,
    mut store: impl FnMut(&[u8]) -> std::io::Result<()>,
) -> Result<()> {
    let (stride, step) =
        (file.header.point_data_record_length.into(), POINTS_A_THREAD * rayon::current_num_threads());
    let (mut points, mut run) = (file.records.bytes.chunks_exact(stride), Vec::new());
    for first in (0..rows.labels.len()).step_by(step) {
        rows.progress.show("writing", first as f64 / rows.labels.len() as f64);
        run.clear();
        for (row, point) in (first..rows.labels.len().min(first + step)).zip(&mut points) {
            run.extend(point);
            rows.push_attributes(row, &mut run);
        }
        store(&run)?;
    }
    Ok(())
}
