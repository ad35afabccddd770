//! The Arrow schema that many writers keep in a Parquet footer, for the types that Parquet itself lacks.
//!
//! Polars puts types there that the `arrow` crates refuse, such as Int128, so this works on the encoded form.

use arrow_ipc::{KeyValue, KeyValueArgs, Message, MessageArgs, MessageHeader, Schema, SchemaArgs};
use base64::prelude::{BASE64_STANDARD, Engine};
use flatbuffers::{FlatBufferBuilder, WIPOffset};

/// What opens an Arrow message. Its length follows.
const MARKER: [u8; 4] = [0xff; 4];

pub struct ArrowTypes(Vec<u8>);

impl ArrowTypes {
    pub fn decode(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        let message = bytes.strip_prefix(&MARKER).and_then(|rest| rest.get(4..)).unwrap_or(&bytes);
        Some(Self(message.to_vec()))
    }

    fn schema(&self) -> Option<Schema<'_>> {
        arrow_ipc::root_as_message(&self.0).ok()?.header_as_schema()
    }

    /// Each field that holds 128-bit integers, and whether they have a sign.
    pub fn wide_integers(&self) -> Vec<(usize, bool)> {
        let fields = self.schema().and_then(|schema| schema.fields()).into_iter().flatten().enumerate();
        let integers = fields.filter_map(|(at, field)| Some((at, field.type_as_int()?)));
        integers.filter(|(_, int)| int.bitWidth() == 128).map(|(at, int)| (at, int.is_signed())).collect()
    }

    /// The encoded schema with the fields of `added` after its own. `update` gives each metadata key's new
    /// value from its old one, or `None` to drop it.
    pub fn extended(
        &self,
        added: &arrow_schema::Schema,
        update: impl Fn(&str, &str) -> Option<String>,
    ) -> Option<String> {
        let added = Self::decode(&parquet::arrow::encode_arrow_schema(added))?;
        let mut builder = FlatBufferBuilder::new();
        let fields = [self.copy_fields(&mut builder)?, added.copy_fields(&mut builder)?].concat();
        let mut pairs = Vec::new();
        for pair in self.schema()?.custom_metadata().into_iter().flatten() {
            let key = pair.key()?;
            if let Some(value) = update(key, pair.value()?) {
                let [key, value] = [key, &value].map(|text| Some(builder.create_string(text)));
                pairs.push(KeyValue::create(&mut builder, &KeyValueArgs { key, value }));
            }
        }
        let (fields, custom_metadata) =
            (Some(builder.create_vector(&fields)), Some(builder.create_vector(&pairs)));
        let schema =
            Schema::create(&mut builder, &SchemaArgs { fields, custom_metadata, ..Default::default() });
        let message = MessageArgs {
            version: arrow_ipc::MetadataVersion::V5,
            header_type: MessageHeader::Schema,
            header: Some(schema.as_union_value()),
            ..Default::default()
        };
        let message = Message::create(&mut builder, &message);
        builder.finish(message, None);
        let length = u32::try_from(builder.finished_data().len()).ok()?.to_le_bytes();
        Some(BASE64_STANDARD.encode([&MARKER, &length, builder.finished_data()].concat()))
    }

    /// Copies the whole message into `builder`, and returns where its fields then are. Offsets in a
    /// flatbuffer are relative, so the fields are as valid in their new place.
    fn copy_fields<'a>(
        &self,
        builder: &mut FlatBufferBuilder<'a>,
    ) -> Option<Vec<WIPOffset<arrow_ipc::Field<'a>>>> {
        let fields = self.schema()?.fields()?;
        // As words of 8 bytes, the copy keeps every value aligned.
        let word =
            |bytes: &[u8]| u64::from_le_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
        let copy = builder.create_vector(&Vec::from_iter(self.0.chunks(8).map(word)));
        // A builder counts from the end of its buffer, and a vector opens with its length.
        let start = copy.value() - size_of::<u32>() as u32;
        Some(fields.iter().map(|field| WIPOffset::new(start - field._tab.loc() as u32)).collect())
    }
}
