//! Blobs with a scale and a direction, described and matched after Lowe's SIFT, for views that are far apart.

use std::f32::consts::TAU;

use glam::{Mat3, Vec2, Vec3};

use super::plane::{Plane, blur, halve, rescaled};

/// Scales in an octave, and the blur of the first.
const LAYERS: usize = 3;
const BASE_SIGMA: f32 = 1.2;
/// In grey levels.
const LEAST_CONTRAST: f32 = 0.6;
/// Of a blob's two curvatures. A longer one is an edge.
const MAX_ELONGATION: f32 = 10.0;
/// The best match must be this much nearer than the second.
const MAX_DISTANCE_RATIO: f32 = 0.8;
const BORDER: usize = 4;
/// Gradients are taken on a square of this side, whose points are three quarters of the blob's scale apart.
const SIDE: usize = 16;

type Descriptor = [u8; 128];

pub struct Features {
    points: Vec<[f32; 2]>,
    descriptors: Vec<Descriptor>,
}

struct Blob {
    contrast: f32,
    octave: usize,
    layer: usize,
    at: Vec2,
    sigma: f32,
}

impl Features {
    /// The `count` strongest. `mask` has a byte for each pixel, and 0 rules it out.
    pub fn new(picture: &Plane, count: usize, mask: Option<&[u8]>) -> Self {
        let octaves = scale_space(picture);
        let place = |blob: &Blob| rescaled(blob.at.into(), (1 << blob.octave) as f32);
        let mut blobs: Vec<_> = octaves.iter().enumerate().flat_map(|(index, layers)| blobs(index, layers)).collect();
        blobs.retain(|blob| {
            let [x, y] = place(blob);
            mask.is_none_or(|mask| mask[y as usize * picture.width + x as usize] != 0)
        });
        blobs.sort_by(|a, b| b.contrast.total_cmp(&a.contrast));
        let described = |blob: &Blob| (place(blob), describe(&octaves[blob.octave][blob.layer], blob));
        let (points, descriptors) = blobs.iter().take(count).map(described).unzip();
        Self { points, descriptors }
    }

    /// Rows of `x y` here and `x y` there. Each is the other's nearest, and by far.
    pub fn matches(&self, other: &Self) -> Vec<[f32; 4]> {
        let pairs = mutual_nearest(&self.descriptors, &other.descriptors).into_iter();
        pairs.map(|(a, b)| bytemuck::cast([self.points[a], other.points[b]])).collect()
    }
}

fn sigma(layer: f32) -> f32 {
    BASE_SIGMA * (layer / LAYERS as f32).exp2()
}

fn blurred(plane: &Plane, from_sigma: f32, to_sigma: f32) -> Plane {
    let variance = to_sigma.powi(2) - from_sigma.powi(2);
    let reach = (3.0 * variance.sqrt()).ceil() as i32;
    let taps: Vec<_> = (-reach..=reach).map(|x| (-(x * x) as f32 / (2.0 * variance)).exp()).collect();
    let total: f32 = taps.iter().sum();
    blur(plane, &taps.iter().map(|tap| tap / total).collect::<Vec<_>>())
}

fn scale_space(picture: &Plane) -> Vec<Vec<Plane>> {
    let (mut octaves, mut base) = (Vec::new(), blurred(picture, 0.5, BASE_SIGMA));
    while base.width.min(base.height) > 4 * BORDER {
        let mut layers = vec![base];
        for layer in 0..LAYERS + 2 {
            layers.push(blurred(&layers[layer], sigma(layer as f32), sigma(layer as f32 + 1.0)));
        }
        base = halve(&layers[LAYERS]);
        octaves.push(layers);
    }
    octaves
}

