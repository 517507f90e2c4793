"""The video reader, against frames that carry their own number, PyAV's plain decoding, and OpenCV."""

import multiprocessing
import pickle

import av
import cv2
import numpy as np
import pytest

import pyspatial as ps
from pyspatial.io.video import VideoFile
from pyspatial.io.video_writer import video_writer

COUNT, SIZE = 90, (96, 64)
X264 = "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0"
X265 = "keyint=12:bframes=3:b-adapt=0:log-level=none:pools=none"
KINDS = {
    "h264.mp4": ("libx264", {"x264-params": X264}),
    "h264.mkv": ("libx264", {"x264-params": X264}),
    "h264.avi": ("libx264", {"x264-params": X264}),
    "h264.ts": ("libx264", {"x264-params": X264}),
    "open.mp4": ("libx264", {"x264-params": X264 + ":open-gop=1"}),
    "open.avi": ("libx264", {"x264-params": X264 + ":open-gop=1"}),
    "open.ts": ("libx264", {"x264-params": X264 + ":open-gop=1"}),
    "refresh.mp4": ("libx264", {"x264-params": "keyint=12:intra-refresh=1:bframes=0"}),
    "refresh.ts": ("libx264", {"x264-params": "keyint=12:intra-refresh=1:bframes=0"}),
    "hevc.mp4": ("libx265", {"x265-params": X265}),
    "layers.mp4": ("libx265", {"x265-params": X265 + ":temporal-layers=3"}),
    "hevc.ts": ("libx265", {"x265-params": X265}),
    "mpeg4.avi": ("mpeg4", {"g": "12", "bf": "2"}),
    "mpeg2.ts": ("mpeg2video", {"g": "12", "bf": "2"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12", "deadline": "realtime"}),
    "mjpeg.avi": ("mjpeg", {"strict": "-1"}),
    "raw.avi": ("rawvideo", {}),
}


def picture(number):
    """Its number in eight cells along the top, over a texture that slides."""
    rgb = np.roll(np.random.default_rng(0).integers(0, 255, (16, 24, 3), np.uint8).repeat(4, 0).repeat(4, 1), number, 1)
    rgb[:16] = (np.unpackbits(np.uint8(number)) * 255).repeat(12)[:, None]
    return rgb


def number_in(pixels):
    return int(np.packbits(pixels[8, 6::12].reshape(8, -1)[:, 0] > 127)[0])


def encode(path, codec, options, pictures=None, prepare=lambda stream: None):
    pictures = pictures or [picture(number) for number in range(COUNT)]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=30, options=options)
        stream.height, stream.width = pictures[0].shape[:2]
        prepare(stream)
        for pixels in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path


def decode_plainly(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return lambda name: folder / name if (folder / name).exists() else encode(folder / name, *KINDS[name])


@pytest.mark.parametrize("name", KINDS)
def test_any_frames_come_as_plain_decoding_gives_them(made, name):
    video, plain = VideoFile.open(made(name)), decode_plainly(made(name))
    assert (len(video), video.size, video.fps) == (COUNT, SIZE, 30)
    assert video.frame_times_s == pytest.approx(np.arange(COUNT) / 30, abs=1e-3)
    for wanted in [range(COUNT), [25, 3, 11, 0], [7, 7, 8, 47, 48, 89], range(2, COUNT, 5), [35], [83], []]:
        for number, rgb in zip(wanted, video.read(wanted), strict=True):
            assert number_in(rgb) == number
            assert np.array_equal(rgb, plain[number])
        found = [(gray.row, number_in(gray.value), gray.damaged_at) for gray in video.gray(wanted)]
        assert found == [(number, number, None) for number in wanted]
    assert [each.value for each in video.measure([2, 40], lambda frame: frame.row, value_bytes=8)] == [2, 40]


@pytest.mark.parametrize("name", ["h264.mp4", "h264.avi", "h264.ts", "open.avi", "open.mp4", "mpeg4.avi"])
def test_key_frames_are_those_of_the_decoder(made, name):
    with av.open(str(made(name))) as container:
        expected = [number for number, frame in enumerate(container.decode(video=0)) if frame.key_frame]
    assert VideoFile.open(made(name)).keyframes.tolist() == expected


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.avi", "h264.ts", "hevc.mp4"])
def test_a_sound_video_is_sought_in_and_decoded_once(made, name, monkeypatch):
    video, opened, real_open = VideoFile.open(made(name)), [], av.open
    video.keyframes  # noqa: B018
    monkeypatch.setattr(av, "open", lambda *args, **options: opened.append(args) or real_open(*args, **options))
    assert [number_in(rgb) for rgb in video.read([14, 50, 85])] == [14, 50, 85]
    assert len(opened) == 1


def test_a_stream_that_was_cut_starts_at_its_first_whole_frame(made, tmp_path):
    content = made("open.ts").read_bytes()
    (path := tmp_path / "cut.ts").write_bytes(content[len(content) // 188 // 3 * 188 :])
    expected, video = [number_in(rgb) for rgb in decode_plainly(path)], VideoFile.open(path)
    assert 0 < len(expected) < COUNT
    assert [number_in(rgb) for rgb in video.read(range(len(video)))] == expected


def test_joined_streams_keep_their_order(made, tmp_path):
    (path := tmp_path / "joined.ts").write_bytes(made("h264.ts").read_bytes() * 2)
    video = VideoFile.open(path)
    assert [number_in(gray.value) for gray in video.gray([5, 80, 95, 170])] == [5, 80, 5, 80]


def test_frames_that_an_edit_list_hides_are_not_counted(made, tmp_path):
    with av.open(str(made("h264.mp4"))) as source, av.open(str(tmp_path / "trimmed.mp4"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                shift = 5 * packet.duration
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                target.mux(packet)
    video = VideoFile.open(tmp_path / "trimmed.mp4")
    assert len(video) == COUNT - 5
    assert [number_in(rgb) for rgb in video.read([0, 1, 30, 2])] == [5, 6, 35, 7]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, -90, 180])
def test_a_video_that_is_stored_sideways_is_read_upright(tmp_path, degrees, mirrored):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:16, :16] = 255
    stored = np.ascontiguousarray(np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90))
    path = encode(tmp_path / "v.mp4", "libx264", {}, [stored], lambda s: s.set_display_rotation(degrees, mirrored))
    video, expected = VideoFile.open(path), upright[..., 0] > 127
    (frame,) = video.frames([0])
    assert video.size == (32, 64)
    for pixels in frame.rgb()[..., 0], frame.gray(), frame.luma():
        assert np.array_equal(pixels > 127, expected)
    for pixels in frame.gray((2, 4)), frame.rgb((2, 4))[..., 0]:
        assert np.array_equal(pixels > 127, expected[::16, ::16])
    if not mirrored:  # OpenCV's reader, with which people extract frames, is the reference for the sense of the turn.
        reader = cv2.VideoCapture(str(path))
        reader.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # Off by default in some versions.
        assert np.array_equal(reader.read()[1][..., 0] > 127, expected)


@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize(("matrix", "kr", "kb"), [("bt709", 0.2126, 0.0722), ("smpte170m", 0.299, 0.114)])
def test_colour_follows_the_tagged_matrix_and_range(tmp_path, matrix, kr, kb, is_full):
    red, green, blue = rgb = np.array([200, 60, 30])
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    yuv = np.array([luma, (blue - luma) / (2 - 2 * kb), (red - luma) / (2 - 2 * kr)])
    yuv = yuv + np.array([0, 128, 128]) if is_full else yuv * [219, 224, 224] / 255 + [16, 128, 128]
    with av.open(str(tmp_path / "v.mp4"), "w") as container:
        options = {"crf": "0", "colorspace": matrix, "color_range": "pc" if is_full else "tv"}
        stream = container.add_stream("libx264", rate=30, width=32, height=32, pix_fmt="yuv444p", options=options)
        planes = np.tile(yuv.round().astype(np.uint8)[:, None, None], (1, 32, 32))
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv444p")) + stream.encode())
    (frame,) = VideoFile.open(tmp_path / "v.mp4").frames([0])
    for size in None, (8, 8):
        assert abs(frame.rgb(size) - rgb).max() <= 2
        assert abs(frame.gray(size) - luma).max() <= 1.5


@pytest.mark.parametrize("size", [(48, 32), (40, 27), (95, 64), (7, 5), (1, 1)])
def test_shrunk_colour_is_the_mean_over_each_pixels_area_and_no_darker(tmp_path, size):
    pixels = cv2.resize(np.random.default_rng(0).integers(90, 160, (16, 24, 3), np.uint8), SIZE)
    path = encode(tmp_path / "v.mp4", "libx264", {"crf": "0"}, [pixels])
    with av.open(str(path)) as container:
        y, u, v = np.split(next(container.decode(video=0)).to_ndarray().astype(np.float32), [64, 80])
    y, u, v = (cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in (y, u.reshape(32, -1), v.reshape(32, -1)))
    bt601 = [[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]]
    errors = next(VideoFile.open(path).read([0], size)) - np.dstack([y - 16, u - 128, v - 128]) @ np.transpose(bt601)
    assert abs(errors).max() < 1


@pytest.mark.parametrize("size", [(48, 32), (128, 96)])
@pytest.mark.parametrize("stored", ["yuv420p", "yuv420p10le"])
def test_a_scaled_frame_is_as_bright_as_it_was_written(tmp_path, size, stored):
    pixels = cv2.resize(np.random.default_rng(0).integers(90, 160, (16, 24, 3), np.uint8), SIZE)
    path = encode(tmp_path / "v.mkv", "ffv1", {}, [pixels], lambda stream: setattr(stream, "pix_fmt", stored))
    assert abs(next(VideoFile.open(path).read([0], size)).mean(axis=(0, 1)) - pixels.mean(axis=(0, 1))).max() < 0.6


def test_grey_is_the_mean_over_each_pixels_area(made):
    (frame,) = VideoFile.open(made("h264.mp4")).frames([5])
    for size in (24, 16), (40, 27):
        expected = cv2.resize(frame.gray(), size, interpolation=cv2.INTER_AREA)
        assert abs(frame.gray(size).astype(int) - expected).mean() < 1.5


@pytest.mark.parametrize("name", ["h264.mp4", "hevc.mp4"])
@pytest.mark.parametrize("keeps_header", [False, True])
def test_damage_is_told_at_its_place_and_the_rest_is_read(made, tmp_path, name, keeps_header):
    with av.open(str(made(name))) as container:
        packet = next(packet for packet in container.demux() if packet.size and packet.pts == 40 * packet.duration)
    content, start = bytearray(made(name).read_bytes()), packet.pos + (12 if keeps_header else 0)
    content[start : packet.pos + packet.size] = b"\xff" * (packet.pos + packet.size - start)
    (tmp_path / name).write_bytes(content)
    video = VideoFile.open(tmp_path / name, allow_damage=True)
    assert video.broken_frames.tolist() == ([] if keeps_header else [40])
    measured = list(video.gray(range(COUNT)))
    assert measured[40].damaged_at == 40
    for number, gray in enumerate(measured):
        assert gray.row == number
        assert 36 < number < 48 if gray.damaged_at is not None else number_in(gray.value) == number
    assert [number_in(rgb) for rgb in video.read([30, 60])] == [30, 60]
    with pytest.raises(ps.InputError, match="damaged near frame 40"):
        list(video.read([40]))


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    with video_writer(path := tmp_path / "v.mp4", SIZE, 30, comment="from caf\udce9") as write:
        write(picture(7))
    path.write_bytes(path.read_bytes().replace(b"from caf?", b"from caf\xe9"))
    assert [number_in(rgb) for rgb in VideoFile.open(path).read([0])] == [7]


def test_a_frame_past_the_end_is_refused(made):
    with pytest.raises(ps.InputError, match="has 90 frames, and ends before frame 90"):
        list(VideoFile.open(made("h264.mp4")).read([0, 90]))


def test_single_frames_in_turn_are_decoded_on(made, monkeypatch):
    video, opened, real_open = VideoFile.open(made("h264.mp4")), [], av.open
    monkeypatch.setattr(av, "open", lambda *args, **options: opened.append(args) or real_open(*args, **options))
    rows = [*range(3, 30), 33, 80, 81, 5, 89]
    assert [number_in(video.reader(row)()) for row in rows] == rows
    assert len(opened) == 4


def read_numbers(video):
    assert number_in(video.reader(20)()) == 20
    return [number_in(rgb) for rgb in video.read([70, 71])] + [number_in(g.value) for g in video.gray(range(COUNT))]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_video_is_read_in_a_forked_worker(made):
    video = VideoFile.open(made("h264.mp4"))
    expected = read_numbers(video)
    video.reader(19)()
    child = multiprocessing.get_context("fork").Process(target=read_numbers, args=[video], daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(read_numbers, [video]).get(60) == expected == [70, 71, *range(COUNT)]
    assert len(pickle.dumps(video)) < 10_000


def test_written_colour_is_tagged_and_right_in_a_reader_that_ignores_tags(tmp_path):
    with video_writer(tmp_path / "v.mp4", (32, 32), 30, crf=0) as write:
        write(np.full((32, 32, 3), [200, 60, 30], np.uint8))
    with av.open(str(tmp_path / "v.mp4")) as container:
        frame = next(container.decode(video=0))
        assert (frame.colorspace, frame.color_range, frame.color_primaries) == (6, 1, 1)  # H.273's numbers.
    for rgb in (
        next(VideoFile.open(tmp_path / "v.mp4").read([0])),
        cv2.VideoCapture(str(tmp_path / "v.mp4")).read()[1][..., ::-1],
    ):
        assert abs(rgb - np.array([200, 60, 30])).max() <= 3


def test_a_grey_frame_is_written_as_its_rgb_is(tmp_path):
    gray = np.tile(np.uint8([0, 128, 255]).repeat(16), (16, 1))
    with video_writer(tmp_path / "v.mp4", (48, 16), 30, crf=0) as write:
        write(gray)
        write(np.dstack([gray] * 3))
    first, second = VideoFile.open(tmp_path / "v.mp4").frames([0, 1])
    assert first.luma()[0, ::16].tolist() == second.luma()[0, ::16].tolist() == [16, 126, 235]
    assert np.array_equal(first.rgb(), second.rgb())


def test_written_bytes_do_not_depend_on_the_machines_threads(tmp_path, monkeypatch):
    for threads in 1, 16:
        monkeypatch.setattr(ps._native, "thread_count", lambda threads=threads: threads)
        with video_writer(tmp_path / f"{threads}.mp4", (96, 256), 30) as write:
            for number in range(30):
                write(picture(number).repeat(4, 0))
    assert (content := (tmp_path / "1.mp4").read_bytes()) == (tmp_path / "16.mp4").read_bytes()
    assert b" threads=4 " in content
