"""PyAV alone on all cores. `python video.py SOURCE FRAMES OUT OUTPUT...` only decodes and encodes."""

import sys
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np


def decode(path):
    with av.open(str(path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        yield from container.decode(video=0)


def scaled(path, every, size, pixel_format):
    scaler = av.video.reformatter.VideoReformatter()
    options = {"interpolation": "AREA", "dst_color_range": "JPEG"}
    frames = islice(decode(path), 0, None, every)
    return [scaler.reformat(frame, *size, pixel_format, **options).to_ndarray() for frame in frames]


def clips_by_opencv(path, starts, length, size):
    pictures = []
    for start in starts:
        video = cv2.VideoCapture(str(path))
        video.set(cv2.CAP_PROP_POS_FRAMES, start)
        for _ in range(length):
            pictures.append(cv2.resize(video.read()[1], size, interpolation=cv2.INTER_AREA)[..., ::-1])
    return pictures


def transcode(source, frames, out, *outputs):
    """Decode `frames` frames. An output is `count,width,height,crf,preset`, and one with crf 0 is a mask."""
    frames = int(frames)
    with ExitStack() as stack:
        streams = []
        for number, output in enumerate(outputs):
            count, width, height, crf, preset = output.split(",")
            container = stack.enter_context(av.open(str(Path(out) / f"floor{number}.mp4"), "w"))
            stream = container.add_stream("libx264", rate=30, options={"crf": crf, "preset": preset})
            stream.width, stream.height, stream.thread_type = int(width), int(height), "AUTO"
            wanted = np.bincount(np.linspace(0, frames - 1, int(count)).astype(int))
            streams.append((container, stream, wanted, crf == "0", av.video.reformatter.VideoReformatter()))
        for number, frame in enumerate(islice(decode(source), frames)):
            for container, stream, wanted, is_mask, scaler in streams:
                for _ in range(wanted[number]):
                    rgb = scaler.reformat(frame, stream.width, stream.height, "rgb24").to_ndarray()
                    picture = av.VideoFrame.from_numpy_buffer(np.zeros_like(rgb) if is_mask else rgb, "rgb24")
                    container.mux(stream.encode(picture))
        for container, stream, *_ in streams:
            container.mux(stream.encode())


if __name__ == "__main__":
    transcode(*sys.argv[1:])
