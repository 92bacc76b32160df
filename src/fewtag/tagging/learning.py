"""From a request to a tagger's contents, in one pass: read, merge, encode, fit.

All is read and checked before the long work of downloading and encoding.
"""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from fewtag._common.arrays import unit
from fewtag._common.errors import listing
from fewtag._common.progress import Progress
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.views import Pictures
from fewtag.images.collection import collect
from fewtag.labels.names import Vocabulary
from fewtag.tagging.background import encode, sample_folder
from fewtag.tagging.contents import Contents, EncodedExamples
from fewtag.tagging.cuts import cuts_at_shares, shares_above_cuts
from fewtag.tagging.examples import Examples, read_examples, unreadable
from fewtag.tagging.fitting import Fitter, check_learnable, unlearnable
from fewtag.tagging.merging import Merged, merge
from fewtag.tagging.model import Model
from fewtag.tagging.pictures import JoinedPictures, offers_all
from fewtag.tagging.request import Request
from fewtag.tagging.updating import check_updatable, unchanged_labels

log = logging.getLogger(__name__)
ModelOpener = Callable[[], tuple[Model, CachedEncoder]]
_SAME_PICTURE_FROM = 0.995


def learn(
    request: Request, open_model: ModelOpener, earlier: Contents | None = None
) -> tuple[Contents, CachedEncoder]:
    """Return what the request teaches, with what an `earlier` tagger knew, and the encoder."""
    merged = read_and_merge(request, earlier)
    model, encoder = open_model()
    merged = _without_unused_labels(merged, request, model, encoder)
    check_learnable(merged.table, merged.rules, model, encoder)
    examples = encode_examples(merged, earlier, encoder, request.progress)
    folder = _folder(request, earlier, encoder, merged.forgotten)
    contents = Fitter(model, encoder, folder, request.progress).fit(examples, merged.rules, earlier)
    return _with_moved_cuts(contents, merged, earlier), encoder


def read_and_merge(request: Request, earlier: Contents | None) -> Merged:
    """Return all the answers and rules. Nothing is encoded yet."""
    if earlier:
        check_updatable(earlier)
    given = Examples()
    if request.examples is not None:
        columns = [name for name, group in request.groups.items() if not group.labels]
        known = [name for name, group in request.groups.items() if group.labels]
        if earlier:
            known += earlier.rules.groups
        reading = replace(request.reading, groups=tuple(columns), known_groups=tuple(known))
        files = [] if request.images is None else request.images.files()
        given = read_examples(request.examples, files, reading, request.progress, request.only)
    merged = merge(request, given, earlier)
    # Two yeses in one group are refused now, and not after the encoding.
    merged.rules.with_implied_answers(merged.table)
    return merged


def encode_examples(
    merged: Merged, earlier: Contents | None, encoder: CachedEncoder, progress: Progress
) -> EncodedExamples:
    """Return the examples with their features: the earlier tagger's, or else newly encoded."""
    sources = [merged.new_sources[key] for key in merged.digests if key in merged.new_sources]
    pictures, errors = encode(sources, encoder, "Encoding examples", progress)
    new_rows = merged.table.rows[len(merged.digests) - len(sources) :]
    for row, source in zip(new_rows, sources, strict=True):
        if source in errors:
            raise unreadable(row, errors[source])
    if earlier:
        pictures = JoinedPictures([_examples_among(earlier, set(merged.digests)), pictures])
    return EncodedExamples(merged.table, merged.digests, pictures)


def _without_unused_labels(
    merged: Merged, request: Request, model: Model, encoder: CachedEncoder
) -> Merged:
    """Leave out what a label file only lists, and the user neither shows nor names."""
    named = Vocabulary([*request.labels, *request.only, *request.cuts])
    for group in merged.rules.groups.values():
        for label in group.labels:
            named.add(label)
    labels = unlearnable(merged.table, merged.rules, model, encoder)
    unused = [label for label in labels if named.find(label) is None]
    if not unused or len(unused) == len(merged.table.labels):
        return merged
    log.warning("Left out %s, which no example shows.", listing(unused))
    return merged.without_labels(unused)


