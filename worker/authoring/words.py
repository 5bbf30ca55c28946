"""The word lists by which `init` and the audits tell what a field holds, in several languages."""

import re
from functools import lru_cache
from itertools import pairwise

from worker.records.words import Words, plain_letters


class Vocabulary:
    """Words, each also in the plural. A `*` stands for any letters, since many languages join their words."""

    def __init__(self, words: str) -> None:
        self._whole = {word.strip("*") for word in plain_letters(words).split() if len(word) > 4}
        choices = "|".join(word.replace("*", r"\w*") for word in plain_letters(words).split())
        self.has = lru_cache(20_000)(re.compile(f"(?:{choices})s?").fullmatch)

    def is_in(self, words: Words) -> bool:
        # Two words may be one in the list, as with `last_name` and `zipCode`.
        pairs = map("".join, pairwise(words))
        return any(map(self.has, words)) or not self._whole.isdisjoint(pairs)

    def ends(self, words: Words) -> bool:
        return self.is_in(words[-1:])


# Names of ids, whatever stands beside them.
DEVICE_ID = Vocabulary("""
    uuid guid *eui imei* imsi iccid mac *macaddress bssid ssid *serial* *seriennummer *serie seriale sn vin
    fin chassis *fahrgestell* plate kennzeichen immatriculation matricula placa mmsi imo icao callsign idfa
    gaid udid fingerprint rfid lac tac cid eci cellid серийный *序列号* *车牌*
""")
ID = Vocabulary("""
    id uid oid sid *identifier *identifiant *identificador *kennung userid deviceid sensorid clientid
    customerid sessionid accountid reference ид идентификатор *编号 *番号 *id号
""")
# After the word for someone or something, these name its id.
NUMBER = Vocabulary("number no nr num *nummer numero code codigo key ref index idx номер")
PERSON = Vocabulary("""
    user person people customer client member patient driver rider owner operator employee author sender
    recipient assignee actor account subscriber visitor player student guest passenger by who contact
    *benutzer* nutzer* kunde* fahrer mitarbeiter* besitzer patienten* konto* utilisateur conducteur compte
    usuario cliente paciente conductor cuenta utente gebruiker klant пользователь клиент водитель 用户
    usr cust acct emp wearer participant subject athlete resident occupant tenant household payer payee
    beneficiary buyer seller merchant cashier clerk staff courier pilot nurse doctor caregiver cardholder
    holder 司机 客户
""")
DEVICE = Vocabulary("""
    session badge device dev sensor meter vehicle car truck cab taxi bus van bike scooter drone vessel ship
    asset machine gateway node host tracker terminal station beacon gerat* geraet* zahler zaehler
    zahlernummer zaehlernummer fahrzeug* appareil capteur compteur vehicule dispositivo vehiculo veicolo
    apparaat устройство датчик 设备 端末 wallet hub till kiosk trailer tractor robot wearable agent
""")
# These say nothing by themselves, so the object around them speaks: {"latitude": {"value": 52.52}}.
VALUE = Vocabulary("value val v reading wert valeur valor")
WRAPPER = Vocabulary("code coding display text label")

COORDINATE = Vocabulary("""
    lat lon lng *latitude* *longitude* latitud latitudine longitudine latlon latlng lonlat gpslat gpslon
    breitengrad langengrad laengengrad breedtegraad lengtegraad easting northing широта долгота *纬度 *经度
    *緯度 *経度 위도 경도 geohash pluscode polyline wkt wkb mgrs utm quadkey
""")
# Fractions under these names are degrees.
PLACE = Vocabulary("""
    long longitud *location loc localisation localizacao ubicacion standort ll bbox pickup dropoff
    origin destination route point center centre координаты *位置 *坐标 coord* koordinat* geo* gps* gnss
""")

MEASUREMENT = Vocabulary("""
    count total subtotal sum avg mean min max rate ratio percent pct score size length width height depth
    amount price tax fee discount revenue shipping quantity qty duration latency delay ms ns sec second
    minute hour byte bit gram level *temperat* temp humid* *feuchte* pressure *druck pression presion speed
    velocity vitesse velocidad *geschwindigkeit volt* *spannung power *leistung energy *energie wh kwh
    *verbrauch consumption *stand flow mass weight volume density distance odometer mileage altitude
    elevation accuracy hdop heading bearing angle gap accel* gyro* mag imu vibration rpm torque force fuel
    battery charge soc rssi snr signal frequency freq bandwidth airtime lux ambient dew rx tx noise cpu
    memory disk load usage uptime step seq sequence offset lsn watt amp ampere ohm hz dbm ppm ppb hpa km kmh
    kg celsius cent cost cnt retry retries attempt importe температура влажность *温度 *湿度
""")
# These measure only where no other word says more, unlike in `phone_us` and `user_index`.
VAGUE_MEASUREMENT = Vocabulary("us co pm pa db mm cm bar alt acc current index num position")
TIME = Vocabulary("""
    time timestamp datetime t ts date at epoch created updated modified published started ended expires
    *zeit* *datum horodatage fecha hora время *时间 *時刻
""")

# Names of text that is one of a few words.
LABEL = Vocabulary("""
    status state *type kind category class unit uom event action op operation level severity priority mode
    method protocol result outcome conclusion quality channel variant country currency locale language lang
    timezone tz platform os browser brand make manufacturer metric measurement phase stage activity
    direction gear posture weather environment env region zone tier visibility format encoding algorithm
    cipher library sdk *zustand typ art einheit ereignis land wahrung etat statut unite evenement pays devise
    estado tipo unidad evento pais moneda stato unita eenheid статус состояние тип *状态 *类型 *单位 *状態
""")
# Names of labels that are proper names, such as `South Africa` or `Land Rover`.
PROPER = Vocabulary("""
    country region zone timezone tz currency language platform os browser brand make manufacturer library sdk
    land pays pais
""")
# Words of labels such as `In Progress` and `Page View`, which are in no person's name.
LABEL_WORD = Vocabulary(r"""
    in to do of for and new all invalid valid bad progress review hold done order product item cart checkout
    payment purchase view click search login logout sign start stop end request response account user message
    report alert check test service support home office work care goods supplies \w{3,}ed \w{4,}ing \w+tion
""")
# Names of labels that have digits in them.
PRODUCT = Vocabulary("version versao firmware fw model modell modele modelo sku error fault dtc версия *版本")
# Names of labels that may hold prose too, so that only a single word is trusted.
CODE = Vocabulary("reason object plan role medium funding scope service")
# Names of the link that says which set of codes is used.
SYSTEM = Vocabulary("system schema")
# Words that labels are made of. They tell nothing of anyone, in whichever field they stand.
COMMON = Vocabulary("""
    ok on off true false yes no not n a na nan none null nil undefined unknown unspecified other default set
    empty available low medium high normal good bad open opened closed active inactive idle running stopped
    moving parked charging online offline up down error warn warning info debug critical alarm success
    succeeded failure failed pending completed created updated deleted enabled disabled read write auto manual
    get post public private main master mobile desktop tablet computer web app api email sms credit debit
    engine motor cabin water air indoor outdoor
    kitchen hall hallway bedroom bathroom garage basement office supine prone sitting standing
""")


def is_common(text: str) -> bool:
    """Whether a text is a word or two such as `Unknown` or `N/A`."""
    words = re.split(r"[ _/-]", text.lower()) if len(text) < 30 else ()
    return 0 < len(words) <= 2 and all(map(COMMON.has, words))
