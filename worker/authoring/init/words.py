"""The word lists by which `init` guesses what a field holds from its name, in several languages."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

Words: TypeAlias = tuple[str, ...]

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@lru_cache(20_000)
def words_of(name: str) -> Words:
    """Splits a name into words: `devEUI`, `dev_eui` and `Dév-EUI 2` all give `dev` and `eui`."""
    return tuple(_WORD.findall(_plain(_CAMEL_HUMP.sub(" ", name))))


def _plain(text: str) -> str:
    return re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


class Vocabulary:
    """Words, each also in the plural. A `*` stands for any letters, since many languages join their words."""

    def __init__(self, words: str) -> None:
        self._whole = {word.strip("*") for word in _plain(words).split() if len(word) > 4}
        choices = "|".join(word.replace("*", r"\w*") for word in _plain(words).split())
        self.has = lru_cache(20_000)(re.compile(f"(?:{choices})s?").fullmatch)

    def is_in(self, words: Words) -> bool:
        # Two words may be one in the list, as with `last_name` and `zipCode`.
        pairs = map("".join, pairwise(words))
        return any(map(self.has, words)) or not self._whole.isdisjoint(pairs)

    def ends(self, words: Words) -> bool:
        return self.is_in(words[-1:])


# The words of each kind of personal data, by what the draft's comments call that kind.
ADDRESS, TRAIT = "a part of an address", "a fact about a person"
PERSONAL = {
    "a balance, which may be someone's money": Vocabulary("balance saldo solde kontostand guthaben"),
    "a secret": Vocabulary("""
        *passw* pwd pass passphrase *secret* *token pin otp cvv cvc credential auth authorization cookie
        apikey signature kennwort motdepasse contrasena senha пароль 密码*
    """),
    "an email address": Vocabulary("*mail *mailadr* *mailaddr* courriel correo *почта *邮箱* *メール*"),
    "a phone number": Vocabulary("""
        *phone phoneno phonenumber tel telefon* telephon* mobile mobil movil celular cellulare msisdn fax
        handy *rufnummer caller callee телефон* *电话* *手机* *電話*
    """),
    ADDRESS: Vocabulary("""
        *address addresses addr *adresse adres adresa anschrift direccion domicilio endereco indirizzo
        morada street *strasse rue calle rua ulica straat house haus hausnummer apartment apt zip *zipcode
        postcode postal* plz postleitzahl cep cp city town ville ciudad cidade citta stadt ort wohnort
        miasto адрес* улица город *地址* *住所* *城市*
    """),
    "a name": Vocabulary("""
        *name *namen nom prenom nombre apellido nome cognome sobrenome naam voornaam achternaam namn navn
        imie nazwisko isim soyad nick alias login handle имя фамилия фио *姓名* *名字* *名前* *氏名* *이름*
    """),
    "an account or a document": Vocabulary("""
        ssn sin nino nif dni cpf bsn pesel passport* *pasaporte ausweis* licence license iban bic swift pan
        card *cardnumber creditcard *karte carte tarjeta taxid *steuernummer mrn lastfour cardlast
        паспорт* *身份证*
    """),
    TRAIT: Vocabulary("""
        *birth* dob born geburt* *naissance *nacimiento *nascimento *nascita age alter edad gender sex
        geschlecht sexe sexo salary gehalt salaire income religion ethnicity nationality diagnos* *рождения
        *生日* *出生*
    """),
}

# Names of ids, whatever stands beside them.
DEVICE_ID = Vocabulary("""
    uuid guid *eui imei* imsi iccid mac *macaddress bssid ssid *serial* *seriennummer *serie seriale sn vin
    fin chassis *fahrgestell* plate kennzeichen immatriculation matricula placa mmsi imo icao callsign idfa
    gaid udid fingerprint rfid lac tac cid eci cellid серийный *序列号* *车牌*
""")
ID = Vocabulary("""
    id uid oid *identifier *identifiant *identificador *kennung userid deviceid sensorid clientid customerid
    sessionid accountid ид идентификатор *编号 *番号 *id号
