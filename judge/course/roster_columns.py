"""Normalize headings and names, and identify the role of each roster column."""

import re
import unicodedata
from typing import Literal

ColumnRole = Literal["id", "email", "name", "first", "last", "group", ""]

_HEADINGS_BY_ROLE: dict[ColumnRole, str] = {
    "id": """id sid uid identifier idnumber username user login loginname netid uni upi andrewid
        orgdefinedid sisuserid sisloginid integrationid rosteridentifier github githubusername
        githublogin matric matriculation matrikelnummer matrikelnr idnummer anmeldename
        benutzername kennung identifiant numerodidentification numeroetudiant nomdutilisateur
        identificador numerodeid matricula usuario nombredeusuario studentnummer""",
    "email": """email emailaddress mail emailadresse courriel adressedecourriel correo
        correoelectronico direcciondecorreo""",
    "name": """name names fullname student students studentname learner learners learnername
        participant sortablename displayname lastfirst lastnamefirstname vollstandigername
        nomcomplet nombrecompleto naam""",
    "first": "first firstname firstnames givenname givennames forename vorname prenom nombre",
    "last": "last lastname surname familyname nachname nom nomdefamille apellido apellidos",
    "group": "group groupname team teamname gruppe groupe grupo",
}
GROUP_LIST_HEADINGS = {"groups", "groupnames", "teams", "gruppen", "groupes", "grupos"}
SECTION_HEADINGS = {
    *("section", "sections", "sectionname", "labsection", "coursesection", "classsection"),
    *("tutorial", "recitation", "abschnitt", "seccion"),
}
_ROLES_BY_HEADING = {
    word: role for role, words in _HEADINGS_BY_ROLE.items() for word in words.split()
}
_ROLES_BY_HEADING.update((heading, "group") for heading in GROUP_LIST_HEADINGS)
_QUALIFIER = (
    "student|learner|user|canvas|campus|university|school|candidate|registration|roll|matric"
)
_ID_HEADING = re.compile(
    rf"({_QUALIFIER})(ulation|user)?(id|idnumber|number|num|no|nr|login|username)"
)
_QUALIFIED_HEADING = re.compile(
    rf"(?:{_QUALIFIER})s?(email|emailaddress|firstname|lastname|surname)"
)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


def split_words(text: str) -> list[str]:
    """Return the words of `text`, without case, accents or punctuation."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text)
        # Remove only accents: the combining marks of Indic scripts and kana distinguish names.
        text = "".join(part for part in parts if not "\u0300" <= part <= "\u036f")
    return _NOT_ALPHANUMERIC.sub(" ", text.casefold()).split()


def normalize_text(text: str) -> str:
    return "".join(split_words(text))


def convert_full_width(text: str) -> str:
    """Replace full-width digits, letters and punctuation with their ASCII equivalents."""
    return text if text.isascii() else text.translate(_FULL_WIDTH_TO_ASCII)


def get_column_role(heading: str) -> ColumnRole:
    if len(heading) > 40:
        return ""
    word = normalize_text(
        heading.replace("#", " number") if heading.rstrip().endswith("#") else heading
    )
    if qualified_match := _QUALIFIED_HEADING.fullmatch(word):
        word = qualified_match[1]
    return "id" if _ID_HEADING.fullmatch(word) else _ROLES_BY_HEADING.get(word, "")


def score_header(row: list[str]) -> int:
    """Count the cells of `row` that are headings of identity columns."""
    return sum(get_column_role(cell) not in ("", "group") for cell in row)
