//! Any bytes, as rows of numbers, as a timestamp and as a stored case.
#![no_main]

use pyspatial_core::controls::transforms::read_printed;
use pyspatial_core::text::rows::{Columns, Rows};
use pyspatial_core::text::stamp::{parse_ns, write_ns};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for widths in [vec![], vec![3, 4, 4, 4, 4]] {
        if let Ok(rows) = Rows::locate(bytes, widths, &[2, 3, 8]) {
            let values = &mut vec![0.0; rows.numbers_before(rows.count())];
            let (timestamp_ns, lines) = (&mut vec![0; rows.count()], &mut vec![0; rows.count()]);
            let _ = rows.parse(Some(9), 0, Columns { values, timestamp_ns, lines });
        }
    }
    if let Ok(ns) = parse_ns(bytes, 9) {
        let mut text = Vec::new();
        write_ns(&mut text, ns, 9);
        assert_eq!(parse_ns(&text, 9).ok(), Some(ns));
    }
    read_printed(bytes);
});
