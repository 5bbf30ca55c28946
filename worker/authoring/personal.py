"""Tells personal data by a field's name or a value's form. `init` and the audits all ask here."""

from collections.abc import Iterable
from functools import lru_cache

from worker.authoring import words
from worker.authoring.words import Vocabulary
from worker.records.words import Words, words_of
from worker.sql.detectors import DESCRIPTIONS, KINDS, kinds_in

ADDRESS, NAME = "a part of an address", "a name"
TRAIT, BALANCE = "a fact about a person", "a balance, which may be someone's money"

# For each kind, the words that leave no doubt, and those that have harmless meanings too.
_KINDS = {
    BALANCE: (Vocabulary("kontostand guthaben"), Vocabulary("balance saldo solde")),
    "a secret": (
        Vocabulary("""
            *passw* pwd passphrase *secret otp cvv cvc apikey accesstoken refreshtoken privatekey kennwort
            motdepasse contrasena senha пароль 密码*
        """),
        Vocabulary("pass *secret* *token pin credential auth authorization cookie signature"),
    ),
    "an email address": (
        Vocabulary("*email *mailadr* *mailaddr* courriel correo *почта *邮箱* *メール*"),
        Vocabulary("*mail"),
    ),
    "a phone number": (
        Vocabulary("""
            phone phoneno phonenumber cellphone homephone mobilephone mobilenumber telefon* telephon* celular
            cellulare msisdn *rufnummer телефон* *电话* *手机* *電話*
        """),
        Vocabulary("*phone tel mobile mobil movil fax handy caller callee"),
    ),
    ADDRESS: (
        Vocabulary("""
            homeaddress streetaddress postaladdress billingaddress shippingaddress addressline anschrift
            domicilio endereco morada street *strasse calle ulica straat hausnummer улица *住所*
        """),
        Vocabulary("""
            *address addresses addr *adresse adres adresa direccion indirizzo rue rua house haus apartment apt
            zip *zipcode postcode postal* plz postleitzahl cep cp city town ville ciudad cidade citta stadt
            ort wohnort miasto адрес* город *地址* *城市*
        """),
    ),
    NAME: (
        Vocabulary("""
            firstname lastname fullname surname givenname familyname middlename maidenname realname username
            nickname vorname nachname prenom apellido cognome sobrenome voornaam achternaam nazwisko soyad
            фамилия фио *姓名* *氏名*
        """),
        Vocabulary(
            "nom nombre nome naam namn navn imie isim nick alias login handle имя *名字* *名前* *이름*"
        ),
    ),
    "an account or a document": (
        Vocabulary("""
            ssn socialsecurity nationalid nino nif dni cpf bsn pesel passport* *pasaporte ausweis* iban
            *cardnumber creditcard driverslicense driverlicense taxid *steuernummer mrn паспорт* *身份证*
        """),
        Vocabulary("sin licence license bic swift pan card *karte carte tarjeta lastfour cardlast digit"),
    ),
    TRAIT: (
        Vocabulary("*birth* dob geburt* *naissance *nacimiento *nascimento *nascita *рождения *生日* *出生*"),
        Vocabulary("""
            born geboren age alter edad male female gender sex geschlecht sexe sexo
            nationality marital deceased
        """),
    ),
}


def subject_of(names: tuple[str, ...]) -> Words:
    """The words that say what a field is. `price.value` is a price, and `status_code` a status."""
    *parents, name = [words_of(name) for name in names] or [()]
    while parents and len(name) == 1 and (words.VALUE.ends(name) or words.WRAPPER.ends(name)):
        name = parents.pop()
    if name == ("name",) and parents:
        return (*parents[-1], *name)
    adds_nothing = words.VALUE.ends(name) or (name[-1:] == ("code",) and _is_label(name[:-1]))
    return name[:-1] if name[1:] and adds_nothing else name


def _is_label(name: Words) -> bool:
    return words.LABEL.ends(name) or words.PRODUCT.ends(name)


@lru_cache(20_000)
def personal_kind(name: Words, *, doubtful: bool = False) -> str | None:
    """The kind of personal data that a name speaks of. With `doubtful`, also one that it may speak of."""
    if name[-1:] == ("name",) and words.PERSON.ends(name[:-1]):
        return NAME
    # The last word says what a field is: `email_status` is a status. But `birth_date` tells of a birth.
    is_about_one = _is_label(name) or words.MEASUREMENT.ends(name) or words.TIME.ends(name)
    for kind, (sure, unsure) in _KINDS.items():
        is_named = sure.is_in(name) or (doubtful and unsure.is_in(name))
        if is_named and (kind in (TRAIT, BALANCE) or not is_about_one):
            return kind
    return None


def personal_form(texts: Iterable[object]) -> str | None:
    """What some of the values look like, such as an email address."""
    kinds = kinds_in("\n".join(map(str, texts)))
    return DESCRIPTIONS[min(kinds, key=KINDS.index)] if kinds else None