vectorised! {
    /// The extremes, in place and scale, of the differences between the layers.
    fn blobs(octave: usize, layers: &[Plane]) -> Vec<Blob> {
        let (width, height) = (layers[0].width, layers[0].height);
        let difference = |pair: &[Plane]| {
            Plane::from_rows(width, height, |y, row| {
                let [fine, coarse] = [&pair[0], &pair[1]].map(|layer| layer.run(0, y as isize, width));
                row.iter_mut().zip(fine).zip(coarse).for_each(|((value, fine), coarse)| *value = coarse - fine);
            })
        };
        let differences: Vec<_> = layers.windows(2).map(difference).collect();
        let (mut found, mut stands_out) = (Vec::new(), vec![false; width]);
        for layer in 1..=LAYERS {
            for y in BORDER as isize..(height - BORDER) as isize {
                let [here, left, right, above, below] =
                    [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)].map(|(dx, dy)| differences[layer].run(dx, y + dy, width));
                for (x, flag) in stands_out[..width].iter_mut().enumerate() {
                    let beats = |near: &[f32]| here[x] * (here[x] - near[x]) > 0.0;
                    *flag = (here[x].abs() > LEAST_CONTRAST) & beats(left) & beats(right) & beats(above) & beats(below);
                }
                for x in (BORDER..width - BORDER).filter(|&x| stands_out[x]) {
                    if let Some(offset) = peak(&differences[layer - 1..], x as isize, y) {
                        let (at, sigma) = (Vec2::new(x as f32, y as f32) + offset.truncate(), sigma(layer as f32 + offset.z));
                        found.push(Blob { contrast: here[x].abs(), octave, layer, at, sigma });
                    }
                }
            }
        }
        found
    }
}

/// How far the extreme of three layers lies from this pixel of the middle one, if it has one that is round.
fn peak(layers: &[Plane], x: isize, y: isize) -> Option<Vec3> {
    let at = |[dx, dy, dz]: [isize; 3]| layers[(1 + dz) as usize].run(x + dx, y + dy, 1)[0];
    let here = at([0; 3]);
    if (0..27).any(|n| here * (here - at([n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1])) < 0.0) {
        return None;
    }
    let moved = |i: usize, along_i: isize, j: usize, along_j: isize| {
        at(std::array::from_fn(|axis| along_i * isize::from(axis == i) + along_j * isize::from(axis == j)))
    };
    let second = |i, j| match i == j {
        true => moved(i, 1, j, 0) + moved(i, -1, j, 0) - 2.0 * here,
        false => (moved(i, 1, j, 1) + moved(i, -1, j, -1) - moved(i, 1, j, -1) - moved(i, -1, j, 1)) / 4.0,
    };
    let slope = Vec3::from_array(std::array::from_fn(|i| (moved(i, 1, i, 0) - moved(i, -1, i, 0)) / 2.0));
    let curvature = Mat3::from_cols_array(&std::array::from_fn(|n| second(n / 3, n % 3)));
    let (xx, xy, yy) = (curvature.x_axis.x, curvature.x_axis.y, curvature.y_axis.y);
    let is_round = MAX_ELONGATION * (xx + yy).powi(2) < (MAX_ELONGATION + 1.0).powi(2) * (xx * yy - xy * xy);
    let offset = -(curvature.inverse() * slope);
    (is_round && offset.abs().cmplt(Vec3::ONE).all()).then_some(offset)
}

