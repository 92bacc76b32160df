"""Reading a long picture, such as a panorama or a whole web page, in parts.

An encoder squashes a picture to a square. That does no harm where the examples were squashed
alike. A picture that is far longer than they are is also cut into overlapping parts of their
shape. Each part is scored like a picture of its own, and a label gets its best score.
`long_pictures_graph` does the same in an export.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fewtag._common.arrays import Indices, Mask, Rows
from fewtag._common.streams import batched
from fewtag.core.method import Prediction
from fewtag.encoders.digests import threads
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE, Pictures, View

Frame = tuple[float, float, float, float]
# A picture is long from this many times the length of a part. A phone's screen is not.
LONG_FROM = 3
MOST_PARTS = 32


class PartShape(NamedTuple):
    """The proportions of a part: it is `across` times as wide as high, or `down` times as high."""

    across: int = 1
    down: int = 1

    @classmethod
    def of(cls, example_sizes: Indices) -> "PartShape":
        """Return the usual shape of `example_sizes` (examples, 2), or a square if none is known."""
        sizes = example_sizes[example_sizes.all(1)]
        if not len(sizes):
            return cls()
        ratio = float(np.exp(np.median(np.log(sizes[:, 0] / sizes[:, 1]))))
        return cls(across=max(round(ratio), 1), down=max(round(1 / ratio), 1))


def part_spans(length: int, part_length: int) -> list[tuple[int, int]]:
    """Return the start and stop of each part along one side, or none if that side is not long.

    Neighbours share a quarter, so that a thing on an edge is whole in one of them. Then `count`
    parts cover (3 * count + 1) / 4 times the length of one. All is in whole pixels.
    """
    if length < LONG_FROM * part_length:
        return []
    count = min(4 * length // (3 * part_length), MOST_PARTS)
    size = 4 * length // (3 * count + 1) + 1
    starts = [number * (length - size) // (count - 1) for number in range(count)]
    return [(start, start + size) for start in starts]


def part_frames(width: int, height: int, shape: PartShape) -> list[Frame]:
    """Return the parts as fractions of the picture, or none for an ordinary or unknown size."""
    if not width or not height:
        return []
    frames = []
    for start, stop in part_spans(width, shape.across * height):
        frames.append((start / width, 0.0, stop / width, 1.0))
    for start, stop in part_spans(height, shape.down * width):
        frames.append((0.0, start / height, 1.0, stop / height))
    return frames


def without_long(pictures: Pictures, shape: PartShape) -> Pictures:
    """Return the pictures that are read whole.

    Only these show what is usual. A squashed page shows next to nothing, so beside it whatever a
    part shows would stand out.
    """
    sizes = pictures.sizes().tolist()
    is_whole = np.array([not part_frames(width, height, shape) for width, height in sizes], bool)
    return pictures if is_whole.all() else pictures[np.flatnonzero(is_whole)]


def predict_with_parts(
    predict: Callable[[Pictures], Prediction], pictures: Pictures, shape: PartShape
) -> Prediction:
    """Return `predict(pictures)`, with the best of the whole and its parts for each long one."""
    prediction = predict(pictures)
    frames_by_row = {}
    for row, (width, height) in enumerate(pictures.sizes().tolist()):
        frames = part_frames(width, height, shape)
        # The features that a tagger keeps of its examples have no file to cut.
        if frames and pictures[row : row + 1].offers(View(frame=frames[0])):
            frames_by_row[row] = frames
    if not frames_by_row:
        return prediction

    def predict_parts(row: int) -> Prediction:
        return predict(_Parts.of(pictures[row : row + 1], frames_by_row[row]))

    best = _copy(prediction)
    with threads() as pool:
        for row, of_parts in zip(
            frames_by_row, pool.map(predict_parts, frames_by_row), strict=True
        ):
            _take_best(best, row, of_parts, frames_by_row[row])
    return best


def _copy(prediction: Prediction) -> Prediction:
    boxes = None if prediction.boxes is None else prediction.boxes.copy()
    tags = None if prediction.tags is None else prediction.tags.copy()
    return replace(prediction, scores=prediction.scores.copy(), boxes=boxes, tags=tags)


def _take_best(best: Prediction, row: int, of_parts: Prediction, frames: list[Frame]) -> None:
    """Raise `row` of `best`, in place, wherever one of that picture's parts scores higher."""
    for label, part in enumerate(of_parts.scores.argmax(0)):
        if of_parts.scores[part, label] <= best.scores[row, label]:
            continue
        best.scores[row, label] = of_parts.scores[part, label]
        if best.boxes is not None and of_parts.boxes is not None:
            best.boxes[row, label] = _within(frames[part], of_parts.boxes[part, label].tolist())
    if best.tags is not None and of_parts.tags is not None:
        best.tags[row] |= of_parts.tags.any(0)


def _within(frame: Frame, box: Sequence[float]) -> Frame:
    """Return `box`, which is in fractions of `frame`, in fractions of the picture."""
    left, top, right, bottom = frame
    width = right - left
    height = bottom - top
    x0, y0, x1, y1 = box
    return left + x0 * width, top + y0 * height, left + x1 * width, top + y1 * height


def _picture_seen_from(frame: Frame) -> Frame:
    """Return the whole picture in fractions of its part `frame`. This undoes `_within`."""
    left, top, right, bottom = frame
    width = right - left
    height = bottom - top
    return -left / width, -top / height, (1 - left) / width, (1 - top) / height


@dataclass(frozen=True, eq=False)
class _Parts(Pictures):
    """The `frames` of one `picture`, as pictures of their own. `whole` has a row for each."""

    picture: Pictures
    frames: Sequence[Frame]
    whole: Features

    @classmethod
    def of(cls, picture: Pictures, frames: Sequence[Frame]) -> "_Parts":
        views = picture.views([View(frame=frame) for frame in frames])
        return cls(
            picture, frames, replace(Features.concat(views), layout=picture.features().layout)
        )

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Rows) -> "_Parts":
        frames = [self.frames[row] for row in np.arange(len(self))[rows]]
        return _Parts(self.picture, frames, self.whole[rows])

    def offers(self, view: View) -> bool:
        return self.picture.offers(view)

    def sizes(self) -> Indices:
        frames = np.array(self.frames).reshape(-1, 4)
        sizes = (frames[:, 2:] - frames[:, :2]) * self.picture.sizes()
        return sizes.round().astype(np.intp)

    def views(self, views: Sequence[View]) -> list[Features]:
        return self.some_views(views, np.ones((len(self), len(views)), bool))

    def some_views(self, views: Sequence[View], wanted: Mask) -> list[Features]:
        if not self.frames:
            return self.picture[:0].views(views)
        columns = [column for column, view in enumerate(views) if view != WHOLE]
        # One request for every view of every part, so that the file is decoded once.
        in_picture = []
        for column in columns:
            encoder, box = views[column]
            in_picture += [View(encoder, _within(frame, box)) for frame in self.frames]
        encoded = self.picture.some_views(in_picture, wanted[:, columns].T.reshape(1, -1))

        features = [self.whole] * len(views)
        for column, of_parts in zip(columns, batched(encoded, len(self)), strict=True):
            layout = of_parts[0].layout.within(_picture_seen_from(self.frames[0]))
            features[column] = replace(Features.concat(of_parts), layout=layout)
        return features