""")
NUMBER = Vocabulary("number no nr num *nummer numero code codigo key ref номер")
INDEX = Vocabulary("index idx")
# Each names an id if it is all of a whole number's name, unlike in `at_home` or `price_per_unit`.
SUBJECT_ALONE = Vocabulary("unit home watch")
# These say nothing by themselves, as in {"latitude": {"value": 52.52}}.
VALUE = Vocabulary("value val v reading wert valeur valor")
# What tells which reading a value is, as in {"name": "speed", "value": 88}.
VALUE_NAME = Vocabulary("name n key k metric measurement signal parameter param property attribute variable")
# Alone, or before a number's name, each names the id of someone or something.
SUBJECT = Vocabulary("""
    user person people customer client member patient driver rider owner operator employee author sender
    recipient assignee actor account subscriber visitor player student guest passenger by who session badge
    device dev sensor meter vehicle car truck cab taxi bus van bike scooter drone vessel ship asset machine
    gateway node host tracker terminal station beacon *benutzer* nutzer* kunde* fahrer mitarbeiter* besitzer
    patienten* konto* gerat* geraet* zahler zaehler zahlernummer zaehlernummer fahrzeug* utilisateur
    conducteur appareil capteur compteur vehicule compte usuario cliente paciente conductor dispositivo
    vehiculo cuenta utente veicolo gebruiker klant apparaat пользователь клиент водитель устройство датчик
    用户 设备 司机 客户 端末 usr cust acct emp wearer participant subject athlete resident occupant tenant
    household payer payee beneficiary buyer seller merchant cashier clerk staff agent courier pilot nurse
    doctor caregiver cardholder holder wallet hub till kiosk trailer tractor robot wearable
""")

COORDINATE = Vocabulary("""
    lat lon lng *latitude* *longitude* latitud latitudine longitudine latlon latlng lonlat gpslat gpslon
    breitengrad langengrad laengengrad breedtegraad lengtegraad easting northing широта долгота *纬度 *经度
    *緯度 *経度 위도 경도
""")
# These name a position only if the values look like one.
PLACE = Vocabulary("""
    long longitud breite lange laenge x y *position pos posicion posizione *location loc localisation
    localizacao ubicacion standort point ll path route track bbox pickup dropoff origin destination dest
    home координаты *位置 *坐标
""")
GEO = Vocabulary("coord* koordinat* geo* gps* gnss")
# After `lat` or `lon`, these make it lateral, a latency, or how well a position is known.
NO_COORDINATE = Vocabulary("accel* velocity speed jerk force g ms us ns sec error err accuracy stddev sigma")
EXACT_PLACE = Vocabulary("geohash pluscode polyline wkt wkb mgrs utm quadkey")

MEASUREMENT = Vocabulary("""
    count total sum avg mean min max rate ratio percent pct score size length width height depth amount
    price quantity qty duration latency delay ms us ns sec second minute hour byte bit value *wert
    valeur valor reading level *temperat* temp humid* *feuchte* pressure *druck pression presion speed
    velocity vitesse velocidad *geschwindigkeit volt* *spannung current power *leistung energy *energie wh
    kwh *verbrauch consumption *stand flow mass weight volume distance odometer mileage altitude alt
    elevation accuracy hdop heading bearing angle accel* acc gyro* vibration rpm torque fuel battery charge
    soc rssi snr signal frequency freq bandwidth airtime lux ambient dew rx tx noise co pm cpu memory disk
    load usage uptime step seq sequence offset index lsn watt amp ampere ohm hz db dbm ppm ppb pa hpa bar mm
    cm km kmh kg celsius cent cost cnt retry retries attempt температура влажность *温度 *湿度
""")
# Beside a personal word, these measure nothing, as in `phone_us`, `phone_alt` and `ssn_value`.
VAGUE_MEASUREMENT = Vocabulary("us co pm pa db mm cm bar alt acc current second value wert valeur valor")
TIME = Vocabulary("time timestamp ts date at epoch *zeit* *datum horodatage fecha hora время *时间 *時刻")

# Names of text that is one of a few words.
LABEL = Vocabulary("""
    status state type kind category class unit uom event action op operation level severity priority mode
    method protocol result outcome conclusion quality channel variant country currency locale language lang
    timezone tz platform os browser brand make manufacturer metric measurement phase stage activity
    direction gear posture weather environment env *zustand typ art einheit ereignis land wahrung etat
    statut unite evenement pays devise estado tipo unidad evento pais moneda stato unita eenheid статус
    состояние тип *状态 *类型 *单位 *状態
""")
# Names of labels that have digits in them.
PRODUCT = Vocabulary("version versao firmware fw model modell modele modelo sku error fault dtc версия *版本")
# The words that such labels are made of. They speak for a field whose own name says nothing.
LABEL_VALUE = Vocabulary("""
    ok on off true false yes no none unknown low medium high normal open opened closed active inactive idle
    running stopped moving parked charging online offline up down error warn warning info debug critical
    alarm success failure failed pending completed created updated deleted enabled disabled read write auto
    manual get post kitchen hall hallway bedroom bathroom garage basement office supine prone sitting
    standing
""")
