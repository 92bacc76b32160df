"""What the headings of a table mean."""

import re

SCORE = "score:"
CHOSEN = "chosen:"
_ROLES = {
    "image": "image images path imagepath filepath file filename imagename imagefile fname img "
    "photo picture",
    "folder": "relativepath folder foldername folderpath subfolder directory subdirectory dir "
    "subdir dirname ordner dossier carpeta cartella",
    "labels": "labels label tags tag classes class",
    **{
        role: role for role in ("answer", "split", "source", "error", "doubts", "answered", "boxes")
    },
    "absent_labels": "absentlabels",
    "unknown_labels": "unknownlabels",
    "asked_labels": "askedlabels",
    "other_labels": "otherlabels",
}
# These count only where no heading above has the role.
_LESSER_ROLES = {
    "image": "id imageid name url imageurl",
    "labels": "keywords keyword categories category classname labelname target targets",
    "answer": "value present confidence",
}
_BOOKKEEPING = re.compile(
    r"|#|id|idx|index|level0|indexlevel0|unnamed:\d+|isvalid|fold|split"
    r"|annotationid|annotator|leadtime|rootfolder|deleteflag"
)
# A heading with one of these words says that labels stand below it, and nothing more.
_LABEL_WORDS = re.compile(
    r"(label|tag|keyword|target)s?|class(es)?|categor(y|ies)|(class|label)name|klassen?"
    r"|kategorien?|(schlag|stich)w(orte?|örter)|(étiquette|etiqueta|classe|clase|catégorie)s?"
    r"|categor[ií]as?|etichett[ae]|clés"
)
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
    return re.sub(r"[\s_-]", "", heading.casefold())


def role_of(heading: str, lesser: bool = False) -> str | None:
    roles, word = _LESSER_ROLES if lesser else _ROLES, squeezed(heading)
    return next((role for role, words in roles.items() if word in words.split()), None)


def is_bookkeeping(heading: str) -> bool:
    own = heading.lower().startswith((SCORE, CHOSEN))
    return own or bool(_BOOKKEEPING.fullmatch(squeezed(heading)))


def says_labels(heading: str) -> bool:
    """As `tags`, `label2` and `primary_class` do. Such a heading asks no question of its own."""
    return _has_word(heading, _LABEL_WORDS)


def says_class_numbers(heading: str) -> bool:
    return says_labels(heading) and _has_word(heading, re.compile("id|idx|index|number"))


def says_kinds(heading: str) -> bool:
    """As `species` and `colour` do, whose values are names and not a yes or a no."""
    return says_labels(heading) or _has_word(heading, _KIND_WORDS)


def says_notes(heading: str) -> bool:
    return _has_word(heading, _NOTE_WORDS) and not says_labels(heading)


def _has_word(heading: str, words: re.Pattern[str]) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()
    return any(map(words.fullmatch, re.split(r"[\W\d_]+", spaced)))
