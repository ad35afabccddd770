//! The register-blocked int8 dot products of the screen, with the threshold fused in.

use fearless_simd::{Bytes, Level, Simd, SimdBase, SimdMask, dispatch};

use crate::runtime::simd::load;

/// Columns in a panel: the bits of a hit mask.
pub(crate) const PANEL: usize = 64;

/// A row to screen. It *hits* the columns whose dot product with it, plus their bias, reaches `floor`.
#[derive(Clone, Copy)]
pub(crate) struct Query {
    pub row: u32,
    pub floor: i32,
}

/// Four signed codes to a word, by row.
pub(super) struct Rows<'a> {
    pub codes: &'a [i32],
    pub words: usize,
}

/// A panel's biases, then its columns' unsigned codes, four to a word, by word.
pub(super) type Panel = [[i32; PANEL]];

/// A query's index, and the columns that it hit.
pub(crate) type Hit = (u32, u64);

/// The largest magnitude of a code. Without a dot-product instruction, two products of a code and
/// an unsigned code (up to twice as large) must fit an i16.
pub(super) fn largest_code(level: Level) -> i32 {
    if has_dot_product(level) { 127 } else { 90 }
}

/// Roughly the cycles that one word of one pair takes, from the instructions that the kernel issues for it.
pub(crate) fn cycles_a_word(level: Level) -> f64 {
    #[cfg(target_arch = "x86_64")]
    if level.as_avx2().is_some() {
        return if has_dot_product(level) { 1.0 / 32.0 } else { 1.0 / 8.0 };
    }
    let _ = level;
    0.5
}

fn has_dot_product(level: Level) -> bool {
    #[cfg(target_arch = "x86_64")]
    if level.as_avx512().is_some() {
        return true;
    }
    let _ = level;
    false
}

/// Appends the hits of `queries` in one panel. A query can appear once for each block of the panel's columns.
pub(super) fn screen(level: Level, rows: &Rows, queries: &[Query], panel: &Panel, hits: &mut Vec<Hit>) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = level.as_avx512() {
        return x86::with_avx512(simd, rows, queries, panel, hits);
    } else if let Some(simd) = level.as_avx2() {
        return x86::with_avx2(simd, rows, queries, panel, hits);
    }
    dispatch!(level, simd => portable(simd, rows, queries, panel, hits));
}

#[inline(always)]
fn portable<S: Simd>(simd: S, rows: &Rows, queries: &[Query], panel: &Panel, hits: &mut Vec<Hit>) {
    blocks::<S, 3, 2>(
        simd,
        rows,
        queries,
        panel,
        hits,
        #[inline(always)]
        |sum, columns, row| {
            let (columns, row): (S::u16s, S::i16s) = (columns.bitcast(), row.bitcast());
            let (even, odd): (S::i16s, S::i16s) = ((columns & 0xff).bitcast(), (columns >> 8).bitcast());
            let pairs: S::i32s = (even * ((row << 8) >> 8) + odd * (row >> 8)).bitcast();
            sum + ((pairs << 16) >> 16) + (pairs >> 16)
        },
    );
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        _mm256_madd_epi16, _mm256_maddubs_epi16, _mm256_set1_epi16, _mm512_dpbusd_epi32,
    };

    use fearless_simd::{SimdFrom, i32x8, i32x16, kernel};

    use super::{Hit, Panel, Query, Rows, blocks};

    kernel!(
        pub(super) fn with_avx512(
            simd: Avx512,
            rows: &Rows,
            queries: &[Query],
            panel: &Panel,
            hits: &mut Vec<Hit>,
        ) {
            blocks::<_, 6, 4>(simd, rows, queries, panel, hits, |sum, columns, row| {
                i32x16::simd_from(simd, _mm512_dpbusd_epi32(sum.into(), columns.into(), row.into()))
            });
        }
    );

    kernel!(
        pub(super) fn with_avx2(
            simd: Avx2,
            rows: &Rows,
            queries: &[Query],
            panel: &Panel,
            hits: &mut Vec<Hit>,
        ) {
            blocks::<_, 4, 2>(simd, rows, queries, panel, hits, |sum, columns, row| {
                let pairs = _mm256_maddubs_epi16(columns.into(), row.into());
                sum + i32x8::simd_from(simd, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
            });
        }
    );
}

/// Works through blocks of `ROWS` queries by `VECTORS` vectors of columns, which fill the registers.
/// `dot` adds to each lane the dot product of its four unsigned codes with four signed ones.
#[inline(always)]
fn blocks<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    rows: &Rows,
    queries: &[Query],
    panel: &Panel,
    hits: &mut Vec<Hit>,
    dot: impl Fn(S::i32s, S::i32s, S::i32s) -> S::i32s,
) {
    let (biases, panel) = (&panel[0], &panel[1..][..rows.words]);
    let zero = S::i32s::splat(simd, 0);
    for (block, queries) in queries.chunks(ROWS).enumerate() {
        // A short last block repeats its last query.
        let (mut codes, mut floors) = ([rows.codes; ROWS], [0; ROWS]);
        for at in 0..ROWS {
            let query = queries[at.min(queries.len() - 1)];
            (codes[at], floors[at]) =
                (&rows.codes[query.row as usize * rows.words..][..rows.words], query.floor);
        }
        for first in (0..PANEL / S::i32s::LEN).step_by(VECTORS) {
            let mut start = [zero; VECTORS];
            for (vector, start) in start.iter_mut().enumerate() {
                *start = load(simd, biases, first + vector);
            }
            let mut sums = [start; ROWS];
            for word in 0..rows.words {
                let mut columns = [zero; VECTORS];
                for (vector, columns) in columns.iter_mut().enumerate() {
                    *columns = load(simd, &panel[word], first + vector);
                }
                for (sums, codes) in sums.iter_mut().zip(&codes) {
                    let row = S::i32s::splat(simd, codes[word]);
                    for (sum, &columns) in sums.iter_mut().zip(&columns) {
                        *sum = dot(*sum, columns, row);
                    }
                }
            }
            let mut masks = [0; ROWS];
            let mut any = 0;
            for (sums, &floor) in sums.iter().zip(&floors) {
                let mut best = sums[0];
                for &sum in &sums[1..] {
                    best = best.max(sum);
                }
                any |= best.simd_ge(floor).to_bitmask();
            }
            if any == 0 {
                continue;
            }
            for ((mask, sums), &floor) in masks.iter_mut().zip(&sums).zip(&floors) {
                for (vector, sum) in sums.iter().enumerate() {
                    *mask |= sum.simd_ge(floor).to_bitmask() << ((first + vector) * S::i32s::LEN);
                }
            }
            // Written without a branch a row, since hits are too scattered to predict.
            let mut len = hits.len();
            hits.resize(len + ROWS, (0, 0));
            for (at, &mask) in masks.iter().enumerate() {
                hits[len] = ((block * ROWS + at) as u32, mask);
                len += usize::from(mask != 0 && at < queries.len());
            }
            hits.truncate(len);
        }
    }
}