vectorised! {
    fn describe(plane: &Plane, blob: &Blob) -> Descriptor {
        let mut votes = [0.0; 32];
        let directions = compass::<32>();
        for (offset, gradient) in gradients(plane, blob.at, Vec2::X * 0.75 * blob.sigma) {
            vote(&mut votes, &directions, gradient * (1.0 - offset.length_squared() / 36.0).max(0.0).powi(2), 0.85);
        }
        let best = (0..32).fold(0, |best, bin| if votes[bin] > votes[best] { bin } else { best });
        let (before, after) = (votes[(best + 31) % 32], votes[(best + 1) % 32]);
        let between = (after - before) / (2.0 * (2.0 * votes[best] - before - after)).max(1e-9);
        let along = Vec2::from_angle((best as f32 + between) * TAU / 32.0);

        // Four cells each way, within a rim that takes what spills over.
        let (mut cells, directions) = ([[[0.0; 8]; 6]; 6], compass::<8>());
        for (offset, gradient) in gradients(plane, blob.at, along * 0.75 * blob.sigma) {
            let mut votes = [0.0; 8];
            vote(&mut votes, &directions, gradient * (1.0 - offset.length_squared() / 200.0), 0.7);
            let cell = offset / 4.0 + 2.5;
            let share = [1.0 - cell.fract(), cell.fract()];
            for (dx, dy) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let sums = &mut cells[cell.y as usize + dy][cell.x as usize + dx];
                sums.iter_mut().zip(votes).for_each(|(sum, vote)| *sum += vote * share[dx].x * share[dy].y);
            }
        }
        let bins: [f32; 128] = std::array::from_fn(|n| cells[1 + n / 32][1 + n / 8 % 4][n % 8]);
        // Square roots keep one strong edge from deciding the distance.
        let total: f32 = bins.iter().sum();
        bins.map(|bin| (512.0 * (bin / total).sqrt()) as u8)
    }
}

#[inline(always)]
fn compass<const N: usize>() -> [[f32; N]; 2] {
    let angles: [f32; N] = std::array::from_fn(|n| n as f32 * TAU / N as f32);
    [angles.map(f32::cos), angles.map(f32::sin)]
}

/// Adds a gradient to the directions whose cosine with it is above `least`.
#[inline(always)]
fn vote<const N: usize>(votes: &mut [f32; N], [x, y]: &[[f32; N]; 2], gradient: Vec2, least: f32) {
    let floor = least * gradient.length();
    for n in 0..N {
        votes[n] += (gradient.x * x[n] + gradient.y * y[n] - floor).max(0.0);
    }
}

/// Each point's offset from the centre and its gradient, both in the axes of a grid whose x step is `step`.
#[inline(always)]
fn gradients(plane: &Plane, centre: Vec2, step: Vec2) -> impl Iterator<Item = (Vec2, Vec2)> {
    let offset = |x: usize, y: usize| Vec2::new(x as f32, y as f32) - (SIDE + 1) as f32 / 2.0;
    let patch: [[f32; SIDE + 2]; SIDE + 2] =
        std::array::from_fn(|y| std::array::from_fn(|x| plane.at((centre + step.rotate(offset(x, y))).into())));
    (0..SIDE * SIDE).map(move |n| {
        let (x, y) = (1 + n % SIDE, 1 + n / SIDE);
        (offset(x, y), Vec2::new(patch[y][x + 1] - patch[y][x - 1], patch[y + 1][x] - patch[y - 1][x]))
    })
}

vectorised! {
    fn mutual_nearest(ours: &[Descriptor], theirs: &[Descriptor]) -> Vec<(usize, usize)> {
        let (mut pairs, mut nearest_to_theirs) = (Vec::new(), vec![(i32::MAX, 0); theirs.len()]);
        for (a, one) in ours.iter().enumerate() {
            let (mut best, mut second) = ((i32::MAX, 0), i32::MAX);
            for (b, (other, nearest)) in theirs.iter().zip(&mut nearest_to_theirs).enumerate() {
                let mut distance = 0;
                for i in 0..one.len() {
                    distance += (i32::from(one[i]) - i32::from(other[i])).pow(2);
                }
                second = second.min(distance.max(best.0));
                (best, *nearest) = (best.min((distance, b)), (*nearest).min((distance, a)));
            }
            if (best.0 as f32) < MAX_DISTANCE_RATIO.powi(2) * second as f32 {
                pairs.push((a, best.1));
            }
        }
        pairs.retain(|&(a, b)| nearest_to_theirs[b].1 == a);
        pairs
    }
}
