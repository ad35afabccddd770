//! Footers from Dremio, which put a list of its own under the field number that Parquet later gave to
//! `bloom_filter_length`.
//!
//! Thrift's own readers pass over a field of the wrong type. No version of the `parquet` crate does, so
//! the list is given a number that means nothing.

/// The field numbers that lead to the list: the row groups, their columns, a column's metadata, the list.
const PATH: [i64; 4] = [4, 1, 3, 15];
/// Types in Thrift's compact protocol.
const LIST: u8 = 9;
const STRUCT: u8 = 12;
const MOST_DEPTH: usize = 16;

/// A copy of the footer without the fault, if it has it.
pub fn mended(footer: &[u8]) -> Option<Vec<u8>> {
    let mut walk = Walk { footer, at: 0, path: Vec::new(), lists: Vec::new() };
    walk.skip(STRUCT, 0)?;
    let mut mended = footer.to_vec();
    // The high half of a field's first byte is the step from the last field's number, and this is the longest.
    walk.lists.iter().for_each(|&at| mended[at] |= 0xf0);
    (!walk.lists.is_empty()).then_some(mended)
}

struct Walk<'a> {
    footer: &'a [u8],
    at: usize,
    /// The numbers of the fields that `at` is inside.
    path: Vec<i64>,
    /// Where each of Dremio's lists starts.
    lists: Vec<usize>,
}

impl Walk<'_> {
    fn byte(&mut self) -> Option<u8> {
        let byte = *self.footer.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0u64;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value as usize);
            }
        }
        None
    }

    /// Passes over one value. It gives up on any form that Dremio's footers do not have.
    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MOST_DEPTH => return None,
            // A boolean, a byte, an integer, and then a string.
            1 | 2 => {}
            3 => _ = self.byte()?,
            4..=6 => _ = self.varint()?,
            8 => self.at = self.varint()?.checked_add(self.at)?,
            LIST => {
                let header = self.byte().filter(|header| header & 0xf > 2)?;
                let count = if header >> 4 == 0xf { self.varint()? } else { usize::from(header >> 4) };
                (0..count).try_for_each(|_| self.skip(header & 0xf, depth + 1))?;
            }
            STRUCT => {
                let mut number = 0;
                while let header @ 1.. = self.byte()? {
                    number += i64::from(Some(header >> 4).filter(|&step| step > 0)?);
                    self.path.push(number);
                    if self.path == PATH && header & 0xf == LIST {
                        self.lists.push(self.at - 1);
                    }
                    self.skip(header & 0xf, depth + 1)?;
                    self.path.pop();
                }
            }
            _ => return None,
        }
        Some(())
    }
}
