//! Netpbm grey maps, binary (`P5`) and plain (`P2`).

use super::{DepthMap, widen_big_endian};
use crate::{Error, Result};

pub(super) fn decode(bytes: &[u8], map: &mut DepthMap) -> Result<()> {
    let mut rest = &bytes[2..];
    let (width, height, largest) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
    if !(256..=65535).contains(&largest) {
        return Err(Error::Unsupported(format!("its values go up to {largest}, where depth has 16 bits")));
    }
    map.reshape(width, height)?;
    if bytes[1] == b'2' {
        return map.z.iter_mut().try_for_each(|value| number(&mut rest).map(|sample| *value = sample as f32));
    }
    // One white-space byte ends the header. More would shift every sample, so the length must be exact.
    let samples = rest.get(1..).unwrap_or_default();
    if samples.len() != 2 * map.z.len() {
        return Err(Error::Invalid(format!("it has {} bytes for {width}×{height} samples", samples.len())));
    }
    widen_big_endian(samples, &mut map.z);
    Ok(())
}

/// Takes the next decimal number, past white space and `#` comments.
fn number(rest: &mut &[u8]) -> Result<usize> {
    *rest = rest.trim_ascii_start();
    while rest.first() == Some(&b'#') {
        *rest = rest[memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())..].trim_ascii_start();
    }
    let digits;
    (digits, *rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    String::from_utf8_lossy(digits).parse().map_err(|_| Error::invalid("a number is missing or malformed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binary_and_plain_maps_read_alike() {
        for bytes in [&b"P5 # depth\n2 1\n65535\n\x01\x02\x00\x07"[..], b"P2\n2 1 65535\n258 7\n"] {
            let mut map = DepthMap::default();
            decode(bytes, &mut map).unwrap();
            assert_eq!((map.width, map.z), (2, vec![258.0, 7.0]));
        }
    }

    #[test]
    fn a_short_map_is_refused() {
        assert!(decode(b"P5 2 1 65535\n\x01\x02\x00", &mut DepthMap::default()).is_err());
    }
}
