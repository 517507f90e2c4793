//! Plücker rays: `[o × d, d]` for each pixel, with `d` of unit length.

use glam::DVec3;
use rayon::prelude::*;

use crate::Result;
use crate::pinhole::Lift;
use crate::pose::{Pose, PoseRow};
use crate::threads::{Progress, pool};

/// Fills `out`, of shape (frames, 6, height, width). Neither side may be 0.
pub fn plucker_rays(
    world_from_cam: &[PoseRow],
    intrinsics: &[[f64; 4]],
    [width, height]: [usize; 2],
    out: &mut [f32],
    progress: &Progress,
) -> Result<()> {
    pool().install(|| {
        out.par_chunks_mut(6 * height * width).enumerate().try_for_each(|(frame, planes)| {
            let pose = Pose::from_row(&world_from_cam[frame]);
            let turn = Lift::into_frame(intrinsics[frame].into(), Pose { translation: DVec3::ZERO, ..pose });
            let mut planes = planes.chunks_mut(height * width);
            let mut plane = || planes.next().expect("a frame has six planes");
            let origin = pose.translation.as_vec3().to_array();
            fill_planes(turn, origin, width, plane(), plane(), plane(), plane(), plane(), plane());
            progress.step()
        })
    })
}

vectorised! {
    // Separate arguments tell the compiler that the planes do not overlap.
    #[allow(clippy::too_many_arguments)]
    fn fill_planes(
        turn: Lift, origin: [f32; 3], width: usize,
        mx: &mut [f32], my: &mut [f32], mz: &mut [f32], dx: &mut [f32], dy: &mut [f32], dz: &mut [f32],
    ) {
        let [ox, oy, oz] = origin;
        for v in 0..mx.len() / width {
            let at = v * width;
            let (mx, my, mz) = (&mut mx[at..][..width], &mut my[at..][..width], &mut mz[at..][..width]);
            let (dx, dy, dz) = (&mut dx[at..][..width], &mut dy[at..][..width], &mut dz[at..][..width]);
            for u in 0..width {
                let [x, y, z] = turn.apply(u as i32 as f32, v as f32, 1.0);
                let unit = 1.0 / (x * x + y * y + z * z).sqrt();
                let (x, y, z) = (x * unit, y * unit, z * unit);
                (mx[u], my[u], mz[u]) = (oy * z - oz * y, oz * x - ox * z, ox * y - oy * x);
                (dx[u], dy[u], dz[u]) = (x, y, z);
            }
        }
    }
}
