//! Powers of two, by which an f64 can be scaled with no rounding.

/// 2 to the given power, kept within the normal range.
pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    let exponent = if exponent < -1022 {
        -1022
    } else if exponent > 1023 {
        1023
    } else {
        exponent
    };
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// floor(log2) of a normal number; −1023 for zero and denormals.
#[inline]
pub(crate) fn exponent(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1023
}

/// The power of two that brings a magnitude to between 1 and 2, or as near to that as it can.
pub(crate) fn scale_to_one(magnitude: f64) -> f64 {
    power_of_two(-exponent(magnitude))
}
