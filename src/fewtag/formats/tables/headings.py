"""What the headings of a table mean."""

import functools
import re

SCORE = "score:"
"""In a result, the start of the heading over a label's scores."""
CHOSEN = "chosen:"
"""In a result, the start of the heading over the tagger's own copy of a column."""
_ROLES = {
    "image": "image images path imagepath filepath file filename imagename imagefile fname img "
    "photo picture",
    "folder": "relativepath folder foldername folderpath subfolder directory subdirectory dir "
    "subdir dirname ordner dossier carpeta cartella",
    "labels": "labels label tags tag classes class",
    "answer": "answer",
    "split": "split",
    "source": "source",
    "error": "error",
    "doubts": "doubts",
    "answered": "answered",
    "boxes": "boxes",
    "absent_labels": "absentlabels",
    "unknown_labels": "unknownlabels",
    "asked_labels": "askedlabels",
    "other_labels": "otherlabels",
}
# These count only where no heading above has the role.
_LESSER_ROLES = {
    "image": "id imageid name url imageurl",
    "labels": "keywords keyword categories category classname labelname target targets",
    "answer": "value present score",
    "confidence": "confidence conf probability prob",
    "run_lengths": "encodedpixels rle maskrle rlemask segmentation",
}
_BOOKKEEPING = re.compile(
    r"|#|id|idx|index|level0|indexlevel0|unnamed:\d+|isvalid|fold|split"
    r"|annotationid|annotator|leadtime|rootfolder|deleteflag"
)
# A heading with one of these words says that labels stand below it, and nothing more.
_LABEL_WORDS = re.compile(
    r"(label|tag|keyword|target)s?|class(es)?|categor(y|ies)|(class|label)(name|id)|klassen?"
    r"|kategorien?|(schlag|stich)w(orte?|örter)|(étiquette|etiqueta|classe|clase|catégorie)s?"
    r"|categor[ií]as?|etichett[ae]|clés"
)
_NUMBERING_WORDS = re.compile("(class|label)?id|idx|index|number")
_KIND_WORDS = re.compile(
    r"(type|kind|breed|animal|pet|colou?r|name|object|product|subject|scene|style|brand|choice)s?"
    r"|species|diagnosis|(tier)?art|typ|farbe|soort|espèce|couleur|especie|specie|tipo|colore"
)
_NOTE_WORDS = re.compile(
    r"(text|caption|prompt|description|note|comment|remark|title|date|time|url|link)s?|datetime"
    r"|timestamp|created|updated|author|photographer|reviewer|by|licen[sc]e|copyright|sku|price"
    r"|id|hash|md|sha|b?box|notiz(en)?|bemerkung(en)?|kommentar|beschreibung|datum"
)


def squeezed(heading: str) -> str:
    """Return a heading in lower case, and without spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", heading.casefold())


@functools.lru_cache(4096)
def role_of(heading: str, lesser: bool = False) -> str | None:
    """Return what a column with this heading is for, by `_ROLES` or else by `_LESSER_ROLES`."""
    word = squeezed(heading)
    for role, words in (_LESSER_ROLES if lesser else _ROLES).items():
        if word in words.split():
            return role
    return None


def is_result_heading(heading: str) -> bool:
    """Return whether only a result of `tag` has such a heading."""
    return heading.lower().startswith((SCORE, CHOSEN))


def is_bookkeeping(heading: str) -> bool:
    """Return whether programs keep such a column for themselves, as pandas does its index."""
    return is_result_heading(heading) or bool(_BOOKKEEPING.fullmatch(squeezed(heading)))


def says_labels(heading: str) -> bool:
    """Return whether labels stand below it, as under `tags`, `label2` and `primary_class`."""
    return _has_word(heading, _LABEL_WORDS)


def says_class_numbers(heading: str) -> bool:
    """Return whether the numbers of classes stand below it, as under `ClassId`."""
    return says_labels(heading) and _has_word(heading, _NUMBERING_WORDS)


def says_kinds(heading: str) -> bool:
    """Return whether names stand below it, and not a yes or a no, as under `species`."""
    return says_labels(heading) or _has_word(heading, _KIND_WORDS)


def says_notes(heading: str) -> bool:
    """Return whether what stands below it is about the picture, but no label, as under `title`."""
    return _has_word(heading, _NOTE_WORDS) and not says_labels(heading)


def _has_word(heading: str, wanted: re.Pattern[str]) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()
    words = re.split(r"[\W\d_]+", spaced)
    return any(wanted.fullmatch(word) for word in words)