def _folder(
    request: Request, earlier: Contents | None, encoder: CachedEncoder, forgotten: Collection[str]
) -> Pictures:
    """Return the unlabelled pictures: the request's, or else the earlier tagger's."""
    if request.images is not None or earlier is None or earlier.folder is None:
        images = collect([]) if request.images is None else request.images
        return sample_folder(images, encoder, request.progress, excluded=forgotten).pictures
    if not forgotten or not earlier.folder:
        return earlier.folder
    # A tagger has no digests of its folder, so the forgotten pictures are found by their looks.
    forgotten_vectors = unit(_examples_among(earlier, forgotten).features().whole)
    similarities = unit(earlier.folder.features().whole) @ forgotten_vectors.T
    nearest_rows = similarities.argmax(0)
    same_rows = nearest_rows[similarities.max(0) >= _SAME_PICTURE_FROM]
    return earlier.folder[np.setdiff1d(np.arange(len(earlier.folder)), same_rows)]


def _examples_among(earlier: Contents, digests: Collection[str]) -> Pictures:
    assert earlier.examples.pictures is not None
    rows = [row for row, digest in enumerate(earlier.examples.digests) if digest in digests]
    return earlier.examples.pictures[np.array(rows, np.intp)]


def _with_moved_cuts(contents: Contents, merged: Merged, earlier: Contents | None) -> Contents:
    """Return the contents with each moved cut where it means what it meant when it was set."""
    cuts: dict[str, float] = {}
    if earlier:
        cuts |= _carried_cuts(earlier, contents, merged.inherited_cuts)
    labels = contents.scorers.labels
    shares = {label: share for label, share in merged.cut_shares.items() if label in labels}
    if shares and contents.folder and offers_all(contents.folder, contents.scorers.views):
        cuts |= cuts_at_shares(contents, contents.folder, shares)
    return replace(contents, rules=contents.rules.with_cuts(cuts))


def _carried_cuts(earlier: Contents, contents: Contents, inherited: set[str]) -> dict[str, float]:
    """Return new cuts for the labels that were learned again, to pass the same pictures' share."""
    labels = inherited & contents.rules.cuts.keys()
    if labels:
        labels -= unchanged_labels(earlier, contents.examples, contents.rules)
    if not labels:
        return {}
    pictures = _scorable_by_both(earlier, contents)
    if pictures is None:
        log.warning(
            "Kept the cuts that were set for %s, whose scores have changed. Check them again.",
            listing(sorted(labels)),
        )
        return {}

    old_shares = shares_above_cuts(earlier, pictures)
    for name, old_group in earlier.rules.groups.items():
        # A label that joined a group took the cut that the group shared.
        for label in contents.rules.groups.get(name, old_group).labels:
            if label in labels and label not in old_shares:
                old_shares[label] = old_shares[old_group.labels[0]]
    new_shares = shares_above_cuts(contents, pictures)
    wanted_shares = {}
    for label in sorted(labels):
        # The person's own number stays while as many pictures pass it.
        if round(new_shares[label] * len(pictures)) != round(old_shares[label] * len(pictures)):
            wanted_shares[label] = old_shares[label]
    if not wanted_shares:
        return {}
    log.info(
        "Moved the cuts that were set for %s, to let as many pictures pass as before.",
        listing(wanted_shares),
    )
    return cuts_at_shares(contents, pictures, wanted_shares)


def _scorable_by_both(earlier: Contents, contents: Contents) -> Pictures | None:
    """Return the earlier tagger's own pictures, or the new folder if they lack a view."""
    assert earlier.folder is not None and earlier.examples.pictures is not None
    views = [*earlier.scorers.views, *contents.scorers.views]
    for pictures in (JoinedPictures([earlier.folder, earlier.examples.pictures]), contents.folder):
        if pictures and offers_all(pictures, views):
            return pictures
    return None
