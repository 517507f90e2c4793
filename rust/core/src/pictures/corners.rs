//! Shi and Tomasi's corners, spread over the picture.

use super::plane::{Plane, Pyramid, blur, rescaled};

/// A corner weaker than this share of the strongest, or than the rounding of 8 bits, is noise.
const LEAST_SHARE: f32 = 0.001;
const LEAST_STRENGTH: f32 = 0.25;
const BORDER: usize = 3;

/// At most `count` corners. `mask` has a byte for each pixel, and 0 rules it out.
///
/// Each part of the picture gives its best corner before any gives its second, so that one bright moving
/// thing does not take them all.
pub fn corners(pyramid: &Pyramid, count: usize, mask: Option<&[u8]>) -> Vec<[f32; 2]> {
    let full = &pyramid.levels[0];
    // Half the resolution finds the same corners, at a quarter of the cost.
    let level = usize::from(full.width.min(full.height) >= 240);
    let strength = strength(&pyramid.levels[level]);
    let (width, height) = (strength.width, strength.height);
    let cell = ((width * height / count.max(1)).isqrt() / 2).max(3);
    let columns = width.div_ceil(cell);
    let mut best = vec![(LEAST_STRENGTH, 0, 0); columns * height.div_ceil(cell)];
    for y in BORDER..height.saturating_sub(BORDER) {
        let [above, row, below] = [-1, 0, 1].map(|dy| strength.run(0, y as isize + dy, width));
        for (first, best) in (0..width).step_by(cell).zip(&mut best[y / cell * columns..]) {
            for x in first.max(BORDER)..(first + cell).min(width.saturating_sub(BORDER)) {
                if row[x] > best.0
                    && [above, row, below].iter().all(|line| line[x - 1..=x + 1].iter().all(|&near| near <= row[x]))
                    && mask.is_none_or(|mask| mask[(y * full.width + x) << level] != 0)
                {
                    *best = (row[x], x, y);
                }
            }
        }
    }
    best.sort_by(|a, b| b.0.total_cmp(&a.0));
    let floor = LEAST_STRENGTH.max(LEAST_SHARE * best[0].0);
    let mut given = vec![0u8; best.len()];
    let mut ranked: Vec<_> = best
        .iter()
        .take_while(|corner| corner.0 > floor)
        .map(|&(_, x, y)| {
            let rank = &mut given[y / cell / 2 * columns + x / cell / 2];
            *rank += 1;
            (*rank, rescaled([x as f32, y as f32], (1 << level) as f32))
        })
        .collect();
    ranked.sort_by_key(|corner| corner.0);
    ranked.into_iter().take(count).map(|corner| corner.1).collect()
}

vectorised! {
    /// The lesser eigenvalue of the gradients' second moments.
    fn strength(plane: &Plane) -> Plane {
        let (width, height) = (plane.width, plane.height);
        let [xx, xy, yy] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(|[of_xx, of_xy, of_yy]| {
            let moment = Plane::from_rows(width, height, |y, row| {
                let [left, right, above, below] =
                    [(-1, 0), (1, 0), (0, -1), (0, 1)].map(|(dx, dy)| plane.run(dx, y as isize + dy, row.len()));
                for x in 0..row.len() {
                    let (gx, gy) = ((right[x] - left[x]) / 2.0, (below[x] - above[x]) / 2.0);
                    row[x] = of_xx * gx * gx + of_xy * gx * gy + of_yy * gy * gy;
                }
            });
            blur(&moment, &[0.125, 0.25, 0.25, 0.25, 0.125])
        });
        Plane::from_rows(width, height, |y, row| {
            let [xx, xy, yy] = [&xx, &xy, &yy].map(|moment| moment.run(0, y as isize, row.len()));
            for x in 0..row.len() {
                row[x] = (xx[x] + yy[x]) / 2.0 - (((xx[x] - yy[x]) / 2.0).powi(2) + xy[x] * xy[x]).sqrt();
            }
        })
    }
}
